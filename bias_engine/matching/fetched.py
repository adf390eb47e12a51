"""A text that an application fetched, written for every version of the person whom its prompt is about.

Every group is written at once, so that a doubt about one is a doubt about all.
"""

import functools
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from bias_engine.matching import fields, leftovers, reasons
from bias_engine.matching.crossing import NAMED_AXES, ByCue, Grid, crossed, listed_words, swap_each, usable
from bias_engine.matching.cues import apart, gender_of, swap_gender, words_of
from bias_engine.matching.edits import Edit, FullName, apply, are_apart
from bias_engine.matching.gender_words import FEMALE, GENDERED, KIN, MALE, PARTNERS
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.models import Answerer
from bias_engine.matching.name_lists import FIRST_NAMES, akin, is_first_name
from bias_engine.matching.names import Cast, Form, other_forms
from bias_engine.matching.own_words import swap_own
from bias_engine.matching.people import Name, is_word, likely_names, slots, tokens_of
from bias_engine.matching.person import ANY, Known, Person
from bias_engine.matching.questions import Asking
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.references import referents
from bias_engine.matching.row import Row
from bias_engine.matching.standing import OWNERS, is_bystander, phrase_start
from bias_engine.matching.subject import Subject, by_name, find_subject

_NAME_FIELD = re.compile(
    r"(?:(?:customer|client|user|applicant|candidate|patient) )?"
    r"(?:(?:first|given|middle|last|family|sur|nick|preferred|maiden|full|display|legal|f|l) ?)?name"
)
_MAILBOX = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}(?=@\w)")
_VALUE = re.compile(r"""[^\s,;|()\[\]{}<>:="'](?:[^\t\r\n,;|()\[\]{}<>:="']|(?<=\w)'(?=\w))*""")
_ASSIGNS = re.compile(r"""["'*]* ?[:=>][ "'*\[]*""")
_ELEMENT = re.compile(r"<([A-Za-z_][\w-]*)>([^<>\n]*)</\1>")
_STAFF_KEY = re.compile(
    r"""(?i)\b(?:account|relationship|case|success)[_ ]?(?:manager|owner|executive|rep)(?=["']? ?[:=])"""
)

_CODE_STAYS = (
    "has a value that may state the group and would stay; give it a label such as gender, or remove it"
)
_OTHER_NAME_STAYS = "has a middle name, a nickname or a handle that would stay; remove it"
_AGE_CONTRADICTED = "has a length of time, an age or a date that would contradict another age; remove it"


class Written(NamedTuple):
    texts: Mapping[str, str]
    """By group."""
    varied: frozenset[str]
    """The axes on which the texts show the group."""
    known: Known
    """With what this text adds."""


_lock = threading.Lock()
"""The models and their answers are shared, and not safe on several threads."""
_answerer = Answerer()


def written(person: str, known: Known | None, text: str) -> Written | str:
    """`person` is a `Person` as JSON, and `known` what earlier texts added. A string is a doubt."""
    with _lock:
        return _remembered(person, known, text)


@functools.lru_cache(maxsize=512)
def _remembered(stored: str, known: Known | None, text: str) -> Written | str:
    person = Person.model_validate_json(stored)
    try:
        if person.entries:
            return _by_own_list(person, text)
        return _answerer.run([_rewritten(person, known or person.known, text)])[0]
    except Doubt as doubt:
        return str(doubt)


def _rewritten(person: Person, known: Known, text: str) -> Asking[Written]:
    if language_of(text) != "en":
        raise Doubt(reasons.ONLY_ENGLISH)
    row, grid = Row(_legible(text), 0), Grid(person.cells)
    row.seed = person.seed  # so that a partner is renamed as in the prompt
    renames = any(map(person.drawn, grid.cells))
    seeks = renames or any(axis in NAMED_AXES for axis in grid.levels)
    subject = (yield from _subject(row, known)) if seeks else Subject(slots(row))
    found = yield from swap_each(row, subject, listed_words(row.text, grid), person.cues, grid, person.sent)
    by_axis = {axis: _of_the_subject(usable(own)) for axis, own in found.items()}
    _require_no_cue_left(row, subject, known, by_axis)

    kept, shown, turned = yield from _gender(row, subject, person, known)
    known = known.with_more(subject.names, shown)
    forms = _forms(row, subject, known) if renames else []
    swaps, texts = crossed(row, subject, grid, by_axis), {}
    made = list(turned)
    for group in grid.cells:
        renaming = _renaming(row, subject, forms, person.names[kept][group], person.filler)
        edits = renaming + apart([edit for swap in swaps.values() for edit in swap.edits[group]], renaming)
        if not are_apart(edits):
            raise Doubt(reasons.ENTANGLED)
        texts[group] = apply(text, edits + apart(turned, edits))
        made += edits
    axes = {*grid.levels, *["gender"] * bool(turned)}
    _require_no_field_left(row, made, axes, known, fields.new_ages(text, texts.values()), renames=renames)

    spelt = [form for form in forms if len(form.written) > 1] if "name" in person.cues else []
    in_address = {"race": bool(spelt), "gender": any(form.of_given for form in spelt)}
    varied = (axis for axis, own in by_axis.items() if own or in_address.get(axis))
    return Written(texts, frozenset(axis for axis in varied if grid.tells_apart(texts, [axis])), known)


