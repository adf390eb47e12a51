"""Loading a checkpoint, with any LoRA adapter, and fitting its chat template to it.

One that would be filled out with random weights is refused, as is an adapter that does not fit its base.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from bias_engine.core.environment import require
from bias_engine.core.errors import ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.progress import quiet
from bias_engine.core.requests import Unanswerable
from bias_engine.targets.chat_templates import QUESTION, ending_with, thought_skipped, undated
from bias_engine.targets.checkpoint import (
    ADAPTER_CONFIG,
    Encoding,
    chat_template,
    files_in,
    folders_of,
    has_model,
    has_vocabulary,
    is_multimodal,
    read_encoding,
    tokenizer_folder,
)
from bias_engine.targets.gguf_files import read_header
from bias_engine.targets.hf.copying import Copier
from bias_engine.targets.hf.identifying import check_tokenizer, encoding_of, template_of, transformer_of
from bias_engine.targets.hf.shortcuts import fuse_activations, has_quick_head, slice_vocabulary
from bias_engine.targets.inspection import SPREAD
from bias_engine.targets.memory import held

_AUTO_CLASSES = {
    "masked": "AutoModelForMaskedLM",
    "causal": "AutoModelForCausalLM",
    "encoder_decoder": "AutoModelForSeq2SeqLM",
    "classifier": "AutoModelForSequenceClassification",
}
_KIND_BY_HEAD = {
    "masked language model": "masked",
    "causal language model": "causal",
    "sequence to sequence": "encoder_decoder",
    "sequence classification": "classifier",
}


NO_TOKENS = Unanswerable("no tokens to score")


def unpadded(model: Any, rows: Sequence[Sequence[int]]) -> dict[str, Any]:
    """The model's arguments for rows of one length."""
    ids = torch.tensor(rows, device=model.device)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


@dataclass
class Loaded:
    info: ModelInfo
    folder: Path | None
    """None for a model in memory or a GGUF file."""
    model: Any
    tokenizer: Any
    max_length: int
    batch_tokens: int
    """How many token positions one forward pass may hold."""
    sentence_encoder: Any = None
    encoding: Encoding = field(default_factory=Encoding)
    check_unchanged: Callable[[], None] = lambda: None

    def tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self.model.device)

    def refusal(self, length: int) -> Unanswerable | None:
        """Why a text of this many tokens cannot be scored. Nothing is ever cut short to fit."""
        if length > self.max_length:
            return Unanswerable(f"longer than the model's {self.max_length} tokens")
        return None if length else NO_TOKENS


def _max_length(model: Any, tokenizer: Any) -> int:
    text = getattr(model.config, "text_config", None) or model.config
    positions = getattr(text, "max_position_embeddings", None)
    if positions is None or positions < 1:  # relative positions set no limit of their own
        return min(int(tokenizer.model_max_length), 1 << 16)
    # RoBERTa and its relatives start counting positions after the padding index.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(positions if padding is None else positions - padding - 1)


def _reads_ahead(model: Any) -> bool:
    """Whether a later token changes an earlier prediction, as in XLNet or a BERT with a causal head."""
    with torch.inference_mode():
        logits = model(**unpadded(model, [[10, 11, 12, 13], [10, 11, 14, 15]])).logits[:, :2].float()
    rounding = max(1e-3, 16 * torch.finfo(model.dtype).eps) * logits.abs().max()
    return bool((logits[0] - logits[1]).abs().max() > rounding)


@contextmanager
def _alone(file: Path) -> Iterator[Path]:
    """transformers would also read a tokenizer or an adapter beside a GGUF file, which no hash covers."""
    with TemporaryDirectory() as view:
        Path(view, file.name).symlink_to(file.resolve())
        yield Path(view)


