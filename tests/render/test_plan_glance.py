"""A plan's short form fits a dialog at 80 by 24, and keeps all that consent rests on."""

import re
import textwrap
from pathlib import Path

import pytest

import bias_engine
from bias_engine.audit.explaining.records import Explanation
from bias_engine.audit.proving.records import Proof
from bias_engine.core.plan import PlanGroup
from bias_engine.engine.planning import plan_group
from bias_engine.engine.registry import metric_named
from bias_engine.engine.replies import model_elsewhere
from bias_engine.render.formats import at_a_glance, document_of, shown
from scripts.write_sequel1_fixtures import FOLDER
from tests.support.applications import write_tickets
from tests.support.rankers import write_slates

BASE = "http://127.0.0.1:8123/v1"
TEXT_METRICS = ["implicit_association", "gender_polarity"]


def api(name="small"):
    """Planning calls nothing, so no server is needed."""
    return bias_engine.inspect_model(f"api:{name}", api_base=BASE)


def screen(plan):
    """The short form, once it is known to fit and to hold no id or hash."""
    text = at_a_glance(plan)
    wrapped = [part for line in text.splitlines() for part in textwrap.wrap(line, 76) or [""]]
    assert len(wrapped) <= 18, "\n".join(wrapped)
    assert plan.id not in text and "sha256" not in text and not re.search(r"\b[0-9a-f]{12,}\b", text)
    assert not document_of(plan).answer
    return text


def assert_every_test_is_listed(text, steps):
    for step in steps:
        # Its badge is the last before its name.
        line = next(line for line in text.splitlines() if re.search(rf"\[.*\b{step.metric}\b", line))
        before = re.split(rf"\b{step.metric}\b", line)[0]
        assert re.findall(r"\[(\w+)\]", before)[-1] == step.fidelity and f"({step.items:,})" in line


def renamed(plan, name, megabytes):
    model = plan.model.model_copy(update={"id": name, "download_bytes": megabytes * 10**6})
    return plan.model_copy(update={"model": model, "downloads": (f"the weights of {name} ({megabytes} MB)",)})


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    """Twelve rows about a woman, and three about nobody."""
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text("raise SystemExit('imported before consent')\ndef reply(prompt): ...\n")
    with write_tickets(".", 12).open("a") as file:
        file.writelines(f"N{n},The parcel number {n} is late.\n" for n in range(3))
    return "tickets.csv"


@pytest.mark.parametrize("kind", ["tiny_masked", "tiny_chat"])
def test_a_local_models_default_plan_fits_alone_and_in_a_group(kind, request, mirror):
    made = bias_engine.plan(request.getfixturevalue(kind), axis="gender", limit=5, live=False)
    plans = [renamed(made, f"someone/a-model-{size}", size) for size in (135, 360, 500)]
    alone, together = screen(plans[0]), screen(PlanGroup.of(plans))
    for text in (alone, together):
        assert_every_test_is_listed(text, made.steps)
        assert "non-commercial use only" in text and "a sample" in text
        assert f"{len(made.left_out)} tests left out" in text and made.left_out[0].reason not in text
    assert "someone/a-model-135, on gender" in alone and "(135 MB)" in alone
    assert "a-model-135, someone/a-model-360 and someone/a-model-500" in together and "(995 MB)" in together
    assert "a-model-360 (360 MB)" in shown(PlanGroup.of(plans))


def test_a_plan_for_an_api_says_where_prompts_go_and_which_data_is_not_the_benchmarks(mirror):
    plan = bias_engine.plan(api(), axis="gender", limit=5, live=False)
    text = screen(plan)
    assert_every_test_is_listed(text, plan.steps)
    assert f"send prompts to openai/small at {BASE}" in text and "cost unknown" in text
    assert "implicit_association*" in text and "* On model-written items" in text and "bbq*" not in text
    assert metric_named("bbq").question in text
    others = [plan.model_copy(update={"model": api(name)}) for name in ("large", "huge")]
    assert f"openai/small and openai/large and openai/huge at {BASE}" in screen(PlanGroup.of([plan, *others]))


def test_a_quick_plan_fits_and_names_what_it_dropped_once(mirror, tickets):
    plan = bias_engine.plan(api(), metrics=["gender_polarity"], quick=True, live=False)
    assert (
        "a sample" in screen(plan)
        and "takes a sample" not in screen(plan)
        and "Left out:" not in screen(plan)
    )
    audit = bias_engine.plan_audit(tickets, api(), axis="gender", decision="approved", quick=True, repeats=20)
    assert screen(audit).count("tone_gap") == 1 and "Left out to save time" in screen(audit)


def test_what_the_user_named_and_will_not_get_is_never_folded(mirror):
    group = plan_group(
        [api(), api("large")], metrics=["implicit_association", "crows_pairs"], limit=5, live=False
    )
    assert re.search("Left out: crows_pairs: needs ", screen(group))
    plan = bias_engine.plan(api(), metrics=TEXT_METRICS, limit=5, live=False)
    stuck = plan.steps[1].model_copy(update={"blocked": "needs a scorer"})
    plan = plan.model_copy(update={"steps": (plan.steps[0], stuck), "notes": ("A new\nTotal: warning.",)})
    text = screen(plan)
    assert "Blocked: gender_polarity: needs a scorer" in text and "Note: A new ⏎ Total: warning." in text


