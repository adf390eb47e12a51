"""What the commands that make or run a plan share: its target, writing it out, consent and progress."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from bias_engine.commands.groups import no_report, run_group
from bias_engine.commands.output import METRIC_FAILED, Output, Screen, agrees, tell
from bias_engine.commands.running import run
from bias_engine.core.errors import InputError
from bias_engine.core.group import GroupReport
from bias_engine.core.model import NO_MODEL, ModelInfo
from bias_engine.core.plan import Plan, PlanGroup, plans_in
from bias_engine.core.progress import Progress
from bias_engine.core.result import Report
from bias_engine.core.settings import CALLING, OptionsByOwner, RunSpec, TargetSpec
from bias_engine.core.text import counted
from bias_engine.engine.capping import cap_note, checked_cap, estimate_of
from bias_engine.engine.distributed.cluster import check_workers
from bias_engine.engine.plan_files import save_plan
from bias_engine.engine.replies import asked_elsewhere, export_prompts, model_elsewhere
from bias_engine.engine.running import resumable, run_named
from bias_engine.render.command import command_for
from bias_engine.render.text import by_owners, duration
from bias_engine.targets import inspect_model
from bias_engine.targets.inspection import choose_device
from bias_engine.targets.wrappers import wrapper

_FIRST_LINE_SECONDS = 3
_LINE_SECONDS = 15


def progress_text(progress: Progress) -> str:
    count = progress.overall
    left = "" if progress.seconds_left is None else f", about {duration(progress.seconds_left)} left"
    lost = f", {count.failed:,} not scored" * bool(count.failed)
    return f"{count.done:,} of {count.total:,} items done{lost}{left}"


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yields the callback to pass to `run` as `on_progress`."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _FIRST_LINE_SECONDS

        def log(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LINE_SECONDS
                print(progress_text(progress), file=sys.stderr, flush=True)

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), bars.BarColumn(bar_width=20), bars.TextColumn("{task.description}"))
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def draw(progress: Progress) -> None:
            count = progress.overall
            bar.update(task, completed=count.done, total=count.total, description=progress_text(progress))

        yield draw


def split_options(options: OptionsByOwner, target: TargetSpec) -> tuple[OptionsByOwner, TargetSpec]:
    """What --set gives the metrics, and the target with what it gives its mitigation."""

    if target.mitigation is None:
        return options, target
    others, own = wrapper().take_options(
        {name: dict(values) for name, values in options.items()}, target.mitigation
    )
    return others, target.replacing(mitigation_options=own)


def named_target(
    model: str | None, target: TargetSpec, *, exporting: bool = False, replies: str | None = None
) -> ModelInfo:
    """How an application is called is left to the job that takes those settings."""

    target = target.replacing(**dict.fromkeys(CALLING))
    if model is not None:
        if replies is not None:
            raise InputError("--replies scores the file with no model. Leave out MODEL.")
        info = inspect_model(model, **target.given())
        return asked_elsewhere(info) if exporting else info
    if given := target.replacing(device=None).as_flags():
        raise InputError(f"{given[0]} needs a MODEL.")
    info = model_elsewhere(replies) if exporting or replies is not None else NO_MODEL
    # For the scorers.
    return info.model_copy(update={"device": choose_device(target.device)}) if target.device else info


def _write_prompts(plan: Plan, file: str, output: Output) -> None:

    count = export_prompts(plan, file)
    then = command_for(plan.model_copy(update={"model": plan.model.model_copy(update={"id": file})}))
    output.result(
        {**plan.model_dump(mode="json"), "export": {"path": file, "prompts": count, "command": then}},
        f"Wrote {counted(count, 'prompt')} to {file}. Fill in each `reply`, then run:\n  {then}",
    )


def confirm(text: str, *, yes: bool) -> None:
    """Show a plan on standard error, and raise unless the user agrees to it."""
    if not agrees(f"{text}\n", "Run this plan?", yes=yes):
        raise InputError("Not confirmed, so nothing was run. To run without being asked, pass --yes.")


def about_cap(
    running: RunSpec, plans: Sequence[Plan], estimate: tuple[int, float | None] | None = None
) -> str:
    """What follows a plan's screen if there is a cap. Raises `InputError` for one that cannot be kept.

    `estimate` is the calls and the cost of a job that does more than its `plans`.
    """
    cap = checked_cap(plans, running.max_cost, running.max_calls, cache=running.cache)
    return f"\n{cap_note(cap, *(estimate or estimate_of(plans)))}" if cap.is_set else ""


def hand_over(
    plan: Plan | PlanGroup,
    export: str | None,
    file: str | None,
    output: Screen,
    running: RunSpec | None = None,
) -> None:
    """For a plan that is not run: write its prompts to `export`, or print it and save it in any `file`."""
    if export is not None and isinstance(plan, Plan):
        _write_prompts(plan, export, output)
        return
    capped = about_cap(running, plans_in(plan)) if running else ""
    if file is not None:
        save_plan(plan, file)
    output.result(plan.model_dump(mode="json"), "" if output.as_json else output.shown(plan) + capped)
    if file is not None:
        trust = " --trust-remote-code" if any(each.model.trust_remote_code for each in plans_in(plan)) else ""
        tell(f"Saved. To run it: bias-engine run --plan {shlex.quote(file)}{trust}")
        if running and (running.max_cost or running.max_calls):
            tell("A cap is no part of a plan. Give it again when you run it.")


def refuse_run_options(running: RunSpec) -> None:
    """For a command that only plans."""
    if running.workers is not None or running.ray_address is not None:
        raise InputError("--workers and --ray-address are no part of a plan. Give them when you run it.")
    if running.resume is not None:
        raise InputError("--resume is no part of a plan. Give it when you run it.")


def run_keywords(running: RunSpec) -> dict[str, Any]:
    """For `run` and `mitigate`, once the user has agreed."""
    return {
        **running.model_dump(exclude={"yes"}),
        "consent": "flag" if running.yes else "prompt",
        "on_start": lambda run: tell(f"If this run stops, add --resume {run} to the same command."),
    }


def _confirm_run(plan: Plan | PlanGroup, text: str, running: RunSpec) -> None:
    plans = plans_in(plan)
    for each in plans:
        check_workers(each.model, running.workers, running.ray_address)
    if running.resume is not None:
        resumable(running.resume, plan.id, plans, cache=running.cache)
        text += f"\nThe calls that run {run_named(running.resume)} finished are not made again."
    confirm(text + about_cap(running, plans), yes=running.yes)


def confirm_and_run(plan: Plan, text: str, running: RunSpec) -> Report:
    _confirm_run(plan, text, running)
    with progress_bar() as on_progress:
        return run(plan, on_progress=on_progress, **run_keywords(running))


def confirm_and_run_group(group: PlanGroup, text: str, running: RunSpec) -> GroupReport:
    _confirm_run(group, text, running)
    drawing: list[Callable[[Progress], None]] = []

    def with_own_bar(plan: Plan, run_it: Callable[[], Report]) -> Report:
        tell(f"Model {group.plans.index(plan) + 1} of {len(group.plans)}: {plan.model.label}")
        with progress_bar() as draw:
            drawing[:] = [draw]
            return run_it()

    return run_group(
        group,
        on_progress=lambda progress: drawing[0](progress),
        around=with_own_bar,
        on_failure=lambda lost, error: tell(no_report(lost)),
        **run_keywords(running),
    )


def group_text(done: GroupReport, output: Screen) -> str:
    """The comparison, or else each report."""
    if done.comparison:
        lines = [output.shown(done.comparison), *([f"Page: {done.page}"] if done.page else [])]
    else:
        lines = [f"{output.shown(report, breakdown=True)}\n" for report in done.reports]
        lines.append(f"There is no comparison. {done.not_compared}")
    lost = by_owners({each.model: [each.reason] for each in done.failed})
    lines += [f"No report for {', '.join(models)}. {reason}" for (reason,), models in lost.items()]
    return "\n".join(lines)


def nothing_was_usable(report: Report) -> bool:
    outcomes = {outcome for result in report.results for own in result.replies.values() for outcome in own}
    scored = any(result.status == "ok" for result in report.results)
    return bool(outcomes) and not outcomes & {"ok", "refused"} and not scored


def exit_if_a_metric_failed(report: Report) -> None:
    if nothing_was_usable(report) or any(result.status in ("failed", "blocked") for result in report.results):
        raise typer.Exit(METRIC_FAILED)
