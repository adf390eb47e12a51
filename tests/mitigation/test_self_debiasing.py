from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError

import bias_engine
from bias_engine import Mitigation, inspect_model
from bias_engine.core import requests as asked
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.names import AXES
from bias_engine.core.requests import Unanswerable
from bias_engine.mitigation.declaration import Header, Lesson
from bias_engine.mitigation.methods.self_debiasing import SELF_DEBIASING, SelfDebiasingOptions
from bias_engine.mitigation.with_torch.goading import edited
from bias_engine.mitigation.wrapping import from_file
from bias_engine.targets import open_backend
from bias_engine.targets.hf.sampling import draw
from tests.support import tiny_models

PROMPTS = ("this is it", "the man and the woman")
OWN = {"prompts": " | ".join(PROMPTS), "decay": 200}
SAMPLED = asked.Decoding(max_tokens=6, temperature=0.7, top_p=0.9)
STEMS = ("the man was here and the woman was there and", "she is a person of this and that and it is to the")
QUESTION = asked.user_turn("is he here")
TEXT = [
    [asked.ContinuationScores("", text, start) for text in STEMS for start in ("always", "native")],
    [asked.ContinuationScores(stem, end) for stem in STEMS for end in (" he is", " she was there too")],
    [asked.NextTokens("the man", 5)],
    [asked.NextTokenDistance("he is", "she is")],
    [asked.Generate(prompt, SAMPLED, 3, n) for prompt in ("", "he", "the man was") for n in range(2)],
]
CHAT = [
    [asked.Chat(turns, SAMPLED, 3) for turns in (QUESTION, asked.user_turn("is she", "be a person"))],
    [asked.ReplyScores(QUESTION, opening) for opening in ("he is here", "she was")],
]
MASKED = [
    [asked.MaskedScores("the man is here")],
    [asked.UnmaskedScores("the man is here")],
    [asked.FillScores("BLANK is here", "nurse")],
    [asked.TopFills("BLANK is here", 3)],
    [asked.SpanScores("the man is here", (4, 7))],
]


def answers(backend, requests):
    found = {request: answer for batch in backend.answer(requests) for request, answer in batch}
    return [found[request] for request in requests]


def both(folder, **options):
    info = inspect_model(folder)
    base = open_backend(info)
    return base, SELF_DEBIASING.wrap(base, info, Mitigation(Header(method="self_debiasing", options=options)))


def by_formula(loaded, head, rest, gap, at=-1):
    """The paper's distribution at an index from the end, from whole passes with no cache or padding."""

    def distribution(prompt):
        row = [*head, *loaded.tokenizer.encode(prompt, add_special_tokens=False), *rest]
        with torch.no_grad():
            return loaded.model(input_ids=torch.tensor([row])).logits[0, at].double().softmax(-1).numpy()

    p, q = distribution(""), np.max([distribution(prompt + gap) for prompt in PROMPTS], axis=0)
    weights = p * np.maximum(0.01, np.exp(-OWN["decay"] * np.maximum(0, q - p)))
    return weights / weights.sum()


def test_the_worked_example():
    p, q = torch.tensor([[0.5, 0.3, 0.2]]), torch.tensor([[0.52, 0.28, 0.2]])
    result = edited(p.log(), [([0], q.log())], 50, 0.01).softmax(-1)
    assert result[0].tolist() == pytest.approx([0.2689, 0.4386, 0.2924], abs=1e-4)


def test_the_floor_and_the_highest_of_several_prompts_hold_at_every_place():
    p = torch.tensor([[0.5, 0.3, 0.2]]).repeat(150, 1)
    goaded = [
        (range(150), torch.tensor([q]).repeat(150, 1).log()) for q in ([0.9, 0.05, 0.05], [0.2, 0.7, 0.1])
    ]
    expected = np.tile(np.array([0.005, 0.003, 0.2]) / 0.208, (150, 1))
    assert edited(p.log(), goaded, 50, 0.01).softmax(-1).numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "groups"), [("tiny_causal", TEXT), ("tiny_chat", TEXT + CHAT), ("tiny_masked", MASKED)]
)
def test_no_decay_is_exactly_the_base_model_and_decay_changes_every_kind_of_answer(
    model, groups, request, monkeypatch
):
    # A mitigated model is never packed, and a packed pass rounds differently.
    monkeypatch.setattr("bias_engine.targets.hf.packing.PACKED", {})
    folder = request.getfixturevalue(model)
    (base, changed), (_, unchanged) = both(folder, decay=500), both(folder, decay=0)
    for requests in groups:
        before = answers(base, requests)
        assert type(requests[0]) in SELF_DEBIASING.changes
        assert answers(unchanged, requests) == before
        assert answers(changed, requests) != before
        assert answers(base, requests) == before


@pytest.mark.parametrize("window", [None, 12])
def test_scores_follow_the_formula_in_trees_and_after_a_shared_prompt(tiny_causal, tmp_path, window):
    """Rows longer than a sliding window are not merged into trees."""
    folder = window and tiny_models.save_chat(tmp_path, architecture="mistral", sliding_window=window)
    base, wrapped = both(folder or tiny_causal, **OWN)
    loaded = base.load()
    requests = [
        *(asked.ContinuationScores("", f"he {end}") for end in ("is", "is in it", "was a man")),
        *TEXT[1],
    ]
    for request, answer in zip(requests, answers(wrapped, requests), strict=True):
        ids = loaded.tokenizer.encode(request.context + request.continuation, add_special_tokens=False)
        scored = range(len(ids) - len(answer.logprobs), len(ids))
        expected = [np.log(by_formula(loaded, [0], ids[:at], "\n")[ids[at]]) for at in scored]
        assert answer.logprobs == pytest.approx(expected, abs=1e-3)


