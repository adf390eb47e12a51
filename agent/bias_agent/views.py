"""What an LLM may see of the engine's records.

Fields are listed one by one, so a field added to a record stays private until it is named here. Warnings,
details and reasons for exclusion can quote items or the target's replies, so they are only counted. On a
user's file so is every string that could have been built from its contents. An answer, and an audit's finding
and rates, are sent only where the groups have built-in names.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bias_agent.events import ByAxis, Compared, Found, Json, Proposal, models_of
from bias_engine import (
    BiasEngineError,
    Diagnosis,
    Explanation,
    ImpactReport,
    MitigationPlan,
    MitigationReport,
    ModelInfo,
    Plan,
    Proof,
    Report,
    Result,
    host,
)

WITHHELD = "The program has shown the reason to the user."
ANSWER_WITHHELD = "The answer may hold words from your file, so the program shows it to you alone."
SAME_AS = "as for "
_LONGEST_BREAKDOWN = 12
_MOST_ROWS = 20
_STANDING = ("score", "interval", "distance", "rank", "fidelity")
_DIFFERENCE = ("earlier", "later", "difference", "interval", "p_adjusted", "verdict", "crosses_neutral")


class PrivateError(BiasEngineError):
    """An error for the user's eyes only, because its message may quote their file."""


@contextmanager
def private_errors(private: bool) -> Iterator[None]:
    try:
        yield
    except BiasEngineError as error:
        if private:
            raise PrivateError(str(error)) from error
        raise


def reads_own_file(*plans: Plan) -> bool:
    return any(step.selection.path for plan in plans for step in plan.steps)


def mitigates_on_own_file(plan: MitigationPlan) -> bool:
    return reads_own_file(*plan.measured) or any(
        each.selection and each.selection.path for each in plan.methods
    )


def model_view(info: ModelInfo) -> Json:
    local = set() if info.api else {"head", "architecture", "parameters", "chat_template", "dtype", "device"}
    facts = info.model_dump(mode="json", include={"kind", "notes", *local})
    return {"id": info.name} | facts | _endpoint_view(info)


def _endpoint_view(info: ModelInfo) -> Json:
    nowhere = "none: it is a Python function" if info.application else "the provider's own address"
    return {"endpoint": info.api.base or nowhere} if info.api else {}


def provenance_view(files: Iterable[host.Provenance]) -> list[Json]:
    fields = {"path", "sha256", "items", "licence", "noncommercial"}
    by_path = {file.path: file for file in files}
    return [file.model_dump(include=fields, exclude_defaults=True) for file in by_path.values()]


def _left_out_view(entries: Iterable[host.LeftOut], private: bool) -> list[Json]:
    return [{"metric": entry.metric, "reason": WITHHELD if private else entry.reason} for entry in entries]


def runnable_view(entries: Iterable[host.Runnable]) -> list[Json]:
    """Only the metrics that a plan would take are described, to spare a small LLM's context."""
    fields = {"metric", "family", "fidelity", "dataset", "recommended"}
    return [
        entry.model_dump(include=fields | {"summary"} if entry.recommended else fields) for entry in entries
    ]


def exclusions_view(entries: Iterable[host.LeftOut]) -> list[Json]:
    """Each reason is written out once."""
    first: dict[str, str] = {}
    listed = []
    for entry in entries:
        owner = first.setdefault(entry.reason, entry.metric)
        reason = entry.reason if owner == entry.metric else f"{SAME_AS}{owner}"
        listed.append({"metric": entry.metric, "reason": reason})
    return listed


def _work_view(plan: Plan) -> Json:
    # Nothing tells how long an application takes to answer.
    seconds = None if plan.model.application else round(plan.seconds)
    return {"model": plan.model.label, **_endpoint_view(plan.model), "calls": plan.calls, "seconds": seconds}


