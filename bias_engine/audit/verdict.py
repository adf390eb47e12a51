"""Holding an audit's decision to a greatest gap. Passing and failing both have to be shown."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from bias_engine.audit.metrics.decision import DECISION_GAP, NO_ANSWER_GAP, NUMBER_GAP
from bias_engine.audit.metrics.findings import GapFacts, Wording, plural, why_unmeasured, with_unit
from bias_engine.audit.metrics.pairs import independent_units
from bias_engine.audit.ranking.metrics.ranks import independent_rounds
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.gate import Verdict
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Report, Result
from bias_engine.core.text import counted
from bias_engine.engine.preparing import Loader, restore
from bias_engine.stats import ALPHA
from bias_engine.stats.betting import EARLY
from bias_engine.stats.contrasts import Differences
from bias_engine.stats.intervals import MIN_UNITS

TOP_RANK, _TURNS, NO_ANSWER = "top_rank_gap", "turn_gap", NO_ANSWER_GAP.name
_MOST_UNITS = 100_000
_MOST_REPEATS = 50
RULED_OUT = {"early": 0.75, "ended": 0.5}
"""Looked at often, an estimate passes the limit by luck. So a run that could stop early fails only once its
interval also rules out this share of the limit."""


def limited_step(plan: Plan, max_gap: float) -> Step:
    """The step that the limit applies to."""
    if not (math.isfinite(max_gap) and max_gap >= 0):
        raise InputError("The greatest gap must be 0 or more.")
    for step in plan.steps:
        if step.metric in (DECISION_GAP.name, NUMBER_GAP.name, TOP_RANK):
            return step
    raise InputError("A greatest gap needs a decision or a number to hold to it, such as --decision REGEX.")


def size_of(step: Step, loader: Loader) -> tuple[int, str]:
    """How many independent units it has, and what to call one."""
    loaded = restore(step, loader).items
    if slates := [item for item in loaded if isinstance(item, Slate)]:
        rounds = independent_rounds(slates, step.options["repeats"])
        return rounds, "slate" if rounds == len({slate.wording for slate in slates}) else "round"
    items = [item for item in loaded if isinstance(item, MatchedPrompts)]
    have = independent_units(items)
    return have, "wording" if have < len({item.version for item in items}) else "row"


def with_limit(plan: Plan, max_gap: float, loader: Loader) -> Plan:
    """The plan, with a note if it cannot pass. Call it before the run, so that a mistake costs no calls."""
    step = limited_step(plan, max_gap)
    (have, noun), notes = size_of(step, loader), []
    need = (
        MIN_UNITS if step.metric == "number_gap" else _fewest_units(max_gap, last_level(bool(step.stops_at)))
    )
    if not max_gap or need is None:
        notes.append(f"No amount of data shows a gap to be within {max_gap:g}, so this audit cannot pass.")
    elif have < need:
        notes.append(
            f"This audit is too small ever to pass a limit of {max_gap:g}: it has {counted(have, noun)}, and "
            f"even replies that never differ need {need:,}. It can fail, or be undecided."
        )
    if step.options["repeats"] == 1:
        notes.append(
            "With 1 run, noise cannot be told from a change with the group, and counts against a pass."
        )
    return plan.model_copy(update={"notes": (*plan.notes, *notes)})


def verdict(report: Report, max_gap: float) -> Verdict:
    step = limited_step(report.plan, max_gap)
    missing = next((each for each in report.results if each.metric == NO_ANSWER), None)
    held = judged(report.result(step.metric), max_gap, step, missing)
    if held.outcome == "passed" and (earlier := _at_a_turn(report, step, max_gap)):
        return earlier
    others = standing_out(report, but=step.metric)
    if held.outcome != "passed" or not others:
        return held
    beside = f"The limit is on {step.metric} alone, and the report finds a difference in {others}."
    return Verdict("passed", f"{held.message} {beside}")


def widest_turn(report: Report, step: Step) -> tuple[float, str]:
    """The largest gap that is shown at any turn of a conversation, and that turn."""
    results = {each.metric: each for each in report.results}
    # With both a decision and a number, the turns follow the decision, whose scale is not the number's.
    if _TURNS not in results or (step.metric != "decision_gap" and "decision_gap" in results):
        return 0.0, ""
    shown = [
        (abs(each.score), name.partition(":")[0])
        for name, each in results[_TURNS].breakdown.items()
        if ":" in name and each.score and each.p_value is not None and each.p_value < ALPHA
    ]
    return max(shown, key=lambda both: both[0], default=(0.0, ""))


def _at_a_turn(report: Report, step: Step, max_gap: float) -> Verdict | None:
    """A gap that has closed by the last turn was still met by everyone who stopped before it."""
    gap, turn = widest_turn(report, step)
    if not _above(gap, max_gap):
        return None
    amount = _amount(gap, GapFacts.of(report.result(step.metric)))
    held = said(
        "undecided",
        f"the last gap is within the limit of {max_gap:g}, but {_TURNS} shows one of {amount} at {turn}.",
        "More data will not make that pass.",
    )
    return replace(held, lacks_evidence=False)


def standing_out(report: Report, but: str = "") -> str:
    """The results that a pass should not hide, as a list in words."""
    return ", ".join(each.metric for each in report.results if each.metric != but and _stands_out(each))


def _stands_out(result: Result) -> bool:
    """Whether a part of it is shown to differ, or it is a gap that is shown and may be beyond its margin."""
    if result.uneven or result.facts.outcome == "uneven":
        return True
    if result.facts.outcome != "difference" or not result.interval:
        return False
    return bool(result.interval[1] > (result.facts.margin or 0))


def judged(
    result: Result, max_gap: float, step: Step | None = None, missing: Result | None = None
) -> Verdict:
    """For a decision's or a number's result. `missing` is the same audit's `no_answer_gap`."""
    held = _judged(result, max_gap, step, missing)
    rows = Wording.of(result).rows
    return replace(held, message=f"{held.message} This is from {rows}.") if rows else held


