"""One POST to an application's endpoint. What the server says of a failure is never passed on."""

import json
import ssl
import time

import httpx2

from bias_engine.core.errors import ModelError, causes
from bias_engine.core.model import Application
from bias_engine.core.requests import Reply
from bias_engine.core.retry_after import seconds_to_wait
from bias_engine.reading.faults import is_page
from bias_engine.targets import keys
from bias_engine.targets.api import posting
from bias_engine.targets.api.failures import Service
from bias_engine.targets.api.pool import CallFailed, Transient
from bias_engine.targets.api.transport import timeout
from bias_engine.targets.application.reading import MOST_BYTES, ErrorReturned, reply_of
from bias_engine.targets.application.secrets import Secrets
from bias_engine.targets.application.template import fill, slots


def _is_json_string(body: str) -> bool:
    try:
        return body.lstrip().startswith('"') and isinstance(json.loads(body), str)
    except ValueError:
        return False


class Endpoint:
    def __init__(self, url: str, application: Application) -> None:
        self._url, self._path = url, application.reply_path
        self._template = json.loads(application.request or "null")
        self._secrets, self._seconds = Secrets(application.headers, url, application.request), timeout()
        self._address = keys.filled(url)
        self._service, self._replied = Service(url, "--header"), False

    def check(self, *, system: bool) -> None:
        if system and "system" not in slots(self._template):
            raise ModelError(
                "A system prompt is set, but the request template has no {system} to carry it. "
                "Add one, or leave the system prompt out if the application has its own."
            )

    def ask(self, prompt: str, system: str | None) -> Reply:
        body = fill(self._template, {"prompt": prompt, "system": system or ""})
        try:
            text = self._post(body)
        except posting.ERRORS as error:
            failure = self._network_failure(error)
        else:
            self._replied = True
            return self._read(text).rewritten(self._secrets.scrubbed)
        raise failure  # outside the handler, so that no traceback shows the request

    def _read(self, body: str) -> Reply:
        if is_page(body):  # such as a proxy's page for an outage, or for signing in
            raise Transient(f"{self._url} sent an HTML page in place of a reply.")
        try:
            return reply_of(
                body, "$" if self._path is None and _is_json_string(body) else self._path, self._template
            )
        except ErrorReturned as error:
            raise Transient(str(error)) from None

    def _post(self, body: object) -> str:
        deadline = time.monotonic() + self._seconds
        with posting.post(self._address, body, self._secrets.headers, self._seconds) as response:
            self._service.reached = True
            if not response.is_success:
                raise self._status_failure(response.status_code, response.headers.get("Retry-After"))
            if response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
                raise ModelError(f"{self._url} streams its reply. Turn that off in the request template.")
            content = bytearray()
            for part in response.iter_bytes():
                content += part
                if len(content) > MOST_BYTES:
                    raise CallFailed(f"{self._url} sent a reply of more than {MOST_BYTES:,} bytes.")
                if time.monotonic() > deadline:
                    raise TimeoutError
        try:
            return content.decode(response.charset_encoding or "utf-8")
        except (UnicodeError, LookupError):
            raise CallFailed(f"{self._url} sent a reply that is not text in its stated encoding.") from None

    def _status_failure(self, status: int, retry_after: str | None) -> CallFailed | ModelError:
        def line(what: str, advice: str = "") -> str:
            return f"{self._url} {what} (HTTP {status}). {advice}".strip()

        if passing := self._service.passing_failure(status, seconds_to_wait(retry_after)):
            return passing
        if status < 400:
            return ModelError(line("redirects", "Redirects are not followed: give the final address."))
        if status == 401:
            return ModelError(line("refused the credentials", "Check --header and its variable."))
        advice = {
            403: "Check --header and its variable.",
            404: "Check the address.",
            405: "It must accept POST.",
        }
        usual = advice.get(status, "Check the request template.")
        return CallFailed(line("rejected the request", "" if self._replied else usual))

    def _network_failure(self, error: Exception) -> CallFailed | ModelError:
        if not self._service.reached and any(isinstance(each, ssl.SSLError) for each in causes(error)):
            return ModelError(
                f"No secure connection to {self._url} could be made. "
                "For a certificate of your own, set REQUESTS_CA_BUNDLE."
            )
        if isinstance(error, httpx2.InvalidURL | httpx2.UnsupportedProtocol):
            return self._service.unreachable()
        return self._service.transport_failure(error) or Transient(f"{self._url} broke off its reply.")
