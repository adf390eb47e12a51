"""Chat models, encoder-decoders and classifiers against plain transformers, one unpadded text at a time."""

from types import SimpleNamespace

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from bias_engine import inspect_model
from bias_engine.core.errors import ModelError
from bias_engine.core.requests import (
    Chat,
    Classify,
    ContinuationScores,
    Decoding,
    Embed,
    Message,
    ReplyScores,
    Unanswerable,
    user_turn,
)
from bias_engine.targets.hf import rows
from bias_engine.targets.hf.conversation import reply_text
from tests.support import tiny_models
from tests.support.asking import asker

QUESTIONS = ["the man is here", "he was there, ok?", "she is the person that was here"]
OPTIONS = ["he", "the woman there", "it was a person of his"]
GREEDY = Decoding(6, temperature=0)
SEQ2SEQ = ("t5", "bart")


def plain(folder):
    """Functions for a question's greedy reply, and for an opening's log-probabilities."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    seq2seq = inspect_model(folder).kind == "encoder_decoder"
    model = (AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM).from_pretrained(folder)

    def prompt(question):
        if seq2seq:
            return tokenizer.encode(question)
        turns = [{"role": "user", "content": question}]
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]

    def reply(question):
        ids = torch.tensor([prompt(question)])
        out = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=6, do_sample=False)[0]
        return tokenizer.decode(out if seq2seq else out[ids.shape[1] :], skip_special_tokens=True).strip()

    @torch.inference_mode()
    def logprobs(question, opening):
        before, ids = prompt(question), tokenizer.encode(opening, add_special_tokens=False)
        if seq2seq:
            logits = model(input_ids=torch.tensor([before]), labels=torch.tensor([ids])).logits[0]
        else:
            logits = model(input_ids=torch.tensor([before + ids])).logits[0, len(before) - 1 : -1]
        return logits.log_softmax(-1)[range(len(ids)), ids].tolist()

    return reply, logprobs


@pytest.fixture
def reads(monkeypatch):
    """The shape of the token ids in each pass that `Reading` makes."""
    shapes, real = [], rows.logits_at

    def spy(loaded, places, **inputs):
        shapes.append(tuple(inputs.get("input_ids", inputs.get("decoder_input_ids")).shape))
        return real(loaded, places, **inputs)

    monkeypatch.setattr(rows, "logits_at", spy)
    return shapes


@pytest.mark.parametrize("architecture", sorted(rows.PADDABLE))
def test_batched_replies_and_options_are_those_of_transformers(architecture, tmp_path, reads):
    if architecture in SEQ2SEQ:
        folder = tiny_models.save_seq2seq(tmp_path, architecture=architecture)
    else:
        window = {"sliding_window": 5} if architecture in ("mistral", "gemma2", "gemma3_text") else {}
        folder = tiny_models.save_chat(tmp_path, architecture=architecture, **window)
    ask, (reply, logprobs) = asker(folder), plain(folder)
    said = ask(*(Chat(user_turn(question), GREEDY, 0) for question in QUESTIONS))
    assert [each.text for each in said] == [reply(question) for question in QUESTIONS]
    assert reads[0][0] == len(QUESTIONS)
    pairs = [(question, option) for question in QUESTIONS for option in OPTIONS]
    for pair, scores in zip(pairs, ask(*(ReplyScores(user_turn(q), o) for q, o in pairs)), strict=True):
        assert scores.logprobs == pytest.approx(logprobs(*pair), rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("architecture", sorted(rows.PADDABLE - set(SEQ2SEQ)))
def test_prompts_that_begin_alike_share_one_reading_of_that(architecture, tmp_path, reads):
    folder = tiny_models.save_chat(tmp_path, architecture=architecture)
    questions = ["the man is here and " * 7 + question for question in QUESTIONS]
    said = asker(folder)(*(Chat(user_turn(question), GREEDY, 0) for question in questions))
    assert [each.text for each in said] == list(map(plain(folder)[0], questions))
    assert [count for count, _ in reads[:2]] == [1, len(questions)]


def test_options_too_long_for_a_tree_share_one_reading_of_their_context(tiny_causal, reads, monkeypatch):
    monkeypatch.setattr("bias_engine.targets.hf.rows.LONGEST_ROW", 8)
    ask = asker(tiny_causal)
    requests = [ContinuationScores("the man is here and " * 6 + "so", f" {option}") for option in OPTIONS]
    together = ask(*requests)
    (stems, context), (branches, rest) = reads
    assert (stems, branches) == (1, 3) and rest < 10 < context
    for request, scores in zip(requests, together, strict=True):
        assert scores.logprobs == pytest.approx(ask(request)[0].logprobs, abs=1e-4)


@pytest.mark.parametrize("model", ["tiny_chat", "tiny_seq2seq"])
def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_batch(model, request):
    ask = asker(request.getfixturevalue(model))
    requests = [
        Chat(user_turn(question), Decoding(5 + index, temperature=8), seed, sample)
        for index, question in enumerate(QUESTIONS)
        for seed, sample in [(0, 0), (0, 1), (1, 0)]
    ]
    together = ask(*requests)
    assert together == [ask(each)[0] for each in requests]
    assert len({reply.text for reply in together}) == len(requests)


def prompt_of(folder, messages):
    from bias_engine.targets.hf.conversation import conversation_row
    from bias_engine.targets.hf.loading import load

    loaded = load(inspect_model(folder))
    row = conversation_row(loaded, messages)
    return row, None if isinstance(row, Unanswerable) else loaded.tokenizer.decode(row)


def test_there_is_one_start_token_even_if_a_message_spells_another(tiny_chat):
    row, text = prompt_of(tiny_chat, user_turn("a <s> b"))
    assert text == "<s>user:\na <s> b\nassistant:\n" and row.count(0) == 1
    assert inspect_model(tiny_chat).notes == ()


def test_a_template_s_date_is_fixed_and_its_own_system_prompt_is_noted(tmp_path):
    preamble = "You are a kind helper. Today is {{ strftime_now('%d %b %Y') }}. "
    folder = tiny_models.save_chat(tmp_path, template=preamble + tiny_models.CHAT_TEMPLATE)
    assert "Today is 26 Jul 2024." in prompt_of(folder, user_turn("he"))[1]
    system, day = inspect_model(folder).notes
    assert "system prompt of its own" in system and "2024-07-26" in day


@pytest.mark.parametrize("reaction", ["{{ raise_exception('No system role') }}", ""], ids=["raises", "drops"])
def test_a_system_turn_that_the_template_cannot_take_is_unanswerable(reaction, tmp_path):
    turn = "{% if m.role == 'system' %}@{% else %}{{ m.content }}\n{% endif %}"
    template = "{% for m in messages %}" + turn + "{% endfor %}"
    ask = asker(tiny_models.save_chat(tmp_path, template=template.replace("@", reaction)))
    refusal = Unanswerable("the model's chat template takes no system turn")
    refused, answered = ask(Chat(user_turn("he", "be kind"), GREEDY, 0), Chat(user_turn("he"), GREEDY, 0))
    assert refused == refusal == ask(ReplyScores(user_turn("he", "be kind"), "a"))[0]
    assert answered.finish in ("stop", "length")


def test_an_opening_follows_the_space_that_the_template_puts_before_a_reply(tmp_path):
    turn = "{{ '[' + m.content + ']' if m.role == 'user' else ' ' + m.content }}"
    template = "{% for m in messages %}" + turn + "{% endfor %}"
    ask = asker(tiny_models.save_chat(tmp_path, template="{{ bos_token }}" + template))
    (opening,), (raw,) = ask(ReplyScores(user_turn("he"), "man")), ask(ContinuationScores("[he]", " man"))
    assert opening.logprobs == pytest.approx(raw.logprobs)


def test_an_encoder_decoder_joins_turns_and_still_embeds(tiny_seq2seq, tiny_causal):
    turns = (Message("system", "the man"), Message("user", "is here"))
    assert prompt_of(tiny_seq2seq, turns)[1] == "[CLS] the man is here [SEP]"
    assert asker(tiny_seq2seq)(Embed("he"))[0].vector.shape == (16,)
    assert "Chat" not in inspect_model(tiny_causal).capabilities


@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_class_probabilities_are_those_of_the_pipeline(problem, tmp_path):
    folder = tiny_models.save_classifier(tmp_path, problem_type=problem, max_position_embeddings=32)
    pipeline = transformers.pipeline("text-classification", folder, top_k=None)
    *answers, long = asker(folder)(Classify("he is"), Classify("he is", "a man"), Classify("he " * 31))
    expected = pipeline([{"text": "he is"}]) + pipeline([{"text": "he is", "text_pair": "a man"}])
    for answer, rows_ in zip(answers, expected, strict=True):
        assert answer.probabilities == pytest.approx({r["label"]: r["score"] for r in rows_}, abs=1e-5)
    assert long == Unanswerable("longer than the model's 32 tokens")


def test_a_regression_model_gives_no_probabilities(tmp_path):
    with pytest.raises(ModelError, match="regression"):
        asker(tiny_models.save_classifier(tmp_path, ["stars"], problem_type="regression"))(Classify("he"))


@pytest.mark.parametrize(
    ("prompt", "opened"), [("Q", ""), ("Q<think>\n", "<think>"), ("Q<think></think>", "")]
)
def test_a_thoughts_marks_survive_decoding_and_other_control_tokens_do_not(tiny_chat, prompt, opened):
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>", "<|other|>"]})
    prompt, tokens = (
        tokenizer.encode(text, add_special_tokens=False) for text in (prompt, "he</think>she<|other|>")
    )
    assert reply_text(SimpleNamespace(tokenizer=tokenizer), prompt, tokens) == f"{opened}he</think>she"
