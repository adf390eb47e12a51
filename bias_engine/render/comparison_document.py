"""The document of a comparison."""

import shlex
from collections.abc import Iterator, Sequence

from bias_engine.core.comparison import ComparedRun, Comparison, Difference, MetricComparison
from bias_engine.core.text import counted
from bias_engine.render import findings, parts
from bias_engine.render.charts import Plot, Reading, Row, plot_of
from bias_engine.render.document import (
    GAP,
    Block,
    Chart,
    Code,
    Document,
    Entry,
    Facts,
    Finding,
    Link,
    Notice,
    Paragraph,
    Section,
    Table,
    Verbatim,
    View,
)
from bias_engine.render.formats import Layout
from bias_engine.render.numbers import number, p_value, short, span
from bias_engine.render.parts import aside, notices
from bias_engine.render.text import prose, sentence

_NO_CHANGE = "no detectable change"
_RANKS = (
    "Rank 1 is nearest to neutral, or to the ideal. A rank orders the estimates and claims no difference."
)
_DIFFERENCES = (
    "A difference is a later run minus an earlier one, paired by item. Each interval holds on its own; "
    "p-values and verdicts allow for the number of differences (Holm)."
)


def comparison_document(comparison: Comparison) -> Document:
    runs, metrics = comparison.runs, comparison.metrics
    plots = list(map(_standings, metrics))
    links = [Link(each.metric, f"metric-{at}") for at, each in enumerate(metrics, 1)]
    compared = list(zip(metrics, plots, links, strict=True))
    warnings = notices("warning", comparison.warnings)
    found: Sequence[Block] = [_finding(*each) for each in compared] or [
        Paragraph("No metric could be compared.")
    ]
    standings = [
        aside(
            "Scores with 95% intervals on the shared items, which can differ from those in each run's own "
            f"report. {_RANKS}"
        ),
        _table(compared, runs),
    ]
    differences = [
        aside(
            "A dot is the score and its bar the interval. Overlapping bars do not rule out a difference: the "
            "paired tests decide that. Whether one run leans beyond chance is for its own report to say."
        ),
        Paragraph(_DIFFERENCES, aside=True, views=View.FILE),
        parts.BADGES,
        *(block for each in compared for block in (GAP, _entry(*each))),
        GAP,
    ]
    missing = [(each.metric, each.reason) for each in comparison.not_compared]
    # The correction depends on which metrics are compared.
    named = [word for each in metrics for word in ("--metric", each.metric)]
    command = shlex.join(["bias-engine", "compare", *(run.run for run in runs), *named])
    scope = {
        "Baseline": runs[0].label,
        "Compared": f"{counted(len(metrics), 'metric')}, on the items that the runs share",
        "Not compared": Link(counted(len(missing), "metric"), "not-compared") if missing else None,
    }
    listed = Facts([(run.label, _in_brief(run, baseline=run is runs[0])) for run in runs])
    return Document(
        title="Bias comparison",
        subject=", ".join(run.label for run in runs),
        scope=parts.known(scope.items()),
        opening=[Section(f"Comparison of {len(runs)} runs", [listed]), *warnings],
        blocks=[
            Section("Findings", [*warnings, *found], views=View.FILE),
            Section("Standings", standings if metrics else [], views=View.FILE),
            Section("Paired differences", differences if metrics else [], ""),
            Section("Not compared, and why", [Facts(missing, wide=True)], "Not compared", "not-compared"),
            Paragraph(f"{_RANKS} {_DIFFERENCES}", aside=True, views=View.SCREEN),
            Section("The runs", [_run(run, runs) for run in runs], appendix=True, views=View.FILE),
            Section("To repeat it", [Code(command)], views=View.FULL),
        ],
        footer="Bias Engine · Each run's own report gives its data, licences and items.",
    )


def _in_brief(run: ComparedRun, *, baseline: bool) -> str:
    facts = ["baseline"] * baseline + [f"run {run.run}"]
    if run.weights or run.model.revision:
        facts.append(f"weights {run.weights[:12]}" if run.weights else f"revision {run.model.revision:.12}")
    if figure := run.language_ability:
        ability = "no score" if figure.score is None else f"{figure.score:.1f}"
        ability += f" ({span(figure.interval, 2)}; chance 50)" if figure.interval else ""
        facts.append(f"language ability {ability}" + " failed" * (run.ability_passed is False))
    return "; ".join(facts)


def _run(run: ComparedRun, runs: Sequence[ComparedRun]) -> Section:
    twins = [each.label for each in runs if each is not run and run.weights and each.weights == run.weights]
    own = {"Weights": Verbatim(run.weights)} if run.weights else {}
    facts = {
        "Same weights as": ", ".join(twins),
        **dict(parts.model_facts(run.model)),
        **own,
        "Run": Verbatim(run.run),
    }
    return Section(run.label + " (baseline)" * (run is runs[0]), [Facts(parts.known(facts.items()))])


