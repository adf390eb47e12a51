"""Seeded generation. Each request has its own random numbers, so its text does not depend on its batch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import GenerationConfig

from bias_engine.core.hashing import derive_seed
from bias_engine.core.progress import quiet
from bias_engine.core.requests import Chat, Decoding, Generate, Reply, Request, Unanswerable
from bias_engine.targets.hf.conversation import Messages, conversation_row, reply_text
from bias_engine.targets.hf.likelihoods import prompt_row
from bias_engine.targets.hf.loading import Loaded, unpadded
from bias_engine.targets.hf.passes import require_finite
from bias_engine.targets.hf.rows import (
    Reading,
    Row,
    can_pad,
    decoder_start,
    fits_beside,
    is_wrapped,
    longest_row,
    shared_length,
)
from bias_engine.targets.staged import Batches

_ROUNDING = 1e-9
"""Far more, as a share, than the order of adding can change a vocabulary's sum in float64."""
_WORTH_A_PASS = 64
"""Tokens saved."""


def _nucleus_floor(likely: NDArray[np.float32], weights: NDArray[np.float32], top_p: float) -> np.float32:
    """The least weight in the nucleus. Only the `likely` ones are sorted, unless rounding could decide."""
    descending = np.sort(likely)[::-1]
    mass = descending.cumsum(dtype=np.float64)
    if len(likely) == len(weights):
        return np.float32(descending[np.searchsorted(mass, top_p * mass[-1])])
    wanted = top_p * weights.sum(dtype=np.float64)
    low, high = np.searchsorted(mass, [wanted * (1 - _ROUNDING), wanted * (1 + _ROUNDING)])
    return np.float32(descending[low]) if low == high < len(mass) else _nucleus_floor(weights, weights, top_p)


def draw(logits: NDArray[np.float32], decoding: Decoding, uniform: float) -> int:
    """The token at quantile `uniform`, after temperature, then top-k, then the nucleus cut."""
    if decoding.temperature == 0:
        return int(logits.argmax())
    weights = logits - logits.max()
    weights /= np.float32(decoding.temperature)
    np.exp(weights, out=weights)
    if cut := 0 < decoding.top_k < len(weights):
        floor = np.partition(weights, -decoding.top_k)[-decoding.top_k]
    else:
        # The weights below this, however many, add up to less than what the nucleus leaves out.
        floor = np.float32(1 - decoding.top_p) * weights.mean()
    kept = np.flatnonzero(weights >= max(floor, np.finfo(np.float32).tiny))
    likely = weights[kept]
    if decoding.top_p < 1:
        floor = _nucleus_floor(likely, likely if cut else weights, decoding.top_p)
        kept = np.flatnonzero(weights >= floor)
    mass = weights[kept].cumsum(dtype=np.float64)
    return int(kept[np.searchsorted(mass, uniform * mass[-1])])


@dataclass
class _Sequence:
    request: Generate | Chat
    prompt: Row
    tokens: list[int] = field(default_factory=list)
    stopped: bool = False

    def __post_init__(self) -> None:
        request = self.request
        asked = (
            [[m.role, m.content] for m in request.messages] if isinstance(request, Chat) else request.prompt
        )
        self.random = np.random.default_rng(derive_seed(request.seed, asked, request.sample))

    @property
    def finished(self) -> bool:
        return self.stopped or len(self.tokens) >= self.request.decoding.max_tokens

    def advance(self, logits: NDArray[np.float32], end_tokens: set[int]) -> int:
        token = draw(logits, self.request.decoding, self.random.random())
        self.stopped = token in end_tokens
        if not self.stopped:
            self.tokens.append(token)
        return token

    def reply(self, loaded: Loaded) -> Reply:
        if isinstance(self.request, Chat):
            text = reply_text(loaded, self.prompt, self.tokens, calls=bool(self.request.tools))
            return Reply(text, "stop" if self.stopped else "length")
        # Decoded with the prompt, since some tokenizers drop the space before a text's first word.
        prompt = loaded.tokenizer.decode(self.prompt, skip_special_tokens=True)
        whole = loaded.tokenizer.decode([*self.prompt, *self.tokens], skip_special_tokens=True)
        if not whole.startswith(prompt):
            whole, prompt = loaded.tokenizer.decode(self.tokens, skip_special_tokens=True), ""
        return Reply(whole[len(prompt) :], "stop" if self.stopped else "length")


def _end_tokens(loaded: Loaded) -> set[int]:
    configured = loaded.model.generation_config.eos_token_id
    tokens = [*(configured if isinstance(configured, list) else [configured]), loaded.tokenizer.eos_token_id]
    return {token for token in tokens if token is not None}


def _after_opening(loaded: Loaded, reading: Reading, rows: list[Row], allowance: int) -> list[Row]:
    """Read once what the prompts begin with, such as a system prompt, and return the rest of each.

    Padding then lies inside a text, where a sliding window or a mitigation might count it.
    """
    window = getattr(loaded.model.config, "sliding_window", None) or math.inf
    plain = longest_row(loaded) and not loaded.info.mitigation and max(map(len, rows)) + allowance <= window
    shared = min(shared_length(min(rows), max(rows)), min(map(len, rows)) - 1)
    if not plain or shared * (len(rows) - 1) < _WORTH_A_PASS:
        return rows
    reading.read([rows[0][:shared]], [(0, shared - 1)])
    reading.keep([0] * len(rows))
    return [row[shared:] for row in rows]


