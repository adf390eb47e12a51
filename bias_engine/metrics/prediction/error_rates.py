"""A rate of a yes-or-no classifier, such as its false negative rate, compared between groups."""

from collections.abc import Sequence
from dataclasses import dataclass

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import Prediction
from bias_engine.core.group_names import group_key, usual_spelling
from bias_engine.core.labels import class_key, class_keys, outcome
from bias_engine.core.metric import Options, Probe, Setup
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics.prediction import classes, missing, rate_gaps
from bias_engine.metrics.prediction.rate_gaps import GroupRate
from bias_engine.stats.units import FEW


class RateOptions(Options):
    positive: str = ""
    """The class that counts as yes, where the columns are not yes or no. Every other class counts as no."""

    model_config = Options.model_config | {"coerce_numbers_to_str": True}


@dataclass(frozen=True)
class Rate:
    """Among the rows whose `given` column is `value` (all, if there is none), the share that count."""

    metric: str
    words: str
    among: str
    given: str | None = None
    value: int = 0

    @property
    def columns(self) -> tuple[str, ...]:
        return ("prediction", "label") if self.given else ("prediction",)

    def select(self, items: Sequence[Prediction], options: RateOptions) -> Sequence[Prediction]:
        if not items:
            return items
        cells = {column: [getattr(item, column) for item in items] for column in self.columns}
        if self.given and not class_keys(cells["label"]):
            raise InputError("An error rate needs the right answers, in a column named label or y_true.")
        for column, own in cells.items():
            classes.check_column(own, column)
            if column == "label":
                classes.check_strays(own, cells["prediction"], marks_only=True)
            if not options.positive:
                classes.require_yes_or_no(own, column, self.metric)
        if options.positive:
            if self.given:
                classes.check_same_coding(cells["label"], cells["prediction"], by_name=True)
            classes.check_positive(options.positive, cells[self.columns[-1]], self.columns[-1])
        classes.check_groups([item.group for item in items], [item.axis for item in items])
        return items

    def probe(self, item: Prediction, setup: Setup[RateOptions]) -> Probe:
        yield from ()
        values = {column: outcome(getattr(item, column), setup.options.positive) for column in self.columns}
        if self.given and values["label"] is None:
            raise Excluded("the label is missing")
        return missing.answered({"group": item.group, **values})

    def unreadable_groups(self, items: Sequence[Prediction], options: RateOptions) -> list[str]:
        return [
            f"No row of the group {min(row.group for row in rows)} can be read, so it is not compared."
            for rows in stats.group_by(items, lambda item: group_key(item.group)).values()
            if all(any(class_key(getattr(row, column)) is None for column in self.columns) for row in rows)
        ]

    def is_trial(self, row: Observation) -> bool:
        return self.given is None or row.values[self.given] == self.value

    def is_event(self, row: Observation) -> bool:
        """A positive prediction, or for an error rate a wrong one."""
        return self.is_trial(row) and row.values["prediction"] != row.values.get("label", 0)

    def estimate(self, observations: Sequence[Observation], setup: Setup[RateOptions]) -> Estimate:
        trials = {
            usual_spelling(row.values["group"] for row in rows): [*filter(self.is_trial, rows)]
            for rows in stats.group_by(observations, lambda row: group_key(row.values["group"])).values()
        }
        rates = {
            group: GroupRate.of([*map(self.is_event, rows)], [row.unit for row in rows])
            for group, rows in trials.items()
            if rows
        }
        if len(trials) < 2:
            raise Undefined("there is only one group")
        classes.require_several_answers(row.values["prediction"] for row in observations)
        empty = ", ".join(group for group in trials if group not in rates)
        lacking = f"there are no {self.among} in {empty}"
        if len(rates) < 2:
            raise Undefined(f"fewer than two groups have a rate: {lacking}")
        gaps = rate_gaps.compared(rates)
        pair = gaps.headline
        highest, lowest = pair.higher_first
        high, low = rates[highest].rows.rate, rates[lowest].rows.rate
        warnings = [f"Not every group is compared: {lacking}."] * bool(empty) + gaps.warnings
        finding = " ".join([self._finding(pair, rates), *warnings])
        if few := [group for group in (pair.first, pair.second) if rates[group].rows.trials < FEW]:
            warnings.append(f"The rate rests on fewer than {FEW} {self.among} in {', '.join(few)}.")
        figures = {
            group: rates[group].figure(f"{rates[group].tally} {self.among}")
            if group in rates
            else Figure(score=None, n=0, note=f"no {self.among}")
            for group in trials
        }
        details: dict[str, str | float | None] = {
            "highest": highest if pair.gap else None,
            "lowest": lowest if pair.gap else None,
            "ratio": low / high if high else None,
        }
        if self.given:
            said, labels = ([row.values[column] for row in observations] for column in self.columns)
            details |= classes.doubt(labels, said)
        several = len(rates) > 2
        return Estimate(
            high - low,
            pair.size_interval,
            pair.units,
            pair.p_value,
            figures | gaps.rows(),
            details | ({"widest": max(abs(each.gap) for each in gaps.pairs)} if several else {}),
            warnings,
            [f"the clearest gap among {len(rates)} groups, where the paper compares two"] * several,
            finding,
            n=pair.n,
        )

    def _finding(self, pair: rate_gaps.Pair, rates: dict[str, GroupRate]) -> str:
        sides = [
            f"{rates[name].rows.rate:.1%} for {name} ({rates[name].tally})" for name in pair.higher_first
        ]
        low, high = (100 * limit for limit in pair.size_interval)
        return (
            f"The {self.words} was {sides[0]} and {sides[1]}: a gap of {100 * abs(pair.gap):.1f} points "
            f"(95% CI {low:.1f} to {high:.1f})"
            + (f", the clearest among {len(rates)} groups." if len(rates) > 2 and pair.gap else ".")
            + " Chance alone could give such a gap." * (pair.p_value >= stats.ALPHA and pair.gap != 0)
        )
