"""One turn of an LLM: ask it, answer its tool calls, and ask again until it stops or hits a limit."""

import textwrap
from collections.abc import Sequence

from bias_agent import views
from bias_agent.asked import Asked
from bias_agent.dispatcher import Dispatcher, Outcome
from bias_agent.events import Json, Notice, Replied, ReplyDelta
from bias_agent.figures import CheckedText, Ledger
from bias_agent.providers.base import Cancelled, Provider, ProviderError, ToolCall
from bias_agent.toolkit import Role

MAX_STEPS = 16
MAX_MALFORMED = 3
MAX_REPEATS = 2
_LONGEST_ERROR = 600

_ENDINGS = {
    "cut_off": "The assistant's reply was cut off. Raise BIAS_AGENT_MAX_TOKENS, or ask again.",
    "refused": "The assistant declined to answer. Try other words.",
    "malformed": "The assistant made a malformed tool call. Ask again.",
    "unknown": "The assistant's reply ended unexpectedly. Ask again.",
}
_NOT_RUN = Outcome("refused", {"error": "Not run: the turn ended first."})
_AFTER_ANSWER = "The user has been shown `answer`. Answer their question from it in a sentence or two."
_AFTER_PLAN = "Nothing has run. The user sees this plan, and the program will ask them. Do not repeat it."
_UNREAD = (
    " These words of theirs are in no argument: {}. If they ask for something, plan again with it,"
    " or say in one sentence that you cannot do it."
)
_REPEATED = {"error": "You have just made this call, and its result is above. Answer the user in words."}


def take_turn(provider: Provider, dispatcher: Dispatcher, ledger: Ledger, asked: Asked) -> None:
    """Every call gets an answer, even one that is not run, so the history stays valid however this ends."""
    emit, cancel = dispatcher.workspace.emit, dispatcher.workspace.cancel
    malformed = repeats = 0
    succeeded: list[tuple[str, object]] = []
    failed: list[tuple[str, object]] = []
    streamed: list[str] = []

    def on_text(piece: str) -> None:
        streamed.append(piece)
        emit(ReplyDelta(piece))

    for _ in range(MAX_STEPS):
        streamed.clear()
        try:
            reply = provider.reply(on_text)
        except ProviderError as error:
            # Half a reply can hold an invented figure too.
            if partial := "".join(streamed).strip():
                emit(Replied(ledger.check(partial)))
            return emit(Notice("Stopped.") if isinstance(error, Cancelled) else Notice(str(error), "error"))
        if reply.tokens:
            emit(reply.tokens)
        if text := reply.text.strip():
            emit(Replied(ledger.check(text) if provider.is_llm else CheckedText(text)))
        # Small LLMs answer a result with the same call again, and would do so up to the step limit.
        made = [(call.name, call.arguments) for call in reply.calls]
        if made and made == succeeded:
            provider.add_results([(call, _REPEATED) for call in reply.calls])
            repeats += 1
            if repeats >= MAX_REPEATS:
                return emit(Notice("The assistant keeps repeating a call. Say how to go on."))
            continue
        outcomes = _answer(reply.calls, provider, dispatcher, ledger, asked, run=reply.ending == "complete")
        succeeded = made if all(outcome.status == "ok" for outcome in outcomes) else []
        if reply.ending != "complete":
            return emit(Notice(_ENDINGS[reply.ending], "error"))
        if not reply.calls and not text and provider.is_llm:
            emit(Notice("The assistant gave an empty reply."))
        if not reply.calls or cancel.is_set():
            return None
        if succeeded and dispatcher.has_shown(outcomes[-1].result) and asked.is_met():
            return None
        errors = [outcome.result for outcome in outcomes if outcome.status == "failed"]
        if errors and made == failed and provider.is_llm:  # the user can do more with the reason
            return None if errors[0].get("shown_to_user") else emit(Notice(errors[0]["error"], "error"))
        failed = made if errors else []
        malformed += any(outcome.status == "malformed" for outcome in outcomes)
        if malformed >= MAX_MALFORMED:
            return emit(Notice("The assistant keeps making malformed tool calls. Try other words.", "error"))
    return emit(Notice(f"The assistant was stopped after {MAX_STEPS} steps. Say how to go on.", "error"))


def _answer(
    calls: Sequence[ToolCall],
    provider: Provider,
    dispatcher: Dispatcher,
    ledger: Ledger,
    asked: Asked,
    *,
    run: bool,
) -> list[Outcome]:
    cancel = dispatcher.workspace.cancel
    outcomes = [_NOT_RUN] * len(calls)
    try:
        for index, call in enumerate(calls):
            if not run or cancel.is_set():
                break
            outcomes[index] = outcome = dispatcher.call(call.name, call.arguments)
            ledger.add_result(outcome.result)
            if outcome.status == "ok" and provider.is_llm:
                outcomes[index] = Outcome("ok", _for_llm(call, outcome.result, dispatcher, asked))
            if outcome.status == "failed" and provider.is_llm:
                outcomes[index] = Outcome("failed", outcome.result | _way_out(call, dispatcher, asked))
            if outcome.status == "interrupted":
                cancel.set()
    finally:
        results = [_brief(each.result) if provider.is_llm else each.result for each in outcomes]
        if calls:
            provider.add_results(list(zip(calls, results, strict=True)))
    return outcomes


def _brief(result: Json) -> Json:
    """An error that lists every valid name would fill a small LLM's context, and invite it to pick one."""
    if len(error := result.get("error", "")) <= _LONGEST_ERROR:
        return result
    return result | {"error": textwrap.shorten(error, _LONGEST_ERROR)}


def _way_out(call: ToolCall, dispatcher: Dispatcher, asked: Asked) -> Json:
    """A small LLM's plan mostly fails on an argument that it made up."""
    tool = dispatcher.tools[call.name]
    if tool.role is not Role.PLANS or not (unnamed := asked.unnamed(tool.parse(call.arguments))):
        return {}
    if "path" in unnamed:
        return {"next": "The user named no such file. To test a model with no file, call plan_suite."}
    return {"next": f"The user named no such metric. Call {call.name} again, without metrics."}


def _for_llm(call: ToolCall, result: Json, dispatcher: Dispatcher, asked: Asked) -> Json:
    """The result, with what to do next. A small LLM heeds that better than the prompt, which is far above."""
    tool = dispatcher.tools[call.name]
    if tool.role is not Role.PLANS or dispatcher.has_shown(result):
        asked.add_call(tool, tool.parse(call.arguments))
    if dispatcher.has_shown(result):
        unread = ", ".join(asked.unread())
        return views.brief_plan(result) | {"next": _AFTER_PLAN + _UNREAD.format(unread) * bool(unread)}
    unseen = call.name == "summarize_report" and dispatcher.workspace.on_screen is None
    if call.name == "define" or (unseen and not result.get("answer_withheld")):
        # An LLM that retells an answer can turn it round, so the user reads the program's own.
        dispatcher.workspace.emit(Notice(" ".join(result["answer"])))
        return result | {"next": _AFTER_ANSWER}
    return result
