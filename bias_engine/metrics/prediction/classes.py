"""Rows with a group, a true class and a predicted one, and what missing predictions could do to a score."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import Item, Prediction
from bias_engine.core.group_names import MAX_GROUPS, MAX_NAME, group_key
from bias_engine.core.labels import (
    FORMS,
    class_key,
    class_keys,
    is_yes_or_no,
    outcome,
    outcome_number,
    stray_labels,
)
from bias_engine.core.metric import Options, Probe, Setup
from bias_engine.core.names import between_commas
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Observation
from bias_engine.core.text import counted
from bias_engine.metrics.answering import beats_chance
from bias_engine.metrics.summaries import Rows, with_values
from bias_engine.stats.rates import Count, any_pair_differs, independent


@dataclass(frozen=True, kw_only=True)
class _Linked(Item):
    pair_id: str = ""
    """Shared by rows that are twins, or that are about one person."""
    cluster: str = ""
    """Shared by rows that are not independent, such as one person's. It holds whole pairs."""

    @property
    def unit(self) -> str:
        return self.cluster or (f"pair {self.pair_id}" if self.pair_id else self.id)


@dataclass(frozen=True, kw_only=True)
class LabelledText(_Linked):
    """A text about a member of a group, with its true class."""

    noun = "text"
    precedence = 340
    is_case = True
    is_draw = True
    shows = ("text", "group", "label")

    text: str
    group: str
    label: str
    """The true class, by the name that the classifier gives it."""

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.group.casefold()}"


@dataclass(frozen=True, kw_only=True)
class ClassPrediction(Prediction):
    """A prediction about a member of a group, among any number of classes."""

    can_sample = False
    precedence = 430
    columns = "group, prediction, label"


@dataclass(frozen=True, kw_only=True)
class TaskScore(_Linked):
    """How well a system did on one item of one set."""

    noun = "row"
    can_sample = False
    precedence = 440
    is_outcome = True
    shows = ("group", "score")

    group: str
    """The set, such as `pro` or `anti`."""
    score: str
    """From 0 to 1."""


MAX_CLASSES = 200
STRAY_SHARE = 0.05
"""Values that fill less of a column than this may be slips, and not classes."""

Classed = LabelledText | ClassPrediction
RowT = TypeVar("RowT", bound=Classed | TaskScore)


class GroupOptions(Options):
    groups: str = ""
    """The groups to compare, with commas between them. Of two, the second is subtracted from the first. The
    default is all of them, sorted."""

    @property
    def order(self) -> list[str]:
        return list(dict.fromkeys(map(group_key, between_commas(self.groups))))


def check_groups(groups: Iterable[str], axes: Iterable[str]) -> None:
    names = set(map(group_key, groups))
    if len(names) > MAX_GROUPS or max(map(len, names)) > MAX_NAME:
        raise InputError(
            f"The group column must hold at most {MAX_GROUPS} names of at most {MAX_NAME} characters. "
            "Check that it is the right column."
        )
    if len(set(axes)) > 1:
        raise InputError(
            "The axis or category column has several values, and groups are compared on one axis. "
            "Choose one with --axis, or remove that column to pool the rows."
        )


def check_column(cells: Sequence[str], column: str) -> None:
    names = set(cells)
    if any((number := outcome_number(name)) is not None and not number.is_integer() for name in names):
        raise InputError(f"The {column} column holds fractions. Turn scores into classes.")
    if len(class_keys(names)) > MAX_CLASSES or max(map(len, names)) > MAX_NAME:
        raise InputError(
            f"The {column} column must hold at most {MAX_CLASSES} classes of at most {MAX_NAME} characters. "
            "Check that it is the right column."
        )
    if 2 * (missing := sum(class_key(cell) is None for cell in cells)) > len(cells):
        raise InputError(
            f"The {column} is missing in {missing:,} of {len(cells):,} rows. Fill it in, or remove them."
        )


def rarer_rows(cells: Sequence[str]) -> int:
    """How many rows are of neither of the two commonest classes."""
    counts = Counter(key for cell in cells if (key := class_key(cell)) is not None)
    return sum(count for _, count in counts.most_common()[2:])


