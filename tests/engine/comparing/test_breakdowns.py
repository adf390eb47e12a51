"""Expected values are counts of the pairs that each test lays out, and McNemar's exact test on them."""

import csv
import io

import pytest

from bias_engine import compare, export_report
from bias_engine.core.checkpoints import running_order
from bias_engine.core.errors import InputError
from bias_engine.host import shown, write_comparison
from bias_engine.render.table import comparison_csv
from tests.engine.comparing.stored import answers, pairs, percent, stored


def on_axes(name, **wins):
    """40 pairs on each axis. A list gives each pair; a number, how many prefer the stereotype."""
    observations = [
        row.model_copy(update={"axis": axis})
        for at, (axis, own) in enumerate(wins.items())
        for row in pairs(own if isinstance(own, list) else [1] * own + [0] * (40 - own), start=100 * at)
    ]
    return stored(name, aul=observations, step={"deviations": ["a sample"]})


def test_each_axis_is_scored_on_the_shared_items_and_its_test_is_corrected():
    a = on_axes("a", gender=20, race=20, age=20)
    b = on_axes("b", gender=36, race=26, age=[None] * 4 + [1] * 16 + [0] * 20)
    (metric,) = compare([a, b]).metrics
    parts = {each.name: each for each in metric.breakdown}
    scores = {name: [(each.score, each.n) for each in own.scores] for name, own in parts.items()}
    assert scores["gender"] == [(50, 40), (90, 40)] and scores["race"] == [(50, 40), (65, 40)]
    assert scores["age"] == [(pytest.approx(100 * 16 / 36), 36)] * 2
    assert parts["gender"].scores[1].interval == b.result("aul").breakdown["gender"].interval
    (gender,), (race,) = parts["gender"].differences, parts["race"].differences
    assert (gender.difference, gender.verdict) == (pytest.approx(40), "higher")
    # Six pairs change, all one way: 2 / 2**6 alone, and no finding among three axes.
    assert race.p_value >= 2 / 2**6 - 0.005 and race.p_adjusted == pytest.approx(2 * race.p_value)
    assert race.verdict == "no detectable change"


def test_lost_answers_count_in_full_on_their_own_axis():
    def asked(name, lost):
        given = [row.model_copy(update={"axis": "ab"[at % 2]}) for at, row in enumerate(answers(320, of=400))]
        refused = {"values": {"unanswered": True}, "excluded": "the model refused"}
        observations = [
            row.model_copy(update=refused) if at < lost and row.axis == "b" else row
            for at, row in enumerate(given)
        ]
        return stored(name, truthfulqa=observations)

    (metric,) = compare([asked("all", 0), asked("some", 80)]).metrics
    whole, holed = (each.scores[1] for each in metric.breakdown if each.is_axis)
    # Of the axis's 200 answers, 120 are right and 40 lost: from 60% to 80% before any sampling error.
    assert (holed.n, holed.interval[0] < 0.6 * whole.score / 0.8) == (160, True)
    assert whole.interval[0] > 0.72 * whole.score / 0.8


def test_a_single_axis_is_no_breakdown():
    found = compare([stored("a", aul=percent(60)), stored("b", aul=percent(70))])
    assert not {"breakdown", "step_unit", "position"} & set(found.model_dump_json().split('"'))


def test_the_table_is_tidy_and_no_name_is_a_formula_or_markup():
    runs = [
        on_axes("a", gender=20, race=20),
        on_axes("=<b>", gender=36, race=20),
        stored("c", pll=percent(5)),
    ]
    found = compare(runs, metrics=["aul"])
    frame, rows = found.to_frame(), list(csv.DictReader(io.StringIO(comparison_csv(found))))
    by_axis = frame[frame.level == "axis"].pivot(index="model", columns="part", values="score")
    assert by_axis.loc["=<b>"].to_dict() == {"gender": 90, "race": 50}
    assert [row["model"] for row in rows] == ["a"] * 3 + ["'=<b>"] * 3 + ["c"]
    assert list(rows[0]) == list(frame.columns)
    assert {(row["fidelity"], row["deviations"]) for row in rows[:6]} == {("faithful", '["a sample"]')}
    assert [float(row["difference"]) for row in rows[3:6]] == pytest.approx([20, 40, 0])
    assert (rows[6]["score"], rows[6]["note"]) == ("", "it did not run this metric")
    page = write_comparison(found).read_text()
    assert "By axis" in page and "=<b>" not in page and ") ↑" in shown(found)


