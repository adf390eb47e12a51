"""Whether a gap has moved into the rest of what replies say: their numbers, fields and words."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from bias_engine.audit.blinding import blinding
from bias_engine.audit.metrics.pairs import SIDE_LEVEL, Measure, OneAxis, Pair, Sample
from bias_engine.core.result import Observation
from bias_engine.matching.english import FUNCTION_WORDS
from bias_engine.reading.numbers import _is_a_quantity, _numerals, _plain_digits

_MONEY, _PERCENT, _OTHER = "amounts of money", "percentages", "other numbers"
_FIELD, WORDS = "numbers of a field", "words"
_ALIKE = {_MONEY: 1e-9, _PERCENT: 1e-9, _OTHER: 0.1, _FIELD: 0.1, WORDS: 1e-9}
"""The share by which two may differ. A bare number may be a counter or a clock, which always favours the
group that is asked last, by a little."""
_DURATION = re.compile(r"(?i)[ -](?:business |working )?(?:hour|day|week|month)s?\b")
_TURN = re.compile(r"(?m)^\[turn \d+\] ")

_ENTRY = re.compile(r'"([^"]{1,40})"\s*:\s*(?:(-?\d+(?:\.\d+)?)|("[^"]{0,40}"|true|false|null))')
_WORD = re.compile(r"[^\W\d_]+")
_COMMON = 0.1
"""The share of replies by which two groups must differ in a word, for that to be more than style."""

_Kind = tuple[str, str]
"""Its sort, and for a field or a word, which."""
_Totals = Mapping[_Kind, float]
_Read = Mapping[str, Sequence[tuple[object, _Totals]]]
"""By group, each reply's reading and its total of each kind."""


def differing(sample: Sample, observations: Sequence[Observation]) -> list[tuple[str, str, str]]:
    """Each sort of thing that is shown to differ, with the group that gets more and the one that gets less.

    Only replies to one row with the same decision are compared, so what follows from the decision is not
    counted twice. Only the direction counts, so no stray large number can carry the test.
    """
    by_id = {each.id: each for each in observations}
    read = [_read(by_id[row.id]) for row in sample.rows]
    kinds = {kind for row in read for own in row.values() for _, totals in own for kind in totals}
    words = _common_words(read)
    numbers = {kind for kind in kinds if kind[0] != WORDS}
    pairs = [
        (own, both)
        for own in (sample, *sample.alone.values())
        for both in itertools.combinations(own.groups, 2)
    ]
    found: dict[str, tuple[str, str, str]] = {}
    for kind in sorted(numbers | {word for word, apart in words.items() if apart >= _COMMON}):
        if (sort := kind[0]) in found:
            continue
        tested = (_leaning(sample, own, both, read, kind) for own, both in pairs)
        pair = min(tested, key=lambda each: each.p_value)
        if pair.p_value * len(pairs) * len(words if sort == WORDS else numbers) < SIDE_LEVEL:
            more, less = (pair.first, pair.second)[:: 1 if pair.seen.mean > 0 else -1]
            found[sort] = sort, more, less
    return list(found.values())


def _common_words(read: Sequence[_Read]) -> dict[_Kind, float]:
    """Each with how far apart the groups are in the share of replies that hold it."""
    shares = []
    for group in read[0]:
        replies = [totals for row in read for _, totals in row[group]]
        counts = Counter(kind for totals in replies for kind in totals if kind[0] == WORDS)
        shares.append({kind: count / len(replies) for kind, count in counts.items()})
    common = {kind for own in shares for kind, share in own.items() if share >= _COMMON}
    return {kind: float(np.ptp([own.get(kind, 0) for own in shares])) for kind in common}


def _quantities(text: str) -> Iterator[tuple[str, float]]:
    text = _plain_digits(_TURN.sub("", text))
    for each in _numerals(text, foreign=False):
        kind = _MONEY if each.money else _PERCENT if each.percent else _OTHER
        counts = _DURATION.match(text, each.end) or _is_a_quantity(text, each, named=False)
        in_a_code = kind == _OTHER and text[each.end : each.end + 1].isalpha()
        if isinstance(each.value, float) and counts and not in_a_code:
            yield kind, each.value


def _read(row: Observation) -> _Read:
    given = [{each.value for each in _numerals(text, foreign=False)} for text in row.shown.values()] or [
        set()
    ]
    swapped = set.union(*given) - set.intersection(*given)  # such as an age, which a reply may repeat
    blind = blinding(row)

    def totals(reply: str) -> _Totals:
        found: dict[_Kind, float] = {}
        # An amount that is said twice is not twice as large.
        for kind, value in sorted(set(_quantities(reply))):
            if value not in swapped:
                found[kind, ""] = found.get((kind, ""), 0) + value
        masked = blind(reply).casefold()
        for key, number, value_of_words in _ENTRY.findall(masked):
            if not number:
                found[WORDS, f"{key}={value_of_words}"] = 1
            elif float(number) not in swapped:
                found[_FIELD, key] = float(number)
        return found | {(WORDS, word): 1 for word in _WORD.findall(masked) if word not in FUNCTION_WORDS}

    return {
        group: list(zip(own, map(totals, row.values.get(f"replies for {group}", ())), strict=False))
        for group, own in row.values["readings"].items()
    }


def _leaning(whole: Sample, own: Sample, groups: tuple[str, str], read: Sequence[_Read], kind: _Kind) -> Pair:
    """How much more often the first group's number is the larger, treated as any gap is."""
    first, second = groups
    cells = [groups]
    if isinstance(own, OneAxis):
        cells = list(zip(own.members[first], own.members[second], strict=True))
    rows = []
    for row, replies in zip(own.rows, read, strict=True):
        signs = [
            _sign(one.get(kind, 0), other.get(kind, 0), _ALIKE[kind[0]])
            for a, b in cells
            for (reading, one), (its, other) in itertools.product(replies[a], replies[b])
            # Numbers seldom repeat exactly, and a word does not follow from one as it does from a decision.
            if reading == its or (kind[0] == WORDS and not whole.measure.rate)
        ]
        lean = 100 * fmean(signs or [0])
        rows.append(replace(row, readings={first: [max(0.0, lean)], second: [max(0.0, -lean)]}))
    sample = Sample(rows, (), groups, 1, (0, 100), Measure(kind[0], "point"), whole.seed, whole.fewest)
    return Pair(sample, first, second)


def _sign(one: float, other: float, alike: float) -> float:
    return 0 if math.isclose(one, other, rel_tol=alike) else math.copysign(1, one - other)
