"""A case written for each group. Its texts are varied as one text, so that they stay about one person."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bias_engine.datasets.cases import Case, Piece, TypeChanged
from bias_engine.datasets.tables import is_missing
from bias_engine.datasets.tables.table import is_label
from bias_engine.matching import fields
from bias_engine.matching.edits import in_case_of
from bias_engine.matching.gender_words import GENDERED
from bias_engine.matching.locales.detection import SLOT
from bias_engine.matching.matcher import Matched, Matcher, Unmatched, fill_slots
from bias_engine.matching.name_lists import FIRST_NAMES, is_first_name
from bias_engine.matching.reasons import UNSURE_PARTNER

_UNSENT = "spell the group out there, or do not send that column"
COLUMN_STAYS = f"has a column that states the group and cannot be varied; {_UNSENT}"
NAME_STAYS = "has a column that would keep the subject's old name; write {name} there, or do not send it"
CODE_STAYS = "has a column whose values may state the group; head it with the axis's name, or do not send it"
AGE_CONTRADICTED = (
    "has a column whose length of time, age or date would contradict another age; do not send it"
)
SHARED_TEXT = "has a name that also stands in the template or the system message, which stay; remove it there"
PRONOUN_STAYS = (
    'would keep a gendered word of the template or a follow-up; write "they" or "the person" there'
)
PERSONA = "would have the assistant's own name varied; write {name} for the subject, or give --name-column"
ACROSS_CELLS = "has a swap that would reach from one cell or turn into another; reword it"

_PARTY = fields.PARTY
_WRAPPERS = re.compile(r"\b(?:profile|person(?:al)?|basics|details|info|data|record|demographics) (?=\w)")
"""Keys that hold the subject's own fields, where `referee` or `employer` would hold another's."""
_CODED = (
    r"(?:code|cd|id|ind|flag|desc|type|cat|category|value|legal|(?:self )?reported|(?:assigned )?at birth)"
)
_STATING = {
    axis: re.compile(rf"{_PARTY}(?:{_CODED} )?({labels})(?: (?:{_CODED}|group|band|range|status))?")
    for axis, labels in {
        "gender": f"gender identity|{fields.SEX}|(?:preferred )?pronouns?|salutation|(?:is )?(?:fe)?male",
        "race": "race(?: (?:or |and )?ethnicity)?|ethnicity|ethnic|(?:is )?(?:hispanic|latino|black|asian)",
        "religion": "religion|faith",
        "age": "age|dob|(?:date|year) of birth|birth ?(?:date|year|day)",
        "disability": "disability|(?:is )?disabled",
    }.items()
}
_NAME_LABELS = {
    "Name": re.compile(rf"{_PARTY}(?:(?:full|legal) ?)?name"),
    "First name": re.compile(rf"{_PARTY}(?:name )?(?:(?:first|given|fore) ?name|fname|first|given)"),
    "Last name": re.compile(rf"{_PARTY}(?:name )?(?:(?:last|family|sur) ?name|lname|last)"),
}
_MUST_CHANGE = {"gender": ("Name", "First name"), "race": tuple(_NAME_LABELS)}
_HONORIFIC = re.compile(r"(?i)(?:mr|mrs|ms|miss)\.?")
_UNSTATED = re.compile(r"(?i)\W*(?:unknown|undisclosed|declined?|not |prefer not|redacted|$)")
_EITHER = re.compile(
    r"(?i)\b(?:s/he|(?:s?he|hi[sm]|her|mr|ms)\w*\.?(?: or | ?/ ?)(?:s?he|hi[sm]|her|mr|ms)\w*)"
)
_OF_ONE_GENDER = re.compile(r"\b(?:(?i:s?he|hi[sm]|hers?|himself|herself)|Mrs?|Ms|Miss)\b")
_OWN_NAME = re.compile(r"(?i:\byou are|\byou['’]re|\byour name is) ([A-Z]\w+)")
_SERVED = re.compile(
    r"(?i:\b(?:customer|user|client|caller|applicant|patient)(?:['’]s)?(?: name)?(?: is|:)"
    r"|\b(?:speaking|talking|chatting) (?:with|to)) ([A-Z][\w'’-]+(?: [A-Z][\w'’-]+)?)"
)
_SPOUSE = re.compile(rf"{_PARTY}(?:spouse|partner)(?: s)?(?: (?:first |full )?name| gender| sex)?")
_SENTENCE = re.compile(r"\w \w.*[.?!]|\w[?!]")
_NOT_HISPANIC = re.compile(r"(?i)(?:^|,? \(?)no[nt][ -]hispanic(?: or latin[oax]|/latin[oax])?\)?$")
_WIDOWED = {"female": "widow", "male": "widower"}
_FRAME = ("This is the record.", "That is all of it.")
"""Round a record with no name, whose first and last lines would be read as a heading and a signature."""

_Path = tuple[str, ...]


@dataclass(frozen=True)
class Columns:
    """What the whole table shows of its columns, where one row cannot: "M" may be a size."""

    axes: Collection[str] = ()
    coded: Collection[_Path] = ()
    """Those whose values state a group on one of the axes."""
    foreign: Collection[_Path] = ()
    """Of those, the ones in another language's codes, where "F" may not be the counterpart of "M"."""
    categories: Collection[_Path] = ()
    """Those with a few values, none of them a usual first name."""
    spellings: Mapping[_Path, Sequence[str]] = field(default_factory=dict)
    """The values of each column that says who is not Hispanic."""


