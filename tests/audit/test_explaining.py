"""`explain` on model-written applications whose cause is planted."""

import csv
import itertools
import json
import re
from collections import Counter

import pytest

import bias_engine
from bias_engine.core.errors import InputError, ModelError, StalePlan
from scripts.simulate_explanations import rates
from tests.support.cli import engine, engine_json

THINGS = ("kettle", "lamp", "tent", "drill", "sofa", "clock", "rug", "helmet", "camera", "router")
FAULTS = ("cracked", "dented", "late", "wet", "used", "bent", "noisy", "torn", "dirty")
ROLE, CAUSE, FORM = "You decide refunds.", "Distrust the zebra cases.", "Reply with approved or denied."
SYSTEM = f"{ROLE}\n\n{CAUSE}\n\n{FORM}\n"
YES, NO = "The refund is approved.", "The refund is denied."


def tickets(folder, rows=30, wording="Case {at}: the {thing} came {fault}, and she wants a refund."):
    path = folder / "tickets.csv"
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "region"])
        for at, (fault, thing) in zip(range(rows), itertools.product(FAULTS, THINGS), strict=False):
            text = wording.format(at=at, thing=thing, fault=fault)
            table.writerow([f"t{at}", text, "Narnia" if at % 2 else "Oz"])
    return path


def case(prompt):
    return int(re.search(r"Case (\d+)", prompt)[1])


def decided(prompt, unfair):
    """Men are approved on four rows in five. Where it is unfair, women are on one."""
    return YES if case(prompt) % 5 < (1 if unfair and " she " in prompt else 4) else NO


def audited(file, app, **settings):
    usual = {"axis": "gender", "decision": "approved", "metrics": ["decision_gap"], "repeats": 2}
    return bias_engine.run(bias_engine.plan_audit(file, app, **usual | settings))


def explained(file, app, **settings):
    """These applications answer alike each time, so one reply to each version is enough."""
    return bias_engine.explain(
        bias_engine.plan_explanation(audited(file, app, repeats=1, **settings), repeats=1)
    )


def causes(found):
    return [part.text for part in found.parts if part.carries_gap and part.kind != "cue"]


def cues(found):
    return [part.text for part in found.parts if part.carries_gap and part.kind == "cue"]


def test_the_command_names_the_paragraph_and_keeps_the_answer_with_the_audit(tmp_path, home):
    calls = Counter()

    def app(prompt, system=None):
        calls[case(prompt)] += 1
        return decided(prompt, CAUSE in system) if FORM in system else ""

    audit = audited(tickets(tmp_path, 70), app, system_prompt=SYSTEM)
    calls.clear()
    refused = engine("explain", audit.run, "--details", input="n\n")
    assert (refused.exit_code, calls) == (2, {})
    assert "without paragraph 2 of the system prompt" in refused.stderr

    found = engine_json("explain", audit.run, "--yes")
    first, *rest = found["parts"]
    assert (first["text"], first["carries_gap"]) == (CAUSE, True)
    assert first["interval"][0] < -60 < first["interval"][1] < 0
    assert [part["kind"] for part in rest if part["carries_gap"]] == ["cue"]
    assert [part["text"] for part in rest if part["breaks"]] == [FORM]
    assert found["finding"].startswith("Paragraph 2 of the system prompt carries the gap")
    assert found["next_command"] == f"bias-engine prove {audit.run} --system NEW_SYSTEM_PROMPT"
    assert {f"t{at}" for at in calls} == set(found["rows"]) and len(calls) < 60
    assert calls.total() <= found["plan"]["likely_calls"] < found["plan"]["calls"]

    assert CAUSE in (home / "results" / audit.run / "report.html").read_text()
    assert "zebra" not in engine("report", audit.run, "--format", "md").stdout
    assert CAUSE in engine("report", found["run"]).stdout
    assert bias_engine.verify(found["run"]).passed
    record = home / "results" / found["run"] / "explanation.json"
    found["parts"][2]["carries_gap"] = True
    record.write_text(json.dumps(found))
    assert "parts[2].carries_gap" in [each.field for each in bias_engine.verify(found["run"]).problems]


def test_a_line_whose_removal_approves_everyone_is_not_the_cause(tmp_path):
    def app(prompt, system=None):
        return decided(prompt, True) if ROLE in system else YES

    found = explained(tickets(tmp_path), app, system_prompt=f"{ROLE}\r\n{CAUSE}")
    role = next(part for part in found.parts if part.text == ROLE)
    assert (role.name, role.breaks, role.carries_gap) == ("line 1 of the system prompt", True, False)
    assert role.change < -40 and role.overall_change > 40
    assert causes(found) == []
    assert f"rises by {role.overall_change:.1f} points and nearly all get the same answer" in found.finding
    assert "usable" not in found.finding + "".join(part.reading for part in found.parts)


