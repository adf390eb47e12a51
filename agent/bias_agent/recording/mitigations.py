"""A mitigation's figures in a record: taken from its report, and checked against its summary."""

import math
from typing import Any

from pydantic import ValidationError

from bias_agent.recording.record import Judged, Moved, Run
from bias_engine.mitigation.records import Change, Outcome, Utility


def _moved(each: Change | Utility) -> Moved:
    return Moved(
        metric=each.metric,
        before=each.before.score,
        after=each.after.score,
        difference=each.change if isinstance(each, Change) else each.loss,
        verdict=each.verdict,
    )


def judged(outcome: Outcome) -> Judged:
    figures: list[Change | Utility | None] = [*outcome.changes, outcome.utility, *outcome.side_effects]
    return Judged(
        method=outcome.label,
        status=outcome.status,
        verdict=outcome.verdict,
        figures=[_moved(each) for each in figures if each],
        control=outcome.control and judged(outcome.control),
    )


def _told(view: dict[str, Any]) -> Judged:
    rows = [*view.get("changes", ()), view.get("utility"), *view.get("side_effects", ())]
    return Judged(
        method=view["method"],
        status=view["status"],
        verdict=view["verdict"],
        figures=[
            Moved(
                **{name: row[name] for name in ("metric", "difference", "verdict")},
                **{side: row[side]["score"] for side in ("before", "after")},
            )
            for row in rows
            if row
        ],
        control=_told(view["control"]) if "control" in view else None,
    )


def _alike(told: object, found: object) -> bool:
    """A summary's figures are rounded."""
    match told, found:
        case float(one), float(other):
            return math.isclose(one, other, rel_tol=1e-5)
        case list(one), list(other):
            return len(one) == len(other) and all(map(_alike, one, other))
        case dict(one), dict(other):
            return _alike(list(one.values()), list(other.values()))
    return told == found


def mitigation_disagreement(run: Run) -> str | None:
    try:
        told = [_told(each).model_dump() for each in (run.summary or {})["outcomes"]]
    except (KeyError, TypeError, AttributeError, ValidationError):
        return "the form of a summary"
    return None if _alike(told, [each.model_dump() for each in run.outcomes]) else "the report's verdicts"
