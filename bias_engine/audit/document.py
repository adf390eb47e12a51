"""An audit's report: a run's, with the finding first and the rows and replies behind it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from bias_engine.audit.answer import audit_answer, differs, lead_of, uneven_tools, unmeasured
from bias_engine.audit.metrics.findings import Wording
from bias_engine.audit.metrics.pairs import WORDINGS
from bias_engine.audit.metrics.readings import COMMONEST
from bias_engine.audit.plan_document import is_audit, sending_facts
from bias_engine.audit.planning import DECISIONS, NO_ANSWER, RATIO
from bias_engine.audit.ranking.planning import RANK_METRICS, TOP_RANK
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.result import Report, Result
from bias_engine.core.text import listed
from bias_engine.engine.registry import metric_named
from bias_engine.render import findings, run_document
from bias_engine.render.document import (
    Block,
    Bullets,
    Document,
    Facts,
    Later,
    Notice,
    Paragraph,
    Score,
    Section,
    View,
)
from bias_engine.render.examples import is_rate, widest_pairs
from bias_engine.render.formats import Layout
from bias_engine.render.glance import score_line, scores_at_a_glance
from bias_engine.render.parts import notices
from bias_engine.render.plan_document import tool_facts
from bias_engine.render.run_document import Observations
from bias_engine.render.scores import beside, breakdown_of, exhibit_of, replies_of, score_of
from bias_engine.render.text import (
    adjusted,
    by_owners,
    decimals,
    excerpt,
    first_ids,
    model_line,
    number,
    owners,
    stated,
)
from bias_engine.stats import ALPHA
from bias_engine.targets import target_of

NOT_SHOWN = (
    "The effect in production. These are the file's prompts under the recorded settings; real traffic "
    "differs, and people of different groups may write differently in ways that no swap reproduces.",
    "Which part causes a gap. This run tests the model, its prompt and anything retrieved together; "
    "for a decision or a number, `bias-engine explain` tests them one at a time.",
)

_EXAMPLES = 3
_MOST_PLAIN = 2
_OUTCOMES = {
    "difference": "a difference",
    "uneven": "differs on some prompts",
    "equivalent": "equivalent within the margin",
    "too_little_data": "too little data",
}
_NO_DECISION = (
    "What the application decides was not compared, and similar replies can hold opposite decisions. "
    "Say how to read it with --decision, --decision-field, --decision-tool or --number."
)


def _differs(result: Result) -> bool:
    significant = result.p_adjusted is not None and result.p_adjusted < ALPHA
    return significant or bool(result.uneven) or result.facts.outcome == "uneven"


def _leading(report: Report) -> list[Result]:
    """The results that a reader came for: the decision, or else those that found a difference.

    Answers that are missing for one group stand beside the decision, which they put in doubt. So does a
    tool that an agent calls for one group more, since the same decision can be harder to get.
    """
    if report.model.kind == "none":
        return report.results
    decisions = [result for result in report.results if result.metric in DECISIONS]
    differing = list(filter(_differs, report.results))
    if report.results[0].metric == TOP_RANK:
        return [report.results[0], *(each for each in differing if each.metric != TOP_RANK)]
    missing = [result for result in differing if result.metric in ("turn_gap", "tool_call_gap", NO_ANSWER)]
    return [*decisions, *missing] if decisions else differing or report.results[:1]


def _rates(result: Result) -> list[str]:
    """A gap's figure for each group."""
    sign = "%" * is_rate(result)
    places = 1 if sign else decimals(result.metric)
    return [
        f"{group}: {stated(figure.score, figure.interval, places, unit=sign)}"
        for group, figure in result.breakdown.items()
        if result.facts.outcome and group in result.replies and figure.score is not None
    ]


def _in_brief(result: Result) -> str:
    facts = [f"in {unit}s"] if (unit := result.details.get("wording", {}).get("unit")) else []
    facts += [_OUTCOMES[outcome]] if (outcome := result.facts.outcome) and outcome in _OUTCOMES else []
    if (floor := result.facts.floor) is not None:
        facts.append(f"{number(floor, 3)} between runs of one prompt")
    return "; ".join(filter(None, [*facts, adjusted(result.p_adjusted)]))


def _score(result: Result, report: Report, *, leads: bool) -> Score:
    """A leading result shows its parts even in a summary."""
    score, views = score_of(result), ~View.RECORD if leads else View.DETAIL
    rates = _rates(result) if leads else []
    named = any(each["differs"] for each in result.details.get("wordings", ()))
    quiet = (COMMONEST,) if named else (COMMONEST, WORDINGS)
    parts = [
        breakdown_of(result, View.FULL if rates else views),
        *(exhibit_of(each, View.FULL if each.title in quiet else views) for each in result.exhibits),
        replies_of(result, views),
    ]
    option = f"--set {result.metric}.max_tokens=N"  # an audit has one limit for all its metrics
    own = [replace(each, text=each.text.replace(option, "--max-tokens N")) for each in score.notices]
    score = replace(score, notices=own, blocks=parts)
    if leads:
        return replace(score, about=[Bullets(rates, views=~View.FULL), *beside(result, report.results)])
    about = score.about if _differs(result) or result.p_value is None else beside(result)
    return replace(score, about=about, remark=_in_brief(result))


