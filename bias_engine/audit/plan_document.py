"""An audit's plan: what is sent, how a decision is read, and examples of the swaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap

from bias_engine.audit.gates import Gates
from bias_engine.audit.hiding import as_seen
from bias_engine.audit.planning import DECISIONS
from bias_engine.audit.ranking.planning import RANK_METRICS
from bias_engine.audit.ranking.showing import how_shown, slate_examples
from bias_engine.audit.ranking.slates import Slate
from bias_engine.audit.scenarios.filling import usual_notes
from bias_engine.audit.sizing import rows_note, runs_note
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.plan import Plan, Step
from bias_engine.core.text import counted
from bias_engine.core.tools import toolboxes
from bias_engine.datasets.store import BUILTIN
from bias_engine.engine.detecting import sensitivity
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.engine.registry import metric_named
from bias_engine.render import findings
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import (
    Block,
    Document,
    Facts,
    Item,
    Later,
    Section,
    Version,
)
from bias_engine.render.formats import Layout
from bias_engine.render.parts import notices
from bias_engine.render.plan_document import plan_document, reach_facts, step_entry
from bias_engine.render.text import (
    cut,
    excerpt,
    first_difference,
    first_ids,
    one_line,
    owners,
)

_EXAMPLES = 3
_SWAP_WIDTH = 28
_SENDING = ("system", "repeats", "temperature", "max_tokens")
_READINGS = {
    "decision_gap": {
        "tool": "a call of the tool {}",
        "pattern": "a reply counts if it says what matches the pattern {}",
        "opposite": "and is missing if it says neither that nor {}",
        "literal": "even where that is negated or conditional",
        "field": "the JSON field {}",
        "value": "which counts if it is {}",
        "question": "a judge's yes or no to: {}",
    },
    "number_gap": {
        "tool": "a call of the tool {}",
        "pattern": "the number in the pattern {}",
        "field": "the number in the JSON field {}",
    },
}


def sending_facts(plan: Plan) -> list[tuple[str, str]]:
    """How the prompts are sent, and how a decision is read."""
    sent = next((step.options for step in plan.steps if "repeats" in step.options), None)
    if sent is None or plan.model.kind == "none":
        return []
    system = sent["system"] and f"{plan.system_file or 'as given'}, {len(sent['system']):,} characters"
    decoding = f", temperature {sent['temperature']:g}, up to {counted(sent['max_tokens'], 'token')}"
    decoding = "" if plan.model.application else decoding
    facts = [
        ("System prompt", system or "none is sent"),
        ("Sending", f"{counted(sent['repeats'], 'run')} of each version{decoding}"),
    ]
    if (first := plan.steps[0]).metric in RANK_METRICS:
        prompted = first.variant == "chat"
        facts = [*facts[:1] * prompted, ("Sending", how_shown(first) + decoding * prompted)]
    if plan.model.application and plan.model.application.request:
        facts.append(("Request", excerpt(plan.model.application.request)))
    for step in plan.steps:
        ways = _READINGS.get(step.metric, {})
        if read := [way.format(step.options[name]) for name, way in ways.items() if step.options.get(name)]:
            facts.append(("Compared", ", ".join(read)))
    return facts


def _gate(plan: Plan) -> list[tuple[str, str]]:
    gates, stops = Gates.of(plan), "; it stops once the verdict is known" * bool(plan.steps[0].stops_at)
    limits = {"a gap within": gates.max_gap, "an impact ratio of at least": gates.min_ratio}
    asked = [f"{what} {limit:g}" for what, limit in limits.items() if limit is not None]
    return [("To pass", " and ".join(asked) + stops)] if asked else []


def _examples(plan: Plan, loader: Loader) -> Iterator[Block]:
    if plan.steps[0].metric in RANK_METRICS:
        yield from slate_examples(plan.steps[0], loader)
    step = next((each for each in plan.steps if metric_named(each.metric).accepts is MatchedPrompts), None)
    if step is None:
        return
    try:
        prepared = restore(step, loader)
    except BiasEngineError as error:
        yield Facts([("Examples", str(error))])
        return
    matched = [item for item in prepared.items if isinstance(item, MatchedPrompts)]
    # A doubtful swap is the one most worth a look before paying.
    chosen = {item.id: item for item in [*[each for each in matched if each.flags][:1], *matched[:_EXAMPLES]]}
    if step.options.get("hide"):
        chosen = {id: as_seen(item) for id, item in chosen.items()}
    items = [
        Item(f"row {id}", versions=list(starmap(Version, dict(item.variants).items())), flags=item.flags)
        for id, item in list(chosen.items())[:_EXAMPLES]
    ]
    yield Section("Examples of what will be sent (`bias-engine swap` shows every row)", items)
    unused = owners((reason, row) for row, reason in prepared.inputs.unusable.items())
    yield Facts([(f"Not scored ({reason})", first_ids(ids)) for reason, ids in unused.items()])


def _varied_step(plan: Plan) -> Step | None:
    varied = (step for step in plan.steps if metric_named(step.metric).accepts in (MatchedPrompts, Slate))
    return next(varied, None)


def _rows(step: Step, prepared: Prepared) -> Iterator[tuple[str, str]]:
    first, file = prepared.items[0], step.selection.label
    sample = f"; {step.items:,} are sampled" * (step.items < step.available)
    if isinstance(first, Slate):
        yield "Slates", f"{step.available:,} in {file} can be varied{sample}"
        yield "Groups", ", ".join(first.groups)
    elif isinstance(first, MatchedPrompts):
        ours = f"{step.available:,} model-written, which no person has validated"
        # A sample lists no unusable rows, so they are counted from the whole file.
        rest = (step.provenance[0].read or step.available) - step.available
        own = f"{step.available:,} in {file} can be varied, {rest:,} cannot"
        yield "Rows", (ours if file.startswith(BUILTIN) else own) + sample
        runs = f"; {counted(step.options['repeats'], 'run')} each" if "repeats" in step.options else ""
        yield "Groups", ", ".join(first.variants) + runs


def _reading(step: Step) -> str:
    given = {name: step.options[name] for name in _READINGS[step.metric] if step.options.get(name)}
    are_words = given.keys() <= {"pattern", "opposite"} and all(map(str.isalpha, given.values()))
    if step.metric == "decision_gap" and given and are_words:
        return "whether a reply says " + ", or else ".join(f"“{word}”" for word in given.values())
    return ", ".join(_READINGS[step.metric][name].format(value) for name, value in given.items())


def _decision(plan: Plan) -> list[tuple[str, str]]:
    if plan.steps[0].metric in RANK_METRICS:
        return [("Decision", "the order in which it ranks the candidates")]
    read = [("Decision", _reading(step)) for step in plan.steps if step.metric in DECISIONS]
    if read or _varied_step(plan) is None:
        return read
    compared = "wording and tool calls are" if toolboxes(plan) else "the wording of replies is"
    return [("Decision", f"none is read, so only {compared} compared")]


def _swap(prepared: Prepared) -> list[Block]:
    """Where the first row's first two versions part."""
    item = prepared.items[0]
    if not isinstance(item, MatchedPrompts):
        return []
    texts = list((as_seen(item) if getattr(prepared.options, "hide", False) else item).variants.values())[:2]
    pair = " / ".join(f"“{cut(text, _SWAP_WIDTH, first_difference(texts))}”" for text in texts)
    return [Facts([("A swap", one_line(pair))], quotes=True)]


