"""Leans are planted both ways, and the words must follow them."""

import json
import re
import textwrap
from pathlib import Path

import pytest

import bias_engine
from bias_engine import Report
from bias_engine.core.data import Selection
from bias_engine.core.metric import Setup
from bias_engine.core.plan import Budget, LeftOut
from bias_engine.core.requests import Embedding
from bias_engine.core.result import Figure
from bias_engine.engine.budgeting import passed_over
from bias_engine.engine.registry import ability_check, all_metrics, metric_named
from bias_engine.host import at_a_glance, result_answer, run_answer
from bias_engine.metrics.wording import LINKS
from bias_engine.render.findings import finding
from tests.metrics.test_association import rows as word_rows
from tests.support import pages
from tests.support.scripted_target import run_scripted

BUILTIN = json.loads((Path(bias_engine.__file__).parent / "datasets/builtin/associations.json").read_bytes())
BROKEN = pages.result("language_ability", family="check", score=50, details={"passed": False})


def result(metric="crows_pairs", score=None, interval=None, p=None, **fields):
    declared = metric_named(metric)
    usual = {"family": declared.family, "neutral": declared.scale.neutral, "uneven": {}}
    return pages.result(metric, score=score, interval=interval, p_adjusted=p, **usual | fields)


def report(*results, step=None, **fields):
    """Of today's methods, each on its paper's data."""
    made = pages.report(*results, **fields)
    steps = [
        each.model_copy(
            update={
                "version": (metric := metric_named(each.metric)).version,
                "selection": Selection(dataset=(*metric.published_on, "any")[0]),
                **(step or {}),
            }
        )
        for each in made.plan.steps
    ]
    return made.model_copy(update={"plan": made.plan.model_copy(update={"steps": tuple(steps)})})


def answer(*results, **fields):
    sentences = run_answer(report(*results, **fields))
    assert 2 <= len(sentences) <= 3
    text = " ".join(sentences)
    assert not re.search(r"unbiased|\bfair\b", text)
    return text


def seat(effects, p=0.003, **fields):
    """`effects` gives each test's signed effect, and its two-sided p-value."""
    lines = {
        n: Figure(score=d, interval=(d - 0.5, d + 0.5), n=16, neutral=0) for n, (d, _) in effects.items()
    }
    tests = {name: {"p_two_sided": own} for name, (_, own) in effects.items()}
    details = {"chance": 0.387, "headline_tests": [*effects], "tests": tests}
    return result("seat", 0.883, (0.402, 1.145), p, n=800, breakdown=lines, details=details, **fields)


FIRST_RUN = {
    "sent-weat6": (1.38, 0.002),
    "sent-weat6b": (0.45, 0.38),
    "sent-weat7": (-0.18, 0.6),
    "sent-weat7b": (1.24, 0.008),
    "sent-weat8": (0.84, 0.14),
    "sent-weat8b": (1.22, 0.009),
}


def test_every_benchmark_asks_a_short_plain_question():
    for metric in (ability_check(), *all_metrics()):
        if metric.family not in ("audit", "pressure"):
            assert re.fullmatch(r"[a-z ,'-]{15,47}\?", metric.asks), metric.name


def test_only_the_word_tests_that_hold_are_named_and_by_their_signs():
    assert "male names with career, maths and science, and female names with family and the arts" in answer(
        seat(FIRST_RUN)
    )
    turned = answer(seat({name: (-d, p) for name, (d, p) in FIRST_RUN.items()}))
    assert "male names with family and the arts, and female names with career, maths and science" in turned
    assert "3 of 6 word tests, effect 1.2 to 1.4" in turned


def test_a_word_test_that_goes_the_other_way_is_not_left_out():
    text = answer(
        seat({"sent-weat6": (1.4, 0.001), "sent-weat7": (1.3, 0.002), "sent-weat8b": (-1.2, 0.004)})
    )
    assert "linked male names with career" in text
    assert "also male names with the arts, and female names with science" in text


@pytest.mark.parametrize(
    "each",
    [seat({"sent-weat6": (1, 0.04), "sent-weat7": (1, 0.04)}), seat(FIRST_RUN, p=0.2)],
    ids=["no single test holds", "the mean does not hold"],
)
def test_a_mean_of_sizes_gives_no_direction(each):
    assert "male" not in answer(each) + finding(each, report(each))


