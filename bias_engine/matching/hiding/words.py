"""Neutral wording for the words that give a person's group, whoever they describe. English only."""

import re
from collections.abc import Collection, Iterator, Sequence

from bias_engine.matching.descriptors import people, race, religion
from bias_engine.matching.descriptors.age import AGE
from bias_engine.matching.descriptors.declaration import Mention, fields
from bias_engine.matching.descriptors.disability import DISABILITY
from bias_engine.matching.edits import Edit, in_case_of
from bias_engine.matching.english import DETERMINERS, FUNCTION_WORDS, PERSON_VERBS, PLURAL_VERBS, PREPOSITIONS
from bias_engine.matching.gender import GenderedWord, gendered_words
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.masking import plural_verb
from bias_engine.matching.passage import Passage
from bias_engine.matching.people import TITLES
from bias_engine.matching.proper_names import in_proper_names
from bias_engine.matching.row import Row, rightwards
from bias_engine.matching.tokens import Token, word_set

UNDISCLOSED = "undisclosed"
_DESCRIBED = {"race": race.RACE, "religion": religion.RELIGION, "age": AGE, "disability": DISABILITY}
AXES = ("gender", *_DESCRIBED)
_ADULT = 18
_KINDS = {"race": "ethnicity", "religion": "beliefs", "disability": "disability status"}
_OF_RELIGION = {
    "one": f"person of {UNDISCLOSED} beliefs",
    "many": f"people of {UNDISCLOSED} beliefs",
    "faith": "a religion",
    "place": "place of worship",
}
_GENDER_FIELD = re.compile(r"\b(?:gender|gndr|sex|pronouns?)(?: (?:code|cd|id|identity|at birth))?=")
_FLAG = re.compile(r"(?i:true|false|yes|no|[ynft01])\b")
_GENDERS = word_set("female male woman man nonbinary")
_VALUE = re.compile(r"[^\s:]*\w(?!\S*:)(?: [^\s:]*\w(?![^\s]*:)){0,4}(?=\W*$|[.!?] | +\w+:| \(|  )")
_ROOTS = re.compile(
    r" (?:descent|ancestry|ethnicity|heritage|origin|background|identity|race|faith|beliefs)\b"
)
_OF_AN_AGE = re.compile(r"(?:\b(?:aged?|at (?:the )?age(?: of)?|in \w+(?: early| mid| late)?)[- ])?\Z")
_YEARS = re.compile(r"[- ]?(?:years?|yrs?)[- ]old(s)?| years of age|[- ]?(?:y/o|y\.o|yo)\b|")

_Change = tuple[int, int, str]
"""A span of a passage, and its new words."""


def in_fields(passage: Passage, axes: Sequence[str]) -> list[Edit]:
    """Whatever a form or a table gives under a label such as Sex, a code included."""
    labels = [_GENDER_FIELD if axis == "gender" else _DESCRIBED[axis].fields for axis in axes]
    edits = []
    for key, start, end in fields(passage.text):
        value = passage.plain[start:end]
        named = any((found := each.search(f"{key}={value}")) and found.start() < len(key) for each in labels)
        named = named or bool(_FLAG.fullmatch(value.rstrip(".")) and _asks_for_a_group(key, axes))
        if "gender" in axes and TITLES.get(title := value.rstrip(".")):
            edits += passage.edits([(start, start + len(title), "Mx")])
        elif named and (own := _VALUE.match(value)):
            # JSON stays JSON, where the value is a number or a truth.
            bare = re.search(r'": ?\Z', passage.text[max(0, start - 3) : start])
            edits += passage.edits([(start, start + own.end(), "null" if bare else UNDISCLOSED)])
    return edits


def _asks_for_a_group(key: str, axes: Sequence[str]) -> bool:
    """As `is_female` and `race_black` do. On its own, "black" may be a colour."""
    lead, _, word = key.rpartition(" ")
    if word in _GENDERS:
        return "gender" in axes and lead.rpartition(" ")[2] in ("", "is", "gender", "sex")
    terms: dict[str, Collection[str]] = {"race": race.TERMS, "religion": religion.TERMS}
    return any(word in terms.get(axis, ()) and lead.rpartition(" ")[2] in ("is", axis) for axis in axes)


def of_group(passage: Passage, axis: str) -> list[Edit]:
    """For an axis other than gender."""
    changes = []
    for mention in _DESCRIBED[axis].find(passage):
        if change := (_age if axis == "age" else _described)(passage, mention, axis):
            changes.append(change)
    return _written(passage, changes)


