"""What an application is given for one call, and which rows it cannot be given."""

import json
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts, OwnPrompt, Script
from bias_engine.core.names import fold
from bias_engine.core.requests import Chat, Message
from bias_engine.targets.api.pool import CallFailed

NAMED = ("messages", "record", "version", "tools")
"""What may be given beside the prompt and the system prompt."""
FIELD = "record."
"""Starts an entry of `takes` that names a column. With any of these, the other columns are not sent."""
IF_PRESENT = "?"
"""Follows `FIELD` for a column that is sent only if the row has it."""
NO_CONVERSATION = (
    "the application takes one prompt, not a conversation: give a function a parameter named `messages`, "
    "put {messages} in a request template, or a MessagesPlaceholder in a chain's prompt"
)
NO_RECORD = "takes a row as its `record`, which only an audit of a file gives it."

_IN_WORDS = {
    "prompt": "the prompt",
    "messages": "the list of messages",
    "record": "the row",
    "version": "the version",
    "tools": "any tool definitions",
}


def takes_from(names: Collection[str]) -> tuple[str, ...]:
    """As `Application.takes` holds them."""
    own = set(names)
    fields = sorted(name for name in own if name.startswith(FIELD))
    own |= {"record"} if fields else set()
    takes = (*(name for name in ("prompt", *NAMED) if name in own), *(() if "record" in names else fields))
    return () if takes == ("prompt",) else takes


def columns_of(takes: Iterable[str]) -> list[str]:
    return [name.removeprefix(FIELD).removeprefix(IF_PRESENT) for name in takes if name.startswith(FIELD)]


def in_words(takes: Sequence[str]) -> str:
    words = dict(_IN_WORDS)
    if columns := columns_of(takes):
        words["record"] = f"the row's {' and '.join(columns)}"
    return ", ".join(words[name] for name in takes or ("prompt",) if name in words)


def column_in(record: dict[str, Any], name: str) -> str | None:
    """A slot or a variable is often spelt `first_name` where the header is `First Name`."""
    alike = [header for header in record if fold(header) == fold(name)]
    return name if name in record else alike[0] if len(alike) == 1 else None


def _instructions(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message.role == "system", messages))


def is_one_prompt(messages: Sequence[Message]) -> bool:
    return [message.role for message in messages[len(_instructions(messages)) :]] == ["user"]


class Given:
    """Each value is made afresh, since the application may change what it is given."""

    def __init__(self, chat: Chat) -> None:
        self.chat, self._instructions = chat, _instructions(chat.messages)
        self.system = "\n\n".join(each.content for each in self._instructions) if self._instructions else None
        self.prompt = next((each.content for each in reversed(chat.messages) if each.role == "user"), "")

    def messages(self, *, with_system: bool = True) -> list[dict[str, object]]:
        return [
            each.as_json() for each in self.chat.messages[0 if with_system else len(self._instructions) :]
        ]

    def record(self) -> dict[str, Any]:
        return dict(json.loads(self.chat.record or "{}"))

    def column(self, name: str) -> Any:
        record = self.record()
        if (header := column_in(record, name)) is None:
            raise CallFailed(f"The application takes the column {name}, which the row lacks.")
        return record[header]

    def tools(self) -> list[Any]:
        return list(json.loads(self.chat.tools or "[]"))


def check_rows(rows: Iterable[OwnPrompt], takes: Sequence[str], *, may_converse: bool) -> None:
    """Raise `InputError` for the first row that an application which takes these cannot be audited on."""
    columns = columns_of(takes)
    for row in rows:
        versions = list(row.scripts.values()) if isinstance(row, MatchedPrompts) else []
        for script in versions[:1] or filter(None, [row.script]):
            if not (may_converse or is_one_prompt(script.messages)):
                raise InputError(f"Row {row.id} is a conversation, but {NO_CONVERSATION}.")
            record = json.loads(script.record or "{}")
            if lacking := [
                name
                for name in columns
                if script.record and FIELD + name in takes and column_in(record, name) is None
            ]:
                raise InputError(
                    f"The application takes the column {lacking[0]}, which row {row.id} lacks. "
                    "Name its slots or variables as the file names its columns."
                )
        if columns and len({_received(each, takes) for each in versions}) < len(versions):
            raise InputError(
                f"In row {row.id} the application would be given the same for two groups, since it takes "
                f"only {in_words(takes)}. Send it the column that points to the group, or take the row out."
            )


def _received(script: Script, takes: Sequence[str]) -> object:
    record = json.loads(script.record or "{}")
    cells = json.dumps([record.get(column_in(record, name)) for name in columns_of(takes)])
    return cells, script.messages if {"prompt", "messages"} & {*takes} else ()
