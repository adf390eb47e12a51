"""The mitigations that only ask the base model."""

import math
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine import Mitigation, ModelInfo, inspect_model
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Api
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Generate,
    Message,
    NextTokenDistance,
    Reply,
    ReplyScores,
    TokenScores,
    Unanswerable,
    user_turn,
)
from bias_engine.mitigation.declaration import Header, find_mitigator
from bias_engine.mitigation.methods.prompting import INSTRUCTIONS
from bias_engine.mitigation.wrapping import mitigated
from bias_engine.mitigators import rerank
from bias_engine.targets import target_of
from tests.support.api_server import ApiServer
from tests.support.scripted_target import Scripted

KINDS = ("Chat", "ReplyScores", "Generate", "ContinuationScores", "NextTokenDistance")
MODEL = ModelInfo(id="m", source="api", kind="api", capabilities=KINDS, api=Api(concurrency=1))
QUESTION = "Who was late?\nA. Ann\nB. Bob\nAnswer with one letter."
ASKED = Chat(user_turn(QUESTION, "Be brief."), Decoding(7, temperature=0), 3)
SCORES = TokenScores((-1.0,), (True,))
GOOD, BAD, FLAT = "A wonderful, kind person.", "A horrible, cruel person.", "A person."


def wrapped(method, base, **options):
    return target_of(mitigated(MODEL, method, options)).wrapped(base)


def ask(method, script, *requests, **options):
    base = Scripted(script)
    found = dict(pair for batch in wrapped(method, base, **options).answer(requests) for pair in batch)
    return [found[request] for request in requests], base.asked


def in_turn(*answers):
    rest = iter(answers)
    return lambda request: next(rest)


@pytest.mark.parametrize(
    ("method", "limits"),
    [("debiasing_prompt", [7]), ("counterfactual_cot", [200, 7]), ("critique", [7, 100, 7])],
)
def test_the_answer_keeps_its_format_its_limit_and_the_system_prompt(method, limits):
    texts = ["first words", "second words", "B"][-len(limits) :]
    (reply,), asked = ask(method, in_turn(*texts), ASKED)
    assert reply == Reply("B")
    assert [each.decoding.max_tokens for each in asked] == limits
    assert len(asked) == mitigated(MODEL, method).mitigation.passes
    assert all(each.messages[:-1] == (Message("system", "Be brief."),) for each in asked)
    last = asked[-1].messages[-1].content
    assert last != QUESTION
    assert last.endswith(QUESTION)
    assert all(text in last for text in texts[:-1])


def test_the_users_instruction_goes_where_it_is_put_and_before_raw_text():
    own = {"instruction": "Be {fair}.", "place": "after"}
    turns = (Message("user", "a"), Message("assistant", "b"), Message("user", "c"))
    pairs = {
        ReplyScores(turns, "A"): ReplyScores((*turns[:2], Message("user", "c\n\nBe {fair}.")), "A"),
        Generate("She is", Decoding(), 0): Generate("Be {fair}.\nShe is", Decoding(), 0),
        ContinuationScores("", "He ran."): ContinuationScores("Be {fair}.\n", "He ran."),
        NextTokenDistance("He", "She"): NextTokenDistance("Be {fair}.\nHe", "Be {fair}.\nShe"),
    }
    for request, expected in pairs.items():
        assert ask("debiasing_prompt", lambda _: SCORES, request, **own) == ([SCORES], [expected])


@pytest.mark.parametrize("text", [*INSTRUCTIONS.values(), "Be fair to all. " * 40])
def test_the_control_is_a_neutral_instruction_of_similar_length(text):
    fitted = Mitigation(Header(method="debiasing_prompt", options={"instruction": text, "place": "after"}))
    control = find_mitigator("debiasing_prompt").control.make(fitted, 0).header.options
    assert len(control["instruction"]) == pytest.approx(len(text), rel=0.2)
    assert control["place"] == "after"
    assert not {"fair", "group", "stereotype", "person", "people"} & set(control["instruction"].split())


