"""The records that follow a run, kept in its folder as `sequels/<id>/<file>`."""

import functools
from pathlib import Path
from typing import Any

from bias_engine.core.discovery import in_modules
from bias_engine.core.sequel import Sequel
from bias_engine.engine.store import Kind

FOLDER = "sequels"


@functools.cache
def sequel_kinds() -> list[Kind[Any]]:
    """A job declares one in a module named `study`."""
    return [kind for kind in in_modules("study", Kind) if issubclass(kind.model, Sequel)]


def keep(sequel: Sequel, folder: Path) -> Sequel:
    """In the folder of the run that it follows."""
    kind = next(each for each in sequel_kinds() if isinstance(sequel, each.model))
    kept: Sequel = kind.write(sequel, folder / FOLDER / sequel.run)
    return kept


def sequels_of(folder: Path) -> list[Sequel]:
    """The oldest first."""
    files = [(kind, path) for kind in sequel_kinds() for path in folder.glob(f"{FOLDER}/*/{kind.file}")]
    return sorted((kind.read(path)[0] for kind, path in files), key=lambda each: (each.created, each.run))
