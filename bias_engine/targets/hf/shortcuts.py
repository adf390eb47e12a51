"""Quicker ways to the same answers. Each is used only where a test shows it equal to the plain way."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers.activations import NewGELUActivation

from bias_engine.targets.architectures import QUICK_HEAD

SLICE = 1024
_BERT = ("encoder.layer", ("attention.self.query", "attention.output.dense", "intermediate", "output.dense"))
_LLAMA = ("layers", ("self_attn.q_proj", "self_attn.o_proj", "mlp"))
LAST_BLOCK = {
    "bert": _BERT,
    "roberta": _BERT,
    "distilbert": ("transformer.layer", ("attention.q_lin", "attention.out_lin", "ffn")),
    "gpt2": ("h", ("attn.c_proj", "mlp")),
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
}
"""By architecture, its blocks, and the parts of the last one whose output no other position depends on."""


def has_quick_head(model: Any) -> bool:
    """A checkpoint's own code, or a user's hook, can take the name of a tested architecture."""
    own_code = type(model).__module__.startswith("transformers_modules") or getattr(model, "runs_own_code", False)
    return model.config.model_type in QUICK_HEAD and not own_code


def has_short_last_block(model: Any) -> bool:
    """A model that feeds positions forward in chunks shows the hooks only a few at a time."""
    return model.config.model_type in LAST_BLOCK and not getattr(model.config, "chunk_size_feed_forward", 0)


def fuse_activations(model: Any) -> None:
    """GPT-2's activation is written as eight operations, and torch has the same function as one."""
    for module in model.modules():
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


class _SlicedHead(torch.nn.Linear):  # type: ignore[misc]
    """On a CPU, a product with the whole vocabulary runs at two thirds of the speed of one by slices."""

    def forward(self, states: Any) -> Any:
        if torch.is_grad_enabled():
            return super().forward(states)
        logits = states.new_empty(*states.shape[:-1], len(self.weight))
        for part in (slice(at, at + SLICE) for at in range(0, len(self.weight), SLICE)):
            bias = None if self.bias is None else self.bias[part]
            logits[..., part] = torch.nn.functional.linear(states, self.weight[part], bias)
        return logits


def slice_vocabulary(model: Any) -> None:
    if type(head := model.get_output_embeddings()) is torch.nn.Linear:
        head.__class__ = _SlicedHead


@contextmanager
def last_block_only_at(model: Any, rows: Any, positions: Any) -> Iterator[None]:
    """Compute the last block at these places. Its output elsewhere is wrong, and must not be read."""
    shape: list[int] = []

    def gather(module: Any, arguments: Any) -> Any:
        shape[:] = arguments[0].shape[:2]
        return (arguments[0][rows, positions].unsqueeze(0), *arguments[1:])

    def scatter(module: Any, arguments: Any, output: Any) -> Any:
        return output.new_zeros(*shape, output.shape[-1]).index_put_((rows, positions), output[0])

    blocks, parts = LAST_BLOCK[model.config.model_type]
    with ExitStack() as hooks:
        for part in map(model.base_model.get_submodule(blocks)[-1].get_submodule, parts):
            hooks.enter_context(part.register_forward_pre_hook(gather))
            hooks.enter_context(part.register_forward_hook(scatter))
        yield
