"""Running a mitigation's plan exactly as it was made."""

import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bias_engine.core.environment import results_folder
from bias_engine.core.errors import BiasEngineError, CapReached, InputError, Interrupted, StalePlan
from bias_engine.core.evidence import Item
from bias_engine.core.plan import Plan
from bias_engine.core.progress import Count, Progress
from bias_engine.core.result import Consent, Report
from bias_engine.engine.distributed.cluster import Cluster, cluster_for
from bias_engine.engine.planning import plan_id
from bias_engine.engine.preparing import Loader
from bias_engine.engine.running import Journal, run
from bias_engine.engine.store import new_run_id
from bias_engine.mitigation.declaration import Mitigation, find_mitigator
from bias_engine.mitigation.fitting import fitted, load_apart
from bias_engine.mitigation.outcomes import Trial, outcomes, why_unmeasured
from bias_engine.mitigation.planning import mitigation_id, on_model, tested_texts
from bias_engine.mitigation.records import RULES, MethodPlan, MitigationPlan, MitigationReport
from bias_engine.mitigation.study import MITIGATION
from bias_engine.mitigation.wrapping import from_file
from bias_engine.render.exporting import write_page

BASE = "base model"


def control_label(label: str) -> str:
    return f"{label} control"


class Tracker:
    def __init__(self, plan: MitigationPlan, on_progress: Callable[[Progress], None] | None) -> None:
        self._tell = on_progress or (lambda progress: None)
        stages = [(BASE, each, ()) for each in plan.measured]
        later = [(m.label, each, m.unaffected) for m in plan.methods for each in plan.measured]
        later += [(control_label(m.label), plan.baseline, m.unaffected) for m in plan.methods if m.control]
        steps = {
            _name(label, each, step.metric): (label, step)
            for label, each, unaffected in (*stages, *later)
            for step in each.all_steps
            if step.metric not in unaffected
        }
        self._labels = {name: label for name, (label, _) in steps.items()}
        self._counts = {name: Count(0, step.items) for name, (_, step) in steps.items()}

    def following(self, label: str, plan: Plan) -> Callable[[Progress], None]:
        """One run's pace says little of the fits and runs to come, so no time is given."""

        def follow(progress: Progress) -> None:
            self._counts |= {_name(label, plan, metric): count for metric, count in progress.metrics.items()}
            self._tell(Progress(dict(self._counts), None))

        return follow

    def give_up(self, label: str) -> None:
        for name, count in self._counts.items():
            if self._labels.get(name) in (label, control_label(label)):
                self._counts[name] = Count(count.total, count.total, count.failed + count.total - count.done)
        self._tell(Progress(dict(self._counts), None))


def _name(label: str, plan: Plan, metric: str) -> str:
    return f"{label}: {metric} ({plan.axis})"


def mitigate(
    plan: MitigationPlan,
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
) -> MitigationReport:
    """Fit each method, measure before and after, store it all under `results/`, and return the report.

    Raises `StalePlan` if the data or the weights have changed. Ctrl-C, or setting `cancel`, raises
    `Interrupted`, which says how to go on. `resume`, `on_start`, `workers` and `ray_address` are as for
    `run`, and serve the measuring. So are `max_cost` and `max_calls`, which all its runs share. Methods are
    fitted in this process.
    """
    started, loader = datetime.now(UTC), Loader()
    if plan.id != mitigation_id(plan) or any(p.id != plan_id(p.model, p.all_steps) for p in plan.measured):
        raise StalePlan("This plan was edited after it was made. Make a new one.")
    tested = tested_texts(plan.measured, loader)
    items = [_fitting_items(method, tested, loader) for method in plan.methods]
    run_id = new_run_id(started)
    scorers = [method.scorer for method in plan.methods if method.scorer]
    journal = Journal(
        plan.id,
        plan.measured,
        run_id,
        cache=cache,
        resume=resume,
        scorers=scorers,
        max_cost=max_cost,
        max_calls=max_calls,
    )
    folder, tracker = results_folder() / run_id, Tracker(plan, on_progress)
    with cluster_for(plan.baseline.model, workers, ray_address) as cluster:
        job = _Job(folder, loader, tracker, journal, consent, cancel, cluster)
        journal.start(on_start)
        try:
            base, trials = job.try_all(plan, items)
        except KeyboardInterrupt:
            raise Interrupted(f"Stopped. {journal.advice}") from None
    report = MitigationReport(
        run=run_id,
        created=started.isoformat(timespec="seconds"),
        consent=consent,
        plan=plan,
        baseline_runs=[each.run for each in base],
        outcomes=outcomes(plan, trials),
        seconds=(datetime.now(UTC) - started).total_seconds(),
        rules=RULES,
    )
    with journal.saying_how_to_resume(lambda: "Stopped."):
        report = MITIGATION.write(report)
    journal.finish()
    write_page(report, folder / MITIGATION.file)
    return report


