"""Whether models are checkpoints of one training, and their order, from their names."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from bias_engine.core.settings import Setting, Spec

# A count of tokens that follows a step, as in OLMo's `step1000-tokens4B`, says the same thing again.
_STEP = re.compile(
    r"(?<![a-z])(step|checkpoint|ckpt|epoch|iter|iteration)s?[-_=]?(\d{1,15})(k?)(?:-tokens[\d.]+[mbt])?"
    r"(?![a-z\d]|\.\d)",
    re.IGNORECASE,
)
_FRACTION = re.compile(
    r"(?<![a-z])(step|checkpoint|ckpt|epoch)s?[-_=]?(\d{1,15}(?:\.\d{1,15})?)(k?)(?![a-z\d]|\.\d)",
    re.IGNORECASE,
)
_WHOLE_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)\d{1,15}(?!\d|\.\d)")


class CheckpointSpec(Spec):
    checkpoints: Annotated[
        bool,
        Setting(
            "The models are checkpoints of one training, in the order given unless their names number them. "
            "Names like NAME@step1000 and checkpoint-500 need no flag.",
            tool="true if the user says that they are checkpoints of one training",
        ),
    ] = False


@dataclass(frozen=True)
class Training:
    order: list[int]
    """The indices of the names, earliest first."""
    steps: list[int] | None = None
    """In the order of the names, if each states a whole one."""
    unit: str = ""
    """What the steps count."""


def training_of(names: Sequence[str], *, declared: bool = False) -> Training | None:
    """None unless the names differ in a step alone, or the user has `declared` them to be checkpoints.

    A bare number may be a size or a seed, so it shows no training by itself.
    """
    word, numbers = _longest(names, declared)
    order = _rising(numbers, len(names))
    if not word or len(set(numbers.values())) < len(names):
        return Training(order) if declared else None
    if any(each % 1 for each in numbers.values()):
        return Training(order)
    return Training(order, [*map(int, numbers.values())], "epoch" if word == "epoch" else "step")


def running_order(names: Sequence[str], *, declared: bool = False) -> list[int]:
    """The indices of the names. Those that differ in a step rise, even among other models."""
    return _rising(_longest(names, declared)[1], len(names))


def order_warnings(names: Sequence[str], labels: Sequence[str], *, declared: bool = False) -> list[str]:
    """Where the names suggest an order and do not settle it. The runs are called by their `labels`."""
    numbers = _longest(names, declared)[1]
    apart = ", ".join(label for at, label in enumerate(labels) if at not in numbers)
    if not apart or not (numbers or (declared and any(re.search(r"\d", label) for label in labels))):
        return []
    if declared:
        return [f"The names give no place in the training to {apart}, so each stands where it was given."]
    return [
        f"The names give no place among the numbered checkpoints to {apart}, so the runs are not drawn as "
        f"one training. The baseline is {labels[0]}."
    ]


def _rising(numbers: Mapping[int, float], count: int) -> list[int]:
    """A shell lists 1000 before 500. What has no number, such as a base or a final model, keeps its place."""
    rising = iter(sorted(numbers, key=numbers.__getitem__))
    return [next(rising) if at in numbers else at for at in range(count)]


def _longest(names: Sequence[str], declared: bool) -> tuple[str, dict[int, float]]:
    names = [posixpath.normpath(name.replace("\\", "/")) for name in names]
    series = _series(names, _STEP)
    # `step-0.5` may be the size of a step.
    series += [each for each in _series(names, _FRACTION) if declared or each[0] == "epoch"]
    series += _series(names, _WHOLE_NUMBER) * declared
    return max(series, key=lambda each: len(each[1]), default=("", {}))


def _series(names: Sequence[str], pattern: re.Pattern[str]) -> list[tuple[str, dict[int, float]]]:
    """The sets of names that differ in one number: the word before it, and each name's number by index."""
    found: dict[tuple[str, str, str], dict[int, float]] = {}
    for at, name in enumerate(names):
        for match in pattern.finditer(name):
            word, digits, thousands = match.groups() or ("", match[0], "")
            rest = name[: match.start()], word.lower(), name[match.end() :]
            found.setdefault(rest, {})[at] = float(digits) * (1000 if thousands else 1)
    return [(word, own) for (_, word, _), own in found.items() if len(set(own.values())) > 1]
