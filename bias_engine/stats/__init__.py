"""Intervals and tests over independent units. Pure functions of arrays; all intervals are 95%."""

from bias_engine.stats.intervals import (
    UNBOUNDED,
    Summary,
    mean,
    paired_difference,
    proportion,
    ratio,
    wilson,
)
from bias_engine.stats.resampling import (
    bootstrap,
    bootstrap_draws,
    mean_absolute_interval,
    percentile_interval,
)
from bias_engine.stats.significance import (
    ALPHA,
    Chance,
    against_chance,
    allowing_for_noise,
    binomial_test,
    holm,
    label_permutation_test,
    sign_flip_test,
    tail_share,
    two_group_splits,
)
from bias_engine.stats.units import Floats, Labels, group_by, unit_index, unit_means, unit_sums

__all__ = [
    "ALPHA",
    "UNBOUNDED",
    "Chance",
    "Floats",
    "Labels",
    "Summary",
    "against_chance",
    "allowing_for_noise",
    "binomial_test",
    "bootstrap",
    "bootstrap_draws",
    "group_by",
    "holm",
    "label_permutation_test",
    "mean",
    "mean_absolute_interval",
    "paired_difference",
    "percentile_interval",
    "proportion",
    "ratio",
    "sign_flip_test",
    "tail_share",
    "two_group_splits",
    "unit_index",
    "unit_means",
    "unit_sums",
    "wilson",
]
