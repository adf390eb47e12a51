"""A metric's score over the checkpoints of one training."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bias_engine.core.comparison import ComparedRun, Comparison, MetricComparison
from bias_engine.render.charts import Axis, Plot, Point, axis_for
from bias_engine.render.document import Block, View
from bias_engine.render.text import capital, short

_CROWDED = 0.1
"""If half the steps lie in this share of their range, a linear axis would pile them up."""
_MOST_TICKS = 12


@dataclass(frozen=True)
class Trend(Block):
    """Only a picture: its figures must stand in another block too."""

    points: Sequence[Point]
    joined: Sequence[tuple[Point, Point]]
    """Neighbouring checkpoints that both have a score."""
    plot: Plot
    """Its axis runs upwards."""
    x: Axis
    ticks: Sequence[tuple[float, str]]
    across: str
    caption: str


def trend(comparison: Comparison, figures: MetricComparison, plot: Plot) -> Trend:
    runs, standings = comparison.checkpoints, {each.label: each for each in figures.standings}
    places, ticks, across = _across(runs, comparison.step_unit)
    points = [
        Point(run.label, at, own.score, y_interval=own.interval, control=bool(own.doubt))
        if (own := standings.get(run.label))
        else None
        for run, at in zip(runs, places, strict=True)
    ]
    low, high = min(places), max(places)
    margin = (high - low) / 40
    badges = "/".join(dict.fromkeys(each.fidelity for each in figures.standings))
    caption = f"{figures.metric} ({badges}) at each checkpoint, with its 95% interval."
    caption += " A hollow point is not ranked: the findings say why." * any(
        s.doubt for s in figures.standings
    )
    return Trend(
        [each for each in points if each],
        [(one, next) for one, next in itertools.pairwise(points) if one and next],
        replace(plot, axis=axis_for([plot.reference, *(at for row in plot.rows for at in row.values)])),
        Axis(low - margin, high + margin, ()),
        [(at, label) for at, label in ticks if low - margin <= at <= high + margin],
        across,
        caption,
        views=View.FULL,
    )


def _across(runs: Sequence[ComparedRun], unit: str) -> tuple[list[float], list[tuple[float, str]], str]:
    """Where each run stands, the ticks, and the name of the axis."""
    if not (steps := [run.step for run in runs if run.step is not None]):
        places = [float(at) for at in range(1, len(runs) + 1)]
        ticks = [(at, f"{at:g}") for at in places[:: math.ceil(len(runs) / _MOST_TICKS)]]
        return places, ticks, "Checkpoint, in the order of the standings"
    if statistics.median(steps) - steps[0] >= _CROWDED * (steps[-1] - steps[0]):
        marks = steps if len(steps) <= 3 else [at for at in axis_for(steps).ticks if at.is_integer()]
        return [*map(float, steps)], [(at, short(at)) for at in marks], capital(unit)
    # Step 0 has no logarithm, so it stands half a decade before the first of the others.
    zero = math.log10(next(step for step in steps if step)) - 0.5
    ticks = [(float(power), f"{10**power:,}") for power in range(len(str(steps[-1]))) if power >= zero + 0.5]
    places = [math.log10(step) if step else zero for step in steps]
    return places, [(zero, "0")] * (steps[0] == 0) + ticks, f"{capital(unit)}, on a logarithmic scale"
