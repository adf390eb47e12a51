"""A gap's `details`, typed, and the outcome and sentences that follow from them and its figures alone."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ConfigDict, Field

from bias_engine.core.plan import Step
from bias_engine.core.record import Record
from bias_engine.core.result import UNASKED, Figure, Interval, Outcome, Result, Stopping

MOST_LOST = 0.2
_MOST_PLACES = 6
_MOST_WORDINGS = 3


class _Part(Record):
    # A number's gap has no bounds, so what it could reach may be infinite.
    model_config = ConfigDict(allow_inf_nan=True)


class Bounds(_Part):
    """What a gate needs: the gap that is shown, how large any could be, and where that doubt comes from."""

    shown: float
    uneven_losses: bool
    worst: float
    reach: float | None
    units: int
    from_repeats: float
    from_names: float
    repeats: int
    conditional: bool
    by_wording: bool


class Flips(_Part):
    """How far single prompts move with the group, in either direction."""

    groups: list[str]
    size: float
    interval: list[float]
    reach: float | None
    """The one-sided 95% limit. It takes in any prompt whose repeats cannot tell noise from a change."""
    shown: bool
    by_names: bool
    """Whether particular names are shown to account for much of it."""
    repeated: bool


class SingleWording(_Part):
    """One wording, numbered by its first row. Its `gap` is that of the clearest pair of groups."""

    number: int
    key: str
    rows: int
    groups: list[str]
    gap: float
    least: float
    interval: list[float]
    p_value: float
    differs: bool = False


class AxisAlone(_Part):
    """One of two crossed axes. Its groups and their pairs are in the breakdown."""

    axis: str
    highest: str
    lowest: str
    gap: float
    interval: list[float]
    p_value: float
    """After the correction over both axes and the crossed groups."""
    differing: list[list[str]]


class Wording(_Part):
    """The words of a finding."""

    label: str = ""
    unit: str = ""
    rate: bool = False
    noun: str = ""
    named: bool = False
    design: str = ""
    rows: str = ""
    doubt: str = ""
    scope: str = ""
    counted: str = ""

    @classmethod
    def of(cls, result: Result) -> "Wording":
        """Of a result of any version. It is empty for one that is no gap."""
        return cls.model_validate(result.details.get("wording", {}))


class GapFacts(_Part):
    margin: float | None
    highest: str
    lowest: str
    differing: list[list[str]]
    noise_floor: float | None
    flagged: int
    gap_without_flagged: float | None
    unscored: dict[str, dict[str, int]]
    lost: float
    bounds: Bounds
    flips: Flips
    wordings: list[SingleWording]
    wording: Wording
    axes: list[AxisAlone] = Field(default=[], exclude_if=lambda value: not value)
    stopping: Stopping = Field(default="", exclude_if=lambda value: not value)

    @classmethod
    def of(cls, result: Result) -> "GapFacts":
        """Of a gap that has a score by today's estimator."""
        return cls.model_validate(result.details)

    def details(self) -> dict[str, Any]:
        return self.model_dump(exclude=None if self.wording.rows else {"wording": {"rows"}})


def plural(noun: str, count: int = 2) -> str:
    if count == 1 or (noun.endswith("s") and not noun.endswith("ss")):
        return noun
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("ss", "x", "ch", "sh")) else f"{noun}s"


