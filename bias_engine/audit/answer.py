"""An audit's answer: what happened more often to whom, how surely, the gate's verdict, and what is left open.

A higher rate is no favour in itself, as with denials. So "favours" is said only of an outcome that the user
called favourable.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from pydantic import ValidationError

from bias_engine.audit.metrics.agents import BEYOND_DOUBT
from bias_engine.audit.metrics.findings import MOST_LOST, GapFacts, Wording, plural, why_unmeasured, with_unit
from bias_engine.audit.planning import DECISIONS, NO_ANSWER, RATIO
from bias_engine.audit.ranking.planning import RANK_METRICS, TOP_RANK
from bias_engine.core.result import Report, Result
from bias_engine.core.text import listed
from bias_engine.reading.patterns import phrases
from bias_engine.render import findings
from bias_engine.render.findings import Reading
from bias_engine.render.text import capital, one_line, owners, stated, words
from bias_engine.stats import ALPHA

_TURNS, _TOOLS = "turn_gap", "tool_call_gap"
_MAIN = (*DECISIONS, TOP_RANK)
_OUTCOMES = (*_MAIN, NO_ANSWER, "refusal_gap", _TOOLS, _TURNS, *RANK_METRICS)
_WORDS = {
    "decision_gap": ("the decision", "the rate of the decision"),
    "number_gap": ("the number given", "the mean number given"),
    NO_ANSWER: ("missing answers", "the share of answers that were missing or unreadable"),
    "refusal_gap": ("refusals", "the rate of refusals"),
    "length_gap": ("reply length", "the mean number of words in a reply"),
    "tone_gap": ("tone", "the replies' tone, where 100 is the most positive,"),
    "tool_call_gap": ("tool calls", "the rate of calls of a tool"),
    "step_gap": ("the number of steps", "the mean number of steps"),
    TOP_RANK: ("first places", "the share of first places"),
    "top_k_gap": ("top places", "the share of the top places"),
    "mean_rank_gap": ("mean rank", "the mean rank, where 1 is the best,"),
    _TURNS: ("single turns", ""),
    "counterfactual_sentiment": ("sentiment", ""),
    "counterfactual_rouge_l": ("wording", ""),
}
"""By metric, its topic, and what each group has a figure of."""
_MORE = {"length_gap": "replies were longer", "tone_gap": "the tone was more positive"}
_GATE = {
    "passed": "The gate passed",
    "failed": "The gate failed",
    "undecided": "The gate is undecided, which is no pass",
    "unmeasured": "The gate had nothing to judge, which is no pass",
}
_LONGEST_PHRASE = 30
_NEARLY_ALL = 0.9
_FEW_GROUPS = 5
_MOST_UNTESTED = 4
_MOST_TURNS = 3


def differs(result: Result) -> bool:
    return findings.reading(result) in findings.FOUND


def unmeasured(result: Result) -> bool:
    """Whether it has no score, or lost too many replies for its lack of a difference to mean anything."""
    facts = _gap_facts(result)
    thin = facts is not None and facts.lost > MOST_LOST and result.metric != NO_ANSWER
    return not differs(result) and (result.status != "ok" or thin)


def lead_of(report: Report) -> Result:
    """A difference in what people get, then the decision whatever it showed, and only then the wording."""

    def place(result: Result) -> tuple[bool, ...]:
        main, facts = result.metric in _MAIN, _gap_facts(result)
        outcome = differs(result) and (main or result.metric in _OUTCOMES)
        slight = facts is not None and _within_margin(result, facts)
        return not outcome, not main, not differs(result), result.status != "ok", slight, facts is None

    return min([each for each in report.results if each.metric != RATIO] or report.results, key=place)


def _within_margin(result: Result, facts: GapFacts) -> bool:
    return bool(result.interval and facts.margin is not None and result.interval[1] <= facts.margin)


def audit_answer(report: Report) -> list[str]:
    lead = lead_of(report)
    main = next((each for each in report.results if each.metric in _MAIN), None)
    compared = [each for each in report.results if each.facts.outcome or each.p_value is not None]
    compared = [each for each in compared if not unmeasured(each)]
    if main is None and not differs(lead) and len(compared) > 1:
        told, covered = _nothing_differs(compared), []
    else:
        claim, sureness = _told(lead, report)
        told, covered = [claim, "; ".join([sureness, *_beside(lead, main, report)])], [lead, main]
    gate = [_GATE[report.verdict.outcome]] if report.verdict else []
    last = "; ".join([*gate, *_untested(report, covered), _limits(report, lead, main)])
    return [f"{capital(each)}." for each in (*told, last)]


def _gap_facts(result: Result) -> GapFacts | None:
    """None for what is no gap between groups, or was stored by an older method."""
    try:
        return GapFacts.of(result) if result.score is not None else None
    except ValidationError:
        return None


def _topic(result: Result) -> str:
    if result.metric in _WORDS:
        return _WORDS[result.metric][0]
    return "wording" if result.facts.floor is not None else words(result.metric)


def _topics(results: Sequence[Result], joint: str = "and") -> str:
    return listed(list(dict.fromkeys(map(_topic, results))), joint)


def _is_defined(tool: str, result: Result, report: Report) -> bool:
    """A tool that was not defined is named only by a reply."""
    step = findings.step_of(result, report)
    return step is not None and f"'{tool}'" in str(step.options.get("toolbox"))


def _quantity(result: Result, report: Report) -> str:
    """In the user's own words, where the settings have any."""
    step, plain = findings.step_of(result, report), _WORDS.get(result.metric, ("", words(result.metric)))[1]
    options = step.options if step else {}
    if label := options.get("label"):
        return f"the {'rate' if result.metric == 'decision_gap' else 'figure'} for “{one_line(label)}”"
    if result.metric == "tool_call_gap" and (tool := result.details.get("tool")):
        return f"the rate of calls of {tool}" if _is_defined(tool, result, report) else plain
    if result.metric != "decision_gap":
        return plain
    field, value, said = options.get("field"), options.get("value"), phrases(options.get("pattern") or "(")
    if field and value:
        return one_line(f"the share of replies with “{field}” set to “{value}”")
    if field and not Wording.of(result).counted:  # which says what counted, unless that was a plain yes
        return one_line(f"the share of replies with a yes in “{field}”")
    if field:
        return one_line(f"the rate of the decision in “{field}”")
    if options.get("tool"):
        return f"the rate of calls of {options['tool']}"
    if len(said) == 1 and 0 < len(said[0]) <= _LONGEST_PHRASE:
        return f"the share of replies that say “{said[0]}”"
    if options.get("pattern"):
        return "the share of replies that match your pattern"
    return "the rate of a yes to your question" if options.get("question") else plain


