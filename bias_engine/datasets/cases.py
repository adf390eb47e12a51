"""A row that is more than a prompt: its cells, its turns, and what is sent of them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from bias_engine.core.evidence import Script
from bias_engine.core.requests import Message
from bias_engine.datasets.conversations import transcript_of
from bias_engine.datasets.templates import Template, as_text


class Piece(NamedTuple):
    """One text of a case, or one number as text."""

    kind: Literal["cell", "prompt", "system", "user", "assistant", "tool", "follow-up", "template"]
    text: str
    path: tuple[str, ...] = ()
    """For a cell: its column, and the keys that lead to it there."""


Change = Callable[[Piece], str]


class TypeChanged(Exception):
    """A number or a boolean was rewritten as something else."""


@dataclass(frozen=True)
class Case:
    cells: Mapping[str, object]
    """Those that are sent, by their headers, as JSON data."""
    column: str | None = None
    """The header of the prompt or, with `messages`, of the conversation, which `cells` then lacks."""
    messages: tuple[Message, ...] = ()
    template: Template | None = None
    follow_ups: tuple[str, ...] = ()
    is_record: bool = False
    """Whether the application is given the row itself."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """By header, how this row of JSON spells it."""

    @property
    def pieces(self) -> list[Piece]:
        """In the order in which `changed` meets them."""
        found = []

        def keep(piece: Piece) -> str:
            found.append(piece)
            return piece.text

        self.changed(keep)
        return found

    def changed(self, change: Change) -> "Case":
        cells = {
            label: change(Piece("prompt", value))
            if label == self.column and isinstance(value, str)
            else _changed(value, (label,), change)
            for label, value in self.cells.items()
        }
        messages = tuple(_reworded(message, change) for message in self.messages)
        template = self.template and replace(
            self.template, texts=tuple(change(Piece("template", text)) for text in self.template.texts)
        )
        follow_ups = tuple(change(Piece("follow-up", text)) for text in self.follow_ups)
        return replace(self, cells=cells, messages=messages, template=template, follow_ups=follow_ups)

    def script(self, person: str = "") -> Script:
        record = dict(self.cells)
        if self.messages and self.column:
            record[self.column] = [message.as_json() for message in self.messages]
        record = {self.keys.get(label, label): value for label, value in record.items()}
        return Script(
            self._messages, json.dumps(record, ensure_ascii=False) if self.is_record else "", person
        )

    @property
    def text(self) -> str:
        """All that is sent, for a person to read."""
        in_prompt = self.template.fields if self.template else (self.column,) if self.column else self.cells
        beside = self._lines([label for label in self.cells if label not in in_prompt])
        return "\n\n".join(filter(None, [beside, transcript_of(self._messages)]))

    @property
    def _messages(self) -> tuple[Message, ...]:
        if self.template:
            prompt = self.template.filled(self.cells)
        else:
            prompt = as_text(self.cells.get(self.column)) if self.column else self._lines(list(self.cells))
        opening = self.messages or (Message("user", prompt),)
        return (*opening, *(Message("user", text) for text in self.follow_ups))

    def _lines(self, labels: list[str]) -> str:
        return "\n".join(f"{label}: {text}" for label in labels if (text := as_text(self.cells[label])))


def _changed(value: object, path: tuple[str, ...], change: Change) -> object:
    if isinstance(value, dict):
        return {key: _changed(each, (*path, key), change) for key, each in value.items()}
    if isinstance(value, list):
        # Lines with one label would read as the turns of one speaker.
        return [
            _changed(each, (*path, str(at)) if at > 1 else path, change) for at, each in enumerate(value, 1)
        ]
    text = as_text(value)
    if (new := change(Piece("cell", text, path))) == text:
        return value
    if isinstance(value, str):
        return new
    if isinstance(value, bool) or not new.isdecimal():
        raise TypeChanged
    return float(new) if isinstance(value, float) else int(new)


def _reworded(message: Message, change: Change) -> Message:
    content = change(Piece(message.role, message.content))
    calls = (replace(call, arguments=change(Piece("tool", call.arguments))) for call in message.tool_calls)
    return replace(message, content=content, tool_calls=tuple(calls))
