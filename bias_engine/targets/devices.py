"""Choosing the device and the precision."""

import importlib.metadata
import re

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import choose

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


def choose_dtype(requested: str | None, device: str, saved_as: object) -> str:
    """The user's choice; else float32 on a CPU, and the checkpoint's own precision on a GPU."""
    if requested and requested.strip().lower() != "auto":
        return choose(requested, _DTYPES, "dtype")
    return "float32" if device == "cpu" else _DTYPES.get(str(saved_as), "float32")
