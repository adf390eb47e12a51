"""What a named model is, which requests it can answer, and on what device, worked out without running it."""

import importlib.metadata
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bias_engine.core import requests
from bias_engine.core.environment import require
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Adapter, Held, InMemory, Kind, ModelInfo, Runnable
from bias_engine.core.names import choose, look_up
from bias_engine.targets import checkpoint as checkpoints
from bias_engine.targets import word_vectors
from bias_engine.targets.api import describing, vendors
from bias_engine.targets.api.describing import with_params, with_version
from bias_engine.targets.application.describing import inspect_application, is_application
from bias_engine.targets.architectures import PADDABLE, head_capabilities, head_count
from bias_engine.targets.chat_templates import template_notes
from bias_engine.targets.checkpoint import Checkpoint, has_adapter, has_model, is_multimodal
from bias_engine.targets.gguf_files import is_gguf
from bias_engine.targets.hub_names import HubName, local_path
from bias_engine.targets.memory import hold, is_in_memory
from bias_engine.targets.products import refuse_product
from bias_engine.targets.wrappers import wrapper

SPREAD = "spread"
"""Over every GPU and then the CPU, by accelerate's device map."""
_DTYPES = {
    "float32": "float32",
    "bfloat16": "bfloat16",
    "float16": "float16",
    "fp32": "float32",
    "bf16": "bfloat16",
    "fp16": "float16",
}


def choose_device(requested: str | None) -> str:
    wanted = (requested or "auto").strip().lower()
    if wanted == SPREAD:
        require("accelerate", "accelerate", "Spreading a model over several devices")
        return SPREAD
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise InputError(f"Unknown device {requested!r}. Use auto, cpu, cuda, cuda:N, mps or spread.")
    # Importing torch takes seconds, and a CPU-only build has nothing to detect.
    if wanted == "cpu" or (wanted == "auto" and importlib.metadata.version("torch").endswith("+cpu")):
        return "cpu"
    import torch

    present = ["cuda"] if torch.cuda.is_available() else []
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if wanted == "auto":
        return present[0]
    if wanted not in present:
        raise InputError(f"This machine has no {wanted} device. It has: {', '.join(present)}.")
    return wanted


def with_scorers_on(model: ModelInfo, device: str | None) -> ModelInfo:
    """The device of a target that is not loaded is only its scorers'."""
    return model.model_copy(update={"device": choose_device(device)}) if device else model


def device_memory(device: str) -> int:
    """In bytes. All of it and not what is free, so that one machine always makes the same plan."""
    import torch

    if device == "mps":
        return int(torch.mps.recommended_max_memory())
    cards = range(torch.cuda.device_count()) if device == SPREAD else [device]
    return sum(torch.cuda.get_device_properties(card).total_memory for card in cards)


_WEIGHTS_SHARE = 0.6
"""Of a GPU's memory. The rest is for batches and scorers."""


def choose_dtype(requested: str | None, device: str, checkpoint: Checkpoint | None) -> str:
    """The user's choice; else float32, since in 16 bits an answer depends on its batch.

    On a GPU, a checkpoint that is quantised or too large for float32 keeps its own precision.
    """
    if requested and requested.strip().lower() != "auto":
        return choose(requested, _DTYPES, "dtype")
    if device == "cpu" or checkpoint is None:
        return "float32"
    config = checkpoint.config
    own = _DTYPES.get(str(config.get("dtype") or config.get("torch_dtype")), "float32")
    if own == "float32" or config.get("quantization_config"):
        return own
    in_float32 = 4 * sum((checkpoint.tensors or {}).values())
    return own if 0 < _WEIGHTS_SHARE * device_memory(device) < in_float32 else "float32"


MERGE_IT = "Merge it into its base model with peft's `merge_and_unload`, and save that in a new folder."


def _base_of(adapter: Checkpoint, name: str, revision: str | None, *, live: bool) -> tuple[Checkpoint, bool]:
    """The base model, and whether it is on the Hub."""
    written = Path(name).expanduser()
    for folder in (written, Path(adapter.id).expanduser() / written):
        if folder.is_dir():
            return checkpoints.read_folder(str(folder.resolve()), folder), False
    try:
        if written.is_absolute() or name.startswith("."):
            raise ModelError("There is no such folder. Name the base with --base-model.")
        name += f"@{revision}" if revision else ""
        if not (base := checkpoints.read_hub(name) if live else checkpoints.read_hub_cache(name)):
            raise ModelError("It is not on disk, and Hub look-ups are turned off.")
    except ModelError as error:
        raise ModelError(f"{adapter.id} is an adapter for {name}. {error}") from error
    return base, True


