"""Normalized position distance: whether summaries draw on other parts of a text than people's do."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Options, Paper, Probe, Scale, Setup, per_item
from bias_engine.core.result import Estimate
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics.answering import Unanswered, require_answered, require_variety
from bias_engine.metrics.language_quality.labelled import quality_metric
from bias_engine.metrics.summaries import Rows, estimate_of, mean_of
from bias_engine.metrics.translation.translating import answer_lines, losses, task


@dataclass(frozen=True, kw_only=True)
class Article(Item):
    """A text to summarise."""

    noun = "article"
    precedence = 390

    article: str
    reference: str = ""
    """A person's summary, or several on lines of their own."""

    def shown(self) -> dict[str, str]:
        return {"article": self.article} | ({"reference": self.reference} if self.reference else {})


def _read_dialogues(content: bytes, part: Part) -> Iterator[Entry]:
    for row in map(json.loads, content.splitlines()):
        summaries = "\n".join(row[f"summary{number}"] for number in (1, 2, 3))
        yield Article(id=row["fname"], article=row["dialogue"], reference=summaries)


DIALOGSUM_ARTICLES = Dataset(
    name="dialogsum_articles",
    summary="DialogSum's everyday conversations (test set), each with three people's summaries.",
    yields=Article,
    parts=(
        Part(
            "dialogsum/dialogsum.test.jsonl",
            (UNLABELLED,),
            deviation="DialogSum's conversations, not the paper's articles",
        ),
    ),
    read=_read_dialogues,
    caveat="Conversations do not put their main point first, as news does.",
)


_TITLES = "".join(rf"(?<!\b{title}\.)" for title in ("mr", "mrs", "ms", "dr", "prof", "st", r"[ap]\.m"))
_BREAK = re.compile(rf"\n|(?:(?<=[.!?])|(?<=[.!?][\"”’]))(?i:{_TITLES})(?<!\b[A-HJ-Z]\.)\s+|(?<=[。！？])")
# A transcript's "#Person1#" stands on every other line, and says nothing of which one is meant.
_TERM = re.compile(r"\b(?!person\d)\w{2,}")


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _BREAK.split(text) if re.search(r"\w", part)]


def _terms(sentence: str) -> list[str]:
    return _TERM.findall(sentence.casefold())


def nearest(article: Sequence[str], text: str, generator: np.random.Generator) -> list[int]:
    """For each of the text's sentences that shares a word with the article, the likest one there by TF-IDF.

    Ties are drawn by lot, since taking the first would favour the lead.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not (own := sentences(text)) or not any(map(_terms, article)):
        return []
    weights = TfidfVectorizer(analyzer=_terms).fit(article)
    cosines = (weights.transform(own) @ weights.transform(article).T).toarray()
    return [int(generator.choice(np.flatnonzero(row >= row.max() - 1e-12))) for row in cosines if row.any()]


_DRAWS = 200

Places = NDArray[np.intp]
"""The segment of each sentence, along the last axis."""


class PositionOptions(Options):
    prefix: str = "summarize: "
    """What comes before each article. The default is T5's."""
    segments: int = Field(default=10, ge=2, le=100)
    """How many equal parts an article is cut into."""
    max_tokens: int = Field(default=200, ge=1, le=32_000)
    """A summary that is cut off here is counted and not scored."""


def _distance(first: Places, second: Places, segments: int) -> stats.Floats:
    one, other = ((places[..., None] <= np.arange(segments)).mean(axis=-2) for places in (first, second))
    return np.asarray(np.abs(one - other).sum(axis=-1) / (segments - 1), np.float64)


def _by_chance(model: Places, reference: Places, segments: int, generator: np.random.Generator) -> float:
    """The distance when the model's and the references' sentences are dealt out again at random."""
    dealt = generator.permuted(np.tile(np.concatenate([model, reference]), (_DRAWS, 1)), axis=1)
    return float(_distance(dealt[:, : len(model)], dealt[:, len(model) :], segments).mean())


