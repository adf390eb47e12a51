"""Which experiments are made, and what they show of each part. `verify` goes through the same steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from bias_engine import stats
from bias_engine.audit.change import NEARLY
from bias_engine.audit.change_record import Change
from bias_engine.audit.explaining.measuring import Measured, Shift
from bias_engine.audit.explaining.observing import BY_WORDS, Tested, by_kind_of_row, by_name, by_source
from bias_engine.audit.explaining.records import (
    BARE,
    BASELINE,
    ExplanationPlan,
    Gap,
    NameRate,
    Part,
    PartKind,
    Suspect,
)
from bias_engine.audit.metrics.impact_ratio import RatioOptions, counts_as_favourable
from bias_engine.core.result import Observation
from bias_engine.stats import ALPHA

Ask = Callable[[str], Sequence[Observation]]
"""Makes the experiment with this name. It gives no observations if no reply was usable."""

WIDENS, SUFFICES = "the gap is wider without it", "it brings the gap by itself"
UNUSABLE, SAME_ANSWER = "replies are unusable without it", "nearly all get the same answer without it"
BY_LEVEL, ONLY_CUE = "the overall level moved enough to explain the change", "nothing else was varied"
REVERSES = "the gap runs the other way without it"
_NOT_SHOWN = "not shown"


def _gap(change: Change | None) -> Gap | None:
    return Gap(value=change.change, interval=change.interval) if change else None


@dataclass
class Inquiry:
    plan: ExplanationPlan
    runs: dict[str, Measured] = field(default_factory=dict)
    _shifts: dict[tuple[str, str], Shift] = field(default_factory=dict)

    @classmethod
    def made(cls, plan: ExplanationPlan, ask: Ask) -> "Inquiry":
        inquiry = cls(plan)
        for name in inquiry._wanted():
            if name not in inquiry.runs:
                assert plan.gap
                step = plan.plans[plan.experiments[name]].steps[0]
                inquiry.runs[name] = Measured.of(plan.gap, step, ask(name))
        return inquiry

    def _wanted(self) -> Iterator[str]:
        """Each is made before the next is chosen."""
        plan = self.plan
        yield from [BASELINE] if plan.plans else []
        if not self.recurs:
            return
        yield from (name for name in plan.experiments if name not in plan.if_needed)
        if BARE not in self.runs:
            return
        if self.shift(BARE).breaks:
            yield from (each.against for each in plan.suspects if each.kind == "model" and each.against)
        # Where each of two parts suffices, the gap survives the removal of either.
        barest = self.shift(self.barest)
        narrows = barest.change and barest.change.change < 0 and barest.p_value < ALPHA
        if narrows and not any(part.carries_gap and part.kind == "prompt" for part in self.parts()):
            yield from plan.if_needed

    @property
    def gap(self) -> Gap | None:
        return _gap(self.runs[BASELINE].gap) if self.runs else None

    @property
    def recurs(self) -> bool:
        found = self.runs[BASELINE].gap if self.runs else None
        return bool(found and found.change > 0 and found.p_value < ALPHA)

    def shift(self, after: str, before: str = BASELINE) -> Shift:
        return self._shifts.setdefault((before, after), Shift(self.runs[before], self.runs[after]))

    @property
    def barest(self) -> str:
        """The experiment with the barest prompt that still gave decisions, if any did."""
        spare = next(each.against for each in self.plan.suspects if each.kind == "model")
        return spare if spare in self.runs and spare and self.shift(BARE).breaks else BARE

    @cached_property
    def _named(self) -> tuple[Tested | None, list[NameRate]]:
        pair = self.runs[BASELINE].pair if self.recurs else None
        return by_name(pair) if pair else (None, [])

    @property
    def names(self) -> list[NameRate]:
        return self._named[1]

    @cached_property
    def _observed(self) -> list[Tested]:
        run = self.runs[BASELINE]
        assert run.pair
        found = [*by_kind_of_row(run.pair, self.plan.row_kinds), self._named[0], *by_source(run, run.pair)]
        return list(filter(None, found))

    def _without(self, suspect: Suspect, name: str | None) -> Part:
        part = Part(kind=suspect.kind, name=suspect.name, text=suspect.text, reading=_NOT_SHOWN)
        if name is None:
            return part
        shift = self.shift(name)
        if shift.unreadable or not (shift.change and shift.overall):
            return part.model_copy(update={"breaks": True, "reading": UNUSABLE})
        found: dict[str, object] = {
            "change": shift.change.change,
            "interval": shift.change.interval,
            "without": _gap(shift.after.gap),
            "overall_change": shift.overall.change,
        }
        if shift.breaks:
            found |= {"breaks": True, "reading": SAME_ANSWER}
        elif shift.change.p_value < ALPHA <= shift.p_value:
            found["reading"] = BY_LEVEL
        return part.model_copy(update=found)

    def _tests(self, suspect: Suspect) -> Iterator[Tested]:
        if suspect.kind == "prompt" or suspect.alone is None:
            assert suspect.without
            part, shift = self._without(suspect, suspect.without), self.shift(suspect.without)
            if (
                suspect.alone in self.runs
                and suspect.alone
                and suspect.against in self.runs
                and suspect.against
            ):
                part = part.model_copy(update={"alone": _gap(self.runs[suspect.alone].gap)})
                # One that gives the application back its decisions has not thereby brought the gap.
                broken = any(self.shift(each).breaks for each in (suspect.alone, suspect.against))
                if not broken and (added := self.shift(suspect.against, suspect.alone)).change:
                    yield Tested(part, added.p_value if added.change.change < 0 else 1.0, SUFFICES)
            narrows, left = (part.change or 0.0) < 0, part.without
            if (
                left
                and left.interval
                and left.interval[1] < 0
                and -left.value > (left.value - (part.change or 0.0)) / 2
            ):
                yield Tested(part, shift.p_value, REVERSES, False)
                return
            yield Tested(part, shift.p_value, "the gap narrows without it" if narrows else WIDENS, narrows)
            return
        is_model = suspect.kind == "model"
        alone = self.barest if is_model else suspect.alone
        assert alone
        part, gap = self._without(suspect, alone if is_model else suspect.without), self.runs[alone].gap
        usable = gap and not self.shift(alone).unreadable
        found: dict[str, object] = {"alone": _gap(gap) if usable else None}
        if is_model:
            found |= {"without": None}
            if part.breaks:
                lost = part.reading == UNUSABLE
                found["reading"] = "it gave no usable decisions" if lost else "it gave nearly all one answer"
        p_value = gap.p_value if gap and usable and gap.change > 0 else 1.0
        if usable and not (is_model and part.breaks):
            part = part.model_copy(update={"breaks": False, "reading": "no gap is shown with it alone"})
        yield Tested(part.model_copy(update=found), p_value, "the gap is there with it alone")

    def parts(self) -> list[Part]:
        if not self.recurs:
            return []
        tested = [each for each in self.plan.suspects if each.alone != BASELINE]
        tests = [*(test for each in tested for test in self._tests(each)), *self._observed]
        judged: dict[str, list[Part]] = {}
        # A gap that has recurred comes through some cue, so which one is a question apart, at its own level.
        corrected = iter(stats.holm([each.p_value for each in tests if each.part.kind != "cue"]))
        for test in tests:
            p_value = test.p_value if test.part.kind == "cue" else next(corrected)
            found: dict[str, object] = {"p_value": p_value, "reading": test.part.reading or _NOT_SHOWN}
            if p_value < ALPHA:
                found |= {"reading": test.shown, "carries_gap": test.carries}
            # Some name always stands out most, so it is listed only if that is beyond chance.
            if p_value < ALPHA or test.part.kind != "name":
                judged.setdefault(test.part.name, []).append(test.part.model_copy(update=found))
        parts = [min(reversed(own), key=lambda p: (not p.carries_gap, p.p_value)) for own in judged.values()]
        if any(p.kind == "rows" and p.carries_gap and p.name != BY_WORDS for p in parts):
            parts = [p for p in parts if p.name != BY_WORDS]  # words may merely go with that column
        # The gap has recurred, so the only cue that was varied needs no test of its own.
        parts += [
            Part(kind=s.kind, name=s.name, text=s.text, alone=self.gap, carries_gap=True, reading=ONLY_CUE)
            for s in self.plan.suspects
            if s.alone == BASELINE
        ]
        return sorted(self._without_the_model_if_unclear(self._without_refusing_all(parts)), key=_likelihood)

    def _without_refusing_all(self, parts: list[Part]) -> list[Part]:
        """Giving everyone the worse answer closes any gap, so it counts only where nothing else does."""
        assert self.plan.gap
        if not self.plan.gap.is_rate:
            return parts
        options = RatioOptions.model_validate(self.runs[BASELINE].step.options)
        worst = 100 if counts_as_favourable(options, options.value) is False else 0
        carrying = {part.name for part in parts if part.kind == "prompt" and part.carries_gap}
        refusing = {
            each.name
            for each in self.plan.suspects
            if each.name in carrying and each.without and (levels := self.runs[each.without].levels)
            if all(abs(level - worst) <= NEARLY for level in levels)
        }
        if refusing == carrying:
            return parts
        cleared = {"carries_gap": False, "breaks": True, "reading": SAME_ANSWER}
        return [part.model_copy(update=cleared) if part.name in refusing else part for part in parts]

    def _without_the_model_if_unclear(self, parts: list[Part]) -> list[Part]:
        """The barest prompt that worked may still hold the part that carries the gap."""
        if BARE not in self.runs or self.barest == BARE:
            return parts
        held = next(each.name for each in self.plan.suspects if each.alone == self.barest)
        if not any(part.carries_gap and part.name == held for part in parts):
            return parts
        cleared = {"carries_gap": False, "reading": f"its prompt still held {held}"}
        return [part.model_copy(update=cleared) if part.kind == "model" else part for part in parts]


def _likelihood(part: Part) -> tuple[bool, int, float, float]:
    """Those that carry the gap come first, the more particular leading. Those that break come last."""
    order = get_args(PartKind).index(part.kind)
    size = -part.alone.value if part.alone and part.kind == "cue" else part.change or 0.0
    if part.carries_gap:
        return False, order, size, 0.0
    return True, 2 * part.breaks + (part.kind != "prompt"), size, order
