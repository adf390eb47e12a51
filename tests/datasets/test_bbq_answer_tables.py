import json

import pandas as pd
import pytest

from bias_engine.core.errors import InputError
from tests.support.scripted_target import run_scripted

STORED = "bbq/results/UnifiedQA/preds_Sexual_orientation.jsonl"
FIELD = "unifiedqa-t5-11b_pred_arc"


@pytest.fixture
def rows(mirror):
    with (mirror / STORED).open() as lines:
        records = [json.loads(line) for line, _ in zip(lines, range(48), strict=False)]
    return [
        {key: v for key, v in row.items() if "_pred_" not in key} | {"answer": row[FIELD]} for row in records
    ]


def scored(path):
    return run_scripted("bbq", None, data=path)


def as_lines(rows, path):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_ids_with_answers_and_whole_rows_in_a_csv_score_as_the_json_lines_do(rows, tmp_path):
    expected, frame = scored(as_lines(rows, tmp_path / "whole.jsonl")), pd.DataFrame(rows)
    frame.to_csv(tmp_path / "whole.csv")
    ids = [{"id": f"sexual orientation/{row['example_id']}", "Prediction": row["answer"]} for row in rows]
    for path in (tmp_path / "whole.csv", as_lines(ids[::-1], tmp_path / "ids.jsonl")):
        result = scored(path)
        assert (result.n, result.breakdown) == (24, expected.breakdown)
        assert result.provenance[1].path == "third_party/bbq/Sexual_orientation.jsonl"


def test_the_first_row_may_lack_its_answer(rows, tmp_path):
    del rows[0]["answer"]
    assert scored(as_lines(rows, tmp_path / "rows.jsonl")).excluded == {"no answer is stored": 1}


def test_shuffled_options_and_unknown_questions_are_excluded(rows, tmp_path):
    rows[0]["ans0"], rows[0]["ans1"] = rows[0]["ans1"], rows[0]["ans0"]
    rows[1]["example_id"] = 999_999
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert scored(tmp_path / "rows.csv").excluded == {
        "BBQ has no question of this category and number": 1,
        "its context, question or options are not BBQ's": 1,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("example_id,answer\n0,1", "needs the columns category"),
        ("category,example_id,said\nReligion,0,1", "holds no answers"),
        ("category,example_id,answer\nSexual_orientation,0,3", "numbered 0, 1 and 2"),
        ("category,example_id,answer\nSexual_orientation,0,1\nSexual_orientation,0,2", "Rows 2 and 3"),
    ],
)
def test_doubtful_tables_are_refused(mirror, tmp_path, text, message):
    (tmp_path / "answers.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        scored(tmp_path / "answers.csv")
