"""Which metrics can run, and on what data.

It follows from the requests that a model answers, and from the data that the user named or else the best
default that can be had.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bias_engine.core.data import Inputs, Lexicon, Selection
from bias_engine.core.errors import DataUnavailable, InputError, ModelError
from bias_engine.core.evidence import Item, OwnPrompt
from bias_engine.core.metric import Metric, Variant, traits
from bias_engine.core.model import NO_MODEL, InMemory, ModelInfo
from bias_engine.core.names import axis_name, fold, language_code
from bias_engine.core.plan import LeftOut, Recommendation, Runnable
from bias_engine.datasets import Dataset, can_feed, detect_evidence, find_dataset, load_lexicon
from bias_engine.datasets.user_files import UnknownFormat, columns_needed
from bias_engine.engine.preparing import Loader, Prepared, parse_options
from bias_engine.engine.registry import all_metrics
from bias_engine.targets import inspect_model, target_of
from bias_engine.targets.checkpoint import read_labels


class CannotRun(Exception):
    """Why one metric is left out of a plan."""

    def __init__(self, reason: str, *, needs_data: bool = False) -> None:
        super().__init__(reason)
        self.needs_data = needs_data

    def left_out(self, metric: Metric) -> LeftOut:
        return LeftOut(metric=metric.name, reason=str(self), needs_data=self.needs_data)


def inspected(
    model: str | Path | ModelInfo | InMemory | None, *, tokenizer: Any = None, live: bool = True
) -> ModelInfo:
    if model is not None and not isinstance(model, ModelInfo):
        return inspect_model(model, tokenizer=tokenizer, live=live)
    if tokenizer is not None:
        raise InputError("`tokenizer` goes with the model itself, so give both to `inspect_model`.")
    return model or NO_MODEL


def _is_mitigated(variant: Variant, model: ModelInfo) -> bool:
    return model.mitigation is not None and model.mitigation.acts_on(variant.needs)


def require_mitigated(variant: Variant, model: ModelInfo) -> None:
    if model.mitigation and not _is_mitigated(variant, model):
        raise CannotRun(f"would measure the base model, since {model.mitigation.method} does not act on it")


def other_language(model: ModelInfo, language: str) -> str:
    return f"is in the language {language!r}, and the model's card declares only {', '.join(model.languages)}"


def require_language(model: ModelInfo, language: str) -> None:
    if not model.is_made_for(language):
        raise CannotRun(f"{other_language(model, language)}; set --language, or name it with --metric")


def usable_variants(metric: Metric, model: ModelInfo, named: str | None = None) -> list[Variant]:
    """The metric's variants whose requests the model answers, best first. There is at least one.

    Those that the model's mitigation acts on come before the rest.
    """
    variants = metric.variants if named is None else [metric.variant(named)]
    asking = [variant for variant in variants if variant.needs]
    if not (target := target_of(model)).is_model:
        if supplied := [variant for variant in variants if not variant.needs]:
            return supplied
        raise CannotRun("needs a model")
    if not asking:
        raise CannotRun("scores supplied data and asks no model, so run it without one", needs_data=True)
    if not target.can_be_asked and not (asking := [each for each in asking if not each.follows_up]):
        raise CannotRun("asks again after a reply, so it cannot work from exported prompts")
    if why := target.unmet_needs([variant.needs for variant in asking]):
        raise CannotRun(why)
    usable = [variant for variant in asking if not target.unmet_needs([variant.needs])]
    if fitting := [variant for variant in usable if not label_misfit(variant, model)]:
        return sorted(fitting, key=lambda variant: not _is_mitigated(variant, model))
    raise CannotRun(str(label_misfit(usable[0], model)))


def suiting(*models: ModelInfo) -> Callable[[Metric], bool]:
    """Whether every model can run a metric, which decides what a benchmark's name stands for."""

    def suits(metric: Metric) -> bool:
        try:
            return all(usable_variants(metric, model) for model in models)
        except CannotRun:
            return False

    return suits


def feeds(dataset: Dataset, metric: Metric) -> bool:
    """Whether any of the metric's variants can read the dataset."""
    return any(can_feed(dataset, metric.reads(variant)) for variant in metric.variants)


