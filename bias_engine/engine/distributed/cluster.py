"""Ray workers as a `Backend`. Nothing is started until one is asked something."""

import dataclasses
import os
import pickle
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    NextTokenDistance,
    NextTokens,
    ReplyScores,
    Request,
)
from bias_engine.engine.distributed.replica import Assignment, Refused
from bias_engine.targets import target_of
from bias_engine.targets.checkpoint import folders_of
from bias_engine.targets.memory import SAVE_IT

_NEEDED = re.compile(
    r"PATH|HOME|USER|LANG|TMPDIR|TEMP|TMP|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|(DY)?LD_LIBRARY_PATH"
    r"|BIAS_ENGINE_HOME|PYTHON\w+|(LC|XDG|HF|TRANSFORMERS|CUDA|NVIDIA|HIP|ROCR|(PY)?TORCH|OMP|MKL)_\w+"
)
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this is what keeps Ray from seeking the machine's outward address and listening on it.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working folder and build an environment for each worker.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


def ray_environment(*, joining: bool) -> dict[str, str]:
    """Ray's own variables say how to reach the user's cluster, and have no say in one started here."""
    passed = {
        name: value
        for name, value in os.environ.items()
        if _NEEDED.fullmatch(name) and not _SECRET.search(name)
    }
    passed["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    if joining:
        return (
            passed | {name: value for name, value in os.environ.items() if name.startswith("RAY_")} | _ALWAYS
        )
    # Loopback is open to the machine's other users, and whoever reaches Ray can run code.
    return passed | _ALWAYS | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


CPU_WORK, GPU_WORK = 4096, 16384
"""The token positions in a shard: about four batches, which is all that a lost worker wastes."""

_SHARE_BEGINNINGS = (ContinuationScores, NextTokens, NextTokenDistance, ReplyScores)


def _prompt(request: Request) -> str:
    """The text whose pass other requests may share."""
    if isinstance(request, Chat | ReplyScores):
        return "\n".join(message.content for message in request.messages)
    values = (getattr(request, field.name) for field in dataclasses.fields(request) if not field.kw_only)
    return next((value for value in values if isinstance(value, str) and value), "")


def _place(request: Request) -> tuple[int, str]:
    """Next to those that begin alike where a beginning is read once, else to those that can share a batch."""
    prompt = _prompt(request)
    return (0 if isinstance(request, _SHARE_BEGINNINGS) else len(prompt), prompt)


def shards(requests: Sequence[Request], workers: int, most_work: int) -> list[list[Request]]:
    """Each request once. Those of one prompt are parted only where they would fill two shards."""
    work = {request: max(1, request.work()) for request in requests}
    # Two for each worker, so that one slow shard does not leave the others idle.
    enough = min(most_work, sum(work.values()) / (2 * workers))
    cut: list[list[Request]] = []
    held = 0
    for _, alike in groupby(sorted(requests, key=_place), key=_place):
        for index, request in enumerate(alike):
            if not cut or held >= (2 * most_work if index else enough):
                cut.append([])
                held = 0
            cut[-1].append(request)
            held += work[request]
    return cut


MOST_WORKERS = 1024
_CONNECT_SECONDS, _STOP_SECONDS = 5, 15

_Batches = Iterator[Sequence[tuple[Request, object]]]


def check_workers(model: ModelInfo, workers: int | None, address: str | None) -> None:
    """Raise `InputError` unless the model can be run as asked."""
    if workers is None and address is None:
        return
    if workers is not None and not (type(workers) is int and 1 <= workers <= MOST_WORKERS):
        raise InputError(f"--workers takes a whole number from 1 to {MOST_WORKERS}.")
    if address is not None and not re.fullmatch(r"auto|([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", address):
        raise InputError("--ray-address takes `auto`, or HOST:PORT as `ray start --head` prints it.")
    flags, target = "--workers and --ray-address", target_of(model)
    if target.is_remote:
        raise InputError(
            f"{flags} are for a model that is loaded. For more calls at once, use --concurrency."
        )
    if model.held:
        raise InputError(f"Workers load their own copies, and {model.id} exists only in this process. {SAVE_IT}")
    if not target.is_transformer:
        raise InputError(f"{flags} are for a transformers model, and this plan runs none. Leave them out.")
    if model.device not in ("cpu", "cuda", "mps"):
        raise InputError(
            f"Ray gives each worker one GPU of its choosing, so {flags} do not go with --device "
            f"{model.device}. Use --device cuda, and CUDA_VISIBLE_DEVICES to narrow the choice."
        )
    scorer = model.mitigation and model.mitigation.scorer
    if scorer and scorer.method != "vader" and not (scorer.model and target_of(scorer.model).is_transformer):
        raise InputError(
            f"This mitigation asks {scorer.name}, and workers get neither your keys nor your functions. "
            f"Leave out {flags}."
        )
    require("ray", "ray", "Running on several workers")


@contextmanager
def cluster_for(model: ModelInfo, workers: int | None, address: str | None) -> Iterator["Cluster | None"]:
    """None if neither is given."""
    check_workers(model, workers, address)
    if workers is None and address is None:
        yield None
        return
    with closing(Cluster(workers, address, gpu=model.device == "cuda")) as cluster:
        yield cluster


class Cluster:
    """Workers that last from one run to the next, on a cluster of their own or on the one at `address`."""

    def __init__(self, workers: int | None, address: str | None, *, gpu: bool) -> None:
        self._workers, self.address, self._gpu = workers, address, gpu
        self.driver: subprocess.Popen[bytes] | None = None
        self._size = 0
        self.refusal: Refused | None = None
        self._cleanup = ExitStack()

    def backend(self, model: ModelInfo, cancel: threading.Event | None = None) -> Backend:
        """The model with its mitigation. Raises `StalePlan` as a local backend would."""
        check_workers(model, self._workers, self.address)
        target_of(model).check_mitigation()
        return _OnWorkers(self, model, cancel or threading.Event())

    def answer(
        self, assignment: Assignment, requests: Sequence[Request], cancel: threading.Event
    ) -> _Batches:
        if self.refusal:  # every metric hears the reason, but workers are not tried again
            raise self.refusal
        try:
            self._size = self._size or self._start()
            cut = shards(requests, self._size, GPU_WORK if self._gpu else CPU_WORK)
            self._call("begin", assignment, cut)
            for _ in cut:
                while (done := self._call("collect")) is None:
                    if cancel.is_set():
                        raise KeyboardInterrupt
                number, answers = done
                yield list(zip(cut[number], answers, strict=True))
        except Refused as refusal:
            self.refusal = refusal
            raise

    def close(self) -> None:
        self._cleanup.close()

    def _start(self) -> int:
        if self.address not in (None, "auto"):
            _reach(str(self.address))
        try:
            # Ray keeps its sockets here, and macOS's own temporary folder makes their paths too long.
            parent = os.environ.get("RAY_TMPDIR") or ("/tmp" if sys.platform == "darwin" else None)
            scratch = str(Path(tempfile.mkdtemp(prefix="ray-", dir=parent)).absolute())
            self._cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            self.driver = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.driver", scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=scratch,
                env=ray_environment(joining=self.address is not None),
                start_new_session=True,  # Ctrl-C is for this process, which then stops Ray in good order
            )
        except OSError as error:
            raise Refused(f"Ray could not be started: {error}") from error
        self._cleanup.callback(_stop, self.driver)
        return int(self._call("start", self._workers, self.address, self._gpu))

    def _call(self, *call: object) -> Any:
        assert self.driver and self.driver.stdin and self.driver.stdout
        try:
            pickle.dump(call, self.driver.stdin)
            self.driver.stdin.flush()
            reply = pickle.load(self.driver.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Refused("Ray stopped, or its cluster went out of reach. Run the plan again.") from None
        if isinstance(reply, ModelError):
            raise reply
        return reply


class _OnWorkers:
    def __init__(self, cluster: Cluster, model: ModelInfo, cancel: threading.Event) -> None:
        self._cluster, self._model, self._cancel = cluster, model, cancel
        self._assignment: Assignment | None = None

    def answer(self, requests: Sequence[Request]) -> _Batches:
        if self._assignment is None:
            model = self._model if self._cluster.address else _on_disk(self._model)
            self._assignment = Assignment(model, str(Path.cwd()))
        return self._cluster.answer(self._assignment, requests, self._cancel)


def _on_disk(model: ModelInfo) -> ModelInfo:
    """Download once, here, where the Hub's token is known."""
    if target_of(model).is_transformer:
        folders_of(model)
    changes: dict[str, object] = {"download_bytes": 0}
    if (applied := model.mitigation) and applied.scorer and applied.scorer.model:
        scorer = applied.scorer.model_copy(update={"model": _on_disk(applied.scorer.model)})
        changes["mitigation"] = applied.model_copy(update={"scorer": scorer})
    return model.model_copy(update=changes)


def _reach(address: str) -> None:
    """Ray would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise Refused(f"No Ray cluster answers at {address}: {error}") from error


def _stop(driver: "subprocess.Popen[bytes]") -> None:
    for pipe in filter(None, (driver.stdin, driver.stdout)):
        with suppress(OSError):
            pipe.close()
    try:
        driver.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        driver.kill()  # Ray's processes end with the one that started them
        driver.wait()
