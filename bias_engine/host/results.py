"""What a host asks of finished runs."""

from pathlib import Path

from bias_engine.core.comparison import Comparison
from bias_engine.core.evidence.own_prompts import MatchedPrompts
from bias_engine.core.folders import results_folder, write_atomically
from bias_engine.core.hashing import fingerprint
from bias_engine.core.plan import Step
from bias_engine.core.result import Result
from bias_engine.engine.registry import find_metric
from bias_engine.render import formats


def save_comparison(comparison: Comparison) -> Path:
    """Write its page."""
    # Named by its runs, so it can replace only an earlier page about the same ones.
    name = fingerprint([each.run for each in comparison.runs])[:12]
    path = results_folder() / "comparisons" / f"{name}.html"
    write_atomically(path, formats.page(comparison).encode())
    return path


def has_builtin_groups(result: Result, step: Step | None) -> bool:
    """Whether a gap compares prompts that were varied by the package's own lists."""
    if step is None or result.family != "audit" or "outcome" not in result.details:
        return False
    metric, matching = find_metric(step.metric), step.selection.matching
    varied = any(
        each.name == step.variant and metric.reads(each) is MatchedPrompts for each in metric.variants
    )
    return varied and not (matching and (matching.words or matching.versions))
