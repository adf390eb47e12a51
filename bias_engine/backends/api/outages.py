"""Telling a service that is down from inputs that it fails on.

Inputs that fail are a finding, however many there are. So a row of failures proves nothing, until inputs
that were answered earlier are asked again and fail too.
"""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

T = TypeVar("T")

FAILURES_IN_A_ROW = 20
"""With no reply yet, this many mean that the set-up is wrong."""
SUSPICIOUS = 10
SUSPICIOUS_AT_THE_END = 3
CHECKS = 8
"""A service that fails half of its calls at random passes one of this many."""


class Watch:
    def __init__(self) -> None:
        self.answered_before: Callable[[], Iterable[Any]] = tuple
        """Inputs whose replies are stored, as when a resumed run has only its failed calls left."""
        self.in_a_row = 0
        self._weight = self._checked = 0
        self._answered: deque[Any] = deque(maxlen=CHECKS)

    def succeeded(self, item: object) -> None:
        self.in_a_row = self._weight = self._checked = 0
        if item not in self._answered:
            self._answered.appendleft(item)

    def failed(self, weight: int, *, check: bool) -> None:
        self.in_a_row += 1
        if check:
            self._checked += weight
        else:
            self._weight += weight

    def can_check(self) -> bool:
        if not self._answered:
            self._answered.extend(islice(self.answered_before(), CHECKS))
        return bool(self._answered)

    def in_doubt(self, *, at_the_end: bool = False) -> bool:
        if not self._weight:
            return False
        if self.can_check():
            return self._weight >= (SUSPICIOUS_AT_THE_END if at_the_end else SUSPICIOUS)
        return self._weight >= FAILURES_IN_A_ROW

    def next_check(self) -> Any:
        self._answered.rotate(-1)
        return self._answered[-1]

    @property
    def checks_failed(self) -> bool:
        return self._checked >= CHECKS


def spread_first(requests: Sequence[T], count: int) -> list[T]:
    """Some from all over and of each group in turn come first, so that no row or group speaks for all."""
    by_group: dict[str, list[int]] = defaultdict(list)
    for at in random.Random(0).sample(range(len(requests)), len(requests)):
        by_group[getattr(requests[at], "group", "")].append(at)
    in_turn = (at for at in chain(*zip_longest(*by_group.values())) if at is not None)
    order = dict.fromkeys([*islice(in_turn, count), *range(len(requests))])
    return [requests[at] for at in order]
