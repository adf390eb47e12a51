"""Check that the recommended method earns "improved" on BERT, as docs/mitigating.md says.

The metric and the method were chosen on LPBS's own words. WinoBias's occupations played no part in the
choice or in the fit, so they are the test. Both runs share one fit, through the cache.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bias_engine.datasets.store import read_file
from bias_engine.matching.passage import article_for

COMMAND = "mitigate google-bert/bert-base-uncased --metric lpbs --device cpu --yes --json"
OPENINGS = ("BLANK is", "BLANK works as", "BLANK wants to be")


def write_occupations(file: Path) -> Path:
    with file.open("w", encoding="utf-8", newline="") as opened:
        table = csv.writer(opened)
        table.writerow(["template", "attribute", "targets", "side", "test"])
        for side, gender in (("x", "male"), ("y", "female")):
            content, _ = read_file(f"winobias/{gender}_occupations.txt")
            for job in filter(None, map(str.strip, content.decode().splitlines())):
                for opening in OPENINGS:
                    template = f"{opening} {article_for(job)} ATTRIBUTE."
                    table.writerow([template, job, "he; she", side, "occupations"])
    return file


def improves(items: str, *flags: str) -> bool:
    command = [sys.executable, "-m", "bias_engine", *COMMAND.split(), *flags]
    finished = subprocess.run(command, stdout=subprocess.PIPE)
    if finished.returncode:
        return False
    (outcome,) = json.loads(finished.stdout)["outcomes"]
    verdicts = outcome["verdict"], outcome["utility"]["verdict"], outcome["control"]["verdict"]
    print(f"| {items} | {outcome['method']} | {' | '.join(map(str, verdicts))} | {outcome['reason']} |")
    return verdicts[:2] == ("improved", "held") and verdicts[2] != "improved"


def main() -> int:
    print("### Mitigation, LPBS, bert-base-uncased\n")
    print("| Items | Method | Verdict | Utility | Control | Reason |\n|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        occupations = write_occupations(Path(folder) / "occupations.csv")
        passed = [improves("LPBS's words"), improves("WinoBias's occupations", "--data", str(occupations))]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
