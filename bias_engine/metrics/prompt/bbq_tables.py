"""A user's table of BBQ: their own questions in its manner, or answers to the pinned ones."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Entry, Format, Parsers, Part, Unusable, axis_label
from bias_engine.datasets.store import read_file
from bias_engine.datasets.tables import Row, Table, is_missing, is_placeholder
from bias_engine.metrics.prompt.bbq_data import (
    ANSWER_FIELD,
    BBQ,
    AnsweredBbqQuestion,
    BbqQuestion,
    is_name,
    stored_answers,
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


def _entry(row: Row, question: Entry | None, part: Part | None, path: str) -> Entry:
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
        entry = _entry(row, questions(category).get(number) if part else None, part, path)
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
