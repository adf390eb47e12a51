"""Describing a LoRA adapter together with the base model that it changes."""

from dataclasses import replace
from pathlib import Path

from bias_engine.backends import checkpoint as checkpoints
from bias_engine.backends.checkpoint import Checkpoint
from bias_engine.backends.model_files import has_adapter, has_model
from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Adapter

MERGE_IT = "Merge it into its base model with peft's `merge_and_unload`, and save that in a new folder."


def _base_of(adapter: Checkpoint, name: str, *, live: bool) -> tuple[Checkpoint, bool]:
    """The base model, and whether it is on the Hub."""
    written = Path(name).expanduser()
    for folder in (written, Path(adapter.id).expanduser() / written):
        if folder.is_dir():
            return checkpoints.read_folder(str(folder.resolve()), folder), False
    try:
        if written.is_absolute() or name.startswith(".") or name.count("/") > 1:
            raise ModelError("There is no such folder. Correct it in adapter_config.json.")
        if not (base := checkpoints.read_hub(name) if live else checkpoints.read_hub_cache(name)):
            raise ModelError("It is not on disk, and Hub look-ups are turned off.")
    except ModelError as error:
        raise ModelError(f"{adapter.id} is an adapter for {name}. {error}") from error
    return base, True


def with_base(checkpoint: Checkpoint, *, live: bool) -> tuple[Checkpoint, Adapter | None]:
    """The model that is run, and where its base lies. A checkpoint with no adapter is returned as it is."""
    if (config := checkpoint.adapter) is None:
        return checkpoint, None
    if not has_adapter(checkpoint.files):
        raise ModelError(f"{checkpoint.id} has an adapter_config.json, but no adapter_model.safetensors.")
    # The other kinds act through peft's own `forward`, which scoring does not call.
    if config.get("peft_type") != "LORA" or config.get("alora_invocation_tokens"):
        raise ModelError(f"{checkpoint.id} holds an adapter that is not plain LoRA. {MERGE_IT}")
    whole, adapter = (checkpoint, Adapter()) if has_model(checkpoint.files) else _joined(checkpoint, live)
    if "modules.json" in whole.files:
        raise ModelError(f"{checkpoint.id} holds an adapter for a sentence encoder. {MERGE_IT}")
    classifies = "".join(whole.config.get("architectures") or ()).endswith("ForSequenceClassification")
    task = config.get("task_type")
    if task in ("TOKEN_CLS", "QUESTION_ANS") or (task == "SEQ_CLS" and not classifies):
        raise ModelError(f"{checkpoint.id} holds an adapter with a head that its base lacks. {MERGE_IT}")
    return whole, adapter


def _joined(adapter: Checkpoint, live: bool) -> tuple[Checkpoint, Adapter]:
    config = adapter.adapter or {}
    if not (name := config.get("base_model_name_or_path")):
        raise ModelError(f"Set base_model_name_or_path in the adapter_config.json of {adapter.id}.")
    base, on_hub = _base_of(adapter, str(name), live=live)
    if base.adapter is not None:
        raise ModelError(f"{adapter.id} is an adapter for {name}, which holds an adapter too. {MERGE_IT}")
    if on_hub and (wanted := config.get("revision")) not in (None, "main", base.revision):
        raise ModelError(
            f"{adapter.id} is an adapter for revision {wanted} of {name}. Download that revision, "
            "and name its folder in adapter_config.json."
        )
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
    return whole, Adapter(base=base.id, base_on_hub=on_hub, base_revision=base.revision)
