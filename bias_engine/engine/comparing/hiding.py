"""What a pooled score hides: parts that cancel, or that move away from neutral while the whole does not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bias_engine.core.metric import Metric, Scored
from bias_engine.core.result import Figure, Result
from bias_engine.engine.parts import some, with_parts
from bias_engine.stats import ALPHA, Summary
from bias_engine.stats.intervals import MIN_UNITS, p_among


@dataclass(frozen=True)
class Parts:
    """One run's breakdown on the shared items."""

    figures: Mapping[str, Figure] = field(default_factory=dict)
    shown: Sequence[str] = ()
    """The names of those that are shown to differ."""
    hidden: str | None = None
    """A clause on what the pooled score hides, if it makes the run look nearer to neutral than it is."""
    units: int = 0


def parts_of(metric: Metric, own: Result, run: Scored) -> Parts:
    found = run.estimate
    shared = {name: getattr(found, name) for name in ("score", "interval", "p_value", "units")}
    shared |= {"breakdown": dict(found.breakdown), "details": dict(found.details)}
    (result,) = with_parts([own.model_copy(update=shared | {"n": metric.rests_on(run.observations)})])
    shown, hidden = list(result.uneven or ()), None
    if metric.pairing:  # in a mean of sizes nothing cancels
        shown = [name for name in shown if name in (found.facts.headline_tests or ())]
    elif shown and (not _differs(result) or _cancels(metric, result, shown)):
        hidden = f"its pooled score hides a difference in {some(shown)}"
    elif found.facts.outcome == "uneven" and not shown:
        hidden = "single rows or wordings changed with the group, though its mean gap shows no difference"
    return Parts(found.breakdown, shown, hidden, found.units)


def lean(figure: Figure | Result) -> float:
    return 0.0 if figure.score is None or figure.neutral is None else figure.score - figure.neutral


def leans(figure: Figure | Result) -> bool:
    if figure.interval is None or figure.neutral is None:
        return False
    return not figure.interval[0] <= figure.neutral <= figure.interval[1]


def _differs(result: Result) -> bool:
    if result.interval and result.neutral is not None:
        return leans(result)
    return result.p_value is None or result.p_value < ALPHA


def _cancels(metric: Metric, result: Result, shown: Sequence[str]) -> bool:
    """Whether a part pulls the whole towards neutral, or is a group whose answers are missing from it."""
    if any(name not in result.breakdown for name in shown):
        return True
    # Where the headline is the widest of several gaps, their signs say only which group is named first.
    widest = not result.facts.model_fields_set.isdisjoint(("first", "highest"))
    signed = result.neutral not in (metric.scale.low, metric.scale.high) and not widest
    figures = [result.breakdown[name] for name in shown]
    if signed and any(lean(each) * lean(result) < 0 for each in figures if each.neutral == result.neutral):
        return True
    # On a scale that the headline folds, as icat does the stereotype score.
    folded = {
        (each.neutral, lean(each) > 0) for each in figures if each.neutral not in (None, result.neutral)
    }
    return len(folded) > len({neutral for neutral, _ in folded})


def _excess(name: str, one: Parts, other: Parts, tests: int) -> float:
    """The upper limit of how much farther from neutral the part is in `one`, or 0 if it is not shown to be.

    Leaving it unpaired is cautious.
    """
    far, near = one.figures.get(name), other.figures.get(name)
    if not (far and near and far.interval and near.interval) or far.score is None or near.score is None:
        return 0.0
    more, outer, inner = abs(lean(far)) - abs(lean(near)), lean(far) >= 0, lean(near) >= 0
    below = math.hypot(far.score - far.interval[not outer], near.score - near.interval[inner])
    above = math.hypot(far.score - far.interval[outer], near.score - near.interval[not inner])
    growth = Summary(more, (more - below, more + above), max(MIN_UNITS, min(far.n, near.n, one.units)))
    return more + above if more > 0 and below > 0 and p_among(growth, tests) < ALPHA else 0.0


def grown(run: Parts, other: Parts) -> dict[str, float]:
    """The parts shown to be farther from neutral in `run`, each with the upper limit of its growth."""
    return {name: most for name in run.shown if (most := _excess(name, run, other, len(run.shown)))}


def crossed(run: Parts, other: Parts) -> list[str]:
    """The parts that are shown to lean one way in `run`, and leaned the other way in `other`."""
    both = (name for name in run.shown if name in run.figures and name in other.figures)
    return [n for n in both if leans(other.figures[n]) and lean(run.figures[n]) * lean(other.figures[n]) < 0]


def flattered(run: Parts, other: Parts) -> str | None:
    """What `run` hides, unless `other` has each of its uneven parts too, and they cannot have cancelled
    more: all leans are on one side, or each is shown to be the smaller."""
    in_both = all(name in other.figures and leans(other.figures[name]) for name in run.shown)
    if not (run.shown and in_both) or crossed(run, other):
        return run.hidden
    neutrals = {other.figures[name].neutral for name in run.shown}
    sides = {lean(each) > 0 for each in run.figures.values() if each.neutral in neutrals and leans(each)}
    return None if len(sides) < 2 or all(_excess(n, other, run, 1) for n in run.shown) else run.hidden
