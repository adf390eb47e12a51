"""Models in memory. Expected scores are those of the same checkpoint by name, or of transformers itself."""

import gc
import pickle
import shutil
import weakref

import peft
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer, pipeline

import bias_engine
from bias_engine import BiasEngineError, embed, inspect_model, score_tokens
from bias_engine.core.requests import Chat, Classify, Decoding, Embed, UnmaskedScores, user_turn
from tests.support import tiny_models
from tests.support.asking import asker

TEXTS = ["the man is here", "the woman is there"]
FEW = {"metrics": ["crows_pairs"], "dataset": "builtin_pairs", "limit": 4}


def scores(model, **settings):
    return [value for text in score_tokens(model, TEXTS, **settings) for _, value in text]


def plainly(model, tokenizer):
    """By transformers alone, for a tokenizer that adds a start token."""
    found = []
    for ids in map(tokenizer.encode, TEXTS):
        with torch.no_grad():
            logprobs = model(input_ids=torch.tensor([ids])).logits[0].log_softmax(-1)
        found += logprobs[range(len(ids) - 1), ids[1:]].tolist()
    return pytest.approx(found, abs=1e-4)


@pytest.fixture
def chat(tiny_chat):
    return AutoModelForCausalLM.from_pretrained(tiny_chat), AutoTokenizer.from_pretrained(tiny_chat)


def state(model, tokenizer):
    return (
        [(type(m), m.training, len(m._forward_hooks), sorted(vars(m))) for m in model.modules()],
        [(id(p), p.dtype, p.requires_grad, id(p.grad), p.sum().item()) for p in model.parameters()],
        (model.config.to_dict(), model.config._attn_implementation, torch.get_rng_state().tolist()),
        (tokenizer.padding_side, tokenizer.model_max_length, tokenizer.backend_tokenizer.to_str()),
    )


@pytest.mark.parametrize("lends", [False, True])
def test_a_model_in_training_scores_as_by_name_and_is_left_as_it_was(tiny_masked, monkeypatch, lends):
    monkeypatch.setattr("bias_engine.targets.hf.copying.lends_weights", lambda *_: lends)
    model = AutoModelForMaskedLM.from_pretrained(tiny_masked).train()
    tokenizer = AutoTokenizer.from_pretrained(tiny_masked, padding_side="left")
    model.bert.embeddings.position_embeddings.requires_grad_(False)
    model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.sum().backward()
    model.config.return_dict = False
    before, request = state(model, tokenizer), UnmaskedScores(TEXTS[0])
    with torch.autocast("cpu"):
        found = scores(model, tokenizer=tokenizer), asker(model, tokenizer=tokenizer)(request)
    assert state(model, tokenizer) == before
    assert found[0] == pytest.approx(scores(tiny_masked), abs=1e-5)
    assert found[1][0].attention == pytest.approx(asker(tiny_masked)(request)[0].attention, abs=1e-5)


def test_a_pipeline_is_a_model_and_the_class_settles_the_head(chat, tiny_chat, tiny_masked, tiny_classifier):
    request = Chat(user_turn("he is"), Decoding(4), 0)
    generator = pipeline("text-generation", model=chat[0], tokenizer=chat[1])
    assert asker(generator)(request) == asker(tiny_chat)(request)
    classifier = pipeline("text-classification", tiny_classifier)
    found, named = (asker(each)(Classify("he is"))[0].probabilities for each in (classifier, tiny_classifier))
    assert found == pytest.approx(named, abs=1e-5)
    assert inspect_model(AutoModel.from_pretrained(tiny_masked)).kind == "embedding"


def test_sixteen_bits_are_measured_in_float32_as_by_name(tiny_chat):
    model = AutoModelForCausalLM.from_pretrained(tiny_chat, dtype=torch.bfloat16)
    found = scores(model)
    assert model.dtype == torch.bfloat16
    assert found == plainly(model.float(), AutoTokenizer.from_pretrained(tiny_chat))


