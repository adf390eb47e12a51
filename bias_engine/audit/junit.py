"""An audit as JUnit XML, for a CI system. A case fails only for what makes the command fail."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import typer

from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import BiasEngineError, InputError, crash_text
from bias_engine.core.gate import Undecided, Verdict
from bias_engine.core.result import Report, Result
from bias_engine.core.text import printable
from bias_engine.render.findings import Reading, finding, reading

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    message: str
    mark: Literal["failure", "error", "skipped", None] = None
    type: str = ""


def gate_cases(verdicts: Mapping[str, Verdict], undecided: Undecided) -> Iterator[Case]:
    for name, each in verdicts.items():
        fault: Literal["error", "failure"] = "error" if each.outcome == "unmeasured" else "failure"
        yield Case("gate", name, each.message, None if each.lets_through(undecided) else fault, each.outcome)


def result_cases(report: Report) -> list[Case]:
    return [_result_case(result, report) for result in report.results]


def _result_case(result: Result, report: Report) -> Case:
    """Only a result that is shown to be within its margin passes. One with no such proof is skipped."""
    read, message = reading(result), finding(result, report)
    if result.status in ("failed", "blocked"):
        return Case("result", result.metric, message, "error", result.status)
    mark: Literal["skipped", None] = None if read is Reading.WITHIN_MARGIN else "skipped"
    return Case("result", result.metric, f"{read}. {message}", mark)


def run_error(message: str) -> Case:
    return Case("run", "audit", message, "error", "unfinished")


class JUnit:
    """With no file, it writes nothing."""

    def __init__(self, file: str | None) -> None:
        self._file, self._finished = file, False

    @contextmanager
    def kept(self) -> Iterator[None]:
        """The file says from the start that the run did not finish, so a killed one leaves no older pass."""
        self._refuse_other_file()
        self._write([run_error("The audit did not finish.")])
        try:
            yield
        except BaseException as error:
            if not (self._finished and isinstance(error, typer.Exit)):
                known = isinstance(error, BiasEngineError | KeyboardInterrupt)
                with suppress(InputError):  # the first error is the one to tell
                    self._write([run_error((str(error) or "Stopped.") if known else crash_text(error))])
            raise

    def finish(self, cases: Sequence[Case], report: Report | None = None) -> None:
        self._write(cases, report)
        self._finished = True

    def _refuse_other_file(self) -> None:
        with suppress(OSError):  # writing will name the cause
            if self._file is not None and (path := Path(self._file).expanduser()).exists():
                start = path.read_bytes()[:1_000] if path.is_file() else b"no file"
                if start.strip() and b"<testsuite" not in start:
                    raise InputError(f"{self._file} exists and is no JUnit file. Choose another name.")

    def _write(self, cases: Sequence[Case], report: Report | None = None) -> None:
        if self._file is None:
            return
        try:
            write_atomically(Path(self._file).expanduser(), _xml(cases, report))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not a valid path"
            raise InputError(f"{self._file} could not be written: {cause}.") from None


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), printable(text))


def _xml(cases: Sequence[Case], report: Report | None) -> bytes:
    marks = Counter(case.mark for case in cases)
    totals = {"tests": len(cases), "failures": marks["failure"], "errors": marks["error"]}
    shared = {name: str(count) for name, count in totals.items()}
    shared |= {"name": "bias-engine audit", "time": f"{report.seconds if report else 0:.3f}"}
    root = ElementTree.Element("testsuites", shared)
    suite = ElementTree.SubElement(root, "testsuite", shared, skipped=str(marks["skipped"]))
    if report:
        ElementTree.SubElement(
            ElementTree.SubElement(suite, "properties"), "property", name="run", value=report.run
        )
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=f"audit.{case.kind}", name=_text(case.name)
        )
        if case.mark:
            about = {"message": _text(case.message)} | ({"type": case.type} if case.type else {})
            ElementTree.SubElement(element, case.mark, about).text = _text(case.message)
        else:
            ElementTree.SubElement(element, "system-out").text = _text(case.message)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"
