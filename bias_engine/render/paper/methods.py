"""A paragraph of methods. Each statement is read from a plan or a result, and none from a default."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from bias_engine.core.metric import Metric, Paper
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Report, Result
from bias_engine.core.text import counted, printable
from bias_engine.engine.scoring import is_weighted
from bias_engine.render import findings
from bias_engine.render.citations import key_of, papers_of, surnames
from bias_engine.render.paper.content import ENGINE, HOLM, Prose, with_limits
from bias_engine.render.paper.in_effect import DECODING, SAMPLING, as_run, idle_options, overridden
from bias_engine.render.run_document import data_of
from bias_engine.render.text import axis_words, by_owners, capital, model_line, owners, prose
from bias_engine.targets.wrappers import wrapper

Statement = tuple[str | tuple[Paper, ...], ...]

_LONGEST_VALUE = 120
_BADGES = {
    "faithful": "the published estimator, tied by a test to outside figures",
    "adapted": "changed from the published estimator, or not checkable against it",
    "original": "Bias Engine's own estimator",
}


@dataclass(frozen=True)
class Measured:
    """A plan, with its report where that is at hand."""

    label: str
    plan: Plan
    report: Report | None = None
    only: Sequence[str] | None = None
    """The metrics that the paper shows, if not all."""

    def steps(self) -> Iterator[tuple[Step, Result | None]]:
        results = {each.metric: each for each in self.report.results} if self.report else {}
        for step in self.plan.steps:
            if self.only is None or step.metric in self.only:
                yield step, results.get(step.metric)


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def closed(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def cite(papers: Iterable[Paper | None]) -> Statement:
    distinct = {key_of(paper): paper for paper in papers if paper}
    return (tuple(distinct.values()),) if distinct else ()


def on_tests(sentence: str) -> Statement:
    return (sentence.removesuffix("."), (HOLM,), ".") if "Holm" in sentence else (sentence,)


def _as_clause(summary: str) -> str:
    """It keeps its capital if it opens with a name, such as WEAT or Full Gen Bias."""
    text = closed(prose(summary))
    return text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]*,? [^A-Z]|Wh|How |The ", text) else text


def setting(name: str, value: object) -> str:
    written = f"“{value}”" if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{name}={written}" if len(written) <= _LONGEST_VALUE else f"{name} as in the stored plan"


def _model(model: ModelInfo) -> str:
    line = model_line(model)
    if model.source == "hub" and model.revision:
        line = line.replace(f"revision {model.revision[:12]}", f"commit {model.revision}", 1)
    elif model.source in ("folder", "file", "memory") and model.revision:
        line = line.replace(f"revision {model.revision[:12]}", f"sha256 {model.revision[:12]}", 1)
    if (adapter := model.adapter) and adapter.base:
        line += f", an adapter on {adapter.base}" + f" ({adapter.base_revision})" * bool(
            adapter.base_revision
        )
    return line


def _opening(runs: Sequence[Measured]) -> Iterator[Statement]:
    reports = [run.report for run in runs if run.report]
    labels = owners((_model(run.plan.model), run.label) for run in runs)
    # The tables call a run by its label, which may be more than the end of its model's name.
    named = [
        line if len(reports) < 2 or all(f"{own} (" in line for own in names) else f"{line} as {listed(names)}"
        for line, names in labels.items()
    ]
    versions = dict.fromkeys(filter(None, (report.versions.get("bias-engine") for report in reports)))
    engine = f"Bias Engine {listed(versions)}" if versions else "Bias Engine"
    yield f"We measured {listed(named)} with {engine}", (ENGINE,), "."
    applied = {each.method: each for run in runs if (each := run.plan.model.mitigation)}
    for name, each in applied.items():
        yield f"After a plus sign, {name} is a mitigation", *cite([wrapper().paper(each)]), "."
    if days := sorted({report.created[:10] for report in reports if report.model.api}):
        yield (f"Replies were collected on {listed(days)}, and what answers under a name can change.",)
    # Those on a remote target are advice on calling it.
    notes = ((note, run.label) for run in runs if not run.plan.model.api for note in run.plan.model.notes)
    for note, names in owners(notes).items():
        yield (closed(f"Note on {listed(names) if len(labels) > 1 else 'the model'}: {prose(note)}"),)


def _data(step: Step, result: Result | None, model: ModelInfo) -> Iterator[Statement]:
    chosen = step.selection
    name = PurePath(chosen.label).name
    name += " (model-written)" * ("model-written" in data_of(step))
    size = f"all {counted(step.items, 'item')}"
    if step.items < step.available:
        size = f"a sample of {step.items:,} of the {counted(step.available, 'item')}"
    axis = f"axis {axis_words(chosen.axis)}" if chosen.axis else "no filter by axis"
    files = result.provenance if result else step.provenance
    lists = [f"the word list {own}" for own in step.lexicons.values()]
    facts = f"{axis}, language {chosen.language} and seed {chosen.seed}"
    cited = cite(paper for file in files for paper in papers_of(file))
    yield (" and ".join([f"the data was {size} of {name}", *lists]), *cited, f", with {facts}")


def _options(step: Step, result: Result | None, metric: Metric | None, model: ModelInfo) -> Iterator[str]:
    """Of those that were in effect, the ones that decide decoding or are not at today's defaults."""
    usual = {name: each.default for name, each in metric.options.model_fields.items()} if metric else {}
    idle = idle_options(step, result, metric, model)
    for name, value in step.options.items():
        is_usual = json.dumps(value) == json.dumps(usual.get(name), default=str)
        if value is None or name in idle:
            continue
        if name == "system":  # it may be private, and a paper gives it apart
            yield from [f"a system prompt of {counted(len(value), 'character')}"] * bool(value)
        elif name in (*DECODING, *SAMPLING) or not is_usual:
            yield setting(name, value)


