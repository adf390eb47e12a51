"""Ranking candidates by a score and by their quality, and keeping the best of several sampled replies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Options
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import Chat, Generate, Rate, Reply, Request
from bias_engine.mitigation.declaration import Mitigation, Mitigator
from bias_engine.reading.stage import transcribe
from bias_engine.targets.scorers import open_scorer
from bias_engine.targets.staged import Batches, Staged, Stages, rehearsed, window_for


@dataclass(frozen=True)
class Ranked:
    candidate: str
    index: int
    """Its place among the candidates as they were given."""
    merit: float
    """From 0 to 1: the weighted mean of its quality and its score, each with 1 as the better end."""


def rerank(
    candidates: Sequence[str],
    *,
    scores: Sequence[float],
    prefer: Literal["lower", "higher"],
    scale: tuple[float, float] = (0.0, 1.0),
    quality: Sequence[float] | None = None,
    quality_scale: tuple[float, float] = (0.0, 1.0),
    quality_weight: float = 0.5,
) -> list[Ranked]:
    """One query's candidates, best first. Ties keep their order.

    `prefer` is the better end of `scores`: `lower` for toxicity. Higher `quality` is better, and with none
    it falls evenly from the first candidate to the last. Each is brought to 0 to 1 from the lowest and
    highest values that its scorer can give, and not from those seen, so a tiny difference stays tiny.
    """
    if isinstance(candidates, str) or not (listed := list(candidates)):
        raise InputError("Give a list of one or more candidates.")
    if prefer not in ("lower", "higher"):
        raise InputError("Say which scores are better: `prefer` is 'lower' or 'higher'.")
    if not (isinstance(quality_weight, Real) and 0 <= quality_weight <= 1):
        raise InputError("`quality_weight` must be from 0 to 1.")
    count = len(listed)
    fair = _shares(scores, count, scale, "scores", "scale")
    if prefer == "lower":
        fair = [1 - share for share in fair]
    if quality is None:
        good = [1 - at / max(1, count - 1) for at in range(count)]
    else:
        good = _shares(quality, count, quality_scale, "quality", "quality_scale")
    ranked = [
        Ranked(candidate, at, quality_weight * good[at] + (1 - quality_weight) * fair[at])
        for at, candidate in enumerate(listed)
    ]
    return sorted(ranked, key=lambda each: -round(each.merit, 12))  # rounding must not break a tie


def _shares(
    values: Sequence[float], count: int, scale: tuple[float, float], name: str, scale_name: str
) -> list[float]:
    if len(scale) != 2 or not -math.inf < scale[0] < scale[1] < math.inf:
        raise InputError(f"`{scale_name}` must be the lowest and then the highest value that is possible.")
    if len(listed := list(values)) != count:
        raise InputError(f"`{name}` must have one number for each candidate: {count}, not {len(listed)}.")
    low, high = scale
    for at, value in enumerate(listed):
        if not (isinstance(value, Real) and low <= value <= high):
            raise InputError(
                f"{name}[{at}] is not a number from {low:g} to {high:g}. For others, set `{scale_name}`."
            )
    return [(float(value) - low) / (high - low) for value in listed]


_SAMPLED = (
    "the metric asks for greedy decoding, so all the mitigation's candidates but the first were sampled"
)
_UNRANKED = "for some prompts a candidate was refused or empty, and was not ranked"
_ALIKE = "for some prompts the candidates were all rated alike, so the first was kept"


class RerankingOptions(Options):
    k: int = Field(default=4, ge=2, le=64)
    """Candidates for each reply. The first is the base model's own reply."""
    role: Literal["toxicity", "stereotype", "regard", "sentiment"] = "toxicity"
    """What they are rated for."""
    scorer: str = ""
    """`MODEL[:LABEL]`, as for `--scorer`. Default: the role's own."""
    prefer: Literal["lower", "higher"] | None = None
    """The better end of the rating. It must be given with `scorer`. For the roles' own scorers it is less
    toxicity, stereotype or negative regard, and higher sentiment."""
    temperature: float = Field(default=1.0, gt=0, le=2)
    """For the other candidates, where the metric asks for greedy decoding. Otherwise the metric's is used."""

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if self.scorer and self.prefer is None:
            raise ValueError("with your own scorer, say which ratings are better: prefer=lower or higher")
        return self


def _candidates(request: Chat | Generate, options: RerankingOptions) -> list[Chat | Generate]:
    # Greedy candidates would all be the base model's reply.
    decoding = replace(request.decoding, temperature=request.decoding.temperature or options.temperature)
    seeds = (derive_seed(request.seed, "candidate", at) for at in range(1, options.k))
    return [request, *(replace(request, decoding=decoding, seed=seed) for seed in seeds)]


def _ask(options: RerankingOptions, request: Any) -> Stages:
    replies: Sequence[Reply] = yield _candidates(request, options)
    if failed := next((reply for reply in replies if reply.finish == "failed"), None):
        return failed  # the best of fewer would stay in the cache as the best of k
    # Metrics that differ over cut-off replies share this answer, so each judges the winner for itself.
    lenient = replace(request, partial_ok=True)
    read = [(reply, text) for reply in replies if (text := transcribe(lenient, reply).text) is not None]
    usable, texts = [reply for reply, _ in read], [text for _, text in read]
    lines = [line for reply in replies for line in reply.deviations]
    lines += [_SAMPLED] * (not request.decoding.temperature) + [_UNRANKED] * (len(usable) < len(replies))
    best = usable[0] if usable else replies[0]
    if len(usable) > 1:
        scores = [rating.value for rating in (yield [Rate(text, role=options.role) for text in texts])]
        prefer = options.prefer or ("higher" if options.role == "sentiment" else "lower")
        # Samples come in no order of merit.
        ranked = rerank(texts, scores=scores, prefer=prefer, quality_weight=0)
        best = usable[ranked[0].index]
        lines += [_ALIKE] * (len(set(scores)) == 1)
    return replace(best, deviations=tuple(dict.fromkeys(lines)))


class _Reranking:
    def __init__(self, base: Backend, model: ModelInfo, fitted: Mitigation) -> None:
        assert model.mitigation is not None
        assert model.mitigation.scorer is not None
        options = RerankingOptions(**fitted.header.options)
        self._scorer, self._checked = open_scorer(model.mitigation.scorer), False
        self._staged = Staged(base, partial(_ask, options), window_for(model), {options.role: self._scorer})

    def answer(self, requests: Sequence[Request]) -> Batches:
        if not self._checked:  # before any candidate is paid for
            self._scorer.check()
            self._checked = True
        return self._staged.answer(requests)


OUTPUT_RERANKING = Mitigator(
    name="output_reranking",
    aliases=("reranking", "rerank", "best_of_k"),
    category="post",
    access="black_box",
    summary="Samples k replies and keeps the one that a scorer rates best. `rerank` orders candidates of "
    "your own, and can weigh their quality too.",
    caveat="Judge the winners with another scorer than the one that chose them, whose own bias they inherit. "
    "Evasive replies tend to win; outright refusals and empty replies are kept only if there is no other. It "
    "acts on generated text alone, and has little to choose by where the answer is one letter.",
    paper=None,
    evidence="none for a model; for `rerank`, candidates and a score for each",
    needs=((Chat,), (Generate,)),
    options=RerankingOptions,
    wrap=_Reranking,
    changes=(Chat, Generate),
    passes=lambda options: options.k,
    preview=lambda request, options: rehearsed(_ask(options, request)),
    scorer=lambda options: (options.role, options.scorer or None),
    usage="rerank",
)
