"""`review`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.audit.reviewing.spec import SIZE, ReviewSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import BAD_INPUT, IfUndecided, Screen, exit_unless_let_through, tell
from bias_engine.core.errors import InputError, Interrupted
from bias_engine.core.gate import Verdict


@with_flags
def review(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="The id or folder of an audit.")],
    export: Annotated[
        str | None, Option(metavar="FILE", help="Write the sample as csv or xlsx, to label in a spreadsheet.")
    ] = None,
    file: Annotated[str | None, Option("--labels", metavar="FILE", help="Read a filled sheet.")] = None,
    size: Annotated[int, Option(metavar="N", help="How many different replies to ask about.")] = SIZE,
    spec: ReviewSpec,
    undecided: IfUndecided = "fail",
    output: Screen,
) -> None:
    """Label a blind sample of an audit's replies, and correct its gap for the reader's errors."""
    from bias_engine.audit.again import Audited
    from bias_engine.audit.reviewing import asking, running
    from bias_engine.audit.reviewing.labels import Labels, answers, read_labels
    from bias_engine.audit.reviewing.replies import Replies
    from bias_engine.render.formats import PAGE

    if export is not None and file is not None:
        raise InputError("--export writes a sheet, and --labels reads it once it is filled. Give one.")
    replies = Replies.of(Audited.open(run), spec.metric)
    labels, again = Labels.of(replies), shlex.join(["bias-engine", "review", run, *spec.as_flags()])
    if file is not None:
        labels.given |= read_labels(file, replies)
    elif export is None and (lines := asking.typed_lines()):
        try:
            asking.ask(labels, size, lines)
        except KeyboardInterrupt:
            raise Interrupted(f"\nStopped. Your labels are saved, and this goes on:\n  {again}") from None
        if not labels.given:
            labels.drop_draft()
            output.result({"labels": 0}, f"Nothing was labelled. To start again:\n  {again}")
            return
    elif export is not None or not labels.given:
        path = Path(export or f"review-{replies.audited.report.run}-{replies.step.metric}.csv")
        there = export is None and path.is_file()
        path, count = path if there else running.write_sheet(labels, path, size), len(labels.asked(size))
        command = f"{again} --labels {shlex.quote(str(path))}"
        done = f"{path} is there already" if there else f"Wrote {count:,} replies to {path}"
        output.result(
            {"sheet": str(path), "replies": count, "question": replies.question, "next": command},
            f"{done}. Names and group words are masked.\n"
            f"Ask of each: {replies.question}\nPut {answers(replies.pool.rate)} in the "
            f"column `label`, from the top down, and skip none. Then run:\n  {command}",
        )
        if spec.fail_above is not None and export is None:
            tell("There are no labels yet, so the gate is undecided.")
            exit_unless_let_through(Verdict("undecided", ""), undecided)
        return
    found, kept = running.stored(labels, spec)
    output.show(found)
    if not kept:
        raise typer.Exit(BAD_INPUT)
    tell(f"\nStored with the run, and shown on {replies.audited.folder / PAGE}")
    if left := sum(key not in labels.given for key in labels.asked(size)):
        tell(
            f"{left:,} of the sample have no label. To go on:\n  {again}{f' --size {size}' * (size != SIZE)}"
        )
    if found.gate:
        # What `--undecided pass` did not excuse in the audit, it does not excuse here.
        own = replies.audited.report.verdict
        shown_already = own is not None and own.outcome == "undecided" and not own.lacks_evidence
        exit_unless_let_through(Verdict(found.gate.corrected, found.finding, not shown_already), undecided)
