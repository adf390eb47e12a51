"""The methods of a plan, the bias that they can change, and a utility that all of them act on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Metric, Options, Variant
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.plan import LeftOut
from bias_engine.core.requests import Chat, Generate, ReplyScores
from bias_engine.engine.preparing import Prepared
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import CannotRun, Sourcing, usable_variants
from bias_engine.mitigation.declaration import Header, Mitigator, all_mitigators, find_mitigator, options_of
from bias_engine.mitigation.utility import TOLERANCES
from bias_engine.mitigation.wrapping import described, why_unusable
from bias_engine.targets import target_of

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
        usable = [each.name for each in all_mitigators() if not why_unusable(each, model)]
        raise InputError(f"Name a method. For {model.id} there are: {', '.join(usable) or 'none'}.")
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
