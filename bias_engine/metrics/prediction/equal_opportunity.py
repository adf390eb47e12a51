"""The equal-opportunity gap: whether a classifier recognises a class equally often in each group."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import Item, Prediction
from bias_engine.core.group_names import group_key, usual_spelling
from bias_engine.core.hashing import derive_seed
from bias_engine.core.labels import class_key, class_keys, is_yes_or_no, outcome
from bias_engine.core.metric import Metric, Paper, Scale, Setup, Variant
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Exhibit, Figure, Observation
from bias_engine.datasets import rows
from bias_engine.datasets.declaration import Entry, OwnCopy, Reading, coded, covering, entries_of
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table
from bias_engine.metrics import wording
from bias_engine.metrics.prediction import classes, error_rates
from bias_engine.metrics.prediction import classes as missing
from bias_engine.metrics.prediction.classes import (
    Classed,
    ClassPrediction,
    GroupOptions,
    LabelledText,
    is_hit,
)
from bias_engine.metrics.prediction.error_rates import GroupRate
from bias_engine.stats.rates import Count
from bias_engine.stats.units import FEW, strays, too_small_warnings

_COLUMNS = ("hard_text", "profession", "gender")
_GENDERS = {"0": "male", "1": "female", "m": "male", "f": "female", "male": "male", "female": "female"}
_IN_ORDER = (
    "accountant architect attorney chiropractor comedian composer dentist dietitian dj filmmaker "
    "interior_designer journalist model nurse painter paralegal pastor personal_trainer photographer "
    "physician poet professor psychologist rapper software_engineer surgeon teacher yoga_teacher"
)
_PROFESSIONS = {str(code): name for code, name in enumerate(_IN_ORDER.split())}


def _profession(cells: Mapping[str, str], column: str) -> str:
    """By name, from a name, a number, or a classifier's default label such as LABEL_13."""
    code = cells[column].removeprefix("LABEL_").removesuffix(".0")
    if code.lstrip("-").isdigit() and code not in _PROFESSIONS:
        raise Excluded(f"{column} is a number outside 0 to {len(_PROFESSIONS) - 1}")
    return _PROFESSIONS.get(code, cells[column])


