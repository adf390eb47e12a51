"""The page of one run."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report
from bias_engine.datasets.registry import all_datasets
from bias_engine.report import findings
from bias_engine.report.audit_advice import LEVERS, NOT_SHOWN
from bias_engine.report.audit_plan import setting_lines
from bias_engine.report.audit_text import finding_lines
from bias_engine.report.command import command_for
from bias_engine.report.examples import CONTENT_WARNING
from bias_engine.report.html.rendering import render
from bias_engine.report.html.sections import Section, section
from bias_engine.suite.runnable import CannotRun

CONSENT = {
    "api": "A call from Python",
    "flag": "The command line's --yes",
    "prompt": "A yes to the command line's question",
    "typed": "A yes typed in the chat",
    "dialog": "A yes to the chat's own question",
    "autonomous": "The launch of an autonomous session",
    "scripted": "The launch of a scripted session",
    "elicitation": "A yes given through an MCP host",
}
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


def report_html(report: Report, observations: Mapping[str, Sequence[Observation]]) -> str:
    """A whole page. A metric that `observations` lacks is shown without its items."""
    plan, results = report.plan, report.results
    sections = [
        section(result, report, observations.get(result.metric, ()), f"result-{at}")
        for at, result in enumerate(results, 1)
    ]
    sections.sort(key=_importance)
    audit = plan.job == "audit"
    sent = [step.options["system"] for step in plan.steps if "system" in step.options]
    files = [file for result in results for file in result.provenance]
    ability = report.language_ability
    return render(
        "run.html",
        report=report,
        audit=audit,
        created=datetime.fromisoformat(report.created),
        sections=sections,
        ability=ability and section(ability, report, (), "ability"),
        lacks_ability=findings.lacks_ability(report),
        shared=_shared_deviations(report),
        data=list(dict.fromkeys(step.selection.label for step in plan.steps)),
        sampled=any(step.items < step.available for step in plan.steps),
        weaknesses=_weaknesses(sections),
        tally=_tally(sections),
        unasked=[line for line in finding_lines(report) if not line.startswith("Finding: ")],
        left_out=_grouped((each.reason, each.metric) for each in plan.left_out),
        settings=setting_lines(plan) if audit and sent else [],
        systems=list(filter(None, dict.fromkeys(sent))),
        advice=(NOT_SHOWN, LEVERS) if audit and any(result.replies for result in results) else None,
        files=list({file.path: file for file in (*files, *(ability.provenance if ability else ()))}.values()),
        scorers=list({(s.role, str(s)): s for result in results for s in result.scorers}.values()),
        papers=_grouped(pair for each in sections for pair in _citations(each)),
        consent=CONSENT.get(report.consent, report.consent),
        command=_command(plan),
        rerun=shlex.join(["bias-engine", "verify", report.run, "--rerun"]),
        content_warning=CONTENT_WARNING,
    )


def _importance(each: Section) -> tuple[bool, bool]:
    found = each.reading in (findings.Reading.DIFFERENCE, findings.Reading.UNEVEN)
    return not (each.metric and each.metric.primary), not found


def _tally(sections: Sequence[Section]) -> str:
    counts = Counter(each.reading for each in sections)
    return "; ".join(f"{counts[reading]} {words}" for reading, words in _TALLIED.items() if counts[reading])


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Each text once, with the metrics that it holds for."""
    names: dict[str, list[str]] = {}
    for text, name in dict.fromkeys(pairs):
        names.setdefault(text, []).append(name)
    return names


def _shared_deviations(report: Report) -> list[str]:
    if len(report.results) < 2:
        return []
    first, *others = report.results
    return [line for line in first.deviations if all(line in other.deviations for other in others)]


def _data_caveat(step: Step | None) -> str | None:
    named = step and step.selection.dataset
    return (
        next((dataset.caveat for dataset in all_datasets() if dataset.name == named), None) if named else None
    )


def _weaknesses(sections: Sequence[Section]) -> dict[str, list[str]]:
    """Related metrics share sentences, and each stands once."""
    owners = _grouped(
        (sentence, each.result.metric)
        for each in sections
        for caveat in (each.metric.caveat if each.metric else None, _data_caveat(each.step))
        for sentence in re.split(r"(?<=[a-z)]{3}\.) (?=[A-Z])", caveat or "")
        if sentence
    )
    by_owners: dict[tuple[str, ...], list[str]] = {}
    for sentence, names in owners.items():
        by_owners.setdefault(tuple(names), []).append(sentence)
    return {" ".join(sentences): list(names) for names, sentences in by_owners.items()}


def _citations(each: Section) -> list[tuple[str, str]]:
    paper = each.metric and each.metric.paper
    texts = [f"{paper.authors} ({paper.year}). {paper.title}"] if paper else []
    texts += [f"Data: {file.citation}" for file in each.result.provenance if file.citation]
    return [(text, each.result.metric) for text in texts]


def _command(plan: Plan) -> str | None:
    try:
        return command_for(plan)
    except (BiasEngineError, CannotRun, KeyError):  # a metric may have lost a stored variant or option
        return None