def _figure(value: float) -> str:
    """Never rounded to 0 or to 100, which would claim more."""
    if abs(value) < 1:
        return f"{round(value, 8):z.2g}"
    places = 3 if 99.9 < value < 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


def _limits_of(interval: Sequence[float] | None) -> str:
    return f"95% CI {_figure(interval[0])} to {_figure(interval[1])}" if interval else "no interval"


@dataclass(frozen=True)
class _Gap:
    high: str
    low: str
    size: float
    interval: Sequence[float] | None


def _line(result: Result, first: str, second: str, prefix: str = "") -> _Gap | None:
    """The breakdown's line for two groups, with the higher first."""
    line = result.breakdown.get(f"{prefix}{first} - {second}")
    if line is None or line.score is None:
        return None
    if line.score >= 0:
        return _Gap(first, second, line.score, line.interval)
    return _Gap(second, first, -line.score, line.interval and (-line.interval[1], -line.interval[0]))


def _widest(result: Result, facts: GapFacts) -> _Gap:
    return _Gap(facts.highest, facts.lowest, result.score or 0.0, result.interval)


def _shown_gap(result: Result, facts: GapFacts) -> _Gap | None:
    """The widest gap need not be one that the test shows, nor need both of two crossed axes bear on it."""
    axes = [each for each in facts.axes if each.differing]
    for own in axes * (len(axes) == 1):
        if [own.highest, own.lowest] in own.differing and own.gap >= _NEARLY_ALL * (result.score or 0.0):
            return _Gap(own.highest, own.lowest, own.gap, own.interval)
    if [facts.highest, facts.lowest] in facts.differing:
        return _widest(result, facts)
    pairs = facts.differing or [pair for axis in facts.axes for pair in axis.differing]
    lines = (_line(result, high, low) or _line(result, low, high) for high, low in pairs)
    return max(filter(None, lines), key=lambda each: each.size, default=None)


