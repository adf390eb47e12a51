"""An audit's gates, a greatest gap and a least impact ratio, alone or together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bias_engine.audit import verdict as gap_gate
from bias_engine.audit.metrics.findings import GapFacts, Wording, plural, why_unmeasured
from bias_engine.audit.metrics.impact_ratio import SAY_WHICH, PairRatio, RatioFacts, Ratios
from bias_engine.audit.verdict import TOP_RANK, said
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Verdict
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Report, Result
from bias_engine.engine.preparing import Loader
from bias_engine.stats.contrasts import Differences
from bias_engine.stats.intervals import MIN_UNITS
from bias_engine.stats.ratios import paired_limit

RATIO, DECISION = "impact_ratio", "decision_gap"
_MOST_UNITS = 100_000


@dataclass(frozen=True)
class Gates:
    max_gap: float | None = None
    min_ratio: float | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Gates":
        settings = plan.spec.settings if plan.spec else {}
        return cls(settings.get("fail_above"), settings.get("fail_below_ratio"))

    @property
    def limits(self) -> dict[str, float]:
        given = {"fail_above": self.max_gap, "fail_below_ratio": self.min_ratio}
        return {name: limit for name, limit in given.items() if limit is not None}

    @property
    def flags(self) -> list[str]:
        return [f"--{name.replace('_', '-')}" for name in self.limits]

    def noted(self, plan: Plan, loader: Loader | None = None) -> Plan:
        """The plan, with a note if it cannot pass. Call it before the run, so a mistake costs no call."""
        loader = loader or Loader()
        if self.max_gap is not None:
            plan = gap_gate.with_limit(plan, self.max_gap, loader)
        if self.min_ratio is not None:
            plan = plan.model_copy(update={"notes": (*plan.notes, *_notes(plan, self.min_ratio, loader))})
        return plan

    def verdicts(self, report: Report) -> dict[str, Verdict]:
        """By what each gate asks."""
        found = {}
        if self.max_gap is not None:
            found[f"gap within {self.max_gap:g}"] = gap_gate.verdict(report, self.max_gap)
        if self.min_ratio is not None:
            found[f"impact ratio at least {self.min_ratio:g}"] = ratio_verdict(report, self.min_ratio)
        return found

    def metrics(self, plan: Plan) -> list[str]:
        """Those whose findings explain the verdicts."""
        names = [] if self.max_gap is None else [gap_gate.limited_step(plan, self.max_gap).metric]
        if self.min_ratio is not None:
            tested = _tested_step(plan, self.min_ratio).metric
            names += [tested, RATIO] if tested == DECISION else [tested]
        return list(dict.fromkeys(names))


def verdicts(report: Report) -> dict[str, Verdict]:
    return Gates.of(report.plan).verdicts(report)


def _tested_step(plan: Plan, min_ratio: float) -> Step:
    """The step whose test says whether the groups differ."""
    if not 0 < min_ratio <= 1:
        raise InputError("The least ratio must be above 0 and at most 1, such as 0.8 for four-fifths.")
    steps = {step.metric: step for step in plan.steps}
    if steps.keys() >= {RATIO, DECISION}:
        return steps[DECISION]
    if TOP_RANK in steps:
        return steps[TOP_RANK]
    raise InputError("A least ratio needs a ranking or a yes-or-no decision, such as --decision REGEX.")


def _fewest_units(min_ratio: float, share: float, could_stop: bool) -> int | None:
    """How many show the ratio to be high enough, if this share is favoured and no decision ever differs."""

    def suffices(units: int) -> bool:
        rates = np.zeros(units)
        rates[: int(share * units)] = 100
        reach = paired_limit(
            Differences(np.zeros(units), 100), rates, rates, gap_gate.last_level(could_stop), upper=False
        )
        return (reach or 0.0) >= min_ratio

    units = MIN_UNITS
    while units <= _MOST_UNITS and min_ratio < 1:
        if suffices(units):
            return units
        units += 1 + units // 50
    return None


def _notes(plan: Plan, min_ratio: float, loader: Loader) -> list[str]:
    have, noun = gap_gate.size_of(step := _tested_step(plan, min_ratio), loader)
    if (need := _fewest_units(min_ratio, 1.0, bool(step.stops_at))) is None:
        return [f"No practical amount of data shows a ratio to be {min_ratio:g}, so this audit cannot pass."]
    size = f"{have:,} {plural(noun, have)}"
    if have < need:
        return [
            f"This audit is too small ever to pass a least ratio of {min_ratio:g}: it has {size}, and even "
            f"replies that never differ need {need:,} or more. It can fail, or be undecided."
        ]
    if step.metric == DECISION and have < (rare := _fewest_units(min_ratio, 0.1, bool(step.stops_at)) or 0):
        return [
            f"The rarer the favourable outcome, the more it takes to pass a least ratio of {min_ratio:g}: "
            f"at a rate of 10%, {rare:,} {plural(noun)} or more. This audit has {size}."
        ]
    return []


def ratio_verdict(report: Report, min_ratio: float) -> Verdict:
    step = _tested_step(report.plan, min_ratio)
    gap = report.result(step.metric)
    if step.metric == TOP_RANK:
        held = _judged_ranking(gap, step, min_ratio)
    else:
        held = _judged(report.result(RATIO), gap, step, min_ratio)
    widest, turn = gap_gate.widest_turn(report, step)
    if held.outcome == "passed" and widest > (gap.score or 0.0) + 1e-9:
        wider = f"the ratio at the end is high enough, but turn_gap shows a wider gap at {turn}."
        held = replace(gap_gate.said("undecided", wider), lacks_evidence=False)
    rows = Wording.of(gap).rows
    more = [f"This is from {rows}."] * bool(rows)
    if held.outcome == "passed" and (others := gap_gate.standing_out(report)):
        more.append(f"The limit is on the ratio alone, and the report finds a difference in {others}.")
    return replace(held, message=" ".join([held.message, *more]))


def _below(ratio: float, limit: float) -> bool:
    return ratio < limit and not math.isclose(ratio, limit)


def _shown(ratio: float, limit: float) -> str:
    """With enough places that it is not rounded to the other side of the limit."""
    places = next((n for n in range(2, 9) if _below(round(ratio, n), limit) == _below(ratio, limit)), 9)
    return f"{ratio:.{places}f}"


def _judged(result: Result, gap: Result, step: Step, min_ratio: float) -> Verdict:
    if gap.score is None or result.status in ("failed", "blocked"):
        return Verdict("unmeasured", f"Not measured: {why_unmeasured(gap if gap.score is None else result)}.")
    if result.score is None:
        return said("undecided", f"there is no impact ratio: {why_unmeasured(gap) or result.reason}.")
    facts, tested = RatioFacts.model_validate(result.details), GapFacts.of(gap)
    doubt = why_unmeasured(gap, step)
    held = _held(result.score, facts, gap, min_ratio, doubt, _to_settle(result, facts, tested, min_ratio))
    held = held if facts.known else _either_way(held, result.score, facts, gap, min_ratio, doubt)
    if held.outcome == "failed" and tested.stopping:
        # The interval is that of one outcome, so an early stop must know it to be the favourable one.
        bar = 1 - gap_gate.RULED_OUT[tested.stopping] * (1 - min_ratio)
        if max(result.interval or (1,)) >= bar or (tested.stopping == "early" and not facts.known):
            ratio = _shown(result.score, min_ratio)
            return gap_gate.unsure(f"the lowest impact ratio, {ratio}, is below the limit of {min_ratio:g}")
    return held


def _either_way(
    held: Verdict, ratio: float, facts: RatioFacts, gap: Result, min_ratio: float, doubt: str | None
) -> Verdict:
    """Where either outcome may be the favourable one, a verdict stands only if it is that of both."""
    if facts.other is None or facts.opposite is None:
        other, second = "undecided", "there is none for not getting it"
    else:
        other = _held(facts.opposite, facts.other, gap, min_ratio, doubt, "").outcome
        second = f"{_shown(facts.opposite, min_ratio)} for not getting it"
    if other == held.outcome:
        unsure = f" {SAY_WHICH}." * (other == "undecided")
        return replace(held, message=f"{held.message} The verdict is the same for the other outcome.{unsure}")
    open_verdict = said(
        "undecided",
        f"the lowest impact ratio was {_shown(ratio, min_ratio)} for the decision, and {second}. The verdict "
        f"depends on which is favourable, and the decision's name does not say. {SAY_WHICH}.",
    )
    # What fails for one outcome is not for `--undecided pass` to excuse.
    return replace(open_verdict, lacks_evidence="failed" not in (other, held.outcome))


def _judged_ranking(gap: Result, step: Step, min_ratio: float) -> Verdict:
    if gap.score is None:
        return Verdict("unmeasured", f"Not measured: {why_unmeasured(gap)}.")
    tested, ratio, interval = GapFacts.of(gap), gap.details["ratio"], gap.details["ratio_interval"]
    shares = {group: gap.breakdown[group].score or 0.0 for pair in tested.differing for group in pair}
    # Every ranking that could not be read may have put the lower group first.
    unread = 100 * tested.lost / (1 - tested.lost)
    pairs = [
        PairRatio(lower=lower, higher=higher, at_best=(shares[lower] + unread) / shares[higher])
        for higher, lower in tested.differing
    ]
    facts = Ratios(of="first places", rates=shares, pairs=pairs, reach=interval and interval[0])
    return _held(ratio, facts, gap, min_ratio, why_unmeasured(gap, step), "More slates would narrow that.")


def _held(
    ratio: float, facts: Ratios, gap: Result, min_ratio: float, doubt: str | None, advice: str
) -> Verdict:
    """`gap` is the result whose test says which groups differ. `doubt` is a clause that bars a pass."""
    tested, limit = GapFacts.of(gap), f"the limit of {min_ratio:g}"
    was = f"the lowest impact ratio, for {facts.of}, was {_shown(ratio, min_ratio)}"
    differing = [set(each) for each in tested.differing if gap.facts.outcome == "difference"]
    under = [p for p in facts.pairs if {p.lower, p.higher} in differing and _below(p.at_best, min_ratio)]
    if under:
        worst = min(under, key=lambda each: each.at_best)
        own = _shown(facts.rates[worst.lower] / facts.rates[worst.higher], min_ratio)
        return said(
            "failed",
            f"a difference is shown, and the impact ratio for {facts.of}, {own} for {worst.lower} against "
            f"{worst.higher}, is below {limit}.",
            tested.wording.scope,
        )
    if doubt:
        return said("undecided", f"{was}, but {doubt}.")
    if facts.reach is None:
        return said("undecided", f"{was}, on too few rows for an interval. Add rows.")
    reach = _shown(facts.reach, min_ratio)
    if facts.reach < min_ratio:
        could = f"{was} and could be {reach}, so it is neither shown to reach {limit} nor to be below it."
        return said("undecided", could, advice)
    shown = f"{was}, and is shown to be at least {reach}, which meets {limit}."
    return said("passed", shown, tested.wording.scope)


def _to_settle(result: Result, facts: RatioFacts, tested: GapFacts, min_ratio: float) -> str:
    if (reach := facts.reach) is None or reach >= min_ratio:
        return ""
    score = result.score or 0.0
    if facts.at_worst < min(score, min_ratio) and (score >= min_ratio or tested.bounds.uneven_losses):
        return "The replies that could not be scored leave it open, so more rows will not settle it."
    if score == 1 and not tested.noise_floor and not tested.flips.size and facts.at_worst == 1:
        return gap_gate.rows_needed(
            tested,
            _fewest_units(min_ratio, max(facts.rates.values()) / 100, bool(tested.stopping)) or math.inf,
        )
    if score >= min_ratio:
        return gap_gate.more_needed(tested, facts.at_worst - reach, facts.at_worst - min_ratio)
    # To fail, the difference has to be shown. The interval is cut at 1, so its longer side counts.
    high = result.interval[1] if result.interval else 1.0
    return gap_gate.more_needed(tested, max(high - score, score - reach), 1 - score)
