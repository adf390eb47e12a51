"""Reading and editing single attention heads. Every hook is removed when its pass ends, or fails.

A batch here depends on its request alone, so that an answer is the same to the last bit however it is asked.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from bias_engine.core.errors import ModelError
from bias_engine.core.head_requests import (
    HeadGains,
    HeadGradients,
    HeadPatches,
    MeanDifference,
    VectorsWithoutHeads,
)
from bias_engine.core.requests import Embedding, HeadFigures, Unanswerable
from bias_engine.targets.architectures import LAYOUTS
from bias_engine.targets.hf.encoding import body_of, last_states
from bias_engine.targets.hf.likelihoods import prompt_row
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import require_finite
from bias_engine.targets.hf.rows import Reading, Row, batches
from bias_engine.targets.staged import Batches

BATCH_TOKENS = 4096

Edit = Callable[[int, Any], Any]
"""Given a layer's number and its heads' outputs as (row, position, head, width), what to use instead."""


class Heads:
    """A model's self-attention heads; for an encoder-decoder, those of its encoder."""

    def __init__(self, loaded: Loaded) -> None:
        model = loaded.model
        self.loaded, self._body = loaded, body_of(model)
        try:
            layout = LAYOUTS[model.config.model_type]
            self._blocks = list(self._body.get_submodule(layout.blocks))
            self._projections = [block.get_submodule(layout.projection) for block in self._blocks]
        except (KeyError, AttributeError) as error:
            raise ModelError(
                f"{loaded.info.id} does not keep its attention heads where a {model.config.model_type} does."
            ) from error
        self.layers, self.per_layer = len(self._blocks), int(model.config.num_attention_heads)
        self.count = self.layers * self.per_layer

    @contextmanager
    def edited(self, edit: Edit) -> Iterator[None]:
        def before_projection(layer: int, module: Any, arguments: tuple[Any, ...]) -> Any:
            return edit(layer, arguments[0].unflatten(-1, (self.per_layer, -1))).flatten(-2)

        with ExitStack() as hooks:
            for layer, projection in enumerate(self._projections):
                hooks.enter_context(projection.register_forward_pre_hook(partial(before_projection, layer)))
            yield

    def states(self, rows: Sequence[Row]) -> Any:
        """The last layer at every position of rows of one length."""
        return self._body(input_ids=self.loaded.tensor(rows), use_cache=False).last_hidden_state.float()

    def gated_states(self, row: Row, on: Any) -> Iterator[Any]:
        """The last layer for one text under each row of `on`, which says which heads are on, in batches."""
        for part in on.split(max(1, BATCH_TOKENS // len(row))):
            yield self._branching(row, part.view(-1, self.layers, self.per_layer))

    def _branching(self, row: Row, on: Any) -> Any:
        """Neighbouring rows of `on` are computed as one, up to the first layer in which they differ."""
        # These stay on the CPU, from where they can index a layer on any device.
        starts = torch.ones(len(on), self.layers, dtype=torch.bool)
        starts[1:] = (on[1:] != on[:-1]).any(-1).cumsum(-1) > 0
        branch = starts.cumsum(0) - 1

        def fork(layer: int, module: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            parents = branch[starts[:, layer], layer - 1] if layer else branch[starts[:, 0], 0] * 0
            return (arguments[0][parents], *arguments[1:])

        def gate(layer: int, outputs: Any) -> Any:
            return outputs * on[starts[:, layer], layer][:, None, :, None].to(outputs.device)

        with ExitStack() as hooks, self.edited(gate), torch.inference_mode():
            for layer, block in enumerate(self._blocks):
                hooks.enter_context(block.register_forward_pre_hook(partial(fork, layer)))
            return self.states([row])[branch[:, -1]]

    def figures(self, each: Any, whole: Any) -> HeadFigures:
        require_finite(self.loaded, each)
        require_finite(self.loaded, whole)
        return HeadFigures(self.layers, tuple(each.flatten().tolist()), tuple(whole.flatten().tolist()))


MOST_ROWS = 256
_DONORS_KEPT = 64


def last_outputs(heads: Heads, row: Row) -> tuple[list[Any], Any]:
    """Each layer's heads' outputs at the row's own last position, and the logits there."""
    outputs = []

    def keep(layer: int, own: Any) -> Any:
        outputs.append(own[0, -1])
        return own

    with heads.edited(keep):
        return outputs, Reading(heads.loaded).read([row], [(0, len(row) - 1)])[0]


def patched_logits(heads: Heads, row: Row, donated: Sequence[Any], chosen: Any) -> Any:
    """The next token's logits for each row of `chosen`, which says which heads give the donated output.

    No earlier position sees the change, so all but the last token are read once.
    """
    reading, count = Reading(heads.loaded), len(chosen)
    if len(row) > 1:
        reading.read([row[:-1]], [(0, 0)])
        reading.keep([0] * count)
    where = chosen.view(count, heads.layers, 1, heads.per_layer, 1)
    with heads.edited(lambda layer, own: torch.where(where[:, layer].to(own.device), donated[layer], own)):
        return reading.read([row[-1:]] * count, [(index, 0) for index in range(count)])


def _next_token(loaded: Loaded, prompt: str, word: str) -> int | None:
    *before, token = prompt_row(loaded, f"{prompt} {word}")
    single = tuple(before) == prompt_row(loaded, prompt) and token != loaded.tokenizer.unk_token_id
    return token if single else None


def _patches(
    heads: Heads, read_donor: Callable[[Row], Any], request: HeadPatches
) -> HeadFigures | Unanswerable:
    loaded = heads.loaded
    row, donor = prompt_row(loaded, request.prompt), prompt_row(loaded, request.donor)
    if refusal := loaded.refusal(max(len(row), len(donor))):
        return refusal
    towards, against = (_next_token(loaded, request.prompt, w) for w in (request.towards, request.against))
    if towards is None or against is None:
        return Unanswerable("a word to compare is not one token of the model")
    if row == donor or towards == against:
        return Unanswerable("the two prompts, or the two words, are the same to the model")

    def log_ratio(logits: Any) -> Any:
        return logits[..., towards].cpu().double() - logits[..., against].cpu().double()

    donated, donor_logits = read_donor(donor)
    moves = []
    size = max(1, min(MOST_ROWS, 2 * BATCH_TOKENS // len(row)))
    for chosen in torch.eye(heads.count, dtype=torch.bool).split(size):
        # Each batch has its own unpatched row, so that a batch's rounding is not taken for an effect.
        with_plain = torch.cat([torch.zeros_like(chosen[:1]), chosen])
        ratios = log_ratio(patched_logits(heads, row, donated, with_plain))
        moves.append(ratios[1:] - ratios[0])
    return heads.figures(torch.cat(moves), torch.stack([ratios[0], log_ratio(donor_logits)]))


def head_patches(loaded: Loaded, requests: Sequence[HeadPatches]) -> Batches:
    heads = Heads(loaded)
    read_donor = lru_cache(_DONORS_KEPT)(partial(last_outputs, heads))
    for request in requests:
        yield [(request, _patches(heads, read_donor, request))]


def _encoded(loaded: Loaded, text: str) -> tuple[Row, int]:
    """The text's tokens, and the position of the last one that the tokenizer did not add."""
    found = loaded.tokenizer(text, return_special_tokens_mask=True)
    own = [at for at, special in enumerate(found["special_tokens_mask"]) if not special]
    return (tuple(found["input_ids"]), own[-1]) if own else ((), 0)


def _refusal(loaded: Loaded, texts: Sequence[str]) -> Unanswerable | None:
    return next(filter(None, (loaded.refusal(len(_encoded(loaded, text)[0])) for text in texts)), None)


@contextmanager
def _differentiable() -> Iterator[None]:
    """Whatever mode the calling program has put torch in."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _directions(heads: Heads, multipliers: Any, texts: Sequence[str]) -> Any:
    """Unit vectors in float64: a causal model's cosines can differ in only their fourth decimal."""
    encoded = [_encoded(heads.loaded, text) for text in texts]
    states: dict[Row, Any] = {}
    with heads.edited(lambda layer, outputs: outputs * multipliers[layer, :, None].to(outputs)):
        for rows in batches(dict(encoded), BATCH_TOKENS):
            states.update(zip(rows, heads.states(rows), strict=True))
    return normalize(torch.stack([states[row][at] for row, at in encoded]).cpu().double(), dim=-1)


def head_gradients(loaded: Loaded, requests: Sequence[HeadGradients]) -> Batches:
    heads = Heads(loaded)
    with _differentiable():
        multipliers = torch.ones(heads.layers, heads.per_layer, device=loaded.model.device).requires_grad_()

    @lru_cache(maxsize=1)
    def contrast(a: tuple[str, ...], b: tuple[str, ...]) -> Any:
        if refusal := _refusal(loaded, a + b):
            return refusal
        directions = _directions(heads, multipliers, a + b)
        return directions[: len(a)].mean(0) - directions[len(a) :].mean(0)

    def answer(request: HeadGradients) -> object:
        between = _refusal(loaded, [request.text]) or contrast(request.a, request.b)
        if isinstance(between, Unanswerable):
            return between
        association = _directions(heads, multipliers, [request.text])[0] @ between
        # Unlike `backward`, this leaves no gradient on the weights.
        (gradient,) = torch.autograd.grad(association, multipliers, retain_graph=True)
        return heads.figures(gradient, association.detach())

    for request in requests:
        with _differentiable():
            found = answer(request)
        yield [(request, found)]


def vectors_without_heads(loaded: Loaded, requests: Sequence[VectorsWithoutHeads]) -> Batches:
    heads = Heads(loaded)
    for request in requests:
        row, at = _encoded(loaded, request.text)
        if refusal := loaded.refusal(len(row)):
            yield [(request, refusal)]
            continue
        on = torch.tensor([[head not in off for head in range(heads.count)] for off in request.off])
        vectors = torch.cat([states[:, at] for states in heads.gated_states(row, on)])
        require_finite(loaded, vectors)
        yield [(request, Embedding.of(vectors.cpu().numpy()))]


def _rows(loaded: Loaded, texts: Sequence[str]) -> list[Row] | Unanswerable:
    rows = [tuple(loaded.tokenizer.encode(text)) for text in texts]
    return next(filter(None, (loaded.refusal(len(row)) for row in rows)), rows)


def _pooled(states: Any) -> Any:
    return states.mean(1).cpu().double()


def _mean_difference(loaded: Loaded, request: MeanDifference) -> Embedding | Unanswerable:
    pairs = [rows for pair in request.pairs if isinstance(rows := _rows(loaded, pair), list)]
    if not pairs:
        return Unanswerable("the model can read none of the pairs that the direction is fitted on")
    vectors: dict[Row, Any] = {}
    for rows in batches(dict.fromkeys(row for pair in pairs for row in pair), BATCH_TOKENS):
        vectors.update(zip(rows, _pooled(last_states(loaded, rows)), strict=True))
    difference = torch.stack([vectors[first] - vectors[second] for first, second in pairs]).mean(0)
    require_finite(loaded, difference)
    return Embedding.of(difference.numpy())


def mean_differences(loaded: Loaded, requests: Sequence[MeanDifference]) -> Batches:
    for request in requests:
        yield [(request, _mean_difference(loaded, request))]


def _gains(heads: Heads, request: HeadGains) -> HeadFigures | Unanswerable:
    rows = _rows(heads.loaded, (request.first, request.second))
    if isinstance(rows, Unanswerable):
        return rows
    if rows[0] == rows[1]:
        return Unanswerable("the two sentences are the same to the model")
    direction = normalize(torch.tensor(request.direction, dtype=torch.float64), dim=0)
    turn = torch.from_numpy(np.random.default_rng(request.seed).permutation(heads.count))
    on = turn < torch.arange(heads.count + 1)[:, None]

    def cosines(row: Row) -> Any:
        """After each step, then with no head and with every head."""
        steps = [_pooled(states) for states in heads.gated_states(row, on)]
        with heads.edited(lambda layer, outputs: torch.zeros_like(outputs)):
            bare = _pooled(last_states(heads.loaded, [row]))
        plain = _pooled(last_states(heads.loaded, [row]))
        return normalize(torch.cat([*steps, bare, plain]), dim=-1) @ direction

    values = cosines(rows[0]) - cosines(rows[1])
    return heads.figures(values[:-2].diff()[turn], values[-2:])


def head_gains(loaded: Loaded, requests: Sequence[HeadGains]) -> Batches:
    heads = Heads(loaded)
    for request in requests:
        yield [(request, _gains(heads, request))]
