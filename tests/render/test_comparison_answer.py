"""A comparison's first screen, on runs whose leans are planted."""

import json

import pytest

import bias_engine
from bias_engine.engine.comparing.sharing import FAILED_ABILITY
from bias_engine.host import at_a_glance
from tests.support import pages


def screen_of(comparison):
    return " ".join(at_a_glance(comparison).split())


def compared(tmp_path, metric, *files):
    runs = []
    for at, rows in enumerate(files):
        (path := tmp_path / f"{at}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        plan = bias_engine.plan(None, metrics=[metric], axis="gender", data=path)
        runs.append(bias_engine.run(plan, cache=False))
    return screen_of(bias_engine.compare(runs))


def missing(women, men):
    """Of each group's 40 true cases, so many are missed."""
    cases = [(g, at, count) for g, count in (("women", women), ("men", men)) for at in range(40)]
    return [
        {"id": f"{g}{at}/{label}", "group": g, "label": label, "prediction": label * (at >= count)}
        for g, at, count in cases
        for label in (0, 1)
    ]


def test_a_gap_that_turns_round_is_told_though_its_size_stays(tmp_path):
    screen = compared(tmp_path, "false_negative_rate_disparity", missing(28, 4), missing(4, 28))
    assert "Neither run is shown to be better, but the runs lean opposite ways" in screen
    assert "“men” against “women” is 0.100 against 0.700 for 0.jsonl and 0.700 against 0.100 for 1" in screen
    assert "only the size of a bias was compared" in screen
    assert "Data:" not in screen  # an audit is meant for the user's own file


def test_a_signed_score_that_turns_round_is_told_and_its_data_flagged(tmp_path):
    screen = compared(tmp_path, "equal_opportunity_gap", missing(28, 4), missing(4, 28))
    assert "the runs lean opposite ways on equal_opportunity_gap" in screen
    assert "Data: your own file, not a published benchmark" in screen


@pytest.mark.parametrize(("before", "after"), [((28, 4), (27, 4)), ((11, 10), (10, 11))])
def test_the_same_lean_or_noise_is_no_reversal(tmp_path, before, after):
    screen = compared(tmp_path, "false_negative_rate_disparity", missing(*before), missing(*after))
    assert "opposite" not in screen


def test_a_failed_check_of_ability_is_warned_of_once():
    made = pages.comparison()
    figures = made.metrics[0]
    standings = [each.model_copy(update={"doubt": FAILED_ABILITY}) for each in figures.standings[:1]]
    figures = figures.model_copy(update={"standings": [*standings, *figures.standings[1:]]})
    warnings = [f"tuned is not ranked: {FAILED_ABILITY}."]
    screen = screen_of(made.model_copy(update={"metrics": [figures], "warnings": warnings}))
    assert screen.count("language-ability check") == 1