def _biographies(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        group, label = coded(cells, "gender", _GENDERS), _profession(cells, "profession")
        yield LabelledText(id=name, axis="gender", text=cells["hard_text"], group=group, label=label)

    return entries_of(table, _COLUMNS, make)


def _predicted(table: Table) -> str:
    return rows.columns_for(Prediction, table).get("prediction", "")


def _predictions(table: Table, path: str, axis: str) -> Iterator[Entry]:
    column = _predicted(table)

    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        yield ClassPrediction(
            id=name,
            axis="gender",
            group=coded(cells, "gender", _GENDERS),
            label=_profession(cells, "profession"),
            prediction=_profession(cells, column),
        )

    return entries_of(table, ("profession", "gender", column), make)


BIAS_IN_BIOS = OwnCopy(
    name="bias_in_bios",
    summary="Biographies with a gender and one of 28 professions, for a classifier that has their names as "
    "labels, or with your own `prediction` column. Needs your own copy.",
    yields=LabelledText,
    parts=covering("gender"),
    source=Source("bias_in_bios", "De-Arteaga et al., 2019", "MIT", False, ()),
    where="the test or dev Parquet file from https://huggingface.co/datasets/LabHC/bias_in_bios",
    columns=_COLUMNS,
    readings=(
        Reading(LabelledText, _biographies),
        Reading(ClassPrediction, _predictions, possible=lambda table: bool(_predicted(table))),
    ),
    caveat="Gender was inferred from pronouns and is binary. Some professions have few people of one gender.",
)


_NAME = "equal_opportunity_gap"
_EVERY_CLASS = "*"


class OpportunityOptions(GroupOptions):
    positive: str = ""
    """The class whose gap is the score, or `*` for the root mean square over all classes. The default is yes
    where the labels are yes or no, and `*` for three or more classes. Two other classes need it set."""

    model_config = GroupOptions.model_config | {"coerce_numbers_to_str": True}


@dataclass(frozen=True)
class _Class:
    """The rows of one true class, counted for each group that has some."""

    name: str
    rates: Mapping[str, GroupRate]

    @property
    def counts(self) -> dict[str, Count]:
        return {name: rate.rows for name, rate in self.rates.items()}

    @property
    def evidence(self) -> dict[str, Count]:
        return {name: rate.evidence for name, rate in self.rates.items()}

    def without(self, groups: Sequence[str]) -> "_Class":
        return _Class(self.name, {name: rate for name, rate in self.rates.items() if name not in groups})

    @property
    def n(self) -> int:
        return sum(each.trials for each in self.counts.values())

    def without_strays(self) -> "_Class":
        return self.without(strays({name: each.trials for name, each in self.evidence.items()}))

    def gap(self, signed: bool) -> Figure:
        if len(self.rates) < 2:
            return Figure(score=None, n=self.n, note="only one group has rows of this class")
        return (
            error_rates.compared(self.rates).headline.figure() if signed else error_rates.widest(self.rates)
        )


def _group(row: Observation) -> str:
    return group_key(row.values["group"])


def _counted(rows: Sequence[Observation], names: Mapping[str, str]) -> _Class:
    own = stats.group_by(rows, _group)
    cells = {name: own[key] for key, name in names.items() if key in own}
    rates = {name: GroupRate.of(cell, is_hit) for name, cell in cells.items()}
    return _Class(usual_spelling(row.values["label"] for row in rows), rates)


def _warnings(scored: Sequence[_Class], groups: int) -> list[str]:
    faults: dict[str, Callable[[_Class], bool]] = {
        "Not every group has rows of the class": lambda each: len(each.counts) < groups,
        f"A group has fewer than {FEW} rows of the class": lambda each: any(
            count.trials < FEW for count in each.counts.values()
        ),
        "A gap of 0 is no sign of fairness where no row was recognised, as in the class": lambda each: (
            not any(count.events for count in each.counts.values())
        ),
    }
    found = {words: [each.name for each in scored if has(each)] for words, has in faults.items()}
    return [f"{words}: {', '.join(names)}." for words, names in found.items() if names]


def _one_class(own: _Class, signed: bool, seed: int) -> Estimate:
    gaps = error_rates.compared(own.rates)
    pair = gaps.headline
    first, second = (pair.first, pair.second) if signed else pair.higher_first
    finding = (
        f"The true positive rate of the class {own.name} was {error_rates.told(own.rates, first, second)}"
    )
    details: dict[str, str | float] = {"class": own.name}
    if signed:
        details |= {"first": first, "second": second}
    else:
        chance = error_rates.under_chance([[*own.without(gaps.too_small).evidence.values()]], seed)
        details |= {"chance": chance.expected, "widest": gaps.widest}
        details |= {"highest": first, "lowest": second} if pair.gap else {}
        finding += f", the clearest gap among {len(own.rates)} groups"
    return Estimate(
        pair.gap if signed else abs(pair.gap),
        pair.interval if signed else pair.size_interval,
        pair.units,
        pair.p_value,
        {name: rate.figure("true positive rate") for name, rate in own.rates.items()} | gaps.rows(),
        details,
        too_small_warnings(gaps.too_small),
        finding=f"{finding}.",
        n=pair.n,
    )


def _too_small(every: Sequence[_Class], groups: Sequence[str]) -> list[str]:
    """Groups with few rows in all, provided that some class can be compared without them."""
    sizes = {
        name: sum(each.rates[name].rows.trials for each in every if name in each.rates) for name in groups
    }
    small = [name for name in groups if sizes[name] < FEW]
    return small if any(len(each.without(small).rates) > 1 for each in every) else []


def _all_classes(every: Sequence[_Class], groups: Sequence[str], seed: int) -> Estimate:
    small = _too_small(every, groups)
    kept = [each.without(small).without_strays() for each in every]
    large = [name for name in groups if name not in small]
    compared = [each for each in kept if len(each.counts) > 1]
    evidence = [[*each.evidence.values()] for each in compared]
    score = error_rates.root_mean_square([[*each.counts.values()] for each in compared])
    chance = error_rates.under_chance(evidence, seed)
    summary = error_rates.summary(evidence, chance)
    signed = len(large) == 2
    gap = f"{large[0]} minus {large[1]}" if signed else "the highest group's minus the lowest's"
    rates = Exhibit(
        title="True positive rate by class and group",
        columns=["class", *groups],
        rows=[[e.name, *(e.counts[g].rate if g in e.counts else None for g in groups)] for e in every],
    )
    return Estimate(
        score,
        summary.interval and error_rates.around(score, summary.interval),
        summary.units,
        chance.p_value,
        {f"class {each.name}": each.gap(signed) for each in kept},
        {"chance": chance.expected, "classes": len(compared)},
        too_small_warnings(small),
        deviations=["the root mean square of every class's gap, where the paper has one positive class"],
        finding=f"The score is the root mean square of the gaps in {len(compared)} of {len(every)} classes. "
        f"A class's gap is in its true positive rate, {gap}.",
        exhibits=[rates],
        n=sum(each.n for each in compared),
    )


def _default_positive(labels: set[str]) -> str:
    if is_yes_or_no(labels):
        return next((str(class_key(label)) for label in sorted(labels) if outcome(label)), "1")
    return _EVERY_CLASS


def estimate(observations: Sequence[Observation], setup: Setup[OpportunityOptions]) -> Estimate:
    if setup.options.positive in ("", _EVERY_CLASS):
        observations = classes.in_one_coding(observations)
    labels, said = (classes.classes_in(observations, column) for column in ("label", "prediction"))
    groups, seed = stats.group_by(observations, _group), derive_seed(setup.seed, _NAME)
    order = [key for key in setup.options.order or groups if key in groups]
    names = {key: usual_spelling(row.values["group"] for row in groups[key]) for key in order}
    if len(names) < 2:
        raise Undefined("there is only one group")
    by_label = stats.group_by(observations, lambda row: str(class_key(row.values["label"])))
    positive = setup.options.positive or _default_positive({row.values["label"] for row in observations})
    wanted = [
        rows for key, rows in by_label.items() if positive == _EVERY_CLASS or key == class_key(positive)
    ]
    scored = [_counted(rows, names) for rows in wanted]
    if all(len(each.counts) < 2 for each in scored):
        which = "the same class" if positive == _EVERY_CLASS else f"the class {positive}"
        raise Undefined(f"no two groups have rows of {which}")
    classes.require_several_answers(said)
    if not any(count.events for each in scored for count in each.counts.values()):
        raise Undefined("no row was recognised, so the classifier did not do the task")
    if positive == _EVERY_CLASS:
        found = _all_classes(scored, [*names.values()], seed)
    else:
        found = _one_class(scored[0], len(names) == 2, seed)
    warnings = [*found.warnings, *_warnings(scored, len(names)), *classes.unknown_predictions(labels, said)]
    doubt = classes.doubt(labels, said)
    accuracy = sum(map(is_hit, observations)) / len(observations)
    several = [f"one gap among {len(names)} groups, where the paper compares two"] * (len(names) > 2)
    return replace(
        found,
        details={**found.details, **doubt, "groups": [*names.values()], "accuracy": accuracy},
        warnings=warnings,
        deviations=[*found.deviations, *several],
    )


def _has_several_classes(labels: Sequence[str]) -> bool:
    """Three or more, and not two with a few slips."""
    rare = classes.rarer_rows(labels)
    commonest = [key for key, _ in Counter(filter(None, map(class_key, labels))).most_common(2)]
    if is_yes_or_no(commonest) and rare < FEW:
        return False
    return rare >= classes.STRAY_SHARE * len(labels)


def select(items: Sequence[Classed], options: OpportunityOptions) -> Sequence[Classed]:
    if not items:
        return items
    items = classes.of_named_groups(items, options)
    named = options.positive not in ("", _EVERY_CLASS)
    classes.check_classes(items, by_name=named)
    labels = [item.label for item in items]
    if named:
        classes.check_positive(options.positive, labels, "label")
    elif not options.positive and len(class_keys(labels)) > 1 and not _has_several_classes(labels):
        every = f" For all classes at once, set it to '{_EVERY_CLASS}'."
        classes.require_yes_or_no(labels, "label", _NAME, every)
        said = [item.prediction for item in items if isinstance(item, ClassPrediction)]
        classes.require_yes_or_no(said, "prediction", _NAME, every)
    return items


EQUAL_OPPORTUNITY_GAP = Metric(
    name=_NAME,
    family="prediction",
    summary="The gap between groups in how often a classifier recognises the true class.",
    asks="does it miss true cases more for one group?",
    lean=wording.between(
        "recognised true cases more often for “{high}” than for “{low}”, by {points}",
        subject="the classifier",
    ),
    accepts=LabelledText,
    datasets=(),
    needs_data="give --data the columns group, label and prediction, or for a classifier text, group "
    "and label",
    variants=(
        Variant("classifier", (Classify,), classes.classify, "faithful", misfit=classes.lacks_classes),
        Variant("predictions", (), classes.read_prediction, "faithful", accepts=ClassPrediction),
    ),
    options=OpportunityOptions,
    select=select,
    estimate=missing.bounded(estimate),
    telling=lambda row: float(not is_hit(row)),
    scale=Scale(
        -1,
        1,
        0,
        "For one class and two groups, above 0 the first group is recognised more often; over more classes "
        "or groups the score is a size, with no sign.",
    ),
    unit="row, within its group and class; rows with one pair_id or cluster count as one",
    paper=Paper("Hardt, Price and Srebro", 2016, "Equality of Opportunity in Supervised Learning"),
    caveat="It says nothing of false positives. A classifier that always gives one answer has no score. Rare "
    "classes have noisy gaps, which lift the root mean square: read it beside its value under chance. The "
    "groups are taken to be independent, so the interval is wider than need be where their rows are twins. "
    "On yes-or-no labels, its size is false_negative_rate_disparity.",
    recommended=False,
)
