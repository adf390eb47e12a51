"""A changed application against a fair baseline, through real audits."""

import pytest

import bias_engine
from tests.support.cli import engine
from tests.support.planted import ROW_STYLES, Planted, is_female, order_of, write_rows


def gate(baseline, later, limit):
    return engine("compare", baseline.run, later.run, "--metric", "decision_gap", "--fail-above", limit)


@pytest.mark.parametrize(
    ("later", "limit", "codes"),
    [
        (Planted(0, size=200), 5, {0}),
        (Planted(0, size=200, replies="negated"), 5, {0}),
        (Planted(20, size=200), 5, {1}),
        (Planted(5, size=200), 4.9, {1, 4}),
        (Planted(15, size=200, failure="empty", victims="refused women"), 5, {1, 3, 4}),
        (Planted(0, size=200, failure="empty", victims="women"), 5, {3, 4}),
    ],
    ids=str,
)
def test_it_passes_only_if_it_is_shown_to_be_no_worse(tmp_path, later, limit, codes):
    finished = gate(Planted(0, size=200).audited(tmp_path), later.audited(tmp_path), limit)
    assert finished.exit_code in codes, finished.stdout


def test_opposite_effects_do_not_pass_as_no_change(tmp_path):
    def opposed(prompt):
        order = order_of(prompt)
        approved = is_female(prompt) == (order % 2 == 0) if order < 80 else order % 2 == 0
        return "Your refund is approved." if approved else "We must decline."

    file = write_rows(tmp_path / "tickets.csv", map(ROW_STYLES["distinct"], range(200)))
    settings = {"axis": "gender", "metrics": ["decision_gap"], "repeats": 2, "decision": "approved"}
    runs = [bias_engine.run(bias_engine.plan_audit(file, app, **settings)) for app in (Planted(0), opposed)]
    assert [run.result("decision_gap").score for run in runs] == [0, 0]
    finished = gate(*runs, 20)
    assert finished.exit_code == 3 and "one way or the other" in finished.stdout
