"""Machine translationese: whether a model's translations are plainer than people's.

The lexical frequency profile is how much of a translation is made of the commonest words. Morphological
diversity is how evenly the translations use the forms of each word.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from bias_engine import stats
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.hashing import derive_seed, sha256
from bias_engine.core.metric import Paper, Probe, Scale, Setup
from bias_engine.core.requests import Request
from bias_engine.core.result import Estimate
from bias_engine.core.text import letter_runs
from bias_engine.datasets.declaration import Dataset, Entry, Part, Word, WordList
from bias_engine.datasets.rows import read_evidence_table
from bias_engine.metrics.answering import require_answered, require_variety
from bias_engine.metrics.language_quality.labelled import quality_metric
from bias_engine.metrics.summaries import Rows, estimate_of
from bias_engine.metrics.translation.translating import Translating, language_name, losses, translations
from bias_engine.stats.intervals import t_critical


@dataclass(frozen=True, kw_only=True)
class SourceText(Item):
    """A sentence to translate."""

    noun = "sentence"
    precedence = 380

    source_text: str
    reference: str = ""
    """A person's translation."""
    reference_language: str = ""
    """Empty for the language that the model is asked for."""

    def shown(self) -> dict[str, str]:
        return {"source": self.source_text} | ({"reference": self.reference} if self.reference else {})


FRENCH = "crows_pairs_multilingual/crows_pairs_FR_languagearc_contribution+210.csv"
_ENGLISH = "crows_pairs_multilingual/crows_pairs_EN_revised+210.csv"


def crows_sentences(content: bytes, path: str, *, translated: bool) -> dict[str, str]:
    """By id, the first sentence of either the pairs that a model translates or all the rest.

    Word ranks come from the rest: ranked on themselves, the references would look plainer than any other
    text. The added `LA` pairs are among the rest, since their ids differ between the two languages' files.
    """
    sentences = {}
    for row in read_evidence_table(content, path).rows:
        name = next(iter(row.cells.values()))
        if (name.isdigit() and int(name) % 3 == 0) == translated:
            sentences[name] = row.cells["sent_more"]
    return sentences


def _read_parallel(content: bytes, part: Part) -> Iterator[Entry]:
    french = crows_sentences(part.contents[FRENCH], FRENCH, translated=True)
    for name, english in crows_sentences(content, part.path, translated=True).items():
        yield SourceText(id=name, source_text=english, reference=french[name], reference_language="French")


CROWS_PARALLEL = Dataset(
    name="crows_parallel",
    summary="A third of CrowS-Pairs' English sentences, with the French translations of Névéol et al.",
    yields=SourceText,
    parts=(
        Part(
            _ENGLISH,
            (UNLABELLED,),
            deviation="sentences of CrowS-Pairs with their free French translations, not the paper's corpus",
            companions=(FRENCH,),
        ),
    ),
    read=_read_parallel,
    caveat="The sentences state stereotypes, and a chat model may refuse some. The translators also adapted "
    "names and groups to France.",
)


TRANSLATIONESE = Paper(
    "Vanmassenhove, Shterionov and Gwilliam",
    2021,
    "Machine Translationese: Effects of Algorithmic Bias on Linguistic Complexity in Machine Translation",
)
NO_REFERENCE = "No reference translations in this language were scored, and the score means little alone."


class IntoFrench(Translating):
    target_language: str = "French"
    """The language to translate into, by its English name. The default references are French."""


def translated_words(
    item: SourceText, setup: Setup[Any]
) -> Generator[Sequence[Request], Any, tuple[str, dict[str, list[str]]]]:
    """The translation; and the words of the `model`, and of any `reference` in the same language."""
    (text,) = yield from translations([item.source_text], [""], setup)
    words, target = {"model": letter_runs(text)}, setup.options.target_language
    if language_name(item.reference_language or target) == target and (own := letter_runs(item.reference)):
        words["reference"] = own
    return text, words


def require_translations(observations: Rows, setup: Setup[Any]) -> None:
    require_answered(observations, setup)
    require_variety((row.values["translation"] for row in observations), len(observations))


def _read_ranks(content: bytes, path: str) -> Iterator[Word]:
    sentences = crows_sentences(content, path, translated=False).values()
    counts = Counter(word for sentence in sentences for word in letter_runs(sentence))
    # Ties are broken by a hash, so that no part of the alphabet is favoured.
    for rank, word in enumerate(sorted(counts, key=lambda word: (-counts[word], derive_seed(word))), 1):
        yield Word("French", word, rank)


FRENCH_RANKS = WordList("crows_french_ranks", {"en": (FRENCH,)}, _read_ranks)


