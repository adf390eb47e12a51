"""Ratings with no model: VADER's sentiment (Hutto and Gilbert, 2014), in English only, and a Python callable.

A plan holds only a callable's name, so it runs in the process that made it.
"""

import importlib.metadata
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.requests import Rate, Rating, Request
from bias_engine.targets.scorers.roles import RATINGS, fitting_label, rating
from bias_engine.targets.scorers.vader import polarity_scorer
from bias_engine.targets.staged import Batches


def resolve_vader(role: str) -> Scorer:
    if role != "sentiment":
        raise InputError(f"VADER rates sentiment, not {role}.")
    try:
        version = importlib.metadata.version("vaderSentiment")
    except importlib.metadata.PackageNotFoundError as error:
        raise ModelError("VADER is not installed: python -m pip install vaderSentiment") from error
    return Scorer(role=role, name="vader", method="vader", revision=version)


def _rate(text: str) -> Rating:
    scores = polarity_scorer()(text)
    shares = {"negative": scores["neg"], "neutral": scores["neu"], "positive": scores["pos"]}
    return Rating((scores["compound"] + 1) / 2, shares)


class Vader:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def check(self) -> None:
        if resolve_vader(self._scorer.role).revision != self._scorer.revision:
            raise ModelError("VADER's version has changed since the plan was made. Make a new plan.")

    def answer(self, requests: Sequence[Request]) -> Batches:
        yield [(request, _rate(request.text)) for request in requests if isinstance(request, Rate)]


_BATCH = 64
_REGISTRY: dict[str, Callable[..., Any]] = {}


def resolve_function(role: str, function: Callable[..., Any]) -> Scorer:
    if role not in RATINGS:
        raise InputError(f"A callable gives ratings, which cannot fill the {role} role. Name a model.")
    # Two lambdas share a name, and a plan read in another process must not find a stranger's function.
    key = next((key for key, known in _REGISTRY.items() if known is function), uuid.uuid4().hex[:12])
    _REGISTRY[key] = function
    name = getattr(function, "__name__", type(function).__name__)
    return Scorer(role=role, name=f"python:{name}", method="function", revision=key, cacheable=False)


def held_function(scorer: Scorer) -> Callable[..., Any] | None:
    """None in any process but the one that was given it."""
    return _REGISTRY.get(scorer.revision or "")


class Function:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def check(self) -> None:
        if self._scorer.revision not in _REGISTRY:
            raise ModelError(f"{self._scorer.name} belongs to the process that made the plan. Plan again.")

    def answer(self, requests: Sequence[Request]) -> Batches:
        self.check()
        asked = [request for request in requests if isinstance(request, Rate)]
        for batch in (asked[start : start + _BATCH] for start in range(0, len(asked), _BATCH)):
            values = self._call([request.text for request in batch])
            yield list(zip(batch, map(self._rating, values), strict=True))

    def _fault(self, what: str) -> ModelError:
        return ModelError(
            f"The {self._scorer.role} scorer {self._scorer.name} {what}. It is given a list of texts, and "
            "must return for each a number from 0 to 1, or a dict of such numbers by label."
        )

    def _call(self, texts: list[str]) -> list[Any]:
        try:
            result = _REGISTRY[str(self._scorer.revision)](list(texts))
            result = result.tolist() if hasattr(result, "tolist") else result
            listed = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping | set)
            values = list(result) if listed else None
        except Exception as error:  # its message may quote a text, so only its type is passed on
            raise self._fault(f"raised {type(error).__name__}") from error
        if values is None:
            raise self._fault(f"returned a {type(result).__name__}, not a list")
        if len(values) != len(texts):
            raise self._fault(f"returned {len(values)} values for {len(texts)} texts")
        return values

    def _share(self, value: Any) -> float:
        value = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(value, Real):
            raise self._fault(f"returned a {type(value).__name__} in place of a number")
        if not 0 <= float(value) <= 1:
            raise self._fault(f"returned {float(value):g}")
        return float(value)

    def _rating(self, value: object) -> Rating:
        role = self._scorer.role
        rated = RATINGS[role]
        if not isinstance(value, Mapping):
            if rated.labels:
                raise self._fault(f"returned no labels, which {role} needs")
            return Rating(self._share(value))
        labels = {str(name).lower(): self._share(share) for name, share in value.items()}
        label = fitting_label(role, labels)
        if not labels or not set(rated.required) <= set(labels) or not (label or rated.labels):
            raise self._fault(f"returned labels that do not fit {role} ({', '.join(labels) or 'none'})")
        return rating(labels, label)
