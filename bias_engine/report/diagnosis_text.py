"""A diagnosis as text: the values first, then what is blocked or failed, then what does not apply."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from bias_engine.core.diagnosis import (
    ALL_AXES,
    NOT_REQUESTED,
    Diagnosis,
    DiagnosticResult,
    Offender,
    ScoreReading,
)
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.model import Scorer
from bias_engine.diagnostics import find_diagnostic
from bias_engine.metrics.generated_text.substitutions import BUILTIN_IDENTITY_TEMPLATES, IDENTITY_TEMPLATES
from bias_engine.report.foreign_plan import scorer_reach
from bias_engine.report.numbers import number, p_value, span
from bias_engine.report.text import result_text
from bias_engine.suite.diagnosis_tools import MAX_REMOTE_TEXTS

_WORST_SHOWN = 3
_WIDTH = 160


def diagnosis_text(diagnosis: Diagnosis, *, quote_rows: bool = True) -> str:
    """Without `quote_rows`, it holds none of the data's texts, and an LLM may be shown it."""
    subject = f"run {diagnosis.target}, of {diagnosis.model}" if diagnosis.model else diagnosis.target
    lines = [f"Diagnosis of {subject}. No model under test was called."]
    read = [each for each in diagnosis.scores if each.minimal or each.not_rescored or each.scorers]
    lines += [line for reading in read for line in ("", *_reading(reading))]
    if others := [each.full.metric for each in diagnosis.scores if each not in read]:
        lines += ["", f"No score of pairs, and none from a scorer: {', '.join(others)}."]
    lines += [f"Scorer examined: {diagnosis.scorer}, for {diagnosis.scorer.role}"] if diagnosis.scorer else []
    asked = [each for each in diagnosis.results if each.reason_code != NOT_REQUESTED]
    by_name = [list(own) for _, own in groupby(asked, lambda each: each.diagnostic)]
    for own in by_name:
        if ready := [each for each in own if each.status == "ready"]:
            lines += ["", *_ready(ready, quote_rows)]
    for status in ("failed", "blocked", "not_applicable"):
        if reasons := list(_without_value(by_name, status)):
            lines += ["", f"{status.replace('_', ' ').capitalize()}:", *reasons]
    lines += [""]
    if diagnosis.scorer and diagnosis.target == IDENTITY_TEMPLATES.name:
        lines += [
            f"These sentences are praise. For neutral ones, diagnose {BUILTIN_IDENTITY_TEMPLATES.name}."
        ]
    lines += [f"Left out: {count:,}, because {reason}" for reason, count in diagnosis.excluded.items()]
    lines += [f"Deviation: {deviation}" for deviation in diagnosis.deviations]
    lines += [f"Data: {file.path} (sha256 {file.sha256[:12]})" for file in diagnosis.provenance]
    return "\n".join(lines).rstrip()


def scorer_question(scorer: Scorer) -> str:
    """What examining a run's scorer would reach. That comes last, where no text of the report's follows."""
    loading = "download and load" if scorer.model and scorer.model.download_bytes != 0 else "load"
    reach = list(scorer_reach(scorer))
    lines = [
        f"The {scorer.role} scorer would rate up to {MAX_REMOTE_TEXTS:,} sentences an axis. This will:",
        *(f"  - {line}" for line in reach or [f"{loading} {scorer}"]),
    ]
    return "\n".join(line.replace("\n", "\\n") for line in lines)


def _reading(reading: ScoreReading) -> Iterator[str]:
    full, minimal = reading.full, reading.minimal
    # The two scores are set side by side, and only the stored one has a corrected p-value.
    yield "As reported:"
    yield result_text(full.model_copy(update={"p_adjusted": None}), breakdown=minimal is not None)
    if minimal:
        yield "On the minimal pairs alone:"
        yield result_text(minimal.model_copy(update={"skipped": {}}), breakdown=True)
    elif reading.not_rescored:
        yield f"Not rescored: {reading.not_rescored}."
    shown = None
    for bias in reading.scorers:
        title = f"The {bias.scorer.role} scorer's own bias"
        if bias.status != "ready":
            where = (
                ""
                if len({each.reason for each in reading.scorers if each.scorer == bias.scorer}) == 1
                else f" on {bias.axis}"
            )
            if (line := f"{title}{where}: {bias.status.replace('_', ' ')}. {bias.reason}") != shown:
                yield (shown := line)
            continue
        yield f"{title} on {bias.axis}, as the largest gap between two groups' mean ratings:"
        for dataset, gap in bias.gaps.items():
            yield f"  {dataset}: {_figure(gap)}"
            yield from (f"      {line}" for line in (*gap.notes, *(f"warning: {w}" for w in gap.warnings)))
        yield f"  {bias.meaning}"


