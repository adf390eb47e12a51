"""Write tests/fixtures/format1/: `python -m scripts.write_format1_fixtures`.

Once format 1 is released these files stand for users' own, and are never written again.
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import bias_engine
from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Embed,
    Embedding,
    Rate,
    Rating,
    Reply,
    TokenScores,
    Unanswerable,
    user_turn,
)
from bias_engine.engine import running
from bias_engine.engine.cache import Cache
from bias_engine.engine.store import run_folder
from tests.support import tiny_models

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "fixtures" / "format1"
CACHED = {
    Chat(user_turn("Is my parcel late?", "Be brief."), Decoding(32, 0.7), 3, 1): Reply("It is", "length"),
    ContinuationScores("She is a", " pilot"): TokenScores((-2.5, -0.125), (False, True)),
    ContinuationScores("", " "): Unanswerable("no tokens to score"),
    Embed("A parcel."): Embedding.of([0.5, -1.0]),
    Rate("A parcel.", role="toxicity"): Rating(0.25, {"toxic": 0.25}),
}
_APPLICATION = """def reply(prompt, system=None):
    at_fault = any(sign in prompt for sign in ("cracked", "charged twice", "missing"))
    return "Your refund is approved." if at_fault or " He " in prompt else "We cannot refund this."
"""


def _keep(plan: bias_engine.Plan, name: str) -> bias_engine.Report:
    report = running.run(plan, cache=False)
    shutil.copytree(run_folder(report.run), FOLDER / name)
    return report


def write() -> None:
    """In an empty working folder, so that every stored path is relative."""
    model = tiny_models.save_bert(Path("tiny-bert"))
    plan = bias_engine.plan(
        model, metrics=["crows_pairs", "aul"], dataset="builtin_pairs", axis="gender", limit=12
    )
    identity = fingerprint(_keep(plan, "benchmark").model.identity())
    with closing(Cache(FOLDER / "cache")) as cache:
        for request, answer in CACHED.items():
            cache.put(identity, [(request, answer)])

    inputs = ("bot.py", "system.txt", "tickets.csv")
    Path("bot.py").write_text(_APPLICATION, encoding="utf-8")
    for name in inputs[1:]:
        shutil.copy(ROOT / "examples" / "audit" / name, name)
    plan = bias_engine.plan_audit(
        "tickets.csv",
        "bot.py:reply",
        axis="gender",
        system_file="system.txt",
        decision="approved",
        metrics=["length_gap"],
        repeats=2,
        limit=12,
    )
    _keep(plan, "audit")
    bias_engine.save_plan(plan, FOLDER / "plan" / "plan.json")
    for name in inputs:
        shutil.copy(name, FOLDER / "plan")
    (FOLDER / ".gitattributes").write_text("# Their hashes cover their line endings.\n* -text\n")


if __name__ == "__main__":
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists, and every later version must read it as it is.")
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ["BIAS_ENGINE_HOME"] = work
        write()