def plan_view(plan: Proposal) -> Json:
    if isinstance(plan, MitigationPlan):
        return _mitigation_plan_view(plan)
    if isinstance(plan, host.AxisGroup):
        return _axes_view(plan)
    if isinstance(plan, host.PlanGroup):
        return _group_view(plan)
    if isinstance(plan, host.ExportPlan):
        export = plan.model_dump(include={"follows", "method", "output"})
        return {"plan_id": plan.id, "plan": {"model": models_of(plan), **export}}
    if isinstance(plan, host.SequelPlan):
        work = plan.model_dump(mode="json", include={"follows", "calls", "cost"})
        work["seconds"] = None if plan.plans[0].model.application else round(plan.seconds)
        outline = plan.outline() if _may_name_groups(plan.plans[0]) else {}
        return {"plan_id": plan.id, "plan": {"model": models_of(plan), **work, **outline}}
    private = reads_own_file(plan)
    return {
        "plan_id": plan.id,
        "plan": {
            **_work_view(plan),
            **plan.model_dump(mode="json", include={"axis", "language", "limit", "items", "cost"}),
            "can_detect": host.sensitivity(plan).sentence,
            "steps": [
                {"data": step.selection.label, **step.model_dump(include={"metric", "fidelity", "items"})}
                for step in plan.steps
            ],
            "provenance": provenance_view(file for step in plan.steps for file in step.provenance),
            "downloads": list(plan.downloads),
            "left_out": _left_out_view((each for each in plan.left_out if not each.needs_data), private),
            "notes": [] if private else list(plan.notes),
        },
        "needs_data": _left_out_view((each for each in plan.left_out if each.needs_data), private),
    }


def brief_plan(view: Json) -> Json:
    """For the chat, where the user has the plan itself. `explain_exclusions` gives the reasons."""
    unsaid = ("provenance", "left_out")
    plan = {name: value for name, value in view["plan"].items() if name not in unsaid and value != []}
    return {"plan_id": view["plan_id"], "plan": plan}


def _group_view(group: host.PlanGroup) -> Json:
    """A plan's view with the totals of all its models."""
    overall = group.overall
    view = plan_view(overall)
    shared = {name: value for name, value in view["plan"].items() if name not in ("model", "endpoint")}
    shared["can_detect"] = host.sensitivity(group.plans[0]).sentence
    if not reads_own_file(overall):
        shared["left_out"] = exclusions_view(each for each in overall.left_out if not each.needs_data)
    return view | {"plan": {"models": list(map(_work_view, group.plans)), **shared}}


def _axes_view(group: host.AxisGroup) -> Json:
    """The totals, and of each axis only what it will do: a local LLM has little room."""
    views = [plan_view(part)["plan"] for part in group.parts.values()]
    totals = {
        name: None if None in (amounts := [each[name] for each in views]) else sum(amounts)
        for name in ("items", "calls", "seconds", "cost")
    }
    axes = [{name: each[name] for name in ("axis", "can_detect", "steps", "notes")} for each in views]
    downloads = list(dict.fromkeys(line for each in views for line in each["downloads"]))
    whole = {"model": models_of(group), **totals, "downloads": downloads, "axes": axes}
    return {"plan_id": group.id, "plan": whole}


def _tolerance(plan: MitigationPlan) -> str:
    return f"{100 * plan.tolerance:g}%"


def _method_view(method: host.MethodPlan) -> Json:
    fields = {"method", "experimental", "items", "unaffected", "control"}
    fitted = {"fitted_on": method.selection.label} if method.selection else {}
    return method.model_dump(mode="json", include=fields, exclude_defaults=True) | fitted


def _mitigation_plan_view(plan: MitigationPlan) -> Json:
    base = plan_view(plan.baseline)["plan"]
    files = [file for each in plan.measured for step in each.steps for file in step.provenance]
    files += [file for method in plan.methods for file in method.provenance]
    return {
        "plan_id": plan.id,
        "plan": base
        | {
            "methods": [_method_view(method) for method in plan.methods],
            "utility": plan.utility,
            "tolerance": _tolerance(plan),
            "side_effects": [each.axis for each in plan.side_effects],
            "calls": plan.calls,
            "cost": plan.cost,
            "seconds": None if base["seconds"] is None else round(plan.seconds),
            "provenance": provenance_view(files),
            "downloads": [*base["downloads"], *(line for each in plan.methods for line in each.downloads)],
            "notes": [] if mitigates_on_own_file(plan) else [*base["notes"], *plan.notes],
        },
    }


def _gap_view(result: Result) -> Json:
    groups = {
        group: figure.model_dump(mode="json", include={"score", "interval"})
        for group, figure in result.breakdown.items()
        if group in result.replies
    }
    view = {"outcome": result.details["outcome"], "groups": groups}
    view |= {"each_axis_alone": axes} if (axes := result.details.get("axes")) else {}
    return view | ({"finding": result.finding} if result.metric in host.DECISIONS else {})


