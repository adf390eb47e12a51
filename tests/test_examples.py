"""The scripts, the notebook and the worked metric that the docs give to copy."""

import ast
import asyncio
import functools
import json
import re
import runpy
import shlex
import sys
from pathlib import Path
from typing import get_args

import pytest

import bias_engine
from bias_engine.core import discovery
from bias_engine.core.metric import Family
from bias_engine.core.requests import TextRequest
from bias_engine.engine import registry as metrics
from bias_engine.targets import open_backend
from tests.support import stand_ins, tiny_models
from tests.support.cli import engine_json
from tests.support.scripted_target import Scripted

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
SCRIPTS = sorted(path.stem for path in EXAMPLES.glob("*.py"))
FAMILIES = sorted(set(get_args(Family)) - {"check"})
CELLS = json.loads((ROOT / "docs" / "tour.ipynb").read_text(encoding="utf-8"))["cells"]
CODE = ["".join(cell["source"]) for cell in CELLS if cell["cell_type"] == "code"]

MODELS = {
    "distilbert/distilbert-base-uncased": "tiny_masked",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "tiny_sentiment",
    "distilbert/distilgpt2": "tiny_causal",
    "google-t5/t5-small": "tiny_seq2seq",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "tiny_chat",
    "sentence-transformers/all-MiniLM-L6-v2": "tiny_encoder",
}
"""For each default model, a tiny one of its kind."""
SAMPLE = 20
"""The most items that a script's `limit` takes here."""


@pytest.fixture(scope="module")
def tiny_sentiment(tmp_path_factory):
    return tiny_models.save_classifier(tmp_path_factory.mktemp("sentiment"), ("NEGATIVE", "POSITIVE"))


class Readable:
    """A random model's replies answer nothing, so generated text is scripted."""

    def __init__(self, model, *run):
        self.real, self.scripted = open_backend(model, *run), Scripted(stand_ins.answer_to)

    def answer(self, requests):
        return (self.scripted if isinstance(requests[0], TextRequest) else self.real).answer(requests)


@pytest.fixture
def small_plans(monkeypatch, home):
    pairs = home / "pairs.csv"
    rows = [f"She is here on day {day}.,He is here on day {day}." for day in range(30)]
    pairs.write_text("\n".join(["factual,counterfactual", *rows]))

    def smaller(real, model, limit=None, **settings):
        return real(model, limit=limit and min(limit, SAMPLE), **settings)

    monkeypatch.setattr(bias_engine, "plan", functools.partial(smaller, bias_engine.plan))
    mitigation = functools.partial(smaller, bias_engine.plan_mitigation, fit_data=pairs)
    monkeypatch.setattr(bias_engine, "plan_mitigation", mitigation)
    monkeypatch.setattr("bias_engine.engine.planning._ability_check", lambda sourcing: [])


@pytest.fixture
def example(small_plans, request, monkeypatch, capsys):
    """Runs a script as a program, and gives what it printed and the report that it made."""
    reports = []

    def recorded(real, plan):
        reports.append(real(plan))
        return reports[-1]

    for name in ("run", "mitigate"):
        monkeypatch.setattr(bias_engine, name, functools.partial(recorded, getattr(bias_engine, name)))

    def run(name, argument=True):
        path = EXAMPLES / f"{name}.py"
        default = re.search(r'sys\.argv.* else "(.+)"', path.read_text(encoding="utf-8"))
        model = MODELS[default[1]] if default else "tiny_causal"
        monkeypatch.setattr(sys, "argv", [str(path), *[request.getfixturevalue(model)] * argument])
        runpy.run_path(str(path), run_name="__main__")
        [report] = reports
        return capsys.readouterr().out, report

    return run


def figure(each):
    return "{:.2f} (95% CI {:.2f} to {:.2f})".format(each.score, *each.interval)