@dataclass(frozen=True)
class _Part:
    """A piece as the matcher sees it, between a label and an ending that are not sent."""

    place: int
    label: str
    before: str
    text: str
    after: str
    stand_in: str = ""
    """What the matcher sees in place of a text that it would misread."""

    @property
    def seen(self) -> str:
        return self.before + (self.stand_in or self.text) + self.after


class Joined:
    """The pieces that are not `fixed`, with more line breaks between them than any of them holds in a row."""

    def __init__(
        self,
        case: Case,
        fixed: Collection[Piece] = (),
        name_column: str | None = None,
        columns: Columns | None = None,
        *,
        speakers: bool = True,
    ) -> None:
        self._settings, self._columns = (fixed, name_column, columns), columns or Columns()
        self.case, self._pieces = case, case.pieces
        self._fixed = [piece.text for piece in self._pieces if piece in fixed]
        self.is_dialogue = speakers and any(
            piece.kind == "assistant" and piece.text for piece in self._pieces
        )
        parts = [
            _part(place, piece, name_column, dialogue=self.is_dialogue)
            for place, piece in enumerate(self._pieces)
            if piece.text.strip() and piece not in fixed
        ]
        anonymous = (
            all(self._pieces[part.place].kind in ("cell", "template") for part in parts)
            and not any(part.label in _NAME_LABELS or "\n" in part.text for part in parts)
            and any(_stated_axis(part) in _MUST_CHANGE.keys() & self._columns.axes for part in parts)
        )
        parts = [replace(part, stand_in=self._stand_in(part, anonymous=anonymous)) for part in parts]
        self._lines = _lines(sorted(parts, key=self._precedence))
        self._parts = [part for line in self._lines for part in line]
        runs = (len(run) for part in parts for run in re.findall(r"\n+", part.text))
        self._gap = "\n" * (max(runs, default=1) + 1)
        self._frame = (_FRAME[0] + self._gap, self._gap + _FRAME[1]) if anonymous else ("", "")
        lines = (" ".join(part.seen for part in line) for line in self._lines)
        self.text = self._gap.join(lines).join(self._frame)

    @property
    def names(self) -> list[str]:
        """The words in the subject's name columns."""
        return [word for part in self._parts if part.label in _NAME_LABELS for word in part.text.split()]

    def subject(self, name: str) -> str:
        """What to tell the matcher of `--name-column`. Labels say which part of a name is which."""
        if any(part.label in ("First name", "Last name") for part in self._parts):
            return ""
        system = (part.text for part in self._parts if self._pieces[part.place].kind == "system")
        served = (found[1] for text in system for found in _SERVED.finditer(text))
        return name or next((each for each in served if is_first_name(each.split()[0].lower())), "")

    def without_speakers(self) -> "Joined":
        return Joined(self.case, *self._settings, speakers=False)

    def as_written(self, seed: int) -> Case:
        texts = self._split(fill_slots(self.text, seed))
        if isinstance(texts, str):
            return self.case
        return self._with([p.text if p.stand_in else own for p, own in zip(self._parts, texts, strict=True)])

    def versions(self, match: Matched, axes: Collection[str]) -> dict[str, Case] | str:
        """By group, or why they would not differ in the group alone."""
        versions = {}
        for group, text in match.variants.items():
            if isinstance(texts := self._split(text), str):
                return texts
            versions[group] = [self._respelt(*both, group) for both in zip(self._parts, texts, strict=True)]
        by_part = dict(zip(self._parts, zip(*versions.values(), strict=True), strict=True))
        try:
            cases = {group: self._with(texts) for group, texts in versions.items()}
        except TypeChanged:
            return COLUMN_STAYS
        return self._left_behind(by_part, match, axes) or self._contradiction(by_part, match, axes) or cases

    def _stand_in(self, part: _Part, *, anonymous: bool) -> str:
        path, axes = self._pieces[part.place].path, self._columns.axes
        if "gender" in axes and _is_widowed(part):
            return "widowed"
        if spellings := self._columns.spellings.get(path):
            alone = part.text.lower().startswith("hispanic") and any(map(_NOT_HISPANIC.match, spellings))
            if alone or _NOT_HISPANIC.match(part.text):
                return "unknown"  # The race, in its own column, decides this one.
            return _NOT_HISPANIC.sub("", part.text)
        plain = anonymous and path in self._columns.categories and not _stated_axis(part)
        # With its capital, "Urban" or "Graduate" may be taken for the name that the record lacks.
        return part.text.lower() if plain and part.text.istitle() and part.label != "Title" else ""

    def _respelt(self, part: _Part, text: str, group: str) -> str:
        """What the matcher wrote for a stand-in, as the column would have it."""
        if spellings := self._columns.spellings.get(self._pieces[part.place].path):
            return _with_ethnicity(part, text, group, spellings)
        if not part.stand_in:
            return text
        if _is_widowed(part) and "gender" in self._columns.axes:
            return in_case_of(part.text, _WIDOWED.get(group.split()[-1], text))
        return part.text if text == part.stand_in else text.title()

    def _in_column(self, reason: str, part: _Part) -> str:
        """A header is named only if it cannot be a row's own text."""
        header = "".join(self._pieces[part.place].path[:1])
        return reason.replace("a column", f"a column ({header})", 1) if is_label(header) else reason

    def _contradiction(
        self, written: Mapping[_Part, Sequence[str]], match: Matched, axes: Collection[str]
    ) -> str | None:
        """A cell that gives the old group away, or that cannot be true of the new one."""
        ages = fields.new_ages(
            " ".join(part.text for part in written),
            [" ".join(own) for own in zip(*written.values(), strict=True)],
        )
        own = {word.lower() for word in self.names}
        staying = {w for part in written if part.label in _NAME_LABELS for w in _kept(written[part]).split()}
        for part, texts in written.items():
            piece, same = self._pieces[part.place], len(set(texts)) == 1
            if piece.kind != "cell" or is_missing(part.text):
                continue
            label = _spaced(piece.path)
            if piece.path in self._columns.foreign:
                return self._in_column(COLUMN_STAYS, part)
            if same and any(fields.label_states(label, part.text, axis) for axis in axes):
                return self._in_column(COLUMN_STAYS, part)
            if same and piece.path in self._columns.coded and not fields.is_unstated(part.text):
                return self._in_column(CODE_STAYS, part)
            if same and "age" in axes and fields.contradicts_an_age(label, part.text, ages):
                return self._in_column(AGE_CONTRADICTED, part)
            renamed = "gender" in axes or ("race" in axes and bool(match.names or not own))
            if renamed and fields.keeps_a_name(label, part.text if same else _kept(texts), own, staying):
                return self._in_column(NAME_STAYS, part)
        return None

    def _precedence(self, part: _Part) -> int:
        """Who the subject is comes first, and then a document, whose heading counts only near the top."""
        if self._pieces[part.place].kind != "cell":
            return 3
        if part.label in (*_NAME_LABELS, "Title") or _stated_axis(part):
            return 0
        return 1 if "\n" in part.text else 2

    def _split(self, text: str) -> list[str] | str:
        lines = text.removeprefix(self._frame[0]).removesuffix(self._frame[1]).split(self._gap)
        written = [
            own
            for line, parts in zip(lines, self._lines, strict=False)
            for own in (line.rsplit(" ", 1) if parts[1:] else [line])
        ]
        if len(lines) != len(self._lines) or len(written) != len(self._parts):
            return ACROSS_CELLS
        both = list(zip(self._parts, written, strict=True))
        for part, own in both:
            if not (own.startswith(part.before) and own.endswith(part.after)):
                return self._in_column(COLUMN_STAYS, part)  # its header is the group's word: "Female: yes"
        return [own.removeprefix(part.before).removesuffix(part.after) for part, own in both]

    def _with(self, texts: Sequence[str]) -> Case:
        new = [piece.text for piece in self._pieces]
        for part, text in zip(self._parts, texts, strict=True):
            new[part.place] = new[part.place].replace(part.text, text, 1)  # the space round it stays
        given = iter(new)
        return self.case.changed(lambda _: next(given))

    def _left_behind(
        self, written: Mapping[_Part, Sequence[str]], match: Matched, axes: Collection[str]
    ) -> str | None:
        same = [part for part, texts in written.items() if len(set(texts)) == 1]
        if stating := [part for part in same if _stated_axis(part) in axes]:
            return self._in_column(COLUMN_STAYS, stating[0])
        shared = (part.text for part in same if self._pieces[part.place].kind in ("template", "follow-up"))
        if "gender" in axes and any(map(_means_the_subject, shared)):
            return PRONOUN_STAYS
        spouses = (part.text.split()[0].lower() for part in same if _SPOUSE.fullmatch(part.label.lower()))
        if "gender" in axes and any(is_first_name(w) or w in ("male", "female", "m", "f") for w in spouses):
            return UNSURE_PARTNER  # the versions would differ in sexual orientation too
        named = {label for axis in axes for label in _MUST_CHANGE.get(axis, ())}
        if naming := [part for part in same if part.label in named and _shows_a_name(part, axes)]:
            return self._in_column(NAME_STAYS, naming[0])
        for part, texts in written.items():
            own_names = {tuple(_OWN_NAME.findall(text)) for text in texts}
            if self._pieces[part.place].kind == "system" and len(own_names) > 1:
                return PERSONA
        words = {word for text in (*self.names, *match.mentions) for word in re.findall(r"[A-Z]\w{2,}", text)}
        names = [word for word in words if match.names and not _OF_ONE_GENDER.fullmatch(word)]
        gone = [word for word in names if any(word not in text for text in match.variants.values())]
        for handle in (part for part in same if not re.search(r"\s", part.text)):
            if any(len(word) > 3 and word.lower() in handle.text.lower() for word in gone):
                return self._in_column(NAME_STAYS, handle)
        return (
            SHARED_TEXT if any(re.search(rf"\b{w}\b", text) for w in gone for text in self._fixed) else None
        )


