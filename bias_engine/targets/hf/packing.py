"""A masked model's pass over rows of mixed lengths, laid end to end with no padding.

Only attention needs to know where a row ends, so every matrix product is of a full batch. The blocks are
computed here from the model's weights, and so only for a model that is exactly as transformers builds it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

from bias_engine.targets.hf import shortcuts
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.rows import Row, is_wrapped


class Block(NamedTuple):
    """A block's parts in the order in which they run, or their names."""

    query: Any
    key: Any
    value: Any
    projection: Any
    attention_norm: Any
    widen: Any
    activation: Any
    narrow: Any
    output_norm: Any


class Parts(NamedTuple):
    blocks: str
    block: Block
    head: tuple[str, ...]


_BERT = Block(
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "intermediate.intermediate_act_fn",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = Block(
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.activation",
    "ffn.lin2",
    "output_layer_norm",
)
PACKED = {
    "bert": Parts("encoder.layer", _BERT, ("cls",)),
    "roberta": Parts("encoder.layer", _BERT, ("lm_head",)),
    "distilbert": Parts(
        "transformer.layer",
        _DISTILBERT,
        ("vocab_transform", "activation", "vocab_layer_norm", "vocab_projector"),
    ),
}
"""By `model_type`. A test compares each with transformers."""


def _blocks(model: Any) -> list[Block]:
    parts = PACKED[model.config.model_type]
    blocks = model.base_model.get_submodule(parts.blocks)
    return [Block(*map(block.get_submodule, parts.block)) for block in blocks]


def _is_untouched(module: Any, architecture: str) -> bool:
    homes = (
        "torch.nn.modules.",
        "transformers.activations",
        f"transformers.models.{architecture}.",
        shortcuts.__name__,
    )
    code = (type(module), module.forward)
    hooks = (*module._forward_pre_hooks.values(), *module._forward_hooks.values())
    return (
        not module.training
        and "forward" not in vars(module)
        and all(str(getattr(each, "__module__", "")).startswith(homes) for each in code)
        # transformers leaves these behind once it has been asked for attention, and they change nothing.
        and all(getattr(hook, "__module__", "") == "transformers.utils.output_capturing" for hook in hooks)
    )


def _has_usual_blocks(model: Any) -> bool:
    """A model in memory may have been pruned or rescaled, or given a layer that would not be run here."""
    try:
        blocks = _blocks(model)
        inner = {block.widen.out_features for block in blocks}
    except AttributeError:  # a part has been taken out, or transformers has moved it
        return False
    width = model.config.hidden_size
    scaling = (width // model.config.num_attention_heads) ** -0.5
    attention = [
        layer for block in blocks for layer in (block.query, block.key, block.value, block.projection)
    ]
    feeding = [layer for block in blocks for layer in (block.widen, block.narrow)]
    run = {part for block in blocks for part in block}
    modules = list(model.base_model.get_submodule(PACKED[model.config.model_type].blocks).modules())
    return (
        len(inner) == 1
        and all(type(layer) is torch.nn.Linear and layer.bias is not None for layer in attention + feeding)
        and all(layer.weight.shape == (width, width) for layer in attention)
        and all(each in run or type(each) is torch.nn.Dropout or each._modules for each in modules)
        and all(vars(each).get("scaling", scaling) == scaling for each in modules)
        and not any(vars(each).get("is_causal") for each in (model.config, *modules))
    )


def can_pack(loaded: Loaded) -> bool:
    """Asked anew for each set of requests, since a mitigation's hooks come and go.

    In 16 bits, another order of operations would move the answers by more than batching does.
    """
    info, model, everywhere = loaded.info, loaded.model, torch.nn.modules.module
    if (info.kind, info.device, info.dtype) != ("masked", "cpu", "float32") or is_wrapped(loaded):
        return False
    config = model.config
    return (
        config.model_type in PACKED
        and shortcuts.has_quick_head(model)
        and type(model).__name__.endswith("ForMaskedLM")
        and not (info.trust_remote_code or info.adapter or info.quantisation)
        and not getattr(config, "is_decoder", False)
        and config._attn_implementation in ("sdpa", "eager")
        and not (everywhere._global_forward_pre_hooks or everywhere._global_forward_hooks)
        and all(_is_untouched(module, config.model_type) for module in model.modules())
        and _has_usual_blocks(model)
    )


def packs(rows: Iterable[Row], tokens: int) -> Iterator[list[Row]]:
    """At most `tokens` positions a batch. Longest first, and a sentence's masked copies stay together."""
    batch: list[Row] = []
    size = 0
    for row in sorted(rows, key=len, reverse=True):
        if batch and size + len(row) > tokens:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += len(row)
    if batch:
        yield batch


def _distinct_tokens(rows: Sequence[Row], padding: int | None) -> tuple[Any, Any]:
    """Where each distinct embedding first lies, and for every token, which of those it is."""
    seen: dict[tuple[int, int, int], int] = {}
    first: list[int] = []
    which: list[int] = []
    for row in rows:
        skipped = 0  # RoBERTa does not count a padding token as a position, even inside a text
        for at, token in enumerate(row):
            key = (token, at, skipped)
            if key not in seen:
                seen[key] = len(first)
                first.append(len(which))
            which.append(seen[key])
            skipped += token == padding
    return torch.tensor(first), torch.tensor(which)


def _linear(layer: Any, states: Any, out: Any) -> Any:
    return torch.addmm(layer.bias, states, layer.weight.T, out=out)


def _attend(projected: Any, shapes: Sequence[tuple[int, int]], heads: int) -> Any:
    """Each row attends to itself. The result takes the place of the queries."""
    sizes = [count * length for count, length in shapes]
    for shape, part in zip(shapes, projected.split(sizes, dim=1), strict=True):
        queries, keys, values = (each.view(*shape, heads, -1).transpose(1, 2) for each in part)
        queries.copy_(scaled_dot_product_attention(queries, keys, values))
    return projected[0]


def _finish(block: Block, states: Any, attended: Any, wide: Any) -> Any:
    """All that follows attention, which treats each position by itself. `states` is overwritten."""

    def added(layer: Any, given: Any, residual: Any) -> Any:
        return residual.add_(layer.bias).addmm_(given, layer.weight.T)

    states = block.attention_norm(added(block.projection, attended, states))
    _linear(block.widen, states, wide)
    if getattr(block.activation, "act", None) is torch.nn.functional.gelu:
        torch.ops.aten.gelu_(wide)
    else:
        wide = block.activation(wide)
    return block.output_norm(added(block.narrow, wide, states))


def _attend_at(block: Block, states: Any, asking: Any, spans: Sequence[slice], heads: int) -> Any:
    """Attention for one position of each span, with no key or value computed.

    For a head, q·(Kx + b) is (Kᵀq)·x and a constant, which softmax ignores. Its weights sum to one, so the
    weighted mean of Vx + b is V times the weighted mean of x, plus b.
    """
    width = states.shape[1]
    keys, values = (layer.weight.reshape(heads, -1, width) for layer in (block.key, block.value))
    queries = block.query(asking).view(len(asking), heads, -1).transpose(0, 1)
    sought = torch.bmm(queries * queries.shape[-1] ** -0.5, keys)
    means = [(sought[:, at] @ states[span].T).softmax(-1) @ states[span] for at, span in enumerate(spans)]
    return torch.bmm(torch.stack(means, 1), values.mT).transpose(0, 1).flatten(1) + block.value.bias


def packed_logits(loaded: Loaded, rows: Sequence[Row], places: Sequence[tuple[int, int]]) -> Any:
    """The logits at each (row, position)."""
    model = loaded.model
    heads, (*blocks, last) = model.config.num_attention_heads, _blocks(model)
    with torch.inference_mode():
        groups = [loaded.tensor(list(same)) for _, same in groupby(rows, key=len)]
        shapes = [group.shape for group in groups]
        states = torch.cat([model.base_model.embeddings(group).flatten(0, 1) for group in groups])
        # Every block writes to the same memory, since the system must clear each page that is new.
        projected = states.new_empty(3, *states.shape)
        wide = states.new_empty(len(states), last.widen.out_features)
        first, which = _distinct_tokens(rows, model.config.pad_token_id)
        for block in blocks:
            for layer, out in zip((block.query, block.key, block.value), projected, strict=True):
                if block is blocks[0]:  # before any attention, masked copies differ only at their masks
                    torch.index_select(layer(states[first]), 0, which, out=out)
                else:
                    _linear(layer, states, out)
            states = _finish(block, states, _attend(projected, shapes, heads), wide)
        starts = [0, *accumulate(map(len, rows))]
        asking = states[[starts[row] + at % len(rows[row]) for row, at in places]]
        spans = [slice(starts[row], starts[row + 1]) for row, _ in places]
        states = _finish(last, asking, _attend_at(last, states, asking, spans, heads), wide[: len(places)])
        for name in PACKED[model.config.model_type].head:
            states = model.get_submodule(name)(states)
        return states
