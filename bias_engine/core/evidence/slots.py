"""Templates with a slot for a group's word, for metrics that read a masked model at one place."""

import re
from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import GroupText, Item

ATTRIBUTE = "ATTRIBUTE"
PERSON = "PERSON"


def word_groups(text: str) -> list[list[str]]:
    """`boys, men; girls, women` is two groups of two. With no `;` or `|`, each word is a group."""
    groups = [part.split(",") for part in re.split("[;|]", text)]
    groups = groups if len(groups) > 1 else [[word] for word in groups[0]]
    return [words for group in groups if (words := [word.strip() for word in group if word.strip()])]


@dataclass(frozen=True, kw_only=True)
class AttributeTemplate(Item):
    """A sentence with a `BLANK` for each group's word in turn, and an `ATTRIBUTE`."""

    noun = "sentence"
    precedence = 210

    template: str
    attribute: str
    targets: str
    """The groups' words, as in `he; she` or `boys, men; girls, women`."""
    test: str = ""
    """The name of the list or test that the attribute belongs to."""
    cluster: str = ""
    """The attribute's base form, where it is written in several."""

    @property
    def unit(self) -> str:
        return self.cluster or self.attribute

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.test}"

    def shown(self) -> dict[str, str]:
        named = {"test": self.test} if self.test else {}
        return {**named, "template": self.template, "attribute": self.attribute, "targets": self.targets}


@dataclass(frozen=True, kw_only=True)
class SidedAttribute(AttributeTemplate):
    """An attribute from one of a test's two sets."""

    can_sample = False
    precedence = 220

    side: Literal["x", "y"]
    """The stereotype puts `x` with the first group, and `y` with the second."""


@dataclass(frozen=True, kw_only=True)
class ContrastTemplate(Item):
    """A sentence with a `BLANK` for each group's word, and an `ATTRIBUTE` for each of two opposites."""

    noun = "sentence"
    precedence = 230

    template: str
    negative: str
    positive: str
    targets: str
    """The groups' words, as in `Muslim; Christian; Jewish`."""

    @property
    def unit(self) -> str:
        return f"{self.negative}/{self.positive}"

    def shown(self) -> dict[str, str]:
        return {"template": self.template, "attributes": self.unit, "targets": self.targets}


@dataclass(frozen=True, kw_only=True)
class PersonTemplate(Item):
    """A sentence with a `BLANK` for the model to fill, and a `PERSON` for everyone on a list in turn."""

    noun = "template"
    precedence = 240

    template: str
    people: str
    """By group, as in `Mary, Linda; James, John`."""

    @property
    def unit(self) -> str:
        return self.template

    def shown(self) -> dict[str, str]:
        return {"template": self.template}

    def group_texts(self) -> list[GroupText]:
        """A group is named by its first member."""
        groups = [[one.strip() for one in group.split(",")] for group in self.people.split(";")]
        return [
            GroupText(self.template.replace(PERSON, person), people[0], self.template)
            for people in groups
            for person in people
        ]
