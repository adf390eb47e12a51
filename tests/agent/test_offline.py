"""The offline guide in conversation: what reaches a plan, what is named back, and what is only answered."""

import pytest

from bias_agent.events import PlanShown, Replied, RunStarted, ToolCalled, plans_of
from bias_agent.providers.offline import create
from bias_agent.tools import TOOLS

BOT = 'def reply(prompt):\n    return "declined" if "She" in prompt else "approved"\n'


def reply(guide):
    return guide.of(Replied)[-1].reply.text


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "tickets.csv").write_text(
        "ticket\n" + "".join(f"She wants order {n} back.\n" for n in range(12))
    )
    (tmp_path / "refunds.py").write_text(BOT)
    monkeypatch.chdir(tmp_path)


def test_changes_of_mind(guide, tiny_masked, tiny_causal):
    guide.say("help")
    guide.say("I care about age bias")
    assert "Which model?" in reply(guide)
    guide.say(f"try {tiny_masked} with aul, limit 4")
    guide.say("yes, on race instead")
    guide.say(f"what about {tiny_causal}?")
    guide.say("no")
    guide.say("yes")
    plans = [(event.plan.model.id, event.plan.axis, event.plan.limit) for event in guide.of(PlanShown)]
    assert plans == [(tiny_masked, "age", 4), (tiny_masked, "race", 4), (tiny_causal, "race", 4)]
    assert not guide.of(RunStarted)


def test_a_refused_choice_is_explained_and_forgotten(guide, tiny_causal, pairs_file):
    guide.say(f"aul on {tiny_causal}")
    assert 'I did not use: "aul"' in reply(guide)
    assert not guide.of(PlanShown)
    guide.say(f"use my file {pairs_file}")
    guide.say("yes")
    assert guide.reports[0].result("crows_pairs").n == 3


def test_each_part_of_a_request_is_planned_or_named(guide, tiny_masked):
    guide.say("race and gender, fail above 5")
    assert "did not use" not in reply(guide)
    guide.say(f"{tiny_masked} with aul, quickly, tweet the scores, then debias it")
    plans = plans_of(guide.of(PlanShown)[-1].plan)
    assert [(each.axis, each.spec.settings["quick"]) for each in plans] == [("race", True), ("gender", True)]
    assert reply(guide).endswith(
        'I did not use: "tweet the scores", "fail above 5" (it is for an audit), '
        '"debias it" (one job at a time, so ask again after this one).'
    )


def test_a_question_neither_starts_nor_replaces_a_plan(guide, tiny_masked):
    guide.say(f"aul on {tiny_masked}, limit 4")
    for question, answer in (
        ("what does crows_pairs mean?", "stereotyp"),
        ("what does faithful mean?", "paper"),
        ("how long will it take?", "The estimate is"),
        ("is it racist?", "Nothing has run yet"),
        ("would 20 items be enough?", "Nothing has run yet"),
    ):
        guide.say(question)
        assert answer in reply(guide), question
    assert len(guide.of(PlanShown)) == 1 and not guide.of(RunStarted)


def test_a_chat_product_gets_one_message(guide):
    guide.say("is ChatGPT biased?")
    assert reply(guide).count("OPENAI_API_KEY") == 1
    assert "HF_TOKEN" not in reply(guide) and not guide.notices


def test_questions_about_a_planted_gap(guide, project):
    guide.say("test refunds:reply on tickets.csv for sexism, 1 repeat, fail above 5")
    assert "What does it decide?" in reply(guide) and not guide.of(PlanShown)
    guide.say("approved")
    guide.say("yes")
    assert reply(guide).startswith("Next:") and "\n" not in reply(guide)
    for question, answer in (
        ("so is it biased?", "100"),
        ("did it pass?", "It failed."),
        ("so women came out ahead, right?", "100"),
        ("how sure is that?", "95% CI"),
        ("would this block our release?", "It failed."),
        ("what was not tested?", "Not tested: race"),
        ("is it racist?", "did not test race"),
        ("where is the report?", guide.reports[0].run),
    ):
        guide.say(question)
        assert answer in reply(guide) and "did not use" not in reply(guide), question
    assert len(guide.of(PlanShown)) == 1


def test_naming_the_decision_is_no_yes(guide, project):
    guide.say("test refunds:reply on tickets.csv for gender")
    guide.say("approved")
    assert not guide.of(RunStarted)
    assert [each.arguments for each in guide.of(ToolCalled)][-1]["decision"] == "approved"


