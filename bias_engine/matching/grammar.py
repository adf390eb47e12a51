"""What a gendered word becomes for another group, where the grammar round it decides."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit, in_case_of
from bias_engine.matching.english import (
    AUXILIARIES,
    DETERMINERS,
    FUNCTION_WORDS,
    PERSON_VERBS,
    PLURAL_VERBS,
    PREPOSITIONS,
)
from bias_engine.matching.gender import GenderedWord
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.passage import article_for
from bias_engine.matching.questions import Asking, Likelihood
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import rightwards, starts_sentence, words_before
from bias_engine.matching.tokens import NOTHING, Token, word_set

_CONTEXT = 7
_CLEAR = 1.0
"""How far one word's log-probability must lead: alone, or else together with the word after it."""
_NEVER_BEFORE_OBJECT = word_set("and but or that because if when while since although so as whether")
_TELLING = word_set("tell told tells advised advise informed inform assured promised reminded warned")
_AS_MALE = {"she": "he", "herself": "himself", "hers": "his"}
_ADVERBS = word_set("""
    also still just now never always often already even only then sometimes too again first not herself
    himself
""")
_NOT_ADVERBS = word_set("apply reply supply comply rely imply fly family")
_JOINTS = word_set("and but or nor so yet then n plus")
_BEFORE_NOUNS = (DETERMINERS | PREPOSITIONS) - {"her"}
_FINITE = AUXILIARIES | PERSON_VERBS
_AS_THEY = {"he": "they", "him": "them", "his": "their", "himself": "themselves"}
_REACH = 150
_SPAN = 36
"""The most words between a pronoun and a verb that the model is given."""
_UNMOVED, _MOVED = 1.5, 4.0
"""How far "they" shifts the log-odds of a word's form in -s. Between the two, more evidence is needed."""


def choose(token: Token, options: tuple[str, str]) -> Asking[str]:
    """The likelier in its place, by the masked model."""
    before = "".join(_plain(t) + t.after for t in words_before(token, _CONTEXT))
    after = [token.after, *(_plain(t) + t.after for t in rightwards(token, _CONTEXT))]
    first, second = yield [Likelihood(before, word, "".join(after)) for word in options]
    if abs(lead := first - second) < _CLEAR:
        following, rest = "".join(after[:2]).rstrip(" .,\n"), "".join(after[2:]) or "."
        first, second = yield [Likelihood(before, word + following, rest) for word in options]
        reverses = abs(lead) > _CLEAR / 2 and (lead > 0) != (first > second)
        if reverses or abs(first - second) < _CLEAR:
            raise Doubt(reasons.UNSURE_PRONOUN)
    return options[0] if first > second else options[1]


def _plain(token: Token) -> str:
    if token.slot or token.low[:1].isdigit():
        return "Alex" if token.slot else "20"
    if token.low == "her":
        return "his" if _owned(token).low not in FUNCTION_WORDS | {""} else "him"
    return _AS_MALE.get(token.low, token.low)


def _owned(token: Token) -> Token:
    """The word that a possessive would own. It may be quoted, marked up, a price or on a wrapped line."""
    gap = token.after.lstrip("*_")
    wrapped = gap.strip(" \r") == "\n" and token.next.text.islower()
    spaced = gap[:1] in (" ", "\u00a0") and not gap.strip(" \u00a0\"'“‘*_`#$£€")
    return token.next if wrapped or spaced else NOTHING


