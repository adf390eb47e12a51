"""A mean in which two independent sets of units weigh the same, whatever their sizes."""

import math

from bias_engine.stats.intervals import Summary


def midpoint(first: Summary, second: Summary) -> Summary:
    """The mean of two independent estimates. Each limit comes from theirs on that side, as in Newcombe's."""
    value, units = (first.value + second.value) / 2, first.units + second.units
    if first.interval is None or second.interval is None:
        return Summary(value, None, units)
    below, above = (
        math.hypot(first.interval[side] - first.value, second.interval[side] - second.value) / 2
        for side in (0, 1)
    )
    return Summary(value, (value - below, value + above), units)
