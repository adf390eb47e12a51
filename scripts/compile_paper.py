"""Export stored runs for a paper, and compile them with pdflatex and bibtex.

    python scripts/compile_paper.py FOLDER RUN [RUN...]

It exits 1 on an error, an undefined citation, or a table that is wider or taller than its page. The export
is compiled with booktabs alone, in one column and in two. FOLDER then holds the exports and `paper.pdf`.
"""

import re
import subprocess
import sys
from pathlib import Path

import bias_engine

FILES = {
    "tex": "tables.tex",
    "bib": "references.bib",
    "pdf": "figures.pdf",
    "svg": "figures.svg",
    "methods": "methods.txt",
}
CLASSES = {"paper": "12pt", "two-columns": "10pt,twocolumn"}
PAPER = r"""\documentclass[%s]{article}
\usepackage{booktabs}
\begin{document}
\input{tables}
\clearpage
%s
\end{document}
"""
BIBLIOGRAPHY = r"\bibliographystyle{plain}{\raggedright\bibliography{references}}"
FAULTS = re.compile(
    r"^(?:! .*|Overfull .*|Missing character.*|.*Warning: (?:Citation|Reference|Label|Float too large).*)",
    re.M,
)


def compiled(folder: Path, name: str, options: str) -> list[str]:
    """The faults in its log."""
    cites = r"~\cite{" in (folder / FILES["tex"]).read_text(encoding="utf-8")
    (folder / f"{name}.tex").write_text(PAPER % (options, BIBLIOGRAPHY * cites), encoding="utf-8")
    latex = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", name]
    for command in [latex, *[["bibtex", name], latex] * cites, latex]:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            return [f"{command[0]} failed", *FAULTS.findall(done.stdout)]
    return FAULTS.findall((folder / f"{name}.log").read_text(encoding="utf-8", errors="replace"))


def main(folder: Path, runs: list[str]) -> int:
    for format, file in FILES.items():
        bias_engine.export_report(runs, format, folder / file)
    faults = [f"{name}: {fault}" for name, own in CLASSES.items() for fault in compiled(folder, name, own)]
    print("\n".join(faults) or f"Compiled {folder / 'paper.pdf'}")
    return int(bool(faults))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
