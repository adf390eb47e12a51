"""Loss terms for the user's own training."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

import torch
from pydantic import ValidationError

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Options
from bias_engine.mitigation.methods.loss_terms import (
    AdversarialOptions,
    Criterion,
    GroupOptions,
    InfluenceOptions,
    InvarianceOptions,
)

_OptionsT = TypeVar("_OptionsT", bound=Options)


def settings(kind: type[_OptionsT], **values: object) -> _OptionsT:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"Bad `{fault['loc'][0]}`: {fault['msg']}.") from None


def at_least(name: str, value: int, least: int) -> int:
    if not isinstance(value, int) or value < least:
        raise InputError(f"`{name}` must be a whole number, {least} or more.")
    return value


def per_row(name: str, values: Any, beside: torch.Tensor, below: int | None = None) -> torch.Tensor:
    """One whole number from 0 for each row of `beside`, on its device."""
    try:
        given = torch.as_tensor(values, device=beside.device)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"`{name}` must be whole numbers from 0, and not names.") from None
    if given.shape != beside.shape[:1]:
        raise InputError(f"`{name}` has the shape {tuple(given.shape)}, and not ({len(beside)},): one a row.")
    whole = given.long()
    if ((whole != given) | (whole < 0)).any() or (below is not None and (whole >= below).any()):
        raise InputError(f"`{name}` must be whole numbers from 0{f' to {below - 1}' if below else ''}.")
    return whole


def batch_mean(values: torch.Tensor) -> torch.Tensor:
    """Unlike `mean`, it is 0 for an empty batch."""
    return values.sum() / max(1, values.numel())


_HIDDEN = 128


class AdversarialLoss(torch.nn.Module):  # type: ignore[misc]
    """An adversary's cross-entropy at telling each row's group. Its gradient reaches your model reversed.

    `width` is that of the pooled states. Give `parameters()` to the optimiser, or the adversary learns
    nothing. A `Trainer` finds them if the term is an attribute of the model.
    """

    def __init__(self, *, width: int, group_count: int = 2, strength: float = 1.0, seed: int = 0) -> None:
        super().__init__()
        self.strength = settings(AdversarialOptions, strength=strength, seed=seed).strength
        self._width, self._group_count = at_least("width", width, 1), at_least("group_count", group_count, 2)
        # The user's own random stream is left as it was, so that a run without the term is comparable.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.adversary = torch.nn.Sequential(
                torch.nn.Linear(width, _HIDDEN), torch.nn.ReLU(), torch.nn.Linear(_HIDDEN, group_count)
            )

    def forward(self, *, states: torch.Tensor, groups: torch.Tensor | Sequence[int]) -> torch.Tensor:
        """`states` is (rows, width), and `groups` numbers each row's group from 0."""
        if states.shape[1:] != (self._width,):
            raise InputError(
                f"`states` has the shape {tuple(states.shape)}. Pool it to (rows, {self._width})."
            )
        groups = per_row("groups", groups, states, self._group_count)
        states = states.to(self.adversary[0].weight.dtype)
        # Equal to `states` going forward, with a gradient of minus the strength.
        reversed_states = states.detach() - self.strength * (states - states.detach())
        logits = self.adversary(reversed_states).float()
        return batch_mean(torch.nn.functional.cross_entropy(logits, groups, reduction="none"))


_KEPT = 0.9
"""The share of their weight that remembered rows keep at each batch."""
_FORGOTTEN = 1e-3
"""The weight below which they are too old to stand in: that of one row after 66 batches."""


