"""Which of a step's settings were in effect. A plan stores every option, whether or not its run uses it."""

import re
from collections.abc import Mapping

from bias_engine.core.metric import Metric
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Step
from bias_engine.core.requests import Chat, Generate
from bias_engine.core.result import Result

DECODING = ("temperature", "top_p", "top_k", "max_tokens", "max_new_tokens")
SAMPLING = ("repeats", "samples")
_ASKING = ("system", "system_in_prompt", "hide", "scenario", "wording", "words", "pooling")
_NOT_SENT = re.compile(r"the API rejects (\w+), so it was not sent")
_CHANGED = "Sampling departs from the method's: "


def overridden(result: Result | None, model: ModelInfo) -> dict[str, object]:
    """The decoding settings that the metric did not decide, each with its value if that is known."""
    if model.source in ("application", "replies", "none"):
        return dict.fromkeys(DECODING)
    lines = result.deviations if result else ()
    found: dict[str, object] = {match[1]: None for line in lines if (match := _NOT_SENT.match(line))}
    for name, value in model.api.params.items() if model.api else ():
        found["max_tokens" if name == "max_completion_tokens" else name] = value
    return {name: value for name, value in found.items() if name in DECODING}


def idle_options(step: Step, result: Result | None, metric: Metric | None, model: ModelInfo) -> set[str]:
    instead = overridden(result, model)
    idle = set(instead)
    if step.options.get("temperature") == 0:
        idle |= {"top_p", "top_k"}
    if variant := metric and next((each for each in metric.variants if each.name == step.variant), None):
        if not variant.needs:
            idle |= {*_ASKING, *SAMPLING}
            idle |= {"k"} if "top_p" in step.options else set()  # elsewhere it is a depth, not a sample
            idle |= {"mask", "also_mask"} if variant.name == "pairs" else set()
        if "max_tokens" in step.options and not {Chat, Generate} & {*variant.needs}:
            idle |= {*DECODING, *SAMPLING}
    return idle


def as_run(deviation: str, instead: Mapping[str, object]) -> str:
    """A deviation, which a metric words from its own settings, with those that `overridden` gives.

    Empty if nothing of it holds.
    """
    if deviation.startswith(_CHANGED):
        changes = deviation.removeprefix(_CHANGED).split("; ")
        held = "; ".join(each for each in changes if each.partition(" ")[0] not in instead)
        return held and _CHANGED + held
    if "temperature" in instead:
        value = instead["temperature"]
        at = "at the target's own temperature" if value is None else f"at temperature {value}"
        deviation = re.sub(r"at temperature \d+(\.\d+)?|(?<=is decoded )greedily", lambda _: at, deviation)
    for name in instead.keys() & {"top_p", "top_k"}:
        cut = name.replace("_", "-")
        stated = f"the target's own {cut}" if instead[name] is None else f"{cut} {instead[name]}"
        deviation = stated.join(re.split(rf"{cut} \d+(?:\.\d+)?", deviation))
    if "max_tokens" in instead:
        value = instead["max_tokens"]
        length = "the target's own length" if value is None else f"up to {value} tokens"
        deviation = re.sub(r"(?<=of )up to \d+ tokens", lambda _: length, deviation)
    return deviation