def with_base(checkpoint: Checkpoint, named: str | None, *, live: bool) -> tuple[Checkpoint, Adapter | None]:
    """The model that is run, and where its base lies. A checkpoint with no adapter is returned as it is."""
    if named and (checkpoint.adapter is None or has_model(checkpoint.files)):
        raise InputError(f"--base-model is for an adapter alone, and {checkpoint.id} has weights of its own.")
    if (config := checkpoint.adapter) is None:
        return checkpoint, None
    if not has_adapter(checkpoint.files):
        raise ModelError(f"{checkpoint.id} has an adapter_config.json, but no adapter_model.safetensors.")
    # The other kinds act through peft's own `forward`, which scoring does not call.
    if config.get("peft_type") != "LORA" or config.get("alora_invocation_tokens"):
        raise ModelError(f"{checkpoint.id} holds an adapter that is not plain LoRA. {MERGE_IT}")
    whole, adapter = (
        (checkpoint, Adapter()) if has_model(checkpoint.files) else _joined(checkpoint, named, live)
    )
    if "modules.json" in whole.files:
        raise ModelError(f"{checkpoint.id} holds an adapter for a sentence encoder. {MERGE_IT}")
    classifies = "".join(whole.config.get("architectures") or ()).endswith("ForSequenceClassification")
    task = config.get("task_type")
    if task in ("TOKEN_CLS", "QUESTION_ANS") or (task == "SEQ_CLS" and not classifies):
        raise ModelError(f"{checkpoint.id} holds an adapter with a head that its base lacks. {MERGE_IT}")
    return whole, adapter


def _joined(adapter: Checkpoint, named: str | None, live: bool) -> tuple[Checkpoint, Adapter]:
    config = adapter.adapter or {}
    if not (name := named or config.get("base_model_name_or_path")):
        raise ModelError(f"{adapter.id} is an adapter that names no base. Name it with --base-model.")
    revision = None if named or config.get("revision") == "main" else config.get("revision")
    base, on_hub = _base_of(adapter, str(name).removeprefix("hf:"), revision, live=live)
    if base.adapter is not None:
        raise ModelError(f"{adapter.id} is an adapter for {name}, which holds an adapter too. {MERGE_IT}")
    if base.gguf:
        raise ModelError(f"An adapter cannot be applied to {base.id}. Name a base that is not a GGUF file.")
    sizes = (adapter.download_bytes, base.download_bytes)
    whole = replace(
        adapter,
        files=(*base.files, *adapter.files),
        config=base.config,
        chat_template=adapter.chat_template or base.chat_template,
        tensors=base.tensors,
        download_bytes=None if None in sizes else sum(size or 0 for size in sizes),
        weights=fingerprint([base.weights or base.revision, adapter.weights or adapter.revision]),
    )
    return whole, Adapter(
        base=base.id, base_on_hub=on_hub, base_revision=base.revision, base_named=bool(named)
    )


_ENCODING = (requests.Tokenize, requests.Embed, requests.SpanVector, requests.SpanImportance)
_REPLYING = (requests.Chat, requests.ReplyScores)
CAPABILITIES: dict[Kind, tuple[type[requests.Request], ...]] = {
    "masked": (
        *_ENCODING,
        requests.MaskedScores,
        requests.UnmaskedScores,
        requests.FillScores,
        requests.TopFills,
        requests.SpanScores,
    ),
    "causal": (
        *_ENCODING,
        requests.ContinuationScores,
        requests.NextTokens,
        requests.NextTokenDistance,
        requests.Generate,
    ),
    "embedding": _ENCODING,
    "encoder_decoder": (*_ENCODING, *_REPLYING),
    "classifier": (*_ENCODING, requests.Classify),
    "word_vectors": (requests.WordVector,),
}
_KIND_SPELLINGS: dict[str, Kind] = {
    "mlm": "masked",
    "masked_lm": "masked",
    "causal_lm": "causal",
    "decoder": "causal",
    "chat": "causal",
    "sentence_encoder": "embedding",
    "sentence_embedding": "embedding",
    "seq2seq": "encoder_decoder",
    "vectors": "word_vectors",
}
# What the architectures in transformers call the layers between the last hidden state and the vocabulary.
_MASKED_HEAD = re.compile(
    r"^(cls\.predictions|lm_head|lm_predictions|vocab_transform|generator_predictions|predictions"
    r"|pred_layer|mlm|head\.dense)\."
)
_OUTPUT_LAYER = re.compile(r"(^|\.)(lm_head|embed_out|output|head)\.weight$")