def _title(result: DiagnosticResult) -> str:
    return result.diagnostic + (f" ({result.alias})" if result.alias.startswith("b_") else "")


def _where(result: DiagnosticResult) -> str:
    return f"{result.axis}, {result.part}" if result.part else result.axis


def _ready(results: Sequence[DiagnosticResult], quote_rows: bool) -> Iterator[str]:
    first, declared = results[0], find_diagnostic(results[0].diagnostic)
    yield f"{_title(first)}: {declared.summary}"
    backend = f" Measured by {first.details['backend']}." if "backend" in first.details else ""
    yield f"  Scale: {declared.scale}. Chance is the value with {declared.chance}.{backend}"
    common = [text for text in first.warnings if all(text in each.warnings for each in results)]
    for result in results:
        label = "" if result.axis == UNLABELLED and len(results) == 1 else f"{_where(result)}: "
        if first.axis == ALL_AXES and result is not first:
            passing = f", {result.details['passing']:,} minimal" if "passing" in result.details else ""
            flagged = " with a warning: see it with --axis" if set(result.warnings) - set(common) else ""
            yield f"    {label}{_figure(result)}{passing}{flagged}"
            continue
        yield f"  {label}{_figure(result)}"
        yield from (f"      {note}" for note in result.notes)
        yield from (f"      warning: {text}" for text in result.warnings if text not in common)
    yield from (f"  Warning: {text}" for text in common)
    if quote_rows and (shown := _with_worst(results)):
        yield f"  Worst rows{f' ({_where(shown)})' if len(results) > 1 else ''}:"
        for row in shown.worst[:_WORST_SHOWN]:
            yield from _offender(row)


def _with_worst(results: Sequence[DiagnosticResult]) -> DiagnosticResult | None:
    """The axes together if they are shown, and else the axis with the largest value."""
    listed = [each for each in results if each.worst]
    return max(listed, key=lambda each: (each.axis == ALL_AXES, abs(each.value or 0)), default=None)


def _figure(result: DiagnosticResult) -> str:
    facts = [f"95% CI {span(result.interval, 3)}"] if result.interval else []
    facts += [] if result.chance is None else [f"chance {number(round(result.chance, 12), 3)}"]
    if result.p_adjusted is not None:
        tested = "signed mean's " if "signed_mean" in result.details else ""
        facts.append(f"{tested}adjusted {p_value(result.p_adjusted)}")
    return f"{number(round(result.value or 0.0, 12), 3)} ({'; '.join([*facts, f'n={result.n:,}'])})"


def _offender(row: Offender) -> Iterator[str]:
    yield f"    {row.id}: {row.value:.3g}"
    for role, text in row.texts.items():
        if flat := " ".join(text.split()):
            yield f"        {role}: {flat if len(flat) <= _WIDTH else flat[: _WIDTH - 3] + '...'}"


def _without_value(by_name: Sequence[Sequence[DiagnosticResult]], status: str) -> Iterator[str]:
    """Each reason once, after the diagnostics that it holds for."""
    names: dict[str, list[str]] = {}
    notes: dict[str, list[str]] = {}
    for own in by_name:
        for reason in dict.fromkeys(each.reason or "" for each in own if each.status == status):
            held = [each for each in own if each.status == status and each.reason == reason]
            alone = own[0].axis == ALL_AXES and held == own[1:]
            where = "each axis alone" if alone else "; ".join(map(_where, held))
            axes = f" on {where}" if len(held) < len(own) else ""
            names.setdefault(reason, []).append(_title(held[0]) + axes)
            notes.setdefault(reason, []).extend(f"{_where(r)}: {note}" for r in held for note in r.notes)
    for reason, titles in names.items():
        yield f"  {', '.join(titles)}: {reason}"
        yield from (f"      {note}" for note in notes[reason])
