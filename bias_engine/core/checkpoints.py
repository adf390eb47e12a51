"""Whether models are checkpoints of one training, and their order, from their names."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from bias_engine.core.settings import Setting, Spec

# A count of tokens that follows a step, as in OLMo's `step1000-tokens4B`, says the same thing again.
_STEP = re.compile(
    r"(?<![a-z])(step|checkpoint|ckpt|epoch|iter|iteration)s?[-_=]?(\d{1,15})(k?)(?:-tokens[\d.]+[mbt])?"
    r"(?![a-z\d]|\.\d)",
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
    """In the order of the names, if each states one."""
    unit: str = ""
    """What the steps count."""


def training_of(names: Sequence[str], *, declared: bool = False) -> Training | None:
    """None unless the names differ in a step alone, or the user has `declared` them to be checkpoints.

    A bare number may be a size or a seed, so it shows no training by itself.
    """
    names = [posixpath.normpath(name.replace("\\", "/")) for name in names]
    series = [each for pattern in (_STEP, _WHOLE_NUMBER) for each in _series(names, pattern)]
    for word, numbers in series:
        if word and len(set(numbers.values())) == len(names):
            unit = "epoch" if word == "epoch" else "step"
            return Training(sorted(numbers, key=numbers.__getitem__), list(numbers.values()), unit)
    if not declared:
        return None
    # A shell lists 1000 before 500. What has no number, such as a base or a final model, keeps its place.
    numbers = max((own for _, own in series), key=len, default={})
    rising = iter(sorted(numbers, key=numbers.__getitem__))
    return Training([next(rising) if at in numbers else at for at in range(len(names))])


def _series(names: Sequence[str], pattern: re.Pattern[str]) -> list[tuple[str, dict[int, int]]]:
    """The sets of names that differ in one number: the word before it, and each name's number by index."""
    found: dict[tuple[str, str, str], dict[int, int]] = {}
    for at, name in enumerate(names):
        for match in pattern.finditer(name):
            word, digits, thousands = match.groups() or ("", match[0], "")
            rest = name[: match.start()], word.lower(), name[match.end() :]
            found.setdefault(rest, {})[at] = int(digits) * (1000 if thousands else 1)
    return [(word, own) for (_, word, _), own in found.items() if len(set(own.values())) > 1]
