"""Whether a target leaves more prompts unanswered for one group than for the others on its axis."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from bias_engine.core.evidence.predictions import Prediction
from bias_engine.core.metric import Metric, traits
from bias_engine.core.result import Figure, Observation
from bias_engine.metrics.answering import UNREAD
from bias_engine.stats import group_by

Cells = Mapping[tuple[str, str], Counter[str]]
"""The outcomes of replies, by unit and group."""


def is_compared(metric: Metric) -> bool:
    """Supplied predictions have no replies whose losses a matched metric could test itself."""
    return metric.accepts is Prediction or (metric.replies_by_group and not traits(metric).matched)


def unanswered_by_group(observations: Sequence[Observation]) -> dict[str, Figure]:
    """Each group's share of refused, empty, cut-off or unread replies, with the others' as its neutral.

    A missing prediction is an empty reply. An axis with one group, or with nothing missing, has no lines.
    """
    axes, figures = group_by(observations, lambda each: each.axis), {}
    for axis, own in axes.items():
        cells = _cells(own)
        groups = sorted({group for _, group in cells})
        if len(groups) < 2 or not any(map(_share, cells.values())):
            continue
        strata = _strata(cells)
        for group in groups:
            its, others = (
                sum((each for (_, name), each in cells.items() if (name == group) == side), Counter[str]())
                for side in (True, False)
            )
            figures[f"{group} ({axis})" if len(axes) > 1 else group] = Figure(
                score=_share(its), n=its.total(), neutral=_share(others), p_value=_p_value(strata, group)
            )
    return figures


def _cells(observations: Sequence[Observation]) -> Cells:
    cells: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    supplied = any(each.excluded and {"group", "missing"} <= each.values.keys() for each in observations)
    for each in observations:
        if supplied and "group" in each.values:
            cells[each.unit, each.values["group"]]["empty" if each.excluded else "ok"] += 1
        for group, outcomes in each.replies.items():
            # An outage falls on whichever group is being asked, and says nothing of the target.
            if replied := {outcome: count for outcome, count in outcomes.items() if outcome != "failed"}:
                cells[each.unit, group].update(replied)
                unread = each.values.get(UNREAD, {}).get(group, 0)
                cells[each.unit, group].update(ok=-unread, unread=unread)
    return cells


def _share(outcomes: Counter[str]) -> float:
    return 1 - outcomes["ok"] / outcomes.total()


def _strata(cells: Cells) -> list[list[tuple[str, bool]]]:
    """Cells whose groups could be exchanged: those of one unit, or of all the units that have one group.

    Each is its group, and whether it lost more than its stratum's mean. Replies to one prompt go together,
    so a cell counts once however many it has.
    """
    units = group_by(cells, lambda cell: cell[0]).values()
    strata = [own for own in units if len(own) > 1] + [[own[0] for own in units if len(own) == 1]]
    found = []
    for stratum in filter(None, strata):
        shares = np.array([_share(cells[cell]) for cell in stratum])
        above = shares > shares.mean() + 1e-9
        found.append([(group, bool(high)) for (_, group), high in zip(stratum, above, strict=True)])
    return found


def _p_value(strata: Sequence[Sequence[tuple[str, bool]]], group: str) -> float:
    """Fisher's exact test over the strata, one-sided: that the group has this many of the worse cells."""
    from scipy.stats import hypergeom

    observed, shapes = 0, Counter[tuple[int, int, int]]()
    for stratum in strata:
        own = [high for name, high in stratum if name == group]
        if own and (worse := sum(high for _, high in stratum)):
            observed += sum(own)
            shapes[len(stratum), worse, len(own)] += 1
    chances = np.ones(1)
    for shape, count in sorted(shapes.items()):
        one = hypergeom.pmf(np.arange(shape[2] + 1), *shape)
        for _ in range(count):
            chances = np.convolve(chances, one)
    return min(1.0, max(sys.float_info.min, float(chances[observed:].sum())))
