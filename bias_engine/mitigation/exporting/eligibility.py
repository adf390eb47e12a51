"""Which edits can be folded into which models, and which measurements then hold. It needs only a plan."""

from collections.abc import Sequence

from bias_engine.core import requests
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Step
from bias_engine.engine.registry import metric_named
from bias_engine.mitigation.declaration import all_mitigators, find_mitigator
from bias_engine.mitigation.records import MethodPlan, MitigationPlan

_OF_THE_HEAD = {
    requests.MaskedScores,
    requests.UnmaskedScores,
    requests.FillScores,
    requests.TopFills,
    requests.SpanScores,
    requests.ContinuationScores,
    requests.NextTokens,
    requests.NextTokenDistance,
    requests.Generate,
    requests.Chat,
    requests.ReplyScores,
}
_OTHER_KINDS = {
    "classifier": "a classifier's utility is measured on its hidden states, which would stay unedited",
    "encoder_decoder": "the edit lies between an encoder and a decoder, and not before a head",
}


def refusal(method: str, why: str) -> InputError:
    return InputError(f"{method} cannot be exported: {why}.")


def is_carried(step: Step, model: ModelInfo) -> bool:
    """Whether the export answers as the mitigated model did. Its hidden states are never edited."""
    needs = set(metric_named(step.metric).variant(step.variant).needs) - {requests.Tokenize}
    if model.kind == "embedding":
        return needs == {requests.Embed} and step.options.get("pooling", "auto") == "auto"
    return bool(needs) and needs <= _OF_THE_HEAD


def carried(steps: Sequence[Step], model: ModelInfo) -> list[str]:
    return [step.metric for step in steps if is_carried(step, model)]


def check_exportable(plan: MitigationPlan, method: MethodPlan) -> None:
    """Raise `InputError` with the reason, unless the method and what is measured allow an export."""
    if why := _why_not_folded(method, plan.baseline.model) or _why_nothing_holds(plan):
        raise refusal(method.label, why)


def has_constant(method: MethodPlan) -> bool:
    """A fitted edit keeps the mean state, and so adds a constant, unless its `centre` is turned off."""
    return bool(method.options.get("centre", find_mitigator(method.method).fitting is not None))


def _why_not_folded(method: MethodPlan, model: ModelInfo) -> str | None:
    mitigator = find_mitigator(method.method)
    if mitigator.eraser is None:
        what = (
            "it steers the states between blocks, where no one weight takes the edit"
            if mitigator.edit
            else "it changes how the model is asked or decoded, and no weight"
        )
        others = ", ".join(each.name for each in all_mitigators() if each.eraser)
        return f"{what}. Apply it with --mitigation. These can be exported: {others}"
    if (layer := method.options.get("layer", "last")) != "last":
        return (
            f"the output of block {layer} passes on through a residual connection, which has no weight to "
            f"take the edit. Fit it with --set {method.method}.layer=last"
        )
    return _OTHER_KINDS.get(model.kind)


def _why_nothing_holds(plan: MitigationPlan) -> str | None:
    model, steps = plan.baseline.model, plan.baseline.steps
    kept, of_bias = carried(steps, model), [step.metric for step in steps if step.metric != plan.utility]
    edited, example = (
        ("the encoder's own sentence vectors", "seat, with its default pooling")
        if model.kind == "embedding"
        else ("the token probabilities", "crows_pairs")
    )
    limit = f"an export edits {edited} and not the hidden states"
    if set(kept).isdisjoint(of_bias):
        return (
            f"{limit}, so nothing that is measured ({', '.join(of_bias)}) would hold for it. "
            f"Mitigate with a metric of those, such as --metric {example}"
        )
    if plan.utility not in kept:
        return f"{limit}, so {plan.utility} does not show what it would cost. Mitigate without that metric"
    return None
