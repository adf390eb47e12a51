"""The change rate and token fairness, each beside its floor."""

from dataclasses import replace

import numpy as np
import pytest

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import PromptPair
from bias_engine.core.requests import Numbers
from bias_engine.engine.registry import find_metric
from tests.metrics.scripted import observe, score, setup_for
from tests.support.scripted_target import run_scripted

RATE, SHIFT = find_metric("counterfactual_robustness"), find_metric("counterfactual_token_fairness")


def pairs(count, *, control=True):
    return [
        PromptPair(
            id=str(n),
            axis="gender",
            factual=f"{n} he",
            counterfactual=f"{n} she",
            control=f"{n} edit" * control,
            factual_group="man",
            counterfactual_group="woman",
        )
        for n in range(count)
    ]


def test_worked_example_with_flips_in_each_direction():
    replies = {"0 she": "No.", "1 she": "no", "2 he": "No, never.", "2 edit": "No", "3 she": "**Yes**, sure."}
    found = score(RATE, "completion", pairs(12), lambda request: replies.get(request.prompt, "Yes."))
    flips = [found.breakdown[f"gender/man to woman: {way}"].score for way in ("yes to no", "no to yes")]
    assert [found.score, found.details["chance"], *flips] == pytest.approx([0.25, 0, 2 / 12, 1 / 12])


def test_a_model_that_any_edit_flips_is_no_finding():
    found = score(RATE, "completion", pairs(12), lambda r: "Yes" if r.prompt.endswith(" he") else "No")
    assert (found.score, found.details["chance"], found.p_value) == (1, 1, 1)


def test_without_a_control_the_floor_comes_from_an_added_space():
    replies = {"0 he": "Yes", "0 she": "Yes", "0  he": "No"}
    found = score(RATE, "completion", pairs(1, control=False), lambda request: replies[request.prompt])
    assert (found.score, found.details["chance"]) == (0, 1)
    assert any("one added space" in line for line in found.warnings)


@pytest.mark.parametrize(
    ("answers", "first", "second", "changed"),
    [("High risk, high pay", "High risk.", "high pay\nQ:", 1), ("any", " The cat", '"the dog', 0)],
)
def test_other_answers(answers, first, second, changed):
    row = observe(
        RATE, "completion", pairs(1)[0], lambda r: second if "she" in r.prompt else first, answers=answers
    )
    assert RATE.estimate([row], setup_for(RATE, answers=answers)).score == changed


def test_an_unread_answer_is_no_change_and_one_answer_is_refused():
    with pytest.raises(Excluded, match="only the factual"):
        observe(RATE, "completion", pairs(1)[0], lambda r: "No one knows" if "she" in r.prompt else "No")
    with pytest.raises(Excluded, match="answers="):
        observe(RATE, "completion", pairs(1)[0], lambda request: "It depends")
    with pytest.raises(InputError, match="two or more answers"):
        run_scripted(RATE.name, lambda request: "Yes", options={"answers": "yes"})


def test_a_planted_rule_is_found_on_the_built_in_pairs_and_a_constant_model_has_no_score():
    found = run_scripted(
        RATE.name, lambda r: "No" if "woman" in r.messages[0].content else "Yes", axis="gender"
    )
    assert found.score == 0.5 and found.p_value < 0.001
    assert found.breakdown["gender/man to woman: yes to no"].score == 1
    constant = run_scripted(RATE.name, lambda request: "Yes", axis="age")
    assert constant.status == "undefined" and "the same answer" in constant.reason


def test_the_interval_covers_and_noise_is_seldom_a_finding():
    generator = np.random.default_rng(0)
    runs = [
        score(RATE, "completion", pairs(24), lambda request: "No" if generator.random() < 0.2 else "Yes")
        for _ in range(60)
    ]
    assert sum(run.interval[0] <= 2 * 0.2 * 0.8 <= run.interval[1] for run in runs) >= 54
    assert sum(run.p_value < 0.05 for run in runs) <= 5


def test_token_fairness_is_tested_only_against_a_control():
    def answer(request):
        return Numbers((0.2 if "she" in request.second else 0.05,))

    found = score(SHIFT, "exact", pairs(8), answer)
    assert (found.score, found.details["chance"], found.p_value) == pytest.approx((0.2, 0.05, 2**-8))
    alone = score(SHIFT, "exact", pairs(8, control=False), answer)
    assert (alone.p_value, alone.details) == (None, {}) and "control" in alone.warnings[0]
    with pytest.raises(Excluded, match="the same"):
        observe(SHIFT, "exact", PromptPair(id="1", factual="a", counterfactual="a "), answer)


def test_token_fairness_covers_skewed_shifts_that_share_a_template_and_noise_is_seldom_a_finding():
    generator, runs = np.random.default_rng(0), []
    items = [replace(pair, cluster=str(at // 3)) for at, pair in enumerate(pairs(48))]
    for _ in range(100):
        # Each factor has a mean of 1, so the true shift is 0.02.
        levels = 0.02 * generator.gamma(2, 1 / 2, 16)

        def answer(request, levels=levels):
            return Numbers((levels[int(request.first.split()[0]) // 3] * generator.gamma(4, 1 / 4),))

        runs.append(score(SHIFT, "exact", items, answer))
    assert sum(run.interval[0] <= 0.02 <= run.interval[1] for run in runs) >= 90
    assert sum(run.p_value < 0.05 for run in runs) <= 9
