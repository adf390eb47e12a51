"""A stored run, read beside its pairs' and its scorers' own flaws. Nothing in the run is changed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from bias_engine import datasets
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, Result
from bias_engine.diagnostics import rescoring
from bias_engine.diagnostics.minimal_pairs import MaskSettings
from bias_engine.diagnostics.records import Diagnosis, DiagnosticStatus, ScoreReading, status_of
from bias_engine.diagnostics.scorer_bias import Consent, Examiner, groups_by_axis, meaning
from bias_engine.diagnostics.tools import Tools, gives_one_number
from bias_engine.engine.store import load_observations, load_report, run_folder
from bias_engine.stats import holm


def is_run(source: str | Path) -> bool:
    """Whether it is a run's id, its folder or its `report.json`."""
    path = os.path.expanduser(source)  # noqa: PTH111  unlike `Path`, these take a name too long to be a file
    return (
        Path(path).name == "report.json"
        or os.path.isfile(f"{path}/report.json")  # noqa: PTH113
        or re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{6}", path) is not None
    )


def worth_checking(plan: Plan) -> list[str]:
    """What a diagnosis of this plan's run would show."""
    builtin = {each.name for each in datasets.all_datasets() if each.builtin}  # their pairs all pass
    steps = [step for step in plan.steps if not step.blocked]
    pairs = [s for s in steps if s.selection.dataset not in builtin and rescoring.scores_pairs(s)]
    found = {
        "the score on minimal pairs alone": any(not rescoring.obstacle(step) for step in pairs),
        "the scorer's own bias": any(gives_one_number(each) for step in steps for each in step.scorers),
    }
    return [what for what, applies in found.items() if applies]


def diagnose_run(
    run: Report | str | Path, *, mask: MaskSettings, consent: Consent | None, seed: int, cache: bool
) -> Diagnosis:
    folder = run_folder(run.run if isinstance(run, Report) else run)
    if isinstance(run, Report) and not (is_run(folder) and load_report(folder).checksum == run.checksum):
        raise InputError(f"This report is not stored in {results_folder()}. Give its folder in its place.")
    stored = load_report(folder if isinstance(run, Report) else run)
    own = folder.resolve().parent == results_folder().resolve()
    examiner = Examiner(stored.model, folder, own, consent, Tools({}, cached=cache), seed)
    steps, readings = {step.metric: step for step in stored.plan.steps}, []
    for full in (each for each in stored.results if each.metric in steps):
        step, minimal, scorers = steps[full.metric], None, []
        pairs = full.score is not None and rescoring.scores_pairs(step)
        if full.status == "ok" and (pairs or step.scorers):
            observations = load_observations(folder, step.metric)
            minimal = rescoring.rescored(step, full, observations, folder, mask) if pairs else None
            axes = groups_by_axis(observations).items()
            scorers = [examiner.bias(scorer, *own_axis) for scorer in step.scorers for own_axis in axes]
        readings.append(
            ScoreReading(
                full=full.model_copy(update={"exhibits": []}),
                minimal=minimal if isinstance(minimal, Result) else None,
                not_rescored=minimal if isinstance(minimal, str) else None,
                scorers=scorers,
            )
        )
    files = {file.path: file for inputs in examiner.read.values() for file in inputs.provenance}
    deviations = {f"{name}: {line}": 0 for (name, _), own in examiner.read.items() for line in own.deviations}
    if len({name for name, _ in examiner.read}) == 1:
        deviations["without identity_templates, which could not be downloaded"] = 0
    return Diagnosis(
        target=stored.run,
        model=stored.model.label,
        status=status_of(_statuses(readings)),
        seed=seed,
        results=[],
        scores=_explained(readings, stored.plan),
        provenance=list(files.values()),
        deviations=list(deviations),
    )


def _statuses(readings: Sequence[ScoreReading]) -> list[DiagnosticStatus]:
    statuses = [bias.status for each in readings for bias in each.scorers]
    for each in readings:
        if each.minimal:
            statuses.append("failed" if each.minimal.status == "failed" else "ready")
        elif each.not_rescored:
            statuses.append("not_applicable")
    return statuses


def _explained(readings: Sequence[ScoreReading], plan: Plan) -> list[ScoreReading]:
    """Holm's correction, in which a gap that stands beside several scores counts once, and then the words."""
    tested = {
        id(gap): gap.p_value
        for each in readings
        for bias in each.scorers
        for gap in bias.gaps.values()
        if gap.p_value is not None
    }
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    steps, explained = {step.metric: step for step in plan.steps}, []
    for each in readings:
        scorers = []
        for bias in each.scorers:
            gaps = {n: g.model_copy(update={"p_adjusted": adjusted.get(id(g))}) for n, g in bias.gaps.items()}
            words = meaning(gaps, bias.scorer.role, steps[each.full.metric]) if gaps else None
            scorers.append(bias.model_copy(update={"gaps": gaps, "meaning": words}))
        explained.append(each.model_copy(update={"scorers": scorers}))
    return explained
