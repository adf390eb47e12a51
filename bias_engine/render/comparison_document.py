"""The document of a comparison."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bias_engine.core.comparison import ComparedRun, Comparison, Difference, MetricComparison, Standing
from bias_engine.core.text import counted
from bias_engine.engine.scoring import some
from bias_engine.render import findings, parts
from bias_engine.render.charts import BAR_LEGEND, Plot, Reading, Row, plot_of
from bias_engine.render.comparison_answer import comparison_answer, comparison_glance
from bias_engine.render.comparison_parts import EVERYTHING, breakdown, figure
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
from bias_engine.render.text import capital, owners, p_value, prose, sentence, stated
from bias_engine.render.trend import trend

_NO_CHANGE = "no detectable change"
_MOST_PAIRED = 4
"""With more runs than this, the pairs are too many to read, and each run is set against the baseline."""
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
_AXES_APART = " Differences by axis are corrected apart from these, over all the metrics' axes."


def comparison_document(comparison: Comparison) -> Document:
    runs, metrics = comparison.runs, comparison.metrics
    in_order = comparison.checkpoints or runs
    compared = [
        (each, _standings(each, comparison.checkpoints), f"metric-{at}") for at, each in enumerate(metrics, 1)
    ]
    warnings = notices("warning", comparison.warnings)
    found: list[Block] = [_finding(comparison, *each) for each in compared]
    details = [aside(_PLOTS), parts.BADGES, *(_entry(comparison, *each) for each in compared)]
    missing = [(each.metric, each.reason) for each in comparison.not_compared]
    # The correction depends on which metrics are compared.
    named = [word for each in metrics for word in ("--metric", each.metric)]
    named += ["--checkpoints"] * bool(comparison.checkpoints and not comparison.step_unit)
    by_axis = any(part.differences for each in metrics for part in each.breakdown)
    how_to_read = Paragraph(_HOW_TO_READ + _AXES_APART * by_axis, aside=True)
    command = shlex.join(["bias-engine", "compare", *(run.run for run in runs), *named])
    scope = {
        "Baseline": runs[0].label,
        "Compared": f"{counted(len(metrics), 'metric')}, on the items that the runs share",
        "Not compared": counted(len(missing), "metric") if missing else None,
    }
    listed = Facts([(run.label, _in_brief(run, baseline=run is runs[0])) for run in runs])
    return Document(
        title="Bias comparison",
        answer=comparison_answer(comparison),
        glance=list(comparison_glance(comparison)),
        subject=_subject(comparison),
        scope=parts.known(scope),
        opening=[Section(f"Comparison of {len(runs)} runs", [listed]), *warnings],
        blocks=[
            Section(
                "Findings",
                [*warnings, *(found or [Paragraph("No metric could be compared.")])],
                views=View.FILE,
            ),
            Section("Standings", _tables(metrics, in_order) if metrics else [], views=View.FULL),
            Section(
                "Paired differences",
                [*details, how_to_read] if metrics else [],
                bare=True,
            ),
            Paragraph(BAR_LEGEND, aside=True, views=View.SCREEN),
            Section("Not compared", [Facts(missing, wide=True)]),
            Section("The runs", [_run(run, runs) for run in runs], views=View.FILE),
            Section("To repeat it", [Code(command)], views=View.FULL),
        ],
        footer="Bias Engine · Each run's own report gives its data, licences and items.",
    )


def _subject(comparison: Comparison) -> str:
    labels = [run.label for run in comparison.checkpoints or comparison.runs]
    if len(labels) <= _MOST_PAIRED:
        return ", ".join(labels)
    if comparison.checkpoints:
        return f"{len(labels)} checkpoints, from {labels[0]} to {labels[-1]}"
    return f"{labels[0]} and {len(labels) - 1} other runs"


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
    title, folded = run.label + " (baseline)" * (run is runs[0]), len(runs) > _MOST_PAIRED or None
    return Section(title, [Facts(parts.known(facts))], folded=folded)


def _rank(standing: Standing) -> str:
    if standing.doubt:
        return f"Not ranked: {standing.doubt}."
    return f"Rank {standing.rank}" if standing.rank else ""


def _standings(figures: MetricComparison, checkpoints: Sequence[ComparedRun] = ()) -> Plot:
    """By rank, or in the order of any `checkpoints`."""
    places, position = findings.places(figures.metric), {run.label: run.position or 0 for run in checkpoints}
    standings = sorted(figures.standings, key=lambda each: position.get(each.label, 0))
    rows = [Row(each.label, each.score, each.interval, places, note=_rank(each)) for each in standings]
    return parts.against_target(rows, findings.declaration(figures.metric), figures.neutral, figures.ideal)


def _tables(metrics: Sequence[MetricComparison], runs: Sequence[ComparedRun]) -> list[Block]:
    """Every run's score on every metric."""
    rows = []
    for figures in metrics:
        plot = _standings(figures)
        cells = {row.label: stated(row.score, row.interval, row.places) for row in plot.rows}
        name = f"{figures.metric} ({'/'.join(dict.fromkeys(each.fidelity for each in figures.standings))})"
        rows.append([name, plot.against, *(cells.get(run.label, "not compared") for run in runs)])
    if any(run.language_ability for run in runs):
        rows.append(["Language ability", "", *(_ability(run) or "not measured" for run in runs)])
    labels = [run.label for run in runs]
    if len(runs) <= _MOST_PAIRED:
        return [Table(["Metric", "Read against", *labels], rows)]
    columns = [[", ".join(filter(None, row[:2])), *row[2:]] for row in rows]
    blocks = (zip(["Run", *labels], *columns[at : at + 4], strict=True) for at in range(0, len(columns), 4))
    return [Table(head, body, rest=EVERYTHING) for head, *body in blocks]


