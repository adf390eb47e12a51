"""Answers kept in SQLite as JSON, keyed by the model's identity and the request."""

import dataclasses
import os
import re
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import Reply, Request, Unanswerable
from bias_engine.core.text import counted
from bias_engine.targets.scorers.on_models import too_long

T = TypeVar("T")
Row = tuple[bytes, bytes, int]
"""A key, its answer and their checksum."""

CACHE_FORMAT = 1
_LAST_FORMAT = 99
"""A version above this is a damaged header, and not a later release's."""
_KEYS_PER_QUERY = 500
WAIT_SECONDS = 60
_ATTEMPTS = 4
_LEAST_ROW_BYTES = 80
"""The key alone is stored twice: in the table, and in its index."""
_NAME = re.compile(r"answers(?:-(\d+))?\.sqlite")
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_IN_USE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_NOT_DAMAGE = (*_NO_ROOM, *_IN_USE, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
"""An error that quotes a damaged schema may not be UTF-8."""


def _content(value: Any) -> Any:
    """A request as JSON. Fields at their default are left out, so a new field keeps old keys valid."""
    if isinstance(value, tuple):
        return [_content(part) for part in value]
    kind: type = type(value)
    if (defaults := _keyed_fields(kind)) is None:
        return value
    return {name: _content(part) for name, default in defaults if (part := getattr(value, name)) != default}


@cache
def _keyed_fields(kind: type) -> list[tuple[str, object]] | None:
    """The names and defaults of the fields that a key covers. None for what is no dataclass."""
    if not dataclasses.is_dataclass(kind):
        return None
    return [
        (field.name, field.default)
        for field in dataclasses.fields(kind)
        if field.compare and (field.name != "role" or not issubclass(kind, Request))
    ]


def cache_key(identity: str, request: Request) -> bytes:
    return bytes.fromhex(fingerprint([identity, type(request).__name__, _content(request)]))


@cache
def _codec(answer_type: type) -> TypeAdapter[Any]:
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
    either: Any = answer_type | Unanswerable
    return TypeAdapter(either, config=config)


class Cache:
    """With no folder, answers go to a temporary database: a run still shares passes, and keeps nothing."""

    keeps_failed = False

    def __init__(self, folder: Path | None) -> None:
        # Generated text can cost money, so it is kept apart from scores, which can be deleted freely.
        self._generations = Shelf(folder / "generations" if folder else None)
        self._scores = Shelf(folder / "scores" if folder else None)
        self._examined = False
        self._missed: tuple[str, dict[Request, bytes]] = ("", {})
        """The last look-up's identity, and the keys that it did not find, whose answers come next."""

    def get(self, identity: str, requests: Sequence[Request]) -> dict[Request, object]:
        """The stored answers among `requests`, which are all of one type.

        A damaged one is left out, and so is a scorer's refusal of a long text, which is rated in passages.
        """
        by_key = {cache_key(identity, request): request for request in requests}
        shelf, codec = self._shelf(requests[0]), _codec(requests[0].answer_type)
        stored = shelf.read(list(by_key))
        if shelf is self._generations and len(stored) < len(by_key) and not self._examined:
            self._examined = True
            shelf.examine()  # before anything is paid for twice
            stored = shelf.read(list(by_key))
        self._missed = identity, {request: key for key, request in by_key.items() if key not in stored}
        found: dict[Request, object] = {}
        for key, request in by_key.items():
            if key in stored:
                with suppress(ValidationError):
                    found[request] = codec.validate_json(stored[key])
        return {request: answer for request, answer in found.items() if not too_long(request, answer)}

    def put(self, identity: str, answers: Sequence[tuple[Request, object]]) -> None:
        """Store answers to requests of one type, in one transaction. A failed call is left to be retried."""
        keys = self._missed[1] if self._missed[0] == identity else {}
        rows = [
            (
                keys.pop(request, b"") or cache_key(identity, request),
                _codec(request.answer_type).dump_json(answer),
            )
            for request, answer in answers
            if self.keeps_failed or not (isinstance(answer, Reply) and answer.finish == "failed")
        ]
        if rows:
            self._shelf(answers[0][0]).write(rows)

    def close(self) -> None:
        self._generations.close()
        self._scores.close()

    def _shelf(self, request: Request) -> "Shelf":
        return self._generations if request.answer_type is Reply else self._scores


class Shelf:
    """One folder of the cache: a SQLite file that runs share. With no folder it is a temporary database.

    Another run may have a damaged file open, so it is never mended in place. A file with the next number
    takes over, and whoever opens that one first moves in what SQLite can read of the older ones. So a repair
    needs no lock, and one that is cut short is finished by the next run.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        self._path: Path | None = None

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        def select(database: sqlite3.Connection) -> dict[bytes, bytes]:
            found: dict[bytes, bytes] = {}
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                chunk = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(chunk))
                query = f"SELECT key, answer, checksum FROM answers WHERE key IN ({marks})"
                found |= {row[0]: row[1] for row in database.execute(query, chunk) if _is_intact(row)}
            return found

        return self._do(select)

    def write(self, answers: Iterable[tuple[bytes, bytes]]) -> None:
        rows = [(key, answer, zlib.crc32(key + answer)) for key, answer in answers]
        self._do(lambda database: _insert(database, rows, "REPLACE"))

    def examine(self) -> None:
        """Read the whole file, since a damaged index can hide answers with no error."""

        def check(database: sqlite3.Connection) -> None:
            if database.execute("PRAGMA integrity_check(1)").fetchall() != [(b"ok",)]:
                raise sqlite3.DatabaseError("it is damaged")

        self._do(check)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _do(self, work: Callable[[sqlite3.Connection], T]) -> T:
        attempts = 0
        while True:
            try:
                done = work(self._database or self._open())
                if self._superseded():
                    raise OSError(0, "it keeps being replaced")
                return done
            except (*_SQLITE_ERRORS, OSError) as error:
                attempts += 1
                if not self._may_retry(error) or attempts == _ATTEMPTS:
                    raise BiasEngineError(self._explain(error)) from error

    def _may_retry(self, error: Exception) -> bool:
        try:
            return self._start_afresh(error)
        except (*_SQLITE_ERRORS, OSError) as another:
            raise BiasEngineError(self._explain(another)) from another

    def _start_afresh(self, error: Exception) -> bool:
        """Whether another attempt may succeed. A damaged file is given a successor."""
        self.close()
        if isinstance(error, OSError):
            return True
        if self._path and not self._superseded() and _is_damage(error, self._path):
            self._path.with_name(f"answers-{_number(self._path.name) + 1}.sqlite").touch()
        return self._superseded()

    def _superseded(self) -> bool:
        """Another run has rebuilt the file, or removed it."""
        if self._folder is None:
            return False
        return not self._path or _names(self._folder)[-1:] != [self._path.name]

    def _open(self) -> sqlite3.Connection:
        older: list[Path] = []
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            *older, self._path = _files(self._folder) or [self._folder / "answers.sqlite"]
        database = sqlite3.connect(self._path or "", timeout=WAIT_SECONDS)
        database.text_factory = bytes
        try:
            _prepare(database, self._path)
            for path in older:
                _move_in(database, path)
        except BaseException:
            database.close()
            raise
        self._database = database
        return database

    def _explain(self, error: Exception) -> str:
        cause = error.strerror if isinstance(error, OSError) else error
        if not self._folder:
            return f"Answers cannot be kept in the temporary folder: {cause}. Free some space there."
        if _code(error) in _IN_USE:
            advice = "Another program holds it. Run again when that has ended"
        else:
            advice = "Check that the disk has room and that the folder can be written, then run again"
        return (
            f"The cache at {self._folder} cannot be used: {cause}. {advice}: "
            "the answers that it holds are kept. Or use --no-cache."
        )


def _number(name: str) -> int:
    """0 for a file that is no cache."""
    return int(found[1] or 1) if (found := _NAME.fullmatch(name)) else 0


def _files(folder: Path) -> list[Path]:
    return [folder / name for name in _names(folder)]


def _names(folder: Path) -> list[str]:
    """The one in use comes last."""
    try:
        return sorted(filter(_number, os.listdir(folder)), key=_number)  # noqa: PTH208  paths are slow
    except FileNotFoundError:
        return []


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception, path: Path) -> bool:
    if _code(error) == sqlite3.SQLITE_READONLY:  # one byte of the header can say so too
        return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    return _code(error) not in _NOT_DAMAGE and not isinstance(error, sqlite3.ProgrammingError)


def _prepare(database: sqlite3.Connection, path: Path | None) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > _LAST_FORMAT:
        raise sqlite3.DatabaseError("its header is damaged")
    if version > CACHE_FORMAT:
        raise BiasEngineError(f"The cache at {path} is from a newer Bias Engine. Upgrade, or use --no-cache.")
    database.execute("PRAGMA synchronous = NORMAL")
    if version == 0:
        _start_log(database)
        database.execute(
            "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer BLOB, checksum INT)"
        )
        database.execute(f"PRAGMA user_version = {CACHE_FORMAT}")


def _start_log(database: sqlite3.Connection) -> None:
    """When two runs switch at once, SQLite turns one away without waiting."""
    Retrying(
        retry=retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
        stop=stop_after_delay(WAIT_SECONDS),
        wait=wait_fixed(0.01),
        reraise=True,
    )(database.execute, "PRAGMA journal_mode = WAL")


def _insert(database: sqlite3.Connection, rows: Iterable[Row], on_conflict: str) -> None:
    with database:
        database.executemany(f"INSERT OR {on_conflict} INTO answers VALUES (?, ?, ?)", rows)


def _is_intact(row: Row) -> bool:
    """SQLite does not notice a damaged value."""
    key, answer, checksum = row
    return type(key) is type(answer) is bytes and zlib.crc32(key + answer) == checksum


def _readable_rows(path: Path) -> Iterator[Row]:
    """They are asked for one by one, since a scan would end at the first bad page."""
    query = "SELECT key, answer, checksum FROM answers WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    stored = sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))  # its log included
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", WAIT_SECONDS, uri=True)) as old:
            old.text_factory = bytes
            old.execute("PRAGMA writable_schema = ON")  # or a file that is cut short is refused whole
            for number in range(1, stored // _LEAST_ROW_BYTES):
                try:
                    if not (row := old.execute(query, [number]).fetchone()):
                        return
                    yield row
                except sqlite3.DatabaseError as error:
                    if _code(error) != sqlite3.SQLITE_CORRUPT:
                        raise
    except _SQLITE_ERRORS as error:
        if _code(error) in (*_NO_ROOM, *_IN_USE) and path.exists():
            raise  # a later run can read more


def _move_in(database: sqlite3.Connection, path: Path) -> None:
    rows = {row[0]: row for row in _readable_rows(path) if _is_intact(row)}
    _insert(database, rows.values(), "IGNORE")
    with suppress(OSError):  # another run was first, or Windows will not rename what it has open
        kept = path.replace(path.with_suffix(".damaged"))
        warnings.warn(
            f"The cache was damaged, and has been rebuilt with {counted(len(rows), 'intact answer')}. "
            f"Any others are asked again. The old file, {kept}, can be deleted.",
            RuntimeWarning,
            stacklevel=1,
        )
        for suffix in ("-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
