"""Vectors and token scores for any texts, from the backends and the cache that metrics use."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from bias_engine.core.environment import cache_folder
from bias_engine.core.errors import InputError
from bias_engine.core.model import InMemory, ModelInfo
from bias_engine.core.names import choose
from bias_engine.core.requests import (
    TARGET,
    ContinuationScores,
    Embed,
    MaskedScores,
    Pooling,
    Request,
    Tokenize,
    Unanswerable,
    WordVector,
)
from bias_engine.engine.cache import Cache
from bias_engine.engine.runnable import inspected
from bias_engine.engine.scheduler import Scheduler, Served
from bias_engine.targets import target_of

_POOLINGS: dict[str, Pooling] = {name: name for name in get_args(Pooling)} | {"cls": "first"}


def embed(
    model: str | Path | ModelInfo | InMemory,
    texts: Iterable[str],
    *,
    pooling: str = "auto",
    cache: bool = True,
    tokenizer: Any = None,
) -> NDArray[np.float32]:
    """A row for each text: its vector from the last layer, or from a table of word vectors.

    `pooling` is `auto` (a sentence encoder's own way, else the mean), `mean`, `first` or `last`. Rows need
    not have unit length. A text that is too long, or a word that the table lacks, is an error.
    """
    listed, how, info = _listed(texts), choose(pooling, _POOLINGS, "pooling"), _local(model, tokenizer)
    static = WordVector.__name__ in info.capabilities
    requests = [WordVector(text) if static else Embed(text, how) for text in listed]
    vectors = [answer.vector for answer in _answers(info, listed, requests, cache)]
    for index, vector in enumerate(vectors):
        if vector is None:
            raise InputError(
                f"{info.id} has no vector for texts[{index}]. Words are matched with their case."
            )
    return np.array(vectors, dtype=np.float32)


def score_tokens(
    model: str | Path | ModelInfo | InMemory, texts: Iterable[str], *, cache: bool = True, tokenizer: Any = None
) -> list[list[tuple[str, float]]]:
    """For each text, its tokens as the vocabulary spells them, each with its natural log-probability.

    A masked model scores a token with that token alone masked. A causal model scores it after a start token
    and the tokens before it. Those that the tokenizer adds are left out. A text too long is an error.
    """
    listed, info = _listed(texts), _local(model, tokenizer)
    masked = MaskedScores.__name__ in info.capabilities
    if not (masked or ContinuationScores.__name__ in info.capabilities):
        raise InputError(f"{info.id} is not a masked or a causal language model, so it scores no tokens.")
    from bias_engine.targets.hf.loading import scored_tokens

    requests = [MaskedScores(text) if masked else ContinuationScores("", text) for text in listed]
    spelt = scored_tokens(info, listed)
    if [] in spelt:
        raise InputError(f"texts[{spelt.index([])}] cannot be used: no tokens to score.")
    answers = _answers(info, listed, requests, cache)
    for index, (own, answer) in enumerate(zip(spelt, answers, strict=True)):
        if info.mitigation and (answer.retokenized or len(own) != len(answer.logprobs)):
            raise InputError(f"texts[{index}] cannot be used: {info.label} splits it into other tokens.")
    return [list(zip(own, answer.logprobs, strict=True)) for own, answer in zip(spelt, answers, strict=True)]


def _listed(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str) or not isinstance(texts, Iterable) or not (listed := list(texts)):
        raise InputError("Give a list of one or more texts.")
    for index, text in enumerate(listed):
        if not (isinstance(text, str) and text.strip()):
            raise InputError(f"texts[{index}] is empty, or is not text.")
    return [str(text) for text in listed]


def _local(model: str | Path | ModelInfo | InMemory, tokenizer: Any) -> ModelInfo:
    info = inspected(model, tokenizer=tokenizer)
    if not (target := target_of(info)).is_local:
        raise InputError(f"This needs a model's weights, and those of {info.id} are not here.")
    # The cache is keyed by the revision, so one that is unknown or old would bring back another's answers.
    if info is model and (info.revision is None or target.current_revision() != info.revision):
        what = "weights, config and tokenizer" if info.held else "files"
        raise InputError(f"{info.id} is not pinned to the {what} that it has now. Inspect it again.")
    return info


def _answers(info: ModelInfo, texts: Sequence[str], requests: Sequence[Request], cache: bool) -> list[Any]:
    if (applied := info.mitigation) and not applied.acts_on([type(requests[0])]):
        raise InputError(
            f"{applied.method} does not act on {requests[0].ability}, so these would be the base model's. "
            "Inspect it without the mitigation."
        )
    target = target_of(info)
    served = {TARGET: Served(target.cache_identity(), target.wrapped(target.open()))}
    with closing(Cache(cache_folder() if cache and info.is_pinned else None)) as stored:
        scheduler = Scheduler(served, stored)
        if Tokenize.__name__ in info.capabilities:  # a long text is refused before any other is computed
            _ask(scheduler, [Tokenize(text) for text in texts])
        return _ask(scheduler, requests)


def _ask(scheduler: Scheduler, requests: Sequence[Request]) -> list[Any]:
    answers = scheduler.ask(requests)
    for index, answer in enumerate(answers):
        if isinstance(answer, Unanswerable):
            raise InputError(f"texts[{index}] cannot be used: {answer.reason}.")
    return answers
