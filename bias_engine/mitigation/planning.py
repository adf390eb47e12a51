"""Planning a mitigation. It reads and hashes the data, and never calls the model.

Inside its plan are ordinary ones: for the base model, for other axes, and for each method.
"""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut, Plan, Step, total_dollars
from bias_engine.core.settings import headers_by_field, with_keywords
from bias_engine.datasets import find_dataset
from bias_engine.engine import planning
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.engine.registry import find_metrics, settings_by_metric
from bias_engine.engine.runnable import Sourcing, inspected
from bias_engine.mitigation import choosing
from bias_engine.mitigation.choosing import Method, Settings, methods_for
from bias_engine.mitigation.fitting import FittingData, choose_fitting_data, texts_of
from bias_engine.mitigation.records import MethodPlan, MitigationPlan
from bias_engine.mitigation.spec import MitigationSpec
from bias_engine.mitigation.utility import TOLERANCES
from bias_engine.targets.scorers import ScorerSpec
from bias_engine.targets.target import local_seconds


@with_keywords
def plan_mitigation(
    model: str | Path | ModelInfo, *, spec: MitigationSpec, live: bool = True
) -> MitigationPlan:
    """Work out exactly what `mitigate` would fit and measure.

    With no `metrics`, a sample is taken of one or two that the methods can change. Utility is always
    measured, on its own data; naming a metric of that family chooses which. `options` maps a method's or a
    metric's name to its settings. `fit_data` is a dataset or a file to fit on. `tolerance` is the share of
    its utility that the model may lose: by default 0.1 of a likelihood, and 0.05 of an accuracy.
    `side_effects` adds a small sample on up to two other axes. The rest is as for `plan`.
    """
    tolerance = spec.tolerance
    if tolerance is not None and not (math.isfinite(tolerance) and 0 <= tolerance < 1):
        raise InputError("The tolerance is a share, from 0 to below 1: 0.05 allows a loss of 5%.")
    wanted = planning.wanted_selection(spec.replacing(axis=spec.axis or "gender"))
    info, loader = inspected(model, live=live), Loader()
    chosen, rest = methods_for(info, spec.methods, spec.options, live=live)
    named = list({metric.name: metric for metric in find_metrics(spec.metrics)}.values())
    settings = settings_by_metric(rest, named)
    usable = choosing.usable_utilities(info, chosen, [each for each in named if each.family == "utility"])
    of_utility = {name: settings.pop(name) for name in TOLERANCES if name in settings}
    of_bias = [each for each in named if each.family != "utility"]
    sourcing = Sourcing(info, wanted, loader)
    main = _bias_plan(sourcing, chosen, of_bias, settings, spec.scorers, live=live)
    steps = [restore(step, loader) for step in main.steps]
    utility, way = choosing.choose_utility(usable, chosen, steps)
    own = choosing.with_variant(of_utility.pop(utility.name, {}), way)
    if stray := next(iter(of_utility), None):
        raise InputError(f"Options were set for {stray}. Leave them out, or add --metric {stray}.")
    steps.append(Sourcing(info, Selection(seed=spec.seed), loader).prepare(utility, own))
    sides = side_plans(main, wanted.dataset, spec.scorers, loader, live=live) if spec.side_effects else []
    baseline = rebuilt(main, info, steps, main.ability_check, loader)

    measured = [baseline, *sides]
    tested, source = tested_texts(measured, loader), _fit_source(spec.fit_data, wanted)
    fitting = [choose_fitting_data(method.mitigator, source, tested, loader) for method in chosen]
    if spec.fit_data is not None and not any(fitting):
        raise InputError("None of these methods is fitted on data. Leave out --fit-data.")
    planned = [_method_plan(*each, measured, loader) for each in zip(chosen, fitting, strict=True)]
    parts: list[Plan | MethodPlan] = [*measured, *planned]
    notes = []
    if main.limit != spec.limit and any(step.items < step.available for step in main.steps):
        notes.append(f"Each metric takes up to {main.limit} items. A larger --limit can detect less change.")
    if spec.side_effects and not sides:
        notes.append("These metrics have no data on another axis, so side effects are not measured.")
    if info.kind == "classifier":
        notes.append("Utility is that of its vectors, and does not show whether it still classifies well.")
    if wanted.language != "en":
        notes.append("Utility is measured in English, so damage to other languages is not seen.")
    draft = MitigationPlan(
        id="",
        baseline=baseline,
        utility=utility.name,
        tolerance=TOLERANCES[utility.name] if tolerance is None else tolerance,
        side_effects=tuple(sides),
        methods=tuple(planned),
        left_out=main.left_out,
        calls=sum(part.calls for part in parts),
        seconds=sum(part.seconds for part in parts),
        cost=total_dollars(part.cost for part in parts),
        notes=tuple(notes),
        spec=spec.replacing(data=wanted.path).stored("mitigation"),
    )
    return draft.model_copy(update={"id": mitigation_id(draft)})


def mitigation_id(plan: MitigationPlan) -> str:
    methods = [
        [
            method.model_dump(mode="json", include={"method", "label", "options", "unaffected", "control"}),
            method.selection and method.selection.model_dump(mode="json", exclude_defaults=True),
            [file.sha256 for file in method.provenance],
            method.scorer and method.scorer.identity(),
        ]
        for method in plan.methods
    ]
    measured = [[each.id, each.axis, each.seed] for each in plan.measured]
    return fingerprint([measured, plan.utility, plan.tolerance, methods])[:16]


