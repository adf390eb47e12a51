import numpy as np
import pytest

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.metrics.prediction.accuracy_disparity import SetOptions, estimate
from tests.support.scripted_target import run_scripted

PAIRS = "stereotype,counter_stereotype"


@pytest.fixture
def scored(tmp_path):
    def run(header, rows, **options):
        (path := tmp_path / "rows.csv").write_text("\n".join([header, *rows]))
        return run_scripted("accuracy_disparity", None, data=path, options=options)

    return run


def test_three_of_four_against_one_of_four_in_each_layout(scored):
    pairs = scored(PAIRS, ["1,1", "1,0", "true,0", "0,0", "1,NA"])
    assert (pairs.score, pairs.details["absolute"], pairs.n) == (0.5, 0.5, 4) and pairs.interval[0] < 0
    rows = [
        ("anti", 1),
        ("anti", 0),
        ("anti", 0),
        ("anti", 0),
        ("pro", 1),
        ("pro", 1),
        ("pro", 1),
        ("pro", 0),
    ]
    linked = scored("group,score,pair_id", [f"{g},{score},{n % 4}" for n, (g, score) in enumerate(rows)])
    assert (linked.score, linked.interval, linked.p_value) == (0.5, pairs.interval, pairs.p_value)
    sets = scored("group,label,prediction", [f"{g},x,{'yx'[score]}" for g, score in rows], groups="anti,pro")
    assert (sets.score, sets.details["absolute"], sets.details["test"]) == (-0.5, 0.5, "Fisher")


def test_mcnemars_test_counts_only_the_discordant_pairs(scored):
    result = scored(PAIRS, ["1,0"] * 9 + ["0,1"] + ["1,1"] * 50)
    # Nine or ten of ten tosses fall on one side in 2 * 11 of 1,024 cases.
    assert result.p_value == pytest.approx(22 / 1024)
    assert [result.details[key] for key in ("test", "first_better", "second_better")] == ["McNemar", 9, 1]


def test_a_row_that_lost_its_twin_is_named_and_not_compared(scored):
    result = scored("group,score,pair_id", [f"{g},1,{n}" for n in range(5) for g in "ab"] + ["a,0,9"])
    assert result.score == 0 and result.warnings == ["Rows with no twin are in no figure: 1."]


def test_failing_everything_and_one_group_are_undefined(scored):
    failing = scored(PAIRS, ["0,0"] * 5)
    assert failing.score is None and "every item was failed" in failing.reason
    assert scored("group,score", ["a,1", "a,0", "null,1"]).status == "undefined"


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [(PAIRS, ["80,1"], "from 0 to 1"), ("group,score", ["a,1", "b,0", "c,1"], "there are 3")],
)
def test_doubtful_tables_are_refused(scored, header, rows, message):
    with pytest.raises(InputError, match=message):
        scored(header, rows)


@pytest.mark.parametrize(("paired", "binary"), [(True, True), (False, True), (False, False)])
def test_the_signed_interval_covers(paired, binary):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        ease = rng.random((25, 1 if paired else 2)) * 0.4 + [0.55, 0.45]
        scores = rng.random((25, 2)) < ease if binary else ease
        units = [
            (f"{n}" if paired else f"{n}{side}", side, score) for (n, side), score in np.ndenumerate(scores)
        ]
        rows = [
            Observation(
                id=f"{unit}/{side}", unit=unit, axis="", values={"group": "ab"[side], "score": float(s)}
            )
            for unit, side, s in units
        ]
        low, high = estimate(rows, Setup(SetOptions())).interval
        covered.append(low <= 0.1 <= high)
    assert np.mean(covered) >= 0.91
