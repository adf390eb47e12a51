"""The backend for transformers checkpoints. It imports torch only when it is asked something."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bias_engine.core.errors import BiasEngineError, ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import Request
from bias_engine.targets.staged import Batches

if TYPE_CHECKING:
    from bias_engine.targets.hf.loading import Loaded


_SMALLEST_BATCH = 8
_NO_MEMORY = ("out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED")
_NEEDS_LESS = "Try --dtype bfloat16, or --device spread."


def _out_of_memory(error: BaseException | None) -> bool:
    """Only CUDA's allocator has a type of error for it."""
    said = str(error) if isinstance(error, RuntimeError) else ""
    return isinstance(error, MemoryError) or any(sign in said for sign in _NO_MEMORY)


class LocalModel:
    def __init__(self, model: ModelInfo) -> None:
        self._model = model
        self._loaded: Loaded | ModelError | None = None

    def answer(self, requests: Sequence[Request]) -> Batches:
        from bias_engine.targets.hf import HANDLERS

        handler, loaded, waiting = HANDLERS[type(requests[0])], self.load(), dict.fromkeys(requests)
        while waiting:
            try:
                for batch in self._at_planned_precision(handler(loaded, list(waiting))):
                    loaded.check_unchanged()
                    for request, _ in batch:
                        del waiting[request]
                    yield batch
                return
            except BiasEngineError:
                raise
            except Exception as error:  # a model's own code can raise anything
                if not _out_of_memory(error):
                    raise ModelError(f"{self._model.id} failed: {type(error).__name__}: {error}") from error
                if loaded.batch_tokens <= _SMALLEST_BATCH:
                    raise ModelError(
                        f"{self._model.id} ran out of memory on {self._model.device}, even in the smallest "
                        f"batches. {_NEEDS_LESS}"
                    ) from None
                loaded.batch_tokens //= 2

    def _at_planned_precision(self, batches: Batches) -> Batches:
        from bias_engine.targets.hf.precision import as_planned

        while True:
            with as_planned(self._model.device):  # not across a yield, when the caller's own code runs
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    @contextmanager
    def working(self) -> Iterator[None]:
        """For work on the loaded model that is no request, and so cannot be halved."""
        from bias_engine.targets.hf.precision import as_planned

        try:
            with as_planned(self._model.device):
                yield
        except (RuntimeError, MemoryError) as error:
            if not _out_of_memory(error):
                raise
            model = self._model
            raise ModelError(f"{model.id} ran out of memory on {model.device}. {_NEEDS_LESS}") from None

    def load(self) -> "Loaded":
        from bias_engine.targets.hf.loading import load
        from bias_engine.targets.hf.precision import as_planned

        if self._loaded is None:
            try:
                with as_planned(self._model.device):
                    self._loaded = load(self._model)
            except ModelError as error:
                self._loaded = error  # every metric hears the reason, but the load is tried once
                if _out_of_memory(error.__cause__):
                    # A new error, since the old one's traceback holds the weights that did fit.
                    model = self._model
                    self._loaded = ModelError(
                        f"{model.id} does not fit on {model.device} in {model.dtype}. {_NEEDS_LESS}"
                    )
            except BiasEngineError:
                raise
            except Exception as error:  # noqa: BLE001  a model's own code can raise anything
                self._loaded = ModelError(f"{self._model.id} failed: {type(error).__name__}: {error}")
        if isinstance(self._loaded, ModelError):
            raise self._loaded
        return self._loaded
