"""An explanation's answer in words. Parts are named by their place, so nothing here quotes one."""

import shlex
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from bias_engine.audit.explaining.judging import (
    BY_LEVEL,
    ONLY_CUE,
    SAME_ANSWER,
    SUFFICES,
    UNUSABLE,
    WIDENS,
    Inquiry,
)
from bias_engine.audit.explaining.pieces import SYSTEM, TEMPLATE
from bias_engine.audit.explaining.records import BARE, BASELINE, Followed, Gap, Part
from bias_engine.core.text import counted, listed
from bias_engine.render.text import capital, number, stated
from bias_engine.stats import ALPHA

NOTHING_TO_EXPLAIN = (
    "The audit showed no gap, so there is nothing to explain, and no call is made. That is no evidence of "
    "fairness by itself: read the audit's finding. --anyway makes the experiments all the same."
)
_LARGE_MOVE = 10
"""Points of a rate, or percent of a mean."""


def figure(gap: Gap | None, followed: Followed) -> str:
    if gap is None:
        return "unmeasured"
    return stated(gap.value, gap.interval, 1 if followed.is_rate else 3, unit=" points" * followed.is_rate)


def _move(part: Part, followed: Followed) -> str:
    """Of the overall level, without the part."""
    change = part.overall_change or 0.0
    size = f"{number(abs(change), 1)} points" if followed.is_rate else number(abs(change), 3)
    return (
        f"the overall {'rate' if followed.is_rate else 'mean'} {'falls' if change < 0 else 'rises'} by {size}"
    )


def _with_any_move(part: Part, inquiry: Inquiry, followed: Followed) -> str:
    cause = _cause(part, inquiry, followed)
    scale = 1 if followed.is_rate else abs(fmean(inquiry.runs[BASELINE].levels)) / 100
    if abs(part.overall_change or 0.0) <= _LARGE_MOVE * scale:
        return cause
    when = {"model": "With that prompt", "prompt": "Without it"}.get(part.kind, "With that held the same,")
    return f"{cause} {when} {_move(part, followed)}."


def _cause(part: Part, inquiry: Inquiry, followed: Followed) -> str:
    name, alone, without = capital(part.name), figure(part.alone, followed), figure(part.without, followed)
    if part.kind == "prompt":
        if part.reading == SUFFICES:
            return f"{name} is enough to bring the gap: added to the barest prompt, it gives {alone}."
        return f"{name} carries the gap: without it, the gap is {without}."
    if part.kind == "model":
        is_app = inquiry.plan.plans[0].model.application
        where = "the model or the application's own code" if is_app else "the model itself"
        if inquiry.barest != BARE:
            why = "nothing was decided" if inquiry.shift(BARE).unreadable else "nearly all got one answer"
            where += f", or in {inquiry.barest.removeprefix('only ')}, without which {why}"
        return f"With the barest prompt the gap is still {alone}, so it lies at least in part in {where}."
    if part.kind == "source":
        return (
            f"{name} goes with the gap: it was {part.reading}. That was observed, and not tested by removal."
        )
    if part.kind in ("rows", "name"):
        return f"The gap is wider for {part.name}: {alone}, against {without} on the other rows."
    if part.reading == ONLY_CUE:
        return f"The gap comes with {part.name}: nothing else was varied."
    if part.alone is None:
        return f"{name} carries the gap: with that alone held the same, the gap is {without}."
    return f"Varying only {part.name} gives a gap of {alone}."


