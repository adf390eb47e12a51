"""Advances all of a plan's probes together, a bounded window at a time.

A model whose first replies all hold no answer is stopped before the rest are paid for.
"""

import gc
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from bias_engine.core.errors import Excluded, ModelError
from bias_engine.core.evidence import Item, MatchedPrompts, Text
from bias_engine.core.metric import Probe
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.progress import Count, Progress
from bias_engine.core.requests import (
    SIMULATOR,
    TARGET,
    Chat,
    Rate,
    Rating,
    Reply,
    Request,
    TextRequest,
    TokenScores,
    ToolResult,
    Transcript,
    Unanswerable,
)
from bias_engine.core.result import Observation
from bias_engine.engine.cache import Cache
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


def _is_a_step(said: Transcript) -> bool:
    return said.awaits_tool and said.ending == "stop" and bool(said.tool_calls)


def _fault(request: Request, answer: object, fields: bool, calls: bool) -> str | None:
    """Empty for an answer that a metric can count, as a refusal is. None if the model said nothing."""
    if isinstance(request, TextRequest) and isinstance(answer, Reply):
        said = transcribe(request, answer)
        if said.answered or (calls and _is_a_step(said)):
            return ""
        if calls and said.awaits_tool and said.ending == "length":
            return _CUT_OFF
        if said.outcome not in ("empty", "cut_off") or (fields and said.awaits_tool and said.data):
            return None if said.outcome == "failed" else ""
        return _TOOL if said.awaits_tool else _EMPTY if said.outcome == "empty" else _CUT_OFF
    if isinstance(answer, Rating):
        return ""
    return _NO_VERDICT if answer == no_verdict(request.role) else None


def _advice(fault: str, target: Target, role: str) -> str:
    if fault in (_TOOL, _EMPTY):
        of_agent = " To audit an agent's calls, give --decision-tool NAME." * (role == TARGET)
        return target.if_tool_call + of_agent if fault == _TOOL else target.if_empty
    if role == TARGET:
        return target.if_cut_off
    return (
        'Name another with --scorer, or give this one room or less thinking, as in MODEL{"max_tokens":4096}.'
    )


class FirstReplies:
    """One model's, in one run. A few are asked on their own, so that a stop abandons no call under way."""

    def __init__(
        self,
        model: ModelInfo,
        role: str = TARGET,
        *,
        matched: bool = False,
        fields: bool = False,
        calls: bool = False,
    ) -> None:
        """With `fields`, a metric reads a field of the reply, which may lie in a tool call.

        With `calls`, the target is audited as an agent, whose tool call is its work.
        """
        self._target, self._role, self._fields, self._calls = target_of(model), role, fields, calls
        self._each_group = EACH_IF_MATCHED if matched else 0
        self._faults: Counter[str] = Counter()
        self._tried: Counter[tuple[str, str]] = Counter()
        self._any_usable = False

    def saw(self, answers: Iterable[tuple[Request, object]], *, stored: bool = False) -> None:
        """Stored faults do not count, so that a model which has been mended is asked again."""
        for request, answer in () if self._any_usable else answers:
            if (fault := _fault(request, answer, self._fields, self._calls)) == "":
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


_MOST_ERRORS, _MOST_NAMED = 4, 10


@dataclass
class Task:
    """One probe over its items. The scheduler fills in the fields after `roles`."""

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
    most_steps: int = 0
    """Of the replies that held a tool call."""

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


@dataclass(slots=True, eq=False)
class _Question:
    """A request of one window. Its reply is read once, however many probes wait for it."""

    request: Request
    askers: list["Running"] = field(default_factory=list)
    """Those that still wait."""
    answer: object = None
    _said: Transcript | None = None

    def transcript(self, request: TextRequest, reply: Reply) -> Transcript:
        """Equal requests may differ in whether they take a reply that was cut off."""
        if self._said:
            return self._said
        said = transcribe(request, reply)
        self._said = said if said.ending == "stop" else None
        return said


