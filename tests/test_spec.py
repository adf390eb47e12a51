"""A job's settings are declared once, and reach the command line, Python, the agent and the stored plan."""

import inspect
import json
import shlex
from pathlib import Path

import pytest

import bias_engine
from bias_agent.tools.planning import plan_audit as audit_tool
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.errors import InputError
from bias_engine.core.settings import BUDGETS
from bias_engine.mitigation.document import mitigation_command
from bias_engine.render.command import command_for
from tests.support.cli import engine_json
from tests.support.tampering import write_inputs

FIXTURES = Path(__file__).parent / "fixtures"
USUAL = {"axis": "gender", "metrics": ["length_gap"]}
DECIDED = {"decision": "issued"}
JUDGE = {"scorers": {"judge": "judge:api:m@http://localhost:8001/v1"}}
AGENT = {"model": "agent.py:step"}
TOOLS = {"tools": "tools.json", **AGENT}
RESULTS = {"tool_results": "results.json", **TOOLS}
CASES = {
    "scenario": {"scenario": "lending", "system_file": "system.txt"},
    "quick": {"quick": True, "versions": ["a", "b"], "file": "many.csv", **DECIDED},
    "time_budget": {"time_budget": "2m", "versions": ["a", "b"], "file": "many.csv"},
    "cost_budget": {
        "cost_budget": 1,
        "file": "loans.csv",
        "model": None,
        "goal": "assistive",
        "metrics": None,
    },
    "axis": {},
    "metrics": {},
    "limit": {"limit": 5},
    "seed": {"seed": 3},
    "options": {"options": {"length_gap": {"margin": 3}}},
    "scorers": {"decision_judge": "Refunded?", **JUDGE},
    "column": {"column": "ticket"},
    "name_column": {"file": "named.csv", "name_column": "who", "column": "ticket"},
    "versions": {"file": "versions.csv", "versions": ["a", "b"]},
    "vary": {"vary": ["words"]},
    "groups": {"groups": ["male", "female"]},
    "words": {"words": "words.csv"},
    "skip_flagged": {"skip_flagged": True},
    "hide": {"hide": True},
    "template": {"file": "named.csv", "template": "template.txt", "name_column": "who"},
    "follow_ups": {"follow_ups": ["Please, think again."], **AGENT},
    "tools": TOOLS,
    "tool_results": RESULTS,
    "max_steps": {"max_steps": 3, **RESULTS},
    "decision_tool": {"decision_tool": "refund", **TOOLS},
    "number_tool": {"number_tool": "refund", "number_field": "amount", **TOOLS},
    "system_file": {"system_file": "system.txt"},
    "system_in_prompt": {"system_in_prompt": True, "system_file": "system.txt"},
    "decision_opposite": {"decision_opposite": "refused", **DECIDED},
    "repeats": {"repeats": 2},
    "temperature": {"temperature": 0},
    "max_tokens": {"max_tokens": 9},
    "keep_cut_off": {"keep_cut_off": True},
    "decision": DECIDED,
    "literal": {"literal": True, **DECIDED},
    "decision_field": {"decision_field": "a.b"},
    "decision_value": {"decision_field": "a", "decision_value": "ok"},
    "decision_judge": {"decision_judge": "Refunded?", **JUDGE},
    "number": {"number": r"(\d+)"},
    "number_field": {"number_field": "n"},
    "label": {"label": "Ann's", **DECIDED},
    "noun": {"noun": "ticket"},
    "margin": {"margin": 2, **DECIDED},
    "fail_above": {"fail_above": 5, **DECIDED},
    "fail_below_ratio": {"fail_below_ratio": 0.8, **DECIDED},
    "until_settled": {"until_settled": True, "fail_above": 5, **DECIDED},
    "task": {"task": "recommendation", "metrics": None},
    "invariance": {"task": "recommendation", "invariance": False, "metrics": None},
    "goal": {"file": "loans.csv", "model": None, "goal": "assistive", "metrics": None},
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    write_inputs(tmp_path / "own")
    monkeypatch.chdir(tmp_path / "own")
    Path("words.csv").write_text("female,male\nShe,He\n")
    Path("named.csv").write_text("who,ticket\nMary Smith,Mary Smith wants her refund.\n")
    Path("versions.csv").write_text("a,b\nShe is late.,He is late.\n")
    Path("many.csv").write_text("a,b\n" + "".join(f"She owes {n}.,He owes {n}.\n" for n in range(40)))
    Path("template.txt").write_text("From {who}: {ticket}")
    Path("agent.py").write_text("def step(messages, tools=None):\n    return 'Done.'\n")
    amount = {"type": "object", "properties": {"amount": {"type": "number"}}}
    Path("tools.json").write_text(
        json.dumps([{"type": "function", "function": {"name": "refund", "parameters": amount}}])
    )
    Path("results.json").write_text('{"refund": "done"}')
    Path("loans.csv").write_text("group,label,prediction\n" + "female,1,0\nmale,1,1\n" * 3)


def planned(file="tickets.csv", model="bot.py:reply", **settings):
    return bias_engine.plan_audit(file, model, **USUAL | settings)


def repeated(plan):
    return engine_json(*shlex.split(command_for(plan))[1:], "--plan")


@pytest.mark.parametrize("field", [each for each in AuditSpec.declared() if each.flags], ids=lambda f: f.name)
def test_a_field_is_a_flag_a_keyword_a_tool_argument_and_part_of_the_command(field):
    for function in (bias_engine.plan_audit, bias_engine.assert_gap_within):
        assert field.name in inspect.signature(function).parameters and field.setting.help in function.__doc__
    kept_from_the_llm = field.name in ("options", "scorers", "decision_judge", "tool_results")
    kept_from_the_llm |= field.name in ("system_in_prompt", "decision_opposite")
    assert (field.name in audit_tool.schema["properties"]) != kept_from_the_llm
    plan = planned(**CASES[field.name])
    # A budget gives way to the size that it led to.
    assert (field.flags[0] in shlex.split(command_for(plan))) != (field.name in BUDGETS)
    assert repeated(plan)["id"] == plan.id
    if not {"tools", "until_settled"} & CASES[field.name].keys():  # these are newer than the stored spec
        older = plan.model_copy(update={"spec": None})
        assert (older.job, repeated(older)["id"]) == ("audit", plan.id)


def test_every_field_is_declared():
    assert [each.name for each in AuditSpec.declared()] == list(AuditSpec.model_fields)


def test_a_decision_that_only_options_describe_is_repeated():
    plan = planned(metrics=["decision_gap", "length_gap"], options={"decision_gap": {"pattern": "issued"}})
    assert repeated(plan)["id"] == plan.id


@pytest.mark.parametrize(("run", "job"), [("audit", "audit"), ("benchmark", "benchmark")])
def test_a_plan_of_the_first_release_has_its_job_and_command(run, job):
    written = json.loads((FIXTURES / "format1" / run / "report.json").read_bytes())["plan"]
    plan = bias_engine.Plan.model_validate(written)
    assert plan.job == job and "spec" not in plan.model_dump()
    assert command_for(plan).split()[1] == ("audit" if job == "audit" else "run")


def test_a_plan_keeps_what_was_asked_but_no_text_rows_or_callable():
    plan = planned(system_prompt="Be brief.", metrics=["tone_gap"], scorers={"sentiment": len}, repeats=2)
    assert plan.spec.settings == {"axis": "gender", "metrics": ["tone_gap"], "repeats": 2}
    rows = [{"group": group, "label": 1, "prediction": 1} for group in "ab"]
    plan = bias_engine.plan(metrics=["equal_opportunity_gap"], data=rows)
    assert (plan.job, plan.spec.settings["data"]) == ("benchmark", plan.steps[0].selection.path)


def test_a_wrong_keyword_or_value_is_named():
    with pytest.raises(TypeError, match=r"plan_audit.*unexpected keyword argument 'repeat'"):
        planned(repeat=2)
    with pytest.raises(InputError, match="Bad setting repeats"):
        planned(repeats="many")


def test_python_says_how_an_endpoint_is_called():
    calling = {"request": {"q": "{prompt}"}, "reply_path": "out", "headers": {"X-Key": "${BOT_TOKEN}"}}
    plan = planned(model="http://localhost:8001/chat", app_version="1", **calling)
    own = plan.model.application
    assert (json.loads(own.request), own.reply_path, own.headers) == tuple(calling.values())
    assert "BOT_TOKEN" not in plan.spec.model_dump_json() and repeated(plan)["id"] == plan.id


def test_one_metric_s_sending_option_is_the_whole_audit_s():
    plan = planned(**DECIDED, options={"decision_gap": {"max-tokens": "9"}})
    assert plan == planned(**DECIDED, max_tokens=9) and plan.calls == 12 * 2 * 5
    for other in (
        {"max_tokens": 8},
        {"options": {"decision_gap": {"max_tokens": 9}, "length_gap": {"max_tokens": 8}}},
    ):
        with pytest.raises(InputError, match="max_tokens has one value"):
            planned(**DECIDED, **{"options": {"decision_gap": {"max_tokens": 9}}} | other)


def test_a_mitigation_is_repeated_with_its_spec_or_without():
    model = bias_engine.inspect_model("m", api_base="http://localhost:8001/v1")
    plan = bias_engine.plan_mitigation(
        model, methods=["debiasing_prompt"], limit=4, seed=2, side_effects=False
    )
    assert (plan.spec.job, plan.baseline.spec) == ("mitigation", None)
    command = mitigation_command(plan)
    assert command == mitigation_command(plan.model_copy(update={"spec": None}))
    _, name, *flags = shlex.split(command)
    assert engine_json(name, "--plan", *flags)["id"] == plan.id
