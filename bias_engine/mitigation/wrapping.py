"""The backend of a mitigated model, and the declaration through which a target finds it."""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress

from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.model import Applied, Backend, ModelInfo
from bias_engine.core.requests import Request
from bias_engine.datasets.tables import read_bytes
from bias_engine.mitigation.applying import as_named, described_again, options_of, take_options
from bias_engine.mitigation.fitted import Header, Mitigation, load_mitigation, parse_mitigation
from bias_engine.mitigation.registry import find_mitigator
from bias_engine.targets import target_of
from bias_engine.targets.local import LocalModel
from bias_engine.targets.wrappers import Wrapper

_Batches = Iterator[Sequence[tuple[Request, object]]]


def fitted_for(applied: Applied) -> Mitigation:
    """Raises `StalePlan` if its file or its scorer is not as it was."""
    if applied.scorer and applied.scorer.model:
        target_of(applied.scorer.model).check_unchanged()
    if applied.path is None:
        return Mitigation(Header(method=applied.method, options=applied.options))
    try:
        content = read_bytes(applied.path)
    except InputError as error:
        raise StalePlan(f"The plan's mitigation is gone. {error}") from error
    if hashlib.sha256(content).hexdigest() != applied.sha256:
        raise StalePlan(f"{applied.path} has changed since the plan was made. Make a new plan.")
    return parse_mitigation(content, applied.path)


def with_mitigation(base: Backend, model: ModelInfo) -> Backend:
    """`base` itself if the model has no mitigation."""
    return _Mitigated(base, model, model.mitigation) if model.mitigation else base


class _Mitigated:
    def __init__(self, base: Backend, model: ModelInfo, applied: Applied) -> None:
        self._base, self._changes = base, applied.changes
        self._fitted, mitigator = fitted_for(applied), find_mitigator(applied.method)
        self._edit = mitigator.edit
        self._wrapped = mitigator.wrap(base, model, self._fitted) if mitigator.wrap else base

    def answer(self, requests: Sequence[Request]) -> _Batches:
        if type(requests[0]).__name__ not in self._changes:
            yield from self._base.answer(requests)
            return
        batches = self._wrapped.answer(requests)
        try:
            while (batch := self._next(batches, requests)) is not None:
                yield batch
        finally:
            if isinstance(batches, Generator):
                batches.close()

    def _next(self, batches: _Batches, asked: Sequence[Request]) -> Sequence[tuple[Request, object]] | None:
        """An edit is in place only while a batch is computed, so the base model is never left changed."""
        if self._edit is None:
            return next(batches, None)
        from bias_engine.mitigation.activations import copies

        assert isinstance(self._base, LocalModel)
        with ExitStack() as edits:
            for model in copies(self._base.load(), asked):
                edits.enter_context(self._edit(model, self._fitted))
            return next(batches, None)


def _asked(applied: Applied, requests: Sequence[Request]) -> list[Request]:
    mitigator = find_mitigator(applied.method)
    changed = [request for request in requests if applied.acts_on([type(request)])]
    others = [request for request in requests if not applied.acts_on([type(request)])]
    if mitigator.preview is None:
        return others + changed * applied.passes
    options = options_of(mitigator, applied.options)
    return others + list({each for request in changed for each in mitigator.preview(request, options)})


def _fitted_on(applied: Applied) -> set[str]:
    if applied.path:
        with suppress(InputError):  # a run says that the file is gone
            return {file.sha256 for file in load_mitigation(applied.path).header.provenance}
    return set()


WRAPPER = Wrapper(
    describe=as_named,
    describe_again=described_again,
    take_options=take_options,
    asked=_asked,
    fitted_on=_fitted_on,
    check=fitted_for,
    wrap=with_mitigation,
)
