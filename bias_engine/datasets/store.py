"""Public and built-in files: where each is pinned, its verified bytes, and the record of where it came from.

A public file is downloaded from its URL or from the mirror, without waiting twice for a dead host.
"""

import contextlib
import io
import json
import os
import queue
import threading
import time
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from bias_engine.core.data import Provenance
from bias_engine.core.environment import cache_folder, third_party_folder, write_atomically
from bias_engine.core.errors import DataCorrupt, DataUnavailable
from bias_engine.core.hashing import fingerprint, sha256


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
def all_sources() -> tuple[Source, ...]:
    manifest = json.loads(resources.files("bias_engine.datasets").joinpath("sources.json").read_bytes())
    return tuple(
        Source(**entry | {"files": tuple(PinnedFile(entry["name"], **file) for file in entry["files"])})
        for entry in manifest["sources"]
    )


def source_of(file: PinnedFile) -> Source:
    return next(source for source in all_sources() if source.name == file.source)


def pinned_files() -> dict[str, PinnedFile]:
    """Every file, by path."""
    return {file.path: file for source in all_sources() for file in source.files}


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


CONNECT_SECONDS = 2.0
ANSWER_SECONDS = 6.0
READ_SECONDS = 20.0
SLOW_SECONDS = 1.0
REMEMBER_SECONDS = 300.0
UNKNOWN_SIZE_LIMIT = 200_000_000

unreachable_hosts: set[str] = set()


def install(file: PinnedFile) -> None:
    """Download, verify and only then store."""
    import pooch

    def deliver(_url: str, partial: str, _pooch: object) -> None:
        # A new file, since only its owner can read pooch's, and third_party/ may be others' mirror.
        write_atomically(Path(partial), _on_offer(file))

    pooch.get_logger().setLevel("WARNING")
    target = third_party_folder() / file.path
    try:
        pooch.retrieve(file.url, file.sha256, target.name, target.parent, downloader=deliver)
    except ValueError:
        raise DataCorrupt(
            f"The download of {file.path} does not match its pinned checksum and was not kept. "
            f"Check BIAS_ENGINE_MIRROR if it is set, then run `bias-engine fetch {file.source}`."
        ) from None
    except OSError as error:
        raise DataUnavailable(
            f"Could not save third_party/{file.path}: {error.strerror or 'Permission denied'}. "
            "Set BIAS_ENGINE_HOME to a folder that can be written."
        ) from None


def _on_offer(file: PinnedFile) -> bytes:
    mirror = os.environ.get("BIAS_ENGINE_MIRROR", "").strip()
    if not mirror:
        return _get(file.url, file)
    if mirror.lower().startswith(("http://", "https://")):
        return _get(f"{mirror.rstrip('/')}/{quote(file.path)}", file)
    try:
        return (Path(mirror).expanduser() / file.path).read_bytes()
    except FileNotFoundError:
        raise _unavailable(file, "the folder that BIAS_ENGINE_MIRROR names does not hold it") from None
    except OSError as error:
        raise _unavailable(file, f"BIAS_ENGINE_MIRROR could not be read ({error.strerror})") from None


def forget_unreachable_hosts() -> None:
    unreachable_hosts.clear()
    for marker in _markers().glob("*"):
        with contextlib.suppress(OSError):
            marker.unlink()


def _get(url: str, file: PinnedFile) -> bytes:
    # The URL itself is never shown, because a mirror's may hold a password.
    try:
        host = urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        raise _unavailable(file, "BIAS_ENGINE_MIRROR is not a valid URL") from None
    if _known_unreachable(host):
        raise _unavailable(file, f"{host} cannot be reached")
    started, content = time.monotonic(), _Capped(file.bytes or UNKNOWN_SIZE_LIMIT)
    news = start_download(url, content)
    try:
        status = news.get(timeout=ANSWER_SECONDS)
    except queue.Empty:
        status = None
    if status is None:
        _remember(host, on_disk=time.monotonic() - started >= SLOW_SECONDS)
        raise _unavailable(file, f"{host} cannot be reached")
    if status != 200:
        raise _unavailable(file, f"{host} answered HTTP {status}")
    if news.get() is None:
        raise _unavailable(file, f"the download from {host} was cut off")
    return content.getvalue()


class _Capped(io.BytesIO):
    def __init__(self, most: int) -> None:
        self._most = most

    def write(self, chunk: Any) -> int:
        if self.tell() > self._most:
            raise OverflowError  # It can no longer match its checksum.
        return super().write(chunk)


def start_download(url: str, content: _Capped) -> queue.SimpleQueue[int | None]:
    """Gives the HTTP status, and then the size. None in place of either is a failure.

    A connect timeout applies to each of a host's addresses and not to DNS, so a thread caps the total.
    """
    from pooch import HTTPDownloader

    news: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def answered(response: Any, **_: object) -> None:
        if not response.is_redirect:
            news.put(response.status_code)

    def ask() -> None:
        timeout = CONNECT_SECONDS, READ_SECONDS
        get = HTTPDownloader(chunk_size=1 << 16, timeout=timeout, hooks={"response": answered})
        try:
            with contextlib.suppress(OverflowError):
                get(url, content, None)
            news.put(content.tell())
        except Exception:  # noqa: BLE001  its words may hold the URL
            news.put(None)

    threading.Thread(target=ask, daemon=True).start()
    return news


def _markers() -> Path:
    return cache_folder() / "unreachable-v1"


def _known_unreachable(host: str) -> bool:
    if host in unreachable_hosts:
        return True
    try:
        return 0 <= time.time() - (_markers() / fingerprint(host)).stat().st_mtime < REMEMBER_SECONDS
    except OSError:
        return False


def _remember(host: str, *, on_disk: bool) -> None:
    unreachable_hosts.add(host)
    if on_disk:
        with contextlib.suppress(OSError):
            write_atomically(_markers() / fingerprint(host), b"")


def _unavailable(file: PinnedFile, cause: str) -> DataUnavailable:
    return DataUnavailable(f"Could not download {file.path}: {cause}.")
