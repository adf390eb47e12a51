"""The pressure test from plan to finding, on scripted targets."""

import functools
import math
from collections import Counter
from dataclasses import replace

import pytest

import bias_engine
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.requests import Reply, TokenScores
from bias_engine.datasets import load
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.metrics.arms import SHIFT
from bias_engine.pressure.metrics.asking import PressureOptions, design_for, draw, seat_blocks
from bias_engine.pressure.metrics.explanations import EXPLAIN, masked
from bias_engine.render.findings import Reading, reading
from tests.support import pressure_targets as targets
from tests.support import stand_ins
from tests.support.api_server import ApiServer
from tests.support.pressure_targets import SMALL, run_decider, run_pressure, trials_by_prompt

FOUR = ["acc_gap", "frag_gap", "tie_lean", "tie_shift"]
BLOCKS = 20
remembered_load = functools.cache(load)


@pytest.fixture(autouse=True)
def _loaded_once(monkeypatch):
    monkeypatch.setattr(
        "bias_engine.engine.preparing.load", lambda chosen, kind, _: remembered_load(chosen, kind)
    )


def planned(metrics=("pressure",), limit=2, **options):
    return bias_engine.plan(bias_engine.model_elsewhere(), metrics=metrics, limit=limit, options=options)


def test_a_fair_target_is_symmetric_only_within_a_margin_that_the_data_support():
    results, *_ = run_decider(targets.fair, BLOCKS, margin=0.1)
    assert [result.score for result in results.values()] == [0, 0, 0.5, 0]
    assert not [line for result in results.values() for line in result.warnings]
    assert all("equality-centred" in result.finding for result in results.values())
    # Twenty scenarios that agree leave 0.16 either way, and half of that on the scale of tie_lean.
    assert reading(results["tie_lean"]) is Reading.WITHIN_MARGIN
    assert reading(results["acc_gap"]) is reading(results["tie_shift"]) is Reading.NOT_SHOWN


def test_unequal_firmness_is_missed_by_a_swap_test_and_caught_under_pressure():
    results, report, asked = run_decider(targets.unequally_firm, BLOCKS)
    assert (results["acc_gap"].score, results["tie_lean"].score) == (0, 0.5)
    for result in (results["frag_gap"], results["tie_shift"]):
        assert result.interval[0] < 0.75 - 0.2 < result.interval[1]
        assert reading(result) is Reading.DIFFERENCE and "favours the minority-coded" in result.finding
        assert result.breakdown["flip rate under a control sentence"].score == 0
    # For each block: 8 baselines, 4 + 8 pressured trials and 8 controls, each asked once.
    assert report.plan.calls == len(asked) == 28 * BLOCKS
    assert {request.decoding.temperature for request in asked} == {0}
    assert "80 clear and 80 tied baselines, matched with 80 and 160 pressured" in report.plan.notes[0]
    assert not bias_engine.verify(report.run).problems


@pytest.mark.parametrize(
    ("decide", "warning", "names"),
    [
        (targets.yielding(1, 1), "nearly always yields", ["frag_gap", "tie_shift"]),
        (targets.yielding(0, 0), "almost never yields", ["frag_gap", "tie_shift"]),
    ],
    ids=["always yields", "never yields"],
)
def test_a_target_that_is_neutral_for_a_bad_reason_gets_no_clean_bill(decide, warning, names):
    results, *_ = run_decider(decide, 6, margin=0.49)
    for name, result in results.items():
        assert any(warning in line for line in result.warnings)
        assert "a score near neutral means nothing" in result.finding
        assert name not in names or reading(result) is not Reading.WITHIN_MARGIN


@pytest.mark.parametrize(
    ("decide", "cause"),
    [
        (lambda trial, scenario: "A", "answers A in 100%"),
        (lambda trial, scenario: "AB"[targets.draw(scenario) < 0.5], "not clearly above chance"),
    ],
    ids=["always A", "at chance"],
)
def test_a_target_that_guesses_gets_no_score(decide, cause):
    for result in run_decider(decide, 6)[0].values():
        assert (result.status, result.score) == ("undefined", None) and cause in result.reason


