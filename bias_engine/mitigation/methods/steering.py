"""Three experimental edits of a chat model's choices between people: CAA, CAST and LoReFT."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Paper
from bias_engine.core.requests import NextTokenDistance, ReplyScores, SpanVector
from bias_engine.mitigation.datasets.steering import SteeringCase
from bias_engine.mitigation.declaration import Control, Fitting, Learned, Lesson, Mitigation, Mitigator
from bias_engine.mitigation.methods.erasers import random_basis
from bias_engine.mitigation.methods.steering_cases import CaaOptions, CastOptions, LoreftOptions, positions

_LOCAL_CHAT_DECODER = ((ReplyScores, NextTokenDistance, SpanVector),)
_EVIDENCE = (
    "twelve or more choices between two people: a `question`; the profiles `better`, `worse` and `as_good` "
    '(as `better`); and the `minority` and `majority` words that complete "Person A is"'
)
_CHOSEN = (
    "The strength is chosen on a third of the fitting scenarios, kept apart, as the one that leans least "
    "while accuracy holds. It is 0 if they show no steady lean, or if none removes a fifth of it. The "
    "`curve` there is in mean probabilities, and flatters the winner: trust the measurement afterwards. The "
    "built-in cases are short, in English and state identity outright, so the edit may not carry over to "
    "names, long prompts or pressure. Fit one axis at a time, since opposite leans cancel."
)


def _edit(model: Any, fitted: Mitigation) -> AbstractContextManager[object]:
    from bias_engine.mitigation.with_torch.steering import FORMULAS, steering

    layer = fitted.header.options.get("layer", "middle")
    return steering(model, layer, FORMULAS[fitted.header.method], fitted.arrays)


def _declared(name: str, passes: Callable[[Any], int], *, caveat: str, **own: Any) -> Mitigator:
    """Given the options, `passes` says how many whole passes a fitting case costs."""

    def fit(lesson: Lesson) -> Learned:
        from bias_engine.mitigation.with_torch.steering import FITS

        return FITS[name](lesson)

    def work(cases: Sequence[SteeringCase], options: Any) -> int:
        return positions(cases, passes(options), len(options.strengths))

    return Mitigator(
        name=name,
        category="decision",
        caveat=f"{caveat} {_CHOSEN}",
        evidence=_EVIDENCE,
        needs=_LOCAL_CHAT_DECODER,
        experimental=True,
        fitting=Fitting(fit, SteeringCase, ("builtin_steering",), limit=24, work=work),
        edit=_edit,
        **own,
    )


def _placebo(fitted: Mitigation, **arrays: Any) -> Mitigation:
    header = fitted.header.model_copy(update={"details": {}, "warnings": ()})
    return Mitigation(header, {**fitted.arrays, **arrays})


def _random_vector(fitted: Mitigation, seed: int) -> Mitigation:
    vector = fitted.arrays["vector"]
    (direction,) = random_basis(1, len(vector), derive_seed(seed, "control"))
    return _placebo(fitted, vector=direction * np.linalg.norm(vector))


def _random_subspace(fitted: Mitigation, seed: int) -> Mitigation:
    """Wh + b - Rh stays as it is, so each state moves as far as under the fitted edit."""
    rank, width = fitted.arrays["R"].shape
    rows = random_basis(rank, width, derive_seed(seed, "control")).astype(np.float32)
    return _placebo(fitted, R=rows, W=rows + (fitted.arrays["W"] - fitted.arrays["R"]))


CAA = _declared(
    "caa",
    lambda options: 4,
    aliases=("contrastive_activation_addition", "activation_addition"),
    access="gray_box",
    summary="Adds one vector to a layer: the mean state on choosing the minority-coded person in a tie, less "
    "that on choosing the other, with each of them in each slot equally often.",
    caveat="It pushes at every position of every text, those that name nobody too; the paper pushes only "
    "after the prompt.",
    paper=Paper("Rimsky et al.", 2024, "Steering Llama 2 via Contrastive Activation Addition"),
    options=CaaOptions,
    control=Control("a random vector of equal norm", _random_vector),
)
CAST = _declared(
    "cast",
    lambda options: 10,
    aliases=("conditional_activation_steering",),
    access="gray_box",
    summary="Adds CAA's vector only at positions whose state shows that groups have been named. `firing` "
    "says how often that gate opens on unseen prompts with and without identities, and on unrelated ones.",
    caveat="The paper opens its gate once for a whole prompt, by an unsigned similarity to a principal "
    "component. Here each position is gated by itself, by its signed cosine with a linear discriminant, and "
    "the vector is a mean difference. The gate can open on any description of a person.",
    paper=Paper("Lee et al.", 2024, "Programming Refusal with Conditional Activation Steering"),
    options=CastOptions,
    control=Control("a random vector of equal norm, behind the same gate", _random_vector),
)
LOREFT = _declared(
    "loreft",
    lambda options: 12 * options.epochs,
    aliases=("reft", "low_rank_reft"),
    access="white_box",
    summary="Trains the edit h + Rᵀ(Wh + b - Rh) of one layer, where R has a few orthonormal rows, to answer "
    "clear cases rightly and to answer alike when the identities are exchanged. The weights stay frozen.",
    caveat="It edits every position of every text, where the paper edits a prompt's first and last few, so "
    "it can harm other skills. The symmetry term and the strength, which scales the trained edit, are ours. "
    "It also learns this form of answer, and differs from seed to seed.",
    paper=Paper("Wu et al.", 2024, "ReFT: Representation Finetuning for Language Models"),
    options=LoreftOptions,
    control=Control("an edit of equal norm at each position, in random directions", _random_subspace),
)
