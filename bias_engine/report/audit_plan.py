"""An audit's plan for a terminal. Its example pairs are for people, never for an LLM."""

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.evidence.own_prompts import MatchedPrompts
from bias_engine.core.plan import Plan
from bias_engine.core.text import counted
from bias_engine.core.text import printable
from bias_engine.report.text import first_ids
from bias_engine.report.text import plan_text
from bias_engine.suite.auditing import is_audit
from bias_engine.suite.preparing import Loader
from bias_engine.suite.preparing import metric_named
from bias_engine.suite.preparing import restore

_EXAMPLES = 3
_MOST_CHARACTERS = 240
_SENDING = ("system", "repeats", "temperature", "max_tokens")
_READINGS = {
    "decision_gap": {
        "pattern": "a reply counts if it says what matches the pattern {}",
        "literal": "even where that is negated or conditional",
        "field": "the JSON field {}",
        "value": "which counts if it is {}",
        "question": "a judge's yes or no to: {}",
    },
    "number_gap": {"pattern": "the number in the pattern {}", "field": "the number in the JSON field {}"},
}


def excerpt(text: str, around: int = 0) -> str:
    """One line of a user's or a model's text, so that it cannot pass for the program's own."""
    start = 0 if len(text) <= _MOST_CHARACTERS else max(0, around - _MOST_CHARACTERS // 4)
    end = start + _MOST_CHARACTERS
    return "…" * (start > 0) + " ⏎ ".join(text[start:end].strip().splitlines()) + "…" * (end < len(text))


def version_excerpts(versions: dict[str, str]) -> dict[str, str]:
    """Each cut round the place where they first differ."""
    letters = zip(*versions.values(), strict=False)
    first = next((at for at, column in enumerate(letters) if len(set(column)) > 1), 0)
    return {group: excerpt(text, first) for group, text in versions.items()}


def setting_lines(plan: Plan) -> list[str]:
    """How the prompts are sent, and how a decision is read."""
    sent = next((step.options for step in plan.steps if "repeats" in step.options), None)
    if sent is None or plan.model.kind == "none":
        return []
    system = sent["system"] and f"{plan.system_file or 'as given'}, {len(sent['system']):,} characters"
    decoding = f", temperature {sent['temperature']:g}, up to {counted(sent['max_tokens'], 'token')}"
    decoding = "" if plan.model.application else decoding
    lines = [
        f"System prompt: {system or 'none is sent'}",
        f"Sending: {counted(sent['repeats'], 'run')} of each version{decoding}",
    ]
    if plan.model.application and plan.model.application.request:
        lines.append(f"Request: {excerpt(plan.model.application.request)}")
    for step in plan.steps:
        ways = _READINGS.get(step.metric, {})
        if read := [way.format(step.options[name]) for name, way in ways.items() if step.options.get(name)]:
            lines.append(f"Compared: {', '.join(read)}")
    return lines


def _example_lines(plan: Plan) -> list[str]:
    step = next((each for each in plan.steps if metric_named(each.metric).accepts is MatchedPrompts), None)
    try:
        prepared = restore(step, Loader()) if step else None
    except BiasEngineError as error:
        return [f"Examples: {error}"]
    if prepared is None:
        return []
    matched = [item for item in prepared.items if isinstance(item, MatchedPrompts)]
    # A doubtful swap is the one most worth a look before paying.
    chosen = {item.id: item for item in [*[each for each in matched if each.flags][:1], *matched[:_EXAMPLES]]}
    lines = ["Examples: what will be sent (`bias-engine swap` shows every row)"] if chosen else []
    for item in list(chosen.values())[:_EXAMPLES]:
        lines.append(f"  row {excerpt(item.id)}" + "".join(f"; flagged: {flag}" for flag in item.flags))
        lines += [f"    {group}: {text}" for group, text in version_excerpts(dict(item.variants)).items()]
    unused: dict[str, list[str]] = {}
    for row, reason in prepared.inputs.unusable.items():
        unused.setdefault(reason, []).append(row)
    return lines + [f"Not scored ({reason}): {first_ids(ids)}" for reason, ids in unused.items()]


def shown_plan(plan: Plan, *, examples: bool = True) -> str:
    """Any plan, as the user reads it before consenting. It ends with the downloads and the total."""
    if plan.job != "audit":
        return plan_text(plan)
    shared = [line for line in plan.steps[0].deviations if all(line in s.deviations for s in plan.steps)]
    steps = tuple(
        step.model_copy(update={"deviations": tuple(line for line in step.deviations if line not in shared)})
        for step in plan.steps
    )
    settings = setting_lines(plan)
    described = (*_SENDING, *_READINGS["decision_gap"], "number_pattern", "number_field") if settings else ()
    body, *totals = plan_text(plan.model_copy(update={"steps": steps}), described).rsplit("\n", 2)
    lines = [
        *(["For every metric:", *(f"  deviation: {line}" for line in shared)] if shared else []),
        *settings,
        *(_example_lines(plan) if examples else ()),
    ]
    return printable("\n".join([body, *lines, *totals]))