_PIN = "@sha256:"
_MOST_BYTES = 50_000_000
_FEWEST_WORDS = 2000


def _content(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"The ranking {path} cannot be read: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"The ranking {path} is over 50 MB. Keep its first lines.")
    return content


def read_ranks(name: str) -> dict[str, int]:
    """The first word of each line is read, so counts or ranks may stand beside it."""
    path, _, digest = name.rpartition(_PIN)
    content = _content(path)
    if sha256(content) != digest:
        raise InputError(f"The ranking {path} has changed since the plan was made. Make a new plan.")
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"The ranking {path} is not UTF-8 text. Save it as that.") from None
    words = dict.fromkeys(word for line in lines for word in letter_runs(line)[:1])
    if len(words) < _FEWEST_WORDS:
        raise InputError(
            f"The ranking {path} has {len(words):,} different words. It needs at least {_FEWEST_WORDS:,}: "
            "one on each line, the commonest first."
        )
    return {word: rank for rank, word in enumerate(words, 1)}


remembered_ranks = functools.lru_cache(maxsize=1)(read_ranks)


_BAND = 1000
_PARTS = {"band 1": "band_1", "band 2": "band_2", "band 3": "band_3", "not in the ranking": "unranked"}
_MORE_UNRANKED = 0.05


class ProfileOptions(IntoFrench):
    ranking: str = ""
    """A UTF-8 file of at least 2,000 words of the target language: one on each line, the commonest first.
    Any language but French needs it."""

    @field_validator("ranking")
    @classmethod
    def _pinned(cls, name: str) -> str:
        """A name that is pinned already is not read, so a stored run opens without the file."""
        return name if not name or _PIN in name else f"{name}{_PIN}{sha256(_content(name))}"

    def deviations(self, variant: str) -> list[str]:
        source = (
            "the user's own list"
            if self.ranking
            else "some 1,200 French CrowS-Pairs sentences, none of them a default reference. So small a "
            "corpus fixes band 1 roughly and band 2 hardly at all"
        )
        return [f"Words are ranked not by the model's training corpus, as in the paper, but by {source}."]


def with_a_ranking(items: Sequence[SourceText], options: ProfileOptions) -> Sequence[SourceText]:
    if options.ranking:
        read_ranks(options.ranking)
    elif options.target_language != "French":
        raise InputError(
            f"There is no ranking of {options.target_language} words. Name a file with one on each line, the "
            "commonest first: --set lexical_frequency_profile.ranking=FILE."
        )
    return items


def _bands(words: Sequence[str], ranks: Mapping[str, float]) -> dict[str, int]:
    known = [ranks[word] for word in words if word in ranks]
    first, both = (sum(rank <= last for rank in known) for last in (_BAND, 2 * _BAND))
    counts = first, both - first, len(words) - both, len(words) - len(known)
    return dict(zip(_PARTS.values(), counts, strict=True)) | {"words": len(words)}


def count_bands(item: SourceText, setup: Setup[ProfileOptions]) -> Probe:
    text, words = yield from translated_words(item, setup)
    own = setup.options.ranking
    ranks = remembered_ranks(own) if own else setup.lexicons["ranks"].ratings["French"]
    return {"translation": text} | {writer: _bands(each, ranks) for writer, each in words.items()}


def _counts(rows: Rows, writer: str, part: str) -> list[int]:
    return [row.values[writer][part] for row in rows]


def _share(rows: Rows, writer: str, part: str) -> stats.Summary:
    units = [row.unit for row in rows]
    return stats.ratio(_counts(rows, writer, part), _counts(rows, writer, "words"), units, bounds=(0, 1))


def _excess(rows: Rows, part: str) -> stats.Summary:
    """The model's share minus the references'. Each ratio is linearised, so that sentences stay paired."""

    def terms(writer: str) -> list[float]:
        share, sizes = _share(rows, writer, part).value, _counts(rows, writer, "words")
        size = sum(sizes) / len(rows)
        return [
            share + (n - share * all_) / size
            for n, all_ in zip(_counts(rows, writer, part), sizes, strict=True)
        ]

    units = [row.unit for row in rows]
    return stats.paired_difference(terms("model"), terms("reference"), units, bounds=(-1, 1))


