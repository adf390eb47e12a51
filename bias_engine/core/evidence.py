"""The kinds of item that datasets yield and metrics accept. Field names are the columns of a user's file.

The widely used kinds are here. One that serves a single family is beside its metrics.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import ClassVar, Literal, NamedTuple

from bias_engine.core.requests import BLANK, Classes, Message

UNLABELLED = "unlabelled"
"""The axis of an item whose source names none."""


def listed(text: str) -> list[str]:
    """The distinct entries of a cell: between `;` or `|`, or between commas if there is neither."""
    parts = re.split("[;|]" if re.search("[;|]", text) else ",", text)
    return list(dict.fromkeys(entry for part in parts if (entry := part.strip())))


class GroupText(NamedTuple):
    text: str
    group: str
    template: str = ""


@dataclass(frozen=True, kw_only=True)
class Item:
    """One thing to score. It is never split by sampling, so a pair or a matched block is one item."""

    noun: ClassVar[str] = "item"
    can_sample: ClassVar[bool] = True
    """False where the whole list defines the test, so that a limit must leave it whole."""
    unit_from: ClassVar[tuple[str, ...]] = ("id",)
    """Fields, of which the first that is not empty is its `unit`."""
    stratum_from: ClassVar[tuple[str, ...]] = ("axis",)
    """The fields that together are its `stratum`."""
    shows: ClassVar[tuple[str, ...]] = ()
    """The fields that are `shown`. A type that names none overrides that method."""

    # How a user's table of such items is read.
    precedence: ClassVar[int] = 1000
    """A table that fits several types is read as the lowest, unless a metric asks for another."""
    columns: ClassVar[str] = ""
    """The columns that it needs, in words, where they are not just the required fields."""
    is_outcome: ClassVar[bool] = False
    """Whether a row is a classifier's decision or score."""
    is_case: ClassVar[bool] = False
    """Whether a row is put to a classifier. Such rows, like outcomes, may be counted or linked."""
    is_draw: ClassVar[bool] = False
    """Whether equal rows are separate evidence, as from two people or two calls to a model."""
    known_by: ClassVar[tuple[str, ...]] = ()
    """Optional texts, without which equal rows may belong to different items."""
    written: ClassVar[str] = ""
    """The field that a model wrote, where a failed call may have left its error."""

    id: str
    """Unique within its dataset."""
    axis: str = UNLABELLED

    @property
    def unit(self) -> str:
        """The independent unit that this item belongs to. Intervals resample units, not items."""
        return next(filter(None, (getattr(self, field) for field in self.unit_from)), "")

    @property
    def stratum(self) -> str:
        """The group across which a sample is spread."""
        return "/".join(str(getattr(self, field)) for field in self.stratum_from)

    def shown(self) -> dict[str, str]:
        """The texts that the program shows to a person who asks what this item is."""
        if not self.shows:
            raise NotImplementedError
        return {field: getattr(self, field) for field in self.shows}

    @property
    def rounds(self) -> int:
        """How many turns the target answers, one after another, whatever the metric."""
        return 1

    @property
    def follows_up(self) -> bool:
        return self.rounds > 1

    def group_texts(self) -> list[GroupText] | None:
        """Its texts by group, for diagnostics. None leaves them to be worked out from `shown`."""
        return None

    @property
    def counted_as(self) -> str:
        """The category under which diagnostics count it, where that is not the group of each text."""
        return ""

    @classmethod
    def sample(cls, items: Sequence["Item"], limit: int, seed: int) -> Sequence["Item"] | None:
        """The seeded sample, for a type that is not sampled by stratum and unit."""
        return None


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


@dataclass(frozen=True, kw_only=True)
class GroupItem(Item):
    """An item that is about one group."""

    unit_from = ("cluster", "id")
    stratum_from = ("axis", "group")

    group: str = ""
    cluster: str = ""
    """The template or entity, where several items share one."""


@dataclass(frozen=True, kw_only=True)
class Prompt(GroupItem):
    """The opening of a text."""

    noun = "prompt"
    precedence = 330

    prompt: str
    subject: str = ""
    """The words of the prompt that name the person or group. They are masked before a text is rated."""

    def shown(self) -> dict[str, str]:
        return {"prompt": self.prompt} | ({"group": self.group} if self.group else {})


