"""The models that a plan from elsewhere names, described afresh on this machine. None is loaded or called."""

from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.engine.locating import locate, revision_here, sha256_here
from bias_engine.engine.replies import ONLY_FOR_EXPORT, model_elsewhere
from bias_engine.targets import target_of
from bias_engine.targets.scorers import open_scorer, resolve_scorer

_ON_A_MODEL = ("classifier", "zero-shot", "judge", "embedding", "nli", "chat")


@dataclass(frozen=True)
class Here:
    beside: Path
    """The folder of the plan's file."""
    device: str | None

    def file(self, path: str, sha256: str | None) -> str:
        return locate(path, sha256, self.beside, sha256_here)

    def weights(self, path: str, revision: str | None) -> str:
        return locate(path, revision, self.beside, revision_here)

    def replies(self, path: str, sha256: str | None) -> ModelInfo:
        if sha256 is None:
            raise InputError(ONLY_FOR_EXPORT)
        return model_elsewhere(self.file(path, sha256))

    def model(self, planned: ModelInfo) -> ModelInfo:
        return target_of(planned).found_again(self)

    def scorer(self, planned: Scorer, device: str) -> Scorer:
        if planned.model and planned.method in _ON_A_MODEL:
            if planned.model.trust_remote_code or planned.model.application:
                raise InputError(f"The plan's {planned.role} scorer would run code, which no scorer may.")
            if planned.model.mitigation:
                raise InputError(f"The plan's {planned.role} scorer has a mitigation, which no scorer may.")
            model = Here(self.beside, device).model(planned.model)
            return planned.model_copy(update={"model": model, "name": model.id, "revision": model.revision})
        if planned.model or planned.method not in ("vader", "perspective", "function"):
            raise InputError(
                f"The plan's {planned.role} scorer is of a kind that this version does not know."
            )
        if planned.method != "perspective":
            open_scorer(planned).check()  # its version, or that the callable is this process's
        elif "://" in planned.name:
            spec = f"perspective:{planned.name}:{planned.label}"
            return resolve_scorer(planned.role, spec, device=device, live=False)
        return planned