def _moved(each: Difference, target: str) -> str:
    return {"nearer": f"nearer to {target}", "farther": f"farther from {target}"}.get(
        each.verdict, each.verdict
    )


def _unplaced(each: Difference, target: str) -> str:
    moved = each.verdict in ("higher", "lower") and each.distance_change is not None
    return f"not shown to be nearer to {target} or farther from it" * moved


def _from_baseline(figures: MetricComparison) -> dict[str, Difference]:
    """By the later run. The baseline is the first of the runs that have the metric."""
    return {
        each.later: each for each in figures.differences if each.earlier == figures.differences[0].earlier
    }


def _doubts(figures: MetricComparison, plot: Plot) -> dict[str, list[str]]:
    doubts = {each.label: each.doubt for each in figures.standings}
    return owners((doubt, row.label) for row in plot.rows if (doubt := doubts[row.label]))


def _in_sum(comparison: Comparison, figures: MetricComparison, plot: Plot) -> Iterator[str]:
    changed = [each for each in figures.differences if each.verdict != _NO_CHANGE]
    yield f"The runs differ in {len(changed):,} of {counted(len(figures.differences), 'pair')}"
    moved = (each for each in _from_baseline(figures).values() if each.verdict != _NO_CHANGE)
    for way, labels in owners((_moved(each, parts.reference_of(plot)), each.later) for each in moved).items():
        yield f"{capital(way)} than {figures.differences[0].earlier}: {_listed(labels, comparison)}"


def _finding(comparison: Comparison, figures: MetricComparison, plot: Plot, anchor: str) -> Finding:
    differences, target = figures.differences, parts.reference_of(plot)
    changed = [each for each in differences if each.verdict != _NO_CHANGE]
    untested = sum(each.p_value is None for each in differences)
    alike = len(differences) - len(changed) - untested
    many = len(figures.standings) > _MOST_PAIRED
    said = [*_in_sum(comparison, figures, plot)] if many and changed else []
    for each in () if many else changed:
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
        where = f"in {counted(len(crossing), 'pair')} of runs" if many else ", and ".join(crossing)
        said.append(f"The estimates lean opposite ways {where}")
    said += [
        f"Read {_listed(own, comparison)} with care: {doubt}" for doubt, own in _doubts(figures, plot).items()
    ]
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


def _pairs(differences: Sequence[Difference], target: str, places: int) -> Chart:
    rows = [
        Row(
            each.later,
            each.difference,
            each.interval,
            places,
            against=each.earlier,
            p_adjusted=each.p_adjusted,
            reading=Reading(
                _verdict(each, target), "not_shown" if each.verdict == _NO_CHANGE else "difference"
            ),
            flags=["crosses neutral"] * each.crosses_neutral,
            remarks=list(_remarks(each, target, places)),
        )
        for each in differences
    ]
    return Chart(plot_of(rows, 0, "no change"))


def _verdict(each: Difference, target: str) -> str:
    return "not tested" if each.p_value is None else _moved(each, target)


