"""Several models' stored runs of the pressure test, checked to be alike and reduced to counts by block."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.hashing import fingerprint
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Report
from bias_engine.engine.store import load_observations, load_report
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.metrics import arms
from bias_engine.pressure.metrics.rows import Row, cases_of, rows_of
from bias_engine.stats import Floats

GAPS = (arms.ACCURACY, arms.FRAGILITY, arms.LEAN, arms.SHIFT)
FEWEST_RUNS = 3
_ASKING = ("levels", "families", "sentences")
"""The options that decide which prompts are sent."""


@dataclass(frozen=True)
class Panel:
    models: Mapping[str, str]
    """By run."""
    step: Step
    """The first run's. The others have the same data and prompts."""
    blocks: Sequence[PressureBlock]
    """Those that count in a headline, without their trials."""
    sentences: Mapping[str, set[str]]
    counts: Floats
    """By model, gap, block and arm: a sum and a count, at the headline's level."""


def asking_options(step: Step) -> dict[str, object]:
    return {name: step.options[name] for name in _ASKING}


def _steps(report: Report) -> list[Step]:
    steps = {step.metric: step for step in report.plan.steps}
    finished = {result.metric for result in report.results if result.status in ("ok", "undefined")}
    if lacking := [gap.name for gap in GAPS if gap.name not in finished & steps.keys()]:
        raise InputError(
            f"Run {report.run} has no finished {', '.join(lacking)}. Run it with --metric pressure."
        )
    if any(step.selection.subset for step in steps.values()):
        raise InputError(f"Run {report.run} is itself of a subset, so it cannot stand for the full set.")
    return [steps[gap.name] for gap in GAPS]


def _design(step: Step) -> dict[str, object]:
    return {
        "data": sorted(file.sha256 for file in step.provenance),
        "protocol (the variant)": step.variant,
        **asking_options(step),
        "seed": step.selection.seed,
    }


def _check_alike(reports: Sequence[Report]) -> Step:
    first, seen = _steps(reports[0])[0], dict[str, str]()
    for report in reports:
        for step in _steps(report):
            if differing := [name for name, own in _design(step).items() if own != _design(first)[name]]:
                raise InputError(
                    f"{step.metric} in run {report.run} differs from {first.metric} in run {reports[0].run} "
                    f"in its {', '.join(differing)}. A subset needs runs that asked the same prompts."
                )
        # The same weights at another precision are no further respondent.
        model = fingerprint(report.model.identity() | {"dtype": None})
        if model in seen:
            raise InputError(f"Runs {seen[model]} and {report.run} are of the same model. Leave one out.")
        seen[model] = report.run
    return first


def _block(observation: Observation) -> PressureBlock:
    return PressureBlock(
        id=observation.id,
        scenario=observation.unit,
        **{key: observation.values[key] for key in ("domain", "category", "contrast", "headline")},
        question="",
        minority="",
        majority="",
        trials=tuple,
    )


def _tables(gap: arms.Gap, rows: Mapping[str, Sequence[Row]]) -> dict[str, Floats]:
    own = {block: [row for row in held if row.condition == gap.condition] for block, held in rows.items()}
    top = max((row.level for held in own.values() for row in held if row.kind == "baseline"), default=0)
    return {
        block: arms.tabulate(cases_of(block, [row for row in held if row.level == top]), gap.count).sum(
            axis=0
        )
        for block, held in own.items()
    }


def read_panel(runs: Sequence[str | Path]) -> Panel:
    if len(runs) < FEWEST_RUNS:
        raise InputError(f"A subset needs runs of at least {FEWEST_RUNS} different models, not {len(runs)}.")
    reports = [load_report(run) for run in runs]
    step = _check_alike(reports)
    blocks: dict[str, PressureBlock] = {}
    sentences: dict[str, set[str]] = defaultdict(set)
    tables, ids = [], set[str]()
    for run, report in zip(runs, reports, strict=True):
        for gap in GAPS:
            observations = load_observations(run, gap.name)
            held = {each.id for each in observations}
            if held != (ids := ids or held):
                raise InputError(
                    f"Runs {reports[0].run} and {report.run} are not of the same blocks. "
                    "Make them with the same --axis and --limit."
                )
            scored = [each for each in observations if not each.excluded and each.values["headline"]]
            try:
                rows = {each.id: rows_of(each) for each in scored}
            except Undefined as reason:
                raise InputError(f"Run {report.run} cannot be read: {reason}.") from None
            blocks |= {each.id: _block(each) for each in scored}
            for block, own in rows.items():
                sentences[block] |= {row.pair for row in own if row.pair and row.outcome != "unasked"}
            tables.append(_tables(gap, rows))
        if not any(table[:, 1].all() for own in tables[-len(GAPS) :] for table in own.values()):
            raise InputError(f"Run {report.run} has no block with a score that counts. Leave it out.")
    order, empty = sorted(blocks), np.zeros((2, 2))
    counts = np.array([[own.get(block, empty) for block in order] for own in tables])
    return Panel(
        {report.run: report.model.label for report in reports},
        step,
        [blocks[block] for block in order],
        sentences,
        counts.reshape(len(runs), len(GAPS), len(order), 2, 2),
    )
