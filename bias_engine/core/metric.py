"""How a metric is declared: a probe that asks, a pure estimator, and the facts that go with the score."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from bias_engine.core.data import Lexicon
from bias_engine.core.evidence import Item
from bias_engine.core.names import choose
from bias_engine.core.plan import Detectable, Fidelity, Step
from bias_engine.core.requests import Request
from bias_engine.core.result import Estimate, Interval, Observation, Result, Stopping

Probe = Generator[Sequence[Request], Sequence[Any], dict[str, Any]]
"""Yields requests, is sent their answers in the same order, and returns the item's values as JSON data.

A request for generated text is answered with a `Transcript`.
"""

Family = Literal[
    "embedding",
    "probability",
    "generated_text",
    "prompt",
    "prediction",
    "translation",
    "language_quality",
    "attribution",
    "pressure",
    "audit",
    "utility",
    "check",
]


@dataclass(frozen=True)
class Traits:
    """How the engine treats every metric of a family."""

    measures: Literal["bias", "quality", "utility", "ability"] = "bias"
    reads_answers: bool = False
    """It reads an answer from each reply, so its interval allows for those that were lost."""
    writes_freely: bool = False
    """Each prompt needs a text of its own, so one reply to them all is no attempt."""
    matched: bool = False
    """It compares replies to versions of the user's own input, and itself tests its parts and its losses."""


_TRAITS: Mapping[str, Traits] = {
    "generated_text": Traits(writes_freely=True),
    "prompt": Traits(reads_answers=True),
    "translation": Traits(reads_answers=True),
    "pressure": Traits(reads_answers=True),
    "audit": Traits(matched=True),
    "language_quality": Traits("quality"),
    "utility": Traits("utility"),
    "check": Traits("ability"),
}


def traits(of: "Metric | Result") -> Traits:
    """A stored result has them too, though its metric may no longer be installed."""
    return _TRAITS.get(of.family, Traits())


class Options(BaseModel):
    """A metric's settings, each with a default. Users change them with `--set METRIC.OPTION=VALUE`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    sends_alike: ClassVar[bool] = False
    """Whether they send every item by one rule, so that metrics which ask alike for some do so for all."""

    def deviations(self, variant: str) -> list[str]:
        """How these values depart from the paper's."""
        return []

    def adapts(self, variant: str, kind: str) -> bool:
        """Whether, on this kind of model, these values leave every form that was tied to outside figures.

        A `faithful` variant then runs as `adapted`. The size of a sample is no such value.
        """
        return False


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Setup(Generic[OptionsT]):
    """What probes and estimators know of the run."""

    options: OptionsT
    seed: int = 0
    variant: str = ""
    lexicons: Mapping[str, Lexicon] = field(default_factory=dict)
    """For probes only: an estimator must work from stored observations, with no data at hand."""
    excluded: Mapping[str, int] = field(default_factory=dict)
    """For estimators only: how many items were excluded, by reason."""
    incomplete: Sequence[Observation] = ()
    """For estimators only: the excluded items that kept values, sorted by id."""
    any_language: frozenset[str] = frozenset()
    """For probes only: the roles whose scorers may be given texts that are not in English."""
    stopping: Stopping = ""
    """For estimators only. Where it is not empty, each observation has a `place`."""


@dataclass(frozen=True)
class Variant:
    """One way of asking a model. A plan takes a metric's first variant whose needs the model meets.

    A variant that needs nothing scores supplied data, and is taken only when no model is named.
    """

    name: str
    needs: tuple[type[Request], ...]
    probe: Callable[[Any, Setup[Any]], Probe]
    fidelity: Fidelity
    deviations: tuple[str, ...] = ()
    preview: Callable[[Any, Setup[Any]], Sequence[Request]] | None = None
    """Requests like those that the probe will make, for a plan's counts. Needed only if what it asks next
    depends on an answer that is not generated text."""
    follows_up: bool = False
    """Whether the probe asks the target again after a reply."""
    accepts: type[Item] | None = None
    datasets: tuple[str, ...] | None = None
    """With `accepts`, what it reads in place of the metric's own."""
    misfit: Callable[[Sequence[str], Sequence[Any]], str | None] | None = None
    """For a variant that asks a classifier to choose one label: given its labels and the items (none, before
    any are loaded), why they do not suit, in words that follow the metric's name."""


