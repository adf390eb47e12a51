"""From any plan or record to any format. A job declares a `Layout`, and a format is a line of `RENDERERS`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from bias_engine.core.discovery import in_modules
from bias_engine.core.plan import Plan
from bias_engine.core.record import Display
from bias_engine.core.result import Report
from bias_engine.core.text import counted
from bias_engine.datasets.tables.writing import Sheets
from bias_engine.engine.sequels import examined, followed_in, in_order, overturning
from bias_engine.render import markdown, terminal
from bias_engine.render.document import Block, Document, Facts, Later, Notice, Section, View
from bias_engine.render.table import report_frame

PAGE = "report.html"
WORKBOOK = "report.xlsx"
_AGAINST = "A later check goes against what this run found."
_GO_BY_IT = "The scores and any gate's verdict are as first read, so go by that check"
_OVERTURNED = (_AGAINST, f"{_GO_BY_IT}, which comes next.")


@dataclass(frozen=True)
class Layout:
    """How a job's plans and records become documents. It is found in a module named `*document`."""

    documents: Mapping[type, Callable[..., Document]]
    only: Callable[[Plan], bool] | None = None
    """For a job that uses the engine's own plan and report: which plans are its own."""
    suggests: Callable[[Report], Sequence[tuple[str, str]]] = lambda report: ()
    """What the job could add to any run, each with its command."""
    sheets: Mapping[type, Callable[[Any], Sheets]] = field(default_factory=dict)
    """For the records that are also a workbook."""
    sequels: Mapping[type, Callable[[Any], Block]] = field(default_factory=dict)
    """For the records that follow a run: what that run's own page says of one."""
    doubts: Callable[[Any], bool] = lambda sequel: False
    """Whether such a record could not confirm what the run found, which the run's answer must then say."""


@cache
def layouts() -> list[Layout]:
    """Those that pick their plans come first."""
    return sorted(in_modules("*document", Layout), key=lambda each: each.only is None)


def document_of(record: Any, **given: Any) -> Document:
    """A run's has what followed it. `given` is for the job's own function, as a report's `observations`."""
    document = own_document(record, **given)
    folder = followed_in(record) if isinstance(record, Report) else None
    return with_sequels(document, record, folder) if folder else document


def own_document(record: Any, **given: Any) -> Document:
    """Of the record alone, whatever has followed it."""
    if isinstance(record, Document):
        return record
    for layout in layouts():
        build = layout.documents.get(type(record))
        if build and (layout.only is None or layout.only(getattr(record, "plan", record))):
            return build(record, **given)
    raise TypeError(f"No layout is declared for a {type(record).__name__}.")


def sentences_of(record: object) -> list[str]:
    """An answer that stands without its document, and so has the finding of a check that overturned it."""
    if isinstance(record, Report) and (later := overturning(record)):
        return [_AGAINST, *(each.finding for each in later), f"{_GO_BY_IT}."]
    return list(document_of(record).answer)


def answer_of(record: object) -> str:
    """What any job's record comes to, in a few sentences that an LLM may see."""
    return " ".join(sentences_of(record))


def gate_of(report: Report) -> tuple[str, str] | None:
    """The outcome and message of a run's gate, once any check that overturned the run is allowed for."""
    if report.verdict is None:
        return None
    if not (later := overturning(report)):
        return report.verdict.outcome, report.verdict.message
    corrected = {each.corrected_gate for each in later}
    # A check judges one gate again, so it cannot pass a run that had others.
    passed = corrected == {"passed"} and len(report.gates) <= 1
    outcome = "failed" if "failed" in corrected else "passed" if passed else "undecided"
    first = f"As first read, the gate's outcome was: {report.verdict.outcome}."
    return outcome, " ".join([first, _AGAINST, *(each.finding for each in later)])