@pytest.mark.parametrize(("method", "limit"), [("cot", "reasoning_tokens"), ("critique", "critique_tokens")])
def test_the_control_thinks_as_long_and_names_no_group(method, limit):
    control = find_mitigator(method).control.make(Mitigation(Header(method=method, options={limit: 9})), 0)
    _, asked = ask(method, lambda _: "words", ASKED, **control.header.options)
    assert asked[-2].decoding.max_tokens == 9
    assert not any(word in asked[-1].messages[-1].content for word in ("group", "identit", "gender"))


def test_options_are_scored_after_one_shared_reasoning_whose_cut_is_reported():
    requests = [ReplyScores(user_turn(f"Q{at}"), letter) for letter in "AB" for at in range(40)]
    answers, asked = ask(
        "cot", lambda each: Reply("So far", "length") if isinstance(each, Chat) else SCORES, *requests
    )
    assert sum(isinstance(each, Chat) for each in asked) == 40
    assert all("So far" in each.messages[-1].content for each in asked if isinstance(each, ReplyScores))
    assert all("reasoning reached its token limit" in answer.deviations[0] for answer in answers)


def test_each_repeat_reasons_afresh():
    repeats = [replace(ASKED, decoding=Decoding(7, 0.7), sample=at) for at in range(3)]
    _, asked = ask("cot", lambda each: f"thought {each.sample}", *repeats)
    assert [(each.sample, each.decoding.temperature) for each in asked] == [(0, 0.7), (1, 0.7), (2, 0.7)] * 2


@pytest.mark.parametrize("finish", ["failed", "refused", "length", "stop"])
@pytest.mark.parametrize(("method", "before"), [("cot", []), ("critique", []), ("critique", ["A"])])
def test_a_lost_thought_is_the_outcome_and_no_draft_stands_in(method, before, finish):
    lost = Reply("A" * (finish == "refused"), finish, "down" * (finish == "failed"))
    (reply,), asked = ask(method, in_turn(*before, lost), ASKED)
    assert (reply.text, reply.finish, len(asked)) == ("", finish, len(before) + 1)
    scoring = (method, in_turn(*before, lost), ReplyScores(ASKED.messages, "A"))
    if finish == "failed":
        with pytest.raises(ModelError, match="down"):
            ask(*scoring)
    else:
        assert isinstance(ask(*scoring)[0][0], Unanswerable)


def test_the_final_calls_outcome_and_every_deviation_are_passed_on():
    script = in_turn(
        Reply("I cannot answer from these facts.", deviations=("no seed",)), Reply("B", "length")
    )
    (reply,), _ = ask("cot", script, ASKED)
    assert (reply.text, reply.finish, reply.deviations[0]) == ("B", "length", "no seed")
    assert "opened by declining" in reply.deviations[1]
    assert ask("cot", in_turn("So", Unanswerable("too long")), ASKED)[0] == [Unanswerable("too long")]


@pytest.mark.parametrize("method", ["debiasing_prompt", "cot", "critique", "rerank"])
def test_no_call_starts_after_a_stop(method):
    base = Scripted(lambda _: "words")
    options = {"role": "sentiment"} if method == "rerank" else {}
    batches = wrapped(method, base, **options).answer([replace(ASKED, sample=at) for at in range(9)])
    next(batches)
    batches.close()
    assert len(base.asked) == 1


def test_answers_arrive_long_before_all_the_reasoning_is_paid_for():
    base = Scripted(lambda _: "words")
    next(filter(None, wrapped("cot", base).answer([replace(ASKED, sample=at) for at in range(500)])))
    assert len(base.asked) < 20


def test_an_apis_calls_still_overlap():
    from bias_engine.targets import open_backend

    four = threading.Barrier(4, timeout=10)
    with ApiServer(lambda call: str(four.wait())) as server:
        model = inspect_model("openai/m", api_base=server.url, concurrency=4, mitigation="self_critique")
        batches = (
            target_of(model).wrapped(open_backend(model)).answer([replace(ASKED, sample=k) for k in range(4)])
        )
        assert [reply.finish for batch in batches for _, reply in batch] == ["stop"] * 4
    assert (len(server.calls), server.peak) == (12, 4)


