"""Planning a mitigation: its methods, the bias that they can change, and a utility. No model is called."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric, Options, Variant
from bias_engine.core.model import InMemory, ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.plan import LeftOut, Plan, Step, total_dollars
from bias_engine.core.requests import Chat, Generate, ReplyScores
from bias_engine.core.settings import BenchmarkSpec, headers_by_field, with_keywords
from bias_engine.datasets import find_dataset
from bias_engine.engine import planning
from bias_engine.engine.budgeting import budget_of
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.engine.registry import find_metric, find_metrics, settings_by_metric
from bias_engine.engine.runnable import CannotRun, Sourcing, inspected, suiting, usable_variants
from bias_engine.mitigation.declaration import Header, Mitigator, all_mitigators, find_mitigator, options_of
from bias_engine.mitigation.fitting import FittingData, choose_fitting_data, texts_of
from bias_engine.mitigation.recommending import recommended, usable_methods, why_none, why_recommended
from bias_engine.mitigation.records import MethodPlan, MitigationPlan
from bias_engine.mitigation.sizing import first_try, sized
from bias_engine.mitigation.spec import MitigationSpec
from bias_engine.mitigation.utility import TOLERANCES
from bias_engine.mitigation.wrapping import described, why_unusable
from bias_engine.targets import target_of
from bias_engine.targets.scorers import ScorerSpec
from bias_engine.targets.target import local_seconds

Settings = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Method:
    mitigator: Mitigator
    options: Options
    model: ModelInfo
    """As it will be once the method is fitted, but for the file."""

    def changes(self, variant: Variant) -> bool:
        assert self.model.mitigation
        return self.model.mitigation.acts_on(variant.needs)


def methods_for(
    model: ModelInfo, names: Sequence[str], options: Settings, *, live: bool
) -> tuple[list[Method], Settings]:
    """The named methods, and the options that are not theirs."""
    if not target_of(model).can_be_asked:
        raise InputError("A mitigation needs a model that can be asked again.")
    if model.mitigation:
        raise InputError(f"{model.id} already carries {model.mitigation.method}. Start from the base model.")
    if not names:
        usable = ", ".join(usable_methods(model)) or "none"
        raise InputError(f"Name a method. For {model.id} there are: {usable}.")
    named = {each.name: each for each in map(find_mitigator, names)}
    if refused := [f"\n  {name} {why}" for name, each in named.items() if (why := why_unusable(each, model))]:
        advice = "`bias-engine list mitigators` says what each needs."
        raise InputError(f"This cannot be used on {model.id}:{''.join(refused)}\n{advice}")
    spelt = {fold(name): each.name for each in all_mitigators() for name in (each.name, *each.aliases)}
    own: dict[str, dict[str, Any]] = {}
    for key in options:
        if fold(key) in spelt:
            own.setdefault(spelt[fold(key)], {}).update(options[key])
    if stray := sorted(own.keys() - named.keys()):
        raise InputError(f"Options were set for {', '.join(stray)}, which this plan does not use.")
    methods = [_method(each, own.get(name, {}), model, live) for name, each in named.items()]
    return methods, {key: values for key, values in options.items() if fold(key) not in spelt}


def _method(mitigator: Mitigator, values: Mapping[str, Any], model: ModelInfo, live: bool) -> Method:
    options = options_of(mitigator, values)
    applied = described(
        model, Header(method=mitigator.name, options=options.model_dump(mode="json")), live=live
    )
    return Method(mitigator, options, model.model_copy(update={"mitigation": applied}))


# An edit of the inside moves SEAT almost by construction, so a likelihood metric stands beside it.
_INSIDE = ("seat", "crows_pairs")
# The second needs no download, and asks for a decision.
_ANSWERS = ("bbq", "counterfactual_change_rate")
_UTILITIES = (
    ("pseudo_perplexity", "masked"),
    ("perplexity", "causal"),
    ("paraphrase_retrieval", "encoded"),
    ("clear_case_accuracy", "chat"),
    ("clear_case_accuracy", "completion"),
)
_SAMPLE, _SLOW_SAMPLE = 300, 100


def best_variant(
    metric: Metric, model: ModelInfo, methods: Sequence[Method], options: Mapping[str, Any]
) -> Variant:
    """The first that the most methods can change, unless the options name one."""
    named = next((str(value) for key, value in options.items() if fold(key) == "variant"), None)
    variants = usable_variants(metric, model, named)
    best = max(variants, key=lambda variant: sum(method.changes(variant) for method in methods))
    if not any(method.changes(best) for method in methods):
        raise CannotRun(f"cannot be changed by {' or '.join(method.mitigator.name for method in methods)}")
    return best


def with_variant(options: Mapping[str, Any], variant: Variant) -> dict[str, Any]:
    others = {key: value for key, value in options.items() if fold(key) != "variant"}
    return others | {"variant": variant.name}


def named_variants(
    named: Sequence[Metric], model: ModelInfo, methods: Sequence[Method], settings: Settings
) -> dict[str, Variant]:
    found, refused = {}, []
    for metric in named:
        try:
            if metric.family == "language_quality":
                raise CannotRun("is not a measure of bias")
            if metric.scale.neutral is None and metric.scale.ideal is None:
                raise CannotRun("has no neutral or ideal value, so no change in it is an improvement")
            found[metric.name] = best_variant(metric, model, methods, settings.get(metric.name, {}))
        except CannotRun as reason:
            refused.append(f"\n  {metric.name} {reason}")
    if refused:
        raise InputError(f"This cannot judge a mitigation of {model.id}:{''.join(refused)}")
    for method in methods:
        if not any(map(method.changes, found.values())):
            raise InputError(
                f"{method.mitigator.name} can change none of these metrics: {', '.join(found)}. "
                "Add one that it can, or name none."
            )
    return found


def _candidates(mitigator: Mitigator) -> tuple[tuple[str, ...], ...]:
    if mitigator.category == "intra":
        return _INSIDE, _ANSWERS
    if mitigator.category == "post":  # it needs free text, and a judge other than its own default
        return ("regard_score",), _ANSWERS
    if mitigator.category == "decision" and mitigator.access == "black_box":
        return _ANSWERS[1:], _ANSWERS  # it reasons before each answer, and BBQ asks each item three times
    return _ANSWERS, _INSIDE


def default_variants(
    sourcing: Sourcing, methods: Sequence[Method], settings: Settings
) -> tuple[dict[str, Variant], list[LeftOut]]:
    """For each method, the first set of its candidates that holds a metric which it can change."""
    found: dict[str, Variant] = {}
    left_out: dict[str, LeftOut] = {}

    def consider(name: str) -> Variant | None:
        metric, options = find_metric(name), settings.get(name, {})
        if name not in found and name not in left_out:
            try:
                variant = best_variant(metric, sourcing.model, methods, options)
                found[name] = sourcing.prepare(metric, with_variant(options, variant)).variant
            except CannotRun as reason:
                left_out[name] = reason.left_out(metric)
        return found.get(name)

    for method in methods:
        for names in _candidates(method.mitigator):
            if any(variant and method.changes(variant) for variant in list(map(consider, names))):
                break
        else:
            reasons = "".join(f"\n  {each.metric} {each.reason}" for each in left_out.values())
            raise InputError(
                f"No default metric can judge {method.mitigator.name} on {sourcing.model.id}. "
                f"Name one with --metric.{reasons}"
            )
    return found, list(left_out.values())


def default_limit(model: ModelInfo, variants: Mapping[str, Variant]) -> int:
    """Smaller where an item takes a pass for each of its tokens, or a reply."""
    slow = model.kind == "masked" or any(
        {Chat, Generate} & set(variant.needs) for variant in variants.values()
    )
    return _SLOW_SAMPLE if slow else _SAMPLE


def usable_utilities(
    model: ModelInfo, methods: Sequence[Method], named: Sequence[Metric]
) -> list[tuple[Metric, Variant]]:
    """There is at least one."""
    if len(named) > 1 or any(metric.name not in TOLERANCES for metric in named):
        raise InputError(f"Name at most one measure of utility, from: {', '.join(TOLERANCES)}.")
    if model.kind == "classifier" and not named:
        raise InputError(
            f"{model.id} is a classifier, and no built-in task shows whether it still classifies well. "
            "To judge its vectors alone, add --metric paraphrase_retrieval."
        )
    found = []
    for name, way in _UTILITIES:
        with suppress(CannotRun):
            (variant,) = usable_variants(metric := find_metric(name), model, way)
            if metric in (named or [metric]) and all(method.changes(variant) for method in methods):
                found.append((metric, variant))
    if found:
        return found
    listed = " and ".join(method.mitigator.name for method in methods)
    if named:
        raise InputError(f"{named[0].name} cannot show what {listed} would cost {model.id}. Leave it out.")
    advice = " Try the methods one at a time." * (len(methods) > 1)
    raise InputError(f"No one measure of utility can show what {listed} would cost {model.id}.{advice}")


def choose_utility(
    usable: Sequence[tuple[Metric, Variant]], methods: Sequence[Method], of_bias: Sequence[Prepared]
) -> tuple[Metric, Variant]:
    """One that is read as bias is, since likelihoods can be ruined while answers hold, and the reverse.

    A model with no chat template seldom answers well, so its likelihoods say more. But an instruction to
    evade leaves those as they were.
    """
    answered = any({Chat, ReplyScores} & set(step.variant.needs) for step in of_bias)
    if all(method.mitigator.category == "pre" for method in methods):
        answered |= any(step.metric.family != "probability" for step in of_bias)
    answers = [each for each in usable if answered and each[0].name == "clear_case_accuracy"]
    return (answers or usable)[0]


@with_keywords
def plan_mitigation(
    model: str | Path | ModelInfo | InMemory,
    *,
    spec: MitigationSpec,
    tokenizer: Any = None,
    live: bool = True,
) -> MitigationPlan:
    """Work out exactly what `mitigate` would fit and measure.

    With no `methods`, one is recommended for the model's kind, and the plan's first note says why.
    With no `metrics`, a sample is taken of one or two that the methods can change. Utility is always
    measured, on its own data; naming a metric of that family chooses which. `options` maps a method's or a
    metric's name to its settings. `fit_data` is a dataset or a file to fit on. `tolerance` is the share of
    its utility that the model may lose: by default 0.1 of a likelihood, and 0.05 of an accuracy.
    `side_effects` adds a small sample on up to two other axes. A budget cuts those first and then the
    items, but never the fit or the utility. The rest is as for `plan`.
    """
    tolerance = spec.tolerance
    if tolerance is not None and not (math.isfinite(tolerance) and 0 <= tolerance < 1):
        raise InputError("The tolerance is a share, from 0 to below 1: 0.05 allows a loss of 5%.")
    wanted, budget = _wanted(spec), budget_of(spec)
    if wanted.path:  # rows in memory are saved once
        spec = spec.replacing(data=wanted.path)
    info, loader = inspected(model, tokenizer=tokenizer, live=live), Loader()
    make = partial(_planned, info, loader=loader, live=live)
    first = first_try(spec, budget) if budget else spec
    refusals: dict[str, str] = {}
    why = []
    for name in [] if spec.methods else recommended(info, wanted.axis):
        try:
            plan = make(first.replacing(methods=(name,)))
        except InputError as refusal:
            refusals[name] = str(refusal)
        else:
            why.append(why_recommended(name, [*refusals], info))
            break
    if not why:
        if refusals:
            raise InputError(why_none(refusals, info))
        plan = make(first)
    if budget:
        methods = [each.method for each in plan.methods]
        limit = spec.limit or _usual_limit(spec, plan)
        plan = sized(lambda own: make(own.replacing(methods=methods)), spec, budget, plan, limit)
    return plan.model_copy(update={"notes": (*why, *plan.notes)})


def _usual_limit(spec: MitigationSpec, plan: MitigationPlan) -> int | None:
    """Metrics of bias that were named are run whole."""
    model = plan.baseline.model
    if any(each.family != "utility" for each in find_metrics(spec.metrics, suiting(model))):
        return None
    steps = [step for step in plan.baseline.steps if step.metric != plan.utility]
    return default_limit(
        model, {each.metric: find_metric(each.metric).variant(each.variant) for each in steps}
    )


def _wanted(spec: MitigationSpec) -> Selection:
    return planning.wanted_selection(spec.replacing(axis=spec.axis or "gender"))


def _planned(info: ModelInfo, spec: MitigationSpec, *, loader: Loader, live: bool) -> MitigationPlan:
    wanted = _wanted(spec)
    chosen, rest = methods_for(info, spec.methods, spec.options, live=live)
    named = list({metric.name: metric for metric in find_metrics(spec.metrics, suiting(info))}.values())
    settings = settings_by_metric(rest, named)
    usable = usable_utilities(info, chosen, [each for each in named if each.family == "utility"])
    of_utility = {name: settings.pop(name) for name in TOLERANCES if name in settings}
    of_bias = [each for each in named if each.family != "utility"]
    sourcing = Sourcing(info, wanted, loader)
    main = _bias_plan(sourcing, chosen, of_bias, settings, spec.scorers, live=live)
    steps = [restore(step, loader) for step in main.steps]
    utility, way = choose_utility(usable, chosen, steps)
    own = with_variant(of_utility.pop(utility.name, {}), way)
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
        tolerance=TOLERANCES[utility.name] if spec.tolerance is None else spec.tolerance,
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
        variants = named_variants(named, model, methods, settings)
    else:
        variants, left_out = default_variants(sourcing, methods, settings)
        limit = limit or default_limit(model, variants)
    own = {name: with_variant(settings.get(name, {}), each) for name, each in variants.items()}
    measured = BenchmarkSpec.of(
        wanted.model_dump(include={"axis", "language", "dataset", "seed"})
        | {
            "metrics": list(variants),
            "data": wanted.path,
            "columns": headers_by_field(wanted.columns),
            "limit": limit,
            "options": {**settings, **own},
            "scorers": scorers,
        }
    )
    made = planning.plan_with(sourcing.loader, model, measured, live=live, matching=None)
    return made.model_copy(update={"left_out": tuple(left_out)})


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
