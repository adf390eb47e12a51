"""Applying a LoRA adapter through peft, and refusing one that does not fit its base."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.targets.model_files import ADAPTER_CONFIG, files_in, has_model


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
    with warnings.catch_warnings(action="ignore"):
        found = PeftModel(model, config).load_adapter(str(folder), "default", torch_device="cpu")
    if misfits := sorted([*found.unexpected_keys, *found.missing_keys]):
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
