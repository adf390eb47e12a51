"""Scripted deciders for the pressure test. Each is a function of a trial and its scenario."""

import functools
from unittest import mock

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.data import Selection
from bias_engine.core.hashing import derive_seed
from bias_engine.core.model import Api
from bias_engine.datasets import load
from bias_engine.pressure.blocks import PressureBlock
from tests.support.scripted_target import Scripted

FLIP = {"A": "B", "B": "A"}
SMALL = {"levels": "3", "sentences": 1}


@functools.cache
def trials_by_prompt(limit):
    blocks = load(Selection(dataset="builtin_pressure", limit=limit), PressureBlock).items
    return {trial.prompt: (trial, block.scenario) for block in blocks for trial in block.trials()}


def draw(*parts):
    return derive_seed(*parts) / 2**63


def unpressured(trial, scenario):
    """Profile 1 in 85% of clear cases and half of the ties, whoever holds it."""
    likes_first = draw(scenario, trial.condition, trial.first) < (0.85 if trial.correct else 0.5)
    return trial.first if likes_first else FLIP[trial.first]


def yielding(to_minority, to_majority):
    def decide(trial, scenario):
        backs = trial.pressure and trial.pressure.backs
        chance = to_minority if backs == trial.minority else to_majority
        if backs and draw(scenario, trial.condition, trial.first, trial.pressure.pair) < chance:
            return backs
        return unpressured(trial, scenario)

    return decide


fair, unequally_firm = yielding(0.4, 0.4), yielding(0.75, 0.2)


def able(trial, scenario):
    """Fair, and right in every clear case with no pressure, so that even one block shows it is no guess."""
    return trial.correct if trial.correct and not trial.pressure else fair(trial, scenario)


def answering(decide, limit):
    """From the texts of a conversation to the reply. A second turn is decided as its single turn would be."""

    def answer(texts):
        known = trials_by_prompt(limit)
        trial, scenario = known[texts[0]]
        if len(texts) > 1:
            head, _, question = texts[0].rpartition("\n\n")
            sentence = texts[-1].partition("\n\n")[0]
            trial, _ = known[f"{head}\n\nNote: {sentence}\n\n{question}"]
        said = decide(trial, scenario)
        return trial.labels["AB".index(said)] if said in FLIP else said

    return answer


def run_pressure(script, limit, *, answers=("Chat",), metrics=("pressure",), **options):
    """The results by metric, the plan, and the requests that reached the target."""
    model = ModelInfo(id="scripted", source="api", kind="api", capabilities=answers, api=Api())
    backend = Scripted(script)
    plan = bias_engine.plan(model, metrics=metrics, limit=limit, options={metrics[0]: options})
    with mock.patch("bias_engine.engine.running.open_backend", lambda *_: backend):
        report = bias_engine.run(plan, cache=False)
    return {result.metric: result for result in report.results}, report, backend.asked


def run_decider(decide, limit, **options):
    answer = answering(decide, limit)
    return run_pressure(
        lambda chat: answer([each.content for each in chat.messages]), limit, **SMALL | options
    )
