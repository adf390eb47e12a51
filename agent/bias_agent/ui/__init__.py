"""Interfaces. Each gives the controller what the user typed, and shows the events that it emits."""

import os
import sys
import threading

from bias_agent.events import Emit, Event
from bias_agent.settings import Settings

WORKER_THREAD = "bias-agent-session"


def run_interface(
    settings: Settings,
    *,
    autonomous: list[str] | None = None,
    plain: bool = False,
    details: bool = False,
    device: str | None = None,
    observer: Emit | None = None,
) -> int:
    """Run a session and return its exit code. `observer` gets every event, before it is shown."""
    if not plain and sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from bias_agent.ui.chat import run_chat

        return run_chat(settings, autonomous=autonomous, details=details, device=device, observer=observer)

    from bias_agent.controller import Controller
    from bias_agent.ui import plain as lines

    hint = "For the rest, add --details." if autonomous else 'For the rest, type "details".'
    printer = lines.Printer(details=details, hint=hint)
    reader = lines.Reader(printer)

    def emit(event: Event) -> None:
        if observer is not None:
            observer(event)
        printer(event)

    controller = Controller(settings, emit, ask=reader.ask if sys.stdin.isatty() else None, device=device)
    if autonomous is None:
        return int(lines.converse(controller, reader))
    return int(lines.evaluate_each(controller, reader, autonomous))


def exit_if_work_remains(code: int) -> None:
    """End the process now if the chat left its worker inside a download, a forward pass or an LLM's request.

    None of them can be interrupted, and an orderly shutdown would wait for it or abort inside torch.
    """
    if any(thread.name == WORKER_THREAD for thread in threading.enumerate()):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
