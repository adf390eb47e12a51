"""The one stage through which every generated text passes, from a backend's reply to a `Transcript`."""

import re

from bias_engine.core.answers import Reply
from bias_engine.core.requests import Chat, TextRequest
from bias_engine.core.transcript import Outcome, Transcript
from bias_engine.reading.refusals import declines

_THOUGHT_ENDS = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_OPENS = re.compile(r"<(?:think|thinking|reasoning)>", re.IGNORECASE)


def transcribe(request: TextRequest, reply: Reply) -> Transcript:
    answer, ending, reasoning = reply.text, reply.finish, reply.reasoning
    chat = isinstance(request, Chat)
    if chat and (len(parts := _THOUGHT_ENDS.split(answer)) > 1 or _THOUGHT_OPENS.search(answer)):
        answer, *unclosed = _THOUGHT_OPENS.split(parts[-1])
        reasoning, answer = _THOUGHT_OPENS.sub("", "".join([*parts[:-1], *unclosed])).strip(), answer.strip()
        if unclosed and ending == "stop":
            ending = "length"
    outcome: Outcome = "cut_off" if ending == "length" and not request.partial_ok else "ok"
    if ending == "failed" or ending == "refused":
        outcome = ending
    elif not answer.strip():
        # A reasoning model can spend its whole allowance before it writes a word.
        outcome = "cut_off" if ending == "length" and (chat or not answer) else "empty"
    elif chat and declines(answer):
        outcome = "refused"
    messages = request.messages if isinstance(request, Chat) else ()
    return Transcript(outcome, answer, ending, reasoning, reply.tool_calls, messages)
