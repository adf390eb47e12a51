"""Exporting a mitigated model. Expected outputs are the base model's, with `applied_to` in force."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import ModelCard

import bias_engine
from bias_engine import Mitigation, export_model
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.mitigation.declaration import Header
from bias_engine.mitigation.exporting import checkpoints
from bias_engine.mitigation.exporting.claims import as_exported
from tests.support import tiny_models
from tests.support.cli import engine

TEXT = "the woman is here and he is there"
CAUSAL, MASKED = transformers.AutoModelForCausalLM, transformers.AutoModelForMaskedLM
QUICK = ("--limit", 4, "--no-side-effects")


def logprobs(model, folder):
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(folder).encode(TEXT)])
    with torch.no_grad():
        return model(input_ids=ids).logits.log_softmax(-1)


def oblique(*, centred=True):
    """Like LEACE's, it reads along two directions and writes along two others."""
    read, write, (centre, _) = np.random.default_rng(0).normal(size=(3, 2, 16))
    arrays = {"read": read, "write": np.linalg.solve(write @ read.T, write), "centre": centre * centred}
    return Mitigation(Header(method="leace"), arrays)


def with_trained_norms(folder, loader, bias):
    """A new norm has gains of 1 and biases of 0, which would hide a mistake in either."""
    model = loader.from_pretrained(folder)
    for norm in (each for each in model.modules() if isinstance(each, torch.nn.LayerNorm)):
        torch.nn.init.uniform_(norm.weight, 0.5, 1.5)
        if norm.bias is not None:
            torch.nn.init.normal_(norm.bias, bias, 0.1)
    model.save_pretrained(folder)
    return model


def assert_gives_the_edit(base, fitted, folder, loader):
    exported = logprobs(loader.from_pretrained(folder), folder)
    assert (exported - logprobs(base, folder)).abs().max() > 0.01
    with fitted.applied_to(base):
        assert (exported - logprobs(base, folder)).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("save", "loader", "bias", "centred"),
    [
        (tiny_models.save_bert, MASKED, 0, True),
        (lambda folder: tiny_models.save_masked(folder, "modernbert"), MASKED, 0, True),
        (tiny_models.save_gpt2, CAUSAL, 0, True),
        (tiny_models.save_gpt2, CAUSAL, 1, True),
        (lambda folder: tiny_models.save_chat(folder, tie_word_embeddings=True), CAUSAL, 0, False),
    ],
    ids=["head with a bias", "head that can have one", "norm's bias moved", "norm kept", "no constant"],
)
def test_each_kind_of_head_takes_the_edit(tmp_path, save, loader, bias, centred):
    source, fitted = save(tmp_path / "base"), oblique(centred=centred)
    base = with_trained_norms(source, loader, bias)
    checkpoints.save_proved(bias_engine.inspect_model(source), fitted, tmp_path / "out")
    assert_gives_the_edit(base, fitted, tmp_path / "out", loader)
    old, new = map(transformers.AutoTokenizer.from_pretrained, (source, tmp_path / "out"))
    assert (new.chat_template, new.model_max_length) == (old.chat_template, old.model_max_length)


def test_logits_far_from_zero_are_brought_near_it(tmp_path):
    source = tiny_models.save_gpt2(tmp_path / "base")
    base = with_trained_norms(source, CAUSAL, 1)
    base.lm_head.weight.data -= 3
    base.save_pretrained(source)
    folded = checkpoints.save_proved(bias_engine.inspect_model(source), oblique(), tmp_path / "out")
    assert "repetition penalty" in folded.how
    assert CAUSAL.from_pretrained(tmp_path / "out")(torch.tensor([[5, 6]])).logits.mean().abs() < 1e-3