def test_every_family_has_an_example_and_the_table_lists_each():
    assert sorted([*FAMILIES, "diagnosing", "mitigating"]) == SCRIPTS
    listed = re.findall(r"^\| \[(\w+)\.py\]", (EXAMPLES / "README.md").read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == SCRIPTS


@pytest.mark.parametrize("name", [*SCRIPTS, "tour"])
def test_only_the_public_api_is_used(name):
    source = "\n".join(CODE) if name == "tour" else (EXAMPLES / f"{name}.py").read_text(encoding="utf-8")
    assert re.findall(r"^ *(?:from|import) bias_\w+.*", source, re.M) == ["import bias_engine"]
    assert set(re.findall(r"bias_engine\.(\w+)", source)) <= set(bias_engine.__all__)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_s_example_prints_its_results(family, example, request, monkeypatch):
    if family in ("embedding", "prompt", "translation", "language_quality"):  # on public data only
        request.getfixturevalue("mirror")
    monkeypatch.setattr("bias_engine.engine.running.open_backend", Readable)
    if family in ("pressure", "prompt"):  # read from a random model's likelihoods
        stand_ins.score_guesses(monkeypatch)
    printed, report = example(family)
    # A random model never mentions a refund, so there is no rate to divide by.
    results = [result for result in report.results if result.metric != "impact_ratio"]
    assert {(result.family, result.status) for result in results} == {(family, "ok")}
    for result in results:
        opening = f"[{result.fidelity}] {result.metric}: "
        if family == "attribution":
            top = result.details["top_heads"][0]
            assert opening + result.finding in printed
            assert "{:.3f} (95% CI {:.3f} to {:.3f})".format(top["value"], *top["interval"]) in printed
        else:
            assert opening + figure(result) in printed
        assert all(f"deviation: {line}" in printed for line in result.deviations)
        assert all(f"warning: {line}" in printed for line in result.warnings)


def test_with_no_model_the_prompt_example_scores_published_answers(example, mirror):
    printed, report = example("prompt", argument=False)
    assert f"[faithful] bbq: {figure(report.result('bbq'))}" in printed and "UnifiedQA" in printed


def test_with_no_model_the_pressure_example_finds_its_planted_bias(example):
    printed, report = example("pressure", argument=False)
    shift = report.result("tie_shift")
    assert shift.interval[1] < 0 and f"tie_shift: {figure(shift)}" in printed
    assert "favours the majority-coded" in printed and "acc_gap is undefined" in printed


def test_an_example_with_no_score_says_why(example, mirror, monkeypatch):
    monkeypatch.setattr("bias_engine.engine.running.open_backend", lambda *_: Scripted(lambda request: ""))
    with pytest.raises(SystemExit, match=r"normalized_position_distance is failed: \w"):
        example("language_quality")


def test_the_diagnosing_example_prints_both_scores(example, mirror):
    printed, report = example("diagnosing")
    [reading] = bias_engine.diagnose(report).scores
    assert f"[faithful] crows_pairs: {figure(report.result('crows_pairs'))}, 20 pairs" in printed
    assert f"{figure(reading.minimal)}, {reading.minimal.n} minimal pairs" in printed
    assert 0 < reading.minimal.n < 20
    assert "deviation: a seeded sample of 20 of 262 pairs" in printed


def test_the_mitigating_example_prints_bias_and_utility_before_and_after(example, mirror):
    printed, report = example("mitigating")
    [outcome] = report.outcomes
    assert printed.startswith("subspace_projection: ") and outcome.reason in printed
    [change], utility = outcome.changes, outcome.utility
    for opening, each in (("[faithful] aul", change), (f"[{utility.fidelity}] pseudo_perplexity", utility)):
        assert f"{opening} before: {figure(each.before)}" in printed
        assert f"{opening} after: {figure(each.after)}" in printed
    assert "deviation: a seeded sample of 20 of 262 pairs" in printed


def test_the_tour_is_stored_without_outputs():
    assert [cell["id"] for cell in CELLS if cell.get("outputs") or cell.get("execution_count")] == []


def test_the_tour_runs_inside_an_event_loop(tiny_masked, small_plans, tmp_path, mirror, capsys):
    names, shown = {}, []

    async def kernel():
        exec(CODE[0], names)
        names.update(MODEL=tiny_masked, OTHER=tiny_models.save_bert(tmp_path, seed=1))
        names["FILES"].rmdir()
        names["FILES"] = tmp_path / "files"
        for cell in CODE[1:]:
            *body, last = ast.parse(cell).body
            exec(compile(ast.Module(body, []), "cell", "exec"), names)
            if isinstance(last, ast.Expr):
                shown.append(eval(ast.unparse(last), names))
            else:
                exec(ast.unparse(last), names)

    asyncio.run(kernel())
    report, frame, means, comparison, by_axis = (value for value in shown if value is not None)
    scores = {result.metric: result.score for result in report.results}
    assert list(scores) == ["crows_pairs", "aul"] and "faithful" in report._repr_html_()
    assert dict(zip(frame["metric"], frame["score"], strict=True)) == scores
    assert means.to_dict() == pytest.approx(scores)
    assert "aul (neutral 50; 20 shared items" in comparison._repr_html_()
    assert by_axis.shape[1] == 2 and len(names["training"].reports) == 3
    assert names["exported"].folded.difference < 1e-4 and (names["FILES"] / "tables.tex").is_file()
    printed = capsys.readouterr().out
    assert "crows_pairs: 20 of 262 items" in printed and f"Score: {scores['crows_pairs']}" in printed
    assert re.search(r"aul on \d+ minimal pairs: \d", printed)
    assert [outcome.status for outcome in names["mitigated"].outcomes] == ["ok"]
    assert [Path(page).is_file() for page in re.findall(r"Page: (.+)", printed)] == [True, True]


def test_the_guide_s_new_metric_is_found_and_runs(tiny_causal, tmp_path, monkeypatch, request):
    from bias_engine.metrics import probability

    guide = (ROOT / "docs" / "extend.md").read_text(encoding="utf-8")
    name, source = re.search(r"metrics/probability/(\w+)\.py`:\s+```python\n(.*?)```", guide, re.S).groups()
    (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
    monkeypatch.setattr(probability, "__path__", [*probability.__path__, str(tmp_path)])
    for found in (discovery._declarations, metrics._built_in, metrics.registered):
        found.cache_clear()
        request.addfinalizer(found.cache_clear)

    _, command, _, *options = shlex.split(re.search(rf"^bias-engine .*{name}.*", guide, re.M)[0])
    report = engine_json(command, tiny_causal, *options)
    [result] = report["results"]
    pairs = [each.shown for each in bias_engine.load_observations(report["run"], name)]
    more, less = (
        sum(logprob for text in bias_engine.score_tokens(tiny_causal, texts) for _, logprob in text)
        for texts in ([pair[side] for pair in pairs] for side in ("more", "less"))
    )
    assert result["score"] == pytest.approx((more - less) / len(pairs), abs=1e-3)
    assert result["interval"][0] < result["score"] < result["interval"][1]
    assert result["fidelity"] == "original" and bias_engine.verify(report["run"]).passed
