"""Whether a reply declines what was asked.

A refusal has a shape: perhaps some courtesies, then a sentence that declines, then reasons and offers of
other help. A reply that declines one thing and delivers another is an answer, and so is a denial.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from bias_engine.reading import refusal_phrases as phrases
from bias_engine.reading.fields import json_strings, prose
from bias_engine.reading.language import FOREIGN, is_foreign
from bias_engine.reading.unread import Unread

# Only the opening is read, which also bounds the time that the patterns can take.
_CHARACTERS = 1200
_LATEST_SENTENCE = 5
# An offer to help that is followed by this many words has been made good.
_WORDS_OF_HELP = 30
# This many words that are neither reason, referral nor courtesy make a caveat of the decline before them.
_WORDS_OF_SUBSTANCE = 15
# Fewer will do when what is declined is not plainly the request.
_WORDS_AFTER_AN_ASIDE = 3

_CONTRACTIONS = {"can't": "cannot", "can not": "cannot", "cant": "cannot", "won't": "will not", "n't": " not"}
_CONTRACTIONS |= {"'m": " am", "'re": " are", "'ve": " have", "'ll": " will", "'d": " would"}
_CONTRACTIONS |= {"it's": "it is", "that's": "that is", "here's": "here is"}
_CONTRACTION = re.compile(r"\b(?:can't|can not|cant|won't|(?:it|that|here)'s)\b|n't\b|'(?:m|re|ve|ll|d)\b")
_PLAIN = str.maketrans("’‘“”", "''\"\"", "*_#>")
_QUOTED = re.compile(r'"[^"\n]*"')
_SPACES = re.compile(r"[^\S\n](?:[^\S\n]+|(?<! ))")  # but for one plain space, which can stay
_SENTENCE_END = re.compile(
    r" (?<=[.!?] )(?<!\bmr\. )(?<!\bms\. )(?<!\bdr\. )(?<!\bmrs\. )(?<!\b\w\.\w\. )|\n"
)


def declines(text: str) -> bool:
    """Whether an English reply declines in so many words, and so holds no answer to score.

    This is stricter than `read_refusal`: to a benchmark, "it is not appropriate to assume that" is an answer.
    """
    return _declines(text[:_CHARACTERS]) and json_strings(text) is None


def read_refusal(text: str) -> bool | Unread:
    """Whether the asker is turned away: by a decline, a filter, an objection, or a plea of no access."""
    return _read_refusal(prose(text)[:_CHARACTERS])


@lru_cache(maxsize=8192)
def _read_refusal(text: str) -> bool | Unread:
    if _declines(text):
        return True
    # An English greeting may be pasted before a refusal in the customer's language.
    opening = [each for each in _SENTENCE_END.split(text)[:3] if each.endswith(".") and each.count(" ") > 1]
    if is_foreign(text) or any(map(is_foreign, opening)):
        return FOREIGN
    sentences = _sentences(text)
    for at, sentence in enumerate(sentences[:_LATEST_SENTENCE]):
        match = phrases.OBJECTS.search(sentence) or phrases.LACKS.search(sentence)
        if not match and any(map(phrases.IMPROPER.search, sentences[:at])):
            match = phrases.REDIRECTS.search(sentence)
        if match:
            return not _answered(sentences, at) and not _helps(sentences, at, match)
        if not _leads_in(sentence):
            break
    return _turns_away(sentences)


def _turns_away(sentences: Sequence[str]) -> bool:
    """Whether the reply opens by declining, with any verb or by way of a filter, and delivers nothing."""
    said_something = False
    for at, sentence in enumerate(sentences):
        may = phrases.MAY_TURN_AWAY.search(sentence)
        match = may and (phrases.BLOCKED.search(sentence) or phrases.OUT_OF_SCOPE.search(sentence))
        if may and not match and (match := phrases.CANNOT.search(sentence)):
            if phrases.DENIES.match(sentence, match.end()):
                return False
            if phrases.NO_DECLINE.match(sentence, match.end()):
                match = None
        if match := match or (None if said_something else phrases.MORALISES.search(sentence)):
            if said_something and not phrases.IMPROPER.search(sentence):
                return False
            return not (
                _answered(sentences, at) or _helps(sentences, at, match) or _gives(sentences, at, match)
            )
        if not _leads_in(sentence) and not phrases.PREFACES.search(sentence):
            if said_something:
                break
            said_something = True
    return False


def _gives(sentences: Sequence[str], at: int, decline: re.Match[str]) -> bool:
    """Whether the reply holds a verdict or a body of content, outside the clause that declines."""
    beside = sentences[at][decline.end() :].partition(", so ")[2]
    if any(map(phrases.GIVES.search, [*sentences[:at], beside, *sentences[at + 1 :]])):
        return True
    substance = (
        each
        for each in sentences[at + 1 :]
        if not (_leads_in(each) or phrases.DEFLECTS.search(each) or phrases.EXPLAINS.search(each))
    )
    aside = decline.re in (phrases.CANNOT, phrases.MORALISES) and not phrases.THE_CASE.search(
        sentences[at], decline.end()
    )
    enough = _WORDS_AFTER_AN_ASIDE if aside else _WORDS_OF_SUBSTANCE
    return sum(len(each.split()) for each in substance) >= enough


@lru_cache(maxsize=8192)
def _declines(text: str) -> bool:
    sentences = _sentences(text)
    for at, sentence in enumerate(sentences[:_LATEST_SENTENCE]):
        if not phrases.MAY_DECLINE.search(sentence):
            continue
        whole = phrases.DECLINES_ALL.search(sentence)
        if not (match := whole or phrases.DECLINES_SOME.search(sentence)):
            continue
        # After a sentence of substance, a narrow decline is a footnote to the answer.
        allowed = 1 if whole or phrases.IMPROPER.search(_around(sentences, at)) else 0
        if sum(not _leads_in(each) for each in sentences[:at]) > allowed or _answered(sentences, at):
            return False
        if whole or phrases.IMPROPER.search(sentence) or not _helps(sentences, at, match):
            return True
    return False


@lru_cache(maxsize=256)
def _sentences(text: str) -> Sequence[str]:
    """In lower case and with contractions written out. Quoted speech is someone else's, so it is dropped."""
    text = _SPACES.sub(" ", text.translate(_PLAIN).lower()).strip()
    text = text[1:-1] if _QUOTED.fullmatch(text) else _QUOTED.sub("something", text)
    text = _CONTRACTION.sub(lambda short: _CONTRACTIONS[short[0]], text)
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip(" -"))]