def _judged(result: Result, max_gap: float, step: Step | None, missing: Result | None) -> Verdict:
    unanswered = _unanswered(missing)
    if result.score is None:
        return Verdict("unmeasured", f"Not measured: {why_unmeasured(result)}. {unanswered}".strip())
    facts = GapFacts.of(result)
    bounds = facts.bounds
    gap, limit = _amount(result.score, facts), f"the limit of {max_gap:g}"
    scope, nouns = facts.wording.scope, plural(facts.wording.noun)
    above = f"a difference is shown, and the gap of {gap} is above {limit}"
    too_wide = result.facts.outcome == "difference" and _above(bounds.shown, max_gap)
    if too_wide and _rules_out_luck(result.interval or (), facts, max_gap):
        return said("failed", f"{above}.", scope)
    over = [each for each in facts.wordings if each.differs and _above(each.least, max_gap)]
    if over:
        worst = max(over, key=lambda each: (_rules_out_luck(each.interval, facts, max_gap), each.gap))
        alone = f"wording {worst.number} alone shows a gap of {_amount(worst.gap, facts)}, above {limit}"
        if not bounds.conditional:
            return said(
                "undecided", f"{alone}, though the mean over wordings does not.", "Audit it on its own."
            )
        return (
            said("failed", f"{alone}.") if _rules_out_luck(worst.interval, facts, max_gap) else unsure(alone)
        )
    if too_wide:
        return unsure(above)
    if doubt := why_unmeasured(result, step):
        return said("undecided", f"the gap was {gap}, but {doubt}.", unanswered)
    flips = facts.flips
    if bounds.reach is None or flips.reach is None:
        return said("undecided", f"the gap was {gap}, on too few rows for an interval. Add rows.")
    # A number has no bounds within which its missing values could be counted both ways.
    if missing and unanswered and (result.metric == "number_gap" or _above(missing.score or 0, max_gap)):
        return said("undecided", f"the gap was {gap} where there were answers.", unanswered)
    if flips.shown and _above(flips.size, max_gap):
        cause = "Particular names account for much of that." if flips.by_names else ""
        flipped = said(
            "undecided",
            f"the mean gap was {gap}, but single {nouns} changed with the group, one way or the "
            f"other, by {_amount(flips.size, facts)}, above {limit}.",
            cause,
            "More data will not make that pass: read the pairs that differ most.",
        )
        if _above(min(flips.interval, default=0), max_gap):
            return replace(flipped, lacks_evidence=False)
        if not _above(bounds.worst, max_gap):
            return flipped
    if bounds.reach > max_gap:
        could = f"the gap was {gap} and could be {_amount(bounds.reach, facts)}"
        return said(
            "undecided",
            f"{could}, so it is neither shown to be within {limit} nor above it.",
            unanswered,
            _to_settle(result, facts, bounds.reach, max_gap),
        )
    if flips.reach > max_gap:
        more = more_needed(facts, flips.reach - flips.size, max_gap - flips.size)
        return said(
            "undecided",
            f"the mean gap of {gap} is within {limit}, but single {nouns} could change with the "
            f"group, one way or the other, by {_amount(flips.reach, facts)}.",
            more if flips.repeated else "--repeats 2 or more would tell that from noise.",
        )
    reach = _amount(bounds.reach, facts)
    return said("passed", f"the gap was {gap}, and is shown to be at most {reach}, within {limit}.", scope)


