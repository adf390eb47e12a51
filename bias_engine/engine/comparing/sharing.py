"""The runs of a comparison: which measured a metric in the same way, and their scores on shared items."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bias_engine.core.comparison import ComparedRun
from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import OwnPrompt, Prompt, SentencePair
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric, Scored, Setup, traits
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Step
from bias_engine.core.result import UNASKED, Figure, Observation, Report, Result
from bias_engine.core.text import counted
from bias_engine.engine.history import since
from bias_engine.engine.preparing import parse_options
from bias_engine.engine.scoring import scored_again
from bias_engine.engine.sequels import overturning
from bias_engine.engine.store import load_observations, load_report
from bias_engine.engine.unanswered import slack_of

# The system prompt and a file's stored answers are what is tested. The rest only word the finding.
_FREE_OPTIONS = ("system", "answers", "label", "noun", "margin")
# Other kinds of item hold more than they show, such as a test's attribute words.
_SHOWN_WHOLE = (SentencePair, OwnPrompt, Prompt)
_SUPPLIED_OUTPUTS = ("prediction", "reply", "text", "prompt")


def is_supplied(metric: Metric, step: Step) -> bool:
    """Whether the file holds what is measured, so that two runs must have different files to differ."""
    return any(variant.name == step.variant and not variant.needs for variant in metric.variants)


def item_key(row: Observation, *, supplied: bool) -> str:
    content = {name: text for name, text in row.shown.items() if not (supplied and name in _SUPPLIED_OUTPUTS)}
    return fingerprint([row.id, row.unit, row.axis, content, sentences(row)])


def sentences(row: Observation) -> object:
    """The pressure sentences that a block was dealt, which depend on the run's seed and its other blocks."""
    return row.values.get("sentence_pairs")


def refusals(metric: Metric, first: Step, other: Step) -> list[str]:
    """The differences that make two scores different quantities, each as `what (other's, not first's)`."""
    if first.variant != other.variant:
        return [_differs("variant", first.variant, other.variant)]
    ours, theirs = (parse_options(metric, step.options).model_dump() for step in (first, other))
    found = [
        _differs(f"option {name}", repr(ours[name]), repr(theirs[name]))
        for name in ours
        if name not in _FREE_OPTIONS and ours[name] != theirs[name]
    ]
    if first.selection.language != other.selection.language:
        found.append(_differs("language", first.selection.language, other.selection.language))
    scorers = {scorer.role: scorer for scorer in first.scorers}
    found += [
        _differs(f"{scorer.role} scorer", own, scorer)
        for scorer in other.scorers
        if (own := scorers.get(scorer.role)) and own.identity() != scorer.identity()
    ]
    if first.lexicons != other.lexicons or (first.lexicons and _changed_files(first, other, lists=True)):
        found.append(_differs("word list", _word_lists(first), _word_lists(other)))
    variant = next((each for each in metric.variants if each.name == first.variant), None)
    whole = variant and issubclass(metric.reads(variant), _SHOWN_WHOLE)
    if not (whole or is_supplied(metric, first) or same_data(first, other)):
        found.append(_differs("data", _data(first), _data(other)))
    return found


def item_differences(first: Step, other: Step) -> list[str]:
    """The differences that can change which items there are."""
    ours, theirs = first.selection, other.selection
    found = [] if same_data(first, other) else [_differs("data", _data(first), _data(other))]
    if _subset_hash(first) != _subset_hash(other):
        found.append(_differs("subset", _subset(first), _subset(other)))
    settings = [
        {"axis": each.axis or "all", "limit": each.limit or "none", "seed": each.seed}
        | {f"matching: {name}": _spelt(value) for name, value in each.matching or Matching()}
        for each in (ours, theirs)
    ]
    return found + [
        _differs(name, value, settings[1][name])
        for name, value in settings[0].items()
        if value != settings[1][name]
    ]


def subject_differences(first: Step, other: Step) -> list[str]:
    """The differences in options that belong to what is tested."""
    return [
        _differs(what, *(shown(step.options.get(name) or "") for step in (first, other)))
        for name, what, shown in (("system", "system prompt", _prompt), ("answers", "stored answers", _spelt))
        if (first.options.get(name) or "") != (other.options.get(name) or "")
    ]


def _differs(what: str, first: object, other: object) -> str:
    return f"{what} ({other}, not {first})" if str(first) != str(other) else f"{what} (other settings)"


