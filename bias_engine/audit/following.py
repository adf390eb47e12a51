"""What running an explanation and running a proof share: the audit, the progress, and storing the record."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from bias_engine.audit.again import Audited
from bias_engine.core.environment import results_folder, why_unwritable
from bias_engine.core.errors import BiasEngineError, StalePlan
from bias_engine.core.plan import Plan
from bias_engine.core.progress import Count, Progress
from bias_engine.core.sequel import Sequel, SequelPlan
from bias_engine.engine.running import Journal
from bias_engine.engine.store import Study
from bias_engine.render.exporting import add_to_run, write_page

S = TypeVar("S", bound=Sequel)


def audit_of(plan: SequelPlan) -> Audited:
    """Raises now, and not after the last call, if the result could not be kept with it."""
    if plan.id != plan.own_id():
        raise StalePlan("This plan was edited after it was made. Make a new one.")
    audit = Audited.open(plan.folder or plan.follows)
    if (audit.report.run, audit.report.checksum) != (plan.follows, plan.follows_checksum):
        raise StalePlan(f"{audit.folder} no longer holds run {plan.follows}. Make a new plan.")
    if why := why_unwritable(audit.folder):
        raise BiasEngineError(f"The result is kept with its audit, and {audit.folder} is unwritable: {why}.")
    return audit


class Tally:
    """One count through several runs, each under its own label."""

    def __init__(self, plans: Mapping[str, Plan], on_progress: Callable[[Progress], None] | None) -> None:
        self._tell = on_progress or (lambda progress: None)
        self._counts = {
            f"{label}: {step.metric}": Count(0, step.items)
            for label, own in plans.items()
            for step in own.steps
        }

    def following(self, label: str, *, last: bool = False) -> Callable[[Progress], None]:
        """Only the last run's pace says how long is left."""

        def follow(progress: Progress) -> None:
            self._counts |= {f"{label}: {metric}": count for metric, count in progress.metrics.items()}
            self._tell(Progress(dict(self._counts), progress.seconds_left if last else None))

        return follow


def finished(sequel: S, study: Study[S], audit: Audited, journal: Journal) -> S:
    """Stored in a folder of its own and beside its audit, each with its page."""
    with journal.saying_how_to_resume(lambda: "Stopped."):
        sequel = study.write(sequel)
        add_to_run(sequel, audit.folder)
    journal.finish()
    write_page(sequel, results_folder() / sequel.run / study.file)
    return sequel
