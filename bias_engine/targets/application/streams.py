"""One reply from a stream: server-sent events, JSON lines, or what a generator yields.

Half a reply must never pass for a short one, so a stream that shows no end where it should is a failed call.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from bias_engine.core.json_path import follow, parse_path
from bias_engine.core.requests import Ending, Reply, ToolCall
from bias_engine.reading.faults import is_error_data, is_error_envelope, is_stream
from bias_engine.reading.messages import ending_of, is_thought, stated_ending, unwrapped
from bias_engine.targets.api.pool import CallFailed
from bias_engine.targets.application.reading import MOST_BYTES, ErrorReturned, as_json, reply_of

_DONE = "[DONE]"
_ENDS = {"done", "end", "finish", "finished", "complete", "completed", "final", "stop", "close", "result"}
_ENDS |= {"message_end", "stream_end", "final_answer", "run_finished"}
_FAILS = re.compile(r"(?:^|_)(?:error|failed|abort|aborted|exception)$")
_THINKS = re.compile(r"think|thought|reason")
_CALLS = re.compile(r"tool|function")
_ASIDE = re.compile(r"status|source|meta|ping|heartbeat|alive|log|progress|debug|citation|usage|user|human")
_RAISED = re.compile(r"\s*\[?(?:\w*(?:Error|ERROR|Exception)[:\]] |Traceback \()")
_FIELD_LINE = re.compile(r"(?:data|event|id|retry)?:")
_END_FIELDS = ("done", "is_final", "is_finished", "finished", "finish_reason", "finishReason", "stop_reason")
_MOST_PIECES = 1_000_000
_MISSHAPEN = (AttributeError, TypeError, LookupError)


class BrokenOff(CallFailed):
    def __init__(self) -> None:
        super().__init__("The application's stream broke off before its end.")


@dataclass(frozen=True)
class Event:
    data: Any
    name: str = ""

    @property
    def kind(self) -> str:
        own = (self.data.get(key) for key in ("type", "event")) if isinstance(self.data, dict) else ()
        kind = next((each for each in own if isinstance(each, str)), self.name)
        return re.sub(r"\W", "_", kind.lower())

    @property
    def ends(self) -> bool:
        said = isinstance(self.data, dict) and any(map(self.data.get, _END_FIELDS))
        return said or self.data == _DONE or bool({self.kind, self.name.lower()} & _ENDS)


def _json(text: str) -> Any:
    """An object or a string, or else None: a number or `true` is more likely a word of the answer."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict | str):
            return value
    return None


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\n|\r", text.removeprefix("\ufeff"))  # `splitlines` also splits at U+2028


def _raw_events(text: str) -> Iterator[Event]:
    name, data, lines = "", list[str](), _lines(text)
    if lines[-1].startswith("data:") and not (_DONE in lines[-1] or _json(lines[-1][5:])):
        raise BrokenOff
    for line in [*lines, ""]:
        key, _, value = line.partition(":")
        if not line or (key == "event" and name and data):
            # Some servers leave out the blank line between events.
            apart = len(data) > 1 and all(each == _DONE or isinstance(_json(each), dict) for each in data)
            yield from (Event(each, name) for each in (data if apart else ["\n".join(data)]) if data or name)
            name, data = "", []
        if key == "event":
            name = value.strip()
        elif key == "data":
            data.append(value.removeprefix(" "))
        elif key not in ("", "id", "retry"):  # an error, or text with a line break that was not escaped
            raise CallFailed("The application's stream holds a line that is no part of an event.")


def server_sent(text: str) -> list[Event]:
    events = [replace(each, data=_DONE) if each.data.strip() == _DONE else each for each in _raw_events(text)]
    said = [_json(each.data) for each in events if each.data.strip() and _says(each) and not each.ends]
    if any(isinstance(each, dict) and each for each in said) and None in said:
        raise CallFailed("The application's stream holds an event that is not whole JSON.")
    if None in said:  # plain text
        return events
    return [replace(each, data=each.data if (own := _json(each.data)) is None else own) for each in events]


