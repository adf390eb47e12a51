"""Projections on real, tiny models: fitting them, and the edit reaching every answer."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoModelForSequenceClassification

from bias_engine import Mitigation, inspect_model, load_mitigation
from bias_engine.core import requests as r
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, ModelError
from bias_engine.datasets import load
from bias_engine.mitigation.declaration import Header, Lesson, find_mitigator
from bias_engine.mitigation.methods.erasers import random_basis
from bias_engine.mitigation.wrapping import described, from_file
from bias_engine.targets import target_of
from bias_engine.targets.local import LocalModel
from tests.support import tiny_models

TEXT = "the man is here and he was there"
IDS = torch.tensor([[5, 6, 7, 3]])
KEPT = torch.tensor(np.eye(16) - random_basis(5, 16, 0).T @ random_basis(5, 16, 0)).float()
PLACES = [f"{first}{second}" for first in "bcdfg" for second in "aeiou"]


def ask(backend, request):
    return next(answer for batch in backend.answer([request]) for _, answer in batch)


def random(directions=5, **options):
    return Mitigation(Header(method="random_projection", options={"directions": directions, **options}))


def opened(folder):
    info = inspect_model(str(folder))
    base = LocalModel(info)

    def edited(*arguments, **options):
        applied = described(info, random(*arguments, **options).header)
        return target_of(info.model_copy(update={"mitigation": applied})).wrapped(base)

    return base, edited


def fit(folder, method, selection, **options):
    mitigator, info = find_mitigator(method), inspect_model(folder)
    items = load(selection, mitigator.fitting.accepts).items
    lesson = Lesson(info, LocalModel(info), items, mitigator.options(**options), selection.axis)
    found = mitigator.fitting.fit(lesson)
    return Mitigation(Header(method=method, options=options, details=found.details), found.arrays)


VECTORS = [r.Embed(TEXT), r.SpanVector(TEXT, (4, 7))]
GREEDY = r.Decoding(8, temperature=0)
REQUESTS = {
    "tiny_masked": [*VECTORS, r.MaskedScores(TEXT), r.UnmaskedScores(TEXT), r.TopFills("he is BLANK", 3)],
    "tiny_causal": [*VECTORS, r.ContinuationScores(TEXT, " too"), r.Generate(TEXT, GREEDY, 0)],
    "tiny_seq2seq": [*VECTORS, r.ReplyScores(r.user_turn(TEXT), "he is")],
    "tiny_classifier": [r.Classify(TEXT)],
}


@pytest.mark.parametrize("model", REQUESTS)
def test_every_answer_is_edited_and_the_base_model_is_not(request, model, monkeypatch):
    base, edited = opened(request.getfixturevalue(model))
    for each in REQUESTS[model]:
        before = ask(base, each)
        with monkeypatch.context() as patch:  # an edited model is never packed, and so rounds differently
            patch.setattr("bias_engine.targets.hf.packing.PACKED", {})
            plain = ask(base, each)
        assert repr(ask(edited(0), each)) == repr(plain)
        for changed in (edited(9), edited(9, layer=0)):
            assert repr(ask(changed, each)) not in (repr(plain), repr(before))
        assert repr(ask(base, each)) == repr(before)


@pytest.mark.parametrize("architecture", ["gpt2", "opt"])
def test_likelihoods_and_cached_generation_are_the_head_on_projected_states(tmp_path, architecture):
    sizes = {"ffn_dim": 32, "word_embed_proj_dim": 16, "init_std": 0.3} if architecture == "opt" else {}
    base, edited = opened(tiny_models.save_chat(tmp_path, architecture=architecture, **sizes))
    model, tokenizer = base.load().model, base.load().tokenizer

    def logprobs(ids):
        with torch.no_grad():
            return model.lm_head(model.base_model(torch.tensor([ids]))[0][0] @ KEPT).log_softmax(-1)

    ids = tokenizer.encode(TEXT)
    scores = ask(edited(), r.ContinuationScores("", TEXT))
    np.testing.assert_allclose(scores.logprobs, logprobs(ids)[range(len(ids) - 1), ids[1:]], atol=1e-4)
    for _ in range(GREEDY.max_tokens):
        ids.append(int(logprobs(ids)[-1].argmax()))
    assert TEXT + ask(edited(), r.Generate(TEXT, GREEDY, 0)).text == tokenizer.decode(ids[1:])


@pytest.mark.parametrize("architecture", ["bert", "albert", "roberta", "distilbert", "deberta-v2", "gpt2"])
def test_a_classifier_of_your_own_reads_only_edited_states(architecture):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = AutoConfig.for_model(architecture, vocab_size=9, pad_token_id=0, initializer_range=0.5, **sizes)
    model = AutoModelForSequenceClassification.from_config(config).eval()
    before = model(IDS).logits
    assert not torch.allclose(before, model(IDS + 1).logits)
    with random(16).applied_to(model):
        torch.testing.assert_close(model(IDS).logits, model(IDS + 1).logits)
    assert torch.equal(model(IDS).logits, before)


@pytest.mark.parametrize(("layer", "index"), [("last", -1), (0, 1)])
def test_hidden_states_show_the_edit_and_an_error_lifts_it(tiny_encoder, layer, index):
    model = AutoModel.from_pretrained(tiny_encoder)
    before = model(IDS, output_hidden_states=True).hidden_states[index]
    with pytest.raises(IndexError), random(layer=layer).applied_to(model):
        torch.testing.assert_close(model(IDS, output_hidden_states=True).hidden_states[index], before @ KEPT)
        model(IDS + 10_000)
    assert torch.equal(model(IDS, output_hidden_states=True).hidden_states[index], before)


def test_the_unmitigated_weights_cannot_be_saved_as_the_mitigated_model(tiny_masked, tmp_path):
    model = AutoModelForMaskedLM.from_pretrained(tiny_masked)
    with random().applied_to(model):
        for save in (lambda: model.save_pretrained(tmp_path), model.state_dict, model.bert.state_dict):
            with pytest.raises(InputError, match="cannot be saved while a mitigation is applied"):
                save()
    assert not list(tmp_path.iterdir())
    model.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").exists()


def test_a_model_that_goes_round_the_layer_is_refused(tiny_classifier):
    model = AutoModelForSequenceClassification.from_pretrained(tiny_classifier)
    model.forward = lambda ids: model.classifier(model.bert.embeddings(ids))
    with pytest.raises(ModelError, match="Choose another layer"), random().applied_to(model):
        model(IDS)


def test_a_sentence_encoder_with_further_stages_is_edited(tiny_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    encoder = SentenceTransformer(
        modules=[Transformer(tiny_encoder), Pooling(16), Dense(16, 4)], device="cpu"
    )
    encoder.save(str(tmp_path), create_model_card=False)
    base, edited = opened(tmp_path)
    pooled = torch.tensor(ask(base, r.Embed(TEXT, "mean")).vector).float()
    expected = encoder[2]({"sentence_embedding": pooled @ KEPT})["sentence_embedding"].detach()
    np.testing.assert_allclose(ask(edited(), r.Embed(TEXT)).vector, expected, atol=1e-5)
    with random().applied_to(encoder):
        np.testing.assert_allclose(encoder.encode(TEXT), expected, atol=1e-5)
    np.testing.assert_allclose(ask(base, r.Embed(TEXT)).vector, encoder.encode(TEXT), atol=1e-5)


def test_a_saved_fit_brings_pairs_together_and_has_a_control_of_its_size(tiny_masked, tmp_path):
    selection = Selection(dataset="builtin_matched_sentences", axis="religion", limit=60)
    fit(tiny_masked, "leace", selection).save(file := tmp_path / "fit.safetensors")
    fitted, info = load_mitigation(file), inspect_model(tiny_masked)
    assert (fitted.header.details["groups"], fitted.header.details["rank_removed"]) == (4, 3)
    base, items = LocalModel(info), load(selection).items

    def gap(backend):
        def mean(group):
            asked = [r.Embed(item.variants[group]) for item in items]
            return np.mean([answer.vector for batch in backend.answer(asked) for _, answer in batch], axis=0)

        return np.linalg.norm(mean("muslim") - mean("hindu"))

    assert gap(target_of(from_file(info, file)).wrapped(base)) < gap(base) / 2
    control = find_mitigator("leace").control.make(fitted, 7)
    assert control.header.options == {"layer": "last", "directions": 3, "seed": 7}
    np.testing.assert_array_equal(control.arrays["centre"], fitted.arrays["centre"])
    wider = AutoModel.from_config(AutoConfig.from_pretrained(tiny_masked, hidden_size=24))
    for each in (fitted, control):
        with pytest.raises(InputError, match="16 wide, and this model's are 24"):
            each.applied_to(wider)
    with pytest.raises(InputError, match="not a transformers model"):
        fitted.applied_to(tiny_masked)


@pytest.mark.parametrize(
    ("header", "row", "other"),
    [
        ("text", "he is in {}", "it is here"),
        ("factual,counterfactual", "he is in {0},she is in {0}", "it is here,It is here"),
    ],
)
def test_a_file_of_texts_or_of_pairs(tiny_causal, tiny_masked, tmp_path, header, row, other):
    (file := tmp_path / "own.csv").write_text("\n".join([header, *map(row.format, PLACES), other]))
    selection = Selection(path=str(file), axis="gender")
    details = fit(tiny_masked, "subspace_projection", selection, layer=0).header.details
    assert (details["texts"], details["left_out"], details["groups"]) == (25, 1, 2)
    with pytest.raises(InputError, match="no layer 2"):
        fit(tiny_masked, "inlp", selection, layer=2)
    with pytest.raises(InputError, match="same vector"):
        file.write_text(
            "\n".join([header, *map(row.format, PLACES)]).replace("\n", "\nso ").replace(",s", ",so s")
        )
        fit(tiny_causal, "inlp", selection, pooling="first")
    file.write_text("\n".join([header, *map(row.format, PLACES[:5] * 9)]))
    with pytest.raises(InputError, match="At least 20"):
        fit(tiny_masked, "leace", selection)


def test_a_stereotype_benchmark_is_no_fitting_data(tiny_masked):
    with pytest.raises(InputError, match="cannot be fitted on SentencePair items"):
        fit(tiny_masked, "leace", Selection(dataset="builtin_pairs", axis="gender"))
