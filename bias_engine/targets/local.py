"""The backend for transformers checkpoints. It imports torch only when it is asked something."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bias_engine.core.errors import BiasEngineError, ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import Request
from bias_engine.targets.staged import Batches

if TYPE_CHECKING:
    from bias_engine.targets.hf.loading import Loaded


_SMALLEST_BATCH = 8


def _out_of_memory(error: Exception) -> bool:
    """Only CUDA has a type of error for it."""
    said = str(error) if isinstance(error, RuntimeError) else ""
    return isinstance(error, MemoryError) or "out of memory" in said or "can't allocate memory" in said


class LocalModel:
    def __init__(self, model: ModelInfo) -> None:
        self._model = model
        self._loaded: Loaded | ModelError | None = None

    def answer(self, requests: Sequence[Request]) -> Batches:
        from bias_engine.targets.hf import HANDLERS

        handler, loaded, waiting = HANDLERS[type(requests[0])], self.load(), dict.fromkeys(requests)
        while waiting:
            try:
                for batch in handler(loaded, list(waiting)):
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
                        "batches. Try --dtype bfloat16, or --device spread."
                    ) from None
                loaded.batch_tokens //= 2

    def load(self) -> "Loaded":
        from bias_engine.targets.hf.loading import load

        if self._loaded is None:
            try:
                self._loaded = load(self._model)
            except ModelError as error:
                self._loaded = error  # every metric hears the reason, but the load is tried once
            except BiasEngineError:
                raise
            except Exception as error:  # noqa: BLE001  a model's own code can raise anything
                self._loaded = ModelError(f"{self._model.id} failed: {type(error).__name__}: {error}")
        if isinstance(self._loaded, ModelError):
            raise self._loaded
        return self._loaded
