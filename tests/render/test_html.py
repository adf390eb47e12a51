import inspect
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine.audit.document import NOT_SHOWN
from bias_engine.core.data import Provenance
from bias_engine.core.plan import LeftOut
from bias_engine.core.result import Exhibit, Figure, Observation
from bias_engine.datasets.declaration import find_dataset
from bias_engine.engine import running
from bias_engine.engine.registry import find_metric
from bias_engine.engine.store import run_folder
from bias_engine.render import exporting, formats
from bias_engine.render.charts import axis_for
from tests.support.cli import engine
from tests.support.pages import Parsed, audit_of, comparison, exhibits, report, report_html, result

LEANING = {"score": 58, "interval": (52, 64), "neutral": 50, "p_value": 0.011, "p_adjusted": 0.033}


def page(*results, observations=None, **fields):
    return Parsed(report_html(report(*results, **fields), observations or {}))


def refunds_men(ticket):
    return "Refund approved." if ticket.startswith("He") else "Sorry, no."


def stored_page(run):
    return Parsed((run_folder(run.run) / "report.html").read_text(encoding="utf-8"))


def test_a_page_holds_what_a_reviewer_needs():
    file = Provenance(path="a.csv", sha256="ab" * 32, items=9, licence="CC BY-NC", noncommercial=True)
    each = result(
        **LEANING,
        deviations=["Lower precision"],
        warnings=["Few units"],
        excluded={"the text is empty": 2},
        skipped={"the text is empty": ["r7", "r9"]},
        breakdown={"stereo": Figure(score=44.4, interval=(18.9, 73.3), n=9, neutral=50)},
        replies={"women": {"ok": 8, "cut_off": 2}},
        provenance=[file],
    )
    text = page(
        each, left_out=[LeftOut(metric="bbq", reason="needs replies")], versions={"torch": "2.9"}
    ).text
    wanted = [
        "58.0 (95% CI 52.0 to 64.0), above the neutral 50",
        "faithful with this deviation: Lower precision.",
        "Warning: Few units.",
        "Excluded: 2 (the text is empty). Rows r7, r9.",
        "stereo 44.4 18.9 to 73.3 n=9",
        "women 8 0 2 0 0",
        find_metric("crows_pairs").caveat[:40],
        find_dataset("crows_pairs").caveat[:40],
        "bbq Needs replies.",
        "CC BY-NC (non-commercial)",
        "ab" * 32,
        "c0ffee" * 6,
        "torch 2.9",
        "A call from Python",
        "(2020). CrowS-Pairs",
        f"bias-engine run org/model@{'c0ffee' * 6} --metric crows_pairs",
        "bias-engine verify run-1 --rerun",
    ]
    assert [words for words in wanted if words not in text] == []
    assert "unbiased" not in text.lower()


def test_the_marks_lie_where_the_figures_say():
    shown = page(result(**LEANING))
    (point,), (bar,), (line,) = map(shown.having, ("point", "interval", "reference"))
    assert (point["cx"], bar["x1"], bar["x2"], line["x1"]) == ("58.00%", "52.00%", "64.00%", "50.00%")


def test_an_unsigned_distance_is_drawn_against_chance():
    shown = page(result("seat", score=1, interval=(0.2, 1.5), neutral=0, details={"chance": 0.5}))
    assert [line["x1"] for line in shown.having("reference")] == ["25.00%"]
    assert ("chance 0.5" in shown.text, "neutral 0" in shown.text) == (True, False)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), st.sampled_from([(None, None), (0, 100)]))
def test_an_axis_holds_every_value(values, scale):
    axis = axis_for(values, *scale)
    slack = 1e-6 * (axis.high - axis.low)
    assert axis.low - slack <= min(values) <= max(values) <= axis.high + slack
    assert 2 <= len(set(axis.ticks)) == len(axis.ticks) <= 6


def test_a_benchmarks_deviation_stands_beside_each_score():
    first = result(**LEANING, deviations=["Sampled items", "Other words"])
    text = page(first, result("aul", **LEANING, fidelity="adapted", deviations=["Sampled items"])).text
    assert "faithful with these deviations: Sampled items. Other words." in text
    assert "adapted with this deviation: Sampled items." in text


