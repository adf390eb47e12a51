"""Finding, on this machine, the files and models that a plan from elsewhere names.

Each is known by its hash. No data is downloaded, and no model is loaded or called.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import bias_engine.datasets
from bias_engine.core.environment import third_party_folder
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import sha256
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Plan, Step
from bias_engine.core.verification import Problem
from bias_engine.datasets.declaration import large_file
from bias_engine.datasets.store import BUILTIN, pinned_files
from bias_engine.datasets.tables import read_bytes
from bias_engine.engine.replies import ONLY_FOR_EXPORT, model_elsewhere
from bias_engine.targets import target_of
from bias_engine.targets.checkpoint import content_revision
from bias_engine.targets.scorers import open_scorer, resolve_scorer


def own_files(step: Step) -> list[str]:
    """The user's files that a step reads."""
    matching = step.selection.matching
    paths = (step.selection.path, step.selection.subset, matching and matching.words)
    return [path for path in paths if path]


def places(path: str, beside: Path) -> list[Path]:
    """As written; then from the folder `beside`; then in that folder by its last name."""
    written = Path(os.path.expanduser(path)) if "\0" not in path else Path()  # noqa: PTH111  it never raises
    # Windows's rules split a path from either system.
    return list(dict.fromkeys([written, beside / written, beside / PureWindowsPath(path).name]))


def sha256_here(path: Path) -> str | None:
    """Of an ordinary file within the size limit, or of one that is never read whole.

    A stranger's plan can name a device or a pipe.
    """
    with suppress(OSError, InputError):
        if path.is_file():
            return sha256(read_bytes(str(path)))
    with suppress(OSError, InputError):
        if large := large_file(str(path)):
            return large.sha256()
    return None


def revision_here(path: Path) -> str | None:
    """Of a model's folder or file."""
    with suppress(OSError):
        marks = (path, path / "config.json", path / "adapter_config.json")
        return content_revision(path) if any(mark.is_file() for mark in marks) else None
    return None


def locate(path: str, wanted: str | None, beside: Path, digest: Callable[[Path], str | None]) -> str:
    """The first place that holds the very file. The path stays as written if that is the place."""
    candidates = places(path, beside)
    found = {place: value for place in candidates if (value := digest(place))}
    for place, value in found.items():
        if value == wanted:
            return path if place == candidates[0] else str(place)
    if found:
        raise StalePlan(f"{next(iter(found))} is not what the plan was made for: its sha256 differs.")
    raise InputError(f"The plan needs {path}, which is neither there nor in {beside.resolve()}.")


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


@dataclass
class DataCheck:
    matched: int = 0
    unchecked: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def _our_copy(path: str) -> list[Path]:
    if path.startswith(BUILTIN):
        return [Path(bias_engine.datasets.__file__).parent / BUILTIN / Path(path).name]
    public = path.removeprefix("third_party/")
    return [third_party_folder() / public] if public in pinned_files() else []


def check_data(plan: Plan, folder: Path, *, same_version: bool) -> DataCheck:
    own = {path for step in plan.all_steps for path in own_files(step)}
    files = [(file.path, file.sha256) for step in plan.all_steps for file in step.provenance]
    if (replies := target_of(plan.model).file) and plan.model.revision:
        own.add(replies)
        files.append((replies, plan.model.revision))
    if (applied := plan.model.mitigation) and applied.path and applied.sha256:
        own.add(applied.path)
        files.append((applied.path, applied.sha256))
    check = DataCheck()
    for path, wanted in dict.fromkeys(files):
        copies = places(path, folder) if path in own else _our_copy(path)
        found = {str(copy): digest for copy in copies if (digest := sha256_here(copy))}
        if wanted in found.values():
            check.matched += 1
        elif not found:
            check.unchecked.append(f"{path}, which is not at hand")
        elif path.startswith(BUILTIN) and path not in own and not same_version:
            check.unchecked.append(f"{path}, which is another file in this version")
        else:
            message = f"{next(iter(found))} is not the file that the run read: its sha256 differs"
            check.problems.append(Problem(message=message, field="provenance", stored=wanted))
    return check
