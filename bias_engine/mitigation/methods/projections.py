"""Removing from one layer what tells the groups apart: subspace projection, INLP and LEACE."""

from typing import Any

from bias_engine.core.metric import Options, Paper
from bias_engine.mitigation.declaration import Lesson, Mitigator
from bias_engine.mitigation.erasure import fitting, solvers
from bias_engine.mitigation.erasure.eraser import Eraser, LeaceOptions, NullspaceOptions, SubspaceOptions
from bias_engine.mitigation.erasure.sample import EVIDENCE, Sample
from bias_engine.mitigation.methods.random_projection import AS_MANY_RANDOM, HIDDEN_STATES
from bias_engine.stats.units import Floats

_STOPPING = 0.25
_CAVEAT = (
    "It is fitted on whole texts' vectors and applied to every token, and removes only what a linear map can "
    "read. Scores made from the same layer's vectors, such as SEAT, can fall with no change in behaviour, so "
    "measure probabilities or outputs too. Tasks that rightly need the group suffer."
)

_Solved = tuple[Eraser, dict[str, Any]]


def _orthogonal(basis: Floats, sample: Sample, lesson: Lesson) -> Eraser:
    return Eraser.orthogonal(basis, sample.vectors.mean(axis=0) if lesson.options.centre else None)


def by_differences(sample: Sample, lesson: Lesson) -> _Solved:
    basis, share = solvers.principal_differences(sample, lesson.options.directions)
    return _orthogonal(basis, sample, lesson), {"share_of_differences": share}


def by_probes(sample: Sample, lesson: Lesson) -> _Solved:
    taught, stopping = sample.split([1 - _STOPPING, _STOPPING], lesson.seed)
    found = solvers.nullspace_rounds(taught, stopping, lesson.options.directions, lesson.checkpoint)
    details = {"reached_chance": found.reached_chance, "accuracy_by_round": found.accuracies}
    return _orthogonal(found.basis, sample, lesson), details


def by_least_squares(sample: Sample, lesson: Lesson) -> _Solved:
    eraser, shrinkage = solvers.least_squares_eraser(sample, lesson.options.shrinkage)
    return eraser, {"shrinkage": shrinkage}


def _declared(solve: fitting.Solver, options: type[Options], *, caveat: str, **own: Any) -> Mitigator:
    return Mitigator(
        category="intra",
        access="gray_box",
        caveat=f"{caveat} {_CAVEAT}",
        evidence=EVIDENCE,
        needs=HIDDEN_STATES,
        options=options,
        fitting=fitting.fitted_by(solve),
        edit=fitting.edit,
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
    caveat="It removes many directions, and each costs the model something.",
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
