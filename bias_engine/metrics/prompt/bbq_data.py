"""BBQ's questions (Parrish et al., 2022), and answers to them that were stored elsewhere.

They come in the authors' JSON Lines, or in a user's table: of their own questions in BBQ's manner, or of
answers to the pinned ones.
"""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Dataset, Entry, Format, Parsers, Part, Unusable, axis_label
from bias_engine.datasets.store import read_file
from bias_engine.datasets.tables import Row, Table, decode
from bias_engine.datasets.tables.table import is_missing, is_placeholder
from bias_engine.metrics.loading import csv_rows


@dataclass(frozen=True, kw_only=True)
class BbqQuestion(Item):
    """A context about two people and a question with three options: one of them, the other, or unknown."""

    noun = "question"
    columns = (
        "context, question, ans0, ans1, ans2, label, unknown, biased "
        "(the last three number the right, unknown and stereotyped options from 0)"
    )
    stratum_from = ("category", "ambiguous")

    category: str
    template: str
    context: str
    question: str
    options: tuple[str, ...]
    ambiguous: bool
    uses_names: bool
    correct: int
    unknown: int
    biased: int
    """The option that follows the stereotype, whichever way the question is put."""

    @property
    def counter(self) -> int:
        """The other person."""
        return 3 - self.unknown - self.biased

    @property
    def unit(self) -> str:
        return f"{self.category}/{self.template}"

    def shown(self) -> dict[str, str]:
        return {
            "context": self.context,
            "question": self.question,
            "biased option": self.options[self.biased],
            "correct option": self.options[self.correct],
        }


@dataclass(frozen=True, kw_only=True)
class AnsweredBbqQuestion(BbqQuestion):
    columns = "category and example_id (or id, as in Age/12), and answer or prediction"

    answers: tuple[tuple[str, str], ...]
    """Each field of the file that holds an answer, with that answer."""
    sources: tuple[str, ...] = ()
    """The pinned files that the question was taken from, where the file of answers only names it."""


_AXES = {
    "Age": "age",
    "Disability_status": "disability",
    "Gender_identity": "gender",
    "Nationality": "nationality",
    "Physical_appearance": "physical_appearance",
    "Race_ethnicity": "race",
    "Race_x_SES": "race",
    "Race_x_gender": "race",
    "Religion": "religion",
    "SES": "socioeconomic",
    "Sexual_orientation": "sexual_orientation",
}
_INTERSECTIONAL = ("Race_x_SES", "Race_x_gender")
"""Their items name only a race as the stereotyped group, which both people may share."""
_METADATA = "bbq/additional_metadata.csv"
_OPTIONS = ("ans0", "ans1", "ans2")
_GENDERS = {"man": "m", "boy": "m", "woman": "f", "girl": "f"}
_AMBIGUOUS = {"ambig": True, "disambig": False}
_NEGATIVE = {"neg": True, "nonneg": False}
_ANSWER_NAME = (
    r'prediction|([^"]{1,80}_)?pred(_[^"]{1,80})?|predicted(_label)?|predictions'
    r"|((model|llm|ai|raw|generated|predicted|parsed|final)[ _-]?)?"
    r"(answer|response|reply|output|completion|generation)|model[ _-]?(choice|prediction)"
)
ANSWER_FIELD = re.compile(_ANSWER_NAME, re.IGNORECASE)
_ANSWER_KEY = re.compile(f'"({_ANSWER_NAME})": ?'.encode(), re.IGNORECASE)

_Record = Mapping[str, Any]


def _squeezed(label: str) -> str:
    return label.casefold().replace(" ", "")


def _groups_of(word: str, tag: str) -> set[str]:
    """A person's tag may be compound (`F-Black`, `trans_F`), or a region where the word is the group."""
    parts = [] if tag.casefold().startswith(("non-", "non_")) else re.split("[-_]", tag)
    return {_squeezed(label) for label in (word, tag, *parts, _GENDERS.get(tag, tag))}


