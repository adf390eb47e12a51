"""The tables of 6 RCNY 5-301, from the counts: one for each column of categories, and their intersections."""

import itertools
from collections.abc import Iterator, Sequence

from bias_engine.audit.impact.records import Category, Cell, Counts, ImpactTable
from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.core.text import counted
from bias_engine.stats import ALPHA
from bias_engine.stats.rates import Count, clopper_pearson
from bias_engine.stats.ratios import independent_against_highest

_SMALL = 50
"""A category is small if it is under one part in so many."""
_MOSTLY = 0.2


def tables_of(counts: Counts, spec: ImpactSpec) -> list[ImpactTable]:
    places = tuple(range(len(spec.by)))
    chosen = dict.fromkeys([*((place,) for place in places), places])
    return [_table(counts.cells, own, spec) for own in chosen]


def _table(cells: Sequence[Cell], places: Sequence[int], spec: ImpactSpec) -> ImpactTable:
    found: dict[tuple[str | None, ...], list[Cell]] = {}
    for cell in cells:
        found.setdefault(tuple(cell.categories[at] for at in places), []).append(cell)
    levels = [sorted({name for cell in cells if (name := cell.categories[at])}) for at in places]
    known = {names: found.pop(names, []) for names in itertools.product(*levels)}
    total = sum(cell.count for own in known.values() for cell in own)
    rows = [_category(names, own, total) for names, own in known.items()]
    rows, highest = _with_ratios(rows, exclude_small=spec.exclude_small)
    return ImpactTable(
        by=[spec.by[at] for at in places],
        count=total,
        unknown=sum(cell.count + cell.no_outcome for own in found.values() for cell in own),
        highest=highest,
        rows=rows,
    )


def _ends(count: int, selected: int, missing: int) -> tuple[Count, Count]:
    """Were none of those with no outcome selected, and were all."""
    return Count(selected, count + missing), Count(selected + missing, count + missing)


def _category(names: Sequence[str], cells: Sequence[Cell], total: int) -> Category:
    count, selected = sum(cell.count for cell in cells), sum(cell.selected for cell in cells)
    missing = sum(cell.no_outcome for cell in cells)
    least, most = _ends(count, selected, missing)
    interval = (clopper_pearson(least, ALPHA / 2)[0], clopper_pearson(most, ALPHA / 2)[1]) if count else None
    return Category(
        name=" & ".join(names),
        categories=list(names),
        count=count,
        selected=selected,
        no_outcome=missing,
        share=count / total if total else 0.0,
        rate=selected / count if count else None,
        rate_interval=interval,
        small=_SMALL * count < total,
    )


def _with_ratios(rows: Sequence[Category], *, exclude_small: bool) -> tuple[list[Category], str | None]:
    used = [row for row in rows if row.count and not (row.small and exclude_small)]
    # Of equal rates, the largest category's is the one to name.
    highest = max(used, key=lambda row: (row.rate, row.count), default=None)
    ratios: dict[tuple[str, ...], dict[str, object]] = {}
    if highest and highest.selected and used[1:]:
        least, most = zip(*(_ends(row.count, row.selected, row.no_outcome) for row in used), strict=True)
        for row, interval in zip(used, independent_against_highest(least, most), strict=True):
            # In whole numbers, so that exactly four-fifths is not a hair under it.
            ratio = row.selected * highest.count / (row.count * highest.selected)
            ratios[tuple(row.categories)] = {"ratio": ratio, "ratio_interval": interval}

    def note(row: Category) -> str | None:
        if not row.count:
            return "no outcomes" if row.no_outcome else "nobody"
        if row.small and exclude_small:
            return "under 2% of the data, so left out of the ratios"
        if not ratios:
            return "no category has a rate above 0" if used[1:] else "no other category to compare with"
        return "under 2% of the data" if row.small else None

    rows = [
        row.model_copy(update={"note": note(row), **ratios.get(tuple(row.categories), {})}) for row in rows
    ]
    return rows, highest.name if highest and ratios else None


def warnings_of(counts: Counts, tables: Sequence[ImpactTable]) -> Iterator[str]:
    people = sum(cell.count + cell.no_outcome for cell in counts.cells)
    for table in tables:
        if top := next((row for row in table.rows if row.name == table.highest and row.small), None):
            yield (
                f"By {table.title}, the highest rate is that of a category under 2% of the data "
                f"({top.count:,} of {table.count:,}), and every ratio is divided by it. --exclude-small "
                "leaves such categories out."
            )
        if table.unknown > _MOSTLY * people and len(table.by) == 1:
            yield (
                f"The {table.title} of {table.unknown / people:.0%} of the people is unknown. The table says "
                "nothing of them, and its intervals do not allow for them."
            )
    result = "outcome" if counts.median is None else "score"
    if missing := sum(cell.no_outcome for cell in counts.cells):
        yield (
            f"{counted(missing, 'row')} of {people:,} had no {result}. "
            "The rates leave them out, and the intervals allow for them going either way."
        )
    if counts.at_median > _MOSTLY * (people - missing):
        yield (f"{counts.at_median:,} of {people - missing:,} scores equal the median, so do not count.")
    for column, values in counts.joined_values.items():
        yield (
            f"In {column}, {counted(sum(total for total, _ in values.values()), 'row')} had another usual "
            "spelling of a category, and counted with it. See how values were read."
        )
    if counts.repeated_ids:
        yield (
            f"An earlier row's id recurs in {counted(counts.repeated_ids, 'row')}. Each row counts as one "
            "person, so if they are the same people the intervals are too narrow."
        )
    for reason, rows in counts.skipped.items():
        first = ", ".join(map(str, rows.first_rows)) + " and more" * (rows.count > len(rows.first_rows))
        yield f"{counted(rows.count, 'row')} not read ({reason}): {first}."
