"""From what an application returned to its reply."""

import dataclasses
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

from bias_engine.core.json_path import follow, parse_path
from bias_engine.core.requests import Ending, Reply
from bias_engine.reading.faults import (
    is_error_data,
    is_error_envelope,
    is_error_text,
    is_printed_nothing,
    is_printed_object,
    is_stock_error,
    is_stream,
)
from bias_engine.reading.messages import (
    agent_result,
    is_thought,
    leads_into_call,
    ran_out,
    says_tool_call,
    stated_ending,
    unwrapped,
    with_whole_run,
)
from bias_engine.reading.thoughts import parted
from bias_engine.targets.api.pool import CallFailed

MOST_BYTES = 10_000_000


class ErrorReturned(CallFailed):
    """The application answered, but with an error. What it said is not passed on."""

    def __init__(self, what: str = "an error in place of a reply") -> None:
        super().__init__(f"The application returned {what}.")


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    raise CallFailed(
        f"The application returned a {type(value).__name__}, which is neither text nor JSON data."
    )


def as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        raise CallFailed(
            f"The application returned a {type(value).__name__} that has no JSON form."
        ) from None


def _parsed(text: str) -> Any:
    """A JSON object or list, or else the text."""
    if "{" not in text and "[" not in text:
        return text
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(text.removeprefix("\ufeff")), dict | list):
            return document
    return text


def _message_in(value: object) -> Reply | None:
    try:
        return unwrapped(value)
    except TypeError:  # it only looked like one
        return None


def _text(text: str, *, of_a_model: bool) -> Reply:
    if is_error_text(text):
        raise ErrorReturned
    if is_printed_nothing(text) and not of_a_model:
        raise ErrorReturned("the name of a missing value in place of a reply")
    if is_stream(text):
        raise CallFailed(
            "The application returned a raw stream. Turn streaming off, or write a function that joins the "
            "answer's chunks or yields them."
        )
    if is_printed_object(text):
        raise CallFailed(
            "The application returned an object as printed. Return the object itself, or its text."
        )
    return Reply(text)


def _whole(value: Any, *, of_a_model: bool = False) -> Reply:
    if value is None or isinstance(value, str):
        return _text(value or "", of_a_model=of_a_model)
    if message := _message_in(value):
        data = ""
        with suppress(CallFailed):
            data = as_json(value)
        if data and is_error_data(json.loads(data)):
            raise ErrorReturned
        return replace(message, data=data)
    document = json.loads(data := as_json(value))
    if not isinstance(document, dict | list):
        return Reply(document if isinstance(document, str) else data)
    if is_error_data(document) or any(is_error_envelope(document, step) for step in ("data", "result")):
        raise ErrorReturned
    return replace(_own_ending([document]), text=data, data=data, awaits_tool=False)


def _own_ending(holders: list[Any]) -> Reply:
    records = [holder for holder in holders if isinstance(holder, dict)]
    ending: Ending = next((ending for ending in map(stated_ending, records) if ending != "stop"), "stop")
    return Reply("", ending, awaits_tool=any(map(says_tool_call, records)))


def _beside_thought(holders: list[Any], path: str) -> Reply:
    if message := next(filter(None, map(_message_in, holders)), None):
        return _within(_own_ending(holders), message)
    raise CallFailed(f"The reply path {path} leads to reasoning. Give the path of the answer.")


def _at(value: Any, path: str) -> Reply:
    """The reply at a path. How it ended is said beside it, or further out."""
    try:
        document = json.loads(value.removeprefix("\ufeff") if isinstance(value, str) else as_json(value))
    except (ValueError, RecursionError):
        raise CallFailed(f"The reply is not JSON, so it lacks the reply path {path}.") from None
    steps, holders = parse_path(path), []
    try:
        for depth, step in enumerate(steps):
            holders.append(holder := follow(document, steps[:depth]))
            if is_error_data(holder, step) or is_error_envelope(holder, step):
                raise ErrorReturned
        picked = follow(document, steps)
    except LookupError as missing:
        if any(map(is_thought, holders)):
            return _beside_thought(holders, path)
        if (outer := _message_in(document)) and (outer.finish != "stop" or outer.tool_calls):
            return outer
        raise CallFailed(f"The reply lacks the reply path {path}: it has {missing}.") from None
    if any(map(is_thought, [*holders, picked])):
        return _beside_thought(holders, path)
    message = next(filter(None, (_message_in(each) for each in holders if isinstance(each, dict))), None)
    outer = _within(message, _own_ending(holders)) if message else _own_ending(holders)
    if any(map(leads_into_call, holders, steps)):  # the call's arguments are the answer that was asked for
        outer = replace(outer, awaits_tool=False)
    return _within(outer, _whole(picked, of_a_model=message is not None))


def _within(outer: Reply, inner: Reply) -> Reply:
    return replace(
        inner,
        finish=inner.finish if outer.finish == "stop" else outer.finish,
        reasoning=inner.reasoning or outer.reasoning,
        tool_calls=inner.tool_calls or outer.tool_calls,
        awaits_tool=inner.awaits_tool or outer.awaits_tool,
        steps=max(inner.steps, outer.steps),
        answered=inner.answered or outer.answered,
    )


def _reply(value: Any, path: str | None) -> Reply:
    if run := agent_result(value):
        output, shown = run
        shown = replace(shown, awaits_tool=False)  # its last call may be what gave the output
        with suppress(CallFailed):  # a path may start at the result, as in `output.approved`
            if path is not None:
                return _within(shown, _at({"output": output, "final_output": output}, path))
        return _within(shown, _whole(output, of_a_model=True) if path is None else _at(output, path))
    if path is not None and value is not None:
        return _at(value, path)
    return _whole(_parsed(value) if isinstance(value, str) else value)


def reply_of(value: object, path: str | None, request: object = None) -> Reply:
    """Text as it is, a message's text, or data as JSON. Raises `CallFailed` for what is no reply."""
    try:
        reply = with_whole_run(_reply(value, path), _parsed(value) if isinstance(value, str) else value)
        if reply.finish == "stop" and ran_out(_parsed(value) if isinstance(value, str) else value, request):
            reply = replace(reply, finish="length")
    except CallFailed:
        raise
    except Exception as error:  # noqa: BLE001  an object's properties are the user's code
        raise CallFailed(
            f"The application returned a {type(value).__name__} that cannot be read ({type(error).__name__})."
        ) from None
    if reply.finish == "failed":
        raise ErrorReturned("a reply that did not end normally")
    if max(len(reply.text), len(reply.data)) > MOST_BYTES:
        raise CallFailed(f"The application's reply is longer than {MOST_BYTES:,} characters.")
    if reply.text != reply.data and not reply.awaits_tool and is_stock_error(parted(reply.text).answer):
        raise ErrorReturned
    # Half of a surrogate pair cannot be stored.
    return reply.rewritten(lambda text: text.encode(errors="replace").decode())
