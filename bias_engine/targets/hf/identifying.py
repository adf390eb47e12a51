"""What a model in memory is: its parts, and a hash of all that decides its answers. It is only read."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

import torch
import transformers

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Tokenizer
from bias_engine.core.progress import quiet
from bias_engine.targets.checkpoint import Checkpoint, Encoding, find_tokenizer, tokenizer_folder
from bias_engine.targets.hf.origins import own_tokenizer
from bias_engine.targets.memory import Holding, classes_from, without_wrappers

_LIBRARIES = ("torch", "transformers", "peft", "sentence_transformers", "accelerate")
_HOOKS = ("_forward_pre_hooks", "_forward_hooks")
_IDLE = frozenset(
    {
        *("_name_or_path", "name_or_path", "transformers_version", "architectures", "dtype", "use_cache"),
        *("return_dict", "output_attentions", "output_hidden_states"),
        *("training", "gradient_checkpointing", "warnings_issued", "max_seq_len_cached"),
    }
)
"""Settings that change no answer, or that are set afresh in the copy that is run."""
_PEFT_SWITCHES = ("_active_adapter", "_disable_adapters")
_GENERATION = ("eos_token_id", "decoder_start_token_id", "forced_bos_token_id")
_OF_TOKENIZER = (
    *("special_tokens_map", "chat_template", "model_max_length", "truncation_side", "model_input_names"),
    *("split_special_tokens", "clean_up_tokenization_spaces", "add_prefix_space", "do_lower_case"),
)
_MERGE_IT = "Merge it into its base model with peft's `merge_and_unload`, and give that."


def _without_peft(model: Any) -> Any:
    """LoRA's layers lie inside the base model. Other kinds act through peft's own `forward`."""
    if not classes_from("peft", model := without_wrappers(model)):
        return model
    if not hasattr(model, "get_base_model") or any(
        config.peft_type != "LORA" or getattr(config, "alora_invocation_tokens", None)
        for config in model.peft_config.values()
    ):
        raise ModelError(f"This model holds an adapter that is not plain LoRA. {_MERGE_IT}")
    return without_wrappers(model.get_base_model())


def transformer_of(root: Any) -> Any:
    """The model itself, or a sentence-transformer's first stage."""
    if classes_from("sentence_transformers", root):
        root = getattr(next(root.children(), None), "auto_model", None)
    if not isinstance(model := _without_peft(root), transformers.PreTrainedModel):
        raise InputError(
            "This is not built on a transformers model. To audit it, give a function that calls it."
        )
    return model


@lru_cache(maxsize=4)  # a training loop plans the same model again and again
def _read_tokenizer(named: Tokenizer, trust_remote_code: bool) -> Any:
    try:
        with quiet():
            folder = tokenizer_folder(named)
            return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    except Exception as error:  # transformers raises many types for files that it cannot use
        raise ModelError(f"The tokenizer of {named.id} could not be loaded: {error}") from error


@lru_cache(maxsize=256)
def _rules(named: Tokenizer, trust_remote_code: bool) -> str:
    return fingerprint(_tokenizer(_read_tokenizer(named, trust_remote_code)))


def parts_of(given: Any, tokenizer: Any, *, trust_remote_code: bool, live: bool) -> tuple[Holding, list[str]]:
    """The model and its tokenizer, with notes on how they were found."""
    root, notes = without_wrappers(given), []
    if isinstance(root, transformers.Pipeline):
        notes.append("The pipeline's model and tokenizer are measured, without the pipeline's own settings.")
        tokenizer = (root.tokenizer or root.processor) if tokenizer is None else tokenizer
        root = root.model
    root = _without_peft(root)
    model = transformer_of(root)
    if stages := classes_from("sentence_transformers", root):
        if tokenizer is not None and tokenizer is not root.tokenizer:
            raise InputError("A sentence-transformer brings its own tokenizer. Leave out `tokenizer`.")
        if not {"SentenceTransformer", "CrossEncoder"}.intersection(stages):
            raise InputError(f"A {stages[0]} cannot be measured. Give the transformers model inside it.")
        tokenizer, root = root.tokenizer, root if "SentenceTransformer" in stages else model
    if model.main_input_name != "input_ids":
        raise InputError(f"A {type(model).__name__} does not read text.")
    if tokenizer is None or isinstance(tokenizer, str | Path):
        if tokenizer is None:
            named = own_tokenizer(
                model, live=live, rules=partial(_rules, trust_remote_code=trust_remote_code)
            )
            advice = " If its adapter has another, pass that." * hasattr(model, "peft_config")
            notes.append(f"Its tokenizer is that of {named}, which it was loaded from.{advice}")
        else:
            named = find_tokenizer(str(tokenizer), live=live)
            notes.append(f"Its tokenizer is that of {named}.")
        tokenizer = _read_tokenizer(named, trust_remote_code)
    if isinstance(tokenizer, transformers.ProcessorMixin):
        tokenizer = getattr(tokenizer, "tokenizer", None)
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise InputError("`tokenizer` takes a transformers tokenizer, or its Hub id or folder.")
    return Holding(root, tokenizer), notes