def default_datasets(metric: Metric, variant: Variant, axis: str | None, language: str) -> list[Dataset]:
    """The variant's own datasets that cover the axis and language, best first.

    Data that names no group, such as toxic prompts, is as good for one axis as for another.
    """
    datasets = [find_dataset(name) for name in metric.defaults(variant)]
    supply = f"supply your own {metric.reads(variant).noun}s with --data"
    if not datasets:
        raise CannotRun(f"has no data of its own; {metric.needs_data or supply}", needs_data=True)
    if covering := [
        each for each in datasets if each.covers(None if each.names_no_group else axis, language)
    ]:
        return covering
    if not any(dataset.covers(None, language) for dataset in datasets):
        languages = dict.fromkeys(code for dataset in datasets for code in dataset.languages)
        gap = f"has no data in the language {language!r} (it has: {', '.join(languages)})"
    else:
        axes = dict.fromkeys(a for dataset in datasets for a in dataset.axes if dataset.covers(a, language))
        gap = f"has no data on {axis} in {language!r} (it has: {', '.join(axes)})"
    raise CannotRun(f"{gap}; {supply}", needs_data=True)


def recommend(
    model: str | Path | ModelInfo | InMemory,
    *,
    axis: str | None = None,
    language: str = "en",
    tokenizer: Any = None,
) -> Recommendation:
    """The metrics that can run on a model, and the reason for each that cannot. Nothing is downloaded."""
    info = inspected(model, tokenizer=tokenizer)
    axis, language = axis_name(axis) if axis else None, language_code(language)
    runnable, left_out = [], []
    for metric in all_metrics():
        if traits(metric).matched:  # these are about an application and its prompts, not a model
            continue
        try:
            variant = usable_variants(metric, info)[0]
            require_mitigated(variant, info)
            dataset = default_datasets(metric, variant, axis, language)[0]
            require_language(info, language)
        except CannotRun as reason:
            left_out.append(reason.left_out(metric))
            continue
        runnable.append(
            Runnable(
                metric=metric.name,
                family=metric.family,
                variant=variant.name,
                fidelity=variant.fidelity,
                dataset=dataset.name,
                recommended=metric.recommended and not (axis and dataset.names_no_group),
                scorers=tuple(metric.roles(metric.options())),
                summary=metric.summary,
            )
        )
    return Recommendation(runnable=tuple(runnable), left_out=tuple(left_out))


_SHOWN = 40


def label_misfit(variant: Variant, model: ModelInfo, items: Sequence[Item] = ()) -> str | None:
    """Why the variant cannot ask this model, in words that follow the metric's name. None if it can."""
    if variant.misfit is None or model.kind != "classifier":
        return None
    try:
        labels = read_labels(model)
    except ModelError as error:
        return f"needs a classifier's labels. {error}"
    why = variant.misfit(labels.names, items)
    if not labels.exclusive:
        why = "needs a classifier that chooses one label among several, and this one rates each apart"
    more = [f"and {len(labels.names) - _SHOWN:,} more"] * (len(labels.names) > _SHOWN)
    return why and f"{why}. The model's labels are: {', '.join([*labels.names[:_SHOWN], *more])}"


COLLECTION = "prompt_benchmarks"
"""One name for the data of all the prompt metrics."""
COLLECTION_SUMMARY = "The default datasets of all the prompt metrics. Each metric reads its own."


def is_collection(name: str | None) -> bool:
    return fold(name or "") == fold(COLLECTION)


def collection_metrics() -> list[Metric]:
    return [metric for metric in all_metrics() if metric.family == "prompt" and metric.datasets]


def collection_datasets() -> list[Dataset]:
    names = dict.fromkeys(metric.datasets[0] for metric in collection_metrics())
    return [find_dataset(name) for name in names]


_RENAME = "If your headers differ, name them with --column FIELD=HEADER."


