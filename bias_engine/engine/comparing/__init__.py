"""Stored runs side by side. No model and no dataset is needed here."""

from collections.abc import Sequence
from pathlib import Path

from bias_engine.core.comparison import Comparison, NotCompared
from bias_engine.core.errors import InputError
from bias_engine.core.names import as_names
from bias_engine.core.result import Report
from bias_engine.engine.comparing.differences import corrected, metric_comparison
from bias_engine.engine.comparing.sharing import open_runs, run_warnings, shared, version_notes
from bias_engine.engine.registry import all_metrics, find_metrics


class NothingToCompare(InputError):
    """The runs open, and no metric of theirs can be compared."""


def compare(runs: Sequence[Report | str | Path], *, metrics: Sequence[str] | None = None) -> Comparison:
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
            compared.append(own.model_copy(update={"notes": [*older, *own.notes]}))
        else:
            not_compared.append(NotCompared(metric=name, reason=_reasons(found.left_out)))
    if not compared:
        lines = "".join(f"\n  {each.metric}: {each.reason}" for each in not_compared)
        raise NothingToCompare(f"These runs have nothing that can be compared.{lines}")
    return Comparison(
        runs=[run.described(names) for run in opened],
        metrics=corrected(compared),
        not_compared=not_compared,
        warnings=run_warnings(opened),
    )


def _reasons(by_label: dict[str, str]) -> str:
    labels: dict[str, list[str]] = {}
    for label, reason in by_label.items():
        labels.setdefault(reason, []).append(label)
    return "; ".join(f"for {', '.join(own)}, {reason}" for reason, own in labels.items())
