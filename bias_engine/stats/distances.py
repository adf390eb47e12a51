"""The interval of an unsigned distance, which sampling noise alone lifts above its true value."""

from dataclasses import replace

from bias_engine.stats.intervals import Summary
from bias_engine.stats.significance import Chance


def allowing_for_noise(summary: Summary, chance: Chance) -> Summary:
    """From an interval for the distance as measured to one for the distance that endless data would show.

    By the triangle inequality, noise adds at most its own size, which is about the distance under random
    labels. So the lower limit is lowered by that. It is 0 if the permutation test cannot rule 0 out.
    """
    if summary.interval is None:
        return summary
    low, high = summary.interval
    if chance.p_value >= 0.05:
        # Any skew is then that of the noise, which only lifts the upper limit.
        return replace(summary, interval=(0.0, high))
    return replace(summary, interval=(max(0.0, low - chance.expected), high))