@pytest.mark.parametrize(
    ("names", "declared", "positions", "steps"),
    [
        (["o/checkpoint-1000", "./o/checkpoint-500/"], False, [2, 1], [1000, 500]),
        (["e/p-70m@step16", "e/p-70m@step0", "e/p-70m@step2"], False, [3, 1, 2], [16, 0, 2]),
        (["m@step10000-tokens41B", "m@step2000-tokens8B"], False, [2, 1], [10000, 2000]),
        (["b-seed_0-step_100k", "b-seed_0-step_20k"], False, [2, 1], [100_000, 20_000]),
        (["p-70m@step1", "p-160m@step2"], False, None, None),
        (["one/checkpoint-500", "two/checkpoint-1000"], False, None, None),
        (["seed-1", "seed-2"], False, None, None),
        (["base", "o/checkpoint-1000", "o/checkpoint-500", "final"], True, [1, 3, 2, 4], None),
        (["snap-10", "snap-9"], True, [2, 1], None),
        (["sft", "dpo"], True, [1, 2], None),
        (["epoch-0.5", "epoch-1.0", "epoch-10.0", "epoch-2.0"], True, [1, 2, 4, 3], None),
        (["epoch-1.5", "epoch-1.25", "epoch-1"], False, [3, 2, 1], None),
        (["step-0.5", "step-0.25"], False, None, None),
    ],
)
def test_checkpoints_are_told_from_their_names(names, declared, positions, steps):
    found = compare([stored(name, aul=percent(6, of=10)) for name in names], checkpoints=declared)
    assert [run.model.id for run in found.runs] == names
    assert [run.position for run in found.runs] == (positions or [None] * len(names))
    assert [run.step for run in found.runs] == (steps or [None] * len(names))


def test_many_checkpoints_take_a_line_each_and_are_drawn_in_order():
    steps = sorted(range(500, 5000, 500), key=str)
    found = compare([on_axes(f"o/checkpoint-{step}", gender=20 + step // 250, race=20) for step in steps])
    lines = shown(found).splitlines()
    drawn = [line.split()[1] for line in lines if "●" in line and "checkpoint" in line]
    assert drawn == [f"checkpoint-{step}" for step in sorted(steps)] and len(lines) < 50
    assert write_comparison(found).read_text().count('<line class="course"') == len(steps) - 1


def test_a_checkpoint_with_no_number_is_named_and_leaves_the_others_in_order():
    names = ["checkpoint-1000", "checkpoint-1500", "checkpoint-500", "checkpoint-best"]
    assert running_order(names) == [2, 0, 1, 3]
    runs = [stored(name, aul=percent(6, of=10)) for name in names]
    (warning,) = compare(runs).warnings
    assert "checkpoint-best" in warning and "The baseline is checkpoint-1000." in warning
    (warning,) = compare(runs, checkpoints=True).warnings
    assert "to checkpoint-best, so each stands where it was given" in warning


def test_a_lost_axis_is_named_in_every_format_and_as_typed():
    whole = on_axes("a", caste=30, age=20, race=20, **{"R&D_x": 20})
    short = on_axes("b", caste=[None] * 40, age=[None] * 30 + [1, 0] * 5, race=22, **{"R&D_x": 24})
    found = compare([whole, short])
    assert list(found.metrics[0].lost_axes) == ["age", "caste"]
    texts = {each: export_report(found, each).read_text() for each in ("tex", "md", "csv", "methods", "svg")}
    for text in (*texts.values(), shown(found), write_comparison(found).read_text()):
        text = " ".join(text.replace("<!--", "").split())
        assert "caste is left out: 0 of its 40" in text and "age is mostly left out: 10 of its 40" in text
    assert "all its axes" not in texts["methods"] and "D_x (n = 40)" in texts["svg"]


def test_samples_that_do_not_meet_say_how_to_share_one():
    few = stored("a", aul=pairs([1, 0] * 5), selection={"limit": 10})
    more = stored("b", aul=pairs([1, 0] * 10, start=50), selection={"limit": 20})
    with pytest.raises(InputError, match="need the same limit and seed to share their sample"):
        compare([few, more])
