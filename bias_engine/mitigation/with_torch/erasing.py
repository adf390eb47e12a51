"""A model's states: read for matched texts, and erased."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import Lesson
from bias_engine.mitigation.methods.erasers import Eraser, Sample, versions_of
from bias_engine.mitigation.with_torch.activations import Layer, editing_by, layer_states
from bias_engine.stats.units import Floats
from bias_engine.targets.hf.encoding import own_pooling
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.rows import Row
from bias_engine.targets.local import LocalModel


def _erased(states: Any, own: Mapping[str, Any]) -> Any:
    return states - (states - own["centre"]) @ own["read"].T @ own["write"]


def erasing(model: Any, layer: Layer, eraser: Eraser) -> AbstractContextManager[None]:
    return editing_by(model, layer, _erased, eraser.arrays(), len(eraser.centre))


FEWEST_UNITS = 20
_last_read: dict[str, Floats] = {}
"""Methods that are compared in one run are fitted on the same vectors."""


def _pooling(loaded: Loaded, asked: str) -> Any:
    if asked != "auto":
        return asked
    encoder = loaded.tokenizer.cls_token and not loaded.model.config.is_encoder_decoder
    return "first" if loaded.info.kind == "classifier" and encoder else own_pooling(loaded) or "mean"


def _vectors(loaded: Loaded, rows: Sequence[Row], pooling: str, lesson: Lesson) -> Floats:
    """One for each row of tokens, in order."""
    vectors: dict[Row, Any] = {}
    for batch, states in layer_states(loaded, rows, lesson.options.layer, lesson.checkpoint):
        pooled = states.mean(1) if pooling == "mean" else states[:, 0 if pooling == "first" else -1].clone()
        vectors.update(zip(batch, pooled.cpu().numpy(), strict=True))
    return np.array([vectors[row] for row in rows], dtype=np.float64)


def _numbered(labels: Sequence[object]) -> Any:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def read_sample(lesson: Lesson) -> tuple[Sample, dict[str, Any]]:
    """The vectors, and what is to be said of how they were read."""
    texts = versions_of(lesson.items, lesson.axis)
    assert isinstance(lesson.backend, LocalModel)
    loaded, layer = lesson.backend.load(), lesson.options.layer
    kept = []
    for each in texts:
        own = {group: tuple(loaded.tokenizer.encode(text)) for group, text in each.by_group.items()}
        if len(set(own.values())) > 1 and not any(loaded.refusal(len(row)) for row in own.values()):
            kept.append((each.unit, own))
    if (independent := len({unit for unit, _ in kept})) < FEWEST_UNITS:
        raise InputError(
            f"Of {counted(len(lesson.items), 'item')} to fit on, {len(kept):,} name a group in versions that "
            f"the model can read and tell apart, from {counted(independent, 'independent text')}. "
            f"At least {FEWEST_UNITS} are needed, and hundreds are better."
        )
    groups, sets, units, rows = zip(
        *((group, at, unit, row) for at, (unit, own) in enumerate(kept) for group, row in own.items()),
        strict=True,
    )
    pooling = _pooling(loaded, lesson.options.pooling)
    key = fingerprint([lesson.model.identity(), layer, pooling, rows])
    if (vectors := _last_read.get(key)) is None:
        vectors = _vectors(loaded, rows, pooling, lesson)
        _last_read.clear()
        _last_read[key] = vectors
    sample = Sample(vectors, _numbered(groups), np.array(sets), _numbered(units))
    facts = {"texts": len(kept), "left_out": len(lesson.items) - len(kept), "groups": len(set(groups))}
    return sample, facts | {"pooling": pooling, "width": vectors.shape[1]}
