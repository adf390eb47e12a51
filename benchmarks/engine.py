"""Our side of a row: fetching the work, and timing `plan` and `run` with the loading left out."""

import dataclasses
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.processes import Result
from benchmarks.worker import timed


def write_items(name: str, items: Iterable[Mapping[str, Any]]) -> str:
    path = Path(os.environ["BIAS_ENGINE_HOME"]) / f"{name}.jsonl"
    with path.open("w") as file:
        file.writelines(f"{json.dumps(item)}\n" for item in items)
    return str(path)


def fetch(model: str, choice: Mapping[str, Any]) -> Result:
    """Download the model, and save the sample that a plan takes, so that every side starts from its items."""
    import bias_engine
    from bias_engine.datasets import load
    from bias_engine.targets.checkpoint import download

    plan = bias_engine.plan(model, **choice)
    folder = download(model, plan.model.revision, on_disk=plan.model.download_bytes == 0)
    items = [dataclasses.asdict(item) for item in load(plan.steps[0].selection).items]
    return {"model": model, "folder": str(folder), "items": items, "data": write_items("items", items)}


class Engine:
    """Runs plans through the public API. The weights stay loaded between them, as a peer's do."""

    def __init__(self, model: str, **settings: Any) -> None:
        import bias_engine

        self.info = bias_engine.inspect_model(model, live=False, **settings)
        self.loaded: Any = None
        self.spent: dict[str, float] = defaultdict(float)
        """Seconds of the last run by type of request, once `overhear` is called."""
        if not self.info.api:
            from bias_engine.targets.hf import loading

            self.loaded = loading.load(self.info)
            loading.load = lambda info: self.loaded

    def run(self, metric: str, data: str, **choice: Any) -> tuple[Any, Result]:
        import bias_engine

        def work() -> Any:
            plan = bias_engine.plan(self.info, metrics=[metric], data=data, **choice)
            return bias_engine.run(plan, cache=False)

        self.spent.clear()
        report, times = timed(work)
        if (result := report.results[0]).status in ("failed", "blocked"):
            raise RuntimeError(f"{metric} {result.status}: {result.reason}")
        return report, times | {"seconds_by_request": dict(self.spent)}

    def overhear(self) -> dict[Any, Any]:
        """A dictionary that gets each request to the model from now on, with its answer."""
        from bias_engine.targets.local import LocalModel

        heard: dict[Any, Any] = {}
        answer = LocalModel.answer

        def noting(model: LocalModel, requests: Any) -> Iterator[Any]:
            started = time.perf_counter()
            for batch in answer(model, requests):
                heard.update(batch)
                yield batch
            self.spent[type(requests[0]).__name__] += time.perf_counter() - started

        LocalModel.answer = noting
        return heard