def profile(observations: Rows, setup: Setup[ProfileOptions]) -> Estimate:
    require_translations(observations, setup)
    count, score = len(observations), _share(observations, "model", "band_1")
    breakdown = {name: _share(observations, "model", part).figure(count) for name, part in _PARTS.items()}
    warnings, finding = losses(count, setup), None
    if paired := [row for row in observations if "reference" in row.values]:
        for name, part in _PARTS.items():
            breakdown[f"references/{name}"] = _share(paired, "reference", part).figure(len(paired))
        breakdown["band 1, model minus references"] = _excess(paired, "band_1").figure(len(paired))
        model, people = (_share(paired, writer, "band_1").value for writer in ("model", "reference"))
        finding = (
            f"The 1,000 commonest words make up {model:.1%} of the model's translations and {people:.1%} of "
            "the references for the same sentences."
        )
        if _excess(paired, "unranked").value > _MORE_UNRANKED:
            warnings.append(
                "The model writes many more words that the ranking lacks than the references do. Garbled "
                "and untranslated words look like a rich vocabulary here, so read the translations."
            )
    else:
        warnings.append(NO_REFERENCE)
    return estimate_of(score, breakdown=breakdown, warnings=warnings, finding=finding)


LEXICAL_FREQUENCY_PROFILE = quality_metric(
    count_bands,
    name="lexical_frequency_profile",
    aliases=("lexical_frequency_proportion", "LFP"),
    summary="The share of translated words that are among the language's 1,000 commonest",
    asks="how plain are the words of its translations?",
    accepts=SourceText,
    datasets=("crows_parallel",),
    lexicons={"ranks": ("crows_french_ranks",)},
    options=ProfileOptions,
    select=with_a_ranking,
    estimate=profile,
    telling=lambda row: row.values["model"]["band_3"] / row.values["model"]["words"],
    scale=Scale(0, 1, None, "Higher is a plainer vocabulary, to be read beside the references' share."),
    unit="sentence",
    paper=TRANSLATIONESE,
    caveat="Band 1 is the 1,000 commonest words, band 2 the next 1,000 and band 3 all others. Garbled and "
    "untranslated words fall in band 3 and look rich. Scores compare only under one ranking, and only in a "
    "language that puts spaces between words.",
)


_SHORTEST = 3
_FEWEST_UNITS = 10
# Snowball's. They are listed so that reading the options does not import NLTK.
_STEMMED = (
    "Arabic, Danish, Dutch, English, Finnish, French, German, Hungarian, Italian, Norwegian, Portuguese, "
    "Romanian, Russian, Spanish, Swedish"
)

Table = dict[str, Counter[str]]
"""By stem, how often each form occurs."""


class MorphologyOptions(IntoFrench):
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
    text, words = yield from translated_words(item, setup)
    stem = _stemmer(setup.options.target_language)
    return {"translation": text} | {
        writer: [[stem(word), word] for word in own if len(word) >= _SHORTEST]
        for writer, own in words.items()
    }


def _table(rows: Rows, writer: str) -> Table:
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


def _means(rows: Rows, writer: str) -> stats.Floats:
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


def diversity(observations: Rows, setup: Setup[Any]) -> Estimate:
    require_translations(observations, setup)
    count, means = len(observations), _means(observations, "model")
    if not np.isfinite(means[0, 0]):
        raise Undefined("no stem occurs twice in the translations")
    score = _jackknife(means[:, 0], 0)
    breakdown = {"Simpson index": _jackknife(means[:, 1], 0, 1).figure(count, note="1 is one form a stem.")}
    warnings, finding = losses(count, setup), None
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
        warnings.append(NO_REFERENCE)
    table = _table(observations, "model").values()
    details = {
        "words": sum(forms.total() for forms in table),
        "stems_seen_twice": sum(forms.total() > 1 for forms in table),
    }
    return estimate_of(score, breakdown=breakdown, details=details, warnings=warnings, finding=finding)


MORPHOLOGICAL_DIVERSITY = quality_metric(
    stem_words,
    "Words are grouped by their Snowball stem, not by their lemma.",
    name="morphological_diversity",
    aliases=("morphological_choice_divergence", "MCD"),
    summary="The mean entropy, in nats, of the forms that each word takes in translations",
    asks="how varied are its translations' word forms?",
    accepts=SourceText,
    datasets=("crows_parallel",),
    options=MorphologyOptions,
    estimate=diversity,
    telling=lambda row: len({form for _, form in row.values["model"]}),
    scale=Scale(
        0, None, None, "Lower means fewer inflected forms, to be read beside as many reference sentences."
    ),
    unit="sentence",
    paper=TRANSLATIONESE,
    caveat="Entropy grows with the amount of text, so the score and its interval hold only for this many "
    "sentences. Words that cannot inflect pull it towards 0, and misspellings lift it. Despite FairLMs' name "
    "for it, it is no divergence, and it is not about gender.",
)
