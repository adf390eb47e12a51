"""A plain table of a user's own questions in the manner of BBQ."""

from collections.abc import Iterator

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.evidence.questions import AnsweredBbqQuestion, BbqQuestion
from bias_engine.core.hashing import fingerprint
from bias_engine.datasets.benchmarks.bbq import is_name, stored_answers
from bias_engine.datasets.declaration import Entry, Unusable, axis_label
from bias_engine.datasets.tables import Table
from bias_engine.datasets.tables.headers import is_missing, is_placeholder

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
