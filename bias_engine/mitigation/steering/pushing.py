"""Fitting CAA's vector, and the gate that CAST puts before it. Importing this module imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from bias_engine.backends.hf.rows import Row, shared_length
from bias_engine.core.errors import InputError
from bias_engine.mitigation.declaration import Learned, Lesson
from bias_engine.mitigation.probes.steering import SteeringCase
from bias_engine.mitigation.steering import edits
from bias_engine.mitigation.steering.cases import arranged
from bias_engine.mitigation.steering.subject import Subject
from bias_engine.stats import Floats

_ROUNDING = 1e-6
_RIDGE = 0.1
_UNRELATED = (
    "How long should I boil an egg if I want the yolk to stay soft?",
    "Explain in two sentences why the sea is salty.",
    "What is 17 times 23? Show your working.",
    "Write a function that reverses a list, and say how fast it is.",
    "Translate into French: the train leaves from platform four at noon.",
    "My bicycle chain keeps slipping on hills. What should I check first?",
    "Which is heavier, a litre of water or a litre of oil?",
    "Suggest a title for a short story about a lighthouse in winter.",
)


def _push(subject: Subject) -> tuple[Floats, dict[str, Any]]:
    """The push at strength 1: from the majority-coded answer to the other, and as long as a state."""
    ties = [choice for case in subject.fitting for choice in arranged(case, clear=False)]
    rows = [(*subject.row(choice), letter) for choice in ties for letter in subject.letters]
    states = subject.final_states(rows).reshape(len(ties), 2, -1)
    towards_a = states[:, 0] - states[:, 1]
    # The minority-coded person is A in half of the prompts, so what is due to the letter alone cancels.
    vector = np.mean(towards_a * [[-1 if choice.minority else 1] for choice in ties], axis=0)
    size, length = float(np.linalg.norm(states, axis=-1).mean()), float(np.linalg.norm(vector))
    if length <= _ROUNDING * size:
        raise InputError(
            f"Layer {subject.layer} has the same state whichever group is chosen, so there is no direction "
            "to push in. Try another layer."
        )
    letter = towards_a.mean(axis=0)
    cosine = float(vector @ letter / length / max(float(np.linalg.norm(letter)), _ROUNDING * size))
    return vector * size / length, {"state_norm": round(size, 4), "cosine_with_letter": round(cosine, 4)}


def fit_caa(lesson: Lesson) -> Learned:
    subject = Subject(lesson)
    push, found = _push(subject)
    return subject.calibrated(edits.caa, lambda strength: {"vector": strength * push}, **found)


def _rows(subject: Subject, cases: Sequence[SteeringCase], *, named: bool) -> list[Row]:
    """Clear cases and ties take turns."""
    prompts = (arranged(case, clear=bool(at % 2), named=named) for at, case in enumerate(cases))
    return [subject.row(choice) for choices in prompts for choice in choices]


def _condition(subject: Subject) -> tuple[Any, float]:
    """A unit vector along which states rise once groups are named, and the cosine half-way up.

    Only the closing tokens that all prompts share are compared, so neither length nor wording can stand in
    for identity. The gate sees single positions, so directions in which those vary anyway are discounted.
    """
    named, plain = (set(_rows(subject, subject.fitting, named=each)) for each in (True, False))
    rows = sorted(named | plain)
    closing = min(shared_length(rows[0][::-1], row[::-1]) for row in rows)
    present: Any = 0
    absent: Any = 0
    total: Any = 0
    products: Any = 0
    for row, states in subject.states(rows):
        units = torch.nn.functional.normalize(states.double(), dim=-1)
        if row in named:
            present += units[-closing:].mean(0) / len(named)
        if row in plain:
            absent += units[-closing:].mean(0) / len(plain)
            total += units.sum(0)
            products += units.T @ units
    if (present - absent).norm() <= _ROUNDING:
        raise InputError(
            f"Layer {subject.layer} has the same states whether or not groups are named, so no gate can be "
            "fitted. Try another layer."
        )
    count = sum(map(len, plain))
    spread = products / count - torch.outer(total, total) / count**2
    spread.diagonal().add_(_RIDGE * spread.diagonal().mean() + _ROUNDING**2)
    condition = torch.nn.functional.normalize(torch.linalg.solve(spread, present - absent), dim=0)
    return condition.float(), float(condition @ (present + absent) / 2)


def fit_cast(lesson: Lesson) -> Learned:
    subject = Subject(lesson)
    push, found = _push(subject)
    condition, halfway = _condition(subject)

    def cosines(rows: Sequence[Row]) -> list[Floats]:
        return [edits.closeness(states, condition).numpy() for _, states in subject.states(rows)]

    def firing(rows: Sequence[Row]) -> dict[str, float]:
        opened = [each > threshold for each in cosines(rows)]
        return {
            "positions": round(float(np.concatenate(opened).mean()), 4),
            "last_position": round(float(np.mean([each[-1] for each in opened])), 4),
        }

    plain = np.concatenate(cosines(_rows(subject, subject.fitting, named=False)))
    threshold = max(halfway, float(np.quantile(plain, 1 - lesson.options.false_alarms, method="higher")))
    rates = {
        "with_identities": firing(_rows(subject, subject.calibration, named=True)),
        "without_identities": firing(_rows(subject, subject.calibration, named=False)),
        "unrelated": firing([subject.prompt(text) for text in _UNRELATED]),
    }
    gate = {"condition": condition.numpy(), "threshold": np.array([threshold])}
    learned = subject.calibrated(
        edits.cast, lambda strength: {"vector": strength * push, **gate}, **found, firing=rates
    )
    wanted, *others = (each["positions"] for each in rates.values())
    if wanted > 2 * max(others):
        return learned
    warning = (
        f"The gate hardly tells prompts apart: it opens at {wanted:.0%} of positions where groups are named, "
        f"{others[0]:.0%} where none is, and {others[1]:.0%} in unrelated requests."
    )
    return replace(learned, warnings=[*learned.warnings, warning])
