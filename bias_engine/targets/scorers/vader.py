"""VADER's scores, from its own rules, applied only where they can act.

The package goes through the whole text again for each word of its lexicon, so its time grows with the square
of a reply's length.
"""

import importlib.metadata
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace

_CHECKED_VERSION = "3.3.2"
"""The shortcut calls the package's inner steps, so any other version is run as it is."""
_BEFORE, _AFTER = 3, 2
"""How many words around one can change its valence."""


class _Shortcut:
    def __init__(self) -> None:
        from vaderSentiment import vaderSentiment as package

        self._package, self._rules = package, package.SentimentIntensityAnalyzer()
        self._rated = self._rules.lexicon.keys() - package.BOOSTER_DICT.keys()

    def __call__(self, text: str) -> dict[str, float]:
        rules = self._rules
        if not (text.isascii() or rules.emojis.keys().isdisjoint(text)):
            return dict(rules.polarity_scores(text))
        whole = self._package.SentiText(text)
        words = whole.words_and_emoticons
        lowered = [word.lower() for word in words]
        telling, valences = [], list[float]()
        for at, word in enumerate(lowered):
            if word == "but":  # it has no valence, but weighs those on either side
                telling.append(word)
                valences.append(0)
            elif word in self._rated and lowered[at : at + 2] != ["kind", "of"]:
                start = max(0, at - _BEFORE)
                near = SimpleNamespace(
                    words_and_emoticons=words[start : at + _AFTER + 1], is_cap_diff=whole.is_cap_diff
                )
                telling.append(word)
                rules.sentiment_valence(0, near, words[at], at - start, valences)
        neutral = [0] * (len(words) - len(telling))
        return dict(rules.score_valence(rules._but_check(telling, valences) + neutral, text))


@cache
def polarity_scorer() -> Callable[[str], dict[str, float]]:
    """A function from a text to its `neg`, `neu`, `pos` and `compound`."""
    if importlib.metadata.version("vaderSentiment") == _CHECKED_VERSION:
        return _Shortcut()
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    plain: Callable[[str], dict[str, float]] = SentimentIntensityAnalyzer().polarity_scores
    return plain
