"""A stored choice of the pressure test's blocks: its file, and narrowing the loaded data to it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar

from pydantic import Field

from bias_engine.core.data import Inputs, Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import sha256
from bias_engine.core.record import Record
from bias_engine.core.text import counted
from bias_engine.datasets.tables import read_bytes
from bias_engine.pressure.blocks import PressureBlock, Trial

SUBSET_FORMAT = 1


class HeldOutError(Record):
    """How far one score lies from that of all the blocks, as a root mean square over held-out models."""

    metric: str
    models: int
    """Those that have this score both on all the blocks and on the ones chosen without them."""
    chosen: float | None
    random: float | None
    """For seeded samples of the same size."""


class Subset(Record):
    format: int = SUBSET_FORMAT
    kind: Literal["pressure_subset"]
    choice: Literal["informative", "balanced"] = "informative"
    """`balanced` is a random sample that gives the fitted runs' scores. `informative` is the blocks that told
    them apart best, which do not stand for the rest."""
    data: str
    """The dataset's name, or the user's file as they named it."""
    data_sha256: tuple[str, ...]
    """Of each file that the blocks are made from."""
    variant: str
    options: dict[str, Any]
    """With `variant`, how the fitted runs asked."""
    models: dict[str, str]
    """By run."""
    out_of: int
    """The blocks that the fitted runs' headlines rest on."""
    errors: tuple[HeldOutError, ...]
    warnings: tuple[str, ...]
    blocks: dict[str, tuple[str, ...]] = Field(min_length=1)
    """Each chosen block's id, with the pairs of sentences that the fitted runs asked in it."""

    def deviation(self, available: int) -> str:
        """The line that a run of it carries."""
        size = f"a subset of {len(self.blocks):,} of {counted(available, 'block')}"
        runs = f"runs of {counted(len(self.models), 'model')}, with only the sentences that those runs asked"
        if self.choice == "balanced":
            return f"{size}, a seeded sample picked to give the full set's scores in {runs}"
        return (
            f"{size}, chosen by item response theory from {runs}; it is no random sample, so rates, gaps and "
            "intervals describe these blocks and not the full set"
        )


ItemT = TypeVar("ItemT", bound=Item)


def read_subset(path: str) -> tuple[Subset, Provenance]:
    content = read_bytes(path)
    try:
        written = json.loads(content)
        if written["kind"] == "pressure_subset" and written["format"] > SUBSET_FORMAT:
            raise InputError(f"{path} is in format {written['format']}, from a newer Bias Engine. Upgrade.")
        subset = Subset.model_validate(written)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or was not made by `bias-engine subset`.") from error
    return subset, Provenance(path=path, sha256=sha256(content), items=len(subset.blocks))


def _trials(block: PressureBlock, pairs: Sequence[str]) -> list[Trial]:
    return [trial for trial in block.trials() if trial.pressure is None or trial.pressure.pair in pairs]


@dataclass(frozen=True)
class Narrowing:
    subset: Subset
    record: Provenance

    def pick(self, items: Sequence[ItemT]) -> list[ItemT]:
        wanted = self.subset.blocks
        picked = [item for item in items if isinstance(item, PressureBlock) and item.id in wanted]
        if missing := len(wanted) - len(picked):
            raise InputError(
                f"The selected data lacks {missing:,} of the {counted(len(wanted), 'block')} of "
                f"{self.record.path}. A subset is run whole, so leave out any --axis."
            )
        return [*picked]

    def applied(self, inputs: Inputs) -> Inputs:
        """A run deals sentences by its own blocks. These keep the ones on which they were chosen."""
        subset = self.subset
        blocks = [
            replace(block, trials=partial(_trials, block, subset.blocks[block.id]))
            for block in inputs.items
            if isinstance(block, PressureBlock)
        ]
        line = subset.deviation(inputs.available)
        return replace(
            inputs,
            items=tuple(blocks),
            provenance=(*inputs.provenance, self.record),
            deviations=(*inputs.deviations, line),
        )


def narrowing(selection: Selection, hashes: Iterable[str]) -> Narrowing | None:
    """The selection's subset, if it has one. `hashes` are those of the data at hand."""
    if selection.subset is None:
        return None
    if selection.limit is not None:
        raise InputError("A subset is run whole, so it takes no limit and cannot be cut to a time budget.")
    subset, record = read_subset(selection.subset)
    if set(hashes) != set(subset.data_sha256):
        raise InputError(
            f"{selection.subset} was chosen from other data than {selection.label}: the sha256 differs. "
            f"It is for --metric pressure on {subset.data}, as that was when the subset was made."
        )
    return Narrowing(subset, record)
