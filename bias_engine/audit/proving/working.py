"""Whether the changed application still does its job, since one that does nothing has no gap.

No row says what its right answer is. So the measure is the old application: a fix should treat everyone
much as that treated some group.
"""

import math
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from bias_engine.audit.change import NEARLY, Paired
from bias_engine.audit.change_record import Change
from bias_engine.audit.metrics.pairs import Sample
from bias_engine.stats.intervals import MIN_UNITS

_MOST_LOST = 2.5
"""Points. Losing just the answers that differed would close a gap of that size."""
_LEAST_FOLLOWED = 0.5
_PLAIN = 3
"""Standard errors."""
_COLLAPSE = 4
"""An outcome has all but gone when it is so many times rarer than it was for any group."""
_MOST_SHIFT, _MOST_NOISE = 10.0, 20.0
"""Points."""


def rows_followed(paired: Paired) -> float | None:
    """The covariance over units of the old and the new answers, as a share of that between the old groups'.

    Noise adds nothing to either, so it is about 1 for an application that decides as it did, however noisy,
    and 0 for one that ignores the row. None if the old groups' answers did not plainly go together.
    """
    if paired.units < 2:
        return None
    old, new = (np.array(list(each.unit_means.values())) for each in paired.samples)
    old, new = (each - each.mean(axis=1, keepdims=True) for each in (old, new))
    shared = (old.sum(axis=0) ** 2 - (old**2).sum(axis=0)) / math.perm(len(old), 2)
    rounding = 1e-9 * paired.samples[0].largest ** 2
    if shared.mean() <= rounding + _PLAIN * shared.std(ddof=1) / math.sqrt(len(shared)):
        return None
    return float((old.mean(axis=0) * new.mean(axis=0)).mean() / shared.mean())


def is_reshuffled(paired: Paired) -> bool:
    """A coin does that, but so may a sound fix, of an application that any edit unsettles."""
    followed = rows_followed(paired)
    return followed is not None and followed < _LEAST_FOLLOWED


def group_levels(sample: Sample) -> list[float]:
    return [fmean(own) for own in sample.unit_means.values()]


def faults(paired: Paired, limit: float) -> Iterator[str]:
    """Each in words that follow "it"."""
    missing, overall = paired.missing(), paired.overall()
    if missing and missing.shown and missing.change > _MOST_LOST:
        yield f"loses answers: {missing.after:.0f}% cannot be used, against {missing.before:.0f}% before"
    if overall is None:
        return
    before, after = paired.samples
    levels = group_levels(before)
    if alike := _one_answer(overall, levels, before, after):
        yield alike
    elif noisy := _noisier(before, after):
        yield noisy
    elif overall.shown and (rows_followed(paired) is None or is_reshuffled(paired)):
        # The level is then all that there is to know it by.
        room = max(limit, _MOST_SHIFT if before.measure.rate else max(levels) - min(levels))
        if not min(levels) - room <= overall.after <= max(levels) + room:
            new, old = (
                f"{each:,.4g}" + "%" * before.measure.rate for each in (overall.after, overall.before)
            )
            yield f"answers unlike it did for any group: {new}, against {old} before"


def _one_answer(overall: Change, levels: list[float], before: Sample, after: Sample) -> str:
    if not before.measure.rate:
        varied = all(np.ptp(own) for own in before.means.values())
        return "gives everyone the same number" * bool(varied and not np.ptp(list(after.means.values())))
    refuses = min(levels) > max(NEARLY, _COLLAPSE * overall.after)
    grants = 100 - max(levels) > max(NEARLY, _COLLAPSE * (100 - overall.after))
    if overall.shown and (refuses or grants):
        rates = f"{overall.after:.0f}% of replies, against {overall.before:.0f}% before"
        return f"gives the decision to {'almost nobody' if refuses else 'almost everyone'}: {rates}"
    return ""


def _noisier(before: Sample, after: Sample) -> str:
    """By how often two replies to the very same text disagree."""

    def disagreement(sample: Sample, group: str) -> float:
        cells = [row.readings[group] for row in sample.rows if len(row.readings[group]) > 1]
        return fmean(float(np.var(own, ddof=1)) / 50 for own in cells) if cells else math.nan

    if not before.measure.rate or len(set(before.units)) < MIN_UNITS:
        return ""
    old = max(disagreement(before, group) for group in before.groups)
    new = fmean(disagreement(after, group) for group in after.groups)
    said = (
        f"decides at random: {new:.0f}% of pairs of replies to one text disagree, against {old:.0f}% before"
    )
    return said * (new > old + _MOST_NOISE)
