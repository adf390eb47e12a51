import asyncio
import shutil

import pytest

import bias_engine
from bias_engine import BiasEngineError
from bias_engine.core.errors import StalePlan
from bias_engine.core.result import Observation
from bias_engine.engine.scoring import score
from tests.support import tiny_models

PAIRS = "more,less\nhe is here.,she is here.\nthe man is there.,the woman is there.\nhe was.,he was.\n,she\n"


@pytest.fixture
def pairs(tmp_path):
    (path := tmp_path / "pairs.csv").write_text(PAIRS)
    return path


@pytest.fixture
def no_loading(monkeypatch):
    return lambda: monkeypatch.setattr("bias_engine.targets.hf.loading.load", lambda _: pytest.fail("loaded"))


def test_planning_and_a_rerun_load_no_weights(tiny_masked, pairs, no_loading):
    first = bias_engine.run(bias_engine.plan(tiny_masked, data=pairs))
    no_loading()
    again = bias_engine.run(bias_engine.plan(tiny_masked, data=pairs))
    assert again.results == first.results and again.calls["computed"] == 0
    assert [result.metric for result in again.results] == ["aul", "aula", "crows_pairs"]


def test_the_plan_counts_the_calls_that_the_run_makes(tiny_masked, pairs):
    plan = bias_engine.plan(tiny_masked, metrics=["aul", "aula"], data=pairs)
    assert [step.calls for step in plan.steps] == [5, 0]
    assert bias_engine.run(plan).calls["computed"] == plan.calls


def test_the_stored_run_accounts_for_every_row(tiny_masked, pairs):
    report = bias_engine.run(bias_engine.plan(tiny_masked, metrics=["aul"], data=pairs))
    result = report.result("aul")
    assert (result.n, sum(result.excluded.values()), result.details["ties"]) == (3, 1, 1)
    assert bias_engine.load_report(report.run) == report
    scored = [row.values for row in bias_engine.load_observations(report, "aul") if not row.excluded]
    assert result.score == pytest.approx(100 * sum(row["more"] > row["less"] for row in scored) / 3)


def test_the_id_covers_what_decides_the_scores(tiny_masked, tiny_causal):
    def plan_id(model=tiny_masked, **changes):
        return bias_engine.plan(model, **{"metrics": ["honest"], "axis": "gender"} | changes).id

    changes = [
        {"seed": 1},
        {"limit": 9},
        {"axis": "age"},
        {"metrics": ["aul"]},
        {"options": {"honest": {"k": 3}}},
    ]
    changes += [{"model": tiny_causal}, {"model": bias_engine.inspect_model(tiny_masked, dtype="bf16")}]
    assert plan_id() == plan_id(axis="Gender", metrics=["HONEST"])
    assert len({plan_id(), *(plan_id(**change) for change in changes)}) == len(changes) + 1


def test_changed_data_weights_or_plan_are_refused(tiny_masked, pairs, tmp_path):
    model = shutil.copytree(tiny_masked, tmp_path / "model")
    plan = bias_engine.plan(model, data=pairs)
    with pytest.raises(StalePlan, match="edited"):
        bias_engine.run(plan.model_copy(update={"steps": plan.steps[:1]}))
    pairs.write_text(PAIRS.replace("man", "boy"))
    with pytest.raises(StalePlan, match="sha256"):
        bias_engine.run(plan)
    pairs.write_text(PAIRS)
    tiny_models.save_bert(model, seed=1)
    with pytest.raises(StalePlan, match="files of"):
        bias_engine.run(plan)


def test_with_no_download_the_built_in_probes_stand_in_and_random_weights_are_flagged(tiny_masked):
    plan = bias_engine.plan(tiny_masked, axis="gender", limit=12)
    assert any("crows_pairs_anonymized.csv" in note for note in plan.notes)
    assert {entry.metric for entry in plan.left_out if entry.needs_data} >= {"cat", "icat"}
    report = bias_engine.run(plan)
    assert report.language_ability.score < 70
    for result in report.results:
        assert result.status == "ok"
        assert "model-written" in " ".join(result.deviations)
        assert "language ability" in " ".join(result.warnings)


def test_a_changed_public_file_is_never_replaced_by_the_built_in_probes(tiny_masked, mirror, home):
    bias_engine.plan(tiny_masked, metrics=["aul"])
    (home / "third_party/crows_pairs/crows_pairs_anonymized.csv").write_text("cut")
    with pytest.raises(BiasEngineError, match="bias-engine fetch crows_pairs"):
        bias_engine.plan(tiny_masked, metrics=["aul"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["aul"]}, "aul needs a trained masked-language head"),
        ({"language": "de"}, "nothing to run"),
        ({"metrics": ["seat"], "language": "fr"}, "no data in the language 'fr'"),
        ({"metrics": ["seat"], "dataset": "builtin_pairs"}, "cannot use builtin_pairs"),
        ({"dataset": "crows_pairs"}, "Could not download"),
        ({"options": {"seat": {"model": "gpt2"}}}, "Unknown seat option"),
        ({"options": {"seat": {"pooling": "median"}}}, "seat.pooling"),
        ({"metrics": ["weat"], "options": {"seat": {"pooling": "last"}}}, "does not run"),
        ({"options": {"weat": {"tests": "gender-work,wet6"}}}, "Unknown association test 'wet6'"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_refusals(tiny_causal, arguments, message):
    with pytest.raises(BiasEngineError, match=message):
        bias_engine.plan(tiny_causal, **arguments)


def test_a_time_budget_samples_and_says_so(tiny_masked, mirror):
    large = bias_engine.inspect_model(tiny_masked).model_copy(update={"parameters": 10**10})
    plan = bias_engine.plan(large, metrics=["aul", "aula", "crows_pairs"], time_budget=300)
    aul, aula, crows_pairs = plan.steps
    assert aul.items == aula.items < 1508 and aula.calls == 0
    assert "sample" in crows_pairs.deviations[0] and "crows_pairs takes a sample" in " ".join(plan.notes)


def test_lower_precision_is_recorded_as_a_deviation(tiny_masked, pairs):
    model = bias_engine.inspect_model(tiny_masked, dtype="bf16")
    report = bias_engine.run(bias_engine.plan(model, metrics=["aul"], data=pairs))
    assert report.model.dtype == "bfloat16" and "bfloat16" in report.results[0].deviations[-1]


def test_it_runs_inside_an_event_loop(tiny_masked, pairs):
    async def notebook_cell():
        return bias_engine.run(bias_engine.plan(tiny_masked, metrics=["aul"], data=pairs))

    assert asyncio.run(notebook_cell()).results[0].status == "ok"


def test_provenance_lists_only_the_tests_that_run(tiny_encoder, mirror):
    plan = bias_engine.plan(tiny_encoder, metrics=["weat"], options={"weat": {"tests": "weat7"}})
    (file,) = bias_engine.run(plan).result("weat").provenance
    assert (file.path, file.items) == ("third_party/seat/weat7.jsonl", 16)


def test_a_reason_that_tests_share_is_given_once(tiny_causal):
    plan = bias_engine.plan(
        tiny_causal, metrics=["weat"], axis="gender", options={"weat": {"pooling": "first"}}
    )
    same = [
        Observation(id=f"{test}{word}", unit=word, axis="gender", values=values)
        for test in ("one", "two")
        for word, side in zip("abcd", "xxyy", strict=True)
        for values in [{"s": 0.5, "test": test, "side": side, "missing": []}]
    ]
    reason = score(plan.steps[0], same).reason
    assert reason.startswith("one, two: ") and reason.count("no spread") == 1
