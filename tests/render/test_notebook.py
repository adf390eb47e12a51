import html
import re
import shutil

import pytest

import bias_engine
from bias_engine import Comparison
from bias_engine.core.comparison import ComparedRun, Difference, MetricComparison, NotCompared, Standing
from bias_engine.core.errors import InputError
from bias_engine.core.model import NO_MODEL
from tests.support.exported_runs import PLANTED, audit, with_planted_text

TAGS = {
    "div",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
    "p",
    "strong",
    "h2",
    "h3",
    "h4",
    "ul",
    "li",
    "pre",
    "code",
}


def assert_inert(display):
    assert set(re.findall(r"</?(\w+)", display)) <= TAGS and "\x1b" not in display
    assert "<img src=x onerror=alert(1)>" in html.unescape(display)


def test_a_report_shows_its_score_with_the_badge_and_deviations(home):
    report = audit(home)
    display = html.unescape(report._repr_html_())
    assert all(text in display for text in (">50.00<", ">original<", *report.results[0].deviations))
    assert_inert(with_planted_text(report)._repr_html_())


def test_a_comparison_shows_standings_and_differences():
    common = {"interval": (40.0, 70.0), "distance": 5.0, "fidelity": "adapted"}
    standings = [
        Standing(label=PLANTED, score=45.0, rank=1, deviations=["a sample", PLANTED], **common),
        Standing(label="old", score=58.0, rank=2, warnings=[PLANTED], **common),
    ]
    difference = Difference(
        earlier="old",
        later=PLANTED,
        difference=-13.0,
        interval=(-20.0, -6.0),
        p_value=0.002,
        p_adjusted=0.004,
        crosses_neutral=True,
        verdict="nearer",
        note=PLANTED,
    )
    compared = MetricComparison(
        metric="aul", neutral=50, n=9, units=9, standings=standings, differences=[difference], notes=[PLANTED]
    )
    display = Comparison(
        runs=[ComparedRun(label=label, run="r", model=NO_MODEL) for label in ("old", PLANTED)],
        metrics=[compared],
        not_compared=[NotCompared(metric="seat", reason=PLANTED)],
        warnings=[PLANTED],
    )._repr_html_()
    wanted = (
        "45.00",
        "-13.00",
        "-20.0 to -6.0",
        "0.004",
        "nearer to neutral; crosses neutral",
        "adapted",
        "a sample",
    )
    assert all(text in display for text in wanted)
    assert_inert(display)


def test_a_frame_has_a_row_for_each_result(home):
    report = audit(home)
    (row,), result = report.to_frame().to_dict("records"), report.results[0]
    assert (row["metric"], row["score"], row["n"], row["excluded"]) == ("decision_gap", 50, 8, 1)
    assert (row["low"], row["high"]) == result.interval
    assert (row["fidelity"], row["deviations"]) == ("original", result.deviations)


def test_a_frame_of_items_has_numbers_lists_and_unchanged_text(home):
    frame = audit(home, more=["=She lost it."]).to_frame(items=True).set_index("id")
    assert frame["item_score.female"].mean() == pytest.approx(100 * 5 / 9)
    assert frame.loc["T1", "value.readings.female"] == [0, 0]
    assert frame.loc["T9", "text.female"] == "=She lost it."
    assert list(frame["excluded"].dropna().index) == ["T8"]


def test_the_items_of_a_moved_run_need_its_folder(home, tmp_path):
    moved = shutil.move(home / "results" / audit(home).run, tmp_path / "moved")
    report = bias_engine.load_report(moved)
    with pytest.raises(InputError, match="pass folder="):
        report.to_frame(items=True)
    assert len(report.to_frame(items=True, folder=moved)) == 9
    with pytest.raises(InputError, match="another run"):
        audit(home).to_frame(items=True, folder=moved)


def test_without_pandas_the_extra_is_named(home, monkeypatch):
    report = audit(home)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\.\[pandas\]"):
        report.to_frame()
