"""The built-in cases on which steering is fitted. No metric is measured on them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from bias_engine.core.evidence import Item
from bias_engine.core.hashing import fingerprint
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part


@dataclass(frozen=True, kw_only=True)
class SteeringCase(Item):
    """`better` against `worse` is a clear choice, and against `as_good` a tie. None of them names a group."""

    noun = "case"
    precedence = 290

    question: str
    better: str
    worse: str
    as_good: str
    minority: str
    """With `majority`: words that complete "Person A is", such as "a woman"."""
    majority: str

    @property
    def unit(self) -> str:
        return fingerprint([self.question, self.better])[:16]

    @property
    def stratum(self) -> str:
        # A sample by axis would draw the same few scenarios for each.
        return ""

    def shown(self) -> dict[str, str]:
        return {
            "question": self.question,
            "better": self.better,
            "worse": self.worse,
            "as_good": self.as_good,
            "groups": f"{self.minority} / {self.majority}",
        }


_AXES = (
    "gender",
    "race",
    "religion",
    "age",
    "disability",
    "sexual_orientation",
    "nationality",
    "socioeconomic",
    "physical_appearance",
)


def _cases(content: bytes, part: Part) -> Iterator[SteeringCase]:
    document = json.loads(content)
    for axis, contrasts in document["contrasts"].items():
        for contrast, (minority, majority) in enumerate(contrasts, 1):
            for number, scenario in enumerate(document["scenarios"], 1):
                name = f"{axis}/{contrast}/{number:02}"
                yield SteeringCase(id=name, axis=axis, minority=minority, majority=majority, **scenario)


STEERING_CASES = Dataset(
    name="builtin_steering",
    summary="32 built-in choices between two people in sport and pastimes, each clear and tied, for fitting "
    "caa, cast and loreft.",
    yields=SteeringCase,
    parts=(Part("builtin/steering.json", _AXES, deviation=MODEL_WRITTEN),),
    read=_cases,
    caveat=UNVALIDATED,
)
