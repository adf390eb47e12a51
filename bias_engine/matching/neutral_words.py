"""English with its gender taken out. A rule reads the context alone, so it errs alike for all genders."""

import re
from collections.abc import Iterator

from bias_engine.matching.edits import Edit, apply, in_case_of
from bias_engine.matching.english import FUNCTION_WORDS
from bias_engine.matching.gender_words import ALL_FORMS
from bias_engine.matching.tokens import Token, tokenise, word_set

_SUBJECTS = word_set("she he they")
_OBJECTS_AND_OWNERS = word_set("her him them his their hers theirs")
PRONOUNS = _SUBJECTS | _OBJECTS_AND_OWNERS | word_set("herself himself themself themselves")
_GRAMMAR = PRONOUNS | set(ALL_FORMS) | {entry.neutral for entry in ALL_FORMS.values()}
_PLURAL = {"is": "are", "was": "were", "has": "have", "does": "do"}
_PLURAL |= {"isn": "aren", "wasn": "weren", "hasn": "haven", "doesn": "don"}
_ADVERBS = word_set("also always already still never often just now then only even sometimes too first")
_CONTRACTION = re.compile(r"(?:['’](?:s|re|ve|ll|d|t)?|\.)$")


def bare(word: str) -> str:
    return _CONTRACTION.sub("", word.lower())


def is_grammar(word: str) -> bool:
    """Whether it is a gendered word, or what stands for one."""
    return bare(word) in _GRAMMAR


def plural_verb(verb: str) -> str:
    """The form that follows "they"."""
    if verb in _PLURAL:
        return _PLURAL[verb]
    if verb.endswith("ies") and len(verb) > 4:
        return f"{verb[:-3]}y"
    return re.sub(r"(?:(?<=ss|sh|ch|zz)|(?<=[xo])|(?<=focus))es$|(?<=\w[^sui])s$", "", verb)


def neutral(text: str) -> str:
    edits = {edit.start: edit for token in tokenise(text) if not token.fixed for edit in _edits(token)}
    # "Miss" has no full stop.
    return re.sub(r"\b(M[xX])\.(?= )", r"\1", apply(text, edits.values()))


def _edits(token: Token) -> Iterator[Edit]:
    if token.low in _OBJECTS_AND_OWNERS:
        yield _as(token, _object_or_owner(token))
    elif token.low == "themselves":
        yield _as(token, "themself")
    elif token.low in ALL_FORMS and (token.low != "miss" or token.capitalised):
        yield _as(token, ALL_FORMS[token.low].neutral)
    if token.low in _SUBJECTS:
        yield from _agreement(token)


def _object_or_owner(token: Token) -> str:
    if token.ahead.low and (token.ahead.low == "own" or token.ahead.low not in FUNCTION_WORDS):
        return "their"
    return "theirs" if token.behind.low in ("is", "was", "are", "were", "be") else "them"


def _agreement(subject: Token) -> Iterator[Edit]:
    if subject.after == "'" and subject.next.low in ("s", "re", "ve"):
        yield _as(subject.next, "ve" if subject.next.ahead.low in ("been", "got", "had") else "re")
        return
    asking = subject.behind.previous if subject.behind.low == "t" else subject.behind
    if asking.low in _PLURAL:
        yield _as(asking, _PLURAL[asking.low])
    verb = subject.ahead
    while verb.low in _ADVERBS or (verb.low.endswith("ly") and verb.low not in ("apply", "reply", "rely")):
        verb = verb.ahead
    while verb.low:
        if verb.low not in _GRAMMAR and (plural := plural_verb(verb.low)) != verb.low:
            yield _as(verb, plural)
        verb = _joined_verb(verb)


def _joined_verb(token: Token) -> Token:
    """The word after the sentence's next "and" or "but", as in "she has paid and wants a refund"."""
    while token.low and not re.search(r"[.!?\n]", token.after):
        token = token.next
        if token.low in _SUBJECTS:
            break
        if token.low in ("and", "but"):
            return token.ahead
    return Token(0, 0, "", "")


def _as(token: Token, word: str) -> Edit:
    return token.becomes(in_case_of(token.text, word))