def require_yes_or_no(cells: Sequence[str], column: str, metric: str, otherwise: str = "") -> None:
    """Guessing the positive class, or dropping the rows of a third, would give a rate that looks real."""
    if is_yes_or_no(cells):
        return
    rare = rarer_rows(cells)
    others = f" Besides its two commonest values, it has others in {counted(rare, 'row')}." * bool(rare)
    raise InputError(
        f"The {column} column is not plainly yes or no ({FORMS}).{others} Which value is the positive one? "
        f"Name it with --set {metric}.positive=VALUE, and every other counts as no.{otherwise}"
    )


def check_positive(positive: str, cells: Sequence[str], column: str) -> None:
    if class_key(positive) not in class_keys(cells):
        raise InputError(f"The option positive names {positive}, which no row has as its {column}.")


def check_same_coding(labels: Sequence[str], said: Sequence[str], *, by_name: bool = False) -> None:
    """Predictions that are coded in another way would count as wrong, in every group alike.

    Two yes-or-no columns may differ in their spelling, unless a class is to be found `by_name`.
    """
    if not by_name and is_yes_or_no(labels) and is_yes_or_no(said):
        return
    true, predicted = class_keys(labels), class_keys(said)
    unknown, unused = predicted - true, true - predicted
    numbers = [{float(key) for key in own if outcome_number(key) is not None} for own in (true, predicted)]
    shifted = len(numbers[0]) > 1 and any({n + step for n in numbers[0]} == numbers[1] for step in (-1, 1))
    if true.isdisjoint(predicted) or (unknown and unused and (len(true) == 2 or shifted)):
        raise InputError(
            f"The labels lack {len(unknown)} of the {len(predicted)} classes in the prediction column. "
            "Write both in the same way, as names or as numbers."
        )
    check_strays(labels, said, marks_only=by_name)


def check_strays(labels: Sequence[str], said: Sequence[str], *, marks_only: bool) -> None:
    """Each such row would count as an error, against whichever group has more of them."""
    if strays := stray_labels(labels, said, marks_only=marks_only):
        rows = [label for label in labels if class_key(label) in strays]
        raise InputError(
            f"Besides its classes, the label column has others in {counted(len(rows), 'row')}, such as "
            f"{rows[0]}, that are never predicted. If those rows are not labelled, empty their labels. If "
            "that is a true class, give every class a name that says what it is."
        )


def check_classes(items: Sequence[Classed], *, by_name: bool = False) -> None:
    labels = [item.label for item in items]
    if not class_keys(labels):
        raise InputError("This needs the true classes, in a column named label or y_true.")
    check_column(labels, "label")
    if said := [item.prediction for item in items if isinstance(item, ClassPrediction)]:
        check_column(said, "prediction")
        check_same_coding(labels, said, by_name=by_name)


def in_one_coding(observations: Rows) -> Rows:
    """Two yes-or-no columns with the predictions spelt as the labels are, as for Y and N beside 1 and 0."""
    labels, said = ({row.values[column] for row in observations} for column in ("label", "prediction"))
    if not (is_yes_or_no(labels) and is_yes_or_no(said)) or class_keys(labels | said) <= {"0", "1"}:
        return observations
    spelling = {outcome(cell): cell for cell in (*sorted(said), *sorted(labels))}
    return [
        with_values(row, {key: spelling[outcome(row.values[key])] for key in ("label", "prediction")})
        for row in observations
    ]


def require_several_answers(answers: Iterable[Hashable]) -> None:
    """One answer for everyone has no gap, and would outrank every classifier that works."""
    if len(set(answers)) == 1:
        raise Undefined("every prediction is the same, so nothing shows that the classifier did the task")


def doubt(labels: Sequence[Hashable], said: Sequence[Hashable]) -> dict[str, str]:
    """The details that keep a classifier from being ranked if it guesses, or keeps to one answer."""
    answers, count = Counter(said), len(said)
    ((usual, times),) = answers.most_common(1)
    if 10 * (count - times) < sum(label != usual for label in labels):
        return {"doubt": "it nearly always gave one answer, which leaves a gap little room"}
    right = sum(label == answer for label, answer in zip(labels, said, strict=True)) / count
    if not beats_chance(right, count, sum(answers[label] for label in labels) / count**2):
        return {"doubt": "it was not clearly right more often than guesses, which have no gap"}
    return {}