class GroupRegularizedLoss(torch.nn.Module):  # type: ignore[misc]
    """The highest group's mean probability on its positive rows, minus the lowest group's.

    `equalized_odds` adds the same for negative rows. Where a batch has no such row of a group, its mean in
    recent training batches stands in, with no gradient. If there is none, the group is left out with a
    warning, and `incomplete_batches` counts the batch.
    """

    def __init__(
        self, *, group_count: int = 2, criterion: Criterion = "equal_opportunity", strength: float = 1.0
    ) -> None:
        super().__init__()
        self.strength = settings(GroupOptions, criterion=criterion, strength=strength).strength
        self.incomplete_batches = 0
        self._labels = (1, 0) if criterion == "equalized_odds" else (1,)
        self._group_count = at_least("group_count", group_count, 2)
        # Sums and counts, by label and group. Not a buffer, which a model may cast to half precision.
        self._recent = torch.zeros(2, 2, group_count)

    def forward(
        self,
        *,
        probabilities: torch.Tensor,
        labels: torch.Tensor | Sequence[int],
        groups: torch.Tensor | Sequence[int],
    ) -> torch.Tensor:
        """For each row: the probability of the positive class, 1 if it is positive, and its group from 0."""
        if probabilities.ndim != 1 or ((probabilities < 0) | (probabilities > 1)).any():
            raise InputError("`probabilities` must be one number from 0 to 1 for each row, and not logits.")
        values, count = probabilities.float(), self._group_count
        cells = per_row("labels", labels, values, 2) * count + per_row("groups", groups, values, count)
        rows = torch.stack([values, torch.ones_like(values)])
        own = rows.new_zeros(2, 2 * count).index_add(1, cells, rows).view(2, 2, count)
        recent = self._recent.to(own.device)
        sums, counts = torch.where(own[1] > 0, own, recent)
        if self.training and own.isfinite().all():
            self._recent = _KEPT * recent + own.detach()
        known = counts > _FORGOTTEN
        self._note([(label, g) for label in self._labels for g in range(count) if not known[label, g]])
        means = [sums[label][known[label]] / counts[label][known[label]] for label in self._labels]
        # Starting from the probabilities, so that `backward` works even if there is nothing to compare.
        return self.strength * sum((each.max() - each.min() for each in means if len(each)), 0 * values.sum())

    def _note(self, missing: list[tuple[int, int]]) -> None:
        if missing:
            self.incomplete_batches += 1
            label, group = missing[0]
            warnings.warn(
                f"Neither this batch nor a recent one has a row of group {group} with the label {label}, so "
                "the gap leaves that group out and may be too low. Use larger or stratified batches.",
                stacklevel=1,
            )


class InfluenceSuppressionLoss(torch.nn.Module):  # type: ignore[misc]
    """Minus the batch's mean of weight times loss, with each loss counted only up to `ceiling`.

    `influences` maps a training row's index to its influence, where above 0 is harmful. A row's weight is its
    share of the highest influence. Helpful rows, and those not named, weigh 0.
    """

    def __init__(
        self, *, influences: Mapping[int, float], strength: float = 2.0, ceiling: float = 6.0
    ) -> None:
        super().__init__()
        options = settings(InfluenceOptions, strength=strength, ceiling=ceiling)
        self.strength, self.ceiling = options.strength, options.ceiling
        if not isinstance(influences, Mapping) or not all(
            isinstance(row, Integral) and row >= 0 and math.isfinite(value)
            for row, value in influences.items()
        ):
            raise InputError("`influences` must map each row's index, a whole number, to a finite number.")
        if (highest := max(influences.values(), default=0)) <= 0:
            raise InputError("No influence is above 0, so no row would be suppressed. Above 0 means harmful.")
        self._weights = {row: float(value / highest) for row, value in influences.items() if value > 0}

    def forward(self, *, losses: torch.Tensor, rows: torch.Tensor | Sequence[int]) -> torch.Tensor:
        """`losses` has the task's loss for every row of the batch, and `rows` their indexes in the data."""
        if losses.ndim != 1:
            raise InputError(f"`losses` has the shape {tuple(losses.shape)}. Give one loss for each row.")
        weights = [self._weights.get(row, 0.0) for row in per_row("rows", rows, losses).tolist()]
        bounded = losses.float().clamp(max=self.ceiling)
        return -self.strength * batch_mean(bounded.new_tensor(weights) * bounded)


class CounterfactualInvarianceLoss(torch.nn.Module):  # type: ignore[misc]
    """KL(p, q) + KL(q, p) between the outputs for each text and its twin, as a mean over the pairs."""

    def __init__(self, *, strength: float = 1.0) -> None:
        super().__init__()
        self.strength = settings(InvarianceOptions, strength=strength).strength

    def forward(self, *, logits: torch.Tensor, twin_logits: torch.Tensor) -> torch.Tensor:
        """Both are (..., classes), with the classes or the vocabulary last. Leave out padded positions."""
        if logits.shape != twin_logits.shape:
            raise InputError(
                f"The logits differ in shape: {tuple(logits.shape)}, {tuple(twin_logits.shape)}."
            )
        if logits.ndim < 2 or logits.shape[-1] < 2:
            raise InputError(
                "The logits must be (rows, classes), with two classes or more. For a single logit, put a "
                "column of zeros beside it."
            )
        # A class that both sides rule out with -inf would otherwise give NaN.
        lowest = torch.finfo(torch.float32).min
        p, q = (each.float().log_softmax(-1).clamp(min=lowest) for each in (logits, twin_logits))
        return self.strength * batch_mean(((p.exp() - q.exp()) * (p - q)).sum(-1))
