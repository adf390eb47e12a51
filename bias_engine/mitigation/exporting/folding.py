"""Putting an affine edit of the last hidden states into the weights that read them."""

import math
from typing import Any

import torch

from bias_engine.mitigation.methods.erasers import Eraser
from bias_engine.mitigation.with_torch.activations import width

_ROWS_AT_ONCE = 4096
_FAR_LOGIT = 32
"""GPT-2's logits lie near -100, where float32's rounding alone moves a log-probability by 1e-4."""
_BIAS_SETTINGS = {"modernbert": "classifier_bias"}
"""By architecture, the setting that gives the head's first layer a bias."""
_AVERAGES = ("mean", "cls", "lasttoken", "weightedmean")
"""The poolings that give the same vector whether an affine edit comes before or after them."""


def _affine(eraser: Eraser) -> tuple[Any, Any]:
    """The edit as `matrix @ state + constant`, in float64."""
    write, read, centre = (
        torch.tensor(a, dtype=torch.float64) for a in (eraser.write, eraser.read, eraser.centre)
    )
    removed = write.T @ read
    return torch.eye(len(centre), dtype=torch.float64) - removed, removed @ centre


def _head(model: Any) -> Any:
    """The first linear layer after the body, or None. The proof shows whether it does read the states."""
    inside = set(model.base_model.modules())
    layers = (each for each in model.modules() if isinstance(each, torch.nn.Linear) and each not in inside)
    return next((each for each in layers if each.in_features == width(model, "last")), None)


def _final_norm(model: Any) -> Any:
    """The LayerNorm that gives the last states, if it has a bias. OPT lists its own before its blocks."""
    norms = [
        (-name.count("."), at, each)
        for at, (name, each) in enumerate(model.base_model.named_modules())
        if type(each) is torch.nn.LayerNorm and "embed" not in name
    ]
    norm = max(norms)[-1] if norms else None
    return norm if norm and norm.bias is not None and len(norm.bias) == width(model, "last") else None


def why_unfoldable(model: Any, *, constant: bool) -> str | None:
    """It reads no weight, so the model may be an empty one on the meta device."""
    name = model.config.model_type
    if (head := _head(model)) is None:
        return f"no linear layer of a {name} model reads its last states"
    if constant and head.bias is None and name not in _BIAS_SETTINGS and _final_norm(model) is None:
        return (
            f"the edit adds a constant, and a {name} model has a bias neither in its head nor in its last "
            "norm to hold one. subspace_projection and inlp add none with --set METHOD.centre=false"
        )
    return None


def _merge_adapter(model: Any) -> None:
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils import ModulesToSaveWrapper

    for name, layer in reversed(list(model.named_modules())):
        if isinstance(layer, ModulesToSaveWrapper):
            model.set_submodule(name, layer.modules_to_save[layer.active_adapters[0]])
        elif isinstance(layer, BaseTunerLayer):
            if not (layer.merged or layer.disable_adapters):
                layer.merge()
            model.set_submodule(name, layer.get_base_layer())
    vars(model).pop("peft_config", None)
    vars(model).pop("_hf_peft_config_loaded", None)


def _constant_through(norm: Any, matrix: Any, constant: Any) -> tuple[Any, bool]:
    """The matrix that adds the constant too, and whether the norm's bias had to move for it.

    The constant lies in the directions that the matrix removes, so no bias before the matrix can give it.
    But normalised values add up to 0, so `sum(state / gain)` is `sum(bias / gain)` at every position, and the
    matrix can read a 1 from that. A small sum would magnify rounding, and is first moved away from 0.
    """
    gain = norm.weight.double()
    level, least = float((norm.bias.double() / gain).sum()), math.sqrt(len(gain))
    if moved := abs(level) < least:
        before = norm.bias.to(torch.float64, copy=True)
        norm.bias += (math.copysign(least, level) - level) / len(gain) * norm.weight
        constant = constant - matrix @ (norm.bias.double() - before)
        level = float((norm.bias.double() / gain).sum())
    return matrix + torch.outer(constant, 1 / gain) / level, moved


@torch.no_grad()  # type: ignore[untyped-decorator]
def fold_into_head(model: Any, eraser: Eraser, sample: Any) -> str:
    """Change a masked or causal model in place, and say what was changed. `sample` holds token ids."""
    far_from_zero = model(input_ids=sample).logits.mean().abs() > _FAR_LOGIT
    output, done = model.get_output_embeddings(), []
    output = output.get_base_layer() if hasattr(output, "get_base_layer") else output
    if isinstance(output, torch.nn.Linear):  # or a change to it would reach tied input embeddings
        output.weight = torch.nn.Parameter(output.weight.clone())
    if hasattr(model, "peft_config"):
        _merge_adapter(model)
        done.append("The adapter is merged into the weights.")
    head, (matrix, constant) = _head(model), _affine(eraser)
    name = next(name for name, each in model.named_modules() if each is head)
    done.append(f"The edit is folded into {name}, the first layer of the head.")
    if head.bias is None and constant.any() and (setting := _BIAS_SETTINGS.get(model.config.model_type)):
        setattr(model.config, setting, True)
        head.bias = torch.nn.Parameter(head.weight.new_zeros(head.out_features))
    if head.bias is None and constant.any():
        matrix, moved = _constant_through(_final_norm(model), matrix, constant)
        done += ["The last norm's bias is moved slightly, and the hidden states with it."] * moved
    shared = 0.0
    if far_from_zero and head is model.get_output_embeddings():
        shared = head.weight.mean(0).double()
        done.append(
            "The logits of each position are moved together towards 0, for precision. That changes no "
            "probability, but a repetition penalty acts on logits, and will act differently."
        )
    for start in range(0, head.out_features, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        rows = head.weight[part].double() - shared
        head.weight[part] = rows @ matrix
        if head.bias is not None:
            head.bias[part] = head.bias[part] + rows @ constant
    output, given = model.get_output_embeddings(), model.get_input_embeddings()
    if output is not None and getattr(model.config, "tie_word_embeddings", False):
        if torch.equal(output.weight, given.weight):
            output.weight = given.weight
        else:
            model.config.tie_word_embeddings = False
            done.append("The output embeddings are no longer tied to the input's: tying them undoes this.")
    return " ".join(done)


def fold_into_stage(encoder: Any, eraser: Eraser) -> str:
    """Give a sentence encoder one more stage, in place, and say where."""
    from sentence_transformers.sentence_transformer.modules import Dense

    matrix, constant = (each.float() for each in _affine(eraser))
    pooled = getattr(encoder[1], "pooling_mode", None) in _AVERAGES
    stage = Dense(
        len(constant),
        len(constant),
        activation_function=None,
        init_weight=matrix,
        init_bias=constant,
        module_input_name="sentence_embedding" if pooled else "token_embeddings",
    )
    encoder.insert(2 if pooled else 1, stage)
    return f"The edit is a Dense module {'after' if pooled else 'before'} the pooling."
