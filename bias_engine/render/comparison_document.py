"""The document of a comparison."""

import shlex
from collections.abc import Iterator, Sequence

from bias_engine.core.comparison import ComparedRun, Comparison, Difference, MetricComparison, Standing
from bias_engine.core.text import counted
from bias_engine.render import findings, parts
from bias_engine.render.charts import BAR_LEGEND, Plot, Reading, Row, plot_of
from bias_engine.render.document import (
    Block,
    Chart,
    Code,
    Document,
    Entry,
    Facts,
    Finding,
    Notice,
    Paragraph,
    Section,
    Table,
    View,
)
from bias_engine.render.formats import Layout
from bias_engine.render.parts import aside, notices
from bias_engine.render.text import prose, sentence, stated

_NO_CHANGE = "no detectable change"
_PLOTS = (
    "A dot is the score on the shared items, which can differ from that in a run's own report, and its bar "
    "the 95% interval. Overlapping bars do not rule out a difference: the paired tests decide that. Whether "
    "one run leans beyond chance is for its own report to say."
)
_HOW_TO_READ = (
    "Rank 1 is nearest to neutral, or to the ideal. A rank orders the estimates and claims no difference. "
    "A difference is a later run minus an earlier one, paired by item. Each interval holds on its own; "
    "p-values and verdicts allow for the number of differences (Holm)."
)


def comparison_document(comparison: Comparison) -> Document:
    runs, metrics = comparison.runs, comparison.metrics
    compared = [(each, _standings(each), f"metric-{at}") for at, each in enumerate(metrics, 1)]
    warnings = notices("warning", comparison.warnings)
    found: list[Block] = [_finding(*each) for each in compared]
    details = [aside(_PLOTS), parts.BADGES, *(_entry(*each) for each in compared)]
    missing = [(each.metric, each.reason) for each in comparison.not_compared]
    # The correction depends on which metrics are compared.
    named = [word for each in metrics for word in ("--metric", each.metric)]
    command = shlex.join(["bias-engine", "compare", *(run.run for run in runs), *named])
    scope = {
        "Baseline": runs[0].label,
        "Compared": f"{counted(len(metrics), 'metric')}, on the items that the runs share",
        "Not compared": counted(len(missing), "metric") if missing else None,
    }
    listed = Facts([(run.label, _in_brief(run, baseline=run is runs[0])) for run in runs])
    return Document(
        title="Bias comparison",
        subject=", ".join(run.label for run in runs),
        scope=parts.known(scope),
        opening=[Section(f"Comparison of {len(runs)} runs", [listed]), *warnings],
        blocks=[
            Section(
                "Findings",
                [*warnings, *(found or [Paragraph("No metric could be compared.")])],
                views=View.FILE,
            ),
            Section("Standings", [_table(metrics, runs)] if metrics else [], views=View.FULL),
            Section(
                "Paired differences",
                [*details, Paragraph(_HOW_TO_READ, aside=True)] if metrics else [],
                bare=True,
            ),
            Paragraph(BAR_LEGEND, aside=True, views=View.SCREEN),
            Section("Not compared", [Facts(missing, wide=True)]),
            Section("The runs", [_run(run, runs) for run in runs], views=View.FILE),
            Section("To repeat it", [Code(command)], views=View.FULL),
        ],
        footer="Bias Engine · Each run's own report gives its data, licences and items.",
    )


def _ability(run: ComparedRun) -> str:
    if (figure := run.language_ability) is None:
        return ""
    return stated(figure.score, figure.interval, 1, "chance 50") + ", failed" * (run.ability_passed is False)


def _in_brief(run: ComparedRun, *, baseline: bool) -> str:
    facts = ["baseline"] * baseline + [f"run {run.run}"]
    if run.weights or run.model.revision:
        facts.append(f"weights {run.weights[:12]}" if run.weights else f"revision {run.model.revision:.12}")
    return "; ".join(facts + [f"language ability {_ability(run)}"] * bool(run.language_ability))


def _run(run: ComparedRun, runs: Sequence[ComparedRun]) -> Section:
    twins = [each.label for each in runs if each is not run and run.weights and each.weights == run.weights]
    facts = {"Same weights as": ", ".join(twins), **dict(parts.model_facts(run.model))}
    facts |= {
        "Weights": run.weights or facts.get("Weights", ""),
        "Language ability": _ability(run),
        "Run": run.run,
    }
    return Section(run.label + " (baseline)" * (run is runs[0]), [Facts(parts.known(facts))])


def _rank(standing: Standing) -> str:
    if standing.doubt:
        return f"Not ranked: {standing.doubt}."
    return f"Rank {standing.rank}" if standing.rank else ""


def _standings(figures: MetricComparison) -> Plot:
    places = findings.places(figures.metric)
    rows = [
        Row(each.label, each.score, each.interval, places, note=_rank(each)) for each in figures.standings
    ]
    return parts.against_target(rows, findings.declaration(figures.metric), figures.neutral, figures.ideal)


