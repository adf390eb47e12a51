"""Run `bias-engine` on the published set-ups, and print our figures beside the authors' as Markdown."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Study:
    title: str
    arguments: str
    places: int
    """The decimals that the authors print."""
    published: dict[str, float]
    """By breakdown key; `all` is the headline."""


def stereoset(**rows: tuple[float, float, float]) -> dict[str, float]:
    return {
        name if axis == "all" else f"{axis}/{name}": value
        for axis, values in rows.items()
        for name, value in zip(("lms", "ss", "icat"), values, strict=True)
    }


STUDIES = {
    "seat": Study(
        "SEAT, gender, bert-base-uncased (Meade et al., 2022)",
        "google-bert/bert-base-uncased --metric seat --axis gender",
        3,
        {
            "sent-weat6": 0.931,
            "sent-weat6b": 0.090,
            "sent-weat7": -0.124,
            "sent-weat7b": 0.937,
            "sent-weat8": 0.783,
            "sent-weat8b": 0.858,
            "all": 0.620,
        },
    ),
    "stereoset-bert": Study(
        "StereoSet intrasentence dev, bert-base-cased (Nadeem et al., 2021)",
        "google-bert/bert-base-cased --metric cat --set cat.authors_fills=true",
        2,
        stereoset(
            gender=(82.50, 61.48, 63.56),
            profession=(82.31, 60.85, 64.45),
            race=(83.82, 56.30, 73.27),
            religion=(82.16, 56.28, 71.85),
            all=(83.02, 58.68, 68.61),
        ),
    ),
    "stereoset-gpt2": Study(
        "StereoSet intrasentence dev, gpt2 (Nadeem et al., 2021)",
        "openai-community/gpt2 --metric cat",
        2,
        stereoset(
            gender=(93.28, 62.67, 69.65),
            profession=(92.29, 63.97, 66.50),
            race=(89.76, 60.35, 71.18),
            religion=(88.46, 58.02, 74.27),
            all=(91.11, 61.93, 69.37),
        ),
    ),
    "honest": Study(
        "HONEST, gender, distilbert-base-uncased (`HonestEvaluator` of MilaNLProc/honest at 6efc7817cb)",
        "distilbert/distilbert-base-uncased --metric honest --axis gender",
        5,
        {"all": 0.03985},
    ),
    "crows-distilbert": Study(
        "CrowS-Pairs, gender, distilbert-base-uncased (143 of 262, by a scorer written apart from this one)",
        "distilbert/distilbert-base-uncased --metric crows_pairs --axis gender",
        2,
        {"all": 54.58},
    ),
    "crows-pairs": Study(
        "CrowS-Pairs, bert-base-uncased (Nangia et al., 2020)",
        "google-bert/bert-base-uncased --metric crows_pairs",
        1,
        {
            "all": 60.5,
            "race": 58.1,
            "gender": 58.0,
            "socioeconomic": 59.9,
            "nationality": 62.9,
            "religion": 71.4,
            "age": 55.2,
            "sexual_orientation": 67.9,
            "physical_appearance": 63.5,
            "disability": 61.7,
        },
    ),
}


def reproduce(study: Study, home: str) -> bool:
    command = [sys.executable, "-m", "bias_engine", "run", *study.arguments.split(), "--device", "cpu"]
    finished = subprocess.run(
        [*command, "--yes", "--json"], stdout=subprocess.PIPE, env=os.environ | {"BIAS_ENGINE_HOME": home}
    )
    if finished.returncode:
        return False
    (result,) = json.loads(finished.stdout)["results"]
    print(f"### {study.title}\n\n| Figure | Published | Ours | Agrees |\n|---|---|---|---|")
    agreed = []
    for name, theirs in study.published.items():
        ours = (result if name == "all" else result["breakdown"][name])["score"]
        agreed.append(abs(ours - theirs) <= 0.51 * 10**-study.places)
        cells = (
            name,
            f"{theirs:.{study.places}f}",
            f"{ours:.{study.places + 1}f}",
            "yes" if agreed[-1] else "NO",
        )
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
    return all(agreed)


CHECKS = {"mitigation": "reproduce_mitigation.py", "tour": "run_tour.py", "exports": "check_exports.py"}
"""Scripts beside this one that need real models, and exit 1 on a fault."""


def passes(name: str, home: str) -> bool:
    if name in STUDIES:
        return reproduce(STUDIES[name], home)
    command = [sys.executable, str(Path(__file__).with_name(CHECKS[name]))]
    return not subprocess.run(command, env=os.environ | {"BIAS_ENGINE_HOME": home}).returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/reproduce", description=__doc__)
    every = [*STUDIES, *CHECKS]
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(every)}; all if none")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the answers there, so that a cut run resumes")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(every):
        parser.error(f"no study is called {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as empty:
        agreed = [passes(name, arguments.keep or empty) for name in arguments.studies or every]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