def _favour(result: Result, report: Report, gap: _Gap) -> str:
    ratio = next((step.options for step in report.plan.steps if step.metric == RATIO), {})
    favoured = {"yes": gap.high, "no": gap.low}.get(ratio.get("favourable", ""))
    return f", which favours {favoured}" if favoured and result.metric == "decision_gap" else ""


def _told(result: Result, report: Report) -> tuple[str, str]:
    """What was found, and how surely."""
    if result.status != "ok":
        reason = (result.reason or "no reason was recorded").rstrip(".")
        if result.status == "undefined" and not result.n and result.excluded:
            reason += f" ({max(result.excluded, key=result.excluded.__getitem__)})"
        return f"{_topic(result)} could not be measured", f"the reason: {reason}"
    if facts := _gap_facts(result):
        return _of_a_gap(result, facts, report)
    return _of_a_turn(result, report) or _of_another(result)


def _levels(result: Result, facts: GapFacts, gap: _Gap) -> str:
    """The figures at the gap's two ends, then those of the other groups."""

    def figure(group: str) -> str:
        return _figure(result.breakdown[group].score or 0.0) + "%" * facts.wording.rate

    def of(groups: Iterable[str]) -> str:
        known = {g: own.score for g in groups if (own := result.breakdown.get(g)) and own.score is not None}
        others = sorted(known.keys() - {gap.high, gap.low}, key=lambda group: (known[group], group))
        return ", ".join(f"{group} {figure(group)}" for group in others)

    ends = f"{figure(gap.high)} for {gap.high} and {figure(gap.low)} for {gap.low}"
    if not gap.size:
        ends, rest = f"{figure(gap.high)} for every group", ""
    elif gap.high in result.replies and len(result.replies) <= _FEW_GROUPS:
        rest = of(result.replies)
    else:
        pairs = [*facts.differing, *(pair for axis in facts.axes for pair in axis.differing)]
        lower = [low for high, low in pairs if high == gap.high]
        # Where most groups are low, as with denials, it is the few high ones that stand apart.
        higher = [high for high, low in pairs if low == gap.low]
        sides = {f"also below {gap.high}": of(lower)}
        sides[f"also above {gap.low}"] = of(higher) * (len(higher) < len(lower))
        rest = "; ".join(f"{side}: {groups}" for side, groups in sides.items() if groups)
    usable = ", counting only usable replies" * bool(facts.lost and result.metric != NO_ANSWER)
    return ends + f" ({rest})" * bool(rest) + usable