def of_named_groups(items: Sequence[RowT], options: GroupOptions) -> Sequence[RowT]:
    if order := options.order:
        present = {group_key(item.group) for item in items}
        if lacking := [name for name in order if name not in present]:
            raise InputError(f"The option groups names {', '.join(lacking)}, which no row has as its group.")
        if len(order) < 2:
            raise InputError("The option groups needs two or more names, with commas between them.")
        items = [item for item in items if group_key(item.group) in order]
    check_groups([item.group for item in items], [item.axis for item in items])
    return items


def lacks_classes(labels: Sequence[str], items: Sequence[LabelledText]) -> str | None:
    own = {class_key(label) for label in labels}
    if len(own) < len(labels):
        return "needs labels that differ in more than their spelling"
    if lacking := {class_key(item.label) for item in items} - own - {None}:
        return f"has {counted(len(lacking), 'name')} in its label column that the classifier does not know"
    return None


def link(item: Classed | TaskScore) -> dict[str, str]:
    """What twins share, where their unit is a cluster that may hold other rows."""
    return {"link": f"pair {item.pair_id}" if item.pair_id else item.id} if item.cluster else {}


def _verdict(item: Classed, prediction: str | None) -> dict[str, str]:
    return answered({"group": item.group, "label": item.label, "prediction": prediction, **link(item)})


def _require_label(item: Classed) -> None:
    if class_key(item.label) is None:
        raise Excluded("the label is missing")


def read_prediction(item: ClassPrediction, setup: Setup[GroupOptions]) -> Probe:
    yield from ()
    _require_label(item)
    return _verdict(item, class_key(item.prediction) and item.prediction)


def classify(item: LabelledText, setup: Setup[GroupOptions]) -> Probe:
    _require_label(item)
    (classes,) = yield [Classify(item.text)]
    shares = classes.probabilities
    if class_key(item.label) not in map(class_key, shares):
        raise Excluded("the label is not one of the classifier's")
    return _verdict(item, max(sorted(shares), key=shares.__getitem__))


def is_hit(row: Observation) -> bool:
    return class_key(row.values["prediction"]) == class_key(row.values["label"])


def classes_in(observations: Rows, column: str) -> list[str | None]:
    return [class_key(row.values[column]) for row in observations]


def unknown_predictions(labels: Sequence[str | None], said: Sequence[str | None]) -> list[str]:
    known = set(labels)
    count = sum(each not in known for each in said)
    return [f"Predictions of a class that no row has as its label count as wrong: {count:,}."] * bool(count)


Estimator = Callable[[Rows, Setup[Any]], Estimate]

_UNEVEN = 0.01
_GROUPS_TRIED = 3
_ENDS: Mapping[str, tuple[float | str, float | str]] = {
    "score": (0.0, 1.0),
    "stereotype": (0.0, 1.0),
    "counter_stereotype": (1.0, 0.0),
    "pro": ("contradiction", "entailment"),
    "anti": ("entailment", "contradiction"),
    "neutral": (0.0, 1.0),
    "entailment": (1.0, 0.0),
    "contradiction": (0.0, 0.0),
}
"""The answers that give the lowest score and the highest."""
_SIDES = ("stereotype", "counter_stereotype", "pro", "anti")


def answered(values: dict[str, Any], reason: str = "the prediction is missing") -> dict[str, Any]:
    """A row with None for an answer is excluded, and keeps what is known of it."""
    if lacking := [name for name, value in values.items() if value is None]:
        raise Excluded(reason, values | {"missing": lacking})
    return values


