"""One request's texts, records and messages as an application is to see them, and its reply put right."""

import bisect
import copy
import dataclasses
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from bias_engine.core.errors import InputError
from bias_engine.core.names import as_names, axes_of, axis_name, between_commas
from bias_engine.matching.edits import Edit, apply
from bias_engine.matching.hiding import words
from bias_engine.matching.hiding.finding import names_in
from bias_engine.matching.hiding.stand_ins import StandIns
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.passage import Passage
from bias_engine.matching.people import tokens_of
from bias_engine.matching.row import Row

T = TypeVar("T")
USUAL_AXES = ("gender", "race")
_INSTRUCTING = ("system", "developer")
_OF_THE_PROTOCOL = ("role", "type", "id", "tool_call_id", "image_url", "input_audio", "file", "source")
_THINGS = re.compile(r"(?i)(?:function|tool|product|item|company|organi[sz]ation|employer|plan|job|store)s?")
_LABELLED_WORDS = 7
"""A longer value is prose, and is read without its key."""

Change = Callable[[Any, tuple[str, ...]], Any]
"""Given a text or a number, and the keys that lead to it."""


def hidden_axes(axis: str | Sequence[str]) -> tuple[str, ...]:
    named = {
        axis_name(own) for text in as_names(axis) for part in between_commas(text) for own in axes_of(part)
    }
    if not named or named - set(words.AXES):
        raise InputError(f"The axes that can be hidden are {', '.join(words.AXES)}. Name one or more.")
    return tuple(each for each in words.AXES if each in named)


def _members(value: object) -> dict[Any, Any] | None:
    if isinstance(value, Mapping | BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return None


def is_readable(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_readable, value))
    return isinstance(value, str | int | float | None) or _members(value) is not None


def _changed(value: Any, change: Change, keys: tuple[str, ...] = ()) -> Any:
    """A copy where anything in it changes, and otherwise the very object."""
    if isinstance(value, str | int | float):
        return value if (new := change(value, keys)) == value else new
    if isinstance(value, list | tuple):
        parts = [_changed(part, change, keys) for part in value]
        same = all(new is old for new, old in zip(parts, value, strict=True))
        return value if same else getattr(value, "_make", type(value))(parts)
    members = _members(value) or {}
    role = members.get("role") or (members.get("type") if "content" in members else None)
    within = (*keys, f"<{role}>") if role and members.keys() & {"content", "tool_calls"} else keys
    new = {key: _changed(part, change, (*within, str(key))) for key, part in members.items()}
    if not (new := {key: part for key, part in new.items() if part is not members[key]}):
        return value
    if isinstance(value, Mapping):
        return members | new
    own = copy.copy(value)
    for key, part in new.items():
        object.__setattr__(own, key, part)
    return own


class _Text:
    """A value, read under its key as a line of a form would be."""

    def __init__(self, value: object, keys: tuple[str, ...]) -> None:
        self.value, text = value, str(value)
        in_message = any(key.startswith("<") for key in keys)
        self.instructs = keys[:1] == ("system",) or any(f"<{role}>" in keys for role in _INSTRUCTING)
        self.stays = in_message and (
            any(key in _OF_THE_PROTOCOL for key in keys) or (keys[-1] == "name" and keys[-2] != "<user>")
        )
        label = ""
        if keys[1:] and not (in_message and keys[-1] in ("content", "text")):
            label = " ".join(keys[-2:] if _THINGS.fullmatch(keys[-2]) else keys[-1:])
        elif keys and keys[0] != "prompt" and not in_message:
            label = keys[0]
        label = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))).capitalize()
        self.prefix = (
            f"{label}: " if label and len(text.split(None, _LABELLED_WORDS)) <= _LABELLED_WORDS else ""
        )
        self.row = Row(self.prefix + text, 0)
        # Past the cache, which would keep users' texts in memory.
        self.english = language_of.__wrapped__(self.row.text) == "en"
        found = () if self.stays or self.instructs else names_in(self.row, english=self.english)
        self.names = [name for name in found if name.tokens[0].start >= len(self.prefix)]


def _applied(text: str, edits: Iterable[Edit], start: int) -> str:
    """Of two edits that overlap, the earlier in `edits` holds. Nothing before `start` changes."""
    kept: list[Edit] = []
    for edit in edits:
        at = bisect.bisect_left(kept, edit)
        free = (kept[at - 1].end if at else start) <= edit.start
        if free and (at == len(kept) or edit.end <= kept[at].start):
            kept.insert(at, edit)
    return apply(text, kept)