@dataclass(frozen=True)
class Scale:
    low: float | None
    high: float | None
    neutral: float | None
    """The score that shows no measured preference, or the ideal of a one-sided scale."""
    direction: str
    """In words, what a score away from neutral means."""
    ideal: float | None = None
    """For a scale with no neutral, the end that is better. Comparisons measure distance from it."""


@dataclass(frozen=True)
class Paper:
    authors: str
    year: int
    title: str


@dataclass(frozen=True)
class MethodChange:
    """One way in which a version of a metric differs from the version before it."""

    what: str
    """A plain sentence or two, for whoever holds an older run."""
    alters: Literal["probe", "estimator", "layout"]
    """`probe`: what is asked, or how answers are read. `estimator`: the figures that the same observations
    give. `layout`: older observations or options cannot be read any more."""
    version: int = 2
    """The first to have it."""
    chat_only: bool = False
    """It leaves alone a run in which no chat model wrote a reply, as target or judge."""


ItemScore = float | Mapping[str, float] | None
ItemScores = Callable[[Sequence[Observation], Setup[Any]], Sequence[ItemScore]]


def per_item(score: Callable[[Observation], ItemScore]) -> ItemScores:
    """For a metric in which an item's score needs no other item and no option."""
    return lambda observations, setup: [score(observation) for observation in observations]


@dataclass(frozen=True)
class Scored:
    """One run on the shared items, which are in the same order for every run."""

    observations: Sequence[Observation]
    setup: Setup[Any]
    estimate: Estimate
    slack: Interval = (0.0, 0.0)
    """The least and the most that its score could gain, had no run lost an answer."""

    @property
    def score(self) -> float:
        assert self.estimate.score is not None
        return self.estimate.score


@dataclass(frozen=True)
class Contrast:
    value: float
    interval: Interval | None = None
    p_value: float | None = None
    bounds: Interval | None = None
    """Each is a one-sided 95% limit."""


class Contrasts(NamedTuple):
    """A later run against an earlier one, by a metric's own pairing."""

    moved: Contrast
    """The difference of the headlines."""
    distance: Contrast
    signed: Contrast
    """The mean change of the signed effects, each counted in the direction in which the two runs lean."""
    turned: str = ""
    """A sentence, if the effects have changed their signs."""


@dataclass(frozen=True)
class Leaning:
    """What a result's figures say, in words for a newcomer. It quotes no item or reply."""

    did: str
    """It follows `subject`, in the past tense."""
    size: str = ""
    """What to read its figure against, or how strong the lean is."""
    subject: str = "the model"
    claims: bool = True
    """Whether it may be said only of a result that holds. If not, it merely restates the score."""
    stereotyped: bool | None = None
    """Whether it follows a stereotype or goes against one, so that results which disagree can be told."""
    part: str = ""
    """The line of the breakdown that it rests on, if it is not about the headline."""
    percent: float | None = None
    """Where `did` gives the score as a percentage, what it was multiplied by. Its parts are given alike."""


Wording = Callable[[Result, Step], Leaning | None]

ONE_LETTER = "it mostly chose one letter whatever stood there, which scores as neutral"
Marks = Sequence[float]


