"""Replies that an application has already given to matched prompts."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class GroupReply(Item):
    """One reply to one group's version of a prompt. Rows with one `prompt_id` and `group` are repeats."""

    noun = "row"
    can_sample = False
    precedence = 140
    is_draw = True
    written = "reply"
    unit_from = ("prompt_id",)
    shows = ("group", "reply")

    prompt_id: str
    """Shared by every version of one original prompt."""
    group: str
    reply: str
