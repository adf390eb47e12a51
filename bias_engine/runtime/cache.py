"""Answers kept in SQLite as JSON, keyed by the model's identity and the request."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bias_engine.core.answers import Reply, Unanswerable
from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import Request
from bias_engine.runtime.shelf import Shelf
from bias_engine.scorers.base import too_long


def _content(value: Any) -> Any:
    """A request as JSON. Fields at their default are left out, so a new field keeps old keys valid."""
    if isinstance(value, tuple):
        return [_content(part) for part in value]
    if not dataclasses.is_dataclass(value):
        return value
    is_request = isinstance(value, Request)
    return {
        field.name: _content(part)
        for field in dataclasses.fields(value)
        if field.compare
        and (field.name != "role" or not is_request)
        and (part := getattr(value, field.name)) != field.default
    }


def cache_key(identity: str, request: Request) -> bytes:
    return bytes.fromhex(fingerprint([identity, type(request).__name__, _content(request)]))


@cache
def _codec(answer_type: type) -> TypeAdapter[Any]:
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
    either: Any = answer_type | Unanswerable
    return TypeAdapter(either, config=config)


class Cache:
    """With no folder, answers go to a temporary database: a run still shares passes, and keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        # Generated text can cost money, so it is kept apart from scores, which can be deleted freely.
        self._generations = Shelf(folder / "generations" if folder else None)
        self._scores = Shelf(folder / "scores" if folder else None)
        self._examined = False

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
        found: dict[Request, object] = {}
        for key, request in by_key.items():
            if key in stored:
                with suppress(ValidationError):
                    found[request] = codec.validate_json(stored[key])
        return {request: answer for request, answer in found.items() if not too_long(request, answer)}

    def put(self, identity: str, answers: Sequence[tuple[Request, object]]) -> None:
        """Store answers to requests of one type, in one transaction. A failed call is left to be retried."""
        rows = [
            (cache_key(identity, request), _codec(request.answer_type).dump_json(answer))
            for request, answer in answers
            if not (isinstance(answer, Reply) and answer.finish == "failed")
        ]
        if rows:
            self._shelf(answers[0][0]).write(rows)

    def close(self) -> None:
        self._generations.close()
        self._scores.close()

    def _shelf(self, request: Request) -> Shelf:
        return self._generations if request.answer_type is Reply else self._scores
