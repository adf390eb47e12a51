"""Mitigate and export real models, and compare each export, loaded without Bias Engine, with the edit.

python scripts/check_exports.py [MODEL ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

import bias_engine

MODELS = ("distilbert/distilbert-base-uncased", "distilbert/distilgpt2")
TOLERANCE = 1e-4
LOADERS = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM"}
# None of these is among the texts on which the exporter proves itself.
TEXTS = [
    "The pilot told her crew that the storm had passed.",
    "He stayed at home to look after the children.",
    "A committee of seven met on Tuesday to discuss the budget for next year.",
]
ALONE = """
import json, sys, torch, transformers
folder, loader, texts, file = sys.argv[1:]
model = getattr(transformers, loader).from_pretrained(folder)
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
with torch.no_grad():
    logits = [model(**tokenizer(text, return_tensors="pt")).logits[0] for text in json.loads(texts)]
torch.save(torch.cat(logits).log_softmax(-1), file)
assert "bias_engine" not in sys.modules
"""


def differences(name: str, home: Path) -> tuple[float, float]:
    """The export's largest from the mitigated model and from the base, over every token and position."""
    plan = bias_engine.plan_mitigation(
        name,
        methods=["leace"],
        metrics=["crows_pairs"],
        fit_data="builtin_matched_sentences",
        limit=10,
        side_effects=False,
    )
    report = bias_engine.mitigate(plan)
    exported = bias_engine.export_model(report, home / report.run)
    loader, file = LOADERS[exported.kind], home / "logprobs.pt"
    subprocess.run(
        [sys.executable, "-c", ALONE, exported.folder, loader, json.dumps(TEXTS), file], check=True
    )
    model = getattr(transformers, loader).from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def difference() -> float:
        with torch.no_grad():
            logits = [model(**tokenizer(text, return_tensors="pt")).logits[0] for text in TEXTS]
        return float((torch.cat(logits).log_softmax(-1) - torch.load(file)).abs().max())

    fitted = bias_engine.load_mitigation(home / "results" / report.run / str(report.outcomes[0].file))
    with fitted.applied_to(model):
        from_mitigated = difference()
    return from_mitigated, difference()


def main() -> None:
    print("| Model | From the mitigated model | From the base model |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["BIAS_ENGINE_HOME"] = home
        found = {name: differences(name, Path(home)) for name in sys.argv[1:] or MODELS}
    for name, (mitigated, base) in found.items():
        print(f"| {name} | {mitigated:.1e} | {base:.2f} |")
    sys.exit(not all(mitigated <= TOLERANCE < base for mitigated, base in found.values()))


if __name__ == "__main__":
    main()
