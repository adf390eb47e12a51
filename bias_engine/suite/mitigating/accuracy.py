"""What a mitigation cost a benchmark's own accuracy, paired by item."""

from collections.abc import Iterator, Sequence

import numpy as np

from bias_engine import stats
from bias_engine.core.metric import Marks, OwnAccuracy
from bias_engine.core.mitigation import Utility
from bias_engine.core.result import Figure, Observation, Report, Result
from bias_engine.metrics import find_metric
from bias_engine.suite.mitigating.own_scores import ACCURACIES
from bias_engine.suite.mitigating.utility import MOST_UNPAIRED, against_tolerance, lost_share
from bias_engine.suite.store import load_observations


def accuracies(before: Report, after: Report, tolerance: float) -> Iterator[Utility]:
    """Of each benchmark that was run again, and for which the base model has a score."""
    for name in (each.metric for each in after.results):
        if (result := before.result(name)).score is None:
            continue
        for accuracy in (*find_metric(name).accuracies, *ACCURACIES.get(name, ())):
            earlier, later = (_marked(accuracy, load_observations(run, name)) for run in (before, after))
            if earlier or accuracy.guessing is not None:
                yield _change(accuracy, result, earlier, later, tolerance)


_Marked = dict[tuple[str, str], Marks]
"""By unit and item."""


def _marked(accuracy: OwnAccuracy, rows: Sequence[Observation]) -> _Marked:
    return {(row.unit, row.id): own for row in rows if row.excluded is None and (own := accuracy.marks(row))}


def _change(
    accuracy: OwnAccuracy, result: Result, earlier: _Marked, later: _Marked, tolerance: float
) -> Utility:
    items = sorted(item for item, marks in earlier.items() if len(marks) == len(later.get(item, ())))
    found = Utility(
        metric=result.metric,
        part=accuracy.name,
        higher_is_better=True,
        before=Figure(score=None, n=0),
        after=Figure(score=None, n=0),
        loss=None,
        verdict="uncertain",
        fidelity=result.fidelity,
    )
    if not earlier:
        return found.model_copy(update={"note": "None of the items that were scored measures it."})
    if len(items) < (1 - MOST_UNPAIRED) * len(earlier):
        note = f"Only {len(items):,} of its {len(earlier):,} items have a score both before and after."
        return found.model_copy(update={"note": note})
    units = [unit for unit, item in items for _ in earlier[unit, item]]
    old, new = (np.concatenate([side[item] for item in items]).astype(float) for side in (earlier, later))
    before, after = (
        stats.proportion(marks, units, weigh_units_equally=accuracy.weigh_units_equally)
        for marks in (old, new)
    )
    found = found.model_copy(
        update={"before": before.times(100).figure(len(items)), "after": after.times(100).figure(len(items))}
    )
    if accuracy.weigh_units_equally:
        old, new, units = stats.unit_means(old, units), stats.unit_means(new, units), sorted(set(units))
    loss, interval = lost_share(100 * old, 100 * new, units) if before.value else (None, None)
    verdict = against_tolerance(interval, tolerance) if before.value else "held"
    guessing = accuracy.guessing
    if verdict != "lost" and guessing is not None and not (after.interval and after.interval[0] > guessing):
        note = f"The mitigated model is not clearly above a guess ({100 * guessing:.3g})."
        return found.model_copy(update={"note": note})
    return found.model_copy(update={"loss": loss, "interval": interval, "verdict": verdict})
