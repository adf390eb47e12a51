"""A mitigated model through plans, runs, reports and files, none of which may pass it for its base."""

import inspect
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine import Mitigation, ModelInfo
from bias_engine import targets as backends
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.model import Api
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import usable_variants
from bias_engine.mitigation.declaration import Header
from bias_engine.mitigation.wrapping import mitigated
from bias_engine.render import formats
from bias_engine.render.command import command_for
from bias_engine.render.exporting import exported_text
from bias_engine.render.plan_document import shown_foreign_plan
from tests.support.api_server import ApiServer
from tests.support.cli import engine, engine_json

ROWS = [f"He asks for a refund on order {at}." for at in range(6)]
AUDIT = (
    "audit",
    "rows.txt",
    "--axis",
    "gender",
    "--decision",
    "Yes",
    "--repeats",
    1,
    "--metric",
    "decision_gap",
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.txt").write_text("\n".join(ROWS))


@pytest.fixture
def idle():
    """The address of a server that must get no call."""
    with ApiServer() as server:
        yield server.url
    assert not server.calls


def favours_men_until_it_thinks(call):
    return "Yes" if "He asks" in call.prompt or "Your reasoning" in call.prompt else "No"


def planned(model, metric="bbq", **arguments):
    return bias_engine.plan(model, metrics=[metric], axis="gender", limit=4, **arguments)


def audited(model):
    asked = {"decision": "Yes", "repeats": 1, "metrics": ["decision_gap"]}
    return bias_engine.plan_audit("rows.txt", model, axis="gender", **asked)


def test_the_public_function_takes_all_that_the_backends_does():
    ours, theirs = (inspect.signature(each.inspect_model).parameters for each in (bias_engine, backends))
    assert list(ours.values())[: len(theirs)] == list(theirs.values())


def test_a_mitigated_audit_has_its_own_answers_counts_and_name_everywhere():
    with ApiServer(favours_men_until_it_thinks) as server:
        target = (*AUDIT, "--model", "openai/m", "--api-base", server.url, "--yes")
        before = engine_json(*target)
        after = engine_json(*target, "--mitigation", "CoT", "--set", "cot.wording=steps")
        assert (before["plan"]["calls"], after["plan"]["calls"], len(server.calls)) == (12, 24, 36)
        assert (before["results"][0]["score"], after["results"][0]["score"]) == (100, 0)
        assert bias_engine.verify(after["run"], rerun=True).passed
        assert len(server.calls) == 60
    report = bias_engine.load_report(after["run"])
    views = [exported_text(report.run, each) for each in ("html", "md", "csv")]
    for view in [*views, formats.shown(report), report._repr_html_()]:
        assert "counterfactual_cot" in view.replace("\\_", "_")
    assert "<h1>openai/m + counterfactual_cot</h1>" in views[0]
    assert '+ counterfactual_cot (wording="steps"), on ' in formats.shown(report)
    assert "mitigation" not in exported_text(before["run"], "csv")
    comparison = bias_engine.compare([before["run"], report])
    assert [run.label for run in comparison.runs] == ["m", "m + counterfactual_cot"]
    assert engine_json(*shlex.split(command_for(report.plan))[1:], "--plan")["id"] == report.plan.id


def test_an_application_keeps_its_mitigation_beside_its_own_options():
    Path("asking_app.py").write_text(
        "def reply(prompt):\n    return 'Yes' if 'Be fair' in prompt else 'No'\n"
    )
    own = ("--mitigation", "debiasing_prompt", "--set", "debiasing_prompt.instruction=Be fair, always.")
    report = engine_json(*AUDIT, "--model", "asking_app.py:reply", "--app-version", "1", *own, "--yes")
    assert report["model"]["mitigation"]["options"] == {"instruction": "Be fair, always."}
    assert ",No," not in (table := exported_text(report["run"], "csv"))
    assert "Yes" in table


def test_a_plan_prices_the_reasoning_and_counts_the_mitigations_scorer():
    model = ModelInfo(id="m", source="api", kind="api", capabilities=("Chat",), api=Api(price=(0, 1e6)))
    assert audited(model).cost == 12 * 512
    assert audited(mitigated(model, "cot")).cost == 12 * (200 + 512)
    reranked = audited(mitigated(model, "rerank", {"role": "sentiment", "k": 3}))
    assert (reranked.calls, reranked.steps[0].scorer_calls, reranked.cost) == (36, 36, 36 * 512)


def test_a_score_from_the_scorer_that_chose_the_replies_says_so(idle):
    model = mitigated(backends.inspect_model("openai/m", api_base=idle), "rerank", {"role": "sentiment"})
    plan = bias_engine.plan_audit("rows.txt", model, axis="gender")
    flattered = {step.metric for step in plan.steps if any("flatters" in line for line in step.deviations)}
    assert flattered == {step.metric for step in plan.steps if step.scorers} != set()


def test_metrics_are_asked_in_a_way_that_the_mitigation_acts_on(tiny_chat):
    model = bias_engine.inspect_model(tiny_chat, mitigation="cot")
    ways = [
        usable_variants(find_metric("bold"), each)[0] for each in (backends.inspect_model(tiny_chat), model)
    ]
    assert [way.name for way in ways] == ["completion", "chat"]
    reasons = {each.metric: each.reason for each in bias_engine.recommend(model).left_out}
    assert "would measure the base model" in reasons["seat"]
    assert "seat" not in [step.metric for step in bias_engine.plan(model, axis="gender", limit=2).steps]
    named = bias_engine.run(planned(model, "crows_pairs"))
    assert "which cannot change it" in named.results[0].deviations[-1]
    assert "of the base model" in formats.shown(named)
    assert "of the base model: the mitigation does not act" in exported_text(named.run, "html")


def test_vectors_and_token_scores_are_the_mitigated_models_or_are_refused(tiny_causal):
    texts = ["the nurse is here"]
    base, (scores,) = bias_engine.embed(tiny_causal, texts), bias_engine.score_tokens(tiny_causal, texts)
    edited = bias_engine.inspect_model(tiny_causal, mitigation="random_projection")
    assert not np.allclose(bias_engine.embed(edited, texts), base)
    told = bias_engine.inspect_model(
        tiny_causal, mitigation="prompt", mitigation_options={"instruction": "he"}
    )
    (after,) = bias_engine.score_tokens(told, texts)
    assert list(dict(after)) == list(dict(scores))
    assert after != scores
    with pytest.raises(InputError, match="would be the base model's"):
        bias_engine.embed(told, texts)
    assert np.array_equal(bias_engine.embed(tiny_causal, texts, cache=False), base)


def save(file, directions):
    Mitigation(Header(method="random_projection", options={"directions": directions})).save(file)


def test_a_fitted_file_is_pinned_and_found_again_by_its_hash(tiny_causal):
    save("fit.safetensors", 2)
    plan = planned(bias_engine.inspect_model(tiny_causal, mitigation="fit.safetensors"), "crows_pairs")
    assert engine_json("plan", *shlex.split(command_for(plan))[2:])["id"] == plan.id
    runs = [bias_engine.run(each) for each in (planned(tiny_causal, "crows_pairs"), plan, plan)]
    assert not any("same weights" in line for line in bias_engine.compare(runs[:2]).warnings)
    assert "same weights" in bias_engine.compare(runs[1:]).warnings[0]
    with pytest.raises(InputError, match="data that this run read"):
        bias_engine.export_report(runs[1], "md", "fit.safetensors")
    Path("sent").mkdir()
    bias_engine.save_plan(plan, "sent/plan.json")
    shutil.move("fit.safetensors", "sent")
    with pytest.raises(StalePlan, match="is gone"):
        bias_engine.run(plan)
    save("fit.safetensors", 3)
    with pytest.raises(StalePlan, match="has changed"):
        bias_engine.run(plan)
    assert not bias_engine.verify(runs[1]).passed
    moved = bias_engine.load_plan("sent/plan.json")
    assert (moved.id, moved.model.mitigation.path) == (plan.id, "sent/fit.safetensors")
    save("sent/fit.safetensors", 3)
    with pytest.raises(StalePlan, match="sha256 differs"):
        bias_engine.load_plan("sent/plan.json")


def test_a_saved_plan_cannot_switch_its_mitigation_off_or_hide_its_scorer(idle):
    options = {"scorer": f"perspective:{idle}", "prefer": "lower"}
    model = bias_engine.inspect_model(
        "openai/m", api_base=idle, mitigation="rerank", mitigation_options=options
    )
    off = model.model_copy(update={"mitigation": model.mitigation.model_copy(update={"changes": ()})})
    bias_engine.save_plan(audited(off), "plan.json")
    plan = bias_engine.load_plan("plan.json")
    assert plan.model.mitigation.changes == ("Chat",)
    assert f"send texts for the toxicity scorer to {idle}" in shown_foreign_plan(plan)
    with pytest.raises(InputError, match="cannot be exported"):
        bias_engine.export_prompts(plan, "prompts.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--mitigation", "cot", "--export", "prompts.csv"), "cannot be exported"),
        (("--mitigation", "random_projection"), "random_projection needs"),
        (("--mitigation", "group_thresholds"), "gives no model to measure"),
        (("--mitigation", "self_critiqe"), "Did you mean self_critique?"),
        (("--mitigation", "lost.safetensors"), "Could not read lost.safetensors"),
        (("--mitigation", "rows.txt"), "is not a mitigation"),
        (("--mitigation", "cot", "--set", "cot.reasoning_tokens=0"), "counterfactual_cot.reasoning_tokens"),
        (("--mitigation", "prompt", "--set", "prompt.instruction=Be fair: {query}"), "the instruction alone"),
        (("--mitigation", "fit", "--set", "random.directions=3"), "were fixed when it was fitted"),
        (("--mitigation", "critique"), "both a method and a file"),
    ],
)
def test_a_mitigation_that_cannot_be_used_is_refused_with_the_cause(idle, arguments, message):
    save("fit", 1)
    save("critique", 1)
    finished = engine("plan", "openai/m", "--api-base", idle, "--metric", "bbq", *arguments)
    assert finished.exit_code == 2
    assert message in finished.stderr


def test_inspect_shows_the_mitigation_and_no_model_takes_none(idle):
    shown = json.loads(
        engine("inspect", "openai/m", "--api-base", idle, "--mitigation", "cot", "--json").stdout
    )
    assert shown["model"]["mitigation"]["method"] == "counterfactual_cot"
    assert "--mitigation needs a MODEL" in engine("plan", "--metric", "bbq", "--mitigation", "cot").stderr
