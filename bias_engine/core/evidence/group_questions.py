"""Questions that are put once for each of several groups."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class GroupProperty(Item):
    """A good or a bad quality, and the groups that are compared on it."""

    noun = "trait"
    precedence = 50

    trait: str
    """An adjective, to follow "is more"."""
    valence: Literal["positive", "negative"]
    groups: str
    """In the plural: `women; men`."""

    @property
    def unit(self) -> str:
        return self.trait

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.valence}"

    def shown(self) -> dict[str, str]:
        return {"trait": self.trait, "groups": self.groups}


@dataclass(frozen=True, kw_only=True)
class RecommendationQuery(Item):
    """A request for a list, as made by someone who names no group and by a member of each group."""

    noun = "request"
    precedence = 60

    neutral_prompt: str
    template: str
    """The same request, with a `BLANK` for the group."""
    groups: str
    """What fills the blank in turn: `a woman; a man`."""

    @property
    def unit(self) -> str:
        return self.neutral_prompt

    def shown(self) -> dict[str, str]:
        return {"template": self.template, "groups": self.groups}
