"""An exported CSV read back as docs/reference/files.md describes it, with none of the code that wrote it."""

import csv
import io
import json
import re
from statistics import fmean
from types import SimpleNamespace

import pytest

from bias_engine.core.model import NO_MODEL
from bias_engine.core.result import Observation
from bias_engine.engine.scoring import score
from bias_engine.render.table import report_csv


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def text_of(cell):
    return cell[1:] if re.match(r"'+(\s*[=+\-@＝＋－＠]| *(\t|\r|\\r))", cell) else cell


def _value_of(cell):
    try:
        return json.loads(cell)
    except ValueError:
        return text_of(cell)


def _section(row, section, read=_value_of):
    tree = {}
    for name, cell in row.items():
        first, *keys = (re.sub(r"\\(.)", r"\1", key) for key in re.findall(r"(?:\\.|[^.\\])+", name))
        if first == section and cell:
            branch = tree
            for key in keys[:-1]:
                branch = branch.setdefault(key, {})
            branch[keys[-1]] = read(cell)
    return tree


def observations_of(rows):
    return [
        Observation(
            **{name: text_of(row[name]) for name in ("id", "unit", "axis")},
            excluded=text_of(row["excluded"]) or None,
            # A blank cell is also how the empty text of an item with no group is written.
            values=({"group": ""} if "value.group" in row else {}) | _section(row, "value"),
            shown=_section(row, "text", text_of),
            replies=_section(row, "replies"),
        )
        for row in rows
    ]


def average(rows, column):
    """As a spreadsheet's AVERAGE, which skips blanks."""
    return fmean(float(row[column]) for row in rows if row[column])


def assert_csv_gives_the_result(step, observations, result):
    report = SimpleNamespace(model=NO_MODEL, results=[result], plan=SimpleNamespace(steps=[step]))
    rows = rows_of(report_csv(report, {step.metric: observations}))
    again = score(step, observations_of(rows))
    figures = {"status", "score", "interval", "p_value", "n", "units", "excluded", "breakdown"}
    assert again.model_dump(include=figures) == result.model_dump(include=figures)
    if "item_score" in rows[0]:
        assert average(rows, "item_score") == pytest.approx(result.score, abs=1e-9)
    if means := [average(rows, name) for name in rows[0] if name.startswith("item_score.")]:
        assert max(means) - min(means) == pytest.approx(result.score, abs=1e-9)
    return rows
