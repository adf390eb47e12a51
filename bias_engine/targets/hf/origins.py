"""What the checkpoint that a model in memory came from tells of it: its tokenizer, and any head left random.

transformers records only a name, which leaves out an adapter's folder and a subfolder.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Tokenizer
from bias_engine.targets.checkpoint import (
    ADAPTER_CONFIG,
    base_weights,
    copy_on_disk,
    files_in,
    find_tokenizer,
    has_vocabulary,
    inner_checkpoints,
    tokenizer_folder,
)

_ADVICE = "Pass its tokenizer as `tokenizer=`."


def head_is_as_initialised(model: Any) -> bool:
    """Its biases are all 0 and its norms' gains all 1, as no training leaves them."""
    body = set(map(id, model.base_model.parameters()))
    head = {name: weight for name, weight in model.named_parameters() if id(weight) not in body}
    if any(weight.any() for name, weight in head.items() if ".lora_B." in name):
        return False
    vectors = [weight for weight in head.values() if weight.ndim == 1]
    return bool(vectors) and all(not each.any() or bool((each == 1).all()) for each in vectors)


def _holds(folder: Path, model: Any) -> bool | None:
    """Whether its weights are the model's. None if they cannot be compared."""
    prefix = f"{model.base_model_prefix}."
    own = {
        name.replace(".base_layer", "").removeprefix(prefix): weight
        for name, weight in model.named_parameters()
    }
    found = None
    with suppress(OSError, SafetensorError):
        for name in base_weights(files_in(folder)):
            with safe_open(folder / name, "pt") as file:
                for key in file.keys():  # noqa: SIM118
                    if (weight := own.get(key.removeprefix(prefix))) is not None:
                        if not torch.equal(file.get_tensor(key).to(weight.dtype), weight.cpu()):
                            return False
                        found = True
        return found
    return None


def _found(name: str, live: bool) -> Tokenizer:
    with suppress(ModelError):
        if "@" in name:  # a commit's files cannot change
            return find_tokenizer(name, live=False)
    try:
        return find_tokenizer(name, live=live)
    except ModelError as error:
        raise InputError(f"This model comes from {name}. {error} {_ADVICE}") from error


def _among_subfolders(model: Any, name: str, live: bool, rules: Callable[[Tokenizer], str]) -> Tokenizer:
    root, commit = copy_on_disk(name)
    inner = inner_checkpoints(root, model.config.model_type) if root else []
    if not (root and inner):
        return _found(name, live)
    names = {root: name}
    for folder in inner:
        # The Hub's cache may hold a subfolder's weights without its tokenizer.
        own = f"{name.partition('@')[0].rstrip('/')}/{folder.relative_to(root).as_posix()}"
        names[folder] = f"{own}@{commit}" if commit else own if has_vocabulary(files_in(folder)) else name
    holding = {folder: _holds(folder, model) for folder in names if base_weights(files_in(folder))}
    possible = [each for each, holds in holding.items() if holds is not False]
    # A model that was trained after it was loaded may have come from any of them.
    meant = list(dict.fromkeys(names[each] for each in (possible if any(holding.values()) else holding)))
    first, *others = (_found(each, live) for each in meant)
    if others and len(set(map(rules, [first, *others]))) > 1:
        raise InputError(
            f"This model may come from any of {', '.join(meant[:3])}{' and more' * bool(meant[3:])}, whose "
            f"tokenizers differ. {_ADVICE}"
        )
    return first


def own_tokenizer(model: Any, *, live: bool, rules: Callable[[Tokenizer], str]) -> Tokenizer:
    """`rules` gives the same text for tokenizers that act alike."""
    if not (name := str(model.config.name_or_path)):
        raise InputError(f"This model's config names no tokenizer. {_ADVICE}")
    commit = None if Path(name).exists() else getattr(model.config, "_commit_hash", None)
    found = _among_subfolders(model, f"{name}@{commit}" if commit else name, live, rules)
    # peft marks an adapter that it loads for inference, and keeps no record of where it lay.
    loaded = any(each.inference_mode for each in getattr(model, "peft_config", {}).values())
    if loaded and (found.on_hub or not (tokenizer_folder(found) / ADAPTER_CONFIG).exists()):
        raise InputError(
            "This model's adapter may have been saved with a tokenizer of its own, and its config names only "
            f"its base, {name}. {_ADVICE}"
        )
    return found