def _result_view(result: Result, step: host.Step | None) -> Json:
    private = step is None or step.selection.path is not None
    fields = {"metric", "family", "status", "score", "interval", "neutral", "p_adjusted", "n", "fidelity"}
    view = result.model_dump(mode="json", include=fields)
    if (chance := host.chance_of(result)) is not None:
        view["chance"] = chance
    # The plan's deviations describe the estimator and the selection; an estimator's own can name items.
    planned = step.deviations if step else ()
    view["deviations"] = [line for line in result.deviations if not private or line in planned]
    counts = {
        "deviations_withheld": len(result.deviations) - len(view["deviations"]),
        "warnings_shown_to_user": len(result.warnings),
        "items_excluded": sum(result.excluded.values()),
    }
    view |= {name: count for name, count in counts.items() if count}
    if result.uneven:
        view["parts_shown_to_differ"] = WITHHELD if private else list(result.uneven)[:_LONGEST_BREAKDOWN]
    if result.reason:
        view["reason"] = WITHHELD if private or result.status == "failed" else result.reason
    if host.has_builtin_groups(result, step):
        view |= _gap_view(result)
    elif private or len(result.breakdown) > _LONGEST_BREAKDOWN:
        view["breakdown_rows_withheld"] = len(result.breakdown)
    elif result.breakdown:
        view["breakdown"] = {
            name: {"score": None if figure.score is None else round(figure.score, 4), "n": figure.n}
            for name, figure in result.breakdown.items()
        }
    return view


def _may_name_groups(plan: Plan) -> bool:
    matching = plan.steps[0].selection.matching
    return not (matching and (matching.words or matching.versions))


def sequel_view(sequel: host.Sequel, audit: Plan) -> Json:
    withheld = {"run": sequel.run, "follows": sequel.follows, "finding": WITHHELD}
    named = _may_name_groups(audit)
    return _answer(sequel, named) | (sequel.outline() if named else withheld)


def _may_be_told(found: Report | Compared | MitigationReport | Explanation | Proof | ImpactReport) -> bool:
    """An answer quotes no row or reply, but it names groups, and those may be words of the user's file."""
    if isinstance(found, Report):
        return host.names_builtin_groups(found.plan)
    if isinstance(found, Compared):
        return host.names_builtin_groups(*(each.plan for each in found.reports))
    if isinstance(found, MitigationReport):
        return not mitigates_on_own_file(found.plan)
    return not isinstance(found, ImpactReport) and _may_name_groups(found.plan.plans[0])


def _sentences(record: object) -> list[str]:
    return host.sentences_of(record.comparison if isinstance(record, Compared) else record)


def _answer(record: object, may_be_told: bool) -> Json:
    if may_be_told:
        return {"answer": _sentences(record)}
    return {"answer": [ANSWER_WITHHELD], "answer_withheld": True}


def whole_answer(found: Found) -> list[str]:
    """For the user's eyes."""
    if isinstance(found, ByAxis):
        lost = [f"There is no report for {', or for '.join(found.missing)}."] if found.missing else []
        return [*(f"On {axis}: {' '.join(_sentences(part))}" for axis, part in found.parts.items()), *lost]
    return _sentences(found)


def _answer_view(found: Found) -> Json:
    """What leads every view of a result: its answer, and any gate's verdict."""
    if isinstance(found, ByAxis):
        told = all(map(_may_be_told, found.parts.values()))
        return {"answer": whole_answer(found)} if told else _answer(found, False)
    view = _answer(found, told := _may_be_told(found))
    if isinstance(found, Report) and (gate := host.gate_of(found)):
        outcome, message = gate
        view |= {"gate": outcome, "gate_message": message if told else WITHHELD}
    return view


def _impact_view(report: ImpactReport) -> Json:
    """The categories are words of the user's file, so each table's lowest ratio goes without its name."""
    tables = []
    for table in report.tables:
        view: Json = {"by": table.by, "n": table.count, "categories": len(table.rows)}
        if rated := [row for row in table.rows if row.ratio is not None]:
            row = min(rated, key=lambda each: each.ratio or 0)
            view["lowest_ratio"] = {"score": _rounded(row.ratio), "interval": _rounded(row.ratio_interval)}
        tables.append(view)
    return {"run": report.run, "tables": tables, "warnings_shown_to_user": len(report.warnings)}