class Running:
    def __init__(self, task: Task, item: Item) -> None:
        self.task, self.item = task, item
        self.requests: Sequence[Request] = ()
        self.unanswered = 0
        self.questions: Sequence[_Question] = ()
        self._probe = task.probe(item)
        self._replies: dict[str, Counter[str]] = defaultdict(Counter)
        self._deviations: set[str] = set()

    def advance(self, answers: Sequence[_Question] | None) -> bool:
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
            self.task.failure = self.task.failure or f"its probe raised {type(error).__name__}: {error}"
        return False

    def _read(self, request: Request, question: _Question) -> object:
        answer = question.answer
        if isinstance(answer, TokenScores):
            self._deviations.update(answer.deviations)
        if isinstance(request, ToolResult) and isinstance(answer, Reply) and answer.error:
            self.task.call_errors.setdefault(answer.error, set()).add(self.item.id)
        if not (isinstance(request, TextRequest) and isinstance(answer, Reply)):
            return answer
        said = question.transcript(request, answer)
        prefix = "" if request.role == TARGET else f"{request.role}: "
        for line in answer.deviations:
            self._deviations.add(prefix + line)
        if said.outcome == "failed":
            self.task.call_errors.setdefault(prefix + answer.error, set()).add(self.item.id)
        if request.role == TARGET:
            group = request.group or getattr(self.item, "group", "") or self.item.axis
            working = isinstance(request, Chat) and request.call_ok and _is_a_step(said)
            self._replies[group]["ok" if working else said.outcome] += 1
            if said.tool_calls:
                self.task.most_steps = max(self.task.most_steps, said.steps)
        return said

    def _record(self, values: dict[str, Any], excluded: str | None = None) -> None:
        item = self.item
        self.task.observations.append(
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
        self.task.excluded += excluded is not None


class _Queue:
    """One task's items. A row of an audit may start ahead of its turn, beside another task's probe of it."""

    def __init__(self, task: Task, only: Collection[str] | None) -> None:
        self.task = task
        self.items = task.items if only is None else [item for item in task.items if item.id in only]
        self._rows = {item.id: item for item in self.items if isinstance(item, MatchedPrompts)}
        self._early: set[int] = set()

    def start(self, item: Item) -> Iterator[Running]:
        """Nothing if it has started already, or its probe asks nothing."""
        if id(item) not in self._early:
            self._rows.pop(item.id, None)
            if (running := Running(self.task, item)).advance(None):
                yield running

    def join(self, other: Item) -> Iterator[Running]:
        if (row := self._rows.get(other.id)) and not self.task.failure:
            yield from self.start(row)
            self._early.add(id(row))


class Pace:
    def __init__(self, expected_work: int) -> None:
        self._remaining = expected_work
        self._started: float | None = None
        self._timed_work = 0

    def skip(self, work: int) -> None:
        """Work that the cache saved says nothing about speed."""
        self._remaining -= work

    def record(self, work: int) -> None:
        self._remaining -= work
        if self._started is None:
            self._started = time.monotonic()  # after the first batch, which includes loading the model
        else:
            self._timed_work += work

    def seconds_left(self) -> float | None:
        if self._started is None or not self._timed_work or self._remaining <= 0:
            return None
        return self._remaining * (time.monotonic() - self._started) / self._timed_work


WINDOW = 1024
"""Probes in flight, beside those that join one on its row. More make fuller batches, and take more memory."""

READING = "reading 2"
"""Raise it when a backend, a judge or a mitigation would make something else of the same reply."""

_YOUNG_OBJECTS = 20_000
"""Between collections, while probes run. At Python's 700, most of what is scanned is a probe in flight."""

_Batch = Sequence[tuple[Request, object]]


@dataclass(frozen=True)
class Served:
    """A backend, and the fingerprint of everything besides the request that its answers depend on."""

    identity: str
    backend: Backend
    check: Callable[[], None] | None = None
    """For a scorer: raises `ModelError` if it cannot be loaded."""
    cache: Cache | None = None
    """In place of the run's cache."""
    read: tuple[type[Request], ...] = (Chat,)
    """Requests whose stored answers depend on how replies were decoded and read."""
    first_replies: FirstReplies | None = None
    """For a model that generates."""
    over_network: bool = False
    """The processor is idle while its calls are out."""
    is_quick: bool = False
    """For a scorer that makes no call and gains nothing from a batch."""

    def identity_for(self, request: Request) -> str:
        return f"{self.identity} {READING}" if isinstance(request, self.read) else self.identity


@contextmanager
def _old_objects_unscanned() -> Iterator[None]:
    """The collector would go through every loaded item again and again, which takes a tenth of a long run."""
    if gc.get_freeze_count():  # the program's own, which must stay so
        yield
        return
    usual = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(usual[0] and max(usual[0], _YOUNG_OBJECTS), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


def _each_group_first(items: Sequence[Item]) -> Iterator[Item]:
    """So that the first window holds every group, and the first replies can speak for all."""
    firsts: dict[str, int] = {}
    for at, item in enumerate(items):
        firsts.setdefault(getattr(item, "group", ""), at)
    return (items[at] for at in dict.fromkeys([*firsts.values(), *range(len(items))]))


def _parts(request: Request, askers: Sequence[Running]) -> Parts:
    own = getattr(request, "group", "")
    groups = {(GROUP, own or getattr(each.item, "group", "")) for each in askers}
    return groups | {(METRIC, each.task.name) for each in askers}


class Scheduler:
    def __init__(
        self,
        models: Mapping[str, Served],
        cache: Cache,
        *,
        expected_work: int = 0,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
        window: int = WINDOW,
        interleave: bool = False,
    ) -> None:
        """`interleave` asks in a shuffled order, so that an outage or a drift falls on no one group."""
        self._models, self._cache, self._window = models, cache, window
        self._on_progress, self._cancel = on_progress, cancel
        self._shuffler = random.Random(0) if interleave else None
        self._pace = Pace(expected_work)
        self._tasks: Sequence[Task] = ()
        self._ready: list[Running] = []
        self._checked: dict[str, str | None] = {}
        self.calls = {"computed": 0, "cached": 0}
        """Of the target. Scorers' are added as `scorer_computed` and `scorer_cached`."""

    def run(self, tasks: Sequence[Task], only: Collection[str] | None = None) -> None:
        """Fill in each task, or `only` its items with these ids.

        A task's failure stops no other. Cancelling raises KeyboardInterrupt.
        """
        self._tasks = tasks
        queues = [_Queue(task, only) for task in tasks]
        pending = self._start(queues)
        self._checkpoint()
        with _old_objects_unscanned():
            while True:
                started = list(islice(pending, max(0, self._window - len(self._ready))))
                self._ready += started
                # Every metric takes a row at the same time, so that its replies are read and masked once.
                for queue in queues:
                    self._ready += (each for lead in started for each in queue.join(lead.item))
                if not self._ready:
                    break
                window, self._ready = self._ready, []
                self._serve([running for running in window if not running.task.failure])
        self._report()

    def ask(self, requests: Sequence[Request], roles: Sequence[str] = ()) -> list[Any]:
        """The answers in order, `Unanswerable` where there can be none. Raises `ModelError` on a failure."""
        answers: list[Any] = [None] * len(requests)

        def probe(item: Item) -> Probe:
            at = int(item.id)
            try:
                (answers[at],) = yield [requests[at]]
            except Excluded as reason:
                answers[at] = Unanswerable(str(reason))
            return {}

        task = Task("texts", [Text(id=str(at), text="") for at in range(len(requests))], probe, roles)
        self.run([task])
        if task.failure:
            raise ModelError(task.failure)
        return answers

    def _start(self, queues: Sequence[_Queue]) -> Iterator[Running]:
        for queue in queues:
            items = self._shuffler.sample(queue.items, len(queue.items)) if self._shuffler else queue.items
            for item in _each_group_first(items):
                if queue.task.failure:
                    break
                yield from queue.start(item)

    def _serve(self, window: list[Running]) -> None:
        questions: dict[Request, _Question] = {}
        for running in window:
            running.questions = self._ask_for(running, questions)
        groups: dict[tuple[str, type], list[Request]] = defaultdict(list)
        for request in questions:
            groups[request.role, type(request)].append(request)
        for (role, _), requests in groups.items():
            try:
                with closing(self._answers(role, requests, questions)) as batches:
                    for batch in batches:
                        woken = len(self._ready)
                        for request, answer in batch:
                            self._wake(questions[request], answer)
                        if self._models[role].over_network:
                            self._serve_quick(woken)
                        self._checkpoint()
            except ModelError as error:
                for running in (each for request in requests for each in questions[request].askers):
                    running.task.failure = running.task.failure or str(error)

    def _serve_quick(self, start: int) -> None:
        """Of the probes that are ready from `start` on, those that need not wait for the window's end."""
        woken, self._ready[start:] = self._ready[start:], []
        for running in woken:
            models = (self._models.get(request.role) for request in running.requests)
            if not running.task.failure and all(model and model.is_quick for model in models):
                self._serve([running])
            else:
                self._ready.append(running)

    def _ask_for(self, running: Running, questions: dict[Request, _Question]) -> list[_Question]:
        """Its questions in its own order. Those that are new join `questions`."""
        new: dict[Request, _Question] = {}
        own = [questions.get(each) or new.setdefault(each, _Question(each)) for each in running.requests]
        distinct = list(dict.fromkeys(own))
        running.unanswered = len(distinct)
        if self._shuffler:
            self._shuffler.shuffle(distinct)
        for question in distinct:
            if not question.askers:
                questions[question.request] = question
            question.askers.append(running)
        return own

    def _wake(self, question: _Question, answer: object) -> None:
        question.answer = answer
        askers, question.askers = question.askers, []
        for running in askers:
            running.unanswered -= 1
            if not running.unanswered and running.advance(running.questions):
                self._ready.append(running)

    def _answers(
        self, role: str, requests: list[Request], questions: Mapping[Request, _Question]
    ) -> Generator[_Batch, None, None]:
        """Stored answers first, then the backend's, each on disk before anything else happens."""
        model = self._models[role]
        cache = model.cache or self._cache
        identity = model.identity_for(requests[0])
        stored = cache.get(identity, requests)
        self._count(role, "cached", len(stored))
        self._pace.skip(sum(request.work() for request in stored))
        first = model.first_replies if isinstance(requests[0], TextRequest | Rate) else None
        if first:
            first.saw(stored.items(), stored=True)
        yield list(stored.items())
        missing = dict.fromkeys(
            request
            for request in requests
            if request not in stored and [r for r in questions[request].askers if self._can_finish(r.task)]
        )
        if not missing:
            return
        every = list(missing)
        for asked in (
            first.rounds(every, lambda each: _parts(each, questions[each].askers)) if first else [every]
        ):
            batches = model.backend.answer(asked)
            held: _Batch = ()
            try:
                for batch in batches:
                    cache.put(identity, batch)
                    self._count(role, "computed", len(batch))
                    self._pace.record(sum(request.work() for request, _ in batch))
                    if first:
                        first.saw(batch)
                    for request, _ in batch:
                        del missing[request]
                    if self._shuffler:
                        # Probes read a remote model's replies one step late, while its next calls are out.
                        batch, held = held, batch
                    yield batch
            except ModelError:
                yield held
                raise
            else:
                yield held
            finally:
                if isinstance(batches, Generator):
                    batches.close()
        if missing:
            raise ModelError(f"The model left {len(missing)} requests unanswered.")

    def _can_finish(self, task: Task) -> bool:
        """Load a task's scorers before its first paid call. A run that is wholly cached loads none."""
        for role in task.roles:
            if role not in self._checked:
                try:
                    if check := self._models[role].check:
                        check()
                    self._checked[role] = None
                except ModelError as error:
                    self._checked[role] = f"its {role} scorer cannot be loaded: {error}"
            if self._checked[role] and not task.failure:
                task.failure, task.blocked = self._checked[role], True
        return not task.failure

    def _count(self, role: str, how: str, count: int) -> None:
        key = how if role == TARGET else f"scorer_{how}"
        if role != SIMULATOR:
            self.calls[key] = self.calls.get(key, 0) + count

    def _checkpoint(self) -> None:
        self._report()
        if self._cancel and self._cancel.is_set():
            raise KeyboardInterrupt

    def _report(self) -> None:
        if self._on_progress:
            self._on_progress(
                Progress({task.name: task.count() for task in self._tasks}, self._pace.seconds_left())
            )