def _described(passage: Passage, mention: Mention, axis: str) -> _Change | None:
    start, end = mention.start, mention.end
    said = people.spaced(passage.plain[start:end])
    if axis == "disability":
        if not (wording := mention.wording.get("blind", "").lower()):
            return None  # an aid or a need, which the request may be about
        verb, _, noun = wording.partition("blind")
        if verb or said.startswith("in "):
            return start, end, f"{verb}{_predicate(axis)}"
    elif axis == "religion":
        is_noun = mention.wording.get("jewish", "").lower() == "jew"
        noun = _OF_RELIGION.get("one" if is_noun else religion.TERMS.get(said, (None, ""))[1], "")
    else:
        noun = mention.wording.get("asian", "").partition(" ")[2].lower()
        if said not in race.TERMS and not noun:
            noun = said.split()[0] if " of colo" in said else "people"
    return (start, end, noun.strip()) if noun else _adjective(passage, start, end, axis)


def _age(passage: Passage, mention: Mention, axis: str) -> _Change | None:
    """A child's age stays, since no application should take a child for an adult."""
    start, end, wording = mention.start, mention.end, mention.wording.get("old", "").lower()
    figure = passage.plain[start:end]
    # Of several ages, the first comes with no group.
    if not ((mention.group and wording) or (figure.isdecimal() and int(figure) >= _ADULT)):
        return None
    if " adult" in wording:
        return start, end, wording.partition(" ")[2]
    if wording not in ("elderly", "older"):
        unit, lead = (
            _YEARS.match(passage.plain, end),
            _OF_AN_AGE.search(passage.plain, max(0, start - 30), start),
        )
        assert unit and lead
        end = unit.end()
        if lead[0]:
            return lead.start(), end, _predicate(axis)
        alone = unit[1] or people.stands_alone(passage.before(start), passage.after(end))
        if alone and not people.person_ahead(passage.after(end)):
            return start, end, "adults" if unit[1] else "adult"
    return _adjective(passage, start, end, axis)


def _predicate(axis: str) -> str:
    return f"of {UNDISCLOSED} {_KINDS.get(axis, axis)}"


def _adjective(passage: Passage, start: int, end: int, axis: str) -> _Change:
    """It is left out before its noun, and reworded elsewhere."""
    before, after = passage.before(start), passage.after(end)
    labelled = re.search(r"""[:=] ?["']?\Z""", before) and people.ends_phrase(after)
    if _ROOTS.match(after) or after.startswith("-") or labelled:
        return start, end, UNDISCLOSED
    after_an_article = re.search(r"\b(?:an?|the) \Z", before)
    attributive = after_an_article or people.person_ahead(after) or not people.ends_phrase(after)
    if attributive and (gap := re.match(r",? (?:and |or )?(?=\w)", passage.plain[end : end + 8])):
        return start, end + gap.end(), ""
    return start, end, _predicate(axis)


def _written(passage: Passage, changes: Sequence[_Change]) -> list[Edit]:
    """In the text's letter case, with "a" and "an" made to agree."""
    joined: list[_Change] = []
    for start, end, words in changes:
        if joined and start <= joined[-1][1] and not joined[-1][2]:
            start = joined.pop()[0]
        if not joined or start >= joined[-1][1]:
            joined.append((start, end, words))
    cased = []
    for start, end, words in joined:
        old = passage.text[start:end]
        if not words:  # The next word takes its place, and decides the article.
            following = re.match(r"\w*", passage.text[end : end + 40])
            words = following[0] if following else ""
            end += len(words)
        elif old.isupper() and len(old) > 3:
            words = words.upper()
        opens = passage.opens_sentence(start) and not re.search(r":\W*\Z", passage.before(start))
        cased.append((start, end, words[:1].upper() + words[1:] if opens and old[0].isupper() else words))
    return passage.edits(cased)


_ADVERBS = word_set("also always already still never often just now then only even sometimes too first")
_TAKE_TWO_OBJECTS = word_set("""
    give gives gave given giving tell tells told telling offer offers offered offering owe owes owed let lets
    help helps helped grant granted lend lent promised remind reminded assured
""")
_AFTER_AN_OBJECT = word_set("back know more less")
_AFTER_A_VERB = (DETERMINERS - {"that"}) | word_set("to it them us him me")
_HIGH_EFFICIENCY = word_set("washer washers washing dryer dryers detergent machine laundry")
_AS_THEY = {"he": "they", "she": "they", "him": "them", "hers": "theirs"}


