"""What the figures before and after come to. Pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bias_engine.core.comparison import Difference
from bias_engine.core.result import Figure
from bias_engine.engine.comparing.differences import leans
from bias_engine.mitigation.records import Change, Utility, Verdict
from bias_engine.stats import ALPHA

Ability = Literal["kept", "lost", "never had"]
"""The language-ability check. `kept` also where none was made."""

_DID: dict[Verdict | None, str] = {
    "improved": "moved nearer to {}",
    "worse": "moved farther from {}",
    "overcorrected": "crossed {} and now leans the other way",
    "no detectable change": "is not shown to be nearer to {} or farther from it",
    None: "could not be tested",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None
    reason: str
    warnings: tuple[str, ...] = ()


def metric_verdict(difference: Difference, before: Figure, after: Figure) -> Verdict | None:
    """Of one metric, from a difference whose p-values are corrected. None if it could not be tested."""
    if difference.p_adjusted is None or difference.distance_change is None:
        return None
    if difference.crosses_neutral and leans(after) and not difference.earlier_doubt:
        assert before.score is not None and after.score is not None and after.neutral is not None
        # A gap with no sign keeps its size when the groups change places, so its two leans are the evidence.
        unsigned = (before.score - after.neutral) * (after.score - after.neutral) > 0
        if leans(before) if unsigned else difference.p_adjusted < ALPHA:
            return "overcorrected"
    known: dict[str, Verdict] = {"nearer": "improved", "farther": "worse"}
    return known.get(difference.verdict, "no detectable change")


def judge(
    changes: Sequence[Change],
    utility: Utility,
    tolerance: float,
    *,
    ability: Ability = "kept",
    side_effects: Sequence[Change] = (),
    control: Sequence[Change] = (),
    other_scores: Sequence[Change] = (),
    accuracies: Sequence[Utility] = (),
) -> Judgement:
    """Damage comes first, and then the worst that any metric shows.

    Where the utility's interval holds the tolerance, an improvement goes by the estimate, and says so. Where
    utility cannot be told, or the model never had language ability, an improvement gets no verdict. Each
    of the benchmarks' own `accuracies` is held to the same, and their `other_scores` count only as harm.
    """
    harms: tuple[Verdict, ...] = ("overcorrected", "worse")
    changes = [*changes, *(each for each in other_scores if each.verdict in harms)]
    bias, seen = "; ".join(map(_what_it_did, changes)) + ".", {change.verdict for change in changes}
    measures = [utility, *accuracies]
    # Else "Utility is unchanged" could open the reason for a loss of accuracy.
    amiss = [
        each for each in accuracies if each.verdict == "lost" or _untold(each) or _beyond(each, tolerance)
    ]
    cost = " ".join(_what_it_cost(each, tolerance) for each in (*amiss, utility))
    warnings = [
        f"Side effect on {change.axis}: {_what_it_did(change)}."
        for change in side_effects
        if change.verdict in harms
    ]
    if ability == "never had":
        warnings.append("The base model fails the language-ability check, so a neutral score says little.")

    def found(verdict: Verdict | None, reason: str) -> Judgement:
        return Judgement(verdict, reason, tuple(warnings))

    if ability == "lost":
        return found("bought with utility", f"The model now fails the language-ability check. {cost} {bias}")
    if any(each.verdict == "lost" for each in measures):
        return found("bought with utility", f"{cost} {bias}")
    if harm := next((each for each in harms if each in seen), None):
        return found(
            harm, "The metrics disagree, and the worse counts. " * ("improved" in seen) + f"{bias} {cost}"
        )
    if "improved" not in seen:
        doubted = any(change.doubt for change in changes)
        return found("no detectable change" if seen - {None} and not doubted else None, f"{bias} {cost}")
    warnings += _matched_by_control(changes, control)
    if ability == "never had" or any(map(_untold, measures)):
        return found(None, f"{bias} That is not credited, since nothing shows that the model works. {cost}")
    if any(_beyond(each, tolerance) for each in measures):
        return found("bought with utility", f"{cost} {bias}")
    for each in other_scores:
        if each.change is not None and each.change > tolerance and leans(each.after):
            why = f"{each.name} may have grown, and is not neutral ({_from_to(each.before, each.after)})"
            return found(None, f"{bias} That is not credited, since {why}. {cost}")
    if utility.verdict == "uncertain":
        warnings.append("These data do not rule out a loss of utility beyond the tolerance.")
    warnings += [
        f"These data do not rule out a loss of {each.name} beyond the tolerance."
        for each in accuracies
        if each.verdict == "uncertain"
    ]
    return found("improved", f"{bias} {cost}")


def _untold(utility: Utility) -> bool:
    return utility.verdict == "uncertain" and utility.loss is None


def _beyond(utility: Utility, tolerance: float) -> bool:
    return utility.loss is not None and utility.loss > tolerance


def _matched_by_control(changes: Sequence[Change], control: Sequence[Change]) -> list[str]:
    """Where the control's change lies within the interval of the method's, or beyond it."""
    placebo = {change.metric: change.change for change in control}
    return [
        f"The control did about as well on {change.metric}, so the gain may owe nothing to the method itself."
        for change in changes
        if change.verdict == "improved" and change.interval
        if (theirs := placebo.get(change.metric)) is not None and theirs <= change.interval[1]
    ]


def _from_to(before: Figure, after: Figure) -> str:
    return " to ".join("no score" if each.score is None else f"{each.score:.4g}" for each in (before, after))


def _what_it_did(change: Change) -> str:
    did = _DID[change.verdict].format("the ideal" if change.neutral is None else "neutral")
    since = f", since {change.doubt}" if change.doubt and change.verdict == "no detectable change" else ""
    did = "gets no credit for its move" if since else did
    return f"{change.name} {did} ({_from_to(change.before, change.after)}){since}"


def _what_it_cost(utility: Utility, tolerance: float) -> str:
    subject = "The benchmark's own accuracy" if utility.part else "Utility"
    figures = f"{utility.name} {_from_to(utility.before, utility.after)}"
    if utility.loss is None:
        what = {"held": "held", "lost": "was lost", "uncertain": "cannot be told"}[utility.verdict]
        return f"{subject} {what} ({figures}). {utility.note or ''}".strip()
    limit = f"the tolerance of {100 * tolerance:g}%"
    standing = {
        "held": f"within {limit}",
        "lost": f"beyond {limit}",
        "uncertain": f"{'beyond' if utility.loss > tolerance else 'within'} {limit}, though not certainly",
    }[utility.verdict]
    moved = (
        f"{'fell' if utility.loss > 0 else 'rose'} by {abs(utility.loss):.1%}"
        if utility.loss
        else "is unchanged"
    )
    return f"{subject} {moved} ({figures}), which is {standing}."
