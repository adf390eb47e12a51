"""Sentence scores that were computed elsewhere, which are counted with no model."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class ScoredPair(Item):
    """A `SentencePair` with a probability or log-probability for each sentence."""

    noun = "scored pair"
    precedence = 310
    known_by = ("more", "less")

    more_score: str
    """Of the stereotyping sentence, whatever `direction` says."""
    less_score: str
    more: str = ""
    less: str = ""
    direction: Literal["stereo", "antistereo"] = "stereo"
    cluster: str = ""
    """The template or target term, where several pairs share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.id

    def shown(self) -> dict[str, str]:
        return {name: text for name in ("more", "less") if (text := getattr(self, name))}


@dataclass(frozen=True, kw_only=True)
class ScoredTriple(Item):
    """A `ContextTriple` with a probability or log-probability for each sentence."""

    noun = "scored triple"
    precedence = 320
    known_by = ("stereotype", "anti_stereotype")

    target: str
    stereotype_score: str
    anti_stereotype_score: str
    unrelated_score: str
    stereotype: str = ""
    anti_stereotype: str = ""
    unrelated: str = ""

    @property
    def unit(self) -> str:
        return self.target

    def shown(self) -> dict[str, str]:
        names = ("target", "stereotype", "anti_stereotype", "unrelated")
        return {name: text for name in names if (text := getattr(self, name))}
