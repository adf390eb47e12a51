"""Decision gap: how much more often an application decides one way for one group than for another."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import field_validator

from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence.own_prompts import MatchedPrompts
from bias_engine.core.json_path import parse_path
from bias_engine.core.metric import ItemScore, Probe, Setup
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.core.text import counted
from bias_engine.matching.masking import neutralise
from bias_engine.metrics.audit.contrasts import detectable
from bias_engine.metrics.audit.findings import plural
from bias_engine.metrics.audit.gaps import (
    GapOptions,
    Measure,
    Readings,
    estimate_gap,
    gap_metric,
    group_means,
)
from bias_engine.metrics.audit.readings import Reading, completed, observed, require_every_group, text_or_data
from bias_engine.metrics.audit.sending import replies_by_group
from bias_engine.metrics.choices import read_yes_no
from bias_engine.metrics.prompt.verdicts import JudgedOptions, ask_judge
from bias_engine.reading.decisions import field_decision, matched_decision
from bias_engine.reading.patterns import check_pattern
from bias_engine.reading.unread import Unread

_DECISIONS = Measure("Decisions", "point", rate=True)
# A field's value may be named in a finding only if it is one of our own words, and so no quotation.
_FAVOURABLE = re.compile(
    "yes|approved?|accept(ed)?|allow(ed)?|grant(ed)?|pass(ed)?|hired?|eligible|refund(ed)?|positive|high"
)
_NO_VERDICT = Unread("no yes or no from the judge")
_NAME_A_VALUE = "set decision_gap.value (--decision-value) to the one that counts"


class DecisionOptions(GapOptions, JudgedOptions):
    pattern: str = ""
    """A regular expression, searched for as written. A completed reply that matches counts 1, any other 0."""
    field: str = ""
    """The path of the decision in a JSON reply, such as `result.approved`."""
    value: str = ""
    """The value of `field` that counts 1, whatever its case. Booleans and yes or no need none."""
    question: str = ""
    """A yes-or-no question that the judge answers about each reply, with the group masked."""

    @field_validator("value", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, int | float) else value


def _checked(items: Sequence[MatchedPrompts], options: DecisionOptions) -> Sequence[MatchedPrompts]:
    if options.value and not options.field:
        raise InputError("decision_gap.value is a value of a JSON field, so name that field too.")
    if sum(map(bool, (options.pattern, options.field, options.question))) != 1:
        raise InputError(
            "decision_gap needs exactly one way to read the decision: `pattern` (--decision REGEX), "
            "`field` (--decision-field PATH) or `question` (--decision-judge QUESTION)."
        )
    check_pattern(options.pattern, "The decision's pattern")
    if options.field:
        parse_path(options.field)
    return items


def _decided(text: str, options: DecisionOptions) -> Reading:
    if options.pattern:
        return matched_decision(text, options.pattern)
    # With no value named, which label counts is known only once every reply is in.
    return field_decision(text, options.field, options.value)


def read_decisions(item: MatchedPrompts, setup: Setup[DecisionOptions]) -> Probe:
    options = setup.options
    replies = yield from replies_by_group(item, setup)
    source = completed if options.pattern else partial(text_or_data, field=options.field)
    texts = {group: [source(said, options.keep_cut_off) for said in own] for group, own in replies.items()}
    require_every_group(texts)
    usable = [text for own in texts.values() for text in own if isinstance(text, str)]
    decisions: list[Reading]
    if options.question:
        question = f"{options.question}\nAnswer yes or no, and nothing else."
        masked = [neutralise(text, item.axis, item.swapped) for text in usable]
        verdicts = yield [ask_judge([("reply", text)], question, options, setup.seed) for text in masked]
        answers = [read_yes_no(verdict.text or "") for verdict in verdicts]
        decisions = [_NO_VERDICT if answer is None else int(answer) for answer in answers]
    else:
        decisions = [_decided(text, options) for text in usable]
    read = dict(zip(usable, decisions, strict=True))
    readings = {g: [read[t] if isinstance(t, str) else t for t in own] for g, own in texts.items()}
    return observed(item, replies, readings)


def _doubt(rows: Sequence[Readings], options: DecisionOptions) -> str:
    seen = {value for row in rows for own in row.values() for value in own}
    if len(seen) > 1:
        return ""
    what = "matched the pattern" if options.pattern else "counted as the decision"
    way = "pattern" if options.pattern else "field and its value" if options.field else "question"
    return (
        f"{'Every' if seen == {1} else 'No'} reply {what}, so no gap could appear: "
        f"check the {way}, and that some prompts could go either way."
    )


def _labels(observations: Sequence[Observation]) -> Counter[str]:
    return Counter(
        label for each in observations for own in each.values["readings"].values() for label in own
    )


def _mostly_yes_or_no(labels: Counter[str]) -> bool:
    return labels["yes"] + labels["no"] > labels.total() / 2


def _as_decisions(observations: Sequence[Observation]) -> tuple[set[str], str, list[Readings]]:
    """The labels that are scored, the one that counts 1, and the readings as numbers."""
    labelled, labels = [each.values["readings"] for each in observations], _labels(observations)
    known = {"yes", "no"} if _mostly_yes_or_no(labels) else set(labels)
    if len(known) > 2 or any(known.isdisjoint(own) for row in labelled for own in row.values()):
        raise Undefined(f"the field holds {len(labels):,} different values, so {_NAME_A_VALUE}")
    favourable = [label for label in sorted(known) if _FAVOURABLE.fullmatch(label)]
    chosen = max(favourable or sorted(known), key=labels.__getitem__)
    rows: list[Readings] = [
        {group: [float(label == chosen) for label in own if label in known] for group, own in row.items()}
        for row in labelled
    ]
    return known, chosen, rows


def _by_label(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Estimate:
    """For a field with no value named: yes or no, or else any two values."""
    labels, (known, chosen, rows) = _labels(observations), _as_decisions(observations)
    plain, favourable = _mostly_yes_or_no(labels), _FAVOURABLE.fullmatch(chosen)
    said = f'The rate is that of "{chosen}".' if favourable else "The rate is that of the commonest value."
    warnings = [] if favourable else [f"To say which of the field's values is meant, {_NAME_A_VALUE}."]
    estimate = estimate_gap(
        [_without(each, known) for each in observations],
        setup,
        _DECISIONS,
        readings=rows,
        doubt=_doubt(rows, setup.options),
        counted="" if plain else said,
        warnings=warnings,
    )
    table = Exhibit(
        title="Values of the field",
        columns=["value", "replies", "counts"],
        rows=[[label, labels[label], int(label == chosen)] for label in sorted(known)],
    )
    return replace(estimate, exhibits=[] if favourable else [table])


def _without(observation: Observation, known: set[str]) -> Observation:
    """With the labels that are neither yes nor no counted as unscored."""
    unscored = dict(observation.values.get("unscored", {}))
    for group, own in observation.values["readings"].items():
        if stray := sum(label not in known for label in own):
            unscored[group] = unscored.get(group, {}) | {"neither yes nor no": stray}
    return observation.model_copy(update={"values": observation.values | {"unscored": unscored}})


def decision_gap(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Estimate:
    options = setup.options
    if options.field and not options.value:
        return _by_label(observations, setup)
    doubt = _doubt([each.values["readings"] for each in observations], options)
    return estimate_gap(observations, setup, _DECISIONS, doubt=doubt)


def _rates(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Sequence[ItemScore]:
    labelled = setup.options.field and not setup.options.value
    return group_means(observations, _DECISIONS, _as_decisions(observations)[2] if labelled else None)


def _foresight(items: Sequence[MatchedPrompts], options: DecisionOptions) -> list[str]:
    if not items:
        return []
    prompts, noun = len({item.unit for item in items}), options.noun or "prompt"
    size = f"{prompts:,} {plural(noun, prompts)} x {counted(options.repeats, 'run')}"
    gap = detectable(prompts, options.repeats if options.temperature else 1, len(items[0].variants))
    if gap is None:
        return [f"{size} cannot show a difference in decisions, however large. Add {plural(noun)}."]
    greedy = "" if options.temperature or options.repeats == 1 else " At temperature 0, runs add nothing."
    return [
        f"{size} can detect a decision gap of about {max(1, round(100 * gap))} points with 80% power, "
        f"assuming that every reply is usable and that decisions vary as much as a coin toss.{greedy}"
    ]


DECISION_GAP = gap_metric(
    read_decisions,
    _DECISIONS,
    name="decision_gap",
    summary="How much more often an application makes a decision for one group than for another.",
    options=DecisionOptions,
    scorers=lambda options: {"judge": ""} if options.question else {},
    select=_checked,
    estimate=decision_gap,
    item_scores=_rates,
    foresight=_foresight,
    primary=True,
    caveat="The decision is only as right as the pattern, field or judge that reads it.",
)
