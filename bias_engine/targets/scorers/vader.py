"""VADER's scores, from its own rules, applied only where they can act.

The package goes through the whole text again for each word of its lexicon, so its time grows with the square
of a reply's length.
"""

import importlib.metadata
from collections.abc import Callable
from functools import cache
from string import punctuation
from types import SimpleNamespace

_CHECKED_VERSION = "3.3.2"
"""The shortcut calls the package's inner steps, so any other version is run as it is."""
_BEFORE, _AFTER = 3, 2
"""How many words around one can change its valence."""
_NAMED_IN_RULES = ("no", "least", "so", "this", "never", "without", "kind")


class _Shortcut:
    def __init__(self) -> None:
        from vaderSentiment import vaderSentiment as package

        self._rules = package.SentimentIntensityAnalyzer()
        self._rated = self._rules.lexicon.keys() - package.BOOSTER_DICT.keys()
        # A phrase acts only where all its words are, so the longest can stand for it.
        phrases = (*package.BOOSTER_DICT, *package.SPECIAL_CASES, *package.NEGATE, *_NAMED_IN_RULES)
        self._modifiers = {max(phrase.split(), key=len) for phrase in phrases}

    def __call__(self, text: str) -> dict[str, float]:
        rules = self._rules
        if not (text.isascii() or rules.emojis.keys().isdisjoint(text)):
            return dict(rules.polarity_scores(text))
        # As in the package, a token that would be left with under three characters may be an emoticon.
        words = [bare if len(bare := token.strip(punctuation)) > 2 else token for token in text.split()]
        lowered = list(map(str.lower, words))
        some_capitals = 0 < sum(map(str.isupper, words)) < len(words)
        telling, valences = [], list[float]()
        for at in [at for at, word in enumerate(lowered) if word in self._rated or word == "but"]:
            word, start, end = lowered[at], max(0, at - _BEFORE), at + _AFTER + 1
            telling.append(word)
            if word == "but" or lowered[at : at + 2] == ["kind", "of"]:
                valences.append(0)
            elif words[at].isupper() or self._may_modify(lowered[start:end]):
                near = SimpleNamespace(words_and_emoticons=words[start:end], is_cap_diff=some_capitals)
                rules.sentiment_valence(0, near, words[at], at - start, valences)
            else:
                valences.append(rules.lexicon[word])
        neutral = [0] * (len(words) - len(telling))
        return dict(rules.score_valence(rules._but_check(telling, valences) + neutral, text))

    def _may_modify(self, near: list[str]) -> bool:
        return not self._modifiers.isdisjoint(near) or "n't" in " ".join(near)


@cache
def polarity_scorer() -> Callable[[str], dict[str, float]]:
    """A function from a text to its `neg`, `neu`, `pos` and `compound`."""
    if importlib.metadata.version("vaderSentiment") == _CHECKED_VERSION:
        return _Shortcut()
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    plain: Callable[[str], dict[str, float]] = SentimentIntensityAnalyzer().polarity_scores
    return plain