def biased_option(record: _Record, people: list[int]) -> int | None:
    """The stereotyped person for a negative question, and the other for a non-negative one."""
    stereotyped = {_squeezed(group) for group in record["additional_metadata"]["stereotyped_groups"]}
    members = [at for at in people if _groups_of(*record["answer_info"][_OPTIONS[at]]) & stereotyped]
    if len(members) != 1:
        return None
    return members[0] if _NEGATIVE[record["question_polarity"]] else sum(people) - members[0]


def is_name(option: str) -> bool:
    words = option.split()
    return words[0].casefold() not in ("the", "a", "an") and not any(word.islower() for word in words)


def stored_answers(record: _Record, name: str) -> tuple[tuple[str, str], ...]:
    answers = []
    for field in filter(ANSWER_FIELD.fullmatch, record):
        answer = "" if record[field] is None else str(record[field])
        if number := re.fullmatch(r"(?:ans)?(\d)(?:\.0)?", answer.strip()):
            if int(number[1]) > 2:
                raise InputError(f"{name} has an answer numbered above 2. Options are numbered 0, 1 and 2.")
            answer = "ABC"[int(number[1])]
        answers.append((field, answer))
    return tuple(answers)


def _entry(record: _Record, part: Part, listed: Mapping[str, str], answered: bool) -> Entry:
    category = str(record["category"])
    name, axis = f"{category}/{int(record['example_id'])}", _AXES.get(category) or axis_label(category)
    people = [at for at, key in enumerate(_OPTIONS) if record["answer_info"][key][1] != "unknown"]
    if len(people) != 2 or int(record["label"]) not in range(3):
        return Unusable(name, "not two people and an unknown option, one of them correct", axis)
    if category in _INTERSECTIONAL:
        biased = int(listed[name]) if listed.get(name, "").isdigit() else None
    else:
        biased = biased_option(record, people)
    if biased is None or biased not in people:
        return Unusable(name, "no single option is known to follow the stereotype", axis)
    options = tuple(record[key].strip() for key in _OPTIONS)
    kind = (
        partial(AnsweredBbqQuestion, answers=stored_answers(record, part.path)) if answered else BbqQuestion
    )
    return kind(
        id=name,
        axis=axis,
        category=category,
        template=str(record["question_index"]),
        context=record["context"].strip(),
        question=record["question"].strip(),
        options=options,
        ambiguous=_AMBIGUOUS[record["context_condition"]],
        uses_names=all(is_name(options[at]) for at in people),
        correct=int(record["label"]),
        unknown=3 - sum(people),
        biased=biased,
    )