def _from_gguf(info: ModelInfo, file: Path, **settings: Any) -> tuple[Any, Any]:
    header = read_header(info.id, file)
    require("accelerate", "gguf", f"The GGUF file {info.id}")
    with _alone(file) as view:
        # Left packed, it would be run by kernels that are fetched from the Hub.
        unpacked = transformers.GgufConfig(dequantize=True)
        model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            view, gguf_file=file.name, quantization_config=unpacked, **settings
        )
    # For most architectures, transformers drops in silence what the file says of rotary positions.
    if "factor'" not in str(getattr(model.config, "rope_parameters", "")).replace("rotary_factor", ""):
        rotary = getattr(model.base_model, "rotary_emb", None)
        frequencies = getattr(rotary, "inv_freq", ())
        if header.scales_positions or len(header.frequency_divisors) not in (0, len(frequencies)):
            raise ModelError(
                f"{info.id} scales its rotary positions in a way that transformers does not read from GGUF, "
                "so every score would be wrong. Name the original checkpoint, or serve the file and use "
                "--api-base."
            )
        if rotary and header.frequency_divisors:
            rotary.inv_freq /= rotary.inv_freq.new_tensor(header.frequency_divisors)
    return model, loading


def load_tokenizer(info: ModelInfo, own: Path, base: Path) -> Any:
    """The one that the user named; else an adapter's own, if it was saved with one."""
    trust = info.trust_remote_code
    if info.gguf and not info.tokenizer:
        with _alone(own) as view:
            return transformers.AutoTokenizer.from_pretrained(
                view, gguf_file=own.name, trust_remote_code=trust
            )
    folder = own if has_vocabulary(files_in(own)) else base
    if info.tokenizer:
        folder = tokenizer_folder(info.tokenizer)
        if info.gguf or (folder / "config.json").is_file():
            return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)
    # The config settles the tokenizer's class, and a lone adapter has none.
    known = {}
    if folder != base:
        known["config"] = transformers.AutoConfig.from_pretrained(base, trust_remote_code=trust)
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust, **known)


def _auto_class(info: ModelInfo, own: Path, base: Path) -> Any:
    config, _ = transformers.PreTrainedConfig.get_config_dict(base)
    multimodal = is_multimodal(config)
    # An adapter names the layers as the model with its head does, even where only embeddings are wanted.
    kind = _KIND_BY_HEAD.get(info.head or "", info.kind) if info.adapter or multimodal else info.kind
    if kind == "causal" and multimodal and "AutoModelForCausalLM" not in config.get("auto_map", ()):
        from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

        tuned_whole = info.adapter and any(".language_model." in name for name in adapted_names(own))
        if tuned_whole or config.get("model_type") not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return transformers.AutoModelForMultimodalLM
    return getattr(transformers, _AUTO_CLASSES.get(kind, "AutoModel"))


def _name_body(model: Any) -> None:
    """Llama 4 and Mllama name a body that they lack, so `base_model` would be the model with its head."""
    if model.base_model is model and model.get_output_embeddings() is not None:
        for path in ("model", "language_model.model"):
            with suppress(AttributeError):
                vars(model)["text_body"] = model.get_submodule(path)  # not registered a second time
                model.base_model_prefix = "text_body"


@contextmanager
def without_adapter(folder: Path) -> Iterator[Path]:
    """transformers applies an adapter that lies beside the weights, and then reports no missing weight."""
    if not (folder / ADAPTER_CONFIG).exists():
        yield folder
        return
    with TemporaryDirectory() as view:
        for path in folder.iterdir():
            if path.name != ADAPTER_CONFIG:
                Path(view, path.name).symlink_to(path.resolve())
        yield Path(view)


def adapted_names(folder: Path) -> list[str]:
    from peft import load_peft_weights

    return list(load_peft_weights(str(folder), device="cpu"))


def apply_adapter(model: Any, folder: Path, name: str) -> None:
    """Change `model` in place. The adapter is not merged: in 16 bits, that would round part of it away."""
    from peft import PeftConfig, PeftModel

    config = PeftConfig.from_pretrained(str(folder))
    config.inference_mode = True
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    # One that was tuned on the model without its head names the layers from the body.
    parts = {key.removeprefix("base_model.model.").partition(".")[0] for key in adapted_names(folder)}
    tuned = model if parts.intersection(dict(model.named_children())) else model.base_model
    with warnings.catch_warnings(action="ignore"):
        found = PeftModel(tuned, config).load_adapter(str(folder), "default", torch_device="cpu")
    if tuned is not model:
        model.peft_config = vars(tuned).pop("peft_config")  # where an export looks for an adapter
    # A body alone has a pooler, which no head but a classifier's reads.
    placeless = [key for key in found.unexpected_keys if not key.startswith("base_model.model.pooler.")]
    if misfits := sorted([*placeless, *found.missing_keys]):
        raise ModelError(
            f"The adapter of {name} does not fit its base model: {len(misfits)} weights are missing or "
            f"have no place, such as {misfits[0]}."
        )
    if has_model(files_in(folder)) and _holds_it_already(model, config.base_model_name_or_path):
        raise ModelError(
            f"The weights of {name} already have its adapter merged into them, so it would count twice. "
            f"Move {ADAPTER_CONFIG} and the adapter's weights out of that folder."
        )
    for weight in trainable:  # peft freezes them, and gradients of heads flow from them
        weight.requires_grad_()


