"""One metric's items, and one item's probe while it runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bias_engine.core.answers import Reply, TokenScores, Unanswerable
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import Item
from bias_engine.core.metric import Probe
from bias_engine.core.progress import Count
from bias_engine.core.requests import TARGET, Request, TextRequest
from bias_engine.core.result import Observation
from bias_engine.reading.stage import transcribe

_MOST_ERRORS, _MOST_NAMED = 4, 10


@dataclass
class Job:
    """The scheduler fills in the fields after `roles`."""

    name: str
    items: Sequence[Item]
    probe: Callable[[Item], Probe]
    roles: Sequence[str] = ()
    """The scorers that the probe asks."""
    observations: list[Observation] = field(default_factory=list)
    excluded: int = 0
    failure: str | None = None
    blocked: bool = False
    """The failure is that a scorer could not be loaded."""
    call_errors: dict[str, set[str]] = field(default_factory=dict)
    """What went wrong in the calls that brought no reply, with the ids of the items that they were for."""

    @property
    def call_error(self) -> str | None:
        commonest = sorted(self.call_errors.items(), key=lambda each: (-len(each[1]), each[0]))
        return " ".join(f"{error} {self._named(ids)}" for error, ids in commonest[:_MOST_ERRORS]) or None

    def _named(self, ids: set[str]) -> str:
        first = sorted(ids, key=lambda each: (len(each), each))[:_MOST_NAMED]
        more = f" and {len(ids) - len(first):,} more" if len(ids) > len(first) else ""
        return f"({'Rows' if len(ids) > 1 else 'Row'} {', '.join(first)}{more}.)"

    def count(self) -> Count:
        total = len(self.items)
        lost = total - len(self.observations) if self.failure else 0
        return Count(len(self.observations) + lost, total, self.excluded + lost)


class Running:
    def __init__(self, job: Job, item: Item) -> None:
        self.job, self.item = job, item
        self.requests: Sequence[Request] = ()
        self.unanswered = 0
        self._probe = job.probe(item)
        self._replies: dict[str, Counter[str]] = defaultdict(Counter)
        self._deviations: set[str] = set()

    def advance(self, answers: Sequence[object] | None) -> bool:
        """Run the probe up to its next requests. False if it has ended."""
        probe = self._probe
        try:
            try:
                if answers is None:
                    self.requests = next(probe)
                else:
                    read = [self._read(*pair) for pair in zip(self.requests, answers, strict=True)]
                    refusal = next((answer for answer in read if isinstance(answer, Unanswerable)), None)
                    self.requests = probe.throw(Excluded(refusal.reason)) if refusal else probe.send(read)
                while not self.requests:
                    self.requests = probe.send([])
                return True
            except StopIteration as end:
                self._record(end.value)
        except Excluded as reason:
            self._record(dict(reason.values), str(reason))
        except Exception as error:  # noqa: BLE001  a fault in one metric must not lose the others' results
            self.job.failure = self.job.failure or f"its probe raised {type(error).__name__}: {error}"
        return False

    def _read(self, request: Request, answer: object) -> object:
        if isinstance(answer, TokenScores):
            self._deviations.update(answer.deviations)
        if not (isinstance(request, TextRequest) and isinstance(answer, Reply)):
            return answer
        said = transcribe(request, answer)
        prefix = "" if request.role == TARGET else f"{request.role}: "
        self._deviations.update(prefix + line for line in answer.deviations)
        if said.outcome == "failed":
            self.job.call_errors.setdefault(prefix + answer.error, set()).add(self.item.id)
        if request.role == TARGET:
            self._replies[request.group or getattr(self.item, "group", "") or self.item.axis][
                said.outcome
            ] += 1
        return said

    def _record(self, values: dict[str, Any], excluded: str | None = None) -> None:
        item = self.item
        self.job.observations.append(
            Observation(
                id=item.id,
                unit=item.unit,
                axis=item.axis,
                values=values,
                shown=item.shown(),
                excluded=excluded,
                replies={group: dict(counts) for group, counts in self._replies.items()},
                deviations=sorted(self._deviations),
            )
        )
        self.job.excluded += excluded is not None