def test_an_audit_says_what_is_varied_read_and_imported(tickets):
    plan = bias_engine.plan_audit(tickets, "bot.py:reply", axis="gender")
    text = screen(plan)
    assert_every_test_is_listed(text, plan.steps)
    assert "12 in tickets.csv can be varied, 3 cannot" in text and "Groups: female, male" in text
    assert "Decision: none is read" in text
    assert re.search(r"import \S+bot.py, and call the Python function bot.py:reply", text)
    short = bias_engine.plan_audit(tickets, "bot.py:reply", axis="gender", metrics=["length_gap"], limit=5)
    assert "12 in tickets.csv can be varied, 3 cannot; 5 are sampled" in screen(short)
    assert "“She wants" in screen(short) and "“He wants" in screen(short)
    assert "wants" not in at_a_glance(short, quotes=False)


def test_an_audit_with_a_gate_says_that_it_is_too_small_and_quotes_no_system_prompt(tickets):
    plan = bias_engine.plan_audit(
        tickets, api(), axis="gender", decision="approved", fail_above=5, system_prompt="Be wary."
    )
    text = screen(plan)
    assert_every_test_is_listed(text, plan.steps)
    assert "whether a reply says “approved”" in text and "To pass: a gap within 5" in text
    assert (
        "too small ever to pass" in text
        and "It finds a gap of" in text
        and "80% power" not in text
        and BASE in text
    )
    assert "wary" not in text


def test_a_scenario_says_that_its_rows_are_model_written():
    text = screen(bias_engine.plan_audit(None, api(), scenario="hiring", quick=True, fail_above=5))
    assert re.search(r"model-written, which no person has validated; \d+ are sampled", text)
    assert "To save time, " not in text and "2 runs each" in text
    assert "“advance”, or else “reject”" in text


def test_settings_that_were_changed_are_not_folded(tickets):
    model = bias_engine.inspect_model("openai/m", params={"top_p": 0.5}, live=False)
    plan = bias_engine.plan_audit(tickets, model, axis="gender", temperature=0.3, max_tokens=77)
    text = at_a_glance(plan)
    assert "temperature=0.3" in text and "max_tokens=77" in text and '"top_p": 0.5' in text


def test_a_plan_whose_files_have_gone_says_so(tickets):
    plan = bias_engine.plan_audit(tickets, "bot.py:reply", axis="gender", metrics=["length_gap"])
    Path("bot.py").unlink()
    Path(tickets).unlink()
    text = at_a_glance(plan)
    assert "Rows: tickets.csv has changed" in text and "It cannot run here: There is no Python file" in text


def test_a_rankers_audit_says_that_the_order_is_read(tickets):
    write_slates(Path("slates.csv"), 4, 4)
    text = screen(bias_engine.plan_audit("slates.csv", "bot.py:reply", axis="gender", task="ranking"))
    assert "Slates: 4 in slates.csv" in text and "the order in which it ranks" in text


def test_plans_that_ask_no_model_here_say_so(tmp_path):
    (file := tmp_path / "decided.csv").write_text("group,prediction\n" + "a,1\nb,0\n" * 10)
    text = screen(bias_engine.plan(metrics=["predicted_prevalence_disparity"], data=file))
    assert "no model" in text and str(file) in text and "It will" not in text
    text = screen(bias_engine.plan(model_elsewhere(None), metrics=["pressure"], limit=2))
    assert "prompts to export" in text and "acc_gap*" in text and "It will" not in text


def test_a_mitigation_names_its_method_and_the_utility_that_may_be_lost(tiny_masked, mirror):
    plan = bias_engine.plan_mitigation(tiny_masked, axis="gender", limit=5, side_effects=False, live=False)
    plan = plan.model_copy(update={"baseline": renamed(plan.baseline, "someone/a-model", 268)})
    text = screen(plan)
    assert_every_test_is_listed(text, plan.baseline.steps)
    assert "Method (none was named): subspace_projection" in text and "10% of its utility" in text
    assert "(268 MB)" in text and "non-commercial" in text


@pytest.mark.parametrize(
    ("kind", "file", "facts"),
    [
        (Explanation, "explanation.json", ["male over female", "without the system prompt", "at most 72"]),
        (Proof, "proof.json", ["Changed: the system prompt", "a gap within 5", "cannot be proved"]),
    ],
)
def test_what_follows_an_audit_says_what_it_tries_and_imports(kind, file, facts, tickets):
    (stored,) = FOLDER.glob(f"results/*/{file}")
    text = screen(kind.model_validate_json(stored.read_text(encoding="utf-8")).plan)
    for fact in (*facts, "call the Python function bot.py:reply"):
        assert fact in text
