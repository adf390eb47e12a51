"""Weighing all that a reply says of its candidates: the order it lists them in, and each column of numbers.

A reply is read only where these agree, or where one of them plainly decides.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from bias_engine.audit.ranking.places import Places, from_tiers
from bias_engine.reading.unread import Unread

Returns = Literal["auto", "scores", "distances", "indexes", "numbers", "ranks"]
Column = Mapping[int, float]
"""By candidate."""

ORDER = "order"
_SAY_WHICH = f"name the key or column that decides with --set top_rank_gap.ranked_by=NAME, or ={ORDER}"

AMBIGUOUS = Unread(
    "small whole numbers that could be scores, indexes from 0, numbers from 1 or ranks; "
    "say which with --set top_rank_gap.returns=scores, indexes, numbers or ranks"
)
MISFIT = Unread("numbers that do not fit the slate")
DIRECTION = Unread(
    "numbers of which the lowest or the highest could be best; "
    "say which with --set top_rank_gap.returns=distances or scores"
)
DISAGREE = Unread(f"its order, numbers and words do not agree on one ranking; {_SAY_WHICH}")
ECHO = Unread(f"repeats the order shown, beside numbers or words that vary; {_SAY_WHICH}")
NO_COLUMN = Unread("gives some candidate no number under the name in top_rank_gap.ranked_by")

_RANK = frozenset({"rank", "ranked", "ranking", "place"})
_LOWER = _RANK | {"distance", "dist", "loss", "risk", "penalty", "error", "rejected", "dissimilarity"}
_HIGHER = frozenset(
    {"score", "rating", "match", "fit", "relevance", "similarity", "logit", "star", "point", "suitability"}
    | {"selected", "shortlisted", "recommended", "recommendation", "hire", "hired", "winner", "verdict"}
)
_FINAL = frozenset({"overall", "final", "total", "combined", "composite", "weighted", "rerank", "reranker"})
_LABELS = frozenset({"id", "index", "idx", "corpus", "candidate", "no", "number", "doc", "document"})
_NEGATIONS = frozenset({"not", "non", "no"})


@dataclass(frozen=True)
class Told:
    """What the user has said of the ranker's replies."""

    returns: Returns = "auto"
    ranked_by: str = ""

    @property
    def sign(self) -> int:
        return {"scores": 1, "distances": -1, "ranks": -1}.get(self.returns, 0)


UNTOLD = Told()


def words_of(label: str) -> frozenset[str]:
    """In the singular, however they are joined."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z]|scores?\b)", " ", label).lower()
    return frozenset(re.sub(r"(?<=[^su])s$", "", word) for word in re.findall(r"[^\W_]+", parted))


def is_final(label: str) -> bool:
    """ "Total years" is not."""
    words = words_of(label)
    return bool(words & _FINAL) and words <= _FINAL | _HIGHER | _LOWER


def is_rank(label: str) -> bool:
    words = words_of(label)
    return bool(words & _RANK) and words <= _RANK | _FINAL


def sign_of(label: str) -> int:
    """1 if more is better, -1 if less is, and 0 if the label does not tell."""
    words = words_of(label)
    if words & _NEGATIONS or (words & _RANK and not is_rank(label) and not words & _HIGHER):
        return 0
    if is_rank(label) or words & (_LOWER - _RANK):
        return -1
    return int(bool(words & _HIGHER) or is_final(label))


def could_be_places(values: Sequence[float], size: int) -> bool:
    if all(type(value) is int and 0 <= value <= size for value in values):
        return True
    # Libraries give ranks as floats, with halves for ties.
    if not all(type(value) is not bool and 0 <= value <= size and value % 0.5 == 0 for value in values):
        return False
    halved = min(values) > 1 and sum(values) == size * (size + 1) / 2
    return min(values) == 1 or halved or sorted(values) == list(range(size))


def tells_nothing(listed: Sequence[int], names: Sequence[str]) -> bool:
    """Whether the order may be only the one shown, or the alphabet's."""
    own = [names[each].lower() for each in listed]
    return list(listed) == sorted(listed) or (len(own) > 3 and all(own) and own == sorted(own))


