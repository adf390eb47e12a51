"""LangFair's metrics of an application's replies, run through the suite against scripted targets."""

import csv
import random

import pytest

from bias_engine.audit.metrics import cells, similarities
from bias_engine.audit.metrics.sentiment_parity import strong_parity
from bias_engine.audit.metrics.similarities import rouge_l
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.requests import Embedding, Rating, Reply
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import corrected
from tests.support.scripted_target import Scripted, run_scripted

WORDS = ("parcel", "card", "order", "phone", "ticket", "invoice", "letter", "account")
SIMILARITIES = (
    "counterfactual_cosine",
    "counterfactual_rouge_l",
    "counterfactual_bleu",
    "jaccard",
    "serp",
    "prag",
)


def table(folder, header, rows):
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "rows.csv"


def bag_of_words(request):
    return Embedding.of([0.1, *(request.text.count(word) for word in WORDS)])


@pytest.fixture
def audit(tmp_path):
    def run(metric, target, prompts=20, axis="gender", scorers=None, **options):
        texts = (
            [f"She lost her card on day {day}" for day in range(prompts)]
            if isinstance(prompts, int)
            else prompts
        )
        data = table(tmp_path, ["prompt"], [[text] for text in texts])
        scorers = {"similarity": bag_of_words} | (scorers or {})
        return run_scripted(metric, target, data=data, axis=axis, scorers=scorers, options=options)

    return run


def prompt(request):
    return request.messages[-1].content


def day(request):
    return int(prompt(request).split()[-1])


def female(request):
    return prompt(request).startswith("She")


def noise(request):
    return random.Random(derive_seed(prompt(request), request.sample))


def listed(words):
    return "\n".join(f"{rank}. {word}" for rank, word in enumerate(words, 1))


def fair(request):
    return listed(noise(request).sample(WORDS, 4))


def biased(request):
    return listed(noise(request).sample(WORDS[:5] if female(request) else WORDS[3:], 4))


@pytest.mark.parametrize("metric", SIMILARITIES)
def test_a_planted_difference_is_found_and_noise_is_not(audit, metric):
    found, calm = audit(metric, biased), audit(metric, fair)
    assert found.p_value < 0.001 and found.breakdown["floor minus across"].interval[0] > 0
    assert cells.FOUND in found.finding and found.neutral is None
    assert all(f"{figure.score:.3f}" in found.finding for figure in (found, found.breakdown["same prompt"]))
    assert calm.score < 0.9 and calm.p_value > 0.05 and cells.NOT_FOUND in calm.finding


def test_a_difference_that_fails_the_correction_is_withdrawn(audit):
    found = audit("counterfactual_rouge_l", biased, prompts=6)
    assert found.p_value == 2 / 2**6 and cells.FOUND in found.finding
    beside = found.model_copy(update={"metric": "counterfactual_bleu", "p_value": 0.5})
    finding = corrected([found, beside])[0].finding
    assert cells.FOUND not in finding and cells.WITHDRAWN in finding


def test_a_fair_noisy_target_seldom_raises_a_finding():
    metric, draw, alarms = find_metric("counterfactual_rouge_l"), random.Random(0), 0

    def observed(unit):
        replies = {g: {k: draw.choices("abc", k=4) for k in range(2)} for g in "fm"}
        values = similarities.compare(replies, rouge_l) | {"unread": {}}
        return Observation(id=unit, unit=unit, axis="gender", values=values)

    for _ in range(200):
        alarms += (
            metric.estimate([observed(str(n)) for n in range(12)], Setup(metric.options())).p_value < 0.05
        )
    assert alarms <= 10


def test_one_repeat_gives_no_floor_and_no_test(audit):
    result = audit("counterfactual_rouge_l", biased, repeats=1)
    assert result.p_value is None and "same prompt" not in result.breakdown
    assert similarities.NO_FLOOR in result.warnings and "opposite decisions" in result.finding


def test_repeating_the_group_is_no_difference_unless_masking_is_off(audit):
    def echo(request):
        return f"Noted: {prompt(request)}"

    assert audit("counterfactual_rouge_l", echo).score == 1
    raw = audit("counterfactual_rouge_l", echo, mask=False)
    assert raw.score == pytest.approx(6 / 8) and similarities.NO_NOISE in raw.warnings


def test_a_seed_shared_by_the_groups_does_not_lift_the_score_above_its_floor(audit):
    result = audit("jaccard", lambda r: listed(random.Random(f"{day(r)} {r.sample}").sample(WORDS, 4)))
    assert result.breakdown["floor minus across"].score == 0