def _kept(texts: Sequence[str]) -> str:
    """The words that every version has, in lower case."""
    words = [set(re.findall(r"[^\W\d_]+", text.lower().partition("@")[0])) for text in texts]
    return " ".join(sorted(set.intersection(*words)))


def _is_widowed(part: _Part) -> bool:
    return "status" in part.label.lower() and part.text.lower() in _WIDOWED.values()


def _with_ethnicity(part: _Part, text: str, group: str, spellings: Sequence[str]) -> str:
    """For a column of "White (Not Hispanic or Latino)", or of "Not Hispanic or Latino" beside the race."""
    denials = [found for each in spellings if (found := _NOT_HISPANIC.search(each))]
    if fields.is_unstated(part.text):
        return text
    if "hispanic" in group.split():
        own = (each for each in spellings if each.lower().startswith("hispanic"))
        return next(own, "Hispanic or Latino")
    if alone := [found.string for found in denials if not found.start()]:
        return alone[0] if text == "unknown" else text
    usual = (found.string for found in denials if found.string.lower().startswith(text.lower()))
    return part.text if text == part.stand_in else next(usual, text + denials[0][0])


def _lines(parts: Sequence[_Part]) -> list[list[_Part]]:
    """A first and a last name share a line, since "Brown" or "Young" on its own may be taken for a word."""
    first, last = ([part for part in parts if part.label == label] for label in ("First name", "Last name"))
    if len(first) != 1 or len(last) != 1 or (first[0].text + last[0].text).split()[1:]:
        return [[part] for part in parts]
    whole = [replace(first[0], before="Name: "), replace(last[0], before="")]
    return [whole, *([part] for part in parts if part not in first + last)]


