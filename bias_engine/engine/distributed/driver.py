"""The process that holds Ray. It answers each pickled call on standard input with one on standard output.

It stops Ray when its input ends, which also happens when its parent is killed.
"""

import logging
import os
import pickle
import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from bias_engine.core.errors import ModelError
from bias_engine.engine.distributed.pool import Pool
from bias_engine.engine.distributed.replica import Refused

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
