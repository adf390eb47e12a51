"""Forward passes shared between requests, with the vocabulary head only at the positions that are read.

A batch holds rows of one length, unless they can be packed, or begin alike: what they share is read once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Candidates, Request, TokenScores, Unanswerable
from bias_engine.targets.hf.loading import Loaded, unpadded
from bias_engine.targets.hf.packing import can_pack, packed_logits, packs
from bias_engine.targets.hf.rows import (
    Reading,
    Row,
    Tree,
    batches,
    can_pad,
    fits_beside,
    forest_inputs,
    forests,
    logits_at,
    longest_row,
)
from bias_engine.targets.staged import Batches

RequestT = TypeVar("RequestT", bound=Request)
_SHORTEST_STEM = 8
"""A shorter prompt is cheaper to read again than to share."""


@dataclass(slots=True, eq=False)
class Read:
    """One look at the distribution that a row gives at one position. The pass fills in the last fields."""

    row: Row
    position: int
    token: int = 0
    top: int = 0
    """How many of the likeliest tokens to keep."""
    stem: int = 0
    """How many of the row's first tokens are a prompt that other rows may share: all the encoder's input."""
    logprob: float = 0.0
    top_ranked: bool = False
    attention: float | None = None
    candidates: Candidates | None = None


@dataclass(slots=True)
class Task:
    reads: list[Read]
    retokenized: bool = False
    waiting: int = field(init=False)

    def __post_init__(self) -> None:
        self.waiting = len(self.reads)

    def answer(self) -> Candidates | TokenScores:
        if self.reads and self.reads[0].candidates:
            return self.reads[0].candidates
        attention = tuple(read.attention for read in self.reads if read.attention is not None)
        return TokenScores(
            tuple(read.logprob for read in self.reads),
            tuple(read.top_ranked for read in self.reads),
            attention or None,
            self.retokenized,
        )


def require_finite(loaded: Loaded, values: Any) -> None:
    if not torch.isfinite(values).all():
        raise ModelError(
            f"{loaded.info.id} gave values that are not finite in {loaded.info.dtype}. "
            "Its weights are damaged, or it needs --dtype float32."
        )


def _fill_in(loaded: Loaded, reads: Sequence[Read], place_of: Sequence[int], logits: Any) -> None:
    logprobs = logits.log_softmax(-1)
    chosen = logprobs[loaded.tensor(place_of), loaded.tensor([read.token for read in reads])]
    require_finite(loaded, chosen)
    best = logprobs.argmax(-1).tolist()
    for read, place, logprob in zip(reads, place_of, chosen.tolist(), strict=True):
        read.logprob, read.top_ranked = logprob, best[place] == read.token
        if read.top:
            values, tokens = logprobs[place].topk(min(read.top, logprobs.shape[-1]))
            texts = tuple(loaded.tokenizer.decode([token]).strip() for token in tokens.tolist())
            read.candidates = Candidates(texts, tuple(values.tolist()))


def _by_key(loaded: Loaded, layer: Any) -> Any:
    """Longformer gives each query a window of keys around itself, in place of all the keys."""
    if loaded.model.config.model_type != "longformer":
        return layer
    length, window = layer.shape[-2:]
    at = torch.arange(length, device=layer.device)
    slots = at - at[:, None] + window // 2
    return layer[:, :, at[:, None], slots.clamp(0, window - 1)] * ((slots >= 0) & (slots < window))


def _run_whole(loaded: Loaded, rows: list[Row], reads: list[Read], attention: bool, packed: bool) -> None:
    row_index = {row: index for index, row in enumerate(rows)}
    places: dict[tuple[int, int], int] = {}
    place_of = [places.setdefault((row_index[read.row], read.position), len(places)) for read in reads]
    if packed:
        _fill_in(loaded, reads, place_of, packed_logits(loaded, rows, list(places)))
        return
    inputs = unpadded(loaded.model, rows) | ({"output_attentions": True} if attention else {})
    inputs |= {"use_cache": False} if loaded.info.kind == "causal" else {}
    logits, output = logits_at(loaded, list(places), sparse=not attention, **inputs)
    _fill_in(loaded, reads, place_of, logits)
    if attention and (layers := getattr(output, "attentions", None)):
        layers = [_by_key(loaded, layer) for layer in layers]
        if any(layer.shape[2:] != (len(rows[0]),) * 2 for layer in layers):
            return  # its attention is not between the text's tokens, so none is reported
        # Each layer is (row, head, query, key): the mean over heads and queries is what a key receives.
        received = torch.stack([layer.float().mean((1, 2)) for layer in layers]).mean(0).tolist()
        for read in reads:
            read.attention = received[row_index[read.row]][read.position]


def _run_forest(loaded: Loaded, trees: Sequence[Tree], reads: list[Read]) -> None:
    paths = {row: (index, path) for index, tree in enumerate(trees) for row, path in tree.paths.items()}
    places: dict[tuple[int, int], int] = {}
    place_of = []
    for read in reads:
        index, path = paths[read.row]
        place_of.append(places.setdefault((index, path[read.position]), len(places)))
    logits, _ = logits_at(loaded, list(places), sparse=True, **forest_inputs(loaded, trees))
    _fill_in(loaded, reads, place_of, logits)


def _run_branches(loaded: Loaded, reads: list[Read]) -> None:
    """Read each stem once, then every row's remainder after a copy of its stem's keys and values."""
    stems: dict[Row, int] = {}
    branches: dict[tuple[int, Row], int] = {}
    places: dict[tuple[int, int], int] = {}
    place_of = []
    for read in reads:
        stem = stems.setdefault(read.row[: read.stem], len(stems))
        branch = branches.setdefault((stem, read.row[read.stem :]), len(branches))
        place_of.append(places.setdefault((branch, read.position - read.stem), len(places)))
    if loaded.info.kind == "encoder_decoder":
        reading = Reading(loaded, list(stems))
    else:
        reading = Reading(loaded)
        reading.read(list(stems), [(0, 0)])
    reading.keep([stem for stem, _ in branches])
    _fill_in(loaded, reads, place_of, reading.read([rest for _, rest in branches], list(places)))


def _branch_batches(loaded: Loaded, by_stem: dict[Row, dict[Row, list[Read]]]) -> Iterator[list[Read]]:
    """Batches that bound both the positions computed and the keys and values held."""
    stems: list[Row] = []
    batch: list[list[Read]] = []
    widest = 0
    for stem in sorted(by_stem, key=len, reverse=True):
        for row, reads in by_stem[stem].items():
            rest, new = len(row) - len(stem), stems[-1:] != [stem]
            if batch and (
                (new and not fits_beside(loaded, stems[0], stem))
                or (new and len(stems) * len(stems[0]) + len(batch) * widest > loaded.batch_tokens)
                or len(batch) * (len(stems[0]) + max(widest, rest)) > 8 * loaded.batch_tokens
                or len(batch) * max(widest, rest) > 2 * loaded.batch_tokens
            ):
                yield [read for each in batch for read in each]
                stems, batch, widest = [], [], 0
            stems += [] if stems[-1:] == [stem] else [stem]
            batch.append(reads)
            widest = max(widest, rest)
    if batch:
        yield [read for each in batch for read in each]


def _run(loaded: Loaded, reads: Iterable[Read], attention: bool) -> Iterator[list[Read]]:
    """Fill in the reads, and yield those of each batch."""
    by_stem: dict[Row, dict[Row, list[Read]]] = defaultdict(lambda: defaultdict(list))
    in_trees: dict[Row, list[Read]] = defaultdict(list)
    longest = longest_row(loaded)
    for read in reads:
        (in_trees if len(read.row) <= longest else by_stem[read.row[: read.stem]])[read.row].append(read)
    for trees in forests(loaded, in_trees):
        batch = [read for tree in trees for row in tree.paths for read in in_trees[row]]
        _run_forest(loaded, trees, batch)
        yield batch
    by_row: dict[Row, list[Read]] = defaultdict(list)
    if loaded.info.kind != "encoder_decoder":
        shares = can_pad(loaded)
        for stem in list(by_stem):
            if not shares or len(stem) < _SHORTEST_STEM or len(by_stem[stem]) == 1:
                for row, same in by_stem.pop(stem).items():
                    by_row[row] += same
    packed = not attention and can_pack(loaded)
    for rows in (packs if packed else batches)(by_row, loaded.batch_tokens):
        batch = [read for row in rows for read in by_row[row]]
        _run_whole(loaded, rows, batch, attention, packed)
        yield batch
    for batch in _branch_batches(loaded, by_stem):
        _run_branches(loaded, batch)
        yield batch


def _length(loaded: Loaded, read: Read) -> int:
    apart = loaded.info.kind == "encoder_decoder"
    return max(read.stem, len(read.row) - read.stem) if apart else len(read.row)


def run_tasks(
    loaded: Loaded,
    requests: Sequence[RequestT],
    prepare: Callable[[RequestT], Task | Unanswerable],
    *,
    attention: bool = False,
) -> Batches:
    """Turn each request into reads, run each distinct row once, and yield requests as they are completed."""
    owners: dict[Read, tuple[Request, Task]] = {}
    settled: list[tuple[Request, object]] = []
    for request in requests:
        task = prepare(request)
        if isinstance(task, Unanswerable):
            settled.append((request, task))
        elif not task.reads:
            settled.append((request, task.answer()))
        elif refusal := loaded.refusal(max(_length(loaded, read) for read in task.reads)):
            settled.append((request, refusal))
        else:
            owners |= dict.fromkeys(task.reads, (request, task))
    yield settled
    for batch in _run(loaded, owners, attention):
        completed: list[tuple[Request, object]] = []
        for asked, task in map(owners.__getitem__, batch):
            task.waiting -= 1
            if not task.waiting:
                completed.append((asked, task.answer()))
        yield completed