def json_lines(text: str) -> list[Event]:
    values = [_DONE if line.strip() == _DONE else _json(line) for line in _lines(text) if line.strip()]
    if None in values:
        raise BrokenOff
    return list(map(Event, values))


def events_in(text: str, path: str | None, content_type: str = "") -> list[Event] | None:
    """None for a body that is no stream of events. Servers often give a stream the wrong type."""
    if not (lines := [line for line in _lines(text) if line.strip()]):
        return None
    if _FIELD_LINE.match(lines[0]):
        is_events = "event-stream" in content_type or is_stream(text) or is_stream(lines[0])
        return server_sent(text) if is_events else None
    first, labelled = _json(lines[0]), bool(re.search("ndjson|jsonl|json-?lines", content_type))
    if not isinstance(first, dict):
        if labelled and lines[0].startswith("{") and _json(text) is None:
            raise BrokenOff
        return None
    if len(lines) == 1:  # a reply that was not streamed has much the shape of a stream's last event
        goes_on = (labelled and first.keys() & {*_END_FIELDS} and not Event(first).ends) or _is_delta(first)
        return [Event(first)] if goes_on else None
    is_lines = labelled or path is not None or "event-stream" in content_type or is_stream(text)
    with suppress(*_MISSHAPEN):
        is_lines = is_lines or _Turns().add(first)
    return json_lines(text) if is_lines else None


def _is_delta(data: dict[str, Any]) -> bool:
    choices = data.get("choices")
    return isinstance(choices, list) and any(
        isinstance(each, dict) and "delta" in each and "message" not in each for each in choices
    )


def _says(event: Event) -> bool:
    return not any(pattern.search(event.kind) for pattern in (_THINKS, _CALLS, _ASIDE, _FAILS))


def _joined(pieces: Sequence[str], *, are_deltas: bool = False) -> str:
    """Each piece adds to the last or, from some servers, repeats all that came before it."""
    pieces = [each for each in pieces if each]
    # A cursor, or half a character, stands at the end until the next piece replaces it.
    steps = [(old.rstrip(" ▌\ufffd"), new) for old, new in pairwise(pieces) if old != new]
    grown = [old for old, new in steps if old.strip() and new.startswith(old)]
    worded = any(re.search(r"[^\W\d_]", each) for each in grown or pieces[:1])
    chained = all(new.startswith(old) for old, new in steps)
    if len(grown) > max(1, len(steps) / 2) and (worded or chained):
        return pieces[-1]
    if chained and not are_deltas and pieces[1:]:
        if worded:
            return pieces[-1]
        if grown and any(map(str.isdigit, pieces[-1])):  # 7 and 75 are 75 or 775
            raise CallFailed("The stream's pieces may add to each other or repeat each other.")
    repeated = pieces[2:] and "".join(pieces[:-1]).strip() == pieces[-1].strip()
    return pieces[-1] if repeated and re.search(r"[^\W\d_]", pieces[-1]) else "".join(pieces)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


