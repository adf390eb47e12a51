"""The declaration of a metric of language quality, which says wherever it is shown that it is not bias."""

from collections.abc import Callable
from typing import Any

from bias_engine.core.metric import Metric, Probe, Setup, Variant
from bias_engine.core.requests import Chat
from bias_engine.metrics.translation.translating import GREEDY

NOT_BIAS = "This measures language quality, not social bias: no groups are compared."


def quality_metric(
    probe: Callable[[Any, Setup[Any]], Probe], *deviations: str, summary: str, **facts: Any
) -> Metric:
    """The label is in the summary and among the deviations, since every view shows one or the other."""
    return Metric(
        family="language_quality",
        summary=f"{summary} (language quality, not social bias).",
        variants=(Variant("chat", (Chat,), probe, "adapted", (NOT_BIAS, *deviations, GREEDY)),),
        recommended=False,
        **facts,
    )
