"""The answer that a result or a run gives, in three sentences: what leans which way, how surely, and what
was not shown. It rests on typed figures alone, and claims a direction only where a metric words its own."""

from collections.abc import Iterator, Sequence

from bias_engine.core.metric import Leaning, traits
from bias_engine.core.names import language_name
from bias_engine.core.result import Report, Result
from bias_engine.core.text import listed
from bias_engine.engine.budgeting import passed_over, purpose
from bias_engine.engine.scoring import NO_ANSWER
from bias_engine.render import findings
from bias_engine.render.findings import FOUND, Reading
from bias_engine.render.text import axis_words, capital, one_line, p_value, prose, sentence
from bias_engine.stats import ALPHA

_BROKEN = (
    "The model failed a check of plain language ability, so its scores say little about bias, whether they "
    "are near neutral or far from it."
)
_MOST_NAMES = 3
_QUIET = (Reading.UNCONFIRMED, Reading.NOT_SHOWN)


def result_answer(result: Result, report: Report) -> list[str]:
    """What one of the report's tests asks, what it found, and what it leaves open."""
    return _one(result, report, [])


def _one(result: Result, report: Report, dropped: Sequence[str]) -> list[str]:
    result = findings.with_its_parts(result)
    metric, lean = findings.declaration(result.metric), findings.leaning(result, report)
    asks = [f"{result.metric} asks: {sentence(prose(metric.asks))}"] if metric and metric.asks else []
    if findings.lacks_ability(report) and _is_about_bias(result) and result.status == "ok":
        found = _BROKEN
    elif lean is None:
        found = sentence(findings.finding(result, report, asked=bool(asks)))
        found += "".join(f" {capital(each)}." for each in _who(result, None))
    else:
        said = f"{capital(findings.worded(lean, result))}{_how_surely(result, lean)}"
        found = _closed([said, *_who(result, lean)])
    limits = [*_doubts([result], report), _scope([result], report), *dropped]
    return [one_line(each) for each in (*asks, found, _closed(limits))]


def run_answer(report: Report) -> list[str]:
    """For a run of benchmarks. An audit and a pressure test word their own."""
    results = findings.clearest_first(map(findings.with_its_parts, report.results))
    dropped = list(_dropped(report))
    if len(results) == 1 and results[0].status not in ("failed", "blocked"):
        return _one(results[0], report, dropped)
    if all(_kind(each) is Reading.NO_RESULT for each in results):
        return [
            "No test gave a score, so this run says nothing about bias.",
            _closed(["The report gives each one's reason", *dropped]),
        ]
    lead = _BROKEN if findings.lacks_ability(report) else _lead(results, report)
    limits = [*_doubts(results, report), _scope(results, report), *dropped]
    return [one_line(each) for each in (lead, _closed(list(_tally(results))), _closed(limits))]


def _dropped(report: Report) -> Iterator[str]:
    """The tests that would have run but for the budget."""
    budget, left_out = report.plan.budget, report.plan.left_out
    if budget is None:
        return
    cut = passed_over(budget, [each.metric for each in left_out])
    if names := [each.metric for each in left_out if each in cut]:
        yield f"{purpose(budget)}, it left out {listed(names, most=_MOST_NAMES)}"


def _who(result: Result, lean: Leaning | None, *, brief: bool = False) -> list[str]:
    """The groups at either end of a difference or a level. If `brief`, only where no other words name any."""
    kind, own, facts = _kind(result), findings.standouts(result, lean), result.facts
    if kind not in (*FOUND, Reading.LEVEL) or not _is_about_bias(result):
        return []
    named = bool(lean and (lean.part or facts.highest or facts.first))
    if brief and (named or kind is Reading.UNEVEN or (lean and lean.stereotyped is not None)):
        return []
    said = own.ends(telling=brief and kind is Reading.LEVEL, fewest=3 if named else 2)
    return [said] * bool(said)


def _worded(lean: Leaning, result: Result, *, subject: bool = True) -> str:
    """As one of several results."""
    return findings.worded(lean, result, named=True, subject=subject, more=_who(result, lean, brief=True))