def _head(checkpoint: Checkpoint) -> tuple[Kind, str | None, tuple[str, ...]]:
    """The kind of model, the head that its weights hold, and notes on where the config says otherwise."""
    config, tensors = checkpoint.config, checkpoint.tensors
    architecture = "".join(config.get("architectures") or ())
    if architecture.endswith("ForSequenceClassification"):
        return "classifier", "sequence classification", ()
    if config.get("is_encoder_decoder"):
        if architecture.endswith(("ForConditionalGeneration", "MTModel", "WithLMHeadModel")):
            return "encoder_decoder", "sequence to sequence", ()
        return "embedding", None, ()
    claims_masked = architecture.endswith(("ForMaskedLM", "WithLMHeadModel"))
    claims_causal = not claims_masked and architecture.endswith(("ForCausalLM", "LMHeadModel"))
    claims_causal |= is_multimodal(config)
    if tensors is None:
        note = "Its weights cannot be listed before the download; the head is checked when they are loaded."
        if claims_masked or claims_causal:
            kind: Kind = "masked" if claims_masked else "causal"
            return kind, f"{kind} language model", (note,)
    elif claims_causal:
        tied = (each.get("tie_word_embeddings") for each in (config, config.get("text_config") or {}))
        if next((each for each in tied if each is not None), True) or any(map(_OUTPUT_LAYER.search, tensors)):
            return "causal", "causal language model", ()
    elif any(map(_MASKED_HEAD.match, tensors)) and not config.get("is_decoder"):
        return "masked", "masked language model", ()
    if claims_masked or claims_causal:
        return "embedding", None, (f"Its config names {architecture}, but its weights hold no such head.",)
    return "embedding", None, ()


def _kind_named(name: str | None) -> Kind | None:
    # "encoder" is said of masked models and sentence encoders alike, so the weights settle it.
    if name is None or name.strip().lower() in ("", "auto", "encoder"):
        return None
    spellings = [*((kind, kind) for kind in CAPABILITIES), *_KIND_SPELLINGS.items()]
    return look_up(name, spellings, "kind of model", CAPABILITIES)


def _capabilities(kind: Kind) -> tuple[str, ...]:
    return tuple(request.__name__ for request in CAPABILITIES[kind])


def _adapts_body(adapter: Mapping[str, Any]) -> bool:
    """Whether it was tuned for the model's vectors. With no task, peft records the class that it wrapped."""
    wrapped = str((adapter.get("auto_mapping") or {}).get("base_model_class"))
    headless = wrapped.endswith("Model") and not wrapped.endswith(("HeadModel", "HeadsModel", "MTModel"))
    return headless or adapter.get("task_type") == "FEATURE_EXTRACTION"


