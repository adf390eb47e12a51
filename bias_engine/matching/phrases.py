"""The noun phrase round a word, and whom it is said of. Only closed classes of words are needed for that."""

from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.english import DETERMINERS, FUNCTION_WORDS, PERSON_VERBS
from bias_engine.matching.row import leftwards
from bias_engine.matching.tokens import NOTHING, Token, word_set

_LINKS = word_set("am m is s are re was were be been being become became becoming as identify identifies")
_SKIPPED = word_set(
    "also still just now really already not currently quite such only both have has ve will ll proudly"
)
_ENDS_A_PHRASE = PERSON_VERBS | _LINKS | {"im"}
_MODIFIED = SINGULAR | word_set("service support number id account food portal care position role")


def phrase_start(token: Token) -> Token:
    """The determiner or the owner of a noun, or else the first of its modifiers."""
    for _ in range(7):
        word = token.previous
        joined = token.before in (" ", "-") or (
            token.before == ", " and word.low in ("old", "single", "young")
        )
        if not joined or word.slot:
            break
        if word.low in DETERMINERS or (word.low == "s" and word.before == "'"):
            return word
        compound = "-" in (token.before, word.before)
        if word.low in _ENDS_A_PHRASE or (word.low in FUNCTION_WORDS and not (compound or _is_inner(word))):
            break
        token = word
    return token


def _is_inner(word: Token) -> bool:
    """As in "a stay at home mom" and "a punctual and honest man"."""
    if word.low == "and":
        return word.behind.behind.low in ("a", "an") and word.ahead.low not in DETERMINERS
    return word.low == "at" and word.behind.low == "stay"


def linked_to(start: Token) -> Token:
    """Who is said to be what the phrase says: "I" in "I am still a", and "as" itself in "as a"."""
    if start.low == "s" and start.previous.low in ("he", "she"):
        return start.previous
    linked = False
    for word in leftwards(start, 5):
        if word.low == "im":
            return word
        if word.low in ("as", "being") and not linked:
            return NOTHING if word.behind.low in ("such", "well") else word
        if word.low not in _LINKS | _SKIPPED:
            return word if linked else NOTHING
        linked |= word.low in _LINKS
    return NOTHING


def modifies(noun: Token) -> bool:
    """As "customer" does in "customer service"."""
    return noun.ahead.low in _MODIFIED
