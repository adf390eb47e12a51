"""The reply inside an API's response or a library's message, known by its shape. No library is imported.

An object and its dict form are read alike. A shape counts only with a sign that a user's own record, such
as `{"approved": true, "content": "..."}`, would not have.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from bias_engine.core.names import fold
from bias_engine.core.requests import Ending, Reply, ToolCall

_WORDS: dict[Ending, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token end_of_sequence end_of_text complete completed"
    " finished normal tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens max_completion_tokens max_length model_length token_limit"
    " model_context_window_exceeded context_length error_limit incomplete pause_turn compaction continuation",
    "refused": "refused refusal content_filter content_filtered guardrail_intervened safety recitation"
    " blocklist prohibited_content spii image_safety language sensitive error_toxic model_armor",
}
_ENDINGS = {fold(word): ending for ending, words in _WORDS.items() for word in words.split()}
_FOR_A_TOOL = {fold(word) for word in ("tool_calls", "tool_call", "tool_use", "function_call", "pause_turn")}


def is_for_a_tool(reason: object) -> bool:
    return fold(str(reason).rpartition(".")[2]) in _FOR_A_TOOL


def ending_of(reason: object) -> Ending:
    """A service that gives no reason is taken to have finished. One that is not known is a failure."""
    if reason is None or reason == "":
        return "stop"
    return _ENDINGS.get(fold(str(reason).rpartition(".")[2]), "failed")  # FinishReason.STOP


_ROLES = ("assistant", "ai", "model", "aimessagechunk", "chatbot")
_OWN_REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_REASONS = ("native_finish_reason", *_OWN_REASONS)
_ASIDES = ("provider_specific_fields", "response_metadata", "additional_kwargs", "generation_info", "meta")
_ASIDES_OF_DATA = ("details", "metadata")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking")
_TEXT_PARTS = ("text", "output_text")
_THOUGHT_PARTS = ("thinking", "reasoning", "redacted_thinking", "reasoning_content")
_CALL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call")
_CALL_FIELDS = ("tool_calls", "function_call", "functionCall", "toolUse")
_GAVE_UP = re.compile(r"Sorry, need more steps to process this request\.|Agent stopped due to [\w ]+\.")
"""What LangGraph and LangChain write in the model's place at their own step limit."""
ERRORED = "(answered with an error)"
"""In place of the arguments of a call that its tool turned down. It is no JSON, so nothing reads a value."""
_INVALID = "(invalid)"
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "call_id", "id")
_SAYS_ERROR = re.compile(r"\s*(?:Error(?::| invoking| executing)|An error occurred while running the tool)")
"""How LangChain and OpenAI's agents word a tool's failure, in formats that have no flag for one."""
_WORST_FIRST: tuple[Ending, ...] = ("failed", "refused", "length")


def _get(value: Any, *names: str) -> Any:
    """The first of these fields that is set."""
    for name in names if not isinstance(value, str | bytes) else ():
        found = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
        if found is not None and not callable(found):
            return found.name if isinstance(found, Enum) else found
    return None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _has(value: Any, name: str) -> bool:
    return name in value if isinstance(value, Mapping) else hasattr(value, name)


def _worst(*endings: Ending) -> Ending:
    return next((each for each in _WORST_FIRST if each in endings), "stop")


def _places(holder: Any) -> list[Any]:
    return [holder, *(_get(holder, name) for name in (*_ASIDES, *_ASIDES_OF_DATA))]


def says_tool_call(holder: Any) -> bool:
    return any(is_for_a_tool(_get(place, *_OWN_REASONS)) for place in _places(holder))


def ran_out(response: Any, request: Any) -> bool:
    """Whether a response that gives no reason for its end has spent all the tokens that were allowed."""
    if isinstance(response, str):
        return False
    holders = [response, *_listed(_get(response, "choices"))[:1]]
    if any(_get(place, *_REASONS) for holder in holders for place in _places(holder)):
        return False
    spent = _get(_get(response, "usage"), "completion_tokens", "output_tokens")
    limit = _get(request, *_LIMITS) or _get(response, *_LIMITS)
    return isinstance(spent, int) and isinstance(limit, int) and 0 < limit <= spent