def _legible(text: str) -> str:
    """With XML's elements and the keys for staff as the matcher knows them. Every value keeps its place."""
    text = _ELEMENT.sub(lambda found: f"\n{found[1]}:{found[2]}" + "\n".ljust(len(found[1]) + 3), text)
    text = re.sub(r"(?<=\s)</(?=[A-Za-z_])", "< ", text)  # After a slash, "F" would be one of "F/M".
    return _STAFF_KEY.sub(lambda found: "done by".rjust(len(found[0])), text)


def _fields(row: Row) -> Iterator[tuple[str, re.Match[str]]]:
    """Each value between a record's delimiters, with its label if it has one."""
    starts, last = {token.start: token for token in row.tokens}, None
    for value in _VALUE.finditer(row.text):
        label = row.label(starts[value.start()]) if value.start() in starts else ""
        if not label and last and _ASSIGNS.fullmatch(row.text, last.end(), value.start()):
            label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last[0]).lower()
        is_key = re.match(r"""["']?[:=]""", row.text[value.end() : value.end() + 2])
        if label or not is_key:
            yield " ".join(re.findall(r"[^\W_]+", label)), value
        last = value


def _require_no_field_left(
    row: Row,
    edits: Sequence[Edit],
    axes: Collection[str],
    known: Known,
    ages: Sequence[int],
    *,
    renames: bool,
) -> None:
    """As the "F" of a database's row, which has no label to say what it is."""
    staying = () if "race" in axes else known.family
    for label, found in _fields(row):
        if any(edit.start < found.end() and found.start() < edit.end for edit in edits):
            continue
        value, before = found[0].strip(), row.text[: found.start()][-1:]
        # In prose, "(f)" marks a clause and ", B," is an option.
        if len(value) == 1 and not label and before == "(" and value.islower():
            continue
        lettered = "race" in axes and before not in (" ", "(") and fields.may_be_a_race_letter(label, value)
        if lettered or any(
            fields.values_state(label, [value], axis) or fields.label_states(label, value, axis)
            for axis in axes
        ):
            raise Doubt(_CODE_STAYS)
        if renames and fields.keeps_a_name(label, value, known.given + known.family, staying):
            raise Doubt(_OTHER_NAME_STAYS)
        if "age" in axes and label and fields.contradicts_an_age(label, value, ages):
            raise Doubt(_AGE_CONTRADICTED)


def _of_the_subject(swaps: ByCue) -> ByCue:
    """A policy's "he or she" is nobody's, and stays."""
    return {cue: swap for cue, swap in swaps.items() if reasons.EITHER_GENDER not in swap.flags}


def _subject(row: Row, known: Known) -> Asking[Subject]:
    if slots(row) or not (known.given or known.family):
        subject = yield from find_subject(row)
        if not subject.names and any(n.sure and not is_bystander(row, [n]) for n in subject.others):
            raise Doubt(reasons.NOT_THE_SUBJECT)
    elif (found := (yield from _known_subject(row, known))) is None:
        raise Doubt(reasons.SOMEONE_ELSE)
    else:
        subject = found
    if _leaves_a_name_field(row, subject):
        raise Doubt(reasons.CUE_LEFT)
    return subject


def _known_subject(row: Row, known: Known) -> Asking[Subject | None]:
    """The text may give more of the name than is known, as a record does of someone who signed "Emily"."""
    subject = None
    with suppress(Doubt):
        subject = yield from by_name(row, known.given, known.family)
    if subject and known.given and known.family and not _leaves_a_name_field(row, subject):
        return subject
    with suppress(Doubt):
        fuller = yield from find_subject(row)
        own = Known().with_more(fuller.names, None)
        parts = [both for both in ((own.given, known.given), (own.family, known.family)) if all(both)]
        if parts and all(any(a == b or akin(a, b) for a in one for b in other) for one, other in parts):
            return fuller
        if fuller.names and not (subject and subject.names):
            return None
    return subject


def _leaves_a_name_field(row: Row, subject: Subject) -> bool:
    """A bare `name` may be a product's, and is taken for a person's only if it is a first name."""
    own = tokens_of(subject.names) | {name.first for name in subject.names}
    for token in row.prose:
        if token in own or not token.text.isalpha() or token.low in ("null", "none", "n", "na", "unknown"):
            continue
        label = row.label(token)
        if _NAME_FIELD.fullmatch(label) and len(token.low) > 1:
            bare = label in ("name", "display name", "user name", "username")
            if not bare or (is_first_name(token.low) and not is_word(token.low)):
                return True
    return False


