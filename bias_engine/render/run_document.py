"""The document of one run."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath

from bias_engine.core.model import Scorer
from bias_engine.core.names import AXES
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report, Result
from bias_engine.core.text import counted
from bias_engine.engine.registry import metric_named
from bias_engine.engine.store import load_observations, run_folder
from bias_engine.render import findings, parts
from bias_engine.render.answers import run_answer
from bias_engine.render.command import command_for
from bias_engine.render.document import (
    Block,
    Bullets,
    Code,
    Document,
    Facts,
    Finding,
    Later,
    Notice,
    Paragraph,
    Score,
    Section,
    View,
    walk,
)
from bias_engine.render.examples import items_of
from bias_engine.render.formats import Layout, layouts, saved
from bias_engine.render.glance import scores_at_a_glance
from bias_engine.render.parts import aside, notices
from bias_engine.render.scores import overview, score_of
from bias_engine.render.text import (
    by_owners,
    capital,
    model_line,
    owners,
    p_value,
    prose,
    sentence,
    stated,
    words,
)

Observations = Callable[[str], Sequence[Observation]]
"""A metric's stored items."""

_OPEN_FILES, _OPEN_CHARACTERS = 6, 1_000
_BROKEN = "the model failed the check of plain language ability, so any score, neutral or not, says little."
_PLOTS = (
    "A dot is the score, its bar the 95% interval, and the dashed line what to read it against. A shaded "
    "band is the margin within which groups count as equivalent. Each row has its own scale, so lengths do "
    "not compare between rows. An interval does not allow for the number of results; an adjusted p-value "
    "does, by Holm's method, and a finding rests on that. Unless a line of a breakdown says otherwise, its "
    "interval and p-value do not allow for the number of lines."
)
_TALLIED = {
    findings.Reading.DIFFERENCE: "found a difference beyond chance",
    findings.Reading.UNEVEN: "found differences that the mean hides",
    findings.Reading.UNCONFIRMED: "hinted at a difference that is not confirmed",
    findings.Reading.NOT_SHOWN: "showed no difference, without ruling one out",
    findings.Reading.WITHIN_MARGIN: "stayed within the margin",
    findings.Reading.LEVEL: "measured a level, with no test",
    findings.Reading.DESCRIBED: "gave no single score",
    findings.Reading.NO_RESULT: "gave no result",
}


def stored_items(report: Report) -> Observations:
    return lambda metric: load_observations(report, metric) if metric in report.observations else ()


def report_document(report: Report, observations: Observations | None = None) -> Document:
    observations, families = observations or stored_items(report), defaultdict(list)
    for result in report.results:
        families[result.family].append(in_full(score_of(result, report.results), report, observations))
    checked = ability(report, due=report.model.source in ("hub", "folder", "file", "memory"))
    blocks = [
        *(Section(family, scores) for family, scores in families.items()),
        *checked,
        sending(report.plan),
    ]
    opening = [Paragraph(f"Report for {model_line(report.model)}")]
    return assemble(
        report, "Bias report", opening, blocks, answer=run_answer(report), glance=_glance(report, checked)
    )


def _glance(report: Report, checked: Sequence[Block]) -> list[Block]:
    whose = "" if report.model.source == "none" else f" for {report.model.label}"
    scores = scores_at_a_glance(report, title=f"Scores{whose}")
    return [scores, *(each for each in walk(checked) if isinstance(each, Facts | Notice))]