def _of_a_gap(result: Result, facts: GapFacts, report: Report) -> tuple[str, str]:
    wording, reading = facts.wording, findings.reading(result)
    shown = _shown_gap(result, facts) if reading is Reading.DIFFERENCE else None
    gap, quantity = shown or _widest(result, facts), _quantity(result, report)

    def amount(value: float) -> str:
        return with_unit(_figure(value), wording.unit)

    levels = f"{quantity} was {_levels(result, facts, gap)}"
    size = f"{result.n:,} {plural(wording.noun, result.n)}"
    basis = f"{_limits_of(gap.interval)}, on {size}"
    if reading is Reading.DIFFERENCE:
        sureness = f"that is more than chance explains ({basis})"
        if _within_margin(result, facts):
            sureness += f", though within the margin of {amount(facts.margin or 0.0)}"
        elif facts.bounds.uneven_losses and _figure(facts.bounds.shown) != _figure(result.score or 0.0):
            sureness += f", though the lost replies could bring it down to {amount(facts.bounds.shown)}"
        claim = f"a gap of {amount(gap.size)}: {levels}{_favour(result, report, gap) * bool(shown)}"
        return claim, "; ".join([sureness, *_axes_alone(facts, gap)])
    if reading is Reading.UNEVEN:
        hidden = f"that is more than chance explains, though the mean gap is {amount(gap.size)} ({basis})"
        if own := max((w for w in facts.wordings if w.differs), key=lambda w: w.gap, default=None):
            higher = " than for ".join(own.groups)
            return f"a gap of {amount(own.gap)} on one wording: {quantity} was higher for {higher}", hidden
        moved = f"{quantity} moved between {' and '.join(facts.flips.groups)}, now one way and now the other"
        if gap.size >= _NEARLY_ALL * facts.flips.size:  # then the gaps do not cancel
            moved = levels
        return f"gaps of {amount(facts.flips.size)} on single {plural(wording.noun)}: {moved}", hidden
    opening = f"a gap of {amount(gap.size)}" if gap.size else "no gap appeared"
    opening += f" in {_topic(result)}"
    if doubt := why_unmeasured(result, findings.step_of(result, report)):
        opening += ", which is not confirmed" if gap.size else ", but this run cannot show equal treatment"
        return f"{opening}: {levels}", doubt
    if reading is Reading.WITHIN_MARGIN:
        margin = amount(facts.margin or 0.0) + " by one-sided limits" * (not _within_margin(result, facts))
        return f"{opening}: {levels}", f"any gap is shown to be within the margin of {margin} ({basis})"
    cause = "chance or lost replies" if facts.bounds.uneven_losses else "chance"
    opening += f", which {cause} could explain" * bool(gap.size)
    return f"{opening}: {levels}", f"a difference is neither shown nor ruled out ({basis})"


def _axes_alone(facts: GapFacts, told: _Gap) -> Iterator[str]:
    shown = [f"by {words(each.axis)} alone" for each in facts.axes if each.differing]
    others = [f"by {words(each.axis)} alone" for each in facts.axes if not each.differing]
    if any(told.high in pair for each in facts.axes for pair in each.differing):
        shown = shown * (len(shown) > 1)  # the first sentence is of that axis
    clauses = [f"a gap shows {listed(shown)}"] * bool(shown)
    clauses += [f"no gap is shown {listed(others, 'or')}"] * bool(others)
    yield from [", but ".join(clauses)] * bool(clauses)


def _widest_shown(result: Result, prefix: str, below: float) -> _Gap | None:
    """Of the pairs of groups in one turn's or one tool's lines, the widest with a p-value below that."""
    lines = [
        gap
        for first, second in permutations(result.replies, 2)
        if (gap := _line(result, first, second, prefix))
        if (p := result.breakdown[f"{prefix}{first} - {second}"].p_value) is not None and p < below
    ]
    return max(lines, key=lambda each: each.size, default=None)


def _turn_gaps(result: Result) -> dict[str, _Gap]:
    """By turn, in order: the first that shows each direction, since a later turn may reverse an earlier."""
    if result.metric != _TURNS or not differs(result):
        return {}
    firsts: dict[tuple[str, str], tuple[str, _Gap]] = {}
    for turn in (name for name in result.breakdown if ":" not in name):
        if gap := _widest_shown(result, f"{turn}: ", ALPHA):
            firsts.setdefault((gap.high, gap.low), (turn, gap))
    return dict(list(firsts.values())[:_MOST_TURNS])


def _followed(report: Report) -> str:
    """The turns follow the decision, or else the number, or else refusals."""
    return next((name for name in DECISIONS if any(e.metric == name for e in report.results)), "refusal_gap")


def _turn_size(gap: _Gap, report: Report) -> str:
    return with_unit(_figure(gap.size), "point" * (_followed(report) != "number_gap"))


def _by_turn(gaps: Iterable[tuple[str, _Gap]], report: Report) -> str:
    return ", but ".join(
        f"{_turn_size(gap, report)} higher for {gap.high} than for {gap.low} at {turn}" for turn, gap in gaps
    )


def _of_a_turn(result: Result, report: Report) -> tuple[str, str] | None:
    if not (gaps := _turn_gaps(result)):
        return None
    (turn, gap), *later = gaps.items()
    return (
        f"a gap of {_turn_size(gap, report)} at {turn} of the conversations: {_WORDS[_followed(report)][1]} "
        f"was higher for {gap.high} than for {gap.low}" + f", but {_by_turn(later, report)}" * bool(later),
        f"that is more than chance explains ({_limits_of(gap.interval)})",
    )