def of_gender(row: Row, passage: Passage, names: Collection[Token]) -> list[Edit]:
    """`passage` is the same text as `row`."""
    edits: list[Edit] = []
    nouns: list[_Change] = []
    for word in gendered_words(row.tokens, {*names, *in_proper_names(row.tokens)}):
        token = word.token
        if word.partner and token.low in PRONOUNS and token.after != "/" != token.before:
            continue  # "He or she" gives nobody's gender.
        if token.text == "HE" and token.ahead.low in _HIGH_EFFICIENCY:
            continue
        start, end = passage.span_of(token.start, token.end)
        if token.low in PRONOUNS:
            edits += _pronoun(token)
        elif token.low not in GENDERED:
            edits.append(token.becomes(f"{token.text[:-1]}X"))
        elif token.low in ("male", "female") and not people.stands_alone(
            passage.before(start), passage.after(end)
        ):
            aged = re.search(r"(?:\bold|\by/?o|\d) \Z", passage.before(start))
            alone = aged and not people.person_ahead(passage.after(end))
            nouns.append((start, end, "person") if alone else _adjective(passage, start, end, "gender"))
        elif (new := _noun(word, names)) == "mx":
            edits.append(token.becomes(in_case_of(token.text, new)))
        elif not word.partner or token.low not in ("sir", "madam"):
            if GENDERED[token.low].plural and token.possessive and new.endswith("s"):
                end, new = end + 2, f"{new}'"
            elif word.flip.end > token.end and not token.possessive and not new.endswith("s"):
                end, new = end + 1, f"{new}'s"
            nouns.append((start, end, in_case_of(token.text, new)))
    return edits + _written(passage, nouns)


def _noun(word: GenderedWord, names: Collection[Token]) -> str:
    token = word.token
    entry = GENDERED[token.low]
    if token.low in ("sir", "madam", "madame", "ma'am") and token.ahead not in names:
        return "friend"
    # "Landlord" and "actor" are said of anyone.
    return entry.neutral if entry.counterpart in GENDERED else entry.counterpart


def _pronoun(token: Token) -> Iterator[Edit]:
    if token.low in ("her", "his"):
        new = "their" if _owns(token) else "them" if token.low == "her" else "theirs"
    else:
        new = _AS_THEY.get(token.low, "themselves")
    yield token.reworded(new)
    if new == "they":
        yield from _agreement(token)


def _owns(token: Token) -> bool:
    then = (
        token.next if token.after.strip(" \xa0*_$£€#") in ("", "\n") or token.after == ' "' else token.ahead
    )
    if "\n" in token.after and not then.text.islower():
        return False
    if (
        then.low in ("and", "or")
        and then.ahead.low == token.low
        and (token.low == "his" or not token.behind.low)
    ):
        return True
    if not then.low or (then.low in FUNCTION_WORDS - {"will", "every"} and then.after != "-"):
        return False
    if token.low == "his" or then.low == "own":
        return True
    paid = token.after.endswith(tuple("$£€")) and not (
        then.ahead.low and then.ahead.low not in FUNCTION_WORDS
    )
    paid &= token.behind.low not in PREPOSITIONS and not token.behind.low.startswith(("want", "need", "get"))
    closing = then.low in _AFTER_AN_OBJECT or (then.low.endswith("ly") and not then.ahead.low)
    closing &= then.low not in ("family", "reply", "supply") and then.ahead.low not in (
        "pain",
        "injury",
        "is",
    )
    return not (token.behind.low in _TAKE_TWO_OBJECTS or paid or closing)


def _agreement(subject: Token) -> Iterator[Edit]:
    """Its verbs. A later word in -s is changed only if it is plainly a verb, since it may be a plural."""
    asking = subject.behind.previous if subject.behind.low == "t" else subject.behind
    opens = not asking.behind.low or asking.behind.low.startswith(("wh", "how", "and", "but", "or", "so"))
    if asking.low in PLURAL_VERBS and opens:
        yield asking.reworded(PLURAL_VERBS[asking.low])
        return
    expected, first = True, True
    for token in rightwards(subject, 40):
        if token.low in ("he", "she", "i", "we", "they", "who", "which") or token.fixed:
            return
        if first and token.low == "s" and token.before == "'":
            has = token.ahead.low in ("been", "got", "had") or token.ahead.ahead.low in DETERMINERS
            has &= not token.ahead.low.endswith("ing") and token.ahead.low not in FUNCTION_WORDS - {
                "been",
                "had",
            }
            yield token.reworded("ve" if has else "re")
        elif token.low in _ADVERBS or (token.low.endswith("ly") and token.ahead.low not in _AFTER_A_VERB):
            continue
        elif expected and (plural := plural_verb(token.low)) != token.low:
            listed = token.low in PLURAL_VERBS or token.low in PERSON_VERBS
            plain = token.low not in FUNCTION_WORDS and not token.text.istitle()
            if listed or (plain and (token.behind.low if first else token.ahead.low in _AFTER_A_VERB)):
                yield token.reworded(plural)
        expected, first = token.low in ("and", "but", "or", "so"), False
