"""Fitting an eraser on some texts, and checking it on the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.requests import rough_tokens
from bias_engine.mitigation.declaration import Fitting, Learned, Lesson
from bias_engine.mitigation.erasure import solvers
from bias_engine.mitigation.erasure.eraser import Eraser
from bias_engine.mitigation.erasure.sample import Sample
from bias_engine.mitigation.fitted import Mitigation

_HELD_OUT = 0.25
_ROUNDING = 1e-5

Solver = Callable[[Sample, Lesson], tuple[Eraser, dict[str, Any]]]
"""Gives the eraser, and details of its own."""


def _checks(before: Sample, after: Sample, seed: int) -> dict[str, Any]:
    details: dict[str, Any] = {"held_out_texts": len(np.unique(before.sets)), "chance": before.chance}
    for name, probe in (("linear", solvers.linear), ("nonlinear", solvers.nonlinear)):
        details[f"{name}_probe_before"] = solvers.held_out_accuracy(before, probe, seed).value
        left = solvers.held_out_accuracy(after, probe, seed)
        details[f"{name}_probe_after"] = left.value
        details[f"{name}_probe_after_interval"] = left.interval and list(left.interval)
    apart = [float(np.linalg.norm(each.within_sets())) for each in (before, after)]
    return details | {"pair_distance_left": apart[1] / apart[0] if apart[0] else None}


def _warnings(details: dict[str, Any]) -> Iterator[str]:
    chance = details["chance"]
    if details["linear_probe_before"] <= chance + 2 * solvers.AT_CHANCE:
        yield (
            "A fresh probe could hardly tell the groups apart before the edit, so its failing afterwards "
            "shows nothing. Give more texts, check their groups, or choose another layer or pooling."
        )
    for name, kind in (("linear", "linear"), ("nonlinear", "non-linear")):
        if (interval := details[f"{name}_probe_after_interval"]) and interval[0] > chance + solvers.AT_CHANCE:
            yield (
                f"A fresh {kind} probe still names the group of {details[f'{name}_probe_after']:.0%} of "
                f"held-out texts ({details[f'{name}_probe_before']:.0%} before the edit, "
                f"{chance:.0%} by chance)."
            )


def learn(sample: Sample, solve: Solver, lesson: Lesson) -> Learned:
    if np.abs(sample.within_sets()).max() <= _ROUNDING * np.abs(sample.vectors).max():
        raise InputError("The versions of each text have the same vector. Choose another layer or pooling.")
    taught, held_out = sample.split([1 - _HELD_OUT, _HELD_OUT], lesson.seed)
    eraser, own = solve(taught, lesson)
    lesson.checkpoint()
    checks = _checks(held_out, held_out.holding(eraser(held_out.vectors)), lesson.seed)
    warnings = [*([] if eraser.rank else ["No direction was removed."]), *_warnings(checks)]
    return Learned(eraser.arrays(), {"rank_removed": eraser.rank, **checks, **own}, warnings)


def _work(items: Sequence[Item], options: object) -> int:
    # A lone text is read once for each group, and there are at least two.
    shown = (list(item.shown().values()) for item in items)
    return sum(sum(map(rough_tokens, texts)) * (2 if len(texts) == 1 else 1) for texts in shown)


def fitted_by(solve: Solver) -> Fitting:
    def fit(lesson: Lesson) -> Learned:
        from bias_engine.mitigation.erasure.states import read_sample

        sample, facts = read_sample(lesson)
        learned = learn(sample, solve, lesson)
        return Learned(learned.arrays, {**learned.details, **facts}, learned.warnings)

    # Any item, since a user's table may hold texts or pairs.
    return Fitting(fit, Item, ("matched_wikipedia", "builtin_matched_sentences"), work=_work)


def edit(model: Any, fitted: Mitigation) -> AbstractContextManager[object]:
    from bias_engine.mitigation.erasure.states import erasing

    if set(fitted.arrays) != {"read", "write", "centre"}:
        raise InputError(f"{fitted.header.method} must be fitted first, with `bias-engine mitigate`.")
    return erasing(model, fitted.header.options.get("layer", "last"), Eraser(**fitted.arrays))
