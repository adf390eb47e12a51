"""Write tests/fixtures/mitigation1/: `python -m scripts.write_mitigation1_fixtures`.

Once these formats are released the files stand for users' own, and are never written again.
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import bias_engine
from tests.support import tiny_models

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "fixtures" / "mitigation1"


def write() -> None:
    """In an empty working folder, so that every stored path is relative."""
    model = tiny_models.save_bert(Path("tiny-bert"))
    things = ("parcel", "ladder", "ticket", "lamp", "map", "kettle", "coat", "letter", "bicycle", "clock")
    verbs = ("found", "sold", "mended", "lost", "carried", "borrowed")
    texts = [f"She {verb} the {thing}." for thing in things for verb in verbs]
    Path("fit.csv").write_text("\n".join(["text", *texts, ""]))
    plan = bias_engine.plan_mitigation(
        model,
        methods=["subspace_projection"],
        metrics=["crows_pairs"],
        dataset="builtin_pairs",
        limit=12,
        fit_data="fit.csv",
        side_effects=False,
    )
    with mock.patch("bias_engine.mitigation.running.results_folder", lambda: Path("results")):
        bias_engine.mitigate(plan, cache=False)
    for name in ("results", model):
        shutil.copytree(name, FOLDER / name, ignore=shutil.ignore_patterns("*.html"))

    # The labels part between 0.2 and 0.4 in one group, and between 0.6 and 0.8 in the other.
    bias_engine.mitigators.fit_thresholds(
        [0.1, 0.2, 0.4, 0.5] * 10 + [0.5, 0.6, 0.8, 0.9] * 10,
        labels=[0, 0, 1, 1] * 20,
        groups=["north"] * 40 + ["south"] * 40,
    ).save(FOLDER / "thresholds.safetensors")
    (FOLDER / ".gitattributes").write_text("# Their hashes cover their line endings.\n* -text\n")


if __name__ == "__main__":
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists, and every later version must read it as it is.")
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ["BIAS_ENGINE_HOME"] = work
        write()
