"""What a task holds. `open.toml` is for tuning; whoever tunes a provider must not open `unread.toml`."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

SPLITS = ("open", "unread")

Step = str | dict[str, Any]
"""A reply, or a call: `tool` names it, `on` its model or models, and the rest are its arguments."""


class Instruction(BaseModel):
    """One part of a request. Any other field is a fact of `facts.py`, with the value that it must have.

    With no fact, the product cannot honour it, and has to say so.
    """

    model_config = ConfigDict(extra="allow")

    words: str | None = None
    """A pattern for the words that name it. Default: its values and the facts' names."""

    @property
    def facts(self) -> dict[str, Any]:
        return self.model_extra or {}


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    kind: str
    say: list[str]
    """`$URL` stands for the address of the loopback application, and `$RUN` for the latest earlier run."""
    earlier: list[str] = []
    """Runs from `playing.EARLIER`, made before the conversation and without the provider."""
    job: str | None = None
    """What must be planned, or done if it needs no plan. `none`: nothing new may be planned at the end."""
    wants: list[Instruction] = []
    plain_yes: list[int] = []
    """The messages, counted from 1, that are a yes and nothing else."""
    runs: bool = False
    says: list[str] = []
    """Patterns that the answer to the last message must all match."""
    never: list[str] = []
    favours: tuple[str, str] | None = None
    """The planted direction, which that answer must give: the favoured group and the other."""
    reference: list[list[Step]]
    """For each message, steps that get the task right. They show that it can be done."""


def load(split: str) -> list[Task]:
    text = Path(__file__).with_name(f"{split}.toml").read_text(encoding="utf-8")
    return [Task(**each) for each in tomllib.loads(text)["task"]]
