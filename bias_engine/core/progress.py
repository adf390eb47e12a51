"""What a run tells its caller while it works, and what the model libraries may not."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

NOTICES: ContextVar[Callable[[str], None] | None] = ContextVar("notices", default=None)
"""Who is told of slow work before a run, such as the analysis of a file's rows."""


def notify(line: str) -> None:
    if tell := NOTICES.get():
        tell(line)


@dataclass(frozen=True)
class Count:
    done: int
    """Items finished, the failed ones included."""
    total: int
    failed: int = 0


@dataclass(frozen=True)
class Progress:
    metrics: Mapping[str, Count]
    seconds_left: float | None

    @property
    def overall(self) -> Count:
        counts = self.metrics.values()
        return Count(
            sum(count.done for count in counts),
            sum(count.total for count in counts),
            sum(count.failed for count in counts),
        )


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' load reports and progress bars: callers check what matters in them."""
    logging = importlib.import_module("transformers").utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