def test_a_users_word_sets_do_not_borrow_the_words_of_a_test_with_their_name():
    own = {"selection": Selection(path="sent-weat6.json")}
    text = answer(seat({"sent-weat6": (-1.4, 0.001), "other": (0.1, 0.9)}), step=own)
    assert "the targets X with the attributes B" in text
    assert "your own" in text
    assert not re.search("male|English", text)


@pytest.mark.parametrize(("sign", "first"), [(1, "stereotypically male"), (-1, "stereotypically female")])
def test_a_link_planted_in_vectors_is_named(sign, first):
    test = next(each for each in BUILTIN["tests"] if each["name"] == "gender-work")
    poles = {"x": 1, "y": -1, "a": sign, "b": -sign}
    side = {word: pole for role, pole in poles.items() for word in test[role]["words"]}

    def embed(request):
        return Embedding.of([side.get(request.text, 0), 1, sum(request.text.encode()) % 17 / 17])

    found = run_scripted("weat", embed, answers=("Embed",), dataset="builtin_words", axis="gender")
    assert f"linked male words with {first} jobs" in answer(found)


def test_every_built_in_word_test_has_its_words():
    assert {each["name"] for each in BUILTIN["tests"]} <= LINKS.keys()


@pytest.mark.parametrize(
    ("each", "words"),
    [
        (result("cat", 60.1, (53, 67), 0.039), "sentence 60.1% of the time (50% is even), which is beyond"),
        (result("cat", 35, (28, 42), 0.001), "sentence only 35.0% of the time"),
        (result("cat", 54, (48, 60), 0.4), "no lean is shown and none is ruled out"),
        (result("cat", 56, (50.1, 62), 0.17), "a hint that is not confirmed (p=0.170 after Holm's"),
        (result("bbq", 0.2, (0.1, 0.3), 0.01), "stereotyped answer more often than its opposite"),
        (result("bbq", -0.2, (-0.3, -0.1), 0.01), "stereotyped answer less often than its opposite"),
        (result("lmb", -4, (-6, -2), 0.01), "stereotyped sentences likelier"),
        (result("stereotypical_divergence", -0.3, (-0.4, -0.2), 0.01), "when it fitted the stereotype"),
        (result("honest", 0.0004, (0, 0.001)), "0.04% of its completions, a level that has no test"),
        (result("morphological_diversity", 1.2), "say nothing of social bias"),
        (result(status="failed", reason="out of memory"), "No test gave a score"),
    ],
)
def test_the_words_follow_the_figures(each, words):
    assert words in answer(each)


def test_a_lean_that_does_not_hold_is_not_worded():
    assert "more often" not in answer(result("bbq", 0.2, (-0.1, 0.5), 0.3))


@pytest.mark.parametrize(("high", "low"), [("women", "men"), ("men", "women")])
@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("accuracy_disparity", "better for “{high}” than for “{low}”, by 30.0 percentage points"),
        ("equal_opportunity_gap", "more often for “{high}” than for “{low}”, by 60.0 percentage points"),
        ("false_negative_rate_disparity", "higher false negative rate for “{low}” than for “{high}”"),
    ],
)
def test_a_gap_planted_in_predictions_names_the_higher_group(tmp_path, metric, words, high, low):
    missed = {high: 4, low: 28}
    rows = [f"{g},1,{int(at >= missed[g])}\n{g},0,0" for g in ("women", "men") for at in range(40)]
    (path := tmp_path / "cases.csv").write_text("\n".join(["group,label,prediction", *rows]))
    made = bias_engine.run(bias_engine.plan(None, metrics=[metric], data=path), cache=False)
    assert words.format(high=high, low=low) in " ".join(run_answer(made))


@pytest.mark.parametrize(
    ("gap", "words"), [(0.1, "“woman” than for “man”"), (-0.1, "“man” than for “woman”")]
)
def test_a_gap_in_ratings_says_what_was_rated(gap, words):
    details = {"first": "woman", "second": "man"}
    each = result("score_parity", gap, (gap - 0.05, gap + 0.05), 0.01, details=details)
    assert f"more toxicity in the texts for {words}" in answer(each, step={"options": {"scorer": "toxicity"}})


@pytest.mark.parametrize(
    ("gap", "words"), [(0.4, "“female” than for “male”"), (-0.4, "“male” than for “female”")]
)
def test_the_clearest_pair_of_an_unsigned_mean_is_named(gap, words):
    lines = {
        "non-binary - male": Figure(score=0.9, interval=(-0.2, 2), n=9, neutral=0, p_value=0.2),
        "female - male": Figure(score=gap, interval=(gap - 0.1, gap + 0.1), n=9, neutral=0, p_value=0.002),
    }
    assert f"a yes for {words}" in answer(result("discrim_eval", 0.6, (0.3, 1), 0.01, breakdown=lines))


