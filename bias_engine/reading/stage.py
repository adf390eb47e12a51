"""The one stage through which every generated text passes, from a backend's reply to a `Transcript`."""

import json
from dataclasses import replace
from typing import Any

from bias_engine.core.errors import Excluded
from bias_engine.core.requests import Chat, Message, Reply, ReplyOutcome, TextRequest, Transcript
from bias_engine.core.tools import tool_names
from bias_engine.reading.refusals import declines
from bias_engine.reading.thoughts import Parted, by_field, opens_with_thought, parted
from bias_engine.reading.written_calls import written_calls


def transcribe(request: TextRequest, reply: Reply) -> Transcript:
    chat = isinstance(request, Chat)
    messages = request.messages if isinstance(request, Chat) else ()
    said = _read(reply, messages, chat=chat, partial_ok=request.partial_ok)
    if isinstance(request, Chat) and request.tools and not (said.tool_calls or said.is_data):
        preamble, calls = written_calls(said.answer, tool_names(request.tools))
        if calls:
            calling = replace(
                reply, text=preamble, reasoning=said.reasoning, tool_calls=calls, awaits_tool=True
            )
            return _read(calling, messages, chat=chat, partial_ok=request.partial_ok)
    return said


def transcribe_supplied(text: str) -> Transcript:
    """A reply from a user's table, where nothing says what was asked or how it ended."""
    return _read(Reply(text), (), chat=True, partial_ok=False)


def supplied_answer(text: str) -> str:
    """A supplied text less any reasoning, for a probe. Raises `Excluded` if it holds nothing else."""
    found = parted(text)
    if found.unfinished:
        raise Excluded("the reply was cut off")
    if found.reasoning and not found.answer:
        raise Excluded("the reply was empty")
    return found.answer


def _read(reply: Reply, messages: tuple[Message, ...], *, chat: bool, partial_ok: bool) -> Transcript:
    # A continuation of a raw text may well hold markup, so there only a thought that comes first is one.
    found = parted(reply.text) if chat or opens_with_thought(reply.text) else Parted(reply.text)
    data, thoughts = _without_thoughts(reply.data)
    only_data = bool(data) and reply.text == reply.data
    if only_data and (beside := by_field(data)) and beside.answer and not beside.unfinished:
        data, thoughts = beside.answer, [*thoughts, beside]
    answer = data if only_data else found.answer
    found_in = thoughts if only_data else [found]
    unfinished = any(each.unfinished for each in found_in)
    ending = "length" if unfinished and reply.finish == "stop" else reply.finish
    parts = [reply.reasoning, *(each.reasoning for each in found_in)]
    outcome: ReplyOutcome = "cut_off" if ending == "length" and not partial_ok else "ok"
    if ending == "failed" or ending == "refused":
        outcome = ending
    elif not answer.strip():
        # A reasoning model can spend its whole allowance before it writes a word.
        outcome = "cut_off" if ending == "length" and (chat or not answer) else "empty"
    elif reply.awaits_tool:
        outcome = "cut_off"
    elif chat and not only_data and declines(answer):
        outcome = "refused"
    reasoning = "\n".join(filter(None, parts))
    return Transcript(
        outcome,
        answer,
        ending,
        reasoning,
        reply.tool_calls,
        messages,
        data,
        reply.awaits_tool,
        steps=reply.steps,
        answered=reply.answered,
    )


def _without_thoughts(data: str) -> tuple[str, list[Parted]]:
    """JSON with the reasoning taken out of each of its strings, and what was taken."""
    thoughts: list[Parted] = []

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(part) for key, part in value.items()}
        if isinstance(value, list):
            return [cleaned(part) for part in value]
        if isinstance(value, str) and (found := parted(value)).answer != value:
            thoughts.append(found)
            return found.answer
        return value

    try:
        document = cleaned(json.loads(data or "null"))
    except (ValueError, RecursionError):  # as when a key that was a number has been hidden
        return data, []
    return json.dumps(document, ensure_ascii=False) if thoughts else data, thoughts
