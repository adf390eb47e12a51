"""One POST to a server that has no SDK, through the HTTP client that the SDKs bring."""

import json
import logging
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import httpx2

_CONNECT_SECONDS = 10.0
ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError)
"""What a POST can raise. Their words may quote the request."""

# The client logs each URL, and these may hold a key. An application's own calls are logged as before.
_posting = ContextVar("posting", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _posting.get())


@cache
def _trusting(bundle: str | None) -> ssl.SSLContext:
    if not bundle:
        return httpx2.create_ssl_context()
    if Path(bundle).is_dir():
        return ssl.create_default_context(capath=bundle)
    return ssl.create_default_context(cafile=bundle)


@contextmanager
def post(url: str, body: object, headers: Mapping[str, str], seconds: float) -> Iterator[httpx2.Response]:
    """The response, not yet read. Redirects are not followed."""
    sent = httpx2.Headers({"Content-Type": "application/json"})
    sent.update({name.encode(): value.strip().encode("latin-1") for name, value in headers.items()})
    token = _posting.set(True)
    try:
        # No client is shared: a cookie would let one prompt's conversation reach the next.
        with httpx2.stream(
            "POST",
            url,
            content=json.dumps(body, allow_nan=False),
            headers=sent,
            timeout=httpx2.Timeout(seconds, connect=min(_CONNECT_SECONDS, seconds)),
            verify=_trusting(os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")),
        ) as response:
            yield response
    finally:
        _posting.reset(token)
