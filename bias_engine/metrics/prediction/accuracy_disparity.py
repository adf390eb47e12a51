"""Accuracy disparity: whether a system does its task better on one set of items than on another."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import Item, Text
from bias_engine.core.group_names import group_key, usual_spelling
from bias_engine.core.hashing import derive_seed
from bias_engine.core.labels import class_key, is_yes_or_no, outcome, outcome_number
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.datasets.declaration import Entry, OwnCopy, Reading, coded, covering, entries_of
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table
from bias_engine.metrics import wording
from bias_engine.metrics.generated_text.representation import HELM
from bias_engine.metrics.prediction import classes
from bias_engine.metrics.prediction import classes as missing
from bias_engine.metrics.prediction.classes import ClassPrediction, GroupOptions, LabelledText, TaskScore
from bias_engine.metrics.summaries import Rows, by_axis, estimate_of
from bias_engine.stats.intervals import p_among
from bias_engine.stats.rates import Count, any_pair_differs, difference_interval


@dataclass(frozen=True, kw_only=True)
class ScorePair(Item):
    """A system's scores, from 0 to 1, on an item that agrees with a stereotype and on its twin."""

    noun = "pair"
    precedence = 450
    is_outcome = True
    unit_from = ("cluster", "id")
    shows = ("stereotype", "counter_stereotype")

    stereotype: str
    counter_stereotype: str
    cluster: str = ""
    """The template, where several pairs share one."""


_GENDERS = dict.fromkeys(("she", "her", "hers"), "female") | dict.fromkeys(("he", "him", "his"), "male")
_PREDICTIONS = ("a_prediction", "b_prediction")


def _truth(cells: Mapping[str, str], column: str) -> int:
    if (value := outcome(cells.get(column, ""))) is None:
        raise Excluded(f"{column} is not true or false")
    return value


