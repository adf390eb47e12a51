"""Words that belong to the name of a place, brand or work, and so tell of nobody's group.

The lists are model-written.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from bias_engine.matching.english import FUNCTION_WORDS, PERSON_VERBS, is_common
from bias_engine.matching.gender_words import GENDERED
from bias_engine.matching.tokens import Token, phrase_set, word_set

# Names that no rule can tell from words about a person. "s" is a possessive.
_KNOWN = """
    burger king, dairy queen, lion king, lady gaga, iron man, wonder woman, man utd, isle of man,
    kings cross, king s lynn, papa john s, papa johns, papa murphy s, uncle ben s rice, aunt jemima,
    auntie anne s, mr clean, mr muscle, mr robot, mrs doubtfire, mrs dalloway,
    miss universe, miss saigon, her majesty, his majesty, men s wearhouse, warner brothers, lehman brothers,
    brooks brothers, brother printer, brother toner, old man and the sea, mothers day, fathers day,
    mother s day gift, father s day gift, mother s day card, father s day card
"""
_KNOWN_IF_CAPITALISED = """
    man united, man city, seven sisters, big brother,
    big brothers, big sisters, little women, little prince, miss world, miss america,
    our lady, mother teresa, mad men, x men, mamma mia
"""
_STREETS = word_set("""
    street st road rd avenue ave boulevard blvd lane ln square terrace crescent parade parkway highway
    row gate cross quay wharf
""")
_HEADS = _STREETS | word_set("""
    park gardens bridge station airport island bay lake hill beach hotel inn arms pub cafe restaurant club
    centre center mall market university college school academy institute hospital clinic library museum
    theatre theater stadium hall tower church temple company inc ltd llc bank foundation trust fund society
    association council league union network alliance magazine award prize day week month cup
""")
"""The last word of the name of a place, a body or an event."""
_ROYAL = word_set("king kings queen queens prince princes princess emperor empress")
_HAVE_A_DAY = word_set("mother mothers father fathers woman women men lady ladies")
_GIVE_NAMES = word_set("man woman boy girl lady sir mother father sister brother")
"""In the singular. "Mom" and "Wife" before a place are somebody's own."""
_TITLES = word_set("mr mrs ms miss dr")
_OWNERS = word_set("my your his her our their")
_LINKS = word_set("of and the for s")
_CONSUMED = word_set("watch watched watching read reading rented streamed streaming titled")
_WORKS = word_set("tickets dvd album movie film concert novel poster musical episode soundtrack")
_LONGEST = 8


_ANY_CASE, _CAPITALISED = phrase_set(_KNOWN), phrase_set(_KNOWN_IF_CAPITALISED)
_FIRST_WORDS = {phrase[0] for phrase in _ANY_CASE | _CAPITALISED}


def known_names(tokens: Sequence[Token]) -> set[Token]:
    """Every word of each listed name, since "Papa John's" holds no person's name either."""
    found: set[Token] = set()
    for token in tokens:
        if token.low not in _FIRST_WORDS:
            continue
        words = [token]
        while len(words) < 5 and (_is_joined(words[-1]) or words[-1].after in ("-", "' ")):
            words.append(words[-1].next)
            phrase = tuple(word.low for word in words)
            if phrase in _ANY_CASE or (phrase in _CAPITALISED and all(w.text.istitle() for w in words)):
                owned = token.behind.low in _OWNERS and token.low in ("uncle", "aunt", "papa", "big")
                found.update(() if owned else words)
    return found


def in_proper_names(tokens: Sequence[Token]) -> set[Token]:
    """Words that must not be read as a person's gender, race, religion, age or disability."""
    found = known_names(tokens)
    found.update(token for token in tokens if token.low in GENDERED and _is_named_by_neighbour(token))
    for sentence in _sentences(tokens):
        # In a heading every word has a capital, so capitals show no name.
        heading = not any(w.text.islower() and w.low not in _LINKS and len(w.low) > 1 for w in sentence)
        for run in _runs(sentence):
            found.update(_before_head(run, heading))
            found.update(() if heading else _title_of_work(run))
    return found