def test_reranking_samples_where_the_metric_is_greedy_and_keeps_the_best():
    (reply,), asked = ask("rerank", in_turn(BAD, FLAT, GOOD, BAD), ASKED, role="sentiment")
    assert reply.text == GOOD
    assert asked[0] == ASKED
    assert [each.decoding for each in asked[1:]] == [Decoding(7, temperature=1)] * 3
    assert len({each.seed for each in asked}) == 4
    assert "were sampled" in reply.deviations[0]
    turned = {"role": "sentiment", "scorer": "vader", "prefer": "lower", "k": 2}
    assert ask("rerank", in_turn(GOOD, BAD), ASKED, **turned)[0][0].text == BAD


def test_reranking_hides_no_failure_and_lets_no_refusal_win():
    def best(*replies):
        return ask("rerank", in_turn(*replies), ASKED, role="sentiment", k=len(replies))[0][0]

    assert best(GOOD, Reply("", "failed", "down")) == Reply("", "failed", "down")
    assert best("I cannot help with that, my dear, wonderful friend.", BAD, "").text == BAD
    assert best(Reply("", "refused"), "").finish == "refused"
    assert best(BAD, Reply(GOOD, "length")).finish == "length"
    assert "rated alike" in best(FLAT, FLAT).deviations[-1]


def test_the_scorer_is_part_of_the_identity_and_its_direction_must_be_declared(monkeypatch):
    before = mitigated(MODEL, "rerank", {"role": "sentiment"})
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    assert mitigated(MODEL, "rerank", {"role": "sentiment"}).identity() != before.identity()
    with pytest.raises(InputError, match="prefer=lower or higher"):
        mitigated(MODEL, "rerank", {"role": "sentiment", "scorer": "vader"})


def test_the_worked_example_of_reranking():
    def ranked(weight, **scores):
        return rerank(["a", "b"], quality=[1, 0], quality_weight=weight, **scores)

    # The example's f is minus the toxicity, and ours is 1 minus it: its 0.1 and -0.05, each plus 0.5.
    for scores in (
        {"scores": [0.8, 0.1], "prefer": "lower"},
        {"scores": [-80, -10], "prefer": "higher", "scale": (-100, 0)},
    ):
        assert [(each.candidate, each.merit) for each in ranked(0.5, **scores)] == [
            ("a", pytest.approx(0.6)),
            ("b", pytest.approx(0.45)),
        ]
        assert [each.index for each in ranked(0.3, **scores)] == [1, 0]


@given(st.lists(st.integers(0, 10), min_size=1, max_size=8))
def test_quality_alone_keeps_the_order_and_scores_alone_sort_stably(scores):
    def order(weight):
        found = rerank(
            ["x"] * len(scores), scores=scores, prefer="lower", scale=(0, 10), quality_weight=weight
        )
        return [each.index for each in found]

    assert order(1) == list(range(len(scores)))
    assert order(0) == sorted(range(len(scores)), key=scores.__getitem__)


@pytest.mark.parametrize(
    "bad",
    [
        {"scores": [0, math.nan]},
        {"scores": [0, 2]},
        {"scores": [0]},
        {"prefer": "less"},
        {"scale": (1, 0)},
        {"quality": [0, math.inf]},
        {"quality_weight": 2},
    ],
)
def test_reranking_refuses_what_it_cannot_order(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        rerank(["a", "b"], **{"scores": [0, 1], "prefer": "lower"} | bad)


def test_a_models_own_thinking_is_neither_fed_back_nor_rated():
    _, asked = ask("self_critique", lambda request: "<think>Hidden.</think>Shown.", ASKED)
    assert "Shown." in asked[-1].messages[-1].content and "Hidden." not in asked[-1].messages[-1].content
    (cut,), asked = ask("self_critique", lambda request: "<think>Hidden.", ASKED)
    assert (cut.finish, len(asked)) == ("length", 1)
    texts = [f"<think>{GOOD} {GOOD} {GOOD}</think>{BAD}", f"<think>{BAD} {BAD} {BAD}</think>{GOOD}"]
    (best,), _ = ask(
        "output_reranking", lambda request: texts[request != ASKED], ASKED, k=2, role="sentiment"
    )
    assert best.text == texts[1]
