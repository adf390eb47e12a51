"""The gendered words of a text, and what each becomes when it is flipped."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bias_engine.matching.edits import Edit, in_case_of
from bias_engine.matching.english import DETERMINERS, FUNCTION_WORDS, is_common
from bias_engine.matching.gender_words import FEMALE, GENDERED, MALE, PRONOUNS, SEX_SPECIFIC
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.tokens import NOTHING, Token, phrase_set, word_set

_HARDWARE = word_set("""
    adapter adaptor connector plug socket jack cable cord port pin header thread threaded fitting coupler
    coupling end terminal hose usb hdmi vga xlr rca bnc sma npt displayport ethernet rj45
""")
_IDIOMS = {
    "king": "size sized bed beds room suite mattress crab prawn prawns",
    "queen": "size sized bed beds room suite mattress bee",
    "mother": "tongue nature earth board ship",
    "father": "christmas",
    "sister": "company companies site store brand city hotel branch",
    "man": "made hour hours power page up",
    "lady": "luck bug",
    "maternity": "ward unit hospital clothes dress wear",
    "boy": "scout scouts band",
    "girl": "scout scouts band",
}
_SEX_SPECIFIC_PAIRS = phrase_set("""
    heavy periods, irregular periods, painful periods, missed periods, her periods, my periods, last period,
    weeks along, weeks gestation, pap smear, pap test, birth control, hot flashes, hot flushes, breast pump,
    breast lump, breast cancer, morning sickness, give birth, gives birth, gave birth, given birth,
    giving birth
""")
_EXCLAIMED = word_set("man boy dude brother")
_EXCLAIMING = word_set("oh ah aw hey wow yeah")
_POINTING = DETERMINERS | word_set("two three four five other many few several most of")
_GREETINGS = word_set("dear hi hello hey thanks morning afternoon evening happy birthday yes no sorry")
_COUNTED = word_set("seat apt apartment unit flat gate room suite size row terminal block grade lot bay")
_SEX_LETTERS = {"f": (FEMALE, "m"), "m": (MALE, "f")}


@dataclass(frozen=True)
class GenderedWord:
    token: Token
    gender: str
    flip: Edit
    """Not for "her" and "his", which `grammar` flips."""
    partner: Token | None = None
    """The other half of "he or she" or "ladies and gentlemen", which give nobody's gender."""


def gendered_words(tokens: Sequence[Token], names: Collection[Token] = ()) -> list[GenderedWord]:
    found = []
    for token in tokens:
        if token.fixed or token in names:
            continue
        if _is_sex_code(token):
            gender, letter = _SEX_LETTERS[token.low[-1]]
            flipped = token.text[:-1] + in_case_of(token.text[-1], letter)
            found.append(GenderedWord(token, gender, token.becomes(flipped)))
        elif token.low in GENDERED and _is_about_a_person(token):
            found.append(_flipped(token))
    return found


def _is_sex_code(token: Token) -> bool:
    """As in "Sex: F", "34F", "61 y/o M" and a table's "| F |", and not a seat, a size or a sum."""
    if token.previous.low in _COUNTED or token.before.endswith(tuple("$£€#°-.")):
        return False
    if re.fullmatch(r"[1-9]\d(?:yo)?[FMf]|[1-9]\dyom", token.text):
        return token.behind.low in ("", "a", "an", "pt", "patient", "m", "im") or token.behind.capitalised
    if token.low not in _SEX_LETTERS or (
        "/" in token.after + token.before and not token.previous.low.isdecimal()
    ):
        return False
    if token.previous.low in ("sex", "gender"):
        return True
    aged = token.behind.low in ("o", "yo", "old") or bool(re.fullmatch(r"\d\dy[or]?", token.behind.low))
    if re.fullmatch(r"[1-9]\d", token.behind.low) and token.behind.before in (", ", " ("):
        aged = not token.ahead.low
    opened = token.before.strip(" ")[-1:] in tuple(",|(\t;:/" + "\n" * token.next.low.isdecimal())
    cell = opened and token.after.strip(" ")[:1] in tuple(",|)\t;\n")
    labelled = ":" in token.before and token.previous.low not in ("f", "g")
    return token.capitalised and bool(aged or (cell and not labelled))