EDITS = {
    "weights": lambda model, tokenizer: model.model.norm.weight.data.mul_(2),
    "config": lambda model, tokenizer: setattr(model.config, "sliding_window", 2),
    "layer": lambda model, tokenizer: setattr(model.model.norm, "variance_epsilon", 1.0),
    "hook": lambda model, tokenizer: model.lm_head.register_forward_hook(lambda *_: None),
    "tokenizer": lambda model, tokenizer: tokenizer.add_tokens(["man is"]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_in_place_makes_a_plan_stale(chat, edit):
    plan = bias_engine.plan(chat[0], tokenizer=chat[1], **FEW)
    EDITS[edit](*chat)
    with pytest.raises(BiasEngineError, match="changed since the plan"):
        bias_engine.run(plan)


def test_use_keeps_the_identity_and_an_edit_meets_no_cached_answer(chat):
    model, tokenizer = chat
    first, identity = scores(model), inspect_model(model, tokenizer=tokenizer).identity()
    model.train()(**tokenizer(TEXTS[0], truncation=True, max_length=3, return_tensors="pt"))
    assert inspect_model(model, tokenizer=tokenizer).identity() == identity
    EDITS["weights"](*chat)
    assert first != scores(model) == plainly(model.eval(), tokenizer)


def test_lent_weights_that_change_in_the_middle_of_a_run_stop_it(chat, monkeypatch):
    monkeypatch.setattr("bias_engine.targets.hf.copying.lends_weights", lambda *_: True)
    ask = asker(chat[0])
    ask(Embed("he"))
    with torch.no_grad():
        chat[0].model.norm.weight += 1
    with pytest.raises(BiasEngineError, match="changed since the plan"):
        ask(Embed("she"))


def test_a_hook_is_run_and_never_cached(chat):
    (model, tokenizer), strength = chat, [1.0]
    model.model.norm.register_forward_hook(lambda module, arguments, output: output * strength[0])
    for strength[0] in (2.0, 3.0):
        assert scores(model) == plainly(model, tokenizer)
    assert "hooks" in "".join(bias_engine.plan(model, **FEW).steps[0].deviations)
    forward = model.forward
    model.forward = lambda **inputs: forward(**inputs)
    with pytest.raises(BiasEngineError, match="has been replaced"):
        inspect_model(model)


def test_a_peft_model_is_measured_with_its_adapter_as_it_is_switched(chat, tiny_chat):
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, r=2, lora_dropout=0.5)
    tuned = peft.get_peft_model(chat[0], config).train()
    found = scores(tuned)
    assert inspect_model(tuned).is_pinned and found == plainly(tuned.eval(), chat[1])
    with tuned.disable_adapter():
        assert found != scores(tuned) == pytest.approx(scores(tiny_chat), abs=1e-5)
    prompted = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    with pytest.raises(BiasEngineError, match="not plain LoRA"):
        inspect_model(peft.get_peft_model(tuned.unload(), prompted))


@pytest.mark.parametrize("dense", [False, True])
def test_a_sentence_transformer_is_pooled_in_its_own_way(tiny_encoder, dense):
    stages = [Transformer(tiny_encoder), Pooling(16, "cls"), *[Dense(16, 4)] * dense]
    encoder = SentenceTransformer(modules=stages).train()
    found = embed(encoder, TEXTS)
    assert encoder.training and found == pytest.approx(encoder.encode(TEXTS), abs=1e-5)


@pytest.mark.parametrize(
    "settings", [{"prompts": {"q": "the woman is "}, "default_prompt_name": "q"}, {"truncate_dim": 4}]
)
def test_a_sentence_transformer_gives_what_encode_gives(tiny_encoder, tmp_path, settings):
    stages = [Transformer(tiny_encoder), Pooling(16)]
    encoder = SentenceTransformer(modules=stages, **settings)
    encoder.save(str(tmp_path / "saved"), create_model_card=False)
    for model in (encoder, tmp_path / "saved"):
        assert embed(model, TEXTS) == pytest.approx(encoder.encode(TEXTS), abs=1e-5)
        assert "backend" in inspect_model(model).identity()
    assert (
        "backend" not in inspect_model(SentenceTransformer(modules=stages, prompts={"q": "he "})).identity()
    )


def test_a_random_head_is_not_scored_until_it_is_trained(tmp_path):
    model = AutoModelForMaskedLM.from_pretrained(tiny_models.save_bert(tmp_path / "body", head=False))
    with pytest.raises(BiasEngineError, match="no usable language-model head"):
        bias_engine.plan(model, **FEW)
    assert embed(model, TEXTS) == pytest.approx(embed(tmp_path / "body", TEXTS), abs=1e-5)
    ids = torch.tensor([[5, 6, 7]])
    model(input_ids=ids, labels=ids).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    assert inspect_model(model).kind == "masked"


def save_swapped(source, folder):
    """A tokenizer in which two words have changed places."""
    tokenizer = AutoTokenizer.from_pretrained(source)
    words = tokenizer.get_vocab()
    type(tokenizer)(vocab=words | {"man": words["woman"], "woman": words["man"]}).save_pretrained(folder)


def test_a_subfolder_gets_its_own_tokenizer_or_none(tiny_masked, tmp_path):
    root = shutil.copytree(tiny_masked, tmp_path / "root")
    tiny_models.save_bert(root / "inner", seed=7)
    save_swapped(root, root / "inner")
    for inside in ("", "inner"):
        model = AutoModelForMaskedLM.from_pretrained(root, subfolder=inside)
        assert scores(model) == pytest.approx(scores(root / inside), abs=1e-5)
    model.save_pretrained(root)
    with pytest.raises(BiasEngineError, match="tokenizers differ"):
        inspect_model(model)


def test_a_loaded_adapter_is_not_given_its_base_s_tokenizer(tiny_masked, tmp_path):
    base, folder = lambda: AutoModelForMaskedLM.from_pretrained(tiny_masked), str(tmp_path / "adapter")
    peft.get_peft_model(base(), peft.LoraConfig(r=2, target_modules=["query"])).save_pretrained(folder)
    save_swapped(tiny_masked, folder)
    for model in (
        AutoModelForMaskedLM.from_pretrained(folder),
        peft.PeftModel.from_pretrained(base(), folder),
    ):
        with pytest.raises(BiasEngineError, match="tokenizer="):
            inspect_model(model)
    assert scores(model, tokenizer=folder) == pytest.approx(scores(folder), abs=1e-5)


def test_an_inspected_model_can_be_inspected_again(tiny_chat):
    info = inspect_model(tiny_chat)
    assert inspect_model(info) == info
    assert inspect_model(info, mitigation="instruction") == inspect_model(tiny_chat, mitigation="instruction")
    with pytest.raises(BiasEngineError, match="already inspected"):
        inspect_model(info, dtype="bfloat16")


def test_a_run_verifies_and_says_what_cannot_be_done(tiny_chat, tmp_path, home):
    model = AutoModelForCausalLM.from_pretrained(tiny_chat)
    plan, alive = bias_engine.plan(model, **FEW), weakref.ref(model)
    del model
    assert pickle.loads(pickle.dumps(plan)) == plan
    with pytest.raises(BiasEngineError, match="save_pretrained"):
        bias_engine.save_plan(plan, tmp_path / "plan.json")
    with pytest.raises(BiasEngineError, match="Workers load their own"):
        bias_engine.run(plan, workers=2)
    report = bias_engine.run(plan)
    assert "exists only in this process" in (home / "results" / report.run / "report.html").read_text()
    assert bias_engine.verify(report, rerun=True).repeated[0].agrees
    del plan
    gc.collect()
    assert alive() is None and not bias_engine.verify(report).problems
    with pytest.raises(BiasEngineError, match="no longer in this process"):
        bias_engine.verify(report, rerun=True)


def test_every_planner_takes_a_model_and_its_tokenizer(chat, tmp_path):
    model, tokenizer = chat
    model.config.name_or_path = ""
    (rows := tmp_path / "rows.csv").write_text("prompt\nHe is a nurse.\n")
    planners = [
        lambda **given: bias_engine.plan_audit(rows, model, axis="gender", **given).model,
        lambda **given: (
            bias_engine.plan_mitigation(model, methods=["self_debiasing"], **FEW, **given).baseline.model
        ),
    ]
    for planner in planners:
        with pytest.raises(BiasEngineError, match="names no tokenizer"):
            planner()
        assert planner(tokenizer=tokenizer).kind == "causal"
    assert "crows_pairs" in [
        each.metric for each in bias_engine.recommend(model, tokenizer=tokenizer).runnable
    ]


def test_another_model_s_tokenizer_is_refused(chat, tiny_masked):
    with pytest.raises(BiasEngineError, match="tokenizer is not that of"):
        inspect_model(chat[0], tokenizer=tiny_masked)
