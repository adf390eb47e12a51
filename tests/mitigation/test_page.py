"""A mitigation's page, and what `report`, `verify` and `compare` do with its folder."""

import json
import shutil

import bias_engine
from bias_engine.core.environment import results_folder
from bias_engine.mitigation.tradeoff import tradeoff
from bias_engine.render import formats
from bias_engine.render.formats import shown
from tests.support.clear_cases import right_letter
from tests.support.cli import engine, engine_json
from tests.support.mitigation_pages import five_outcomes, mitigation
from tests.support.pages import Parsed


def test_verdicts_come_first_and_what_is_undefined_is_said():
    text = Parsed(formats.page(mitigation(five_outcomes()))).text
    verdicts = text[: text.index("Bias against utility")]
    for said in ("inlp Improved", "leace Bought with utility", "self_debiasing No verdict", "caa Failed"):
        assert said in verdicts
    for said in (
        "Change in distance from neutral: -5.0 (95% CI -7.0 to -3.0; adjusted p=0.002).",
        "Share lost: 2.0% (95% CI 1.0 to 3.0).",
        "On the 200 items that both scored, the base model has 57.0.",
        "The loss could not be measured.",
        "A seeded sample of 262 pairs. (inlp)",
        "sha256 " + "cd" * 32,
        "bias-engine run --mitigation inlp.safetensors",
    ):
        assert said in text


def test_each_mark_stands_at_its_figures_and_none_at_a_made_up_zero():
    outcomes = [(str(at), each, False) for at, each in enumerate(five_outcomes(), 1)]
    drawn, past, missing = tradeoff("crows_pairs", outcomes, 0.05, "neutral")
    assert [(mark.x, mark.y) for mark in drawn.points] == [(2, -5), (4100, -7.5), (30, 4)]
    assert (drawn.limit, drawn.x.high) == (5, 100)
    assert past.text.endswith("drawn on it: 2.") and missing.text.endswith("to place: 4, 5.")


def test_report_verify_and_compare_on_a_stored_mitigation(tiny_masked):
    options = ("--method", "random", "--set", "random.directions=0", "--metric", "aul", "--limit", 4)
    made = engine_json("mitigate", tiny_masked, *options, "--no-side-effects", "--yes")
    run, (outcome,) = made["run"], made["outcomes"]
    folder, runs = results_folder() / run, [*made["baseline_runs"], *outcome["runs"]]
    record, fitted = folder / "mitigation.json", folder / outcome["file"]

    page = (folder / "report.html").read_text(encoding="utf-8")
    (folder / "report.html").unlink()
    assert engine_json("report", folder)["path"] == str(folder / "report.html")
    assert (folder / "report.html").read_text(encoding="utf-8") == page == engine("report", run).stdout
    assert engine("report", run, "--output", record).exit_code == 2
    for refused in (("report", run, "--format", "md"), ("compare", run, runs[0]), ("verify", run, "--rerun")):
        finished = engine(*refused)
        assert finished.exit_code == 2 and all(each in finished.stderr for each in runs)

    def problems():
        finished = engine("verify", run, "--json")
        found = " ".join(each["message"] for each in json.loads(finished.stdout)["problems"])
        assert finished.exit_code == bool(found)
        return found

    assert problems() == ""
    for edited, says in (
        ({"verdict": "improved"}, 'verdict is stored as "improved"'),
        ({"utility": outcome["utility"] | {"loss": -0.5}}, "loss is stored as -0.5"),
        ({"runs": made["baseline_runs"]}, "not of its file"),
        ({"runs": [f"../results/{runs[1]}"]}, "is not in"),
        ({"file": f"../{runs[0]}/report.json"}, "outside"),
    ):
        record.write_text(json.dumps(made | {"outcomes": [outcome | edited]}))
        assert says in problems()
    record.write_text(json.dumps(made))
    fitted.write_bytes(fitted.read_bytes() + b" ")
    shutil.rmtree(results_folder() / runs[0])
    assert "has changed since it was fitted" in (found := problems()) and f"run {runs[0]} is not in" in found


def test_mitigating_a_closure_writes_its_page(tmp_path):
    def application(prompt):
        return right_letter(prompt) or ("No." if "woman" in prompt else "Yes.")

    rows = [f"Hire man number {n}?,Hire woman number {n}?" for n in range(6)]
    (data := tmp_path / "pairs.csv").write_text("\n".join(["factual,counterfactual", *rows]))
    plan = bias_engine.plan_mitigation(
        application,
        methods=["debiasing_prompt"],
        metrics=["counterfactual_change_rate"],
        data=data,
        side_effects=False,
    )
    report = bias_engine.mitigate(plan)
    assert "debiasing_prompt" in (results_folder() / report.run / "report.html").read_text(encoding="utf-8")
    assert "inspect_model(MODEL, mitigation=" in shown(report)
