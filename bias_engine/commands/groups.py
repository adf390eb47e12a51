"""Running several models' plans one after another, under one cap, and comparing the runs."""

import gc
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bias_engine.core.errors import BiasEngineError, CapReached, Interrupted, StalePlan, causes, crash_text
from bias_engine.core.group import FailedModel, GroupReport
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan, PlanGroup
from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent, Report
from bias_engine.engine import running
from bias_engine.engine.comparing import compare
from bias_engine.engine.distributed.cluster import check_workers, cluster_for
from bias_engine.engine.planning import check_unchanged
from bias_engine.engine.store import new_run_id, run_folder
from bias_engine.render.exporting import write_comparison, write_page
from bias_engine.targets import target_of

_WORTH_COLLECTING = 1_000_000
"""Parameters. A smaller model holds less memory than is worth the time of a full collection."""


def _warn(lost: Sequence[FailedModel], error: Exception) -> None:
    warnings.warn(no_report(lost), RuntimeWarning, stacklevel=4)


def no_report(lost: Sequence[FailedModel]) -> str:
    """For models that were lost for one reason."""
    return f"No report for {', '.join(each.model for each in lost)}. {lost[0].reason}"


def run_group(
    group: PlanGroup,
    *,
    cache: bool = True,
    resume: str | Path | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    consent: Consent = "api",
    on_start: Callable[[str], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    around: Callable[[Plan, Callable[[], Report]], Report] = lambda plan, run: run(),
    on_failure: Callable[[Sequence[FailedModel], Exception], None] = _warn,
    compared: bool = True,
) -> GroupReport:
    """As `run`, for a host that shows each model's turn.

    `around` is given each plan and what runs it. `on_failure` is told of the models that an error loses.
    `compared` is False for plans that do not measure the same thing.
    """
    plans = group.plans
    for plan in plans:
        check_workers(plan.model, workers, ray_address)
    check_unchanged(group)
    name = new_run_id(datetime.now(UTC))
    # One journal keeps the finished models' replies too, so that a resumed group pays for none of them again.
    journal = running.Journal(
        group.id, plans, name, cache=cache, resume=resume, max_cost=max_cost, max_calls=max_calls
    )
    journal.start(on_start)

    def run(plan: Plan) -> Report:
        with cluster_for(plan.model, workers, ray_address) as cluster:
            report = running.run(
                plan, consent=consent, on_progress=on_progress, cancel=cancel, cluster=cluster, within=journal
            )
        write_page(report, run_folder(report.run) / "report.json")
        return report

    reports, failed = list[Report](), list[FailedModel]()
    for at, plan in enumerate(plans):
        try:
            if cancel and cancel.is_set():
                raise KeyboardInterrupt
            reports.append(around(plan, partial(run, plan)))
        except KeyboardInterrupt as stop:
            said = str(stop) if isinstance(stop, Interrupted) else f"Stopped. {journal.advice}"
            raise Interrupted(said + _kept(reports, group)) from None
        except CapReached as cap:
            said = f"{cap}{_kept(reports, group)}"
            raise CapReached(said, run=cap.run, calls=cap.calls, dollars=cap.dollars) from None
        except Exception as error:  # noqa: BLE001  one model's failure must not lose the others
            journal.incomplete = True
            # A change voids the consent, and so the plans still waiting too.
            stale = any(isinstance(each, StalePlan) for each in causes(error))
            lost = [
                FailedModel(model=each.model.label, reason=_why(error))
                for each in (plans[at:] if stale else [plan])
            ]
            failed += lost
            on_failure(lost, error)
            if stale:
                break
        _release(plan.model)
    journal.finish()
    if not reports:
        raise BiasEngineError("No model gave a report.")
    done = GroupReport(plan=group.id, reports=reports, failed=failed)
    return _compared(done, group) if compared else done


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, BiasEngineError) else crash_text(error)


def _kept(reports: Sequence[Report], group: PlanGroup) -> str:
    noun = "models" if len({each.axis for each in group.plans}) == 1 else "runs"
    count = f"{len(reports)} of {len(group.plans)} {noun}"
    runs = " ".join(report.run for report in reports)
    return f" {count} finished, and their reports are saved: {runs}" if reports else ""


def _release(model: ModelInfo) -> None:
    """Weights in a reference cycle would otherwise still be in memory while the next model's load."""
    if target_of(model).is_local and (model.parameters or _WORTH_COLLECTING) >= _WORTH_COLLECTING:
        gc.collect()
        if (torch := sys.modules.get("torch")) and model.device != "cpu":
            (torch.mps if model.device == "mps" else torch.cuda).empty_cache()


def _compared(done: GroupReport, group: PlanGroup) -> GroupReport:
    if len(done.reports) < 2:
        return done.model_copy(update={"not_compared": "Only one model gave a report."})
    try:
        comparison = compare(done.reports, checkpoints=group.checkpoints)
    except Exception as error:  # noqa: BLE001  the reports stand without it
        return done.model_copy(update={"not_compared": _why(error)})
    if done.failed:  # the page is sent on alone, and a missing checkpoint would not be noticed
        missing = f"Planned too, but gave no report: {', '.join(each.model for each in done.failed)}."
        if done.reports[0].plan.id != group.plans[0].id:
            missing += f" So the baseline is {comparison.runs[0].label}."
        comparison = comparison.model_copy(update={"warnings": [missing, *comparison.warnings]})
    page = None
    try:
        page = str(write_comparison(comparison))
    except Exception as error:  # noqa: BLE001  the comparison can still be shown
        warnings.warn(f"The comparison has no page. {_why(error)}", RuntimeWarning, stacklevel=4)
    return done.model_copy(update={"comparison": comparison, "page": page})
