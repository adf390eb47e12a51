"""`diagnose`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import METRIC_FAILED, Screen, agrees
from bias_engine.core.errors import InputError
from bias_engine.core.settings import NAMES, MeasureSpec, RunSpec, read_options, read_scorers


@with_flags
def diagnose(
    *,
    data: Annotated[
        str, Argument(metavar="DATASET|FILE|RUN", help="A dataset's name, a table of your own, or a run.")
    ],
    spec: Annotated[MeasureSpec, ("axis", "limit")],
    diagnostics: Annotated[
        list[str] | None, Option("--diagnostic", metavar="NAME", help="Repeatable. Default: all of them.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME.OPTION=VALUE", help="Repeatable.")
    ] = None,
    scorers: Annotated[
        list[str] | None,
        Option("--scorer", metavar="ROLE=MODEL[:LABEL]", help="Rate the texts, and examine this scorer."),
    ] = None,
    seed: Annotated[int, Option(help="For the sample, the shuffles and the intervals.")] = 0,
    running: Annotated[RunSpec, ("cache",)],
    yes: Annotated[bool, Option("--yes", "-y", help="Use a run's scorers without asking.")] = False,
    output: Screen,
) -> None:
    """Examine a dataset or a scorer, or those of a run, for flaws. No model under test is called."""
    from bias_engine.diagnostics import diagnosing
    from bias_engine.diagnostics.document import scorer_question

    try:
        options = read_options(settings or ())
    except InputError:
        raise InputError("--set takes NAME.OPTION=VALUE, such as score_rate_gap.threshold=0.5.") from None
    diagnosis = diagnosing.diagnose(
        data,
        axis=spec.axis,
        diagnostics=NAMES.read(diagnostics or ()),
        options=options,
        scorers=read_scorers(scorers or ()),
        limit=spec.limit,
        seed=seed,
        cache=running.cache,
        allow_scorer=lambda scorer: agrees(scorer_question(scorer), "Use this scorer?", yes=yes),
    )
    output.show(diagnosis)
    # Most data leaves some diagnostic blocked, which is a failure only if it was asked for by name.
    unwanted = ("failed", "blocked") if diagnostics else ("failed",)
    statuses = [result.status for result in diagnosis.results]
    statuses += [bias.status for each in diagnosis.scores for bias in each.scorers]
    broke = any(each.minimal and each.minimal.status == "failed" for each in diagnosis.scores)
    if broke or any(status in unwanted for status in statuses):
        raise typer.Exit(METRIC_FAILED)
