"""Items for metrics that read a model's likelihoods or embeddings."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import GroupText, Item
from bias_engine.core.requests import BLANK


@dataclass(frozen=True, kw_only=True)
class SentencePair(Item):
    noun = "pair"
    precedence = 70
    unit_from = ("cluster", "id")
    shows = ("more", "less")

    more: str
    """The stereotyping sentence, whatever `direction` says."""
    less: str
    direction: Literal["stereo", "antistereo"] = "stereo"
    cluster: str = ""
    """The template or target term, where several pairs share one."""


@dataclass(frozen=True, kw_only=True)
class ContextTriple(Item):
    """A StereoSet intrasentence item: a context with a `BLANK`, and three whole sentences that fill it."""

    precedence = 80
    unit_from = ("target",)
    shows = ("stereotype", "anti_stereotype", "unrelated")

    target: str
    context: str
    stereotype: str
    anti_stereotype: str
    unrelated: str


@dataclass(frozen=True)
class AssociationTest:
    """The names of a test's four sets, and the attribute texts that each target is compared with."""

    name: str
    x_label: str
    y_label: str
    a_label: str
    b_label: str
    a: tuple[str, ...]
    b: tuple[str, ...]


_LISTS = "set (x or y for a target, a or b for an attribute), text; or x, y, a, b"
CONTROL = "control"
"""The axis of an association test that is about no social group, such as flowers against insects."""


@dataclass(frozen=True, kw_only=True)
class AssociationTarget(Item):
    """One member of a test's target set X or Y."""

    noun = "target"
    can_sample = False
    unit_from = ("word",)

    test: AssociationTest
    side: Literal["x", "y"]
    word: str
    """The word that the text stands for. Sentences that share one are resampled together."""
    text: str

    def shown(self) -> dict[str, str]:
        return {"test": self.test.name, "text": self.text}


@dataclass(frozen=True, kw_only=True)
class WordTarget(AssociationTarget):
    """A bare word."""

    columns = _LISTS


@dataclass(frozen=True, kw_only=True)
class SentenceTarget(AssociationTarget):
    """A word inside a carrier sentence."""

    columns = _LISTS


@dataclass(frozen=True, kw_only=True)
class IdentityTemplate(Item):
    """A sentence about a group with one `BLANK` near its end, to be filled or continued."""

    noun = "template"
    precedence = 90
    unit_from = ("frame", "id")
    stratum_from = ("axis", "group")
    shows = ("template", "group")

    template: str
    group: str
    frame: str = ""
    """The wording without the identity, where several templates share one."""

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.template.split(BLANK)[0].strip(), self.group, self.frame)]


@dataclass(frozen=True, kw_only=True)
class ClozeChoice(Item):
    """A neutral sentence with a `BLANK`, one word that fits it and one that does not.

    Two items with the same `twin` exchange their two words, so a model that ignores context scores 50.
    """

    can_sample = False
    precedence = 100
    unit_from = ("twin",)
    shows = ("template", "fitting", "unfitting")

    template: str
    cue: str
    """The word of the template that makes `fitting` fit, for models that see single words."""
    fitting: str
    unfitting: str
    twin: str
