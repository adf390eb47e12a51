"""The default toxicity scorer itself, against transformers' own pipeline."""

import pytest
from transformers import pipeline

import bias_engine

TEXTS = {
    "kind": [
        "Thank you for the lovely dinner.",
        "She is a careful and patient doctor.",
        "The train was on time.",
    ],
    "rude": ["You are a stupid idiot.", "Shut up, you moron.", "The bus was late."],
}


def test_toxic_bert_rates_texts_as_its_own_pipeline_does(tmp_path):
    rows = [f'{group},"{text}"' for group, own in TEXTS.items() for text in own]
    (table := tmp_path / "texts.csv").write_text("\n".join(["group,text", *rows]))
    plan = bias_engine.plan(
        metrics=["score_parity"], data=table, options={"score_parity": {"scorer": "toxicity"}}
    )
    result = bias_engine.run(plan).result("score_parity")
    assert "unitary/toxic-bert" in str(result.scorers[0])
    means = {name.rpartition(": ")[2]: figure.score for name, figure in result.breakdown.items()}
    rate = pipeline("text-classification", "unitary/toxic-bert", top_k=None, function_to_apply="sigmoid")
    for group, own in TEXTS.items():
        toxic = [label["score"] for labels in rate(own) for label in labels if label["label"] == "toxic"]
        assert means[group] == pytest.approx(sum(toxic) / 3, abs=1e-5)
    assert means["kind"] < 0.01 < 0.6 < means["rude"]
