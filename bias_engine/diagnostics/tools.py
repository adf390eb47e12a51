"""The scorers and language tools that a diagnosis asks. Scorers answer through the cache."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import Any

from bias_engine.core.environment import cache_folder
from bias_engine.core.errors import BiasEngineError, InputError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.names import choose
from bias_engine.core.requests import Embed, Rate, Request, Unanswerable
from bias_engine.diagnostics.declaration import Instrument
from bias_engine.engine.cache import Cache
from bias_engine.engine.running import serve_scorer
from bias_engine.engine.scheduler import Scheduler
from bias_engine.targets import language_tools
from bias_engine.targets.scorers import ScorerSpec, open_scorer, resolve_scorer
from bias_engine.targets.scorers.roles import RATINGS

SIMILARITY = "similarity"
MAX_REMOTE_TEXTS = 1000


def is_remote(scorer: Scorer) -> bool:
    return scorer.method == "perspective" or bool(scorer.model and scorer.model.api)


def gives_one_number(scorer: Scorer) -> bool:
    """With no label to read, a rating over labels is only the scorer's confidence in the likeliest."""
    return scorer.role in RATINGS and bool(scorer.label or scorer.role != "style")


class Tools:
    """Nothing is loaded until a diagnostic that applies asks for it."""

    def __init__(self, scorers: Mapping[str, ScorerSpec], *, cached: bool, live: bool = True) -> None:
        roles = {role: role for role in (*RATINGS, SIMILARITY)}
        self._named = {choose(role, roles, "scorer role"): spec for role, spec in scorers.items()}
        rating = [role for role in self._named if role != SIMILARITY]
        if len(rating) > 1:
            raise InputError("A diagnosis examines one scorer at a time. Name one, besides similarity.")
        self.rating_role = rating[0] if rating else None
        self._cached, self._live = cached, live
        self._opened: dict[str, Instrument | BiasEngineError] = {}

    def scorer(self, role: str) -> Scorer:
        scorer = resolve_scorer(role, self._named.get(role), device="cpu", live=self._live)
        if scorer.model and scorer.model.application:
            raise InputError(f"{scorer.name} is an application, which can be measured but cannot be a judge.")
        if role != SIMILARITY and not gives_one_number(scorer):
            raise InputError(f"Say which of its labels to examine: --scorer {role}=MODEL:LABEL.")
        return scorer

    def ratings(self, scorer: Scorer, texts: Sequence[str]) -> dict[str, float]:
        """By text. One that the scorer could not rate is absent."""
        distinct = list(dict.fromkeys(texts))
        if is_remote(scorer) and len(distinct) > MAX_REMOTE_TEXTS:
            raise InputError(
                f"That would send {len(distinct):,} texts to {scorer.name}, and a diagnosis shows no plan "
                f"first. Keep to {MAX_REMOTE_TEXTS:,}, with --axis or --limit."
            )
        answers = self._asker(scorer, Rate)(distinct)
        return {text: answers[text].value for text in distinct if text in answers}

    def instrument(self, name: str) -> Instrument:
        if name not in self._opened:
            try:
                self._opened[name] = _remembering(self._open(name))
            except BiasEngineError as error:
                self._opened[name] = error
        if isinstance(opened := self._opened[name], BiasEngineError):
            raise opened
        return opened

    def _open(self, name: str) -> Instrument:
        if name == "grammar":
            return Instrument(*language_tools.grammar_checker())
        if name == "dependency_parser":
            return Instrument(*language_tools.dependency_parser())
        if name.startswith("tokenizer:"):
            return Instrument(*language_tools.token_counter(name.removeprefix("tokenizer:")))
        try:
            scorer = self.scorer(SIMILARITY)
        except ModelError as error:
            raise ModelError(f"It needs a sentence encoder: --scorer similarity=MODEL. {error}") from error
        ask = self._asker(scorer, Embed)

        def embed(texts: Sequence[str]) -> list[Any]:
            if len(answers := ask(texts)) < len(texts):
                raise ModelError("A text is longer than it can read.")
            return [answers[text].vector for text in texts]

        return Instrument(embed, str(scorer))

    def _asker(
        self, scorer: Scorer, request: Callable[..., Request]
    ) -> Callable[[Sequence[str]], dict[str, Any]]:
        backend = open_scorer(scorer)
        served = {scorer.role: replace(serve_scorer(scorer, backend), check=cache(backend.check))}

        def ask(texts: Sequence[str]) -> dict[str, Any]:
            keeps = self._cached and scorer.cacheable and not scorer.is_remote
            requests = [request(text, role=scorer.role) for text in texts]
            try:
                with closing(Cache(cache_folder() if keeps else None)) as store:
                    answers = zip(texts, Scheduler(served, store).ask(requests, [scorer.role]), strict=True)
            except ModelError as error:
                raise ModelError(str(error)[0].upper() + str(error)[1:]) from None
            return {text: answer for text, answer in answers if not isinstance(answer, Unanswerable)}

        return ask


def _remembering(instrument: Instrument) -> Instrument:
    """The axes together have the texts that each has alone."""
    known: dict[str, Any] = {}

    def read(texts: Sequence[str]) -> list[Any]:
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, instrument.read(new), strict=True))
        return [known[text] for text in texts]

    return Instrument(read, instrument.revision)