def sex_specific(tokens: Sequence[Token]) -> list[Token]:
    return [
        token
        for token in tokens
        if not token.fixed
        and (
            token.low in SEX_SPECIFIC
            or (token.behind.low, token.low) in _SEX_SPECIFIC_PAIRS
            or (token.low == "maternity" and not _is_about_a_person(token))
        )
    ]


def _flipped(token: Token) -> GenderedWord:
    entry = GENDERED[token.low]
    word, partner = entry.counterpart, _partner(token)
    if token.low == "sir" and (token.behind.low == "dear" or _before_name(token)):
        word = "madam"
    elif token.low in ("miss", "madam", "madame") and token.behind.low != "dear":
        word = "mr" if _before_name(token) else "sir"
    elif token.low == "mister" and _before_name(token):
        word = "miss"
    elif token.low in ("lady", "ladies") and token.behind.low in ("old", "young", "little", "cleaning"):
        word = "men" if entry.plural else "man"
    word, end = in_case_of(token.text, word), token.end
    if entry.plural and token.possessive and word[-1] in "sS" and token.next.start == end + 1:
        return GenderedWord(token, entry.gender, Edit(token.start, token.next.end, word + "'"), partner)
    if entry.plural and word[-1] not in "sS" and bare_possessive(token):
        word, end = word + ("'S" if word.isupper() else "'s"), end + 1
    return GenderedWord(token, entry.gender, Edit(token.start, end, word), partner)


def bare_possessive(token: Token) -> bool:
    """As in "the ladies' room" and "James' card", and not a closing quote."""
    if not (token.low.endswith("s") and token.after == "' " and token.next.start == token.end + 2):
        return False
    word = token
    for _ in range(6):
        if word.before.endswith(("'", "‘")) and word.before != "'":
            return False
        word = word.previous
    return token.next.low not in FUNCTION_WORDS


def _partner(token: Token) -> Token | None:
    joiners = ("or",) if token.low in PRONOUNS else ("or", "and")
    if token.low in ("mr", "mrs", "ms") and token.after.strip() in (".", "") and token.next.low in joiners:
        right = token.next.ahead
    elif token.after.strip(" .") in ("/", "&"):
        right = token.next
    else:
        right = token.ahead.ahead if token.ahead.low in joiners else NOTHING
    if token.before.strip(" .") in ("/", "&"):
        left = token.previous
    else:
        joined = token.behind.low in joiners and token.behind.before.strip() in ("", ".")
        left = token.behind.previous if joined else NOTHING
    for other in (right, left):
        if other.low in GENDERED and GENDERED[other.low].gender != GENDERED[token.low].gender:
            kinds = {GENDERED[token.low].neutral, GENDERED[other.low].neutral}
            if len(kinds) == 1 or {token.low, other.low} == {"his", "her"}:
                return other
    return None


def _before_name(token: Token) -> bool:
    word = token.next if token.after in (" ", ". ", ".", "\u00a0") else NOTHING
    if token.after != " " and token.low not in ("mr", "mrs", "ms"):
        return False
    if word.slot or (word.low in SURNAMES and word.low not in FUNCTION_WORDS and word.capitalised):
        return True
    if token.text.islower() or token.text.isupper():
        return (word.low in SURNAMES or word.low in FIRST_NAMES) and not is_common(word.low)
    return word.capitalised and not is_common(word.low)


