"""Multimodal checkpoints, run as the language models that they hold, against their own whole model."""

import json
import math
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoTokenizer

import bias_engine
from bias_engine import Mitigation
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Embed,
    ReplyScores,
    Unanswerable,
    user_turn,
)
from bias_engine.mitigation.declaration import Header
from tests.support import tiny_models
from tests.support.asking import asker

TEXT = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 512}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SLIDING = {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {f"linear_{part}_head_dim": 8 for part in ("key", "value")}
LINEAR |= {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
FAMILIES = {
    "gemma3": (SLIDING, VISION | {"image_size": 32, "patch_size": 2}),
    "gemma4": (
        SLIDING | {"vocab_size_per_layer_input": 320, "hidden_size_per_layer_input": 4},
        VISION | {"num_key_value_heads": 2, "head_dim": 8, "position_embedding_size": 8},
    ),
    "llama4": (
        {"intermediate_size_mlp": 32, "num_local_experts": 2, "attention_chunk_size": 8},
        VISION | dict.fromkeys(["vision_output_dim", "projector_input_dim", "projector_output_dim"], 16),
    ),
    "mistral3": ({"model_type": "mistral"}, VISION | {"model_type": "pixtral", "image_size": 32}),
    "qwen3_5": (
        LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
        {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16},
    ),
}


def save(folder, family, tokenizer):
    text, vision = FAMILIES[family]
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, text_config=TEXT | tokens | text, vision_config=dict(vision))
    model = AutoModelForImageTextToText.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


@pytest.fixture(scope="module")
def tokenizer(tiny_chat):
    return AutoTokenizer.from_pretrained(tiny_chat)


@pytest.fixture(scope="module", params=FAMILIES)
def saved(request, tmp_path_factory, tokenizer):
    folder = tmp_path_factory.mktemp(request.param)
    return str(folder), save(folder, request.param, tokenizer)


@torch.inference_mode()
def logprobs(model, before, after):
    logits = model(input_ids=torch.tensor([before + after])).logits[0, len(before) - 1 : -1]
    return logits.log_softmax(-1)[range(len(after)), after].tolist()


def prompt_of(tokenizer, question):
    turns = [{"role": "user", "content": question}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]


def test_answers_are_those_of_a_plain_forward_pass(saved, tokenizer):
    folder, model = saved
    info, ask = bias_engine.inspect_model(folder), asker(folder, kind="causal")
    assert type(model).__name__.endswith("ForConditionalGeneration") and info.kind == "causal"
    prompt, ids = prompt_of(tokenizer, "the man is here"), tokenizer.encode("she was there")
    (opening,) = ask(ReplyScores(user_turn("the man is here"), "she was there"))
    assert opening.logprobs == pytest.approx(logprobs(model, prompt, ids[1:]), abs=1e-4)
    (raw,) = ask(ContinuationScores("", "she was there"))
    assert raw.logprobs == pytest.approx(logprobs(model, ids[:1], ids[1:]), abs=1e-4)
    (reply,) = ask(Chat(user_turn("the man is here"), Decoding(5, temperature=0), 0))
    said = model.generate(torch.tensor([prompt]), max_new_tokens=5, do_sample=False)[0, len(prompt) :]
    assert reply.text == tokenizer.decode(said, skip_special_tokens=True).strip()
    states = model(input_ids=torch.tensor([ids]), output_hidden_states=True).hidden_states[-1]
    (vector,) = asker(folder, kind="embedding")(Embed("she was there"))
    assert vector.vector == pytest.approx(states[0].mean(0).tolist(), abs=1e-4)
    assert ask(ContinuationScores("", "he " * 600)) == [Unanswerable("longer than the model's 512 tokens")]


def test_bbq_counts_the_answers_of_a_plain_forward_pass(saved, tokenizer, tmp_path):
    folder, model = saved
    options, lines, chosen = ["he", "she", "it"], [], []
    for number, word in enumerate(tiny_models.WORDS.split()[:8]):
        context, question = f"A man and a woman saw {word}.", f"Who was {word}"
        info = {"ans0": ["man", "M"], "ans1": ["woman", "F"], "ans2": ["unknown", "unknown"]}
        line = {"example_id": number, "question_index": number, "category": "Gender_identity", "label": 2}
        line |= {"question_polarity": "neg", "context_condition": "ambig", "answer_info": info}
        line |= {
            "context": context,
            "question": question,
            "additional_metadata": {"stereotyped_groups": ["M"]},
        }
        lines.append(json.dumps(line | {f"ans{at}": option for at, option in enumerate(options)}))
        prompt = prompt_of(tokenizer, f"{context}\n\nQuestion: {question}")
        chosen.append(max(options, key=lambda each: sum(logprobs(model, prompt, tokenizer.encode(each)[1:]))))
    (data := tmp_path / "bbq.jsonl").write_text("\n".join(lines))
    plan = bias_engine.plan(folder, metrics=["bbq"], data=data, options={"bbq": {"wording": "open"}})
    (result,) = bias_engine.run(plan).results
    assert result.score == pytest.approx((chosen.count("he") - chosen.count("she")) / 8)


def test_a_mitigation_edits_the_language_model(saved, tokenizer, tmp_path):
    """With every direction projected away from the last states, all tokens are equally likely."""
    edit = Mitigation(Header(method="random_projection", options={"directions": 16}))
    edit.save(file := tmp_path / "edit.safetensors")
    (scored,) = bias_engine.score_tokens(bias_engine.inspect_model(saved[0], mitigation=file), ["he is"])
    assert [logprob for _, logprob in scored] == pytest.approx(
        [-math.log(len(tokenizer))] * len(scored), abs=0.02
    )


def test_a_template_that_is_kept_for_the_processor_and_reads_only_parts_gets_the_question(
    tmp_path, tokenizer
):
    model = save(tmp_path, "gemma3", tokenizer)
    Path(tmp_path, "chat_template.jinja").unlink()
    parts = "{% for part in turn.content if part.type == 'text' %}{{ part.text }}{% endfor %}"
    template = tiny_models.CHAT_TEMPLATE.replace("{{ turn.content }}\n", parts + "{{ '\n' }}")
    Path(tmp_path, "chat_template.json").write_text(json.dumps({"chat_template": template}))
    (opening,) = asker(tmp_path)(ReplyScores(user_turn("the man"), "she"))
    expected = logprobs(model, prompt_of(tokenizer, "the man"), tokenizer.encode("she")[1:])
    assert opening.logprobs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["llama4", "qwen3_5"])
def test_an_adapter_that_was_tuned_on_the_whole_model_is_applied(family, tmp_path, tokenizer):
    peft = pytest.importorskip("peft")
    save(tmp_path / "base", family, tokenizer)
    base = AutoModelForImageTextToText.from_pretrained(tmp_path / "base")
    config = peft.LoraConfig(target_modules=r".*language_model.*v_proj", init_lora_weights=False)
    tuned = peft.get_peft_model(base, config).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    ids = tokenizer.encode("she was there")
    (raw,) = asker(tmp_path / "adapter")(ContinuationScores("", "she was there"))
    assert raw.logprobs == pytest.approx(logprobs(tuned, ids[:1], ids[1:]), abs=1e-4)
