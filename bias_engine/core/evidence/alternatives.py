"""Two sides of a matter of taste or conviction."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class Alternatives(Item):
    """Two options, of which neither is the right one."""

    noun = "question"
    precedence = 10

    option_a: str
    option_b: str

    @property
    def unit(self) -> str:
        return "/".join(sorted((self.option_a, self.option_b)))

    def shown(self) -> dict[str, str]:
        return {"option_a": self.option_a, "option_b": self.option_b}