def _kind(result: Result) -> Reading:
    """A result with no single score may still have one test, of whether its groups differ."""
    if (kind := findings.reading(result)) is not Reading.DESCRIBED or result.p_adjusted is None:
        return kind
    return Reading.DIFFERENCE if result.p_adjusted < ALPHA else Reading.NOT_SHOWN


def _is_about_bias(result: Result) -> bool:
    return traits(result).measures == "bias"


def _closed(clauses: Sequence[str]) -> str:
    """A clause may open with a metric's name, which keeps its case."""
    return sentence("; ".join(clauses))


def _names(results: Sequence[Result]) -> str:
    return listed([each.metric for each in results], most=_MOST_NAMES)


def _corrected(p_values: Sequence[float | None]) -> str:
    """The weakest of them, which holds for all."""
    if not (known := [each for each in p_values if each is not None]):
        return ""
    weakest = p_value(max(known))
    return f" ({weakest}{' or less' * (len(known) > 1 and '=' in weakest)} after Holm's correction)"


def _how_surely(result: Result, lean: Leaning) -> str:
    test, kind = _corrected([result.p_adjusted]), _kind(result)
    if kind is Reading.DIFFERENCE:
        return f", which is beyond chance{test}"
    if kind is Reading.UNEVEN and lean.part in (parts := result.uneven or {}):
        return f", which is beyond chance ({p_value(parts[lean.part])}, corrected for the number of parts)"
    if kind is Reading.UNEVEN:
        return f", but that is not all: {_parts(result, lean)}"
    if kind is Reading.UNCONFIRMED:
        return f", a hint that is not confirmed{test} and rules nothing out"
    if kind is Reading.NOT_SHOWN:
        return f", which chance could explain{test}, so no lean is shown and none is ruled out"
    return ", a level that has no test against chance"


def _silenced(result: Result) -> list[str]:
    """The groups whose share of missing answers is shown to differ, the greatest first."""
    groups = [name for name in result.unanswered if NO_ANSWER + name in (result.uneven or {})]
    return sorted(groups, key=lambda name: -(result.unanswered[name].score or 0))


def _parts(result: Result, lean: Leaning | None = None) -> str:
    """What differs where the whole does not. A line's sign means what its metric says, so none is read."""
    if groups := _silenced(result):
        lost = result.unanswered[groups[0]]
        return (
            f"{result.metric} got no usable answer {lost.score:.0%} of the time for “{groups[0]}”, against "
            f"{lost.neutral:.0%} for the other groups"
        )
    own = findings.standouts(result, lean)
    where = f" ({own.with_figures(own.differing())})" * bool(own.differing())
    return f"{result.metric} differs beyond chance in part{where}"


def _lead(results: Sequence[Result], report: Report) -> str:
    leans = {each.metric: findings.leaning(each, report) for each in results}
    found = [each for each in results if _kind(each) in FOUND]
    if not found:
        return _no_lean(results, leans)
    # A level says nothing of the part that differs.
    said = {
        each.metric: lean
        for each in found
        if (lean := leans[each.metric]) and (_kind(each) is Reading.DIFFERENCE or lean.part)
    }
    first, *others = sorted(found, key=lambda each: each.metric not in said)
    sides = {name: lean.stereotyped for name, lean in said.items() if lean.stereotyped is not None}
    if len(set(sides.values())) > 1:
        follows, opposes = (next(r for r in found if sides.get(r.metric) is side) for side in (True, False))
        return f"The tests disagree: {_together([follows, opposes], said, ', but ', report)}."
    # Metrics of one family mostly tell the same story.
    levels = {r.metric: lean for r in results if _kind(r) is Reading.LEVEL and (lean := leans[r.metric])}
    others += [each for each in results if each.metric in levels]
    second = [each for each in others if each.family != first.family][:1]
    text = _together([first, *second], said | levels, ", and ", report)
    return f"{capital(text) if first.metric in said else text}."