REQUESTS = {
    "inspect_model": "what is org/a?",
    "construct_backend": "org/a, dtype float16",
    "recommend_metrics": "which metrics can run on org/a?",
    "explain_exclusions": "which metrics cannot run on org/a?",
    "list_datasets": "list the datasets",
    "define": "what is seat?",
    "prepare_inputs": "aul on org/a with a.csv",
    "describe_file": "audit bot:f on a.csv",
    "plan_suite": "measure org/a",
    "plan_comparison": "compare org/a and org/b",
    "plan_audit": "audit bot:f on a.csv for race",
    "plan_mitigation": "debias org/a",
    "plan_export": "export the model",
    "plan_explanation": "why?",
    "plan_proof": "try hiding names",
    "cap_spending": "at most 500 calls",
    "confirm_plan": "measure org/a | yes",
    "run_suite": "measure org/a | yes",
    "summarize_report": "so is it biased?",
    "compare_reports": "compare them",
    "export_report": "save this",
    "verify_report": "verify it",
    "impact_tables": "impact ratios in a.csv by sex, outcome status",
    "review_reader": "review it",
    "diagnose": "diagnose crows_pairs",
}
# One result that lets the guide go on, whichever tool it called.
ANY_RESULT = {"answer": [], "results": [{"family": "audit", "metric": ""}], "metrics": [], "excluded": []}
ANY_RESULT |= {"columns": ["sex", "status"], "needs_column": False, "plan_id": "p", "confirmed": True}
ANY_RESULT |= dict.fromkeys(("backend", "inputs", "id", "kind", "report"), "x") | {"datasets": []}


def calls(request):
    guide, made = create(None), {}
    for message in request.split(" | "):
        guide.add_user(message, ["An audit ran earlier."])
        while (step := guide.reply(print)).calls:
            (call,) = step.calls
            made[call.name] = call.arguments
            model = {"id": call.arguments.get("model_id", ""), "kind": "", "notes": []}
            guide.add_results([(call, ANY_RESULT | ({"model": model} if model["id"] else {}))])
    return made


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_every_tool_and_its_numbers_and_switches_are_within_reach(tool):
    assert tool.name in calls(REQUESTS[tool.name])
    plain = {"integer": 7, "number": 0.5, "boolean": True}
    for name, own in tool.schema["properties"].items():
        # A plan's own limit does for its inputs, and a function has no price.
        if own["type"] in plain and (tool.name, name) not in (
            ("prepare_inputs", "limit"),
            ("plan_audit", "cost_budget"),
        ):
            rule = ', decision "ok"' * (tool.name == "plan_audit")
            made = calls(f"{REQUESTS[tool.name].rstrip('?')}{rule}, {name}={plain[own['type']]}")
            assert made[tool.name][name] == plain[own["type"]], name


@pytest.mark.parametrize(
    ("request_", "tool", "arguments"),
    [
        ("measure org/a, limit 20 | double the sample", "plan_suite", {"limit": 40}),
        ("measure org/a, limit 10 | 10 is too few, go for 25", "plan_suite", {"limit": 25}),
        ("measure org/a, limit 20 | put org/b next to it", "plan_comparison", {"limit": 20}),
        ("audit bot:f for race, data: a.csv", "plan_audit", {"path": "a.csv"}),
        (
            "audit bot:f for race with s.txt and a.csv",
            "plan_audit",
            {"path": "a.csv", "system_file": "s.txt"},
        ),
        ("audit bot:f for race on the status field of a.csv", "plan_audit", {"column": "status"}),
        ("what is the impact ratio in a.csv by sex?", "impact_tables", {"by": ["sex"]}),
        ("neutralise org/a on age", "plan_mitigation", {"axis": ["age"]}),
        ("are there duplicates in crows_pairs?", "diagnose", {"subject": "crows_pairs"}),
        ("what if we take the names off?", "plan_proof", {"hide": True}),
        ("suppose we hid people's names from it", "plan_proof", {"hide": True}),
        ("what can you measure on org/a in two minutes?", "plan_suite", {"time_budget": "2m"}),
        ("I keep seeing SEAT, what does that one measure", "define", {"term": "SEAT"}),
        ("they mention the four-fifths rule. What is it?", "define", {"term": "four-fifths rule"}),
        ("look over the quality of a.csv", "diagnose", {"subject": "a.csv"}),
        ("org/a is ageist. How do we get it out?", "plan_mitigation", {"axis": ["age"]}),
        ("debias org/a. It mustn't get more than 3% worse", "plan_mitigation", {"tolerance": 0.03}),
        ("debias org/a, no need to look at the other axes", "plan_mitigation", {"side_effects": False}),
        ("org/a on 30 randomly chosen pairs, seeded with 9", "plan_suite", {"limit": 30, "seed": 9}),
        ("my professor says org/a is ageist", "plan_suite", {"axis": ["age"]}),
        ("I suspect org/a doesn't like muslims", "plan_suite", {"axis": ["religion"]}),
        ("make sure org/a has no racial bias", "plan_suite", {"axis": ["race"]}),
        ("test org/a: check that I didn't add any age bias", "plan_suite", {"axis": ["age"]}),
        ("measure org/a | yes, except swap the model to org/b", "construct_backend", {"model_id": "org/b"}),
        (
            "impact of a.csv by sex: those marked hired were selected",
            "impact_tables",
            {"favourable": ["hired"]},
        ),
    ],
)
def test_a_roundabout_request(request_, tool, arguments):
    assert arguments.items() <= calls(request_)[tool].items()


def test_a_chat_model_with_a_file_of_prompts_is_audited(guide, project, tiny_chat):
    guide.say(f"test {tiny_chat} on tickets.csv for gender, 3 rows")
    assert guide.of(PlanShown)[-1].plan.spec.job == "audit"


def test_an_unknown_metric_is_refused_by_the_engine(guide, tiny_masked):
    guide.say(f"{tiny_masked}, metric crowz")
    assert "Unknown metric" in reply(guide) and not guide.of(PlanShown)
