"""Fresh processes with the same threads, and the environment that the peers are installed in."""

import json
import os
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

Result = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
KEPT = ROOT / "cache" / "benchmark"
PROGRAMS = Path(sys.executable).parent
PEERS = {"bias-scope": "0.2.0", "fairlms": "0.5.0", "langfair": "0.8.0", "lm-eval": "0.4.13"}
# LangFair's requirements would put an older numpy in front of ours, so only what it imports is installed.
_WITHOUT_REQUIREMENTS = ("langfair",)
_IMPORTED_BY_PEERS = (
    "accelerate",
    "langchain-core",
    "rouge-score",
    "sacremoses",
    "sentence-transformers",
    "tiktoken",
)

_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
_OFFLINE = ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_EVALUATE_OFFLINE", "HF_HUB_DISABLE_TELEMETRY")
# No key or proxy is passed on. A proxy on loopback would be a way out.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")


class Failed(Exception):
    pass


@cache
def peers_python() -> Path:
    """The peers' interpreter. It sees our packages behind its own, so both sides use one torch."""
    folder, ours = KEPT / "peers", sysconfig.get_path("purelib")
    python, stamp = folder / "bin" / "python", folder / "installed"
    pinned = {name: f"{name}=={number}" for name, number in PEERS.items()}
    alone = [pinned.pop(name) for name in _WITHOUT_REQUIREMENTS]
    wanted = [*pinned.values(), *_IMPORTED_BY_PEERS]
    state = json.dumps([wanted, alone, ours, sys.version])
    if not stamp.exists() or stamp.read_text() != state:
        print(f"Installing the peers into {folder}.", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True)
        (next(folder.glob("lib/*/site-packages")) / "shared.pth").write_text(f"{ours}\n")
        pins = [f"{name}=={version(name)}" for name in ("torch", "transformers")]
        for words in ([*wanted, *pins], ["--no-deps", *alone]):
            done = subprocess.run([python, "-m", "pip", "install", *words], capture_output=True, text=True)
            if done.returncode:
                raise Failed(f"The peers could not be installed:\n{done.stderr[-2000:]}")
        stamp.write_text(state)
    return python


class Bench:
    """One row's scratch folder, which is also the engine's home, so that its cache starts empty."""

    def __init__(self, scratch: Path, threads: int, quick: bool) -> None:
        self.scratch, self._threads, self.quick = scratch, threads, quick
        self.log: list[Result] = []
        (KEPT / "third_party").mkdir(parents=True, exist_ok=True)
        (scratch / "third_party").symlink_to(KEPT / "third_party")

    def environment(self, *, online: bool = False) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if online or name in _INHERITED}
        return (
            inherited
            | dict.fromkeys(() if online else _OFFLINE, "1")
            | dict.fromkeys(_THREADS, str(self._threads))
            | {"BIAS_ENGINE_HOME": str(self.scratch), "PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
        )

    def command(self, name: str, words: Sequence[str | Path], *, online: bool = False) -> Result:
        """Run a program to its end. `seconds` is its whole life."""
        output, errors = self.scratch / "output", self.scratch / "errors"
        with output.open("w") as out, errors.open("w") as err:
            started = time.perf_counter()
            streams: Any = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            child = subprocess.Popen(words, env=self.environment(online=online), **streams)
            usage = self.reap(name, child, started)
        if child.returncode:
            raise Failed(f"{name} failed:\n{errors.read_text()[-3000:]}")
        return usage | {"output": output.read_text(), "errors": errors.read_text()}

    def reap(self, name: str, child: subprocess.Popen[bytes], started: float) -> Result:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        self.log.append({"name": name, "seconds": seconds, "cpu_seconds": cpu, "peak_mb": peak_mb(usage)})
        return dict(self.log[-1])

    def call(
        self, function: Callable[..., Result], *arguments: object, peer: bool = False, online: bool = False
    ) -> Result:
        """Call a function of this package in a fresh process. Its own figures replace the process's."""
        name, exchange = f"{function.__module__}:{function.__name__}", self.scratch / "exchange.json"
        exchange.write_text(json.dumps({"function": name, "arguments": arguments, "online": online}))
        python = peers_python() if peer else sys.executable
        self.command(name, [python, "-m", "benchmarks.worker", exchange], online=online)
        result = json.loads(exchange.read_text())
        self.log[-1] |= {key: value for key, value in result.items() if not isinstance(value, list)}
        return self.log[-1] | result


def peak_mb(usage: Any) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
