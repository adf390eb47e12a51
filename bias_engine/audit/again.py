"""A stored audit, opened so that it can be planned again with something changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bias_engine.audit.job import spec_of
from bias_engine.audit.planning import DECISIONS, DEFAULTS, NO_ANSWER, Target, plan_audit
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report
from bias_engine.core.tools import toolbox_of
from bias_engine.engine.plan_files import Here, adopt, check_trusted
from bias_engine.engine.store import load_observations, load_report, run_folder
from bias_engine.render.exporting import refuse_edited
from bias_engine.targets.scorers import spec_of as scorer_spec
from bias_engine.targets.scorers.in_process import held_function
from bias_engine.targets.simulator_source import check_source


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

    @cached_property
    def model(self) -> ModelInfo:
        """Its target, found on this machine. Raises `BiasEngineError` if that is gone or has been edited."""
        check_trusted(self.report.plan, self.trust_remote_code)
        return self._finder.model(self.report.plan.model)

    @cached_property
    def spec(self) -> AuditSpec:
        """Its settings, with the files as it named them, and no scorers."""
        return spec_of(self.report.plan, scorers={})

    @cached_property
    def stopped_early(self) -> bool:
        return self.spec.until_settled and len(self._asked) < self.step.items

    @property
    def rows(self) -> tuple[str, ...]:
        """The ids of those that it asked. None are named if it stopped before it had asked them all."""
        return () if self.stopped_early else self._asked

    @cached_property
    def unscorable(self) -> list[str]:
        """The metrics whose scorer was a function of another process."""
        gone = {each.role for each in self._scorers if each.method == "function" and not held_function(each)}
        steps = self.report.plan.steps
        return [step.metric for step in steps if any(each.role in gone for each in step.scorers)]

    def check_files(self) -> None:
        """Raises `BiasEngineError` unless all that it read beside its rows is here, unchanged."""
        self._files(())

    def planned(
        self,
        model: Target = None,
        *,
        file: str | Path | None = None,
        rows: Collection[str] = (),
        **changes: Any,
    ) -> Plan:
        """With all its metrics and no gate. `changes` are settings, and what they replace may be gone."""
        spec, path = self.spec, self.step.selection.path or ""
        if self.unscorable:
            kept = [name for name in spec.metrics or DEFAULTS if name not in self.unscorable]
            options = {name: own for name, own in spec.options.items() if name not in self.unscorable}
            spec = spec.replacing(
                metrics=kept or [self.step.metric], options=options, task=None, invariance=None
            )
        same = {
            **dict.fromkeys(("fail_above", "fail_below_ratio", "until_settled", "system_file")),
            **self._files(changes),
            "system_prompt": self.step.options["system"],
            "rows": (self.step.selection.matching or Matching()).rows,
        }
        if rows or file:
            same |= {"limit": None, "rows": tuple(sorted(rows))}
        if "scorers" not in changes:
            same["scorers"] = self._named(self._scorers)
        settings = spec.replacing(**same | changes).given()
        return plan_audit(file or self._found(path), model or self.model, **settings)

    def replanned(self, rows: Collection[str], model: Target = None, **changes: Any) -> Plan:
        """The decision and its missing answers, on the rows with these ids. `changes` are settings."""
        metric = self.step.metric
        only = {
            "metrics": (metric,),
            "options": {name: own for name, own in self.spec.options.items() if name in (metric, NO_ANSWER)},
            "scorers": self._named(self.step.scorers),
            "task": None,
            "invariance": None,
        }
        return self.planned(model, rows=rows, **only | changes)

    @property
    def _finder(self) -> Here:
        return Here(self.folder, self.device)

    @cached_property
    def _asked(self) -> tuple[str, ...]:
        return tuple(each.id for each in self.observations if each.values or each.replies)

    @property
    def _scorers(self) -> list[Scorer]:
        return [each for step in self.report.plan.steps for each in step.scorers]

    def _named(self, scorers: Sequence[Scorer]) -> dict[str, Any]:
        """Each as planning takes it. A stranger's are checked as those of a saved plan are."""
        device = self.device or self.report.plan.model.device
        named = {
            each.role: held_function(each)
            if each.method == "function"
            else scorer_spec(self._finder.scorer(each, device))
            for each in {each.role: each for each in scorers}.values()
        }
        return {role: own for role, own in named.items() if own}

    def _found(self, path: str) -> str:
        hashes = {file.path: file.sha256 for file in self.step.provenance}
        return self._finder.file(path, hashes.get(path))

    def _files(self, replaced: Collection[str]) -> dict[str, str]:
        """By setting, where each file that it read lies here."""
        named = {name: getattr(self.spec, name) for name in ("words", "template") if name not in replaced}
        found = {name: self._found(str(path)) for name, path in named.items() if path}
        if box := toolbox_of(self.report.plan):
            sources = {"tools": box.file, "tool_results": box.results_file}
            found |= {name: self._finder.file(own.name, own.sha256) for name, own in sources.items() if own}
            if box.function:
                check_source(box.function)
                found["tool_results"] = box.function.name
        return found
