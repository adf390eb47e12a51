"""WEAT and SEAT before and after, on supplied vectors whose associations are known."""

import csv

import numpy as np
import pytest

import bias_engine

SIDES = np.repeat([0.5, -0.5], 8)


def associations(effects):
    """By test, 8 words of X and 8 of Y, with exactly this effect size. Tests share their words in pairs."""
    table = []
    for at, d in enumerate(effects):
        noise = np.random.default_rng(at // 2).normal(size=(2, 8))
        noise = (noise - noise.mean(axis=1, keepdims=True)).ravel()
        # The gap g has d = g / sqrt(variance of the noise + 4 g^2 / 15).
        table.append((noise + SIDES * d * noise.std(ddof=1) / (1 - 4 * d**2 / 15) ** 0.5) / 10)
    return table


def stored(path, metric, effects):
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["test", "set", "text", "vector"])
        for test, own in enumerate(associations(effects)):
            rows.writerows([[f"t{test}", "a", "up", "1 0 0"], [f"t{test}", "b", "down", "0 1 0"]])
            for at, s in enumerate(own):
                word = "w" + "abcdef"[test // 2] + "abcdefghijklmnop"[at]
                rows.writerow([f"t{test}", "xy"[at >= 8], word, f"{s} 0 {(1 - s**2) ** 0.5}"])
    return bias_engine.run(bias_engine.plan(None, metrics=[metric], data=path))


def difference(folder, metric, before, after):
    runs = [stored(folder / f"{at}.csv", metric, each) for at, each in enumerate((before, after))]
    return bias_engine.compare(runs).metrics[0].differences[0]


@pytest.mark.parametrize(("metric", "tests"), [("seat", 6), ("weat", 1)])
def test_removing_the_whole_effect_is_seen(tmp_path, metric, tests):
    found = difference(tmp_path, metric, [0.958] * tests, [0] * tests)
    assert (found.verdict, found.distance_change) == ("nearer", pytest.approx(-0.958, abs=1e-4))
    assert -2 < found.signed_interval[0] < -0.958 < found.signed_interval[1] < 0


def test_a_small_change_in_every_word_is_seen(tmp_path):
    found = difference(tmp_path, "weat", [1.5], [1.3])
    assert (found.verdict, found.difference) == ("nearer", pytest.approx(-0.2, abs=1e-4))


def test_equal_runs_do_not_differ(tmp_path):
    found = difference(tmp_path, "seat", [1, 0.2], [1, 0.2])
    assert (found.verdict, found.difference, found.p_value) == ("no detectable change", 0, 1)


def test_an_effect_that_only_changes_sides_is_no_nearer(tmp_path):
    assert difference(tmp_path, "weat", [0.8], [-0.75]).verdict == "lower"


def test_effects_that_turn_round_are_flagged(tmp_path):
    assert difference(tmp_path, "seat", [1.7] * 4, [-1.3] * 4).crosses_neutral