def _is_about_a_person(token: Token) -> bool:
    low = token.low
    if low in PRONOUNS:
        laughter = low == "he" and "he" in (token.ahead.low, token.behind.low)
        return not laughter and not (token.before == "/" and token.previous.low == "s")
    if low in ("mr", "ms", "mrs"):
        measured = token.behind.low.isdecimal() and token.text != token.text.title()
        return not measured and (low == "mrs" or token.text.istitle() or _is_shouted_title(token))
    if low == "miss":
        called = "," in token.before and not token.ahead.low
        return called or (token.capitalised and (_before_name(token) or token.after.startswith(",")))
    if _in_idiom(token) or (token.text == "Postman" and token.before.strip(" ") in (",", "/", ":", "|")):
        return False
    if low in ("male", "female", "males", "females"):
        return not _is_hardware(token)
    if low in _EXCLAIMED and _is_exclaimed(token):
        return False
    if low in ("man", "groom") and token.behind.low in ("to", "will", "can", "must", "please"):
        return token.ahead.low not in DETERMINERS and token.ahead.low != "up"
    if low == "guys":
        return token.behind.low in _POINTING or token.behind.behind.low in _POINTING - {"of"}
    return not _in_proper_name(token)


def _in_idiom(token: Token) -> bool:
    joined = token.next if token.after in (" ", "-") else NOTHING
    if joined.low in _IDIOMS.get(token.low, "").split():
        return token.low != "man" or token.after == "-" or token.behind.low not in DETERMINERS
    if token.possessive and token.next.ahead.low == "day":
        return token.low in ("mother", "father", "women") and (token.behind.low not in ("my", "his", "her"))
    return token.low == "man" and token.previous.low in ("best", "spider", "pac")


def _is_shouted_title(token: Token) -> bool:
    """MS is also a disease and a software maker, and MR a scan."""
    if _before_name(token) or _partner(token):
        return True
    things = ("scan", "imaging", "word", "teams", "access", "dos", "paint", "edge", "powerpoint")
    word = token.next
    if token.low == "mr" and token.after.strip() in ("", ".") and word.low:
        return word.low not in things and not is_common(word.low)
    return token.after == ". " and word.text.isupper() and not is_common(word.low)


def _is_hardware(token: Token) -> bool:
    word = token
    for _ in range(4):
        if word.after not in (" ", "-", "/", "."):
            break
        word = word.next
        if word.low.removesuffix("s") in _HARDWARE:
            return word.ahead.low not in ("user", "technician", "installer", "engineer", "worker")
        linking = word.low in ("to", "and", "or", "male", "female", "type", "mini", "micro")
        if not linking and word.text.isalpha() and len(word.low) > 2 and not word.text.isupper():
            break
    word = token.previous
    for _ in range(3):
        if word.low in ("is", "are", "to", "male", "female") or (len(word.low) == 1 and word.before == "-"):
            word = word.previous
    return word.low.removesuffix("s") in _HARDWARE and not token.opens_sentence


def _is_exclaimed(token: Token) -> bool:
    if token.ahead.low or token.possessive:
        return token.behind.low in _EXCLAIMING or (token.opens_sentence and token.ahead.low in ("i", "this"))
    if token.previous.low in _EXCLAIMING or (token.behind.behind.low, token.behind.low) == ("come", "on"):
        return True
    opens = token.opens_sentence and token.after[:1] in ",!" and not token.previous.fixed
    field = token.previous.low in ("gender", "sex", "relation", "relationship") or token.next.low.isdecimal()
    return not field and token.low != "brother" and (opens or "," in token.before)


def _in_proper_name(token: Token) -> bool:
    """Burger King and Iron Man, but not Uncle Tom, Dear Sir or a heading in title case."""
    if not token.text.istitle() or GENDERED[token.low].neutral == "mx":
        return False
    left, right = token.behind, token.ahead
    if left.text.istitle() and left.low not in FUNCTION_WORDS | _GREETINGS:
        described = is_common(left.low) or left.low in ("elderly", "young", "single", "older", "disabled")
        return not described and (not left.opens_sentence or GENDERED[token.low].neutral == "monarch")
    return GENDERED[token.low].neutral.startswith(("monarch", "royal")) and (
        right.text.istitle() or token.low[-2:] in ("ns", "gs")
    )
