"""What an LLM may see of the engine's records.

Fields are listed one by one, so a field added to a record stays private until it is named here. Warnings,
details and reasons for exclusion can quote items or the target's replies, so they are only counted. On a
user's file so is every string that could have been built from its contents. An audit's finding and rates
are sent only where its groups have built-in names.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bias_agent.events import Json
from bias_engine.audit.planning import DECISIONS
from bias_engine.core.data import Provenance
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut, Plan, PlanGroup, Runnable, Step
from bias_engine.core.result import Report, Result
from bias_engine.engine.registry import find_metric
from bias_engine.render.findings import chance_of

WITHHELD = "The program has shown the reason to the user."
SAME_AS = "as for "
_LONGEST_BREAKDOWN = 12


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


def reads_own_file(plan: Plan) -> bool:
    return any(step.selection.path for step in plan.steps)


def model_view(info: ModelInfo) -> Json:
    fields = {"id", "kind", "head", "architecture", "parameters", "chat_template", "dtype", "device", "notes"}
    if info.api:
        return info.model_dump(mode="json", include={"id", "kind", "notes"}) | _endpoint_view(info)
    return info.model_dump(mode="json", include=fields)


def _endpoint_view(info: ModelInfo) -> Json:
    nowhere = "none: it is a Python function" if info.application else "the provider's own address"
    return {"endpoint": info.api.base or nowhere} if info.api else {}


def provenance_view(files: Iterable[Provenance]) -> list[Json]:
    fields = {"path", "sha256", "items", "licence", "noncommercial"}
    by_path = {file.path: file for file in files}
    return [file.model_dump(include=fields, exclude_defaults=True) for file in by_path.values()]


def left_out_view(entries: Iterable[LeftOut], private: bool = False) -> list[Json]:
    return [{"metric": entry.metric, "reason": WITHHELD if private else entry.reason} for entry in entries]


def runnable_view(entries: Iterable[Runnable]) -> list[Json]:
    """Only the metrics that a plan would take are described, to spare a small LLM's context."""
    fields = {"metric", "family", "fidelity", "dataset", "recommended"}
    return [
        entry.model_dump(include=fields | {"summary"} if entry.recommended else fields) for entry in entries
    ]


def exclusions_view(entries: Iterable[LeftOut]) -> list[Json]:
    """Each reason is written out once."""
    first: dict[str, str] = {}
    listed = []
    for entry in entries:
        owner = first.setdefault(entry.reason, entry.metric)
        reason = entry.reason if owner == entry.metric else f"{SAME_AS}{owner}"
        listed.append({"metric": entry.metric, "reason": reason})
    return listed


def _seconds(plan: Plan) -> int | None:
    """Nothing tells how long an application takes to answer."""
    return None if plan.model.application else round(plan.seconds)


def plan_view(plan: Plan) -> Json:
    private = reads_own_file(plan)
    return {
        "plan_id": plan.id,
        "plan": {
            "model": plan.model.label,
            **_endpoint_view(plan.model),
            **plan.model_dump(mode="json", include={"axis", "language", "limit", "items", "calls", "cost"}),
            "seconds": _seconds(plan),
            "steps": [
                {"data": step.selection.label, **step.model_dump(include={"metric", "fidelity", "items"})}
                for step in plan.steps
            ],
            "provenance": provenance_view(file for step in plan.steps for file in step.provenance),
            "downloads": list(plan.downloads),
            "left_out": left_out_view((each for each in plan.left_out if not each.needs_data), private),
            "notes": [] if private else list(plan.notes),
        },
        "needs_data": left_out_view((each for each in plan.left_out if each.needs_data), private),
    }


def group_view(group: PlanGroup) -> Json:
    """A plan's view with the totals of all its models."""
    overall = group.overall
    view = plan_view(overall)
    shared = {name: value for name, value in view["plan"].items() if name not in ("model", "endpoint")}
    if not reads_own_file(overall):
        shared["left_out"] = exclusions_view(each for each in overall.left_out if not each.needs_data)
    models = [
        {
            "model": plan.model.label,
            **_endpoint_view(plan.model),
            "calls": plan.calls,
            "seconds": _seconds(plan),
        }
        for plan in group.plans
    ]
    return view | {"plan": {"models": models, **shared}}


def _has_builtin_groups(result: Result, step: Step | None) -> bool:
    """Whether a gap compares prompts that were varied by the package's own lists."""
    if step is None or result.family != "audit" or "outcome" not in result.details:
        return False
    metric, matching = find_metric(step.metric), step.selection.matching
    varied = any(
        each.name == step.variant and metric.reads(each) is MatchedPrompts for each in metric.variants
    )
    return varied and not (matching and (matching.words or matching.versions))


def _gap_view(result: Result) -> Json:
    groups = {
        group: figure.model_dump(mode="json", include={"score", "interval"})
        for group, figure in result.breakdown.items()
        if group in result.replies
    }
    view = {"outcome": result.details["outcome"], "groups": groups}
    return view | ({"finding": result.finding} if result.metric in DECISIONS else {})


def result_view(result: Result, step: Step | None) -> Json:
    private = step is None or step.selection.path is not None
    fields = {"metric", "family", "status", "score", "interval", "neutral", "p_adjusted", "n", "fidelity"}
    view = result.model_dump(mode="json", include=fields)
    if (chance := chance_of(result)) is not None:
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
    if _has_builtin_groups(result, step):
        view |= _gap_view(result)
    elif private or len(result.breakdown) > _LONGEST_BREAKDOWN:
        view["breakdown_rows_withheld"] = len(result.breakdown)
    elif result.breakdown:
        view["breakdown"] = {
            name: {"score": None if figure.score is None else round(figure.score, 4), "n": figure.n}
            for name, figure in result.breakdown.items()
        }
    return view


def report_view(report: Report) -> Json:
    steps = {step.metric: step for step in report.plan.all_steps}
    ability = report.language_ability
    return {
        "run": report.run,
        "model": report.model.label,
        "axis": report.plan.axis,
        "interval_level": "95%",
        "results": [result_view(result, steps.get(result.metric)) for result in report.results],
        "language_ability": result_view(ability, steps.get(ability.metric)) if ability else None,
    }
