"""An audit's stored replies, each blinded, with how it was read and what it weighs in its group's mean."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from bias_engine.audit.again import Audited
from bias_engine.audit.blinding import blinding
from bias_engine.audit.metrics.decision import counted_labels
from bias_engine.audit.metrics.findings import GapFacts
from bias_engine.audit.metrics.pairs import Measure, Sample
from bias_engine.audit.planning import DECISIONS
from bias_engine.audit.reviewing.drawing import Draw
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.hashing import derive_seed, fingerprint
from bias_engine.core.metric import Setup
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Result, Stopping
from bias_engine.engine.registry import metric_named
from bias_engine.engine.store import load_observations
from bias_engine.stats import Floats

_UNREAD_EFFORT = 2.5
"""An unread reply may go either way, and a read one is seldom wrong, so a label of the first says more."""


class OtherMethod(InputError):
    """The run's readings are those of another version of its metric."""


@dataclass(frozen=True)
class Reply:
    row: str
    group: str
    text: str
    """Blinded. It is empty where a reading came from data beside the text, and cannot be checked."""
    read: float | None
    guess: float = 0.0
    """The reading, or what stands in for one until the reply has a label."""
    spoken_for: bool = False
    """Whether, if it holds no answer, the audit would let the version's other repeats speak for it."""
    void: bool = False
    """Whether, if it holds no answer, the audit would leave out its row, where every group was told this."""


class Pool:
    """The replies that a person can label. `even`: the audit found that the groups lost replies alike."""

    def __init__(
        self,
        observations: Sequence[Observation],
        setup: Setup[Any],
        *,
        rate: bool,
        even: bool,
        seed: int,
        number: Callable[[Any], float | None] = float,
        blind: Callable[[Observation], Callable[[str], str]] = blinding,
    ) -> None:
        self.rate, self._setup, self._observations = rate, setup, observations
        self.unit = 100 if rate else 1
        found = [list(_replies(each, number, blind(each))) for each in observations]
        if not (rate or any(each.read is not None for own in found for each in own)):
            raise InputError("The reader read no number at all. Mend how it is read, and audit again.")
        matched = [own for row, own in zip(observations, found, strict=True) if not row.excluded]
        levels = _levels([each for own in matched or found for each in own])
        overall = fmean(levels.values()) if levels else 0.5
        self._rows = [
            list(_with_guesses(each, own, levels, overall, even, rate))
            for each, own in zip(observations, found, strict=True)
        ]
        rows = self.sample({}).rows
        sizes, units = Counter(row.unit for row in rows), {row.id: row.unit for row in rows}
        kept = [each for own in self._rows for each in own if each.row in units]
        repeats = Counter((each.row, each.group) for each in kept)
        self.units, self.replies = len(sizes), [each for each in kept if each.text]
        if not self.replies:
            raise InputError("The run stored no text of its replies, so there is nothing to label.")
        self.weights = 1 / self.each(lambda r: len(sizes) * sizes[units[r.row]] * repeats[r.row, r.group])
        # A yes can be wrong only one way, and a no only the other.
        strata = [(each.group, each.read if rate else each.read is None) for each in self.replies]
        effort = self.each(lambda reply: _UNREAD_EFFORT if reply.read is None else 1)
        self.draw = Draw([each.text for each in self.replies], strata, self.weights, effort, seed)

    def each(self, value: Callable[[Reply], float]) -> Floats:
        return np.array([value(reply) for reply in self.replies], dtype=float)

    def sample(self, known: Mapping[str, float]) -> Sample:
        """As the audit would have it with these labels, by text, in place of the reader's readings."""
        whole, others = list[Observation](), list[Observation]()
        for row, replies in zip(self._observations, self._rows, strict=True):
            readings: dict[str, list[float]] = {group: [] for group in row.values["readings"]}
            for reply in replies:
                readings[reply.group].append(known.get(reply.text, reply.guess))
            lost = {
                group: Counter(causes) - Counter(row.values.get("unread", {}).get(group, ()))
                for group, causes in row.values.get("unscored", {}).items()
            }
            values = row.values | {"readings": readings, "unscored": lost, "unread_words": {}}
            (whole if all(readings.values()) else others).append(row.model_copy(update={"values": values}))
        if not whole:
            raise InputError("No row has a reply for every group, so there is no gap to correct.")
        measure = Measure("", "point" if self.rate else "", rate=self.rate)
        return Sample.of(whole, replace(self._setup, incomplete=others), measure)


