"""Whether two runs measured a metric in the same way, and how else they differ."""

from collections.abc import Mapping

from bias_engine.core.data import Matching
from bias_engine.core.evidence import SentencePair
from bias_engine.core.evidence.own_prompts import OwnPrompt
from bias_engine.core.evidence.texts import Prompt
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation
from bias_engine.engine.preparing import parse_options
from bias_engine.engine.versions import since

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
