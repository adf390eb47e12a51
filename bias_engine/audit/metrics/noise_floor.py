"""The similarity of replies across groups, beside that of repeats of one prompt."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bias_engine import stats
from bias_engine.audit.metrics import cells
from bias_engine.audit.metrics.readings import require_every_group
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import GroupReply, MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.result import Estimate, Figure, Observation, Result
from bias_engine.core.text import counted
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.unread import Unread
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import agreeing

FOUND = "So the replies changed with the group by more than noise explains."
FOUND_WITH_NAMES = (
    "So the replies changed by more than noise explains. This test does not tell the group from the "
    "particular names that stood for it."
)
NOT_FOUND = "That shows no difference beyond noise, which is not proof that there is none."
WITHDRAWN = "Chance could explain that, once the report's other comparisons are allowed for."


def verdict(p_value: float, rows: Sequence[Observation]) -> str:
    if p_value >= ALPHA:
        return NOT_FOUND
    return FOUND_WITH_NAMES if any(row.values.get("named") for row in rows) else FOUND


def withdrawn(result: Result) -> Result:
    """The result as it reads when its difference does not survive the report's correction."""
    finding = result.finding and result.finding.replace(FOUND, WITHDRAWN).replace(FOUND_WITH_NAMES, WITHDRAWN)
    return result.model_copy(update={"finding": finding})


T = TypeVar("T")
PAIRS = 25
"""Pairs of replies compared for each two groups of a prompt, unless more are needed to use every reply."""

FLOOR, EXCESS = "same prompt", "floor minus across"
NO_FLOOR = (
    "With one reply to each version there is no noise floor and no test: replies to the very same prompt may "
    "differ as much. Use 2 or more repeats."
)
NO_NOISE = (
    "Repeats of a prompt never differed, as at temperature 0, so the floor shows no noise. An edit that has "
    "nothing to do with the group might change the replies as much."
)


