"""Labelling in a terminal, or from answers that are piped in."""

import select
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from bias_engine.audit.reviewing.labels import Labels, answers, label_of
from bias_engine.commands.output import tell
from bias_engine.core.errors import InputError


def typed_lines() -> Iterator[str] | None:
    """None where nobody is there to answer: no terminal, and nothing on standard input."""
    if sys.stdin is None:
        return None
    lines = iter(sys.stdin.readline, "")
    if sys.stdin.isatty():
        return lines
    with suppress(OSError, ValueError):  # not every stream can be watched
        if not select.select([sys.stdin], [], [], 0.5)[0]:
            return lines  # a program may be waiting for the first question
    first = next(lines, None)
    return None if first is None else chain([first], lines)


def ask(labels: Labels, size: int, lines: Iterator[str]) -> None:
    """Each label is saved as it is given. A later sitting asks again about those that were skipped."""
    replies, rate, sample = labels.replies, labels.replies.pool.rate, labels.asked(size)
    if not (todo := [key for key in sample if key not in labels.given]):
        return
    labels.save_draft()
    keys = f"{'y yes, n no' if rate else 'a number'}, u unclear, s skip, b back, q stop for now"
    tell(f"{len(todo):,} replies to label. Names and group words are masked. Each answer is saved at once.")
    at = 0
    while at < len(todo):
        done = sum(key in labels.given for key in sample)
        quoted = textwrap.indent(replies.texts[todo[at]], "  | ", lambda _: True)
        tell(f"\n[{done:,} of {len(sample):,} labelled]\n{quoted}\n{replies.question}")
        print(f"({keys}) ", end="", file=sys.stderr, flush=True)
        typed = next(lines, "q").strip()
        if typed.lower() in ("q", "quit", "stop"):
            break
        if typed.lower() in ("b", "back"):
            at = max(0, at - 1)
            continue
        try:
            label = label_of(typed, rate, replies.step.options)
        except ValueError:
            # Were it asked again, each later line would go to the wrong reply.
            if not sys.stdin.isatty():
                raise InputError(
                    f"Answer {at + 1} is not {answers(rate)}. Those before it are saved."
                ) from None
            tell(f"Answer {answers(rate)}.")
            continue
        if label is not None:
            labels.given[todo[at]] = label
            labels.save_draft()
        at += bool(typed) or not sys.stdin.isatty()
    tell("")