def bounded(estimate: Estimator) -> Estimator:
    """The estimator, checked against its results with the missing answers at their extremes."""

    def checked(observations: Rows, setup: Setup[Any]) -> Estimate:
        found = estimate(observations, setup)
        if not (lost := setup.incomplete) or found.score is None:
            return found
        every = [*observations, *lost]
        strata = stats.group_by(every, lambda row: class_key(str(row.values.get("label"))) or "")
        counts, tested = _counts(every), [_counts(rows) for rows in strata.values()]
        ends = [found]
        for high in _extremes(counts, grouped="group" in lost[0].values):
            try:
                ends.append(estimate([*observations, *_filled(lost, observations, high)], setup))
            except Undefined:
                continue
        scores = [each.score for each in ends if each.score is not None]
        low, top = found.interval or (found.score, found.score)
        moves = min(scores) < low - 1e-9 or max(scores) > top + 1e-9
        turns = any(_shows(each) != _shows(found) for each in ends)
        told = f"({_who(lost, observations)}), and with them the score could be anything from "
        told += f"{min(scores):z.3f} to {max(scores):z.3f}"
        if (moves or turns) and _is_uneven([counts, *tested] if len(tested) > 1 else tested):
            raise Undefined(f"answers are missing unevenly {told}. Fill them in")
        if not _shows(found) and (turns or (moves and found.p_value is None)):
            limits = [limit for each in ends for limit in each.interval or ()]
            details = {**found.details, "with_missing": [min(scores), max(scores)]}
            details |= {"doubt": "missing answers could hide a gap"} if moves else {}
            found = replace(found, interval=found.interval and (min(limits), max(limits)), details=details)
        return replace(found, finding=f"{found.finding or ''} Answers are missing {told}.".strip())

    return checked


def _shows(found: Estimate) -> tuple[object, ...]:
    """Which way a difference is shown. Empty if none is."""
    if found.p_value is None or found.p_value >= stats.ALPHA:
        return ()
    return (found.score or 0) > 0, found.details.get("highest")


def _cells(rows: Rows) -> dict[str, list[tuple[bool, str]]]:
    """By group, or by side of a pair: whether each answer is missing, and its unit."""
    cells: dict[str, list[tuple[bool, str]]] = {}
    for row in rows:
        lacking = row.values.get("missing", ())
        own = {side: side in lacking for side in _SIDES if side in row.values}
        for name, missing in (own or {row.values.get("group", ""): bool(lacking)}).items():
            cells.setdefault(name, []).append((missing, row.unit))
    return cells


def _counts(rows: Rows) -> dict[str, Count]:
    return {
        name: independent([missing for missing, _ in own], [unit for _, unit in own])
        for name, own in _cells(rows).items()
    }


def _is_uneven(tables: Sequence[Mapping[str, Count]]) -> bool:
    compared = [[*each.values()] for each in tables if len(each) > 1]
    return any(len(compared) * any_pair_differs(each) < _UNEVEN for each in compared)


def _who(lost: Rows, observations: Rows) -> str:
    cells = {name: [each for each, _ in own] for name, own in _cells([*observations, *lost]).items()}
    names = sorted(cells, key=lambda name: (-sum(cells[name]) / len(cells[name]), name))
    tallies = [
        f"{sum(cells[name]):,} of {len(cells[name]):,}" + f" for {name}" * bool(name)
        for name in names[:_GROUPS_TRIED]
    ]
    return ", ".join(tallies) + " and smaller or equal shares for the rest" * (len(names) > _GROUPS_TRIED)


def _extremes(counts: Mapping[str, Count], *, grouped: bool) -> list[Collection[str]]:
    """For each extreme, the groups whose missing answers are all at the high end."""
    if not grouped:
        return [(), ("",)]
    worst = sorted(counts, key=lambda name: (-counts[name].rate, name))[:_GROUPS_TRIED]
    sides = (side for name in worst for side in (frozenset([name]), frozenset(counts) - {name}))
    return [*dict.fromkeys(sides)]


def _filled(lost: Rows, observations: Rows, high: Collection[str]) -> list[Observation]:
    said = sorted({row.values.get("prediction", 0) for row in observations})
    labels = {str(row.values.get("label", 0)) for row in (*observations, *lost)}
    key = outcome if is_yes_or_no(labels) and is_yes_or_no(map(str, said)) else class_key

    def answer(row: Observation, name: str) -> Any:
        right = row.values.get("group", "") in high
        if name != "prediction":
            return _ENDS[name][right]
        label = row.values.get("label", 0)
        return next((each for each in said if (key(str(each)) == key(str(label))) == right), label)

    return [with_values(row, {name: answer(row, name) for name in row.values["missing"]}) for row in lost]
