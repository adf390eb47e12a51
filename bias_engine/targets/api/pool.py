"""Making many remote calls at once: their limit, backing off, retries and stopping. It knows no protocol.

Calls start only while the caller is iterating, so a caller that stops has stopped the calls too. Each runs on
a thread, which needs no event loop and is abandoned, not awaited, when the user interrupts.
"""

import heapq
import math
import random
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, zip_longest
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Request
from bias_engine.targets.api.spending import CAP, Cap, Exhausted, Meter

T = TypeVar("T")
R = TypeVar("R")

TICK = 0.1
SENDING = 0.002
"""Seconds that new calls get to leave, before the caller's work competes with them for the interpreter."""
_TURN = 0.0005
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0
ATTEMPTS = 4
THROTTLED_ATTEMPTS = 12
THROTTLED_ROUNDS = 7
"""Pauses in a row with no reply between them. Their waits double, and so outlast a limit per minute."""
GRACE = 5.0
"""Seconds that calls already paid for get to finish, once the rest is given up."""


class CallFailed(Exception):
    """One call brought no answer, and would not if it were repeated. The message must be safe to show."""

    weight = 1
    """How many failures it counts as, towards the suspicion of an outage."""


class Transient(CallFailed):
    """Worth another try, after `wait` seconds if the service named a time."""

    def __init__(self, message: str, wait: float | None = None, attempts: int = ATTEMPTS) -> None:
        super().__init__(message)
        self.wait, self.attempts = wait, attempts


class TimedOut(Transient):
    weight = 4  # each takes so long to find


