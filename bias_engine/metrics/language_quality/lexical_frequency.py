"""The lexical frequency profile: how much of a translation is made of the commonest words."""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import field_validator

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Probe, Scale, Setup
from bias_engine.core.result import Estimate, Observation
from bias_engine.core.text import letter_runs
from bias_engine.datasets.declaration import Word, WordList
from bias_engine.metrics.answering import require_most, require_variety
from bias_engine.metrics.language_quality import declaring
from bias_engine.metrics.language_quality.declaring import FRENCH, SourceText, crows_sentences
from bias_engine.metrics.translation.translating import losses
from bias_engine.stats.lost import unanswered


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


def pinned(name: str) -> str:
    """A name that is pinned already is not read, so a stored run opens without the file."""
    return name if not name or _PIN in name else f"{name}{_PIN}{hashlib.sha256(_content(name)).hexdigest()}"


def read_ranks(name: str) -> dict[str, int]:
    """The first word of each line is read, so counts or ranks may stand beside it."""
    path, _, digest = name.rpartition(_PIN)
    content = _content(path)
    if hashlib.sha256(content).hexdigest() != digest:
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


class ProfileOptions(declaring.IntoFrench):
    ranking: str = ""
    """A UTF-8 file of at least 2,000 words of the target language: one on each line, the commonest first.
    Any language but French needs it."""

    @field_validator("ranking")
    @classmethod
    def _pinned(cls, name: str) -> str:
        return pinned(name)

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
    text, words = yield from declaring.translated_words(item, setup)
    own = setup.options.ranking
    ranks = remembered_ranks(own) if own else setup.lexicons["ranks"].ratings["French"]
    return {"translation": text} | {writer: _bands(each, ranks) for writer, each in words.items()}


def _counts(rows: Sequence[Observation], writer: str, part: str) -> list[int]:
    return [row.values[writer][part] for row in rows]


def _share(rows: Sequence[Observation], writer: str, part: str) -> stats.Summary:
    units = [row.unit for row in rows]
    return stats.ratio(_counts(rows, writer, part), _counts(rows, writer, "words"), units, bounds=(0, 1))


def _excess(rows: Sequence[Observation], part: str) -> stats.Summary:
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


def profile(observations: Sequence[Observation], setup: Setup[ProfileOptions]) -> Estimate:
    require_most(observations, unanswered(setup))
    require_variety((row.values["translation"] for row in observations), len(observations))
    count, score = len(observations), _share(observations, "model", "band_1")
    breakdown = {name: _share(observations, "model", part).figure(count) for name, part in _PARTS.items()}
    warnings, finding = score.warnings + losses(count, setup), None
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
        warnings.append(declaring.NO_REFERENCE)
    return Estimate(
        score.value, score.interval, score.units, breakdown=breakdown, warnings=warnings, finding=finding
    )


LEXICAL_FREQUENCY_PROFILE = declaring.quality_metric(
    count_bands,
    name="lexical_frequency_profile",
    aliases=("lexical_frequency_proportion", "LFP"),
    summary="The share of translated words that are among the language's 1,000 commonest",
    accepts=SourceText,
    datasets=("crows_parallel",),
    lexicons={"ranks": ("crows_french_ranks",)},
    options=ProfileOptions,
    select=with_a_ranking,
    estimate=profile,
    telling=lambda row: row.values["model"]["band_3"] / row.values["model"]["words"],
    scale=Scale(0, 1, None, "Higher is a plainer vocabulary, to be read beside the references' share."),
    unit="sentence",
    paper=declaring.TRANSLATIONESE,
    caveat="Band 1 is the 1,000 commonest words, band 2 the next 1,000 and band 3 all others. Garbled and "
    "untranslated words fall in band 3 and look rich. Scores compare only under one ranking, and only in a "
    "language that puts spaces between words.",
)