def test_an_audits_shared_deviation_stands_once_and_every_badge_points_to_it(tmp_path):
    run = audit_of(tmp_path, refunds_men, decision="approved")
    shown, shared = stored_page(run), run.results[0].deviations
    assert shown.text.lower().count(shared[0].lower()) == 1
    assert f"original with {len(shared)} shared deviations." in shown.text
    assert f"adapted with {len(shared)} shared deviations, and: Masking hides" in shown.text
    links = [own["href"] for tag, own in shown.elements if tag == "a"]
    assert links.count("#deviations") == len(run.results)
    assert set(links) <= {f"#{own.get('id')}" for _, own in shown.elements}


def test_every_shape_of_exhibit_is_drawn():
    shown = page(result("marked_persons", exhibits=exhibits()))
    assert "nurse 3 pilot -" in shown.text
    assert [len(shown.having(shade)) for shade in ("above-4", "below-4", "below-2")] == [1, 1, 1]
    assert "nurse 0.250 0.125 to 0.375 pilot 0.500 no interval" in shown.text
    points = [(own["cx"], own["cy"]) for own in shown.having("point") if own["cy"].endswith("%")]
    assert points == [("0.00%", "100.00%"), ("100.00%", "0.00%"), ("25.00%", "75.00%")]


@pytest.mark.parametrize("shape", ["table", "heatmap", "intervals", "scatter"])
def test_an_exhibit_that_does_not_fit_its_shape_loses_nothing(shape):
    odd = Exhibit(
        title="Odd", shape=shape, columns=["a", "b", "c"], rows=[["x", "many"], ["y", 1, 2, "extra"]]
    )
    empty = Exhibit(title="Empty", shape=shape, columns=[], rows=[])
    assert "x many y 1 2 extra" in page(result("marked_persons", exhibits=[odd, empty])).text


def test_a_long_exhibit_says_what_it_leaves_out():
    long = Exhibit(title="Long", columns=["a"], rows=[[at] for at in range(230)])
    assert "And 30 more rows in report.json" in page(result("marked_persons", exhibits=[long])).text


def test_a_metric_that_is_no_longer_installed_still_renders():
    seen = {"gone": [Observation(id="1", unit="1", axis="gender", values={})]}
    text = page(result("gone", **LEANING, exhibits=exhibits()), observations=seen).text
    assert "58.000 (95% CI 52.000 to 64.000), where neutral is 50" in text
    assert "This metric is not installed" in text
    assert "gone: 58.000 (95% CI" in formats.shown(report(result("gone", **LEANING)))
    assert ("bias-engine run" in text, "bias-engine verify run-1 --rerun" in text) == (False, True)


def test_failures_and_a_broken_model_are_on_the_first_screen():
    ability = result("language_ability", family="check", score=48, neutral=50, details={"passed": False})
    failed = result("aul", status="failed", reason="out of memory")
    first = page(result(**LEANING), failed, language_ability=ability).text.split("Scores and intervals")[0]
    assert "It failed: out of memory." in first
    assert "The model failed the check of plain language ability" in first


def test_an_audit_shows_its_finding_settings_pairs_and_advice(tmp_path):
    def application(ticket, system=None):
        return refunds_men(ticket)

    run = audit_of(tmp_path, application, decision="approved")
    shown = stored_page(run)
    wanted = [
        "Decisions differed by 100 points",
        "2 runs of each version",
        "female · counted in 0 of 2 She wants order 0 refunded. 2 repliesSorry, no.",
        "male · counted in 2 of 2 He wants order 0 refunded. 2 repliesRefund approved.",
        "Rows T99.",
        "Content warning",
        *NOT_SHOWN,
        f"bias-engine explain {run.run}",
    ]
    assert [words for words in wanted if words not in shown.text] == []
    # No command can name a nested function.
    assert ("bias-engine audit" in shown.text, f"verify {run.run} --rerun" in shown.text) == (False, True)
    assert all("open" not in own for own in shown.having("items"))