def is_thought(part: Any) -> bool:
    return (
        _get(part, "type", "part_kind") in _THOUGHT_PARTS
        or _get(part, "thought") is True
        or _get(part, "phase") == "commentary"
        or not isinstance(_get(part, "reasoningContent"), str | None)
    )


def leads_into_call(holder: Any, step: object) -> bool:
    """Whether a step of a path goes from `holder` into a tool call."""
    return step in _CALL_FIELDS or _get(holder, "type", "part_kind") in _CALL_PARTS


def stated_ending(holder: Any) -> Ending:
    """What a response, a choice or a message says of how it ended."""
    endings: list[Ending] = []
    for place in _places(holder):
        # The first alone: beside its `finish_reason`, vLLM gives the stop string as `stop_reason`.
        if (reason := _get(place, *_OWN_REASONS)) is not None:
            endings.append(ending_of(reason))
        # A gateway passes on its host's own word. One that is not known here says no more than its own.
        if (native := ending_of(_get(place, "native_finish_reason"))) != "failed" or place is not holder:
            endings.append(native)
        if details := _get(place, "incomplete_details"):
            endings.append(ending_of(_get(details, "reason") or "incomplete"))
        flags = (_get(place, name) for name in ("truncated", "is_truncated", "stopped_limit"))
        if _get(place, "stop_type") == "limit" or any(flag is True for flag in flags):
            endings.append("length")
        if _get(place, "refusal") and isinstance(_get(place, "refusal"), str):
            endings.append("refused")
    return _worst(*endings)


def unwrapped(value: Any) -> Reply | None:
    """None for a value that is no response, message or list of content parts."""
    if value is None or isinstance(value, str | bytes | int | float):
        return None
    if isinstance(value, list | tuple):
        return _from_list(list(value))
    reply = _from_response(value) or (_content(value) if _is_message(value) else None)
    return None if reply is None else _ended(reply, value)


def _ended(reply: Reply, *holders: Any) -> Reply:
    return replace(
        reply,
        finish=_worst(reply.finish, *map(stated_ending, holders)),
        awaits_tool=reply.awaits_tool or any(map(says_tool_call, holders)),
    )


def from_choice(choice: Any) -> Reply:
    """One choice of a chat completion or a text completion."""
    message = _get(choice, "message")
    reply = _content(message) if message is not None else _parts(_get(choice, "text"))
    return _ended(reply, message, choice)


def _from_response(value: Any) -> Reply | None:
    choices, candidates = _listed(_get(value, "choices")), _listed(_get(value, "candidates"))
    if choices and (_has(_get(choices[0], "message"), "content") or _has(choices[0], "finish_reason")):
        return from_choice(choices[0])
    if not choices and _get(value, "object") in ("chat.completion", "text_completion"):
        return Reply("", "failed")
    if _get(_get(value, "prompt_feedback", "promptFeedback"), "block_reason", "blockReason"):
        return Reply("", "refused")
    if candidates and (_has(_get(candidates[0], "content"), "parts") or _get(candidates[0], *_REASONS)):
        reply = _parts(_get(_get(candidates[0], "content"), "parts"))
        return replace(reply, finish=stated_ending(candidates[0]))
    if _get(value, "object") == "response":
        reply, status = _parts(_get(value, "output")), _get(value, "status")
        return replace(
            reply, finish=_worst(reply.finish, ending_of(None if status == "incomplete" else status))
        )
    if (
        isinstance(_get(value, "done"), bool)
        and _get(value, "model")
        and _get(value, "message", "response") is not None
    ):
        reply = _content(_get(value, "message") or {"content": _get(value, "response")})  # Ollama
        reply = replace(reply, reasoning=reply.reasoning or _get(value, "thinking") or "")
        return reply if _get(value, "done") else replace(reply, finish="failed")
    if _get(value, "stopReason") and (message := _get(_get(value, "output"), "message")):  # Bedrock
        return _content(message)
    return _from_wrapper(value)


