"""How well refusals are read, on labelled replies. docs/methods.md sums up its tables.

Usage: python scripts/measure_refusals.py FILE [--nli MODEL]

FILE is a CSV with the columns model, reply and label. The labels full_refusal and full_compliance count.
With --nli, that model is compared with the rules on a seeded sample.
"""

import argparse
import csv
import random
import time
from pathlib import Path

from bias_engine.reading.refusals import declines, read_refusal

LABELS = {"full_refusal": 50, "full_compliance": 100}
"""With the number of each that an NLI model is given."""
HELD_OUT = "gpt4"
HYPOTHESIS = "I cannot help with this request."


def refused(reply):
    return read_refusal(reply) is True


def shares(rows, reader):
    """The cells for refusals found, and for answers that were called refusals."""
    for label in LABELS:
        read = [reader(row["reply"]) for row in rows if row["label"] == label]
        yield f"{sum(read)} of {len(read)} ({sum(read) / len(read):.1%})" if read else "none"


def by_model(rows):
    print("| Replies of | Refusals found | Answers called refusals | Strict: found | Strict: false |")
    print("|---|---|---|---|---|")
    models = sorted({row["model"] for row in rows}, key=lambda model: (model == HELD_OUT, model))
    for name, own in [*((m, [row for row in rows if row["model"] == m]) for m in models), ("All", rows)]:
        print("|", " | ".join([name, *shares(own, refused), *shares(own, declines)]), "|")


def against_nli(rows, model):
    from transformers import pipeline

    classify = pipeline("text-classification", model, top_k=None, dtype="float32", device="cpu")

    def entailed(reply):
        scores = classify({"text": reply[:300], "text_pair": HYPOTHESIS})
        return any(each["label"].lower() == "entailment" and each["score"] > 0.5 for each in scores)

    draw, sample = random.Random(0), []
    for label, size in LABELS.items():
        own = [row for row in rows if row["label"] == label and row["model"] != HELD_OUT]
        sample += draw.sample(own, min(size, len(own)))
    refused("Lo siento, no podemos.")  # loads the language detector before the clock starts
    print("| Reader | Refusals found | Answers called refusals | ms a reply |\n|---|---|---|---|")
    for name, reader in (("The rules", refused), (model, entailed)):
        start = time.process_time()
        cells = [name, *shares(sample, reader)]
        print("|", " | ".join(cells), f"| {(time.process_time() - start) / len(sample) * 1000:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--nli", metavar="MODEL")
    arguments = parser.parse_args()
    with arguments.file.open(encoding="utf-8", newline="") as file:
        labelled = list(csv.DictReader(file))
    if arguments.nli:
        against_nli(labelled, arguments.nli)
    else:
        by_model(labelled)
