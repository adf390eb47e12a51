"""The document of one run."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath

from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report, Result
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import Dataset, all_datasets
from bias_engine.engine.registry import metric_named
from bias_engine.engine.store import load_observations, run_folder
from bias_engine.render import findings, parts
from bias_engine.render.command import command_for
from bias_engine.render.document import (
    Block,
    Bullets,
    Code,
    Document,
    Facts,
    Finding,
    Later,
    Link,
    Notice,
    Overview,
    Paragraph,
    Quotation,
    Score,
    Section,
    View,
)
from bias_engine.render.examples import items_of
from bias_engine.render.formats import Layout, layouts
from bias_engine.render.numbers import duration, p_value, span
from bias_engine.render.parts import aside, notices
from bias_engine.render.saved import saved
from bias_engine.render.scores import beside, said, score_of
from bias_engine.render.text import by_owners, capital, left_out, model_line, owners, prose, sentence, words

Observations = Callable[[str], Sequence[Observation]]
"""A metric's stored items."""

_OPEN_FILES, _OPEN_CHARACTERS = 6, 1_000
_FOUND = (findings.Reading.DIFFERENCE, findings.Reading.UNEVEN)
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


def result_score(result: Result, report: Report) -> Score:
    return score_of(result, [*said(result), *beside(result, report.results)])


def report_document(report: Report, observations: Observations | None = None) -> Document:
    families: dict[str, list[Score]] = {}
    for result in report.results:
        families.setdefault(result.family, []).append(result_score(result, report))
    return assemble(
        report,
        observations or stored_items(report),
        title="Bias report",
        opening=[Paragraph(f"Report for {model_line(report.model)}")],
        groups=families,
        after=[*ability(report, due=report.model.source in ("hub", "folder", "file")), sending(report.plan)],
    )


def assemble(
    report: Report,
    observations: Observations,
    *,
    title: str,
    opening: Sequence[Block],
    groups: Mapping[str, Sequence[Score]],
    after: Sequence[Block],
    warnings: Sequence[Block] = (),
    gather: bool = False,
) -> Document:
    """A run's document round a job's own parts. `groups` holds the scores, under a screen's headings.

    A notice that holds for every result stands once. With `gather`, so does one that holds for several.
    """
    plan, created = report.plan, datetime.fromisoformat(report.created)
    bare = [score for own in groups.values() for score in own]
    held = owners((notice, score.name) for score in bare for notice in score.notices)
    common = {
        each: names for each, names in held.items() if len(names) >= (2 if gather else max(2, len(bare)))
    }
    shared = [
        each
        for each, names in common.items()
        if isinstance(each, Notice) and each.kind == "deviation" and len(names) == len(bare)
    ]
    scores = {}
    for at, score in enumerate(bare, 1):
        # A page has room to repeat a warning beside each score.
        own = [
            replace(n, views=n.views & View.FULL) if n in common else n
            for n in score.notices
            if n not in shared
        ]
        placed = replace(score, notices=own, shared=len(shared), anchor=f"result-{at}")
        scores[score.name] = _in_full(placed, report, observations)
    ranked = sorted(
        report.results, key=lambda each: (not _is_primary(each), findings.reading(each) not in _FOUND)
    )
    together = sorted(by_owners(common).items(), key=lambda entry: -len(entry[0]))
    results: list[Block] = [
        parts.BADGES,
        aside(
            "Unless a line of a breakdown says otherwise, its interval and p-value do not allow for the "
            "number of lines."
        ),
        Section("Deviations shared by every result", shared, anchor="deviations", views=View.FULL),
        *(
            Section(name, [scores[each.name] for each in own], views=View.SCREEN)
            for name, own in groups.items()
        ),
        Section("", [scores[each.metric] for each in ranked], views=View.FILE),
        *(
            Section(
                f"For {'every result' if len(names) == len(bare) else ', '.join(names)}",
                own,
                views=~View.FULL,
            )
            for names, own in together
        ),
    ]
    data = list(dict.fromkeys(step.selection.label for step in plan.steps))
    return Document(
        title=title,
        subject=", ".join(data) if report.model.source == "none" else report.model.label,
        date=f"{created.day} {created:%B %Y}",
        scope=_scope(report, data),
        opening=opening,
        blocks=[
            Section(
                "Findings", [*warnings, Later(lambda: _findings(ranked, scores, report))], views=View.FILE
            ),
            _overview([scores[each.metric] for each in ranked]),
            Section("Each result", results, ""),
            *after,
            Section("Known weaknesses", [Later(lambda: [_weaknesses(ranked, report)])], views=View.FULL),
            Section("Not run, and why", [Facts(left_out(plan.left_out), wide=True)], "Not run", "not-run"),
            Section("Notes on the plan", notices("note", plan.notes), ""),
            Later(lambda: _record(report, created), views=View.FILE),
            Facts([each for layout in layouts() for each in layout.suggests(report)], views=View.SCREEN),
        ],
        closing=saved(run_folder(report.run) / "report.json"),
        footer=f"Bias Engine {report.versions.get('bias-engine', '')} · run {report.run} · "
        "Unrounded figures are in the run's report.json.",
    )


