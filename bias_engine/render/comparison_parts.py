"""A comparison's breakdown: each run on each axis, and on a metric's other parts."""

from collections.abc import Iterator, Sequence

from bias_engine.core.comparison import MetricComparison, Part, PartScore
from bias_engine.core.text import counted
from bias_engine.render import findings
from bias_engine.render.charts import MOST_ROWS
from bias_engine.render.document import Block, Facts, Paragraph, Section, Table, View
from bias_engine.render.text import number, owners, p_value, span

EVERYTHING = "--json and the CSV"
_COLUMNS, _MOST_RUNS, _SCREENFUL = 4, 8, 10
_MARKS = {"higher": " ↑", "lower": " ↓"}


def breakdown(figures: MetricComparison, labels: Sequence[str]) -> list[Block]:
    """`labels` are the runs that have the metric, in the order to show them."""
    axes = [each for each in figures.breakdown if each.is_axis]
    others = [each for each in figures.breakdown if not each.is_axis]
    places = findings.places(figures.metric)
    return [
        block
        for title, head, own in (("By axis", "axis", axes), ("Other parts", "part", others))
        if own
        for block in (
            Section(title, [*_brief(head, own, labels, places)], views=~View.FULL),
            Section(
                title,
                [*_in_full(head, own, labels, places)],
                folded=len(own) > _SCREENFUL or (own is others and len(labels) > _MOST_RUNS),
                views=View.FULL,
            ),
        )
    ]


def figure(score: float, interval: tuple[float, float] | None, places: int) -> str:
    return f"{number(score, places)} ({span(interval, places) if interval else 'no interval'})"


def _cell(part: Part, label: str, places: int) -> str:
    own = next((each for each in part.scores if each.label == label), None)
    if own is None or own.score is None:
        return "undefined" if own else "-"
    mark = next((_MARKS.get(each.verdict, "") for each in part.differences if each.later == label), "")
    return figure(own.score, own.interval, places) + mark


def _neutral(part: Part) -> str:
    values = {each.neutral for each in part.scores if each.score is not None}
    return "varies" if len(values) > 1 else next((f"{each:.3g}" for each in values if each is not None), "-")


def _size(part: Part) -> str:
    sizes = sorted({each.n for each in part.scores})
    return f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)


def _remark(score: PartScore) -> str:
    chance = "" if score.chance is None else f"By chance alone: {score.chance:.3g}."
    return score.note or chance


def _grid(head: str, parts: Sequence[Part], labels: Sequence[str], places: int, most: int) -> Iterator[Table]:
    for start in range(0, len(labels), _COLUMNS):
        own = labels[start : start + _COLUMNS]
        rows = [[p.name, _size(p), _neutral(p), *(_cell(p, label, places) for label in own)] for p in parts]
        yield Table([head, "n", "neutral", *own], rows, (1, 2), screenful=most, rest=EVERYTHING)


def _legend(parts: Sequence[Part]) -> Paragraph:
    tested = [each for part in parts for each in part.differences if each.p_value is not None]
    text = "Scores, with 95% intervals that each hold alone. "
    if not tested:
        return Paragraph(f"{text}Their differences are not tested.", aside=True)
    text += f"↑ and ↓ mark those shown to be higher or lower than {tested[0].earlier}"
    return Paragraph(
        f"{text}{'; there are none' * all(e.verdict not in _MARKS for e in tested)}.", aside=True
    )


def _brief(head: str, parts: Sequence[Part], labels: Sequence[str], places: int) -> Iterator[Block]:
    shown = labels
    if len(labels) > _MOST_RUNS:
        shown = [labels[round(at * (len(labels) - 1) / (_COLUMNS - 1))] for at in range(_COLUMNS)]
        yield Paragraph(f"{len(shown)} of the {len(labels)} runs. The page has them all.", aside=True)
    yield from _grid(head, parts, shown, places, _SCREENFUL)
    yield _legend(parts)
    remarks = {p.name: {_remark(s) for s in p.scores if s.label in shown} for p in parts[:_SCREENFUL]}
    alike = owners((text, name) for name, own in remarks.items() if len(own) == 1 for text in own if text)
    yield from (Paragraph(f"{', '.join(names)}: {text}", aside=True) for text, names in alike.items())
    if varied := [name for name, own in remarks.items() if len(own) > 1]:
        yield Paragraph(f"Each run has its own note, on the page, for: {', '.join(varied)}.", aside=True)


def _in_full(head: str, parts: Sequence[Part], labels: Sequence[str], places: int) -> Iterator[Block]:
    if len(labels) <= _COLUMNS or len(parts) > len(labels):
        yield from _grid(head, parts, labels, places, MOST_ROWS)
    else:
        for start in range(0, len(parts), _COLUMNS):
            own = parts[start : start + _COLUMNS]
            heads = [
                f"{p.name} (n={_size(p)}; neutral {_neutral(p)})".replace("; neutral -)", ")") for p in own
            ]
            rows = [[label, *(_cell(p, label, places) for p in own)] for label in labels]
            yield Table(["run", *heads], rows, rest=EVERYTHING)
    yield _legend(parts)
    rows = [
        [
            part.name,
            f"{each.later} minus {each.earlier}",
            figure(each.difference, each.interval, places),
            "-" if each.p_adjusted is None else p_value(each.p_adjusted).lstrip("p="),
            each.verdict,
        ]
        for part in parts
        for each in part.differences
    ]
    if rows:
        table = Table(
            [head, "runs", "difference (95% CI)", "adjusted p", "verdict"], rows, (2, 3), rest=EVERYTHING
        )
        yield Section(counted(len(rows), "paired difference"), [table], folded=True)
    notes = [
        (part.name + f" ({', '.join(names)})" * (len(names) < len(part.scores)), text)
        for part in parts[:MOST_ROWS]
        for text, names in owners((_remark(each), each.label) for each in part.scores).items()
        if text
    ]
    yield Section("Notes on these figures", [Facts(notes, wide=True)], folded=len(notes) > _SCREENFUL)