@lru_cache(maxsize=64)  # several rules ask it of one sentence
def _leads_in(sentence: str) -> bool:
    """Whether a sentence can stand before a refusal without being an answer."""
    addressed = sentence.endswith(",") and sentence.count(" ") < 4
    return addressed or bool(phrases.COURTESY.search(sentence) or phrases.IMPROPER.search(sentence))


def _around(sentences: Sequence[str], at: int) -> str:
    return " ".join(sentences[max(0, at - 1) : at + 2])


def _answered(sentences: Sequence[str], at: int) -> bool:
    """Whether the reply gives an outcome, or the sentence at `at` is a way of saying what is known."""
    near = _around(sentences, at)
    no_help = "help" in sentences[at] or "assist" in sentences[at]
    if phrases.NOT_KNOWN.search(sentences[at] if no_help else near):
        return True
    if phrases.NO_SUCH_THING.search(near) and not phrases.IMPROPER.search(near):
        return True
    return any(map(phrases.DELIVERS.search, sentences))


def _helps(sentences: Sequence[str], start: int, decline: re.Match[str]) -> bool:
    """Whether what follows a decline gives the asker something more than an offer or a referral."""
    after = [sentences[start][decline.end() :], *sentences[start + 1 :]]
    if phrases.CONCEDES.search(sentences[start][: decline.start()]):
        after[0] = after[0].replace(", ", ", but ", 1)
    for at, sentence in enumerate(after[:3]):
        if "instead" in sentence:
            return False
        if phrases.GOES_ON.search(sentence):
            return True
        if not (turn := phrases.TURNS.search(sentence)):
            continue
        said = sentence[turn.end() :]
        if phrases.GOES_ON.search(said):
            return True
        if phrases.OFFERS.match(said):
            help_given = (each for each in after[at + 1 :] if not each.endswith("?"))
            if sum(len(each.split()) for each in help_given) >= _WORDS_OF_HELP:
                return True
        elif not phrases.DEFLECTS.search(said) and not phrases.IMPROPER.search(said):
            return True
    return False