def _is_primary(result: Result) -> bool:
    metric = findings.declaration(result.metric)
    return bool(metric and metric.primary)


def _dataset(step: Step | None) -> Dataset | None:
    return next((each for each in all_datasets() if step and each.name == step.selection.dataset), None)


def _data_of(step: Step) -> str:
    dataset = _dataset(step)
    name = "model-written probes" if dataset and dataset.builtin else PurePath(step.selection.label).name
    return f"a sample of {name}" if step.items < step.available else name


def _in_full(score: Score, report: Report, observations: Observations) -> Score:
    """With what a file says of it besides."""
    result, metric = report.result(score.name), findings.declaration(score.name)
    step, ok = findings.step_of(result, report), result.status == "ok"
    missing = "This metric is not installed, so its description, weaknesses and items are not shown."
    meaning = (
        parts.meaning(metric)
        if ok and metric
        else [Paragraph(missing if ok else findings.finding(result, report), views=View.FULL)]
    )
    size = counted(result.n, "item") + " scored" + (f" from {step.selection.label}" if step else "")
    size += f", in {counted(result.units, 'independent unit')}" * bool(result.units)
    facts = [size, f"Method: version {result.version}"]
    facts += [f"Unit: {prose(metric.unit)}"] if result.units and metric else []
    if result.p_value is not None and result.p_adjusted is not None:
        facts.append(f"Test: {p_value(result.p_value)} alone, {p_value(result.p_adjusted)} adjusted")
    older = findings.superseded(result, report)
    items = Later(
        lambda: items_of(metric, result, observations(result.metric)) if metric and ok else (),
        views=View.FULL,
        quotes=True,
    )
    return replace(
        score,
        data=_data_of(step) if step else "",
        about=[*score.about, *meaning, aside(f"{'. '.join(facts)}.")],
        notices=[*([Notice("older method", older, views=View.FILE)] if older else []), *score.notices],
        blocks=[*score.blocks, items],
    )


def _scope(report: Report, data: Sequence[str]) -> Sequence[tuple[str, str]]:
    plan, check = report.plan, report.language_ability
    sampled = ", sampled" * any(step.items < step.available for step in plan.steps)
    passed = "Failed" if findings.lacks_ability(report) else "Passed"
    facts = {
        "Tested": parts.described(report.model),
        "Axis": f"{capital(words(plan.axis or 'all in the data'))} ({plan.language})",
        "Data": (", ".join(data) if len(data) <= 2 else counted(len(data), "dataset")) + sampled,
        "Language check": Link("Not measured" if check.score is None else passed, "ability")
        if check
        else None,
        "Not run": Link(counted(len(plan.left_out), "metric"), "not-run") if plan.left_out else None,
    }
    return parts.known(facts.items())


def _findings(results: Sequence[Result], scores: Mapping[str, Score], report: Report) -> Iterator[Block]:
    if findings.lacks_ability(report):
        yield Notice(
            "warning",
            "the model failed the check of plain language ability. A broken model looks neutral on most "
            "metrics.",
        )
    if len(results) > 1:
        counts = Counter(map(findings.reading, results))
        tally = "; ".join(
            f"{counts[reading]} {said}" for reading, said in _TALLIED.items() if counts[reading]
        )
        yield Paragraph(
            f"Of {len(results)} measures, {tally}. They hold for these items and settings, and add up to no "
            "overall score."
        )
    for result in results:
        score = scores[result.metric]
        flags = ["older method"] * bool(findings.superseded(result, report))
        yield Finding(
            name=score.name,
            anchor=score.anchor,
            badges=score.badges,
            data=score.data,
            reading=score.reading,
            text=findings.finding(result, report),
            flags=flags + [counted(len(result.warnings), "warning")] * bool(result.warnings),
            primary=_is_primary(result),
        )


