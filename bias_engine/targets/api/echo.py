"""Token probabilities of a given text, from a server that echoes its prompt with log-probabilities."""

from dataclasses import dataclass

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import ContinuationScores, TokenScores, Unanswerable
from bias_engine.targets.api.pool import Amended
from bias_engine.targets.api.transport import COMPLETIONS, Transport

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
