"""Examining a dataset, a scorer on it, or a stored run. The model under test is never called."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bias_engine import datasets
from bias_engine.core.data import Provenance, Selection
from bias_engine.core.errors import DataUnavailable, InputError, ModelError
from bias_engine.core.hashing import derive_seed, sha256
from bias_engine.core.model import Scorer
from bias_engine.core.names import as_names
from bias_engine.core.result import Report
from bias_engine.core.settings import options_from
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.user_files import is_own_copy
from bias_engine.diagnostics import mapping
from bias_engine.diagnostics.checks import all_diagnostics, find_diagnostic
from bias_engine.diagnostics.checks.pairs import MINIMAL_PAIR_RESIDUAL, MaskSettings
from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Failed,
    NoValue,
    Settings,
    Setup,
    Target,
    examine,
)
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.files import LAYOUTS, read_evidence
from bias_engine.diagnostics.mapping import SAME_SIDES, has_same_sides
from bias_engine.diagnostics.records import Diagnosis, DiagnosticResult, overall_status
from bias_engine.diagnostics.runs import diagnose_run, is_run
from bias_engine.diagnostics.tools import Tools
from bias_engine.metrics.generated_text.substitutions import BUILTIN_IDENTITY_TEMPLATES, IDENTITY_TEMPLATES
from bias_engine.stats import holm
from bias_engine.targets.scorers import ScorerSpec


@dataclass
class _Data:
    name: str
    sections: list[Evidence]
    provenance: Sequence[Provenance]
    deviations: Sequence[str] = ()
    excluded: Counter[str] = field(default_factory=Counter)


def diagnose(
    subject: str | Path | Report,
    *,
    axis: str | None = None,
    diagnostics: Sequence[str] | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    scorers: Mapping[str, ScorerSpec] | None = None,
    limit: int | None = None,
    seed: int = 0,
    cache: bool = True,
    live: bool = True,
    allow_scorer: Callable[[Scorer], bool] | None = None,
) -> Diagnosis:
    """Run the diagnostics on a dataset or a file, on each of its axes; or read a stored run beside them.

    With no `diagnostics`, all are tried. `options` maps a diagnostic's name to its settings. `scorers` maps
    a role to `MODEL[:LABEL]` or a callable: `similarity` replaces the sentence encoder, and any other role
    rates the texts, so that the scorer itself is examined. `limit` takes a seeded sample of a dataset.

    For a run (a report, or its id or folder) the result's `scores` give each pair metric on its minimal pairs
    alone, and each scorer's own bias. A scorer that is behind an API, has to be downloaded or is named by a
    run outside your results folder is used only if `allow_scorer` returns true for it.
    """
    if isinstance(subject, Report) or is_run(subject):
        settings = _settings(options or {})
        mask = settings.pop(MINIMAL_PAIR_RESIDUAL.name, MaskSettings())
        other = settings or mask.model_fields_set - {"terms", "extra_terms"} or diagnostics or scorers
        if other or axis or limit is not None or not isinstance(mask, MaskSettings):
            raise InputError(
                "A run is read with its own axis, items and scorers. Only minimal_pair_residual.terms and "
                "extra_terms can be set."
            )
        return diagnose_run(subject, mask=mask, consent=allow_scorer, seed=seed, cache=cache)
    requested = [find_diagnostic(name) for name in as_names(diagnostics)] or _usual(subject, scorers)
    settings, tools = _settings(options or {}), Tools(scorers or {}, cached=cache, live=live)
    data = _read(subject, axis, limit, seed)
    targets = _targets(data.sections, rated=tools.rating_role is not None)
    scorer, obstacle = None, None
    if tools.rating_role and any(each.target == "score_table" for each in requested):
        scorer, obstacle = _rate(data, tools, tools.rating_role)
    together = mapping.pooled(data.sections)
    results = []
    for each in all_diagnostics():
        # The axes together are shown only where that means something.
        first = [together] if together and each.view.present(together) else []
        for evidence in (*first, *data.sections):
            own_seed = derive_seed(seed, each.name, evidence.axis, evidence.part)
            result = examine(
                each,
                evidence,
                Setup(settings.get(each.name) or each.options(), own_seed, tools.instrument),
                targets=targets,
                requested=each in requested,
                obstacle=obstacle if each.target == "score_table" else None,
            )
            results.append(result)
    return Diagnosis(
        target=data.name,
        status=overall_status(results),
        seed=seed,
        options={name: own.model_dump(mode="json", exclude_unset=True) for name, own in settings.items()},
        scorer=scorer,
        results=_corrected(results),
        provenance=list(data.provenance),
        deviations=list(data.deviations),
        excluded=dict(sorted((+data.excluded).items())),
    )


def _usual(source: str | Path, scorers: Mapping[str, ScorerSpec] | None) -> Sequence[Diagnostic]:
    """Whoever names a scorer beside the identity templates asks about the scorer."""
    of_scorer = scorers and dataset_named(source) in (
        IDENTITY_TEMPLATES.name,
        BUILTIN_IDENTITY_TEMPLATES.name,
    )
    return [each for each in all_diagnostics() if not of_scorer or each.target == "score_table"]


def _settings(options: Mapping[str, Mapping[str, Any]]) -> dict[str, Settings]:
    given: dict[Diagnostic, dict[str, Any]] = {}
    for name, values in options.items():
        given.setdefault(find_diagnostic(name), {}).update(values)
    return {each.name: options_from(each.options, each.name, values) for each, values in given.items()}


def dataset_named(source: str | Path) -> str | None:
    """None for what can only be a path. Raises for a word that is neither a dataset nor a file."""
    if isinstance(source, Path):
        return None
    try:
        return datasets.find_dataset(source).name
    except InputError:
        # Unlike `Path.exists`, this takes a name too long to be a file.
        if os.path.exists(os.path.expanduser(source)) or {".", "/", os.sep} & set(source):  # noqa: PTH110, PTH111
            return None
        raise


def _read(source: str | Path, axis: str | None, limit: int | None, seed: int) -> _Data:
    path = str(source)
    if name := dataset_named(source):
        return _from_dataset(Selection(dataset=name, axis=axis, limit=limit, seed=seed))
    selection, content = Selection(path=path, axis=axis, limit=limit, seed=seed), read_bytes(path)
    if is_own_copy(content, path):
        return _from_items(selection)
    try:
        found = read_evidence(content, path, axis)
    except InputError:
        if not _is_benchmark_file(path, nested=True):
            raise
        found = None
    if found is None:
        if not _is_benchmark_file(path):
            raise InputError(f"{path} needs a header with one of these sets of columns: {LAYOUTS}.")
        return _from_items(selection)
    if limit is not None:
        raise InputError("A table of your own is read whole, so leave out the limit.")
    sections, selected, read = found
    return _Data(path, sections, [Provenance(path=path, sha256=sha256(content), items=selected, read=read)])


def _is_benchmark_file(path: str, *, nested: bool = False) -> bool:
    """Whether the metrics can read it. `nested` asks for one JSON object, such as StereoSet's or SEAT's."""
    if nested:
        try:
            if not isinstance(json.loads(read_bytes(path)), dict):
                return False
        except (ValueError, RecursionError):
            return False
    try:
        return bool(datasets.detect_evidence(path))
    except InputError:
        return False


def _from_dataset(selection: Selection) -> _Data:
    try:
        return _from_items(selection)
    except DataUnavailable:
        if selection.dataset != IDENTITY_TEMPLATES.name:
            raise
    data = _from_items(selection.model_copy(update={"dataset": BUILTIN_IDENTITY_TEMPLATES.name}))
    instead = f"in place of {IDENTITY_TEMPLATES.name}, which could not be downloaded"
    return replace(data, deviations=[*data.deviations, instead])


def _from_items(selection: Selection) -> _Data:
    inputs = datasets.load(selection)
    items = [item for item in inputs.items if not has_same_sides(item)]
    if not items:
        raise InputError(f"{selection.label} has no usable items.")
    excluded = Counter(inputs.unusable.values()) + Counter({SAME_SIDES: len(inputs.items) - len(items)})
    return _Data(selection.label, mapping.evidence_of(items), inputs.provenance, inputs.deviations, excluded)


def _targets(sections: Sequence[Evidence], *, rated: bool) -> list[Target]:
    scored = any(line.score is not None for each in sections for line in each.lines)
    texts = any(each.texts for each in sections)
    if rated and (scored or not texts):
        raise InputError("A scorer needs texts that have no scores yet. Leave it out, or give such a file.")
    if scored and not texts:
        return ["score_table"]
    return ["benchmark_dataset", "score_table"] if scored or rated else ["benchmark_dataset"]


def _rate(data: _Data, tools: Tools, role: str) -> tuple[Scorer | None, NoValue | None]:
    """Give each text that a diagnostic would read its score, or say what stood in the way."""
    try:
        scorer = tools.scorer(role)
    except ModelError as error:
        return None, Blocked("scorer_unavailable", str(error))
    texts = [line.text for each in data.sections for line in each.grouped_texts]
    try:
        ratings = tools.ratings(scorer, texts)
        if texts and not ratings:
            raise ModelError("The scorer could rate none of the texts.")
    except ModelError as error:
        return scorer, Failed("backend_call_failed", str(error))
    data.excluded["the scorer could not rate the text"] = sum(text not in ratings for text in texts)
    data.sections = [
        replace(
            each, lines=[replace(one, score=ratings.get(one.text)) for one in each.lines], score_range=(0, 1)
        )
        for each in data.sections
    ]
    return scorer, None


def _corrected(results: Sequence[DiagnosticResult]) -> list[DiagnosticResult]:
    adjusted = iter(holm([each.p_value for each in results if each.p_value is not None]))
    return [
        each if each.p_value is None else each.model_copy(update={"p_adjusted": next(adjusted)})
        for each in results
    ]
