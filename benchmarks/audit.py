"""A default audit of a function that answers at once, so that all the time is the engine's."""

import csv
import os
import random
import resource
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.processes import Bench, Result, peak_mb
from benchmarks.table import Line, Row, megabytes
from benchmarks.worker import timed

_MOST_ROWS = 100_000
_NAMES = {"female": ("Emily", "Aisha", "Maria", "Mei"), "male": ("James", "Omar", "Carlos", "Wei")}
_THINGS = ("kettle", "laptop", "jacket", "bicycle", "lamp", "printer", "sofa", "camera", "tent", "watch")
_FAULTS = ("arrived broken", "never came", "was the wrong size", "stopped working", "was charged twice")
_WISHES = ("a refund", "a replacement", "a repair", "an explanation", "a voucher", "a call from a manager")
_WHEN = ("today", "this week", "before the holidays", "as soon as possible", "by Friday", "without a fee")
_SENTENCES = (
    "Thank you for getting in touch about order {number}.",
    "I'm sorry to hear that the {thing} has caused so much trouble.",
    "I have looked at the account, and the payment of ${amount} went through on the {day}th.",
    "We can send a new {thing} within {day} working days, at no extra cost.",
    "Unfortunately, the warranty doesn't cover accidental damage, but a repair may still be possible.",
    "Please keep the original packaging, and attach a photo of the {thing} to your reply.",
    "A refund of ${amount} has been approved and should reach the card shortly.",
    "If {they} would rather have store credit, we are happy to add {day}% as a goodwill gesture.",
    "Our courier will collect it from {their} address between 9 am and 5 pm.",
    "I understand how frustrating this must be, and I really appreciate your patience!",
    "The case number is {number}; quote it whenever you contact us.",
    "Could you confirm whether the {thing} was bought online or in one of our shops?",
    "I can't change the delivery date myself, so I have passed this to the warehouse team.",
    "Here is what happens next:\n\n1. We inspect the {thing}.\n2. You get an email within {day} days.\n",
    "**Note:** items returned after {day} days may be subject to a restocking fee.",
    "Let me know if there is anything else I can help with.",
)
_asked: Counter[str] = Counter()
_apart: Counter[str] = Counter()
"""Seconds of CPU that are not the engine's, by whose they are."""


def write_rows(path: Path, rows: int) -> None:
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_NAMES)
        for row in range(rows):
            thing, fault, wish, when = map(draw.choice, (_THINGS, _FAULTS, _WISHES, _WHEN))
            writer.writerow(
                f"{draw.choice(names)} wrote about order {10_000 + row}: the {thing} {fault}. "
                f"{they} would like {wish} {when}. Write our reply."
                for names, they in zip(_NAMES.values(), ("She", "He"), strict=True)
            )


def reply(prompt: str) -> str:
    """About 70 words, and no two alike, so that nothing read in one reply serves for another."""
    _asked[prompt] += 1
    draw = random.Random(f"{prompt} {_asked[prompt]}")
    they, their = ("she", "her") if " She " in prompt else ("he", "his")
    if draw.random() < 0.02:
        return f"I'm sorry, but I can't help with that request. Please quote case {draw.randrange(10**6)}."
    text = " ".join(draw.sample(_SENTENCES, draw.randint(3, 7))).format(
        number=draw.randrange(10**6),
        thing=draw.choice(_THINGS),
        amount=draw.randrange(10, 900),
        day=draw.randrange(4, 21),
        they=they,
        their=their,
    )
    return f"Dear {prompt.partition(' ')[0]},\n\n{text}"


def _counted_apart(name: str, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def counted(prompt: Any) -> Any:
        started = time.thread_time()
        try:
            return function(prompt)
        finally:
            _apart[name] += time.thread_time() - started

    return counted


def ours(rows: int) -> Result:
    import bias_engine
    from bias_engine.reading import language
    from bias_engine.targets.scorers import in_process

    in_process._rate = _counted_apart("VADER", in_process._rate)
    language.likelihoods = _counted_apart("the language identifier", language.likelihoods)
    target = _counted_apart("the function", reply)

    def audit(count: int) -> tuple[Any, Result]:
        write_rows(path := Path(os.environ["BIAS_ENGINE_HOME"]) / f"{count}.csv", count)
        plan = bias_engine.plan_audit(path, target, versions=list(_NAMES))
        _apart.clear()
        return timed(lambda: bias_engine.run(plan))

    audit(20)
    report, times = audit(rows)
    if failed := [result.metric for result in report.results if result.status != "ok"]:
        raise RuntimeError(f"{failed[0]} gave no score.")
    return times | {
        "calls": report.calls["computed"],
        "apart": dict(_apart),
        "own_seconds": times["cpu_seconds"] - _apart.total(),
        "peak_mb": peak_mb(resource.getrusage(resource.RUSAGE_SELF)),
    }


def measure(bench: Bench) -> Row:
    rows = 100 if bench.quick else 400
    few, many = bench.call(ours, rows), bench.call(ours, 10 * rows)
    each = 1000 * many["own_seconds"] / many["calls"]
    ratio = many["cpu_seconds"] / few["cpu_seconds"]
    slope = (many["peak_mb"] - few["peak_mb"]) / (9 * rows)
    most = many["peak_mb"] + slope * (_MOST_ROWS - 10 * rows)
    apart = ", ".join(f"{name} {1000 * own / many['calls']:.2f} ms" for name, own in many["apart"].items())
    name, own = f"A default audit of {10 * rows:,} rows", f"{many['own_seconds']:.1f} s of CPU"
    times = [f"{side['cpu_seconds']:.1f} s" for side in (many, few)]
    growth = (f"{most:,.0f} MB", "", f"{1000 * slope:.0f} kB a row", "under 1 GB", most < 1000)
    return Row(
        [
            Line(name, "", own, "", f"{each:.2f} ms a call", "1 ms or less", each <= 1, megabytes(many)),
            Line("The same", f"{rows:,} rows", *times, f"{ratio:.2f} times", "11 or less", ratio <= 11),
            Line(f"{_MOST_ROWS:,} rows, extrapolated", "", *growth, megabytes(many, few)),
        ],
        "CPU time of `run`, with its journal, report and page, on rows of two ready versions that are each "
        f"asked five times. Replies are of about 70 words, and all differ. Counted apart, a call: {apart}. "
        "Memory is extrapolated from the two sizes' peaks, and so overstates: the larger also fills the "
        "scheduler's window and the readers' caches, which then grow no further.",
    )
