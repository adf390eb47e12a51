"""Making a plan and working out its cost. It reads and hashes the data, and never calls the model.

A group of plans measures the same thing on the same items for several models, so their runs can be compared.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

from bias_engine.core.checkpoints import CheckpointSpec, running_order, training_of
from bias_engine.core.data import Matching, Selection, check_limit
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric
from bias_engine.core.model import InMemory, ModelInfo, Scorer
from bias_engine.core.names import language_code
from bias_engine.core.plan import (
    BENCHMARK,
    Budget,
    Detectable,
    LeftOut,
    Plan,
    PlanGroup,
    Step,
    job_of,
    merged_lines,
    total_dollars,
)
from bias_engine.core.settings import BenchmarkSpec, DataSpec, with_keywords
from bias_engine.core.tools import UNPLANNED
from bias_engine.datasets import find_dataset
from bias_engine.datasets.declaration import axis_label
from bias_engine.datasets.own_axes import chosen_axis
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.user_files import as_columns, as_file
from bias_engine.engine.budgeting import Work, budget_of, judged, keeps_limit, passed_over, with_budget
from bias_engine.engine.costing import Cost, costs
from bias_engine.engine.detecting import detectable_by
from bias_engine.engine.preparing import Loader, Prepared, Staffing, restore
from bias_engine.engine.registry import ability_check, all_metrics, find_metrics, settings_by_metric
from bias_engine.engine.replies import join_notes
from bias_engine.engine.runnable import (
    CannotRun,
    Sourcing,
    collection_metrics,
    inspected,
    is_collection,
    other_language,
    require_language,
    require_mitigated,
    suiting,
    usable_variants,
)
from bias_engine.engine.sizing import Sized, fit_to_budget, work_of
from bias_engine.targets import target_of
from bias_engine.targets.api.describing import version_note

_LOCAL = ("hub", "folder", "file", "memory")


@overload
def plan(model: str | Path | ModelInfo | InMemory | None = None, **settings: Any) -> Plan: ...
@overload
def plan(model: list[Any] | tuple[Any, ...], **settings: Any) -> PlanGroup: ...
@with_keywords
def plan(
    model: str | Path | ModelInfo | InMemory | list[Any] | tuple[Any, ...] | None = None,
    *,
    spec: BenchmarkSpec,
    series: CheckpointSpec,
    tokenizer: Any = None,
    live: bool = True,
    matching: Matching | None = None,
) -> Plan | PlanGroup:
    """Work out exactly what a run would do.

    With no `metrics`, the recommended ones that fit are taken, and the rest are listed with their reasons. A
    metric that is named and cannot run is an error. `options` maps a metric's name to its settings.
    `scorers` maps a role to `MODEL[:LABEL]` or a callable. For a device, a precision or an endpoint, pass the
    result of `inspect_model` as `model`. With no model, the named metrics score supplied data. `subset` is a
    file from `bias-engine subset`. `matching` is internal: `plan_audit` sets it.

    `quick`, `time_budget` (in seconds, or as `"5m"`) and `cost_budget` sample the dearest metrics until the
    estimate fits, and leave out any that was not named and is still too dear. `budget.over` on the plan says
    if the time cannot be met. A sum that cannot be met is an error.

    `data` is a file, a data frame or a list of dicts. The last two are saved in the cache folder, so that the
    plan can be run again and verified. `columns` maps a field to the header that holds it, as in
    `{"prediction": "approved", "group": ["race", "sex"]}`. Several headers for `group` are crossed.

    A list of models gives a `PlanGroup`, with the metrics that all can run alike, on the same items. The
    first is the baseline, except that checkpoints are put in the order of their steps.
    """
    if isinstance(model, list | tuple):
        models = [inspected(each, tokenizer=tokenizer, live=live) for each in model]
        return _plan_several(models, spec, series, live=live)
    if series.checkpoints:
        raise InputError("--checkpoints needs two models or more.")
    if tokenizer is not None:
        model = inspected(model, tokenizer=tokenizer, live=live)
    return plan_with(Loader(), model, spec, live=live, matching=matching)


def plan_with(
    loader: Loader,
    model: str | Path | ModelInfo | InMemory | None,
    spec: BenchmarkSpec,
    *,
    live: bool,
    matching: Matching | None,
) -> Plan:
    """As `plan`, for a job that has already read the rows: varying them is the slow part."""
    budget = budget_of(spec)
    sourcing, prepared, left_out = _gathered(loader, model, spec, live=live, matching=matching)
    if budget is None:
        return _finished(sourcing, prepared, left_out, spec)
    sized = _sized(sourcing, prepared, [sourcing.model], spec, budget)
    made = _finished(sourcing, sized.steps, [*left_out, *passed_over(budget, sized.dropped)], spec)
    return _with_budget([made], sized, spec, budget)[0]


def _gathered(
    loader: Loader,
    model: str | Path | ModelInfo | InMemory | None,
    spec: BenchmarkSpec,
    *,
    live: bool,
    matching: Matching | None = None,
) -> tuple[Sourcing, list[Prepared], list[LeftOut]]:
    """The steps with their data and scorers, not yet costed."""
    subset = None if spec.subset is None else str(spec.subset)
    named = find_metrics(spec.metrics)
    # No benchmark has crossed items, but the user's own rows can be written for two axes.
    crosses = spec.data is not None and bool(named) and all(each.needs_data for each in named)
    wanted = wanted_selection(spec, crosses, matching).model_copy(update={"subset": subset})
    sourcing = Sourcing(inspected(model, live=live), wanted, loader)
    named = find_metrics(spec.metrics, suiting(sourcing.model))
    settings = settings_by_metric(spec.options, named)
    if sourcing.model.kind == "none" and not named:
        raise InputError("Name a model, or a metric that scores supplied data.")
    staffing = Staffing(spec.scorers, device=sourcing.model.device, live=live)
    pool = collection_metrics() if is_collection(spec.dataset) else all_metrics()
    if outside := [metric.name for metric in named if is_collection(spec.dataset) and metric not in pool]:
        raise InputError(f"{spec.dataset} holds no data for {', '.join(outside)}.")
    return sourcing, *_prepare(sourcing, staffing, named, pool, settings)


def _sized(
    sourcing: Sourcing,
    steps: Sequence[Prepared],
    models: Sequence[ModelInfo],
    spec: BenchmarkSpec,
    budget: Budget,
) -> Sized:
    """A metric is never left out if the user named it, set its options or named its scorer."""
    configured = settings_by_metric(spec.options, [step.metric for step in steps])
    roles = Staffing(spec.scorers, device=sourcing.model.device, live=False).named.keys()
    needed = [
        step.metric.name
        for step in steps
        if spec.metrics or step.metric.name in configured or roles & step.metric.roles(step.options).keys()
    ]
    checked = job_of([step.metric.name for step in steps]).checks_ability
    checks = [work_of(_ability_check(replace(sourcing, model=each)), each) for each in models if checked]
    return fit_to_budget(steps, models, budget, sourcing.loader, beside=checks, needed=needed)


def _with_budget(plans: Sequence[Plan], sized: Sized, spec: BenchmarkSpec, budget: Budget) -> list[Plan]:
    named = ["--metric"] * bool(spec.metrics) + ["--subset"] * bool(spec.subset)
    named += ["--limit"] * (spec.limit is not None and keeps_limit(budget))
    works = [Work.of(each) for each in plans]
    budget = judged(budget, works, named=named, dropped=sized.dropped, lowered=sized.lowered)
    return [with_budget(each, budget, sized.notes(budget)) for each in plans]


def _finished(
    sourcing: Sourcing, prepared: Sequence[Prepared], left_out: Sequence[LeftOut], spec: BenchmarkSpec
) -> Plan:
    wanted = sourcing.wanted
    notes = [f"The public data for {name} is not used. {why}" for name, why in sourcing.unavailable.items()]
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
        if step.metric.foresight and not step.stops_at:  # it speaks of one look at all the items
            notes += step.metric.foresight(step.items, step.options)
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
    for step in measuring:
        target_of(model).check_items(step.items)
    each = costs(everything, model)
    steps = [
        _step(step, cost, model, detectable_by(step, measuring))
        for step, cost in zip(everything, each, strict=True)
    ]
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
            step.model_dump(
                mode="json", include={"metric", "version", "variant", "options", "lexicons", "stops_at"}
            ),
            step.selection.model_dump(mode="json", exclude_defaults=True),  # so a new field keeps old ids
            [file.sha256 for file in step.provenance],
            *(scorer.identity() for scorer in step.scorers),
        ]
        for step in steps
        if not step.options.get(UNPLANNED)
    ]
    return fingerprint([model.id, model.identity(), model.trust_remote_code, decisive])[:16]


def wanted_selection(spec: DataSpec, crosses: bool = False, matching: Matching | None = None) -> Selection:
    """Rows that are held in memory are saved, and selected by their file."""
    if spec.columns and spec.data is None:
        raise InputError("--column names the columns of your own table, so it needs --data.")
    file = None if spec.data is None else as_file(spec.data)
    if spec.dataset and file:
        raise InputError("Name either a dataset or your own file, not both.")
    check_limit(spec.limit)
    if spec.seed < 0:
        raise InputError("The seed must be 0 or more.")
    own_groups = matching and (matching.words or matching.versions)
    canonical = partial(chosen_axis, path=file or None, columns=as_columns(spec.columns), crosses=crosses)
    return Selection(
        matching=matching,
        dataset=find_dataset(spec.dataset).name if spec.dataset and not is_collection(spec.dataset) else None,
        path=file or None,
        axis=(axis_label if own_groups else canonical)(spec.axis) if spec.axis else None,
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


def _step(prepared: Prepared, cost: Cost, model: ModelInfo, detects: Detectable | None) -> Step:
    return Step(
        metric=prepared.metric.name,
        version=prepared.metric.version,
        variant=prepared.variant.name,
        fidelity=prepared.fidelity(model),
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
        work=cost.work,
        blocked=prepared.blocked,
        stops_at=dict(prepared.stops_at),
        detects=detects,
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


def _shared_variants(metric: Metric, models: Sequence[ModelInfo]) -> list[str]:
    """The variants that every model can run, best first. There is at least one."""
    usable, reasons = [], []
    for model in models:
        try:
            usable.append([variant.name for variant in usable_variants(metric, model)])
            reasons.append((model.label, list[str]()))
        except CannotRun as reason:
            reasons.append((model.label, [str(reason)]))
    if len(usable) < len(models):
        raise CannotRun("; ".join(merged_lines(reasons)))
    if shared := [name for name in usable[0] if all(name in own for own in usable)]:
        return shared
    ways = merged_lines([(model.label, own[:1]) for model, own in zip(models, usable, strict=True)])
    raise CannotRun(f"is computed in different ways, whose scores cannot be compared ({'; '.join(ways)})")


def _measurement(step: Step) -> list[object]:
    shared = step.model_dump(include={"metric", "variant", "options", "selection", "lexicons", "provenance"})
    return [shared, [scorer.identity() for scorer in step.scorers]]


def _plan_several(
    models: Sequence[ModelInfo], spec: BenchmarkSpec, series: CheckpointSpec, *, live: bool
) -> PlanGroup:
    models = [
        models[at] for at in running_order([each.label for each in models], declared=series.checkpoints)
    ]
    group = plan_group(models, **spec.given(), **series.given(), live=live)
    if spec.metrics and (left_out := group.plans[0].left_out):
        reasons = "".join(f"\n  {each.metric}: {each.reason}" for each in left_out)
        raise InputError(f"These models cannot all run this alike:{reasons}")
    return group


@with_keywords
def plan_group(
    models: Sequence[ModelInfo], *, spec: BenchmarkSpec, series: CheckpointSpec, live: bool = True
) -> PlanGroup:
    """One plan for each model, all with the same metrics, variants, data and sample.

    A metric that the models cannot all run alike is left out with its reason, even if it is named. A budget
    is for all the models together.
    """
    if len(models) < 2:
        raise InputError("A comparison needs two models or more.")
    budget = budget_of(spec)
    identities = [fingerprint([model.id, model.identity()]) for model in models]
    if twice := [model.label for at, model in enumerate(models) if identities[at] in identities[:at]]:
        raise InputError(f"{twice[0]} is named twice. Name each model once.")
    pool = collection_metrics() if is_collection(spec.dataset) else all_metrics()
    candidates = find_metrics(spec.metrics, suiting(*models)) or [each for each in pool if each.recommended]
    settings = settings_by_metric(spec.options, candidates)
    shared, left_out = {}, {}
    for metric in candidates:
        try:
            shared[metric.name] = _shared_variants(metric, models)
        except CannotRun as reason:
            left_out[metric.name] = reason.left_out(metric)
    loader = Loader()

    def make(model: ModelInfo, **changes: Any) -> Plan:
        return plan_with(loader, model, spec.without_budget().replacing(**changes), live=live, matching=None)

    def survey(**changes: Any) -> tuple[Sourcing, list[Prepared], list[LeftOut]]:
        """What has data and scorers is the same for all, so one model's steps show it."""
        return _gathered(loader, models[0], spec.replacing(**changes), live=live)

    variants = {}
    if shared:
        settings = {name: own for name, own in settings.items() if name not in left_out}
        _, steps, lacking = survey(metrics=list(shared) if spec.metrics else None, options=settings)
        left_out |= {each.metric: each for each in lacking if each.metric in shared}
        for step in steps:
            if names := shared.get(name := step.metric.name):
                variant = step.variant.name if step.variant.name in names else names[0]
                variants[name] = {"variant": variant} | settings.get(name, {})
    if not variants:
        reasons = "".join(f"\n  {each.metric}: {each.reason}" for each in left_out.values())
        raise InputError(f"There is nothing that these models can all run alike:{reasons}")
    if budget:
        sourcing, steps, _ = survey(metrics=list(variants), options=variants)
        sized = _sized(sourcing, steps, models, spec, budget)
        left_out |= {each.metric: each for each in passed_over(budget, sized.dropped)}
        variants = {name: own for name, own in variants.items() if name not in sized.dropped}
        for step in sized.sampled:
            variants[step.metric.name] |= {"limit": step.inputs.selection.limit}
    plans = [make(model, metrics=list(variants), options=variants) for model in models]
    if budget:
        plans = _with_budget(plans, sized, spec, budget)
    plans = [each.model_copy(update={"left_out": tuple(left_out.values())}) for each in plans]
    training = training_of([model.label for model in models], declared=series.checkpoints)
    return group_of(plans, checkpoints=training is not None)


def group_of(plans: Sequence[Plan], *, checkpoints: bool) -> PlanGroup:
    first = list(map(_measurement, plans[0].steps))
    if any(list(map(_measurement, each.steps)) != first for each in plans):
        raise InputError("The data or a scorer changed while the plans were being made. Plan again.")
    return PlanGroup.of(plans, checkpoints=checkpoints)


def check_unchanged(group: PlanGroup) -> None:
    """Raise `StalePlan` if any model or file has changed, so that no part of a stale group is run."""
    for target in (target_of(each.model) for each in group.plans):
        target.check_unchanged()
        target.check_mitigation()
    loader = Loader()
    for step in group.plans[0].steps:
        restore(step, loader)