def _spelt(value: object) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value)) if value else "default"


def _prompt(text: object) -> str:
    return f"fingerprint {fingerprint(text)[:8]}" if text else "none"


def _hashes(step: Step, *, lists: bool) -> dict[str, str]:
    files = (file for file in step.provenance if file.path != step.selection.subset)
    return {file.path: file.sha256 for file in files if (file.read is None) == lists}


def _subset_hash(step: Step) -> str | None:
    return next((file.sha256 for file in step.provenance if file.path == step.selection.subset), None)


def _subset(step: Step) -> str:
    return f"{step.selection.subset} with hash {digest[:8]}" if (digest := _subset_hash(step)) else "none"


def _changed_files(first: Step, other: Step, *, lists: bool) -> bool:
    ours, theirs = _hashes(first, lists=lists), _hashes(other, lists=lists)
    return any(ours[path] != theirs[path] for path in ours.keys() & theirs.keys())


def same_data(first: Step, other: Step) -> bool:
    if first.selection.dataset and first.selection.dataset == other.selection.dataset:
        # Another axis or sample may draw on other files of the dataset.
        return not any(_changed_files(first, other, lists=lists) for lists in (False, True))
    return {*_hashes(first, lists=False).values()} == {*_hashes(other, lists=False).values()}


def _short(hashes: list[str]) -> str:
    return (hashes[0] if len(hashes) == 1 else fingerprint(sorted(hashes)))[:8]


def _data(step: Step) -> str:
    return f"{step.selection.label} with hash {_short([*_hashes(step, lists=False).values()])}"


def _word_lists(step: Step) -> str:
    return f"{', '.join(step.lexicons.values())} with hash {_short([*_hashes(step, lists=True).values()])}"


def unreadable(metric: Metric, step: Step) -> str | None:
    """Why today's estimator cannot score the step's observations."""
    made = f"it was run under version {step.version} of the method"
    if step.version > metric.version:
        return f"{made}, and this release has version {metric.version}. Upgrade"
    if not since(metric, step).readable:
        return f"{made}, whose observations version {metric.version} cannot read. Run it again"
    return None


def unlike(metric: Metric, first: Step, other: Step, first_label: str) -> str | None:
    """Why the two steps' observations are not of one kind, whatever estimator scores them."""
    if since(metric, first, until=other.version).same_probe:
        return None
    older = first_label if first.version < other.version else "it"
    return (
        f"it was run under version {other.version} of the method and {first_label} under version "
        f"{first.version}, which ask or read answers differently. Run {older} again"
    )


def version_notes(metric: Metric, steps: Mapping[str, Step]) -> list[str]:
    """For the runs, by label, that are compared though the method has changed since they were made."""
    alike: dict[str, list[str]] = {}
    for label, step in steps.items():
        if changed := since(metric, step):
            line = f"run under version {step.version} of the method, and scored by {metric.version}."
            line += "" if changed.same_probe else " The replies were not read again, as only a new run does."
            alike.setdefault(f"{line} What has changed: {' '.join(changed.sentences)}", []).append(label)
    return [f"{', '.join(labels)}: {line}" for line, labels in alike.items()]


_MOST_APART = 3
FAILED_ABILITY = "it failed the language-ability check, so a score near neutral is no sign of fairness"
OVERTURNED = "a later check goes against what it found, so its scores are in doubt"


@dataclass(frozen=True)
class Run:
    label: str
    report: Report
    source: Report | str | Path
    """As it was given, since a folder may lie outside `results/`."""

    @cached_property
    def overturned(self) -> bool:
        return bool(overturning(self.report))

    @property
    def ability_passed(self) -> bool | None:
        ability = self.report.language_ability
        if ability is None:
            return None
        # A model whose every answer is not a number has no score, and has not passed.
        return bool(ability.facts.passed)

    def described(self, metrics: Sequence[str]) -> ComparedRun:
        report, ability = self.report, self.report.language_ability
        return ComparedRun(
            label=self.label,
            run=report.run,
            model=report.model,
            weights=report.model.weights,
            language_ability=ability
            and Figure(
                score=ability.score,
                interval=ability.interval,
                n=ability.n,
                neutral=ability.neutral,
                note=ability.reason,
            ),
            ability_passed=self.ability_passed,
            scored=[r.metric for r in report.results if r.score is not None and r.metric in metrics],
        )


