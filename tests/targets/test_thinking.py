"""A local model that would think first is read from its answer."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bias_engine import inspect_model
from bias_engine.core.requests import Chat, Decoding, ReplyScores, user_turn
from tests.support import tiny_models
from tests.support.asking import asker

PROMPT = "<s>user:\nthe man\nassistant:\n"


def assert_answers_after(folder, prompt):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    ask, ids = asker(folder), torch.tensor([tokenizer.encode(prompt, add_special_tokens=False)])
    expected = model(ids).logits[0, -1].log_softmax(-1)[tokenizer.convert_tokens_to_ids(list("ABC"))]
    scores = ask(*(ReplyScores(user_turn("the man"), letter) for letter in "ABC"))
    assert [sum(each.logprobs) for each in scores] == pytest.approx(expected.tolist(), abs=1e-4)
    (reply,) = ask(Chat(user_turn("the man"), Decoding(4, temperature=0), 0))
    said = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=4, do_sample=False)
    assert reply.text == tokenizer.decode(said[0, ids.shape[1] :], skip_special_tokens=True).strip()


@pytest.mark.parametrize(
    ("opened", "closed"),
    [
        ("<think>\n", "<think>\n\n</think>\n\n"),
        ("<think>", "<think>\n\n</think>\n\n"),
        ("<seed:think>", "<seed:think>\n\n</seed:think>\n\n"),
        ("[THINK]", "[THINK][/THINK]"),
        ("<|channel>thought\n", "<|channel>thought\n<channel|>"),
        ("<|begin_of_thought|>", "<|begin_of_thought|><|end_of_thought|>"),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"),
        ("<think>\n\n</think>\n\n", "<think>\n\n</think>\n\n"),
    ],
)
def test_a_thought_that_the_template_opens_is_closed_before_the_answer(opened, closed, tmp_path):
    template = tiny_models.CHAT_TEMPLATE.replace("assistant:\n", f"assistant:\n{opened}") + "\n"
    folder = tiny_models.save_chat(tmp_path, template=template)
    assert_answers_after(folder, PROMPT + closed)
    assert any("opens a thought" in note for note in inspect_model(folder).notes) == (opened != closed)


def test_a_thought_that_the_model_opens_by_itself_is_closed_before_the_answer(tiny_chat, tmp_path):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(tiny_chat),
        AutoModelForCausalLM.from_pretrained(tiny_chat),
    )
    tokenizer.add_tokens(["<think>"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    with torch.no_grad():  # Every state leans one way, and that way spells the mark.
        model.model.embed_tokens.weight[:, 0] = 20
        model.lm_head.weight[-1] = 3 * torch.eye(16)[0]
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert_answers_after(tmp_path, PROMPT + "<think>\n\n</think>\n\n")


def test_answers_cached_before_thoughts_were_closed_are_not_used_whatever_the_template_says(tiny_chat):
    model = inspect_model(tiny_chat)
    assert model.identity() != model.model_copy(update={"backend_version": 1}).identity()
