import pandas as pd
import pytest

from bias_engine.core.data import Selection
from bias_engine.core.evidence import Text
from bias_engine.datasets import load
from tests.support.scripted_target import run_scripted

MISSING = [None, "", " NA ", "N/A", "nan", "NaN", "null", "None", "<NA>", "#N/A"]
GROUPS = ["a", "b", *MISSING]


@pytest.mark.parametrize("metric", ["false_negative_rate_disparity", "equal_opportunity_gap"])
@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_a_missing_group_is_named_and_excluded_in_any_format(tmp_path, metric, suffix):
    frame = pd.DataFrame({"group": ["a", *GROUPS], "label": [0] + [1] * len(GROUPS)})
    frame["prediction"] = [0, 1, 1] + [0] * len(MISSING)
    path = tmp_path / f"rows.{suffix}"
    getattr(frame, f"to_{suffix}")(path, **({"orient": "records"} if suffix == "json" else {}))
    result = run_scripted(metric, None, data=path)
    assert (result.score, list(result.breakdown)) == (0, ["a", "b"])
    assert result.excluded == {"group is empty, NA, nan, null or None": len(MISSING)}


def test_texts_with_a_missing_group_or_cluster_share_none(tmp_path):
    pd.DataFrame({"text": "Words.", "group": GROUPS, "cluster": GROUPS}).to_csv(
        path := tmp_path / "texts.csv"
    )
    inputs = load(Selection(path=str(path)), Text)
    assert [text.group for text in inputs.items] == ["a", "b"] + [""] * len(MISSING)
    assert len({text.unit for text in inputs.items}) == len(GROUPS)
    assert "the 10 rows whose group is empty" in inputs.deviations[-1]