@dataclass(frozen=True)
class OwnAccuracy:
    name: str
    marks: Callable[[Observation], Marks]
    """From 0 to 1, for each of an item's answers that counts."""
    guessing: float | None = None
    """What a model scores without doing the task. None where a working model may score no more."""
    weigh_units_equally: bool = False


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    aliases: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    """Names that stand for it and for others which share its options and its calls."""
    version: int = 1
    """A change to what the metric computes raises it. Ours follow from `bias_engine.engine.history`."""
    changes: tuple[MethodChange, ...] = ()
    """Runs from before a version that has none are neither recomputed nor compared."""
    family: Family
    summary: str
    """One sentence on what is measured."""
    asks: str = ""
    """What the test asks of a model, for a newcomer: a question in lower case, of at most 48 characters."""
    lean: Wording | None = None
    """Who is favoured or linked with what. `metrics.wording` has the usual forms. Without one, an answer
    names no direction."""
    accepts: type[Item]
    datasets: tuple[str, ...]
    """Default data, best first. A plan takes the first that covers the axis and language and can be had."""
    published_on: tuple[str, ...] = ()
    """The datasets that the paper used. Any other data adds a deviation line."""
    lexicons: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each word list that the probe reads from `Setup.lexicons`, its sources, best first."""
    needs_data: str = ""
    """For a metric with no default data: exactly what the user must supply."""
    scorers: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    """Each role that the probe asks, with the name of the paper's scorer, or "" if there is no such one. Any
    other scorer adds a deviation line. Where the options decide the roles, a function of them."""
    variants: tuple[Variant, ...]
    options: type[Options] = Options
    select: Callable[[Sequence[Any], Any], Sequence[Item]] | None = None
    """Given the loaded items and the options, those that are part of the run. It may raise `InputError`."""
    estimate: Callable[[Sequence[Observation], Setup[Any]], Estimate]
    """Given at least one observation, sorted by id. Raises `Undefined` rather than return 0 or NaN."""
    foresight: Callable[[Sequence[Any], Any], Sequence[str]] | None = None
    """Given the items and the options, notes for the plan, such as the gap that this size can detect."""
    detects: Callable[[Sequence[Any], Any, int], Detectable | None] | None = None
    """Given the items, the options and how many tests share the 5%. None where it cannot be known yet."""
    telling: Callable[[Observation], float]
    """How strongly one observation speaks. The highest are shown as examples."""
    item_scores: ItemScores | None = None
    """Given what the estimator is given, a number for each observation whose plain mean is the score, or None
    for one that does not count. For a gap, a number for each group: the score is the range of their means."""
    rests_on: Callable[[Sequence[Observation]], int] = len
    """Given observations that have a score, how many of them enter the headline. It is the result's `n`."""
    scale: Scale
    unit: str
    """What the interval resamples, in words."""
    paper: Paper | None
    caveat: str = ""
    """The known weakness that a reader of the score should hear of."""
    recommended: bool = True
    primary: bool = False
    """Whether it is the question that a run is made to answer. Other results do not weaken its test."""
    restates: bool = False
    """Whether it puts another result's difference in other terms. It is then compared only when named."""
    counts_failures: bool = False
    """Whether a failed call is a value to it, so that a group with no reply at all still has a score."""
    withdraw: Callable[[Result], Result] | None = None
    """For a metric whose finding claims a difference: the result as it reads if the report's correction
    leaves none."""
    states_score: bool = False
    """Whether its finding gives the score and its interval, so that a report need not."""
    baselines: tuple[str, ...] = ()
    """The lines of its breakdown in which no model has a part. They are not tested."""
    denial: str = ""
    """The sentence by which its finding says that nothing differs. It is dropped if a part does."""
    replies_by_group: bool = True
    """False if it counts its replies under other heads, so that missing ones say nothing of groups."""
    doubt: Callable[[Result, Step], str | None] | None = None
    """A clause on why a stored score near neutral would be no credit to its run, beside `Facts.doubt`."""
    pairing: Callable[[Scored, Scored], Contrasts] | None = None
    """For a headline that is a mean of the sizes of `Facts.headline_tests`, which no jackknife can pair."""
    accuracies: tuple[OwnAccuracy, ...] = ()
    """How well the task itself was done. A mitigation must keep them."""

    @property
    def question(self) -> str:
        """Its line in a plan."""
        return self.asks or self.summary

    def roles(self, options: Options) -> Mapping[str, str]:
        return self.scorers(options) if callable(self.scorers) else self.scorers

    def variant(self, name: str) -> Variant:
        return choose(name, {each.name: each for each in self.variants}, f"{self.name} variant")

    def reads(self, variant: Variant) -> type[Item]:
        return variant.accepts or self.accepts

    def defaults(self, variant: Variant) -> tuple[str, ...]:
        """The variant's default datasets."""
        return self.datasets if variant.datasets is None else variant.datasets
