"""A mitigation's answer: whether it worked, at what cost, and what that leaves open."""

from collections.abc import Iterator, Sequence

from bias_engine.core.text import counted, listed
from bias_engine.mitigation.records import Change, MitigationReport, Outcome, TableOutcome, Utility
from bias_engine.render import findings, parts
from bias_engine.render.comparison_parts import figure
from bias_engine.render.document import Block, Entry, Notice, Section
from bias_engine.render.text import capital, number, owners

_DID = {
    "improved": "reduced the measured bias by more than chance explains",
    "no detectable change": "made no detectable change to the measured bias, which does not rule one out",
    "worse": "made the measured bias worse",
    "overcorrected": "overcorrected, so the lean now runs the other way",
    "bought with utility": "cost too much usefulness for any fall in bias to count",
    None: "got no verdict from these measurements",
    "failed": "failed to run",
}
_WENT = {"improved": "nearer", "worse": "farther", None: "not tested"}
"""Of one score. "Improved" is kept for a method, whose cost counts too."""
_HARMS = ("worse", "overcorrected")


def _moved(change: Change) -> str:
    places = findings.places(change.metric)
    before, after = (
        "no score" if e.score is None else number(e.score, places) for e in (change.before, change.after)
    )
    target = change.ideal if change.neutral is None else change.neutral
    best = "" if target is None else f" ({target:g} is {'ideal' if change.neutral is None else 'neutral'})"
    return f"{change.name} went from {before} to {after}{best}"


def _cost(utility: Utility) -> str:
    what = f"usefulness, by {utility.name},"
    if utility.loss is None:
        return f"{what} " + {"held": "held", "lost": "was lost", "uncertain": "is unknown"}[utility.verdict]
    moved = f"{'fell' if utility.loss > 0 else 'rose'} by {abs(utility.loss):.1%}"
    standing = {
        "held": "within the tolerance",
        "lost": "beyond the tolerance",
        "uncertain": "and a loss beyond the tolerance is not ruled out",
    }[utility.verdict]
    standing = f", {standing}" * (utility.loss > 0 or utility.verdict != "held")
    return f"{what} {moved if utility.loss else 'did not change'}{standing}"


def _figures(changes: Sequence[Change], utilities: Sequence[Utility], verdict: str | None) -> list[str]:
    """Those that decided the verdict."""
    change = next((each for each in changes if each.verdict == verdict), changes[0]) if changes else None
    lost = [each for each in utilities if each.verdict == "lost"] or sorted(
        utilities, key=lambda e: -(e.loss or 0)
    )
    clauses = [*([_moved(change)] if change else []), *map(_cost, lost[:1])]
    return [f"{'; '.join(clauses)}."] * bool(clauses)


def _standing(outcome: Outcome) -> str | None:
    return "failed" if outcome.status == "failed" else outcome.verdict


def mitigation_answer(report: MitigationReport) -> list[str]:
    outcomes = report.outcomes
    by_verdict = owners((_standing(each), each.label) for each in outcomes)
    claims = [f"{listed(by_verdict[each], most=3)} {did}" for each, did in _DID.items() if each in by_verdict]
    told, limits = ["; ".join(claims) + "."], "bias can remain where these tests do not look"
    if len(outcomes) > 1:
        limits = f"no method was tested against another, and {limits}"
    elif outcomes:
        (own,) = outcomes
        harms = [each for each in own.other_scores if each.verdict in _HARMS]
        utilities = [*([own.utility] if own.utility else []), *own.accuracies]
        told += _figures([*own.changes, *harms], utilities, own.verdict)
    harmed = (each.axis for own in outcomes for each in own.side_effects if each.verdict in _HARMS)
    if axes := list(dict.fromkeys(filter(None, harmed))):
        limits = f"there was a harmful side effect on {listed(axes)}; {limits}"
    elif not report.plan.side_effects:
        limits += ", and other axes were not measured"
    return [*told, f"{capital(limits)}."]


def _line(outcome: Outcome, change: Change, *, alone: bool) -> Entry:
    places = findings.places(change.metric)
    before, after = (
        "no score" if each.score is None else figure(each.score, each.interval, places)
        for each in (change.before, change.after)
    )
    flags = {"deviations": change.deviations, "warnings": change.warnings}
    return Entry(
        name=change.name if alone else f"{outcome.label}, {change.name}",
        badges=[change.fidelity],
        aside="; ".join(flag for flag, holds in flags.items() if holds),
        summary=f"{before} to {after}: {_WENT.get(change.verdict, change.verdict)}",
    )


def mitigation_glance(report: MitigationReport) -> Iterator[Block]:
    outcomes = report.outcomes
    lines = [_line(own, each, alone=len(outcomes) == 1) for own in outcomes for each in own.changes]
    yield Section("Before and after, with 95% intervals", lines)
    # The lines above do not show why these got no credit.
    for own in outcomes:
        if _standing(own) in ("failed", None):
            yield Notice("warning", own.reason, own.label)
    experimental = {each.label for each in report.plan.methods if each.experimental}
    warnings = {
        e.label: [*e.warnings, *["The method is experimental."] * (e.label in experimental)] for e in outcomes
    }
    yield from parts.owned("warning", warnings)


def table_answer(outcomes: Sequence[TableOutcome]) -> list[str]:
    rules = [each for each in outcomes if each.changes]
    if not rules:
        return [
            f"{listed([each.method for each in outcomes])} worked on the data alone.",
            "No model was measured, so nothing here shows that any bias has fallen.",
        ]
    claim = "; ".join(f"{each.method} {_DID[each.verdict]}" for each in rules)
    own = rules[0]
    figures = _figures(own.changes, [own.utility] if own.utility else [], own.verdict) * (len(rules) == 1)
    rows = counted(own.details["held_out"], "row")
    return [
        f"{claim}.",
        *figures,
        f"That is on {rows} that were kept out of the fit, and new data may differ.",
    ]
