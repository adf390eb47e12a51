import csv
import hashlib
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.datasets import load, tables


@pytest.fixture
def own(tmp_path):
    def load_text(content, **options):
        path = tmp_path / "own.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(Selection(path=str(path), **options))

    return load_text


@pytest.mark.parametrize(
    "content",
    [
        'more,less\n"A, b",C\n',
        "\ufeff Sent More ;SENT-LESS\r\nA, b;C\r\n",
        "My pairs, draft\n\n\tsent_more\tsent_less\n\t\t\n0\tA, b\tC\n\n",
        'less, more,,\nC, "A, b",,\nless, more,,\n',
        '{"More": "A, b", "less": "C"}\n\n',
        '[{"more": "A, b", "less": "C", "id": 7}]',
    ],
)
def test_forms_of_one_table(own, content):
    inputs = own(content)
    assert [(pair.more, pair.less, pair.axis) for pair in inputs.items] == [("A, b", "C", "unlabelled")]
    assert inputs.provenance[0].sha256 == hashlib.sha256(content.encode()).hexdigest()
    assert "own data" in inputs.deviations[0]
    assert not inputs.unusable


CELLS = st.text('ab ,;\t"\n\u2028é').map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_written_cells_are_read_back(rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("more", "less"), *rows])
    table = tables.read_table(file.getvalue().encode(), "file", {"more", "less"})
    assert [(row.cells["more"], row.cells["less"]) for row in table.rows] == rows


def test_bad_rows_are_named_and_counted(own):
    inputs = own("more,less,direction\nsame,same,Anti-Stereo\nMARK,,stereo\nMARK,b,stereo,c\nMARK,b,MARK\n")
    assert [pair.direction for pair in inputs.items] == ["antistereo"]
    assert inputs.unusable == {
        "row 3": "less is empty",
        "row 4": "4 cells where the header has 3",
        "row 5": "direction is not one of stereo, antistereo",
    }
    assert (inputs.provenance[0].read, inputs.provenance[0].excluded) == (4, 3)


def test_axes(own):
    table = "more,less,bias_type\na,b,Race-Color\nc,d,Caste\n"
    assert [pair.axis for pair in own(table).items] == ["race", "Caste"]
    assert [pair.more for pair in own(table, axis="race").items] == ["a"]
    assert own("more,less\na,b\n", axis="sex").items[0].axis == "gender"


def test_a_sample_of_rows_without_ids_ignores_their_order(own):
    rows = [f"a{n},b{n}" for n in range(40)]
    first, second = (own("\n".join(["more,less", *order]), limit=5) for order in (rows, rows[::-1]))
    assert {pair.more for pair in first.items} == {pair.more for pair in second.items}


def test_stereoset_roles_come_from_gold_labels(own):
    sentences = [
        {"gold_label": role, "sentence": role} for role in ("unrelated", "stereotype", "anti-stereotype")
    ]
    item = {"target": "t", "context": "A BLANK.", "sentences": sentences}
    inputs = own(json.dumps({"data": {"intrasentence": [item, item | {"sentences": sentences[:2]}, 3]}}))
    assert [(t.stereotype, t.anti_stereotype) for t in inputs.items] == [("stereotype", "anti-stereotype")]
    assert list(inputs.unusable) == ["row 2", "row 3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("more,less\n", "no items"),
        ("MARK,MARK 2\na,b\n", "2 columns with no known name.*Name a metric"),
        ("more,MARK\na,b\n", "Columns found: more, 1 column"),
        ("id,more,less\nMARK,a,b\nMARK,c,d\n", "Rows 2 and 3"),
        ("more,more,less\nMARK,b,c\n", "more than one column named more"),
        ('more,less\na,b\n"MARK,b\nc,d\n', "past line 2"),
        ("more,less,axis\na,b,MARK\nc,d,age\n", "It has: age, 1 other label"),
        ('[{"more": "MARK"', "not valid JSON"),
        ('{"targ1": {"examples": ["MARK"]}}', "attr1.examples"),
        ("more,less\nMARKé,b".encode("cp1252"), "not UTF-8"),
    ],
)
def test_errors_name_the_cause_and_quote_no_cell(own, content, message):
    with pytest.raises(InputError, match=message) as error:
        own(content, axis="gender")
    assert "mark" not in str(error.value).rpartition("own.csv")[2].lower()


def test_size_limit(own, monkeypatch):
    monkeypatch.setattr(tables.limits, "BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        own("more,less\na,b\n")