def tensors_of(root: Any) -> Iterator[tuple[str, Any]]:
    """Under every name that each has, so that tied weights show. `state_dict` would run the user's hooks."""
    yield from root.named_parameters(remove_duplicate=False)
    yield from root.named_buffers(remove_duplicate=False)


def _tensor_sha256(tensor: Any) -> str:
    if tensor.is_meta:
        raise ModelError(
            "Some of this model's weights are not in memory: they are offloaded, or were never loaded. "
            "Name its folder or Hub id."
        )
    try:
        content = tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
    except (RuntimeError, TypeError) as error:
        raise ModelError(
            f"This model's weights cannot be read, as sharded or packed ones cannot: {error} "
            "Name its folder or Hub id."
        ) from error
    return hashlib.sha256(content).hexdigest()


def _weights(root: Any) -> str:
    """Every byte is read each time: an edit through `.data` leaves no other sign."""
    named = list(tensors_of(root))
    distinct = {id(tensor): tensor for _, tensor in named}
    with ThreadPoolExecutor(4) as pool:
        hashes = dict(zip(distinct, pool.map(_tensor_sha256, distinct.values()), strict=True))
    return fingerprint({name: [str(each.dtype), list(each.shape), hashes[id(each)]] for name, each in named})


def _plain(value: Any) -> Any:
    """As JSON, with None for an object."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items() if key not in _IDLE}
    if isinstance(value, list | tuple | set | frozenset):
        parts = list(map(_plain, value))
        return parts if isinstance(value, list | tuple) else sorted(parts, key=str)
    return value if isinstance(value, str | int | float) else None


def _settings(module: Any) -> Any:
    """Such as an adapter's scale, or whether it is switched on."""
    own = {name: each for name, each in vars(module).items() if name[0] != "_" or name in _PEFT_SWITCHES}
    return [type(module).__qualname__, {name: each for name, each in _plain(own).items() if each is not None}]