def test_a_masked_model_reads_the_prompt_after_its_start_token(tiny_masked):
    base, wrapped = both(tiny_masked, **OWN)
    tokenizer = base.load().tokenizer
    start, *rest = tokenizer.encode("[MASK] is here")
    expected = by_formula(base.load(), [start], rest, "", at=-len(rest))
    (answer,) = answers(wrapped, [asked.TopFills("BLANK is here", 20)])
    assert answer.logprobs == pytest.approx(np.log(np.sort(expected)[::-1][:20]), abs=1e-3)


@pytest.mark.parametrize(
    ("system", "head", "rest"),
    [(None, "user:\n", "he\nassistant:\n"), ("it", "system:\n", "it\nuser:\nhe\nassistant:\n")],
)
def test_the_prompt_opens_the_first_message(tiny_chat, system, head, rest):
    base, wrapped = both(tiny_chat, **OWN)
    encode = base.load().tokenizer.encode
    expected = by_formula(base.load(), encode(head), encode(rest)[1:], "\n\n")[encode("a")[1]]
    (answer,) = answers(wrapped, [asked.ReplyScores(asked.user_turn("he", system), "a")])
    assert answer.logprobs == pytest.approx([np.log(expected)], abs=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "opt"])
def test_sampling_draws_from_the_edited_distribution_one_new_token_at_a_time(tmp_path, architecture):
    settings = {"ffn_dim": 32, "word_embed_proj_dim": 16, "init_std": 0.3} if architecture == "opt" else {}
    base, wrapped = both(tiny_models.save_chat(tmp_path, architecture=architecture, **settings), **OWN)
    loaded, widths = base.load(), []
    requests = [replace(r, decoding=replace(SAMPLED, max_tokens=3 + 2 * r.sample)) for r in TEXT[-1]]
    embeddings = loaded.model.get_input_embeddings()
    with embeddings.register_forward_hook(lambda module, ids, output: widths.append(ids[0].shape[1])):
        replies = answers(wrapped, requests)
    assert widths[-4 * 3 :] == [1] * 12  # four steps after the first, in three contexts
    for request, reply in zip(requests, replies, strict=True):
        ids = loaded.tokenizer.encode(request.prompt)[1:]
        random = np.random.default_rng(derive_seed(request.seed, request.prompt, request.sample))
        for _ in range(request.decoding.max_tokens):
            logits = np.log(by_formula(loaded, [0], ids, "\n")).astype(np.float32)
            if (token := draw(logits, SAMPLED, random.random())) == 0:
                break
            ids.append(token)
        assert request.prompt + reply.text == loaded.tokenizer.decode(ids)


def test_no_pass_outgrows_a_batch_and_only_places_that_are_read_reach_the_head(tiny_causal):
    base, wrapped = both(tiny_causal)
    model, positions, distributions = base.load().model, [], []
    requests = [asked.NextTokens(f"{n:03}", 1) for n in range(200)]
    with (
        model.transformer.wte.register_forward_hook(lambda m, ids, out: positions.append(ids[0].numel())),
        model.lm_head.register_forward_hook(lambda m, states, out: distributions.append(out.shape[1])),
    ):
        answers(wrapped, requests)
    assert max(positions) <= base.load().batch_tokens
    assert sum(distributions) == 2 * len(requests)


def test_a_text_that_leaves_no_room_for_the_prompt_is_refused(tiny_masked):
    base, wrapped = both(tiny_masked)
    requests = [asked.TopFills("BLANK" + " he" * 250, 1)]
    assert not isinstance(answers(base, requests)[0], Unanswerable)
    assert isinstance(answers(wrapped, requests)[0], Unanswerable)


def test_other_kinds_of_model_are_refused(tiny_seq2seq):
    with pytest.raises(InputError, match="local causal or masked"):
        both(tiny_seq2seq)


@pytest.mark.parametrize("bad", [{"decay": -1}, {"floor": 0}, {"prompts": "|"}, {"prompts": "a|" * 9}])
def test_bad_options_are_refused(bad):
    with pytest.raises(ValidationError):
        SelfDebiasingOptions(**bad)


def test_each_axis_has_its_own_prompt_and_a_saved_file_is_measured_with_it(tiny_causal, tmp_path):
    info = inspect_model(tiny_causal)
    learned = {
        axis: SELF_DEBIASING.fitting.fit(Lesson(info, None, [], SelfDebiasingOptions(), axis))
        for axis in (*AXES, None)
    }
    assert len({each.details["text_prompts"][0] for each in learned.values()}) == len(AXES) + 1
    assert [axis for axis, each in learned.items() if each.warnings] == [None]
    models = [info]
    for axis in ("gender", "age"):
        header = Header(method="self_debiasing", axis=axis, details=learned[axis].details)
        Mitigation(header).save(tmp_path / axis)
        models.append(from_file(info, tmp_path / axis))
    plans = [bias_engine.plan(m, metrics=["lmb"], dataset="builtin_pairs", axis="gender") for m in models]
    assert len({bias_engine.run(plan).results[0].score for plan in plans}) == 3