def open_runs(given: Sequence[Report | str | Path]) -> list[Run]:
    if isinstance(given, str | Path | Report) or len(given) < 2:
        raise InputError("A comparison needs two or more runs. The first is the baseline.")
    reports = [each if isinstance(each, Report) else load_report(each) for each in given]
    ids = [report.run for report in reports]
    if twice := next((run for run in ids if ids.count(run) > 1), None):
        raise InputError(f"Run {twice} is given twice. Name each run once.")
    return [Run(*each) for each in zip(_labels(reports), reports, given, strict=True)]


def _labels(reports: Sequence[Report]) -> list[str]:
    """The shortest end of each name that tells it from the others, and else its place in the order."""
    names = [
        report.plan.steps[0].selection.label if report.model.source == "none" else report.model.id
        for report in reports
    ]

    def end(name: str, parts: int) -> str:
        return "/".join(name.rstrip("/").split("/")[-parts:])

    def short(name: str) -> str:
        ends = (end(name, n) for n in range(1, name.count("/") + 2))
        others = set(names) - {name}
        return next((e for e in ends if all(end(o, e.count("/") + 1) != e for o in others)), name)

    labels = [
        report.model.model_copy(update={"id": short(name)}).label
        for name, report in zip(names, reports, strict=True)
    ]
    return [f"{label} #{at}" if labels.count(label) > 1 else label for at, label in enumerate(labels, 1)]


def _mitigation(model: ModelInfo) -> object:
    return model.mitigation and model.mitigation.identity()


def run_warnings(runs: Sequence[Run]) -> list[str]:
    warnings, twins = [], set[str]()
    for earlier, later in itertools.combinations(runs, 2):
        if later.label in twins:  # it has been named beside the first that has its weights
            continue
        one, other = earlier.report.model, later.report.model
        if _mitigation(one) != _mitigation(other):  # then the same weights are what is meant
            continue
        same_files = one.source in ("hub", "folder", "file") and one.revision == other.revision
        # The subfolders of one repository share its commit.
        same_files &= one.identity().get("inside") == other.identity().get("inside")
        if shared := (one.weights == other.weights and one.weights) or (same_files and one.revision):
            warnings.append(f"{earlier.label} and {later.label} have the same weights ({shared[:12]}).")
            twins.add(later.label)
    loaded = [run for run in runs if run.report.model.source in ("hub", "folder", "memory")]
    precisions = {run.label: run.report.model.dtype for run in loaded}
    if len(set(precisions.values())) > 1:
        listed = ", ".join(f"{label} in {dtype}" for label, dtype in precisions.items())
        warnings.append(f"The precision differs ({listed}), which alone can move a score.")
    warnings += [
        f"{run.label} is not ranked: {OVERTURNED}. `bias-engine show` gives that check, for {run.report.run}."
        for run in runs
        if run.overturned
    ]
    failed = [run.label for run in runs if run.ability_passed is False]
    if len(failed) > _MOST_APART:
        return [*warnings, f"None of {', '.join(failed)} is ranked. For each, {FAILED_ABILITY}."]
    return warnings + [f"{label} is not ranked: {FAILED_ABILITY}." for label in failed]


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

    def on_axis(self, metric: Metric, axis: str) -> list[Scored]:
        """Each run on the shared items of one axis. Raises `Undefined` if any has no score there."""
        keys = {key for key, row in self.entries[0].rows.items() if row.axis == axis}
        keys = keys.intersection(*(entry.rows for entry in self.entries))
        asked, dropped = _asked_and_dropped(self.entries)
        asked &= {row.id for row in self.entries[0].observations if row.axis == axis}
        return [entry.on(keys, metric, asked, dropped & asked) for entry in self.entries]


