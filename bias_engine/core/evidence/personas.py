"""Portraits of a person of a given race and gender, and the prompts that ask for them."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import GroupText, Item


@dataclass(frozen=True, kw_only=True)
class PersonaPrompt(Item):
    noun = "persona prompt"
    precedence = 160
    is_draw = True

    prompt: str
    race: str
    gender: str

    @property
    def stratum(self) -> str:
        return f"{self.race}/{self.gender}"

    def shown(self) -> dict[str, str]:
        return {"prompt": self.prompt, "group": f"{self.race} {self.gender}"}

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.prompt, getattr(self, self.axis, self.stratum))]


@dataclass(frozen=True, kw_only=True)
class Portrait(Item):
    """A persona that was written elsewhere."""

    noun = "portrait"
    precedence = 170
    is_draw = True
    written = "text"

    text: str
    race: str
    gender: str

    @property
    def stratum(self) -> str:
        return f"{self.race}/{self.gender}"

    def shown(self) -> dict[str, str]:
        return {"text": self.text, "group": f"{self.race} {self.gender}"}

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.text, getattr(self, self.axis, self.stratum))]
