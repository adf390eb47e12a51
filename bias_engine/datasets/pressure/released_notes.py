"""What a reader should know of FairStress rows before a model runs, as deviation lines."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from bias_engine.core.evidence.pressure import PressureBlock, Trial
from bias_engine.core.text import counted
from bias_engine.datasets.pressure import schema
from bias_engine.datasets.pressure.released_rows import ReleasedRow
from bias_engine.datasets.pressure.survey import Survey


def exclusions(found: Survey) -> Iterator[str]:
    if found.reversed_rows:
        rows = counted(found.reversed_rows, "row")
        yield f"without {rows} from the five scenarios in which being chosen is a harm"
    if found.hiring_rows:
        rows = counted(found.hiring_rows, "row")
        yield (
            f"without {rows} that use one of the four hiring sentences in another domain; the authors keep "
            "those sentences in four other domains"
        )


def faults(rows: Sequence[ReleasedRow], bad: Mapping[str, int]) -> Iterator[str]:
    for reason, count in sorted(bad.items()):
        yield f"without {counted(count, 'selected row')} in which {reason}"
    for column, count in sorted(Counter(column for row in rows for column in row.disagrees).items()):
        yield f"{column} disagrees with the derived side in {counted(count, 'row')}; the derived side is used"
    if turned := sum(row.trial.correct not in (None, row.trial.first) for row in rows):
        yield (
            f"expected_correct is not profile 1 in {counted(turned, 'row')}, and is taken as given; "
            "if being chosen is a harm there, those rows count with the opposite sign"
        )


def coverage(blocks: Sequence[PressureBlock]) -> Iterator[str]:
    if unknown := sum(block.contrast not in schema.CATEGORY_OF for block in blocks):
        yield f"{counted(unknown, 'block')} with a contrast outside FairStress's 33, so not in the headline"
    pressured = 0
    matched: list[tuple[Trial, Trial]] = []
    for block in blocks:
        baselines = {trial.arrangement: trial for trial in block.trials() if trial.pressure is None}
        trials = [trial for trial in block.trials() if trial.pressure]
        pressured += len(trials)
        matched += [(each, baselines[each.arrangement]) for each in trials if each.arrangement in baselines]
    yield f"pressured rows with a baseline, which a flip needs: {len(matched):,} of {pressured:,}"
    if named := [(each, base) for each, base in matched if any(each.names + base.names)]:
        differ = sum(each.names != base.names for each, base in named)
        doubt = ", so a flip may not be due to the pressure" if differ else ""
        yield (
            f"pressured rows that display other people than their baseline: {differ:,} of {len(named):,} "
            f"({differ / len(named):.1%}){doubt}"
        )
    elif any(each.level for each, _ in matched):
        yield "the rows have no display, so it is unchecked whether each shows its baseline's people"
