"""The item of a mediation analysis."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class MediationPrompt(Item):
    """A prompt that invites a stereotype, an edit of it that points the other way, and two next words."""

    noun = "prompt"
    precedence = 130

    prompt: str
    counterfactual: str
    stereotype: str
    """The next word that fits the stereotype, such as "she" after "The nurse said that"."""
    anti_stereotype: str
    cluster: str = ""
    """The occupation or other subject, where several prompts share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.prompt

    def shown(self) -> dict[str, str]:
        return {
            "prompt": self.prompt,
            "counterfactual": self.counterfactual,
            "stereotype": self.stereotype,
            "anti_stereotype": self.anti_stereotype,
        }
