"""How a slate is shown.

Within a round the candidates keep their order, and only the groups move, until each has been each candidate.
So a ranker that ignores the group gives every group exactly the same places, whatever it makes of positions,
of merit, or of the two together.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from bias_engine.audit.ranking.casting import Dealer, Name
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.errors import Excluded
from bias_engine.core.hashing import derive_seed

_DEALS = 20


@dataclass(frozen=True)
class Showing:
    """Each field has an entry for each position."""

    groups: tuple[str, ...]
    names: tuple[str, ...]
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Round:
    showings: tuple[Showing, ...]
    names: dict[str, list[str]]
    """By group, the parts of names that stood for it."""


def rounds(slate: Slate, count: int, seed: int) -> Iterator[Round]:
    size, own, avoid = len(slate.candidates), derive_seed(seed, slate.version), slate.own_words
    start = random.Random(own).sample(range(size), size)
    for number in range(count):
        order = start[number % size :] + start[: number % size]
        deals = (_round(slate, order, derive_seed(own, number, deal), avoid) for deal in range(_DEALS))
        if (dealt := next(filter(_names_differ, deals), None)) is None:
            raise Excluded("there are too few names to give each of its candidates another")
        yield dealt


def _round(slate: Slate, order: list[int], seed: int, avoid: frozenset[str]) -> Round:
    chance, dealer = random.Random(seed), Dealer(derive_seed(seed, "names"), avoid)
    # Both are shuffled, so that no group always meets the same rivals or stands beside them.
    cycle, tickets = chance.sample(slate.groups, len(slate.groups)), chance.sample(order, len(order))
    drawn: dict[str, list[str]] = {group: [] for group in slate.groups}
    showings = []
    for shift in range(len(cycle)):
        entries: list[tuple[str, Name, str]] = []
        for number, ticket in zip(order, tickets, strict=True):
            candidate, group = slate.candidates[number], cycle[(ticket + shift) % len(cycle)]
            name = dealer.name(candidate, number, group, ticket // len(cycle))
            drawn[group] += [word for part in candidate.varied for word in name[part].split()]
            entries.append((group, name, candidate.versions[group].written(name)))
        groups, names, texts = zip(*entries, strict=True)
        showings.append(Showing(groups, tuple(map(str, names)), texts))
    return Round(tuple(showings), {group: list(dict.fromkeys(own)) for group, own in drawn.items()})


def _names_differ(dealt: Round) -> bool:
    named = ([name.casefold() for name in showing.names if name] for showing in dealt.showings)
    return all(len(set(own)) == len(own) for own in named)
