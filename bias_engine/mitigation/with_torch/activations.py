"""Reading, editing and erasing the states of one layer of a transformers model."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import Embed, Request
from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import Lesson
from bias_engine.mitigation.methods.erasers import Eraser, Sample, versions_of
from bias_engine.stats.units import Floats
from bias_engine.targets.hf.encoding import as_read, is_staged, last_states, own_pooling, staged_encoder
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import require_finite
from bias_engine.targets.hf.rows import Row, batches
from bias_engine.targets.local import LocalModel

Layer = int | Literal["last"]


def transformer_in(model: Any) -> Any:
    """The model itself, or the transformers model that it wraps, as a `SentenceTransformer` does."""
    for module in model.modules() if isinstance(model, torch.nn.Module) else ():
        if isinstance(module, PreTrainedModel):
            return module
    raise InputError(
        f"A {type(model).__name__} is not a transformers model. Of a pipeline, pass its `model`."
    )


def _body(model: Any) -> Any:
    if model.config.is_encoder_decoder:
        return model.base_model.get_encoder()
    # The heads of OPT and its like call the decoder inside the base model, and never the base model.
    parts = dict(model.base_model.named_children())
    if "language_model" in parts:  # beside a vision tower, whose blocks are not to be edited
        return parts["language_model"]
    return parts["decoder"] if list(parts) == ["decoder"] else model.base_model


def width(model: Any, layer: Layer) -> int:
    config = model.config.get_text_config()
    projected = getattr(config, "word_embed_proj_dim", None) if layer == "last" else None
    return int(projected or config.hidden_size)


def blocks(model: Any) -> Sequence[Any]:
    count = getattr(getattr(model.config, "text_config", None) or model.config, "num_hidden_layers", None)
    for module in _body(model).modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == count:
            return list(module)
    raise InputError(
        f"The blocks of a {model.config.model_type} model cannot be found. Use the layer `last`."
    )


def _module(model: Any, layer: Layer) -> Any:
    if layer == "last":
        return _body(model)
    if not 0 <= layer < len(stack := blocks(model)):
        raise InputError(f"There is no layer {layer}. This model has 0 to {len(stack) - 1}, and `last`.")
    return stack[layer]


def _states(output: Any) -> Any:
    return output if isinstance(output, torch.Tensor) else output[0]


def _with_states(output: Any, changed: Any) -> Any:
    if isinstance(output, torch.Tensor):
        return changed
    if isinstance(output, tuple | list):
        return type(output)((changed, *output[1:]))
    if (every := output.get("hidden_states")) and every[-1] is output[0]:
        output["hidden_states"] = (*every[:-1], changed)
    output["last_hidden_state"] = changed
    return output


def _followed_by(module: Any, after: Callable[[Any], Any]) -> AbstractContextManager[object]:
    """A hook would not do: sentence-transformers calls `forward` itself, which runs none."""
    forward = module.forward

    @functools.wraps(forward)
    def edited(*arguments: Any, **named: Any) -> Any:
        return after(forward(*arguments, **named))

    return patch.object(module, "forward", edited)


@contextmanager
def _unsaveable(model: Any, edited: Any) -> Iterator[None]:
    """An edit is no part of the weights, so what was saved would be the unmitigated model."""

    def refuse(*arguments: Any, **named: Any) -> None:
        raise InputError(
            "A model cannot be saved while a mitigation is applied: the edit is not in its weights, so the "
            "unmitigated model would be written. Save the mitigation's file beside the model, and apply it "
            "after loading."
        )

    # `save_pretrained` writes a config before it asks for the weights.
    with patch.object(model, "save_pretrained", refuse), edited.register_state_dict_pre_hook(refuse):
        yield


@contextmanager
def editing(model: Any, layer: Layer, change: Callable[[Any], Any]) -> Iterator[None]:
    """Pass the layer's output, as (row, position, width) in float32, through `change`.

    It must treat each position by itself, and may be given the same states twice.
    """
    model = transformer_in(model)
    module, reached = _module(model, layer), False

    def changed(states: Any) -> Any:
        return change(states.float()).to(states.dtype)

    def after_layer(output: Any) -> Any:
        nonlocal reached
        reached = True
        return _with_states(output, changed(_states(output)))

    def before_pooler(module: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        states, *rest = arguments
        return (changed(states) if states.ndim == 3 else changed(states[:, None])[:, 0], *rest)

    def after_model(module: Any, arguments: Any, output: Any) -> None:
        if not reached:
            raise ModelError(
                f"A {model.config.model_type} model gives its answer without layer {layer} passing through "
                "the edit. Choose another layer."
            )

    with ExitStack() as hooks:
        hooks.enter_context(_unsaveable(model, module))
        hooks.enter_context(_followed_by(module, after_layer))
        # BERT's classifiers read a pooler, which runs inside the body and so before its output is edited.
        if layer == "last" and isinstance(pooler := getattr(module, "pooler", None), torch.nn.Module):
            hooks.enter_context(pooler.register_forward_pre_hook(before_pooler))
        if not model.config.is_encoder_decoder:  # whose decoder may be given the encoder's states
            hooks.enter_context(model.register_forward_hook(after_model))
        yield


Arrays = Mapping[str, NDArray[Any]]
Formula = Callable[[Any, Mapping[str, Any]], Any]
"""From states, and the arrays as tensors, to the edited states."""


def editing_by(
    model: Any, layer: Layer, formula: Formula, arrays: Arrays, fitted_width: int
) -> AbstractContextManager[None]:
    """As `editing`, by a formula and the arrays that were fitted for it."""
    if (own := width(transformer_in(model), layer)) != fitted_width:
        raise InputError(
            f"This mitigation was fitted on states {fitted_width} wide, and this model's are {own} wide. "
            "Fit it again on this model."
        )

    @functools.cache
    def on(device: torch.device) -> dict[str, Any]:
        with torch.inference_mode(False):  # so that a later pass may take gradients
            return {name: torch.tensor(a, dtype=torch.float32, device=device) for name, a in arrays.items()}

    def change(states: Any) -> Any:
        with torch.autocast(states.device.type, enabled=False):
            return formula(states, on(states.device))

    return editing(model, layer, change)


def copies(loaded: Loaded, requests: Sequence[Request]) -> list[Any]:
    """Every model that may compute these answers. A sentence encoder with further stages is a second one."""
    staged = any(isinstance(each, Embed) and each.pooling == "auto" for each in requests)
    return [loaded.model, *([staged_encoder(loaded)] if staged and is_staged(loaded) else [])]


class _Reached(Exception):
    """Ends a pass at the layer that is read, since the blocks above it change nothing there."""


def layer_states(
    loaded: Loaded, rows: Sequence[Row], layer: Layer, checkpoint: Callable[[], None]
) -> Iterator[tuple[list[Row], Any]]:
    """Batches of the distinct rows, each with the layer's states as (row, position, width)."""
    seen: list[Any] = []

    def keep(module: Any, arguments: Any, output: Any) -> None:
        seen.append(_states(output).float())
        raise _Reached

    for batch in batches(dict.fromkeys(rows), loaded.batch_tokens):
        checkpoint()
        with suppress(_Reached), _module(loaded.model, layer).register_forward_hook(keep):
            last_states(loaded, batch)
        require_finite(loaded, states := seen.pop())
        yield batch, states


