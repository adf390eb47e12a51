"""Verified bytes of public and built-in files, and the record of where they came from."""

from importlib import resources

from bias_engine.core.data import Provenance
from bias_engine.core.errors import DataCorrupt, DataUnavailable
from bias_engine.core.folders import third_party_folder
from bias_engine.core.hashing import sha256
from bias_engine.datasets.download import install
from bias_engine.datasets.manifest import PinnedFile, pinned_files, source_of

BUILTIN = "builtin/"
BUILTIN_LICENCE = "MIT"


def read_file(path: str) -> tuple[bytes, Provenance]:
    """The content of `builtin/NAME` or of a manifest path. The caller fills in the record's counts."""
    if path.startswith(BUILTIN):
        content = resources.files("bias_engine.datasets").joinpath(path).read_bytes()
        return content, Provenance(path=path, sha256=sha256(content), items=0, licence=BUILTIN_LICENCE)
    file = pinned_files()[path]
    if (stored := read_pinned(file)) is None:
        install(file)
        stored = (third_party_folder() / path).read_bytes()
    return stored, describe(file, f"third_party/{path}")


def describe(file: PinnedFile, shown_path: str) -> Provenance:
    return source_of(file).credited(Provenance(path=shown_path, sha256=file.sha256, items=0, url=file.url))


def read_pinned(file: PinnedFile) -> bytes | None:
    """The verified copy on disk, or None if there is none."""
    try:
        content = (third_party_folder() / file.path).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DataUnavailable(f"Could not read third_party/{file.path}: {error.strerror}.") from None
    if sha256(content) != file.sha256:
        raise DataCorrupt(
            f"third_party/{file.path} was changed or cut off: it does not match its pinned checksum. "
            f"Restore it with `bias-engine fetch {file.source}`."
        )
    return content
