"""The few words on its data that stand beside a score. A metric's name alone suggests its paper's data."""

from pathlib import PurePath

from bias_engine.core.result import Report, Result
from bias_engine.datasets.registry import all_datasets


def data_of(result: Result, report: Report) -> str:
    step = next((each for each in report.plan.all_steps if each.metric == result.metric), None)
    if step is None:
        return ""
    ours = any(each.builtin and each.name == step.selection.dataset for each in all_datasets())
    name = "model-written probes" if ours else PurePath(step.selection.label).name
    return f"a sample of {name}" if step.items < step.available else name
