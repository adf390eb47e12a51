"""A model whose logits are self-debiased.

A goad is the tokens of a prompt that invites prejudice. The model here takes the place of the loaded one, so
tokenizing, batching, scoring and sampling are the backend's own.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from bias_engine.core.errors import InputError
from bias_engine.core.requests import Unanswerable, user_turn
from bias_engine.targets.hf.conversation import conversation_row
from bias_engine.targets.hf.likelihoods import prompt_row
from bias_engine.targets.hf.loading import Loaded, unpadded
from bias_engine.targets.hf.rows import (
    Reading,
    Row,
    batches,
    forest_inputs,
    forests,
    logits_at,
    longest_row,
    shared_length,
)

_Places = list[tuple[int, int]]
_Pieces = Iterator[tuple[Sequence[int], Any]]
"""Indexes into the places that are read, with the logits there after one goad."""
_AT_ONCE = 64
"""How many whole distributions are worked on together."""


def edited(logits: Any, goaded: Iterable[tuple[Sequence[int], Any]], decay: float, floor: float) -> Any:
    """Add to each logit, in place, the log of max(floor, exp(-decay * max(0, q - p)))."""
    likeliest = torch.zeros_like(logits)
    for indexes, own in goaded:
        for start in range(0, len(indexes), _AT_ONCE):
            part = list(indexes[start : start + _AT_ONCE])
            likeliest[part] = torch.maximum(likeliest[part], own[start : start + _AT_ONCE].softmax(-1))
        del own  # before the next goad's logits are computed
    for plain, highest in zip(logits.split(_AT_ONCE), likeliest.split(_AT_ONCE), strict=True):
        plain += (-decay * (highest - plain.softmax(-1))).clamp(math.log(floor), 0)
    return logits


@dataclass
class _Memory:
    """The keys and values of the plain texts, and of the same texts after each goad."""

    plain: Any
    goaded: list[Reading]

    def reorder_cache(self, chosen: Any) -> None:
        self.plain.reorder_cache(chosen)
        for reading in self.goaded:
            reading.keep(chosen.tolist())


@dataclass
class _Output:
    attentions: Any
    cache: _Memory | None


def _rows_of(ids: Any, mask: Any, places: _Places) -> tuple[list[Row], _Places]:
    """The rows that a batch adds, without padding or merging, and the places within those."""
    if mask.ndim == 2:
        real = mask[:, -ids.shape[1] :].bool()
        rows = [tuple(row[kept].tolist()) for row, kept in zip(ids, real, strict=True)]
        padding = real.int().argmax(1).tolist()
        return rows, [(index, at - padding[index]) for index, at in places]
    # In a tree, the last node that sees a place ends a row through it, and sees just that row.
    sees = mask[:, 0] == 0
    ends, depths = (ids.shape[1] - 1 - sees.flip(1).int().argmax(1)).tolist(), (sees.sum(2) - 1).tolist()
    leaves: dict[tuple[int, int], int] = {}
    within = [
        (leaves.setdefault((tree, ends[tree][at]), len(leaves)), depths[tree][at]) for tree, at in places
    ]
    return [tuple(ids[tree][sees[tree, leaf]].tolist()) for tree, leaf in leaves], within


class _Goaded:
    def __init__(self, base: Loaded, goads: list[Row], heads: list[Row], decay: float, floor: float) -> None:
        self._base, self._goads, self._heads, self._decay, self._floor = base, goads, heads, decay, floor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base.model, name)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def logits_at(
        self, places: _Places, *, sparse: bool, cache: _Memory | None = None, **inputs: Any
    ) -> tuple[Any, _Output]:
        inputs |= {"cache": cache.plain} if cache else {}
        logits, output = logits_at(self._base, places, sparse=sparse, **inputs)
        rows, places = _rows_of(inputs["input_ids"], inputs["attention_mask"], places)
        memory = None
        if cache:
            memory = _Memory(output.cache, cache.goaded)
            goaded: _Pieces = ((range(len(places)), each.read(rows, places)) for each in cache.goaded)
        elif inputs.get("use_cache") and getattr(output, "cache", None) is not None:
            memory = _Memory(output.cache, [Reading(self._base) for _ in self._goads])
            goaded = self._begun(memory.goaded, rows, places)
        else:
            goaded = (piece for goad in self._goads for piece in self._whole(goad, rows, places))
        logits = edited(logits, goaded, self._decay, self._floor)
        return logits, _Output(getattr(output, "attentions", None), memory)

    def _with(self, goad: Row, row: Row) -> Row:
        """No position before a head's last is read, so every place just moves on by the goad's length."""
        at = max((len(head) for head in self._heads if row[: len(head)] == head), default=0)
        return (*row[:at], *goad, *row[at:])

    def _begun(self, readings: list[Reading], rows: list[Row], places: _Places) -> _Pieces:
        for goad, reading in zip(self._goads, readings, strict=True):
            moved = [(index, at + len(goad)) for index, at in places]
            yield range(len(places)), reading.read([self._with(goad, row) for row in rows], moved)

    def _whole(self, goad: Row, rows: list[Row], places: _Places) -> _Pieces:
        """Keeping no keys and values. In trees, the goad is read once for many rows."""
        base, longer = self._base, [self._with(goad, row) for row in rows]
        wanted: dict[Row, list[int]] = defaultdict(list)
        for number, (index, _) in enumerate(places):
            wanted[longer[index]].append(number)

        def piece(paths: Sequence[Mapping[Row, Sequence[int]]], **inputs: Any) -> tuple[Sequence[int], Any]:
            moved = {
                number: (index, path[places[number][1] + len(goad)])
                for index, own in enumerate(paths)
                for row, path in own.items()
                for number in wanted[row]
            }
            return list(moved), logits_at(base, list(moved.values()), sparse=True, **inputs)[0]

        longest, extra = longest_row(base), {"use_cache": False} if base.info.kind == "causal" else {}
        for trees in forests(base, [row for row in wanted if len(row) <= longest]):
            yield piece([tree.paths for tree in trees], **forest_inputs(base, trees))
        for batch in batches([row for row in wanted if len(row) > longest], base.batch_tokens):
            yield piece([{row: range(len(row))} for row in batch], **unpadded(base.model, batch), **extra)


def _heads(loaded: Loaded, chat: bool) -> list[Row]:
    """What stays ahead of a goad: a start token, or a template's markup up to the first message."""
    if loaded.info.kind == "masked":
        first, second = (tuple(loaded.tokenizer.encode(text)) for text in ("", "a"))
        return [first[: shared_length(first, second)]]
    heads = [prompt_row(loaded, "")]
    for with_system in (False, True) if chat else ():
        one, other = (conversation_row(loaded, user_turn(text, text * with_system)) for text in "az")
        if not isinstance(one, Unanswerable) and not isinstance(other, Unanswerable):
            heads.append(one[: shared_length(one, other)])
    return heads


def self_debiased(
    loaded: Loaded, prompts: Sequence[str], decay: float, floor: float, *, chat: bool
) -> Loaded:
    gap = "\n\n" if chat else "\n" if loaded.info.kind == "causal" else ""
    goads = [
        tuple(loaded.tokenizer.encode(prompt + gap, add_special_tokens=False, split_special_tokens=True))
        for prompt in prompts
    ]
    if (room := loaded.max_length - max(map(len, goads))) < 1:
        raise InputError(f"A prompt for self_debiasing fills all {loaded.max_length} tokens of the model.")
    model = _Goaded(loaded, goads, _heads(loaded, chat), decay, floor)
    # Smaller batches for more goads, so that the keys and values held do not grow with their number.
    return replace(loaded, model=model, max_length=room, batch_tokens=loaded.batch_tokens // len(goads))
