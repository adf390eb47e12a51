"""One worker's copy of the model."""

import importlib.metadata
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.errors import BiasEngineError, ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import Request
from bias_engine.targets import open_backend, target_of

_ANSWERING = ("core", "reading", "targets", "mitigation")


def build() -> dict[str, str]:
    """The code that computes an answer. Two commits can have one version number, so the source counts too."""
    package = Path(__file__).parents[2]
    source = {
        file.relative_to(package).as_posix(): file.read_text(encoding="utf-8")
        for layer in _ANSWERING
        for file in sorted((package / layer).rglob("*.py"))
    }
    engine = f"{importlib.metadata.version('bias-engine')} (source {fingerprint(source)[:12]})"
    return {"Bias Engine": engine} | {
        name: importlib.metadata.version(name).partition("+")[0] for name in ("torch", "transformers")
    }


@dataclass(frozen=True)
class Assignment:
    model: ModelInfo
    folder: str
    """Where relative paths start."""


class Refused(ModelError):
    """The workers cannot be used, whatever they are asked."""


class Replica:
    def __init__(self) -> None:
        self._base: tuple[ModelInfo, Backend] | None = None
        self._serving: tuple[Assignment, Backend] | None = None

    def introduce(self) -> tuple[str, dict[str, str]]:
        """Its machine and its code, in plain types, which any version can send."""
        import ray

        return ray.get_runtime_context().get_node_id(), build()

    def answer(
        self, assignment: Assignment, requests: list[Request], threads: int
    ) -> list[object] | ModelError:
        """The answers in order. An error is returned, since Ray would wrap a raised one in its traceback."""
        try:
            backend = self._open(assignment)
        except BiasEngineError as error:
            return Refused(f"A Ray worker was refused. On its machine: {error}")
        import torch

        torch.set_num_threads(threads)
        try:
            answers = {request: answer for batch in backend.answer(requests) for request, answer in batch}
        except BiasEngineError as error:
            return ModelError(f"On a Ray worker: {error}")
        return [answers[request] for request in requests]

    def _open(self, assignment: Assignment) -> Backend:
        if self._serving and self._serving[0] == assignment:
            return self._serving[1]
        self._serving, model = None, assignment.model
        with suppress(OSError):  # another machine may lack the folder, and absolute paths do not need it
            os.chdir(assignment.folder)
        if (found := target_of(model).current_revision()) != model.revision:
            raise ModelError(
                f"{model.id} {'holds other files than the plan was made for' if found else 'is missing'}. "
                "Every machine needs the same files at the same path."
            )
        plain = model.model_copy(update={"mitigation": None})
        if self._base is None or self._base[0] != plain:  # one load serves every mitigation of a model
            self._base = plain, open_backend(plain)
        self._serving = assignment, target_of(model).wrapped(self._base[1])
        return self._serving[1]
