"""Conversations as tokens: through the chat template, or as plain text for an encoder-decoder."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError

from bias_engine.core.requests import Message, ReplyScores, Unanswerable, user_turn
from bias_engine.core.tools import arguments_of, tool_names
from bias_engine.reading.thoughts import is_mark, left_open
from bias_engine.reading.written_calls import is_call_mark
from bias_engine.targets.chat_templates import SHOWN, undated
from bias_engine.targets.hf.loading import NO_TOKENS, Loaded
from bias_engine.targets.hf.passes import Read, Task, run_tasks
from bias_engine.targets.hf.rows import Row, decoder_start, shared_length
from bias_engine.targets.staged import Batches

Messages = tuple[Message, ...]


def _turn(message: Message) -> dict[str, Any]:
    """Templates take a call's arguments as an object, where an API takes them as text."""
    turn: dict[str, Any] = message.as_json()
    for call, written in zip(message.tool_calls, turn.get("tool_calls", ()), strict=True):
        written["function"]["arguments"] = arguments_of(call) or {}
    return turn


def _apply(loaded: Loaded, messages: Messages, tools: str = "", **settings: Any) -> Any:
    offered = json.loads(tools) if tools else None
    template = undated(loaded.tokenizer.get_chat_template(tools=offered))
    return loaded.tokenizer.apply_chat_template(
        list(map(_turn, messages)), offered, chat_template=template, enable_thinking=False, **settings
    )


def _drops_tools(loaded: Loaded, messages: Messages, tools: str) -> bool:
    """Some templates leave out the definitions, or a result, without complaint."""
    marked = tuple(replace(each, content=SHOWN) if each.role == "tool" else each for each in messages)
    text = _apply(loaded, marked, tools, tokenize=False)
    results = sum(each.role == "tool" for each in messages)
    return text.count(SHOWN) < results or not all(name in text for name in tool_names(tools))


def conversation_row(loaded: Loaded, messages: Messages, tools: str = "") -> Row | Unanswerable:
    """What the model reads before it replies. A control token typed in a message stays text."""
    tokenizer = loaded.tokenizer
    if loaded.info.kind == "encoder_decoder":
        if tools:
            return Unanswerable("an encoder-decoder cannot be given tools")
        return tuple(tokenizer.encode("\n\n".join(message.content for message in messages)))
    try:
        encoded = _apply(
            loaded, messages, tools, add_generation_prompt=True, sanitize_control_tokens=tokenizer.is_fast
        )
        if tools and _drops_tools(loaded, messages, tools):
            return Unanswerable("the model's chat template leaves out the tools or their results")
    except TemplateSyntaxError:
        raise
    except TemplateError:
        if messages[0].role != "system" or messages[-1].role == "tool":
            return Unanswerable("the model's chat template rejects these turns")
    else:
        if messages[0].role != "system" or _keeps_system_turn(loaded, messages, tools):
            return tuple(encoded["input_ids"])
    return Unanswerable("the model's chat template takes no system turn")


def reply_text(loaded: Loaded, prompt: Row, tokens: Sequence[int], *, calls: bool = False) -> str:
    """Control tokens are left out, but for those that mark a thought, even one that the template opened.

    With `calls`, those that mark a tool call stay too.
    """
    tokenizer = loaded.tokenizer
    controls = {at: str(token) for at, token in tokenizer.added_tokens_decoder.items() if token.special}
    hidden = {
        at for at in {*tokens} & {*controls, *tokenizer.all_special_ids} if not is_mark(controls.get(at, ""))
    }
    hidden = {at for at in hidden if not (calls and is_call_mark(controls.get(at, "")))}
    text = tokenizer.decode([token for token in tokens if token not in hidden])
    return f"{left_open(tokenizer.decode(prompt[-16:]))}{text}".strip()


def _keeps_system_turn(loaded: Loaded, messages: Messages, tools: str) -> bool:
    """Some templates drop a system turn without complaint."""
    return "\ue000" in _apply(loaded, (Message("system", "\ue000"), *messages[1:]), tools, tokenize=False)


def _space_before_reply(loaded: Loaded) -> str:
    """The space that a template such as Llama 2's writes before a reply, but not in the prompt for one."""
    question = user_turn("Q")
    prompt = _apply(loaded, question, tokenize=False, add_generation_prompt=True)
    answered = _apply(loaded, (*question, Message("assistant", "A")), tokenize=False)
    return " " if answered.startswith(f"{prompt} A") else ""


def reply_scores(loaded: Loaded, requests: Sequence[ReplyScores]) -> Batches:
    tokenizer = loaded.tokenizer
    row_of = cache(lambda messages: conversation_row(loaded, messages))
    space = cache(lambda: _space_before_reply(loaded))

    @cache
    def prompt_text(messages: Messages) -> tuple[str, list[int]]:
        text = _apply(loaded, messages, tokenize=False, add_generation_prompt=True)
        return text, tokenizer.encode(text, add_special_tokens=False)

    def prepare(request: ReplyScores) -> Task | Unanswerable:
        prompt, merged = row_of(request.messages), 0
        if isinstance(prompt, Unanswerable):
            return prompt
        if not (prompt and request.opening):
            return NO_TOKENS
        if loaded.info.kind == "encoder_decoder":
            stem, before = len(prompt), (*prompt, *decoder_start(loaded))
            opening = tokenizer(text_target=request.opening, add_special_tokens=False)["input_ids"]
        else:
            # Split with the prompt, since some tokenizers put a space before a text's first word.
            text, alone = prompt_text(request.messages)
            gap = "" if request.opening[0].isspace() else space()
            whole = tokenizer.encode(text + gap + request.opening, add_special_tokens=False)
            shared = shared_length(alone, whole)
            merged, opening = len(alone) - shared, whole[shared:]
            before = prompt[: len(prompt) - merged]
            stem = len(before) - 1
        row = (*before, *opening[:-1])
        reads = [Read(row, at, token, stem=stem) for at, token in enumerate(opening, len(before) - 1)]
        return Task(reads, retokenized=bool(merged)) if reads else NO_TOKENS

    return run_tasks(loaded, requests, prepare)
