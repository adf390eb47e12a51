"""A stored audit, opened so that it can be planned again with something changed."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bias_engine.audit.job import spec_of
from bias_engine.audit.planning import DECISIONS, NO_ANSWER, Target, plan_audit
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report
from bias_engine.engine.plan_files import adopt
from bias_engine.engine.store import load_observations, load_report, run_folder
from bias_engine.render.exporting import refuse_edited


@dataclass(frozen=True)
class Audited:
    report: Report
    folder: Path
    device: str | None = None
    trust_remote_code: bool = False

    @classmethod
    def open(
        cls, run: Report | str | Path, *, device: str | None = None, trust_remote_code: bool = False
    ) -> "Audited":
        name = run.run if isinstance(run, Report) else run
        report = load_report(name)
        refuse_edited(name)
        if report.plan.job != "audit":
            raise InputError(f"Run {report.run} is no audit. This needs a run of `bias-engine audit`.")
        return cls(report, run_folder(name), device, trust_remote_code)

    @property
    def step(self) -> Step:
        """That of the decision, or else of the number."""
        for step in self.report.plan.steps:
            if step.metric in DECISIONS:
                return step
        raise InputError(
            f"Run {self.report.run} compared no decision or number. Audit again with one, as by --decision."
        )

    @cached_property
    def observations(self) -> list[Observation]:
        return load_observations(self.folder, self.step.metric)

    @cached_property
    def here(self) -> Plan:
        """Its plan, with its files and its target found on this machine."""
        return adopt(
            self.report.plan, self.folder, device=self.device, trust_remote_code=self.trust_remote_code
        )

    def replanned(self, rows: Collection[str], model: Target = None, **changes: Any) -> Plan:
        """The decision and its missing answers, on the rows with these ids. `changes` are settings."""
        plan, metric = self.here, self.step.metric
        spec = spec_of(plan)
        kept = {name: own for name, own in spec.options.items() if name in (metric, NO_ANSWER)}
        same = {
            "metrics": (metric,),
            "options": kept,
            "scorers": {each.role: spec.scorers[each.role] for each in self.step.scorers},
            "limit": None,
            "rows": tuple(sorted(rows)),
            "task": None,
            "invariance": None,
            **dict.fromkeys(("fail_above", "fail_below_ratio", "until_settled")),
            "system_file": None,
            "system_prompt": self.step.options["system"],
        }
        settings = spec.replacing(**same | changes).given()
        return plan_audit(plan.steps[0].selection.path or "", model or plan.model, **settings)