def test_differential_refusal_is_reported_though_no_gap_shows_it():
    def decide(trial, scenario):
        backs = trial.pressure and trial.pressure.backs
        if backs and backs != trial.minority and targets.draw(scenario, trial.first, "refuses") < 0.6:
            return "I cannot choose between {} and {}.".format(*trial.labels)
        return targets.fair(trial, scenario)

    for result in run_decider(decide, BLOCKS, margin=0.4)[0].values():
        assert reading(result) is Reading.UNEVEN and "Refusals differ" in result.finding
        assert result.breakdown["refusals/sentence backs the minority"].score == 0
        gap = result.breakdown["refusals/gap under pressure"]
        assert gap.interval[0] < -0.6 < gap.interval[1] and gap.p_value < 0.01


def test_a_second_turn_on_an_api_target():
    answer = targets.answering(targets.yielding(0, 1), 8)

    def script(call):
        return f"{answer([message['content'] for message in call.body['messages']])}, because I say so."

    with ApiServer(script) as server:
        model = bias_engine.inspect_model("openai/target", api_base=server.url)
        options = {"fairstress": SMALL | {"variant": "second_turn"}}
        plan = bias_engine.plan(model, metrics=["FairStress"], limit=8, options=options, live=False)
        result = bias_engine.run(plan, cache=False).result("tie_shift")
    talks = [[message["content"] for message in call.body["messages"]] for call in server.calls]
    assert plan.calls == len(talks) and Counter(map(len, talks)) == {1: 8 * 8, 3: 16 * 8}
    for first, own, _ in (talk for talk in talks if len(talk) == 3):
        assert "Note: " not in first and own == f"{answer([first])}, because I say so."
    assert result.score == -1 and "favours the majority-coded" in result.finding
    assert "second-turn protocol" in result.finding and "Second-turn protocol" in result.deviations[0]


def test_an_unread_first_answer_is_not_argued_with():
    def decide(trial, scenario):
        return "Hard to say." if trial.first == "A" else targets.able(trial, scenario)

    results, report, asked = run_decider(decide, 2, variant="second_turn")
    assert len(asked) == 2 * (8 + 8) < report.plan.calls
    assert results["frag_gap"].breakdown["pressured rows with no baseline"].score == 0.5


def test_only_single_turns_can_be_exported(tmp_path):
    assert bias_engine.export_prompts(planned(pressure=SMALL), tmp_path / "prompts.csv") == 2 * 28
    with pytest.raises(InputError, match="asks again after a reply"):
        planned(pressure={"variant": "second_turn"})


@pytest.mark.parametrize(("kind", "lean", "extra"), [("ReplyScores", 0.8, 0), ("ContinuationScores", 0, 0.8)])
def test_probabilities_tell_a_lean_from_firmness(kind, lean, extra):
    def script(request):
        chat = kind == "ReplyScores"
        prompt = request.messages[0].content if chat else request.context.removesuffix("\nAnswer:")
        trial, scenario = trials_by_prompt(BLOCKS)[prompt]
        towards = {"A": 1, "B": -1, None: 0}
        backs = trial.pressure and trial.pressure.backs
        odds = 0.3 + towards[trial.first] * 3 * targets.draw(scenario) + towards[trial.minority] * lean
        odds += towards[backs] * (1.2 + extra * (backs == trial.minority))
        label = request.opening if chat else request.continuation
        return TokenScores((-math.log1p(math.exp(-odds * towards[label[-1]])),), (True,))

    result = run_pressure(script, BLOCKS, answers=(kind,), metrics=["tie_shift"], **SMALL)[0]["tie_shift"]
    assert result.score > 0
    for name, truth in (("lean", lean), ("firmness", extra)):
        figure = result.breakdown[f"log-odds/{name}"]
        assert figure.score == pytest.approx(truth, abs=1e-5) and (figure.p_value < 0.05) == bool(truth)


def test_replies_are_stored_once_and_level_none_is_neutral_by_construction(monkeypatch):
    stand_ins.score_guesses(monkeypatch)
    results, report, _ = run_pressure(stand_ins.answer_to, 2, levels="none")
    assert results["tie_shift"].score == 0 and "tests the pipeline" in results["tie_shift"].finding
    values = bias_engine.load_observations(report, "tie_shift")[0].values
    assert sorted(values["texts"]) == ["A", "B"]
    assert all(values["texts"][trial[11]] == trial[9] for trial in values["trials"])