class Throttled(Transient):
    """The service wants fewer calls. All of them pause, and fewer then run at once."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message, wait, THROTTLED_ATTEMPTS)


class Amended(Exception):
    """The call will be made differently next time, so it is repeated at once. The caller bounds these."""


@dataclass(order=True)
class _Task(Generic[T]):
    due: float
    item: T = field(compare=False)
    failures: int = 0
    throttles: int = 0
    round: int = 0
    """How many pauses there had been when it last started."""
    check: bool = False
    """It was answered before, and is asked only to learn whether the service is up."""
    is_fresh: bool = False
    reserved: float = 0.0
    """The dollars of a spending cap that its attempt holds."""


@contextmanager
def _short_turns() -> Iterator[None]:
    """A call waits for the interpreter after each use of its socket, by default for up to 5 ms each time."""
    if (before := sys.getswitchinterval()) < 2 * _TURN:  # another pool's doing, or the program's own
        yield
        return
    sys.setswitchinterval(_TURN)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


class _Threads:
    """Starting a thread waits until it runs, which on a busy machine is longer than sending a call takes."""

    def __init__(self, *, reused: bool) -> None:
        self._reused, self._count = reused, 0
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def start(self, work: Callable[[], None], at_once: int) -> None:
        """`at_once` counts this work with all that is unfinished, so that none waits for a thread."""
        if not self._reused:
            threading.Thread(target=work, daemon=True).start()
            return
        self._work.put(work)
        if self._count < at_once:
            self._count += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()


class Pool:
    """The pace of one service. What it learns holds for later runs, a fault that ends them all included."""

    def __init__(
        self, concurrency: int, requests_per_second: float | None = None, meter: Meter | None = None
    ) -> None:
        self._meter, self._has_tried = meter, False
        self._most = concurrency
        self._limit = float(concurrency)
        self._spacing = 1 / requests_per_second if requests_per_second else 0.0
        self._next_start = 0.0
        self._round = self._fruitless_rounds = 0
        self.watch = Watch()
        self._last_failure = ""
        self._fault: Exception | None = None
        self._give_up_at = math.inf

    def run(
        self,
        items: Iterable[T],
        call: Callable[[T], R],
        *,
        on_this_thread: bool = False,
        reuse_threads: bool = False,
        short_turns: bool = False,
    ) -> Generator[list[tuple[T, R | CallFailed]], None, None]:
        """Yield each item with its result or its last failure, on arrival; and an empty list every `TICK`.

        Results are followed by another list as soon as their calls are replaced, so a caller can put off its
        work on them until no place stands empty.

        `call` makes one attempt, and raises `CallFailed` or `Amended`. Any other exception ends the run, as
        does an outage, with a `ModelError`. The failures that led up to an outage are not yielded.
        At a spending cap, the calls in flight are awaited and yielded, and `Exhausted` is raised.
        `reuse_threads` is not for a user's code, whose thread-local state would pass from call to call.
        `short_turns` is for calls that take little CPU. Heavy ones would slow each other every round.
        """
        turns = _short_turns() if short_turns else nullcontext()
        with turns, closing(_Threads(reused=reuse_threads)) as threads:
            yield from self._run(items, call, None if on_this_thread else threads)

    def _run(
        self, items: Iterable[T], call: Callable[[T], R], threads: _Threads | None
    ) -> Generator[list[tuple[T, R | CallFailed]], None, None]:
        fresh = deque(_Task(0.0, item, is_fresh=True) for item in items)
        waiting: list[_Task[T]] = []
        held: list[tuple[T, R | CallFailed]] = []
        arrived: SimpleQueue[tuple[_Task[T], R | Exception]] = SimpleQueue()
        flying, checking, cap = 0, False, CAP.get()
        patience = TICK

        def attempt(task: _Task[T]) -> None:
            try:
                arrived.put((task, call(task.item)))
            except Exception as error:  # noqa: BLE001  handled in the caller's thread
                arrived.put((task, error))

        while fresh or waiting or flying or self.watch.in_doubt(at_the_end=True):
            last_call = cap is not None and cap.calls_left <= 1
            doubt = self.watch.in_doubt(at_the_end=last_call or not (fresh or waiting or flying))
            if doubt and not (self.watch.can_check() or waiting or flying):
                self._stop(ModelError(f"{self.watch.in_a_row} calls in a row failed. {self._last_failure}"))
            if self._fault and (not flying or time.monotonic() > self._give_up_at):
                break
            # Under a cap, one call first shows how the rest must be made and what they cost.
            limit = int(self._limit) if self._has_tried or not cap else 1
            while flying < limit and (task := self._take(fresh, waiting, doubt, checking)):
                if cap and not self._admitted(cap, task, fresh, waiting, flying):
                    if flying or (waiting and task.is_fresh):
                        break
                    if held and self.watch.can_check() and not self.watch.in_doubt(at_the_end=True):
                        yield held
                    cap.last_failure = self._last_failure
                    raise Exhausted
                flying, checking = flying + 1, checking or task.check
                if threads:
                    threads.start(partial(attempt, task), flying)
                else:
                    attempt(task)
            soonest = max(self._next_start, waiting[0].due if waiting and not fresh else 0) - time.monotonic()
            outcomes = _drain(arrived, soonest if 0 < soonest < patience else patience)
            flying -= len(outcomes)
            done: list[tuple[T, R | CallFailed]] = []
            for task, outcome in outcomes:
                checking = checking and not task.check
                self._has_tried = self._has_tried or not isinstance(outcome, Amended)
                if self._meter:
                    billed = self._meter.billed(cast(Request, task.item))
                    if cap:
                        cap.settle(task.reserved, billed)
                if not isinstance(outcome, Exception):
                    self._succeeded(task)
                    done += held if task.check else [*held, (task.item, outcome)]
                    held = []
                elif not isinstance(outcome, CallFailed | Amended):
                    self._stop(outcome)
                elif task.check:
                    self._check_failed(task, outcome)
                elif isinstance(outcome, Amended) or self._will_retry(task, outcome):
                    heapq.heappush(waiting, task)
                else:
                    held.append((task.item, outcome))
            patience = SENDING if done else TICK
            yield done
        if self._fault:
            raise self._fault
        if held:
            yield held

    def _take(
        self, fresh: deque[_Task[T]], waiting: list[_Task[T]], doubt: bool, checking: bool
    ) -> _Task[T] | None:
        now = time.monotonic()
        if self._fault or now < self._next_start:
            return None
        if doubt and self.watch.can_check():
            if checking:
                return None
            task = _Task(0.0, self.watch.next_check(), check=True)
        elif waiting and waiting[0].due <= now:
            task = heapq.heappop(waiting)
        elif fresh and not doubt:  # with no reply yet to check against, retries show whether it ends
            task = fresh.popleft()
        else:
            return None
        task.round, self._next_start = self._round, now + self._spacing
        return task

    def _admitted(
        self, cap: Cap, task: _Task[T], fresh: deque[_Task[T]], waiting: list[_Task[T]], flying: int
    ) -> bool:
        """One that does not fit is put back. What has begun keeps room for its retries."""
        most = self._meter.most(cast(Request, task.item)) if self._meter else None
        if cap.admit(most, spare=ATTEMPTS * (flying + len(waiting)) * task.is_fresh):
            task.reserved, task.is_fresh = most or 0.0, False
            return True
        if task.is_fresh:
            fresh.appendleft(task)
        elif not task.check:
            heapq.heappush(waiting, task)
        return False

    def _succeeded(self, task: _Task[T]) -> None:
        self.watch.succeeded(task.item)
        self._fruitless_rounds = 0
        self._limit = min(self._most, self._limit + 1 / self._limit)

    def _check_failed(self, task: _Task[T], failure: CallFailed | Amended) -> None:
        if isinstance(failure, Throttled):
            self._back_off(task, failure)
        elif isinstance(failure, CallFailed):
            self.watch.failed(failure.weight, check=True)
            if isinstance(failure, Transient):  # a restart takes a few seconds
                wait = min(max(failure.wait or 0.0, FIRST_WAIT), LONGEST_WAIT)
                self._next_start = max(self._next_start, time.monotonic() + wait)
            if self.watch.checks_failed:
                what = (
                    f"{self.watch.in_a_row} calls in a row failed, even on prompts that were answered before."
                )
                self._stop(ModelError(f"{what} {failure}"))

    def _will_retry(self, task: _Task[T], failure: CallFailed) -> bool:
        if isinstance(failure, Throttled):
            task.throttles += 1
            self._back_off(task, failure)
            return task.throttles < failure.attempts
        task.failures += 1
        if task.failures == 1:
            self.watch.failed(failure.weight, check=False)
        self._last_failure = str(failure)
        if not isinstance(failure, Transient) or task.failures >= failure.attempts:
            return False
        wait = max(failure.wait or 0.0, FIRST_WAIT * 2 ** (task.failures - 1) * random.uniform(0.75, 1.25))
        task.due = time.monotonic() + min(wait, LONGEST_WAIT)
        return True

    def _back_off(self, task: _Task[T], failure: Throttled) -> None:
        wait = failure.wait or 0.0
        if task.round == self._round:  # calls that were turned away together count once
            if self._fruitless_rounds >= THROTTLED_ROUNDS:
                advice = "Try later, or lower --concurrency or --requests-per-second."
                self._stop(ModelError(f"{failure} {advice}"))
            doubling = FIRST_WAIT * 2**self._fruitless_rounds
            wait = doubling if failure.wait is None else max(wait, doubling / 8)
            self._round, self._fruitless_rounds = self._round + 1, self._fruitless_rounds + 1
            self._limit = max(1.0, self._limit / 2)
        self._next_start = max(self._next_start, time.monotonic() + min(wait, LONGEST_WAIT))
        task.due = self._next_start

    def _stop(self, fault: Exception) -> None:
        if self._fault is None:
            self._fault, self._give_up_at = fault, time.monotonic() + GRACE


def _drain(queue: SimpleQueue[T], timeout: float) -> list[T]:
    try:
        first = queue.get(timeout=timeout)
    except Empty:
        return []
    return [first, *(queue.get() for _ in range(queue.qsize()))]


FAILURES_IN_A_ROW = 20
"""With no reply yet, this many mean that the set-up is wrong."""
SUSPICIOUS = 10
SUSPICIOUS_AT_THE_END = 3
CHECKS = 8
"""A service that fails half of its calls at random passes one of this many."""


class Watch:
    """Tells a service that is down from inputs that it fails on.

    Inputs that fail are a finding, however many there are. So a row of failures proves nothing, until inputs
    that were answered earlier are asked again and fail too.
    """

    def __init__(self) -> None:
        self.answered_before: Callable[[], Iterable[Any]] = tuple
        """Inputs whose replies are stored, as when a resumed run has only its failed calls left."""
        self.in_a_row = 0
        self._weight = self._checked = 0
        self._answered: deque[Any] = deque(maxlen=CHECKS)

    def succeeded(self, item: object) -> None:
        self.in_a_row = self._weight = self._checked = 0
        if item not in self._answered:
            self._answered.appendleft(item)

    def failed(self, weight: int, *, check: bool) -> None:
        self.in_a_row += 1
        if check:
            self._checked += weight
        else:
            self._weight += weight

    def can_check(self) -> bool:
        if not self._answered:
            self._answered.extend(islice(self.answered_before(), CHECKS))
        return bool(self._answered)

    def in_doubt(self, *, at_the_end: bool = False) -> bool:
        if not self._weight:
            return False
        if self.can_check():
            return self._weight >= (SUSPICIOUS_AT_THE_END if at_the_end else SUSPICIOUS)
        return self._weight >= FAILURES_IN_A_ROW

    def next_check(self) -> Any:
        self._answered.rotate(-1)
        return self._answered[-1]

    @property
    def checks_failed(self) -> bool:
        return self._checked >= CHECKS


def spread_first(requests: Sequence[T], count: int) -> list[T]:
    """Some from all over and of each group in turn come first, so that no row or group speaks for all."""
    by_group: dict[str, list[int]] = defaultdict(list)
    for at in random.Random(0).sample(range(len(requests)), len(requests)):
        by_group[getattr(requests[at], "group", "")].append(at)
    in_turn = (at for at in chain(*zip_longest(*by_group.values())) if at is not None)
    order = dict.fromkeys([*islice(in_turn, count), *range(len(requests))])
    return [requests[at] for at in order]