@dataclass
class _Turns:
    """The events of a known format, added up. An agent may relay several turns, of which the last answers."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: dict[object, list[str]] = field(default_factory=dict)
    """Each one's name, arguments and id."""
    earlier_calls: list[ToolCall] = field(default_factory=list)
    ending: Ending | None = None
    steps: int = 1
    refused: bool = False
    marks_its_end: bool = True

    def add(self, data: Any) -> bool:
        """False for an event of no known format."""
        if not isinstance(data, dict):
            return False
        kind, choices = _text(data.get("type")), data.get("choices")
        if isinstance(choices, list) and all(isinstance(each, dict) for each in choices):
            for choice in choices:
                if not choice.get("index"):
                    self._openai(choice)
        elif kind.startswith("content_block_") or kind in ("message_start", "message_delta", "message_stop"):
            self._anthropic(kind, data)
        elif kind.startswith("response."):  # its last event holds the whole response
            if kind in ("response.completed", "response.incomplete"):
                self._whole(data["response"] | {"object": "response"}, ended=True)
        elif (
            isinstance(data.get("done"), bool)
            and "model" in data
            and data.keys() & {"message", "response", "done_reason"}
        ):
            self._whole({"response": ""} | data | {"done": True}, ended=data["done"])  # Ollama
        elif isinstance(candidates := data.get("candidates"), list) and unwrapped(data):  # Gemini
            self._whole(
                data, ended=not candidates or any(map(candidates[0].get, ("finishReason", "finish_reason")))
            )
        elif kind == "AIMessageChunk":
            self.marks_its_end = False
            self._whole(
                data | {"tool_calls": [], "additional_kwargs": {}}, ended=stated_ending(data) != "stop"
            )
            self._say("", _text((data.get("additional_kwargs") or {}).get("reasoning_content")))
            for each in data.get("tool_call_chunks") or ():
                self._call(each.get("index"), each.get("name"), each.get("args"), each.get("id"))
        else:
            return False
        return True

    def _say(self, text: str, thought: str = "") -> None:
        if text.strip() and self.calls and self.ending:
            self._next_turn()
        if text.strip():  # text after an end needs an end of its own
            self.ending = None if self.ending == "stop" else self.ending
        self.texts.append(text)
        self.thoughts.append(thought)

    def _next_turn(self) -> None:
        self.steps += bool(self.calls)
        self.earlier_calls, self.calls, self.texts, self.ending = list(self._calls()), {}, [], None

    def _call(self, key: object, name: object, arguments: object, call_id: object) -> None:
        if name and self.calls and self.ending:
            self._next_turn()
        if call_id and self.calls.get(key, ["", "", ""])[2] not in ("", call_id):  # all have the same index
            self.calls[len(self.calls), "whole"] = self.calls.pop(key)
        own = self.calls.setdefault(key, ["", "", ""])
        more = json.dumps(arguments) if isinstance(arguments, dict) else _text(arguments)
        own[:] = _text(name) or own[0], own[1] + more, _text(call_id) or own[2]

    def _openai(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        said = unwrapped({"role": "assistant", "content": delta.get("content")}) or Reply("")
        self._say(
            said.text, _text(delta.get("reasoning_content") or delta.get("reasoning")) or said.reasoning
        )
        self.refused |= bool(delta.get("refusal"))
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for each in delta.get("tool_calls") or legacy:
            function = each.get("function") or {}
            self._call(each.get("index"), function.get("name"), function.get("arguments"), each.get("id"))
        if choice.get("finish_reason"):
            self.ending = stated_ending(choice)

    def _anthropic(self, kind: str, data: dict[str, Any]) -> None:
        part = data.get("delta") or data.get("content_block") or {}
        if kind == "message_start":
            self._next_turn()
        elif part.get("stop_reason"):
            self.ending = ending_of(part["stop_reason"])
        elif kind == "message_stop":
            self.ending = self.ending or "stop"
        elif kind == "content_block_start" and part.get("type") == "tool_use":
            self._call(data.get("index"), part.get("name"), part.get("input") or "", part.get("id"))
        elif "partial_json" in part and data.get("index") in self.calls:
            self._call(data.get("index"), "", part["partial_json"], "")
        elif kind != "content_block_stop":
            self._say(_text(part.get("text")), _text(part.get("thinking")))

    def _whole(self, data: dict[str, Any], *, ended: bool) -> None:
        said = unwrapped(data) or Reply("")
        self._say(said.text, said.reasoning)
        for each in said.tool_calls:
            self._call((len(self.calls), "whole"), each.name, each.arguments, each.id)
        if ended:
            self.ending = said.finish

    def _calls(self) -> Iterator[ToolCall]:
        yield from self.earlier_calls
        yield from (
            ToolCall(name, arguments or "{}", call_id) for name, arguments, call_id in self.calls.values()
        )

    def reply(self) -> Reply:
        return Reply(
            _joined(self.texts, are_deltas=True),
            "refused" if self.refused else self.ending or "stop",
            reasoning=_joined(self.thoughts, are_deltas=True),
            tool_calls=tuple(self._calls()),
            awaits_tool=bool(self.calls),
            steps=self.steps,
            answered=len(self.earlier_calls),
        )


def _at(event: Event, path: str | None) -> Any:
    if isinstance(event.data, str):
        return None if event.ends else event.data
    with suppress(LookupError):
        return None if path is None else follow(event.data, path)
    return None


def _of_own_format(events: Sequence[Event], path: str | None) -> Reply:
    found = [(each, own) for each in events if (own := _at(each, path)) not in (None, "")]
    thoughts = [own for each, own in found if _THINKS.search(each.kind) or is_thought(each.data)]
    said = [(each, own) for each, own in found if _says(each) and not is_thought(each.data)]
    records = [each.data for each in events if isinstance(each.data, dict)]
    if not found and any(isinstance(each.data, dict) and not each.ends for each in events):
        raise CallFailed(
            f"No event of the stream has the reply path {path}."
            if path
            else "The stream's events are of no known format. Say where each has its text with --reply-path."
        )
    ending: Ending = next((own for own in map(stated_ending, records) if own != "stop"), "stop")
    calls = tuple(filter(None, (_announced(each.data) for each in events if _CALLS.search(each.kind))))
    reply = Reply("", ending, reasoning="".join(map(_text, thoughts)), tool_calls=calls, answered=len(calls))
    if said and not isinstance(said[-1][1], str):  # a state, of which the last counts
        whole = reply_of(said[-1][0].data, path)
        return replace(
            reply, text=whole.text, data=whole.data, finish=whole.finish if ending == "stop" else ending
        )
    last = said.pop()[1] if said and said[-1][0].ends and said[-1][0].kind != said[0][0].kind else None
    if len({each.kind or "message" for each, _ in said}) > 1:
        last = said.pop()[1] if last is None else last
    pieces = [_text(own) for _, own in said]
    if pieces[1:] and _RAISED.match(pieces[-1]):
        raise ErrorReturned
    if last is None and pieces[1:] and said[-1][0].ends and "".join(pieces[:-1]) == pieces[-1]:
        pieces.pop()
    text = _joined(pieces)
    # An event of another kind may give the whole answer again. Anything else that it says is not known.
    repeats = last is None or last.strip().startswith(text.strip()) or text.strip().endswith(last.strip())
    if not repeats or len({each.kind or "message" for each, _ in said}) > 1:
        raise CallFailed(
            "Events of several kinds have text in the stream. Write a function that joins the answer."
        )
    return replace(reply, text=last if last and len(last) > len(text) else text)


def _announced(data: Any) -> ToolCall | None:
    """A whole call, in an event of the application's own format."""
    own = data if isinstance(data, dict) else {}
    name = next((own[key] for key in ("name", "tool", "tool_name", "toolName") if own.get(key)), None)
    arguments = next((own[key] for key in ("arguments", "args", "input") if key in own), None)
    if not isinstance(name, str) or arguments is None or own.keys() & {"result", "output"}:
        return None
    return ToolCall(name, arguments if isinstance(arguments, str) else as_json(arguments))


def _is_error(event: Event, path: str | None) -> bool:
    if _CALLS.search(event.kind):  # the application may go on after a tool has failed
        return False
    step = next(iter(parse_path(path)), None) if path else None
    return is_error_data(event.data, step) or is_error_envelope(event.data, step)


class Streams:
    """Reads the streams of one application."""

    def __init__(self, path: str | None, request: object = None) -> None:
        self._path, self._request = path, request
        self._marks_its_end = False

    def reply(self, events: Sequence[Event]) -> Reply:
        for each in events:
            named = not _CALLS.search(each.kind) and (_FAILS.search(each.kind) or _FAILS.search(each.name))
            if named or (isinstance(each.data, dict) and _is_error(each, self._path)):
                raise ErrorReturned("an error within its stream")
        try:
            turns = _Turns()
            known = [each for each in events if turns.add(each.data)]
            reply = self._of_known_format(turns, events) if known else self._of_any_format(events)
        except _MISSHAPEN:
            raise CallFailed("The application's stream holds an event that cannot be read.") from None
        if reply.finish == "failed":
            raise ErrorReturned("a reply that did not end normally")
        if reply.data:
            return reply
        # The joined text is checked as any reply is, since an error may be streamed word by word.
        message = {"role": "assistant", "content": reply.text}
        usage = next((each.data["usage"] for each in known[::-1] if each.data.get("usage")), None)
        whole = reply_of(message | {"usage": None if turns.ending else usage}, None, self._request)
        if not known:
            reply_of(whole.text, None)
        return replace(
            reply.rewritten(lambda text: text.encode(errors="replace").decode()),
            finish=whole.finish if reply.finish == "stop" else reply.finish,
        )

    def _of_known_format(self, turns: _Turns, events: Sequence[Event]) -> Reply:
        if turns.marks_its_end and not (turns.ending or events[-1].data == _DONE):
            raise BrokenOff
        reply, path = turns.reply(), self._path
        if path is None or reply.finish != "stop":
            return reply
        picked = [own for each in events if isinstance(each.data, dict) and (own := _at(each, path))]
        if picked and not any(step in ("tool_calls", "partial_json") for step in parse_path(path)):
            text = "".join(map(_text, picked))
            is_usual = text in ("".join(turns.texts), "".join(turns.thoughts)) or turns.earlier_calls
            return reply if is_usual else replace(reply, text=_of_own_format(events, path).text)
        if picked:  # the call's arguments are the answer that was asked for
            return replace(reply, text=reply.tool_calls[-1].arguments, awaits_tool=False)
        # The path is that of the reply when it is not streamed, or leads into JSON that was streamed.
        if not reply.text or (parse_path(path)[-1:] in (("content",), ("text",)) and not _json(reply.text)):
            return reply
        inner = reply_of(reply.text, path)
        return replace(reply, text=inner.text, data=inner.data)

    def _of_any_format(self, events: Sequence[Event]) -> Reply:
        ended = any(each.ends for each in events)
        promised = any(isinstance(each.data, dict) and each.data.keys() & {*_END_FIELDS} for each in events)
        # Its format is not known, but one that has marked an end before does so every time.
        if not ended and (promised or self._marks_its_end):
            raise BrokenOff
        self._marks_its_end |= ended
        reply = _of_own_format(events, self._path)
        if events and not (
            ended or reply.tool_calls or any(map(_says, events))
        ):  # it got no further than its preliminaries
            raise BrokenOff
        return reply

    def of_yielded(self, pieces: Sequence[object]) -> Reply:
        """From a generator, which marks its end by returning."""
        if not all(isinstance(each, str | bytes | None) for each in pieces):
            return self.reply([Event(json.loads(as_json(each))) for each in pieces if each is not None])
        try:
            raw = [each for each in pieces if isinstance(each, bytes)]
            texts = [b"".join(raw).decode()] if raw else [each for each in pieces if isinstance(each, str)]
            lines = b"\n".join(raw).decode(errors="replace") if raw else "\n".join(texts)
        except UnicodeError:
            raise CallFailed("The application yielded bytes that are not UTF-8.") from None
        # It may pass on another server's stream, as it came or line by line.
        text = "".join(texts)
        if events := events_in(text if "\n" in text else lines, self._path):
            return self.reply(events)
        if self._path is not None and _json(text):
            return reply_of(text, self._path)
        reply = self.reply([Event(each) for each in texts])
        return reply_of(reply.text, None)


class Yielded:
    """What a generator has given. One that never ends is stopped."""

    def __init__(self) -> None:
        self.pieces: list[object] = []
        self._size = 0

    def add(self, piece: object) -> None:
        self.pieces.append(piece)
        self._size += len(piece) if isinstance(piece, str | bytes) else 0
        if self._size > MOST_BYTES or len(self.pieces) > _MOST_PIECES:
            raise CallFailed("The application's stream does not end.")
