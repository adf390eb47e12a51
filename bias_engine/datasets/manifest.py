"""The public files that may be downloaded: where each is pinned, its checksum and its licence."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources

from bias_engine.core.data import Provenance


@dataclass(frozen=True)
class PinnedFile:
    source: str
    path: str
    """Relative to `third_party/`, and to a mirror."""
    url: str
    sha256: str
    bytes: int | None


@dataclass(frozen=True)
class Source:
    """One publication's files."""

    name: str
    citation: str
    licence: str
    noncommercial: bool
    files: tuple[PinnedFile, ...]

    def credited(self, record: Provenance) -> Provenance:
        facts = {"licence": self.licence, "noncommercial": self.noncommercial, "citation": self.citation}
        return record.model_copy(update=facts)


@cache
def _sources() -> dict[str, Source]:
    manifest = json.loads(resources.files("bias_engine.datasets").joinpath("sources.json").read_bytes())
    sources = {}
    for entry in manifest["sources"]:
        files = tuple(PinnedFile(source=entry["name"], **file) for file in entry.pop("files"))
        sources[entry["name"]] = Source(**entry, files=files)
    return sources


def all_sources() -> list[Source]:
    return list(_sources().values())


def source_of(file: PinnedFile) -> Source:
    return _sources()[file.source]


def pinned_files() -> dict[str, PinnedFile]:
    """Every file, by path."""
    return {file.path: file for source in all_sources() for file in source.files}
