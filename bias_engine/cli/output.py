"""What every command shares: its exit codes, and standard output kept for the result alone."""

import errno
import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn, TextIO

import typer

from bias_engine.core.errors import BiasEngineError, Interrupted
from bias_engine.core.text import printable

CHECK_FAILED, BAD_INPUT, METRIC_FAILED, UNDECIDED, INTERRUPTED = 1, 2, 3, 4, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def tell(message: str) -> None:
    """Say something that is not the command's result."""
    with _writing(sys.stderr, "Standard error"):
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _writing(stream: TextIO, name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as after `| head`, which typer ends quietly
        raise
    except OSError as error:
        # Or Python tries what is buffered again as it exits, and changes the exit code.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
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


def _plain_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"Warning: {printable(str(message))}\n"


@contextmanager
def command(as_json: bool) -> Iterator[Output]:
    """Turn a user's mistake into one message, and send whatever libraries print to standard error."""
    output = Output(as_json, sys.stdout)
    usual, warnings.formatwarning = warnings.formatwarning, _plain_warning
    try:
        with redirect_stdout(sys.stderr):
            yield output
    except KeyboardInterrupt as error:
        _end(output, str(error) if isinstance(error, Interrupted) else "Stopped.", INTERRUPTED)
    except BiasEngineError as error:
        _end(output, str(error), BAD_INPUT)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _end(output, f"{error.filename or 'A file'} could not be written: {error.strerror}.", BAD_INPUT)
    finally:
        warnings.formatwarning = usual


def _end(output: Output, message: str, code: int) -> NoReturn:
    with suppress(BiasEngineError):
        tell(message)
    if output.as_json:
        with suppress(BiasEngineError):
            output.result({"error": message}, message)
    raise typer.Exit(code) from None
