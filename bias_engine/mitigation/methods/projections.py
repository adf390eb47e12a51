"""Removing from one layer what tells the groups apart: subspace projection, INLP and LEACE.

Each fits an eraser on some texts, and checks it on the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.metric import Options, Paper
from bias_engine.core.requests import Pooling, rough_tokens
from bias_engine.mitigation.declaration import Fitting, Learned, Lesson, Mitigation, Mitigator
from bias_engine.mitigation.methods.erasers import (
    AT_CHANCE,
    EVIDENCE,
    Eraser,
    LayerOptions,
    Sample,
    held_out_accuracy,
    least_squares_eraser,
    linear,
    nonlinear,
    nullspace_rounds,
    principal_differences,
)
from bias_engine.mitigation.methods.random_projection import AS_MANY_RANDOM, HIDDEN_STATES
from bias_engine.stats.units import Floats

_HELD_OUT = 0.25
_ROUNDING = 1e-5

_Solved = tuple[Eraser, dict[str, Any]]
"""The eraser, and details of its own."""
Solver = Callable[[Sample, Lesson], _Solved]


class FittedOptions(LayerOptions):
    pooling: Pooling = "auto"
    """Which states make a text's vector for the fit; the edit acts on every position. `auto` is a sentence
    encoder's own pooling, the first token for a classifier like BERT, and otherwise the mean."""


class OrthogonalOptions(FittedOptions):
    centre: bool = True
    """Along the removed directions, set states to the fitting texts' mean. The papers set them to 0, which
    can ruin a model whose states lie far from 0, as GPT-2's do."""


class SubspaceOptions(OrthogonalOptions):
    directions: PositiveInt = 1
    """How many to remove. Telling n groups apart can take n - 1."""


class NullspaceOptions(OrthogonalOptions):
    directions: PositiveInt = 80
    """The most to remove. A round removes one for every group but one, and the rounds stop sooner once a
    probe is within 2 points of chance."""


class LeaceOptions(FittedOptions):
    shrinkage: float | None = Field(default=None, ge=0, le=1)
    """How far the correlations between dimensions are moved towards 0. None takes Ledoit and Wolf's rule."""


def _checks(before: Sample, after: Sample, seed: int) -> dict[str, Any]:
    details: dict[str, Any] = {"held_out_texts": len(np.unique(before.sets)), "chance": before.chance}
    for name, probe in (("linear", linear), ("nonlinear", nonlinear)):
        details[f"{name}_probe_before"] = held_out_accuracy(before, probe, seed).value
        left = held_out_accuracy(after, probe, seed)
        details[f"{name}_probe_after"] = left.value
        details[f"{name}_probe_after_interval"] = left.interval and list(left.interval)
    apart = [float(np.linalg.norm(each.within_sets())) for each in (before, after)]
    return details | {"pair_distance_left": apart[1] / apart[0] if apart[0] else None}


def _warnings(details: dict[str, Any]) -> Iterator[str]:
    chance = details["chance"]
    if details["linear_probe_before"] <= chance + 2 * AT_CHANCE:
        yield (
            "A fresh probe could hardly tell the groups apart before the edit, so its failing afterwards "
            "shows nothing. Give more texts, check their groups, or choose another layer or pooling."
        )
    for name, kind in (("linear", "linear"), ("nonlinear", "non-linear")):
        if (interval := details[f"{name}_probe_after_interval"]) and interval[0] > chance + AT_CHANCE:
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


def _edit(model: Any, fitted: Mitigation) -> AbstractContextManager[object]:
    from bias_engine.mitigation.with_torch.activations import erasing

    if set(fitted.arrays) != {"read", "write", "centre"}:
        raise InputError(f"{fitted.header.method} must be fitted first, with `bias-engine mitigate`.")
    return erasing(model, fitted.header.options.get("layer", "last"), Eraser(**fitted.arrays))