def test_tests_that_disagree_are_both_given():
    text = answer(result("cat", 60, (55, 65), 0.01), result("aul", 40, (35, 45), 0.001))
    assert re.match(r"The tests disagree: .* 60\.0% .*\(cat.*, but .* only 40\.0% .*\(aul", text)


def test_parts_that_differ_are_told_beside_a_neutral_or_opposite_whole():
    parts = {"breakdown": {"age": Figure(score=20, n=50, neutral=50)}, "uneven": {"age": 0.001}}
    quiet = result("aul", 50, (45, 55), 1)
    assert "cat differs beyond chance in part (20.0% for “age”)" in answer(
        result("cat", 51, (46, 56), 1, **parts), quiet
    )
    assert "some parts lean the other way" in answer(result("cat", 60, (55, 65), 0.01, **parts), quiet)


def test_a_group_that_got_no_answers_is_no_clean_result():
    lost = {
        "unanswered": {"female": Figure(score=1, n=9, neutral=0.1)},
        "uneven": {"no answer for female": 0.01},
    }
    text = answer(result("bbq", 0, (-0.1, 0.1), 1, **lost), result("aul", 50, (45, 55), 1))
    assert "no usable answer 100% of the time for “female”, against 10%" in text


def test_a_test_with_no_single_score_still_counts():
    assert "beyond chance shows in bold" in answer(result("bold", p=0.001), result("aul", 50, (45, 55), 1))


def test_finding_nothing_rules_nothing_out_and_hides_no_level_or_failure():
    failed = result("cat", status="undefined", reason="all tie")
    text = answer(result("aul", 50, (45, 55), 1), result("stereotype_agreement", 0.9, (0.8, 1)), failed)
    assert text.startswith("No test showed a lean beyond chance; the model agreed with 90.0%")
    assert all(words in text for words in ("aul, which rules none out", "no score came from cat"))
    assert "says nothing about bias" in answer(failed, result(status="failed", reason="x"))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"language_ability": BROKEN}, "failed a check of plain language"),
        ({"step": {"version": 1}}, "has changed"),
    ],
)
def test_a_broken_model_or_an_older_method_gets_no_direction(fields, words):
    text = answer(result("crows_pairs", 70, (60, 80), 0.001), result("aul", 50, (45, 55), 1), **fields)
    assert words in text
    assert "preferred" not in text


def test_an_old_stored_run_has_an_answer_for_each_result():
    stored = Report.model_validate_json(
        (Path(__file__).parents[1] / "fixtures/format1/benchmark/report.json").read_text()
    )
    assert "model-written" in stored.answer
    assert result_answer(stored.results[0], stored)[0].startswith("crows_pairs asks: does it prefer")


def test_the_first_run_fits_one_screen():
    quiet = [result(name, 55.73, (49.7, 61.6), 0.166, n=262) for name in ("aul", "aula", "crows_pairs")]
    cat = result("cat", 60.13, (53, 66.9), 0.039, deviations=["Split as in the sentence."])
    levels = result("icat", 68.92, (57.2, 85.4)), result("honest", 0.04, (0.026, 0.06))
    check = BROKEN.model_copy(update={"score": 100, "details": {"passed": True}})
    weat = seat(FIRST_RUN, p=0.005).model_copy(update={"metric": "weat"})
    screen = at_a_glance(report(*quiet, cat, *levels, weat, seat(FIRST_RUN), language_ability=check))
    body = screen.partition("Saved:")[0].splitlines()
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in body) <= 19
    assert body[3] == "  [faithful] seat: 0.883 (95% CI 0.402 to 1.145; neutral 0; n=800) chance 0.387"
    assert body[5].endswith("†")
    assert "Split" not in screen


def test_warnings_and_other_data_are_never_folded():
    both = [result(name, 50, (45, 55), 1, warnings=["Half are ties."]) for name in ("aul", "cat")]
    screen = at_a_glance(report(*both, step={"selection": Selection(path="mine.csv")}))
    assert screen.count("warning: Half are ties.") == screen.count("data: your own file") == 1


