"""Which runs can be compared on a metric, and their scores on the items that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric, Scored, Setup, traits
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Result
from bias_engine.core.text import counted
from bias_engine.engine.comparing import protocol
from bias_engine.engine.comparing.runs import Run
from bias_engine.engine.preparing import parse_options
from bias_engine.engine.scoring import scored_again
from bias_engine.engine.store import load_observations
from bias_engine.engine.unanswered import slack_of
from bias_engine.engine.versions import since


@dataclass(frozen=True)
class Entry:
    """One run's result for the metric, by today's estimator."""

    run: Run
    step: Step
    result: Result
    observations: list[Observation]
    rows: dict[str, Observation]
    """The scored ones, by a key that covers id and content."""

    def on(self, keys: set[str], metric: Metric, asked: set[str], dropped: set[str]) -> Scored:
        """`asked` holds the ids that every run was given, whether or not it could score them, and
        `dropped` those of them that some run lost."""
        rows = sorted((self.rows[key] for key in keys), key=lambda row: row.id)
        excluded = Counter(row.excluded for row in self.observations if row.excluded is not None)
        options = parse_options(metric, self.step.options)
        lost = (row for row in self.observations if row.excluded and row.values and row.id in asked)
        kept = sorted(lost, key=lambda row: row.id)
        setup = Setup(
            options, self.step.selection.seed, self.step.variant, excluded=excluded, incomplete=kept
        )
        estimate = metric.estimate(rows, setup)
        if estimate.score is None:
            raise Undefined("it gives no single score")
        # Which items another run lost depends on the answers, so leaving them out moves this score too.
        extra = [row for row in self.rows.values() if row.id in dropped and traits(metric).reads_answers]
        every = sorted([*rows, *extra], key=lambda row: row.id)
        whole = metric.estimate(every, setup) if extra else estimate
        shift = 0.0 if whole.score is None else whole.score - estimate.score
        below, above = slack_of(metric, every, setup, whole)
        return Scored(rows, setup, estimate, (shift + below, shift + above))


@dataclass
class Shared:
    entries: list[Entry] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """By label, the reason."""


def shared(metric: Metric, runs: Sequence[Run]) -> Shared:
    """The earliest run that some other can be compared with, and all that can. Else no entries."""
    entries, unscored = [], {}
    for run in runs:
        result = next((each for each in run.report.results if each.metric == metric.name), None)
        if result is None:
            unscored[run.label] = "it did not run this metric"
        elif isinstance(entry := _entry(metric, run, result), str):
            unscored[run.label] = entry
        else:
            entries.append(entry)
    refused: dict[str, str] = {}
    for anchor in entries[:-1]:
        found = _around(metric, anchor, entries)
        if len(found.entries) > 1:
            found.left_out |= unscored
            return found
        refused = refused or found.left_out
    return Shared(left_out=refused | unscored)


def _entry(metric: Metric, run: Run, result: Result) -> Entry | str:
    """Or why the run has no score to compare."""
    step = next(step for step in run.report.plan.steps if step.metric == metric.name)
    if why := protocol.unreadable(metric, step):
        return why
    if not since(metric, step).same_estimator:
        result = scored_again(step, result, load_observations(run.source, metric.name))
    if result.status != "ok":
        return f"its result is {result.status}: {(result.reason or '').rstrip('.')}"
    if result.score is None:
        return "the result is a list or a table, with no single score"
    observations, supplied = load_observations(run.source, metric.name), protocol.is_supplied(metric, step)
    rows = {protocol.item_key(row, supplied=supplied): row for row in observations if row.excluded is None}
    return Entry(run, step, result, observations, rows)


def _around(metric: Metric, anchor: Entry, entries: Sequence[Entry]) -> Shared:
    found, keys = Shared(), set(anchor.rows)
    for entry in entries:
        if entry is not anchor and (reason := _refusal(metric, anchor, entry, keys)):
            found.left_out[entry.run.label] = reason
        else:
            found.entries.append(entry)
            keys &= entry.rows.keys()
    if len(found.entries) < 2:
        return found
    asked = set.intersection(*({row.id for row in entry.observations} for entry in found.entries))
    dropped = asked & {row.id for entry in found.entries for row in entry.observations if row.excluded}
    for entry in found.entries:
        try:
            scored = entry.on(keys, metric, asked, dropped)
            own, first = scored.estimate.facts, (found.scored or [scored])[0].estimate.facts
            if (own.headline_tests, own.scale) != (first.headline_tests, first.scale):
                raise Undefined(f"its headline covers other tests than that of {found.entries[0].run.label}")
        except Undefined as why:
            # Without this run the others may share more items.
            rest = (
                Shared()
                if entry is anchor
                else _around(metric, anchor, [e for e in entries if e is not entry])
            )
            rest.left_out |= found.left_out | {entry.run.label: f"on the {len(keys):,} shared items, {why}"}
            return rest
        found.scored.append(scored)
    return found


def _refusal(metric: Metric, anchor: Entry, entry: Entry, keys: set[str]) -> str | None:
    first = anchor.run.label
    # An option or a scorer that differs may have come with the version, which is then the cause to name.
    if anchor.step.variant == entry.step.variant and (
        why := protocol.unlike(metric, anchor.step, entry.step, first)
    ):
        return why
    if differences := protocol.refusals(metric, anchor.step, entry.step):
        return f"it differs from {first} in {'; '.join(differences)}"
    named = "; ".join(protocol.item_differences(anchor.step, entry.step))
    because = f": it differs in {named}" if named else ""
    if protocol.is_supplied(metric, entry.step):
        # Only ids tie these rows together, so rows that do not all line up may be other cases altogether.
        ours, theirs = (
            {protocol.item_key(row, supplied=True) for row in each.observations} for each in (anchor, entry)
        )
        if ours != theirs and not protocol.same_data(anchor.step, entry.step):
            return f"its rows do not have the ids, groups and labels of those of {first}{because}"
    if keys.isdisjoint(entry.rows):
        others = "the other runs" if anchor.rows.keys() & entry.rows.keys() else first
        dealt = f"; {line}" if (line := _other_sentences(anchor, entry)) else ""
        return f"it shares no scored item with {others}{because}{dealt}"
    return None


def _other_sentences(first: Entry, other: Entry) -> str | None:
    asked = {row.id: protocol.sentences(row) for row in first.rows.values()}
    count = sum(row.id in asked and asked[row.id] != protocol.sentences(row) for row in other.rows.values())
    return (
        f"other pressure sentences were asked in {counted(count, 'block')}, left unpaired" if count else None
    )


def notes(metric: Metric, found: Shared) -> list[str]:
    first, *later = found.entries
    lines = [f"{label} is left out: {reason}." for label, reason in found.left_out.items()]
    for entry in later:
        steps = first.step, entry.step
        if named := [*protocol.item_differences(*steps), *protocol.subject_differences(*steps)]:
            lines.append(f"{entry.run.label} differs from {first.run.label} in {'; '.join(named)}.")
        if dealt := _other_sentences(first, entry):
            lines.append(f"In {entry.run.label}, {dealt}.")
    count = len(found.scored[0].observations)
    if any(len(entry.rows) > count for entry in found.entries):
        own = ", ".join(f"{len(entry.rows):,} in {entry.run.label}" for entry in found.entries)
        lines.append(
            f"Limited to the {count:,} items that every run scored, with the same id and content (of {own}). "
            "Scores can differ from those in the runs' own reports."
        )
    if any(any(each.slack) for each in found.scored):
        lines.append(
            "The intervals and tests allow for the lost answers, whichever way they would have gone."
        )
    if protocol.is_supplied(metric, first.step):
        lines.append("Supplied rows are paired by id. That they are the same cases is not checked.")
    return lines
