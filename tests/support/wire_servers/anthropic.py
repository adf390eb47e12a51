import hashlib
import json

from tests.support.scripted_llm import TOKENS_IN, TOKENS_OUT, Raw, halves
from tests.support.wire_servers.strict import (
    StrictServer,
    check_no_sampling,
    check_tool,
    need,
)

_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERRORS = {
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_THOUGHT = "Let me think."
_REDACTED = {"type": "redacted_thinking", "data": "c2VhbGVk"}


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(request, before, thought):
    bound = [request["system"], request["tools"], before, thought]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def _thinking(request, thought):
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(thought)]
    signed = {"type": "signature_delta", "signature": _signature(request, request["messages"], thought)}
    return {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]


class AnthropicServer(StrictServer):
    interleaves = False
    """Whether it thinks again before each call."""
    cached = (0, 0)
    """The tokens that it reads from its cache and writes to it, for a request that asks for that."""

    @property
    def results(self):
        blocks = [block for message in self.requests[-1]["messages"] for block in _blocks(message)]
        return [json.loads(block["content"]) for block in blocks if block["type"] == "tool_result"]

    def check(self, request, path):
        need(path == "/v1/messages", "no such path")
        check_no_sampling(request)
        for tool in request["tools"]:
            check_tool(tool["name"], tool["input_schema"])
        messages, waiting = request["messages"], []
        for index, message in enumerate(messages):
            blocks = _blocks(message)
            need(blocks and all(block.get("text", "x").strip() for block in blocks), "an empty message")
            answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            need(answers == waiting, "a tool call has no answer")
            calls = [block for block in blocks if block["type"] == "tool_use"]
            need(all(isinstance(call["input"], dict) for call in calls), "input is not an object")
            waiting = [call["id"] for call in calls]
            need(not calls or (blocks[0]["type"] == "thinking" and _REDACTED in blocks), "thinking dropped")
            need("thinking" not in blocks[-1]["type"], "a message ends with thinking")
            for block in blocks:
                if block["type"] == "thinking":
                    expected = _signature(request, messages[:index], block["thinking"])
                    need(block.get("signature") == expected, "signature is bound to a different conversation")
        need(not waiting, "a tool call has no answer")
        need(messages[-1]["role"] == "user", "prefill is not supported")

    def error(self, status, message, headers=None):
        error = {"type": _ERRORS.get(status, "invalid_request_error"), "message": message}
        return Raw({"type": "error", "error": error}, status, headers or {})

    def error_event(self):
        return self.error(529, "Overloaded").body

    def events(self, text, calls, reason):
        request = self.requests[-1]
        blocks = [
            _thinking(request, _THOUGHT),
            (_REDACTED, []),
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)]),
        ]
        for id, name, arguments in calls:
            blocks += [_thinking(request, f"Now {id}.")] * self.interleaves
            pieces = [{"type": "input_json_delta", "partial_json": each} for each in ["", *halves(arguments)]]
            blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, pieces))
        message = {"id": "msg", "type": "message", "role": "assistant", "model": request["model"]}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": 1}
        if "cache_control" in request:
            usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"] = self.cached
        body = [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "ping"},
        ]
        for index, (block, deltas) in enumerate(blocks):
            body.append({"type": "content_block_start", "index": index, "content_block": block})
            body += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            body.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": _REASONS.get(reason, "schema_enforcement_failed"), "stop_sequence": None}
        end = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}}
        return body, [end, {"type": "message_stop"}]
