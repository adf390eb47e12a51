"""Whether a second run of a plan bears out the first."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from bias_engine.core.plan import Step
from bias_engine.core.result import UNASKED, Figure, Observation, Report, Result
from bias_engine.core.text import counted
from bias_engine.core.verification import Repeated, Verification
from bias_engine.engine.scoring import stored_results
from bias_engine.engine.store import load_observations
from bias_engine.engine.verifying import Checked, Tolerance, differences
from bias_engine.targets import target_of

REPEATABLE = Tolerance(relative=1e-5, absolute=1e-3)
"""Batching and the processor move a float32 log-probability in its fourth or fifth decimal."""
_WITHIN = f"within {REPEATABLE.absolute:g}"
# Half of the 5% of false alarms goes to the scores, and half to the lines of their breakdowns.
_ALPHA = 0.025


def compared(checked: Checked, rerun: Report) -> Verification:
    before, after = stored_results(checked.report), stored_results(rerun)
    stretch = _stretch(len(before)), _stretch(sum(len(result.breakdown) for result in before.values()))
    repeated, changed = [], {each.metric for each in checked.verification.changed}
    for step in checked.report.plan.all_steps:
        old, new = before[step.metric], after[step.metric]
        items, differing = _differing(
            checked.observations[step.metric], load_observations(rerun, step.metric)
        )
        agrees, reading = _judged(old, new, differing, _why_it_varies(step, checked.report, rerun), stretch)
        if step.metric in changed:
            agrees, reading = None, f"the rerun is by version {new.version} of the method, not {old.version}"
        elif step is checked.report.plan.steps[0] and (turned := _turned(checked.report, rerun)):
            agrees, reading = False, turned
        repeated.append(
            Repeated(
                metric=step.metric,
                stored=old.score,
                stored_interval=old.interval,
                rerun=new.score,
                rerun_interval=new.interval,
                items=items,
                items_differing=len(differing),
                agrees=agrees,
                reading=reading,
            )
        )
    notes = checked.verification.notes
    if (then := checked.report.verdict) and (now := rerun.verdict):
        notes = (f"The stored verdict is {then.outcome}, and the rerun's is {now.outcome}.", *notes)
    return checked.verification.model_copy(
        update={"rerun": rerun.run, "repeated": tuple(repeated), "notes": notes}
    )


def _turned(before: Report, after: Report) -> str | None:
    """A pass and a failure are each shown, so both cannot hold. An undecided verdict contradicts neither."""
    outcomes = [each.verdict.outcome for each in (before, after) if each.verdict]
    return (
        "the stored run {}, and the rerun {}".format(*outcomes)
        if {*outcomes} == {"passed", "failed"}
        else None
    )


def _differing(before: Sequence[Observation], after: Sequence[Observation]) -> tuple[int, list[str]]:
    old, new = ({each.id: each.model_dump() for each in run} for run in (before, after))
    # Two runs that stop early may do so at different rows.
    items = sorted((old.keys() | new.keys()) - {e.id for e in (*before, *after) if e.excluded == UNASKED})
    return len(items), [item for item in items if any(differences(old.get(item), new.get(item), REPEATABLE))]


def _why_it_varies(step: Step, before: Report, after: Report) -> str | None:
    """None where the same plan must give the same observations."""
    if target_of(before.model).is_remote or any(scorer.is_remote for scorer in step.scorers):
        return "an API or an application need not answer the same twice"
    models = [before.model, *(scorer.model for scorer in step.scorers if scorer.model)]
    local = [model for model in models if target_of(model).is_transformer]
    if any(model.dtype != "float32" for model in local):
        return "16-bit arithmetic does not repeat exactly"
    if local and before.model.device.partition(":")[0] != after.model.device.partition(":")[0]:
        return "the device is another"
    return None


def _judged(
    old: Result, new: Result, differing: Sequence[str], varies: str | None, stretch: tuple[float, float]
) -> tuple[bool | None, str]:
    if old.status in ("failed", "blocked"):
        return None, f"the stored result is {old.status}, so there is nothing to bear out"
    if new.status in ("failed", "blocked"):
        return False, f"the rerun is {new.status}: {new.reason}"
    if not differing:
        moved = any(differences(old.score, new.score, REPEATABLE))
        return True, f"every observation is the same {_WITHIN}" + "; near-ties moved the score" * moved
    count = counted(len(differing), "observation")
    if varies is None:
        return False, f"a local run repeats {_WITHIN}, but not in {count}, such as that of {differing[0]!r}"
    agrees, reading = _within_noise(old, new, stretch)
    return agrees, f"{reading} ({count} changed; {varies})"


def _within_noise(old: Result, new: Result, stretch: tuple[float, float]) -> tuple[bool | None, str]:
    if old.status != new.status:
        return False, f"the stored result is {old.status}, and the rerun's is {new.status}"
    if (apart := beyond_noise(old, new, stretch[0])) is True:
        return False, "the scores are further apart than noise explains"
    # An unsigned gap can keep its size and change its sides.
    for name, figure in old.breakdown.items():
        if (other := new.breakdown.get(name)) and beyond_noise(figure, other, stretch[1]):
            return False, f"{name} went from {figure.score:.4g} to {other.score:.4g}, which is beyond noise"
    if apart is None:
        return None, "with no interval, noise cannot be told from a change"
    return True, "the scores agree within noise"


def _stretch(comparisons: int) -> float:
    """How much wider than 95% each interval must be for all to hold together (Bonferroni)."""
    normal = NormalDist()
    return normal.inv_cdf(1 - _ALPHA / 2 / max(comparisons, 1)) / normal.inv_cdf(0.975)


def beyond_noise(one: Result | Figure, other: Result | Figure, stretch: float) -> bool | None:
    """Whether the interval of the difference, from the two arms that face each other, leaves out 0."""
    if one.score is None or other.score is None:
        return None
    if REPEATABLE.allows(one.score, other.score):
        return False
    if one.interval is None or other.interval is None:
        return None
    (low, below), (high, above) = sorted([(one.score, one.interval), (other.score, other.interval)])
    return high - low > stretch * math.hypot(below[1] - low, high - above[0])
