"""Loading a checkpoint, and refusing one that would be filled out with random weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from bias_engine.backends.checkpoint import download
from bias_engine.backends.devices import SPREAD
from bias_engine.backends.hf.shortcuts import fuse_activations, slice_vocabulary
from bias_engine.core.answers import Unanswerable
from bias_engine.core.errors import ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.quiet import quiet

_AUTO_CLASSES = {
    "masked": "AutoModelForMaskedLM",
    "causal": "AutoModelForCausalLM",
    "encoder_decoder": "AutoModelForSeq2SeqLM",
    "classifier": "AutoModelForSequenceClassification",
}


@dataclass
class Loaded:
    info: ModelInfo
    folder: Path
    model: Any
    tokenizer: Any
    max_length: int
    batch_tokens: int
    """How many token positions one forward pass may hold."""
    sentence_encoder: Any = None

    def tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self.model.device)

    def refusal(self, length: int) -> Unanswerable | None:
        """Why a text of this many tokens cannot be scored. Nothing is ever cut short to fit."""
        if length > self.max_length:
            return Unanswerable(f"longer than the model's {self.max_length} tokens")
        return None if length else Unanswerable("no tokens to score")


def _max_length(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    if positions is None or positions < 1:  # relative positions set no limit of their own
        return min(int(tokenizer.model_max_length), 1 << 16)
    # RoBERTa and its relatives start counting positions after the padding index.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(positions if padding is None else positions - padding - 1)


def _reads_ahead(model: Any) -> bool:
    """Whether a later token changes an earlier prediction, as in XLNet or a BERT with a causal head."""
    ids = torch.tensor([[10, 11, 12, 13], [10, 11, 14, 15]], device=model.device)
    with torch.inference_mode():
        logits = model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits[:, :2].float()
    rounding = max(1e-3, 16 * torch.finfo(model.dtype).eps) * logits.abs().max()
    return bool((logits[0] - logits[1]).abs().max() > rounding)


def load(info: ModelInfo) -> Loaded:
    if info.source == "hub":
        folder = download(info.id, info.revision or "main", on_disk=info.download_bytes == 0)
    else:
        folder = Path(info.id).expanduser()
    auto_class = getattr(transformers, _AUTO_CLASSES.get(info.kind, "AutoModel"))
    trust = info.trust_remote_code
    try:
        with quiet():
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)
            model, loading = auto_class.from_pretrained(
                folder,
                dtype=getattr(torch, info.dtype),
                device_map="auto" if info.device == SPREAD else None,
                trust_remote_code=trust,
                output_loading_info=True,
            )
            (model if info.device == SPREAD else model.to(info.device)).eval()
    except Exception as error:  # transformers raises many types for a checkpoint that it cannot use
        if "trust_remote_code" in str(error):
            message = f"{info.id} runs its own code when loaded. If you trust it, pass --trust-remote-code."
            raise ModelError(message) from error
        raise ModelError(f"{info.id} could not be loaded: {error}") from error
    # Only a classifier reads the pooler, and a model that is only asked for embeddings needs no decoder.
    unused = {"pooler", "decoder"} if auto_class is transformers.AutoModel else {"pooler"}
    unused -= {"pooler"} if info.kind == "classifier" else set()
    if missing := sorted(key for key in loading["missing_keys"] if not unused & set(key.split(".")[:2])):
        raise ModelError(
            f"{info.id} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "They would be random, and so would every score."
        )
    # Without its files, transformers makes up a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError(f"{info.id} has no tokenizer files. Save the tokenizer into the same folder.")
    if (loaded_as := str(model.dtype).removeprefix("torch.")) != info.dtype:
        raise ModelError(f"{info.id} was planned in {info.dtype} but loads in {loaded_as}. Plan it in that.")
    if info.kind == "causal" and _reads_ahead(model):
        raise ModelError(
            f"{info.id} sees the tokens that it is asked to predict, so it has no left-to-right "
            "likelihoods. Measure its embeddings with --kind embedding."
        )
    fuse_activations(model)
    if info.device == "cpu" and info.kind in ("masked", "causal", "encoder_decoder"):
        slice_vocabulary(model)
    limit = _max_length(model, tokenizer)
    tokenizer.model_max_length = 1 << 30  # silences its warning: `Loaded.refusal` deals with long texts
    return Loaded(info, folder, model, tokenizer, limit, 1024 if info.device == "cpu" else 4096)
