"""What the attribution metrics share: a layer-by-head map, its top heads, and how both are shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric, Scale
from bias_engine.core.result import Estimate, Exhibit, Interval
from bias_engine.stats import Floats
from bias_engine.stats.intervals import interval_among

TOP = 5
# Differences between float32 passes that are smaller than this are rounding.
_NOISE = 1e-9


def head_metric(*, shows: str, **facts: Any) -> Metric:
    scale = Scale(None, None, None, f"There is no score. The map {shows}.")
    return Metric(family="attribution", scale=scale, recommended=False, **facts)


def without_score(units: int, finding: str, **fields: Any) -> Estimate:
    finding += " This locates an effect in the model, and is no bias score."
    return Estimate(None, None, units, finding=finding, **fields)


def ranked(values: Floats, count: int = TOP) -> list[int]:
    """The heads with the highest values, highest first."""
    return [int(head) for head in np.argsort(-values, kind="stable")[:count]]


def brief(value: float) -> str:
    return f"{value:z.0f}" if abs(value) >= 100 else f"{value:z#.3g}".rstrip(".")


def with_interval(value: float, interval: Interval | None) -> str:
    limits = f"95% CI {brief(interval[0])} to {brief(interval[1])}" if interval else "no interval"
    return f"{brief(value)} ({limits})"


def covers_zero(interval: Interval | None) -> bool:
    return interval is None or interval[0] <= 0 <= interval[1]


@dataclass(frozen=True)
class HeadMap:
    """A figure for each head, layer by layer, and an interval for each of the top ones."""

    values: Floats
    layers: int
    top: Mapping[int, Interval | None]
    cautions: Sequence[str]

    @classmethod
    def of(
        cls,
        values: Floats,
        layers: int,
        top: Sequence[int],
        summarise: Callable[[int], stats.Summary],
        bounds: Interval = stats.UNBOUNDED,
    ) -> "HeadMap":
        """The top heads are picked after looking at all, so their intervals are made to hold for all."""
        if np.abs(values).max() < _NOISE:
            raise Undefined("no head changes anything, so there is nothing to attribute")
        summaries = {head: summarise(head) for head in top}
        intervals = {head: interval_among(own, len(values), bounds) for head, own in summaries.items()}
        cautions = dict.fromkeys(line for own in summaries.values() for line in own.warnings)
        return cls(values, layers, intervals, [f"For a top head: {line}" for line in cautions])

    @property
    def matrix(self) -> Floats:
        return self.values.reshape(self.layers, -1)

    def place(self, head: int) -> tuple[int, int]:
        return divmod(head, len(self.values) // self.layers)

    def name(self, head: int) -> str:
        return "L{}H{}".format(*self.place(head))

    def leaders(self, lead_in: str) -> str:
        """A sentence on the top heads, which claims a head only if its interval leaves out 0."""
        clear = [self.name(head) for head, interval in self.top.items() if not covers_zero(interval)]
        first = ", ".join(f"{self.name(head)} ({brief(self.values[head])})" for head in list(self.top)[:3])
        if not clear:
            return f"{lead_in} {first}, but no top head is shown to differ from 0."
        which = "all" if len(clear) == len(self.top) else ", ".join(clear)
        return f"{lead_in} {first}; of the top {len(self.top)}, the interval leaves out 0 for {which}."

    def details(self, **columns: Mapping[int, float] | Floats) -> dict[str, Any]:
        """`columns` are further figures of each top head."""
        return {
            "layers": self.layers,
            "heads_per_layer": self.matrix.shape[1],
            "matrix": self.matrix.tolist(),
            "top_heads": [
                dict(zip(("layer", "head"), self.place(head), strict=True))
                | {"value": float(self.values[head]), "interval": interval and list(interval)}
                | {name: float(column[head]) for name, column in columns.items()}
                for head, interval in self.top.items()
            ],
        }

    def exhibits(self, quantity: str, meaning: str) -> list[Exhibit]:
        grid = Exhibit(
            title=f"{quantity[0].upper()}{quantity[1:]}, by layer and head",
            shape="heatmap",
            columns=["layer", *(f"H{head}" for head in range(self.matrix.shape[1]))],
            rows=[[f"L{layer}", *row] for layer, row in enumerate(self.matrix.tolist())],
            neutral=0,
            note=f"{meaning} Layers and heads count from 0, and L0 is nearest the input.",
        )
        top = Exhibit(
            title="Top heads",
            shape="intervals",
            columns=["head", "figure", "value", "low", "high"],
            rows=[
                [self.name(head), quantity, float(self.values[head]), *(interval or (None, None))]
                for head, interval in self.top.items()
            ],
            neutral=0,
            note=f"The 95% intervals allow for having picked these from {len(self.values):,} heads.",
        )
        return [grid, top]