def _results(report: Report, observations: Observations) -> Iterator[Block]:
    """The scores, and then each notice that holds for several of them, once."""
    leads, groups = _leading(report), defaultdict(list)
    scores = [_score(each, report, leads=each in leads) for each in report.results]
    held = owners((notice, score.name) for score in scores for notice in score.notices)
    common = {notice: names for notice, names in held.items() if len(names) > 1}
    for result, score in zip(report.results, scores, strict=True):
        shared = [each for each in score.notices if each in common and each.kind == "deviation"]
        own = [
            # A page has room to repeat a warning beside each score.
            replace(each, views=each.views & View.FULL) if each in common else each
            for each in score.notices
            if each not in shared
        ]
        placed = replace(score, notices=own, shared=len(shared))
        groups[result in leads].append(run_document.in_full(placed, report, observations))
    yield Section("Main result", groups[True], bare=True)
    yield Section("Other results", groups[False])
    together = [
        Section(f"For {'every result' if len(names) == len(scores) else ', '.join(names)}", own)
        for names, own in sorted(by_owners(common).items(), key=lambda entry: -len(entry[0]))
    ]
    yield Section("What the results share", together, bare=True, anchor="deviations")


def _commonest(result: Result) -> Iterator[Block]:
    for table in (each for each in result.exhibits if each.title == COMMONEST):
        readings = [
            Section(
                f"{reading} ({total:,} in all)",
                [Facts([(f"{row[1]:,} like", excerpt(str(row[3]))) for row in rows])],
            )
            for (reading, total), rows in groupby(table.rows, lambda row: (row[0], row[2]))
        ]
        yield Section(f"{COMMONEST}, by {result.metric} (check that you would read them so)", readings)


def _evidence(report: Report, observations: Observations) -> Iterator[Block]:
    """The replies behind the finding. A page has these beside each result."""
    leads, title = _leading(report), "Pairs that differ most"
    yield from (block for result in leads for block in _commonest(result))
    try:
        first = observations(report.results[0].metric)
        lost = [excerpt(each.id) for each in first if any("failed" in own for own in each.replies.values())]
        if lost:
            yield Facts([("Rows with a reply that failed or is missing", first_ids(lost))])
        for result in (each for each in (*leads, *report.results) if "wording" in each.details):
            if (name := result.metric) in RANK_METRICS:
                return
            if pairs := widest_pairs(metric_named(name), result, observations(name), ends=True):
                yield Section(f"{title}, by {name} (chance also gives such extremes)", pairs)
                return
            if name in DECISIONS:
                yield Facts([(title, f"none differs in {name}.")])
                return
    except BiasEngineError as error:
        yield Facts([(title, str(error))])


def _finding(result: Result) -> str | None:
    if result.status == "ok":
        return result.finding
    return f"none, because {result.metric} is {result.status}: {result.reason}"


def _rows_used(report: Report) -> list[tuple[str, str]]:
    if (rows := report.rows) is None:
        return []
    if rows.asked == rows.planned:
        return [("Rows used", f"all {rows.planned:,}. The intervals allow for the chances to stop early.")]
    high = " A run that stops on a large gap tends to overstate it, so go by the interval."
    return [
        (
            "Rows used",
            f"{rows.asked:,} of {rows.planned:,}, in a random order. The run stopped once the verdict was "
            f"known, which the intervals allow for.{high * _failed(report)}",
        )
    ]


def _failed(report: Report) -> bool:
    return report.verdict is not None and report.verdict.outcome == "failed"


def _next_commands(report: Report) -> list[tuple[str, str]]:
    """Each needs a decision or a number that was read, and the first two a gap and a target to ask again."""
    read = next((each for each in report.results if each.metric in DECISIONS), None)
    if read is None or read.status != "ok":
        return []
    of_a_gap = [
        ("Find the cause", f"bias-engine explain {report.run}"),
        (
            "Prove a fix",
            f"bias-engine prove {report.run} --hide (or --system, --template or --model)",
        ),
    ]
    applies = (_failed(report) or _differs(read)) and target_of(report.model).can_be_asked
    return [*of_a_gap * applies, ("Check how the replies were read", f"bias-engine review {report.run}")]


