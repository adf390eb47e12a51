"""A weight for each row, under which the label says nothing of the group."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Paper
from bias_engine.core.names import choose
from bias_engine.core.text import counted
from bias_engine.mitigation.columns import (
    MISSING,
    GroupColumn,
    LabelColumn,
    coded_groups,
    coded_labels,
    same_length,
)
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.stats import Floats

_HEAVY = 10


@dataclass(frozen=True, kw_only=True)
class Cell:
    group: str
    label: str
    rows: int
    weight: float | None
    """None for an empty cell."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Reweighted:
    weights: Floats
    """One for each row, in order."""
    effective_size: float
    """How many rows of equal weight would be worth as much: (Σw)² / Σw²."""
    cells: list[Cell]
    missing: list[int]
    """The positions of rows with no group or no label. They are in no cell, and weigh 1."""
    warnings: tuple[str, ...]


def reweight(
    *,
    groups: Iterable[object],
    labels: Iterable[object],
    target: Literal["independence", "uniform"] = "independence",
) -> Reweighted:
    """Weights for training that give every group the same share of each label.

    `independence` keeps the shares of the groups and of the labels. `uniform` gives each cell an equal share.
    """
    uniform = choose(target, {"independence": False, "uniform": True}, "target")
    group, label = coded_groups(groups), coded_labels(labels)
    same_length(groups=group.codes, labels=label.codes)
    whole = (group.codes != MISSING) & (label.codes != MISSING)
    counts = np.zeros((len(group.names), len(label.names)))
    np.add.at(counts, (group.codes[whole], label.codes[whole]), 1)
    by_group, by_label, total = counts.sum(1), counts.sum(0), counts.sum()
    if min(np.count_nonzero(by_group), np.count_nonzero(by_label)) < 2:
        raise InputError("Reweighting needs rows of at least two groups and of at least two labels.")
    wanted = total / np.count_nonzero(counts) if uniform else np.outer(by_group, by_label) / total
    table = wanted / np.maximum(counts, 1)
    weights = np.where(whole, table[group.codes, label.codes], 1.0)
    cells = [
        Cell(
            group=group.names[g], label=label.names[k], rows=int(n), weight=float(table[g, k]) if n else None
        )
        for (g, k), n in np.ndenumerate(counts)
    ]
    missing = np.flatnonzero(~whole).tolist()
    return Reweighted(
        weights=weights,
        effective_size=float(weights.sum() ** 2 / (weights**2).sum()),
        cells=cells,
        missing=missing,
        warnings=_warnings(cells, len(missing)),
    )


def _warnings(cells: list[Cell], missing: int) -> tuple[str, ...]:
    def named(chosen: list[Cell]) -> str:
        return "; ".join(f"group {cell.group} with label {cell.label}" for cell in chosen)

    warnings = []
    if empty := [cell for cell in cells if not cell.rows]:
        warnings.append(
            f"No row has {named(empty)}. No weight can fill an empty cell, so the groups' label rates still "
            "differ. Add such rows."
        )
    if heavy := [cell for cell in cells if (cell.weight or 0) >= _HEAVY]:
        warnings.append(
            f"Each row of {named(heavy)} weighs {_HEAVY} or more, so a few rows will steer training."
        )
    if missing:
        warnings.append(
            f"The group or the label is missing in {counted(missing, 'row')}. Such a row weighs 1."
        )
    return tuple(warnings)


class ReweightingOptions(GroupColumn, LabelColumn):
    target: Literal["independence", "uniform"] = "independence"
    """`independence` keeps the shares of the groups and of the labels. `uniform` gives each cell of a group
    and a label an equal share."""


GROUP_LABEL_REWEIGHTING = Mitigator(
    name="group_label_reweighting",
    aliases=("reweighting", "reweighing"),
    category="pre",
    access="black_box",
    summary="Weighs each training row so that every group has the same share of each label.",
    caveat="It aims at equal base rates, and not at equal error rates. No weight can fill an empty cell, and "
    "a tiny cell gets a huge weight: see the effective sample size. A row with no group or label weighs 1.",
    paper=Paper(
        "Kamiran and Calders", 2012, "Data Preprocessing Techniques for Classification without Discrimination"
    ),
    evidence="training rows with a group and a label",
    options=ReweightingOptions,
    usage="reweight",
)
