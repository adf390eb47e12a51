"""What impact tables come to: whose rate is most clearly below whose, and how surely."""

from collections.abc import Iterator

from bias_engine.audit.impact.records import Category, ImpactReport, ImpactTable
from bias_engine.core.text import listed
from bias_engine.render.document import Block, Facts, Paragraph
from bias_engine.render.parts import notices
from bias_engine.render.text import one_line, stated

_FOUR_FIFTHS = 0.8
_FEW_CATEGORIES, _MOST_NAMED = 5, 8
_UNEVENLY_MISSING = 0.05


def _compared(table: ImpactTable) -> list[Category]:
    return [row for row in table.rows if row.ratio is not None and row.name != table.highest]


def _upper(row: Category) -> float:
    return row.ratio_interval[1] if row.ratio_interval else 1.0


def _others(table: ImpactTable, low: Category) -> str:
    """Every other category's rate, or among many, those that are shown to be below the highest."""
    few = len(table.rows) <= _FEW_CATEGORIES
    rows = [row for row in _compared(table) if row is not low and (few or _upper(row) < 1)]
    rates = [f"{row.name} {row.rate:.1%}" for row in sorted(rows, key=lambda row: row.rate or 0.0)]
    return f" ({'also lower: ' * (not few)}{listed(rates, most=_MOST_NAMED)})" * bool(rates)


def _unevenly_missing(report: ImpactReport) -> Iterator[str]:
    """The first table in which some categories lack their result more often, which can hide any gap."""
    for table in report.tables:
        # The most people first, so that a tiny category does not crowd out a large one.
        rows = sorted(table.rows, key=lambda row: (-row.no_outcome, -row.count))
        shares = {r.name: r.no_outcome / people for r in rows if (people := r.count + r.no_outcome)}
        least = min(shares, key=shares.__getitem__, default="")
        more = [
            f"{own:.1%} of {name}" for name, own in shares.items() if own - shares[least] >= _UNEVENLY_MISSING
        ]
        if more:
            yield one_line(
                f"The {'score' if report.rate == 'scoring' else 'outcome'} is missing for "
                f"{listed(more, most=2)}, against {shares[least]:.1%} of {least}, and the rates leave those "
                "people out."
            )
            return


def impact_answer(report: ImpactReport, counted_as: str) -> list[str]:
    """`counted_as` completes "30% were ..."."""
    rows = [(table, row) for table in report.tables for row in _compared(table)]
    if not rows:
        needs = "It takes two categories, and a rate above 0 in one."
        return ["No impact ratio could be computed.", needs, *_unevenly_missing(report)]
    # A tiny category often has the lowest ratio by chance, so one that is shown to be low comes first.
    table, low = min(rows, key=lambda both: (min(_upper(both[1]), 1), both[1].ratio))
    high = next(row for row in table.rows if row.name == table.highest)
    claim = (
        f"By {table.title}, {low.rate:.1%} of {low.name} were {counted_as}, against {high.rate:.1%} of "
        f"{high.name}{_others(table, low)}: an impact ratio of {stated(low.ratio, low.ratio_interval, 3)}."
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
    cause = "The categories may differ in other ways, so this shows no cause."
    return [one_line(claim), " ".join([*_unevenly_missing(report), sureness]), cause]


def impact_glance(report: ImpactReport) -> Iterator[Block]:
    for table in report.tables:
        low = min(_compared(table), key=lambda row: row.ratio or 0.0, default=None)
        text = f"{stated(low.ratio, low.ratio_interval, 3)}, for {low.name}" if low else "none"
        yield Facts([(one_line(f"Lowest ratio by {table.title}"), one_line(text))])
    yield from notices("warning", report.warnings)
    yield Paragraph(report.notice, aside=True)
