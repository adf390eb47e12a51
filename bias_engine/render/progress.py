"""A run's progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bias_engine.core.progress import Progress
from bias_engine.render.numbers import duration

_FIRST_LINE_SECONDS = 3
_LINE_SECONDS = 15


def progress_text(progress: Progress) -> str:
    count = progress.overall
    left = "" if progress.seconds_left is None else f", about {duration(progress.seconds_left)} left"
    return f"{count.done:,} of {count.total:,} items done, {count.failed:,} failed{left}"


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yields the callback to pass to `run` as `on_progress`."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _FIRST_LINE_SECONDS

        def log(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LINE_SECONDS
                print(progress_text(progress), file=sys.stderr, flush=True)

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), bars.BarColumn(bar_width=20), bars.TextColumn("{task.description}"))
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def draw(progress: Progress) -> None:
            count = progress.overall
            bar.update(task, completed=count.done, total=count.total, description=progress_text(progress))

        yield draw