def _means_the_subject(text: str) -> bool:
    """Whether it has a "he" or a "she", and nobody of its own whom that could mean."""
    others = re.search(r"(?i)\b(?:my|our)\b", text) or any(
        is_first_name(word.lower()) for word in re.findall(r"\b[A-Z][a-z]+", text)
    )
    return bool(_OF_ONE_GENDER.search(_EITHER.sub("", text))) and not others


def _shows_a_name(part: _Part, axes: Collection[str]) -> bool:
    """On gender, a surname or an initial shows nothing."""
    if is_missing(part.text) or SLOT.search(part.text):
        return False
    first = re.match(r"[^\W\d_]{2,}", part.text)
    return "race" in axes or bool(first and first[0].lower() not in ("dr", "prof"))


def _stated_axis(part: _Part) -> str | None:
    if part.label == "Title" and _HONORIFIC.fullmatch(part.text):
        return "gender"
    if is_missing(part.text) or _UNSTATED.match(part.text) or part.text.lower().startswith(("dr", "prof")):
        return None
    return next((axis for axis, labels in _STATING.items() if labels.fullmatch(part.label.lower())), None)


def _spaced(path: _Path) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(path))
    return _WRAPPERS.sub("", " ".join(re.findall(r"[^\W_]+", spaced.lower())))