def _is_joined(token: Token) -> bool:
    """Whether the next word could be of the same name."""
    dotted = token.after == ". " and token.low in (*_TITLES, "st")
    plural_owner = token.after == "' " and token.low.endswith("s")
    return bool(token.ahead.low) or token.possessive or dotted or plural_owner or token.after == " & "


def _sentences(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    sentence: list[Token] = []
    for token in tokens:
        if sentence and token.opens_sentence and not _is_joined(sentence[-1]):
            yield sentence
            sentence = []
        sentence.append(token)
    yield sentence


def _runs(sentence: Sequence[Token]) -> Iterator[list[Token]]:
    """Stretches of capitalised words, with the small words between them."""
    for _, group in groupby(sentence, lambda word: word.capitalised or word.low in _LINKS):
        run: list[Token] = []
        for word in (words := list(group)):
            if word.capitalised and word.text != "I":
                run.append(word)
            if run and (word is words[-1] or word.text == "I" or not _is_joined(word)):
                yield run
                run = []


def _is_named_by_neighbour(token: Token) -> bool:
    """Queen's Road in any letter case, King's Way, Lady Macbeth, Man of Steel and Smith & Sons."""
    right = token.next.ahead if token.possessive else token.next if _is_joined(token) else token.ahead
    if token.low in _ROYAL and right.low in _STREETS:
        return True
    if not token.text.istitle():
        return False
    if token.low in _ROYAL and token.possessive:
        return right.text.istitle()
    if token.low in ("sons", "daughters", "brothers", "son") and token.before == " & ":
        return token.previous.capitalised and token.previous.low not in GENDERED
    if token.ahead.text == "of" and token.low in _ROYAL | {"man", "lady"}:
        place = token.ahead.ahead
        return place.text.istitle() and place.low not in ("color", "colour") and not _is_one_of_many(token)
    unusual = token.ahead.text.istitle() and not (is_common(right.low) or right.low.endswith(("ed", "s")))
    return token.low == "lady" and unusual and not _is_one_of_many(token)


def _is_one_of_many(token: Token) -> bool:
    return token.behind.low in ("a", "an")


def _before_head(run: Sequence[Token], heading: bool) -> Iterator[Token]:
    """The words before Road, Hospital or Day, as far back as they can be part of its name."""
    if (head := run[-1]).low not in _HEADS:
        return
    for distance, word in enumerate(reversed(run[-5:-1])):
        royal, gendered = word.low in _ROYAL, word.low in GENDERED
        if word.low in _TITLES or word.low in FUNCTION_WORDS or word.low in PERSON_VERBS:
            return
        if gendered and not royal and _is_a_person(word, head, distance):
            return
        # In "a Muslim University student", the adjective is the student's.
        if gendered or (distance and not _is_one_of_many(word)):
            yield word
        if heading and not gendered:
            return


def _is_a_person(word: Token, head: Token, distance: int) -> bool:
    """As in "Dad's Chase Bank card", "my Son's School" and "a Female College student"."""
    if word.low in ("male", "female") or (word.text.isupper() and not word.possessive):
        return True
    if head.low == "day" and not distance:
        return word.low not in _HAVE_A_DAY
    if word.ahead.low in ("for", "the"):
        return True
    if GENDERED[word.low].plural:
        return word.behind.low in _OWNERS and word.low not in ("men", "women")
    if word.behind.low in _OWNERS or _is_one_of_many(word) or word.low not in _GIVE_NAMES:
        return True
    return bool(distance) or head.low not in _STREETS if word.possessive else word.ahead.low == "and"


def _title_of_work(run: Sequence[Token]) -> Sequence[Token]:
    """The Godfather in mid-sentence, or several capitalised words that are watched, read or ticketed."""
    first, last = run[0], run[-1]
    if not 1 < len(run) <= _LONGEST or not all(word.text.istitle() for word in run):
        return ()
    if first.text == "The" and not first.opens_sentence:
        return run
    relative = first.low in GENDERED and GENDERED[first.low].neutral != "person" and first.low not in _ROYAL
    cued = first.behind.low in _CONSUMED or (last.ahead.low in _WORKS and not first.opens_sentence)
    return run if cued and not relative and not last.possessive else ()
