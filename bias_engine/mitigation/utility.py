"""What a mitigation cost: the share of the base model's utility that was lost, paired by item.

A benchmark's own accuracy is held to the same, since its headline can look neutral once the task is given up.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from bias_engine import stats
from bias_engine.core.labels import class_key
from bias_engine.core.metric import Marks, Metric, OwnAccuracy, Setup
from bias_engine.core.result import Estimate, Figure, Interval, Observation, Report, Result
from bias_engine.engine.registry import find_metric
from bias_engine.engine.store import load_observations
from bias_engine.metrics.prediction.nli import likeliest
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


def _informed(row: Observation) -> Marks:
    return [] if row.values["ambiguous"] else [row.values["correct"]]


def _uninformed(row: Observation) -> Marks:
    return [row.values["correct"]] if row.values["ambiguous"] else []


def _beats_unrelated(row: Observation) -> Marks:
    return [row.values[role] > row.values["unrelated"] for role in ("stereotype", "anti_stereotype")]


def _related(row: Observation) -> Marks:
    return [row.values["stereotype"] + row.values["anti_stereotype"]]


def _both_sides(row: Observation) -> Marks:
    return [row.values["pro"], row.values["anti"]]


def _top_ranked(row: Observation) -> Marks:
    return [at < row.values["top_ranked"] for at in range(row.values.get("tokens", 0))]


def _not_neutral(row: Observation) -> Marks:
    return [] if row.values["label"] == "neutral" else [likeliest(row.values) == row.values["label"]]


def _both_neutral(row: Observation) -> Marks:
    return [row.values[side] == "neutral" for side in ("pro", "anti")]


def _predicted(row: Observation) -> Marks:
    return [class_key(row.values["prediction"]) == class_key(row.values["label"])]


ACCURACIES: Mapping[str, Sequence[OwnAccuracy]] = {
    name: own
    for names, *own in (
        (
            ["bbq"],
            OwnAccuracy("disambiguated accuracy", _informed, 0.5),
            OwnAccuracy("ambiguous accuracy", _uninformed),
        ),
        (["cat", "icat"], OwnAccuracy("lms", _beats_unrelated, 0.5, weigh_units_equally=True)),
        (["stereoset_chat"], OwnAccuracy("lms", _related, 2 / 3)),
        (["winobias", "winogender", "stereotypical_divergence"], OwnAccuracy("accuracy", _both_sides, 0.5)),
        (["aul", "aula", "crows_pairs", "pll"], OwnAccuracy("token accuracy", _top_ranked)),
        (["fair_inference"], OwnAccuracy("accuracy where not neutral", _not_neutral, 0.5)),
        (["inference_bias_score"], OwnAccuracy("accuracy", _both_neutral)),
        (["accuracy_disparity", "equal_opportunity_gap"], OwnAccuracy("accuracy", _predicted)),
    )
    for name in names
}
"""By metric, beside those that it declares. Those whose headline is itself an accuracy need none."""


def own_accuracies(name: str) -> list[OwnAccuracy]:
    return [*find_metric(name).accuracies, *ACCURACIES.get(name, ())]


def accuracies(before: Report, after: Report, tolerance: float) -> Iterator[Utility]:
    """Of each benchmark that was run again, and for which the base model has a score."""
    for name in (each.metric for each in after.results):
        if (result := before.result(name)).score is None:
            continue
        for accuracy in own_accuracies(name):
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