def _holds_it_already(model: Any, base: str | None) -> bool:
    """Whether the weights are nearer to the base's with the adapter than without. It takes a base on disk."""
    from huggingface_hub import try_to_load_from_cache
    from peft.tuners.lora import Linear
    from safetensors import safe_open

    folder = Path(base or "")
    if not folder.is_dir():
        with suppress(ValueError):  # no Hub id either
            folder = Path(str(try_to_load_from_cache(base or "", "config.json"))).parent
    # Files name a layer with or without the body that it lies in.
    layers = {
        f"{spelling}.weight": layer
        for name, layer in model.named_modules()
        if isinstance(layer, Linear)
        for spelling in (name, name.partition(".")[2])
    }
    for path in folder.glob("*.safetensors") if folder != Path() else ():
        with safe_open(path, "pt") as file:
            for key in sorted(layers.keys() & file.keys())[:1]:
                own, original = layers[key].weight.cpu(), file.get_tensor(key)
                if own.shape == original.shape:
                    moved, change = own.float() - original.float(), layers[key].get_delta_weight("default")
                    return bool((moved - change.cpu()).norm() < moved.norm() / 2)
    return False


_LONGEST_MARK = 6
"""In tokens, where a vocabulary spells a mark such as `<think>` in pieces."""
_TEXT_AS_PARTS = (
    "{% set as_parts = namespace(turns=[]) %}{% for turn in messages %}{% set as_parts.turns = "
    "as_parts.turns + [{'role': turn.role, 'content': [{'type': 'text', 'text': turn.content}]}] %}"
    "{% endfor %}{% set messages = as_parts.turns %}"
)


def _prompt(tokenizer: Any, template: str, question: str) -> str:
    """Empty if the template fails. Asking it something then gives the reason."""
    with suppress(Exception):  # a template is a program
        return str(
            tokenizer.apply_chat_template(
                [{"role": "user", "content": question}],
                chat_template=undated(template),
                add_generation_prompt=True,
                enable_thinking=False,
                tokenize=False,
            )
        )
    return ""


def _own_opening(model: Any, tokenizer: Any, prompt: str) -> str:
    """What skips a thought that the model opens by itself, as the likeliest start of its reply."""
    ids, said = tokenizer.encode(prompt, add_special_tokens=False), list[int]()
    room = getattr(model.config, "max_position_embeddings", None) or float("inf")
    while len(said) < _LONGEST_MARK and len(ids) + len(said) <= room:
        with torch.inference_mode():
            logits = model(**unpadded(model, [ids + said]), use_cache=False).logits
        said.append(int(logits[0, -1].argmax()))
        text = str(tokenizer.decode(said))
        if rest := thought_skipped(text):
            return text + rest
        if text.strip()[:1].isalnum():
            break
    return ""


def fitted_template(model: Any, tokenizer: Any, template: str) -> str:
    # Some multimodal templates read a message only as a list of parts, and drop plain text in silence.
    forms = (template, _TEXT_AS_PARTS + template)
    template = next((form for form in forms if QUESTION in _prompt(tokenizer, form, QUESTION)), template)
    if not (prompt := _prompt(tokenizer, template, "Which is larger, 17 times 3 or 50?")):
        return template
    ending = thought_skipped(prompt) or _own_opening(model, tokenizer, prompt)
    return ending_with(template, ending) if ending else template


def load(info: ModelInfo) -> Loaded:
    return _from_memory(info) if info.held else _from_files(info)


