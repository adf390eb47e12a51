"""A stored choice of the pressure test's blocks."""

from typing import Any, Literal

from pydantic import Field

from bias_engine.core.record import Record
from bias_engine.core.text import counted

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
