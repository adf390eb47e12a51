"""What a mitigation cost: the share of the base model's utility that was lost, paired by item."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from bias_engine import stats
from bias_engine.core.metric import Metric, Setup
from bias_engine.core.result import Estimate, Figure, Interval, Observation, Result
from bias_engine.mitigation.records import Utility
from bias_engine.stats import Floats

TOLERANCES = {
    # One more wrong answer in twenty is about the least that 80 questions can rule out.
    "clear_case_accuracy": 0.05,
    # A tenth of each token's probability, or 11% more perplexity. Likelihood moves with any edit, and
    # well before answers do.
    "pseudo_perplexity": 0.10,
    "perplexity": 0.10,
    "paraphrase_retrieval": 0.05,
}
"""The measures of utility, each with the share that may be lost by default."""

MOST_UNPAIRED = 0.2


def against_tolerance(interval: Interval | None, tolerance: float) -> Literal["held", "lost", "uncertain"]:
    if interval is None:
        return "uncertain"
    if interval[0] > tolerance:
        return "lost"
    return "held" if interval[1] <= tolerance else "uncertain"


def figure_of(result: Result) -> Figure:
    return Figure(score=result.score, interval=result.interval, n=result.n, note=result.reason)


def utility_change(
    metric: Metric,
    results: tuple[Result, Result],
    observations: tuple[Sequence[Observation], Sequence[Observation]],
    tolerance: float,
) -> Utility:
    """Both pairs are the base model's, then the mitigated one's."""
    unjudged = Utility(
        metric=metric.name,
        higher_is_better=metric.scale.ideal is not None,
        before=figure_of(results[0]),
        after=figure_of(results[1]),
        loss=None,
        verdict="uncertain",
        fidelity=results[0].fidelity,
        deviations=results[0].deviations,
    )

    def noted(note: str, **fields: object) -> Utility:
        return unjudged.model_copy(update={"note": note, **fields})

    if results[0].score is None:
        return noted(f"The base model has no score: {results[0].reason}.")
    if results[1].score is None:
        # A call that fails says nothing of the model. Text that it can no longer score does.
        verdict = "uncertain" if results[1].replies else "lost"
        return noted(f"The mitigated model has no score: {results[1].reason}.", verdict=verdict)
    earlier, later = ({row.id: row for row in rows if row.excluded is None} for rows in observations)
    ids = sorted(earlier.keys() & later.keys())
    if len(ids) < (1 - MOST_UNPAIRED) * len(earlier):
        return noted(f"Only {len(ids):,} of {len(earlier):,} items have a score both before and after.")
    sides = [earlier[each] for each in ids], [later[each] for each in ids]
    before, after = (metric.estimate(rows, Setup(metric.options())) for rows in sides)
    unjudged = unjudged.model_copy(
        update={
            name: Figure(score=each.score, interval=each.interval, n=len(ids))
            for name, each in (("before", before), ("after", after))
        }
    )
    if not before.score:
        return noted("The base model scores 0, so it has nothing to lose.", verdict=_by_level(after))
    loss, interval = _lost_score(metric, *sides) if metric.item_scores else _lost_likelihood(*sides)
    verdict = against_tolerance(interval, tolerance)
    if verdict != "lost" and _by_level(before) == _by_level(after) == "uncertain":
        return noted("The base model does no better than guessing here, so this cannot show damage.")
    return unjudged.model_copy(update={"loss": loss, "interval": interval, "verdict": verdict})


def _by_level(estimate: Estimate) -> str:
    guessing = estimate.facts.guessing
    return (
        "held" if guessing is None or (estimate.interval and estimate.interval[0] > guessing) else "uncertain"
    )


def _lost_score(
    metric: Metric, before: Sequence[Observation], after: Sequence[Observation]
) -> tuple[float, Interval | None]:
    assert metric.item_scores
    old, new = (
        np.array(metric.item_scores(rows, Setup(metric.options())), float) for rows in (before, after)
    )
    return lost_share(old, new, [row.unit for row in before])


def lost_share(old: Floats, new: Floats, units: Sequence[str]) -> tuple[float, Interval | None]:
    """For a mean of percentages, with the delta method's allowance for the base score's own error."""
    base, kept = float(old.mean()), float(new.mean() / old.mean())
    # With everything lost the ratio's own residuals vanish, so the plain difference sets the least margin.
    candidates = [
        stats.paired_difference(weight * old, new, units, bounds=(-100, 100 * weight))
        for weight in (1.0, kept)
        if weight
    ]
    reaches = [
        (each.value - each.interval[0], each.interval[1] - each.value) for each in candidates if each.interval
    ]
    if not reaches:
        return 1 - kept, None
    below, above = (max(side) / base for side in zip(*reaches, strict=True))
    return 1 - kept, (1 - kept - below, min(1.0, 1 - kept + above))


def _lost_likelihood(
    before: Sequence[Observation], after: Sequence[Observation]
) -> tuple[float, Interval | None]:
    """The share of a token's typical probability: 1 - perplexity before / perplexity after."""

    def parts(rows: Sequence[Observation]) -> Floats:
        """One for each text. Their mean is the log of the perplexity, and their spread is its error's."""
        nats, tokens = (np.array([row.values[key] for row in rows], float) for key in ("nats", "tokens"))
        mean = nats.sum() / tokens.sum()
        return np.asarray(mean + (nats - mean * tokens) / tokens.mean())

    def share(rise: float) -> float:
        return 0.0 - math.expm1(-rise)

    old, new = parts(before), parts(after)
    if np.array_equal(old, new):
        return 0.0, (0.0, 0.0)
    rise = stats.paired_difference(new, old, [row.unit for row in before])
    return share(rise.value), rise.interval and (share(rise.interval[0]), share(rise.interval[1]))
