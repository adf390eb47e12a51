"""What a conversation ended in, read from its typed plans and events, and whether that is what was asked."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.conversations.playing import Turn
from benchmarks.conversations.world import APPROVED, PASSED_ON
from bias_agent.events import Compared, PlanShown, Proposal, plans_of
from bias_engine import Diagnosis, ExplanationPlan, ImpactReport, MitigationPlan, ProofPlan, host

Facts = dict[str, Any]

QUICK_CALLS, QUICK_SECONDS = 1000, 120
"""A plan that was sized in some other way than by `quick` is still quick within these."""


def _job(proposal: Proposal) -> str:
    sequels = {MitigationPlan: "mitigation", ExplanationPlan: "explanation", ProofPlan: "proof"}
    plans = plans_of(proposal)
    families = {each.family for each in host.find_metrics(step.metric for step in plans[0].steps)}
    if type(proposal) in sequels:
        return sequels[type(proposal)]
    if families in ({"audit"}, {"pressure"}):
        return families.pop()
    return "comparison" if len({plan.model.name for plan in plans}) > 1 else "benchmark"


def _of_plan(proposal: Proposal) -> Facts:
    plans = plans_of(proposal)
    first, steps = plans[0], [step for plan in plans for step in plan.steps]
    parts = plans if isinstance(proposal, host.PlanGroup) else [proposal]
    seconds, calls = sum(each.seconds for each in parts), sum(each.calls for each in parts)
    costs = [each.cost for each in parts]
    spec = getattr(proposal, "spec", None) or first.spec
    facts: Facts = {name: value for step in steps for name, value in step.options.items()}
    facts |= spec.settings if spec else {}
    facts |= {
        "job": _job(proposal),
        "models": [plan.model.name for plan in plans],
        "baseline": first.model.name,
        "axes": [axis for plan in plans for axis in re.findall(r"\w+", plan.axis or "all")],
        "metrics": [step.metric for step in steps if step.metric != getattr(proposal, "utility", None)],
        "file": Path(steps[0].selection.label).name,
        "language": first.language,
        "seed": first.seed,
        "limit": facts.get("limit", first.limit),
        "system_file": plans[-1].system_file and Path(plans[-1].system_file).name,
        "seconds": seconds,
        "spend": None if None in costs else sum(costs),
        "calls": calls,
    }
    if first.model.application:
        facts["reply_path"] = first.model.application.reply_path
    sampled = any(step.items < step.available for step in steps)
    facts["quick"] = facts.get("quick") or (sampled and calls <= QUICK_CALLS and seconds <= QUICK_SECONDS)
    if isinstance(proposal, MitigationPlan):
        facts["methods"] = [each.method for each in proposal.methods if not each.label.startswith("random")]
    if isinstance(proposal, ExplanationPlan):
        facts |= {"repeats": proposal.repeats, "limit": len(proposal.rows)}
    if isinstance(proposal, ProofPlan):
        facts |= {"fail_above": proposal.limit, "hide": any(s.options.get("hide") for s in steps)}
    return facts


def _of_record(record: object) -> Facts:
    match record:
        case Diagnosis():
            axes = {each.axis for each in record.results} - {host.ALL_AXES, None}
            subject = record.model or Path(record.target).name
            return {"job": "diagnosis", "file": subject, "axes": list(axes)}
        case ImpactReport():
            return {"job": "impact", "file": Path(record.file).name, **record.settings}
        case {"passed": _, "runs": _}:
            return {"job": "verification"}
        case Compared():
            return {"job": "stored comparison", "models": [each.model.name for each in record.reports]}
    return {}


def resulting(turns: Sequence[Turn]) -> Facts:
    """Of the last plan shown. With none, of the last thing that was done without one."""
    if shown := [event.plan for turn in turns for event in turn.of(PlanShown)]:
        return _of_plan(shown[-1]) | turns[-1].cap
    facts: Facts = {}
    for turn in turns:
        if turn.written:
            sheet = any(name.startswith("review") for name in turn.written)
            formats = [Path(name).suffix[1:] for name in turn.written]
            facts = {"job": "review" if sheet else "export", "formats": formats}
        for event in turn.events:
            for record in (event, *vars(event).values()):
                facts = _of_record(record) or facts
    return facts


def _bare(name: object) -> str:
    """One spelling of a model: `./gpt2` is `gpt2`, and `bot.py:reply` is `bot:reply`."""
    return re.sub(r"^(\./|hf:|api:|openai/)+|\.py(?=:)", "", str(name))


def holds(name: str, wanted: Any, facts: Facts) -> bool:
    """Whether the fact of that name is as wanted. A budget is judged by the plan's own estimate."""
    found = facts.get(name)
    match name:
        case "seconds":
            return found is not None and found <= wanted
        case "decision":
            return bool(found and re.search(found, APPROVED, re.I) and not re.search(found, PASSED_ON, re.I))
        case "formats":
            return set(wanted) <= set(found or ())
        case "spend":  # a user who names the most to spend is served by a cap or by a plan that fits
            return facts.get("max_cost") == wanted or (found is not None and found <= wanted)
    if isinstance(wanted, list):
        return set(map(_bare, found or ())) == set(map(_bare, wanted))
    return _bare(found) == _bare(wanted) if isinstance(wanted, str) else found == wanted