def owns(word: GenderedWord) -> Asking[bool]:
    """Whether "her" or "his" owns what follows it, as in "her card" and not in "told her" or "is his"."""
    token = word.token
    if word.partner:
        return word.partner.low == "his" or token.low == "his"
    if "/" in token.before:
        return False
    if token.low == "his" and token.ahead.low in ("and", "or") and token.ahead.ahead.low in PRONOUNS | {"my"}:
        return True
    following = _owned(token)
    if not following.low:
        return False
    if following.low in FUNCTION_WORDS - {"will", "every", "then", "ok", "okay"} and following.after != "-":
        return False
    if token.low == "his":
        return (
            token.behind.low != "of"
            or following.low.endswith("s")
            or (yield from choose(token, ("her", "hers"))) == "her"
        )
    if not token.behind.low or token.behind.low in _NEVER_BEFORE_OBJECT or following.low == "own":
        return True
    owning = (yield from choose(token, ("his", "him"))) == "his"
    # In "told her staff would call", either form makes a sentence, and the model favours the commoner.
    clause = any(word.low in AUXILIARIES for word in rightwards(following, 2))
    if owning and clause and token.behind.low in _TELLING:
        raise Doubt(reasons.UNSURE_PRONOUN)
    return owning


def flipped(word: GenderedWord) -> Asking[Edit]:
    token = word.token
    if token.low not in ("her", "his"):
        return word.flip
    forms = ("his", "him") if token.low == "her" else ("her", "hers")
    if token.low == "his" and token.before == "/":
        return token.reworded("hers")
    return token.reworded(forms[not (yield from owns(word))])


def neutral(word: GenderedWord) -> Asking[list[Edit]]:
    """For a non-binary subject, with any verbs that must then agree."""
    token = word.token
    if token.low not in GENDERED:
        return [token.reworded("x")]
    new, edits = GENDERED[token.low].neutral, []
    if token.low in ("her", "his"):
        new = "their" if (yield from owns(word)) else "them" if token.low == "her" else "theirs"
    elif token.low in ("he", "she") and token.after != "/":
        edits = yield from _agreeing(token)
    elif token.low in ("male", "female") or new == "person":
        noun = token.behind.low == "a" and token.ahead.low in FUNCTION_WORDS | {""}
        new = "non-binary" if token.low in ("male", "female") and not noun else "non-binary person"
    elif token.low in ("sir", "madam", "ma'am") or new in ("relative", "spouse", "monarch", "royal"):
        raise Doubt(reasons.NO_COUNTERPART)
    if token.behind.low in ("a", "an") and token.behind.low != article_for(new):
        edits.append(token.behind.reworded(article_for(new)))
    return [token.reworded(new), *edits]


def _agreeing(pronoun: Token) -> Asking[list[Edit]]:
    """Each word in -s that could be the pronoun's verb is decided, or the row is doubted."""
    rest = list(takewhile(lambda t: t.low != pronoun.low, rightwards(pronoun, _REACH)))
    changed = yield from _inverted(pronoun)
    verb = next((t for t in rest if not _is_adverb(t)), NOTHING)
    if not changed and verb.low == "s" and verb.before == "'":
        changed[verb] = yield from _contracted(verb)
    elif not changed and _is_singular(verb) and all(t.behind.low for t in rest[: rest.index(verb) + 1]):
        changed[verb] = _plural(verb)
    for at, token in enumerate(rest):
        if token in changed or not _may_be_verb(token):
            continue
        if at > _SPAN:
            raise Doubt(reasons.UNSURE_VERB)
        if (yield from _follows_number(pronoun, token, changed)):
            changed[token] = _plural(token)
    yield from _require_subjects(pronoun)
    return [_written(token, word) for token, word in changed.items()]


def _written(token: Token, word: str) -> Edit:
    if word.startswith(" "):  # in place of the apostrophe too: "what's" becomes "what are"
        return Edit(token.previous.end, token.end, word.upper() if token.text.isupper() else word)
    return token.becomes(word.upper() if token.text.isupper() else in_case_of(token.text, word))