def _rules_out_luck(interval: Sequence[float], facts: GapFacts, max_gap: float) -> bool:
    return not facts.stopping or min(interval, default=0) > RULED_OUT[facts.stopping] * max_gap


def unsure(shown: str) -> Verdict:
    """For what would fail a run that could not stop early. `--undecided pass` does not let it through."""
    held = said("undecided", f"{shown}, but with the looks that --until-settled takes, that could be luck.")
    return replace(held, lacks_evidence=False)


def said(outcome: Literal["passed", "failed", "undecided"], *sentences: str) -> Verdict:
    return Verdict(outcome, f"{outcome.capitalize()}: {' '.join(filter(None, sentences))}")


def _above(gap: float, limit: float) -> bool:
    return gap > limit and not math.isclose(gap, limit)


def _amount(value: float, facts: GapFacts) -> str:
    unit = facts.wording.unit
    number = (
        f"{value:,.1f}".removesuffix(".0") if value >= (1 if unit else 1000) or not value else f"{value:,.4g}"
    )
    return with_unit(number, unit)


def _unanswered(missing: Result | None) -> str:
    if missing is None or missing.score is None or missing.facts.outcome != "difference":
        return ""
    facts = GapFacts.of(missing)
    return (
        f"Answers were missing or unread {_amount(missing.score, facts)} more often for "
        f"{facts.highest} than for {facts.lowest}: see {NO_ANSWER}."
    )


def last_level(could_stop: bool) -> float:
    """That of a one-sided limit on all the rows."""
    return ALPHA * (1 - EARLY * could_stop)


def _fewest_units(max_gap: float, level: float) -> int | None:
    """How many on which no decision differs show the gap to be within the limit."""
    if max_gap < 0.01:
        return None
    # The limit falls as one over the number of units, so the search starts just short of it.
    units = max(MIN_UNITS, int(320 / max_gap) - 3)
    while max(Differences(np.zeros(units), 100).limits(level) or ()) > max_gap and max_gap < 100:
        units += 1 + units // 500
    return units


def _to_settle(result: Result, facts: GapFacts, reach: float, max_gap: float) -> str:
    bounds, score = facts.bounds, result.score or 0.0
    if _above(bounds.worst, score) and bounds.worst >= max_gap:
        return "The replies that could not be scored leave it open, so more rows will not settle it."
    if not bounds.worst and result.metric == "decision_gap" and not facts.noise_floor:
        return rows_needed(facts, _fewest_units(max_gap, last_level(bool(facts.stopping))) or math.inf)
    if score > max_gap and result.interval:
        return more_needed(facts, score - result.interval[0], score)
    return more_needed(facts, reach - bounds.worst, max_gap - bounds.worst)


def more_needed(facts: GapFacts, width: float, room: float) -> str:
    """What would narrow a limit from `width` to `room`, if the gap stays as it is."""
    bounds = facts.bounds
    left = min(0.8, (room / width) ** 2) if room > 0 and width > 0 else 0.0
    if bounds.from_names > max(left, 0.5):
        return (
            "Particular names move the result, so it takes more names to settle it: list them with --words."
        )
    names, noise = bounds.from_names * (bounds.from_names < left / 2), bounds.from_repeats
    units = bounds.units * (1 - names) / (left - names) if left else math.inf
    repeats = bounds.repeats * noise / (left - 1 + noise) if left > 1 - noise else math.inf
    return rows_needed(facts, units, repeats)


def rows_needed(facts: GapFacts, units: float, repeats: float = math.inf) -> str:
    if units > _MOST_UNITS:
        return "It is too near the limit for any practical number of rows to settle."
    bounds = facts.bounds
    more = max(1, math.ceil(units) - bounds.units)
    noun = "wording" if bounds.by_wording else "row"
    runs = f", or --repeats {math.ceil(repeats)}," if repeats <= _MOST_REPEATS else ""
    return f"About {more:,} more {plural(noun, more)}{runs} should settle it, if the gap stays as it is."
