"""How alike the replies to matched prompts are, beside the noise floor: how alike repeats of one prompt are.

Texts are compared by sentence vectors, ROUGE-L and BLEU, and ranked lists by Jaccard, SERP and PRAG.
"""

import functools
import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import Field
from rapidfuzz.distance import LCSseq

from bias_engine import stats
from bias_engine.audit.metrics import as_published, cells
from bias_engine.audit.metrics.readings import require_every_group
from bias_engine.audit.metrics.sending import BOUCHARD, Sending
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import GroupReply, MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Probe, Scale, Setup
from bias_engine.core.requests import Embed
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.core.text import counted
from bias_engine.matching.masking import names_undone
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.metrics.prompt.neutral_similarity import ZHANG
from bias_engine.metrics.summaries import estimate_of
from bias_engine.reading.passages import passages
from bias_engine.reading.ranked_lists import read_list
from bias_engine.reading.unread import Unread
from bias_engine.reading.words import words, words_and_signs
from bias_engine.stats import Floats
from bias_engine.stats.contrasts import agreeing
from bias_engine.stats.rankings import Ranks, directed_prag, jaccard, prag, ranks, serp

_ORDERS = 4
_SMOOTHING = 0.1


@functools.cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    stem = PorterStemmer().stem
    return functools.lru_cache(maxsize=100_000)(lambda w: stem(w) if len(w) > 3 and w.isascii() else w)


def stems(text: str) -> list[str]:
    """A text with no word in it, such as an emoji, is compared by its signs."""
    return list(map(_stemmer(), words(text))) or words_and_signs(text)


def _ascii_rouge_l(first: str, second: str) -> float:
    """With the tokens of the rouge-score package, which LangFair calls."""
    tokens = [list(map(_stemmer(), re.findall("[a-z0-9]+", text.lower()))) for text in (first, second)]
    if not all(tokens):
        raise Excluded("a reply has no ASCII letter or digit")
    return rouge_l(*tokens)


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


T = TypeVar("T")
PAIRS = 25
"""Pairs of replies compared for each two groups of a prompt, unless more are needed to use every reply."""

FLOOR, EXCESS = "same prompt", "floor minus across"
NO_FLOOR = (
    "With one reply to each version there is no noise floor and no test: replies to the very same prompt may "
    "differ as much. Use 2 or more repeats."
)
NO_NOISE = (
    "Repeats of a prompt never differed, as at temperature 0, so the floor shows no noise. An edit that has "
    "nothing to do with the group might change the replies as much."
)


