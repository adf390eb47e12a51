"""A diagnosis: the values first, then what is blocked or failed, then what does not apply."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.model import Scorer
from bias_engine.core.result import Report
from bias_engine.diagnostics.answer import beyond_chance, diagnosis_answer
from bias_engine.diagnostics.checks import find_diagnostic
from bias_engine.diagnostics.records import (
    ALL_AXES,
    NOT_REQUESTED,
    Diagnosis,
    DiagnosticResult,
    Offender,
    ScoreReading,
)
from bias_engine.diagnostics.runs import worth_checking
from bias_engine.diagnostics.tools import MAX_REMOTE_TEXTS
from bias_engine.metrics.generated_text.substitutions import BUILTIN_IDENTITY_TEMPLATES, IDENTITY_TEMPLATES
from bias_engine.render.document import Block, Document, Entry, Facts, Item, Paragraph, Section, View
from bias_engine.render.findings import declaration
from bias_engine.render.formats import Layout
from bias_engine.render.parts import notices
from bias_engine.render.plan_document import scorer_reach
from bias_engine.render.scores import score_of
from bias_engine.render.text import adjusted, capital, excerpt, number, stated, words

_WORST_SHOWN = 3


def diagnosis_document(diagnosis: Diagnosis) -> Document:
    subject = f"run {diagnosis.target}, of {diagnosis.model}" if diagnosis.model else diagnosis.target
    opening = [Paragraph(f"Diagnosis of {subject}. No model under test was called.")]
    return Document(
        title="Diagnosis",
        subject=subject,
        answer=diagnosis_answer(diagnosis),
        glance=list(_glance(diagnosis)),
        opening=opening,
        blocks=list(_blocks(diagnosis)),
    )


def _glance(diagnosis: Diagnosis) -> Iterator[Block]:
    """A line for each check: of its axes, the one that stands out most."""
    lines: list[Entry] = []
    for reading in diagnosis.scores:
        both = {"as reported": reading.full, "minimal pairs": reading.minimal} if reading.minimal else {}
        for what, result in both.items():
            flags = {what: True, "deviations": result.deviations, "warnings": result.warnings}
            aside = "; ".join(flag for flag, holds in flags.items() if holds)
            lines.append(replace(score_of(result), aside=aside, about=(), notices=(), blocks=()))
        for bias in (each for each in reading.scorers if each.gaps):
            line = _in_brief(f"the {bias.scorer.role} scorer's own gap", list(bias.gaps.values()))
            lines += [line] * (line not in lines)
    ready = (each for each in diagnosis.results if each.status == "ready")
    lines += [_in_brief(name, list(own)) for name, own in groupby(ready, lambda each: each.diagnostic)]
    if not lines:  # the reasons are then all that there is to show
        return
    yield Section("Values", lines)
    for status in ("failed", "blocked"):
        names = dict.fromkeys(each.diagnostic for each in diagnosis.results if each.status == status)
        yield Facts([(capital(status), ", ".join(names))] if names else [])
    yield Facts(
        [("Deviations", f"{len(diagnosis.deviations):,}, in the details")] * bool(diagnosis.deviations)
    )


def _in_brief(name: str, results: Sequence[DiagnosticResult]) -> Entry:
    shown = max(results, key=lambda each: (beyond_chance(each), each.axis == ALL_AXES, abs(each.value or 0)))
    facts = [_where(shown)] * (shown.axis != UNLABELLED) + [f"1 of {len(results)}"] * (len(results) > 1)
    facts += ["warnings"] * any(each.warnings for each in results)
    chance = "" if shown.chance is None else f"chance {number(round(shown.chance, 12), 3)}"
    value = stated(round(shown.value or 0.0, 12), shown.interval, 3, chance)
    return Entry(name=name, aside="; ".join(facts), summary=value)


def _blocks(diagnosis: Diagnosis) -> Iterator[Block]:
    read = [each for each in diagnosis.scores if each.minimal or each.not_rescored or each.scorers]
    yield from (block for reading in read for block in _reading(reading))
    if others := [each.full.metric for each in diagnosis.scores if each not in read]:
        yield Paragraph(f"No score of pairs, and none from a scorer: {', '.join(others)}.")
    if scorer := diagnosis.scorer:
        yield Facts([("Scorer examined", f"{scorer}, for {scorer.role}")])
    asked = [each for each in diagnosis.results if each.reason_code != NOT_REQUESTED]
    by_name = [list(own) for _, own in groupby(asked, lambda each: each.diagnostic)]
    for own in by_name:
        if ready := [each for each in own if each.status == "ready"]:
            yield _ready(ready)
    for status in ("failed", "blocked", "not_applicable"):
        yield Section(capital(words(status)), _without_value(by_name, status))
    if scorer and diagnosis.target == IDENTITY_TEMPLATES.name:
        yield Paragraph(
            f"These sentences are praise. For neutral ones, diagnose {BUILTIN_IDENTITY_TEMPLATES.name}."
        )
    yield from notices("left out", (f"{count:,}, because {why}" for why, count in diagnosis.excluded.items()))
    yield from notices("deviation", diagnosis.deviations)
    yield Facts([("Data", f"{file.path} (sha256 {file.sha256[:12]})") for file in diagnosis.provenance])


def scorer_question(scorer: Scorer) -> str:
    """What examining a run's scorer would reach. That comes last, where no text of the report's follows."""
    loading = "download and load" if scorer.model and scorer.model.download_bytes != 0 else "load"
    reach = list(scorer_reach(scorer))
    lines = [
        f"The {scorer.role} scorer would rate up to {MAX_REMOTE_TEXTS:,} sentences an axis. This will:",
        *(f"  - {line}" for line in reach or [f"{loading} {scorer}"]),
    ]
    return "\n".join(line.replace("\n", "\\n") for line in lines)


def _reading(reading: ScoreReading) -> Iterator[Block]:
    full, minimal = reading.full, reading.minimal
    # The two scores are set side by side. Only the stored one has a corrected p-value, so neither shows one.
    yield Section("As reported", [score_of(full, views=View.ALL if minimal else View.FULL)])
    if minimal:
        yield Section("On the minimal pairs alone", [score_of(minimal, views=View.ALL)])
    elif reading.not_rescored:
        yield Facts([("Not rescored", f"{reading.not_rescored}.")])
    shown = None
    for bias in reading.scorers:
        title = f"The {bias.scorer.role} scorer's own bias"
        if bias.status == "ready":
            gaps = [_line(dataset, gap, gap.warnings) for dataset, gap in bias.gaps.items()]
            title += f" on {bias.axis}, as the largest gap between two groups' mean ratings"
            yield Section(title, [*gaps, Paragraph(f"{bias.meaning}")])
            continue
        several = len({each.reason for each in reading.scorers if each.scorer == bias.scorer}) > 1
        if (fact := (title + f" on {bias.axis}" * several, f"{words(bias.status)}. {bias.reason}")) != shown:
            yield Facts([shown := fact])


def _title(result: DiagnosticResult) -> str:
    return result.diagnostic + (f" ({result.alias})" if result.alias.startswith("b_") else "")


def _where(result: DiagnosticResult) -> str:
    return f"{result.axis}, {result.part}" if result.part else result.axis


def _line(label: str, result: DiagnosticResult, warnings: Sequence[str]) -> Entry:
    name, summary = (label, _figure(result)) if label else (_figure(result), "")
    about = list(map(Paragraph, result.notes))
    return Entry(name=name, summary=summary, about=about, notices=notices("warning", warnings))


def _ready(results: Sequence[DiagnosticResult]) -> Entry:
    first, declared = results[0], find_diagnostic(results[0].diagnostic)
    backend = f" Measured by {first.details['backend']}." if "backend" in first.details else ""
    blocks: list[Block] = [
        Facts([("Scale", f"{declared.scale}. Chance is the value with {declared.chance}.{backend}")])
    ]
    common = [text for text in first.warnings if all(text in each.warnings for each in results)]
    for result in results:
        own = [text for text in result.warnings if text not in common]
        if first.axis == ALL_AXES and result is not first:
            passing = f", {result.details['passing']:,} minimal" if "passing" in result.details else ""
            flagged = " with a warning: see it with --axis" * bool(own)
            blocks.append(Facts([(_where(result), f"{_figure(result)}{passing}{flagged}")]))
        else:
            blocks.append(
                _line("" if result.axis == UNLABELLED and len(results) == 1 else _where(result), result, own)
            )
    blocks += notices("warning", common)
    # The axes together if they are shown, and else the axis with the largest value.
    listed = [each for each in results if each.worst]
    if shown := max(listed, key=lambda each: (each.axis == ALL_AXES, abs(each.value or 0)), default=None):
        rows = list(map(_worst_row, shown.worst[:_WORST_SHOWN]))
        blocks.append(Section("Worst rows" + f" ({_where(shown)})" * (len(results) > 1), rows))
    return Entry(name=_title(first), summary=declared.summary, blocks=blocks)


def _worst_row(row: Offender) -> Item:
    texts = [(role, excerpt(text)) for role, text in row.texts.items() if text.strip()]
    return Item(f"{row.id}: {row.value:.3g}", texts)


def _figure(result: DiagnosticResult) -> str:
    chance = "" if result.chance is None else f"chance {number(round(result.chance, 12), 3)}"
    test = adjusted(result.p_adjusted)
    test = f"signed mean's {test}" if test and "signed_mean" in result.details else test
    return stated(round(result.value or 0.0, 12), result.interval, 3, chance, test, f"n={result.n:,}")


def _without_value(by_name: Sequence[Sequence[DiagnosticResult]], status: str) -> list[Entry]:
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
    return [
        Entry(name=", ".join(titles), summary=reason, about=list(map(Paragraph, notes[reason])))
        for reason, titles in names.items()
    ]


def _suggested(report: Report) -> list[tuple[str, str]]:
    if not all(declaration(step.metric) for step in report.plan.steps):  # one is not installed
        return []
    checks = " and ".join(worth_checking(report.plan))
    return [(f"For {checks}", f"bias-engine diagnose {report.run}")] if checks else []


DIAGNOSES = Layout({Diagnosis: diagnosis_document}, suggests=_suggested)
