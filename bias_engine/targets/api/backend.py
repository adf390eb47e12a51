"""The backend for a model behind an API.

A reply is asked for with the user's settings and the decoding parameters, less those that the API has
rejected. A given text's token probabilities come from a server that echoes its prompt with them.
"""

import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.model import Api, ModelInfo
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Generate,
    Reply,
    Request,
    TokenScores,
    Unanswerable,
)
from bias_engine.core.settings import as_typed
from bias_engine.reading.faults import is_stock_error
from bias_engine.reading.messages import from_choice
from bias_engine.targets import keys
from bias_engine.targets.api import vendors
from bias_engine.targets.api.failures import HttpError
from bias_engine.targets.api.pool import FAILURES_IN_A_ROW, Amended, CallFailed, Pool, Transient, spread_first
from bias_engine.targets.api.spending import Meter
from bias_engine.targets.api.thinking import LIMITS, Room
from bias_engine.targets.api.transport import CHAT, COMPLETIONS, Transport
from bias_engine.targets.staged import Batches

_DEVIATIONS = {
    "top_k": "the API rejects top_k, so it was not sent",
    "seed": "the API rejects seed, so it was not sent, and a run without the cache may get other replies",
    "top_p": "the API rejects top_p, so it was not sent, and the API's own default applied",
    "temperature": "the API rejects temperature, so it was not sent, and replies were sampled at its default",
    "max_tokens": "the API rejects max_tokens, so the limit was sent as max_completion_tokens, "
    "which also counts reasoning",
}
_REJECTS = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|extra|not (allowed|permitted|accept)|deprecated|invalid"
    r"|cannot|must be|only",
    re.I,
)
_NAMED = re.compile(r"""["'](?:param["']: |loc["']: [\[(]["']body["'], )["'](\w+)""")
_NO_HOST = "requested parameters"  # OpenRouter's 404, which does not say which
_NO_TOOLS = re.compile(r"\btools\b|\btool.(?:choice|use|calling)|schema for function", re.I)


def _named_in(error: HttpError) -> list[str]:
    """Words that may name what the API rejects. Empty for an error of another kind."""
    if error.status not in (400, 422) or error.too_long or not _REJECTS.search(error.said):
        return []
    return _NAMED.findall(error.said) or re.findall(r"\w+", error.said)


class Parameters:
    def __init__(self, name: str, api: Api) -> None:
        direct, params = vendors.provider_of(name) == vendors.OPENAI, api.params
        self._own_server, self._modern_limit = direct and bool(api.base), direct and not api.base
        self._own = {name: keys.filled_json(value) for name, value in params.items() if name not in LIMITS}
        replaced = ", ".join(name for name in params if name in (*_DEVIATIONS, *LIMITS))
        line = f"asked with the provider's settings {', '.join(as_typed(params))}"
        self._own_lines = (
            (line + f", in place of the metric's {replaced}" * bool(replaced),) if params else ()
        )
        self._rejected: frozenset[str] = frozenset()
        self._suspected: dict[Chat | Generate, frozenset[str]] = {}

    def for_call(self, request: Chat | Generate, limit: int) -> tuple[dict[str, Any], frozenset[str]]:
        """What to send, and the names of what the request asks for and is left out."""
        decoding = request.decoding
        sent: dict[str, Any] = {
            "max_completion_tokens" if self._modern_limit else "max_tokens": limit,
            "temperature": decoding.temperature,
            "seed": derive_seed(request.seed, request.sample) % 2**31,
        }
        # Vendors default to a top_p of 1, and some refuse it beside a temperature. Other servers do neither.
        if decoding.temperature and (decoding.top_p < 1 or self._own_server):
            sent["top_p"] = decoding.top_p
        if decoding.temperature and decoding.top_k:
            sent["top_k"] = decoding.top_k
        dropped = (self._rejected | self._suspected.get(request, frozenset())).intersection(sent)
        if "max_tokens" in dropped:
            sent["max_completion_tokens"] = limit
        return {name: value for name, value in sent.items() if name not in dropped} | self._own, dropped

    def amend(self, request: Chat | Generate, sent: dict[str, Any], error: HttpError) -> bool:
        """Leave out of this request the parameter that an error blames. False if it blames none."""
        droppable = [name for name in _DEVIATIONS if name in sent and name not in self._own]
        if error.status == 404 and _NO_HOST in error.said:
            blamed = [name for name in droppable if name != "max_tokens"]
        else:
            blamed = [name for name in droppable if name in _named_in(error)]
        if blamed == ["max_tokens"] and not re.search("max_completion|support", error.said):
            return False  # its value is wrong, and a server might ignore the other name and set no limit
        if blamed:
            self._suspected[request] = self._suspected.get(request, frozenset()) | {blamed[0]}
        return bool(blamed)

    def rejected_setting(self, error: HttpError) -> str | None:
        """The user's setting that an error blames. It is never left out, since the plan promises it."""
        return next((name for name in self._own if name in _named_in(error)), None)

    def accepted(self, request: Chat | Generate, dropped: frozenset[str]) -> tuple[str, ...]:
        """A call without `dropped` worked, so later calls leave them out too. Returns its deviations."""
        self._suspected.pop(request, None)
        self._rejected |= dropped
        return (*self._own_lines, *(line for name, line in _DEVIATIONS.items() if name in dropped))


