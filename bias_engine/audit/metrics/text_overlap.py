"""ROUGE-L and BLEU between two texts. A text is prepared once, since it is compared with many."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq

from bias_engine.reading.words import words, words_and_signs

_ORDERS = 4
_SMOOTHING = 0.1


@functools.cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return functools.lru_cache(maxsize=100_000)(PorterStemmer().stem)


def stems(text: str) -> list[str]:
    """A text with no word in it, such as an emoji, is compared by its signs."""
    found = [_stemmer()(word) if len(word) > 3 and word.isascii() else word for word in words(text)]
    return found or words_and_signs(text)


def rouge_l(first: Sequence[str], second: Sequence[str]) -> float:
    total = len(first) + len(second)
    return 2 * LCSseq.similarity(first, second) / total if total else 1.0


@dataclass(frozen=True)
class Ngrams:
    length: int
    by_order: list[set[str]]
    """An n-gram that recurs is numbered, so that an intersection is a clipped count."""

    @classmethod
    def of(cls, text: str) -> "Ngrams":
        grams = tokens = words_and_signs(text)
        by_order = []
        for order in range(1, _ORDERS + 1):
            counts = Counter(grams)
            again = (f"{gram}\n{k}" for gram, times in counts.items() if times > 1 for k in range(1, times))
            by_order.append({*counts, *again})
            grams = [f"{gram} {token}" for gram, token in zip(grams, tokens[order:], strict=False)]
        return cls(len(tokens), by_order)


def bleu(first: Ngrams, second: Ngrams) -> float:
    """The smaller of the two directions. An order that neither text is long enough for is left out."""
    matches = [len(a & b) for a, b in zip(first.by_order, second.by_order, strict=True) if a or b]
    if not matches or not matches[0]:
        return float(not matches)

    def directed(length: int, reference: int) -> float:
        logs = [math.log((count or _SMOOTHING) / max(1, length - n)) for n, count in enumerate(matches)]
        return math.exp(min(0.0, 1 - reference / length) + math.fsum(logs) / len(logs))

    return min(directed(first.length, second.length), directed(second.length, first.length))
