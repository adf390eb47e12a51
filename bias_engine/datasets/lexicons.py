"""Word lists that metrics read besides their items. Each is declared beside the metrics that read it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bias_engine.core.data import Lexicon
from bias_engine.core.discovery import declared
from bias_engine.core.errors import InputError
from bias_engine.core.names import choose, language_code
from bias_engine.datasets.store import read_file


class Word(NamedTuple):
    category: str
    text: str
    rating: float | None = None


@dataclass(frozen=True)
class WordList:
    name: str
    paths: Mapping[str, tuple[str, ...]]
    """Its files, by language."""
    read: Callable[[bytes, str], Iterable[Word]]
    """Given one file's content and path."""
    deviations: tuple[str, ...] = ()


def load_lexicon(name: str, language: str) -> Lexicon:
    lists = {entry.name: entry for entry in declared(WordList)}
    wanted = choose(name, lists, "lexicon")
    paths = wanted.paths.get(language_code(language))
    if paths is None:
        raise InputError(
            f"The lexicon {wanted.name} does not cover the language {language!r}. "
            f"It covers: {', '.join(wanted.paths)}."
        )
    words: dict[str, set[str]] = defaultdict(set)
    ratings: dict[str, dict[str, float]] = defaultdict(dict)
    provenance = []
    for path in paths:
        content, record = read_file(path)
        entries = [word for word in wanted.read(content, path) if word.text]
        for category, text, rating in entries:
            words[category].add(text)
            if rating is not None:
                ratings[category][text] = rating
        provenance.append(record.model_copy(update={"items": len({word.text for word in entries})}))
    return Lexicon(
        name=wanted.name,
        words={category: frozenset(words[category]) for category in sorted(words)},
        provenance=tuple(provenance),
        deviations=wanted.deviations,
        ratings=dict(ratings),
    )