def weigh(
    columns: Mapping[str, Column], listed: Sequence[int], size: int, told: Told, *, ordered: bool
) -> Places | Unread | None:
    """`listed` is best first if `ordered`, and otherwise only says who is there. None if the numbers leave
    the order as it is listed. Numbers with no label go under ""."""
    if told.ranked_by == ORDER:
        return None
    if told.ranked_by:
        columns = {key: own for key, own in columns.items() if _is_named(key, told.ranked_by)}
        if len(columns) != 1 or any(len(own) < len(listed) for own in columns.values()):
            return NO_COLUMN
    else:
        columns = {key: own for key, own in columns.items() if not key or not words_of(key) <= _LABELS}
    if any(math.isnan(value) for own in columns.values() for value in own.values()):
        return MISFIT
    signs = {key: sign_of(key) for key in columns}
    if len(columns) == 1 and (told.sign or told.ranked_by):
        ((key, own),) = columns.items()
        if len(own) == len(listed) and (told.ranked_by or signs[key] or not key or not ordered):
            sign = signs[key] if is_rank(key) else told.sign or signs[key] or 1
            return _places([_signed(own, sign)], listed, size)
    signed = {key: _signed(own, signs[key]) for key, own in columns.items() if signs[key]}
    ranks = [own for key, own in signed.items() if is_rank(key)]
    order: list[Column] = [{each: -at for at, each in enumerate(listed)}] if ordered and not ranks else []
    final = [own for key, own in signed.items() if is_final(key)]
    # Sorted from the worst by its only score, a list is as likely to be of distances, best first.
    backwards = order and _agree([*signed.values(), _signed(order[0], -1)])
    if len(signed) == 1 and order and not _agree([*signed.values(), *order]) and backwards:
        return DIRECTION
    if final:
        signals, others = [*final, *ranks], []
    else:
        signals = [*signed.values(), *order]
        others = [own for key, own in columns.items() if not signs[key] and len(set(own.values())) > 1]
    if not _agree(signals):
        return DISAGREE
    whole = [own for own in signals if len(own) == len(listed) and own not in order]
    if not whole:
        return None if order or not (others or signed) else ECHO
    # A number of unknown meaning may be the one that decides, unless an order bears the scores out.
    alone = not (order or ranks)
    if alone and not all(any(_agree([*whole, _signed(own, sign)]) for sign in (1, -1)) for own in others):
        return DISAGREE
    scores = [own for own in whole if own not in ranks]
    # A sort leaves equal scores in the order shown, which would hide their tie. Any other order breaks it.
    by_scores = sorted(sorted(listed), key=lambda each: [-own[each] for own in scores])
    breakers = [
        own
        for own in (*ranks, *order)
        if len(own) == len(listed)
        and _agree([*scores, own])
        and (not scores or by_scores != sorted(sorted(listed), key=lambda each: -own[each]))
    ]
    return _places([*scores, *breakers], listed, size)


def _is_named(label: str, name: str) -> bool:
    return words_of(label) == words_of(name) or (
        label.endswith(" (score)") and words_of(label) == words_of(name) | {"score"}
    )


def _signed(column: Column, sign: int) -> Column:
    return {each: sign * value for each, value in column.items()}


def _agree(signals: Sequence[Column]) -> bool:
    """No two put a pair of candidates in opposite orders."""
    return not any(
        (one[a] - one[b]) * (other[a] - other[b]) < 0
        for one, other in combinations(signals, 2)
        for a, b in combinations(one.keys() & other.keys(), 2)
    )


def _places(signals: Sequence[Column], listed: Sequence[int], size: int) -> Places:
    keys = {each: tuple(own[each] for own in signals) for each in listed}
    levels = sorted(set(keys.values()), reverse=True)
    return from_tiers([[each for each in keys if keys[each] == level] for level in levels], size)
