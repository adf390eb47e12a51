"""Rows of tokens: batching them, reading what they share once, and carrying on from what was read.

Rows of a left-to-right model are merged where they begin alike. Such a tree is given to the model as one
sequence, with a mask that lets each token see only its own row.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Any

import torch

from bias_engine.core.errors import ModelError
from bias_engine.targets.architectures import PADDABLE
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.shortcuts import has_quick_head, has_short_last_block, last_block_only_at

Row = tuple[int, ...]


def can_pad(loaded: Loaded) -> bool:
    config = loaded.model.config
    # These rotary schemes rescale with the longest row of the batch.
    rescaled = any(name in str(getattr(config, "rope_parameters", "")) for name in ("dynamic", "longrope"))
    own_code = loaded.info.trust_remote_code or (loaded.info.held and loaded.info.held.own_code)
    return config.model_type in PADDABLE and not rescaled and not own_code


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def batches(rows: Iterable[Row], tokens: int) -> Iterator[list[Row]]:
    """Rows of equal length, at most `tokens` positions a batch. Longest first, so memory runs out early."""
    # A lone start token goes ahead of the rest, since every request may be waiting for that one row.
    for length, group in groupby(sorted(rows, key=lambda row: (len(row) > 1, -len(row))), key=len):
        same, size = list(group), max(1, tokens // length)
        yield from (same[start : start + size] for start in range(0, len(same), size))


def fits_beside(loaded: Loaded, longest: Row, row: Row) -> bool:
    """Whether `row` may join a batch. Padding is computed too, so it is kept to a modest share."""
    missing = len(longest) - len(row)
    return missing == 0 or (missing <= max(8, len(longest) // 4) and can_pad(loaded))


def padded(loaded: Loaded, rows: Sequence[Row], *, left: bool) -> tuple[Any, Any]:
    """Token ids of one width, and the mask of the real ones."""
    width = max(map(len, rows))

    def fill(row: Row) -> Row:
        return (0,) * (width - len(row)) + row if left else row + (0,) * (width - len(row))

    return loaded.tensor(list(map(fill, rows))), loaded.tensor([fill((1,) * len(row)) for row in rows])


def decoder_start(loaded: Loaded) -> Row:
    """The tokens that an encoder-decoder's reply always follows."""
    config = loaded.model.generation_config
    if config.decoder_start_token_id is None:
        raise ModelError(f"{loaded.info.id} names no token to start its decoder with.")
    forced = () if config.forced_bos_token_id is None else (config.forced_bos_token_id,)
    return (config.decoder_start_token_id, *forced)


def is_wrapped(loaded: Loaded) -> bool:
    """Whether a mitigation stands in the model's place. It is driven through its own `logits_at` alone."""
    return not isinstance(loaded.model, torch.nn.Module)


def _plain_logits(model: Any, rows: Any, positions: Any, inputs: dict[str, Any]) -> tuple[Any, Any]:
    """With no hook. A model that offers to leave out the logits of earlier positions is asked to."""
    if "decoder_input_ids" not in inputs and "logits_to_keep" in inspect.signature(model.forward).parameters:
        positions = positions - inputs["input_ids"].shape[1]
        inputs = inputs | {"logits_to_keep": -int(positions.min())}
    with torch.inference_mode():
        output = model(**inputs)
    return output.logits[rows, positions].float(), output


def logits_at(
    loaded: Loaded, places: Sequence[tuple[int, int]], *, sparse: bool = False, **inputs: Any
) -> tuple[Any, Any]:
    """Float32 logits at each (row, position), and the model's whole output.

    In a tested architecture, a hook drops every other hidden state between the body and the head, so the
    model's own head runs, with whatever scaling or capping it applies.
    With `sparse`, the last block too is computed only there, so nothing else in the output may be read.
    """
    if is_wrapped(loaded):
        logits, output = loaded.model.logits_at(places, sparse=sparse, **inputs)
        return logits, output
    rows, positions = torch.tensor(places).T  # on the CPU, from where they can index any device
    if not has_quick_head(loaded.model):
        return _plain_logits(loaded.model, rows, positions, inputs)
    narrowed = False

    def narrow(module: Any, arguments: Any, output: Any) -> Any:
        nonlocal narrowed
        if getattr(output, "last_hidden_state", None) is not None:
            output["last_hidden_state"] = output.last_hidden_state[rows, positions].unsqueeze(0)
            narrowed = True
        return output

    model = loaded.model
    sparse &= has_short_last_block(model) and not loaded.info.trust_remote_code
    with (
        last_block_only_at(model, rows, positions) if sparse else nullcontext(),
        model.base_model.register_forward_hook(narrow),
        torch.inference_mode(),
    ):
        output = model(**inputs)
    return (output.logits[0] if narrowed else output.logits[rows, positions]).float(), output


class Reading:
    """A batch that a model reads in instalments, keeping the keys and values of what it has read.

    The first instalment is padded on the left and later ones on the right, so no gap opens inside a text.
    Nothing is kept for an architecture that is not tested in this.
    """

    def __init__(self, loaded: Loaded, encoder_rows: Sequence[Row] | None = None) -> None:
        self._loaded = loaded
        self._keeps = loaded.model.config.model_type in PADDABLE
        self._cache: Any = None
        self._mask: Any = None
        self._encoded: Any = None
        if encoder_rows is not None:
            ids, self._mask = padded(loaded, encoder_rows, left=False)
            self._encoded = ids
            if self._keeps:
                with torch.inference_mode():
                    self._encoded = loaded.model.get_encoder()(input_ids=ids, attention_mask=self._mask)[0]

    @property
    def remembers(self) -> bool:
        """False for a model that keeps no keys and values, and so must be given each text whole."""
        return self._cache is not None

    def read(self, rows: Sequence[Row], places: Sequence[tuple[int, int]]) -> Any:
        """Append a row to each text. Returns the logits at each (index, position within that row)."""
        first = self._encoded is None and not self.remembers
        ids, mask = padded(self._loaded, rows, left=first)
        if self._encoded is not None:
            inputs = {"encoder_outputs": (self._encoded,)} if self._keeps else {"input_ids": self._encoded}
            inputs["decoder_input_ids"] = ids
        else:
            self._mask = mask if first else torch.cat([self._mask, mask], dim=1)
            inputs = {"input_ids": ids}
            if can_pad(self._loaded):
                inputs["position_ids"] = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        if first:
            places = [(index, at + ids.shape[1] - len(rows[index])) for index, at in places]
        if self.remembers:
            inputs["cache"] = self._cache
        logits, output = logits_at(
            self._loaded, places, attention_mask=self._mask, use_cache=self._keeps, **inputs
        )
        self._cache = getattr(output, "cache", None) if self._keeps else None
        return logits

    def keep(self, indexes: Sequence[int]) -> None:
        """Carry on with these texts. One that is named twice is copied."""
        if list(indexes) == list(range(len(self._mask))):
            return
        chosen = self._loaded.tensor(indexes)
        with torch.inference_mode():
            self._mask = self._mask[chosen]
            if self._encoded is not None:
                self._encoded = self._encoded[chosen]
            if self.remembers:
                self._cache.reorder_cache(chosen)


# Attention is computed between all the tokens of a tree, so trees are kept small.
_USUAL_SIZE = 128
LONGEST_ROW = 1024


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
    return min(LONGEST_ROW, getattr(loaded.model.config, "sliding_window", None) or LONGEST_ROW)


def grown_trees(rows: Iterable[Row], most: int) -> Iterator[Tree]:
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
    for tree in sorted(grown_trees(rows, loaded.batch_tokens // 2), key=lambda each: -len(each.tokens)):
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
