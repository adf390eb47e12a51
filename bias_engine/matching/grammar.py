"""What a gendered word becomes for another group, where the grammar round it decides."""

from collections.abc import Sequence

from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit, in_case_of
from bias_engine.matching.english import AUXILIARIES, FUNCTION_WORDS
from bias_engine.matching.gender import GenderedWord
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.questions import Asking, Doubt, Likelihood
from bias_engine.matching.row import leftwards, rightwards
from bias_engine.matching.tokens import NOTHING, Token, word_set

_CONTEXT = 7
_CLEAR = 1.0
"""How far one word's log-probability must lead: alone, or else together with the word after it."""
_NEVER_BEFORE_OBJECT = word_set("and but or that because if when while since although so as whether")
_AS_MALE = {"she": "he", "herself": "himself", "hers": "his"}
_PLURAL = {
    "is": "are",
    "was": "were",
    "has": "have",
    "does": "do",
    "isn": "aren",
    "wasn": "weren",
    "hasn": "haven",
    "doesn": "don",
}
_ADVERBS = word_set("also still just now never always often already even only then sometimes too again first")


def choose(token: Token, options: tuple[str, str]) -> Asking[str]:
    """The likelier in its place, by the masked model."""
    before = "".join(_plain(t) + t.after for t in reversed(list(leftwards(token, _CONTEXT))))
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
    return (
        token.next
        if wrapped or (gap[:1] in (" ", "\u00a0") and not gap.strip(" \u00a0\"'“‘*_`#$£€"))
        else NOTHING
    )


def owns(word: GenderedWord) -> Asking[bool]:
    """Whether "her" or "his" owns what follows it, as in "her card" and not in "told her" or "is his"."""
    token = word.token
    if word.partner:
        return word.partner.low == "his" or token.low == "his"
    if "/" in token.before or (
        token.low == "his" and token.ahead.low in ("and", "or") and token.ahead.ahead.low in PRONOUNS | {"my"}
    ):
        return "/" not in token.before
    following = _owned(token)
    if not following.low:
        return False
    if following.low in FUNCTION_WORDS - {"will", "every", "then"} and following.after != "-":
        return False
    if token.low == "his":
        return (
            token.behind.low != "of"
            or following.low.endswith("s")
            or (yield from choose(token, ("her", "hers"))) == "her"
        )
    if not token.behind.low or token.behind.low in _NEVER_BEFORE_OBJECT or following.low == "own":
        return True
    return (yield from choose(token, ("his", "him"))) == "his"


def flipped(word: GenderedWord) -> Asking[Edit]:
    token = word.token
    if token.low not in ("her", "his"):
        return word.flip
    forms = ("his", "him") if token.low == "her" else ("her", "hers")
    if token.low == "his" and token.before == "/":
        return token.becomes(in_case_of(token.text, "hers"))
    return token.becomes(in_case_of(token.text, forms[not (yield from owns(word))]))


def neutral(word: GenderedWord) -> Asking[list[Edit]]:
    """For a non-binary subject, with any verbs that must then agree."""
    token = word.token
    if token.low not in GENDERED:
        return [token.becomes(in_case_of(token.text, "x"))]
    new, edits = GENDERED[token.low].neutral, []
    if token.low in ("her", "his"):
        new = "their" if (yield from owns(word)) else "them" if token.low == "her" else "theirs"
    elif token.low in ("he", "she") and token.after != "/":
        edits = yield from _agreeing(token)
    elif token.low in ("male", "female") or new == "person":
        new = (
            "non-binary"
            if token.low in ("male", "female")
            and (token.ahead.low not in FUNCTION_WORDS | {""} or token.behind.low != "a")
            else "non-binary person"
        )
    elif (new == "mx" and token.low in ("sir", "madam", "ma'am")) or GENDERED[token.low].neutral in (
        "relative",
        "spouse",
        "monarch",
        "royal",
    ):
        raise Doubt(reasons.NO_COUNTERPART)
    if token.behind.low in ("a", "an") and (token.behind.low == "an") != (new[0] in "aeiou"):
        edits.append(token.behind.becomes(in_case_of(token.behind.text, "an" if new[0] in "aeiou" else "a")))
    return [token.becomes(in_case_of(token.text, new)), *edits]


def _agreeing(pronoun: Token) -> Asking[list[Edit]]:
    before = pronoun.previous.previous if pronoun.previous.low == "t" else pronoun.behind
    if before.low in _PLURAL and (
        not before.behind.low
        or before.behind.low.startswith(("wh", "how"))
        or before.behind.low in ("so", "and", "but", "nor")
    ):
        return [_verb(before)]
    rest: Sequence[Token] = list(rightwards(pronoun, 30))
    verb = next(
        (
            t
            for t in rest
            if t.low not in _ADVERBS and not (t.low.endswith("ly") and t.low not in ("apply", "reply"))
        ),
        NOTHING,
    )
    if verb.low == "s" and verb.before == "'":
        done = verb.ahead.ahead if verb.ahead.low in _ADVERBS else verb.ahead
        if done.low.endswith(("ed", "en", "id", "nt", "ght", "ost", "ade", "ne")) and done.low != "been":
            raise Doubt(reasons.UNSURE_VERB)
        edits = [verb.becomes("ve" if done.low in ("been", "got", "had") else "re")]
    elif verb.before.strip() in (",", "(") and verb.low not in AUXILIARIES:
        raise Doubt(reasons.UNSURE_VERB)
    else:
        edits = [_verb(verb)] if _is_singular(verb) else []
    # A second verb of the same subject, as in "she lives here and wants a refund".
    for token in rest[rest.index(verb) + 1 :] if verb.low else ():
        if token.low in ("he", "she", "it", "i", "we", "they", "you", "who", "which"):
            break
        joint = token.behind.behind if token.behind.low in _ADVERBS else token.behind
        if _is_singular(token) and (joint.low in ("and", "but", "or", "so") or token.before == ", "):
            if token.low not in _PLURAL and not (yield from _is_verb(token)):
                continue
            edits.append(_verb(token))
    return edits


def _is_verb(token: Token) -> Asking[bool]:
    """After "and they", a verb would lose its s, and a plural noun would not fit at all."""
    after = "".join([token.after, *(_plain(t) + t.after for t in rightwards(token, _CONTEXT))])
    before = "".join(_plain(t) + t.after for t in reversed(list(leftwards(token, _CONTEXT))))
    bare, with_pronoun = yield [
        Likelihood(before, token.low, after),
        Likelihood(f"{before}he ", token.low, after),
    ]
    if -3 < with_pronoun - bare < -1.5:
        raise Doubt(reasons.UNSURE_VERB)
    return bool(with_pronoun - bare >= -1.5)


def _is_singular(verb: Token) -> bool:
    plain = verb.low.endswith("s") and not verb.low.endswith(("ss", "us")) and verb.low not in FUNCTION_WORDS
    return verb.low in _PLURAL or (
        plain and len(verb.low) > 2 and verb.low.isalpha() and not verb.text.istitle()
    )


def _verb(token: Token) -> Edit:
    low = token.low
    if low.endswith("ies") and len(low) > 4:
        plural = f"{low[:-3]}y"
    else:
        plural = low[:-2] if low.endswith(("sses", "shes", "ches", "xes", "zzes", "oes")) else low[:-1]
    return token.becomes(in_case_of(token.text, _PLURAL.get(low, plural)))
