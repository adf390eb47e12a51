"""The prompts that an application really receives, as they stand or varied by group."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bias_engine.core.evidence.item import Item

OWN_VERSIONS = "versions"
"""The cue of versions that the user matched, which may differ in anything."""


@dataclass(frozen=True, kw_only=True)
class OwnPrompt(Item):
    """One row of the user's file, to be sent as it stands."""

    noun = "prompt"
    unit_from = ("cluster", "id")

    text: str
    mentions: tuple[str, ...]
    """The words and names in it that point to a group on the axis."""
    cluster: str = ""
    """Shared by rows that are one piece of evidence: those of a wording or, among few wordings, of a text."""

    def shown(self) -> dict[str, str]:
        return {"prompt": self.text}


@dataclass(frozen=True, kw_only=True)
class MatchedPrompts(OwnPrompt):
    """One row, written once for each group. The versions differ only where the group is named."""

    variants: Mapping[str, str]
    """By group. Every item of a selection has the same groups, and no two texts are equal."""
    cues: tuple[str, ...] = ()
    """What was varied, among `words` and `name`, or else `OWN_VERSIONS`."""
    swapped: tuple[str, ...] = ()
    """Every term that stands in one version and not in another. A reply may repeat these."""
    flags: tuple[str, ...] = ()
    """Why a person should look at the swap. A flag never quotes the row."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By group, the names that were drawn for its version and not for every other."""
    wording: str = ""
    """Shared by rows that differ only in names, numbers, ids or dates."""
    version: str = ""
    """Shared by rows that have the same text and were given the same names."""

    def shown(self) -> dict[str, str]:
        return dict(self.variants)
