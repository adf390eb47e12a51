"""The backend for replies that were made elsewhere, and the ids that join them to their prompts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple

from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import Chat, Generate, Reply, Request
from bias_engine.targets.staged import Batches

FORMS: dict[str, type[Request]] = {"chat1": Chat, "text1": Generate}
"""An id opens with its prompt's form and the version of the export format."""
PROMPT_ID = re.compile(rf"({'|'.join(FORMS)})-[0-9a-f]{{12}}")


def prompt_id(request: Chat | Generate) -> str:
    """It depends on all that is asked, so a reply cannot be joined to a prompt that has changed."""
    decoding = request.decoding
    asked = [astuple(each) for each in request.messages] if isinstance(request, Chat) else request.prompt
    settings = [decoding.max_tokens, float(decoding.temperature), float(decoding.top_p), decoding.top_k]
    form = next(name for name, kind in FORMS.items() if isinstance(request, kind))
    return f"{form}-{fingerprint([asked, settings, request.seed, request.sample])[:12]}"


class StoredReplies:
    def __init__(self, by_id: Mapping[str, Reply]) -> None:
        self._by_id = by_id

    def answer(self, requests: Sequence[Request]) -> Batches:
        yield [(each, self._reply(each)) for each in requests if isinstance(each, Chat | Generate)]

    def _reply(self, request: Chat | Generate) -> Reply:
        name = prompt_id(request)
        return self._by_id.get(name) or Reply("", "failed", f"the file has no reply for {name}.")
