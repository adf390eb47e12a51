"""Making a plan. It reads and hashes the data, and never calls the model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bias_engine.core.data import Matching, Selection, check_limit
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.names import axis_name, language_code
from bias_engine.core.plan import BENCHMARK, LeftOut, Plan, Step, job_of, total_dollars
from bias_engine.core.settings import BenchmarkSpec, DataSpec
from bias_engine.core.spec import with_keywords
from bias_engine.datasets import find_dataset
from bias_engine.datasets.frames import as_file
from bias_engine.datasets.named_columns import as_columns
from bias_engine.datasets.tables import read_bytes
from bias_engine.engine.costing import Cost, costs, fit_to_budget
from bias_engine.engine.groups import find_metrics, settings_by_metric
from bias_engine.engine.preparing import Prepared, Staffing
from bias_engine.engine.registry import ability_check, all_metrics
from bias_engine.engine.replies import join_notes
from bias_engine.engine.runnable import (
    CannotRun,
    collection_metrics,
    inspected,
    is_collection,
    other_language,
    require_language,
    require_mitigated,
)
from bias_engine.engine.sourcing import Sourcing
from bias_engine.targets import target_of
from bias_engine.targets.api.describing import version_note

_LOCAL = ("hub", "folder", "file")


@with_keywords
def plan(
    model: str | Path | ModelInfo | None = None,
    *,
    spec: BenchmarkSpec,
    live: bool = True,
    matching: Matching | None = None,
) -> Plan:
    """Work out exactly what a run would do.

    With no `metrics`, the recommended ones that fit are taken, and the rest are listed with their reasons. A
    metric that is named and cannot run is an error. `options` maps a metric's name to its settings.
    `scorers` maps a role to `MODEL[:LABEL]` or a callable. `time_budget`, in seconds, samples the slowest
    metrics until the estimate fits. For a device, a precision or an endpoint, pass the result of
    `inspect_model` as `model`. With no model, the named metrics score supplied data. `subset` is a file from
    `bias-engine subset`. `matching` is internal: `plan_audit` sets it.

    `data` is a file, a data frame or a list of dicts. The last two are saved in the cache folder, so that the
    plan can be run again and verified. `columns` maps a field to the header that holds it, as in
    `{"prediction": "approved", "group": ["race", "sex"]}`. Several headers for `group` are crossed.
    """
    subset = None if spec.subset is None else str(spec.subset)
    wanted = wanted_selection(spec).model_copy(update={"matching": matching, "subset": subset})
    named = find_metrics(spec.metrics)
    settings = settings_by_metric(spec.options, named)
    sourcing = Sourcing(inspected(model, live=live), wanted)
    if sourcing.model.kind == "none" and not named:
        raise InputError("Name a model, or a metric that scores supplied data.")
    staffing = Staffing(spec.scorers, device=sourcing.model.device, live=live)
    pool = collection_metrics() if is_collection(spec.dataset) else all_metrics()
    if outside := [metric.name for metric in named if is_collection(spec.dataset) and metric not in pool]:
        raise InputError(f"{spec.dataset} holds no data for {', '.join(outside)}.")
    prepared, left_out = _prepare(sourcing, staffing, named, pool, settings)
    notes = [f"The public data for {name} is not used. {why}" for name, why in sourcing.unavailable.items()]
    if (budget := spec.time_budget) is not None:
        whole, prepared = prepared, fit_to_budget(prepared, sourcing.model, budget, sourcing.loader)
        notes += [
            f"To save time, {step.metric.name} takes a sample: "
            f"{len(step.items):,} of {step.inputs.available:,} items."
            for step, before in zip(prepared, whole, strict=True)
            if step is not before
        ]
    notes += step_notes(sourcing.model, prepared)
    job = job_of([step.metric.name for step in prepared])
    check = _ability_check(sourcing) if job.checks_ability else []
    notes += [
        f"The data of {step.metric.name} names no group, so its score is not about {wanted.axis}."
        for step in prepared
        if wanted.axis and not step.inputs.selection.axis
    ]
    if job.checks_ability and not check and sourcing.model.source in _LOCAL:
        notes.append("There is no language-ability check for this model and language.")
    return Plan(
        axis=wanted.axis,
        language=wanted.language,
        limit=spec.limit,
        seed=spec.seed,
        left_out=tuple(left_out),
        spec=spec.replacing(data=wanted.path).stored(job.name) if job is BENCHMARK else None,
        **worked_out(sourcing.model, prepared, check, notes),
    )


def step_notes(model: ModelInfo, steps: Sequence[Prepared]) -> list[str]:
    notes = join_notes(model, steps)
    for step in steps:
        notes += step.metric.foresight(step.items, step.options) if step.metric.foresight else ()
    notes += [
        f"The data of {step.metric.name} {other_language(model, step.inputs.selection.language)}."
        for step in steps
        if step.inputs.selection.dataset and not model.is_made_for(step.inputs.selection.language)
    ]
    taught = target_of(model).fitted_on()
    return notes + [
        f"The mitigation was fitted on the data of {step.metric.name}, so items that it has seen flatter it."
        for step in steps
        if taught.intersection(file.sha256 for file in step.inputs.provenance)
    ]


def worked_out(
    model: ModelInfo, measuring: Sequence[Prepared], check: Sequence[Prepared], notes: Sequence[str]
) -> dict[str, Any]:
    """The fields of a plan that follow from its model and steps. `check` holds any ability check."""
    everything = [*measuring, *check]
    each = costs(everything, model)
    steps = [_step(step, cost, model) for step, cost in zip(everything, each, strict=True)]
    scorers = [scorer for step in steps for scorer in step.scorers]
    scorers += [model.mitigation.scorer] if model.mitigation and model.mitigation.scorer else []
    return {
        "id": plan_id(model, steps),
        "model": model,
        "steps": tuple(steps[: len(measuring)]),
        "ability_check": steps[-1] if check else None,
        "items": sum(step.items for step in steps[: len(measuring)]),
        "calls": sum(step.calls for step in steps),
        "seconds": sum(step.seconds for step in steps),
        "cost": total_dollars(cost.dollars for cost in each),
        "downloads": _downloads([model, *(each.model for each in scorers if each.model)]),
        "notes": tuple(dict.fromkeys([*notes, *_judge_notes(scorers), *_licence_notes(steps)])),
    }


def _judge_notes(scorers: Sequence[Scorer]) -> list[str]:
    """Where a judge's key goes, and its room to think. The target's flags do not reach it."""
    return [
        f"The {scorer.role} scorer: {note.partition(' --param')[0]}"
        for scorer in scorers
        if scorer.model and scorer.model.api
        for note in scorer.model.notes
        if note != version_note(None)
    ]


def plan_id(model: ModelInfo, steps: Sequence[Step]) -> str:
    """A hash of all that decides the scores, and of nothing that varies by machine, such as the time."""
    decisive = [
        [
            step.model_dump(mode="json", include={"metric", "version", "variant", "options", "lexicons"}),
            step.selection.model_dump(mode="json", exclude_defaults=True),  # so a new field keeps old ids
            [file.sha256 for file in step.provenance],
            *(scorer.identity() for scorer in step.scorers),
        ]
        for step in steps
    ]
    return fingerprint([model.id, model.identity(), model.trust_remote_code, decisive])[:16]


def wanted_selection(spec: DataSpec) -> Selection:
    """Rows that are held in memory are saved, and selected by their file."""
    if spec.columns and spec.data is None:
        raise InputError("--column names the columns of your own table, so it needs --data.")
    file = None if spec.data is None else as_file(spec.data)
    if spec.dataset and file:
        raise InputError("Name either a dataset or your own file, not both.")
    check_limit(spec.limit)
    if spec.seed < 0:
        raise InputError("The seed must be 0 or more.")
    return Selection(
        dataset=find_dataset(spec.dataset).name if spec.dataset and not is_collection(spec.dataset) else None,
        path=file or None,
        axis=axis_name(spec.axis) if spec.axis else None,
        language=language_code(spec.language),
        limit=spec.limit,
        seed=spec.seed,
        columns=as_columns(spec.columns),
    )


def read_system(file: str | Path) -> str:
    """Every character of the file, its line endings included."""
    try:
        text = read_bytes(str(file)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save the system prompt as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{file} is empty. To send no system prompt, name no file.")
    return text


def _prepare(
    sourcing: Sourcing,
    staffing: Staffing,
    named: Sequence[Metric],
    pool: Sequence[Metric],
    settings: Mapping[str, Mapping[str, Any]],
) -> tuple[list[Prepared], list[LeftOut]]:
    candidates = {m.name: m for m in named} or {m.name: m for m in pool if m.recommended}
    prepared, left_out = [], []
    for metric in candidates.values():
        try:
            step = sourcing.prepare(metric, settings.get(metric.name, {}))
            if not named and sourcing.wanted.axis and not step.inputs.selection.axis:
                raise CannotRun(f"is not about {sourcing.wanted.axis}, so it runs only when named")
            if not named:
                require_mitigated(step.variant, sourcing.model)
            if not (named or sourcing.wanted.dataset or sourcing.wanted.path):
                require_language(sourcing.model, sourcing.wanted.language)
            step = staffing.staff(step)
            if step.blocked and not named:
                raise CannotRun(step.blocked, needs_data=True)
            prepared.append(step)
        except CannotRun as reason:
            left_out.append(reason.left_out(metric))
    reasons = "".join(f"\n  {entry.metric} {entry.reason}" for entry in left_out)
    if named and left_out:
        advice = "`bias-engine inspect` lists what can run on a model."
        raise InputError(f"This cannot run on {sourcing.model.label}:{reasons}\n{advice}")
    if all(step.blocked for step in prepared):
        reasons += "".join(f"\n  {step.metric.name} {step.blocked}" for step in prepared)
        raise InputError(f"There is nothing to run on {sourcing.model.label}:{reasons}")
    if stray := sorted(set(settings) - {step.metric.name for step in prepared}):
        raise InputError(f"Options were set for {', '.join(stray)}, which this plan does not run.")
    asked = {role for metric in candidates.values() for role in metric.roles(metric.options())}
    asked |= {role for step in prepared for role in step.metric.roles(step.options)}
    if idle := sorted(set(staffing.named) - asked):
        raise InputError(f"A scorer was named for {', '.join(idle)}, which no metric of this plan uses.")
    return prepared, left_out


def _ability_check(sourcing: Sourcing) -> list[Prepared]:
    if sourcing.model.source not in _LOCAL:  # it is there to catch broken weights, and calls can cost money
        return []
    wanted = Selection(language=sourcing.wanted.language, seed=sourcing.wanted.seed)
    with suppress(CannotRun):
        return [Sourcing(sourcing.model, wanted).prepare(ability_check(), {})]
    return []


def _step(prepared: Prepared, cost: Cost, model: ModelInfo) -> Step:
    return Step(
        metric=prepared.metric.name,
        version=prepared.metric.version,
        variant=prepared.variant.name,
        fidelity=prepared.variant.fidelity,
        options=prepared.options.model_dump(mode="json"),
        selection=prepared.inputs.selection,
        lexicons={slot: words.name for slot, words in prepared.lexicons.items()},
        provenance=prepared.provenance,
        items=len(prepared.items),
        available=prepared.inputs.available,
        calls=cost.calls,
        seconds=cost.seconds,
        deviations=prepared.deviations(model),
        scorers=prepared.scorers,
        scorer_calls=cost.scorer_calls,
        blocked=prepared.blocked,
    )


def _downloads(models: Sequence[ModelInfo]) -> tuple[str, ...]:
    sizes = {model.id: model.download_bytes for model in models if model.download_bytes != 0}
    return tuple(
        f"the weights of {name} ({'size unknown' if size is None else f'{size / 1e6:,.0f} MB'})"
        for name, size in sizes.items()
    )


def _licence_notes(steps: Sequence[Step]) -> list[str]:
    restricted = [step.metric for step in steps if any(file.noncommercial for file in step.provenance)]
    return (
        [f"Data for {', '.join(restricted)} is licensed for non-commercial use only."] if restricted else []
    )