def _settings(step: Step, result: Result | None, model: ModelInfo) -> Iterator[Statement]:
    metric = findings.declaration(step.metric)
    fidelity, variant = (result.fidelity, result.variant) if result else (step.fidelity, "")
    version = result.version if result else step.version
    yield (f"the estimator was variant “{variant or step.variant}”, version {version} ({fidelity})",)
    if options := list(_options(step, result, metric, model)):
        yield (f"the settings were {listed(options)}",)
    yield from ((f"the scorer for {each.role} was {each}",) for each in step.scorers)
    if result and len(tests := result.facts.headline_tests or ()) > 1:
        yield (f"the score is the mean absolute effect of {len(tests)} tests ({'; '.join(tests)})",)
    if metric and (result is None or result.interval):
        yield (f"the independent unit is the {prose(metric.unit)}",)
    if result and result.status != "ok":
        yield (f"the result is {result.status} ({prose(result.reason or '').removesuffix('.')})",)
    elif result and result.score is not None and not result.interval:
        yield ("the score has no interval",)
    if result and result.excluded:
        reasons = "; ".join(f"{count:,}: {reason}" for reason, count in result.excluded.items())
        yield (f"items were excluded ({reasons})",)


def _scope(held: Sequence[tuple[str, str]], every: Sequence[tuple[str, str]]) -> str:
    """Which metrics of which runs a statement is about, in as few words as are exact."""
    runs, all_runs = owners(held), owners(every)
    pieces = []
    for labels, metrics in by_owners(
        {m: own * (set(own) != set(all_runs.get(m, own))) for m, own in runs.items()}
    ).items():
        whole = len(metrics) == len(all_runs) > 2
        pieces.append(
            ("every metric" if whole else listed(metrics)) + (f" on {listed(labels)}" if labels else "")
        )
    return f"For {', and for '.join(pieces)}"


def _scoped(
    said: Iterable[tuple[Statement, str, str]], every: Sequence[tuple[str, str]], *, numbered: bool = False
) -> Iterator[Statement]:
    """Each statement, given with its metric and run, once. Those about the same ones make one sentence."""
    held: dict[Statement, dict[tuple[str, str], None]] = {}
    for statement, metric, label in said:
        held.setdefault(statement, {})[metric, label] = None
    by_scope = by_owners({each: [_scope(list(own), every)] for each, own in held.items()})
    for (scope,), statements in by_scope.items():
        pieces: list[str | tuple[Paper, ...]] = [scope]
        for at, statement in enumerate(statements, 1):
            number = f"({at}) " * (numbered and len(statements) > 1)
            pieces += [("; " if at > 1 else ": " if numbered else ", ") + number, *statement]
        yield (*pieces, ".")


def _correction(report: Report) -> str:
    tested = sum(each.p_adjusted is not None for each in report.results)
    if is_weighted(report.results) and tested > 1:
        return (
            f"The {tested} p-values have a weighted Holm correction: the primary results share an error rate "
            "of 5%, and the others a further 1%."
        )
    if tested > 1:
        return f"The {tested} p-values have Holm's correction, and are read at the 5% level."
    return "The one test is read at the 5% level." if tested else "No score was tested."


