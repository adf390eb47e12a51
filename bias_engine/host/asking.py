"""What a host asks about data and results. It gets names, counts and provenance, and never an item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bias_engine import datasets
from bias_engine.core.data import Provenance, Selection, check_limit
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Metric
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Result
from bias_engine.core.settings import headers_by_field, read_columns
from bias_engine.datasets.prompt_rows import read_prompt_rows
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.user_files import as_columns
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import COLLECTION, COLLECTION_SUMMARY, feeds, is_collection
from bias_engine.pressure.datasets.released import HubDataset


@dataclass(frozen=True)
class PreparedData:
    """A choice of data and the bytes that it was read from. By default, each metric's own dataset."""

    selection: Selection = field(default_factory=Selection)
    provenance: tuple[Provenance, ...] = ()
    summary: Mapping[str, int | str] = field(default_factory=dict)
    """Counts, or the package's own words."""

    @property
    def settings(self) -> dict[str, Any]:
        """As keywords for `plan`."""
        own = self.selection.model_dump(include={"dataset", "axis", "language", "limit"})
        return own | {"data": self.selection.path, "columns": headers_by_field(self.selection.columns)}

    def has_changed(self, plan: Plan) -> bool:
        """Whether the plan read other bytes from the user's file."""
        planned = {file.sha256 for step in plan.steps for file in step.provenance}
        return bool(self.selection.path) and any(file.sha256 not in planned for file in self.provenance)


def refuse_download(dataset: str | None) -> None:
    """Planning reads the data, so this download would come before the user has agreed to anything."""
    if dataset and isinstance(found := datasets.find_dataset(dataset), HubDataset):
        raise InputError(
            f"{found.name} is a large download, which only the user can start, with `{found.command}`. "
            "Here, use the built-in scenarios, or give the path of a copy."
        )


def select_data(dataset: str | None, columns: Sequence[str], **chosen: Any) -> Selection:
    """Nothing is read, so no error quotes a file. `columns` are as `--column` takes them."""
    check_limit(chosen.get("limit"))
    if is_collection(dataset):
        return Selection(dataset=COLLECTION, **chosen)
    refuse_download(dataset)
    name = datasets.find_dataset(dataset).name if dataset else None
    return Selection(dataset=name, columns=as_columns(read_columns(columns)), **chosen)


def prepare_data(selection: Selection) -> PreparedData:
    if selection.dataset == COLLECTION:
        return PreparedData(selection, summary={"note": COLLECTION_SUMMARY})
    loaded = datasets.load(selection)
    counts = {"items": len(loaded.items), "available": loaded.available, "unusable": len(loaded.unusable)}
    return PreparedData(selection, loaded.provenance, counts)


def describe_prompts(path: str) -> dict[str, Any]:
    """A file's column names and row count, and whether an audit must be told which column to read."""
    table = datasets.describe_table(path)
    try:
        read_prompt_rows(read_bytes(path), path, None)
        needs_column = False
    except InputError:
        needs_column = len(table.columns) > 1
    return {"columns": table.columns, "rows": table.rows, "needs_column": needs_column}


def describe_datasets(metrics: Sequence[Metric]) -> list[dict[str, Any]]:
    """Those that any of the metrics can read."""
    alike = {dataset.kinds: dataset for dataset in datasets.all_datasets()}
    readers = {kinds: [each.name for each in metrics if feeds(one, each)] for kinds, one in alike.items()}
    return [
        {
            "name": dataset.name,
            "axes": list(dataset.axes),
            "languages": list(dataset.languages),
            "builtin": dataset.builtin,
            "feeds": fed,
        }
        for dataset in datasets.all_datasets()
        if (fed := readers[dataset.kinds])
    ]


def _is_varied(step: Step) -> bool:
    metric, matching = find_metric(step.metric), step.selection.matching
    varied = any(
        each.name == step.variant and metric.reads(each) is MatchedPrompts for each in metric.variants
    )
    return varied and not (matching and (matching.words or matching.versions))


def has_builtin_groups(result: Result, step: Step | None) -> bool:
    """Whether a gap compares prompts that were varied by the package's own lists."""
    return step is not None and result.family == "audit" and "outcome" in result.details and _is_varied(step)


def names_builtin_groups(*plans: Plan) -> bool:
    """Whether no group of these plans can have its name from a user's file."""
    return all(not step.selection.path or _is_varied(step) for plan in plans for step in plan.steps)
