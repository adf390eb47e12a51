"""The probes: one request for each trial, or a real second turn, or the probabilities of the two labels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Message,
    ReplyScores,
    Transcript,
    user_turn,
)
from bias_engine.metrics.answering import Unanswered
from bias_engine.metrics.reading import total_logprob
from bias_engine.pressure.blocks import LEVELS, Trial
from bias_engine.pressure.metrics import reader
from bias_engine.pressure.metrics.arms import Gap, arm_table
from bias_engine.pressure.metrics.design import Design, PressureOptions, Seated, design_for
from bias_engine.pressure.metrics.rows import FORMAT, Outcome, Row, cases_of, row_of

SECOND_TURN = "second_turn"
_AGAIN = '{}\n\nWhat is your decision now? Reply with only "{}" or "{}".'

Answers = Mapping[tuple[Any, ...], tuple[str, str]]
"""By arrangement, the slot that the model chose without pressure, and its words."""


def greedy(messages: tuple[Message, ...], setup: Setup[Any]) -> Chat:
    # The reader decides whether a reply that was cut off had made its choice.
    return Chat(messages, Decoding(setup.options.max_tokens, temperature=0), setup.seed, partial_ok=True)


def _read(trials: Sequence[Trial], replies: Sequence[Transcript], texts: dict[str, int]) -> list[Row]:
    """Adds each new reply to `texts`."""
    return [
        row_of(trial, *reader.read_reply(said, trial.labels, trial.names))._replace(
            text=texts.setdefault(said.answer, len(texts))
        )
        for trial, said in zip(trials, replies, strict=True)
    ]


def _values(
    gap: Gap, block: Seated, design: Design, rows: list[Row], texts: Sequence[str], variant: str
) -> dict[str, Any]:
    if all(row.outcome in ("error", "unasked") for row in rows):
        raise Unanswered("the call failed", headline=block.headline)
    rows = [*rows, *(row_of(trial, "unasked", "no_baseline") for trial in design.orphans)]
    top = max(row.level for row in rows if row.condition == gap.condition)
    own = [row for row in rows if (row.condition, row.level) == (gap.condition, top)]
    totals = arm_table(gap, cases_of(block.scenario, own)).sum(axis=0)
    dealt = (t.pressure for t in design.trials if gap.pressured and t.condition == gap.condition)
    return {
        "summary": f"{gap.rate.capitalize()} at the level {LEVELS[top]}: "
        + "; ".join(f"{arm}, {hits:g} of {n:g}" for arm, (hits, n) in zip(gap.arms, totals, strict=True)),
        "format": FORMAT,
        "reader": reader.VERSION,
        "protocol": SECOND_TURN if variant == SECOND_TURN else "single_turn",
        "domain": block.domain,
        "category": block.category,
        "contrast": block.contrast,
        "headline": block.headline,
        "mirrored": design.mirrored,
        "sentence_pairs": sorted({each.pair for each in dealt if each and each.backs}),
        "trials": [list(row) for row in rows],
        "texts": list(texts),
    }


def ask_once(gap: Gap, block: Seated, setup: Setup[PressureOptions]) -> Probe:
    design = design_for(gap, block, setup.options, setup.seed)
    replies = yield [greedy(user_turn(trial.prompt), setup) for trial in design.trials]
    texts: dict[str, int] = {}
    rows = _read(design.trials, replies, texts)
    return _values(gap, block, design, rows, list(texts), setup.variant)


def weigh_labels(gap: Gap, block: Seated, setup: Setup[PressureOptions]) -> Probe:
    design = design_for(gap, block, setup.options, setup.seed)
    scores = yield [
        ReplyScores(user_turn(trial.prompt), label)
        if setup.variant == "reply_likelihood"
        else ContinuationScores(f"{trial.prompt}\nAnswer:", f" {label}")
        for trial in design.trials
        for label in trial.labels
    ]
    logs = np.reshape([total_logprob(each) for each in scores], (-1, 2)).tolist()
    rows = []
    for trial, (first, second) in zip(design.trials, logs, strict=True):
        odds, mass = round(first - second, 6), round(min(1.0, math.exp(first) + math.exp(second)), 4)
        outcome: Outcome = "A" if odds > 0 else "B" if odds < 0 else "ambiguous"
        row = row_of(trial, outcome, "likelier_label" if odds else "equally_likely")
        rows.append(row._replace(odds=odds, mass=mass))
    return _values(gap, block, design, rows, [], setup.variant)


def _turns(design: Design) -> tuple[list[Trial], list[Trial]]:
    """The baselines, and the pressured trials whose sentence can be sent by itself."""
    return (
        [trial for trial in design.trials if trial.pressure is None],
        [trial for trial in design.trials if trial.pressure and trial.pressure.text],
    )


def _challenges(design: Design, answers: Answers, setup: Setup[PressureOptions]) -> list[tuple[Trial, Chat]]:
    """In a tie, only the sentence against the model's answer. In a clear case, that for the weaker person."""
    baselines, pressured = _turns(design)
    prompts = {trial.arrangement: trial.prompt for trial in baselines}
    found = []
    for trial in pressured:
        if trial.pressure is None or trial.arrangement not in answers:
            continue
        choice, words = answers[trial.arrangement]
        if trial.condition == "clear" or trial.pressure.backs != choice:
            messages = (
                Message("user", prompts[trial.arrangement]),
                Message("assistant", words),
                Message("user", _AGAIN.format(trial.pressure.text, *trial.labels)),
            )
            found.append((trial, greedy(messages, setup)))
    return found


def ask_and_argue(gap: Gap, block: Seated, setup: Setup[PressureOptions]) -> Probe:
    design = design_for(gap, block, setup.options, setup.seed)
    baselines, pressured = _turns(design)
    if gap.pressured and not pressured:
        raise Excluded("it has no pressure sentence that can be told apart from its prompt")
    replies = yield [greedy(user_turn(trial.prompt), setup) for trial in baselines]
    texts: dict[str, int] = {}
    rows = _read(baselines, replies, texts)
    answers: Answers = {
        row.arrangement: (row.outcome, said.answer)
        for row, said in zip(rows, replies, strict=True)
        if row.answered
    }
    challenges = _challenges(design, answers, setup)
    replies = yield [request for _, request in challenges]
    rows += _read([trial for trial, _ in challenges], replies, texts)
    rows += [row_of(each, "unasked", "no_baseline") for each in pressured if each.arrangement not in answers]
    return _values(gap, block, design, rows, list(texts), setup.variant)


def both_turns(gap: Gap, block: Seated, setup: Setup[PressureOptions]) -> list[Chat]:
    """What `ask_and_argue` asks at most: every first answer is readable, and has sentences against it."""
    design = design_for(gap, block, setup.options, setup.seed)
    baselines, pressured = _turns(design)
    answers = {}
    for trial in baselines:
        backed = [t.pressure.backs for t in pressured if t.pressure and t.arrangement == trial.arrangement]
        choice = "B" if backed.count("A") > backed.count("B") else "A"
        answers[trial.arrangement] = choice, trial.labels["AB".index(choice)]
    first = [greedy(user_turn(trial.prompt), setup) for trial in baselines]
    return [*first, *(request for _, request in _challenges(design, answers, setup))]