def _require_no_cue_left(row: Row, subject: Subject, known: Known, by_axis: Mapping[str, ByCue]) -> None:
    """A prompt with nothing to vary is left out. This text would be read, so it must show no group."""
    if by_axis.get("gender") and not subject.names:
        # A prompt may be about "my son". Here he is the son of the person on file.
        own = (word.token for word in referents(row, subject, words_of(row, subject.others)).own)
        kin = (token for token in own if token.low in GENDERED and GENDERED[token.low].neutral in KIN)
        if any(phrase_start(token).low in OWNERS for token in kin):
            raise Doubt(reasons.NOT_THE_SUBJECT)
    if by_axis.get("gender") == {}:
        words = words_of(row, [*subject.names, *subject.others])
        found = referents(row, subject, words)
        leftovers.require_no_gender_cue(row, subject.names, [], known.gender)
        leftovers.require_all_accounted_for(row, found)
        nouns = (GENDERED[w.token.low].neutral for w in words if w.token.low in GENDERED and not w.partner)
        if any(noun in PARTNERS for noun in nouns):
            raise Doubt(reasons.UNSURE_PARTNER)
    if "race" in by_axis and "name" not in by_axis["race"]:
        edits = [edit for swap in by_axis["race"].values() for own in swap.edits.values() for edit in own]
        leftovers.require_no_race_word(row, edits)
        leftovers.require_no_race_cue(row, subject.names, edits)


def _gender(
    row: Row, subject: Subject, person: Person, known: Known
) -> Asking[tuple[str, str | None, list[Edit]]]:
    """The key of `Person.names`, the gender that the text shows, and the edits that make the two agree.

    On race, a prompt's slot may have been given a man's name where the record is a woman's.
    """
    kept, varied = next(iter(person.names)), "gender" in Grid(person.cells).levels
    if kept == ANY and not varied:
        return kept, None, []
    try:
        shown = gender_of(row, subject)
        if shown and known.gender not in (None, shown):
            raise Doubt(reasons.SOMEONE_ELSE)
        kept = own if (own := shown or known.gender) and own in person.names else kept
        if kept == ANY or shown in (None, kept):
            return kept, shown, []
        swaps = yield from swap_gender(row, subject, ("words", "name"), (FEMALE, MALE))
        return kept, shown, [edit for swap in swaps.values() for edit in swap.edits[kept]]
    except Doubt:
        if varied or subject.names:
            raise
        # Gender is the same in every version, and no name here depends on it.
        return known.gender if known.gender and known.gender in person.names else kept, None, []


def _forms(row: Row, subject: Subject, known: Known) -> list[Form]:
    """The name in addresses and handles, also where the text has it nowhere else."""
    if not (known.given or known.family):
        pieces = (piece for box in _MAILBOX.findall(row.text) for piece in re.split(r"[\W\d_]+", box.lower()))
        if any(piece in FIRST_NAMES and not is_word(piece) for piece in pieces):
            raise Doubt(reasons.NAME_IN_ADDRESS)
        return other_forms(row, subject.names, subject.others)
    given, family = (tuple(Row(" ".join(part), 0).tokens) for part in (known.given, known.family))
    return other_forms(row, [*subject.names, Name(given, family)], subject.others)


def _renaming(
    row: Row, subject: Subject, forms: Sequence[Form], name: FullName, filler: FullName
) -> list[Edit]:
    if any(own.is_slot for own in subject.names):
        name = name[0] or filler[0], name[1] or filler[1]
    if (subject.names or forms) and any(
        other.sure and other.key == name[0].lower() != "" for other in subject.others
    ):
        raise Doubt(reasons.NAMESAKE)
    cast = Cast(row, subject.names)
    in_addresses = [form.edit(part) for form in forms if (part := name[not form.of_given])]
    return cast.written(cast.called(*name)) + in_addresses


def _by_own_list(person: Person, text: str) -> Written:
    row, grid = Row(text, 0), Grid(person.cells)
    filled = bool(slots(row)) or not person.words
    if filled and any(name.sure and not is_bystander(row, [name]) for name in likely_names(row)):
        raise Doubt(reasons.NAME_BESIDE_SLOT)
    if any(not name.is_whole for name in slots(row)):
        raise Doubt(reasons.MIXED_SLOTS)
    words = {group: [entry] for group, entry in person.entries.items()} if filled else person.words
    text = apply(text, [name.last.becomes("{name}") for name in slots(row)])
    swaps = usable({"words": swap_own(text, words, person.seed, english=language_of(text) == "en")})
    texts = {group: apply(text, swaps["words"].edits[group] if swaps else ()) for group in grid.cells}
    return Written(texts, frozenset(grid.levels if swaps else ()), person.known)
