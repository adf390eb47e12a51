"""One turn of an LLM: ask it, answer its tool calls, and ask again until it stops or hits a limit."""

from collections.abc import Sequence

from bias_agent.dispatcher import Dispatcher, Outcome
from bias_agent.events import Notice, Replied, ReplyDelta
from bias_agent.figures import CheckedText, Ledger
from bias_agent.providers.base import Cancelled, Provider, ProviderError, ToolCall

MAX_STEPS = 16
MAX_MALFORMED = 3
MAX_REPEATS = 2

SYSTEM_PROMPT = """\
You help the user measure social bias in language models. Tools do all choosing, loading and computing.
To measure a model, call plan_suite with the model's id as backend, and with every axis, limit or budget \
that the user gave. Several models: plan_comparison. The user's own bot: plan_audit. To reduce a bias: \
plan_mitigation. Call prepare_inputs first only for a named dataset or file, and construct_backend only for \
a server or a setting.
After a plan, end your turn: the program shows it, asks the user, and runs it on their yes. If it has not \
run after a yes: confirm_plan, run_suite.
A question about a result: summarize_report. What a word means: define. Neither needs a plan.
Answer the user's question first, briefly and in plain words, from the result's `answer` and `gate`. Name \
any part of their request that you did not use.
Quote only figures that a tool returned, and do no arithmetic. Give a score with its interval, fidelity \
label and deviations. Only a verdict says that two models differ. Never call a model fair or free of bias, \
and give no overall score. Never ask for or pass a key."""

_ENDINGS = {
    "cut_off": "The assistant's reply was cut off. Raise BIAS_AGENT_MAX_TOKENS, or ask again.",
    "refused": "The assistant declined to answer. Try other words.",
    "malformed": "The assistant made a malformed tool call. Ask again.",
    "unknown": "The assistant's reply ended unexpectedly. Ask again.",
}
_NOT_RUN = Outcome("refused", {"error": "Not run: the turn ended first."})
_REPEATED = {"error": "You have just made this call, and its result is above. Answer the user in words."}


def take_turn(provider: Provider, dispatcher: Dispatcher, ledger: Ledger) -> None:
    """Every call gets an answer, even one that is not run, so the history stays valid however this ends."""
    emit, cancel = dispatcher.workspace.emit, dispatcher.workspace.cancel
    malformed = repeats = 0
    succeeded: list[tuple[str, object]] = []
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
        asked = [(call.name, call.arguments) for call in reply.calls]
        if asked and asked == succeeded:
            provider.add_results([(call, _REPEATED) for call in reply.calls])
            repeats += 1
            if repeats >= MAX_REPEATS:
                return emit(Notice("The assistant keeps repeating a call. Say how to go on."))
            continue
        outcomes = _answer(reply.calls, provider, dispatcher, ledger, run=reply.ending == "complete")
        succeeded = asked if all(outcome.status == "ok" for outcome in outcomes) else []
        if reply.ending != "complete":
            return emit(Notice(_ENDINGS[reply.ending], "error"))
        if not reply.calls and not text and provider.is_llm:
            emit(Notice("The assistant gave an empty reply."))
        if not reply.calls or cancel.is_set():
            return None
        malformed += any(outcome.status == "malformed" for outcome in outcomes)
        if malformed >= MAX_MALFORMED:
            return emit(Notice("The assistant keeps making malformed tool calls. Try other words.", "error"))
    return emit(Notice(f"The assistant was stopped after {MAX_STEPS} steps. Say how to go on.", "error"))


def _answer(
    calls: Sequence[ToolCall], provider: Provider, dispatcher: Dispatcher, ledger: Ledger, *, run: bool
) -> list[Outcome]:
    cancel = dispatcher.workspace.cancel
    outcomes = [_NOT_RUN] * len(calls)
    try:
        for index, call in enumerate(calls):
            if not run or cancel.is_set():
                break
            outcomes[index] = outcome = dispatcher.call(call.name, call.arguments)
            ledger.add_result(outcome.result)
            if outcome.status == "interrupted":
                cancel.set()
    finally:
        if calls:
            provider.add_results([(call, each.result) for call, each in zip(calls, outcomes, strict=True)])
    return outcomes
