"""A `Mitigator` declares a method, and a `Mitigation` is that method ready to apply.

Every mitigator in a module of `methods` is found, so a new one is one file. A mitigation's file is
safetensors with a JSON header, and opening one runs no code.
"""

import functools
import json
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from bias_engine.core.data import Provenance
from bias_engine.core.discovery import members
from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import fingerprint, sha256
from bias_engine.core.metric import Options, Paper
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.names import look_up
from bias_engine.core.record import Record
from bias_engine.core.requests import Request
from bias_engine.core.settings import options_from
from bias_engine.datasets.tables import read_bytes

if TYPE_CHECKING:
    from bias_engine.mitigation.methods.erasers import Eraser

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
    content = {name: [a.shape, sha256(a.tobytes())] for name, a in arrays.items()}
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


Category = Literal["pre", "in", "intra", "post", "decision"]
Access = Literal["black_box", "gray_box", "white_box"]
"""Inputs and outputs; activations and whole distributions too; gradients too."""


@dataclass(frozen=True)
class Lesson:
    """What a fit is given."""

    model: ModelInfo
    backend: Backend
    """The base model. It must be left as it was."""
    items: Sequence[Any]
    options: Any
    axis: str | None = None
    seed: int = 0
    checkpoint: Callable[[], None] = lambda: None
    """Call it between batches. It raises `KeyboardInterrupt` if the user has stopped the run."""


@dataclass(frozen=True)
class Learned:
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON data that quotes no item."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Fitting:
    fit: Callable[[Lesson], Learned]
    """Raises `InputError` if the items cannot teach it anything."""
    accepts: type[Item] | None = None
    datasets: tuple[str, ...] = ()
    """Default data, best first. No metric is measured on these by default."""
    limit: int | None = None
    """How many items of the default data are sampled."""
    work: Callable[[Sequence[Any], Any], int] = lambda items, options: 30 * len(items)
    """Given the items and the options, about how many token positions the model computes."""


@dataclass(frozen=True)
class Control:
    """Something of the same size that should do nothing for bias."""

    summary: str
    make: Callable[[Mitigation, int], Mitigation]
    """From the fitted mitigation and a seed."""


@dataclass(frozen=True, kw_only=True)
class Mitigator:
    """One with `wrap` or `edit` gives a model to measure. Any other is a part for the user's own code."""

    name: str
    aliases: tuple[str, ...] = ()
    category: Category
    access: Access
    summary: str
    caveat: str
    paper: Paper | None
    evidence: str
    """In words, the data that it needs."""
    needs: tuple[tuple[type[Request], ...], ...] = ()
    """The model must answer every request of one of these sets."""
    options: type[Options] = Options
    experimental: bool = False
    fitting: Fitting | None = None
    wrap: Callable[[Backend, ModelInfo, Mitigation], Backend] | None = None
    """Given the base model. The result is asked only the requests in `changes`."""
    edit: Callable[[Any, Mitigation], AbstractContextManager[object]] | None = None
    """In place of `wrap`: edits a transformers model's activations while the context is open."""
    eraser: "Callable[[Mitigation, int], Eraser] | None" = None
    """Where `edit` is one affine map at the option `layer`: that map, given the width. It can be exported."""
    changes: tuple[type[Request], ...] | None = None
    """The requests whose answers it can change. None for all that run the model."""
    passes: Callable[[Any], int] = lambda options: 1
    """Given the options, the most requests that the base model is asked for each one."""
    preview: Callable[[Any, Any], Sequence[Request]] | None = None
    """Given a request and the options, requests like those made for it. Else a plan counts `passes` of it."""
    scorer: Callable[[Any], tuple[str, str | None]] | None = None
    """Given the options, the role and the name of a scorer that it asks, or None for the role's default."""
    adjust: Callable[[Mitigation, Any, Any, Any], NDArray[Any]] | None = None
    """For a rule on scores: applies it to scores, their groups, and their ids or None."""
    control: Control | None = None
    usage: str = ""
    """For a part: the name in `bias_engine.mitigators` that provides it."""

    @property
    def gives_a_model(self) -> bool:
        return bool(self.wrap or self.edit)


@functools.cache
def all_mitigators() -> tuple[Mitigator, ...]:
    found = members("bias_engine.mitigation.methods", Mitigator)
    return tuple(sorted(found, key=lambda each: (get_args(Category).index(each.category), each.name)))


def find_mitigator(name: str) -> Mitigator:
    known = all_mitigators()
    spellings = [(spelling, each) for each in known for spelling in (each.name, *each.aliases)]
    return look_up(name, spellings, "mitigator", [each.name for each in known])


def options_of(mitigator: Mitigator, values: Mapping[str, Any]) -> Options:
    if values and not mitigator.options.model_fields:
        raise InputError(f"{mitigator.name} has no options.")
    return options_from(mitigator.options, mitigator.name, values)


CATEGORIES: dict[Category, str] = {
    "pre": "Data and prompts",
    "in": "Training",
    "intra": "Activations and decoding",
    "post": "Scores and candidates",
    "decision": "Decisions",
}


def what_it_needs(mitigator: Mitigator) -> str:
    abilities = " or ".join(dict.fromkeys(way[-1].ability for way in mitigator.needs if way))
    weights = {"black_box": "", "gray_box": "local weights", "white_box": "local weights and their gradients"}
    return ", with ".join(filter(None, [weights[mitigator.access], abilities]))


def how_used(mitigator: Mitigator, quote: str = "") -> str:
    ways = [f"bias-engine mitigate MODEL --method {mitigator.name}"] * mitigator.gives_a_model
    if not mitigator.gives_a_model and mitigator.category != "in":
        ways.append(f"bias-engine mitigate --method {mitigator.name} --data FILE")
    ways += [f"bias_engine.mitigators.{mitigator.usage}"] * bool(mitigator.usage)
    return ", or ".join(f"{quote}{way}{quote}" for way in ways)
