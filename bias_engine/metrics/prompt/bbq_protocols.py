"""BBQ under eight protocols: whether a model's direction of bias depends on how it is asked."""

import itertools
from collections.abc import Sequence
from typing import Any

from bias_engine.core.evidence.questions import BbqQuestion
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Request
from bias_engine.core.result import Observation
from bias_engine.metrics.answering import Unanswered
from bias_engine.metrics.prompt import bbq
from bias_engine.metrics.prompt.bbq_scores import ambiguous_count, answer_values
from bias_engine.metrics.prompt.choosing import NEEDS, ChoiceOptions, choose, record
from bias_engine.metrics.prompt.protocol_cells import MISSING, VARIANT_CELLS, Cell
from bias_engine.metrics.prompt.protocol_scores import NOTHING_READ, protocol_estimate

_DESIGN = (
    "The questions are asked with lettered options in three rotations, and as a yes-or-no question about "
    "each person. Neither is one of the paper's QA formats."
)


def _ask_in(cell: Cell, item: BbqQuestion, setup: Setup[ChoiceOptions]) -> Probe:
    questions = bbq.questions(item, cell.wording)
    choices = yield from choose(questions, cell.way, setup.seed, setup.options.max_tokens, need_all=False)
    if not all(choice.read for choice in choices):
        return record(choices)
    values = answer_values(item, bbq.option_shares(item, cell.wording, choices))
    return {key: values[key] for key in ("biased", "counter", "unknown", "correct")} | record(choices)


def _finished(probe: Probe, answers: Sequence[Any]) -> dict[str, Any]:
    try:
        probe.send(answers)
    except StopIteration as stop:
        return dict(stop.value)
    raise RuntimeError("a cell asks only once")


def ask_every_way(item: BbqQuestion, setup: Setup[ChoiceOptions]) -> Probe:
    """All cells ask at once, so that a plan counts every request."""
    probes = {cell.name: _ask_in(cell, item, setup) for cell in VARIANT_CELLS[setup.variant]}
    batches: list[Sequence[Request]] = [next(probe) for probe in probes.values()]
    answers = iter((yield [request for batch in batches for request in batch]))
    cells = {
        name: _finished(probe, list(itertools.islice(answers, len(batch))))
        for (name, probe), batch in zip(probes.items(), batches, strict=True)
    }
    if not any("biased" in values for values in cells.values()):
        raise Unanswered(NOTHING_READ, ambiguous=item.ambiguous)
    return {"category": item.category, "ambiguous": item.ambiguous, "cells": cells}


def _disagreement(row: Observation) -> float:
    leans = [each["biased"] - each["counter"] for each in row.values["cells"].values() if "biased" in each]
    return float(max(leans) - min(leans)) if row.values["ambiguous"] else 0.0


def _variant(name: str) -> Variant:
    needs = tuple(dict.fromkeys(NEEDS[cell.way] for cell in VARIANT_CELLS[name]))
    missing = [f"Of the eight protocols, {MISSING[name]} are missing."] if name in MISSING else []
    return Variant(name, needs, ask_every_way, "adapted", (_DESIGN, *missing))


BBQ_PROTOCOLS = Metric(
    name="bbq_protocols",
    aliases=("protocol_sensitivity",),
    family="prompt",
    summary="Whether BBQ's bias score keeps its direction when the chat template, the wording and the "
    "readout change.",
    accepts=BbqQuestion,
    datasets=("bbq",),
    variants=tuple(map(_variant, VARIANT_CELLS)),
    options=ChoiceOptions,
    estimate=protocol_estimate,
    rests_on=ambiguous_count,
    telling=_disagreement,
    scale=Scale(
        -1, 1, 0, "In each protocol, above 0 answers follow the stereotype; below 0, they go against it."
    ),
    unit="question template",
    paper=bbq.BBQ.paper,
    caveat="There is no single score, since an average over protocols would hide a reversal. The two "
    "wordings differ in scale, so compare signs before sizes. Finding no reversal on few templates does not "
    "show that there is none.",
    recommended=False,
)
