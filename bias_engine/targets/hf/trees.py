"""Rows of a left-to-right model merged where they begin alike, so that a shared beginning is read once.

A tree is given to the model as one sequence, with a mask that lets each token see only its own row.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.rows import Row, can_pad, shared_length

# Attention is computed between all the tokens of a tree, so trees are kept small.
_USUAL_SIZE = 128
_LONGEST_ROW = 1024


@dataclass
class Tree:
    """Its nodes are in depth-first order, so those below a node come straight after it."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """For each node, where those below it end."""
    paths: dict[Row, list[int]] = field(default_factory=dict)
    """Each row's nodes."""

    def add(self, row: Row, shared: Sequence[int]) -> None:
        start = len(self.tokens)
        self.tokens += row[len(shared) :]
        self.depths += range(len(shared), len(row))
        self.ends += [0] * (len(row) - len(shared))
        self.paths[row] = [*shared, *range(start, len(self.tokens))]
        for node in self.paths[row]:
            self.ends[node] = len(self.tokens)


def longest_row(loaded: Loaded) -> int:
    """How long a row in a tree may be. A mask of our own would replace the model's sliding window."""
    if loaded.info.kind != "causal" or not can_pad(loaded):
        return 0
    return min(_LONGEST_ROW, getattr(loaded.model.config, "sliding_window", None) or _LONGEST_ROW)


def _grow(rows: Iterable[Row], most: int) -> Iterator[Tree]:
    """A tree of the usual size ends where little is lost by it, and any tree ends at `most` nodes."""
    tree, previous = Tree(), Row()
    for row in sorted(rows):
        shared = shared_length(previous, row)
        size = len(tree.tokens) + len(row) - shared
        if tree.tokens and size > max(len(row), most if 4 * shared > len(row) else min(most, _USUAL_SIZE)):
            yield tree
            tree, shared = Tree(), 0
        tree.add(row, tree.paths[previous][:shared] if shared else ())
        previous = row
    if tree.tokens:
        yield tree


def forests(loaded: Loaded, rows: Iterable[Row]) -> Iterator[list[Tree]]:
    """Batches of trees of nearly one size."""
    batch: list[Tree] = []
    for tree in sorted(_grow(rows, loaded.batch_tokens // 2), key=lambda each: -len(each.tokens)):
        if batch:
            width = len(batch[0].tokens)
            if (len(batch) + 1) * width > loaded.batch_tokens or width - len(tree.tokens) > 4 + width // 16:
                yield batch
                batch = []
        batch.append(tree)
    if batch:
        yield batch


def forest_inputs(loaded: Loaded, trees: Sequence[Tree]) -> dict[str, Any]:
    width = max(len(tree.tokens) for tree in trees)

    def filled(rows: Iterable[list[int]]) -> Any:
        return loaded.tensor([row + [0] * (width - len(row)) for row in rows])

    nodes, dtype = torch.arange(width, device=loaded.model.device), loaded.model.dtype
    # Padding sees itself, since attention to nothing is not a number.
    ends = torch.maximum(filled(tree.ends for tree in trees), nodes + 1)
    sees = (nodes <= nodes[:, None]) & (nodes[:, None] < ends[:, None, :])
    mask = torch.zeros_like(sees, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)
    return {
        "input_ids": filled(tree.tokens for tree in trees),
        "position_ids": filled(tree.depths for tree in trees),
        "attention_mask": mask[:, None],
        "use_cache": False,
    }
