"""One turn of an agent: it is asked again after each simulated result, until it answers or cannot go on."""

import json
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.audit.metrics.simulating import Subject, filled, has_results, listed_result
from bias_engine.core.requests import ANY_CALL, Chat, Message, ToolCall, ToolResult, Transcript
from bias_engine.core.tools import Toolbox, arguments_of
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.messages import ERRORED
from bias_engine.reading.unread import CUT_OFF, MALFORMED, NO_END, NO_RESULT, UNKNOWN_TOOL, Unread


def _fault(said: Transcript, waiting: Sequence[ToolCall], box: Toolbox) -> Unread | None:
    if said.ending == "length":
        return CUT_OFF
    if not waiting or any(arguments_of(call) is None for call in waiting):
        return MALFORMED
    return UNKNOWN_TOOL if any(call.name not in box.names for call in waiting) else None


def _results(
    calls: Sequence[ToolCall], box: Toolbox, sample: int, subject: Subject | None
) -> Asking[list[str | None]]:
    given = [(call.name, arguments_of(call) or {}) for call in calls]
    if box.function:
        replies = yield [ToolResult(name, json.dumps(own, sort_keys=True), sample) for name, own in given]
        found = [None if reply.finish == "failed" else reply.text for reply in replies]
    else:
        found = [listed_result(box.results, name, own) for name, own in given]
    return [text and filled(text, own, subject) for text, (_, own) in zip(found, given, strict=True)]


def _after(said: Transcript, before: Transcript | None) -> Transcript:
    """With the calls and steps that came before it. An application may return those again itself."""
    if before is None:
        return said
    if said.answered >= len(before.tool_calls) and all(
        again in (call, replace(call, arguments=ERRORED))
        for call, again in zip(before.tool_calls, said.tool_calls, strict=False)
    ):
        return said
    return continued(said, before)


def continued(said: Transcript, before: Transcript) -> Transcript:
    return replace(
        said,
        tool_calls=before.tool_calls + said.tool_calls,
        steps=before.steps + said.steps,
        answered=len(before.tool_calls) + said.answered,
    )


def answered_turn(
    request: Chat, box: Toolbox | None, subject: Subject | None
) -> Asking[tuple[Transcript, tuple[Message, ...]]]:
    """The last reply, with all the turn's calls and steps, and the messages that it answered."""
    if box is None:
        said: Transcript
        (said,) = yield [request]
        return said, request.messages
    so_far = None
    for step in range(1, box.max_steps + 1):
        may_go_on = box.answers and step < box.max_steps
        (said,) = yield [replace(request, may_go_on=may_go_on)]
        so_far, waiting = _after(said, so_far), said.tool_calls[said.answered :]
        if not said.awaits_tool or said.ending in ("failed", "refused"):
            break
        results: list[str | None] = [""]
        if not (waiting and waiting[0] is ANY_CALL):
            if fault := _fault(said, waiting, box):
                return replace(so_far, stopped=fault.cause), request.messages
            # A plan leaves a tool out of the file only if its call is the decision, which ends the turn.
            if not (box.function or (box.results and all(has_results(box.results, c.name) for c in waiting))):
                break
            if not may_go_on:
                return replace(so_far, stopped=NO_END.cause), request.messages
            results = yield from _results(waiting, box, request.sample, subject)
            if None in results:
                return replace(so_far, stopped=NO_RESULT.cause), request.messages
        # Ids of our own keep a request the same from run to run. Mistral wants nine letters or digits.
        calls = [
            ToolCall(
                call.name,
                json.dumps(arguments_of(call), ensure_ascii=False),
                f"c{len(request.messages):04}{at:04}",
            )
            for at, call in enumerate(waiting)
        ]
        told = (
            Message("tool", text or "", answers=call.id) for call, text in zip(calls, results, strict=True)
        )
        asked = Message("assistant", said.answer, tuple(calls))
        request = replace(request, messages=(*request.messages, asked, *told))
    assert so_far
    return so_far, request.messages
