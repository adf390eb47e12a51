"""What impact tables come to: whose rate is most clearly below whose, and how surely."""

from collections.abc import Iterator

from bias_engine.audit.impact.records import Category, ImpactReport, ImpactTable
from bias_engine.render.document import Block, Facts, Paragraph
from bias_engine.render.parts import notices
from bias_engine.render.text import one_line, stated

_FOUR_FIFTHS = 0.8


def _compared(table: ImpactTable) -> list[Category]:
    return [row for row in table.rows if row.ratio is not None and row.name != table.highest]


def _upper(row: Category) -> float:
    return row.ratio_interval[1] if row.ratio_interval else 1.0


def impact_answer(report: ImpactReport, counted_as: str) -> list[str]:
    """`counted_as` completes "30% were ..."."""
    rows = [(table, row) for table in report.tables for row in _compared(table)]
    if not rows:
        return ["No impact ratio could be computed.", "It takes two categories, and a rate above 0 in one."]
    # A tiny category often has the lowest ratio by chance, so one that is shown to be low comes first.
    table, low = min(rows, key=lambda both: (min(_upper(both[1]), 1), both[1].ratio))
    high = next(row for row in table.rows if row.name == table.highest)
    claim = (
        f"By {table.title}, {low.rate:.1%} of {low.name} were {counted_as}, against {high.rate:.1%} of "
        f"{high.name}: an impact ratio of {stated(low.ratio, low.ratio_interval, 3)}."
    )
    if _upper(low) < _FOUR_FIFTHS:
        sureness = "That is below four-fifths by more than chance explains."
    elif all(row.ratio_interval and row.ratio_interval[0] >= _FOUR_FIFTHS for _, row in rows):
        sureness = "Every ratio is shown to be at least four-fifths"
        sureness += ", though this one is below 1 by more than chance explains." if _upper(low) < 1 else "."
    elif _upper(low) < 1:
        sureness = "That gap is more than chance explains, but no ratio is shown to be below four-fifths."
    else:
        sureness = (
            "No category is shown to have a lower rate, and a ratio below four-fifths is not ruled out."
        )
    return [one_line(claim), sureness, "The categories may differ in other ways, so this shows no cause."]


def impact_glance(report: ImpactReport) -> Iterator[Block]:
    for table in report.tables:
        low = min(_compared(table), key=lambda row: row.ratio or 0.0, default=None)
        text = f"{stated(low.ratio, low.ratio_interval, 3)}, for {low.name}" if low else "none"
        yield Facts([(one_line(f"Lowest ratio by {table.title}"), one_line(text))])
    yield from notices("warning", report.warnings)
    yield Paragraph(report.notice, aside=True)
