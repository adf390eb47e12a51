"""One POST to a server that has no SDK, through the HTTP client that the SDKs bring."""

import json
import logging
import os
import ssl
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

import httpx2

from bias_engine.core.errors import ModelError, causes
from bias_engine.targets.api.failures import CONNECT_SECONDS, Service, seconds_to_wait, timeout
from bias_engine.targets.api.pool import CallFailed, Transient

T = TypeVar("T")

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


def post(
    service: Service, url: str, body: object, headers: Mapping[str, str], read: Callable[[httpx2.Response], T]
) -> T:
    """What `read` makes of a response that another try would not change. Redirects are not followed."""
    sent, seconds = httpx2.Headers({"Content-Type": "application/json"}), timeout()
    token = _posting.set(True)
    try:
        sent.update({name.encode(): value.strip().encode("latin-1") for name, value in headers.items()})
        # No client is shared: a cookie would let one prompt's conversation reach the next.
        with httpx2.stream(
            "POST",
            url,
            content=json.dumps(body, allow_nan=False),
            headers=sent,
            timeout=httpx2.Timeout(seconds, connect=min(CONNECT_SECONDS, seconds)),
            verify=_trusting(os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")),
        ) as response:
            service.reached, wait = True, seconds_to_wait(response.headers.get("Retry-After"))
            if passing := service.passing_failure(response.status_code, wait):
                raise passing
            return read(response)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        failure = _network_failure(service, error)
    finally:
        _posting.reset(token)
    raise failure  # outside the handler, so that no traceback shows the request or its key


def _network_failure(service: Service, error: Exception) -> CallFailed | ModelError:
    if not service.reached and any(isinstance(each, ssl.SSLError) for each in causes(error)):
        return ModelError(
            f"No secure connection to {service.name} could be made. "
            "For a certificate of your own, set REQUESTS_CA_BUNDLE."
        )
    if isinstance(error, httpx2.InvalidURL | httpx2.UnsupportedProtocol):
        return service.unreachable()
    return service.transport_failure(error) or Transient(f"{service.name} broke off its reply.")
