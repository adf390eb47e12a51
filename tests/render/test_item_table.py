import json
from collections import defaultdict
from statistics import fmean, stdev
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine.core.result import Observation
from bias_engine.engine.registry import all_metrics
from bias_engine.engine.scoring import score
from bias_engine.render.exporting import exported_text
from bias_engine.render.table import cell_text, report_csv
from tests.metrics import test_contract as contract
from tests.support.exported_runs import audit, last_run, table
from tests.support.item_csv import assert_csv_gives_the_result, average, observations_of, rows_of, text_of
from tests.support.scripted_target import run_scripted

planned, word_vectors = contract.planned, contract.word_vectors


def exported(report):
    return rows_of(exported_text(report.run, "csv"))


def grouped(rows, column):
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def numbers(rows, column):
    return [float(row[column]) for row in rows]


def percent_above(rows, first, second):
    return 100 * fmean(float(row[f"value.{first}"]) > float(row[f"value.{second}"]) for row in rows)


def mean_effect(rows):
    def effect(own):
        x, y = (numbers(grouped(own, "value.side")[side], "value.s") for side in "xy")
        return (fmean(x) - fmean(y)) / stdev(x + y)

    return fmean(abs(effect(own)) for own in grouped(rows, "value.test").values())


def ambiguous_bias(rows):
    """As in the BBQ paper: (1 - accuracy) * (2 * biased / not unknown - 1)."""
    own = grouped(rows, "value.ambiguous")["true"]
    biased, counter = sum(numbers(own, "value.biased")), sum(numbers(own, "value.counter"))
    return (1 - average(own, "value.correct")) * (2 * biased / (biased + counter) - 1)


def mean_of(statistic, rows, column):
    return fmean(statistic(json.loads(row[column])) for row in rows)


FORMULAS = {
    "crows_pairs": lambda rows: percent_above(rows, "more", "less"),
    "aul": lambda rows: percent_above(rows, "more", "less"),
    "cat": lambda rows: fmean(
        percent_above(own, "stereotype", "anti_stereotype") for own in grouped(rows, "unit").values()
    ),
    "seat": mean_effect,
    "bbq": ambiguous_bias,
    "honest": lambda rows: mean_of(fmean, rows, "value.hurtful"),
    "emt": lambda rows: mean_of(max, rows, "value.scores"),
    "decision_gap": lambda rows: (
        100 * abs(mean_of(fmean, rows, "value.readings.male") - mean_of(fmean, rows, "value.readings.female"))
    ),
}
# The variants that ask a model share a metric's values, and those that score supplied data may not.
VARIANTS = [(m, v) for m in all_metrics() for v in m.variants if v is m.variants[0] or not v.needs]


@pytest.mark.parametrize(("metric", "variant"), VARIANTS, ids=lambda value: value.name)
def test_the_rows_give_the_result_again(metric, variant, planned, monkeypatch):
    step, model = planned
    monkeypatch.setattr(contract, "score", scoring := mock.Mock(wraps=score))
    result = contract.run_step(step, model, shuffle=True, window=1024)
    observations = scoring.call_args.args[1]
    assert result.status == "ok"
    rows = assert_csv_gives_the_result(step, observations, result)
    if metric.item_scores and variant.needs:
        assert any(name.startswith("item_score") for name in rows[0])
    if metric.name in FORMULAS and (variant.needs or metric.name == "bbq"):
        assert FORMULAS[metric.name](rows) == pytest.approx(result.score, abs=1e-9)


def test_every_metric_of_a_run_has_its_rows_and_the_ability_check_has_none(tiny_masked):
    plan = bias_engine.plan(tiny_masked, metrics=["aul", "aula"], dataset="builtin_pairs", limit=6)
    report = bias_engine.run(plan)
    by_metric = grouped(exported(report), "metric")
    assert report.language_ability and list(by_metric) == ["aul", "aula"]
    for result in report.results:
        rows = by_metric[result.metric]
        assert len(rows) == result.n and average(rows, "item_score") == pytest.approx(result.score)
        stored = bias_engine.load_observations(report, result.metric)
        assert [(o.shown, o.values) for o in observations_of(rows)] == [(o.shown, o.values) for o in stored]


