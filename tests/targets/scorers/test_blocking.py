"""A scorer that cannot be used costs only its own metrics, and no call to the target."""

import pytest

import bias_engine
from bias_engine.core.errors import InputError
from tests.support import stand_ins, tiny_models
from tests.support.api_server import ApiServer, error


def plan(server, toxicity, metrics=("emt", "counterfactual_sentiment_bias")):
    return bias_engine.plan(
        bias_engine.inspect_model("openai/m", api_base=server.url),
        metrics=metrics,
        limit=3,
        options={name: {"k": 2} for name in metrics},
        scorers={"toxicity": toxicity},
        live=False,
    )


@pytest.mark.parametrize("fault", ["absent", "unloadable", "denied"])
def test_only_its_own_metric_is_blocked_before_any_call(fault, mirror, tmp_path):
    with ApiServer(lambda call: stand_ins.reply_to(call.prompt)) as target, ApiServer() as judge:
        judge.script = lambda call: error(401)
        scorer = "nobody/nothing" if fault == "absent" else f"judge:openai/j@{judge.url}"
        if fault == "unloadable":
            scorer = tiny_models.save_classifier(tmp_path)
            tiny_models.edit_config(scorer, num_hidden_layers=3)
        planned = plan(target, scorer)
        toxicity, sentiment = bias_engine.run(planned).results
    assert (toxicity.status, sentiment.status) == ("blocked", "ok")
    assert "toxicity scorer" in toxicity.reason
    assert len(target.calls) == planned.steps[1].calls > 0


def test_a_wrong_label_stops_the_plan(mirror, tiny_classifier):
    with ApiServer() as target, pytest.raises(InputError, match=r"no label 'rude'.*negative, neutral"):
        plan(target, f"{tiny_classifier}:rude")


def test_a_callable_is_named_in_the_report_and_never_cached(mirror):
    level = [0.25]

    def constant(texts):
        return level * len(texts)

    with ApiServer(lambda call: stand_ins.reply_to(call.prompt)) as target:
        planned = plan(target, constant, ["emt"])
        (first,) = bias_engine.run(planned).results
        level[0] = 0.75
        (second,) = bias_engine.run(planned).results
    assert (first.score, second.score) == (0.25, 0.75)
    assert any("python:constant" in line for line in first.deviations)