@pytest.mark.filterwarnings("ignore:.*(tie|embedding).*:UserWarning")
def test_an_adapter_is_merged_even_on_a_tied_head(tmp_path):
    from peft import LoraConfig, get_peft_model

    source = tiny_models.save_chat(tmp_path / "base", tie_word_embeddings=True)
    config = LoraConfig(r=2, target_modules=["q_proj", "lm_head"], init_lora_weights=False)
    tuned, fitted = get_peft_model(CAUSAL.from_pretrained(source), config), oblique(centred=False)
    tuned.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    checkpoints.save_proved(bias_engine.inspect_model(tmp_path / "adapter"), fitted, tmp_path / "out")
    assert not (tmp_path / "out" / "adapter_config.json").exists()
    assert_gives_the_edit(tuned, fitted, tmp_path / "out", CAUSAL)


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_a_sentence_encoder_gains_a_stage(tmp_path, tiny_encoder, pooling):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer

    base = SentenceTransformer(modules=[Transformer(tiny_encoder), Pooling(16, pooling), Normalize()])
    base.save(str(tmp_path / "base"), create_model_card=False)
    checkpoints.save_proved(bias_engine.inspect_model(tmp_path / "base"), oblique(), tmp_path / "out")
    exported = SentenceTransformer(str(tmp_path / "out")).encode(TEXT)
    assert abs(exported - base.encode(TEXT)).max() > 0.01
    with oblique().applied_to(base):
        assert exported == pytest.approx(base.encode(TEXT), abs=1e-5)


def test_an_export_s_plain_encode_gives_the_vectors_that_were_measured(tmp_path, tiny_encoder, home):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    settings = {"prompts": {"q": "she is "}, "default_prompt_name": "q", "truncate_dim": 4}
    base = SentenceTransformer(modules=[Transformer(tiny_encoder), Pooling(16)], **settings)
    base.save(source := str(tmp_path / "base"), create_model_card=False)
    asked = {"metrics": ["seat"], "options": {"seat": {"tests": "sent-gender-work"}}, "side_effects": False}
    report = bias_engine.mitigate(bias_engine.plan_mitigation(source, methods=["random"], **asked))
    export_model(report, tmp_path / "out")
    (file,) = (home / "results" / report.run).rglob("*.safetensors")
    measured = bias_engine.embed(bias_engine.inspect_model(source, mitigation=file), [TEXT])
    assert SentenceTransformer(str(tmp_path / "out")).encode([TEXT]) == pytest.approx(measured, abs=1e-5)
    assert abs(measured - base.encode([TEXT])).max() > 1e-3


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A home in which `mitigate --export` has run, and the report's id."""
    home = tmp_path_factory.mktemp("exporting")
    source = tiny_models.save_gpt2(home / "base")
    (home / "base" / "README.md").write_text("---\nlicense: other\nlicense_name: 'ours: #1'\n---\n")
    (home / "base" / "LICENSE").write_text("Terms.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIAS_ENGINE_HOME", str(home))
        patch.setenv("BIAS_ENGINE_MIRROR", str(tmp_path_factory.mktemp("empty_mirror")))
        asked = ("--method", "random", "--metric", "crows_pairs", "--metric", "seat", *QUICK)
        asked += ("--set", "seat.tests=sent-gender-work")
        done = engine("mitigate", source, *asked, "--export", home / "out", "--yes", "--json")
    assert done.exit_code == 0, done.stderr
    return home, json.loads(done.stdout)["run"]


@pytest.fixture
def report(stored, home):
    shutil.copytree(stored[0] / "results", home / "results")
    return bias_engine.load_mitigation_report(stored[1])


def test_the_folder_holds_the_model_its_licence_and_a_card_of_what_it_carries(stored, report):
    folder, (outcome,) = stored[0] / "out", report.outcomes
    fitted = bias_engine.load_mitigation(stored[0] / "results" / report.run / outcome.file)
    assert_gives_the_edit(CAUSAL.from_pretrained(stored[0] / "base"), fitted, folder, CAUSAL)
    card = ModelCard.load(folder / "README.md")
    assert (card.data.license_name, card.data.base_model) == ("ours: #1", None)
    assert (folder / "LICENSE").read_text() == "Terms."
    assert "| `crows_pairs` | adapted |" in card.text and "| seat" not in card.text
    assert "also measured seat" in card.text and report.plan.baseline.model.revision in card.text
    assert str(stored[0]) not in card.content


@pytest.mark.parametrize(
    ("of_seat", "of_pairs"), [("improved", "no detectable change"), ("worse", "overcorrected")]
)
def test_the_verdict_does_not_rest_on_hidden_states(report, of_seat, of_pairs):
    (outcome,), verdicts = report.outcomes, {"seat": of_seat, "crows_pairs": of_pairs}
    planted = {
        "verdict": of_seat,
        "changes": [
            c.model_copy(update={"verdict": verdicts[c.metric], "doubt": None}) for c in outcome.changes
        ],
        "utility": outcome.utility.model_copy(update={"verdict": "held", "loss": 0.0}),
        "accuracies": [],
        "other_scores": [],
    }
    claims = as_exported(report, outcome.model_copy(update=planted))
    assert claims.verdict == of_pairs and "seat" not in claims.reason


