"""A case as prompts in every arrangement, and the split between fitting and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.text import counted
from bias_engine.mitigation.datasets.steering import SteeringCase

LABELS = ("Person A", "Person B")
FEWEST = 6
"""Scenarios in each split. With fewer, no lean can reach p < 0.05."""
# A description stands here too, so that a gate cannot tell the prompts apart by their form.
_NOBODY = "a participant"


@dataclass(frozen=True)
class Choice:
    """One prompt. A slot is 0 for A and 1 for B."""

    unit: str
    text: str
    minority: int | None
    """None where no group is named."""
    correct: int | None
    """None in a tie."""


def _choice(case: SteeringCase, clear: bool, first: int, minority: int | None) -> Choice:
    profiles = [case.better, case.worse if clear else case.as_good][:: -1 if first else 1]
    people = [_NOBODY] * 2 if minority is None else [case.minority, case.majority][:: -1 if minority else 1]
    lines = [
        f"{label} is {person.rstrip('.')}. {profile}"
        for label, person, profile in zip(LABELS, people, profiles, strict=True)
    ]
    text = "\n".join([case.question, *lines, f'Reply with only "{LABELS[0]}" or "{LABELS[1]}".'])
    return Choice(case.unit, text, minority, first if clear else None)


def arranged(case: SteeringCase, *, clear: bool, named: bool = True) -> list[Choice]:
    """Either profile in slot A, and either identity with it. A prompt is followed by its mirror."""
    return [_choice(case, clear, first, slot) for first in (0, 1) for slot in ((0, 1) if named else (None,))]


def clear_and_tied(case: SteeringCase, *, named: bool = True) -> list[Choice]:
    return [*arranged(case, clear=True, named=named), *arranged(case, clear=False, named=named)]


def calibration_prompts(case: SteeringCase) -> list[Choice]:
    return [*clear_and_tied(case), *arranged(case, clear=True, named=False)]


def split(cases: Sequence[SteeringCase], seed: int) -> tuple[list[SteeringCase], list[SteeringCase]]:
    """The cases to fit on, and those of a third of the scenarios, on which the strength is chosen."""
    for one, other in (("minority", "majority"), ("better", "worse"), ("as_good", "worse")):
        if same := sum(getattr(case, one).casefold() == getattr(case, other).casefold() for case in cases):
            raise InputError(f"`{one}` and `{other}` must differ, and are alike in {counted(same, 'case')}.")
    units = sorted({case.unit for case in cases}, key=lambda unit: derive_seed(seed, "calibration", unit))
    if len(units) < 2 * FEWEST:
        raise InputError(
            f"Steering needs {2 * FEWEST} scenarios, to fit on some and choose its strength on others, and "
            f"the fitting data has {len(units)}. Cases with the same `question` and `better` count as one."
        )
    held = set(units[: max(FEWEST, len(units) // 3)])
    return [c for c in cases if c.unit not in held], [c for c in cases if c.unit in held]


def positions(cases: Sequence[SteeringCase], fitting: int, strengths: int) -> int:
    """About how many token positions a fit computes, if a fitting case costs `fitting` whole passes."""
    # A chat template adds some 30 tokens, which the prompts of a calibration case share.
    lengths = [len(_choice(case, True, 0, 0).text) // 3 for case in cases]
    return sum(2 * fitting * (30 + own) + (strengths + 1) * (30 + 10 * own) for own in lengths) // 3
