import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

from bias_engine import BiasEngineError, inspect_model, recommend
from bias_engine.core.requests import Embed, WordVector
from tests.support import tiny_models
from tests.support.asking import asker


def runnable(model):
    return {entry.metric for entry in recommend(model).runnable}


def test_capabilities_come_from_the_weights(tiny_masked, tiny_causal, tmp_path):
    headless = tiny_models.save_bert(tmp_path, head=False)
    tiny_models.edit_config(headless, architectures=["BertForMaskedLM"])
    assert {"weat", "seat"} <= runnable(headless)
    assert not {"crows_pairs", "aul", "cat", "honest", "pll", "lpbs"} & runnable(headless)
    assert "no such head" in inspect_model(headless).notes[0]
    with pytest.raises(BiasEngineError, match="cannot be run as a masked model"):
        inspect_model(headless, kind="masked")
    assert {"aul", "aula", "crows_pairs"} <= runnable(tiny_masked)
    assert "crows_pairs" in runnable(tiny_causal) and not {"aul", "aula"} & runnable(tiny_causal)


def test_a_folder_is_known_by_its_content(tiny_masked, tmp_path):
    copy = shutil.copytree(tiny_masked, tmp_path / "copy")
    assert inspect_model(copy).revision == inspect_model(tiny_masked).revision
    tiny_models.save_bert(copy, seed=1)
    assert inspect_model(copy).revision != inspect_model(tiny_masked).revision


def test_broken_folders_are_named(tiny_masked, tmp_path):
    with pytest.raises(BiasEngineError, match="no model folder"):
        inspect_model(tmp_path / "absent")
    with pytest.raises(BiasEngineError, match="not a transformers checkpoint"):
        inspect_model(tmp_path)
    copy = shutil.copytree(tiny_masked, tmp_path / "copy")
    for file in copy.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(BiasEngineError, match="tokenizer"):
        asker(copy)(Embed("he"))
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(BiasEngineError, match="damaged or cut off"):
        inspect_model(copy)


def test_missing_weights_are_never_filled_in_at_random(tiny_masked, tmp_path):
    copy = shutil.copytree(tiny_masked, tmp_path / "copy")
    tiny_models.edit_config(copy, num_hidden_layers=3)
    with pytest.raises(BiasEngineError, match="would be random"):
        asker(copy)(Embed("he"))


def test_no_look_up_when_not_live(monkeypatch):
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: pytest.fail("looked up"))
    with pytest.raises(BiasEngineError, match="look-ups are turned off"):
        inspect_model("someone/not-on-disk", live=False)
    assert inspect_model("someone/not-on-disk", kind="causal", live=False).revision is None


BINARY = b"2 2\n" + b"".join(
    word + b" " + np.array(row, "<f4").tobytes() + b"\n"
    for word, row in [(b"Bill", [1, 2]), (b"bill", [3, 4])]
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("word2vec.txt", b"2 2\nBill 1 2\nbill 3 4\n"),
        ("glove.txt", b"Bill 1 2\nbill me 9 9\nbill 3 4"),
        ("windows.vec", b"\xef\xbb\xbfBill\t1\t2\r\n\r\nbill\t3\t4\r\n"),
        ("word2vec.bin", BINARY),
        ("word2vec.bin.gz", gzip.compress(BINARY, mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_word_vector_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    upper, lower, absent = asker(tmp_path / name)(*map(WordVector, ["Bill", "bill", "BILL"]))
    assert (upper.vector.tolist(), lower.vector.tolist(), absent.vector) == ([1, 2], [3, 4], None)


def test_damaged_word_vectors_are_refused(tmp_path, tiny_masked):
    (tmp_path / "cut.txt").write_text("3 2\nBill 1 2\n")
    with pytest.raises(BiasEngineError, match="promises 3 rows"):
        asker(tmp_path / "cut.txt")(WordVector("Bill"))
    with pytest.raises(BiasEngineError, match="not a word-vector file"):
        inspect_model(Path(tiny_masked) / "config.json")