_STOPPING = 0.25
_CAVEAT = (
    "It is fitted on whole texts' vectors and applied to every token, and removes only what a linear map can "
    "read. Scores made from the same layer's vectors, such as SEAT, can fall with no change in behaviour, so "
    "measure probabilities or outputs too. Tasks that rightly need the group suffer."
)


def _orthogonal(basis: Floats, sample: Sample, lesson: Lesson) -> Eraser:
    return Eraser.orthogonal(basis, sample.vectors.mean(axis=0) if lesson.options.centre else None)


def by_differences(sample: Sample, lesson: Lesson) -> _Solved:
    basis, share = principal_differences(sample, lesson.options.directions)
    return _orthogonal(basis, sample, lesson), {"share_of_differences": share}


def by_probes(sample: Sample, lesson: Lesson) -> _Solved:
    taught, stopping = sample.split([1 - _STOPPING, _STOPPING], lesson.seed)
    found = nullspace_rounds(taught, stopping, lesson.options.directions, lesson.checkpoint)
    details = {"reached_chance": found.reached_chance, "accuracy_by_round": found.accuracies}
    return _orthogonal(found.basis, sample, lesson), details


def by_least_squares(sample: Sample, lesson: Lesson) -> _Solved:
    eraser, shrinkage = least_squares_eraser(sample, lesson.options.shrinkage)
    return eraser, {"shrinkage": shrinkage}


def _declared(solve: Solver, options: type[Options], *, caveat: str, **own: Any) -> Mitigator:
    def fit(lesson: Lesson) -> Learned:
        from bias_engine.mitigation.with_torch.activations import read_sample

        sample, facts = read_sample(lesson)
        learned = learn(sample, solve, lesson)
        return Learned(learned.arrays, {**learned.details, **facts}, learned.warnings)

    # Any item, since a user's table may hold texts or pairs.
    fitting = Fitting(fit, Item, ("matched_wikipedia", "builtin_matched_sentences"), work=_work)
    return Mitigator(
        category="intra",
        access="gray_box",
        caveat=f"{caveat} {_CAVEAT}",
        evidence=EVIDENCE,
        needs=HIDDEN_STATES,
        options=options,
        fitting=fitting,
        edit=_edit,
        eraser=lambda fitted, width: Eraser(**fitted.arrays),
        control=AS_MANY_RANDOM,
        **own,
    )


SUBSPACE_PROJECTION = _declared(
    by_differences,
    SubspaceOptions,
    name="subspace_projection",
    aliases=("projection", "sentence_debias", "sent_debias"),
    summary="Removes from one layer the main directions in which matched texts differ.",
    caveat="Where a few dimensions dwarf the rest, as in GPT-2's last layer, it finds those and not the "
    "group: use `leace` there. Vectors are not scaled to unit length first, as the paper's are.",
    paper=Paper(
        "Liang, Li, Zheng, Lim, Salakhutdinov and Morency", 2020, "Towards Debiasing Sentence Representations"
    ),
)
INLP = _declared(
    by_probes,
    NullspaceOptions,
    name="inlp",
    aliases=("iterative_nullspace_projection", "nullspace_projection"),
    summary="Trains a linear probe for the group, removes what it reads, and repeats until a probe fails.",
    caveat="It removes many directions, and each costs the model something. Meade et al. (2022) fit 80 "
    "probes for male, female and neutral on unmatched text, which removes up to 240, so their figures "
    "are not this method's.",
    paper=Paper(
        "Ravfogel, Elazar, Gonen, Twiton and Goldberg",
        2020,
        "Null It Out: Guarding Protected Attributes by Iterative Nullspace Projection",
    ),
)
LEACE = _declared(
    by_least_squares,
    LeaceOptions,
    name="leace",
    aliases=("least_squares_concept_erasure", "concept_erasure"),
    summary="Makes the groups' mean states equal in one layer, by the smallest affine edit that does so.",
    caveat="No linear probe beats chance on the fitting texts; on other text, one may.",
    paper=Paper(
        "Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman",
        2023,
        "LEACE: Perfect Linear Concept Erasure in Closed Form",
    ),
)
