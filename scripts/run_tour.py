"""Run docs/tour.ipynb with its real models, and compile its LaTeX: `python scripts/run_tour.py [FOLDER]`.

It needs pdflatex and bibtex. FOLDER keeps the compiled paper.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    names: dict = {}
    for cell in json.loads((ROOT / "docs" / "tour.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), f"cell {cell['id']}", "exec"), names)
    folder = Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
    compiling = [sys.executable, ROOT / "scripts" / "compile_paper.py"]
    return max(
        subprocess.run([*compiling, folder / name, *(each.run for each in names[name].reports)]).returncode
        for name in ("both", "training")
    )


if __name__ == "__main__":
    sys.exit(main())
