"""The methods of a plan: whether each can be used on the model, and with which options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Options, Variant
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.mitigation.applying import described, options_of, why_unusable
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.mitigation.fitted import Header
from bias_engine.mitigation.registry import all_mitigators, find_mitigator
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
