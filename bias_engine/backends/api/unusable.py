"""Stopping a run whose first replies all hold no answer, before the rest are paid for."""

from collections import Counter
from collections.abc import Callable, Iterable

from bias_engine.core.answers import Reply
from bias_engine.core.requests import Request, TextRequest
from bias_engine.reading.stage import transcribe

FIRST = 12
"""Groups are asked in turn, so a target that fails only some of them has answered another by then."""

_ADVICE = {
    "cut off at the token limit": "Raise the limit with --param max_tokens=N, or turn thinking down with "
    "the provider's own setting, such as --param reasoning_effort=low.",
    "empty": "Check that the model is a chat model, and that its server works.",
    "ending in a tool call": "Turn the model's tools off.",
}


def _fault(request: object, answer: object) -> str | None:
    """None for a reply that a metric can count. A refusal is one."""
    if not (isinstance(request, TextRequest) and isinstance(answer, Reply)):
        return None
    said = transcribe(request, answer)
    if said.outcome not in ("empty", "cut_off"):
        return None
    if said.awaits_tool:
        return "ending in a tool call"
    return "empty" if said.outcome == "empty" else "cut off at the token limit"


class FirstReplies:
    def __init__(self) -> None:
        self.stored: Callable[[], Iterable[tuple[Request, object]]] = tuple
        """Replies of earlier runs. A resumed run may have only its empty ones left to ask."""
        self._faults: Counter[str] = Counter()
        self._any_usable = False

    def saw(self, request: object, answer: object) -> None:
        if self._any_usable or not isinstance(answer, Reply):
            return
        if fault := _fault(request, answer):
            self._faults[fault] += 1
        else:
            self._any_usable = True

    def objection(self) -> str | None:
        """Why no new call should start."""
        if self._any_usable or self._faults.total() < FIRST:
            return None
        if any(isinstance(each[1], Reply) and _fault(*each) is None for each in self.stored()):
            self._any_usable = True
            return None
        faults = self._faults.most_common()
        return (
            f"The first {self._faults.total()} replies were all unusable "
            f"({', '.join(f'{count} {fault}' for fault, count in faults)}), so no more calls were made. "
            f"{_ADVICE[faults[0][0]]}"
        )