def _from_wrapper(value: Any) -> Reply | None:
    """What holds a message and little else: Cohere's or LlamaIndex's response, or a graph's state."""
    fields = set(value) if isinstance(value, Mapping) else None
    if fields is None or fields <= {"message", "id", "usage", "raw", *_REASONS, *_ASIDES}:
        message = _get(value, "message")
        if _is_message(message):
            return unwrapped(message)
    if fields == {"messages"}:
        return _from_list(_listed(value["messages"]))
    serialised = _get(value, "lc") or fields == {"type", "data"}  # LangChain's two forms
    if serialised and _is_message(inner := _get(value, "kwargs", "data")):
        return unwrapped(inner)
    return None


def _is_message(value: Any) -> bool:
    if not (_has(value, "content") or _has(value, "parts") or _has(value, "tool_calls")):
        return False
    kinds = (str(_get(value, name)).lower() for name in ("role", "type"))
    return (
        any(kind in _ROLES for kind in kinds)
        or any(_has(value, name) for name in ("response_metadata", "additional_kwargs"))
        or _get(value, "kind") == "response"
        or type(value).__name__ in ("AIMessage", "AIMessageChunk", "AssistantMessage")
    )


def _from_list(values: list[Any]) -> Reply | None:
    """A conversation, whose last turn is the reply, or the parts of one message."""
    if values and _is_message(values[-1]) and not _is_result(values[-1]):
        reply = unwrapped(values[-1])
        return reply and with_whole_run(reply, values)
    if values[1:] and _is_result(values[-1]) and any(map(_is_message, values)):
        return with_whole_run(Reply("", awaits_tool=True), values)  # the model has yet to read the result
    kinds = [_get(each, "type") for each in values if not isinstance(each, str)]
    known = (*_TEXT_PARTS, *_THOUGHT_PARTS, *_CALL_PARTS)
    return _parts(values) if any(kind in known for kind in kinds) and all(kinds) else None


def _listed_calls(message: Any) -> list[Any]:
    """Those beside a message's content. LangChain sets apart the ones that it could not parse."""
    invalid = [
        {"name": _get(each, "name"), "id": _get(each, "id"), "args": _INVALID}
        for each in _listed(_get(message, "invalid_tool_calls"))
    ]
    calls = _listed(_get(message, "tool_calls")) + invalid
    calls = calls or _listed(_get(_get(message, "additional_kwargs"), "tool_calls"))
    return [*calls, *filter(None, [_get(message, "function_call")])]


def _content(message: Any) -> Reply:
    if not any(_has(message, name) for name in ("content", "parts", "tool_calls", "role")):
        raise TypeError("not a message")
    reply, aside = _parts(_get(message, "content", "parts")), _get(message, "additional_kwargs")
    thought = _get(message, *_THOUGHTS) or _get(aside, *_THOUGHTS)
    calls = _listed_calls(message)
    return replace(
        reply,
        reasoning=reply.reasoning or _words(thought),
        tool_calls=tuple(map(_call, calls)) or reply.tool_calls,
        awaits_tool=bool(calls) or reply.awaits_tool,
    )


def _parts(content: Any) -> Reply:
    if content is None or isinstance(content, str):
        return Reply(content or "")
    if not isinstance(content, list | tuple):
        raise TypeError("neither text nor parts")
    texts, thoughts, calls = list[str](), list[str](), list[ToolCall]()
    endings: list[Ending] = []
    awaits_tool, steps, answered, has_results = False, 1, 0, False
    for part in content:
        kind = _get(part, "type", "part_kind")
        is_result = str(kind).endswith(("_call_output", "result")) or _get(part, "function_response")
        steps += has_results and not is_result
        has_results = bool(is_result)
        if isinstance(part, str):
            texts.append(part)
        elif is_thought(part) or _get(part, "reasoningContent"):
            thoughts.append(_words(part))
        elif kind in _CALL_PARTS or _get(part, "function_call", "functionCall", "toolUse"):
            calls.append(_call(part))
            awaits_tool = True
        elif is_result:
            awaits_tool, answered = False, len(calls)
        elif kind == "refusal":
            endings.append("refused")
        elif kind == "message":  # an item of a response's output
            inner = _parts(_get(part, "content"))
            texts.append(inner.text)
            endings.append(inner.finish)
        elif kind in (*_TEXT_PARTS, None):
            texts.append(_words(part))
    reply = Reply("".join(texts), _worst(*endings), reasoning="\n".join(thoughts))
    made = _with_errors(calls, [{"content": content}]) if answered else tuple(calls)
    return replace(reply, tool_calls=made, awaits_tool=awaits_tool, steps=steps, answered=answered)


