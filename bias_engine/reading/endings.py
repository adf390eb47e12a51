"""How a reply ended, from the word that its service has for it."""

from bias_engine.core.answers import Ending
from bias_engine.core.names import fold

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