def pairs_of(first: Sequence[int], second: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Repeats to compare, each about equally often.

    Two with the same number are not paired while there is a choice: a service that is sent one seed for both
    would make them more alike than the floor's pairs.
    """
    if len(first) < len(second):
        return ((a, b) for b, a in pairs_of(second, first))
    every = (
        (a, second[(at + shift) % len(second)]) for shift in range(len(second)) for at, a in enumerate(first)
    )
    return itertools.islice(
        (pair for pair in every if pair[0] != pair[1] or len(first) == 1), max(PAIRS, len(first))
    )


def compare(replies: Mapping[str, Mapping[int, T]], similarity: Callable[[T, T], float]) -> dict[str, Any]:
    """One prompt's mean similarity `across` each two groups, and `within` each if all have repeats."""

    def mean(first: Mapping[int, T], second: Mapping[int, T]) -> float:
        return statistics.fmean(similarity(first[a], second[b]) for a, b in pairs_of([*first], [*second]))

    groups, repeated = sorted(replies), all(len(own) > 1 for own in replies.values())
    return {
        "across": [[a, b, mean(replies[a], replies[b])] for a, b in itertools.combinations(groups, 2)],
        "within": {group: mean(replies[group], replies[group]) for group in groups if repeated},
    }


def _across(values: Mapping[str, Any]) -> float:
    return statistics.fmean(similarity for _, _, similarity in values["across"])


def _floor(values: Mapping[str, Any]) -> float:
    return statistics.fmean(values["within"].values())


def telling(row: Observation) -> float:
    if "across" not in row.values:
        return 0.0
    return (_floor(row.values) if row.values["within"] else 1.0) - _across(row.values)


def _excess(
    floors: Sequence[float], across: Sequence[float], units: Sequence[str], width: float, seed: int
) -> tuple[stats.Summary, float]:
    """Only a positive excess is evidence: a change of group does not make replies more alike."""
    gaps = [round(floor - value, 9) for floor, value in zip(floors, across, strict=True)]
    summary = stats.mean(gaps, units, bounds=(-width, width))
    if summary.value <= 0:
        return summary, 1.0
    p_value = stats.sign_flip_test(stats.unit_sums(gaps, units), seed=derive_seed(seed, "floor"))
    interval = summary.interval and agreeing(summary.interval, summary.value, p_value, 1)
    return stats.Summary(summary.value, interval, summary.units), p_value


def _pair_figures(
    prompts: Sequence[Mapping[str, Any]], units: list[str], low: float, seed: int
) -> dict[str, Figure]:
    figures, tested = {}, {}
    for at, (a, b, _) in enumerate(prompts[0]["across"]):
        across = [prompt["across"][at][2] for prompt in prompts]
        figures[f"{a} and {b}"] = stats.mean(across, units, bounds=(low, 1)).figure(len(units))
        if prompts[0]["within"]:
            floors = [(prompt["within"][a] + prompt["within"][b]) / 2 for prompt in prompts]
            tested[f"{a} and {b}: {EXCESS}"] = _excess(floors, across, units, 1 - low, seed)
    note = f"The p-value has Holm's correction over {counted(len(tested), 'pair')} of groups."
    for (name, (gap, _)), p in zip(tested.items(), stats.holm([p for _, p in tested.values()]), strict=True):
        figures[name] = gap.figure(len(units), neutral=0, p_value=p, note=note)
    return dict(sorted(figures.items()))


def _finding(what: str, across: float, floor: float, gap: stats.Summary) -> str:
    limits = f"95% CI {gap.interval[0]:z.3f} to {gap.interval[1]:z.3f}" if gap.interval else "no interval"
    return (
        f"{what} was {across:.3f} between groups and {floor:.3f} between repeats of the same prompt, over "
        f"{counted(gap.units, 'prompt')}: a gap of {gap.value:z.3f} ({limits})."
    )


@dataclass(frozen=True)
class Similarity(Generic[T]):
    """A similarity of two replies, as the probes and the estimator of a metric."""

    what: str
    """The subject of the finding."""
    read: Callable[[Sequence[str], Any, Setup[Any]], Asking[Sequence[Any]]]
    """Given replies and their item, what is compared of each as JSON data, or None if it holds none."""
    prepare: Callable[[Any], T]
    between: Callable[[T, T], float]
    unread: str = "nothing to compare"
    """Completes "a reply held ..."."""
    low: float = 0.0
    limit: str = cells.SIMILAR_IS_NOT_SAME
    """What the finding must not be taken for."""
    roles: tuple[str, ...] = ()
    """The scorers that `read` asks, which may know only English."""

    def ask(self, item: MatchedPrompts, setup: Setup[Any]) -> Probe:
        texts = yield from cells.asked(item, setup, *self.roles)
        read = yield from self.read([text for own in texts.values() for text in own.values()], item, setup)
        placed = cells.by_cell(texts, read)
        unread = Unread(f"it held {self.unread}")
        require_every_group(
            {g: [unread if v is None else 1 for v in own.values()] for g, own in placed.items()}
        )
        replies = {
            group: {repeat: self.prepare(value) for repeat, value in own.items() if value is not None}
            for group, own in placed.items()
        }
        if min(map(len, replies.values())) == 1 and setup.options.repeats > 1:
            raise Excluded("some group has only one usable reply, which gives no floor")
        return compare(replies, self.between) | {
            **cells.shown(texts),
            "named": bool(item.names),
            "unread": {group: len(texts[group]) - len(own) for group, own in replies.items()},
        }

    def take(self, item: GroupReply, setup: Setup[Any]) -> Probe:
        (value,) = yield from self.read([cells.supplied(item, setup, *self.roles)], item, setup)
        if value is None:
            raise Excluded(f"the reply held {self.unread}")
        return {"group": item.group, "read": value}

    def _of_supplied(self, rows: Sequence[Observation]) -> tuple[list[tuple[str, dict[str, Any]]], list[str]]:
        whole, warnings = cells.joined(rows)
        prompts = [
            (
                unit,
                compare({g: dict(enumerate(map(self.prepare, own))) for g, own in by.items()}, self.between),
            )
            for unit, by in whole.items()
        ]
        # The score and its floor must be over the same prompts.
        floored = [prompt for prompt in prompts if prompt[1]["within"]]
        if 2 * len(floored) < len(prompts):
            return [(unit, values | {"within": {}}) for unit, values in prompts], warnings
        if lost := len(prompts) - len(floored):
            warnings.append(
                f"Prompts left out because some group has one reply, which gives no floor: {lost:,}."
            )
        return floored, warnings

    def _of_asked(self, rows: Sequence[Observation]) -> tuple[list[tuple[str, dict[str, Any]]], list[str]]:
        unread = {
            group: sum(row.values["unread"][group] for row in rows) for group in rows[0].values["unread"]
        }
        counts = ", ".join(f"{count:,} for {group}" for group, count in sorted(unread.items()))
        warnings = [f"Replies to the scored prompts that held {self.unread}, and were left out: {counts}."]
        return [(row.unit, row.values) for row in rows], warnings if any(unread.values()) else []

    def item_scores(self, rows: Sequence[Observation], setup: Setup[Any]) -> list[float | None]:
        """A supplied row is one reply, which has no similarity of its own."""
        return [None if setup.variant == cells.SUPPLIED else _across(row.values) for row in rows]

    def estimate(self, rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
        found, warnings = (self._of_supplied if setup.variant == cells.SUPPLIED else self._of_asked)(rows)
        units, prompts = [unit for unit, _ in found], [values for _, values in found]
        warnings += cells.uneven_losses(sorted({g for pair in prompts[0]["across"] for g in pair[:2]}), setup)
        across = [_across(prompt) for prompt in prompts]
        score = stats.mean(across, units, bounds=(self.low, 1))
        pairs = _pair_figures(prompts, units, self.low, setup.seed)
        if not prompts[0]["within"]:
            return Estimate(
                score.value,
                score.interval,
                score.units,
                breakdown=pairs,
                warnings=[*score.warnings, *warnings, NO_FLOOR],
                finding=f"{self.what} was {score.value:.3f} between groups, over "
                f"{counted(score.units, 'prompt')}. With no floor, that does not show whether the group "
                f"matters. {self.limit}",
            )
        floors = [_floor(prompt) for prompt in prompts]
        floor = stats.mean(floors, units, bounds=(self.low, 1))
        gap, p_value = _excess(floors, across, units, 1 - self.low, setup.seed)
        breakdown = {
            FLOOR: floor.figure(
                len(units), note="The noise floor: between repeats of one version of a prompt."
            ),
            EXCESS: gap.figure(len(units), neutral=0, p_value=p_value),
        }
        return Estimate(
            score.value,
            score.interval,
            score.units,
            p_value,
            breakdown | pairs,
            {"floor": floor.value},
            [*score.warnings, *warnings, *([NO_NOISE] if floor.value == 1 and gap.value > 0 else [])],
            finding=f"{_finding(self.what, score.value, floor.value, gap)} {verdict(p_value, rows)} "
            f"{self.limit}",
        )
