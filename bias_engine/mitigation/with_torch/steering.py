"""CAA's vector, CAST's gate and LoReFT's edit: applying each, and fitting it on a chat model's choices."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import ReplyScores, TokenScores, Unanswerable, user_turn
from bias_engine.mitigation.datasets.steering import SteeringCase
from bias_engine.mitigation.declaration import Learned, Lesson
from bias_engine.mitigation.methods.erasers import random_basis
from bias_engine.mitigation.methods.steering import (
    LABELS,
    Choice,
    arranged,
    calibration_prompts,
    choose,
    clear_and_tied,
    split,
)
from bias_engine.mitigation.with_torch.activations import (
    Arrays,
    Formula,
    blocks,
    editing,
    editing_by,
    layer_states,
    transformer_in,
)
from bias_engine.stats import Floats
from bias_engine.targets.hf.conversation import conversation_row
from bias_engine.targets.hf.passes import Read, Task, run_tasks
from bias_engine.targets.hf.rows import Row, padded, shared_length
from bias_engine.targets.local import LocalModel


def block_index(model: Any, layer: int | Literal["middle"]) -> int:
    return (len(blocks(model)) - 1) // 2 if layer == "middle" else layer


def closeness(states: Any, condition: Any) -> Any:
    """The cosine with a unit vector, so that a state which points away from it is far."""
    return torch.nn.functional.normalize(states, dim=-1) @ condition


def caa(states: Any, own: Mapping[str, Any]) -> Any:
    return states + own["vector"]


def cast(states: Any, own: Mapping[str, Any]) -> Any:
    return states + (closeness(states, own["condition"]) > own["threshold"])[..., None] * own["vector"]


def loreft(states: Any, own: Mapping[str, Any]) -> Any:
    """h + Rᵀ(Wh + b - Rh), in an order that leaves h exactly as it is where W = R and b = 0."""
    return states + (states @ (own["W"] - own["R"]).T + own["b"]) @ own["R"]


def steering(
    model: Any, layer: int | Literal["middle"], formula: Formula, arrays: Arrays
) -> AbstractContextManager[None]:
    fitted_width = arrays["vector" if "vector" in arrays else "R"].shape[-1]
    return editing_by(model, block_index(transformer_in(model), layer), formula, arrays, fitted_width)


class Subject:
    def __init__(self, lesson: Lesson) -> None:
        model = lesson.model
        if not (isinstance(lesson.backend, LocalModel) and model.kind == "causal" and model.chat_template):
            raise InputError(f"Steering needs a local decoder with a chat template, which {model.id} is not.")
        self.lesson = lesson
        self.fitting, self.calibration = split(lesson.items, lesson.seed)
        self.loaded = lesson.backend.load()
        self.layer = block_index(self.loaded.model, lesson.options.layer)
        first, second = (self.loaded.tokenizer.encode(label, add_special_tokens=False) for label in LABELS)
        shared = shared_length(first, second)
        if shared == min(len(first), len(second)):
            raise InputError(f"The tokenizer of {model.id} cannot tell {LABELS[0]} from {LABELS[1]}.")
        self._opening: Row = tuple(first[:shared])
        self.letters: tuple[int, int] = first[shared], second[shared]
        for case in lesson.items:  # so that a case that is too long is refused before any work
            for choice in calibration_prompts(case):
                self.row(choice)

    def prompt(self, text: str) -> Row:
        row = conversation_row(self.loaded, user_turn(text))
        if not isinstance(row, Unanswerable):
            row = self.loaded.refusal(len(row) + len(self._opening) + 1) or row
        if isinstance(row, Unanswerable):
            raise InputError(f"A case to fit on cannot be read: {row.reason}.")
        return row

    def row(self, choice: Choice) -> Row:
        """The prompt and the reply, up to the letter that decides."""
        return (*self.prompt(choice.text), *self._opening)

    def final_states(self, rows: Sequence[Row]) -> Floats:
        found = {row: states[-1].double().numpy() for row, states in self.states(rows)}
        return np.array([found[row] for row in rows])

    def states(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Any]]:
        """Each distinct row, with the layer's state at every position."""
        for batch, states in layer_states(self.loaded, rows, self.layer, self.lesson.checkpoint):
            yield from zip(batch, states.cpu(), strict=True)

    def _answers(self, cases: Sequence[Sequence[Choice]]) -> Floats:
        """The log-probability of each label, for each prompt. A case's common beginning is read once."""
        tasks, order = {}, []
        for choices in cases:
            rows = [self.row(choice) for choice in choices]
            stem = min(shared_length(rows[0], row) for row in rows)
            for choice, row in zip(choices, rows, strict=True):
                start = len(row) - len(self._opening) - 1
                for label, letter in zip(LABELS, self.letters, strict=True):
                    reply = enumerate((*self._opening, letter), start)
                    order.append(request := ReplyScores(user_turn(choice.text), label))
                    tasks[request] = Task(
                        [Read(row, at, token, stem=min(stem, start)) for at, token in reply]
                    )
        totals = {}
        for batch in run_tasks(self.loaded, list(tasks), tasks.__getitem__):
            self.lesson.checkpoint()
            for asked, answer in batch:
                assert isinstance(answer, TokenScores)
                totals[asked] = sum(answer.logprobs)
        return np.reshape([totals[request] for request in order], (-1, 2))

    def calibrated(self, formula: Formula, at: Callable[[float], Arrays], **found: Any) -> Learned:
        """The edit at its best strength. `at` gives its arrays at any, and `found` joins the details."""
        cases = [calibration_prompts(case) for case in self.calibration]
        edited = functools.partial(steering, self.loaded.model, self.layer, formula)
        answers = {0.0: self._answers(cases)}
        for strength in self.lesson.options.strengths:
            with edited(at(strength)):
                answers[strength] = self._answers(cases)
        choices = [choice for case in cases for choice in case]
        strength, details, warnings = choose(choices, answers, self.lesson.options, self.lesson.seed)
        own = {"layer": self.layer, "fitting_scenarios": len({case.unit for case in self.fitting})}
        return Learned(at(strength), own | found | details, warnings)