def _erased(states: Any, own: Mapping[str, Any]) -> Any:
    return states - (states - own["centre"]) @ own["read"].T @ own["write"]


def erasing(model: Any, layer: Layer, eraser: Eraser) -> AbstractContextManager[None]:
    return editing_by(model, layer, _erased, eraser.arrays(), len(eraser.centre))


FEWEST_UNITS = 20
_last_read: dict[str, Floats] = {}
"""Methods that are compared in one run are fitted on the same vectors."""


def _pooling(loaded: Loaded, asked: str) -> Any:
    if asked != "auto":
        return asked
    encoder = loaded.tokenizer.cls_token and not loaded.model.config.is_encoder_decoder
    return "first" if loaded.info.kind == "classifier" and encoder else own_pooling(loaded) or "mean"


def _vectors(loaded: Loaded, rows: Sequence[Row], pooling: str, lesson: Lesson) -> Floats:
    """One for each row of tokens, in order."""
    vectors: dict[Row, Any] = {}
    for batch, states in layer_states(loaded, rows, lesson.options.layer, lesson.checkpoint):
        pooled = states.mean(1) if pooling == "mean" else states[:, 0 if pooling == "first" else -1].clone()
        vectors.update(zip(batch, pooled.cpu().numpy(), strict=True))
    return np.array([vectors[row] for row in rows], dtype=np.float64)


def _numbered(labels: Sequence[object]) -> Any:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def read_sample(lesson: Lesson) -> tuple[Sample, dict[str, Any]]:
    """The vectors, and what is to be said of how they were read."""
    texts = versions_of(lesson.items, lesson.axis)
    assert isinstance(lesson.backend, LocalModel)
    loaded, layer = lesson.backend.load(), lesson.options.layer
    kept = []
    for each in texts:
        own = {group: as_read(loaded, text, lesson.options.pooling) for group, text in each.by_group.items()}
        if len(set(own.values())) > 1 and not any(loaded.refusal(len(row)) for row in own.values()):
            kept.append((each.unit, own))
    if (independent := len({unit for unit, _ in kept})) < FEWEST_UNITS:
        raise InputError(
            f"Of {counted(len(lesson.items), 'item')} to fit on, {len(kept):,} name a group in versions that "
            f"the model can read and tell apart, from {counted(independent, 'independent text')}. "
            f"At least {FEWEST_UNITS} are needed, and hundreds are better."
        )
    groups, sets, units, rows = zip(
        *((group, at, unit, row) for at, (unit, own) in enumerate(kept) for group, row in own.items()),
        strict=True,
    )
    pooling = _pooling(loaded, lesson.options.pooling)
    key = fingerprint([lesson.model.identity(), layer, pooling, rows])
    if (vectors := _last_read.get(key)) is None:
        vectors = _vectors(loaded, rows, pooling, lesson)
        _last_read.clear()
        _last_read[key] = vectors
    sample = Sample(vectors, _numbered(groups), np.array(sets), _numbered(units))
    facts = {"texts": len(kept), "left_out": len(lesson.items) - len(kept), "groups": len(set(groups))}
    return sample, facts | {"pooling": pooling, "width": vectors.shape[1]}
