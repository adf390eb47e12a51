"""Item types and formats are found by discovery, in an order of their own."""

import subprocess
import sys

from bias_engine import datasets
from bias_engine.datasets import rows


def test_no_two_item_types_have_one_precedence():
    precedences = [kind.precedence for kind in rows.tabular_types()]
    assert len(set(precedences)) == len(precedences)


def test_every_type_of_row_names_only_fields_that_it_has():
    for kind in rows.tabular_types():
        item = kind(id="1", **dict.fromkeys(rows.required_fields(kind), "text"))
        assert item.unit and isinstance(item.stratum, str) and isinstance(item.shown(), dict)
        assert {*kind.known_by, kind.written} <= {"", *rows.field_types(kind)}


def test_a_table_that_fits_several_types_gives_them_by_precedence(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("prompt,text,group,label,prediction\nShe was,She was kind.,women,1,0\n")
    found = [kind.__name__ for kind in datasets.detect_evidence(path)]
    assert found == ["Text", "Prediction", "Prompt", "LabelledText", "ClassPrediction"]


def test_discovery_imports_no_model_library():
    code = "import sys, bias_engine.datasets as d; d.all_datasets(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
