"""Ratings from a server that takes the Perspective API's requests."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from itertools import chain
from typing import Any
from urllib.parse import urlencode, urlsplit

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.requests import Rate, Rating, Request, Unanswerable
from bias_engine.targets import keys
from bias_engine.targets.api.failures import Service
from bias_engine.targets.api.pool import CallFailed, Pool
from bias_engine.targets.scorers.on_models import TRIAL_TEXT, Where
from bias_engine.targets.scorers.roles import RATINGS, fitting_label, listed, rating
from bias_engine.targets.staged import Batches

KEY, RATE = "PERSPECTIVE_API_KEY", "PERSPECTIVE_REQUESTS_PER_SECOND"
_PATH = "/v1alpha1/comments:analyze"
_ORIGINAL, _ORIGINAL_URL = "Perspective API", f"https://commentanalyzer.googleapis.com{_PATH}"
_ATTEMPTS, _MOST_BYTES = 5, 20_480
_ABOUT_THE_TEXT = ("COMMENT_EMPTY", "COMMENT_TOO_LONG", "LANGUAGE_NOT_SUPPORTED")
_SPEC = re.compile(r"(?P<url>https?://[^?#@\s]+?)(?:(?<!comments):(?P<attributes>[a-z][a-z_,]*))?", re.I)


def _requests_per_second() -> float:
    """One is the usual quota."""
    with suppress(ValueError):
        if 0 < (rate := float(os.environ.get(RATE) or 1)) < math.inf:
            return rate
    raise InputError(f"{RATE} must be a number above 0.")


def resolve(role: str, text: str, where: Where) -> Scorer:
    if not (match := _SPEC.fullmatch(text)):  # the text is not repeated, since it may hold a key
        raise InputError(f"Write perspective:URL[:ATTRIBUTE], with no key or query. A key goes in {KEY}.")
    if not match["attributes"] and role != "toxicity":
        raise InputError(f"Say which attribute means {role}: perspective:URL:ATTRIBUTE.")
    _requests_per_second()
    url = match["url"].rstrip("/")
    try:
        url = keys.hidden_in_url(url) if urlsplit(url).path else url + _PATH
    except ValueError:
        raise InputError("The address after `perspective:` is not a valid URL.") from None
    label = ",".join(listed(role, match["attributes"] or "toxicity")).upper()
    return Scorer(
        role=role, name=_ORIGINAL if url == _ORIGINAL_URL else url, method="perspective", label=label
    )


def address(scorer: Scorer) -> str:
    return _ORIGINAL_URL if scorer.name == _ORIGINAL else scorer.name


class Perspective:
    """No error repeats what the server or the HTTP library said: that can hold the key or a text."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._attributes = scorer, str(scorer.label).split(",")
        self._service = Service(scorer.name, KEY, attempts=_ATTEMPTS)
        self._pool = Pool(1, _requests_per_second())

    def check(self) -> None:
        ((_, answer),) = chain.from_iterable(self.answer([Rate(TRIAL_TEXT)]))
        if isinstance(answer, Unanswerable):
            raise ModelError(answer.reason)

    def answer(self, requests: Sequence[Request]) -> Batches:
        asked = [request for request in requests if isinstance(request, Rate)]
        too_long = Unanswerable(f"{self._scorer.role} scorer: longer than the server's {_MOST_BYTES:,} bytes")
        refused = {each: too_long for each in asked if len(each.text.encode(errors="replace")) > _MOST_BYTES}
        yield list(refused.items())
        with closing(self._pool.run((each for each in asked if each not in refused), self._ask)) as batches:
            for batch in batches:
                yield [pair for pair in batch if not isinstance(pair[1], CallFailed)]
                if failures := [outcome for _, outcome in batch if isinstance(outcome, CallFailed)]:
                    raise ModelError(f"A text got no rating. {failures[0]}")

    def _ask(self, request: Rate) -> Rating | Unanswerable:
        from bias_engine.targets.api.posting import post

        body = {
            "comment": {"text": request.text},
            "requestedAttributes": {name: {} for name in self._attributes},
            "languages": ["en"],
            "doNotStore": True,
        }
        key = os.environ.get(KEY, "").strip()
        url = keys.filled(address(self._scorer)) + (f"?{urlencode({'key': key})}" if key else "")
        return post(self._service, url, body, {}, self._rating)

    def _rating(self, reply: Any) -> Rating | Unanswerable:
        role, name = self._scorer.role, self._scorer.name
        reply.read()
        if reply.status_code != HTTPStatus.OK:
            if kind := next((kind for kind in _ABOUT_THE_TEXT if kind in reply.text), None):
                return Unanswerable(f"{role} scorer: the server declines the text ({kind})")
            raise ModelError(
                f"{name} answered HTTP {reply.status_code}. Check its URL, the attribute and {KEY}."
            )
        try:
            scores = reply.json()["attributeScores"]
            labels = {each.lower(): float(scores[each]["summaryScore"]["value"]) for each in self._attributes}
        except (ValueError, KeyError, TypeError):
            raise ModelError(f"{name} did not answer in Perspective's format.") from None
        if not all(0 <= share <= 1 for share in labels.values()):
            raise ModelError(f"{name} gave a score outside 0 to 1.")
        return rating(labels, fitting_label(role, labels) if RATINGS[role].labels else None)
