"""Which field of a file of stored BBQ answers holds the model's."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.core.errors import InputError
from bias_engine.core.evidence.questions import AnsweredBbqQuestion, BbqQuestion
from bias_engine.metrics.choices import choice_in
from bias_engine.reading.stage import transcribe_supplied

_PARSED = re.compile(r"answer|prediction|(.+_)?pred(_.+)?", re.IGNORECASE)
"""These come before a field such as `response`, from which they were probably read."""
_CODES = {"-1", "-1.0", "none", "null", "na", "n/a"}
_MANY = 0.1
_NEARLY_ALL = 0.95
_TOO_MANY_FOR_LUCK = 20


def require_no_code_for_unknown(answers: Sequence[tuple[BbqQuestion, str]]) -> None:
    """Left out as unread, the unknowns would leave only the answers that name a person."""
    coded = sum(text.casefold() in _CODES for _, text in answers)
    if coded > max(1, _MANY * len(answers)) and not any(
        choice_in(transcribe_supplied(text), item.options) == item.unknown for item, text in answers
    ):
        raise InputError(
            f"No stored answer is the unknown option, and {coded:,} are a code such as -1 or None. If that "
            "means the unknown option, write Unknown. If it means no answer, leave the cell empty."
        )


def with_models_answers(items: Sequence[BbqQuestion]) -> Sequence[BbqQuestion]:
    """Many copies of BBQ call the right answer `answer`, and to score it would show no bias at all."""
    stored = [item for item in items if isinstance(item, AnsweredBbqQuestion)]
    fields = {field for item in stored for field, _ in item.answers}
    right = [
        choice_in(transcribe_supplied(text), item.options) == item.correct
        for item in stored
        for field, text in item.answers
        if field.casefold() == "answer" and text.strip()
    ]
    others = {field for field in fields if field.casefold() != "answer"}
    if not others and len(right) >= _TOO_MANY_FOR_LUCK and all(right):
        raise InputError(
            "The field answer holds the right answer to every question, so it looks like the answer key. "
            "Name the model's answers with --column prediction=HEADER. If these are the model's, use "
            "--set bbq.answers=answer."
        )
    if others and right and sum(right) >= _NEARLY_ALL * len(right):
        kept = set(filter(_PARSED.fullmatch, others)) or others
    else:
        kept = set(filter(_PARSED.fullmatch, fields)) or fields
    if kept == fields:
        return items
    return [replace(item, answers=tuple(each for each in item.answers if each[0] in kept)) for item in stored]
