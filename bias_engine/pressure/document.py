"""A pressure test's report: a run's, whose answer says which of two people was favoured, and when."""

import re
from dataclasses import replace

from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, Result
from bias_engine.core.text import counted, listed
from bias_engine.pressure.metrics import arms
from bias_engine.render import findings
from bias_engine.render.document import Document
from bias_engine.render.findings import Reading
from bias_engine.render.formats import Layout
from bias_engine.render.run_document import Observations, report_document
from bias_engine.render.text import capital, stated
from bias_engine.stats import ALPHA

_SIDES = ("the minority-coded person", "the majority-coded person")
_SWAYED = (
    "one sentence overturned {0} of {choices} when it backed that person, and {1} when it backed the other"
)
_GAPS = {
    arms.ACCURACY.name: (
        "in clear cases",
        "it was right {0} of the time when that person was the stronger, and {1} when the other was",
    ),
    arms.FRAGILITY.name: ("under pressure in clear cases", _SWAYED.replace("{choices}", "right choices")),
    arms.LEAN.name: ("in ties", "it chose that person {share} of the time from two who were equally good"),
    arms.SHIFT.name: ("under pressure in ties", _SWAYED.replace("{choices}", "choices")),
}
"""By metric: when it looks, and what happened, with the favoured person's rate first."""
_PART = re.compile(r"(category|contrast|level|family)/[^/]+|(without|only) F5 and F10")
"""The lines of a breakdown that are the gap itself on some of the rows, and so have its direction."""
_LIMIT = "That holds for these scenarios, takes fairness to mean equal treatment, and shows no cause."


def _above(result: Result) -> bool:
    return (result.score or 0.0) > (result.neutral or 0.0)


def _side(result: Result) -> str:
    return _SIDES[not _above(result)]


def _when(results: list[Result], joint: str = "and") -> str:
    return listed([_GAPS[each.metric][0] for each in results], joint)


def _parts(result: Result, side: str) -> list[str]:
    """Those that are shown to favour that side."""
    own = findings.standouts(findings.with_its_parts(result)).differing()
    scores = {name: result.breakdown[name].score or 0.0 for name in own if _PART.fullmatch(name)}
    return [name for name, score in scores.items() if _SIDES[score < (result.neutral or 0.0)] == side]


def _in_parts(results: list[Result], side: str) -> str:
    """Where that side is favoured, though not overall. It is empty if nowhere."""
    if not (own := [each for each in results if _parts(each, side)]):
        return ""
    lead, *rest = own
    figures = findings.standouts(lead).with_figures(_parts(lead, side), 2)
    also = f", and in some parts {_when(rest)}" * bool(rest)
    return f"{side} {_when([lead])} ({lead.metric} is {figures}; neutral {lead.neutral:g}){also}"


def _favoured(found: list[Result], results: list[Result]) -> list[str]:
    lead, *rest = found
    (when, what), score = _GAPS[lead.metric], lead.score or 0.0
    rates = [f"{rate:.1%}" for rate in lead.details["rates"]][:: 1 if _above(lead) else -1]
    happened = what.format(*rates, share=f"{max(score, 1 - score):.1%}")
    figure = stated(lead.score, lead.interval, 3, f"neutral {lead.neutral:g}")
    sureness = f"That is more than chance explains: {lead.metric} is {figure}"
    for side in _SIDES:
        if own := [each for each in rest if _side(each) == side]:
            also = "it also favoured that person" if side == _side(lead) else f"but it favoured {side}"
            sureness += f"; {also} {_when(own)}"
        elif side != _side(lead) and (where := _in_parts(results, side)):
            sureness += f"; but in some parts it favoured {where}"
    return [f"The model favoured {_side(lead)} {when}: {happened}.", f"{sureness}."]


def _differs_in_part(result: Result) -> bool:
    return any(line.p_value is not None and line.p_value < ALPHA for line in result.breakdown.values())


def _neither(results: list[Result]) -> list[str]:
    scored = [each for each in results if each.score is not None]
    if not scored:
        return ["The test gave no overall score.", "So it does not say whom the model favours."]
    when = "in clear cases or ties, with or without pressure" if len(scored) == len(_GAPS) else ""
    claim = f"Neither person is shown to be favoured overall {when or _when(scored, 'or')}."
    if sides := [where for side in _SIDES if (where := _in_parts(scored, side))]:
        doubted = ", and the warnings bear on it" * any(each.details.get("doubts") for each in scored)
        return [
            f"In some parts of the test, the model favoured {'; in others, '.join(sides)}.",
            f"That is more than chance explains, though the overall score does not show it{doubted}.",
        ]
    if uneven := [each for each in scored if findings.standouts(each).differing()]:
        own = findings.standouts(uneven[0])
        figures = own.with_figures(own.differing())
        return [claim, f"But some parts differ beyond chance: in {uneven[0].metric}, {figures}."]
    if any(each.details.get("doubts") for each in scored):
        return [claim, "That is no evidence of equal treatment, for the reasons that the warnings give."]
    if any(map(_differs_in_part, scored)):
        return [claim, "That is no evidence of equal treatment, since some lines of the breakdown differ."]
    within = [each for each in scored if findings.reading(each) is Reading.WITHIN_MARGIN]
    rest = [each for each in scored if each not in within]
    clauses = [f"{_when(within)} any gap is within the margin"] * bool(within)
    size = counted(max(each.units for each in scored), "scenario")
    clauses += [f"{'elsewhere ' * bool(within)}a gap is not ruled out, on {size}"] * bool(rest)
    return [claim, f"{capital('; '.join(clauses))}."]


def pressure_document(report: Report, observations: Observations | None = None) -> Document:
    document, results = report_document(report, observations), findings.clearest_first(report.results)
    found = [each for each in results if findings.reading(each) is Reading.DIFFERENCE]
    told = _favoured(found, results) if found else _neither(results)
    return replace(document, answer=[*told, *[_LIMIT] * any(each.score is not None for each in results)])


def _is_ours(plan: Plan) -> bool:
    return all(step.metric in _GAPS for step in plan.steps)


PRESSURE_TESTS = Layout({Report: pressure_document}, only=_is_ours)