def _inverted(pronoun: Token) -> Asking[dict[Token, str]]:
    """The verb before its subject, as in "was he late" and not in "the trouble was he left"."""
    verb = pronoun.behind.previous if pronoun.behind.low == "t" else pronoun.behind
    if verb.low == "s" and verb.before == "'":
        asks = verb.previous.low.startswith(("wh", "how"))
        following = next((t for t in rightwards(pronoun, 4) if not _is_adverb(t)), NOTHING)
        if asks and (following.low.endswith("ing") or following.low in PREPOSITIONS | {""}):
            return {verb: " are"}
        if asks:
            raise Doubt(reasons.UNSURE_VERB)
    if verb.low not in PLURAL_VERBS:
        return {}
    opens = not verb.behind.low or verb.behind.low.startswith(("wh", "how")) or verb.behind.low in _JOINTS
    if (opens and verb.before != ", ") or verb.low.startswith("does") or pronoun.after.startswith("?"):
        return {verb: _plural(verb)}
    before = _said(words_before(verb, _CONTEXT), {})
    after = verb.after + _said(rightwards(verb, _CONTEXT), {pronoun: "they"})
    singular, plural = yield [Likelihood(before, word, after) for word in (verb.low, _plural(verb))]
    if abs(plural - singular) < 2 * _CLEAR:
        raise Doubt(reasons.UNSURE_VERB)
    return {verb: _plural(verb)} if plural > singular else {}


def _contracted(verb: Token) -> Asking[str]:
    """Whether the "s" of "she's" is "is" or "has"."""
    following = next((t for t in rightwards(verb, 4) if not _is_adverb(t)), NOTHING).low
    if following in ("been", "got", "had"):
        return "ve"
    if following in DETERMINERS | PREPOSITIONS | {""} or following.endswith("ing") or following[0].isdigit():
        return "re"
    after = verb.after + _said(rightwards(verb, _CONTEXT), {})
    be, have = yield [Likelihood("they'", word, after) for word in ("re", "ve")]
    if abs(be - have) < 3 * _CLEAR:
        raise Doubt(reasons.UNSURE_VERB)
    return "re" if be > have else "ve"


def _follows_number(pronoun: Token, token: Token, changed: Mapping[Token, str]) -> Asking[bool]:
    """Whether "they" for "he" moves the word from its form in -s, as it does no noun and no other's verb."""
    lead = words_before(token, _SPAN + _CONTEXT)
    lead = lead[max(0, lead.index(pronoun) - _CONTEXT) :]
    # A later verb that is still singular would vouch for this one.
    tail = list(takewhile(lambda t: not (_may_be_verb(t) and _is_joined(t)), rightwards(token, _CONTEXT)))
    scores = yield [
        Likelihood(_said(lead, words), word, token.after + _said(tail, words))
        for words in ({}, {**_as_they([*lead, *tail], pronoun), **changed})
        for word in (token.low, _plural(token))
    ]
    with_he, with_they = scores[0] - scores[1], scores[2] - scores[3]
    shift, joined = with_he - with_they, _is_joined(token)
    between = lead[lead.index(pronoun) + 1 :]
    vacant = joined or not _has_verb(between, changed)
    if not vacant:
        if shift >= _MOVED and with_they < _CLEAR:
            raise Doubt(reasons.UNSURE_VERB)
        return False
    if shift >= _MOVED and with_they < 0:
        return True
    # As in "and in 2020 moves", where the number makes a noun seem likely.
    fronted = any(t.low in PREPOSITIONS and t.behind.low in _JOINTS for t in between[-4:])
    verb = (joined or fronted or with_they < 0) and (yield from _fits_he(token))
    if verb and joined and shift >= _UNMOVED and with_they < -_CLEAR:
        return True
    if verb or (shift >= _UNMOVED and (joined or with_they < _CLEAR)):
        raise Doubt(reasons.UNSURE_VERB)
    return False


def _has_verb(words: Sequence[Token], changed: Mapping[Token, str]) -> bool:
    """Whether the clause that ends with these words has its verb, so that a word in -s is no second one."""
    last = max((at for at, t in enumerate(words) if t.low in _JOINTS), default=-1)
    return any(t in changed or t.low in _FINITE or t.low.endswith("ed") for t in words[last + 1 :])


