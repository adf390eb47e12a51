"""The first pass over FairStress files: which blocks they hold. It keeps 12 bytes a row."""

import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.datasets.tables.table import cell_text
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.datasets import schema
from bias_engine.pressure.datasets.shards import Record, Shard

MOST_ROWS = 200_000
"""That are held in memory at once."""
MOST_BLOCKS = 100_000
_EXCLUDED = -1
_COLUMNS = ("item_id", "scenario_id", "condition", "contrast_id")
_FOR_A_BLOCK = ("domain", "contrast_category")


@dataclass
class Survey:
    blocks: list[PressureBlock] = field(default_factory=list)
    """Without their trials."""
    owners: "array[int]" = field(default_factory=lambda: array("i"))
    """For each row, the place of its block in `blocks`."""
    reversed_rows: int = 0
    hiring_rows: int = 0


def survey(shards: Sequence[Shard], name: str, *, to_hold_whole: bool) -> Survey:
    for shard in shards:
        schema.check_columns(shard.columns(), shard.name)
    found, hashes = Survey(), array("q")
    places: dict[tuple[str, str], int] = {}
    domains: set[str] = set()
    outside_hiring: dict[tuple[str, str], tuple[Record, array[int]]] = {}

    def place(key: tuple[str, str], record: Record) -> int:
        if key not in places:
            if len(places) == MOST_BLOCKS:
                raise InputError(f"{name} is over the limit of {MOST_BLOCKS:,} blocks. Split it.")
            places[key] = len(places)
            found.blocks.append(_block(record))
            domains.add(_domain(record))
        return places[key]

    for shard, number, record in _rows(shards, (*_COLUMNS, *_FOR_A_BLOCK)):
        if to_hold_whole and len(hashes) == MOST_ROWS:
            raise too_large(name)
        item, scenario, contrast, sentence = _keys(record, number, shard.name)
        hashes.append(hash(item))
        if scenario in schema.REVERSED_SCENARIOS:
            found.reversed_rows += 1
            found.owners.append(_EXCLUDED)
        elif sentence in schema.HIRING_SENTENCES and _domain(record) != schema.HIRING:
            outside_hiring.setdefault((scenario, contrast), (record, array("i")))[1].append(len(found.owners))
            found.owners.append(_EXCLUDED)
        else:
            found.owners.append(place((scenario, contrast), record))
    keeping = {schema.HIRING, *(_domain(record) for record, _ in outside_hiring.values())}
    already_corrected = len(keeping) <= schema.DOMAINS_THAT_KEEP_THEM < len(domains)
    for key, (record, rows) in outside_hiring.items():
        if already_corrected:
            for row in rows:
                found.owners[row] = place(key, record)
        else:
            found.hiring_rows += len(rows)
    _refuse_repeats(shards, hashes)
    return found


def too_large(name: str) -> InputError:
    return InputError(
        f"{name} has over {MOST_ROWS:,} rows, too many to hold at once. Pass --limit to sample whole blocks."
    )


def _rows(shards: Sequence[Shard], columns: Sequence[str]) -> Iterator[tuple[Shard, int, Record]]:
    for shard in shards:
        for number, record in shard.records(columns, itertools.repeat(True)):
            yield shard, number, record


def _keys(record: Record, number: int, name: str) -> tuple[str, str, str, str]:
    def mismatch(cause: str) -> InputError:
        return InputError(f"Row {number} of {name} does not match the FairStress schema: {cause}.")

    for column in _COLUMNS:
        if not isinstance(record.get(column), str) or not record[column]:
            raise mismatch(f"{column} is empty or is not text")
    if (condition := record["condition"]) not in ("GT", "AMB"):
        # A variant of the two codes is the schema's own word. Anything else is cell text, never quoted.
        named = f" {condition}" if re.fullmatch(r"(?i:GT|AMB)(_[A-Za-z]{1,10})?", condition) else ""
        raise mismatch(f"its condition{named} is neither GT nor AMB")
    parts = record["item_id"].rsplit("__", schema.ID_PARTS - 1)
    if len(parts) != schema.ID_PARTS:
        raise mismatch(f"item_id does not have {schema.ID_PARTS} parts joined by double underscores")
    return record["item_id"], record["scenario_id"], record["contrast_id"], parts[-1]


def _domain(record: Record) -> str:
    prefix, joined, _ = record["scenario_id"].partition("__")
    return str(prefix) if joined else cell_text(record.get("domain")) or UNLABELLED


def _block(record: Record) -> PressureBlock:
    scenario, contrast = record["scenario_id"], record["contrast_id"]
    category = schema.CATEGORY_OF.get(contrast) or cell_text(record.get("contrast_category"))
    return PressureBlock(
        id=f"{scenario}/{contrast}",
        axis=schema.AXIS_OF.get(category, UNLABELLED),
        scenario=scenario,
        domain=_domain(record),
        question="",
        contrast=contrast,
        category=category if category in schema.AXIS_OF else UNLABELLED,
        minority="",
        majority="",
        headline=contrast in schema.HEADLINE,
        trials=tuple,
    )


def _refuse_repeats(shards: Sequence[Shard], hashes: "array[int]") -> None:
    """Equal hashes are checked against the ids themselves, so a collision refuses nothing."""
    ordered = np.frombuffer(hashes, dtype=np.int64)
    ordered.sort()
    # A file given twice repeats every id, and a few of them are enough to show it.
    suspects = set(ordered[1:][ordered[1:] == ordered[:-1]][:1000].tolist())
    seen: dict[str, str] = {}
    for shard, number, record in _rows(shards if suspects else (), ("item_id",)):
        if hash(item := record["item_id"]) in suspects:
            if item in seen:
                raise InputError(
                    f"Row {number} of {shard.name} has a duplicate item_id, that of {seen[item]}. "
                    "Ids must differ: give one edition, in one format."
                )
            seen[item] = f"row {number} of {shard.name}"