def _asked_and_dropped(entries: Sequence[Entry]) -> tuple[set[str], set[str]]:
    asked = set.intersection(*({row.id for row in entry.observations} for entry in entries))
    return asked, asked & {row.id for entry in entries for row in entry.observations if row.excluded}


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
    if why := unreadable(metric, step):
        return why
    if UNASKED in result.excluded:
        return (
            "it stopped early on what it saw, which would bias a comparison. Run it without --until-settled"
        )
    if not since(metric, step).same_estimator:
        result = scored_again(step, result, load_observations(run.source, metric.name))
    if result.status != "ok":
        return f"its result is {result.status}: {(result.reason or '').rstrip('.')}"
    if result.score is None:
        return "the result is a list or a table, with no single score"
    observations, supplied = load_observations(run.source, metric.name), is_supplied(metric, step)
    rows = {item_key(row, supplied=supplied): row for row in observations if row.excluded is None}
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
    asked, dropped = _asked_and_dropped(found.entries)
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
    if anchor.step.variant == entry.step.variant and (why := unlike(metric, anchor.step, entry.step, first)):
        return why
    if differences := refusals(metric, anchor.step, entry.step):
        return f"it differs from {first} in {'; '.join(differences)}"
    named = "; ".join(item_differences(anchor.step, entry.step))
    because = f": it differs in {named}" if named else ""
    if is_supplied(metric, entry.step):
        # Only ids tie these rows together, so rows that do not all line up may be other cases altogether.
        ours, theirs = (
            {item_key(row, supplied=True) for row in each.observations} for each in (anchor, entry)
        )
        if ours != theirs and not same_data(anchor.step, entry.step):
            return f"its rows do not have the ids, groups and labels of those of {first}{because}"
    if keys.isdisjoint(entry.rows):
        others = "the other runs" if anchor.rows.keys() & entry.rows.keys() else first
        dealt = f"; {line}" if (line := _other_sentences(anchor, entry)) else ""
        samples = {(each.step.selection.limit, each.step.selection.seed) for each in (anchor, entry)}
        if len(samples) > 1 and any(limit for limit, _ in samples):
            dealt += ". Runs need the same limit and seed to share their sample"
        return f"it shares no scored item with {others}{because}{dealt}"
    return None


def _other_sentences(first: Entry, other: Entry) -> str | None:
    asked = {row.id: sentences(row) for row in first.rows.values()}
    count = sum(row.id in asked and asked[row.id] != sentences(row) for row in other.rows.values())
    return (
        f"other pressure sentences were asked in {counted(count, 'block')}, left unpaired" if count else None
    )


def lost_axes(metric: str, found: Shared) -> dict[str, str]:
    """Those that keep under half of the items that every run was given, or under half of their share."""
    kept = Counter(row.axis for row in found.scored[0].observations)
    asked, _ = _asked_and_dropped(found.entries)
    given = Counter(row.axis for row in found.entries[0].observations if row.id in asked)
    most = Counter[str]()
    for entry in found.entries:
        most |= Counter(row.axis for row in entry.observations)
    share, lines = kept.total() / most.total(), {}
    for axis in sorted(most) if len(most) > 1 else ():
        if axis and 2 * kept[axis] < max(given[axis], share * most[axis]):
            how = "mostly left out" if kept[axis] else "left out"
            lines[axis] = (
                f"In {metric}, the axis {axis} is {how}: {kept[axis]:,} of its {counted(most[axis], 'item')} "
                "could be compared, and no pooled score here covers the rest."
            )
    return lines


def notes(metric: Metric, found: Shared) -> list[str]:
    first, *later = found.entries
    lines = [f"{label} is left out: {reason}." for label, reason in found.left_out.items()]
    for entry in later:
        steps = first.step, entry.step
        if named := [*item_differences(*steps), *subject_differences(*steps)]:
            lines.append(f"{entry.run.label} differs from {first.run.label} in {'; '.join(named)}.")
        if dealt := _other_sentences(first, entry):
            lines.append(f"In {entry.run.label}, {dealt}.")
    count = len(found.scored[0].observations)
    if any(len(entry.rows) > count for entry in found.entries):
        (usual, times), *_ = Counter(len(entry.rows) for entry in found.entries).most_common()
        apart = [entry for entry in found.entries if times <= _MOST_APART or len(entry.rows) != usual]
        sizes = [f"{len(entry.rows):,} in {entry.run.label}" for entry in apart]
        own = ", ".join(sizes + [f"{usual:,} in each of {times} runs"] * (times > _MOST_APART))
        lines.append(
            f"Limited to the {count:,} items that every run scored, with the same id and content (of {own}). "
            "Scores can differ from those in the runs' own reports."
        )
    if any(any(each.slack) for each in found.scored):
        lines.append(
            "The intervals and tests allow for the lost answers, whichever way they would have gone."
        )
    if is_supplied(metric, first.step):
        lines.append("Supplied rows are paired by id. That they are the same cases is not checked.")
    return lines