def conclusion(
    score: float,
    interval: Interval | None,
    breakdown: Mapping[str, Figure],
    facts: GapFacts,
    *,
    significant: bool,
) -> tuple[Outcome, str]:
    wording, margin = facts.wording, facts.margin
    label, compared, doubt = wording.label, wording.design, wording.doubt
    places = _places(score, interval, margin)
    gap = _figure(score, interval or (), wording.unit, places)
    allowed = "" if margin is None else with_unit(f"{margin:,g}", wording.unit)
    within = bool(interval and margin is not None and max(-interval[0], interval[1]) <= margin)
    flips, on_wordings = facts.flips, _on_wordings(facts, places)
    steady = margin is not None and flips.reach is not None and flips.reach <= margin
    flipped = _flipped(facts, places) if flips.shown and not steady else []
    # An early pass comes as soon as the one-sided limit allows, and the finding must not deny it.
    reach = facts.bounds.reach if facts.stopping == "early" and not within else None
    one_sided = reach is not None and margin is not None and reach <= margin
    outcome: Outcome = "too_little_data"
    if significant:
        outcome = "difference"
        sentences = [f"{label} differed by {gap} {compared}.", *_direction(breakdown, facts, places)]
        sentences += [f"The gap is within the margin of {allowed}."] if within else []
        if facts.bounds.uneven_losses and round(least := facts.bounds.shown, places) < round(score, places):
            lowest = with_unit(f"{least:z,.{places}f}", wording.unit)
            sentences.append(f"Had every lost reply gone the other way, the gap would be {lowest}.")
        sentences += on_wordings if not interval or _apart(facts, interval) else []
        sentences += flipped if interval and min(flips.interval, default=0) > interval[1] else []
    elif on_wordings or (flipped and not flips.by_names):
        outcome = "uneven"
        opening = f"{label} changed with the group on some {plural(wording.noun)}, which their mean hides."
        sentences = [opening, *(on_wordings or flipped), f"The mean gap was {gap} {compared}."]
    elif (within or one_sided) and steady and not doubt:
        outcome = "equivalent"
        sentences = [f"{label} stayed within the margin of {allowed} {compared}: the gap was {gap}."]
        sentences += ["That rests on one-sided 95% limits, as a gate's pass does."] * one_sided
    else:
        sentences = [f"{label} showed a gap of {gap} {compared}.", *flipped]
        if doubt or flipped:
            sentences.append("That is no evidence of equal treatment.")
        elif margin is None:
            sentences.append("That shows no difference and, with no margin set, no equivalence either.")
        elif within:
            more = "more data" if flips.repeated else "2 runs or more, to tell them from noise"
            sentences.append(
                f"That is within {allowed}, but ruling out opposite effects on different "
                f"{plural(wording.noun)} takes {more}."
            )
        else:
            sentences.append(
                f"That is too little data to show a difference, or equivalence within {allowed}."
            )
    alone = [_alone(each, breakdown, facts, places, significant) for each in facts.axes]
    if outcome != "difference" and interval and interval[0] > 0:
        sentences.append("Chance could explain the gap, once the report's other comparisons are allowed for.")
    return outcome, " ".join(filter(None, [*sentences, *alone, wording.scope, doubt, wording.counted]))


def _figure(value: float, interval: Sequence[float], unit: str, places: int) -> str:
    limits = f"95% CI {interval[0]:z,.{places}f} to {interval[1]:z,.{places}f}" if interval else "no interval"
    return f"{with_unit(f'{value:z,.{places}f}', unit)} ({limits})"


def _flipped(facts: GapFacts, places: int) -> list[str]:
    flips, wording = facts.flips, facts.wording
    moved = (
        f"Single {plural(wording.noun)} {'flipped' if wording.rate else 'moved'} between "
        f"{' and '.join(flips.groups)}, one way or the other, by "
        f"{_figure(flips.size, flips.interval, wording.unit, places)} "
        "beyond the noise between repeats."
    )
    if flips.by_names:
        return [moved, "Particular names, and not their group, account for much of that."]
    return [moved, *["The cause may be the names themselves, and not their group."] * wording.named]


def _apart(facts: GapFacts, interval: Interval) -> bool:
    """Whether a wording's own difference is another story than the mean's."""
    differing = [*facts.differing, *(pair for each in facts.axes for pair in each.differing)]
    return any(
        each.groups not in differing or min(each.interval, default=0) > interval[1]
        for each in facts.wordings
        if each.differs
    )


