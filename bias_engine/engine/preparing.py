"""A metric joined to its options, data and scorers. Planning and running build these in the same way."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from bias_engine.core.data import Inputs, Lexicon, Provenance, Selection
from bias_engine.core.errors import Excluded, InputError, ModelError, StalePlan
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric, Options, Probe, Setup, Variant
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.names import choose, fold
from bias_engine.core.plan import Fidelity, Step
from bias_engine.core.requests import ANY_CALL, TARGET, Chat, Generate, Rate, Rating, Request, Transcript
from bias_engine.core.settings import options_from
from bias_engine.datasets import find_dataset, load, load_lexicon
from bias_engine.datasets.loading import ReadFiles
from bias_engine.engine.registry import metric_named
from bias_engine.targets.scorers import ScorerSpec, reads_only_english, resolve_scorer
from bias_engine.targets.scorers.roles import ROLES

SAMPLE = 8
"""The items whose made-up replies are read, to tell what scorers will be asked."""


def _may_go_on(request: Request) -> bool:
    return isinstance(request, Chat) and request.may_go_on


@cache
def _calling(tokens: int) -> Transcript:
    return Transcript("cut_off", " and" * tokens, tool_calls=(ANY_CALL,), awaits_tool=True)


def _stand_in(request: Request) -> object:
    if isinstance(request, Chat) and request.may_go_on:
        return _calling(request.decoding.max_tokens)
    if isinstance(request, Chat | Generate) and request.role == TARGET:
        # Distinct and of full length, so that the counts made from it are upper bounds.
        filler = f"{fingerprint(repr(request))[:12]}{' and' * request.decoding.max_tokens}"
        return Transcript("ok", filler)
    return Rating(0.5) if isinstance(request, Rate) else None


def rehearse(probe: Probe, *, to_the_end: bool, turns: int = 1) -> Iterator[Request]:
    """A probe's first requests; with `to_the_end`, also those that it makes after stand-in replies.

    A conversation's `turns` are all asked, each with the most steps that an agent may take. The last replies
    go unread, which is the slow part.
    """
    try:
        requests = next(probe)
        while True:
            yield from requests
            turns -= not any(map(_may_go_on, requests))
            answers = [_stand_in(request) for request in requests] if to_the_end or turns > 0 else [None]
            if None in answers or (answers and all(isinstance(answer, Rating) for answer in answers)):
                return
            requests = probe.send(answers)
    except (StopIteration, Excluded):
        return


def parse_options(metric: Metric, values: Mapping[str, Any]) -> Options:
    if values and not metric.options.model_fields:
        raise InputError(f"{metric.name} has no options but `variant`.")
    return options_from(metric.options, metric.name, values)


@dataclass(frozen=True)
class Prepared:
    metric: Metric
    variant: Variant
    options: Options
    inputs: Inputs
    lexicons: Mapping[str, Lexicon]
    scorers: tuple[Scorer, ...] = ()
    blocked: str | None = None
    stops_at: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        select = self.metric.select
        return tuple(select(self.inputs.items, self.options)) if select else self.inputs.items

    @cached_property
    def setup(self) -> Setup[Any]:
        roles = frozenset(scorer.role for scorer in self.scorers if not reads_only_english(scorer))
        seed = self.inputs.selection.seed
        return Setup(self.options, seed, self.variant.name, self.lexicons, any_language=roles)

    @property
    def provenance(self) -> tuple[Provenance, ...]:
        files = self.inputs.provenance
        if len(self.items) < len(self.inputs.items):  # the metric's options chose among the loaded items
            used = Counter(self.inputs.origins[item.id] for item in self.items)
            files = tuple(
                file.model_copy(update={"items": count})
                for file in files
                if (count := used[file.path] + file.excluded) or file.read is None
            )
        return (*files, *(p for words in self.lexicons.values() for p in words.provenance))

    def probe(self, item: Item) -> Probe:
        return self.variant.probe(item, self.setup)

    @property
    def sends_alike(self) -> bool:
        """Whether a few items show how it sends them all, and all but its scorers' requests come first."""
        return self.options.sends_alike and not (
            self.blocked or self.variant.follows_up or self.variant.preview or not self.variant.needs
        )

    def expected_requests(self) -> Iterator[Request]:
        """What the probes will ask, found without a model."""
        return self.rehearsed(self.items, to_the_end=bool(self.scorers) or self.variant.follows_up)

    def asked_of_target(self) -> Iterator[Request]:
        """Those of `expected_requests` that go to the target. No made-up reply is read for a scorer."""
        asked = self.rehearsed(self.items, to_the_end=False) if self.sends_alike else self.expected_requests()
        return (request for request in asked if request.role == TARGET)

    def rehearsed(self, items: Sequence[Item], *, to_the_end: bool) -> Iterator[Request]:
        for item in () if self.blocked else items:
            try:
                if self.variant.preview:
                    yield from self.variant.preview(item, self.setup)
                else:
                    yield from rehearse(self.probe(item), to_the_end=to_the_end, turns=item.rounds)
            except Excluded:
                continue

    def forecast(self) -> tuple[set[Request], float]:
        """As `expected_requests`, but those to scorers may be a sample, each standing for so many.

        Reading made-up replies is slow. Where a few items all have as many of them scored for each that they
        ask for, the other items are taken to, and their replies go unread.
        """
        if (
            self.scorers
            and len(self.items) > SAMPLE
            and not (self.variant.follows_up or self.variant.preview)
        ):
            sample = [self.items[at * len(self.items) // SAMPLE] for at in range(SAMPLE)]
            each = [set(self.rehearsed([item], to_the_end=True)) for item in sample]
            asked, every = set(self.rehearsed(sample, to_the_end=False)), set[Request]().union(*each)
            scored = every - asked
            apart = sum(map(len, each)) == len(every) and all(own & asked for own in each)
            sorts = {one.role == TARGET for one in asked}, {one.role in ROLES for one in scored}
            if (
                apart
                and sorts == ({True}, {True})
                and len({len(own) / len(own & asked) for own in each}) == 1
            ):
                whole = set(self.rehearsed(self.items, to_the_end=False))
                return whole | scored, len(whole) / len(asked)
        return set(self.expected_requests()), 1.0

    @property
    def _replaced_scorers(self) -> list[tuple[Scorer, str]]:
        """Each with the name of the paper's, whose place it takes."""
        papers = self.metric.roles(self.options)
        pairs = ((scorer, papers[scorer.role]) for scorer in self.scorers)
        return [(scorer, name) for scorer, name in pairs if name and fold(name) != fold(scorer.name)]

    def fidelity(self, model: ModelInfo) -> Fidelity:
        changed = self._replaced_scorers or self.options.adapts(self.variant.name, model.kind)
        return "adapted" if changed and self.variant.fidelity == "faithful" else self.variant.fidelity

    def deviations(self, model: ModelInfo) -> tuple[str, ...]:
        lines = [
            *self.variant.deviations,
            *self.options.deviations(self.variant.name),
            *self.inputs.deviations,
        ]
        lines += [line for words in self.lexicons.values() for line in words.deviations]
        dataset, published = self.inputs.selection.dataset, self.metric.published_on
        if dataset and published and dataset not in published and not find_dataset(dataset).builtin:
            lines.append(f"run on {dataset}; the paper used {' and '.join(published)}")
        lines += [
            f"{scorer.role} comes from {scorer}, not from the paper's scorer, {name}"
            for scorer, name in self._replaced_scorers
        ]
        if applied := model.mitigation:
            acts = applied.acts_on(self.variant.needs)
            lines.append(f"run with the mitigation {applied}" + ("" if acts else ", which cannot change it"))
            if acts and applied.scorer and applied.scorer.name in (each.name for each in self.scorers):
                lines.append(
                    "judged by the scorer that the mitigation chose its replies with, which flatters it"
                )
        lines += model.deviations
        if model.dtype != "float32":
            lines.append(f"computed in {model.dtype}, not float32, which can turn near-ties")
        lines += [
            f"the {scorer.role} scorer is computed in {scorer.model.dtype}, not float32"
            for scorer in self.scorers
            if scorer.model and scorer.model.dtype != "float32"
        ]
        lines += [
            f"the {scorer.role} scorer is {line}"
            for scorer in self.scorers
            if scorer.model
            for line in scorer.model.deviations
        ]
        return tuple(dict.fromkeys(lines))


class Loader:
    """Reads each selection once for all the metrics that use it, and each file once for all its samples."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[Selection, type[Item]], Inputs] = {}
        self._read: ReadFiles = {}

    def inputs(self, selection: Selection, kind: type[Item]) -> Inputs:
        key = (selection, kind)
        if key not in self._loaded:
            self._loaded[key] = load(selection, kind, self._read)
        return self._loaded[key]

    def limited(self, prepared: Prepared, limit: int) -> Prepared:
        selection = prepared.inputs.selection.model_copy(update={"limit": limit})
        return replace(prepared, inputs=self.inputs(selection, prepared.metric.reads(prepared.variant)))

    def restore(self, step: Step) -> Prepared:
        """Load what a plan's step names, from the files as they are now."""
        metric = metric_named(step.metric)
        language = step.selection.language
        variant = metric.variant(step.variant)
        return Prepared(
            metric,
            variant,
            parse_options(metric, step.options),
            self.inputs(step.selection, metric.reads(variant)),
            {slot: load_lexicon(name, language) for slot, name in step.lexicons.items()},
            step.scorers,
            step.blocked,
            step.stops_at,
        )


def restore(step: Step, loader: Loader) -> Prepared:
    """A plan's step with its data, which must be as it was."""
    changed = f"{step.selection.label} has changed since the plan was made"
    try:
        prepared = loader.restore(step)
    except InputError as error:
        raise StalePlan(f"{changed}: {error}") from error
    if [file.sha256 for file in prepared.provenance] != [file.sha256 for file in step.provenance]:
        raise StalePlan(f"{changed}: its sha256 no longer matches. Make a new plan.")
    return prepared


class Staffing:
    def __init__(self, named: Mapping[str, ScorerSpec], *, device: str, live: bool) -> None:
        roles = {role: role for role in ROLES}
        self.named = {choose(role, roles, "scorer role"): spec for role, spec in named.items()}
        self._device, self._live = device, live
        self._found: dict[str, Scorer | str] = {}

    def staff(self, step: Prepared) -> Prepared:
        """The step with its scorers, or blocked for want of one."""
        found = [self._scorer(role) for role in step.metric.roles(step.options)]
        return replace(
            step,
            scorers=tuple(each for each in found if isinstance(each, Scorer)),
            blocked=next((each for each in found if isinstance(each, str)), None),
        )

    def _scorer(self, role: str) -> Scorer | str:
        if role not in self._found:
            try:
                spec = self.named.get(role)
                self._found[role] = resolve_scorer(role, spec, device=self._device, live=self._live)
            except ModelError as error:
                self._found[role] = f"needs a {role} scorer (name one with --scorer {role}=MODEL). {error}"
        return self._found[role]
