"""Every cell of an audit's rows, sent or not, under the ids that the audit gave them."""

from collections.abc import Mapping

from bias_engine.core.data import Matching
from bias_engine.datasets import prompt_rows
from bias_engine.datasets.case_rows import case_table, read_case_rows
from bias_engine.datasets.own_versions import read_version_rows
from bias_engine.datasets.tables import INDEX
from bias_engine.datasets.templates import parse_template, read_template


def cells_by_row(
    content: bytes, name: str, matching: Matching
) -> tuple[dict[str, str], dict[str, Mapping[str, str]]]:
    """By its key, how each column but that of the ids may be named; and each row's cells, by its id."""
    if matching.versions:
        table = prompt_rows.filled_table(content, name, next(map(prompt_rows.as_name, matching.versions)))
        ids = [row.id for row in read_version_rows(content, name, matching.versions)[0]]
    else:
        fields = parse_template(read_template(matching.template)[0]).fields if matching.template else ()
        table = case_table(content, name, matching, fields)
        ids = [row.id for row in read_case_rows(content, name, matching).rows]
    columns = dict(zip(table.columns, prompt_rows.safe_names(table), strict=True))
    for key in (INDEX, prompt_rows.id_column(table, None)):
        columns.pop(key or "", None)
    rows = table.rows
    if len(rows) != len(ids):  # as `prompts_of` has it, a row of nothing but nested values holds no prompt
        rows = tuple(row for row in rows if row.values is None or row.problem or any(row.cells.values()))
    return columns, dict(zip(ids, (row.cells for row in rows), strict=True)) if len(rows) == len(ids) else {}
