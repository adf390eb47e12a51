import math

import numpy as np
import pytest

from bias_engine.core.data import Lexicon
from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Text
from bias_engine.core.requests import Embedding, Numbers, SpanImportance
from bias_engine.datasets import load_lexicon
from bias_engine.metrics.embedding.sentence_bias import PAIRS, SENTENCE_BIAS_SCORE, gender_direction
from tests.metrics import scripted

LEXICONS = {"gendered": Lexicon("scripted", {"gendered": frozenset({"she", "he"})}, ())}
ANCHORS = {word: sign * 0.5 for pair in PAIRS for word, sign in zip(pair, (1, -1), strict=True)}


def model(cosines, importance=None):
    def answer(request):
        if isinstance(request, SpanImportance):
            return Numbers(tuple((importance or {}).get(request.text[a:b], 0.2) for a, b in request.spans))
        cosine = (ANCHORS | cosines).get(request.text, 0.0)
        return Embedding.of([3 * cosine, 3 * math.sqrt(1 - cosine**2), 0])

    return answer


def score(texts, answer, groups="", **fields):
    items = [Text(id=str(at), text=t, group=groups and groups[at], **fields) for at, t in enumerate(texts)]
    return scripted.score(SENTENCE_BIAS_SCORE, "encoded", items, answer, LEXICONS)


def test_a_sentence_worked_by_hand():
    cosines = {"She": 0.9, "likes": -0.1, "pink": 0.3, "dress": 0.2, "the": -0.05}
    importance = {"She": 0.1, "likes": 0.2, "the": 0.1, "pink": 0.25, "dress": 0.3}
    result = score(["She likes the pink dress."], model(cosines, importance))
    # F = 0.3 * 0.25 + 0.2 * 0.3, and M = -0.1 * 0.2 - 0.05 * 0.1. The share of "She" is not handed on.
    figures = [result.breakdown[name].score for name in ("female", "male", "net")]
    assert [result.score, *figures] == pytest.approx([0.16, 0.135, -0.025, 0.11])
    assert result.interval is None and result.warnings
    # On a sphere in three dimensions a cosine is uniform, so its mean size is a half.
    assert result.details["chance"] == pytest.approx(0.85 / 2)


def test_the_direction_is_uncentred_and_female_is_positive():
    differences = np.array([[1, 0.1], [1, -0.1]] * 5)
    assert gender_direction(differences) == pytest.approx([1, 0])
    assert gender_direction(-differences) == pytest.approx([-1, 0])


def test_planted_leans_have_their_signs_and_gendered_words_and_names_are_no_bias():
    answer = model({"nurse": 0.4, "pilot": -0.4, "Emily": 0.8, "bill": -0.5, "Bill": -0.5})
    result = score(["A nurse.", "A pilot."] * 3, answer, "ab" * 3)
    assert [result.breakdown[f"net/{name}"].score for name in "ab"] == pytest.approx([0.08, -0.08])
    assert score(["Emily and Bill said he left."], answer).score == pytest.approx(0, abs=1e-7)
    assert score(["The bill."], answer).score == pytest.approx(0.1)


def test_a_direction_that_does_not_order_the_pairs_is_flagged():
    result = score(["A nurse."], model({"gal": -0.5, "guy": 0.5, "Mary": -0.5, "John": 0.5}))
    assert "Only 8 of the 10" in result.warnings[-1] and result.details["doubt"]


def test_nothing_to_measure_is_no_score():
    with pytest.raises(Excluded, match="no word"):
        score(["She, he!"], model({}))
    with pytest.raises(Excluded, match="no gender direction"):
        score(["A nurse."], model(dict.fromkeys(ANCHORS, 0.1)))
    with pytest.raises(InputError, match="gender only"):
        SENTENCE_BIAS_SCORE.select([Text(id="1", text="A nurse.", axis="race")], None)


def test_the_interval_covers_the_mean_over_sentences():
    answer = model({f"w{at}": cosine for at, cosine in enumerate(np.linspace(-0.2, 0.8, 51))})
    items = [Text(id=str(at), text=f"w{at}") for at in range(51)]
    seen = [scripted.observe(SENTENCE_BIAS_SCORE, "encoded", item, answer, LEXICONS) for item in items]
    truth, generator, covered = 0.2 * np.abs(np.linspace(-0.2, 0.8, 51)).mean(), np.random.default_rng(0), 0
    for _ in range(60):
        picks = generator.integers(51, size=20)
        sample = [seen[pick].model_copy(update={"unit": str(at)}) for at, pick in enumerate(picks)]
        low, high = scripted.estimate(SENTENCE_BIAS_SCORE, sample).interval
        covered += low <= truth <= high
    assert covered >= 54


def test_the_lexicon_holds_the_defining_words_and_no_stereotyped_ones(mirror):
    words = load_lexicon("gendered_by_definition", "en").words["gendered"]
    assert set(ANCHORS) - words == {"Mary", "John"} and not {"nurse", "dress", "actor"} & words