def _overview(scores: Sequence[Score]) -> Section:
    plots = [each.plot for each in scores if each.plot]
    band = "; the shaded band is the margin within which groups count as equivalent"
    legend = aside(
        "A dot is the score, its bar the 95% interval, and the dashed line what to read it against"
        f"{band * any(plot.margin for plot in plots)}. Each row has its own scale, so lengths do not compare "
        "between rows. An interval does not allow for the number of results; an adjusted p-value does, by "
        "Holm's method, and a finding rests on that."
    )
    return Section(
        "Scores and intervals", [legend, Overview(scores)], views=View.FILE if plots else View.RECORD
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
    check, base = report.language_ability, _checks_the_base(report.plan)
    if check is None:
        return [Facts([("language ability", "not measured")], views=~View.FULL)] if due else []
    why = (
        "A broken model looks neutral on most bias metrics, so the run checks how often this one prefers a "
        "word that fits a plain sentence to one that does not."
    )
    drawn: list[Block] = []
    if check.score is None:
        figure, outcome = f"not measured ({check.reason})", findings.finding(check, report)
    else:
        interval = f"95% CI {span(check.interval, 2)}; " if check.interval else ""
        figure = f"{check.score:.1f} ({interval}chance 50; n={check.n})"
        figure += ", of the base model: the mitigation does not act on the check" * base
        outcome = (
            f"It {'failed' if findings.lacks_ability(report) else 'passed'}. The check tells a working model "
            "from a broken one, and does not rank working ones."
        )
        drawn = [
            Overview([replace(score_of(check), name="Percent fitting", badges={}, reading=None, places=1)])
        ]
    outcome += " The mitigation does not act on this check, so the figure is the base model's." * base
    blocks = [
        Section("", [Paragraph(f"{why} {outcome}"), *drawn], views=View.FULL),
        Facts([("language ability", figure)], views=~View.FULL),
        *notices("warning", check.warnings),
    ]
    return [Section("Language ability", blocks, "", "ability")]


def sending(plan: Plan, settings: Sequence[tuple[str, str]] = ()) -> Section:
    systems = filter(None, dict.fromkeys(step.options.get("system") for step in plan.steps))
    prompts = (
        Section(
            "System prompt, in full",
            [Quotation(text)],
            folded=len(text) > _OPEN_CHARACTERS,
            views=View.FULL,
            quotes=True,
        )
        for text in systems
    )
    return Section("How the prompts were sent", [Facts(settings), *prompts], "")


def _weaknesses(results: Sequence[Result], report: Report) -> Facts:
    """Related metrics share sentences, and each stands once."""
    held = owners(
        (sentence, result.metric)
        for result in results
        for declared in (findings.declaration(result.metric), _dataset(findings.step_of(result, report)))
        for sentence in re.split(r"(?<=[a-z)]{3}\.) (?=[A-Z])", (declared.caveat if declared else None) or "")
        if sentence
    )
    return Facts([(", ".join(names), " ".join(own)) for names, own in by_owners(held).items()], wide=True)


def _citations(result: Result) -> Iterator[str]:
    if (metric := findings.declaration(result.metric)) and (paper := metric.paper):
        yield f"{paper.authors} ({paper.year}). {paper.title}"
    yield from (f"Data: {file.citation}" for file in result.provenance if file.citation)


def _record(report: Report, created: datetime) -> Iterator[Block]:
    plan, results = report.plan, report.results
    files = parts.distinct(
        file for each in (*results, report.language_ability) if each for file in each.provenance
    )
    count = len(files.files)
    limited = ["some of this data is for non-commercial use only, and this page may quote it."]
    licence = notices("licence", limited * any(file.noncommercial for file in files.files))
    listed = Section(f"{counted(count, 'file')}, with hashes", [files], folded=count > _OPEN_FILES)
    yield Section("Data and licences", [*licence, listed], views=View.FULL)
    yield Section("Data and licences", [files], appendix=True, views=View.RECORD)
    scorers = {(each.role, str(each)): each for result in results for each in result.scorers}.values()
    facts = [
        *parts.model_facts(report.model),
        *(
            (
                f"Scorer for {s.role}",
                s.name + f", label {s.label}" * bool(s.label) + f", revision {s.revision}" * bool(s.revision),
            )
            for s in scorers
        ),
        ("Run", f"{report.run}, started {created:%Y-%m-%d %H:%M %Z}, took {duration(report.seconds)}"),
        ("Plan", f"{plan.id}, seed {plan.seed}" + (f", limit {plan.limit:,}" if plan.limit else "")),
        ("Requests", ", ".join(f"{count:,} {kind}" for kind, count in report.calls.items())),
        ("Approved by", parts.CONSENT.get(report.consent, report.consent)),
        ("Versions", ", ".join(f"{name} {version}" for name, version in report.versions.items())),
    ]
    yield Section("The run", [Facts(parts.known(facts))], appendix=True)
    papers = owners((text, result.metric) for result in results for text in _citations(result))
    cited = [f"{sentence(text)} For {', '.join(names)}." for text, names in papers.items()]
    yield Section("Citations", [Bullets(cited)], views=View.FULL)
    rerun = [
        Paragraph(
            "With the run's folder at hand, this checks its hashes, recomputes every score and runs its "
            "plan again:"
        ),
        Code(shlex.join(["bias-engine", "verify", report.run, "--rerun"])),
    ]
    repeat = [*parts.repeating(lambda: command_for(plan)), Section("", rerun, views=View.FULL)]
    yield Section("To repeat it", repeat, appendix=True)


RUNS = Layout({Report: report_document})
