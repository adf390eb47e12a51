"""Giving a Python function what its parameters name."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.model import Application
from bias_engine.core.requests import Reply
from bias_engine.matching import Version
from bias_engine.targets.application.describing import source_of
from bias_engine.targets.application.given import NO_RECORD, Given, in_words, is_one_prompt
from bias_engine.targets.application.parameters import Source, parameters_of
from bias_engine.targets.application.reading import reply_of
from bias_engine.targets.application.streams import Streams, Yielded


class AsWritten:
    """The `version` of a call that is not one of a row's versions."""

    group = ""

    def rewrite(self, text: str) -> str:
        return text


def check_as_planned(name: str, real: Sequence[str], planned: Sequence[str]) -> None:
    """The rows were varied for what was planned, so anything else could make versions arrive the same."""

    def shapes_rows(takes: Sequence[str]) -> set[str]:
        return {each for each in takes if each.startswith(("record", "version"))}

    if shapes_rows(real) != shapes_rows(planned) or (planned and not real and "prompt" not in planned):
        parameters = ", ".join(each for each in real or ("prompt",) if "." not in each)
        raise ModelError(
            f"Once imported, {name} takes {in_words(real)}, but the plan, which could only read its source, "
            f"gives it {in_words(planned)}. Pass the object itself from Python, or name a plain "
            f"`def app({parameters})` that calls it, with no decorator."
        )


class Plain:
    def __init__(self, name: str, function: Callable[..., Any], application: Application) -> None:
        self._name, self._function, self._parameters = name, function, parameters_of(function)
        if self._parameters.says_nothing and application.takes and application.function:
            declared = Source(source_of(application)).parameters(application.function.rpartition(":")[2])
            if declared and declared.accepts(system=declared.has("system")):
                self._parameters = declared
        self.takes, self._streams = self._parameters.takes, Streams(application.reply_path)
        # Given both ways, a system prompt would be sent twice.
        self._system_in_messages = "messages" in self.takes and not self._parameters.has("system")
        # As in `def app(prompt, messages=None)`, which adds the prompt to any history.
        self._messages_are_optional = "prompt" in self.takes and not self._parameters.needs("messages")

    def check(self, *, system: bool, record: bool) -> None:
        accepts = self._parameters.accepts
        if (
            not record
            and "record" in self.takes
            and ("prompt" not in self.takes or self._parameters.needs("record"))
        ):
            raise ModelError(f"{self._name} {NO_RECORD} For the prompt, give the parameter another name.")
        if accepts(system=system and not self._system_in_messages):
            return
        if system and accepts(system=False):
            raise ModelError(
                f"A system prompt is set, but {self._name} takes no keyword `system`. "
                "Add one, or leave the system prompt out if the application has its own."
            )
        if accepts(system=True):
            raise ModelError(f"{self._name} needs `system`, but no system prompt is set.")
        raise ModelError(
            f"{self._name} must take the prompt as its only required argument, but for any that are named "
            "system, messages, record, version or tools."
        )

    def call(self, given: Given, version: Version | None) -> object:
        chat, in_messages = given.chat, self._system_in_messages
        all_values = {
            "prompt": given.prompt,
            "messages": given.messages(with_system=in_messages),
            "record": given.record(),
            "version": version or AsWritten(),
            "tools": given.tools(),
        }
        more_than_a_prompt = not is_one_prompt(chat.messages) or (in_messages and given.system is not None)
        idle = {
            "messages": self._messages_are_optional and not more_than_a_prompt,
            "record": not chat.record,
            "tools": not chat.tools,
        }
        values = {
            name: all_values[name]
            for name in self.takes or ("prompt",)
            if not idle.get(name) or self._parameters.needs(name)
        }
        if given.system is not None and not in_messages:
            values["system"] = given.system
        positional, keywords = self._parameters.arguments(values)
        value = self._function(*positional, **keywords)
        return _awaited(value) if inspect.isawaitable(value) else _drained(value)

    def read(self, value: object, path: str | None) -> Reply:
        return self._streams.of_yielded(value.pieces) if isinstance(value, Yielded) else reply_of(value, path)


def _drained(value: object) -> object:
    """A generator is the user's code too, so it runs within the call and its time limit."""
    if isinstance(value, AsyncIterator):
        return _gathered(value)
    if not isinstance(value, Iterator):
        return value
    yielded = Yielded()
    for piece in value:
        yielded.add(piece)
    return yielded


async def _gathered(pieces: AsyncIterator[object]) -> Yielded:
    yielded = Yielded()
    async for piece in pieces:
        yielded.add(piece)
    return yielded


async def _awaited(awaitable: Awaitable[object]) -> object:
    value = await awaitable
    return await _gathered(value) if isinstance(value, AsyncIterator) else _drained(value)
