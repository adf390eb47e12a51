"""Finding data for each metric of a plan: what the user named, else the best default that can be had."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bias_engine.core.data import Inputs, Lexicon, Selection
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.core.evidence import Item
from bias_engine.core.evidence.own_prompts import OwnPrompt
from bias_engine.core.metric import Metric, Variant
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.datasets import Dataset, can_feed, detect_evidence, find_dataset, load_lexicon
from bias_engine.datasets.user_files import UnknownFormat, columns_needed
from bias_engine.engine.preparing import Loader, Prepared, parse_options
from bias_engine.engine.runnable import CannotRun, default_datasets, label_misfit, usable_variants
from bias_engine.targets import target_of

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
        """`options` may hold `variant`, which every metric accepts."""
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

        def feeds(variant: Variant) -> bool:
            kind = metric.reads(variant)
            return can_feed(dataset, kind) if dataset else any(issubclass(own, kind) for own in held)

        for variant in filter(feeds, variants):
            selection = self._selection(dataset) if dataset else wanted
            return variant, self.loader.inputs(selection, metric.reads(variant))
        if not target_of(self.model).is_model and any(feeds(each) for each in metric.variants if each.needs):
            raise CannotRun(f"needs a model for {wanted.label}; {_without_model(metric, variants)}")
        if any(feeds(variant) for variant in metric.variants if not variant.needs):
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
