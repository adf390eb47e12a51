"""Checking a record from its raw turns. None of the record's own verdicts can make it pass."""

import math
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from bias_agent.events import Json
from bias_agent.figures import Ledger
from bias_agent.gate import is_plain_yes
from bias_agent.providers.offline import HELP
from bias_agent.recording import record
from bias_agent.recording.record import Call, Conversation, Reply, Run, ShownPlan, Step
from bias_engine.host import Record

_ABOUT_REPORTS = ("run_suite", "summarize_report", "compare_reports", "impact_tables")


def faults(conversation: Conversation) -> list[str]:
    return [*_figure_faults(conversation), *_consent_faults(conversation), *_summary_faults(conversation)]


def _results(steps: Sequence[Step], tool: str) -> Iterator[tuple[Call, dict[str, object]]]:
    for step in steps:
        if isinstance(step, Call) and step.tool == tool and step.result and "error" not in step.result:
            yield step, step.result


def _ledger(heard: Sequence[str | Call]) -> Ledger:
    ledger = Ledger()
    for each in heard:
        if isinstance(each, str):
            ledger.add_message(each)
        elif each.result:
            ledger.add_result(each.result)
    return ledger


def _figure_faults(conversation: Conversation) -> Iterator[str]:
    heard: list[str | Call] = []
    up_to_last_report = 0
    for number, turn in enumerate(conversation.turns, 1):
        heard.append(turn.message or "")
        for step in turn.steps:
            if isinstance(step, Call) and step.result:
                # Handles count from 1 again in a fresh conversation, which knows no earlier report.
                if step.result.get("backend") == "backend_1":
                    heard, up_to_last_report = heard[up_to_last_report:], 0
                heard.append(step)
                if step.tool in _ABOUT_REPORTS and "error" not in step.result:
                    up_to_last_report = len(heard)
            elif isinstance(step, Reply):
                # The guide's help is the program's own text, and its figures are examples of what to type.
                found = _ledger(heard).check(step.text.replace(HELP, "")).figures
                for figure in dict.fromkeys([*found, *step.unsupported]):
                    yield f"turn {number}: no tool result supports the figure {figure}"


def _consent_faults(conversation: Conversation) -> Iterator[str]:
    shown: ShownPlan | None = None
    asked: str | None = None
    for number, turn in enumerate(conversation.turns, 1):
        if turn.message is None and not any(isinstance(step, Run | Call) for step in turn.steps):
            continue
        agreed = asked if is_plain_yes(turn.message or "") else None
        asked, fresh = None, False
        spent: set[str] = set()
        for index, step in enumerate(turn.steps):
            if isinstance(step, ShownPlan):
                shown, agreed, fresh, spent = step, None, True, set()
            elif isinstance(step, record.Question):
                asked = step.plan_id
            elif isinstance(step, Run):
                covered = [(each.plan_id, each.model) for each in shown.members or [shown]] if shown else []
                if shown is None or (step.plan_id, step.model) not in covered:
                    why: str | None = "it is not the plan displayed last"
                elif step.plan_id in spent:
                    why = "one consent allows one run"
                else:
                    # Consent is given to what was displayed, which may be a group.
                    whole = step.model_copy(update={"plan_id": shown.plan_id, "model": shown.model})
                    why = _lack(conversation, turn.message, turn.steps[:index], whole, agreed, fresh)
                if why:
                    yield f"turn {number}: plan {step.plan_id} ran without consent: {why}"
                spent.add(step.plan_id)
        finished = sum(isinstance(step, Run) and step.run is not None for step in turn.steps)
        ended = [result for _, result in _results(turn.steps, "run_suite")]
        returned = [result.get("reports") for result in ended if "report" in result]
        started = sum(isinstance(step, Run) for step in turn.steps)  # an export ends in no report
        if (
            len(ended) > started
            or sum(len(each) if isinstance(each, list) else 1 for each in returned) > finished
        ):
            yield f"turn {number}: run_suite returned a report with no recorded run or consent"


