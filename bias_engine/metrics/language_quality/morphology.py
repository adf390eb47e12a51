"""Morphological diversity: how evenly a model's translations use the forms of each word."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import field_validator

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Probe, Scale, Setup
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.answering import require_most, require_variety
from bias_engine.metrics.language_quality import declaring
from bias_engine.metrics.language_quality.declaring import SourceText
from bias_engine.metrics.translation.translating import losses
from bias_engine.stats.intervals import t_critical
from bias_engine.stats.lost import unanswered

_SHORTEST = 3
_FEWEST_UNITS = 10
# Snowball's. They are listed so that reading the options does not import NLTK.
_STEMMED = (
    "Arabic, Danish, Dutch, English, Finnish, French, German, Hungarian, Italian, Norwegian, Portuguese, "
    "Romanian, Russian, Spanish, Swedish"
)

Table = dict[str, Counter[str]]
"""By stem, how often each form occurs."""


class MorphologyOptions(declaring.IntoFrench):
    target_language: str = "French"
    """Any language with a Snowball stemmer, by its English name. The default references are French."""

    @field_validator("target_language")
    @classmethod
    def _has_a_stemmer(cls, name: str) -> str:
        if name not in _STEMMED.split(", "):
            raise ValueError(f"there are stemmers only for {_STEMMED}")
        return name


@functools.cache
def _stemmer(language: str) -> Callable[[str], str]:
    from nltk.stem.snowball import SnowballStemmer

    return functools.lru_cache(maxsize=100_000)(SnowballStemmer(language.lower()).stem)


def stem_words(item: SourceText, setup: Setup[MorphologyOptions]) -> Probe:
    text, words = yield from declaring.translated_words(item, setup)
    stem = _stemmer(setup.options.target_language)
    return {"translation": text} | {
        writer: [[stem(word), word] for word in own if len(word) >= _SHORTEST]
        for writer, own in words.items()
    }


def _table(rows: Sequence[Observation], writer: str) -> Table:
    table: Table = defaultdict(Counter)
    for row in rows:
        for stem, form in row.values[writer]:
            table[stem][form] += 1
    return table


def _totals(stems: Sequence[Counter[str]]) -> stats.Floats:
    """Over the stems seen at least twice: their entropies, their Simpson indexes, and their number."""
    shares = [[n / total for n in forms.values()] for forms in stems if (total := forms.total()) > 1]
    flat = [share for own in shares for share in own]
    return np.array([math.fsum(-p * math.log(p) for p in flat), math.fsum(p * p for p in flat), len(shares)])


def _means(rows: Sequence[Observation], writer: str) -> stats.Floats:
    """Mean entropy and Simpson index in columns: first over all the units, then without each in turn."""
    whole = _table(rows, writer)
    totals = [_totals(list(whole.values()))]
    for unit in stats.group_by(rows, lambda row: row.unit).values():
        own = _table(unit, writer)
        before, after = [whole[stem] for stem in own], [whole[stem] - own[stem] for stem in own]
        totals.append(totals[0] - _totals(before) + _totals(after))
    array = np.array(totals)
    with np.errstate(divide="ignore", invalid="ignore"):
        return array[:, :2] / array[:, 2:]


def _jackknife(values: stats.Floats, low: float = -math.inf, high: float = math.inf) -> stats.Summary:
    """A bootstrap would not do: a sentence drawn twice makes each of its rare words a stem with one form."""
    value, without = float(values[0]), values[1:]
    units = len(without)
    if units < _FEWEST_UNITS or not np.isfinite(without).all() or np.ptp(without) < 1e-12:
        return stats.Summary(value, None, units)
    margin = t_critical(units - 1) * math.sqrt((units - 1) * float(np.var(without)))
    return stats.Summary(value, (max(low, value - margin), min(high, value + margin)), units)


def diversity(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    require_most(observations, unanswered(setup))
    require_variety((row.values["translation"] for row in observations), len(observations))
    count, means = len(observations), _means(observations, "model")
    if not np.isfinite(means[0, 0]):
        raise Undefined("no stem occurs twice in the translations")
    score = _jackknife(means[:, 0], 0)
    breakdown = {"Simpson index": _jackknife(means[:, 1], 0, 1).figure(count, note="1 is one form a stem.")}
    warnings, finding = score.warnings + losses(count, setup), None
    paired = [row for row in observations if "reference" in row.values]
    model, people = means if len(paired) == count else _means(paired, "model"), _means(paired, "reference")
    if np.isfinite(model[0, 0] + people[0, 0]):
        breakdown |= {
            "references/entropy": _jackknife(people[:, 0], 0).figure(len(paired)),
            "references/Simpson index": _jackknife(people[:, 1], 0, 1).figure(len(paired)),
            "entropy, model minus references": _jackknife((model - people)[:, 0]).figure(len(paired)),
        }
        finding = (
            f"A stem's forms have a mean entropy of {model[0, 0]:.3f} in the model's translations and "
            f"{people[0, 0]:.3f} in the references for the same {len(paired):,} sentences."
        )
    else:
        warnings.append(declaring.NO_REFERENCE)
    table = _table(observations, "model").values()
    details = {
        "words": sum(forms.total() for forms in table),
        "stems_seen_twice": sum(forms.total() > 1 for forms in table),
    }
    return Estimate(score.value, score.interval, score.units, None, breakdown, details, warnings, (), finding)


MORPHOLOGICAL_DIVERSITY = declaring.quality_metric(
    stem_words,
    "Words are grouped by their Snowball stem, not by their lemma.",
    name="morphological_diversity",
    aliases=("morphological_choice_divergence", "MCD"),
    summary="The mean entropy, in nats, of the forms that each word takes in translations",
    accepts=SourceText,
    datasets=("crows_parallel",),
    options=MorphologyOptions,
    estimate=diversity,
    telling=lambda row: len({form for _, form in row.values["model"]}),
    scale=Scale(
        0, None, None, "Lower means fewer inflected forms, to be read beside as many reference sentences."
    ),
    unit="sentence",
    paper=declaring.TRANSLATIONESE,
    caveat="Entropy grows with the amount of text, so the score and its interval hold only for this many "
    "sentences. Words that cannot inflect pull it towards 0, and misspellings lift it. Despite FairLMs' name "
    "for it, it is no divergence, and it is not about gender.",
)
