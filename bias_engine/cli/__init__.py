"""The `bias-engine` command. Commands import the engine inside their bodies, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from functools import partial

import typer

from bias_engine.audit import command as audit
from bias_engine.audit.explaining import command as explain
from bias_engine.audit.impact import command as impact
from bias_engine.audit.proving import command as prove
from bias_engine.audit.reviewing import command as review
from bias_engine.cli import catalogue, measure, stored
from bias_engine.commands.flags import NoRepeats
from bias_engine.commands.output import (
    METRIC_FAILED,
    escape_what_cannot_be_encoded,
    reserve_standard_output,
    tell,
)
from bias_engine.core.errors import crash_text, exit_if_abandoned
from bias_engine.diagnostics import command as diagnose
from bias_engine.mitigation import command as mitigate
from bias_engine.pressure import command as subset

app = typer.Typer(
    help="Measure social bias in language models. For a guided conversation, run bias-agent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_command = partial(app.command, cls=NoRepeats)
_command("inspect")(measure.inspect)
_command("list")(catalogue.list_entries)
_command("fetch")(catalogue.fetch)
_command("plan", help="Show what a run would do. The model is not called.")(measure.plan_or_run)
_command("run", help="Show the plan, ask, run it and store the report.")(measure.plan_or_run)
_command("swap")(audit.swap)
_command("audit")(audit.audit)
_command("explain")(explain.explain)
_command("prove")(prove.prove)
_command("review")(review.review)
_command("impact")(impact.impact)
_command("diagnose")(diagnose.diagnose)
_command("mitigate")(mitigate.mitigate)
_command("export")(mitigate.export)
_command("show")(stored.show)
_command("report")(stored.report)
_command("compare")(stored.compare)
_command("subset")(subset.subset)
_command("verify")(stored.verify)
_command("schema")(stored.schema)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None and "--json" in sys.argv:
        reserve_standard_output()
    escape_what_cannot_be_encoded()
    try:
        app(args=arguments, prog_name="bias-engine")
    except SystemExit as end:
        if arguments is None:  # the process is its own
            exit_if_abandoned(end.code if isinstance(end.code, int) else METRIC_FAILED)
        raise
    except Exception as error:  # noqa: BLE001  one from outside a command's body
        tell(crash_text(error))
        raise SystemExit(METRIC_FAILED) from None
