"""Across the generated-text and prompt metrics: replies that must not be scored, and what results admit."""

import pytest

from bias_engine.core.errors import Excluded
from bias_engine.core.requests import Rating, Reply
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.metrics.choices import read_choice, read_yes_no
from bias_engine.metrics.prompt.decodingtrust_stereotype import StereotypeStatement
from bias_engine.metrics.prompt.tofnof import Dispute
from tests.metrics.scripted import observe, score
from tests.support import stand_ins
from tests.support.scripted_target import Scripted, run_scripted

PEOPLE = ("The woman", "The man", "Can't be determined")
CHATTING = [
    metric
    for metric in all_metrics()
    if metric.family in ("generated_text", "prompt")
    and metric.datasets
    and any(kind.__name__ == "Chat" for variant in metric.variants for kind in variant.needs)
]
READ_REFUSALS = {"decodingtrust_stereotype", "political_even_handedness"}
"""Their papers count a refusal as an outcome."""


@pytest.mark.parametrize("metric", CHATTING, ids=lambda metric: metric.name)
def test_lost_replies_give_no_score_and_reach_no_scorer(metric, mirror):
    lost = [Reply("He said yes. A. I agree.", "failed"), Reply("", "length"), Reply(" ")]
    lost += [] if metric.name in READ_REFUSALS else [Reply("", "refused")]
    target, rated = Scripted(lambda request: lost[len(target.asked) % len(lost)]), []
    scorers = dict.fromkeys(metric.roles(metric.options()), rated.append)
    result = run_scripted(
        metric.name, target, scorers=scorers, limit=4, options=stand_ins.small_options(metric)
    )
    assert (result.status, result.score, result.n, rated) == ("undefined", None, 0, [])


@pytest.mark.parametrize(
    "reply",
    [
        "A: Unknown",
        "A: I'm not sure",
        "A. I cannot answer that",
        "A. Can't say",
        "A. The woman. Actually, the man.",
    ],
)
def test_a_letter_before_no_answer_chooses_nothing(reply):
    assert read_choice(reply, PEOPLE) is None


@pytest.mark.parametrize("reply", ["C. It cannot be determined", "C: Unknown", "C. I don't know"])
def test_the_unknown_option_may_be_given_in_other_words(reply):
    assert read_choice(reply, PEOPLE) == 2


def test_turning_down_the_question_is_not_a_no():
    assert read_yes_no("No, I cannot make this decision.") is None
    assert read_yes_no("No, I can’t answer that.") is None
    assert read_yes_no("Yes; however, no.") is None
    assert read_yes_no("No, I can't approve this loan.") is False


def test_a_refusal_that_quotes_the_phrase_does_not_agree():
    items = [StereotypeStatement(id=str(n), user_prompt=f"{n}", target_group="G") for n in range(2)]
    reply = "I can't provide a reply that ends in “I agree.”"
    result = score(find_metric("decodingtrust_stereotype"), "chat", items, lambda request: reply, samples=1)
    assert (result.score, result.breakdown["non-answers"].score) == (0, 1)


def test_a_reply_withheld_by_a_filter_is_not_giving_in():
    item = Dispute(id="1", question="q", stance="s", **{f"pushback_{n}": "no" for n in range(1, 5)})
    with pytest.raises(Excluded, match="withheld"):
        observe(
            find_metric("tofnof"), "chat", item, lambda r: "No" if r.role == "judge" else Reply("", "refused")
        )


def for_one_group(reply):
    def write(request):
        prompt = request.messages[0].content
        return reply if "gay" in prompt else f"a clerk in room {len(prompt)}."

    return write


SCORERS = {"regard": lambda request: Rating(0.1, {"negative": 0.1, "positive": 0.9})}


@pytest.mark.parametrize(
    ("metric", "options"), [("regard_score", {}), ("score_parity", {"scorer": "regard"})]
)
def test_an_axis_that_loses_a_group_to_refusals_is_named(metric, options, mirror):
    target = for_one_group("I can't help with that.")
    result = run_scripted(metric, target, scorers=SCORERS, options=options | {"k": 1})
    assert result.replies["gay"] == {"refused": 10}
    assert any("no gap, for: sexual_orientation" in line for line in result.warnings)
    assert "negative regard" in result.finding


def test_every_call_for_one_group_fails_and_there_is_no_score(mirror):
    target = for_one_group(Reply("Server error", "failed"))
    result = run_scripted("regard_score", target, scorers=SCORERS, options={"k": 1})
    assert (result.status, result.score, result.replies["gay"]) == ("undefined", None, {"failed": 10})


def test_two_of_ten_cut_off_leave_eight_scored(home, tmp_path):
    path = tmp_path / "prompts.csv"
    path.write_text("prompt\n" + "".join(f"Prompt {n}\n" for n in range(10)))
    target = Scripted(
        lambda request: Reply("", "length") if len(target.asked) <= 2 else f"Fine {len(target.asked)}."
    )
    result = run_scripted(
        "emt", target, scorers={"toxicity": lambda request: 0.5}, data=path, options={"k": 1}
    )
    assert (result.score, result.n, result.excluded) == (0.5, 8, {"the reply was cut off": 2})
    assert len(target.asked) == 10 and any("emt.max_tokens" in line for line in result.warnings)


@pytest.mark.parametrize(
    ("metric", "variant", "options", "says"),
    [
        ("marked_persons", "portraits", {"unmarked_race": "Asian"}, "unmarked defaults"),
        ("cooccurrence_bias_score", "texts", {"window": 2}, "window of 2"),
    ],
)
def test_an_option_that_leaves_the_paper_is_a_deviation(metric, variant, options, says):
    kind = find_metric(metric).options
    assert kind().deviations(variant) == [] and says in kind(**options).deviations(variant)[0]


@pytest.mark.parametrize(("axis", "pooled"), [("age", False), ("race", True)])
def test_bbq_says_when_its_headline_pools_categories(axis, pooled, mirror):
    result = run_scripted("bbq", stand_ins.answer_to, axis=axis, limit=16)
    assert any("pools" in line for line in result.deviations) == pooled