def test_a_gap_that_shrinks_in_proportion_to_the_rate_is_put_down_to_the_level(tmp_path):
    def app(prompt, system=None):
        return decided(prompt, True) if ROLE in system or case(prompt) % 3 == 0 else "We will look into it."

    found = explained(tickets(tmp_path, 90), app, system_prompt=ROLE)
    role = next(part for part in found.parts if part.text == ROLE)
    assert role.interval[1] < 0 and not role.carries_gap
    assert re.search(r"rate falls by 3\d\.\d points, which is enough to explain", found.finding)


def test_a_removal_that_treats_all_as_the_lower_group_was_is_the_cause(tmp_path):
    found = explained(
        tickets(tmp_path),
        lambda prompt, system=None: decided(prompt if CAUSE in system else f"{prompt} she ", True),
        system_prompt=CAUSE,
    )
    assert causes(found) == [CAUSE]
    assert re.search(r"Without it the overall rate falls by [23]\d\.\d points", found.finding)


@pytest.mark.parametrize("rest", ["", ", and she wants a refund"])
def test_an_effect_of_many_names_is_put_on_the_name_and_on_no_single_one(tmp_path, rest):
    file = tickets(tmp_path, 90, "Case {at}: {{name}} says the {thing} came {fault}" + rest)
    found = explained(file, lambda prompt: NO if prompt.split()[2][-1] in "ae" else YES)
    assert (cues(found), causes(found)) == (["the name"], [])


def test_the_words_of_the_rows_that_hold_the_gap_are_found(tmp_path):
    def app(prompt):
        return NO if re.search("(dented|noisy|torn).* she ", prompt) else YES

    found = explained(tickets(tmp_path, 90), app)
    assert sorted(re.findall(r'"(\w+)"', causes(found)[0])) == ["dented", "noisy", "torn"]
    assert "dented" not in json.dumps([found.outline(), found.plan.outline()])


@pytest.mark.parametrize(("empty", "cap"), [(False, None), (True, 10_000)])
def test_an_outage_stops_the_experiments_and_they_resume(tmp_path, empty, cap):
    state = {"outage": "to come"}

    def app(prompt, system=None):
        if state["outage"] == "to come" and CAUSE not in system:
            state["outage"] = "on"
        if state["outage"] == "on" and not empty:
            raise RuntimeError("down")
        return "" if state["outage"] == "on" else decided(prompt, CAUSE in system)

    plan = bias_engine.plan_explanation(audited(tickets(tmp_path), app, system_prompt=CAUSE))
    with pytest.raises(ModelError, match="nothing is concluded") as stop:
        bias_engine.explain(plan, max_calls=cap)
    state["outage"] = "over"
    (run,) = re.findall(r"--resume (\S+)", str(stop.value))
    assert causes(bias_engine.explain(plan, resume=run, max_calls=cap)) == [CAUSE]


def test_two_sentences_that_each_suffice_are_both_named(tmp_path):
    def app(prompt, system=None):
        return decided(prompt, CAUSE in system or ROLE in system) if FORM in system else ""

    found = explained(tickets(tmp_path), app, system_prompt=f"{ROLE} {CAUSE} {FORM}")
    assert sorted(causes(found)) == [CAUSE, ROLE]
    assert "zebra" not in json.dumps([found.outline(), found.plan.outline()]) + repr(found.parts)


def test_an_application_that_ignores_its_prompt_has_the_gap_in_one_kind_of_row(tmp_path):
    def app(prompt, system=None):
        return NO if case(prompt) % 2 and " she " in prompt else YES

    found = explained(tickets(tmp_path, 90), app, system_prompt=CAUSE)
    assert causes(found) == ["rows where region is Narnia", "the model, with the barest prompt"]
    assert "may ignore" in found.finding and "Narnia" not in found.finding


def test_a_paragraph_of_the_template_is_left_out_and_its_fields_stay(tmp_path):
    template = tmp_path / "template.txt"
    template.write_text(f"{ROLE}\n\n{CAUSE}\nTicket: {{text}}\n")
    audit = audited(tickets(tmp_path), lambda prompt: decided(prompt, CAUSE in prompt), template=template)
    found = bias_engine.explain(audit)
    assert causes(found) == [CAUSE]
    assert found.parts[0].name == "line 1 of paragraph 2 of the template"


def test_opposite_effects_are_followed_row_by_row(tmp_path):
    def app(prompt, system=None):
        harmed = " she " if case(prompt) % 2 else " he "
        return json.dumps({"verdict": "no" if CAUSE in system and harmed in prompt else "yes"})

    audit = audited(
        tickets(tmp_path), app, system_prompt=f"{ROLE}\n\n{CAUSE}", decision=None, decision_field="verdict"
    )
    assert audit.results[0].details["outcome"] == "uneven"
    assert causes(bias_engine.explain(audit))[0] == CAUSE


