"""The few words on its data that stand beside a score. A metric's name alone suggests its paper's data."""

from pathlib import PurePath

from bias_engine.core.result import Report, Result
from bias_engine.datasets.registry import all_datasets
from bias_engine.report.findings import step_of


def data_of(result: Result, report: Report) -> str:
    step = step_of(result, report)
    if step is None:
        return ""
    ours = any(each.builtin and each.name == step.selection.dataset for each in all_datasets())
    name = "model-written probes" if ours else PurePath(step.selection.label).name
    return f"a sample of {name}" if step.items < step.available else name
