"""From stored records to the bytes of a paper's file."""

from collections.abc import Sequence
from pathlib import Path

from bias_engine.core.comparison import Comparison
from bias_engine.core.discovery import in_modules
from bias_engine.core.errors import InputError
from bias_engine.core.result import Report
from bias_engine.engine.store import RUN, load_report, study_of
from bias_engine.render.citations import references
from bias_engine.render.document import Document, Notice, Section, walk
from bias_engine.render.formats import with_sequels
from bias_engine.render.paper.comparisons import comparison_manuscript
from bias_engine.render.paper.content import Manuscript, Manuscripts
from bias_engine.render.paper.latex import latex
from bias_engine.render.paper.methods import plain
from bias_engine.render.paper.runs import run_manuscript


def _overturned(report: Report, run: str | Path) -> list[str]:
    """What the run's page tells its reader first, from checks that came later."""
    findings = with_sequels(Document(blocks=[Section("", [])]), report, RUN.folder(run)).blocks[:1]
    return [each.text for each in walk(findings) if isinstance(each, Notice)]


def manuscript_of(run: str | Path) -> Manuscript:
    if (study := study_of(run)) is None:
        report = load_report(run)
        return run_manuscript(report, _overturned(report, run))
    for each in in_modules("manuscript", Manuscripts):
        if build := each.builders.get(study.model):
            return build(study.read(run)[0])
    raise InputError(f"A {study.noun} has no tables, figures or citations for a paper. Export it as html.")


def manuscript_of_several(comparison: Comparison, runs: Sequence[str | Path]) -> Manuscript:
    reports = [load_report(run) for run in runs]
    overturned = [
        f"For {compared.label}: {line}"
        for compared, report, run in zip(comparison.runs, reports, runs, strict=True)
        for line in _overturned(report, run)
    ]
    return comparison_manuscript(comparison, reports, overturned)


def written(manuscript: Manuscript, format: str) -> bytes:
    if format in ("pdf", "svg"):
        from bias_engine.render.paper.figures import drawn  # matplotlib is slow to import

        return drawn(manuscript, format)
    if format == "bibtex":
        return references([], manuscript.papers).encode()
    return (latex(manuscript) if format == "tex" else plain(manuscript.methods)).encode()
