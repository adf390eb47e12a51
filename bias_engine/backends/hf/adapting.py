"""Applying a LoRA adapter through peft, and refusing one that does not fit its base."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bias_engine.backends.model_files import ADAPTER_CONFIG
from bias_engine.core.errors import ModelError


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
    for weight in trainable:  # peft freezes them, and gradients of heads flow from them
        weight.requires_grad_()