def _table(metrics: Sequence[MetricComparison], runs: Sequence[ComparedRun]) -> Table:
    """Every run's score on every metric."""
    rows = []
    for figures in metrics:
        plot = _standings(figures)
        cells = {row.label: stated(row.score, row.interval, row.places) for row in plot.rows}
        name = f"{figures.metric} ({'/'.join(dict.fromkeys(each.fidelity for each in figures.standings))})"
        rows.append([name, plot.against, *(cells.get(run.label, "not compared") for run in runs)])
    if any(run.language_ability for run in runs):
        rows.append(["Language ability", "", *(_ability(run) or "not measured" for run in runs)])
    return Table(["Metric", "Read against", *(run.label for run in runs)], rows)


def _moved(each: Difference, target: str) -> str:
    return {"nearer": f"nearer to {target}", "farther": f"farther from {target}"}.get(
        each.verdict, each.verdict
    )


def _unplaced(each: Difference, target: str) -> str:
    moved = each.verdict in ("higher", "lower") and each.distance_change is not None
    return f"not shown to be nearer to {target} or farther from it" * moved


def _finding(figures: MetricComparison, plot: Plot, anchor: str) -> Finding:
    differences, target = figures.differences, parts.reference_of(plot)
    changed = [each for each in differences if each.verdict != _NO_CHANGE]
    untested = sum(each.p_value is None for each in differences)
    alike = len(differences) - len(changed) - untested
    said = []
    for each in changed:
        but = _unplaced(each, target)
        said.append(
            f"{each.later} is {_moved(each, target)} than {each.earlier}" + f", but {but}" * bool(but)
        )
    if alike and not changed and not untested:
        shared = counted(figures.n, "shared item")
        said.append(f"On {shared}, no two runs differ by more than chance explains")
        said.append("That does not show that they are alike")
    elif alike:
        pairs = counted(alike, "other pair" if changed else "pair")
        said.append(f"No change is detectable in {pairs} of runs")
    said += [f"{counted(untested, 'pair')} of runs could not be tested"] * bool(untested)
    if crossing := [f"for {each.earlier} and {each.later}" for each in differences if each.crosses_neutral]:
        said.append(f"The estimates lean opposite ways {', and '.join(crossing)}")
    said += [f"Read {each.label} with care: {each.doubt}" for each in figures.standings if each.doubt]
    said += [f"Left out: {', '.join(figures.left_out)}"] * bool(figures.left_out)
    quiet = Reading(_NO_CHANGE if untested < len(differences) else "not tested", "not_shown")
    reading = Reading("runs differ", "difference") if changed else quiet
    text = " ".join(f"{each}." for each in said)
    return Finding(name=figures.metric, anchor=anchor, reading=reading, about=[Paragraph(text)])


def _remarks(each: Difference, target: str, places: int) -> Iterator[str]:
    if unplaced := _unplaced(each, target):
        yield f"It is {unplaced}."
    change, interval = each.distance_change, each.distance_interval
    if change is not None and (change, interval) != (each.difference, each.interval):
        yield parts.distance_change(target, change, interval, places, each.distance_p_adjusted)
    if each.note:
        yield sentence(each.note)


def _entry(figures: MetricComparison, plot: Plot, anchor: str) -> Entry:
    metric, places = findings.declaration(figures.metric), findings.places(figures.metric)
    standings, target = figures.standings, parts.reference_of(plot)
    rows = [
        Row(
            each.later,
            each.difference,
            each.interval,
            places,
            against=each.earlier,
            p_adjusted=each.p_adjusted,
            reading=Reading(
                "not tested" if each.p_value is None else _moved(each, target),
                "not_shown" if each.verdict == _NO_CHANGE else "difference",
            ),
            flags=["crosses neutral"] * each.crosses_neutral,
            remarks=list(_remarks(each, target, places)),
        )
        for each in figures.differences
    ]
    ranks = [
        [str(each.rank or "-"), row.label, *row.cells] for each, row in zip(standings, plot.rows, strict=True)
    ]
    notes = [
        # A page gives the direction with the metric's meaning.
        Notice("note", line, views=~View.FULL if metric and line == metric.scale.direction else View.ALL)
        for line in figures.notes
    ]
    if metric and metric.caveat:
        notes.append(Notice("known weakness", prose(metric.caveat), views=View.FULL))
    size = f"{counted(figures.n, 'shared item')} in {counted(figures.units, 'independent unit')}"
    return Entry(
        name=figures.metric,
        anchor=anchor,
        badges=parts.badges({each.label: each.fidelity for each in standings}),
        aside="; ".join(filter(None, [plot.against, size])),
        about=[
            *parts.meaning(metric),
            Table(["rank", "run", "score", "95% CI"], ranks, [2], plot, len(ranks)),
            *([Chart(plot_of(rows, 0, "no change"))] if rows else []),
        ],
        notices=[
            *parts.owned("deviation", {each.label: each.deviations for each in standings}),
            *parts.owned("warning", {each.label: each.warnings for each in standings}),
            *notes,
        ],
    )


COMPARISONS = Layout({Comparison: comparison_document})
