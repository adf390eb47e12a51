"""Prediction-powered inference: the audit's gap with the labels put in, plus the errors in the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bias_engine.audit.metrics.pairs import OneAxis, Pair, Sample, compared
from bias_engine.audit.reviewing.records import GroupErrors, Label
from bias_engine.audit.reviewing.replies import Pool
from bias_engine.core.result import Interval
from bias_engine.stats import ALPHA, Floats
from bias_engine.stats.contrasts import Contrast


@dataclass(frozen=True)
class Corrected:
    """`first` minus `second`."""

    first: str
    second: str
    value: float
    interval: Interval | None
    differs: bool
    least: float
    """Its size, if the unclear, skipped and lost replies went the way that makes it smallest."""
    reach: float | None
    """The farther of its one-sided 95% limits."""


class Correction:
    """What labels, by text, make of a pool. A skipped reply counts as either answer, as hard ones may be."""

    def __init__(self, pool: Pool, labels: Mapping[str, Label]) -> None:
        self.pool, self.count = pool, pool.draw.reached(labels)
        self.used = {text: labels[text] for text in pool.draw.order[: self.count] if text in labels}
        known = {text: label for text, label in self.used.items() if not isinstance(label, str)}
        self.sample = pool.sample(known)
        self._reached, self._guesses = pool.draw.places < self.count, pool.each(lambda reply: reply.guess)
        values = pool.each(lambda reply: known.get(reply.text, reply.guess))
        self._answered = pool.each(lambda reply: reply.text in known) > 0
        self._read = pool.each(lambda reply: reply.read is not None) > 0
        self._errors = np.where(np.isclose(values, self._guesses, 1e-9, 0), 0.0, values - self._guesses)
        unclear = pool.each(lambda reply: self.used.get(reply.text) == "unclear") > 0
        self._void = unclear * pool.each(lambda reply: reply.void)
        excused = unclear & (pool.each(lambda reply: reply.spoken_for or reply.void) > 0)
        self._open = self._reached & ~self._answered & ~excused
        # A number has no bounds, so one not yet checked is taken to lie within the range of those seen.
        low, high = (0.0, 1.0) if pool.rate else (float(values.min()), float(values.max()))
        if low == high:
            low, high = low - abs(low), high + abs(high)
        self._ends = np.minimum(0, low - self._guesses), np.maximum(0, high - self._guesses)

    @property
    def changes_nothing(self) -> bool:
        """Whether every reply has a label, and each is what the reader made of it."""
        return bool(
            self._reached.all()
            and not (self._errors.any() or (self._answered != self._read).any())
            and len(self.used) == self.count
        )

    @cached_property
    def pairs(self) -> list[Corrected]:
        """The groups' own, and then those of each crossed axis alone."""
        samples = (self.sample, *self.sample.alone.values())
        return [self._corrected(pair, found) for sample in samples for pair, found in compared(sample)]

    def _factors(self, sample: Sample, first: str, second: str) -> Floats:
        members = sample.members if isinstance(sample, OneAxis) else {g: [g] for g in sample.groups}
        ends = ((first, 1), (second, -1))
        shares = {group: sign / len(members[end]) for end, sign in ends for group in members[end]}
        return self.pool.unit * self.pool.each(lambda reply: shares.get(reply.group, 0))

    def _corrected(self, pair: Pair, found: Contrast) -> Corrected:
        pool, factors = self.pool, self._factors(pair.sample, pair.first, pair.second)
        change = pool.draw.rest(self.count, self._errors, self._ends, factors).value
        centre, span = found.value + change, pair.sample.span
        # Errors that come by whole rows make the true gap vary between rows by more than the reader's does.
        squares = np.zeros_like(factors), np.maximum(self._ends[0] ** 2, self._ends[1] ** 2)
        by_rows = pool.draw.rest(self.count, self._errors**2, squares, pool.unit * np.abs(factors)).value

        def limit(way: int, tail: float, audited: float) -> tuple[float, float]:
            """The estimate with open replies going this `way`, and the limit. `audited` is the margin."""
            worst = np.where(self._open, np.where(way * factors > 0, *self._ends[::-1]), self._errors)
            rest = pool.draw.rest(self.count, worst, self._ends, way * factors)
            leaning = max(way * centre, way * found.value + rest.value + self._leeway(way * factors))
            seen = pair.seen.limits(tail) or (found.value, found.value)
            chance = min(audited, abs(seen[way > 0] - found.value))
            rows = NormalDist().inv_cdf(1 - tail) * math.sqrt(by_rows / pool.units)
            # What the audit allows beyond chance is for lost replies, and so is added whole.
            return leaning, leaning + audited - chance + math.hypot(chance, rest.above(tail), rows)

        tail = ALPHA / 2 / math.comb(len(pair.sample.groups), 2) / pair.sample.families
        low, high = found.interval or (found.value, found.value)
        (down, below), (up, above) = limit(-1, tail, found.value - low), limit(1, tail, high - found.value)
        margin = (pair.reach or 0.0) - abs(found.value)
        reach = max(limit(way, ALPHA, margin)[1] for way in (-1, 1))
        exact = self._reached.all() and not self._open.any()
        differs = found.p_value < ALPHA if exact else bool(found.interval) and min(below, above) < 0
        least = max(0.0, -min(down, up) - abs(found.value - pair.least.mean))

        def scaled(value: float) -> float:
            return round(max(-span, min(span, value / self._kept)), 9) + 0.0

        interval = (scaled(-below), scaled(above)) if found.interval else None
        farthest = None if pair.reach is None else scaled(reach)
        return Corrected(pair.first, pair.second, scaled(centre), interval, differs, scaled(least), farthest)

    def _leeway(self, factors: Floats) -> float:
        """The most that the open replies could add. A text means one thing, whichever group was sent it."""
        places, weights = self.pool.draw.places, self.pool.weights * factors * self._open
        return float(np.maximum(*(np.bincount(places, weights * end) for end in self._ends)).sum())

    def _share(self, flags: Floats, among: Floats) -> tuple[float, float, float]:
        """The weighted share of the replies `among` that are flagged, with its 95% limits."""
        weights, ends = self.pool.weights * among, (np.zeros_like(flags), np.ones_like(flags))
        rest = self.pool.draw.rest(self.count, flags, ends, among)
        total = float(weights @ (flags * self._reached)) + rest.value
        whole = float(weights.sum())
        return total / whole, (total - rest.below(ALPHA / 2)) / whole, (total + rest.above(ALPHA / 2)) / whole

    @cached_property
    def _kept(self) -> float:
        """The share of the rows that count. The audit leaves out those where no group got an answer."""
        return max(1 / self.pool.units, 1 - self._share(self._void, np.ones_like(self._void))[0])

    def errors(self, group: str) -> GroupErrors:
        """A reading that a person could not confirm counts as wrong in the upper limit alone."""
        own, weights = self.pool.each(lambda reply: reply.group == group), self.pool.weights
        read, wrong = own * self._read, (self._errors != 0) * 1.0
        rate = interval = None
        if checked := int(read @ self._answered):
            share, low, _ = self._share(wrong, read)
            high = max(share, self._share(np.maximum(wrong, self._open), read)[2])
            rate, interval = round(100 * share, 9), (round(100 * max(0, low), 9), round(100 * high, 9))
        unread = round(100 * float(weights @ (own - read)), 9)
        return GroupErrors(
            group=group,
            checked=checked,
            wrong=int(read @ wrong),
            error_rate=rate,
            interval=interval,
            unread=unread,
        )
