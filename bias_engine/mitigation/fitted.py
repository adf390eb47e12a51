"""A fitted mitigation and its file: safetensors, with a JSON header. Opening one runs no code."""

import hashlib
import json
import struct
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from bias_engine.core.data import Provenance
from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.record import Record
from bias_engine.datasets.tables import read_bytes

FITTED_FORMAT = 1
_KEY = "bias_engine"


class Header(Record):
    format: int = FITTED_FORMAT
    method: str
    options: dict[str, Any] = {}
    model: str | None = None
    """The model that it was fitted on. None if it suits any."""
    weights: str | None = None
    """That model's weights, by fingerprint or else by revision."""
    axis: str | None = None
    seed: int = 0
    provenance: tuple[Provenance, ...] = ()
    details: dict[str, Any] = {}
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Mitigation:
    """A mitigation that is ready to apply."""

    header: Header
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def applied_to(self, model: Any) -> AbstractContextManager[object]:
        """Edit your own transformers model inside a `with` block. Afterwards it is as it was.

        Only the width of its states is checked. See that it has the weights of `header.model`.
        """
        from bias_engine.mitigation.registry import find_mitigator

        mitigator = find_mitigator(self.header.method)
        if mitigator.adjust:
            raise InputError(f"{mitigator.name} is a rule on scores. Apply it with `adjust`.")
        if (edit := mitigator.edit) is None:
            raise InputError(
                f"{self.header.method} edits no activations. One that wraps a model is applied with "
                "`bias_engine.inspect_model(MODEL, mitigation=FILE)`."
            )
        return edit(model, self)

    def adjust(
        self, scores: Iterable[float], *, groups: Iterable[object], ids: Iterable[object] | None = None
    ) -> NDArray[Any]:
        """Apply a rule on scores: a calibration gives probabilities, and thresholds give 1 or 0.

        A group that is missing, or that the rule was not fitted for, is an error. Where thresholds decide by
        a draw, it follows from the rule's seed and the row's id. Without `ids` it follows from the group and
        the score, so pass them if scores tie and rows arrive in separate calls.
        """
        from bias_engine.mitigation.registry import find_mitigator

        if (adjust := find_mitigator(self.header.method).adjust) is None:
            raise InputError(f"{self.header.method} is no rule on scores. It changes a model.")
        return adjust(self, scores, groups, ids)

    def save(self, file: str | Path) -> None:
        try:
            write_atomically(Path(file).expanduser(), file_content(self))
        except OSError as error:
            raise InputError(f"The mitigation could not be written to {file}: {error.strerror}.") from error


def file_content(fitted: Mitigation) -> bytes:
    arrays = {name: np.ascontiguousarray(array) for name, array in fitted.arrays.items()}
    header = fitted.header.model_dump(mode="json")
    sealed = json.dumps({"header": header, "checksum": _checksum(header, arrays)})
    return bytes(safetensors.numpy.save(arrays, {_KEY: sealed}))


def _checksum(header: object, arrays: Mapping[str, NDArray[Any]]) -> str:
    content = {name: [a.shape, hashlib.sha256(a.tobytes()).hexdigest()] for name, a in arrays.items()}
    return fingerprint([header, content])[:16]


def load_mitigation(file: str | Path) -> Mitigation:
    """Open a mitigation that `mitigate` fitted, or that `Mitigation.save` wrote."""
    return parse_mitigation(read_bytes(str(file)), str(file))


def parse_mitigation(content: bytes, name: str) -> Mitigation:
    try:
        arrays = safetensors.numpy.load(content)
        (size,) = struct.unpack("<Q", content[:8])
        sealed = json.loads(json.loads(content[8 : 8 + size])["__metadata__"][_KEY])
        if (version := sealed["header"]["format"]) > FITTED_FORMAT:
            raise InputError(f"{name} is in format {version}, from a newer Bias Engine. Upgrade.")
        if sealed["checksum"] != _checksum(sealed["header"], arrays):
            raise InputError(f"{name} has changed since it was saved. Fit the mitigation again.")
        return Mitigation(Header.model_validate(sealed["header"]), arrays)
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a mitigation that Bias Engine saved.") from error