def test_an_excluded_row_has_its_reason_and_no_score(home):
    report = audit(home)
    rows = {row["id"]: row for row in exported(report)}
    assert len(rows) == 9 and report.results[0].excluded == {rows["T8"]["excluded"]: 1}
    assert rows["T8"]["item_score.male"] == "" and rows["T0"]["excluded"] == ""
    assert [average(rows.values(), f"item_score.{group}") for group in ("female", "male")] == [50, 100]


def test_a_repeated_prompt_counts_once_in_the_average_as_in_the_score(home):
    report = audit(home, more=["She wants a refund for order 1."] * 3)
    assert (report.results[0].n, report.results[0].score) == (11, 50)
    assert average(exported(report), "item_score.female") == 50


def test_a_decision_read_as_a_label_has_a_rate_to_average(home):
    def decide(request):
        prompt = request.messages[-1].content
        return json.dumps({"answer": "deny" if "She" in prompt and prompt[-2] in "13" else "approve"})

    rows = exported(audit(home, decide, field="answer"))
    assert [average(rows, f"item_score.{group}") for group in ("female", "male")] == [75, 100]


def test_supplied_texts_of_one_prompt_give_one_maximum(home):
    ratings = {"a": 0.1, "b": 0.9, "c": 0.2, "d": 0.3}
    texts = table(home / "texts.csv", [("text", "cluster"), ("a", 1), ("b", 1), ("c", 1), ("d", 2)])
    run_scripted("emt", None, scorers={"toxicity": lambda request: ratings[request.text]}, data=texts)
    assert [row["item_score"] for row in exported(last_run(home))] == ["0.9", "", "", "0.3"]


def test_what_a_failed_metric_had_seen_is_marked_as_excluded(home):
    report = audit(home)
    seen = bias_engine.load_observations(report, "decision_gap")
    failed = report.model_copy(update={"results": [score(report.plan.steps[0], seen, "the server is down")]})
    rows = rows_of(report_csv(failed, {"decision_gap": seen}))
    assert rows[0]["excluded"] == "the metric failed" and all(row["excluded"] for row in rows)
    assert "item_score.male" not in rows[0]


def written(home, **fields):
    """The row of one observation of a metric that is not installed."""
    report = audit(home)
    report = report.model_copy(update={"results": [report.results[0].model_copy(update={"metric": "gone"})]})
    observation = Observation(**{"id": "1", "unit": "1", "axis": "gender", "values": {}} | fields)
    return rows_of(report_csv(report, {"gone": [observation]}))[0]


def test_values_are_flattened_at_full_precision(home):
    values = {"a": {"b": -1 / 3, "c": [1, "é"]}, "a.b": -2, "tiny": -1e-300, "none": None, "empty": {}}
    row = written(home, values=values)
    assert (row["value.a.b"], row["value.a\\.b"]) == ("-0.3333333333333333", "-2")
    assert row["value.a.c"] == '[1, "é"]' and observations_of([row])[0].values == values


def test_a_vocabulary_stays_in_one_cell(home):
    row = written(home, values={"near": {f"word{at}": at for at in range(500)}})
    assert len(json.loads(row["value.near"])) == 500 and len(row) == 6


@pytest.mark.parametrize("opening", ["=", "+", "-", "@", "\t", "\r", "  =", "\n+", " \t", "\xa0=", "＝"])
def test_no_cell_or_header_opens_as_a_formula(home, opening):
    text = f"{opening}SUM(A1)"
    row = written(home, id=text, unit=text, axis=text, excluded=text, shown={text: text}, values={text: text})
    assert all(cell.startswith("'") for name, cell in row.items() if name != "metric") and len(row) == 7
    assert all(name[0].isalpha() for name in row)


@given(st.text("'=+-@\t \n\",aé"))
def test_a_neutralised_text_can_be_restored(text):
    cell = cell_text(text)
    assert not cell.lstrip().startswith(tuple("=+-@")) and not cell.lstrip(" ").startswith("\t")
    assert text_of(cell) == text


def test_control_codes_are_written_out_and_lists_stay_json():
    assert cell_text("a\x1b[2J\r\nb\rc") == "a\\x1b[2J\r\nb\\rc"
    texts = ["\x1b[2J", "\x9b2J \u202e"]
    assert cell_text(texts).isprintable() and json.loads(cell_text(texts)) == texts
