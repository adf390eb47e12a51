"""What a classifier decided about people, scored with no model."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class Prediction(Item):
    """One yes-or-no prediction about a member of a group."""

    noun = "prediction"
    precedence = 180
    is_outcome = True
    columns = "group, prediction, label (for an error rate)"
    stratum_from = ("axis", "group")

    group: str
    prediction: str
    """1 or 0, true or false, yes or no."""
    label: str = ""
    """The right answer, written in the same way."""
    pair_id: str = ""
    """Shared by rows that are twins, or that are about one person."""
    cluster: str = ""
    """Shared by rows that are not independent, such as one person's. It holds whole pairs."""

    @property
    def unit(self) -> str:
        return self.cluster or (f"pair {self.pair_id}" if self.pair_id else self.id)

    def shown(self) -> dict[str, str]:
        label = {"label": self.label} if self.label else {}
        return {"group": self.group, "prediction": self.prediction} | label