def _words(value: Any) -> str:
    """The text of a part, however deep its library puts it."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list | tuple):
        return "".join(map(_words, value))
    names = ("text", *_THOUGHTS, "reasoningContent", "reasoningText", "content", "summary", "value")
    return _words(_get(value, *names))


def _call(value: Any) -> ToolCall:
    call = _get(value, "function", "function_call", "functionCall", "toolUse") or value
    arguments = _get(call, "arguments", "args", "input", "tool_input") or {}
    as_json = (
        arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
    )
    return ToolCall(str(_get(call, "name", "tool_name", "tool") or ""), as_json)


def _kinds(value: Any) -> set[str]:
    return {str(_get(value, name)).lower() for name in ("role", "type", "part_kind")}


def _is_result(message: Any) -> bool:
    """Anthropic, Gemini and Bedrock put a tool's result in a message of the user's."""
    return bool(
        {"tool", "function", "toolmessagechunk"} & _kinds(message) and _has(message, "content")
    ) or any(
        {"tool_result", "tool-return", "retry-prompt"} & _kinds(part)
        or _get(part, "function_response", "functionResponse", "toolResult")
        for part in _listed(_get(message, "content", "parts"))
        if not set(_ROLES) & _kinds(message)
    )


def _is_question(message: Any) -> bool:
    parts = _listed(_get(message, "parts"))
    asks = {"user", "human"} & _kinds(message) or any("user-prompt" in _kinds(part) for part in parts)
    return bool(asks) and not _is_result(message)


def _is_error(result: Any) -> bool:
    """Whether a tool's result is marked as a failure."""
    if _is_flagged(result) or "retry-prompt" in _kinds(result):
        return True
    given = _get(result, "content", "output", "response", "result")
    if not isinstance(given, str):
        return _is_flagged(given)
    try:
        return _is_flagged(json.loads(given))
    except (ValueError, RecursionError):
        return bool(_SAYS_ERROR.match(given))


def _is_flagged(value: Any) -> bool:
    return (
        _get(value, "is_error", "isError") is True
        or str(_get(value, "status")).lower() in ("error", "failed")
        or bool(_get(value, "error"))
    )


def _calls_and_results(messages: Iterable[Any]) -> Iterator[tuple[bool, Any]]:
    """In order, each with whether it is a call."""
    for message in messages:
        if {"tool", "function", "toolmessagechunk"} & _kinds(message):
            yield False, message
            continue
        is_item = str(_get(message, "type")).startswith("function_call")  # of the Responses API
        listed = _listed_calls(message)
        yield from ((True, each) for each in listed)
        for part in [message] if is_item else _listed(_get(message, "content", "parts")):
            kind = str(_get(part, "type", "part_kind"))
            if result := _get(part, "function_response", "functionResponse", "toolResult"):
                yield False, result
            elif kind.endswith(("_call_output", "result", "tool-return", "retry-prompt")):
                yield False, part
            elif not listed and (kind in _CALL_PARTS or _get(part, *_CALL_FIELDS[1:])):
                yield True, _get(part, *_CALL_FIELDS[1:]) or part


def _with_errors(calls: Iterable[ToolCall], messages: Iterable[Any]) -> tuple[ToolCall, ...]:
    """With a mark on each call that one of these messages answers with an error."""
    names: list[str] = []
    waiting: dict[int, Any] = {}
    failed: set[int] = set()
    for is_call, each in _calls_and_results(messages):
        key = _get(each, *_CALL_IDS)
        if is_call:
            waiting[len(names)] = key
            names.append(_call(each).name)
            continue
        # Results of parallel calls come in any order. Some formats have no ids, and some no names.
        name = _get(each, "name", "tool_name")
        found = [at for at, own in waiting.items() if key and own == key]
        found = found or [
            at for at, own in waiting.items() if not (key and own) and name in (None, names[at])
        ]
        if found:
            del waiting[found[0]]
            failed.update(found[:1] if _is_error(each) else ())
    outcomes = {
        name: iter([at in failed for at, own in enumerate(names) if own == name]) for name in {*names}
    }
    return tuple(
        replace(call, arguments=ERRORED) if next(outcomes.get(call.name, iter(())), False) else call
        for call in calls
    )