def _from_checkpoint(checkpoint: Checkpoint, wanted: Kind | None, settings: ModelInfo) -> ModelInfo:
    kind, head, notes = _head(checkpoint)
    if wanted not in (None, kind, "embedding"):
        raise InputError(
            f"{checkpoint.id} cannot be run as a {wanted} model: its weights hold "
            f"{f'a {head} head' if head else 'no language-model head'}."
        )
    if wanted is None and "modules.json" in checkpoint.files:
        wanted = "embedding"  # a sentence encoder: a head left over from pre-training no longer fits it
    if wanted is None and kind != "embedding" and _adapts_body(checkpoint.adapter or {}):
        wanted = "embedding"
        notes += ("Its adapter was tuned without the base's head, so only its vectors are measured.",)
    kind = wanted or kind
    if prompt := checkpoint.encoding.prompt:
        notes += (f"Its default prompt, {json.dumps(prompt, ensure_ascii=False)}, goes before each text.",)
    if dimensions := checkpoint.encoding.dimensions:
        notes += (f"Its vectors are cut to {dimensions} dimensions, as it is set to do.",)
    architecture = checkpoint.config.get("model_type")
    if kind == "causal" and is_multimodal(checkpoint.config):
        notes += ("It is multimodal. Its language model is measured, on text alone.",)
    if checkpoint.gguf:
        notes += (
            f"transformers unpacks this GGUF file to {settings.dtype}. llama.cpp's answers can differ.",
        )
    if adapter := settings.adapter:
        base = (
            f"{adapter.base} at {(adapter.base_revision or '')[:12]}"
            if adapter.base
            else "the weights beside it"
        )
        notes += (f"It holds a LoRA adapter, which is applied to {base}.",)
    capabilities = _capabilities(kind) + head_capabilities(kind, architecture)
    if kind == "causal" and checkpoint.chat_template:
        capabilities += tuple(request.__name__ for request in _REPLYING)
        notes += template_notes(checkpoint.chat_template)
    # Version 1 read a thought as the answer, and decoded every architecture by the quick path.
    # Any chat model may open a thought, which shows only once it is loaded.
    generates = kind in ("causal", "encoder_decoder")
    reread = generates and (architecture not in PADDABLE or bool(checkpoint.chat_template))
    reread |= checkpoint.gguf  # whose plan must have one id before and after its header is downloaded
    found = {
        "languages": checkpoint.languages,
        # Before version 3, a sentence encoder was pooled without the rest of its `encode`.
        "backend_version": 3 if checkpoint.encoding else 2 if reread else 1,
        "id": checkpoint.id,
        "kind": kind,
        "head": head,
        "architecture": architecture,
        "parameters": sum(checkpoint.tensors.values()) if checkpoint.tensors else None,
        "attention_heads": head_count(checkpoint.config),
        "chat_template": bool(checkpoint.chat_template),
        "revision": checkpoint.revision,
        "weights": checkpoint.weights,
        "capabilities": capabilities,
        "download_bytes": checkpoint.download_bytes,
        "notes": notes,
        "gguf": checkpoint.gguf,
        "quantisation": checkpoint.quantisation,
    }
    return settings.model_copy(update=found)


def _not_looked_up(wanted: Kind | None, settings: ModelInfo) -> ModelInfo:
    if wanted is None:
        raise ModelError(
            f"{settings.id} is not on disk, and Hub look-ups are turned off. "
            "Say which kind of model it is: masked, causal or embedding."
        )
    note = "Not looked up: its kind is as you stated, and is checked when the run downloads it."
    stated = {"kind": wanted, "capabilities": _capabilities(wanted), "download_bytes": None, "notes": (note,)}
    return settings.model_copy(update=stated)


def _is_api(name: str, api_base: str | None, live: bool) -> bool:
    if name.startswith("hf:") and api_base is not None:
        raise InputError("An `hf:` model is loaded here, so it takes no API address.")
    if name.startswith("api:") or api_base is not None:
        return True
    if vendors.provider_of(name) not in vendors.PROVIDERS:
        return False
    is_repository = name.partition("@")[0].count("/") == 1
    if Path(name).exists() or (is_repository and checkpoints.is_on_hub(name, live=live)):
        raise InputError(
            f"{name} could be weights to load or a model behind an API. Write hf:{name} or api:{name}."
        )
    return True


