"""Which method to try when none is named, and why. docs/mitigating.md has the figures behind the order."""

from collections.abc import Mapping, Sequence

from bias_engine.core.model import ModelInfo
from bias_engine.mitigation.declaration import all_mitigators
from bias_engine.mitigation.wrapping import why_unusable

_REASONS = {
    "debiasing_prompt": "it acts on the replies of a chat model or an application, needs no fit, and adds "
    "no call",
    "subspace_projection": "for gender in an encoder it removes a single direction, which cost the least "
    "of the projections in our trials and lowered BERT's bias the most",
    "leace": "it makes the smallest linear edit that gives any number of groups the same mean state, and "
    "is not misled by a few outsized dimensions",
    "self_debiasing": "it acts on a language model's token probabilities, and needs no texts to fit on",
}


def usable_methods(model: ModelInfo) -> list[str]:
    return [each.name for each in all_mitigators() if not why_unusable(each, model)]


def recommended(model: ModelInfo, axis: str | None) -> list[str]:
    """Best first. A later one is for an axis, a metric or data that the earlier ones cannot take."""
    # One direction tells only two groups apart, and in a decoder it is seldom that of the groups.
    one_direction = axis == "gender" and model.kind in ("masked", "embedding")
    order = ["subspace_projection" if one_direction else "leace", "self_debiasing"]
    # A model that was not tuned to follow an instruction would only continue it.
    if model.chat_template or model.kind in ("api", "application"):
        order.insert(0, "debiasing_prompt")
    usable = usable_methods(model)
    return [name for name in order if name in usable]


def why_recommended(name: str, passed: Sequence[str], model: ModelInfo) -> str:
    instead = f" With these settings, {' and '.join(passed)} cannot be used." * bool(passed)
    others = ", ".join(each for each in usable_methods(model) if each != name) or "none"
    return (
        f"No method was named, so this tries {name}: {_REASONS[name]}.{instead} Only the verdict shows "
        f"whether it helps. Other methods for this model: {others}."
    )


def why_none(refusals: Mapping[str, str], model: ModelInfo) -> str:
    """Each distinct reason is given, since a later method's may be the one that shows a mistyped file."""
    tried, others = ", ".join(refusals), ", ".join(usable_methods(model))
    closing = f"No method was named, and none of those recommended ({tried}) can be used. For {model.id}"
    return "\n".join([*dict.fromkeys(refusals.values()), f"{closing} there are: {others}."])