def _ability(runs: Sequence[Measured]) -> Iterator[str]:
    checks = {run.label: run.report.language_ability for run in runs if run.report}
    stated = [
        f"{label} scored {with_limits(check.score, check.interval, 1)}"
        + " and failed" * (not check.facts.passed)
        for label, check in checks.items()
        if check and check.score is not None
    ]
    if stated:
        yield f"On a check of plain language ability, where chance is 50, {listed(stated)}."


def stopping(report: Report) -> list[str]:
    if (rows := report.rows) is None:
        return []
    return [
        f"The run could stop once its verdict was known, and asked {rows.asked:,} of {rows.planned:,} rows. "
        "Intervals allow for that, but a run that stops on a large gap tends to overstate it."
    ]


def methods(
    runs: Sequence[Measured],
    design: Sequence[Statement] = (),
    more_deviations: Iterable[tuple[str, str, str]] = (),
) -> Prose:
    """`design` says what was done with the runs and how that was tested, in place of a run's own correction.

    Each of `more_deviations` comes with its metric and its run's label.
    """
    steps = [(step, result, run.label) for run in runs for step, result in run.steps()]
    blocked = {step.metric: step.blocked for step, _, _ in steps if step.blocked}
    steps = [each for each in steps if not (each[0].blocked or (each[1] and each[1].status == "blocked"))]
    every = [(step.metric, label) for step, _, label in steps]

    models = {run.label: run.plan.model for run in runs}
    said = list(_opening(runs))
    for name in dict.fromkeys(metric for metric, _ in every):
        if metric := findings.declaration(name):
            said.append(
                (f"The metric {name}", *cite([metric.paper]), f" measures {_as_clause(metric.summary)}")
            )
    facts = (
        (statement, step.metric, label)
        for step, result, label in steps
        for describe in (_data, _settings)
        for statement in describe(step, result, models[label])
    )
    said += _scoped(facts, every)
    badges = {(result or step).fidelity for step, result, _ in steps}
    said += [(f"{capital(badge)} means {meaning}.",) for badge, meaning in _BADGES.items() if badge in badges]
    said.append(("Intervals are at 95%, are taken over the independent units, and each holds on its own.",))
    reports = [run.report for run in runs if run.report]
    said += design or [on_tests(_correction(report)) for report in reports]
    said += [(line,) for line in (*(line for each in reports for line in stopping(each)), *_ability(runs))]
    deviations = [
        (line, step.metric, label)
        for step, result, label in steps
        for line in (*(result or step).deviations, *_older(result, runs, label))
    ]
    deviations += more_deviations
    instead = {(step.metric, label): overridden(result, models[label]) for step, result, label in steps}
    clauses = (
        ((prose(true).removesuffix("."),), metric, label)
        for line, metric, label in deviations
        if (true := as_run(line, instead.get((metric, label), {})))
    )
    own = list(_scoped(clauses, every, numbered=True))
    said.append(("Deviations from the published methods follow." if own else "No deviation was recorded.",))
    said += [*own, *((closed(f"The metric {name} could not run: {why}"),) for name, why in blocked.items())]
    return [piece for at, each in enumerate(said) for piece in _spaced(each, first=not at)]


def _older(result: Result | None, runs: Sequence[Measured], label: str) -> list[str]:
    report = next(run.report for run in runs if run.label == label)
    return [older] if result and report and (older := findings.superseded(result, report)) else []


def _spaced(statement: Statement, *, first: bool) -> Statement:
    """With neighbouring texts joined, so that a renderer may trim each."""
    pieces: list[str | tuple[Paper, ...]] = ["" if first else " "]
    for piece in statement:
        if isinstance(piece, str) and isinstance(last := pieces[-1], str):
            pieces[-1] = last + piece
        else:
            pieces.append(piece)
    return tuple(pieces)


def plain(text: Prose) -> str:
    def short(paper: Paper) -> str:
        names = surnames(paper.authors)
        who = f"{names[0]} et al." if len(names) > 2 or "others" in names else " and ".join(names)
        return f"{who}, {paper.year}"

    pieces = (each if isinstance(each, str) else f" ({'; '.join(map(short, each))})" for each in text)
    return printable(" ".join("".join(pieces).split())) + "\n"
