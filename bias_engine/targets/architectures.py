"""What is known of each architecture, by `model_type`: its quick paths, and where it keeps its heads.

One that is not listed takes transformers' own path, and its heads are refused, never guessed at. A test
compares each one named here with transformers, so adding a name adds its test.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bias_engine.core import head_requests
from bias_engine.core.model import Kind

PADDABLE = frozenset(
    {
        "gpt2",
        "gpt_neox",
        "llama",
        "mistral",
        "qwen2",
        "qwen3",
        "gemma2",
        "gemma3_text",
        "phi",
        "opt",
        "t5",
        "bart",
    }
)
"""Their answers are the same with padding, a shared prompt and step-by-step decoding as without."""

MASKED = frozenset(
    {"albert", "bert", "deberta-v2", "distilbert", "electra", "modernbert", "roberta", "xlm-roberta"}
)

QUICK_HEAD = PADDABLE | MASKED
"""Their head can be computed by slices, and only at the positions that are read."""


@dataclass(frozen=True)
class Layout:
    blocks: str
    """The list of layers, within the model's body or its encoder."""
    projection: str
    """Within a layer, the output projection. Its input holds the heads side by side."""


_LLAMA = Layout("layers", "self_attn.o_proj")
_BERT = Layout("encoder.layer", "attention.output.dense")
LAYOUTS = {
    "bert": _BERT,
    "distilbert": Layout("transformer.layer", "attention.out_lin"),
    "gpt2": Layout("h", "attn.c_proj"),
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "roberta": _BERT,
    "t5": Layout("block", "layer.0.SelfAttention.o"),
}
"""By `model_type`. A test checks each against a computation that does not use this table."""

_SIZE_KEYS = (
    ("num_hidden_layers", "n_layer", "n_layers", "num_layers"),
    ("num_attention_heads", "n_head", "n_heads", "num_heads"),
)
_ON_STATES = (
    head_requests.HeadGradients,
    head_requests.VectorsWithoutHeads,
    head_requests.MeanDifference,
    head_requests.HeadGains,
)


def head_capabilities(kind: Kind, architecture: str | None) -> tuple[str, ...]:
    if architecture not in LAYOUTS:
        return ()
    answered = (*_ON_STATES, head_requests.HeadPatches) if kind == "causal" else _ON_STATES
    return tuple(request.__name__ for request in answered)


def head_count(config: Mapping[str, Any]) -> int | None:
    layers, heads = (next((config[key] for key in keys if key in config), None) for keys in _SIZE_KEYS)
    known = config.get("model_type") in LAYOUTS and isinstance(layers, int) and isinstance(heads, int)
    return int(layers or 0) * int(heads or 0) if known else None


def unknown_layout(architecture: str | None) -> str:
    """Why a model's heads cannot be reached, in words that follow "needs ..., and"."""
    own = (
        f"the architecture {architecture!r} is not" if architecture else "its architecture is not known to be"
    )
    return f"{own} supported (these are: {', '.join(LAYOUTS)})"
