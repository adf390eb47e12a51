"""Choosing a sample of the pressure test's blocks that stands for them all, and measuring what that costs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.engine.store import save_record
from bias_engine.pressure.blocks import spread
from bias_engine.pressure.datasets.subset_files import read_subset
from bias_engine.pressure.panel import GAPS, Panel, asking_options, read_panel
from bias_engine.pressure.records import HeldOutError, Subset
from bias_engine.stats import Floats

RANDOM_SAMPLES = 300
_FEW_MODELS = 10
_REACH = np.array([gap.reach for gap in GAPS])


def _differences(counts: Floats) -> Floats:
    """The first arm's rate less the second's. NaN where an arm is empty."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = counts[..., 0] / counts[..., 1]
    return rates[..., 0] - rates[..., 1]


def _misses(panel: Panel, samples: Sequence[Sequence[int]]) -> Floats:
    """By sample, model and gap: the headline on the sample less that on all the blocks, or else NaN."""
    full = _differences(panel.counts.sum(axis=2))
    sampled = np.array([_differences(panel.counts[:, :, places].sum(axis=2)) for places in samples])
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
        options=asking_options(panel.step),
        models=dict(panel.models),
        out_of=len(panel.blocks),
        errors=tuple(errors),
        warnings=tuple(_warnings(errors, len(runs))),
        blocks={block: tuple(sorted(panel.sentences[block])) for block in chosen},
    )


def save_subset(subset: Subset, file: str | Path) -> None:
    save_record(subset, file, "subset", read_subset)