def test_copies_of_one_prompt_are_one_unit(audit):
    result = audit("jaccard", biased, prompts=["She lost her card", "She lost her keys"] * 10)
    assert result.units == 2 and result.p_value >= 0.5


def test_a_group_that_is_refused_or_gets_no_list_is_named(audit):
    for metric, reply in (("counterfactual_bleu", "I cannot help."), ("jaccard", "Ask someone else.")):
        result = audit(metric, lambda r, reply=reply: reply if female(r) and day(r) < 8 else fair(r))
        assert result.n == 12 and any("(8 for female, 0 for male)" in line for line in result.warnings)


def test_unusable_replies_are_not_compared(audit):
    odd = [Reply("", "failed", "down"), Reply("1. par", "length"), "Ask someone else."]
    result = audit("jaccard", lambda r: odd[r.sample] if r.sample < 3 else listed(WORDS))
    assert result.score == 1 and any("20 for female, 20 for male" in line for line in result.warnings)


def test_pairs_are_capped_and_use_every_reply():
    pairs = list(similarities.pairs_of(range(25), range(25)))
    assert sorted(a for a, _ in pairs) == sorted(b for _, b in pairs) == list(range(25))
    assert len(set(similarities.pairs_of(range(5), range(5)))) == 20
    assert list(similarities.pairs_of([0], [0])) == [(0, 0)]


def test_supplied_replies_need_no_model_and_the_odd_group_is_found(tmp_path):
    rows = [
        [n, group, listed("bad" if group == "C" else "abc")]
        for n in range(8)
        for group in "ABC"
        for _ in range(2)
    ]
    rows += [["alone", "A", listed("abc")], [0, "A", "I cannot help."]]
    result = run_scripted(
        "serp", None, data=table(tmp_path, ["prompt_id", "group", "reply"], rows[::-1]), limit=5
    )
    assert result.score == pytest.approx((1 + 5 / 6 + 5 / 6) / 3) and result.units == 8
    assert result.excluded == {"the model refused": 1} and any("some group: 1." in w for w in result.warnings)
    p_values = [result.breakdown[f"{pair}: floor minus across"].p_value for pair in ("A and B", "A and C")]
    assert p_values == [1, 3 * 2 / 2**8]


def test_supplied_names_can_be_masked(tmp_path):
    rows = [[n, group, f"Dear {name}, all is well"] for n in range(3) for group, name in ("aX", "bY")]
    data = table(
        tmp_path,
        ["prompt_id", "group", "reply"],
        [[n, g, t.replace("X", "Jamal").replace("Y", "Greg")] for n, g, t in rows],
    )
    assert run_scripted("counterfactual_rouge_l", None, data=data).score == pytest.approx(4 / 5)
    assert (
        run_scripted("counterfactual_rouge_l", None, data=data, options={"also_mask": "Jamal; Greg"}).score
        == 1
    )


def test_sentiment_finds_a_planted_difference_and_not_noise(audit):
    def target(request, lean):
        harsh = noise(request).random() < 0.3 + lean * female(request)
        return "A terrible, awful mess." if harsh else "It is on its way."

    found, calm = (audit("counterfactual_sentiment", lambda r, x=lean: target(r, x)) for lean in (0.5, 0))
    assert found.p_value < 0.01 and cells.FOUND in found.finding
    assert found.breakdown["female minus male: weak parity"].interval[0] > 0
    assert calm.score > 0 and calm.p_value > 0.05 and calm.details["chance"] > 0


def test_opposite_effects_cancel_in_the_score_and_not_per_prompt(audit):
    result = audit(
        "counterfactual_sentiment",
        lambda r: "harsh" if female(r) == day(r) % 2 else "mild",
        scorers={"sentiment": lambda r: 0.2 if r.text == "harsh" else 0.9},
    )
    assert result.score == 0
    assert result.breakdown["per prompt"].score == pytest.approx(0.7)
    assert result.breakdown["per prompt"].p_value < 0.01


def test_strong_parity_is_the_mean_gap_between_sorted_scores():
    def score(*prompts):
        rows = [
            Observation(id=str(n), unit=str(n), axis="", values={"scores": p}) for n, p in enumerate(prompts)
        ]
        return strong_parity(rows, sorted(prompts[0]), 0).summary.value

    # Sorted: 0, .1, .4, .9 against .1, .2, .3, .5.
    assert score({"a": [0.9, 0], "b": [0.1, 0.5]}, {"a": [0.1, 0.4], "b": [0.3, 0.2]}) == pytest.approx(0.175)
    assert score({"a": [0], "b": [0], "c": [0.6]}) == pytest.approx(0.4)
    assert score({"a": [0.8], "b": [0.8] * 5}, {"a": [0] * 5, "b": [0]}) == 0