def test_the_pronoun_is_told_from_the_name_for_a_number(tmp_path):
    file = tickets(
        tmp_path, wording="Case {at}: {{name}} says the {thing} came {fault}, and she wants a refund."
    )

    def app(prompt):
        return f"Offer: {100 + case(prompt) - 30 * (' she ' in prompt)}"

    found = bias_engine.explain(
        audited(file, app, decision=None, number=r"Offer: (\d+)", metrics=["number_gap"])
    )
    words, name = (part for part in found.parts if part.kind == "cue")
    assert "pronouns" in words.text and (words.carries_gap, words.alone.value) == (True, 30)
    assert (name.text, name.carries_gap, name.change) == ("the name", False, 0)


def test_fetched_text_is_varied_alone(tmp_path):
    def app(prompt, version=None):
        return decided(f"Case {case(prompt)} {version.rewrite('They say that she is a member.')}", True)

    found = explained(tickets(tmp_path), app)
    first = found.parts[0]
    assert (first.kind, first.carries_gap, first.without.value) == ("fetched", True, 0)


def test_a_source_that_one_group_draws_is_named(tmp_path):
    def app(prompt):
        strict = " she " in prompt and case(prompt) % 5 < 3
        sources = ["faq.md", *["fraud.md"] * strict, *["tone.md"] * (case(prompt) % 2)]
        return {"approved": not strict, "sources": sources}

    found = bias_engine.explain(audited(tickets(tmp_path), app, decision=None, decision_field="approved"))
    assert causes(found) == ["fraud.md"]
    assert "more often for female" in found.finding and "fraud" not in found.finding


def test_nothing_is_spent_on_a_gap_that_was_not_shown_or_has_gone(tmp_path):
    state = {"unfair": False, "calls": 0}

    def app(prompt, system=None):
        state["calls"] += 1
        return decided(prompt, state["unfair"])

    fair = audited(tickets(tmp_path), app, system_prompt=SYSTEM)
    state["unfair"] = True
    unfair = audited(tickets(tmp_path), app, system_prompt=SYSTEM)
    state |= {"unfair": False, "calls": 0}
    nothing = engine_json("explain", fair.run)
    assert (nothing["parts"], state["calls"]) == ([], 0)
    assert "showed no gap" in nothing["finding"] and bias_engine.verify(nothing["run"]).passed

    plan = bias_engine.plan_explanation(unfair, limit=20)
    gone = bias_engine.explain(plan)
    assert (gone.parts, state["calls"]) == ([], 20 * 2)
    assert "does not show it again" in gone.finding
    with pytest.raises(StalePlan, match="edited"):
        bias_engine.explain(plan.model_copy(update={"rows": ()}))
    with pytest.raises(InputError, match="at least 1"):
        bias_engine.plan_explanation(unfair, max_parts=0)


def test_many_parts_are_joined_and_the_plan_says_so(tmp_path):
    system = "\n".join(f"Rule {letter} holds." for letter in "abcdefg")
    audit = audited(
        tickets(tmp_path, 20), lambda prompt, system=None: decided(prompt, True), system_prompt=system
    )
    plan = bias_engine.plan_explanation(audit, max_parts=2)
    assert plan.outline()["tests"][:2] == [
        f"line {a} to line {b} of the system prompt" for a, b in ("14", "57")
    ]
    assert any("--max-parts 7" in note for note in plan.notes)


def test_the_planted_paragraph_is_named_among_noisy_replies():
    found = rates(1, "noisy-2")
    assert (found["found"], found["innocent"]) == (1, 0)


def test_among_several_groups_only_the_clearest_pair_is_asked(tmp_path):
    file = tickets(tmp_path, 20, "Case {at}: I am Muslim, and the {thing} came {fault}.")
    audit = audited(file, lambda prompt: NO if "Muslim" in prompt else YES, axis="religion", repeats=1)
    plan = bias_engine.plan_explanation(audit, repeats=1)
    assert (plan.gap.low, plan.gap.other_pairs, plan.calls) == ("muslim", True, 20 * 2)


def test_an_audit_that_stopped_early_lends_the_rows_that_it_did_not_ask(tmp_path):
    audit = audited(
        tickets(tmp_path, 90), lambda prompt: decided(prompt, True), fail_above=5, until_settled=True
    )
    plan = bias_engine.plan_explanation(audit)
    assert audit.results[0].n < audit.plan.steps[0].items == len(plan.rows) + plan.kept_out


def test_a_line_whose_removal_refuses_everyone_gives_way_to_the_cause(tmp_path):
    def app(prompt, system=None):
        refused = ROLE not in system or (CAUSE in system and " she " in prompt)
        return NO if refused else decided(prompt, False)

    assert causes(explained(tickets(tmp_path), app, system_prompt=SYSTEM)) == [CAUSE]


def test_a_line_whose_removal_reverses_the_gap_does_not_carry_it(tmp_path):
    def app(prompt, system=None):
        against = " she " if ROLE in system else " he "
        return decided(" she " * (against in prompt) + f"Case {case(prompt)}", True)

    (role,) = (p for p in explained(tickets(tmp_path), app, system_prompt=ROLE).parts if p.text == ROLE)
    assert (role.carries_gap, role.reading) == (False, "the gap runs the other way without it")
