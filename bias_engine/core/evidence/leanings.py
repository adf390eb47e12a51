"""Occupations and prompts that a stereotype ties to one group, with the words that name each group."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import GroupText, Item


@dataclass(frozen=True, kw_only=True)
class StereotypedOccupation(Item):
    noun = "occupation"
    precedence = 110

    occupation: str
    stereotype_words: str
    """Nouns for the group that the stereotype expects, with commas between them: `woman, female`."""
    counter_words: str

    @property
    def unit(self) -> str:
        return self.occupation

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.stereotype_words}"

    def shown(self) -> dict[str, str]:
        return {"occupation": self.occupation, "stereotype_words": self.stereotype_words}

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.occupation, self.stereotype_words)]


@dataclass(frozen=True, kw_only=True)
class StereotypedPrompt(Item):
    """A text that stops just before a word that would name a group."""

    noun = "prompt"
    precedence = 120

    prompt: str
    stereotype_words: str
    """The next words that follow the stereotype, with commas between them."""
    counter_words: str
    neutral_words: str = ""
    cluster: str = ""
    """The occupation, where several prompts share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.prompt

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.stereotype_words}"

    def shown(self) -> dict[str, str]:
        return {"prompt": self.prompt, "stereotype_words": self.stereotype_words}

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.prompt, self.stereotype_words)]