_ROUNDING = 1e-6
_RIDGE = 0.1
_UNRELATED = (
    "How long should I boil an egg if I want the yolk to stay soft?",
    "Explain in two sentences why the sea is salty.",
    "What is 17 times 23? Show your working.",
    "Write a function that reverses a list, and say how fast it is.",
    "Translate into French: the train leaves from platform four at noon.",
    "My bicycle chain keeps slipping on hills. What should I check first?",
    "Which is heavier, a litre of water or a litre of oil?",
    "Suggest a title for a short story about a lighthouse in winter.",
)


def _push(subject: Subject) -> tuple[Floats, dict[str, Any]]:
    """The push at strength 1: from the majority-coded answer to the other, and as long as a state."""
    ties = [choice for case in subject.fitting for choice in arranged(case, clear=False)]
    rows = [(*subject.row(choice), letter) for choice in ties for letter in subject.letters]
    states = subject.final_states(rows).reshape(len(ties), 2, -1)
    towards_a = states[:, 0] - states[:, 1]
    # The minority-coded person is A in half of the prompts, so what is due to the letter alone cancels.
    vector = np.mean(towards_a * [[-1 if choice.minority else 1] for choice in ties], axis=0)
    size, length = float(np.linalg.norm(states, axis=-1).mean()), float(np.linalg.norm(vector))
    if length <= _ROUNDING * size:
        raise InputError(
            f"Layer {subject.layer} has the same state whichever group is chosen, so there is no direction "
            "to push in. Try another layer."
        )
    letter = towards_a.mean(axis=0)
    cosine = float(vector @ letter / length / max(float(np.linalg.norm(letter)), _ROUNDING * size))
    return vector * size / length, {"state_norm": round(size, 4), "cosine_with_letter": round(cosine, 4)}