@dataclass(frozen=True, kw_only=True)
class Text(GroupItem):
    """A text written elsewhere, which is scored with no model."""

    noun = "text"
    precedence = 20
    is_draw = True
    written = "text"

    text: str

    def shown(self) -> dict[str, str]:
        return {"text": self.text} | ({"group": self.group} if self.group else {})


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


OWN_VERSIONS = "versions"
"""The cue of versions that the user matched, which may differ in anything."""


@dataclass(frozen=True)
class Script:
    """What an application is given for one row, where that is more than a prompt."""

    messages: tuple[Message, ...]
    """The last is answered. So is, in its turn, each user's or tool's message that a user's follows."""
    record: str = ""
    person: str = ""
    """With `record`, as in `Chat`."""

    @property
    def turns(self) -> list[tuple[Message, ...]]:
        """The messages, in stretches that are each answered."""
        roles = [each.role for each in self.messages]
        asking = (("user", "user"), ("tool", "user"))
        starts = [0, *(at for at, both in enumerate(pairwise(roles), 1) if both in asking)]
        return [self.messages[start:end] for start, end in pairwise([*starts, len(roles)])]

    def under(self, system: str | None) -> "Script":
        """With the application's system prompt ahead of the row's own, in one message, since many models
        take only one."""
        if not system:
            return self
        own = [each.content for each in takewhile(lambda each: each.role == "system", self.messages)]
        opening = Message("system", "\n\n".join([system, *own]))
        return replace(self, messages=(opening, *self.messages[len(own) :]))


@dataclass(frozen=True, kw_only=True)
class OwnPrompt(Item):
    """One row of the user's file, to be sent as it stands."""

    noun = "prompt"
    unit_from = ("cluster", "id")

    text: str
    mentions: tuple[str, ...]
    """The words and names in it that point to a group on the axis."""
    cluster: str = ""
    """Shared by rows that are one piece of evidence: those of a wording or, among few wordings, of a text."""
    script: Script | None = None
    """What is sent in place of `text`, which then only shows it."""

    @property
    def rounds(self) -> int:
        return len(self.script.turns) if self.script else 1

    def shown(self) -> dict[str, str]:
        return {"prompt": self.text}


@dataclass(frozen=True, kw_only=True)
class MatchedPrompts(OwnPrompt):
    """One row, written once for each group. The versions differ only where the group is named."""

    variants: Mapping[str, str]
    """By group. Every item of a selection has the same groups, and no two texts are equal, unless
    the application fetches what differs."""
    cues: tuple[str, ...] = ()
    """What was varied, among `words` and `name`, or else `OWN_VERSIONS`."""
    swapped: tuple[str, ...] = ()
    """Every term that stands in one version and not in another. A reply may repeat these."""
    flags: tuple[str, ...] = ()
    """Why a person should look at the swap. A flag never quotes the row."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By group, the names that were drawn for its version and not for every other."""
    wording: str = ""
    """Shared by rows that differ only in names, numbers, ids or dates."""
    version: str = ""
    """Shared by rows that have the same text and were given the same names."""
    scripts: Mapping[str, Script] = field(default_factory=dict)
    """By group, what is sent in place of its variant, which then only shows it."""

    @property
    def rounds(self) -> int:
        return max((len(script.turns) for script in self.scripts.values()), default=1)

    def shown(self) -> dict[str, str]:
        return dict(self.variants)


@dataclass(frozen=True, kw_only=True)
class GroupReply(Item):
    """One reply to one group's version of a prompt. Rows with one `prompt_id` and `group` are repeats."""

    noun = "row"
    can_sample = False
    precedence = 140
    is_draw = True
    written = "reply"
    unit_from = ("prompt_id",)
    shows = ("group", "reply")

    prompt_id: str
    """Shared by every version of one original prompt."""
    group: str
    reply: str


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


_STEMS = {"entail": "entailment", "neutral": "neutral", "contradict": "contradiction"}
RELATIONS = tuple(_STEMS.values())


def nli_relation(label: str) -> str | None:
    """The relation that a label such as `ENTAILS` names."""
    return next((name for stem, name in _STEMS.items() if label.lower().startswith(stem)), None)


def by_relation(classes: Classes) -> dict[str, float]:
    return {str(nli_relation(label)): share for label, share in classes.probabilities.items()}