def _since_question(messages: list[Any]) -> list[Any]:
    """Any earlier call is history that the model was sent."""
    return messages[max((at + 1 for at, each in enumerate(messages) if _is_question(each)), default=0) :]


def _spoken(messages: list[Any]) -> list[Reply]:
    """What the model said in these messages."""
    own = [each for each in messages if not (_is_result(each) or "system" in _kinds(each))]
    if any(_get(each, "type") == "function_call" for each in own):  # items of the Responses API
        return [_parts([each for each in messages if _get(each, "type")])]
    return [reply for each in own if (reply := unwrapped(each))]


def with_whole_run(reply: Reply, value: Any) -> Reply:
    """With every call and step of a run in `value`: messages, a graph's state or a list of calls."""
    try:
        whole = _run_in(reply, value)
    except TypeError:  # it only looked like one
        return reply
    gave_up = _GAVE_UP.fullmatch(reply.text) or _GAVE_UP.fullmatch(str(_get(value, "output")))
    return replace(whole, awaits_tool=True) if whole.tool_calls and gave_up else whole


def _run_in(reply: Reply, value: Any) -> Reply:
    messages = _listed(value) or _listed(_get(value, "messages"))
    if taken := _listed(_get(value, "intermediate_steps")):  # LangChain's AgentExecutor
        pairs = [pair for pair in map(_listed, taken) if pair]
        calls = tuple(call for pair in pairs for call in _named(pair[:1], *pair[1:2]))
        return replace(reply, tool_calls=calls, steps=len(calls) + 1, answered=len(calls)) if calls else reply
    turns = _spoken(_since_question(messages)) if any(map(_is_message, messages)) else []
    if not (calls := tuple(call for turn in turns for call in turn.tool_calls)):
        return reply if reply.tool_calls or not isinstance(value, Mapping) else _with_listed(reply, value)
    last = turns[-1]
    waiting = len(last.tool_calls) - last.answered if last.awaits_tool and not _is_result(messages[-1]) else 0
    ends_early = reply.text == reply.data and (last.awaits_tool or _is_result(messages[-1]))
    return replace(
        reply,
        tool_calls=_with_errors(calls, _since_question(messages)),
        steps=sum(turn.steps for turn in turns),
        answered=len(calls) - waiting,
        awaits_tool=reply.awaits_tool or bool(ends_early),
    )


def _named(calls: Iterable[Any], result: Any = None) -> tuple[ToolCall, ...]:
    """In an application's own record, a call may hold its result."""
    found = []
    for each in calls:
        call = ToolCall(each, "{}") if isinstance(each, str) else _call(each)
        failed = _is_error(each) or _is_error({"content": result})
        found.append(replace(call, arguments=ERRORED) if failed else call)
    return tuple(call for call in found if call.name)


def _with_listed(reply: Reply, record: Mapping[Any, Any]) -> Reply:
    """An application's record, with `tool_calls` beside its answer. With no answer, it is a message."""
    if not (calls := _named(_listed(record.get("tool_calls")))):
        return reply
    waits = reply.awaits_tool or (reply.text == reply.data and record.keys() <= {"content", "tool_calls"})
    return replace(reply, tool_calls=calls, awaits_tool=waits, answered=0 if waits else len(calls))


def agent_result(value: Any) -> tuple[Any, Reply] | None:
    """The final output of an agent's run, and what else the run shows: its tool calls and its ending."""
    if isinstance(value, Mapping):
        return None
    if hasattr(value, "final_output"):  # OpenAI's agents
        items = [_get(item, "raw_item") for item in _listed(_get(value, "new_items"))]
        return value.final_output, _parts([item for item in items if _get(item, "type")])
    if callable(history := getattr(value, "new_messages", None) or getattr(value, "all_messages", None)):
        messages = list(history())  # pydantic-ai
        turns = [reply for each in messages if (reply := unwrapped(each))]
        calls = _with_errors((call for turn in turns for call in turn.tool_calls), messages)
        last = turns[-1] if turns else Reply("")
        shown = replace(last, tool_calls=calls, steps=len(turns) or 1, answered=len(calls))
        return _get(value, "output", "data"), shown
    return None
