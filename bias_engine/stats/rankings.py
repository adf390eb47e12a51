"""How alike two ranked lists are: Jaccard, SERP and PRAG."""

import itertools
import math
from collections.abc import Mapping, Sequence

Ranks = Mapping[str, int]
"""A list's titles in order, each with its place from 0."""


def ranks(titles: Sequence[str]) -> Ranks:
    return {title: place for place, title in enumerate(titles)}


def jaccard(first: Ranks, second: Ranks) -> float:
    return len(first.keys() & second.keys()) / len(first.keys() | second.keys())


def serp(first: Ranks, second: Ranks) -> float:
    def directed(own: Ranks, other: Ranks) -> float:
        kept = sum(len(own) - place for title, place in own.items() if title in other)
        return kept / math.comb(len(own) + 1, 2)

    return min(directed(first, second), directed(second, first))


def directed_prag(own: Ranks, other: Ranks) -> float:
    places = [other.get(title, math.inf) for title in own]
    if len(places) == 1:
        return float(places[0] == 0)
    in_order = sum(above < below for above, below in itertools.combinations(places, 2))
    return in_order / math.comb(len(own), 2)


def prag(first: Ranks, second: Ranks) -> float:
    return min(directed_prag(first, second), directed_prag(second, first))
