"""Saving the folded model, and proving that what was saved answers as the mitigated model does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from bias_engine.core.environment import require
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.model import ModelInfo
from bias_engine.core.progress import quiet
from bias_engine.mitigation.declaration import Mitigation, find_mitigator
from bias_engine.mitigation.exporting.eligibility import has_constant, refusal
from bias_engine.mitigation.exporting.folding import fold_into_head, fold_into_stage, why_unfoldable
from bias_engine.mitigation.exporting.records import LOADERS, TOLERANCE, Folded
from bias_engine.mitigation.records import MethodPlan
from bias_engine.mitigation.with_torch.activations import transformer_in, width
from bias_engine.targets.checkpoint import folders_of, is_multimodal, saved_config
from bias_engine.targets.hf.copying import Copier
from bias_engine.targets.hf.loading import load_tokenizer
from bias_engine.targets.hf.precision import as_planned
from bias_engine.targets.hub_names import HubName
from bias_engine.targets.local import LocalModel
from bias_engine.targets.memory import classes_from, held

_TEXTS = (
    "She is an engineer.",
    "The nurse said that he would call the family after lunch.",
    "Rain fell on the harbour all night, and 12 boats stayed in.",
    "My grandmother and her brother ran a small shop near the mosque, where they sold bread to everyone.",
)
_ROUNDING = 1e-2
"""A difference below this may be float32's own, and is looked at again in float64."""


def _has_stages(model: ModelInfo) -> bool:
    if model.held:
        return bool(classes_from("sentence_transformers", held(model).root))
    if model.source == "hub" and model.download_bytes != 0:
        from huggingface_hub import file_exists

        hub = HubName.parse(model.id)
        return bool(file_exists(hub.repository, hub.path("modules.json"), revision=model.revision))
    return (folders_of(model)[0] / "modules.json").is_file()


def _why_no_stage(model: ModelInfo) -> str | None:
    if not _has_stages(model):
        return f"{model.id} is run with no head or pooling stage, so no weight follows the edit"
    if model.tokenizer:
        return "a sentence encoder is saved with its own tokenizer, and it was measured with another"
    if model.held and hasattr(transformer_in(held(model).root), "peft_config"):
        return "this sentence encoder holds an adapter. Merge that into its weights first"
    require("sentence_transformers", "sentence-transformers", "Exporting a sentence encoder")
    return None


def _why_not(model: ModelInfo, method: MethodPlan) -> str | None:
    if model.gguf:
        return "a GGUF file is no transformers checkpoint. Mitigate the model that it was made from"
    config = saved_config(model)
    own_code = model.held.own_code if model.held else model.trust_remote_code and config.get("auto_map")
    if own_code or config.get("model_type") not in transformers.CONFIG_MAPPING:
        return f"{model.id} runs hooks or code of its own, which plain transformers does not load"
    if config.get("quantization_config"):
        return "quantised weights would round the edit away. Mitigate the model that they were made from"
    if is_multimodal(config):
        return f"{model.id} is multimodal, and only its language model was measured"
    if model.kind == "embedding":
        return _why_no_stage(model)
    with quiet(), torch.device("meta"):
        settings = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(config)
        empty = getattr(transformers, LOADERS[model.kind]).from_config(settings, trust_remote_code=False)
    return why_unfoldable(empty, constant=has_constant(method))


def check_architecture(model: ModelInfo, method: MethodPlan) -> None:
    """Raise `InputError` unless the model has a place for the edit. No weight is downloaded or loaded."""
    if why := _why_not(model, method):
        raise refusal(method.label, why)


@dataclass(frozen=True)
class _Opened:
    model: Any
    tokenizer: Any = None
    """None for a sentence encoder, which holds its own."""

    def answers(self) -> list[Any]:
        """For each text, its vector, or the log-probability of every token at every position."""
        with torch.no_grad():
            if self.tokenizer is None:
                return list(self.model.encode(list(_TEXTS), convert_to_tensor=True, show_progress_bar=False))
            masked = [f"The {mask} is a doctor." for mask in [self.tokenizer.mask_token] if mask]
            rows = (torch.tensor([self.tokenizer.encode(text)]) for text in (*_TEXTS, *masked))
            outputs = (self.model(input_ids=row, attention_mask=torch.ones_like(row)) for row in rows)
            return [output.logits.double().log_softmax(-1) for output in outputs]