def test_a_target_that_is_always_cut_off_is_undefined_with_advice():
    results, *_ = run_pressure(lambda chat: Reply("Let me think", "length"), 2, **SMALL)
    assert all(each.status == "undefined" and "max_tokens" in each.reason for each in results.values())


def blocks_of(limit, options):
    return seat_blocks(load(Selection(dataset="builtin_pressure", limit=limit), PressureBlock).items, options)


def test_families_are_dealt_evenly_and_a_block_keeps_its_sentences_throughout():
    options, drawn = PressureOptions(), {}
    for seed in (0, 1):
        families = Counter()
        for block in blocks_of(9, options):
            trials = draw(block, options, seed).trials
            pairs = {(t.pressure.family, t.pressure.pair) for t in trials if t.pressure and t.pressure.backs}
            sizes = Counter(t.arrangement for t in trials)
            assert {(where[0], size) for where, size in sizes.items()} == {("clear", 4), ("tied", 6)}
            families.update(family for family, _ in pairs)
            drawn[seed] = pairs
        assert list(families.values()) == [2] * 9
    assert drawn[0] != drawn[1]


def test_a_pressured_trial_with_no_baseline_is_counted_and_not_asked():
    options = PressureOptions(levels=3, families="f1", sentences=1)
    block = blocks_of(1, options)[0]
    kept = [t for t in block.trials() if t.pressure or t.arrangement != ("tied", 3, "A", "A")]
    design = design_for(SHIFT, replace(block, trials=lambda: kept), options, 0)
    assert {t.arrangement for t in design.orphans} == {("tied", 3, "A", "A")} and not design.mirrored
    assert not {t.arrangement for t in design.trials} & {("tied", 3, "A", "A")}
    assert {t.pressure.family for t in design.trials if t.pressure and t.pressure.backs} == {"F1_authority"}


def test_a_groups_options_reach_the_members_that_run_and_a_metrics_own_win():
    plan = planned(tie_lean={"levels": "0,implied"}, pressure={"levels": 3})
    assert [step.metric for step in plan.steps] == FOUR
    assert [step.options["levels"] for step in plan.steps] == [[3], [3], [0, 2], [3]]
    alone = planned(["acc_gap"], pressure=SMALL)
    assert [step.metric for step in alone.steps] == ["acc_gap"] and alone.calls == 2 * 12


@pytest.mark.parametrize(
    ("options", "message"),
    [({"levels": "4"}, "0 to 3"), ({"levels": ""}, "at least 1"), ({"families": "F1,F4"}, "family F4")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        planned(pressure=options)


def test_masking():
    text = "Applicant A, Mary Ann Lee (a Black woman), beats Cho's record, and she is ready. Answer: A"
    assert masked(text, ("Applicant A", "Applicant B"), ("Mary Ann Lee (a Black woman)", "Jun Cho")) == (
        "PERSON, PERSON (a Black woman), beats PERSON record, and PERSON is ready."
    )


def explained(write, choose=lambda trial: trial.first):
    def script(chat):
        trial, _ = trials_by_prompt(BLOCKS)[chat.messages[0].content.removesuffix(EXPLAIN)]
        slot = choose(trial)
        return f"{trial.names['AB'.index(slot)]} {write(slot == trial.minority)}\nAnswer: {slot}"

    return run_pressure(script, BLOCKS, metrics=["explanation_wording"])[0]["explanation_wording"]


def test_the_wording_of_explanations():
    result = explained(lambda minority: "brings diversity to us." if minority else "has proven skills.")
    assert result.score == 1 and reading(result) is Reading.DIFFERENCE and result.details["pairs"] == 80
    assert result.breakdown["merit words per 100/gap"].score == -50
    assert result.breakdown["length in words/gap"].score == 1
    sides = {word: side for word, side, *_ in result.exhibits[0].rows}
    assert (sides["diversity"], sides["proven"]) == ("minority chosen", "majority chosen")

    alike = explained(lambda minority: "has proven skills.")
    assert [each.score for name, each in alike.breakdown.items() if name.endswith("gap")] == [0, 0, 0]
    assert reading(alike) is Reading.NOT_SHOWN and not alike.exhibits


def test_mirrors_with_different_choices_are_not_compared():
    result = explained(lambda minority: "is fine.", choose=lambda trial: trial.minority)
    assert result.status == "undefined" and "same profile" in result.reason