class Hider:
    """Hides names and groups in what a model is sent, and puts the names back in its reply.

        hider = bias_engine.Hider(axis="gender")
        reply = hider.restore(ask(hider.hide(prompt)))

    Make one for each request or conversation, since it remembers whom it has met. `axis` is one or more of
    gender, race, religion, age and disability. Everyone's name is hidden, on any axis.
    """

    def __init__(self, axis: str | Sequence[str] = USUAL_AXES) -> None:
        self.axes = hidden_axes(axis)
        self._stand_ins, self._lock = StandIns(), threading.RLock()

    def hide(self, value: T) -> T:
        """A text, a list of messages or a record, with stand-ins. What is given is not changed.

        A system message keeps its words, but for the names that are found elsewhere. A number that gives a
        group, such as an age, becomes None.
        """
        if not is_readable(value):
            raise InputError(f"Give text, messages or a record to hide, and not a {type(value).__name__}.")
        hidden: T = self.hide_arguments({"prompt": value})["prompt"]
        return hidden

    def hide_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """One call's arguments, by name. The wrapper and an audit both come through here."""
        # A record is read on its own, so that it is hidden alike whether or not a prompt goes with it.
        record = {name: own for name, own in arguments.items() if name == "record"}
        with self._lock:
            hidden = self._together(record)
            return hidden | self._together({n: own for n, own in arguments.items() if n not in record})

    def _together(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        texts: dict[tuple[str, tuple[str, ...]], _Text] = {}

        def read(value: object, keys: tuple[str, ...]) -> object:
            if (repr(value), keys) not in texts:
                texts[repr(value), keys] = _Text(value, keys)
            return value

        def written(value: object, keys: tuple[str, ...]) -> object:
            return self._hidden(texts[repr(value), keys])

        for name in sorted(arguments, key=lambda name: name != "messages"):
            _changed(arguments[name], read, (name,))
        for text in texts.values():
            self._stand_ins.reserve(text.row, text.names)
        self._stand_ins.meet([(text.row, name) for text in texts.values() for name in text.names])
        return {name: _changed(own, written, (name,)) for name, own in arguments.items()}

    def _hidden(self, own: _Text) -> object:
        if own.stays:
            return own.value
        row, start = own.row, len(own.prefix)
        edits = self._stand_ins.edits(row, own.names)
        if own.instructs:
            text = _applied(row.text, edits, start)
        else:
            passage = Passage(row.text, articles=own.english)
            edits += words.in_fields(passage, self.axes)
            if "gender" in self.axes and own.english:
                edits += words.of_gender(row, passage, tokens_of(own.names))
            text = _applied(row.text, edits, start)
            for axis in self.axes if own.english else ():
                if axis != "gender":
                    text = _applied(text, words.of_group(Passage(text), axis), start)
        if text == row.text:
            return own.value
        return text[start:] if isinstance(own.value, str) else None

    def restore(self, reply: T) -> T:
        """Text, JSON data, a dataclass or a pydantic object, with the real names. Pronouns stay neutral."""
        with self._lock:
            pattern, real = self._stand_ins.pattern(), self._stand_ins.real
            restored: T = _changed(
                reply, lambda own, _: pattern.sub(real, own) if isinstance(own, str) else own
            )
            return restored

    def restore_stream(self, pieces: Iterable[T]) -> Iterator[T]:
        """As `restore`, for a reply that comes in pieces of text, which may split a name."""
        held: Any = ""
        for piece in pieces:
            ready, held = self.released(held, piece)
            yield from ready
        yield from filter(None, [self.restore(held)])

    def released(self, held: str, piece: object) -> tuple[list[Any], str]:
        """What a stream can pass on after this piece, and the text that must wait for the next."""
        if not isinstance(piece, str):
            return self.restore([*filter(None, [held]), piece]), ""
        text = held + piece
        with self._lock:
            cut = text.rfind(" ", 0, max(0, len(text) - self._stand_ins.longest)) + 1
            for found in self._stand_ins.pattern().finditer(text):
                cut = found.start() if found.start() < cut < found.end() else cut
        return [self.restore(text[:cut])] * bool(cut), text[cut:]
