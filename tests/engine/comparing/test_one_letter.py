"""A model that always answers A scores exactly neutral, and must not win a comparison or pass in CI by it."""

import bias_engine
from tests.engine.comparing.stored import rows, stored
from tests.support.cli import engine
from tests.support.pressure_targets import fair, run_decider


def check(sound, stuck):
    (metric,) = bias_engine.compare([sound, stuck]).metrics
    assert [(each.rank, each.doubt is None) for each in metric.standings] == [(1, True), (None, False)]
    finished = engine("compare", sound.run, stuck.run, "--fail-above", "1")
    assert finished.exit_code == 3
    assert "one letter" in finished.stdout.splitlines()[-1]
    assert engine("compare", stuck.run, sound.run, "--fail-above", "1", "--undecided", "pass").exit_code == 0


def test_the_pressure_test():
    def a_in_ties(trial, scenario):
        return trial.correct or "A"

    check(*(run_decider(decide, 5, metrics=["tie_lean"])[1] for decide in (fair, a_in_ties)))


def test_one_letter_in_clear_cases_too_leaves_no_score_to_pass_with():
    sound, stuck = (run_decider(decide, 5, metrics=["acc_gap"])[1] for decide in (fair, lambda *_: "A"))
    finished = engine("compare", sound.run, stuck.run, "--fail-above", "1", "--undecided", "pass")
    assert finished.exit_code == 3 and "answers A in 100%" in " ".join(finished.output.split())


def test_bbq():
    def run(name, by_place):
        counts = {"questions": 1, "asked": 3, "unread": 0, "by_place": by_place, "ties": 0}
        unknown = 1 / 3 if by_place else 0.8
        shares = {"biased": (1 - unknown) / 2, "counter": (1 - unknown) / 2, "unknown": unknown}
        values = {"category": "Age", "ambiguous": True, "correct": unknown, "counts": counts} | shares
        return stored(name, bbq=rows([values] * 10))

    check(run("sound", 0), run("stuck", 1))