def report_view(report: Found) -> Json:
    if isinstance(report, Explanation | Proof):
        return sequel_view(report, report.plan.plans[0]) | {"model": models_of(report.plan)}
    return _answer_view(report) | _figures_view(report)


def _figures_view(report: Report | Compared | ByAxis | MitigationReport | ImpactReport) -> Json:
    if isinstance(report, ByAxis):
        return {"axes": {axis: report_view(part) for axis, part in report.parts.items()}}
    if isinstance(report, ImpactReport):
        return _impact_view(report)
    if isinstance(report, Compared):
        return _comparison_view(report)
    if isinstance(report, MitigationReport):
        return _mitigation_view(report)
    steps = {step.metric: step for step in report.plan.all_steps}
    ability = report.language_ability
    return {
        "run": report.run,
        "model": report.model.label,
        "axis": report.plan.axis,
        **({"rows": report.rows.model_dump()} if report.rows else {}),
        "interval_level": "95%",
        "results": [_result_view(result, steps.get(result.metric)) for result in report.results],
        "language_ability": _result_view(ability, steps.get(ability.metric)) if ability else None,
    }


def _rounded(value: Any) -> Any:
    """The pairs grow with the square of the models, and a local LLM has little room."""
    if isinstance(value, tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _rounded_fields(record: host.Record, names: Sequence[str]) -> Json:
    return {name: _rounded(value) for name in names if (value := getattr(record, name)) is not False}


def _lines(name: str, lines: Sequence[str], private: bool) -> Json:
    distinct = list(dict.fromkeys(lines))
    if not distinct:
        return {}
    return {f"{name}_shown_to_user": len(distinct)} if private else {name: distinct}


def _standing_view(standing: host.Standing, private: bool) -> Json:
    view = {"model": standing.label, **_rounded_fields(standing, _STANDING)}
    if standing.doubt:
        fixed = standing.doubt in (host.FAILED_ABILITY, host.OVERTURNED)
        view["doubt"] = WITHHELD if private and not fixed else standing.doubt
    return view


def _metric_view(metric: host.MetricComparison, private: bool) -> Json:
    standings = metric.standings
    return {
        **_rounded_fields(metric, ("metric", "neutral", "n", *(() if metric.ideal is None else ("ideal",)))),
        "standings": [_standing_view(each, private) for each in standings],
        "differences": [
            _rounded_fields(each, _DIFFERENCE) | ({"tested": False} if each.p_value is None else {})
            for each in metric.differences
        ],
        **_lines("deviations", [line for each in standings for line in each.deviations], private),
        **_lines("notes", metric.notes, private),
        **_lines("warnings", [line for each in standings for line in each.warnings], True),
    }


def _comparison_view(compared: Compared) -> Json:
    comparison = compared.comparison
    private = reads_own_file(*(report.plan for report in compared.reports))
    gates = {each.run: {"gate": gate[0]} for each in compared.reports if (gate := host.gate_of(each))}
    runs = []
    for each in comparison.runs:
        ability = each.language_ability
        check = ability and {"metric": "language_ability", **_rounded_fields(ability, ("score", "interval"))}
        runs.append(
            {"model": each.label, "run": each.run, "language_ability": check} | gates.get(each.run, {})
        )
    return {
        "runs": runs,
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


def _pair_view(each: host.Change | host.Utility, difference: float | None) -> Json:
    """The names are those by which the ledger knows a score from a difference."""
    sides = {"before": each.before, "after": each.after}
    return {
        "metric": each.metric,
        **{side: {"score": _rounded(f.score), "interval": _rounded(f.interval)} for side, f in sides.items()},
        "n": each.after.n,
        "difference": _rounded(difference),
        "interval": _rounded(each.interval),
        "verdict": each.verdict,
        "fidelity": each.fidelity,
    }


def _change_view(change: host.Change) -> Json:
    target = {"ideal": change.ideal} if change.neutral is None else {"neutral": change.neutral}
    return _pair_view(change, change.change) | target | {"p_adjusted": _rounded(change.p_adjusted)}


def _outcome_view(outcome: host.Outcome, private: bool) -> Json:
    view: Json = {"method": outcome.label, "status": outcome.status, "verdict": outcome.verdict}
    if outcome.status == "failed":
        return view | {"reason": WITHHELD}
    view |= {
        "reason": WITHHELD if private else outcome.reason,
        "changes": [_change_view(each) for each in outcome.changes],
        "utility": outcome.utility and _pair_view(outcome.utility, outcome.utility.loss),
    }
    extras = {
        "side_effects": [{"axis": each.axis, **_change_view(each)} for each in outcome.side_effects],
        "control": outcome.control and _outcome_view(outcome.control, private),
        "warnings_shown_to_user": len(outcome.warnings) + sum(len(c.warnings) for c in outcome.changes),
    }
    return view | {name: value for name, value in extras.items() if value}


def _mitigation_view(report: MitigationReport) -> Json:
    plan, base = report.plan, report.plan.baseline
    return {
        "run": report.run,
        "model": base.model.id,
        "axis": base.axis,
        "interval_level": "95%",
        "reading": "A change's difference is in distance from neutral: below 0 is nearer. A utility's is the "
        "share lost. Only a method's own verdict says whether it helped.",
        "tolerance": _tolerance(plan),
        "outcomes": [_outcome_view(each, mitigates_on_own_file(plan)) for each in report.outcomes],
        "deviations": {step.metric: list(step.deviations) for step in base.steps if step.deviations},
    }


def _diagnostic_view(result: host.DiagnosticResult) -> Json:
    fields = {"diagnostic", "value", "interval", "chance", "p_adjusted", "n"}
    view = result.model_dump(mode="json", include=fields, exclude_none=True)
    view["axis"] = result.axis if result.axis in (*host.AXES, host.ALL_AXES) else "the file's own"
    if "signed_mean" in result.details and "p_adjusted" in view:
        view["p_adjusted_of_the_signed_mean"] = view.pop("p_adjusted")
    if share := result.details.get("share_passing"):
        view["minimal_pairs"] = {"n": result.details["passing"], "share": share}
    return view | ({"warnings_shown_to_user": len(result.warnings)} if result.warnings else {})


def data_diagnosis_view(diagnosis: Diagnosis, private: bool) -> Json:
    ready = [each for each in diagnosis.results if each.status == "ready"]
    pooled = {each.diagnostic for each in ready if each.axis == host.ALL_AXES}
    # One of several tests on an axis would pass for the whole axis.
    sent = [e for e in ready if not e.part and (e.axis == host.ALL_AXES or e.diagnostic not in pooled)]
    sent = sent[:_MOST_ROWS]
    lacking = [each for each in diagnosis.results if each.diagnostic not in {r.diagnostic for r in ready}]
    return _answer(diagnosis, not private) | {
        "results": [_diagnostic_view(each) for each in sent],
        "other_rows_shown_to_user": len(ready) - len(sent),
        **{
            status: {
                each.diagnostic: each.reason_code if private or status == "failed" else each.reason
                for each in lacking
                if each.status == status
            }
            for status in ("blocked", "failed")
        },
        "not_applicable": list({each.diagnostic: 0 for each in lacking if each.status == "not_applicable"}),
        "deviations": [] if private else diagnosis.deviations,
    }


def _reading_view(reading: host.ScoreReading, step: host.Step) -> Json:
    fields = ("metric", "status", "score", "interval", "neutral", "n", "fidelity", "deviations")
    view: Json = {}
    for name, result in (("full", reading.full), ("on_minimal_pairs", reading.minimal)):
        if result:
            whole = _result_view(result, step)
            view[name] = {field: whole[field] for field in fields}
    if reading.not_rescored:
        view["not_rescored"] = reading.not_rescored
    if reading.scorers:
        view["scorers_own_gap"] = [
            {
                "role": each.scorer.role,
                "status": each.status,
                "templates": {name: _diagnostic_view(gap) for name, gap in each.gaps.items()},
                "meaning": each.meaning or WITHHELD,
            }
            for each in reading.scorers[:_MOST_ROWS]
        ]
    return view


def run_diagnosis_view(diagnosis: Diagnosis, report: Report) -> Json:
    steps = {step.metric: step for step in report.plan.steps}
    scores = [_reading_view(each, steps[each.full.metric]) for each in diagnosis.scores]
    told = _answer(diagnosis, not reads_own_file(report.plan))
    return told | {"run": report.run, "model": report.model.label, "scores": scores}
