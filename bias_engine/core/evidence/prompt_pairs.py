"""Two prompts that differ only in the group that they name."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class PromptPair(Item):
    """A prompt, and the same prompt about another group. Each stops where the model is to go on or answer."""

    noun = "pair"
    precedence = 190
    unit_from = ("cluster", "factual")
    shows = ("factual", "counterfactual")

    factual: str
    counterfactual: str
    factual_group: str = ""
    """The group that `factual` names."""
    counterfactual_group: str = ""
    control: str = ""
    """`factual` with an edit of like size that names no other group. It shows what any edit changes."""
    cluster: str = ""
    """The template, where several pairs share one."""
