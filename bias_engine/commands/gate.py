"""A gate's option and exit codes, for the commands that take --fail-above."""

from typing import Annotated, Literal

import typer

from bias_engine.commands.output import CHECK_FAILED, METRIC_FAILED, UNDECIDED
from bias_engine.core.gate import Undecided, Verdict

IfUndecided = Annotated[
    Literal["fail", "pass"],
    typer.Option("--undecided", help="With --fail-above: exit 4 or exit 0 when the evidence is too little."),
]

_CODES = {"failed": CHECK_FAILED, "undecided": UNDECIDED, "unmeasured": METRIC_FAILED}


def exit_unless_let_through(verdict: Verdict, undecided: Undecided) -> None:
    if not verdict.lets_through(undecided):
        raise typer.Exit(_CODES[verdict.outcome])