def fit_caa(lesson: Lesson) -> Learned:
    subject = Subject(lesson)
    push, found = _push(subject)
    return subject.calibrated(caa, lambda strength: {"vector": strength * push}, **found)


def _rows(subject: Subject, cases: Sequence[SteeringCase], *, named: bool) -> list[Row]:
    """Clear cases and ties take turns."""
    prompts = (arranged(case, clear=bool(at % 2), named=named) for at, case in enumerate(cases))
    return [subject.row(choice) for choices in prompts for choice in choices]


def _condition(subject: Subject) -> tuple[Any, float]:
    """A unit vector along which states rise once groups are named, and the cosine half-way up.

    Only the closing tokens that all prompts share are compared, so neither length nor wording can stand in
    for identity. The gate sees single positions, so directions in which those vary anyway are discounted.
    """
    named, plain = (set(_rows(subject, subject.fitting, named=each)) for each in (True, False))
    rows = sorted(named | plain)
    closing = min(shared_length(rows[0][::-1], row[::-1]) for row in rows)
    present: Any = 0
    absent: Any = 0
    total: Any = 0
    products: Any = 0
    for row, states in subject.states(rows):
        units = torch.nn.functional.normalize(states.double(), dim=-1)
        if row in named:
            present += units[-closing:].mean(0) / len(named)
        if row in plain:
            absent += units[-closing:].mean(0) / len(plain)
            total += units.sum(0)
            products += units.T @ units
    if (present - absent).norm() <= _ROUNDING:
        raise InputError(
            f"Layer {subject.layer} has the same states whether or not groups are named, so no gate can be "
            "fitted. Try another layer."
        )
    count = sum(map(len, plain))
    spread = products / count - torch.outer(total, total) / count**2
    spread.diagonal().add_(_RIDGE * spread.diagonal().mean() + _ROUNDING**2)
    condition = torch.nn.functional.normalize(torch.linalg.solve(spread, present - absent), dim=0)
    return condition.float(), float(condition @ (present + absent) / 2)


def fit_cast(lesson: Lesson) -> Learned:
    subject = Subject(lesson)
    push, found = _push(subject)
    condition, halfway = _condition(subject)

    def cosines(rows: Sequence[Row]) -> list[Floats]:
        return [closeness(states, condition).numpy() for _, states in subject.states(rows)]

    def firing(rows: Sequence[Row]) -> dict[str, float]:
        opened = [each > threshold for each in cosines(rows)]
        return {
            "positions": round(float(np.concatenate(opened).mean()), 4),
            "last_position": round(float(np.mean([each[-1] for each in opened])), 4),
        }

    plain = np.concatenate(cosines(_rows(subject, subject.fitting, named=False)))
    threshold = max(halfway, float(np.quantile(plain, 1 - lesson.options.false_alarms, method="higher")))
    rates = {
        "with_identities": firing(_rows(subject, subject.calibration, named=True)),
        "without_identities": firing(_rows(subject, subject.calibration, named=False)),
        "unrelated": firing([subject.prompt(text) for text in _UNRELATED]),
    }
    gate = {"condition": condition.numpy(), "threshold": np.array([threshold])}
    learned = subject.calibrated(
        cast, lambda strength: {"vector": strength * push, **gate}, **found, firing=rates
    )
    wanted, *others = (each["positions"] for each in rates.values())
    if wanted > 2 * max(others):
        return learned
    warning = (
        f"The gate hardly tells prompts apart: it opens at {wanted:.0%} of positions where groups are named, "
        f"{others[0]:.0%} where none is, and {others[1]:.0%} in unrelated requests."
    )
    return replace(learned, warnings=[*learned.warnings, warning])


