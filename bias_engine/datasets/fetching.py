"""Downloading public files ahead of use, and repairing those that were changed."""

from collections.abc import Callable, Sequence
from typing import Literal

from bias_engine.core.errors import DataCorrupt, DataUnavailable
from bias_engine.core.names import choose, fold
from bias_engine.core.record import Record
from bias_engine.datasets.download import forget_unreachable_hosts, install
from bias_engine.datasets.manifest import PinnedFile, all_sources, pinned_files
from bias_engine.datasets.registry import all_datasets
from bias_engine.datasets.store import read_pinned

Status = Literal["present", "downloaded", "restored", "failed"]


class Fetched(Record):
    """What became of one file."""

    source: str
    path: str
    sha256: str
    status: Status
    error: str | None = None


def fetch(names: Sequence[str] | None, on_file: Callable[[Fetched], object] | None = None) -> list[Fetched]:
    """Make the files of these sources or datasets (None: all) present. A failure does not stop the rest."""
    files = list(pinned_files().values()) if names is None else _files_named(names)
    forget_unreachable_hosts()
    outcomes = []
    for file in files:
        status: Status
        try:
            status, error = _make_present(file), None
        except (DataUnavailable, DataCorrupt) as failure:
            status, error = "failed", str(failure)
        path = f"third_party/{file.path}"
        outcomes.append(
            Fetched(source=file.source, path=path, sha256=file.sha256, status=status, error=error)
        )
        if on_file:
            on_file(outcomes[-1])
    return outcomes


def _files_named(names: Sequence[str]) -> list[PinnedFile]:
    # A name that is both a source and a dataset, such as `seat`, means the files of both.
    files = {source.name: source.files for source in all_sources()}
    for dataset in all_datasets():
        if set(map(fold, names)) & set(map(fold, (dataset.name, *dataset.aliases))):
            dataset.require_download()
        for name in (dataset.name, *dataset.aliases):
            files[name] = files.get(name, ()) + dataset.files
    return list(dict.fromkeys(file for name in names for file in choose(name, files, "source or dataset")))


def _make_present(file: PinnedFile) -> Status:
    try:
        if read_pinned(file) is not None:
            return "present"
    except DataCorrupt:
        install(file)
        return "restored"
    install(file)
    return "downloaded"