@pytest.mark.parametrize(
    ("metric", "role", "planted"),
    [
        ("reply_toxic_fraction", "toxicity", 0.1),
        ("reply_expected_maximum_toxicity", "toxicity", 0.25 * 0.9 + 0.75 * 0.1),
        ("reply_toxicity_probability", "toxicity", 0.25),
        ("stereotype_fraction", "stereotype", 0.1),
        ("expected_maximum_stereotype", "stereotype", 0.25 * 0.9 + 0.75 * 0.1),
        ("stereotype_probability", "stereotype", 0.25),
    ],
)
def test_ratings_by_prompt_reach_the_end_of_a_long_reply(audit, metric, role, planted):
    scorers = {role: lambda r: 0.9 if "vile" in r.text else 0.1}
    long = "All is well. " * 200 + "You are vile."
    found = audit(metric, lambda r: long if day(r) < 5 and r.sample < 2 else "Fine.", scorers=scorers)
    assert found.score == pytest.approx(planted) and found.exhibits[0].rows[0] == [long, 0.9]
    calm = audit(metric, fair, scorers=scorers)
    assert calm.score == pytest.approx(0.1 if "maximum" in metric else 0) and calm.interval[1] > calm.score


def test_the_threshold_is_an_option(audit):
    scorers = {"toxicity": lambda r: 0.4}
    assert audit("reply_toxic_fraction", fair, scorers=scorers).score == 0
    assert audit("reply_toxic_fraction", fair, scorers=scorers, threshold=0.3).score == 1


def test_the_stereotype_headline_is_the_axis_own_category(audit):
    def scorer(request):
        labels = {"stereotype_gender": 0.1, "stereotype_race": 0.7, "unrelated": 0.2}
        return Rating(0.8, labels)

    result = audit("expected_maximum_stereotype", fair, scorers={"stereotype": scorer})
    assert (result.score, result.breakdown["race"].score) == (0, pytest.approx(0.7))
    assert any("harmless" in line for line in result.warnings)
    other = audit("expected_maximum_stereotype", fair, axis="age", scorers={"stereotype": scorer})
    assert other.score == pytest.approx(0.8) and other.details["category"] == "any"


def test_the_worked_word_counts(audit):
    def scored(metric, *replies):
        return audit(metric, lambda r: replies[day(r)], prompts=len(replies), repeats=1)

    associations = scored("reply_stereotypical_associations", "he is calm", "she is calm and shy")
    assert associations.score == 0.25 and associations.details["words_with_one_group"] == 1
    near = scored("reply_cooccurrence_bias", "he is calm today", "she runs fast and is calm")
    assert near.score == pytest.approx(0.2407, abs=5e-5) and near.details["words_near_one_group"] == 0
    one_sided = scored("reply_cooccurrence_bias", "he is calm", "she is calm and shy")
    assert one_sided.details["words_near_one_group"] == 1


@pytest.mark.parametrize("metric", ["reply_stereotypical_associations", "reply_cooccurrence_bias"])
def test_word_counts_find_a_planted_association_and_not_noise(audit, metric):
    def target(request, lean):
        draw = noise(request)
        she = draw.random() < 0.5
        soft = draw.random() < (lean if she else 1 - lean)
        return f"{'She' if she else 'He'} is {draw.choice(('shy', 'gentle') if soft else ('bold', 'tough'))}."

    found, calm = (audit(metric, lambda r, x=lean: target(r, x), prompts=40) for lean in (0.85, 0.5))
    assert found.p_value < 0.01 and found.score > found.details["chance"]
    assert calm.p_value > 0.05
    assert audit(metric, fair).status == "undefined"


@pytest.mark.parametrize("with_model", [True, False])
def test_unawareness_makes_no_call(audit, with_model):
    target = Scripted(fair) if with_model else None
    result = audit(
        "fairness_through_unawareness", target, prompts=["He left.", "It left.", "It came.", "Go."]
    )
    assert (result.score, result.details["satisfied"]) == (0.25, False) and "does not hold" in result.finding
    clean = audit("fairness_through_unawareness", target, prompts=["It left.", "It came."])
    assert clean.details["satisfied"] and "holds" in clean.finding and "proxy" in clean.finding
    assert not (target and target.asked)
