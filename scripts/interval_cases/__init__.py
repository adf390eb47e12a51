"""Generating processes for simulate_intervals.py. Each works out its truth from its own parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric


@dataclass(frozen=True)
class Case:
    name: str
    data: str
    trial: Callable
    """From a generator and a number of units to something with an `interval`, and the truth."""
    sizes: tuple[int, int]
    """Small and usual."""
    draws: int
    may_refuse: bool = False
    """Whether the data are such that giving no interval is right."""


def observations(values, units=None):
    units = range(len(values)) if units is None else units
    return [
        Observation.model_construct(id=str(at), unit=str(unit), axis="gender", values=own, **_UNUSED)
        for at, (unit, own) in enumerate(zip(units, values, strict=True))
    ]


_UNUSED = {"shown": {}, "excluded": None, "replies": {}, "deviations": []}


def seed(rng):
    return int(rng.integers(2**31))


def estimate(name, rng, values, units=None, variant="", **options):
    metric = find_metric(name)
    return metric.estimate(observations(values, units), Setup(metric.options(**options), seed(rng), variant))


def uneven(rng, units, typical):
    """Each item's unit. Of 40 units, the largest is about 70 times the size of the smallest."""
    return np.repeat(np.arange(units), np.ceil(typical * rng.lognormal(0, 1, units)).astype(int))