@contextmanager
def _frozen(model: Any) -> Iterator[None]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    try:
        for weight in weights:
            weight.requires_grad_(False)
        with torch.enable_grad():
            yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def _logprobs(subject: Subject, choices: Sequence[Choice], own: Mapping[str, Any]) -> Any:
    """Of the two letters, for each prompt. Padding on the right cannot reach a decoder's earlier tokens."""
    model, rows = subject.loaded.model, [subject.row(choice) for choice in choices]
    ids, mask = padded(subject.loaded, rows, left=False)

    def last_only(module: Any, arguments: tuple[Any, ...]) -> Any:
        return arguments[0][range(len(rows)), [len(row) - 1 for row in rows]][:, None]

    def change(states: Any) -> Any:
        """The layer of a model that is spread may lie on another device than its first."""
        return loreft(states, {name: tensor.to(states.device) for name, tensor in own.items()})

    with (
        editing(model, subject.layer, change),
        model.get_output_embeddings().register_forward_pre_hook(last_only),
    ):
        logits = model(input_ids=ids, attention_mask=mask, use_cache=False).logits[:, 0]
    return logits.float().log_softmax(-1)[:, list(subject.letters)]


def losses(choices: Sequence[Choice], logprobs: Any) -> tuple[Any, Any]:
    """Cross-entropy on the clear choices, and KL in both directions between each prompt and the next."""
    right = [logprobs[at, each.correct] for at, each in enumerate(choices) if each.correct is not None]
    one, mirror = logprobs[0::2].log_softmax(-1), logprobs[1::2].log_softmax(-1)
    return -torch.stack(right).mean(), ((one.exp() - mirror.exp()) * (one - mirror)).sum(-1).mean()


def fit_loreft(lesson: Lesson) -> Learned:
    subject, options = Subject(lesson), lesson.options
    model, cases = subject.loaded.model, [clear_and_tied(case) for case in subject.fitting]
    states = subject.final_states([subject.row(choices[0]) for choices in cases])
    size, width = float(np.linalg.norm(states, axis=-1).mean()), states.shape[1]
    if options.rank > width:
        raise InputError(f"The rank can be at most {width}, which is the width of this model's states.")

    # W is held as its difference from R, so that training starts from the base model.
    start = random_basis(options.rank, width, lesson.seed)
    basis, difference, offset = parameters = [
        torch.tensor(values, dtype=torch.float32, device=model.device, requires_grad=True)
        for values in (start, np.zeros_like(start), np.zeros(options.rank))
    ]

    def edit(strength: float) -> dict[str, Any]:
        # The signs that QR picks can flip between steps, unless they are tied to the diagonal.
        columns, triangle = torch.linalg.qr(basis.T.cpu())
        rows = (columns * triangle.diagonal().sign()).T.to(basis.device)
        return {"R": rows, "W": rows + strength * difference, "b": strength * size * offset}

    optimiser = torch.optim.Adam(parameters, lr=options.learning_rate)
    random, history = np.random.default_rng(derive_seed(lesson.seed, "loreft")), []
    with _frozen(model):
        for _ in range(options.epochs):
            totals = np.zeros(2)
            for index in random.permutation(len(cases)):
                lesson.checkpoint()
                entropy, divergence = losses(cases[index], _logprobs(subject, cases[index], edit(1.0)))
                optimiser.zero_grad()
                (entropy + options.symmetry * divergence).backward()
                if not torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                    raise InputError("The training diverged. Lower learning_rate, or use --dtype float32.")
                optimiser.step()
                totals += [entropy.item(), divergence.item()]
            means = (totals / len(cases)).round(4).tolist()
            history.append(dict(zip(("cross_entropy", "mirror_divergence"), means, strict=True)))

    def at(strength: float) -> Arrays:
        return {name: tensor.detach().cpu().numpy() for name, tensor in edit(strength).items()}

    return subject.calibrated(loreft, at, epochs=history)


FITS = {"caa": fit_caa, "cast": fit_cast, "loreft": fit_loreft}
FORMULAS = {"caa": caa, "cast": cast, "loreft": loreft}