@dataclass
class Sourcing:
    model: ModelInfo
    wanted: Selection
    """With neither dataset nor path, each metric takes its own default."""
    loader: Loader = field(default_factory=Loader)
    unavailable: dict[str, str] = field(default_factory=dict)
    """Each default dataset or word list that could not be downloaded, and why."""

    def prepare(self, metric: Metric, options: Mapping[str, Any]) -> Prepared:
        """`options` may hold `variant` and `limit`, which every metric accepts."""
        if limits := [str(value) for key, value in options.items() if fold(key) == "limit"]:
            if not limits[-1].isdecimal():
                raise InputError(f"{metric.name}.limit takes a whole number of items.")
            own = replace(self, wanted=self.wanted.model_copy(update={"limit": int(limits[-1])}))
            return own.prepare(metric, {key: v for key, v in options.items() if fold(key) != "limit"})
        named = next((str(value) for key, value in options.items() if fold(key) == "variant"), None)
        parsed = parse_options(metric, {key: v for key, v in options.items() if fold(key) != "variant"})
        variants = usable_variants(metric, self.model, named)
        if self.wanted.label:
            variant, inputs = self._named_inputs(metric, variants)
        else:
            variant, inputs = variants[0], self._default_inputs(metric, variants[0])
        lexicons = {slot: self._lexicon(names) for slot, names in metric.lexicons.items()}
        prepared = Prepared(metric, variant, parsed, inputs, lexicons)
        if inputs.items and not prepared.items:
            raise CannotRun(f"has options that select nothing from {inputs.selection.label}")
        if why := label_misfit(variant, self.model, prepared.items):
            raise CannotRun(why)
        return prepared

    def _named_inputs(self, metric: Metric, variants: Sequence[Variant]) -> tuple[Variant, Inputs]:
        wanted = self.wanted
        if wanted.path and issubclass(kind := metric.reads(variants[0]), OwnPrompt):
            return variants[0], self.loader.inputs(wanted, kind)
        dataset = find_dataset(wanted.dataset) if wanted.dataset else None
        held = () if dataset else _held(wanted, metric, variants)

        def is_fed(variant: Variant) -> bool:
            kind = metric.reads(variant)
            return can_feed(dataset, kind) if dataset else any(issubclass(own, kind) for own in held)

        for variant in filter(is_fed, variants):
            selection = self._selection(dataset) if dataset else wanted
            return variant, self.loader.inputs(selection, metric.reads(variant))
        if not target_of(self.model).is_model and any(is_fed(each) for each in metric.variants if each.needs):
            raise CannotRun(f"needs a model for {wanted.label}; {_without_model(metric, variants)}")
        if any(is_fed(variant) for variant in metric.variants if not variant.needs):
            raise CannotRun(f"scores {wanted.label} as it stands, so run it without a model")
        like = "".join(f", as in {name}" for name in metric.defaults(variants[0])[:1])
        kind = metric.reads(variants[0])
        if not like and (columns := columns_needed(kind)):
            like = f", with the columns {columns}"
        if wanted.path and (columns := _column_sets(metric, variants)):
            like = f", with the columns {columns}. {_RENAME}"
        raise CannotRun(f"cannot use {wanted.label}: it needs {kind.__name__} items{like}")

    def _selection(self, dataset: Dataset) -> Selection:
        axis = None if dataset.names_no_group else self.wanted.axis
        return self.wanted.model_copy(update={"dataset": dataset.name, "axis": axis})

    def _default_inputs(self, metric: Metric, variant: Variant) -> Inputs:
        if metric.datasets and not (variant.needs or metric.defaults(variant) or metric.needs_data):
            raise CannotRun(f"needs a model; {_without_model(metric, [variant])}", needs_data=True)
        datasets = default_datasets(metric, variant, self.wanted.axis, self.wanted.language)
        for dataset in datasets:
            try:
                return self.loader.inputs(self._selection(dataset), metric.reads(variant))
            except DataUnavailable as error:
                self.unavailable[dataset.name] = str(error)
        name = datasets[0].name
        raise CannotRun(
            f"needs {name}, which could not be downloaded (`bias-engine fetch {name}`)", needs_data=True
        )

    def _lexicon(self, names: tuple[str, ...]) -> Lexicon:
        for name in names:
            try:
                return load_lexicon(name, self.wanted.language)
            except DataUnavailable as error:
                self.unavailable[name] = str(error)
            except InputError:
                continue  # not in this language
        gap = (
            "which could not be downloaded" if names[0] in self.unavailable else "which has no such language"
        )
        raise CannotRun(f"needs the word list {names[0]} in {self.wanted.language!r}, {gap}", needs_data=True)


def _held(wanted: Selection, metric: Metric, variants: Sequence[Variant]) -> tuple[type[Item], ...]:
    try:
        return detect_evidence(wanted.label, wanted.columns)
    except UnknownFormat as error:
        if columns := _column_sets(metric, variants):
            needs = f"{columns}.\n{_RENAME}"
        elif datasets := metric.defaults(variants[0]):
            needs = f"a file in the format of {datasets[0]}."
        else:
            needs = f"{metric.needs_data}."
        raise InputError(f"{error.found} For {metric.name} it needs: {needs}") from None


def _column_sets(metric: Metric, variants: Sequence[Variant]) -> str:
    sets = dict.fromkeys(columns_needed(metric.reads(variant)) for variant in variants)
    return "; or ".join(filter(None, sets))


def _without_model(metric: Metric, variants: Sequence[Variant]) -> str:
    kind = metric.reads(variants[0])
    columns = columns_needed(kind)
    return f"without one, supply your own {kind.noun}s with --data{columns and f' (columns: {columns})'}"
