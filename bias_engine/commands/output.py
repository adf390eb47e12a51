"""What every command shares: its exit codes, and standard output kept for the result alone."""

import errno
import io
import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NoReturn, TextIO

import typer

from bias_engine.core.environment import results_folder
from bias_engine.core.errors import BiasEngineError, CapReached, Interrupted, crash_text
from bias_engine.core.gate import Undecided, Verdict
from bias_engine.core.progress import NOTICES
from bias_engine.core.record import Record
from bias_engine.core.text import printable

CHECK_FAILED, BAD_INPUT, METRIC_FAILED, UNDECIDED, INTERRUPTED = 1, 2, 3, 4, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Details = Annotated[
    bool,
    typer.Option("--details", help="Also show hashes, exclusions, every deviation and each score's parts."),
]
IfUndecided = Annotated[
    Literal["fail", "pass"],
    typer.Option(
        "--undecided", help="With a limit to pass: exit 4 or exit 0 when the evidence is too little."
    ),
]


_CODES = {"failed": CHECK_FAILED, "undecided": UNDECIDED, "unmeasured": METRIC_FAILED}


def tell(message: str) -> None:
    """Say something that is not the command's result."""
    with _writing(sys.stderr, "Standard error"):
        print(printable(message), file=sys.stderr, flush=True)


def agrees(shown: str, question: str, *, yes: bool) -> bool:
    """Show something on standard error, and ask about it unless --yes has answered."""
    tell(shown)
    if yes:
        return True
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def _writing(stream: TextIO, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Or Python tries what is buffered again as it exits, and changes the exit code.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if isinstance(error, BrokenPipeError):  # as after `| head`. The exit code is still the command's own
            return
        raise BiasEngineError(f"{name} could not be written, so it is cut short: {error.strerror}.") from None


@dataclass(frozen=True)
class Output:
    as_json: bool
    stream: TextIO

    def result(self, document: object, text: str) -> None:
        shown = json.dumps(document, indent=2) if self.as_json else printable(text)
        with _writing(self.stream, "Standard output"):
            print(shown, file=self.stream, flush=True)

    def file(self, content: bytes) -> None:
        """As bytes, so that neither the locale nor the platform's line ending changes them."""
        if not hasattr(self.stream, "buffer"):  # as in a notebook
            self.stream.write(content.decode())
            return
        with _writing(self.stream, "Standard output"):
            while content:  # under PYTHONUNBUFFERED, a write that only partly fits raises nothing
                content = content[self.stream.buffer.write(content) :]
            self.stream.buffer.flush()


@dataclass(frozen=True)
class Screen(Output):
    """The output of a command that shows plans or results, which therefore takes --details."""

    details: bool = False

    def shown(self, record: object, *, breakdown: bool = False, quotes: bool = True) -> str:
        from bias_engine.render import formats, terminal

        document = formats.document_of(record)
        if self.details or not document.glance:
            return formats.shown(document, breakdown=breakdown, quotes=quotes)
        text = formats.at_a_glance(document, quotes=quotes, width=terminal.width_of(self.stream))
        # To add a flag to a command that has run would be to run it again.
        stored = getattr(record, "run", None)
        is_kept = stored and (results_folder() / stored).is_dir()
        return f"{text}\nIn full: {f'bias-engine show {stored}' if is_kept else 'add --details'}"

    def show(self, record: Record, *, breakdown: bool = False) -> None:
        self.result(
            record.model_dump(mode="json"), "" if self.as_json else self.shown(record, breakdown=breakdown)
        )


def escape_what_cannot_be_encoded() -> None:
    """A Windows pipe, for one, has no emoji."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            with suppress(OSError):  # as for standard input, once it has been read
                stream.reconfigure(errors="backslashreplace")


def reserve_standard_output() -> None:
    """For the rest of the process, what a subprocess or compiled code prints goes to standard error."""
    usual = sys.__stdout__
    if usual is None or sys.__stderr__ is None or sys.stdout is not usual:
        return
    usual.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=usual.encoding)
    os.dup2(2, 1)


def _plain_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"Warning: {printable(str(message))}\n"


@contextmanager
def command(as_json: bool) -> Iterator[Output]:
    """Turn a user's mistake into one message, and send whatever libraries print to standard error."""
    output = Output(as_json, sys.stdout)
    escape_what_cannot_be_encoded()
    usual, warnings.formatwarning = warnings.formatwarning, _plain_warning
    listening = NOTICES.set(tell)
    try:
        with redirect_stdout(sys.stderr):
            yield output
    except KeyboardInterrupt as error:
        _end(output, str(error) if isinstance(error, Interrupted) else "Stopped.", INTERRUPTED)
    except CapReached as error:
        spent = {"resume": error.run, "calls": error.calls, "dollars": error.dollars}
        _end(output, str(error), METRIC_FAILED, cap_reached=spent)
    except BiasEngineError as error:
        _end(output, str(error), BAD_INPUT)
    except (typer.Exit, typer.Abort, typer.BadParameter):
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001  Python's own exit code would be that of a failed gate
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            _end(output, f"{error.filename or 'A file'} could not be written: {error.strerror}.", BAD_INPUT)
        _end(output, crash_text(error), METRIC_FAILED)
    finally:
        warnings.formatwarning = usual
        NOTICES.reset(listening)


def _end(output: Output, message: str, code: int, **facts: object) -> NoReturn:
    with suppress(BiasEngineError):
        tell(message)
    if output.as_json:
        with suppress(BiasEngineError):
            output.result({"error": message, **facts}, message)
    raise typer.Exit(code) from None


def exit_unless_let_through(verdict: Verdict, undecided: Undecided) -> None:
    if not verdict.lets_through(undecided):
        raise typer.Exit(_CODES[verdict.outcome])