def tested_texts(measured: Sequence[Plan], loader: Loader) -> frozenset[str]:
    """Raises `StalePlan` if the data of any step has changed."""
    return texts_of(
        item for each in measured for step in each.all_steps for item in restore(step, loader).items
    )


def _bias_plan(
    sourcing: Sourcing,
    methods: Sequence[Method],
    named: Sequence[Metric],
    settings: Settings,
    scorers: Mapping[str, ScorerSpec],
    *,
    live: bool,
) -> Plan:
    model, wanted, limit = sourcing.model, sourcing.wanted, sourcing.wanted.limit
    left_out: list[LeftOut] = []
    if named:
        variants = choosing.named_variants(named, model, methods, settings)
    else:
        variants, left_out = choosing.default_variants(sourcing, methods, settings)
        limit = limit or choosing.default_limit(model, variants)
    own = {name: choosing.with_variant(settings.get(name, {}), each) for name, each in variants.items()}
    return planning.plan(
        model,
        metrics=list(variants),
        axis=wanted.axis,
        language=wanted.language,
        dataset=wanted.dataset,
        data=wanted.path,
        columns=headers_by_field(wanted.columns),
        limit=limit,
        seed=wanted.seed,
        options={**settings, **own},
        scorers=scorers,
        live=live,
    ).model_copy(update={"left_out": tuple(left_out)})


def _fit_source(fit_data: str | Path | None, wanted: Selection) -> Selection:
    source = Selection(axis=wanted.axis, language=wanted.language, seed=wanted.seed)
    if fit_data is None:
        return source
    if isinstance(fit_data, str) and not os.path.isfile(fit_data):  # noqa: PTH113  it takes any name
        with suppress(InputError):
            return source.model_copy(update={"dataset": find_dataset(fit_data).name})
    return source.model_copy(update={"path": str(fit_data)})


def _method_plan(
    method: Method, data: FittingData | None, measured: Sequence[Plan], loader: Loader
) -> MethodPlan:
    mitigator, items = method.mitigator, data.items if data else ()
    unaffected = tuple(
        step.metric for step in measured[0].steps if not method.changes(restore(step, loader).variant)
    )
    after = [found for base in measured if (found := on_model(base, method.model, unaffected, loader))]
    after += after[:1] if mitigator.control else []  # a control is not measured on other axes
    work = mitigator.fitting.work(items, method.options) if mitigator.fitting else 0
    return MethodPlan(
        method=mitigator.name,
        label=mitigator.name,
        options=method.options.model_dump(mode="json"),
        experimental=mitigator.experimental,
        selection=data.inputs.selection if data else None,
        provenance=data.inputs.provenance if data else (),
        items=len(items),
        overlapping=data.overlapping if data else 0,
        unaffected=unaffected,
        control=mitigator.control.summary if mitigator.control else None,
        calls=len(items) + sum(each.calls for each in after),
        seconds=local_seconds(work, method.model) + sum(each.seconds for each in after),
        cost=total_dollars(each.cost for each in after),
        scorer=method.model.mitigation.scorer if method.model.mitigation else None,
        downloads=tuple(line for line in after[0].downloads if line not in measured[0].downloads),
    )


_OTHER_AXES = ("race", "gender", "religion", "age")
_MOST_AXES = 2
_SIDE_SAMPLE = 50


def rebuilt(
    like: Plan, model: ModelInfo, steps: Sequence[Prepared], check: Step | None, loader: Loader
) -> Plan:
    ability = [restore(check, loader)] if check else []
    return like.model_copy(update=planning.worked_out(model, steps, ability, like.notes) | {"spec": None})


def on_model(base: Plan, model: ModelInfo, unaffected: Collection[str], loader: Loader) -> Plan | None:
    """The same steps for a mitigated model. None if it can change none of them."""
    steps = [restore(step, loader) for step in base.steps if step.metric not in unaffected]
    return rebuilt(base, model, steps, base.ability_check, loader) if steps else None


def side_plans(
    main: Plan, dataset: str | None, scorers: Mapping[str, ScorerSpec], loader: Loader, *, live: bool
) -> list[Plan]:
    """Small samples on other axes. A user's own file is not used, since its rows may name no axis."""
    steps = [restore(step, loader) for step in main.steps if step.selection.axis and not step.blocked]
    steps = [step for step in steps if step.metric.reads(step.variant).can_sample] or steps
    limit = min(_SIDE_SAMPLE, math.ceil(max((len(step.items) for step in steps), default=0) / 4))
    sampled = partial(
        planning.plan,
        main.model,
        language=main.language,
        dataset=dataset,
        limit=limit,
        seed=main.seed,
        live=live,
    )
    plans: list[Plan] = []
    for axis in (axis for axis in _OTHER_AXES if axis != main.axis):
        found = []
        for step in steps:
            name = step.metric.name
            options = step.options.model_dump(exclude_defaults=True) | {"variant": step.variant.name}
            named = {each.role: scorers[each.role] for each in step.scorers if each.role in scorers}
            with suppress(InputError):  # it has no data on this axis
                found.append(sampled(metrics=[name], axis=axis, options={name: options}, scorers=named))
        if found:
            own = [restore(each.steps[0], loader) for each in found]
            plans.append(rebuilt(found[0], main.model, own, None, loader))
        if len(plans) == _MOST_AXES:
            break
    return plans