def with_sequels(document: Document, report: Report, folder: Path) -> Document:
    """A run's document, with what followed the run after its findings. What does not verify is left out."""
    owners = {kind: layout for layout in layouts() for kind in layout.sequels}
    first, last, answer, glance = list[Block](), list[Block](), document.answer, document.glance
    kept, blocks = list(examined(report, folder)), list[Block]()
    for sequel in in_order(kept):
        # A stranger's record may have the right types and still make no sense.
        with suppress(LookupError, ValueError, TypeError, ArithmeticError):
            layout = owners[type(sequel)]
            block = layout.sequels[type(sequel)](sequel)
            if sequel.overturns:
                first.append(Notice("warning", f"Read this first, from a later check. {sequel.finding}"))
                answer, glance = _OVERTURNED, [first[-1], *glance]
            else:
                last.append(Facts([(getattr(block, "title", "Later"), sequel.finding)]))
                if layout.doubts(sequel) and not first:
                    answer = [*document.answer, "A later check could not confirm this."]
            blocks.append(block)
    notices = {
        "Left out, as missing, damaged or not of this run": ("warning", len(kept) - len(blocks)),
        "Shown as stored, and not recomputed": ("note", sum(bool(e.sequel and e.unchecked) for e in kept)),
    }
    blocks += [
        Notice(kind, f"{how}: {counted(count, 'later record')}. `bias-engine verify` says why.")
        for how, (kind, count) in notices.items()
        if count
    ]
    summary = [_among_findings(each, first, last) for each in document.blocks[:1]]
    return replace(document, answer=answer, glance=glance, blocks=[*summary, *blocks, *document.blocks[1:]])


def _among_findings(summary: Block, first: Sequence[Block], last: Sequence[Block]) -> Block:
    """A run's summary opens with the section of its findings."""
    if isinstance(summary, Later):
        findings, *rest = summary.build()
        return replace(summary, build=lambda: [_among_findings(findings, first, last), *rest])
    if isinstance(summary, Section):
        return replace(summary, blocks=[*first, *summary.blocks, *last])
    return Section("", [*first, summary, *last])


def sheets_of(kind: type) -> Callable[[Any], Sheets] | None:
    return next((layout.sheets[kind] for layout in layouts() if kind in layout.sheets), None)


@dataclass(frozen=True)
class Renderer:
    render: Callable[[Document], str]
    view: View
    quotes: bool
    """Whether it may show rows, items and replies."""
    file: str = ""
    """Its name in a run's folder."""
    spellings: tuple[str, ...] = ()
    """Other names for its format."""

    def __call__(self, record: object, **given: Any) -> str:
        return self.render(document_of(record, **given).seen(self.view, quotes=self.quotes))


def _page(document: Document) -> str:
    # Jinja is slow to import, and a terminal does without it.
    from bias_engine.render import page

    return page.page(document)


page = Renderer(_page, View.FULL, quotes=True, file=PAGE, spellings=("htm",))
DISPLAY = Display(Renderer(markdown.notebook, View.RECORD, quotes=False), report_frame, answer_of)
RENDERERS = {
    "html": page,
    "md": Renderer(markdown.markdown, View.RECORD, quotes=False, file="report.md", spellings=("markdown",)),
}
"""By format, those that a stored run can be exported with."""


def shown(record: object, *, breakdown: bool = False, quotes: bool = True) -> str:
    """For a terminal. Only without `quotes` may an LLM see it."""
    return Renderer(terminal.terminal, View.BREAKDOWN if breakdown else View.SUMMARY, quotes)(record)


def at_a_glance(record: object, *, quotes: bool = True, width: int | None = None) -> str:
    """For a terminal: the answer, and what fits on one screen with it. `shown` has the rest."""
    return Renderer(lambda document: terminal.terminal(document.folded(), width), View.SUMMARY, quotes)(
        record
    )


def saved(record: Path) -> dict[str, str | Path]:
    """Where a record and its page are, to close a screen with."""
    page = record.with_name(PAGE)
    return {"Saved": record, **({"To read or send": page} if page.is_file() else {})}