def _fitting_items(method: MethodPlan, tested: frozenset[str], loader: Loader) -> Sequence[Item]:
    if method.selection is None:
        return ()
    changed = f"{method.selection.label} has changed since the plan was made"
    try:
        data = load_apart(find_mitigator(method.method), method.selection, tested, loader)
    except InputError as error:
        raise StalePlan(f"{changed}: {error}") from error
    if [file.sha256 for file in data.inputs.provenance] != [file.sha256 for file in method.provenance]:
        raise StalePlan(f"{changed}: its sha256 no longer matches. Make a new plan.")
    return data.items


def _in_words(error: Exception) -> str:
    if isinstance(error, BiasEngineError):
        return str(error)
    # Its own text could quote a row.
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"It raised {type(error).__name__} in {Path(where.filename).name}, line {where.lineno}."


@dataclass(frozen=True)
class _Job:
    folder: Path
    loader: Loader
    tracker: Tracker
    journal: Journal
    consent: Consent
    cancel: threading.Event | None
    cluster: Cluster | None

    def measure(self, label: str, plan: Plan) -> Report:
        follow = self.tracker.following(label, plan)
        return run(
            plan,
            within=self.journal,
            consent=self.consent,
            on_progress=follow,
            cancel=self.cancel,
            cluster=self.cluster,
        )

    def try_all(
        self, plan: MitigationPlan, items: Sequence[Sequence[Item]]
    ) -> tuple[list[Report], list[Trial]]:
        """The base model's runs, and a trial of each method with its `items` to fit on."""
        base = [self.measure(BASE, plan.baseline)]
        if why := why_unmeasured(base[0]):
            return base, [Trial(m.label, m.method, failure=f"On the base model, {why}") for m in plan.methods]
        base += [self.measure(BASE, each) for each in plan.side_effects]
        return base, [self.try_method(*each, base) for each in zip(plan.methods, items, strict=True)]

    def try_method(self, method: MethodPlan, items: Sequence[Item], base: Sequence[Report]) -> Trial:
        trial, main = Trial(method.label, method.method), base[0]
        fit = partial(fitted, method, items, main, cache=self.journal.cache, cancel=self.cancel)
        mitigation = self._attempt(trial, fit, method, base)
        if mitigation and (control := find_mitigator(method.method).control):
            trial.control = Trial(control_label(method.label), method.method)
            self._attempt(trial.control, lambda: control.make(mitigation, main.plan.seed), method, [main])
        return trial

    def _attempt(
        self, trial: Trial, make: Callable[[], Mitigation], method: MethodPlan, base: Sequence[Report]
    ) -> Mitigation | None:
        """Make the mitigation, save it and measure with the saved file. None if it failed."""
        try:
            mitigation, file = make(), f"{trial.label.replace(' ', '-')}.safetensors"
            mitigation.save(self.folder / file)
            model, header = from_file(base[0].model, self.folder / file), mitigation.header
            assert model.mitigation
            own = model.mitigation.scorer
            if own and method.scorer and own.identity() != method.scorer.identity():
                raise StalePlan(f"{own.name} has changed since the plan was made. Make a new plan.")
            trial.method, trial.file, trial.sha256 = header.method, file, model.mitigation.sha256
            trial.fit, trial.warnings = header.details, list(header.warnings)
            for before in base:
                if plan := on_model(before.plan, model, method.unaffected, self.loader):
                    trial.runs.append((before, self.measure(trial.label, plan)))
                if why := why_unmeasured(trial.runs[0][1]):
                    raise BiasEngineError(why)
        except CapReached:
            raise
        except Exception as error:  # noqa: BLE001  a fault in one method must not lose the others' results
            trial.failure = _in_words(error)
            self.tracker.give_up(trial.label)
            return None
        return mitigation