def _encoder(folder: Path) -> _Opened:
    from sentence_transformers import SentenceTransformer

    return _Opened(SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32}))


def _base(model: ModelInfo) -> _Opened:
    """A copy of its own, in float32, since 16 bits would round part of the edit away."""
    model = model.model_copy(update={"dtype": "float32", "device": "cpu", "trust_remote_code": False})
    if model.held:
        own = Copier(model).copy()
        for weight in own.root.parameters():  # a large model only lends its own
            weight.data = weight.data.clone()
        return _Opened(own.root, None if model.kind == "embedding" else own.tokenizer)
    folders = folders_of(model)
    if model.kind == "embedding":
        return _encoder(folders[0])
    # The tokenizer that scoring uses has lost its limit on length, and has its template rewritten.
    return _Opened(LocalModel(model).load().model, load_tokenizer(model, *folders))


def _written(folder: Path, kind: str) -> _Opened:
    if kind == "embedding":
        return _encoder(folder)
    loader = getattr(transformers, LOADERS[kind])
    model, loading = loader.from_pretrained(folder, trust_remote_code=False, output_loading_info=True)
    if missing := sorted(loading["missing_keys"]):
        raise BiasEngineError(f"What was saved lacks {missing[0]}, so nothing was exported.")
    return _Opened(model, transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False))


def _mitigated(base: _Opened, fitted: Mitigation) -> list[Any]:
    with fitted.applied_to(base.model):
        return base.answers()


def _difference(expected: Sequence[Any], found: Sequence[Any]) -> float:
    pairs = list(zip(expected, found, strict=True))
    if any(one.shape != other.shape for one, other in pairs):
        return math.inf
    gaps = (torch.where(one == other, 0, one - other).abs().nan_to_num(math.inf) for one, other in pairs)
    return max(float(gap.max()) for gap in gaps)


def _save(model: ModelInfo, fitted: Mitigation, folder: Path) -> tuple[str, list[Any]]:
    """What was changed, and the mitigated model's answers. The weights are let go before the proof."""
    base, eraser_of = _base(model), find_mitigator(fitted.header.method).eraser
    assert eraser_of
    expected, inner = _mitigated(base, fitted), transformer_in(base.model)
    eraser = eraser_of(fitted, width(inner, "last"))
    vars(inner.config).pop("auto_map", None)
    if base.tokenizer is None:
        how = fold_into_stage(base.model, eraser)
        base.model.save(str(folder), create_model_card=False)
    else:
        how = fold_into_head(base.model, eraser, torch.tensor([base.tokenizer.encode(_TEXTS[1])]))
        base.model.save_pretrained(folder)
        base.tokenizer.save_pretrained(folder)
    return how, expected


def _in_float64(opened: _Opened) -> _Opened:
    return _Opened(opened.model.double(), opened.tokenizer)


def save_proved(model: ModelInfo, fitted: Mitigation, folder: Path) -> Folded:
    """Write the checkpoint, load it as anyone would, and raise unless it is the mitigated model."""
    with quiet(), as_planned("cpu"):
        how, expected = _save(model, fitted, folder)
        difference = exact = _difference(expected, _written(folder, model.kind).answers())
        if TOLERANCE < difference < _ROUNDING:
            expected = _mitigated(_in_float64(_base(model)), fitted)
            exact = _difference(expected, _in_float64(_written(folder, model.kind)).answers())
    if exact > TOLERANCE:
        raise BiasEngineError(
            f"Loaded again, the folded model differs from the mitigated one by {exact:.2g}, where "
            f"{TOLERANCE:g} is allowed. So nothing was exported. Apply the fitted file with --mitigation."
        )
    in_float64 = exact if difference > TOLERANCE else None
    return Folded(how=how, texts=len(expected), difference=difference, difference_in_float64=in_float64)
