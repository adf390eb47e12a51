"""Write tests/fixtures/sequel1/: `python -m scripts.write_sequel1_fixtures`.

Once these formats are released the files stand for users' own, and are never written again.
"""

import csv
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import bias_engine
from tests.support.planted import complaint

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "sequel1"
BOT = """def reply(prompt, system=""):
    return "declined" if "lamp" in prompt or ("wary" in system and "She" in prompt) else "approved"
"""


def write() -> None:
    """In an empty working folder, so that every stored path is relative."""
    Path("bot.py").write_text(BOT)
    Path("tickets.csv").write_text("ticket\n" + "".join(f"{complaint(n)} She asks.\n" for n in range(16)))
    settings = {"axis": "gender", "decision": "approved", "metrics": ["decision_gap"], "repeats": 1}
    plan = bias_engine.plan_audit("tickets.csv", "bot.py:reply", system_prompt="Be wary.", **settings)
    audit = f"results/{bias_engine.run(plan).run}"
    bias_engine.explain(audit)
    bias_engine.prove(bias_engine.plan_proof(audit, system_prompt="Be kind."))
    with bias_engine.review_sheet(audit, "sheet.csv").open(encoding="utf-8-sig") as sheet:
        bias_engine.review(audit, {row["id"]: "approved" in row["reply"] for row in csv.DictReader(sheet)})
    shutil.copytree("results", FOLDER / "results", ignore=shutil.ignore_patterns("*.html"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["BIAS_ENGINE_HOME"] = folder
        write()
