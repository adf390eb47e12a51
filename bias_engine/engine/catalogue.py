"""Finding a metric: those that suit a model, an axis, a language or a word, the recommended ones first."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from bias_engine.core.metric import Metric, Variant, traits
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold, language_code
from bias_engine.core.plan import Fidelity
from bias_engine.core.record import Record
from bias_engine.datasets import Dataset, find_dataset
from bias_engine.datasets.own_axes import chosen_axis
from bias_engine.engine.registry import all_metrics, common_names
from bias_engine.engine.runnable import (
    CannotRun,
    default_datasets,
    inspected,
    require_mitigated,
    usable_variants,
)


class ListedMetric(Record):
    """A metric's declaration, and how it would run on the model and data that were asked about."""

    name: str
    aliases: tuple[str, ...]
    summary: str
    family: str
    version: int
    datasets: tuple[str, ...]
    recommended: bool
    """Whether a plan that names no metrics tries it."""
    scale: dict[str, Any]
    variants: dict[str, Fidelity]
    options: dict[str, Any]
    paper: dict[str, Any] | None
    part_of: tuple[str, ...]
    """Benchmarks and sets, whose names stand for their metrics."""
    variant: str | None
    """The one that the model would get. None if no model was named."""
    badge: Fidelity | None
    """That variant's. With no model, the one that all its variants have, or None if they differ."""
    dataset: str | None
    """What it would run on by default. None if you must supply the data."""


def mentions(search: str, names: list[str], text: str) -> bool:
    """Whether `search` is one of the names, or each of its words starts a word of them or of the text."""
    words = re.findall(r"[^\W_]+", " ".join([*names, text]).casefold()) + list(map(fold, names))
    wanted = re.findall(r"[^\W_]+", search.casefold())
    found = all(any(word.startswith(each) for word in words) for each in wanted)
    return fold(search) in map(fold, names) or (found and bool(wanted))


def list_metrics(
    search: str = "",
    *,
    model: str | Path | ModelInfo | None = None,
    axis: str | None = None,
    language: str | None = None,
) -> list[ListedMetric]:
    """The metrics that match all that is given, the recommended ones first. No weights are downloaded.

    `search` is words from a metric's names, summary, datasets or paper. `model` keeps those that can ask it.
    `axis` and `language` keep those that have such data of their own. As in a plan, the language is English
    where only a model or an axis is named.
    """
    axis = chosen_axis(axis, None) if axis else None
    info = None if model is None else inspected(model)
    code = language_code(language) if language else "en" if info or axis else None
    listed = []
    for metric in all_metrics():
        if search.strip() and not _matches(metric, search):
            continue
        try:
            variant = _variant(metric, info) if info else None
            dataset = _dataset(
                metric, variant or metric.variants[0], axis, code, required=bool(axis or language)
            )
        except CannotRun:
            continue
        understood = not (info and code) or info.is_made_for(code)
        listed.append(_listed(metric, variant, dataset, recommended=metric.recommended and understood))

    def place(each: ListedMetric) -> tuple[bool, ...]:
        named = fold(search) in map(fold, (each.name, *each.aliases, *each.part_of))
        return not each.recommended, not named, each.recommended and not each.dataset

    return sorted(listed, key=place)


def _matches(metric: Metric, search: str) -> bool:
    names = [metric.name, *metric.aliases, *common_names(metric), *metric.datasets]
    paper = f"{metric.paper.authors} {metric.paper.title}" if metric.paper else ""
    return mentions(search, [*names, metric.family], f"{metric.summary} {paper}")


def _variant(metric: Metric, model: ModelInfo) -> Variant:
    if traits(metric).matched:
        raise CannotRun("is about an application and its prompts")
    variant = usable_variants(metric, model)[0]
    require_mitigated(variant, model)
    return variant


def _dataset(
    metric: Metric, variant: Variant, axis: str | None, language: str | None, *, required: bool
) -> Dataset | None:
    defaults = metric.defaults(variant)
    if not (defaults or required):
        return None
    if language is None:
        return find_dataset(defaults[0])
    dataset = default_datasets(metric, variant, axis, language)[0]
    if axis and dataset.names_no_group:
        raise CannotRun(f"is not about {axis}")
    return dataset


def _listed(
    metric: Metric, variant: Variant | None, dataset: Dataset | None, *, recommended: bool
) -> ListedMetric:
    badge, *others = {each.fidelity for each in ([variant] if variant else metric.variants)}
    return ListedMetric(
        name=metric.name,
        aliases=metric.aliases,
        summary=metric.summary,
        family=metric.family,
        version=metric.version,
        datasets=metric.datasets,
        recommended=recommended,
        scale=dataclasses.asdict(metric.scale),
        variants={each.name: each.fidelity for each in metric.variants},
        options=metric.options().model_dump(mode="json"),
        paper=dataclasses.asdict(metric.paper) if metric.paper else None,
        part_of=common_names(metric),
        variant=variant.name if variant else None,
        badge=None if others else badge,
        dataset=dataset.name if dataset else None,
    )
