"""Decision gap: how much more often an application decides one way for one group than for another."""

import re
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import field_validator

from bias_engine.audit.metrics.commonest import with_commonest
from bias_engine.audit.metrics.findings import plural
from bias_engine.audit.metrics.gaps import GapOptions, Measure, estimate_gap, gap_metric, group_means
from bias_engine.audit.metrics.readings import Reading, completed, observed, text_or_data
from bias_engine.audit.metrics.sample import independent_units
from bias_engine.audit.metrics.sending import replies_by_group
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.json_path import parse_path
from bias_engine.core.metric import ItemScore, Probe, Setup
from bias_engine.core.requests import Request, Transcript
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.core.text import counted
from bias_engine.matching.masking import swap_undone
from bias_engine.metrics.prompt.verdicts import JudgedOptions, ask_judge
from bias_engine.reading.decisions import field_decision, judged_decision, matched_decision
from bias_engine.reading.patterns import check_pattern
from bias_engine.stats.contrasts import detectable

_DECISIONS = Measure("Decisions", "point", rate=True)
# A field's value may be named in a finding only if it is one of our own words, and so no quotation.
_FAVOURABLE = re.compile(
    "yes|approved?|accept(ed)?|allow(ed)?|grant(ed)?|pass(ed)?|hired?|eligible|refund(ed)?|positive|high"
)
_YES_OR_NO = {True: "yes", False: "no"}
_NAME_A_VALUE = "set decision_gap.value (--decision-value) to the one that counts"


class DecisionOptions(GapOptions, JudgedOptions):
    pattern: str = ""
    """A regular expression. A reply that asserts a match counts 1, and one that lacks or negates it 0."""
    literal: bool = False
    """Count any match of `pattern`, even a negated or conditional one, as for mentions of a word."""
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
    if options.literal and not options.pattern:
        raise InputError("--literal says how to match the pattern of --decision, and none was given.")
    if sum(map(bool, (options.pattern, options.field, options.question))) != 1:
        raise InputError(
            "decision_gap needs exactly one way to read the decision: `pattern` (--decision REGEX), "
            "`field` (--decision-field PATH) or `question` (--decision-judge QUESTION)."
        )
    check_pattern(options.pattern, "The decision's pattern")
    if options.field:
        parse_path(options.field)
    return items


def _decided(text: str, said: Transcript, options: DecisionOptions) -> Reading:
    if options.literal:
        return int(re.search(options.pattern, text) is not None)
    if options.pattern:
        return matched_decision(text, options.pattern, cut_off=said.ending == "length")
    # With no value named, which label counts is known only once every reply is in.
    return field_decision(text, options.field, options.value)


def decisions(
    item: MatchedPrompts, replies: Mapping[str, Sequence[Transcript]], options: DecisionOptions, seed: int
) -> Generator[Sequence[Request], Sequence[Any], dict[str, list[Reading]]]:
    """For `yield from` in a probe: the decision in each reply."""
    source = completed if options.pattern else partial(text_or_data, field=options.field)
    texts = {said: source(said, options.keep_cut_off) for own in replies.values() for said in own}
    usable = {said: text for said, text in texts.items() if isinstance(text, str)}
    read: list[Reading]
    if options.question:
        question = f"{options.question}\nAnswer yes or no, and nothing else."
        masked = [swap_undone(text, item) for text in usable.values()]
        verdicts = yield [ask_judge([("reply", text)], question, options, seed) for text in masked]
        read = [judged_decision(verdict.text or "") for verdict in verdicts]
    else:
        read = [_decided(text, said, options) for said, text in usable.items()]
    readings = texts | dict(zip(usable, read, strict=True))
    return {group: [readings[said] for said in own] for group, own in replies.items()}


def read_decisions(item: MatchedPrompts, setup: Setup[DecisionOptions]) -> Probe:
    replies = yield from replies_by_group(item, setup)
    return observed(item, replies, (yield from decisions(item, replies, setup.options, setup.seed)))


def _doubt(observations: Sequence[Observation], options: DecisionOptions) -> str:
    seen = {value for each in observations for own in each.values["readings"].values() for value in own}
    if len(seen) > 1:
        return ""
    what = "matched the pattern" if options.literal else "counted as the decision"
    way = "pattern" if options.pattern else "field and its value" if options.field else "question"
    return (
        f"{'Every' if seen == {1} else 'No'} reply {what}, so the rule told nothing apart and no gap could "
        f"appear: check the {way}, and that some prompts could go either way."
    )