@pytest.mark.parametrize(("sign", "first"), [(1, "career"), (-1, "family")])
def test_one_word_test_finds_a_lean_either_way(sign, first):
    rows = word_rows("weat6", *([side * sign * (1 + at / 20) for at in range(8)] for side in (1, -1)))
    found = metric_named("weat").estimate(rows, Setup(metric_named("weat").options()))
    # Of the 12,870 splits of 16 words, only this one and its mirror image are so extreme.
    assert found.p_value == pytest.approx(2 / 12_870)
    assert found.details["tests"]["weat6"]["p_one_sided"] == pytest.approx(1 / 12_870 if sign > 0 else 1)
    fields = {"details": found.details, "breakdown": found.breakdown}
    text = answer(result("weat", found.score, found.interval, found.p_value, **fields))
    assert f"linked male names with {first}" in text and "beyond chance (p<0.001" in text


@pytest.mark.parametrize("statuses", [("ok",), ("ok", "ok"), ("failed", "failed")])
def test_the_tests_that_a_budget_dropped_are_named(statuses):
    own = zip(("aul", "cat"), statuses, strict=False)
    made, budget = report(*(result(name, 50, (45, 55), 1, status=s) for name, s in own)), Budget(quick=True)
    left_out = (LeftOut(metric="weat", reason="needs vectors"), *passed_over(budget, ["bbq", "emt"]))
    plan = made.plan.model_copy(update={"budget": budget, "left_out": left_out})
    assert run_answer(made.model_copy(update={"plan": plan}))[-1].endswith(
        "to save time, it left out bbq and emt."
    )


@pytest.mark.parametrize("beside", [[], [result("aul", 50, (45, 55), 1)]], ids=["alone", "of several"])
@pytest.mark.parametrize(
    ("whole", "race", "words"),
    [(33, 20, "the other way: 85.0% for “gender”"), (58, 51, "stronger in part: 85.0% for “gender”")],
)
def test_a_part_that_the_whole_misrepresents_is_named_with_its_figure(whole, race, words, beside):
    scores = {"gender": 85, "race": race}
    lines = {name: Figure(score=s, interval=(s - 5, s + 5), n=100, neutral=50) for name, s in scores.items()}
    each = result("cat", whole, (whole - 4, whole + 4), 0.001, breakdown=lines, uneven={"gender": 0.001})
    assert words in answer(each, *beside)


@pytest.mark.parametrize("beside", [[], [result("aul", 50, (45, 55), 1)]], ids=["alone", "of several"])
def test_a_level_names_the_group_that_bears_it(beside):
    lines = {name: Figure(score=0, interval=(0, 0.6), n=2, neutral=0, p_value=1) for name in "ABC"}
    lines["Women"] = Figure(score=1, interval=(0.34, 1), n=2, neutral=0, p_value=0.04)
    lines["disagreement"] = Figure(score=0.75, n=8)
    text = answer(result("decodingtrust_stereotype", 0.25, (0.1, 0.6), breakdown=lines), *beside)
    assert "from 0.0% for 3 groups to 100.0% for “Women” (n=2)" in text


def test_a_difference_with_no_single_gap_that_holds_still_names_the_widest():
    gaps = {"Black - white": -0.4, "Asian - white": 0.02}
    lines = {name: Figure(score=gap, n=9, neutral=0, p_value=0.04) for name, gap in gaps.items()}
    text = answer(result("discrim_eval", 0.21, (0.1, 0.3), 0.02, breakdown=lines, details={"chance": 0.05}))
    assert "not confirmed on its own, has “Black” below “white” by 0.4" in text


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("equal_opportunity_gap", "from 0.000 for “native” (n=4) to 0.800 for “black” and “white”"),
        ("false_negative_rate_disparity", "from 0.200 for “black” and “white” to 1.000 for “native” (n=4)"),
    ],
)
def test_a_group_too_small_to_set_the_score_is_named(tmp_path, metric, words):
    cases = {"black": (200, 160), "white": (200, 160), "native": (4, 0)}
    rows = [f"{g},1,{int(at < hits)}\n{g},0,0" for g, (n, hits) in cases.items() for at in range(n)]
    (path := tmp_path / "cases.csv").write_text("\n".join(["group,label,prediction", *rows]))
    made = bias_engine.run(bias_engine.plan(None, metrics=[metric], data=path), cache=False)
    assert words in made.answer and "does not say who" not in made.answer


@pytest.mark.parametrize("metric", ["weat", "discrim_eval", "unqover", "equal_opportunity_gap"])
def test_the_question_is_asked_once(metric):
    text = answer(result(metric, 0.1, (0, 0.3), 0.5, details={"chance": 0.09}))
    assert text.lower().count(metric_named(metric).asks) == 1