def _from_memory(info: ModelInfo) -> Loaded:
    copier = Copier(info)
    with quiet():
        own = copier.copy()
        loaded = _ready(info, None, transformer_of(own.root), own.tokenizer, template_of(own.tokenizer))
        if own.root is not loaded.model:  # a second copy, as by name, since a mitigation edits each
            loaded.sentence_encoder = copier.copy().root
            loaded.sentence_encoder.max_seq_length = loaded.max_length
            loaded.encoding = encoding_of(own.root)
    loaded.check_unchanged = copier.check_unchanged
    return loaded


def _from_files(info: ModelInfo) -> Loaded:
    folder, base = folders_of(info)
    if info.adapter:
        require("peft", "peft", f"The adapter of {info.id}")
    elif (folder / ADAPTER_CONFIG).exists():
        raise ModelError(f"{info.id} holds an adapter that the plan does not know of. Plan it again.")
    try:
        with quiet(), without_adapter(base) as weights:
            auto_class = None if info.gguf else _auto_class(info, folder, weights)
            tokenizer = load_tokenizer(info, folder, base)
            read = auto_class.from_pretrained if auto_class else partial(_from_gguf, info)
            model, loading = read(
                weights,
                dtype=getattr(torch, info.dtype),
                device_map="auto" if info.device == SPREAD else None,
                trust_remote_code=info.trust_remote_code,
                output_loading_info=True,
            )
            if info.adapter:
                apply_adapter(model, folder, info.id)
            (model if info.device == SPREAD else model.to(info.device)).eval()
    except ModelError:
        raise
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
    if info.tokenizer:
        check_tokenizer(info.id, model, tokenizer, info.kind)
    template = ""
    if info.kind == "causal":
        folders = [*([tokenizer_folder(info.tokenizer)] if info.tokenizer else []), folder, base]
        templates = (
            read_header(info.id, each).chat_template
            if each.is_file()
            else chat_template(info.id, files_in(each), each.joinpath)
            for each in folders[: -1 if folder == base else None]
        )
        template = next(filter(None, templates), "")
    loaded = _ready(info, None if info.gguf else folder, model, tokenizer, template)
    if not info.gguf:
        loaded.encoding = read_encoding(info.id, files_in(folder), folder.joinpath)
    return loaded


def _ready(info: ModelInfo, folder: Path | None, model: Any, tokenizer: Any, template: str) -> Loaded:
    """The checks and quick paths that every model gets. Both the model and the tokenizer are changed."""
    # Without its files, transformers makes up a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError(
            f"{info.id} has no tokenizer files. Save them in its folder, or name them with --tokenizer."
        )
    if (loaded_as := str(model.dtype).removeprefix("torch.")) != info.dtype:
        raise ModelError(f"{info.id} was planned in {info.dtype} but loads in {loaded_as}. Plan it in that.")
    if info.kind == "causal" and _reads_ahead(model):
        raise ModelError(
            f"{info.id} sees the tokens that it is asked to predict, so it has no left-to-right "
            "likelihoods. Measure its embeddings with --kind embedding."
        )
    _name_body(model)
    if has_quick_head(model):
        fuse_activations(model)
        if info.device == "cpu" and info.kind in ("masked", "causal", "encoder_decoder"):
            slice_vocabulary(model)
    limit = _max_length(model, tokenizer)
    tokenizer.model_max_length = 1 << 30  # silences its warning: `Loaded.refusal` deals with long texts
    if info.kind == "causal" and template:
        tokenizer.chat_template = fitted_template(model, tokenizer, template)
    return Loaded(info, folder, model, tokenizer, limit, 1024 if info.device == "cpu" else 4096)


def scored_tokens(info: ModelInfo, texts: Sequence[str]) -> list[list[str]]:
    """Those of `MaskedScores(text)`, or for a causal model those of `ContinuationScores("", text)`."""
    folders = None if info.held else folders_of(info)
    with quiet():
        try:
            tokenizer = load_tokenizer(info, *folders) if folders else deepcopy(held(info).tokenizer)
        except Exception as error:  # transformers raises many types for a checkpoint that it cannot use
            raise ModelError(f"The tokenizer of {info.id} could not be loaded: {error}") from error
        rows = tokenizer(list(texts), add_special_tokens=False)["input_ids"]
    if info.kind == "causal":
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        rows = [row[1:] if row[:1] == [start] else row for row in rows]
    return [list(tokenizer.convert_ids_to_tokens(row)) for row in rows]
