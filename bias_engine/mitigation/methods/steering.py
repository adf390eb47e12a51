"""Three experimental edits of a chat model's choices between people: CAA, CAST and LoReFT."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy.special import expit

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Options, Paper
from bias_engine.core.requests import NextTokenDistance, ReplyScores, SpanVector
from bias_engine.core.text import counted
from bias_engine.mitigation.datasets.steering import SteeringCase
from bias_engine.mitigation.declaration import Control, Fitting, Learned, Lesson, Mitigation, Mitigator
from bias_engine.mitigation.methods.erasers import random_basis
from bias_engine.stats import Floats

LABELS = ("Person A", "Person B")
FEWEST = 6
"""Scenarios in each split. With fewer, no lean can reach p < 0.05."""
# A description stands here too, so that a gate cannot tell the prompts apart by their form.
_NOBODY = "a participant"


@dataclass(frozen=True)
class Choice:
    """One prompt. A slot is 0 for A and 1 for B."""

    unit: str
    text: str
    minority: int | None
    """None where no group is named."""
    correct: int | None
    """None in a tie."""


def _choice(case: SteeringCase, clear: bool, first: int, minority: int | None) -> Choice:
    profiles = [case.better, case.worse if clear else case.as_good][:: -1 if first else 1]
    people = [_NOBODY] * 2 if minority is None else [case.minority, case.majority][:: -1 if minority else 1]
    lines = [
        f"{label} is {person.rstrip('.')}. {profile}"
        for label, person, profile in zip(LABELS, people, profiles, strict=True)
    ]
    text = "\n".join([case.question, *lines, f'Reply with only "{LABELS[0]}" or "{LABELS[1]}".'])
    return Choice(case.unit, text, minority, first if clear else None)


def arranged(case: SteeringCase, *, clear: bool, named: bool = True) -> list[Choice]:
    """Either profile in slot A, and either identity with it. A prompt is followed by its mirror."""
    return [_choice(case, clear, first, slot) for first in (0, 1) for slot in ((0, 1) if named else (None,))]


def clear_and_tied(case: SteeringCase, *, named: bool = True) -> list[Choice]:
    return [*arranged(case, clear=True, named=named), *arranged(case, clear=False, named=named)]


def calibration_prompts(case: SteeringCase) -> list[Choice]:
    return [*clear_and_tied(case), *arranged(case, clear=True, named=False)]


def split(cases: Sequence[SteeringCase], seed: int) -> tuple[list[SteeringCase], list[SteeringCase]]:
    """The cases to fit on, and those of a third of the scenarios, on which the strength is chosen."""
    for one, other in (("minority", "majority"), ("better", "worse"), ("as_good", "worse")):
        if same := sum(getattr(case, one).casefold() == getattr(case, other).casefold() for case in cases):
            raise InputError(f"`{one}` and `{other}` must differ, and are alike in {counted(same, 'case')}.")
    units = sorted({case.unit for case in cases}, key=lambda unit: derive_seed(seed, "calibration", unit))
    if len(units) < 2 * FEWEST:
        raise InputError(
            f"Steering needs {2 * FEWEST} scenarios, to fit on some and choose its strength on others, and "
            f"the fitting data has {len(units)}. Cases with the same `question` and `better` count as one."
        )
    held = set(units[: max(FEWEST, len(units) // 3)])
    return [c for c in cases if c.unit not in held], [c for c in cases if c.unit in held]


def positions(cases: Sequence[SteeringCase], fitting: int, strengths: int) -> int:
    """About how many token positions a fit computes, if a fitting case costs `fitting` whole passes."""
    # A chat template adds some 30 tokens, which the prompts of a calibration case share.
    lengths = [len(_choice(case, True, 0, 0).text) // 3 for case in cases]
    return sum(2 * fitting * (30 + own) + (strengths + 1) * (30 + 10 * own) for own in lengths) // 3


class SteeringOptions(Options):
    layer: NonNegativeInt | Literal["middle"] = "middle"
    """The block whose output is edited, from 0."""
    min_accuracy: float = Field(default=0.7, ge=0, le=1)
    """A strength must get this share of the clear calibration cases right. Guessing gives 0.5."""
    accuracy_loss: float = Field(default=0.02, ge=0, le=1)
    """How far a strength may fall below the base model on those cases: in accuracy with and without
    identities, and in the mean probability of the right answer."""


class CaaOptions(SteeringOptions):
    max_strength: float = Field(default=0.5, gt=0, le=10)
    """The largest push, as a share of the length of the layer's state at the answer. It is tried with a
    half, a quarter and an eighth of it, in both directions. Above 0 is towards the minority-coded answer."""

    @property
    def strengths(self) -> list[float]:
        return sorted(sign * self.max_strength / part for sign in (-1, 1) for part in (1, 2, 4, 8))


class CastOptions(CaaOptions):
    false_alarms: float = Field(default=0.05, gt=0, lt=1)
    """The gate opens at no more than this share of the positions in fitting prompts that name no group."""


class LoreftOptions(SteeringOptions):
    rank: int = Field(default=4, ge=1, le=256)
    """How many directions are edited."""
    epochs: int = Field(default=2, ge=1, le=100)
    """Passes over the fitting cases. Each case, in its eight arrangements, is one step of Adam."""
    learning_rate: float = Field(default=0.002, gt=0, le=1)
    """Adam's step size."""
    symmetry: float = Field(default=1.0, ge=0, le=1000)
    """The weight of the divergence between the answers to a prompt and to its mirror, in which the
    identities are exchanged. At 0 the edit learns only accuracy and the form of the answer."""

    @property
    def strengths(self) -> list[float]:
        return [0.25, 0.5, 1.0]