def _tokenizer(tokenizer: Any) -> Any:
    if tokenizer.is_fast:
        # Each call leaves its padding and truncation here.
        rules = json.loads(tokenizer.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    else:
        rules = [tokenizer.get_vocab(), _plain(tokenizer.init_kwargs)]
    return [
        type(tokenizer).__name__,
        rules,
        [_plain(getattr(tokenizer, name, None)) for name in _OF_TOKENIZER],
    ]


def _is_foreign(code: Any) -> bool:
    code = code.func if isinstance(code, partial) else code
    return str(getattr(code, "__module__", "")).partition(".")[0] not in _LIBRARIES


def own_forward(module: Any) -> Any:
    """What was put in place of its class's `forward`, apart from accelerate's wrappers, or None."""
    own = vars(module)
    forward = own.get("_original_forward") or own.get("_old_forward") or own.get("forward")
    return None if getattr(forward, "__func__", None) is type(module).forward else forward


def _own_code(root: Any) -> Iterator[list[object]]:
    """Each hook, class and method that is not a library's, with where it lies."""
    for name, module in root.named_modules():
        if forward := own_forward(module):
            # A closure would call the user's own layers from inside the copy, dropout and all.
            if not (isinstance(forward, MethodType) and forward.__self__ is module):
                raise InputError(
                    f"The `forward` of {name or 'this model'} has been replaced, so its weights do not say "
                    "what it computes. Undo that; a mitigation goes in `inspect_model(mitigation=...)`."
                )
            yield [name, id(forward.__func__)]
        hooks = (hook for kind in _HOOKS for hook in getattr(module, kind).values())
        yield from ([name, id(code)] for code in (type(module), *hooks) if _is_foreign(code))


class Identity(NamedTuple):
    revision: str
    weights: str
    own_code: bool


def identify(holding: Holding) -> Identity:
    root, model = holding.root, transformer_of(holding.root)
    code, weights = list(_own_code(root)), _weights(root)
    generation = getattr(model, "generation_config", None)
    rest = [
        _plain(model.config.to_dict()),
        [_plain(getattr(generation, name, None)) for name in _GENERATION],
        {name: _settings(module) for name, module in root.named_modules()},
        _tokenizer(holding.tokenizer),
    ]
    return Identity(fingerprint([weights, code, rest]), weights, bool(code))


def config_of(holding: Holding) -> dict[str, Any]:
    """As `save_pretrained` would write it. A loaded config names the checkpoint's head, not the model's."""
    model = transformer_of(holding.root)
    known = [name for name in classes_from("transformers", model) if "PreTrainedModel" not in name]
    known = [name for name in known if not name.endswith("Mixin") and not name.startswith("Generic")]
    own = {"architectures": known[:1] or [type(model).__name__], "dtype": str(model.dtype).split(".")[-1]}
    return dict(model.config.to_dict() | own)


def template_of(tokenizer: Any) -> str:
    template = tokenizer.chat_template
    return str((template.get("default") if isinstance(template, dict) else template) or "")


def encoding_of(root: Any) -> Encoding:
    staged = classes_from("sentence_transformers", root)
    return Encoding.of(vars(root), vars(root[0])) if staged else Encoding()


def device_of(root: Any) -> str | None:
    """None if it lies on several."""
    devices = {str(weight.device) for weight in root.parameters()}
    return devices.pop().replace("mps:0", "mps") if len(devices) == 1 else None


def described(holding: Holding, identity: Identity) -> Checkpoint:
    model, config = transformer_of(holding.root), config_of(holding)
    tensors = {
        name.replace(".base_layer", "").replace(".original_module", ""): weight.numel()
        for name, weight in model.named_parameters()
    }
    if config["architectures"][0].endswith("ForPreTraining"):  # its output has no `logits`
        tensors = {f"pretraining.{name}": size for name, size in tensors.items()}
    elif model.get_output_embeddings() is not None:
        tensors.setdefault("output.weight", 0)  # a tied head is listed only as the embeddings
    name = Path(model.config.name_or_path).name or type(model).__name__
    quantised = config.get("quantization_config")
    method = quantised and quantised.get("quant_method", "method unknown")
    return Checkpoint(
        f"{name} (in memory, {identity.revision[:8]})",
        identity.revision,
        () if model is holding.root else ("modules.json",),
        config,
        template_of(holding.tokenizer),
        tensors,
        weights=identity.weights,
        quantisation=str(getattr(method, "value", method)) if method else None,
        encoding=encoding_of(holding.root),
    )


def check_tokenizer(name: str, model: Any, tokenizer: Any, kind: str) -> list[str]:
    """Refuse one that cannot be the model's, and give a note on one that may not be."""
    rows = len(model.get_input_embeddings().weight)
    if tokenizer.vocab_size > rows:
        raise ModelError(
            f"This tokenizer is not that of {name}: it has {tokenizer.vocab_size:,} tokens, and the model "
            f"knows {rows:,}."
        )
    if kind == "masked" and tokenizer.mask_token_id is None:
        raise ModelError(f"This tokenizer is not that of {name}: it has no mask token.")
    # Models round their vocabulary up by a little.
    doubt = f"Its tokenizer has {len(tokenizer):,} tokens and the model {rows:,}. Is it the right one?"
    return [doubt] * (len(tokenizer) < 0.97 * rows)