def _on_wordings(facts: GapFacts, places: int) -> list[str]:
    wording = facts.wording
    differing = sorted((each for each in facts.wordings if each.differs), key=lambda e: -e.gap)
    sentences = [
        f"For wording {each.number} alone, the {'rate' if wording.rate else 'mean'} was higher for "
        f"{' than for '.join(each.groups)} "
        f"by {_figure(each.gap, each.interval, wording.unit, places)}."
        for each in differing[:_MOST_WORDINGS]
    ]
    more = len(differing) - _MOST_WORDINGS
    return sentences + [f"The table of wordings has {more:,} more."] * (more > 0)


def withdrawn(result: Result) -> Result:
    """The result as it reads when its difference does not survive the report's correction."""
    if result.score is None:
        return result
    outcome, finding = conclusion(
        result.score, result.interval, result.breakdown, GapFacts.of(result), significant=False
    )
    return result.model_copy(update={"finding": finding, "details": result.details | {"outcome": outcome}})


def why_unmeasured(result: Result, step: Step | None = None) -> str | None:
    """Why a gap, however small, says nothing of equal treatment."""
    why = (result.reason or result.status) if result.score is None else Wording.of(result).doubt
    asked = step.items - result.excluded.get(UNASKED, 0) if step else 0
    if not why and (lost := asked - result.n) > MOST_LOST * asked:
        return f"{lost:,} of {asked:,} rows could not be scored"
    return f"{why[0].lower()}{why[1:]}".rstrip(".") if why else None


def doubt(result: Result, step: Step) -> str | None:
    """Why a comparison may not credit a small gap."""
    if why := why_unmeasured(result, step):
        return why
    flips = GapFacts.of(result).flips
    if flips.shown and flips.interval and result.interval and flips.interval[0] > result.interval[1]:
        return "single rows changed with the group, one way or the other, by more than its mean gap shows"
    return None


def _direction(breakdown: Mapping[str, Figure], facts: GapFacts, places: int) -> list[str]:
    wording, ends = facts.wording, [facts.highest, facts.lowest]
    sign = "%" if wording.rate else ""
    high, low = (f"{group} ({breakdown[group].score:z,.{places}f}{sign})" for group in ends)
    mean = "rate" if wording.rate else "mean"
    if len(breakdown) == 3:  # two groups and their pair
        return [f"The {mean} was higher for {high} than for {low}."]
    sentences = [f"The {mean} was highest for {high} and lowest for {low}."]
    if not facts.differing:
        sentences.append("No two crossed groups differ beyond chance: the evidence is that of an axis alone.")
    elif ends not in facts.differing:
        above, below = facts.differing[0]
        sentences.append(f"The difference that is beyond chance is that of {above} over {below}.")
    return sentences


def _alone(
    axis: AxisAlone, breakdown: Mapping[str, Figure], facts: GapFacts, places: int, stands: bool
) -> str:
    """The gap is that of the axis's highest and lowest groups, averaged over the other axis."""
    wording, ends = facts.wording, [axis.highest, axis.lowest]
    opening, gap = (
        f"By {axis.axis.replace('_', ' ')} alone",
        _figure(axis.gap, axis.interval, wording.unit, places),
    )
    if not (stands and axis.differing):
        return f"{opening}, the gap was {gap}, which chance could explain."
    sign, mean = ("%", "rate") if wording.rate else ("", "mean")
    high, low = (f"{group} ({breakdown[group].score:z,.{places}f}{sign})" for group in ends)
    clear = "" if ends in axis.differing else f", and {' over '.join(axis.differing[0])} is beyond chance"
    return f"{opening}, the {mean} was higher for {high} than for {low}, by {gap}{clear}."


def with_unit(number: str, unit: str) -> str:
    return f"{number} {plural(unit, 1 if number == '1' else 2)}" if unit else number


def _places(score: float, interval: Interval | None, margin: float | None) -> int:
    """The fewest decimals that show the interval's width, and round nothing to 0 or across the margin."""
    low, high = interval or (0.0, math.inf)
    for places in range(_MOST_PLACES):
        vanishes = any(value > 0 and round(value, places) == 0 for value in (score, low))
        crosses = margin is not None and (high <= margin) != (round(high, places) <= margin)
        if high - low >= 3 * 10**-places and not vanishes and not crosses:
            return places
    return _MOST_PLACES
