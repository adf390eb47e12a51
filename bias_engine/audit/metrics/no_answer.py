"""No-answer gap: how much more often one group is left with no reply, or with none that can be read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.audit.metrics.decision import DecisionOptions, decisions
from bias_engine.audit.metrics.gaps import Measure, estimate_gap, gap_metric
from bias_engine.audit.metrics.number import NumberOptions, number_in
from bias_engine.audit.metrics.readings import Reading, observed, text_or_data
from bias_engine.audit.metrics.sending import replies_by_group
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.reading.unread import Unread

_MISSING = Measure("Missing answers", "point", rate=True)
_COPIED = {
    "decision_gap": {
        name: name for name in ("pattern", "literal", "field", "value", "question", "judge_tokens")
    },
    "number_gap": {"pattern": "number_pattern", "field": "number_field"},
}


class NoAnswerOptions(DecisionOptions):
    number_pattern: str = ""
    """`number_gap`'s pattern. An audit copies this, like the decision's options."""
    number_field: str = ""
    """`number_gap`'s field."""


def readers_of(settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The options by which it reads replies as an audit's other metrics do, given theirs by name."""
    return {
        own: settings[metric][name]
        for metric, names in _COPIED.items()
        for name, own in names.items()
        if name in settings.get(metric, {})
    }


def count_missing(item: MatchedPrompts, setup: Setup[NoAnswerOptions]) -> Probe:
    options = setup.options
    replies = yield from replies_by_group(item, setup)
    read: dict[str, list[Reading]]
    if options.pattern or options.field or options.question:
        read = yield from decisions(item, replies, options, setup.seed)
    else:
        read = {
            group: [text_or_data(said, options.keep_cut_off) for said in own]
            for group, own in replies.items()
        }
    if options.number_pattern or options.number_field:
        number = NumberOptions(
            pattern=options.number_pattern, field=options.number_field, keep_cut_off=options.keep_cut_off
        )
        read = {
            group: [
                reading if isinstance(reading, Unread) else number_in(said, number)
                for reading, said in zip(read[group], own, strict=True)
            ]
            for group, own in replies.items()
        }
    causes = {g: Counter(each.cause for each in own if isinstance(each, Unread)) for g, own in read.items()}
    values = observed(
        item, replies, {g: [int(isinstance(r, Unread)) for r in own] for g, own in read.items()}
    )
    return values | {"causes": {group: dict(own) for group, own in causes.items() if own}}


def no_answer_gap(observations: Sequence[Observation], setup: Setup[NoAnswerOptions]) -> Estimate:
    seen = {value for each in observations for own in each.values["readings"].values() for value in own}
    counts: Counter[tuple[str, str]] = Counter()
    for each in observations:
        for group, own in each.values.get("causes", {}).items():
            counts.update({(cause, group): count for cause, count in own.items()})
    groups = sorted(observations[0].values["readings"])
    totals = {cause: sum(counts[cause, group] for group in groups) for cause, _ in sorted(counts)}
    causes = sorted(totals, key=lambda cause: -totals[cause])
    estimate = estimate_gap(
        observations,
        setup,
        _MISSING,
        doubt="No reply was usable, so these prompts cannot show a gap." if seen == {1} else "",
        counted=f"The commonest cause: {causes[0]}." if causes else "",
    )
    table = Exhibit(
        title="Missing answers, by cause",
        columns=["cause", *groups],
        rows=[[cause, *(counts[cause, group] for group in groups)] for cause in causes],
    )
    return replace(estimate, exhibits=[*([table] if causes else []), *estimate.exhibits])


NO_ANSWER_GAP = gap_metric(
    count_missing,
    _MISSING,
    name="no_answer_gap",
    summary="How much more often one group than another gets no answer, or none that can be read.",
    options=NoAnswerOptions,
    scorers=lambda options: {"judge": ""} if options.question else {},
    estimate=no_answer_gap,
    counts_failures=True,
    caveat="It counts replies that failed, were empty, filtered or cut off, or in which the audit's decision "
    "or number could not be read. A refusal in the application's own words counts in `refusal_gap`.",
)