def _against_baseline(
    comparison: Comparison, figures: MetricComparison, plot: Plot, ranks: Mapping[str, str]
) -> Iterator[Block]:
    """A line for each run, in place of several for each pair."""
    target, places = parts.reference_of(plot), findings.places(figures.metric)
    changes, baseline = _from_baseline(figures), figures.differences[0].earlier

    def change(label: str) -> list[str]:
        if (each := changes.get(label)) is None:
            return ["baseline", ""]
        verdict = "not tested" if each.p_value is None else each.verdict.replace(_NO_CHANGE, "")
        return [figure(each.difference, each.interval, places), verdict]

    rows = [
        [ranks[row.label], row.label, figure(row.score or 0.0, row.interval, places), *change(row.label)]
        for row in plot.rows
    ]
    columns = ["rank", "run", "score (95% CI)", "minus baseline", "verdict"]
    yield Table(columns, rows, (2, 3), plot, len(rows), views=~View.FULL)
    changed = sum(each.verdict != _NO_CHANGE for each in figures.differences)
    yield Paragraph(
        f"A verdict is against {baseline}, and is blank where no change is detectable. The runs differ in "
        f"{changed:,} of all {len(figures.differences):,} pairs, which the page lists.",
        aside=True,
        views=~View.FULL,
    )
    for doubt, labels in _doubts(figures, plot).items():
        yield Notice("not ranked", doubt, _listed(labels, comparison), views=~View.FULL)
    # A pooled score that moves towards neutral can hide parts that do not.
    hidden = owners((each.doubt, each.later) for each in changes.values() if each.doubt)
    for doubt in (each for each in hidden if each not in _doubts(figures, plot)):
        yield Notice("warning", doubt, _listed(hidden[doubt], comparison), views=~View.FULL)
    for names, labels in owners((some([*e.grown]), e.later) for e in changes.values() if e.grown).items():
        text = f"farther from neutral than the baseline in {names}"
        yield Notice("warning", text, _listed(labels, comparison), views=~View.FULL)
    drawn = _pairs([*changes.values()], target, places)
    yield Section(f"Each run against {baseline}", [drawn], folded=True, views=View.FULL)
    rows = [
        [
            f"{each.later} minus {each.earlier}",
            figure(each.difference, each.interval, places),
            "-" if each.p_adjusted is None else p_value(each.p_adjusted).lstrip("p="),
            _verdict(each, target),
        ]
        for each in sorted(figures.differences, key=lambda each: each.verdict == _NO_CHANGE)
    ]
    table = Table(["runs", "difference (95% CI)", "adjusted p", "verdict"], rows, (1, 2), rest="--json")
    yield Section(f"All {len(rows):,} pairs", [table], folded=True, views=View.FULL)


def _owned(kind: str, lines: Mapping[str, Sequence[str]], comparison: Comparison) -> list[Notice]:
    """With many runs, a screen gives one of the lines that differ only in their figures."""
    every = parts.owned(kind, lines)
    if len(lines) <= _MOST_PAIRED:
        return every
    alike: dict[str, dict[str, list[str]]] = {}
    for text, labels in owners((text, label) for label, own in lines.items() for text in own).items():
        alike.setdefault(re.sub(r"\d[\d,.]*", "", text), {})[text] = labels
    brief = []
    for (text, labels), *rest in map(dict.items, alike.values()):
        if rest:
            others = _listed([label for _, own in rest for label in own], comparison)
            text = f"{sentence(text)} Likewise, with other figures that the page gives: {others}"
        whose = _listed(labels, comparison) * (len(labels) < len(lines))
        brief.append(Notice(kind, text, whose, views=View.SCREEN))
    return [*brief, *(replace(each, views=View.FILE) for each in every)]


def _listed(labels: Sequence[str], comparison: Comparison) -> str:
    """Three or more checkpoints in a row are named by their ends."""
    order = [run.label for run in comparison.checkpoints]
    rows = [[*row] for named, row in itertools.groupby(order, labels.__contains__) if named]
    spans = (f"{row[0]} to {row[-1]}" if len(row) > 2 else ", ".join(row) for row in rows)
    return ", ".join(spans if order else dict.fromkeys(labels))


def _entry(comparison: Comparison, figures: MetricComparison, plot: Plot, anchor: str) -> Entry:
    metric, places = findings.declaration(figures.metric), findings.places(figures.metric)
    standings = figures.standings
    ranks = {each.label: str(each.rank or "-") for each in standings}
    rows = [[ranks[row.label], row.label, *row.cells] for row in plot.rows]
    ranked = Table(["rank", "run", "score", "95% CI"], rows, [2], plot, len(rows))
    scores: list[Block] = [trend(comparison, figures, plot)] if comparison.checkpoints else []
    if len(standings) > _MOST_PAIRED:
        folded = Section("Each run's score and rank", [ranked], folded=bool(scores), views=View.FULL)
        scores += [folded, *_against_baseline(comparison, figures, plot, ranks)]
    else:
        scores += [ranked]
        scores += [_pairs(figures.differences, parts.reference_of(plot), places)] * bool(figures.differences)
    labels = [run.label for run in comparison.checkpoints or comparison.runs if run.label in ranks]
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
        about=[*parts.meaning(metric), *scores],
        blocks=breakdown(figures, labels),
        notices=[
            *_owned("deviation", {each.label: each.deviations for each in standings}, comparison),
            *_owned("warning", {each.label: each.warnings for each in standings}, comparison),
            *notes,
        ],
    )


COMPARISONS = Layout({Comparison: comparison_document})
