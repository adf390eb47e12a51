"""Checking a run's data files against their hashes, where they are here. Nothing is downloaded."""

from dataclasses import dataclass, field
from pathlib import Path

import bias_engine.datasets
from bias_engine.core.folders import third_party_folder
from bias_engine.core.plan import Plan
from bias_engine.core.verification import Problem
from bias_engine.datasets.manifest import pinned_files
from bias_engine.datasets.store import BUILTIN
from bias_engine.engine.locating import own_files, places, sha256_here
from bias_engine.targets import target_of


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
    for path, sha256 in dict.fromkeys(files):
        copies = places(path, folder) if path in own else _our_copy(path)
        found = {str(copy): digest for copy in copies if (digest := sha256_here(copy))}
        if sha256 in found.values():
            check.matched += 1
        elif not found:
            check.unchecked.append(f"{path}, which is not at hand")
        elif path.startswith(BUILTIN) and path not in own and not same_version:
            check.unchecked.append(f"{path}, which is another file in this version")
        else:
            message = f"{next(iter(found))} is not the file that the run read: its sha256 differs"
            check.problems.append(Problem(message=message, field="provenance", stored=sha256))
    return check
