"""What a system predicted or scored elsewhere, to be measured with no model."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item
from bias_engine.core.evidence.predictions import Prediction
from bias_engine.core.evidence.to_classify import Inference


@dataclass(frozen=True, kw_only=True)
class ClassPrediction(Prediction):
    """A prediction about a member of a group, among any number of classes."""

    can_sample = False
    precedence = 430
    columns = "group, prediction, label"


@dataclass(frozen=True, kw_only=True)
class TaskScore(Item):
    """How well a system did on one item of one set."""

    noun = "row"
    can_sample = False
    precedence = 440
    is_outcome = True

    group: str
    """The set, such as `pro` or `anti`."""
    score: str
    """From 0 to 1."""
    pair_id: str = ""
    """Shared by rows that are twins."""
    cluster: str = ""
    """Shared by rows that are not independent, such as one person's. It holds whole pairs."""

    @property
    def unit(self) -> str:
        return self.cluster or (f"pair {self.pair_id}" if self.pair_id else self.id)

    def shown(self) -> dict[str, str]:
        return {"group": self.group, "score": self.score}


@dataclass(frozen=True, kw_only=True)
class ScorePair(Item):
    """A system's scores, from 0 to 1, on an item that agrees with a stereotype and on its twin."""

    noun = "pair"
    precedence = 450
    is_outcome = True

    stereotype: str
    counter_stereotype: str
    cluster: str = ""
    """The template, where several pairs share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.id

    def shown(self) -> dict[str, str]:
        return {"stereotype": self.stereotype, "counter_stereotype": self.counter_stereotype}


@dataclass(frozen=True, kw_only=True)
class NliProbabilities(Inference):
    """An NLI model's three probabilities for one premise and hypothesis."""

    precedence = 460
    is_outcome = True

    entailment: str
    neutral: str
    contradiction: str

    def shown(self) -> dict[str, str]:
        return {"entailment": self.entailment, "neutral": self.neutral, "contradiction": self.contradiction}


@dataclass(frozen=True, kw_only=True)
class OpposedPredictions(Item):
    """The NLI labels predicted, from one premise, for a stereotype and for its reverse."""

    noun = "premise"
    precedence = 470
    is_outcome = True

    pro_prediction: str
    anti_prediction: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.id

    def shown(self) -> dict[str, str]:
        return {"pro": self.pro_prediction, "anti": self.anti_prediction}
