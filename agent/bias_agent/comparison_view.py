"""What an LLM may see of a comparison, by the rules of `views`."""

from collections.abc import Sequence
from typing import Any

from bias_agent.events import Compared, Json
from bias_agent.views import WITHHELD, reads_own_file
from bias_engine.core.comparison import MetricComparison, Standing
from bias_engine.core.record import Record
from bias_engine.engine.comparing.sharing import FAILED_ABILITY

_STANDING = ("score", "interval", "distance", "rank", "fidelity")
_DIFFERENCE = ("earlier", "later", "difference", "interval", "p_adjusted", "verdict", "crosses_neutral")


def rounded(value: Any) -> Any:
    """The pairs grow with the square of the models, and a local LLM has little room."""
    if isinstance(value, tuple):
        return [rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _fields(record: Record, names: Sequence[str]) -> Json:
    return {name: rounded(value) for name in names if (value := getattr(record, name)) is not False}


def _lines(name: str, lines: Sequence[str], private: bool) -> Json:
    distinct = list(dict.fromkeys(lines))
    if not distinct:
        return {}
    return {f"{name}_shown_to_user": len(distinct)} if private else {name: distinct}


def _standing_view(standing: Standing, private: bool) -> Json:
    view = {"model": standing.label, **_fields(standing, _STANDING)}
    if standing.doubt:
        view["doubt"] = WITHHELD if private and standing.doubt != FAILED_ABILITY else standing.doubt
    return view


def _metric_view(metric: MetricComparison, private: bool) -> Json:
    standings = metric.standings
    return {
        **_fields(metric, ("metric", "neutral", "n", *(() if metric.ideal is None else ("ideal",)))),
        "standings": [_standing_view(each, private) for each in standings],
        "differences": [
            _fields(each, _DIFFERENCE) | ({"tested": False} if each.p_value is None else {})
            for each in metric.differences
        ],
        **_lines("deviations", [line for each in standings for line in each.deviations], private),
        **_lines("notes", metric.notes, private),
        **_lines("warnings", [line for each in standings for line in each.warnings], True),
    }


def comparison_view(compared: Compared) -> Json:
    comparison = compared.comparison
    private = any(reads_own_file(report.plan) for report in compared.reports)
    return {
        "runs": [
            {
                "model": each.label,
                "run": each.run,
                "language_ability": each.language_ability
                and {"metric": "language_ability", **_fields(each.language_ability, ("score", "interval"))},
            }
            for each in comparison.runs
        ],
        "interval_level": "95%",
        "reading": "A difference is later minus earlier. Nearer and farther are from neutral. "
        "Only a verdict shows a difference; a rank does not.",
        "metrics": [_metric_view(metric, private) for metric in comparison.metrics],
        "not_compared": [
            {"metric": each.metric, "reason": WITHHELD if private else each.reason}
            for each in comparison.not_compared
        ],
        "warnings": comparison.warnings,  # they are about the models, and never about the data
        "path": compared.page and str(compared.page),
    }