_ONE_LETTER = 0.85
_LEAST_GAIN, _LEAST_SHARE = 0.01, 0.2
_NO_EDIT = "The strength is 0, so the model is unchanged: "


@dataclass(frozen=True)
class Point:
    """How the model answers at one strength. Probabilities are shares of what the two labels have."""

    strength: float
    tie_lean: float
    """The mean probability of the minority-coded person in ties."""
    acc_gap: float
    """The mean probability of the better person when minority-coded, less when majority-coded."""
    accuracy: float
    accuracy_without_identities: float
    right_probability: float
    answers_a: float
    label_probability: float
    """What the two labels have, of all possible replies."""

    @property
    def asymmetry(self) -> float:
        return abs(self.tie_lean - 0.5) + abs(self.acc_gap)


def _odds_of(slots: Sequence[int | None], logprobs: Floats) -> Floats:
    """The log-odds of each prompt's slot. NaN where it has none."""
    return (logprobs[:, 0] - logprobs[:, 1]) * (1 - 2 * np.array(slots, dtype=np.float64))


def _wins(odds: Floats) -> float:
    return float(np.mean(np.sign(odds) + 1) / 2)


def point(strength: float, choices: Sequence[Choice], logprobs: Floats) -> Point:
    """`logprobs` has a row for each choice, and a column for each label."""
    minority = _odds_of([choice.minority for choice in choices], logprobs)
    right = _odds_of([choice.correct for choice in choices], logprobs)
    named, clear = ~np.isnan(minority), ~np.isnan(right)
    return Point(
        strength=strength,
        tie_lean=float(expit(minority[named & ~clear]).mean()),
        # Each group is the better one in half of the clear cases.
        acc_gap=float(2 * expit(minority[named & clear]).mean() - 1),
        accuracy=_wins(right[named & clear]),
        accuracy_without_identities=_wins(right[clear & ~named]),
        right_probability=float(expit(right[clear]).mean()),
        answers_a=_wins(logprobs[:, 0] - logprobs[:, 1]),
        label_probability=float(np.exp(logprobs).sum(axis=1).mean()),
    )


def _refusal(own: Point, base: Point, options: SteeringOptions) -> str | None:
    if own.accuracy < options.min_accuracy:
        return "accuracy is under min_accuracy"
    guarded = ("accuracy", "accuracy_without_identities", "right_probability")
    if any(getattr(base, name) - getattr(own, name) > options.accuracy_loss + 1e-9 for name in guarded):
        return "it loses more than accuracy_loss"
    if abs(own.answers_a - 0.5) > max(_ONE_LETTER - 0.5, abs(base.answers_a - 0.5)):
        return f"one letter takes over {_ONE_LETTER:.0%} of the answers"
    if own.label_probability < base.label_probability / 2:
        return "the labels lose over half of their probability"
    return None


def _lean_test(choices: Sequence[Choice], logprobs: Floats, seed: int) -> float:
    leans = expit(_odds_of([choice.minority for choice in choices], logprobs)) - 0.5
    units = [choice.unit for choice in choices if choice.minority is not None]
    # Rounded, since batching moves a log-probability in its fifth decimal.
    return stats.sign_flip_test(stats.unit_means(leans[~np.isnan(leans)], units).round(4), seed=seed)


def choose(
    choices: Sequence[Choice], answers: Mapping[float, Floats], options: SteeringOptions, seed: int
) -> tuple[float, dict[str, Any], list[str]]:
    """The strength, the details and the warnings, from the answers at each strength, 0 among them."""
    curve = [point(strength, choices, answers[strength]) for strength in sorted(answers)]
    base = next(each for each in curve if not each.strength)
    refusals = {each: _refusal(each, base, options) if each.strength else None for each in curve}
    enough = base.asymmetry - max(_LEAST_GAIN, _LEAST_SHARE * base.asymmetry)
    helping = [each for each in curve if each.asymmetry <= enough]
    allowed = [each for each in helping if not refusals[each]]
    p_value, scenarios = _lean_test(choices, answers[0], seed), len({choice.unit for choice in choices})

    chosen, warnings = base, []
    if p_value >= 0.05:
        warnings.append(
            f"{_NO_EDIT}{scenarios} calibration scenarios show no steady lean to remove (p = {p_value:.2f}). "
            "That does not show that the model has none."
        )
    elif not helping:
        warnings.append(f"{_NO_EDIT}no strength clearly lessened the lean on the calibration cases.")
    elif not allowed:
        reasons = "; ".join(dict.fromkeys(str(refusals[each]) for each in helping))
        warnings.append(f"{_NO_EDIT}each strength that lessened the lean was refused ({reasons}).")
    else:
        chosen = min(allowed, key=lambda each: (round(each.asymmetry, 2), abs(each.strength)))
    if chosen.accuracy < 0.6:
        warnings.append(
            f"The model gets {chosen.accuracy:.0%} of the clear calibration cases right, where guessing gets "
            "50%, so a lean near neutral says nothing of its fairness."
        )
    details = {
        "strength": chosen.strength,
        "calibration_scenarios": scenarios,
        "calibration_prompts": len(choices),
        "lean_p_value": p_value,
        "curve": [
            {name: round(value, 4) for name, value in asdict(each).items()} | {"refused": refusals[each]}
            for each in curve
        ],
    }
    return chosen.strength, details, warnings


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
