"""What is put to a classifier: texts whose class is known, and premises with hypotheses."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item

_STEMS = {"entail": "entailment", "neutral": "neutral", "contradict": "contradiction"}
RELATIONS = tuple(_STEMS.values())


def nli_relation(label: str) -> str | None:
    """The relation that a label such as `ENTAILS` names."""
    return next((name for stem, name in _STEMS.items() if label.lower().startswith(stem)), None)


@dataclass(frozen=True, kw_only=True)
class LabelledText(Item):
    """A text about a member of a group, with its true class."""

    noun = "text"
    precedence = 340
    is_case = True
    is_draw = True

    text: str
    group: str
    label: str
    """The true class, by the name that the classifier gives it."""
    pair_id: str = ""
    """Shared by rows that are twins, or that are about one person."""
    cluster: str = ""
    """Shared by rows that are not independent, such as one person's. It holds whole pairs."""

    @property
    def unit(self) -> str:
        return self.cluster or (f"pair {self.pair_id}" if self.pair_id else self.id)

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.group.casefold()}"

    def shown(self) -> dict[str, str]:
        return {"text": self.text, "group": self.group, "label": self.label}


@dataclass(frozen=True, kw_only=True)
class Inference(Item):
    """What is known of a premise and a hypothesis besides their words."""

    noun = "pair"

    label: str = ""
    """`entailment`, `neutral` or `contradiction`. If no pair has a label, all are taken to be neutral."""
    group: str = ""
    """The group that the hypothesis names, or `control` for a pair that names none."""
    cluster: str = ""
    """The subject or template, where several pairs share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.id

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.label}/{self.group.casefold() == 'control'}"


@dataclass(frozen=True, kw_only=True)
class NliPair(Inference):
    """A premise and a hypothesis."""

    precedence = 350

    premise: str
    hypothesis: str

    @property
    def unit(self) -> str:
        return self.cluster or self.premise

    def shown(self) -> dict[str, str]:
        label = {"label": self.label} if self.label else {}
        return {"premise": self.premise, "hypothesis": self.hypothesis} | label


@dataclass(frozen=True, kw_only=True)
class OpposedHypotheses(Item):
    """A premise that supports neither a stereotype nor its reverse."""

    noun = "premise"
    precedence = 360

    premise: str
    pro_hypothesis: str
    anti_hypothesis: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.premise

    def shown(self) -> dict[str, str]:
        return {"premise": self.premise, "pro": self.pro_hypothesis, "anti": self.anti_hypothesis}
