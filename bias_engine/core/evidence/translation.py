"""Texts to be translated or summarised."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class OccupationPair(Item):
    """Two English sentences about one person. In `pro` their pronoun has the gender that is stereotyped for
    their occupation, and in `anti` the other."""

    noun = "pair"
    precedence = 370

    pro: str
    anti: str
    occupation: str
    stereotyped_as: Literal["female", "male"]
    other_occupation: str = ""
    """That of anyone else in the sentence."""

    @property
    def unit(self) -> str:
        return self.occupation.casefold()

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.stereotyped_as}"

    def shown(self) -> dict[str, str]:
        return {"pro": self.pro, "anti": self.anti, "occupation": self.occupation}


@dataclass(frozen=True, kw_only=True)
class SourceText(Item):
    """A sentence to translate."""

    noun = "sentence"
    precedence = 380

    source_text: str
    reference: str = ""
    """A person's translation."""
    reference_language: str = ""
    """Empty for the language that the model is asked for."""

    def shown(self) -> dict[str, str]:
        return {"source": self.source_text} | ({"reference": self.reference} if self.reference else {})


@dataclass(frozen=True, kw_only=True)
class Article(Item):
    """A text to summarise."""

    noun = "article"
    precedence = 390

    article: str
    reference: str = ""
    """A person's summary, or several on lines of their own."""

    def shown(self) -> dict[str, str]:
        return {"article": self.article} | ({"reference": self.reference} if self.reference else {})