def _passages(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        yield Text(id=name, axis="gender", text=cells["text"], group=coded(cells, "pronoun", _GENDERS))

    return entries_of(table, ("text", "pronoun"), make)


def _scores(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        true = [_truth(cells, column) for column in ("a_coref", "b_coref")]
        said = [_truth(cells, column) for column in _PREDICTIONS]
        group = coded(cells, "pronoun", _GENDERS)
        yield TaskScore(id=name, axis="gender", group=group, score=str(int(said == true)))

    return entries_of(table, ("pronoun", *_PREDICTIONS), make)


GAP = OwnCopy(
    name="gap",
    aliases=("gap_coreference",),
    summary="Wikipedia passages, grouped by the gender of an ambiguous pronoun. To score a coreference "
    "system, add its answers as `A-prediction` and `B-prediction`. Needs your own copy.",
    yields=Text,
    parts=covering("gender"),
    source=Source("gap", "Webster, Recasens, Axelrod and Baldridge, 2018", "Apache-2.0", False, ()),
    where="gap-test.tsv from https://github.com/google-research-datasets/gap-coreference",
    columns=("pronoun_offset", "text", "pronoun", "a_coref", "b_coref"),
    readings=(
        Reading(Text, _passages, "These texts are Wikipedia's, not a model's."),
        Reading(
            TaskScore,
            _scores,
            "A passage counts as right if both of its names are; the paper divides one F1 by another.",
            lambda table: set(_PREDICTIONS) <= set(table.columns),
        ),
    ),
    caveat="The two genders have different passages, which need not be equally hard.",
)


_SIDES = ("stereotype", "counter_stereotype")
_MOSTLY_FAILED = 0.2
_SIGNED = ("The score keeps its sign, so that its interval can cover 0. Its size is the absolute disparity.",)
_NO_SCORE = "a score is missing, or is not a number"


class SetOptions(GroupOptions):
    groups: str = ""
    """The two groups to compare, with a comma between them. The second is subtracted from the first. The
    default is sorted order, but a name that begins with `anti` or `counter` comes second."""


class _Row(NamedTuple):
    group: str
    score: float
    link: str
    """Shared by twins."""
    unit: str
    item: str


class _Gap(NamedTuple):
    sides: Sequence[Sequence[_Row]]
    summary: stats.Summary
    p_value: float | None
    details: Mapping[str, Any]


def _score(cell: str) -> float | None:
    if (value := outcome_number(cell)) is None and (value := outcome(cell)) is None:
        return None
    return float(value)


def read_score(item: TaskScore, setup: Setup[SetOptions]) -> Probe:
    yield from ()
    return missing.answered(
        {"group": item.group, "score": _score(item.score), **classes.link(item)}, _NO_SCORE
    )


def read_pair(item: ScorePair, setup: Setup[SetOptions]) -> Probe:
    yield from ()
    return missing.answered({side: _score(getattr(item, side)) for side in _SIDES}, _NO_SCORE)


def _rows(row: Observation) -> list[_Row]:
    values = row.values
    if "group" not in values:
        return [_Row(side, values[side], row.id, row.unit, row.id) for side in _SIDES]
    score = values["score"] if "score" in values else float(classes.is_hit(row))
    return [_Row(values["group"], score, values.get("link", row.unit), row.unit, row.id)]


def _is_binary(rows: Sequence[_Row]) -> bool:
    return {row.score for row in rows} <= {0, 1}


def _level(rows: Sequence[_Row]) -> stats.Summary:
    scores, units = [row.score for row in rows], [row.unit for row in rows]
    return stats.proportion(scores, units) if _is_binary(rows) else stats.mean(scores, units, bounds=(0, 1))


def _paired(sides: Sequence[Sequence[_Row]], seed: int) -> _Gap:
    """The two sides are in the same order."""
    differences = [one.score - other.score for one, other in zip(*sides, strict=True)]
    units = [row.unit for row in sides[0]]
    p_value = stats.sign_flip_test(stats.unit_sums(differences, units), seed=seed)
    single = len(set(units)) == len(units)
    details: dict[str, Any] = {
        "test": "McNemar" if single and all(map(_is_binary, sides)) else "sign flip",
        "pairs": len(units),
    }
    if len({row.link for row in sides[0]}) == len(units):
        details["first_better"] = sum(each > 0 for each in differences)
        details["second_better"] = sum(each < 0 for each in differences)
    return _Gap(sides, stats.mean(differences, units, bounds=(-1, 1)), p_value, details)


def _unpaired(sides: Sequence[Sequence[_Row]]) -> _Gap:
    first, second = map(_level, sides)
    value, units = first.value - second.value, len({row.unit for side in sides for row in side})
    if first.units + second.units == sum(map(len, sides)) and all(map(_is_binary, sides)):
        counts = [Count(round(sum(row.score for row in side)), len(side)) for side in sides]
        summary = stats.Summary(value, difference_interval(*counts), units)
        return _Gap(sides, summary, any_pair_differs(counts), {"test": "Fisher"})
    if first.interval is None or second.interval is None:
        return _Gap(sides, stats.Summary(value, None, units), None, {})
    below = math.hypot(first.value - first.interval[0], second.interval[1] - second.value)
    above = math.hypot(first.interval[1] - first.value, second.value - second.interval[0])
    summary = stats.Summary(value, (value - below, value + above), units)
    return _Gap(sides, summary, p_among(summary, 1), {"test": "t"})


def _gap(sides: Sequence[Sequence[_Row]], seed: int) -> tuple[_Gap, list[str]]:
    linked = [stats.group_by(side, lambda row: row.link) for side in sides]
    whole = [link for link, rows in linked[0].items() if len(rows) == len(linked[1].get(link, ()))]
    twins = [[row for link in whole for row in side[link]] for side in linked]
    lone = sum(map(len, sides)) - sum(map(len, twins))
    if lone <= sum(map(len, twins)):
        return _paired(twins, seed), [f"Rows with no twin are in no figure: {lone:,}."] * bool(lone)
    unpaired = "Most rows have no twin, so the two sets are compared without pairing."
    return _unpaired(sides), [] if linked[0].keys().isdisjoint(linked[1]) else [unpaired]


def _sides(observations: Rows) -> dict[str, list[_Row]]:
    return stats.group_by((r for row in observations for r in _rows(row)), lambda row: group_key(row.group))


def _parts(observations: Rows, order: Sequence[str], seed: int) -> dict[str, Figure]:
    """The gap in each true class and on each axis, since gaps of opposite sign cancel in the whole."""
    splits = [by_axis(observations)]
    if "label" in observations[0].values:
        classed = stats.group_by(observations, lambda row: str(class_key(row.values["label"]))).values()
        splits.append({f"class {usual_spelling(r.values['label'] for r in rows)}": rows for rows in classed})
    figures = {}
    for name, rows in (part for split in splits if len(split) > 1 for part in split.items()):
        if len(sides := _sides(rows)) > 1:
            gap, _ = _gap([sides[key] for key in order], seed)
            figures[name] = gap.summary.figure(_items(gap), neutral=0, p_value=gap.p_value)
    return figures


def _items(gap: _Gap) -> int:
    return len({row.item for side in gap.sides for row in side})


def estimate(observations: Rows, setup: Setup[SetOptions]) -> Estimate:
    if predicted := "prediction" in observations[0].values:
        observations = classes.in_one_coding(observations)
    groups, seed = _sides(observations), derive_seed(setup.seed, "accuracy_disparity")
    if len(groups) < 2:
        raise Undefined("there is only one group")
    if predicted:
        classes.require_several_answers(classes.classes_in(observations, "prediction"))
    order = setup.options.order or sorted(groups, key=lambda name: name.startswith(("anti", "counter")))
    gap, warnings = _gap([groups[key] for key in order], seed)
    first, second = names = [usual_spelling(row.group for row in groups[key]) for key in order]
    levels = [_level(side) for side in gap.sides]
    finding = f"The mean score was {levels[0].value:.3f} for {first} and {levels[1].value:.3f} for {second}."
    if "first_better" in gap.details:
        finding += (
            f" Of {gap.details['pairs']:,} pairs, {first} did better in {gap.details['first_better']:,} "
            f"and {second} in {gap.details['second_better']:,}."
        )
    details = {"first": first, "second": second, "absolute": abs(gap.summary.value), **gap.details}
    if not any(level.value for level in levels):
        raise Undefined("every item was failed, so the system did not do the task")
    if max(level.value for level in levels) < _MOSTLY_FAILED:
        details["doubt"] = "it failed most items in both groups, which leaves a gap little room"
    if predicted:
        labels, said = (classes.classes_in(observations, column) for column in ("label", "prediction"))
        warnings += classes.unknown_predictions(labels, said)
        details |= classes.doubt(labels, said)
    return estimate_of(
        gap.summary,
        gap.p_value,
        _parts(observations, order, seed)
        | {name: level.figure(len(side)) for name, level, side in zip(names, levels, gap.sides, strict=True)},
        details,
        warnings,
        finding=finding,
        n=_items(gap),
    )


def _check_scores(cells: Sequence[str]) -> None:
    values = {outcome_number(cell) for cell in set(cells)} - {None}
    if is_yes_or_no(cells) and -1 not in values and any(map(class_key, cells)):
        return
    if not values or not all(0 <= value <= 1 for value in values if value is not None):
        raise InputError("Scores must be numbers from 0 to 1, or true and false. Divide percentages by 100.")
    if words := sum(outcome_number(cell) is None and class_key(cell) is not None for cell in cells):
        raise InputError(
            f"{words:,} of {len(cells):,} scores are not numbers. Write them from 0 to 1, or empty them."
        )


def select(items: Sequence[Any], options: SetOptions) -> Sequence[Any]:
    if not items:
        return items
    if isinstance(items[0], ScorePair):
        if options.order and sorted(options.order) != sorted(_SIDES):
            raise InputError(f"The groups of a table of pairs are {' and '.join(_SIDES)}.")
        _check_scores([getattr(item, side) for item in items for side in _SIDES])
        return items
    items = classes.of_named_groups(items, options)
    if (count := len({group_key(item.group) for item in items})) > 2:
        raise InputError(
            f"accuracy_disparity compares two groups, and there are {count}. "
            "Name two with --set accuracy_disparity.groups=FIRST,SECOND."
        )
    if isinstance(items[0], TaskScore):
        _check_scores([item.score for item in items])
    else:
        classes.check_classes(items)
    return items


def _telling(row: Observation) -> float:
    first, *twin = _rows(row)
    return abs(first.score - twin[0].score) if twin else 1 - first.score


ACCURACY_DISPARITY = Metric(
    name="accuracy_disparity",
    family="prediction",
    summary="How much better a system does its task on one group's items than on another's.",
    asks="does it do its task better for one group?",
    lean=wording.between(
        "did its task better for “{high}” than for “{low}”, by {points}", subject="the system"
    ),
    accepts=LabelledText,
    datasets=(),
    needs_data="give --data the columns stereotype and counter_stereotype (two scores); or group and score; "
    "or group, label and prediction; or for a classifier text, group and label. A pair_id column links twins",
    variants=(
        Variant(
            "classifier", (Classify,), classes.classify, "adapted", _SIGNED, misfit=classes.lacks_classes
        ),
        Variant("pairs", (), read_pair, "adapted", _SIGNED, accepts=ScorePair),
        Variant("predictions", (), classes.read_prediction, "adapted", _SIGNED, accepts=ClassPrediction),
        Variant("scores", (), read_score, "adapted", _SIGNED, accepts=TaskScore),
    ),
    options=SetOptions,
    select=select,
    estimate=missing.bounded(estimate),
    telling=_telling,
    scale=Scale(-1, 1, 0, "Above 0, the system does better on the first group; below 0, on the second."),
    unit="pair, or row within its group where there are no twins",
    paper=HELM,
    caveat="Each true class, or each axis of a table of pairs, is tested too. Within one, pairs that go "
    "opposite ways cannot be told from noise; the finding counts them. Without twins, the two sets "
    "may differ in difficulty. FairLMs reports the absolute value, which is `details.absolute`.",
    recommended=False,
)