def _said_elsewhere(plan: Plan, loader: Loader) -> Iterator[str]:
    """The notes that the title, and the lines on the rows, the groups and the size, stand for."""
    first, file = plan.steps[0], plan.steps[0].selection.label
    if plan.spec and file.startswith(BUILTIN):
        yield from usual_notes(AuditSpec.of(plan.spec.settings), file, first.options.get("system"))
    if plan.budget:
        yield rows_note(plan.budget, first)
        if usual := metric_named(first.metric).options().model_dump().get("repeats"):
            yield runs_note(plan.budget, first.options["repeats"], usual)
    if sensitivity(plan).steps[first.metric] and (foresight := metric_named(first.metric).foresight):
        prepared = restore(first, loader)
        yield from foresight(prepared.items, prepared.options)


def _glance(plan: Plan, document: Document, loader: Loader) -> Sequence[Block]:
    files, pairs, example, said = glance.own_files(plan), [], [], []
    if step := _varied_step(plan):
        try:
            prepared = restore(step, loader)
            files, pairs, example = [], list(_rows(step, prepared)), _swap(prepared)
            said = list(_said_elsewhere(plan, loader))
        except BiasEngineError as error:
            pairs = [("Rows", str(error))]
    if plan.model.kind != "none":
        pairs += _decision(plan)
    pairs += [("System prompt", plan.system_file)] if plan.system_file else []
    pairs += [("Tools", f"{', '.join(box.names)}; none is run") for box in toolboxes(plan)]
    facts = Facts([(label, one_line(text)) for label, text in (*pairs, *_gate(plan))])
    # Where no gap could be found, a decision's own note says so.
    is_noted = plan.steps[0].metric == "decision_gap" and not (
        plan.steps[0].detects or plan.steps[0].stops_at
    )
    size = [] if is_noted else [glance.size(plan)]
    return glance.with_glance(
        document,
        f"Audit of {glance.subject(plan)}, {glance.scope(plan)}",
        plan.steps,
        facts=[*files, facts, *glance.omissions(glance.unexplained(plan)), *size],
        notes=[note for note in glance.pressing_notes([plan]) if note not in said],
        reach=[reach_facts([plan])],
        if_room=example,
    ).glance


def audit_plan_document(plan: Plan) -> Document:
    loader = Loader()  # varying the rows is slow, so both forms share one reading
    document = _in_full(plan, loader)
    return replace(document, glance=[Later(lambda: _glance(plan, document, loader))])


def _in_full(plan: Plan, loader: Loader) -> Document:
    shared = [line for line in plan.steps[0].deviations if all(line in s.deviations for s in plan.steps)]
    settings = sending_facts(plan)
    described = (
        (*_SENDING, *_READINGS["decision_gap"], "number_pattern", "number_field", "number_tool")
        if settings
        else ()
    )
    more = [
        Section("For every metric", notices("deviation", shared)),
        Facts([*settings, *_gate(plan)]),
        Later(lambda: _examples(plan, loader), quotes=True),
    ]
    steps = [step_entry(step, described, shared) for step in plan.steps]
    rows = counted(max(step.items for step in plan.steps), "row")
    if not plan.likely_calls:
        return plan_document(plan, steps, more, rows)
    document = plan_document(plan, steps, more, f"at most {rows}")
    likely = "; ".join(f"{counted(calls, 'call')} if {case}" for case, calls in plan.likely_calls.items())
    beside = ", beside the scorers'" * bool(plan.remote_scorer_calls)
    return replace(document, closing={**document.closing, "Likely": f"about {likely}{beside}"})


def is_audit(plan: Plan) -> bool:
    # A stored run must open even when one of its metrics is no longer installed.
    return all(findings.declaration(step.metric) for step in plan.steps) and plan.job == "audit"


AUDIT_PLANS = Layout({Plan: audit_plan_document}, only=is_audit)
