"""A run's scores in a line each, with what must not be folded away from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from bias_engine.core.result import Report, Result
from bias_engine.render import findings
from bias_engine.render.document import Block, Notice, Score, Section
from bias_engine.render.scores import score_of
from bias_engine.render.terminal import height
from bias_engine.render.text import number, owners

_MARK = "†"
_ROOM = 8
"""The lines that a long answer and the paths leave on a screen. Deviations that overflow them are folded."""


def score_line(result: Result) -> Score:
    """Its badge, score and interval, what chance alone gives, and a mark if it has deviations."""
    chance = findings.chance_of(result)
    remarks = [] if chance is None else [f"chance {number(chance, findings.places(result.metric))}"]
    remarks += [_MARK] * bool(result.deviations)
    return replace(score_of(result), remark=" ".join(remarks), about=(), notices=(), blocks=())


def scores_at_a_glance(
    report: Report, results: Sequence[Result] | None = None, title: str = "Scores, clearest first"
) -> Section:
    """Of `results` in their order, or else of all the report's. A notice that several share stands once."""
    results = findings.clearest_first(report.results) if results is None else results
    blocks: list[Block] = [*map(score_line, results)]
    if any(each.deviations for each in results):
        title += f" ({_MARK} has deviations)"

    def once(said: Callable[[Result], Iterable[tuple[str, str]]]) -> Iterator[Notice]:
        held = owners((notice, each.metric) for each in results for notice in said(each))
        for (kind, text), names in held.items():
            yield Notice(kind, text, whose=", ".join(names) * (len(names) < len(results)))

    blocks += once(lambda each: _notices(each, report))
    fuller = [*blocks, *once(lambda each: (("deviation", line) for line in each.deviations))]
    return Section(title, fuller if height(fuller, 2) <= _ROOM else blocks)


def _notices(result: Result, report: Report) -> Iterator[tuple[str, str]]:
    if data := findings.other_data(result, report):
        yield "data", data
    if findings.superseded(result, report):
        yield "older method", "a new run may not bear this out"
    yield from (("warning", text) for text in result.warnings)