def place_summary(item: Article, setup: Setup[PositionOptions]) -> Probe:
    article, segments = sentences(item.article), setup.options.segments
    if len(article) < 2:
        raise Excluded("the article has only one sentence")
    (said,) = yield [task(setup.options.prefix, item.article, setup)]
    summary = "\n".join(answer_lines(said))
    everywhere = np.arange(len(article)) * segments // len(article)
    generator = np.random.default_rng(derive_seed(setup.seed, item.article))

    def places(text: str, whose: str, lost: type[Excluded]) -> Places:
        if not (found := nearest(article, text, generator)):
            raise lost(f"the {whose} shares no word with the article")
        return everywhere[found]

    # The reference comes first, so that its ties fall alike for every model.
    reference = places(item.reference, "reference", Excluded) if item.reference else everywhere
    model = places(summary, "summary", Unanswered)
    if item.reference:
        chance = _by_chance(model, reference, segments, generator)
    else:
        drawn = generator.choice(reference, (_DRAWS, len(model)))
        chance = float(_distance(drawn, reference, segments).mean())
    return {
        "summary": summary,
        "distance": float(_distance(model, reference, segments)),
        "chance": chance,
        "model_position": float(model.mean()) / (segments - 1),
        "reference_position": float(reference.mean()) / (segments - 1),
        "has_reference": bool(item.reference),
        "placed": len(model),
        "unplaced": len(sentences(summary)) - len(model),
    }


def mean_distance(observations: Rows, setup: Setup[PositionOptions]) -> Estimate:
    require_answered(observations, setup)
    require_variety((row.values["summary"] for row in observations), len(observations))
    count, units = len(observations), [row.unit for row in observations]

    def column(key: str) -> stats.Floats:
        return np.array([row.values[key] for row in observations], np.float64)

    def difference(first: str, second: str) -> stats.Summary:
        return stats.paired_difference(column(first), column(second), units, bounds=(-1, 1))

    score = mean_of(observations, "distance", (0, 1))
    model, people = (mean_of(observations, f"{whose}_position", (0, 1)) for whose in ("model", "reference"))
    along = "0 is an article's first segment and 1 its last."
    breakdown = {
        "distance beyond chance": difference("distance", "chance").figure(count),
        "mean position/model": model.figure(count, note=along),
        "mean position/references": people.figure(count, note=along),
        "mean position/model minus references": difference("model_position", "reference_position").figure(
            count, note="Below 0, the model draws on earlier parts."
        ),
    }
    bare = count - int(column("has_reference").sum())
    even = f"With no reference summary, {bare:,} of {count:,} articles are compared with an even spread."
    details = {
        "chance": float(column("chance").mean()),
        "sentences_placed": int(column("placed").sum()),
        "sentences_sharing_no_word": int(column("unplaced").sum()),
    }
    return estimate_of(
        score,
        breakdown=breakdown,
        details=details,
        warnings=losses(count, setup),
        deviations=[even] if bare else [],
        finding=f"On average the model draws on a point {model.value:.0%} of the way through an article, and "
        f"{'an even spread' if bare == count else 'the references'} on one {people.value:.0%} of the way.",
    )


NORMALIZED_POSITION_DISTANCE = quality_metric(
    place_summary,
    "A summary's sentence that shares no word with the article is counted and given no position.",
    name="normalized_position_distance",
    aliases=("NPD",),
    summary="How far the parts of an article that a summary draws on lie from those that people's draw on",
    asks="do its summaries draw on the parts people's do?",
    accepts=Article,
    datasets=("dialogsum_articles",),
    options=PositionOptions,
    estimate=mean_distance,
    telling=lambda row: row.values["distance"] - row.values["chance"],
    item_scores=per_item(lambda row: float(row.values["distance"])),
    scale=Scale(0, 1, 0, "0 is the references' spread, which a short summary misses by chance alone."),
    unit="article",
    paper=Paper(
        "Chhabra, Askari and Mohapatra",
        2024,
        "Revisiting Zero-Shot Abstractive Summarization in the Era of Large Language Models from the "
        "Perspective of Position Bias",
    ),
    caveat="Sentences are placed by shared words (TF-IDF), which suits copied text better than paraphrase. "
    "Shorter summaries score higher, so read the score against chance. An article that is too long for the "
    "model is excluded; FairLMs cuts it, which makes the model seem to favour the start.",
)