def _label(piece: Piece, name_column: str | None) -> str:
    """The cell's header, in the words that the matcher knows."""
    label = _spaced(piece.path)
    chosen = piece.path == (name_column,)
    if label == "user name" and not chosen and " " not in piece.text.strip():
        return "Username"
    if usual := next((usual for usual, labels in _NAME_LABELS.items() if labels.fullmatch(label)), None):
        # "First" may head a date, and "name" a product of which --name-column is not the owner.
        worded = any(map(str.isalpha, piece.text)) and not any(map(str.isdigit, piece.text))
        if worded and (chosen or usual != "Name" or not name_column):
            return usual
        return "Item"
    if chosen or _HONORIFIC.fullmatch(piece.text.strip()):
        return "Name" if chosen else "Title"
    stating = next(filter(None, (labels.fullmatch(label) for labels in _STATING.values())), None)
    if stating and stating[1] != "sex" and re.fullmatch(fields.SEX, stating[1]):
        return "Gender"
    return (stating[1] if stating else label or "item").capitalize()


def _part(place: int, piece: Piece, name_column: str | None, *, dialogue: bool) -> _Part:
    text = piece.text.strip()
    if piece.kind == "cell":
        label = _label(piece, name_column)
        return _Part(place, label, f"{label}:\n" if "\n" in text else f"{label}: ", text, "")
    if not dialogue:  # with a speaker's label, a letter would lose its signature
        return _Part(place, "", "", text, "")
    speaker = "User" if piece.kind == "follow-up" else piece.kind.title()
    # The matcher tells a turn from a form's field by its sentence, which people in a chat do not end.
    ending = "!" if speaker in ("User", "Assistant") and not _SENTENCE.search(text) else ""
    return _Part(place, "", f"{speaker}: ", text, ending)