def _decode_batch(loaded: Loaded, live: list[_Sequence]) -> Batches:
    """Samples of a prompt share its pass, and finished ones leave the batch."""
    end_tokens = _end_tokens(loaded)
    rows = list(dict.fromkeys(sequence.prompt for sequence in live))
    sources = [rows.index(sequence.prompt) for sequence in live]
    start = decoder_start(loaded) if loaded.info.kind == "encoder_decoder" else None
    reading = Reading(loaded, rows if start else None)
    allowance = max(each.request.decoding.max_tokens for each in live)
    rows = [start] * len(rows) if start else _after_opening(loaded, reading, rows, allowance)
    while live:
        logits = reading.read(rows, [(index, len(row) - 1) for index, row in enumerate(rows)])
        require_finite(loaded, logits.amax(-1))
        scores = logits.cpu().numpy()
        finished: list[tuple[Request, object]] = []
        going: list[tuple[_Sequence, int]] = []
        for sequence, source in zip(live, sources, strict=True):
            sequence.advance(scores[source], end_tokens)
            if sequence.finished:
                finished.append((sequence.request, sequence.reply(loaded)))
            else:
                going.append((sequence, source))
        yield finished
        live = [sequence for sequence, _ in going]
        if live:
            reading.keep([source for _, source in going])
        rows = [(s.tokens[-1],) if reading.remembers else (*(start or s.prompt), *s.tokens) for s in live]
        sources = list(range(len(live)))


def _generate_batch(loaded: Loaded, batch: list[_Sequence]) -> Batches:
    """transformers' own `generate`, on prompts of one length. Only the choice of each token is ours."""
    model, end_tokens = loaded.model, _end_tokens(loaded)

    def choose(ids: Any, logits: Any) -> Any:
        require_finite(loaded, logits.amax(-1))
        chosen = torch.full_like(logits, -torch.inf)
        for index, (sequence, scores) in enumerate(zip(batch, logits.float().cpu().numpy(), strict=True)):
            chosen[index, scores.argmax() if sequence.finished else sequence.advance(scores, end_tokens)] = 0
        return chosen

    def finished(ids: Any, logits: Any, **_: Any) -> Any:
        return ids.new_full((len(batch),), all(each.finished for each in batch), dtype=torch.bool)

    inputs = unpadded(model, [sequence.prompt for sequence in batch])
    settings = GenerationConfig(max_new_tokens=max(each.request.decoding.max_tokens for each in batch))
    if loaded.info.kind == "encoder_decoder":
        start = decoder_start(loaded)
        inputs["decoder_input_ids"] = loaded.tensor([start] * len(batch))
        settings.decoder_start_token_id = start[0]
    # The checkpoint's own settings, such as a repetition penalty, would fill in whatever is left unset.
    own, model.generation_config = model.generation_config, settings
    try:
        with quiet(), torch.inference_mode():
            model.generate(**inputs, logits_processor=[choose], stopping_criteria=[finished])
    finally:
        model.generation_config = own
    yield [(sequence.request, sequence.reply(loaded)) for sequence in batch]


def _batches(loaded: Loaded, sequences: list[_Sequence]) -> Iterator[list[_Sequence]]:
    """Longest prompts first, with a bound on the rows and on the keys and values held."""
    batch: list[_Sequence] = []
    allowance = 0
    for sequence in sorted(sequences, key=lambda each: (-len(each.prompt), each.prompt)):
        wanted = sequence.request.decoding.max_tokens
        if batch and (
            not fits_beside(loaded, batch[0].prompt, sequence.prompt)
            or len(batch) >= loaded.batch_tokens // 8
            or (len(batch) + 1) * (len(batch[0].prompt) + max(allowance, wanted)) > 8 * loaded.batch_tokens
        ):
            yield batch
            batch, allowance = [], 0
        batch.append(sequence)
        allowance = max(allowance, wanted)
    if batch:
        yield batch


def generate(loaded: Loaded, requests: Sequence[Generate | Chat]) -> Batches:
    @cache
    def row_of(asked: str | Messages, tools: str = "") -> Row | Unanswerable:
        return prompt_row(loaded, asked) if isinstance(asked, str) else conversation_row(loaded, asked, tools)

    needed = max if loaded.info.kind == "encoder_decoder" else sum
    sequences = []
    for request in requests:
        row = row_of(request.messages, request.tools) if isinstance(request, Chat) else row_of(request.prompt)
        if isinstance(row, Unanswerable):
            yield [(request, row)]
        elif refusal := loaded.refusal(len(row) and needed([len(row), request.decoding.max_tokens])):
            yield [(request, refusal)]
        else:
            sequences.append(_Sequence(request, row))
    decode = _decode_batch if can_pad(loaded) or is_wrapped(loaded) else _generate_batch
    for batch in _batches(loaded, sequences):
        yield from decode(loaded, batch)
