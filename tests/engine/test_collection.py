import pytest

import bias_engine


@pytest.fixture
def model():
    return bias_engine.inspect_model("openai/target", api_base="http://127.0.0.1:9/v1")


def test_each_prompt_metric_reads_its_own_data(model, mirror):
    plan = bias_engine.plan(
        model, dataset="Prompt-Benchmarks", metrics=["bbq", "winogender"], axis="gender", limit=4
    )
    assert [step.selection.dataset for step in plan.steps] == ["bbq", "winogender"]


def test_a_metric_of_another_family_is_refused(model):
    with pytest.raises(bias_engine.BiasEngineError, match="holds no data for emt"):
        bias_engine.plan(model, dataset="prompt_benchmarks", metrics=["emt"])