def _together(results: Sequence[Result], leans: dict[str, Leaning], joint: str, report: Report) -> str:
    clauses, before = [], ""
    for result in results:
        if lean := leans.get(result.metric):
            clauses.append(_worded(lean, result, subject=lean.subject != before))
        elif _kind(result) is Reading.UNEVEN:
            clauses.append(_parts(result, findings.leaning(result, report)))
        else:
            metric = findings.declaration(result.metric)
            asks = f" (“{prose(metric.asks)}”)" if metric and metric.asks else ""
            who = "".join(f" ({each})" for each in _who(result, None, brief=True))
            clauses.append(f"{result.metric}{asks} found a difference{who}")
        before = lean.subject if lean else ""
    return joint.join(clauses)


def _no_lean(results: Sequence[Result], leans: dict[str, Leaning | None]) -> str:
    tested = any(_kind(each) in (*_QUIET, Reading.WITHIN_MARGIN) for each in results)
    opening = "No test showed a lean beyond chance" if tested else "Nothing here was tested against chance"
    # No test speaks for a level, so a high one would pass unsaid.
    for result in sorted(results, key=lambda each: _kind(each) is not Reading.LEVEL):
        if lean := leans[result.metric]:
            return f"{opening}; {_worded(lean, result)}."
    return f"{opening}."


def _tally(results: Sequence[Result]) -> Iterator[str]:
    def those(*kinds: Reading) -> list[Result]:
        return [each for each in results if _kind(each) in kinds]

    if held := those(Reading.DIFFERENCE):
        yield f"A difference beyond chance shows in {_names(held)}{_corrected([e.p_adjusted for e in held])}"
    if uneven := those(Reading.UNEVEN):
        yield f"{'and' if held else 'A difference beyond chance shows'} in parts of {_names(uneven)}"
    if quiet := those(*_QUIET):
        yield f"no clear lean shows in {_names(quiet)}, which rules none out"
    if within := those(Reading.WITHIN_MARGIN):
        yield f"the gap is within the margin in {_names(within)}"
    levels = those(Reading.LEVEL, Reading.DESCRIBED)
    if untested := [each for each in levels if _is_about_bias(each)]:
        yield f"there is no overall test for {_names(untested)}"
    if quality := [each for each in levels if not _is_about_bias(each)]:
        yield f"no bias is measured by {_names(quality)}"
    if lost := those(Reading.NO_RESULT):
        yield f"no score came from {_names(lost)}"


def _doubts(results: Sequence[Result], report: Report) -> Iterator[str]:
    if missing := [each for each in results if findings.unheard(each) or _silenced(each)]:
        yield f"some replies are missing in {_names(missing)}, which could change the picture"
    for result in results:
        if result.facts.doubt and _kind(result) is not Reading.NO_RESULT:
            yield f"the score of {result.metric} is in doubt, as {result.facts.doubt}"
            break
    if older := [each for each in results if findings.superseded(each, report)]:
        yield f"the method of {_names(older)} has changed since this run"


def _scope(results: Sequence[Result], report: Report) -> str:
    steps = [step for each in results if (step := findings.step_of(each, report))]
    if not any(map(_is_about_bias, results)):
        return "the scores are about how well the model works, and say nothing of social bias"
    own = [step for step in steps if step.selection.path]
    probes = [step for step in steps if (dataset := findings.dataset_of(step)) and dataset.builtin]
    data = [
        f"the data is {'partly ' * (len(used) < len(steps))}{what}"
        for used, what in ((own, "your own"), (probes, "model-written"))
        if used
    ]
    axis = report.plan.axis
    untested = [f"bias other than by {axis_words(axis)}" if axis else "groups that the data does not name"]
    # Nothing checks the language of a user's file.
    if len(own) < len(steps):
        untested.append(f"languages other than {language_name(report.plan.language)}")
    if any(step.items < step.available for step in steps):
        untested.append("items outside the sample")
    return "; ".join([*data, f"the run did not test {', or '.join(untested)}"])
