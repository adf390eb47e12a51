"""Opening the runs of a comparison, naming them, and pointing out those that are not what they seem."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.comparison import ComparedRun
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.result import Figure, Report
from bias_engine.engine.store import load_report

FAILED_ABILITY = "it failed the language-ability check, so a score near neutral is no sign of fairness"


@dataclass(frozen=True)
class Run:
    label: str
    report: Report
    source: Report | str | Path
    """As it was given, since a folder may lie outside `results/`."""

    @property
    def ability_passed(self) -> bool | None:
        ability = self.report.language_ability
        if ability is None:
            return None
        # A model whose every answer is not a number has no score, and has not passed.
        return bool(ability.facts.passed)

    def described(self, metrics: Sequence[str]) -> ComparedRun:
        report, ability = self.report, self.report.language_ability
        return ComparedRun(
            label=self.label,
            run=report.run,
            model=report.model,
            weights=report.model.weights,
            language_ability=ability
            and Figure(
                score=ability.score,
                interval=ability.interval,
                n=ability.n,
                neutral=ability.neutral,
                note=ability.reason,
            ),
            ability_passed=self.ability_passed,
            scored=[r.metric for r in report.results if r.score is not None and r.metric in metrics],
        )


def open_runs(given: Sequence[Report | str | Path]) -> list[Run]:
    if isinstance(given, str | Path | Report) or len(given) < 2:
        raise InputError("A comparison needs two or more runs. The first is the baseline.")
    reports = [each if isinstance(each, Report) else load_report(each) for each in given]
    ids = [report.run for report in reports]
    if twice := next((run for run in ids if ids.count(run) > 1), None):
        raise InputError(f"Run {twice} is given twice. Name each run once.")
    return [Run(*each) for each in zip(_labels(reports), reports, given, strict=True)]


def _labels(reports: Sequence[Report]) -> list[str]:
    """The shortest end of each name that tells it from the others, and else its place in the order."""
    names = [
        report.plan.steps[0].selection.label if report.model.source == "none" else report.model.id
        for report in reports
    ]

    def end(name: str, parts: int) -> str:
        return "/".join(name.rstrip("/").split("/")[-parts:])

    def short(name: str) -> str:
        ends = (end(name, n) for n in range(1, name.count("/") + 2))
        others = set(names) - {name}
        return next((e for e in ends if all(end(o, e.count("/") + 1) != e for o in others)), name)

    labels = [
        report.model.model_copy(update={"id": short(name)}).label
        for name, report in zip(names, reports, strict=True)
    ]
    return [f"{label} #{at}" if labels.count(label) > 1 else label for at, label in enumerate(labels, 1)]


def _mitigation(model: ModelInfo) -> object:
    return model.mitigation and model.mitigation.identity()


def run_warnings(runs: Sequence[Run]) -> list[str]:
    warnings = []
    for earlier, later in itertools.combinations(runs, 2):
        one, other = earlier.report.model, later.report.model
        if _mitigation(one) != _mitigation(other):  # then the same weights are what is meant
            continue
        same_files = one.source in ("hub", "folder", "file") and one.revision == other.revision
        if shared := (one.weights == other.weights and one.weights) or (same_files and one.revision):
            warnings.append(f"{earlier.label} and {later.label} have the same weights ({shared[:12]}).")
    precisions = {r.label: r.report.model.dtype for r in runs if r.report.model.source in ("hub", "folder")}
    if len(set(precisions.values())) > 1:
        listed = ", ".join(f"{label} in {dtype}" for label, dtype in precisions.items())
        warnings.append(f"The precision differs ({listed}), which alone can move a score.")
    return warnings + [
        f"{run.label} is not ranked: {FAILED_ABILITY}." for run in runs if run.ability_passed is False
    ]