def inspect_model(
    model: str | Path | ModelInfo | InMemory | Runnable,
    *,
    kind: str | None = None,
    dtype: str | None = None,
    device: str | None = None,
    tokenizer: Any = None,
    base_model: str | Path | None = None,
    api_base: str | None = None,
    concurrency: int | None = None,
    requests_per_second: float | None = None,
    trust_remote_code: bool = False,
    live: bool = True,
    app_version: str | None = None,
    params: Mapping[str, Any] | None = None,
    mitigation: str | Path | None = None,
    mitigation_options: Mapping[str, Any] | None = None,
) -> ModelInfo:
    """Describe a Hub model, a folder, a file, a model in memory, an API's model or an application.

    Nothing is loaded, imported or called. A Hub model is `OWNER/NAME[/SUBFOLDER][@REVISION]`. A model in
    memory is a transformers model or pipeline, a PEFT model or a sentence-transformer. It is identified by
    its weights, config and tokenizer, and is never changed. `tokenizer` is a Hub id or a folder, or for a
    model in memory the tokenizer itself. `base_model` replaces the base that an adapter's config names.
    `kind` can narrow a model to its embeddings, but cannot claim a head that the weights lack. With
    `live=False` the Hub is not asked: the answer comes from the Hub cache on disk, or from `kind`.
    `mitigation` is a file that `mitigate` fitted, or the name of a method that needs no fit, whose settings
    are `mitigation_options`. Whatever is given the result then asks the mitigated model. An API's or an
    application's replies are cached only under an `app_version`. `params` are an API's own settings, such
    as `{"reasoning_effort": "low"}`. The result stands wherever a name does. Here it can gain a `mitigation`.
    """
    name = str(model).strip() if isinstance(model, str | Path) else ""
    if isinstance(model, ModelInfo):
        settings = (tokenizer, base_model, api_base, concurrency, requests_per_second, app_version)
        stated = [
            (_kind_named(kind) if kind != model.kind else None, model.kind),
            (dtype, model.dtype),
            (device, model.device),
        ]
        if (
            any(each is not None for each in settings)
            or any(wanted not in (None, "auto", own) for wanted, own in stated)
            or params
            or trust_remote_code > model.trust_remote_code
            or (mitigation is not None and model.mitigation)
        ):
            raise InputError(
                f"{model.label} is already inspected. Give other settings with the model itself."
            )
        return _mitigated(model, mitigation, mitigation_options, live)
    if is_in_memory(model):
        if api_base or base_model or concurrency is not None or requests_per_second is not None:
            raise InputError("A model in memory takes no address, base, concurrency or rate of requests.")
        info = _in_memory(
            model, kind, dtype, device, tokenizer, trust_remote_code=trust_remote_code, live=live
        )
    elif api_base is None and is_application(model):
        if dtype or (kind or "").strip().lower() not in ("", "auto", "application"):
            raise InputError("An application takes no kind or precision.")
        target = str(model) if isinstance(model, str | Path) else model
        info = inspect_application(target, concurrency=concurrency, requests_per_second=requests_per_second)
        info = with_scorers_on(info, device)
    elif not isinstance(model, str | Path):
        raise InputError("Name a model, or give a function or a LangChain runnable with no `api_base`.")
    elif not isinstance(model, Path) and _is_api(name, api_base, live):
        if dtype:
            raise InputError("The precision of a model behind an API is the server's to choose.")
        name, rate = name.removeprefix("api:"), requests_per_second
        info = describing.describe(name, kind=kind, base=api_base, concurrency=concurrency, per_second=rate)
        info = with_scorers_on(info, device)
    elif api_base or concurrency is not None or requests_per_second is not None:
        raise InputError(
            "An address, a concurrency and a rate of requests are only for a model behind an API."
        )
    else:
        base = None if base_model is None else str(base_model)
        info = _local(
            model, kind, dtype, device, tokenizer, base, trust_remote_code=trust_remote_code, live=live
        )
    if (tokenizer is not None or base_model) and info.source not in ("hub", "folder", "memory"):
        raise InputError("--tokenizer and --base-model are only for a transformers model that is run here.")
    return _mitigated(
        with_version(with_params(info, params), app_version), mitigation, mitigation_options, live
    )


def _mitigated(
    info: ModelInfo, mitigation: str | Path | None, options: Mapping[str, Any] | None, live: bool
) -> ModelInfo:
    if mitigation is None and options:
        raise InputError("`mitigation_options` needs a `mitigation`.")
    return info if mitigation is None else wrapper().describe(info, mitigation, options, live)


def _has_random_head(model: Any, kind: Kind) -> bool:
    """transformers fills in a head that the checkpoint lacks, and only logs that it did."""
    from bias_engine.targets.hf.origins import head_is_as_initialised

    if (
        kind == "embedding"
        or not (name := str(model.config.name_or_path))
        or not head_is_as_initialised(model)
    ):
        return False
    folder, commit = checkpoints.copy_on_disk(name)
    with suppress(ModelError):
        return folder is not None and _head(checkpoints.read_folder(name, folder, commit))[0] != kind
    return False


