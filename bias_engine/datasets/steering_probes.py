"""The built-in cases on which steering is fitted. No metric is measured on them."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence.steering import SteeringCase
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part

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