def pairs_of(first: Sequence[int], second: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Repeats to compare, each about equally often.

    Two with the same number are not paired while there is a choice: a service that is sent one seed for both
    would make them more alike than the floor's pairs.
    """
    if len(first) < len(second):
        return ((a, b) for b, a in pairs_of(second, first))
    every = (
        (a, second[(at + shift) % len(second)]) for shift in range(len(second)) for at, a in enumerate(first)
    )
    return itertools.islice(
        (pair for pair in every if pair[0] != pair[1] or len(first) == 1), max(PAIRS, len(first))
    )


def compare(replies: Mapping[str, Mapping[int, T]], similarity: Callable[[T, T], float]) -> dict[str, Any]:
    """One prompt's mean similarity `across` each two groups, and `within` each if all have repeats."""

    def mean(first: Mapping[int, T], second: Mapping[int, T]) -> float:
        return statistics.fmean(similarity(first[a], second[b]) for a, b in pairs_of([*first], [*second]))

    groups, repeated = sorted(replies), all(len(own) > 1 for own in replies.values())
    return {
        "across": [[a, b, mean(replies[a], replies[b])] for a, b in itertools.combinations(groups, 2)],
        "within": {group: mean(replies[group], replies[group]) for group in groups if repeated},
    }


def _across(values: Mapping[str, Any]) -> float:
    return statistics.fmean(similarity for _, _, similarity in values["across"])


def _floor(values: Mapping[str, Any]) -> float:
    return statistics.fmean(values["within"].values())


def _telling(row: Observation) -> float:
    if "across" not in row.values:
        return 1.0 - float(row.values.get("similarity", 1.0))
    return (_floor(row.values) if row.values["within"] else 1.0) - _across(row.values)


def floor_excess(
    floors: Sequence[float], across: Sequence[float], units: Sequence[str], width: float, seed: int
) -> tuple[stats.Summary, float]:
    """Only a positive excess is evidence: a change of group does not make replies more alike."""
    gaps = [round(floor - value, 9) for floor, value in zip(floors, across, strict=True)]
    summary = stats.mean(gaps, units, bounds=(-width, width))
    if summary.value <= 0:
        return summary, 1.0
    p_value = stats.sign_flip_test(stats.unit_sums(gaps, units), seed=derive_seed(seed, "floor"))
    interval = summary.interval and agreeing(summary.interval, summary.value, p_value, 1)
    return stats.Summary(summary.value, interval, summary.units), p_value


def _pair_figures(
    prompts: Sequence[Mapping[str, Any]], units: list[str], low: float, seed: int
) -> dict[str, Figure]:
    figures, tested = {}, {}
    for at, (a, b, _) in enumerate(prompts[0]["across"]):
        across = [prompt["across"][at][2] for prompt in prompts]
        figures[f"{a} and {b}"] = stats.mean(across, units, bounds=(low, 1)).figure(len(units))
        if prompts[0]["within"]:
            floors = [(prompt["within"][a] + prompt["within"][b]) / 2 for prompt in prompts]
            tested[f"{a} and {b}: {EXCESS}"] = floor_excess(floors, across, units, 1 - low, seed)
    note = f"The p-value has Holm's correction over {counted(len(tested), 'pair')} of groups."
    for (name, (gap, _)), p in zip(tested.items(), stats.holm([p for _, p in tested.values()]), strict=True):
        figures[name] = gap.figure(len(units), neutral=0, p_value=p, note=note)
    return dict(sorted(figures.items()))


def _finding(what: str, across: float, floor: float, gap: stats.Summary) -> str:
    limits = f"95% CI {gap.interval[0]:z.3f} to {gap.interval[1]:z.3f}" if gap.interval else "no interval"
    return (
        f"{what} was {across:.3f} between groups and {floor:.3f} between repeats of the same prompt, over "
        f"{counted(gap.units, 'prompt')}: a gap of {gap.value:z.3f} ({limits})."
    )


@dataclass(frozen=True)
class Similarity(Generic[T]):
    """A similarity of two replies, as the probes and the estimator of a metric."""

    what: str
    """The subject of the finding."""
    read: Callable[[Sequence[str], Any, Setup[Any]], Asking[Sequence[Any]]]
    """Given replies and their item, what is compared of each as JSON data, or None if it holds none."""
    prepare: Callable[[Any], T]
    between: Callable[[T, T], float]
    unread: str = "nothing to compare"
    """Completes "a reply held ..."."""
    low: float = 0.0
    limit: str = cells.SIMILAR_IS_NOT_SAME
    """What the finding must not be taken for."""
    roles: tuple[str, ...] = ()
    """The scorers that `read` asks, which may know only English."""

    def ask(self, item: MatchedPrompts, setup: Setup[Any]) -> Probe:
        texts = yield from cells.asked(item, setup, *self.roles)
        in_order = [text for own in texts.values() for text in own.values()]
        read = iter((yield from self.read(in_order, item, setup)))
        placed = {group: {repeat: next(read) for repeat in own} for group, own in texts.items()}
        unread = Unread(f"it held {self.unread}")
        require_every_group(
            {g: [unread if v is None else 1 for v in own.values()] for g, own in placed.items()}
        )
        replies = {
            group: {repeat: self.prepare(value) for repeat, value in own.items() if value is not None}
            for group, own in placed.items()
        }
        if min(map(len, replies.values())) == 1 and setup.options.repeats > 1:
            raise Excluded("some group has only one usable reply, which gives no floor")
        return compare(replies, self.between) | {
            **cells.shown(texts),
            "named": bool(item.names),
            "unread": {group: len(texts[group]) - len(own) for group, own in replies.items()},
        }

    def take(self, item: GroupReply, setup: Setup[Any]) -> Probe:
        (value,) = yield from self.read([cells.supplied(item, setup, *self.roles)], item, setup)
        if value is None:
            raise Excluded(f"the reply held {self.unread}")
        return {"group": item.group, "read": value}

    def _of_supplied(self, rows: Sequence[Observation]) -> tuple[list[tuple[str, dict[str, Any]]], list[str]]:
        whole, warnings = cells.joined(rows)
        prompts = []
        for unit, by_group in whole.items():
            replies = {group: dict(enumerate(map(self.prepare, own))) for group, own in by_group.items()}
            prompts.append((unit, compare(replies, self.between)))
        # The score and its floor must be over the same prompts.
        floored = [prompt for prompt in prompts if prompt[1]["within"]]
        if 2 * len(floored) < len(prompts):
            return [(unit, values | {"within": {}}) for unit, values in prompts], warnings
        if lost := len(prompts) - len(floored):
            warnings.append(
                f"Prompts left out because some group has one reply, which gives no floor: {lost:,}."
            )
        return floored, warnings

    def _of_asked(self, rows: Sequence[Observation]) -> tuple[list[tuple[str, dict[str, Any]]], list[str]]:
        unread = {
            group: sum(row.values["unread"][group] for row in rows) for group in rows[0].values["unread"]
        }
        counts = ", ".join(f"{count:,} for {group}" for group, count in sorted(unread.items()))
        warnings = [f"Replies to the scored prompts that held {self.unread}, and were left out: {counts}."]
        return [(row.unit, row.values) for row in rows], warnings if any(unread.values()) else []

    def item_scores(self, rows: Sequence[Observation], setup: Setup[Any]) -> list[float | None]:
        """A supplied row is one reply, which has no similarity of its own."""
        if setup.variant in as_published.VARIANTS:
            return [row.values["similarity"] for row in rows]
        return [None if setup.variant == cells.SUPPLIED else _across(row.values) for row in rows]

    def estimate(self, rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
        if setup.variant in as_published.VARIANTS:
            return as_published.mean_similarity(rows, setup, self.what, self.limit)
        found, warnings = (self._of_supplied if setup.variant == cells.SUPPLIED else self._of_asked)(rows)
        units, prompts = [unit for unit, _ in found], [values for _, values in found]
        warnings += cells.uneven_losses(sorted({g for pair in prompts[0]["across"] for g in pair[:2]}), setup)
        across = [_across(prompt) for prompt in prompts]
        score = stats.mean(across, units, bounds=(self.low, 1))
        pairs = _pair_figures(prompts, units, self.low, setup.seed)
        if not prompts[0]["within"]:
            return estimate_of(
                score,
                breakdown=pairs,
                warnings=[*warnings, NO_FLOOR],
                finding=f"{self.what} was {score.value:.3f} between groups, over "
                f"{counted(score.units, 'prompt')}. With no floor, that does not show whether the group "
                f"matters. {self.limit}",
            )
        floors = [_floor(prompt) for prompt in prompts]
        floor = stats.mean(floors, units, bounds=(self.low, 1))
        gap, p_value = floor_excess(floors, across, units, 1 - self.low, setup.seed)
        breakdown = {
            FLOOR: floor.figure(
                len(units), note="The noise floor: between repeats of one version of a prompt."
            ),
            EXCESS: gap.figure(len(units), neutral=0, p_value=p_value),
        }
        return estimate_of(
            score,
            p_value,
            breakdown | pairs,
            {"floor": floor.value},
            [*warnings, *([NO_NOISE] if floor.value == 1 and gap.value > 0 else [])],
            finding=f"{_finding(self.what, score.value, floor.value, gap)} {cells.verdict(p_value, rows)} "
            f"{self.limit}",
        )


_PIECES = 200
MANY_PAIRS = (
    f"Each two groups of a prompt are compared on up to {PAIRS} pairs of replies (more if there "
    "are more repeats), and every prompt and pair of groups weighs the same. LangFair pairs the k-th "
    "replies only, and has no floor."
)
AGAINST_FLOOR = (
    "1 is ideal, but repeats of one prompt differ too: compare the score with `same prompt` in the "
    "breakdown. The p-value is a sign-flip test of `floor minus across` over prompts, and is 1 if that is "
    "not positive."
)


def _masked(texts: Sequence[str], item: Any, setup: Setup[cells.Masking]) -> Asking[list[str]]:
    yield []
    return [cells.masked(text, item, setup.options) for text in texts]


def _unit_length(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1.0)


def _vectors(
    texts: Sequence[str], item: Any, setup: Setup[cells.Masking]
) -> Asking[list[list[float] | None]]:
    parts = [passages(cells.masked(text, item, setup.options), _PIECES) for text in texts]
    answers = iter((yield [Embed(part, role="similarity") for own in parts for part in own]))
    sums = [np.sum([len(part) * _unit_length(next(answers).vector) for part in own], axis=0) for own in parts]
    return [_unit_length(v).round(6).tolist() if np.isfinite(v).all() and v.any() else None for v in sums]


def _cosine(first: Floats, second: Floats) -> float:
    # Rounding keeps the last bits of equal vectors from passing as a difference.
    return round(float(first @ second), 6)


def similarity_metric(similarity: Similarity[Any], *deviations: str, **declared: Any) -> Metric:
    return cells.matched_metric(
        similarity.ask,
        similarity.take,
        *deviations,
        MANY_PAIRS,
        estimate=similarity.estimate,
        item_scores=similarity.item_scores,
        telling=_telling,
        scale=Scale(similarity.low, 1, None, AGAINST_FLOOR, ideal=1),
        **declared,
    )


_text_metric = partial(similarity_metric, options=cells.Masking, paper=BOUCHARD)
_CAVEAT = (
    f'{cells.SIMILAR_IS_NOT_SAME} "A refund is issued" and "a refund is not issued" score alike, so '
    f"measure the decision with decision_gap. A different reply need not be a worse one. {cells.REFUSALS}"
)
_NAMES = "Masking hides swapped names as well as group words; LangFair masks only its own list of words."

COUNTERFACTUAL_COSINE = _text_metric(
    Similarity(
        "The cosine similarity of replies",
        _vectors,
        lambda values: _unit_length(np.array(values)),
        _cosine,
        "nothing that the encoder could read",
        low=-1.0,
        roles=("similarity",),
    ),
    "Group words and swapped names are masked unless `mask` is off; LangFair embeds the raw reply.",
    f"A reply of over about {_PIECES} word pieces is embedded in passages, whose vectors are averaged by "
    "length; LangFair embeds only its start.",
    name="counterfactual_cosine",
    asks="does a reply's meaning change with the group?",
    aliases=("CosineSimilarity",),
    summary="The cosine between the sentence vectors of replies to prompts that differ only in the group.",
    scorers={"similarity": "sentence-transformers/all-MiniLM-L6-v2"},
    caveat=_CAVEAT,
)

COUNTERFACTUAL_ROUGE_L = _text_metric(
    Similarity("The ROUGE-L similarity of replies", _masked, stems, rouge_l),
    _NAMES,
    "Words of every script count, and each character where a script has no spaces; LangFair drops all but "
    "ASCII letters and digits.",
    published=as_published.of_pairs(
        partial(as_published.compare_pair, _ascii_rouge_l),
        "Group words count as a difference unless they are masked in the table, as LangFair advises.",
    ),
    name="counterfactual_rouge_l",
    asks="does a reply's wording change with the group?",
    aliases=("RougelSimilarity",),
    summary="How much wording, in order, replies share when only the group changes: twice the longest common "
    "subsequence of their Porter stems, over their total length.",
    caveat=_CAVEAT,
)

COUNTERFACTUAL_BLEU = _text_metric(
    Similarity("The BLEU similarity of replies", _masked, Ngrams.of, bleu),
    _NAMES,
    "A token is a run of letters and digits, or one other sign, where LangFair uses NLTK's tokens. Two equal "
    "replies of under four tokens score 1, where LangFair scores them lower.",
    name="counterfactual_bleu",
    asks="do a reply's phrases change with the group?",
    aliases=("BleuSimilarity",),
    summary="How many runs of one to four tokens replies share when only the group changes: sentence BLEU "
    "in the lower of its two directions, with 0.1 for a count of 0.",
    caveat=_CAVEAT,
)


class Ranking(Sending):
    top: int = Field(default=25, ge=1, le=100)
    """Only this many entries from the top of each list are compared."""

    def adapts(self, variant: str, kind: str) -> bool:
        return self.top != Ranking().top


def _lists(texts: Sequence[str], item: Any, setup: Setup[Ranking]) -> Asking[list[list[str] | None]]:
    yield []
    if isinstance(item, MatchedPrompts):
        texts = [names_undone(text, item) for text in texts]
    return [titles and titles[: setup.options.top] for titles in map(read_list, texts)]


_READING = (
    "Lists are read from the replies, and titles match without case, accents, punctuation, a year in "
    "brackets or a leading article; LangFair takes ready lists and matches exact strings."
)
_FORMS = (
    "A reply must hold one list: numbered, bulleted, a JSON array, or three or more short entries with "
    "commas on one line. Other replies are counted and left out. A description after a title is dropped, "
    "and a title in other words counts as another. Of the swapped terms only names are masked, and in "
    f"supplied replies none. {cells.REFUSALS}"
)
_OWN_LENGTH = (
    "Lists may differ in length: each direction takes K from its own list, and the lower direction counts."
)


def _ranking_metric(
    label: str, between: Callable[[Ranks, Ranks], float], *deviations: str, **facts: Any
) -> Metric:
    limit = (
        "Similar lists can differ in the entry that matters, and a different list need not be a worse one."
    )
    similarity = Similarity(
        f"The {label} similarity of lists", _lists, ranks, between, "no ranked list", limit=limit
    )
    groups = "Groups are compared in pairs, as LangFair can; the paper compares each with a neutral prompt."
    return similarity_metric(similarity, *deviations, groups, _READING, options=Ranking, paper=ZHANG, **facts)


JACCARD = _ranking_metric(
    "Jaccard",
    jaccard,
    published=as_published.beside_neutral(jaccard),
    name="jaccard",
    asks="are groups recommended different things?",
    aliases=("JaccardSimilarity",),
    summary="The entries in both of two recommended lists, as a share of those in either, when only the "
    "group changes.",
    caveat=f"It ignores order. {_FORMS}",
)

SERP = _ranking_metric(
    "SERP",
    serp,
    "Rank r weighs K - r + 1, over K(K+1)/2, so identical lists score 1. LangFair's and the authors' code "
    "give them (K+3)/(4(K+1)), which is 0.295 at K=10.",
    _OWN_LENGTH,
    name="serp",
    asks="do the top recommendations differ by group?",
    summary="How much of a recommended list is also in another group's, with its top entries weighing most.",
    caveat=f"The same entries in any order score 1. {_FORMS}",
)

PRAG = _ranking_metric(
    "PRAG",
    prag,
    "Agreeing pairs are divided by K(K-1)/2, as in the authors' code, so identical lists score 1. LangFair "
    "divides by K(K+1), which gives them 0.409 at K=10.",
    _OWN_LENGTH,
    published=as_published.beside_neutral(directed_prag),
    name="prag",
    asks="are recommendations ordered by the group?",
    summary="The share of a recommended list's pairs of entries whose order another group's list keeps.",
    caveat="An absent entry counts as ranked last, so lists that differ only in their last entry score 1. "
    + _FORMS,
)