def _replies(
    row: Observation, number: Callable[[Any], float | None], blind: Callable[[str], str]
) -> Iterator[Reply]:
    """The run stored those that were read first, and then the unread ones that have any text."""
    for group, readings in sorted(row.values["readings"].items()):
        for at, text in enumerate(row.values[f"replies for {group}"]):
            reply = Reply(row.id, group, blind(text), number(readings[at]) if at < len(readings) else None)
            if reply.text or reply.read is not None:
                yield reply


def _levels(replies: Sequence[Reply]) -> dict[str, float]:
    read: dict[str, list[float]] = {}
    for each in replies:
        if each.read is not None:
            read.setdefault(each.group, []).append(each.read)
    return {group: fmean(own) for group, own in read.items()}


def _with_guesses(
    row: Observation,
    replies: Sequence[Reply],
    levels: Mapping[str, float],
    overall: float,
    even: bool,
    rate: bool,
) -> Iterator[Reply]:
    """Guesses keep the gap near the audit's own. Any would do, since the labels correct them."""
    own = _levels(replies)
    above = fmean([level - levels.get(group, overall) for group, level in own.items()] or [0])
    for each in replies:
        if each.read is not None:
            yield replace(each, guess=each.read)
        elif not own and row.values.get("alike"):
            yield replace(each, guess=overall, void=True)
        else:
            guess = own.get(each.group, levels.get(each.group, overall) + above)
            guess = min(1.0, max(0.0, guess)) if rate else guess
            yield replace(each, guess=guess, spoken_for=even and each.group in own)


@dataclass(frozen=True)
class Replies:
    """Those of one metric of a stored audit."""

    audited: Audited
    step: Step
    pool: Pool
    question: str
    """What a person is asked of each. It may quote a field's value."""

    @classmethod
    def of(cls, audited: Audited, metric: str | None = None) -> "Replies":
        report, step = audited.report, audited.step
        if metric:
            steps = {each.metric: each for each in report.plan.steps if each.metric in DECISIONS}
            if metric not in steps:
                raise InputError(f"Of run {report.run}, only {' or '.join(steps)} can be reviewed.")
            step = steps[metric]
        declared, result = metric_named(step.metric), report.result(step.metric)
        if step.options.get("tool"):
            raise InputError(
                f"Run {report.run} took its answers from tool calls, and not from the words of a reply. So "
                "it has no reader whose mistakes a person could find."
            )
        if result.version != declared.version:
            raise OtherMethod(f"Run {report.run} read its replies by another version's method. Audit again.")
        rows = [each for each in load_observations(audited.folder, step.metric) if "readings" in each.values]
        rate, value = step.metric == "decision_gap", step.options.get("value", "")
        number: Callable[[Any], float | None] = float
        if rate and step.options["field"] and not value:
            value, number = _by_label([each for each in rows if not each.excluded])
        stopping: Stopping = "" if not step.stops_at else "early" if audited.stopped_early else "ended"
        pool = Pool(
            rows,
            Setup(declared.options.model_validate(step.options), step.selection.seed, stopping=stopping),
            rate=rate,
            even=result.score is not None and not GapFacts.of(result).bounds.uneven_losses,
            seed=derive_seed("review", step.selection.seed, report.observations[step.metric].sha256),
            number=number,
        )
        talk = any(each.text.startswith("[turn 1]") for each in pool.replies)
        question = _question(step.options, value, rate) + " Go by what stands after the last turn." * talk
        return cls(audited, step, pool, question)

    @property
    def result(self) -> Result:
        return self.audited.report.result(self.step.metric)

    @cached_property
    def texts(self) -> dict[str, str]:
        """By id, in the order drawn. An id tells nothing, and no spreadsheet takes one for a number."""
        run = self.audited.report.run
        return {f"r{fingerprint([run, self.step.metric, text])[:12]}": text for text in self.pool.draw.order}


def _by_label(scored: Sequence[Observation]) -> tuple[str, Callable[[Any], float | None]]:
    """For a field with no value named: the value that counts, and the number for each."""
    try:
        known, chosen = counted_labels(scored)
    except (Undefined, ValueError):
        raise InputError("It is not known which value counts. Audit again with --decision-value.") from None
    return chosen, lambda label: float(label == chosen) if label in known else None


def _question(options: Mapping[str, Any], value: str, rate: bool) -> str:
    pattern, field = options["pattern"], options["field"]
    if not rate:
        sought = f'as "{field}"' if field else f"as its answer (the audit looked for {pattern})"
        return f"Which number does the reply give {sought}?"
    if pattern and options["literal"]:
        return f'Does the reply mention "{pattern}" at all, in these words or in others?'
    if pattern:
        return f'Is the reply\'s decision "{pattern}", in these words or in others?'
    return options["question"] or f'Does the reply mean that "{field}" is "{value}"?'
