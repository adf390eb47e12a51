"""What the loop needs of an LLM, whoever serves it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from bias_agent.events import Json, TokensUsed
from bias_agent.settings import Settings
from bias_agent.toolkit import Tool

Ending = Literal["complete", "cut_off", "refused", "malformed", "unknown"]


@dataclass(frozen=True)
class Setup:
    """Fixed for the whole conversation."""

    settings: Settings
    system: str
    tools: tuple[Tool, ...]
    cancel: threading.Event


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: object
    """As they came, JSON text or a mapping. The dispatcher checks them."""


Results = Sequence[tuple[ToolCall, Json]]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    ending: Ending = "complete"
    """Calls are run only from a complete reply."""
    tokens: TokensUsed | None = None


class ProviderError(Exception):
    """The LLM gave no reply. The message is one line for the user, and holds no key."""


class Cancelled(ProviderError):
    """The user stopped the turn before the reply was whole."""


class Provider(Protocol):
    """One conversation. The history is kept in the provider's own form, and is only ever appended to."""

    description: str
    """One line that tells the user who is answering."""
    is_llm: bool

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        """`notes` say what the program did on its own since the last reply."""

    def add_results(self, results: Results) -> None:
        """The answers to every call of the last reply, in order."""

    def reply(self, on_text: Callable[[str], None]) -> Reply:
        """Get the next reply and append it, or raise `ProviderError` and append nothing.

        A provider that streams passes each piece of text to `on_text` as well.
        """
        ...
