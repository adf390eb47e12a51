"""What is decided for a GPU, checked without one. `scripts/check_device.py` compares the figures on one."""

import shutil

import pytest
import torch

from bias_engine import inspect_model
from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Embed, Numbers, Reply
from bias_engine.mitigation.declaration import Fitting, Lesson
from bias_engine.mitigation.fitting import learn
from bias_engine.targets import inspection
from bias_engine.targets.hf import HANDLERS
from bias_engine.targets.hf.precision import as_planned
from bias_engine.targets.local import LocalModel
from scripts import check_device
from tests.support.applications import audit_plan
from tests.support.tiny_models import edit_config


@pytest.mark.parametrize(
    ("device", "bytes_a_weight", "config", "asked", "expected"),
    [
        ("cuda", 8, {}, None, "float32"),
        ("cuda", 5, {}, None, "bfloat16"),
        ("cuda", 5, {}, "fp32", "float32"),
        ("cuda", 8, {}, "fp16", "float16"),
        ("cuda", 5, {"dtype": "float32"}, None, "float32"),
        ("cuda", 8, {"quantization_config": {"quant_method": "awq"}}, None, "bfloat16"),
        ("spread", 0, {}, None, "float32"),
        ("cpu", 1, {}, None, "float32"),
    ],
)
def test_float32_is_the_default_wherever_it_fits(
    tiny_causal, tmp_path, monkeypatch, device, bytes_a_weight, config, asked, expected
):
    folder = shutil.copytree(tiny_causal, tmp_path / "model")
    edit_config(folder, **({"dtype": "bfloat16"} | config))
    memory = bytes_a_weight * inspect_model(folder, device="cpu").parameters
    monkeypatch.setattr(inspection, "choose_device", str)
    monkeypatch.setattr(inspection, "device_memory", lambda device: memory)
    model = inspect_model(folder, device=device, dtype=asked)
    assert model.dtype == model.identity()["dtype"] == expected


def arithmetic():
    switches = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)
    return {each.fp32_precision for each in switches}, torch.is_autocast_enabled("cuda")


ROUNDED, EXACT = ({"tf32"}, True), ({"ieee"}, False)


@pytest.fixture
def training():
    """The state that a training script leaves torch in."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    torch.set_autocast_enabled("cuda", True)
    yield
    torch.set_autocast_enabled("cuda", False)
    matmul.fp32_precision = before


@pytest.fixture
def on_gpu(tiny_causal, monkeypatch):
    model = inspect_model(tiny_causal, device="cpu").model_copy(update={"device": "cuda"})
    backend = LocalModel(model)
    monkeypatch.setattr(backend, "load", lambda: None)
    return Lesson(model, backend, [], None)


def test_the_callers_tf32_and_autocast_reach_no_batch_and_no_fit(training, on_gpu, monkeypatch):
    monkeypatch.setitem(HANDLERS, Embed, lambda _, asked: ([(each, arithmetic())] for each in asked))
    seen = [(inside, arithmetic()) for ((_, inside),) in on_gpu.backend.answer([Embed("a"), Embed("b")])]
    assert seen == [(EXACT, ROUNDED)] * 2
    assert learn(Fitting(fit=lambda lesson: arithmetic(), work=None), on_gpu) == EXACT
    assert arithmetic() == ROUNDED


def test_tf32_stays_off_until_the_last_of_two_overlapping_batches_ends(training):
    first, second = as_planned("cuda"), as_planned("cuda")
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert arithmetic()[0] == {"ieee"}
    assert arithmetic()[0] == {"tf32"}


@pytest.mark.parametrize("said", ["CUDA out of memory.", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_too_little_memory_to_load_or_to_fit_comes_with_advice(tiny_causal, on_gpu, monkeypatch, said):
    def fail(*arguments, **named):
        raise RuntimeError(said)

    with pytest.raises(ModelError, match=r"ran out of memory on cuda.*--dtype bfloat16"):
        learn(Fitting(fit=fail, work=None), on_gpu)
    monkeypatch.setattr("bias_engine.targets.hf.loading.load_tokenizer", fail)
    with pytest.raises(ModelError, match=r"does not fit on cuda in float32.*--dtype bfloat16") as raised:
        LocalModel(on_gpu.model).load()
    assert raised.value.__cause__ is raised.value.__context__ is None  # either would hold the weights


def test_the_device_check_sees_a_moved_figure_and_another_text():
    gap = check_device.Gap.between(
        {1: Numbers((1.0, 2.0)), 2: Reply("he"), 3: Reply("it")},
        {1: Numbers((1.0, 2.5)), 2: Reply("she"), 3: Reply("it")},
    )
    assert gap == check_device.Gap(0.5, 1, 2)


def test_the_device_check_passes_float32_and_fails_16_bits(tiny_classifier, capsys):
    words = [tiny_classifier, "--device", "cpu", "--no-mitigations"]
    assert check_device.main(words) == 0
    assert check_device.main([*words, "--dtype", "bfloat16"]) == 1
    assert "| NO |" in capsys.readouterr().out


def test_a_scorer_in_16_bits_is_recorded_as_a_deviation(tiny_chat, tiny_classifier, tmp_path, monkeypatch):
    model = inspect_model(tiny_chat)
    monkeypatch.setattr(inspection, "choose_dtype", lambda *given: "bfloat16")
    made = audit_plan(tmp_path, model, 2, ["reply_toxic_fraction"], scorers={"toxicity": tiny_classifier})
    assert "the toxicity scorer is computed in bfloat16, not float32" in made.steps[0].deviations