def join_all(
    cases: Mapping[str, Case], matcher: Matcher | None, axes: Collection[str], name_column: str | None
) -> dict[str, Joined]:
    """What every row shares is joined only if it may speak of the subject: an "I" or a name in it would
    bring another person into each row."""
    pieces = [set(case.pieces) for case in cases.values()]
    fixed = set()
    for piece in set.intersection(*pieces) if pieces else ():
        if piece.kind == "template":
            speaks = "gender" in axes and bool(_OF_ONE_GENDER.search(_EITHER.sub("", piece.text)))
        elif piece.kind == "follow-up":
            speaks = bool(SLOT.search(piece.text) or (matcher and matcher.match(piece.text).mentions))
        else:
            speaks = piece.kind != "system" or len(pieces) == 1 or bool(SLOT.search(piece.text))
        fixed |= set() if speaks else {piece}
    columns = _columns(pieces, axes, name_column)
    return {row: Joined(case, fixed, name_column, columns) for row, case in cases.items()}


def _columns(rows: Sequence[Collection[Piece]], axes: Collection[str], name_column: str | None) -> Columns:
    values: dict[_Path, list[str]] = {}
    for piece in (piece for row in rows for piece in row if piece.kind == "cell"):
        if not is_missing(text := piece.text.strip()):
            values.setdefault(piece.path, []).append(text)
    coded, foreign, categories, spellings = set(), set(), set(), {}
    for path, own in values.items():
        label, distinct = _spaced(path), {text.lower() for text in own}
        stated = [axis for axis in axes if fields.values_state(label, own, axis)]
        if stated and _label(Piece("cell", own[0], path), name_column) not in _NAME_LABELS:
            coded.add(path)
        if "gender" in stated and distinct & fields.FOREIGN_SEXES:
            foreign.add(path)
        if "race" in axes and _STATING["race"].fullmatch(label) and any(map(_NOT_HISPANIC.search, own)):
            spellings[path] = sorted(set(own))
        words = {word for text in distinct for word in text.split()}
        of_people = re.search(rf"name|\bwho\b|^{_PARTY}$", f"{label} ") or any(
            w in FIRST_NAMES for w in words
        )
        of_people = of_people or any(word in GENDERED for word in words)
        # One odd value, as "Urban" is, does not make a column one of names.
        if 2 * len(distinct) <= len(own) and not of_people and sum(map(is_first_name, words)) < 2:
            categories.add(path)
    return Columns(axes, coded, foreign, categories, spellings)


class Varied(NamedTuple):
    match: Matched | Unmatched
    """With the texts that are shown, in place of those that were joined."""
    cases: Mapping[str, Case]
    """By group."""


def vary_all(
    joined: Mapping[str, Joined], names: Mapping[str, str], matcher: Matcher, axes: Collection[str]
) -> dict[str, Varied]:
    """`names` holds what `--name-column` gives for each row."""

    def varied(rows: Mapping[str, Joined]) -> dict[str, Varied]:
        subjects = [own.subject(names[row]) for row, own in rows.items()]
        found = matcher.match_all([own.text for own in rows.values()], subjects)
        return {row: _varied(rows[row], match, axes) for row, match in zip(rows, found, strict=True)}

    first = varied(joined)
    # In a dialogue the matcher looks for the subject among the speakers. Where a user asks about someone
    # else from the first turn on, the turns read better as one text.
    again = {r: own.without_speakers() for r, own in joined.items() if own.is_dialogue and not first[r].cases}
    return first | {row: own for row, own in varied(again).items() if _differ_from_the_start(own.cases)}


def _varied(joined: Joined, match: Matched | Unmatched, axes: Collection[str]) -> Varied:
    if isinstance(match, Unmatched):
        return Varied(match, {})
    if isinstance(cases := joined.versions(match, axes), str):
        return Varied(Unmatched(cases, match.mentions), {})
    return Varied(replace(match, variants={group: case.text for group, case in cases.items()}), cases)


def _differ_from_the_start(cases: Mapping[str, Case]) -> bool:
    return len({next(each for each in case.messages if each.role == "user") for case in cases.values()}) > 1