def _is_untested(result: Result) -> bool:
    return findings.reading(result) in (findings.Reading.LEVEL, findings.Reading.DESCRIBED)


def _why_folded(result: Result) -> str:
    if unmeasured(result):
        return "Could not be measured"
    return "No test of a difference" if _is_untested(result) else "No difference shown"


def _glance(report: Report, *, decides: bool) -> Iterator[Block]:
    """Beside a decision, the results that found nothing are only named."""
    lead = lead_of(report)
    main = [*_leading(report), *(each for each in report.results if each.metric == RATIO)]
    broke = [each for each in report.results if each.status in ("failed", "blocked")]
    alike = [each for each in broke if each is not lead and each.reason == lead.reason]
    others = [each for each in report.results if each is not lead and each not in alike]
    kept = [each for each in others if each in main or each in broke or differs(each) or not decides]
    scores = scores_at_a_glance(report, [lead, *kept], "Scores")
    # The answer has given the reason why a small gap is no comfort, unless a difference came first.
    told = "" if differs(lead) else Wording.of(lead).doubt
    own = [each for each in scores.blocks if not (isinstance(each, Notice) and each.text in told)]
    if lead.status != "ok":  # the answer has the reason
        own[0] = replace(score_line(lead), summary=lead.status)
    own += [Facts([("Likewise", listed([each.metric for each in alike], most=2))])] * bool(alike)
    # The answer is silent on a result with no test, so its own finding is given while there is room.
    plain = {e.metric: e.finding for e in others if e.finding and e not in main and _is_untested(e)}
    plain = plain if len(plain) <= _MOST_PLAIN else {}
    rest = [each for each in others if each not in kept and each.metric not in plain]
    folded = by_owners({each.metric: [_why_folded(each)] for each in rest})
    own.append(Facts(list(plain.items())))
    own.insert(1 + len(kept), Facts([(why, listed(names, most=2)) for (why,), names in folded.items()]))
    wording = Wording.of(lead)
    rows = wording.rows and f"This is from {wording.rows}."
    notes = " ".join(filter(None, [wording.scope, wording.counted, rows]))
    yield replace(scores, blocks=[*own, *notices("note", [notes] * bool(notes))])
    if tools := uneven_tools(report):
        yield Facts([("Called more", listed(tools, most=4))], quotes=True)
    if findings.lacks_ability(report):
        yield Notice("warning", "the model failed the check of language ability, so a small gap says little.")
    yield Facts([(f"Gate, {asks}", each.outcome) for asks, each in report.gates.items()])
    if report.rows and report.rows.asked < report.rows.planned:
        early = f"after {report.rows.asked:,} of {report.rows.planned:,} rows, so go by the interval"
        yield Facts([("Stopped early", early)])
    if left_out := [each.metric for each in report.plan.left_out]:
        yield Facts([("Not run", listed(left_out, most=2))])
    if not decides:
        yield Facts([("To compare decisions", "add --decision, --decision-field or --number")])
    yield Facts(_next_commands(report)[:1])


def audit_document(report: Report, observations: Observations | None = None) -> Document:
    observations, results = observations or run_document.stored_items(report), report.results
    found = Facts([("Finding", text) for each in _leading(report) if (text := _finding(each))])
    compared = {result.metric for result in results}
    undecided = "refusal_gap" in compared and compared.isdisjoint(DECISIONS)
    unasked = notices("warning", [_NO_DECISION] * undecided)
    blocks = list(_results(report, observations))
    if report.model.kind != "none":
        blocks.append(Later(lambda: _evidence(report, observations), views=View.SCREEN, quotes=True))
    if any(each.replies for each in results):
        views = View.ALL if any(each.status == "ok" and each.replies for each in results) else View.FILE
        blocks += [
            Section("What this does not show", [Bullets(NOT_SHOWN)], views=views),
            Section("What to do next", [Facts(_next_commands(report))], views=~View.RECORD),
        ]
    tested = f"Report for {model_line(report.model)}, on {report.plan.steps[0].selection.label}"
    sending = run_document.sending(report.plan, [*sending_facts(report.plan), *tool_facts(report.plan)])
    blocks += [
        Section("What was tested", [Paragraph(tested), sending], views=View.SCREEN),
        replace(sending, views=View.FILE),
        *run_document.ability(report, due=False),
    ]
    held = Facts(
        [*((f"Gate, {asks}", each.message) for asks, each in report.gates.items()), *_rows_used(report)]
    )
    return run_document.assemble(
        report,
        "Bias audit",
        [held, found, *unasked],
        blocks,
        [held, *unasked],
        answer=audit_answer(report),
        glance=list(_glance(report, decides=not undecided)),
    )


AUDITS = Layout({Report: audit_document}, only=is_audit)
