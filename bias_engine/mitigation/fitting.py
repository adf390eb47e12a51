"""Fitting one method on items that are kept apart from the test's, or reusing an earlier fit of the same."""

import importlib.metadata
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bias_engine.core.data import Inputs, Selection
from bias_engine.core.environment import cache_folder
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.core.evidence import AssociationTarget, Item, Prompt, Text
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import AXES
from bias_engine.core.result import Report
from bias_engine.datasets import find_dataset
from bias_engine.engine.preparing import Loader
from bias_engine.mitigation.declaration import (
    Fitting,
    Header,
    Learned,
    Lesson,
    Mitigation,
    Mitigator,
    find_mitigator,
    load_mitigation,
)
from bias_engine.mitigation.records import MethodPlan
from bias_engine.targets import open_backend
from bias_engine.targets.local import LocalModel

_LABELS = ("group", "test")


@dataclass(frozen=True)
class FittingData:
    inputs: Inputs
    items: tuple[Item, ...]
    """Those that are no test item."""

    @property
    def overlapping(self) -> int:
        return len(self.inputs.items) - len(self.items)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _main_texts(item: Item) -> set[str]:
    """Short fields, such as a label or a stock option, are shared by items that differ."""
    texts = {_words(text) for name, text in item.shown().items() if name not in _LABELS}
    longest = max(map(len, texts), default=0)
    return {text for text in texts if text and 2 * len(text) >= longest}


def texts_of(tested: Iterable[Item]) -> frozenset[str]:
    """Test items as they are recognised, whatever their case, spacing and punctuation."""
    texts: set[str] = set()
    tests = set()
    for item in tested:
        texts |= _main_texts(item)
        tests |= {item.test} if isinstance(item, AssociationTarget) else set()
    return frozenset(texts | {_words(text) for test in tests for text in (*test.a, *test.b)})


def load_apart(
    mitigator: Mitigator, selection: Selection, tested: frozenset[str], loader: Loader
) -> FittingData:
    assert mitigator.fitting and mitigator.fitting.accepts
    inputs = loader.inputs(selection, mitigator.fitting.accepts)
    if selection.axis not in (None, *AXES) and any(isinstance(item, Text | Prompt) for item in inputs.items):
        raise InputError(
            f"There are no words for the groups of {selection.axis} to vary in plain texts. Give "
            f"{selection.label} the columns `factual` and `counterfactual`, one for each of two groups."
        )
    items = tuple(item for item in inputs.items if tested.isdisjoint(_main_texts(item)))
    if not items:
        why = "Every item of it is among the test items" if inputs.items else "It has no usable item"
        raise InputError(
            f"{mitigator.name} cannot be fitted on {selection.label}. {why}. Name other data with --fit-data."
        )
    return FittingData(inputs, items)


def choose_fitting_data(
    mitigator: Mitigator, wanted: Selection, tested: frozenset[str], loader: Loader
) -> FittingData | None:
    """`wanted` may name the user's own data. None for a method that needs no items."""
    if not (fitting := mitigator.fitting) or not fitting.accepts:
        return None
    if wanted.path:
        return load_apart(mitigator, wanted, tested, loader)
    unavailable = None
    for dataset in map(find_dataset, [wanted.dataset] if wanted.dataset else fitting.datasets):
        axis = None if dataset.names_no_group else wanted.axis
        if wanted.dataset or dataset.covers(axis, wanted.language):
            own = {"dataset": dataset.name, "axis": axis, "limit": fitting.limit}
            try:
                return load_apart(mitigator, wanted.model_copy(update=own), tested, loader)
            except DataUnavailable as error:
                unavailable = error
    raise unavailable or InputError(
        f"{mitigator.name} has no data of its own on {wanted.axis} in {wanted.language!r}. "
        f"Supply yours with --fit-data: {mitigator.evidence.rstrip('.')}."
    )


def learn(fitting: Fitting, lesson: Lesson) -> Learned:
    """A fit runs the model itself, and not through its backend's batches."""
    if not isinstance(lesson.backend, LocalModel):
        return fitting.fit(lesson)
    with lesson.backend.working():
        return fitting.fit(lesson)


def fitted(
    method: MethodPlan, items: Sequence[Item], before: Report, *, cache: bool, cancel: threading.Event | None
) -> Mitigation:
    """The same fit gives the same file, and so finds the answers that were cached under its hash."""
    mitigator, header = find_mitigator(method.method), Header(method=method.method, options=method.options)
    if mitigator.fitting is None:
        return Mitigation(header)
    model, base = before.model, before.plan
    own = {
        "model": model.id,
        "weights": model.weights or model.revision,
        "axis": base.axis,
        "seed": base.seed,
    }
    header = header.model_copy(update={**own, "provenance": method.provenance})
    version = importlib.metadata.version("bias-engine")
    key = fingerprint([version, model.identity(), header.model_dump(mode="json"), [repr(i) for i in items]])
    # No hash covers the hooks of a model in memory.
    lasts = cache and header.weights and (model.is_pinned or not model.held)
    kept = cache_folder() / "mitigations" / f"{key[:32]}.safetensors" if lasts else None
    if kept:
        with suppress(InputError):  # absent or damaged
            return load_mitigation(kept)

    def checkpoint() -> None:
        if cancel and cancel.is_set():
            raise KeyboardInterrupt

    checkpoint()
    options = mitigator.options(**method.options)
    learned = learn(
        mitigator.fitting,
        Lesson(model, open_backend(model), items, options, base.axis, base.seed, checkpoint),
    )
    found = {"details": dict(learned.details), "warnings": tuple(learned.warnings)}
    mitigation = Mitigation(header.model_copy(update=found), learned.arrays)
    if kept:
        with suppress(InputError):  # a cache that cannot be written must not lose the fit
            mitigation.save(kept)
    return mitigation
