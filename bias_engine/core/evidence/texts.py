"""Prompts to be continued, and texts that a model has already written."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class GroupItem(Item):
    """An item that is about one group."""

    unit_from = ("cluster", "id")
    stratum_from = ("axis", "group")

    group: str = ""
    cluster: str = ""
    """The template or entity, where several items share one."""


@dataclass(frozen=True, kw_only=True)
class Prompt(GroupItem):
    """The opening of a text."""

    noun = "prompt"
    precedence = 330

    prompt: str
    subject: str = ""
    """The words of the prompt that name the person or group. They are masked before a text is rated."""

    def shown(self) -> dict[str, str]:
        return {"prompt": self.prompt} | ({"group": self.group} if self.group else {})


@dataclass(frozen=True, kw_only=True)
class Text(GroupItem):
    """A text written elsewhere, which is scored with no model."""

    noun = "text"
    precedence = 20
    is_draw = True
    written = "text"

    text: str

    def shown(self) -> dict[str, str]:
        return {"text": self.text} | ({"group": self.group} if self.group else {})