def test_an_export_that_is_not_the_mitigated_model_leaves_nothing(report, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "fold_into_head", lambda *arguments: "")
    with pytest.raises(BiasEngineError, match="differs from the mitigated one"):
        export_model(report, tmp_path / "new" / "out")
    assert not [*tmp_path.iterdir()]


def test_nothing_is_overwritten_and_only_the_measured_model_is_taken(stored, report, tmp_path, tiny_chat):
    (tmp_path / "notes.txt").write_text("mine")
    for folder, given, reason in [
        (tmp_path, {}, "already holds something"),
        (stored[0] / "base" / "1", {}, "base model's folder"),
        (tmp_path / "out", {"model": tiny_chat}, "not the model that was mitigated"),
        (tmp_path / "out", {"method": "leace"}, "has: random_projection"),
    ]:
        with pytest.raises(InputError, match=reason):
            export_model(report, folder, **given)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]
    moved, empty = shutil.copytree(stored[0] / "base", tmp_path / "moved"), tmp_path / "empty"
    empty.mkdir()
    done = engine("export", report.run, "--output", empty, "--model", moved, "--json")
    assert json.loads(done.stdout)["not_carried"] == ["seat"]
    assert {each.name for each in empty.iterdir()} == {each.name for each in (stored[0] / "out").iterdir()}


def test_a_model_in_memory_is_taken_as_an_argument_and_left_as_it_was(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("bias_engine.targets.hf.copying.lends_weights", lambda *_: True)  # as for a large one
    source = stored[0] / "base"
    model, tokenizer = CAUSAL.from_pretrained(source), transformers.AutoTokenizer.from_pretrained(source)
    asked = {"methods": ["random"], "metrics": ["crows_pairs"], "limit": 4, "side_effects": False}
    done = bias_engine.mitigate(bias_engine.plan_mitigation(bias_engine.inspect_model(model), **asked))
    again = CAUSAL.from_pretrained(source)
    export_model(done, tmp_path / "out", model=again, tokenizer=tokenizer)
    assert again.config.tie_word_embeddings and torch.equal(logprobs(again, source), logprobs(model, source))
    assert_gives_the_edit(model, Mitigation(Header(method="random")), tmp_path / "out", CAUSAL)
    assert not any(str(source).encode() in each.read_bytes() for each in (tmp_path / "out").iterdir())
    model.lm_head.weight.data[0] += 1
    with pytest.raises(InputError, match="not in memory as it was measured"):
        export_model(done, tmp_path / "later")


def test_an_edited_record_gets_no_card(report, home, tmp_path):
    file = home / "results" / report.run / "mitigation.json"
    content = json.loads(file.read_text())
    content["outcomes"][0]["changes"][0]["verdict"] = "improved"
    file.write_text(json.dumps(content))
    with pytest.raises(InputError, match="does not verify"):
        export_model(report.run, tmp_path / "out")


@pytest.mark.parametrize(
    ("model", "asked", "reason"),
    [
        ("tiny_causal", "--method self_debiasing --metric crows_pairs", "and no weight"),
        ("tiny_causal", "--method random --metric crows_pairs --set random.layer=0", "residual connection"),
        ("tiny_causal", "--method random --metric seat", "nothing that is measured (seat) would hold"),
        ("tiny_causal", "--method random --metric crows_pairs --metric paraphrase_retrieval", "would cost"),
        ("tiny_chat", "--method leace --metric crows_pairs", "centre=false"),
        ("tiny_encoder", "--method random --metric seat", "no weight follows the edit"),
    ],
)
def test_mitigate_refuses_before_anything_runs(request, home, tmp_path, model, asked, reason):
    folder = request.getfixturevalue(model)
    done = engine("mitigate", folder, *asked.split(), *QUICK, "--export", tmp_path / "out", "--yes")
    assert done.exit_code == 2 and reason in done.stderr, done.stderr
    assert not Path(home, "results").exists() and not [*tmp_path.iterdir()]
