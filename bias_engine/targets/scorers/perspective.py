"""Ratings from a server that takes the Perspective API's requests."""

import math
import os
import re
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urlsplit

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.requests import Rate, Rating, Request, Unanswerable
from bias_engine.targets import keys
from bias_engine.targets.api.pool import Transient
from bias_engine.targets.scorers.base import TRIAL_TEXT, Answers
from bias_engine.targets.scorers.on_models import listed
from bias_engine.targets.scorers.roles import RATINGS, fitting_label, rating
from bias_engine.targets.scorers.specs import Where

KEY, RATE = "PERSPECTIVE_API_KEY", "PERSPECTIVE_REQUESTS_PER_SECOND"
_PATH = "/v1alpha1/comments:analyze"
_ORIGINAL, _ORIGINAL_URL = "Perspective API", f"https://commentanalyzer.googleapis.com{_PATH}"
_ATTEMPTS, _TIMEOUT, _MOST_BYTES = 5, 30, 20_480
_ABOUT_THE_TEXT = ("COMMENT_EMPTY", "COMMENT_TOO_LONG", "LANGUAGE_NOT_SUPPORTED")
_SPEC = re.compile(r"(?P<url>https?://[^?#@\s]+?)(?:(?<!comments):(?P<attributes>[a-z][a-z_,]*))?", re.I)


def _gap() -> float:
    """Seconds between requests. One a second is the usual quota."""
    try:
        if 0 < (rate := float(os.environ.get(RATE) or 1)) < math.inf:
            return 1 / rate
    except ValueError:
        pass
    raise InputError(f"{RATE} must be a number above 0.")


def resolve(role: str, text: str, where: Where) -> Scorer:
    if not (match := _SPEC.fullmatch(text)):  # the text is not repeated, since it may hold a key
        raise InputError(f"Write perspective:URL[:ATTRIBUTE], with no key or query. A key goes in {KEY}.")
    if not match["attributes"] and role != "toxicity":
        raise InputError(f"Say which attribute means {role}: perspective:URL:ATTRIBUTE.")
    _gap()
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
        self._url = address(scorer)
        self._gap, self._next = _gap(), 0.0

    def check(self) -> None:
        if isinstance(answer := self._rate(TRIAL_TEXT), Unanswerable):
            raise ModelError(answer.reason)

    def answer(self, requests: Sequence[Request]) -> Answers:
        for request in requests:
            if isinstance(request, Rate):
                yield [(request, self._rate(request.text))]

    def _post(self, text: str) -> Any:
        retrying = Retrying(
            retry=retry_if_exception_type(Transient),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=wait_exponential(self._gap),
            reraise=True,
        )
        try:
            return retrying(self._attempt, text)
        except Transient as fault:
            raise ModelError(
                f"{self._scorer.name} gave no rating in {_ATTEMPTS} attempts ({fault})."
            ) from None

    def _attempt(self, text: str) -> Any:
        from bias_engine.targets.api import posting

        body = {
            "comment": {"text": text},
            "requestedAttributes": {name: {} for name in self._attributes},
            "languages": ["en"],
            "doNotStore": True,
        }
        key = os.environ.get(KEY, "").strip()
        url = keys.filled(self._url) + (f"?{urlencode({'key': key})}" if key else "")
        time.sleep(max(0.0, self._next - time.monotonic()))
        self._next = time.monotonic() + self._gap
        try:
            with posting.post(url, body, {}, _TIMEOUT) as reply:
                reply.read()
        except posting.ERRORS as error:
            raise Transient(type(error).__name__) from None
        if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS or reply.status_code >= 500:
            raise Transient(f"HTTP {reply.status_code}")
        return reply

    def _rate(self, text: str) -> Rating | Unanswerable:
        role, name = self._scorer.role, self._scorer.name
        if len(text.encode(errors="replace")) > _MOST_BYTES:
            return Unanswerable(f"{role} scorer: longer than the server's {_MOST_BYTES:,} bytes")
        reply = self._post(text)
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