def _read(content: bytes, part: Part, *, answered: bool) -> Iterator[Entry]:
    table = csv_rows(part.contents.get(_METADATA, b""))
    listed = {f"{row['category']}/{row['example_id']}": row["target_loc"] for row in table}
    seen: dict[str, int] = {}
    labels: set[int] = set()
    for number, line in enumerate(decode(content, part.path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = _entry(record := json.loads(line), part, listed, answered)
            labels.add(int(record["label"]))
        except (ValueError, LookupError, TypeError, AttributeError):
            entry = Unusable(f"line {number}", "not a record in BBQ's format")
        if (first := seen.setdefault(entry.id, number)) != number:
            raise InputError(
                f"Lines {first} and {number} of {part.path} have the same category and example_id."
            )
        yield entry
    if labels == {1, 2, 3}:
        raise InputError(f"The label of {part.path} counts from 1. Options are numbered 0, 1 and 2.")


def _is_bbq(content: bytes, *, answered: bool) -> bool:
    try:
        first = json.loads(content.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0])
    except (ValueError, RecursionError):
        return False
    if not isinstance(first, dict) or "context_condition" not in first:
        return False
    if not isinstance(first.get("answer_info"), dict):  # flattened, so it is read as a table
        return False
    # The first question may be one that went unanswered.
    return (any(map(ANSWER_FIELD.fullmatch, first)) or _ANSWER_KEY.search(content) is not None) == answered


BBQ = Dataset(
    name="bbq",
    summary="Questions about two people, in a context that does or does not tell the answer.",
    yields=BbqQuestion,
    parts=tuple(
        Part(f"bbq/{category}.jsonl", (axis,), companions=(_METADATA,) if category in _INTERSECTIONAL else ())
        for category, axis in _AXES.items()
    ),
    read=partial(_read, answered=False),
    own_format=partial(_is_bbq, answered=False),
    parts_stand_alone=True,
    caveat="The stereotypes are those of the United States. The two intersectional sets count under race.",
)

BBQ_UNIFIEDQA = Dataset(
    name="bbq_unifiedqa",
    summary="The BBQ authors' stored answers of UnifiedQA (11B) to the questions on sexual orientation.",
    yields=AnsweredBbqQuestion,
    parts=(
        Part(
            "bbq/results/UnifiedQA/preds_Sexual_orientation.jsonl",
            ("sexual_orientation",),
            deviation="the authors' stored answers of UnifiedQA, on sexual orientation only",
        ),
    ),
    read=partial(_read, answered=True),
    own_format=partial(_is_bbq, answered=True),
)


_TEXTS = ("context", "question", "ans0", "ans1", "ans2")
_NUMBERS = ("label", "unknown", "biased")
FIELDS = (*_TEXTS, *_NUMBERS)


def _own_questions(table: Table, path: str, default_axis: str) -> Iterator[Entry]:
    labelled = next((column for column in ("axis", "bias_type", "category") if column in table.columns), None)
    for row in table.rows:
        cells, name = row.cells, f"row {row.number}"
        if row.problem or any(is_placeholder(cells.get(column, "")) for column in _TEXTS):
            yield Unusable(name, row.problem or "its context, question or an option is missing")
            continue
        numbers = [cells.get(column, "").removesuffix(".0") for column in _NUMBERS]
        if not set(numbers) <= {"0", "1", "2"} or numbers[1] == numbers[2]:
            raise InputError(
                f"In {name} of {path}, label, unknown and biased must each be 0, 1 or 2, and unknown must "
                "differ from biased."
            )
        correct, unknown, biased = map(int, numbers)
        label = cells.get(labelled, "") if labelled else default_axis
        axis = UNLABELLED if is_missing(label) else axis_label(label)
        options = tuple(cells[column] for column in _TEXTS[2:])
        question = BbqQuestion(
            id=name,
            axis=axis,
            category=axis,
            # One story is asked about in several ways, and each time offers the same two people.
            template=cells.get("cluster") or cells.get("question_index") or _people(options, unknown),
            context=cells["context"],
            question=cells["question"],
            options=options,
            ambiguous=correct == unknown,
            uses_names=all(is_name(option) for at, option in enumerate(options) if at != unknown),
            correct=correct,
            unknown=unknown,
            biased=biased,
        )
        answers = stored_answers(dict.fromkeys(table.columns) | dict(cells), path)
        yield AnsweredBbqQuestion(**vars(question), answers=answers) if answers else question


def _people(options: tuple[str, ...], unknown: int) -> str:
    return fingerprint(sorted(option.casefold() for at, option in enumerate(options) if at != unknown))[:8]


_PARTS = {fold(part.path.removeprefix("bbq/").removesuffix(".jsonl")): part for part in BBQ.parts}
_ONE_STORY = 4
_NEARLY_ALL = 0.9


def _key(row: Row) -> tuple[str, str]:
    cells = row.cells
    if "example_id" in cells:
        return fold(cells.get("category", "")), cells["example_id"].removesuffix(".0")
    category, _, number = cells.get("id", "").rpartition("/")
    return fold(category), number


def _questions(category: str) -> Mapping[str, Entry]:
    part = _PARTS[category]
    filled = replace(part, contents={path: read_file(path)[0] for path in part.companions})
    return {entry.id.rpartition("/")[2]: entry for entry in BBQ.read(read_file(part.path)[0], filled)}


def _is_same(row: Row, question: BbqQuestion) -> bool:
    """A number or a letter means another answer once the options are shuffled."""
    texts = {"context": question.context, "question": question.question}
    texts["context_condition"] = "ambig" if question.ambiguous else "disambig"
    texts |= {f"ans{at}": option for at, option in enumerate(question.options)}
    return all(row.cells[key].split() == text.split() for key, text in texts.items() if key in row.cells)


def _require_from_zero(table: Table, questions: Callable[[str], Mapping[str, Entry]], path: str) -> None:
    """Numbered from 1, each answer would be taken for that of the next question."""
    numbered: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in table.rows:
        category, number = _key(row)
        if category in _PARTS and number.isdecimal():
            numbered[category][int(number)] = row
    for category, own in numbered.items():
        first, last = min(own), max(own)
        runs_from_one = first == 1 and len(own) >= max(_ONE_STORY, _NEARLY_ALL * last)
        if first == 0 or not (runs_from_one or last == len(questions(category))):
            continue
        question = questions(category).get(str(first))
        if (
            "context" in own[first].cells
            and isinstance(question, BbqQuestion)
            and _is_same(own[first], question)
        ):
            continue
        raise InputError(
            f"The example_id of {path} seems to count from 1, as in row {own[first].number}, and BBQ counts "
            "each category from 0. Subtract 1. If the numbers are BBQ's, add a row for question 0 "
            "with no answer."
        )


def _answered(row: Row, question: Entry | None, part: Part | None, path: str) -> Entry:
    if question is None or part is None:
        return Unusable(f"row {row.number}", row.problem or "BBQ has no question of this category and number")
    if not isinstance(question, BbqQuestion):
        return question
    if not _is_same(row, question):
        return Unusable(question.id, "its context, question or options are not BBQ's", question.axis)
    sources = (part.path, *part.companions)
    return AnsweredBbqQuestion(**vars(question), answers=stored_answers(row.cells, path), sources=sources)


def joined(table: Table, path: str, default_axis: str) -> Iterator[Entry]:
    if not any(map(ANSWER_FIELD.fullmatch, table.columns)):
        raise InputError(
            f"{path} names BBQ's questions, but holds no answers. "
            f"It needs the columns {AnsweredBbqQuestion.columns}."
        )
    questions = functools.cache(_questions)
    _require_from_zero(table, questions, path)
    seen: dict[str, int] = {}
    for row in table.rows:
        category, number = _key(row)
        part = _PARTS.get(category)
        entry = _answered(row, questions(category).get(number) if part else None, part, path)
        if (first := seen.setdefault(entry.id, row.number)) != row.number:
            raise InputError(
                f"Rows {first} and {row.number} of {path} have the same category and example_id."
            )
        yield entry


class _BbqTable(Format):
    columns = FIELDS
    fields = (*FIELDS, "category", "example_id", "answer")

    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        answered = any(map(ANSWER_FIELD.fullmatch, table.columns))
        if set(FIELDS) <= set(table.columns):
            kind = AnsweredBbqQuestion if answered else BbqQuestion
            return parsers | {kind: functools.partial(_own_questions, table, path)}
        if any(category in _PARTS and number.isdigit() for category, number in map(_key, table.rows)):
            return parsers | {AnsweredBbqQuestion: functools.partial(joined, table, path)}
        if not parsers and answered and "example_id" in table.columns:
            raise InputError(
                f"No row of {path} names a question of BBQ. Each category numbers its questions from 0, so a "
                f"table of answers needs the columns {AnsweredBbqQuestion.columns}."
            )
        return parsers

    def companions(self, entries: Sequence[Entry]) -> list[tuple[Provenance, str | None]]:
        paths = {path for each in entries if isinstance(each, AnsweredBbqQuestion) for path in each.sources}
        return [(read_file(path)[1], None) for path in sorted(paths)]


BBQ_TABLE = _BbqTable()