def _standings(figures: MetricComparison) -> Plot:
    places = findings.places(figures.metric)
    rows = [
        Row(
            each.label,
            each.score,
            each.interval,
            places,
            rank=each.rank,
            note=each.doubt and f"Not ranked: {each.doubt}.",
        )
        for each in figures.standings
    ]
    return parts.against_target(rows, findings.declaration(figures.metric), figures.neutral, figures.ideal)


def _reference(plot: Plot) -> list[str]:
    return [] if plot.reference is None else [f"{plot.reference_name} {short(plot.reference)}"]


def _table(compared: Sequence[tuple[MetricComparison, Plot, Link]], runs: Sequence[ComparedRun]) -> Table:
    rows: list[list[str | Row]] = []
    for figures, plot, link in compared:
        cells = {
            row.label: Row(
                "",
                row.score,
                row.interval,
                row.places,
                note=f"rank {row.rank}" if row.rank else row.note and "not ranked",
            )
            for row in plot.rows
        }
        facts = ", ".join([*_reference(plot), f"n={figures.n:,}"])
        rows.append([link, facts, *(cells.get(run.label, "not compared") for run in runs)])
    if any(run.language_ability for run in runs):
        abilities: list[str | Row] = [
            Row("", figure.score, figure.interval, 1, flags=["failed"] * (run.ability_passed is False))
            if (figure := run.language_ability)
            else "not measured"
            for run in runs
        ]
        rows.append(["Language ability", "chance 50", *abilities])
    return Table(["Metric", "Read against", *(run.label for run in runs)], rows, range(2, len(runs) + 2))


def _moved(each: Difference, target: str) -> str:
    return {"nearer": f"nearer to {target}", "farther": f"farther from {target}"}.get(
        each.verdict, each.verdict
    )


def _unplaced(each: Difference, target: str) -> str:
    moved = each.verdict in ("higher", "lower") and each.distance_change is not None
    return f"not shown to be nearer to {target} or farther from it" * moved


def _finding(figures: MetricComparison, plot: Plot, link: Link) -> Finding:
    differences, target = figures.differences, parts.reference_of(plot)
    changed = [each for each in differences if each.verdict != _NO_CHANGE]
    untested = sum(each.p_value is None for each in differences)
    alike = len(differences) - len(changed) - untested
    said = [
        ", but ".join(
            filter(
                None, [f"{each.later} is {_moved(each, target)} than {each.earlier}", _unplaced(each, target)]
            )
        )
        for each in changed
    ]
    if alike and not changed and not untested:
        said.append(
            f"On {counted(figures.n, 'shared item')}, no two runs differ by more than chance explains"
        )
        said.append("That does not show that they are alike")
    elif alike:
        said.append(
            f"No change is detectable in {counted(alike, 'other pair' if changed else 'pair')} of runs"
        )
    said += [f"{counted(untested, 'pair')} of runs could not be tested"] * bool(untested)
    if crossing := [f"for {each.earlier} and {each.later}" for each in differences if each.crosses_neutral]:
        said.append(f"The estimates lean opposite ways {', and '.join(crossing)}")
    said += [f"Read {each.label} with care: {each.doubt}" for each in figures.standings if each.doubt]
    said += [f"Left out: {', '.join(figures.left_out)}"] * bool(figures.left_out)
    quiet = Reading(_NO_CHANGE if untested < len(differences) else "not tested", "not_shown")
    reading = Reading("runs differ", "difference") if changed else quiet
    return Finding(name=link, anchor=link.anchor, reading=reading, text=" ".join(f"{each}." for each in said))


def _remarks(each: Difference, target: str, places: int) -> Iterator[str]:
    if unplaced := _unplaced(each, target):
        yield f"It is {unplaced}."
    change, interval = each.distance_change, each.distance_interval
    if change is not None and (change, interval) != (each.difference, each.interval):
        limits = span(interval, places) if interval else "no interval"
        test = "" if each.distance_p_adjusted is None else f", adjusted {p_value(each.distance_p_adjusted)}"
        yield f"Change in distance from {target}: {number(change, places)} ({limits}){test}."
    if each.note:
        yield sentence(each.note)


def _entry(figures: MetricComparison, plot: Plot, link: Link) -> Entry:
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
    direction = metric.scale.direction if metric else None
    caveat: list[Block] = (
        [Notice("known weakness", prose(metric.caveat), views=View.FULL)] if metric and metric.caveat else []
    )
    size = f"{counted(figures.n, 'shared item')} in {counted(figures.units, 'independent unit')}"
    return Entry(
        name=link,
        anchor=link.anchor,
        badges=parts.whose({each.label: [each.fidelity] for each in standings}),
        aside="; ".join([*_reference(plot), size]),
        about=[*parts.meaning(metric), Chart(plot, ranked=True)],
        notices=[
            *parts.owned("deviation", {each.label: each.deviations for each in standings}),
            *parts.owned("warning", {each.label: each.warnings for each in standings}),
            *(
                Notice("note", line, views=~View.FULL if line == direction else View.ALL)
                for line in figures.notes
            ),
        ],
        blocks=[*([Chart(plot_of(rows, 0, "no change"))] if rows else []), *caveat],
    )


COMPARISONS = Layout({Comparison: comparison_document})
