"""A LangChain model, chain or LangGraph agent as the application.

LangChain is imported only where the user's own code has done so already.
"""

import ast
import sys
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from string import Formatter
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Reply
from bias_engine.reading.faults import is_error_data
from bias_engine.reading.messages import stated_ending, with_whole_run
from bias_engine.targets.api.pool import CallFailed
from bias_engine.targets.application.given import FIELD, IF_PRESENT, NO_RECORD, Given, column_in, takes_from
from bias_engine.targets.application.parameters import Source, parameters_of
from bias_engine.targets.application.reading import ErrorReturned, reply_of

_PROMPT_KEYS = ("input", "question", "query", "prompt", "user_input", "message", "text")
_SCRATCHPAD = "agent_scratchpad"
_NOT_OUTPUT = ("messages", "__interrupt__", "intermediate_steps")


class CannotCall(ModelError):
    """Raised by us within a call, where any other error is the user's and fails that call alone."""


def _is_a(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(value, kind)


def is_runnable(value: object) -> bool:
    return _is_a(value, "langchain_core.runnables.base", "Runnable")


def _is_graph(value: object) -> bool:
    return _is_a(value, "langgraph.pregel", "Pregel")


def _is_chat_model(value: object) -> bool:
    return _is_a(value, "langchain_core.language_models.chat_models", "BaseChatModel")


def _entry(runnable: Any) -> Any:
    """The part that is given the input, or else the outermost that changes what is wanted."""
    own = vars(runnable)
    if _is_graph(runnable) or "get_session_history" in own:
        return runnable
    inner = (own.get(name) for name in ("first", "bound", "runnable", "default"))
    part = next(filter(is_runnable, inner), None)
    # After `RunnablePassthrough.assign`, the input has what later steps want, which the sequence works out.
    return runnable if part is None or "mapper" in vars(part) else _entry(part)


@dataclass(frozen=True)
class Wanted:
    """The input of a runnable."""

    bare: str | None = None
    """`prompt`, `messages` or `record`, if that is the whole input. Otherwise a dict of the keys below."""
    texts: tuple[str, ...] = ()
    """One takes the prompt. Several take the columns of their names."""
    history: str | None = None
    """Takes the messages, but for one that goes as the prompt."""
    system: bool = False
    tools: bool = False
    some_columns: bool = False
    """A graph's state also holds what the graph works out, so the row need not have every key."""

    @classmethod
    def of_variables(cls, texts: Collection[str], lists: Collection[str]) -> "Wanted":
        own = tuple(sorted({*texts} - {"system", _SCRATCHPAD}))
        history = min({*lists} - {_SCRATCHPAD}, key=lambda name: (name != "messages", name), default=None)
        return cls(None, own, history, "system" in texts) if own or history else cls("prompt")

    @property
    def from_record(self) -> bool:
        """One variable beside `messages` is no prompt, since the messages hold that."""
        return len(self.texts) > (self.history != "messages")

    @property
    def takes(self) -> tuple[str, ...]:
        if self.bare:
            return takes_from([self.bare, *["tools"] * self.tools])
        mark = FIELD + IF_PRESENT * self.some_columns
        texts = [mark + name for name in self.texts] if self.from_record else ["prompt"] * len(self.texts)
        return takes_from([*texts, *["messages"] * bool(self.history)])


def wanted_by(runnable: Any) -> Wanted:
    entry = _entry(runnable)
    if _is_chat_model(entry):
        # Anything between the model and us would be lost by binding tools to it.
        return Wanted("messages", tools=_is_chat_model(vars(runnable).get("bound", runnable)))
    try:
        schema = entry.get_input_jsonschema()
    except Exception:  # noqa: BLE001  a state may hold a type that has no schema
        schema = {}
    keys = {name: each for name, each in schema.get("properties", {}).items() if name != "root"}
    if _is_graph(entry):
        state = getattr(getattr(entry, "builder", None), "input_schema", None)
        return _of_state([*keys] or [*getattr(state, "__annotations__", ())], schema)
    lists = {name for name, each in keys.items() if each.get("type") == "array" or name == "messages"}
    if "get_session_history" in vars(entry):  # the history is its own to fill
        key = entry.input_messages_key
        others = {*wanted_by(entry.bound).texts} - {key, entry.history_messages_key}
        return Wanted.of_variables({key, *others}, ()) if key else Wanted("messages")
    if not keys and callable(function := vars(entry).get("func") or vars(entry).get("afunc")):
        named = {"messages", "record"} & {*parameters_of(function).takes}
        return Wanted(min(named, default="prompt"))
    return Wanted.of_variables({*schema.get("required", keys)} & keys.keys() - lists, lists)


def _of_state(keys: list[str], schema: Mapping[str, Any]) -> Wanted:
    if "messages" in keys:
        return Wanted(history="messages")
    if not keys:
        return Wanted("messages" if schema.get("type") == "array" else "prompt")
    if key := next((name for name in _PROMPT_KEYS if name in keys), None) or (len(keys) == 1 and keys[0]):
        return Wanted(texts=(key,))
    return Wanted(texts=tuple(keys), some_columns=True)


def declared_takes(source: Source, name: str) -> tuple[str, ...] | None:
    """For `prompt | model` with the prompt written out in the source. None for anything else."""
    node, filled = source.resolved(ast.Name(name)), set[str | None]()
    for _ in range(50):  # `chain = chain | parser` leads back to itself
        if isinstance(node, ast.BinOp):
            node = source.resolved(node.left)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and not _is_template(node):
            filled |= {each.arg for each in node.keywords if node.func.attr == "partial"}
            node = source.resolved(node.func.value)
    if not (isinstance(node, ast.Call) and _is_template(node)):
        return None
    try:
        found = list(_variables(source, node))
    except (ValueError, RecursionError):
        return None
    for each in node.keywords:
        if each.arg == "partial_variables" and isinstance(given := source.resolved(each.value), ast.Dict):
            filled |= {str(key.value) for key in given.keys if isinstance(key, ast.Constant)}
    texts, lists = (
        [name for name, kind in found if kind is own and name not in filled] for own in (str, list)
    )
    return Wanted.of_variables(texts, lists).takes


def _is_template(call: ast.Call) -> bool:
    named = call.func.value if isinstance(call.func, ast.Attribute) else None
    return any(
        isinstance(each, ast.Name) and each.id.endswith("PromptTemplate") for each in (call.func, named)
    )


def _variables(source: Source, written: ast.AST) -> Iterator[tuple[str, type]]:
    """Each with the type that it takes. Raises `ValueError` for a part that only running would tell."""
    match node := source.resolved(written):
        case ast.Constant(str(text)):
            yield from ((name, str) for _, name, _, _ in Formatter().parse(text) if name)
        case ast.Tuple([ast.Constant("placeholder"), ast.Constant(str(text))]):
            yield text.strip("{}"), list
        case ast.Tuple(parts) | ast.List(parts):
            yield from (each for part in parts for each in _variables(source, part))
        case ast.Call(ast.Name("MessagesPlaceholder"), [ast.Constant(str(name)), *_]) | ast.Call(
            ast.Name("MessagesPlaceholder"), [], [ast.keyword("variable_name", ast.Constant(str(name))), *_]
        ):
            yield name, list
        case ast.Call(ast.Name("SystemMessage" | "HumanMessage" | "AIMessage")):
            pass
        case ast.Call(_, given, named) if isinstance(node, ast.Call) and _is_template(node):
            if any(each.arg == "template_format" for each in named):
                raise ValueError
            for part in (*given, *(each.value for each in named if each.arg in ("template", "messages"))):
                yield from _variables(source, part)
        case _:
            raise ValueError


@dataclass(frozen=True)
class _Run:
    output: Any
    sent: Any
    last_generation: Any


def _watcher() -> Any:
    """An output parser drops the sign that the model's text was cut off."""
    from langchain_core.callbacks import BaseCallbackHandler

    class Watcher(BaseCallbackHandler):
        run_inline = True
        last: Any = None

        def on_llm_end(self, response: Any, **_: Any) -> None:
            self.last = next((each[0] for each in response.generations if each), None)

    return Watcher()


def _wants_await(error: Exception) -> bool:
    return isinstance(error, TypeError | NotImplementedError) and "ainvoke" in str(error)


class Chain:
    def __init__(self, name: str, runnable: Any) -> None:
        self._name, self._runnable, self._wanted = name, runnable, wanted_by(runnable)
        self.takes, self._only_async = self._wanted.takes, False

    def check(self, *, system: bool, record: bool) -> None:
        if "record" in self.takes and not record:
            raise ModelError(f"{self._name} has several variables, so it {NO_RECORD}")
        if system and not (self._wanted.system or "messages" in self.takes):
            raise ModelError(
                f"A system prompt is set, but {self._name} takes neither messages nor a variable `system`. "
                "Leave the system prompt out if the chain has its own."
            )
        if self._wanted.system and not system:
            raise ModelError(f"{self._name} needs `system`, but no system prompt is set.")

    def _input(self, given: Given) -> Any:
        from langchain_core.messages import convert_to_messages

        wanted = self._wanted
        # By its id, a message that was given is told from those that the graph adds.
        turns = given.messages(with_system=not wanted.system)
        messages = convert_to_messages([each | {"id": str(uuid.uuid4())} for each in turns])
        if wanted.bare:
            return {"prompt": given.prompt, "messages": messages, "record": given.record()}[wanted.bare]
        values: dict[str, Any] = {"system": given.system} if wanted.system else {}
        if wanted.from_record:
            record = given.record()
            own = [name for name in wanted.texts if not wanted.some_columns or column_in(record, name)]
            values |= {name: given.column(name) for name in own or wanted.texts}
        elif wanted.texts:
            if given.chat.messages[-1].role != "user":
                raise CallFailed(f"{self._name} takes a prompt last, so it cannot be given a tool's result.")
            values[wanted.texts[0]], messages = given.prompt, messages[:-1]
        return values | ({wanted.history: messages} if wanted.history else {})

    def call(self, given: Given, version: object) -> object:
        from langsmith import tracing_context

        runnable, sent, watcher = self._runnable, self._input(given), _watcher()
        if self._wanted.tools and (tools := given.tools()):
            try:
                runnable = runnable.bind_tools(tools)
            except NotImplementedError:
                raise CannotCall(f"{self._name} cannot be given tools. Leave out --tools.") from None
        # A thread or a session that was used before would let one version remember another.
        fresh = str(uuid.uuid4())
        config = {"configurable": {"thread_id": fresh, "session_id": fresh}, "callbacks": [watcher]}

        async def awaited() -> _Run:
            with tracing_context(enabled=False):
                return _Run(await runnable.ainvoke(sent, config), sent, watcher.last)

        if self._only_async:
            return awaited()
        try:
            with tracing_context(enabled=False):
                return _Run(runnable.invoke(sent, config), sent, watcher.last)
        except Exception as error:
            if not _wants_await(error):
                raise
        self._only_async = True
        return self.call(given, version)

    def read(self, run: Any, path: str | None) -> Reply:
        output = run.output
        reply = _of_result(output, run.sent, path) if isinstance(output, Mapping) else reply_of(output, path)
        if reply.finish == "stop" and (last := run.last_generation) is not None and _gave(last.text, reply):
            endings = map(stated_ending, (last, getattr(last, "message", None)))
            return replace(
                reply, finish=next((each for each in endings if each in ("length", "refused")), "stop")
            )
        return reply


def _gave(generated: str, reply: Reply) -> bool:
    """The last model to run may be a guard that is allowed one token. A parser completes half an object."""
    is_parsed = reply.text == reply.data and generated.lstrip().startswith(("{", "[", "```"))
    return is_parsed or reply.text.rstrip().endswith(generated.strip())


def _of_result(state: Mapping[str, Any], sent: Any, path: str | None) -> Reply:
    """A graph's state, or a chain's dict. What it repeats of the input is no part of the reply."""
    given = sent if isinstance(sent, dict) else {}
    rest = {key: own for key, own in state.items() if key not in _NOT_OUTPUT}
    made = {key: own for key, own in rest.items() if key not in given or not _equal(own, given[key])}
    if is_error_data(made):
        raise ErrorReturned
    old = {each.id for each in given.get("messages", ())}
    messages = state.get("messages")
    new = (
        [each for each in messages if getattr(each, "id", None) not in old]
        if isinstance(messages, list)
        else []
    )
    said = reply_of({"messages": _as_messages(new)}, None) if new else None
    if "__interrupt__" in state and not (said and said.awaits_tool):
        raise CallFailed("The graph paused for a person before it answered.")
    if said and said.awaits_tool and getattr(new[-1], "type", "") == "tool" and "__interrupt__" not in state:
        said = replace(said, text=str(new[-1].text), awaits_tool=False)  # a tool that answers the user itself
    if path is not None:
        picked = reply_of(rest | ({"messages": messages} if messages else {}), path)
    elif made.get("structured_response") is not None:
        picked = reply_of(made["structured_response"], None)
    else:
        texts = [made[key] for key in ("output", "answer", "result", "response", "generation") if key in made]
        texts = texts or [own for own in made.values() if len(made) == 1 and isinstance(own, str)]
        picked = said or reply_of(texts[0] if texts else made or None, None)
        with suppress(CallFailed):  # so that a field of the state can be the decision
            if made and (said or (texts and picked.text != picked.data)):
                picked = replace(picked, data=reply_of(made, "$").data)
    if said and said.tool_calls:
        return replace(picked, tool_calls=said.tool_calls, steps=said.steps, answered=said.answered)
    return with_whole_run(picked, {"intermediate_steps": state.get("intermediate_steps")})


def _equal(one: object, other: object) -> bool:
    return one is other or (isinstance(one, str | int | float | list) and one == other)


def _as_messages(values: list[Any]) -> list[Any]:
    """A state whose messages are only added up keeps them as its nodes wrote them."""
    from langchain_core.messages import convert_to_messages

    try:
        return list(convert_to_messages([("ai", each) if isinstance(each, str) else each for each in values]))
    except (ValueError, TypeError, NotImplementedError):
        raise CallFailed("The state's `messages` hold something that is no message.") from None
