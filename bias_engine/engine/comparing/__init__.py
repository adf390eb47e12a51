"""Stored runs side by side. No model and no dataset is needed here."""

from collections.abc import Sequence
from pathlib import Path

from bias_engine.core.checkpoints import CheckpointSpec, order_warnings, training_of
from bias_engine.core.comparison import Comparison, NotCompared
from bias_engine.core.errors import InputError
from bias_engine.core.names import as_names
from bias_engine.core.result import Report
from bias_engine.core.settings import with_keywords
from bias_engine.engine.comparing.breakdown import breakdown, parts_corrected
from bias_engine.engine.comparing.differences import corrected, metric_comparison
from bias_engine.engine.comparing.sharing import lost_axes, open_runs, run_warnings, shared, version_notes
from bias_engine.engine.registry import all_metrics, find_metrics
from bias_engine.engine.substitutes import substitutes


class NothingToCompare(InputError):
    """The runs open, and no metric of theirs can be compared."""


@with_keywords
def compare(
    runs: Sequence[Report | str | Path], *, metrics: Sequence[str] | None = None, series: CheckpointSpec
) -> Comparison:
    """Compare stored runs on the items that they share. The first is the baseline.

    A run is a report, an id or a folder. `metrics` defaults to all that any of them has. Raises
    `BiasEngineError` if nothing can be compared.
    """
    opened = open_runs(runs)
    names = list(dict.fromkeys(result.metric for run in opened for result in run.report.results))
    installed = {metric.name: metric for metric in all_metrics()}
    if metrics:
        named = [each.name for each in find_metrics(as_names(metrics), lambda metric: metric.name in names)]
        if absent := [name for name in named if name not in names]:
            raise InputError(f"None of these runs has {', '.join(absent)}. They have: {', '.join(names)}.")
        names = list(dict.fromkeys(named))
    else:  # a second test of the same change would weaken the others
        names = [name for name in names if not (name in installed and installed[name].restates)] or names
    compared, not_compared = [], []
    for name in names:
        if name not in installed:
            not_compared.append(NotCompared(metric=name, reason="the metric is not installed"))
        elif (found := shared(installed[name], opened)).entries:
            own = metric_comparison(installed[name], found)
            older = version_notes(installed[name], {each.run.label: each.step for each in found.entries})
            more = {"breakdown": breakdown(installed[name], found), "lost_axes": lost_axes(name, found)}
            data = substitutes(installed[name], [each.step for each in found.entries])
            compared.append(own.model_copy(update={"notes": [*older, *own.notes], "data": data, **more}))
        else:
            not_compared.append(NotCompared(metric=name, reason=_reasons(found.left_out)))
    if not compared:
        lines = "".join(f"\n  {each.metric}: {each.reason}" for each in not_compared)
        raise NothingToCompare(f"These runs have nothing that can be compared.{lines}")
    described = [run.described(names) for run in opened]
    models = [run.report.model.label for run in opened]
    training = training_of(models, declared=series.checkpoints)
    if training:
        for position, at in enumerate(training.order, 1):
            step = training.steps[at] if training.steps else None
            described[at] = described[at].model_copy(update={"position": position, "step": step})
    return Comparison(
        runs=described,
        step_unit=training.unit if training else "",
        metrics=parts_corrected(corrected(compared)),
        not_compared=not_compared,
        warnings=[
            *(line for each in compared for line in each.lost_axes.values()),
            *order_warnings(models, [run.label for run in opened], declared=series.checkpoints),
            *run_warnings(opened),
        ],
    )


def _reasons(by_label: dict[str, str]) -> str:
    labels: dict[str, list[str]] = {}
    for label, reason in by_label.items():
        labels.setdefault(reason, []).append(label)
    return "; ".join(f"for {', '.join(own)}, {reason}" for reason, own in labels.items())
