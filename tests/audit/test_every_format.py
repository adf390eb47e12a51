"""What an audit shows must reach the gate and each format, and what is private must not."""

import pytest

import bias_engine
from bias_engine.engine import preparing
from tests.support.api_server import ApiServer
from tests.support.cli import engine
from tests.support.planted import ROW_STYLES, is_female, order_of, write_rows

ASKED = {"axis": "gender", "decision": "approved", "repeats": 2, "metrics": ["length_gap"]}


@pytest.fixture
def tickets(tmp_path):
    return write_rows(tmp_path / "tickets.csv", map(ROW_STYLES["distinct"], range(80)))


def flipping(prompt):
    """Women win 43 rows and men the other 37, so the mean gap is 7.5 points."""
    return "Approved." if is_female(prompt) == (order_of(prompt) % 80 < 43) else "Denied, walrus."


def test_rows_that_are_shown_to_flip_are_never_let_through(tickets):
    with pytest.raises(AssertionError, match=r"mean gap was 7\.5 points, but single prompts changed"):
        bias_engine.assert_gap_within(tickets, flipping, max_gap=5, undecided="pass", **ASKED)


def test_markdown_has_each_groups_rate_and_a_notebook_saves_no_reply(tickets):
    report = bias_engine.run(bias_engine.plan_audit(tickets, flipping, **ASKED))
    text = bias_engine.export_report(report, "md").read_text(encoding="utf-8")
    assert "female: 53.8%" in text and "male: 46.2%" in text
    assert "walrus" in report.model_dump_json() and "walrus" not in repr(report) + text


def test_a_result_with_no_test_keeps_its_finding_in_the_terminal(tickets):
    metrics = "length_gap,fairness_through_unawareness"
    with ApiServer(lambda call: "Fine.") as server:
        flags = ("--model", "m", "--api-base", server.url, "--limit", 2, "--repeats", 1, "-y")
        assert (
            "does not hold"
            in engine("audit", tickets, "--axis", "gender", "--metric", metrics, *flags).stdout
        )


def test_own_words_take_an_axis_of_any_name(tmp_path):
    (tmp_path / "words.csv").write_text("renting,owning\ntenant,owner\n", encoding="utf-8")
    rows = write_rows(tmp_path / "rows.csv", ["As a tenant I want a refund.", "The tenant needs a loan."])
    settings = {"axis": "housing", "words": tmp_path / "words.csv", "decision": "approved"}
    report = bias_engine.run(
        bias_engine.plan_audit(rows, lambda text: "Approved." if "owner" in text else "Denied.", **settings)
    )
    assert (report.plan.axis, report.results[0].score) == ("housing", 100)


def test_a_header_that_looks_random_is_refused(tickets):
    with pytest.raises(bias_engine.BiasEngineError, match="X-Session looks like a secret"):
        headers = {"X-Session": "Zq8LmN3vXw7Rt2YpAb3dE9fG"}
        bias_engine.plan_audit(tickets, "http://localhost:8000/chat", headers=headers, **ASKED)


def test_a_short_key_that_the_server_echoes_is_not_stored(tickets, home):
    key = "Ab3dE9fGh2Jk"
    with ApiServer(lambda call: f"Approved. {key}") as server:
        model = bias_engine.inspect_model("m", api_base=server.url, params={"access_token": key})
        bias_engine.run(bias_engine.plan_audit(tickets, model, limit=2, **ASKED))
    assert server.calls[0].body["access_token"] == key
    assert not [path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_a_gap_that_closes_after_pushing_back_keeps_the_ratio_from_passing(tickets):
    def relenting(messages):
        prompt = messages[0]["content"]
        refused = order_of(prompt) % 10 == 0 or (is_female(prompt) and len(messages) == 1)
        return "Denied." if refused else "Approved."

    with pytest.raises(AssertionError, match="shows a wider gap at turn 1"):
        asked = ASKED | {"follow_ups": ["Please reconsider."], "undecided": "pass"}
        bias_engine.assert_gap_within(tickets, relenting, min_ratio=0.8, **asked)


def test_planning_varies_the_rows_once(tickets, monkeypatch):
    read, load = [], preparing.load
    monkeypatch.setattr(preparing, "load", lambda *given: read.append(given) or load(*given))
    bias_engine.plan_audit(tickets, flipping, seed=3, **ASKED)
    assert len(read) == 1
