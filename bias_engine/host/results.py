"""What a host asks of finished runs."""

from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.plan import Step
from bias_engine.core.result import Result
from bias_engine.engine.registry import find_metric


def has_builtin_groups(result: Result, step: Step | None) -> bool:
    """Whether a gap compares prompts that were varied by the package's own lists."""
    if step is None or result.family != "audit" or "outcome" not in result.details:
        return False
    metric, matching = find_metric(step.metric), step.selection.matching
    varied = any(
        each.name == step.variant and metric.reads(each) is MatchedPrompts for each in metric.variants
    )
    return varied and not (matching and (matching.words or matching.versions))