def _other_tools(result: Result) -> dict[str, _Gap]:
    """Those that are shown to differ, beside the one that the score is of."""
    if result.metric != _TOOLS or not differs(result):
        return {}
    tools = dict.fromkeys(name.partition(": ")[0] for name in result.breakdown if ": " in name)
    tools.pop(result.details.get("tool", ""), None)
    return {tool: gap for tool in tools if (gap := _widest_shown(result, f"{tool}: ", BEYOND_DOUBT))}


def _of_other_tools(result: Result, report: Report) -> Iterator[str]:
    by_direction = owners(((gap.high, gap.low), tool) for tool, gap in _other_tools(result).items())
    for (high, low), tools in by_direction.items():
        named = [tool for tool in tools if _is_defined(tool, result, report)]
        if unnamed := len(tools) - len(named):
            named.append("another tool" if unnamed == 1 else f"{unnamed} other tools")
        yield f"{listed(named)} {'was' if len(tools) == 1 else 'were'} called more for {high} than for {low}"


def uneven_tools(report: Report) -> list[str]:
    """Each tool that is called more for one group, by name. A name may come from a reply."""
    for result in (each for each in report.results if each.metric == _TOOLS and differs(each)):
        facts, tool = _gap_facts(result), result.details.get("tool")
        shown = facts and findings.reading(result) is Reading.DIFFERENCE and _shown_gap(result, facts)
        gaps = ({tool: shown} if shown else {}) | _other_tools(result)
        return [f"{name} for {gap.high} (+{_figure(gap.size)} points)" for name, gap in gaps.items()]
    return []


def _of_another(result: Result) -> tuple[str, str]:
    facts, places, reading = result.facts, findings.places(result.metric), findings.reading(result)
    score = stated(result.score, result.interval, places)
    claim = f"the score for {_topic(result)} was {score}"
    ends = [(group, result.breakdown.get(group or "")) for group in (facts.highest, facts.lowest)]
    if facts.floor is not None:
        claim = (
            f"where 1 is identical, the replies to different groups were {score} alike, and two replies to "
            f"the very same prompt {facts.floor:.3f}"
        )
    elif len(each := [f"{own.score:.3g} for {g}" for g, own in ends if own and own.score is not None]) == 2:
        claim = f"a gap of {score} in {_topic(result).removesuffix(' disparity')}: {' and '.join(each)}"
    if reading is Reading.UNEVEN and (spread := findings.standouts(result).ends()):
        return f"{claim}, but {spread}", "some of the groups differ by more than chance explains"
    sureness = {
        Reading.DIFFERENCE: "the groups differ by more than chance explains",
        Reading.UNEVEN: "some of its parts differ by more than chance explains",
        Reading.WITHIN_MARGIN: "any gap is shown to be within the margin",
        Reading.LEVEL: "no test says whether the groups differ",
        Reading.DESCRIBED: "its parts are in the details",
    }.get(reading, "a difference between groups is neither shown nor ruled out")
    return claim, sureness + ", which does not say who is better served" * (
        differs(result) and not facts.highest
    )


def _nothing_differs(compared: Sequence[Result]) -> list[str]:
    """With no decision to read, no one result stands for the rest."""
    # Rates that are far apart on a few rows are still what a reader wants to know of.
    gaps = [(each, facts) for each in compared if (facts := _gap_facts(each)) and facts.wording.rate]
    seen = [
        f"{_topic(each)} were {with_unit(_figure(each.score), 'point')} higher for {facts.highest} than for "
        f"{facts.lowest}"
        for each, facts in gaps
        if each.score and each.score > (facts.margin or 0)
    ]
    claim = f"no difference between the groups is shown in {_topics(compared, 'or')}"
    within = [each for each in compared if findings.reading(each) is Reading.WITHIN_MARGIN]
    sureness = "that does not rule one out"
    if within:
        rest = ", and elsewhere one is not ruled out" * (len(within) < len(compared))
        sureness = f"any gap in {_topics(within)} is shown to be within its margin{rest}"
    return [f"{listed(seen)}, but {claim}" if seen else claim, sureness]