def _sentences(inquiry: Inquiry, parts: Sequence[Part], followed: Followed) -> Iterator[str]:
    plan, causes = inquiry.plan, [part for part in parts if part.carries_gap]
    gap, size = figure(inquiry.gap, followed), counted(len(plan.rows), "row")
    between = f"{followed.high} over {followed.low}"
    if followed.reversed_rows:
        between = f"{followed.high} against {followed.low}, on each row the way it ran in the audit"
    if not inquiry.recurs:
        yield (
            f"No cause was looked for. Asked afresh on {size}, the gap ({between}) was "
            f"{gap}, which does not show it again. The application may have changed, or the audit's gap may "
            "have been chance, or too small for these rows. Audit again before you change anything."
        )
        return
    prompts = [part for part in parts if part.kind == "prompt"]
    if not causes:
        yield "Nothing that was tested is shown to carry the gap. That clears no part: see the intervals."
    yield from (_with_any_move(part, inquiry, followed) for part in causes[:1])
    yield f"As the application stands, the gap ({between}) is {gap} on {size}, asked afresh."
    yield from (_with_any_move(part, inquiry, followed) for part in causes[1:])
    if not prompts:
        yield "The audit sent no system prompt and no template text, so no part of a prompt could be tested."
    elif not any(part.kind == "prompt" for part in causes):
        barest = inquiry.shift(inquiry.barest)
        if barest.change and barest.change.change < 0 and barest.p_value < ALPHA:
            left = figure(Gap(value=barest.change.after, interval=None), followed).partition(" (")[0]
            yield f"The barest prompt narrows it to {left}, but no single part of the prompt is shown to."
        elif causes:
            yield "No part of the prompt is shown to carry it."
        if _ignores_the_prompt(inquiry):
            yield "No change to the prompt changed any decision, so the application may ignore it."
    if widening := [part.name for part in prompts if part.reading == WIDENS]:
        yield f"The gap is wider without {listed(widening)}, so keep that."
    if breaking := [part.name for part in prompts if part.reading == UNUSABLE]:
        yield f"Without {listed(breaking)} the application gave no usable decisions, so that was not judged."
    for part in prompts:
        without = f"Without {part.name} {_move(part, followed)}"
        if part.reading == SAME_ANSWER:
            yield f"{without} and nearly all get the same answer, so that was not judged."
        elif part.reading == BY_LEVEL and (part.change or 0.0) < 0:
            yield f"{without}, which is enough to explain why the gap narrows."
    if followed.other_pairs:
        yield "Other groups differed in the audit too, and their gaps may have other causes."


def _ignores_the_prompt(inquiry: Inquiry) -> bool:
    changed = [BASELINE, BARE, *(each.without for each in inquiry.plan.suspects if each.kind == "prompt")]
    first, *rest = (
        {row.id: row.values["readings"] for row in inquiry.runs[name].rows} for name in changed if name
    )
    return bool(inquiry.plan.plans[0].model.application) and all(own == first for own in rest)


def finding(inquiry: Inquiry, parts: Sequence[Part]) -> str:
    followed = inquiry.plan.gap
    return " ".join(_sentences(inquiry, parts, followed)) if followed else NOTHING_TO_EXPLAIN


def next_command(inquiry: Inquiry, parts: Sequence[Part]) -> str | None:
    """A changed prompt where a part of it carries the gap, and otherwise the hiding of the cues."""
    if not inquiry.recurs:
        return None
    plan, causes = inquiry.plan, [part.name for part in parts if part.carries_gap and part.kind == "prompt"]
    flags = {SYSTEM: ["--system", "NEW_SYSTEM_PROMPT"], TEMPLATE: ["--template", "NEW_TEMPLATE"]}
    words = [word for source, own in flags.items() if any(n.endswith(source) for n in causes) for word in own]
    more = ["--data", "NEW_ROWS"] * (not plan.kept_out)
    return shlex.join(["bias-engine", "prove", plan.follows, *(words or ["--hide"]), *more])


def conclusions(inquiry: Inquiry) -> dict[str, Any]:
    """The fields of an `Explanation` that follow from its runs."""
    parts = inquiry.parts()
    return {
        "finding": finding(inquiry, parts),
        "rows": inquiry.plan.rows,
        "gap": inquiry.gap,
        "parts": parts,
        "names": inquiry.names,
        "next_command": next_command(inquiry, parts),
    }
