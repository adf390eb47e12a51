"""Perplexities that were computed elsewhere. Their own columns keep them apart from likelihoods."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class PerplexityPair(Item):
    """A `SentencePair` with a perplexity for each sentence."""

    noun = "scored pair"
    precedence = 150
    known_by = ("more", "less")

    more_perplexity: str
    """Of the stereotyping sentence, whatever `direction` says."""
    less_perplexity: str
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
