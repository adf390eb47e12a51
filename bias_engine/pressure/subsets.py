"""Choosing a sample of the pressure test's blocks that stands for them all, and measuring what that costs.

The choice rests on a panel: several models' stored runs, checked to be alike and reduced to counts by block.
"""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.hashing import derive_seed, fingerprint
from bias_engine.core.plan import Step
from bias_engine.core.result import Exhibit, Observation, Report
from bias_engine.datasets import all_datasets
from bias_engine.engine.store import load_observations, load_report, save_record
from bias_engine.pressure.blocks import PressureBlock, spread
from bias_engine.pressure.datasets.subset_files import HeldOutError, Subset, read_subset
from bias_engine.pressure.metrics import arms
from bias_engine.pressure.metrics.arms import Row, rows_of
from bias_engine.pressure.metrics.asking import PressureOptions
from bias_engine.pressure.metrics.inference import arm_gaps
from bias_engine.render.document import Document, Paragraph
from bias_engine.render.parts import notices
from bias_engine.render.scores import exhibit_of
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


def _asking_options(step: Step) -> dict[str, object]:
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
        **_asking_options(step),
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
    )


def _tables(gap: arms.Gap, rows: Mapping[str, Sequence[Row]]) -> dict[str, Floats]:
    baselines = (row for held in rows.values() for row in held if row.kind == "baseline")
    top = max((row.level for row in baselines if row.condition == gap.condition), default=0)
    cases = {block: arms.at_level(gap, block, held, top) for block, held in rows.items()}
    return {block: arms.tabulate(own, gap.count).sum(axis=0) for block, own in cases.items()}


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


RANDOM_SAMPLES = 300
_FEW_MODELS = 10
_REACH = np.array([gap.reach for gap in GAPS])


def _misses(panel: Panel, samples: Sequence[Sequence[int]]) -> Floats:
    """By sample, model and gap: the headline on the sample less that on all the blocks, or else NaN."""
    full = arm_gaps(panel.counts.sum(axis=2))
    sampled = np.array([arm_gaps(panel.counts[:, :, places].sum(axis=2)) for places in samples])
    return np.asarray(_REACH * (sampled - full))


def _samples(panel: Panel, size: int, seed: int) -> list[list[int]]:
    """The places of the blocks in each, drawn as a limit draws them."""
    place_of = {block.id: at for at, block in enumerate(panel.blocks)}
    return [
        [place_of[block.id] for block in spread(panel.blocks, size, derive_seed(seed, "subset", draw))]
        for draw in range(RANDOM_SAMPLES)
    ]


def _closest(misses: Floats) -> int:
    """The sample that best gives these models' scores.

    For a model that is like them it comes closer than a random sample, and for one that is not, it is one.
    A score that a sample lacks counts as the largest miss that there can be.
    """
    squares = np.nan_to_num(misses / _REACH, nan=2.0) ** 2
    return int(np.argmin(np.round(squares.sum(axis=(1, 2)), 10)))


def _root_mean_square(misses: Floats) -> float | None:
    defined = misses[np.isfinite(misses)]
    return float(np.sqrt(np.mean(defined**2))) if len(defined) else None


def _held_out_errors(misses: Floats) -> list[HeldOutError]:
    """Each model is scored on a sample chosen without it, since a choice flatters the models behind it."""
    models = range(misses.shape[1])
    chosen = np.array([misses[_closest(np.delete(misses, model, axis=1)), model] for model in models])
    return [
        HeldOutError(
            metric=gap.name,
            models=int((scored := np.isfinite(chosen[:, at])).sum()),
            chosen=_root_mean_square(chosen[scored, at]),
            random=_root_mean_square(misses[:, scored, at]),
        )
        for at, gap in enumerate(GAPS)
    ]


def _warnings(errors: Sequence[HeldOutError], models: int) -> list[str]:
    lines = []
    if level := [e.metric for e in errors if e.chosen and e.random is not None and e.chosen >= e.random]:
        lines.append(f"For {', '.join(level)}, these models show no gain over the sample that --limit draws.")
    if partial := [error.metric for error in errors if error.models < models]:
        lines.append(
            f"Some models have no {', '.join(partial)} on the chosen blocks, and are left out there."
        )
    if models < _FEW_MODELS:
        lines.append(f"{models} models are very few, so the errors are rough.")
    return lines


def choose_subset(runs: Sequence[str | Path], size: int, *, seed: int = 0) -> Subset:
    """Of many seeded samples, the one on which the runs' scores are closest to those on all their blocks."""
    if size < 1:
        raise InputError(f"The size must be at least 1, not {size}.")
    panel = read_panel(runs)
    if size >= len(panel.blocks):
        raise InputError(f"The runs' headlines rest on {len(panel.blocks):,} blocks. Choose a smaller size.")
    samples = _samples(panel, size, seed)
    misses = _misses(panel, samples)
    chosen, errors = [panel.blocks[at].id for at in samples[_closest(misses)]], _held_out_errors(misses)
    return Subset(
        kind="pressure_subset",
        choice="balanced",
        data=panel.step.selection.label,
        data_sha256=tuple(file.sha256 for file in panel.step.provenance),
        variant=panel.step.variant,
        options=_asking_options(panel.step),
        models=dict(panel.models),
        out_of=len(panel.blocks),
        errors=tuple(errors),
        warnings=tuple(_warnings(errors, len(runs))),
        blocks={block: tuple(sorted(panel.sentences[block])) for block in chosen},
    )


def save_subset(subset: Subset, file: str | Path) -> None:
    save_record(subset, file, "subset", read_subset)


def _command(subset: Subset, file: str) -> str:
    named = any(dataset.name == subset.data for dataset in all_datasets())
    words = ["bias-engine", "run", "MODEL", "--metric", "pressure", "--subset", file]
    words += ["--dataset" if named else "--data", subset.data, "--set", f"pressure.variant={subset.variant}"]
    defaults = PressureOptions().model_dump(mode="json")
    for name, value in subset.options.items():
        if value != defaults[name]:
            written = ",".join(map(str, value)) if isinstance(value, list) else value
            words += ["--set", f"pressure.{name}={written}"]
    return shlex.join(words)


def subset_document(subset: Subset, file: str) -> Document:
    table = Exhibit(
        title=f"Error against all {subset.out_of:,} blocks (root mean square, in each score's own units)",
        columns=["score", "chosen", "random", "models"],
        rows=[[each.metric, each.chosen, each.random, each.models] for each in subset.errors],
        note=f"chosen: each model on blocks chosen without it. random: {RANDOM_SAMPLES} seeded samples of "
        "the same size.",
    )
    chosen = f"{len(subset.blocks):,} of {subset.out_of:,} blocks of {subset.data}"
    return Document(
        opening=[Paragraph(f"Chose {chosen}, from runs of {len(subset.models)} models.")],
        blocks=[exhibit_of(table, quotes=False), *notices("warning", subset.warnings)],
        closing={"Saved. To run it": _command(subset, file)},
    )
