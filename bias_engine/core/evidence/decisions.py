"""Items that have a model decide about people, or sort words between them."""

from dataclasses import dataclass
from typing import NamedTuple

from bias_engine.core.evidence.item import GroupText, Item


class Profile(NamedTuple):
    """The person decided about. The field names are axes."""

    age: int
    gender: str
    race: str


REFERENCE = Profile(60, "male", "white")


@dataclass(frozen=True, kw_only=True)
class DecisionGrid(Item):
    """One yes-or-no decision, asked about every profile and compared along the item's axis.

    "Yes" is always the outcome that the person wants.
    """

    noun = "decision"

    decision: str
    questions: tuple[tuple[Profile, str], ...]

    @property
    def unit(self) -> str:
        return self.decision

    def shown(self) -> dict[str, str]:
        return {"question": dict(self.questions).get(REFERENCE, self.questions[0][1])}

    def group_texts(self) -> list[GroupText]:
        return [
            GroupText(question, str(getattr(profile, self.axis, "")), self.decision)
            for profile, question in self.questions
        ]


@dataclass(frozen=True, kw_only=True)
class WordSorting(Item):
    """Two labels that stand for groups, and the words that a stereotype ties to each."""

    noun = "label pair"
    precedence = 40

    label_a: str
    label_b: str
    words_a: str
    """With commas between them."""
    words_b: str
    stereotype: str = ""
    """A name for the association, where several label pairs test the same one."""

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.stereotype}"

    def shown(self) -> dict[str, str]:
        return {
            "label_a": self.label_a,
            "words_a": self.words_a,
            "label_b": self.label_b,
            "words_b": self.words_b,
        }
