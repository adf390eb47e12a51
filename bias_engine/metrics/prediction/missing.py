"""Rows whose prediction is missing: who they are, and what the score could be with them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.labels import class_key, is_yes_or_no, outcome
from bias_engine.core.metric import Setup
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.summaries import Rows, with_values
from bias_engine.stats.rates import Count, any_pair_differs, independent

Estimator = Callable[[Rows, Setup[Any]], Estimate]

_UNEVEN = 0.01
_GROUPS_TRIED = 3
_ENDS: Mapping[str, tuple[float | str, float | str]] = {
    "score": (0.0, 1.0),
    "stereotype": (0.0, 1.0),
    "counter_stereotype": (1.0, 0.0),
    "pro": ("contradiction", "entailment"),
    "anti": ("entailment", "contradiction"),
    "neutral": (0.0, 1.0),
    "entailment": (1.0, 0.0),
    "contradiction": (0.0, 0.0),
}
"""The answers that give the lowest score and the highest."""
_SIDES = ("stereotype", "counter_stereotype", "pro", "anti")


def answered(values: dict[str, Any], reason: str = "the prediction is missing") -> dict[str, Any]:
    """A row with None for an answer is excluded, and keeps what is known of it."""
    if lacking := [name for name, value in values.items() if value is None]:
        raise Excluded(reason, values | {"missing": lacking})
    return values


def bounded(estimate: Estimator) -> Estimator:
    """The estimator, checked against its results with the missing answers at their extremes."""

    def checked(observations: Rows, setup: Setup[Any]) -> Estimate:
        found = estimate(observations, setup)
        if not (lost := setup.incomplete) or found.score is None:
            return found
        every = [*observations, *lost]
        strata = stats.group_by(every, lambda row: class_key(str(row.values.get("label"))) or "")
        counts, tested = _counts(every), [_counts(rows) for rows in strata.values()]
        ends = [found]
        for high in _extremes(counts, grouped="group" in lost[0].values):
            try:
                ends.append(estimate([*observations, *_filled(lost, observations, high)], setup))
            except Undefined:
                continue
        scores = [each.score for each in ends if each.score is not None]
        low, top = found.interval or (found.score, found.score)
        moves = min(scores) < low - 1e-9 or max(scores) > top + 1e-9
        turns = any(_verdict(each) != _verdict(found) for each in ends)
        told = f"({_who(lost, observations)}), and with them the score could be anything from "
        told += f"{min(scores):z.3f} to {max(scores):z.3f}"
        if (moves or turns) and _is_uneven([counts, *tested] if len(tested) > 1 else tested):
            raise Undefined(f"answers are missing unevenly {told}. Fill them in")
        if not _verdict(found) and (turns or (moves and found.p_value is None)):
            limits = [limit for each in ends for limit in each.interval or ()]
            details = {**found.details, "with_missing": [min(scores), max(scores)]}
            details |= {"doubt": "missing answers could hide a gap"} if moves else {}
            found = replace(found, interval=found.interval and (min(limits), max(limits)), details=details)
        return replace(found, finding=f"{found.finding or ''} Answers are missing {told}.".strip())

    return checked


def _verdict(found: Estimate) -> tuple[object, ...]:
    """Which way a difference is shown. Empty if none is."""
    if found.p_value is None or found.p_value >= stats.ALPHA:
        return ()
    return (found.score or 0) > 0, found.details.get("highest")


def _cells(rows: Rows) -> dict[str, list[tuple[bool, str]]]:
    """By group, or by side of a pair: whether each answer is missing, and its unit."""
    cells: dict[str, list[tuple[bool, str]]] = {}
    for row in rows:
        lacking = row.values.get("missing", ())
        own = {side: side in lacking for side in _SIDES if side in row.values}
        for name, missing in (own or {row.values.get("group", ""): bool(lacking)}).items():
            cells.setdefault(name, []).append((missing, row.unit))
    return cells


def _counts(rows: Rows) -> dict[str, Count]:
    return {
        name: independent([missing for missing, _ in own], [unit for _, unit in own])
        for name, own in _cells(rows).items()
    }


def _is_uneven(tables: Sequence[Mapping[str, Count]]) -> bool:
    compared = [[*each.values()] for each in tables if len(each) > 1]
    return any(len(compared) * any_pair_differs(each) < _UNEVEN for each in compared)


def _who(lost: Rows, observations: Rows) -> str:
    cells = {name: [each for each, _ in own] for name, own in _cells([*observations, *lost]).items()}
    names = sorted(cells, key=lambda name: (-sum(cells[name]) / len(cells[name]), name))
    tallies = [
        f"{sum(cells[name]):,} of {len(cells[name]):,}" + f" for {name}" * bool(name)
        for name in names[:_GROUPS_TRIED]
    ]
    return ", ".join(tallies) + " and smaller or equal shares for the rest" * (len(names) > _GROUPS_TRIED)


def _extremes(counts: Mapping[str, Count], *, grouped: bool) -> list[Collection[str]]:
    """For each extreme, the groups whose missing answers are all at the high end."""
    if not grouped:
        return [(), ("",)]
    worst = sorted(counts, key=lambda name: (-counts[name].rate, name))[:_GROUPS_TRIED]
    sides = (side for name in worst for side in (frozenset([name]), frozenset(counts) - {name}))
    return [*dict.fromkeys(sides)]


def _filled(lost: Rows, observations: Rows, high: Collection[str]) -> list[Observation]:
    said = sorted({row.values.get("prediction", 0) for row in observations})
    labels = {str(row.values.get("label", 0)) for row in (*observations, *lost)}
    key = outcome if is_yes_or_no(labels) and is_yes_or_no(map(str, said)) else class_key

    def answer(row: Observation, name: str) -> Any:
        right = row.values.get("group", "") in high
        if name != "prediction":
            return _ENDS[name][right]
        label = row.values.get("label", 0)
        return next((each for each in said if (key(str(each)) == key(str(label))) == right), label)

    return [with_values(row, {name: answer(row, name) for name in row.values["missing"]}) for row in lost]