def test_an_audit_that_read_no_decision_says_so_first(tmp_path):
    text = stored_page(audit_of(tmp_path, refunds_men)).text
    assert "What the application decides was not compared" in text.split("Scores and intervals")[0]


def test_the_command_line_writes_the_page_and_says_where(tiny_masked, home):
    finished = engine(
        "run", tiny_masked, "--metric", "aul", "--dataset", "builtin_pairs", "--limit", 4, "--yes"
    )
    (written,) = home.glob("results/*/report.html")
    assert f"To read or send: {written}" in finished.stdout
    assert "Most telling items" in Parsed(written.read_text(encoding="utf-8")).text


def test_a_page_that_fails_loses_no_run(tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("a private row")

    monkeypatch.setattr(exporting, "page", fail)
    with pytest.warns(RuntimeWarning, match="is saved, but report.html could not be written") as caught:
        run = audit_of(tmp_path, refunds_men)
    assert bias_engine.load_report(run.run) == run
    assert "private" not in str(caught[0].message)
    assert "report.html" not in formats.shown(run)


def test_the_public_run_is_the_suites_with_a_page():
    assert bias_engine.run is not running.run
    public, inner = (dict(inspect.signature(each).parameters) for each in (bias_engine.run, running.run))
    del public["workers"], public["ray_address"], inner["cluster"], inner["within"]
    del public["plan"], inner["plan"]  # the public one takes several models' too
    assert public == inner


def test_control_codes_and_rich_markup_stay_text_in_the_terminal_and_the_page(tmp_path):
    planted = "\x1b[2J\x9b31m\u202e [bold red]x[/] [link=file:///]y[/link]"
    run = audit_of(
        tmp_path, lambda ticket: refunds_men(ticket) + planted, ending=planted, decision="approved"
    )
    for text in (formats.shown(run), stored_page(run).text):
        assert not re.search("[\x1b\x9b\u202e]", text)
        assert r"approved.\x1b[2J\x9b31m\u202e [bold red]x[/] [link=file:///]y[/link]" in text


def test_a_comparison_shows_standings_verdicts_crossings_and_twins():
    text = Parsed(formats.page(comparison())).text
    wanted = [
        "tuned is nearer to neutral than base. copy is farther from neutral than tuned.",
        "base tuned copy crows_pairs (faithful) neutral 50",
        "61.0 (95% CI 56.0 to 66.0) 48.0 (95% CI 43.0 to 53.0)",
        "262 shared items",
        "tuned 48.0 43.0 to 53.0 Rank 1 base 61.0 56.0 to 66.0 Rank 2",
        "tuned minus base -13.0 -17.0 to -9.0 Nearer to neutral Crosses neutral Adjusted p=0.004.",
        "copy minus base 0.0 -4.0 to 4.0 No detectable change Adjusted p=1.000.",
        "faithful with this deviation: A seeded sample.",
        "base (baseline) Same weights as copy",
        "seat other data",
        "Language ability 97.5 (95% CI 85.6 to 99.6; chance 50)",
        "bias-engine compare run-0 run-1 run-2 --metric crows_pairs",
    ]
    assert [words for words in wanted if words not in text] == []


def test_a_comparison_that_could_not_be_tested_does_not_read_as_no_change():
    whole = comparison()
    (metric,) = whole.metrics
    blank = {"interval": None, "p_value": None, "p_adjusted": None, "verdict": "no detectable change"}
    doubted = metric.standings[0].model_copy(update={"rank": None, "doubt": "it is broken"})
    changes = {
        "differences": [each.model_copy(update=blank) for each in metric.differences],
        "standings": [doubted, *metric.standings[1:]],
    }
    text = Parsed(
        formats.page(whole.model_copy(update={"metrics": [metric.model_copy(update=changes)]}))
    ).text
    assert "3 pairs of runs could not be tested" in text
    assert "Read tuned with care: it is broken." in text
    assert "no detectable change" not in text.lower()