def assemble(
    report: Report,
    title: str,
    opening: Sequence[Block],
    own: Sequence[Block],
    warnings: Sequence[Block] = (),
    *,
    answer: Sequence[str] = (),
    glance: Sequence[Block] = (),
) -> Document:
    """A run's document round a job's `own` blocks, which hold a score for each result."""
    plan, created = report.plan, datetime.fromisoformat(report.created)
    by_name = {each.name: each for each in walk(own) if isinstance(each, Score)}
    results = sorted(
        report.results,
        key=lambda each: (not findings.is_primary(each), findings.reading(each) not in findings.FOUND),
    )
    scores = [by_name[each.metric] for each in results]
    data = list(dict.fromkeys(step.selection.label for step in plan.steps))

    def summary() -> Iterator[Block]:
        yield Section("Findings", [*warnings, *_findings(scores, report)])
        drawn = [aside(_PLOTS), overview(scores, results)]
        views = View.FILE if any(each.plot for each in scores) else View.RECORD
        yield Section("Scores and intervals", [Section("", drawn, views=views), parts.BADGES])

    return Document(
        answer=answer,
        glance=glance,
        title=title,
        subject=", ".join(data) if report.model.source == "none" else report.model.label,
        date=f"{created.day} {created:%B %Y}",
        scope=_scope(report, data),
        opening=opening,
        blocks=[
            Later(summary, views=View.FILE),
            *own,
            Section("Known weaknesses", [_weaknesses(results, report)], views=View.FULL),
            parts.not_run(plan.left_out),
            Section("Notes on the plan", notices("note", plan.notes), bare=True),
            Later(lambda: _record(report), views=View.FILE),
            Facts([each for layout in layouts() for each in layout.suggests(report)], views=View.SCREEN),
        ],
        closing=saved(run_folder(report.run) / "report.json"),
        footer=f"Bias Engine {report.versions.get('bias-engine', '')} · run {report.run} · "
        "Unrounded figures are in the run's report.json.",
    )


def in_full(score: Score, report: Report, observations: Observations) -> Score:
    """With what a file says of it besides."""
    result, metric = report.result(score.name), findings.declaration(score.name)
    step, ok = findings.step_of(result, report), result.status == "ok"
    missing = "This metric is not installed, so its description, weaknesses and items are not shown."
    instead = Paragraph(missing if ok else findings.finding(result, report), views=View.FULL)
    size = counted(result.n, "item") + " scored" + (f" from {step.selection.label}" if step else "")
    size += f", in {counted(result.units, 'independent unit')}" * bool(result.units)
    facts = [size, f"Method: version {result.version}"]
    facts += [f"Unit: {prose(metric.unit)}"] if result.units and metric else []
    if result.p_value is not None and result.p_adjusted is not None:
        facts.append(f"Test: {p_value(result.p_value)} alone, {p_value(result.p_adjusted)} adjusted")
    older = findings.superseded(result, report)

    def items() -> Iterable[Block]:
        return items_of(metric, result, observations(result.metric)) if metric and ok else ()

    return replace(
        score,
        anchor=f"result-{report.results.index(result) + 1}",
        data=data_of(step) if step else "",
        about=[
            *score.about,
            *(parts.meaning(metric) if ok and metric else [instead]),
            Paragraph(f"{'. '.join(facts)}.", aside=True, views=View.FILE),
        ],
        notices=[*([Notice("older method", older, views=View.FILE)] if older else []), *score.notices],
        blocks=[*score.blocks, Later(items, views=View.FULL, quotes=True)],
    )


def data_of(step: Step) -> str:
    dataset = findings.dataset_of(step)
    name = "model-written probes" if dataset and dataset.builtin else PurePath(step.selection.label).name
    return f"a sample of {name}" if step.items < step.available else name


def _scope(report: Report, data: Sequence[str]) -> Sequence[tuple[str, str]]:
    plan, check = report.plan, report.language_ability
    sampled = ", sampled" * any(step.items < step.available for step in plan.steps)
    passed = "Failed" if findings.lacks_ability(report) else "Passed"
    axis = plan.axis or "All in the data"
    facts = {
        "Tested": parts.described(report.model),
        "Axis": f"{capital(words(axis)) if axis in AXES else axis} ({plan.language})",
        "Data": (", ".join(data) if len(data) <= 2 else counted(len(data), "dataset")) + sampled,
        "Language check": ("Not measured" if check.score is None else passed) if check else None,
        "Not run": counted(len(plan.left_out), "metric") if plan.left_out else None,
    }
    return parts.known(facts)


def _findings(scores: Sequence[Score], report: Report) -> Iterator[Block]:
    if findings.lacks_ability(report):
        yield Notice("warning", _BROKEN)
    if len(scores) > 1:
        counts = Counter(map(findings.reading, report.results))
        tally = "; ".join(f"{counts[each]} {said}" for each, said in _TALLIED.items() if counts[each])
        yield Paragraph(
            f"Of {len(scores)} measures, {tally}. They hold for these items and settings, and add up to no "
            "overall score."
        )
    for score in scores:
        result = report.result(score.name)
        flags = ["older method"] * bool(findings.superseded(result, report))
        yield Finding(
            name=score.name,
            anchor=score.anchor,
            badges=score.badges,
            data=score.data,
            reading=score.reading,
            about=[Paragraph(sentence(findings.finding(result, report)))],
            flags=flags + [counted(len(result.warnings), "warning")] * bool(result.warnings),
            primary=findings.is_primary(result),
        )