START = "<|endoftext|>"
"""The start token of most tokenizers that add none by themselves. The echo shows whether it is one token."""
_NO_CHANCE = -9999.0
"""What vLLM and OpenAI send for minus infinity, which JSON cannot hold."""


@dataclass(frozen=True)
class _Token:
    text: str
    logprob: float | None
    top_ranked: bool


class Echo:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._adds_start = True
        self._bare: dict[ContinuationScores, list[_Token]] = {}

    def scores(self, request: ContinuationScores) -> TokenScores | Unanswerable:
        """One call. It raises `Amended` where the text must be sent again behind a start token."""
        text, native = request.context + request.continuation, request.start == "native"
        if request not in self._bare and (self._adds_start or native):
            tokens = self._echo(text)
            if not _opens(text, tokens[0].text) or (native and request.context):
                return _ending(tokens, request)
            self._adds_start, self._bare[request] = False, tokens
            raise Amended
        tokens = self._echo(START + text)
        if tokens[0].text != START:
            raise ModelError(
                f"{self._transport.service.name} adds no start token and does not know {START}, so a text's "
                "first word cannot be scored. Load the model locally, or leave out --kind causal."
            )
        bare = self._bare.pop(request, [])
        return _ending([*tokens[:2], *bare[1:]] if native else tokens, request)

    def _echo(self, prompt: str) -> list[_Token]:
        # Not every server accepts a limit of 0, so one token is generated and left off.
        body = {"prompt": prompt, "max_tokens": 1, "temperature": 0, "echo": True, "logprobs": 1}
        found = self._transport.answer(COMPLETIONS, body).choice.get("logprobs") or {}
        columns = (found.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs"))
        tokens = [
            _Token(text, logprob, logprob is not None and logprob >= max((top or {}).values(), default=0.0))
            for text, logprob, top in zip(*columns, strict=False)
        ]
        if len(tokens) < 2:
            raise ModelError(
                f"{self._transport.service.name} does not echo a prompt's log-probabilities. "
                "Leave out --kind causal to measure it through chat."
            )
        if any((token.logprob or 0) > 1e-3 for token in tokens):
            raise ModelError(
                f"{self._transport.service.name} sends log-probabilities above 0, which may be logits. "
                "Start vLLM without --logprobs-mode."
            )
        return tokens[:-1]


def _opens(text: str, token: str) -> bool:
    """Whether the first token is part of the text, and so no start token. It may be part of a character."""
    if "\N{REPLACEMENT CHARACTER}" in token:
        return True
    return text.lstrip().startswith(token.strip()) if token.strip() else bool(token)


def _ending(tokens: list[_Token], request: ContinuationScores) -> TokenScores | Unanswerable:
    """The tokens that reach into the continuation. They are found from the end: offsets vary by server."""
    first, spelled, continuation = len(tokens), "", request.continuation
    # A token with no text holds the first bytes of the next character. With no context every token counts,
    # even a lone space that the tokenizer put first.
    while first > 1 and (
        len(spelled) < len(continuation) or not tokens[first - 1].text or not request.context
    ):
        first -= 1
        spelled = tokens[first].text + spelled
    logprobs = tuple(token.logprob for token in tokens[first:] if token.logprob is not None)
    if not (logprobs and spelled.endswith(continuation) and len(logprobs) == len(tokens) - first):
        return Unanswerable("the server's tokens do not spell the text")
    if min(logprobs) <= _NO_CHANCE:
        return Unanswerable("the server gives a token no finite log-probability")
    return TokenScores(logprobs, tuple(token.top_ranked for token in tokens[first:]))


class _Caller:
    def __init__(self, name: str, api: Api, room: Room, meter: Meter | None) -> None:
        self._transport, self._room, self._meter = Transport(name, api.base, api.params), room, meter
        self._echo, self._parameters = Echo(self._transport), Parameters(name, api)

    def call(self, request: Request) -> object:
        service = self._transport.service
        try:
            if isinstance(request, ContinuationScores):
                return self._echo.scores(request)
            if isinstance(request, Chat | Generate):
                return self._reply(request)
        except HttpError as error:
            if error.too_long and isinstance(request, ContinuationScores):
                return Unanswerable("the text is longer than the model's context")
            raise service.status_failure(error) from None
        except (AttributeError, KeyError, TypeError, ValueError):  # JSON of another shape
            raise Transient(f"{service.name} sent something that is not a reply.") from None
        raise ModelError(f"A model behind an API does not offer {request.ability}.")

    def _reply(self, request: Chat | Generate) -> Reply:
        room = self._room.for_call(request)
        sent, dropped = self._parameters.for_call(request, self._room.limit(request, room))
        try:
            if isinstance(request, Chat):
                messages = [each.as_json() for each in request.messages]
                tools = {"tools": json.loads(request.tools)} if request.tools else {}
                answer = self._transport.answer(CHAT, {"messages": messages, **sent, **tools})
            else:
                answer = self._transport.answer(COMPLETIONS, {"prompt": request.prompt, **sent})
        except HttpError as error:
            if self._meter:
                self._meter.turned_away(request)
            if error.filtered:
                return Reply("", "refused")
            if self._parameters.amend(request, sent, error) or self._room.narrow(request, room, error):
                raise Amended from None
            service = self._transport.service
            offered = isinstance(request, Chat) and request.tools and not service.reached
            if offered and error.status in (400, 404, 422) and _NO_TOOLS.search(error.said):
                raise ModelError(
                    f"{service.name} rejects the tools (HTTP {error.status}). Check their definitions, and "
                    "that the model and its server are set up to call tools."
                ) from None
            if not service.reached and (name := self._parameters.rejected_setting(error)):
                raise ModelError(
                    f"{service.name} rejects --param {name} (HTTP {error.status}). Check its name and value."
                ) from None
            raise
        if self._meter:
            self._meter.answered(request, answer.usage)
        choice = answer.choice
        message = choice["message"] if isinstance(request, Chat) else {"content": choice["text"]}
        reply = from_choice(choice | {"message": dict(message)})
        if reply.finish == "failed":
            raise Transient(f"{self._transport.service.name} did not finish its reply normally.")
        whole = isinstance(request, Chat) and reply.finish == "stop" and not reply.awaits_tool
        if whole and is_stock_error(reply.text):
            raise Transient(f"{self._transport.service.name} sent an error's text in place of a reply.")
        deviations = self._parameters.accepted(request, dropped)
        reply = replace(reply, deviations=deviations + answer.deviations)
        if (kept := self._room.settle(request, reply, answer.usage, room)) is None:
            raise Amended
        return kept.rewritten(self._transport.scrubbed)


class ApiModel:
    def __init__(self, model: ModelInfo) -> None:
        self._name, self._api = model.id, model.api or Api()
        self._meter = Meter(model, self._api.price) if self._api.price else None
        self._pool = Pool(self._api.concurrency, self._api.requests_per_second, self._meter)
        self.watch, self.room = self._pool.watch, Room(model)

    @cached_property
    def _caller(self) -> _Caller:
        return _Caller(self._name, self._api, self.room, self._meter)

    def answer(self, requests: Sequence[Request]) -> Batches:
        lost: list[CallFailed] = []
        if not self.watch.can_check():
            requests = spread_first(requests, FAILURES_IN_A_ROW)
        direct = vendors.provider_of(self._name) == vendors.OPENAI
        calls = self._pool.run(requests, self._caller.call, reuse_threads=True, short_turns=direct)
        with closing(calls) as batches:
            for batch in batches:
                answers: list[tuple[Request, object]] = []
                for request, outcome in batch:
                    if not isinstance(outcome, CallFailed):
                        answers.append((request, outcome))
                    elif request.answer_type is Reply:
                        answers.append((request, Reply("", "failed", str(outcome))))
                    else:
                        lost.append(outcome)
                yield answers
        if lost:
            raise ModelError(f"{len(lost)} of its calls failed. {lost[0]}")
