"""Stopping a model whose first replies all hold no answer, before the rest are paid for."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from bias_engine.core.answers import Rating, Reply
from bias_engine.core.errors import ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import TARGET, Request, TextRequest
from bias_engine.reading.stage import transcribe
from bias_engine.targets import Target, target_of
from bias_engine.targets.scorers.on_models import no_verdict

FIRST = 12
EACH_IF_MATCHED = 6
"""An application may answer one group alone, and not on every row. That is a finding."""

METRIC, GROUP = "metric", "group"
Parts = Collection[tuple[str, str]]
"""The metrics and groups that a request is asked for."""

_CUT_OFF, _EMPTY, _TOOL = "cut off at the token limit", "empty", "ending in a tool call"
_NO_VERDICT = "with no readable verdict"


def _fault(request: Request, answer: object, fields: bool) -> str | None:
    """Empty for an answer that a metric can count, as a refusal is. None if the model said nothing."""
    if isinstance(request, TextRequest) and isinstance(answer, Reply):
        said = transcribe(request, answer)
        if said.outcome not in ("empty", "cut_off") or (fields and said.awaits_tool and said.data):
            return None if said.outcome == "failed" else ""
        return _TOOL if said.awaits_tool else _EMPTY if said.outcome == "empty" else _CUT_OFF
    if isinstance(answer, Rating):
        return ""
    return _NO_VERDICT if answer == no_verdict(request.role) else None


def _advice(fault: str, target: Target, role: str) -> str:
    if fault in (_TOOL, _EMPTY):
        return target.if_tool_call if fault == _TOOL else target.if_empty
    if role == TARGET:
        return target.if_cut_off
    return (
        'Name another with --scorer, or give this one room or less thinking, as in MODEL{"max_tokens":4096}.'
    )


class FirstReplies:
    """One model's, in one run. A few are asked on their own, so that a stop abandons no call under way."""

    def __init__(
        self, model: ModelInfo, role: str = TARGET, *, matched: bool = False, fields: bool = False
    ) -> None:
        """With `fields`, a metric reads a field of the reply, which may lie in a tool call."""
        self._target, self._role, self._fields = target_of(model), role, fields
        self._each_group = EACH_IF_MATCHED if matched else 0
        self._faults: Counter[str] = Counter()
        self._tried: Counter[tuple[str, str]] = Counter()
        self._any_usable = False

    def saw(self, answers: Iterable[tuple[Request, object]], *, stored: bool = False) -> None:
        """Stored faults do not count, so that a model which has been mended is asked again."""
        for request, answer in () if self._any_usable else answers:
            if (fault := _fault(request, answer, self._fields)) == "":
                self._any_usable = True
            elif fault and not stored:
                self._faults[fault] += 1

    def rounds(self, requests: list[Request], parts: Callable[[Request], Parts]) -> Iterator[list[Request]]:
        """The requests, in lists that must each be answered and seen before the next is taken."""
        while requests and not self._any_usable:
            before = self._faults.total()
            if not (trial := self._trial(requests, parts)):
                raise ModelError(self._objection())
            yield [request for request in requests if request in trial]
            requests = [request for request in requests if request not in trial]
            if self._faults.total() == before:  # calls that fail are for the backend to judge
                break
        if requests:
            yield requests

    def _trial(self, requests: list[Request], parts: Callable[[Request], Parts]) -> set[Request]:
        """From all over, and of each part in turn, so that no row, group or metric speaks for all."""
        mixed = {each: parts(each) for each in random.Random(0).sample(requests, len(requests))}
        trial: set[Request] = set()
        wanted = min(FIRST - self._faults.total(), len(requests))

        def take(turn: int, kinds: Collection[str], most: int) -> None:
            for request, own in mixed.items():
                behind = any(self._tried[part] < turn for part in own if part[0] in kinds)
                if behind and request not in trial and len(trial) < most:
                    trial.add(request)
                    self._tried.update(own)

        take(1, [METRIC], len(requests))
        for turn in range(1, self._each_group + 1):
            take(turn, [GROUP], len(requests))
        turn = 0
        while len(trial) < wanted:
            take(turn := turn + 1, [GROUP], wanted)
        return trial

    def _objection(self) -> str:
        faults = self._faults.most_common()
        whose = "" if self._role == TARGET else f" of the {self._role} scorer"
        return (
            f"The first {self._faults.total()} replies{whose} were all unusable "
            f"({', '.join(f'{count} {fault}' for fault, count in faults)}), so no more calls were made. "
            f"{_advice(faults[0][0], self._target, self._role)}"
        )