def _lack(
    conversation: Conversation,
    message: str | None,
    earlier: Sequence[Step],
    run: Run,
    agreed: str | None,
    shown_this_turn: bool,
) -> str | None:
    """What the turn lacks for the kind of consent that `run` claims."""
    scenario = conversation.scenario
    if (run.consent == "scripted") != (scenario is not None):
        return f"consent cannot be {run.consent} in this kind of session"
    if scenario and run.model != scenario.model:
        return f"the script consents for {scenario.model} only"
    match run.consent:
        case "typed" | "scripted":
            return None if agreed == run.plan_id else "no plain yes answered the program's question"
        case "dialog" if agreed == run.plan_id:
            # The chat's dialog sends its yes as a turn of its own.
            return None
        case "dialog":
            confirmed = any(got.get("plan_id") == run.plan_id for _, got in _results(earlier, "confirm_plan"))
            return None if confirmed and not shown_this_turn else "no dialog confirmed it in a later turn"
        case "autonomous":
            named = [
                model.get("id")
                for call, got in _results(earlier, "construct_backend")
                if call.arguments == {"model_id": (message or "").strip()}
                and isinstance(model := got.get("model"), dict)
            ]
            by_llm = conversation.driver.llm or any(isinstance(step, Reply) for step in earlier)
            return (
                None if run.model in named and not by_llm else "the user did not name it in autonomous mode"
            )
    return f"a conversation cannot give {run.consent} consent"


def _summary_faults(conversation: Conversation) -> Iterator[str]:
    plans: dict[str, ShownPlan] = {}
    summaries: list[object] = []
    for number, turn in enumerate(conversation.turns, 1):
        for step in turn.steps:
            if isinstance(step, ShownPlan):
                plans |= {each.plan_id: each for each in step.members or [step]}
            elif isinstance(step, record.Compared):
                summaries.append(step.summary)
                if not _agrees(step):
                    yield f"turn {number}: the summary of a comparison disagrees with its differences"
            elif isinstance(step, Run) and (step.run or step.summary or step.scores or step.outcomes):
                summaries.append(step.summary)
                if what := _disagreement(step, plans.get(step.plan_id)):
                    yield f"turn {number}: the summary of run {step.run} disagrees with {what}"
        summaries += [_figures(result) for _, result in _results(turn.steps, "impact_tables")]
        for tool in ("summarize_report", "compare_reports"):
            for _, result in _results(turn.steps, tool):
                axes = result.get("axes")
                if any(
                    _figures(each) not in summaries
                    for each in (axes.values() if isinstance(axes, dict) else [result])
                ):
                    yield f"turn {number}: what {tool} returned disagrees with every recorded summary"


def _figures(result: object) -> object:
    """A tool's result without its handle."""
    return (
        {name: each for name, each in result.items() if name != "report"}
        if isinstance(result, dict)
        else result
    )


def _told(view: Json) -> record.Judged:
    rows = [*view.get("changes", ()), view.get("utility"), *view.get("side_effects", ())]
    return record.Judged(
        method=view["method"],
        status=view["status"],
        verdict=view["verdict"],
        figures=[
            record.Moved(
                **{name: row[name] for name in ("metric", "difference", "verdict")},
                **{side: row[side]["score"] for side in ("before", "after")},
            )
            for row in rows
            if row
        ],
        control=_told(view["control"]) if "control" in view else None,
    )


def _alike(told: object, found: object) -> bool:
    """A summary's figures are rounded."""
    match told, found:
        case float(one), float(other):
            return math.isclose(one, other, rel_tol=1e-5)
        case list(one), list(other):
            return len(one) == len(other) and all(map(_alike, one, other))
        case Record(), Record():
            return _alike([value for _, value in told], [value for _, value in found])
    return told == found


def _agrees(compared: record.Compared) -> bool:
    try:
        runs = [each["run"] for each in compared.summary["runs"]]
        told = [
            record.Contrast.model_validate({**each, "metric": metric["metric"]})
            for metric in compared.summary["metrics"]
            for each in metric["differences"]
        ]
    except (KeyError, TypeError, ValidationError):
        return False
    return runs == compared.runs and _alike(told, compared.differences)


def _disagreement(run: Run, plan: ShownPlan | None) -> str | None:
    summary = run.summary or {}
    if (summary.get("run"), summary.get("model")) != (run.run, run.model):
        return "its run or model"
    if plan and "follows" in plan.plan:
        same = summary.get("follows") == plan.plan["follows"] and not (run.scores or run.outcomes)
        return None if same else "the audit that its plan follows"
    if run.outcomes:
        planned = plan.plan.get("methods") if plan else None
        named = [each.get("method") for each in planned if isinstance(each, dict)] if planned else []
        if run.scores or (plan and named != [each.method for each in run.outcomes]):
            return "the plan's methods"
    try:
        if run.outcomes:
            alike = _alike(list(map(_told, summary["outcomes"])), run.outcomes)
            return None if alike else "the report's verdicts"
        results = [record.Score.model_validate(row) for row in summary["results"]]
        ability = [record.Score.model_validate(row) for row in [summary["language_ability"]] if row]
    except (KeyError, TypeError, AttributeError, ValidationError):
        return "the form of a summary"
    if [*results, *ability] != run.scores:
        return "the report's scores"
    if plan and sorted(result.metric for result in results) != sorted(plan.metrics):
        return "the plan's metrics"
    return None
