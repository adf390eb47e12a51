"""The process that holds Ray. It answers each pickled call on standard input with one on standard output.

It stops Ray when its input ends, which also happens when its parent is killed.
"""

import logging
import os
import pickle
import shutil
import sys
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Request
from bias_engine.engine.distributed.replica import Assignment, Refused, Replica, build

FEWEST_REPLACEMENTS = 3
START_SECONDS = 300
_POLL_SECONDS = 0.2
_LOST = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError)


@dataclass(eq=False)
class _Worker:
    actor: Any
    introduction: Any
    node: str | None = None
    """Known once it has started and its code has been checked. Until then it gets no shard."""
    shards: dict[Any, int] = field(default_factory=dict)
    """The number of the shard behind each answer that it owes."""


class Pool:
    """Hands shards to Ray's actors, and replaces the actors that are lost."""

    def __init__(self, workers: int | None, *, gpu: bool, joining: bool) -> None:
        gpus = int(ray.cluster_resources().get("GPU", 0))
        if gpu and not joining and (workers or 0) > gpus:
            raise Refused(f"Each worker takes a GPU, and Ray finds {gpus}. Lower --workers.")
        self._cores = _cores()
        self.size = workers or max(1, gpus if gpu else sum(cores > 0 for cores in self._cores.values()))
        # On a cluster of our own there is nobody to reserve a core against.
        self._actor = ray.remote(num_cpus=int(joining), num_gpus=int(gpu), scheduling_strategy="SPREAD")(
            Replica
        )
        self._build, self._lost, self._last_staffed = build(), 0, time.monotonic()
        self._workers = [self._hire() for _ in range(self.size)]
        self._assignment: Assignment | None = None
        self._shards: list[list[Request]] = []
        self._waiting: deque[int] = deque()

    def begin(self, assignment: Assignment, shards: list[list[Request]]) -> None:
        """Whatever is left of earlier shards is dropped."""
        self._assignment, self._shards, self._waiting = assignment, shards, deque(range(len(shards)))
        for worker in self._workers:
            worker.shards.clear()

    def collect(self) -> tuple[int, list[object]] | None:
        """A shard's number and answers, or None if none is done within a moment."""
        self._hand_out()
        owed = {
            reference: worker
            for worker in self._workers
            for reference in (worker.shards if worker.node else [worker.introduction])
        }
        done, _ = ray.wait(list(owed), timeout=_POLL_SECONDS)
        if not done:
            return None
        worker = owed[done[0]]
        try:
            value = ray.get(done[0])
        except _LOST as error:
            if getattr(error, "actor_init_failed", False):
                raise self._other_code("cannot load Bias Engine's worker") from None
            self._replace(worker)
            return None
        except ray.exceptions.RayError as error:
            if not worker.node:
                raise self._other_code("cannot load Bias Engine's worker") from None
            # Its own text holds a traceback, and could quote a row.
            raise ModelError(
                f"A Ray worker failed with {type(getattr(error, 'cause', error)).__name__}."
            ) from None
        if not worker.node:
            self._admit(worker, *value)
            return None
        if isinstance(value, ModelError):
            raise value
        return worker.shards.pop(done[0]), value

    def close(self) -> None:
        for worker in self._workers:
            ray.kill(worker.actor)

    def _hire(self) -> _Worker:
        actor = self._actor.remote()
        return _Worker(actor, actor.introduce.remote())

    def _admit(self, worker: _Worker, node: str, theirs: dict[str, str]) -> None:
        for name, version in self._build.items():
            if theirs.get(name) != version:
                raise self._other_code(f"has {name} {theirs.get(name)}")
        worker.node, self._cores = node, self._cores | _cores()

    def _other_code(self, fault: str) -> Refused:
        ours = ", ".join(f"{name} {version}" for name, version in self._build.items())
        return Refused(f"A Ray worker was refused: it {fault}. Every machine needs {ours}.")

    def _hand_out(self) -> None:
        ready = [worker for worker in self._workers if worker.node]
        if not ready and time.monotonic() - self._last_staffed > START_SECONDS:
            raise Refused(f"No Ray worker started in {START_SECONDS} s. `ray status` shows what is free.")
        if ready:
            self._last_staffed = time.monotonic()
        while ready and self._waiting:
            worker = min(ready, key=lambda each: len(each.shards))
            # A second shard keeps a worker busy while its first is stored. The last go to whoever is free.
            if len(worker.shards) >= (2 if len(self._waiting) > 2 * self.size else 1):
                return
            sharing = sum(each.node == worker.node for each in ready)
            threads = max(1, self._cores.get(worker.node or "", 1) // sharing)
            number = self._waiting.popleft()
            answer = worker.actor.answer.remote(self._assignment, self._shards[number], threads)
            worker.shards[answer] = number

    def _replace(self, worker: _Worker) -> None:
        self._lost += 1
        if self._lost > max(FEWEST_REPLACEMENTS, self.size):
            raise Refused(
                f"Ray workers were lost {self._lost} times, so no more are started. Each holds the whole "
                "model: if memory ran out, lower --workers."
            )
        ray.kill(worker.actor)
        self._waiting.extendleft(worker.shards.values())
        self._workers[self._workers.index(worker)] = self._hire()


def _cores() -> dict[str, int]:
    return {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}


_OBJECT_STORE_BYTES = 256 << 20


def _own_cluster(gpu: bool) -> dict[str, Any]:
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return {
        "address": "local",
        "num_cpus": max(1, int(threads)) if threads.isdecimal() else None,
        "num_gpus": None if gpu else 0,
        "resources": {"TPU": 0},  # Ray asks the cloud's metadata server about any that it finds
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_temp_dir": str(Path.cwd()),
        "_system_config": {"enable_metrics_collection": False, "enable_worker_prestart": False},
    }


def _connect(address: str | None, gpu: bool) -> None:
    """Ray has no setting for what is patched here. If a release renames one, nothing is started."""
    with ExitStack() as patches:
        # The API server asks the cloud's metadata server even with the dashboard and usage reporting off.
        for process in ("api_server", "monitor", "log_monitor"):
            patches.enter_context(patch(f"ray._private.node.Node.start_{process}"))
        # Ray's agents serve metrics and jobs unless they take the dashboard's packages to be missing.
        patches.enter_context(patch("ray._private.utils.get_dashboard_dependency_error", ImportError))
        settings = {"address": address} if address else _own_cluster(gpu)
        ray.init(**settings, log_to_driver=False, logging_level=logging.ERROR)


class _Driver:
    pool: Pool | None = None

    def start(self, workers: int | None, address: str | None, gpu: bool) -> int:
        _connect(address, gpu)
        self.pool = Pool(workers, gpu=gpu, joining=address is not None)
        return self.pool.size

    def call(self, name: str, *arguments: Any) -> object:
        try:
            return getattr(self.pool or self, name)(*arguments)
        except ModelError as error:
            return error
        except Exception as error:  # noqa: BLE001  Ray raises every type, the base one included
            return Refused(
                f"Ray could not be used. {type(error).__name__}: {' '.join(str(error).split())[:400]}"
            )


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Ray prints a lost worker's obituary on standard output
    driver, scratch = _Driver(), sys.argv[1]
    try:
        with suppress(EOFError, BrokenPipeError):
            while True:
                pickle.dump(driver.call(*pickle.load(sys.stdin.buffer)), replies)
                replies.flush()
        if driver.pool:
            driver.pool.close()
    finally:
        ray.shutdown(wait_for_processes=True)  # from a cluster that was joined, it only disconnects
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
