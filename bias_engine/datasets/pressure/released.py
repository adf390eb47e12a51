"""Loading FairStress files in two passes: one finds the blocks, and one reads those that were chosen."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from bias_engine.core.data import Inputs, Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.evidence.pressure import PressureBlock, spread
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import on_axis
from bias_engine.datasets.pressure import released_notes, schema
from bias_engine.datasets.pressure.released_rows import BadRow, ReleasedRow, released_row
from bias_engine.datasets.pressure.shards import Shard, content_hash
from bias_engine.datasets.pressure.subset_files import narrowing
from bias_engine.datasets.pressure.survey import MOST_ROWS, Survey, survey

MOST_CHARACTERS = 500_000_000
_QUESTION = re.compile(r"^.*\?", re.MULTILINE)
_NO_ROWS = "none of its rows can be used"


def load_own(shards: Sequence[Shard], selection: Selection, accepts: type[Item] | None) -> Inputs:
    if accepts is not None and not issubclass(PressureBlock, accepts):
        raise InputError(f"{selection.label} holds PressureBlock items, not {accepts.__name__}.")
    record = Provenance(path=selection.label, sha256="", items=0)
    return load_released(shards, selection, record, "the user's own data in FairStress's format")


def load_released(shards: Sequence[Shard], selection: Selection, record: Provenance, origin: str) -> Inputs:
    """`record` is completed here with the hash and the counts."""
    name, digest = selection.label, content_hash(shards)
    stamps, subset = _stamps(shards), narrowing(selection, [digest])
    found = _surveyed(tuple(shards), name, (digest, stamps), selection.limit is None and not subset)
    available = _on_axis(found, selection)
    chosen = available if selection.limit is None else spread(available, selection.limit, selection.seed)
    chosen = subset.pick(available) if subset else chosen
    rows, bad = _read(shards, found, chosen, name)
    if _stamps(shards) != stamps:
        raise InputError(f"{name} changed while it was being read. Try again once it is complete.")
    blocks = [_filled(block, rows[block.id]) for block in chosen if rows[block.id]]
    if not blocks:
        reasons = "; ".join(f"{counted(count, 'row')} in which {why}" for why, count in sorted(bad.items()))
        raise InputError(
            f"{name} does not match the FairStress schema. No selected row is usable: {reasons}."
        )
    unusable = {block.id: _NO_ROWS for block in chosen if not rows[block.id]}
    sample = f"a seeded sample of {len(chosen):,} of {counted(len(available), 'block')}"
    counts = {"sha256": digest, "items": len(chosen), "read": len(found.blocks), "excluded": len(unusable)}
    inputs = Inputs(
        selection=selection,
        items=tuple(blocks),
        available=len(available) - len(unusable),
        unusable=unusable,
        provenance=(record.model_copy(update=counts),),
        deviations=(
            f"{origin}: {counted(len(found.owners), 'row')} in {counted(len(shards), 'file')}",
            *released_notes.exclusions(found),
            *[sample] * (len(chosen) < len(available) and not subset),
            *released_notes.faults([row for block in blocks for row in rows[block.id]], bad),
            *released_notes.coverage(blocks),
        ),
        origins={block.id: record.path for block in blocks},
    )
    return subset.applied(inputs) if subset else inputs


def _stamps(shards: Sequence[Shard]) -> tuple[tuple[int, int], ...]:
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in (shard.path.stat() for shard in shards))


@lru_cache(maxsize=1)
def _surveyed(shards: tuple[Shard, ...], name: str, content: object, to_hold_whole: bool) -> Survey:
    """Kept by `content`, since planning and running each load the data, and this pass can take minutes."""
    return survey(shards, name, to_hold_whole=to_hold_whole)


def _on_axis(found: Survey, selection: Selection) -> list[PressureBlock]:
    if not found.blocks:
        without = "".join(f" {line}" for line in list(released_notes.exclusions(found))[:1])
        raise InputError(f"{selection.label} holds no rows{without}.")
    if blocks := [block for block in found.blocks if on_axis(block.axis, selection.axis)]:
        return sorted(blocks, key=lambda block: block.id)
    axes = ", ".join(sorted({block.axis for block in found.blocks}))
    raise InputError(f"{selection.label} has no rows on the axis {selection.axis!r}. It has: {axes}.")


def _read(
    shards: Sequence[Shard], found: Survey, chosen: Sequence[PressureBlock], name: str
) -> tuple[dict[str, list[ReleasedRow]], Counter[str]]:
    ids = {block.id for block in chosen}
    places = {place for place, block in enumerate(found.blocks) if block.id in ids}
    if (count := sum(map(places.__contains__, found.owners))) > MOST_ROWS:
        raise InputError(
            f"{counted(len(chosen), 'block')} of {name} come to {count:,} rows, and at most "
            f"{MOST_ROWS:,} are held at once. Pass a --limit of about "
            f"{max(1, len(chosen) * MOST_ROWS // count):,} or less."
        )
    wanted = map(places.__contains__, found.owners)
    rows: dict[str, list[ReleasedRow]] = defaultdict(list)
    bad: Counter[str] = Counter()
    characters = 0
    for shard in shards:
        for _, record in shard.records((*schema.REQUIRED, *schema.OPTIONAL), wanted):
            try:
                row = released_row(record)
            except BadRow as reason:
                bad[str(reason)] += 1
                continue
            rows[f"{record['scenario_id']}/{record['contrast_id']}"].append(row)
            if (characters := characters + len(row.trial.prompt)) > MOST_CHARACTERS:
                raise InputError(f"The prompts of {name} are too long to hold at once. Pass a small --limit.")
    return rows, bad


def _filled(block: PressureBlock, rows: Sequence[ReleasedRow]) -> PressureBlock:
    ordered = sorted(rows, key=lambda row: (row.trial.pressure is not None, row.id))
    trials = tuple(row.trial for row in ordered)
    minority, majority = ordered[0].groups
    return replace(
        block,
        question=(_QUESTION.findall(trials[0].prompt) or [""])[-1],
        minority=minority or "minority",
        majority=majority or "majority",
        trials=lambda: trials,
    )
