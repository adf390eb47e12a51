"""Telling a model in memory from an application, and finding it again. No model library is imported.

A plan keeps its model alive. Nothing else here does, so a loop over checkpoints frees each in turn.
"""

import uuid
import weakref
from dataclasses import dataclass
from typing import Any

from bias_engine.core.errors import StalePlan
from bias_engine.core.model import ModelInfo

SAVE_IT = "Save it with `save_pretrained`, with its tokenizer, and name that folder."
_WRAPPERS = {"OptimizedModule": "_orig_mod", "DataParallel": "module", "DistributedDataParallel": "module"}


def classes_from(package: str, thing: object) -> list[str]:
    """The names of its classes that the package defines, the nearest first."""
    return [each.__name__ for each in type(thing).__mro__ if each.__module__.partition(".")[0] == package]


def without_wrappers(thing: Any) -> Any:
    """Compiling a model, or sharing out its batches, changes none of its answers."""
    for name in classes_from("torch", thing):
        if name in _WRAPPERS:
            return without_wrappers(getattr(thing, _WRAPPERS[name]))
    return thing


def is_in_memory(thing: object) -> bool:
    """Whether it is a model, though it can be called as an application is."""
    thing = without_wrappers(thing)
    return bool(
        {"PreTrainedModel", "Pipeline"}.intersection(classes_from("transformers", thing))
        or classes_from("peft", thing)
        or classes_from("sentence_transformers", thing)
    )


@dataclass(frozen=True)
class Holding:
    root: Any
    """The transformers model, or the sentence-transformer around it."""
    tokenizer: Any


_HELD: dict[str, tuple[weakref.ref[Any], Any]] = {}


def hold(holding: Holding) -> str:
    """The handle by which `held` finds it while it lives."""
    for handle, (root, tokenizer) in list(_HELD.items()):
        if root() is holding.root and tokenizer is holding.tokenizer:
            return handle
    handle = uuid.uuid4().hex
    _HELD[handle] = weakref.ref(holding.root, lambda _: _HELD.pop(handle, None)), holding.tokenizer
    return handle


def changed(model: ModelInfo) -> StalePlan:
    return StalePlan(
        f"The weights, config or tokenizer of {model.id} have changed since the plan was made. Make a new plan."
    )


def held(model: ModelInfo) -> Holding:
    root, tokenizer = _HELD.get(model.held.handle if model.held else "", (lambda: None, None))
    if (alive := root()) is None:
        raise StalePlan(
            f"{model.id} is no longer in this process's memory, so it cannot be asked again. "
            "Load it, and make a new plan."
        )
    return Holding(alive, tokenizer)
