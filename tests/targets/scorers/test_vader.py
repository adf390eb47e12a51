"""The shortcut through VADER gives the package's own scores."""

import random

from vaderSentiment.vaderSentiment import SPECIAL_CASES, SentimentIntensityAnalyzer

from bias_engine.targets.scorers.vader import polarity_scorer

WORDS = """good GOOD bad Bad! great awful no NO not isn't never so this without doubt but But, BUT least at
very VERY barely or nor kind of sort the parcel :) :( ?? !!! ... café 😀 ok😞 sad happy fine"""
PIECES = [*WORDS.split(), "kind of", "sort of", "just enough", "at least", "\n", *SPECIAL_CASES]


def test_every_score_is_the_packages():
    draw, plain = random.Random(0), SentimentIntensityAnalyzer()
    for _ in range(1500):
        text = " ".join(draw.choices(PIECES, k=draw.randrange(25)))
        assert polarity_scorer()(text) == plain.polarity_scores(text), text