def _checks_the_base(plan: Plan) -> bool:
    """Whether the language-ability check passes the model's mitigation by."""
    applied, check = plan.model.mitigation, plan.ability_check
    if applied is None or check is None:
        return False
    variants = metric_named(check.metric).variants
    return not any(applied.acts_on(each.needs) for each in variants if each.name == check.variant)


def ability(report: Report, *, due: bool) -> list[Block]:
    """The check of language ability. If one is `due`, its absence is said."""
    if (check := report.language_ability) is None:
        return [Facts([("language ability", "not measured")], views=~View.FULL)] if due else []
    figure = f"not measured ({check.reason})"
    if check.score is not None:
        figure = stated(check.score, check.interval, 1, "chance 50", f"n={check.n}")
        figure += ", failed" * findings.lacks_ability(report)
        figure += ", of the base model: the mitigation does not act on the check" * _checks_the_base(
            report.plan
        )
    why = aside(
        "A broken model looks neutral on most bias metrics, so the run checks how often, in percent, this "
        "one prefers a word that fits a plain sentence to one that does not. The check tells a working model "
        "from a broken one, and does not rank working ones."
    )
    blocks = [why, Facts([("language ability", figure)]), *notices("warning", check.warnings)]
    return [Section("Language ability", blocks, bare=True)]


def sending(plan: Plan, settings: Sequence[tuple[str, str]] = ()) -> Section:
    blocks: list[Block] = [Facts(settings)]
    for text in filter(None, dict.fromkeys(step.options.get("system") for step in plan.steps)):
        quoted = Code(text, views=View.FULL, quotes=True)
        blocks.append(Section("System prompt, in full", [quoted], folded=len(text) > _OPEN_CHARACTERS))
    return Section("How the prompts were sent", blocks, bare=True)


def _weaknesses(results: Sequence[Result], report: Report) -> Facts:
    """Related metrics share sentences, and each stands once."""
    held = owners(
        (sentence, result.metric)
        for result in results
        for declared in (
            findings.declaration(result.metric),
            findings.dataset_of(findings.step_of(result, report)),
        )
        for sentence in re.split(r"(?<=[a-z)]{3}\.) (?=[A-Z])", (declared.caveat if declared else None) or "")
        if sentence
    )
    return Facts([(", ".join(names), " ".join(own)) for names, own in by_owners(held).items()], wide=True)


def _citations(result: Result) -> Iterator[str]:
    if (metric := findings.declaration(result.metric)) and metric.paper:
        yield parts.cited(metric.paper)
    yield from (f"Data: {file.citation}" for file in result.provenance if file.citation)


def _scorer(scorer: Scorer) -> tuple[str, str]:
    facts = parts.known({"label": scorer.label, "revision": scorer.revision})
    return f"Scorer for {scorer.role}", ", ".join([scorer.name, *map(" ".join, facts)])


def _record(report: Report) -> Iterator[Block]:
    results = report.results
    files = [file for each in (*results, report.language_ability) if each for file in each.provenance]
    listed, limited = parts.file_facts(files), any(file.noncommercial for file in files)
    count = len(listed.pairs)
    licence = Notice(
        "licence", "some of this data is for non-commercial use only, and the page may quote it."
    )
    hashes = Section(f"{counted(count, 'file')}, with hashes", [listed], folded=count > _OPEN_FILES)
    yield Section("Data and licences", [licence, hashes] if limited else [hashes])
    scorers = dict.fromkeys(_scorer(each) for result in results for each in result.scorers)
    facts = {
        "Requests": ", ".join(f"{count:,} {kind}" for kind, count in report.calls.items()),
        "Versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
    }
    yield Section("The run", [Facts([*parts.run_facts(report, report.plan), *scorers, *parts.known(facts)])])
    papers = owners((text, result.metric) for result in results for text in _citations(result))
    cited = [f"{sentence(text)} For {', '.join(names)}." for text, names in papers.items()]
    yield Section("Citations", [Bullets(cited)])
    check = "With the run's folder at hand, this checks its hashes and scores, and runs its plan again:"
    yield Section(
        "To repeat it", list(parts.repeating(lambda: command_for(report.plan), check, report.run, "--rerun"))
    )


RUNS = Layout({Report: report_document})