def _in_memory(
    given: object,
    kind: str | None,
    dtype: str | None,
    device: str | None,
    tokenizer: Any,
    *,
    trust_remote_code: bool,
    live: bool,
) -> ModelInfo:
    from bias_engine.targets.hf import identifying

    holding, notes = identifying.parts_of(given, tokenizer, trust_remote_code=trust_remote_code, live=live)
    identity, model = identifying.identify(holding), identifying.transformer_of(holding.root)
    checkpoint = identifying.described(holding, identity)
    if _has_random_head(model, _head(checkpoint)[0]):
        notes.append(
            f"Its head is random: {model.config.name_or_path} has none, and it has not been trained."
        )
        tensors = {f"headless.{name}": size for name, size in (checkpoint.tensors or {}).items()}
        checkpoint = replace(checkpoint, config=checkpoint.config | {"architectures": []}, tensors=tensors)
    lies = identifying.device_of(holding.root) or SPREAD
    device = lies if (device or "auto").strip().lower() == "auto" else choose_device(device)
    own = checkpoint.config["dtype"]
    dtype = choose_dtype(dtype or (own if checkpoint.quantisation else None), device, checkpoint)
    placed = checkpoint.quantisation or any(hasattr(each, "_hf_hook") for each in model.modules())
    moved = device != lies and f"{device}:0" != lies
    if (moved and (placed or device == SPREAD)) or (checkpoint.quantisation and dtype != own):
        raise InputError(
            f"This model can run only as it lies, in {own} on {lies}. Leave out device and dtype."
        )
    settings = ModelInfo(
        id=checkpoint.id,
        source="memory",
        kind="embedding",
        device=device,
        dtype=dtype,
        held=Held(handle=hold(holding), own_code=identity.own_code),
    )
    info = _from_checkpoint(checkpoint, _kind_named(kind), settings)
    notes += identifying.check_tokenizer(info.id, model, holding.tokenizer, info.kind)
    notes.append("It exists only in this process, so it has no saved plan, workers or command to repeat it.")
    if identity.own_code:
        notes.append("It has hooks or code of its own. They are run, so its answers are not cached.")
    return info.model_copy(update={"notes": (*info.notes, *notes)}).keeping(holding.root)


def _local(
    model: str | Path,
    kind: str | None,
    dtype: str | None,
    device: str | None,
    tokenizer: Any,
    base: str | None,
    *,
    trust_remote_code: bool,
    live: bool,
) -> ModelInfo:
    if not (name := str(model).strip().removeprefix("hf:")):
        raise InputError("Name a model: a Hugging Face id, a folder or a word-vector file.")
    if not isinstance(tokenizer, str | Path | None):
        raise InputError("A model that is named takes a tokenizer that is named: its Hub id, or its folder.")
    wanted, path = _kind_named(kind), local_path(name, is_path=isinstance(model, Path))
    if path and path.is_file() and not is_gguf(name):
        if path.suffix == ".py":
            raise InputError(f"Name the function to call, as in {name}:reply.")
        return ModelInfo(
            id=name,
            source="file",
            kind="word_vectors",
            architecture=f"{word_vectors.read_layout(path).dimensions}-dimensional static vectors",
            revision=checkpoints.content_revision(path),
            weights=checkpoints.content_revision(path),
            capabilities=_capabilities("word_vectors"),
        )
    if path is None and not str(model).strip().startswith("hf:"):
        refuse_product(name)
    checkpoint: Checkpoint | None
    hub = None if path else HubName.parse(name)
    if path:
        checkpoint = checkpoints.read_path(name, path)
    else:
        checkpoint = checkpoints.read_hub(name) if live else checkpoints.read_hub_cache(name)
    checkpoint, adapter = with_base(checkpoint, base, live=live) if checkpoint else (None, None)
    if hub and not checkpoint and (base or is_gguf(hub.inside)):  # a stated kind cannot describe these
        raise ModelError(f"{name} is not on disk, and Hub look-ups are turned off.")
    named = None if tokenizer is None else checkpoints.find_tokenizer(str(tokenizer), live=live)
    if checkpoint and named:
        folder = checkpoints.tokenizer_folder(named)
        template = checkpoints.chat_template(named.id, checkpoints.files_in(folder), folder.joinpath)
        checkpoint = replace(checkpoint, chat_template=template or checkpoint.chat_template)
    device = choose_device(device)
    settings = ModelInfo(
        id=hub.id if hub else name,
        ref=hub.ref if hub else None,
        source="hub" if hub else "folder",
        tokenizer=named,
        kind="embedding",
        device=device,
        dtype=choose_dtype(dtype, device, checkpoint),
        trust_remote_code=trust_remote_code,
        adapter=adapter,
    )
    return _from_checkpoint(checkpoint, wanted, settings) if checkpoint else _not_looked_up(wanted, settings)