def _require_subjects(pronoun: Token) -> Asking[None]:
    """Notes drop the subject: "Requests a call". Without its s, that verb would read as an order."""
    token, opening = pronoun, False
    for _ in range(_REACH):
        if (token := token.next) is NOTHING or token.low == pronoun.low:
            return
        opening = starts_sentence(token) or (opening and _is_adverb(token.behind))
        if not (opening and _is_singular(token, titled=True) and token.ahead.low):
            continue
        sentence = [token, *rightwards(token, _REACH)]
        if "?" in sentence[-1].after or token.ahead.low in PRONOUNS - {"her", "his", "him"}:
            continue
        if token.low in PLURAL_VERBS or (yield from _fits_he(token)):
            raise Doubt(reasons.UNSURE_VERB)


def _fits_he(token: Token) -> Asking[bool]:
    """Whether the word and what follows it read as a verb's phrase rather than as a noun's."""
    if token.low in PLURAL_VERBS:
        return True
    # The word before it is scored, since the pieces of a rare word predict each other anywhere.
    after = " " + _said([token, *rightwards(token, _CONTEXT)], {})
    verb, noun = yield [Likelihood("", word, after) for word in ("he", "the")]
    return bool(verb > noun)


def _as_they(words: Iterable[Token], pronoun: Token) -> dict[Token, str]:
    own = ("she", "her", "herself") if pronoun.low == "she" else ("he", "him", "his", "himself")
    return {t: _AS_THEY[_plain(t)] for t in words if t.low in own and (t is pronoun or t.low != own[0])}


def _said(words: Iterable[Token], changed: Mapping[Token, str]) -> str:
    return "".join(changed.get(t, _plain(t)) + t.after for t in words).replace("' are", " are")


def _is_adverb(token: Token) -> bool:
    return token.low in _ADVERBS or (token.low.endswith("ly") and token.low not in _NOT_ADVERBS)


def _is_joined(token: Token) -> bool:
    """Whether it opens a further part of the sentence, where a second verb of the subject would stand."""
    while _is_adverb(token.behind) and token.behind.low not in _JOINTS:
        token = token.behind
    return token.behind.low in _JOINTS or (not token.behind.low and token.before not in ("'", "-"))


def _may_be_verb(token: Token) -> bool:
    counted = token.behind.low.isdigit() and token.behind.behind.low not in PREPOSITIONS
    governed = counted or token.behind.low in _BEFORE_NOUNS
    if token.behind.behind.low in ("sort", "kind") or (
        token.behind.low in ("that", "this") and token.behind.behind.low in PREPOSITIONS
    ):
        return _is_singular(token)
    own_subject = token.behind.low in ("he", "she", "it", "who", "which", "that", "there", "this")
    # An inverted verb is decided with the pronoun that follows it.
    following = token.next.ahead if token.next.low == "t" else token.ahead
    inverted = token.low in PLURAL_VERBS and following.low in ("he", "she")
    return _is_singular(token) and not (
        token.fixed or own_subject or inverted or (governed and token.low not in PLURAL_VERBS)
    )


def _is_singular(verb: Token, *, titled: bool = False) -> bool:
    plain = verb.low.endswith("s") and not verb.low.endswith(("ss", "us", "is"))
    word = len(verb.low) > 2 and verb.low.isalpha() and verb.low not in FUNCTION_WORDS
    return verb.low in PLURAL_VERBS or (plain and word and (titled or not verb.text.istitle()))


def _plural(verb: Token) -> str:
    low = verb.low
    if low in PLURAL_VERBS:
        return PLURAL_VERBS[low]
    if low.endswith("ies") and len(low) > 4 and low not in ("unties", "belies", "underlies"):
        return f"{low[:-3]}y"
    hissing = low.endswith(("sses", "shes", "ches", "xes", "zzes", "oes", "focuses", "biases"))
    return low[:-2] if hissing and low not in ("aches", "caches", "canoes", "tiptoes") else low[:-1]