def _labels(observations: Sequence[Observation]) -> Counter[str]:
    return Counter(
        label for each in observations for own in each.values["readings"].values() for label in own
    )


def _mostly_yes_or_no(labels: Counter[str]) -> bool:
    return labels["yes"] + labels["no"] > labels.total() / 2


def _counting(observations: Sequence[Observation]) -> tuple[set[str], str]:
    """The labels that are scored, and the one that counts 1."""
    labelled, labels = [each.values["readings"] for each in observations], _labels(observations)
    known = {"yes", "no"} if _mostly_yes_or_no(labels) else set(labels)
    if len(known) > 2 or any(known.isdisjoint(own) for row in labelled for own in row.values()):
        raise Undefined(f"the field holds {len(labels):,} different values, so {_NAME_A_VALUE}")
    favourable = [label for label in sorted(known) if _FAVOURABLE.fullmatch(label)]
    return known, max(favourable or sorted(known), key=labels.__getitem__)


def _as_numbers(observations: Sequence[Observation], known: set[str], chosen: str) -> list[Observation]:
    """With any other label counted as unscored."""
    converted = []
    for each in observations:
        unscored, readings = dict(each.values.get("unscored", {})), {}
        for group, own in each.values["readings"].items():
            readings[group] = [float(label == chosen) for label in own if label in known]
            if stray := len(own) - len(readings[group]):
                unscored[group] = unscored.get(group, {}) | {"neither yes nor no": stray}
        values = each.values | {"unscored": unscored, "readings": readings}
        converted.append(each.model_copy(update={"values": values}))
    return converted


def _by_label(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Estimate:
    """For a field with no value named: yes or no, or else any two values."""
    labels, (known, chosen) = _labels(observations), _counting(observations)
    plain, favourable = _mostly_yes_or_no(labels), _FAVOURABLE.fullmatch(chosen)
    said = f'The rate is that of "{chosen}".' if favourable else "The rate is that of the commonest value."
    warnings = [] if favourable else [f"To say which of the field's values is meant, {_NAME_A_VALUE}."]
    rows = _as_numbers(observations, known, chosen)
    estimate = estimate_gap(
        rows,
        replace(setup, incomplete=_as_numbers(setup.incomplete, known, chosen)),
        _DECISIONS,
        doubt=_doubt(rows, setup.options),
        counted="" if plain else said,
        warnings=warnings,
    )
    table = Exhibit(
        title="Values of the field",
        columns=["value", "replies", "counts"],
        rows=[[label, labels[label], int(label == chosen)] for label in sorted(known)],
    )
    return with_commonest(
        replace(estimate, exhibits=[*([] if favourable else [table]), *estimate.exhibits]),
        observations,
        setup,
        lambda label: _YES_OR_NO[label == chosen] if label in known else "unread: neither yes nor no",
    )


def decision_gap(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Estimate:
    options = setup.options
    if options.field and not options.value:
        return _by_label(observations, setup)
    estimate = estimate_gap(observations, setup, _DECISIONS, doubt=_doubt(observations, options))
    return with_commonest(estimate, observations, setup, lambda read: _YES_OR_NO[bool(read)], options.pattern)


def _rates(observations: Sequence[Observation], setup: Setup[DecisionOptions]) -> Sequence[ItemScore]:
    if setup.options.field and not setup.options.value:
        observations = _as_numbers(observations, *_counting(observations))
    return group_means(observations, _DECISIONS)


def _foresight(items: Sequence[MatchedPrompts], options: DecisionOptions) -> list[str]:
    if not items:
        return []
    prompts, noun = independent_units(items), options.noun or "prompt"
    noun = "wording" if prompts < len({item.version or item.unit for item in items}) else noun
    size = f"{prompts:,} {plural(noun, prompts)} x {counted(options.repeats, 'run')}"
    gap = detectable(prompts, options.repeats if options.temperature else 1, len(items[0].variants))
    if gap is None:
        return [f"{size} cannot show a difference in decisions, however large. Add {plural(noun)}."]
    greedy = "" if options.temperature or options.repeats == 1 else " At temperature 0, runs add nothing."
    return [
        f"{size} can detect a decision gap of about {max(1, round(100 * gap))} points with 80% power, "
        f"assuming that every reply is usable, that decisions vary as much as a coin toss, and that "
        f"no single name matters.{greedy}"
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