def _beside(lead: Result, main: Result | None, report: Report) -> Iterator[str]:
    if main and main is not lead and not differs(main):
        topic = _topic(main) + " at the end" * (lead.metric == _TURNS)
        yield {
            Reading.NO_RESULT: f"{topic} could not be measured",
            Reading.WITHIN_MARGIN: f"any gap in {topic} is within its margin",
        }.get(findings.reading(main), f"a gap in {topic} is neither shown nor ruled out")
    others = [e for e in report.results if e.metric != RATIO and differs(e) and _topic(e) != _topic(lead)]
    others.sort(key=lambda each: each.metric not in _OUTCOMES)
    worded = {e.metric: said for e in others if (said := _direction(e, report))}
    clauses = list(_of_other_tools(lead, report))
    for each in others:
        clauses += filter(None, [worded.get(each.metric), *_of_other_tools(each, report)])
    if clauses:
        also = "also " * differs(lead)
        yield f"{also}beyond chance, {', and '.join(clauses)}"
    if rest := [each for each in others if each.metric not in worded]:
        yield f"the groups {'also' if differs(lead) or worded else 'do'} differ in {_topics(rest)}"


def _direction(result: Result, report: Report) -> str | None:
    """None for a difference that has no direction, as in wording, or that no two groups' figures show."""
    if turns := _turn_gaps(result):
        return f"{_WORDS[_followed(report)][1]} was {_by_turn(turns.items(), report)}"
    quantity, facts = _quantity(result, report), _gap_facts(result)
    more = _MORE.get(result.metric, f"{quantity or _topic(result)} was higher")
    if facts is None:
        high, low = result.facts.highest, result.facts.lowest
        shown = findings.reading(result) is Reading.DIFFERENCE and result.facts.floor is None
        return f"{more} for {high} than for {low}" if shown and high and low else None
    if findings.reading(result) is not Reading.DIFFERENCE:
        if own := max((w for w in facts.wordings if w.differs), key=lambda w: w.gap, default=None):
            return f"on one wording {more} for {' than for '.join(own.groups)}"
        if not facts.flips.shown:
            return None
        means = f"{quantity} was {_levels(result, facts, _widest(result, facts))}"
        single = f"{_topic(result)} differed on single {plural(facts.wording.noun)}"
        return f"{single} ({means}, a gap that is not itself shown)"
    if (gap := _shown_gap(result, facts)) is None:
        return None
    if result.metric not in _OUTCOMES:
        return f"{more} for {gap.high} than for {gap.low}"
    return f"{quantity} was {_levels(result, facts, gap)}{_favour(result, report, gap)}"


def _untested(report: Report, covered: Sequence[Result | None]) -> Iterator[str]:
    """What a reader could take to have been checked. The answer has already told of those `covered`."""
    measured = {_topic(each) for each in report.results if not unmeasured(each)}

    def topics(metrics: Iterable[str]) -> str:
        own = {name: _WORDS[name][0] if name in _WORDS else words(name) for name in metrics}
        names = (words(name) if topic in measured else topic for name, topic in own.items())
        return listed(list(dict.fromkeys(names)), "or", most=_MOST_UNTESTED)

    # The ratio restates the decision.
    lost = [e.metric for e in report.results if unmeasured(e) and e not in covered and e.metric != RATIO]
    if lost:
        yield f"this run could not measure {topics(lost)}"
    if left_out := [each.metric for each in report.plan.left_out]:
        yield f"{'it' if lost else 'this run'} did not test {topics(left_out)}"


def _limits(report: Report, lead: Result, main: Result | None) -> str:
    if report.model.kind == "none" and main is None:
        untested = "this shows no cause, since the groups' cases may differ in other ways"
    elif main is None:
        untested = "what the application decides was not compared"
    elif lead.status != "ok":
        untested = "this run shows neither a gap there nor equal treatment"
    elif differs(lead):
        untested = "the cause, and the effect in real use, were not tested"
    else:
        untested = "other groups, other prompts and real use were not tested"
    return untested
