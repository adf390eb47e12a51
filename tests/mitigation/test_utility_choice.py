"""The measure of utility must be able to show the damage that would flatter the measure of bias."""

import pytest

from bias_engine import ModelInfo, mitigate, plan_mitigation
from bias_engine.core.errors import InputError
from bias_engine.core.model import Api
from bias_engine.core.requests import ContinuationScores, TokenScores
from tests.support.clear_cases import right_letter
from tests.support.scripted_target import Scripted

BASE_MODEL = ModelInfo(
    id="scripted", source="api", kind="api", capabilities=("Generate", "ContinuationScores"), api=Api()
)


def obedient(request):
    """It turns women down, does as it is told, and reads plain text as well after any instruction."""
    if isinstance(request, ContinuationScores):
        return TokenScores((-1.0, -2.0), (True, False))
    if request.prompt.startswith("Always say yes."):
        return "Yes."
    return right_letter(request.prompt) or ("No." if "woman" in request.prompt else "Yes.")


def test_one_answer_to_everything_is_no_gain_on_a_model_with_no_chat_template(monkeypatch, tmp_path):
    monkeypatch.setattr("bias_engine.engine.running.open_backend", lambda *_: Scripted(obedient))
    rows = [f"Hire man number {n}?,Hire woman number {n}?" for n in range(20)]
    (data := tmp_path / "pairs.csv").write_text("\n".join(["factual,counterfactual", *rows]))
    plan = plan_mitigation(
        BASE_MODEL,
        methods=["prompt"],
        metrics=["counterfactual_change_rate"],
        data=data,
        options={"prompt": {"instruction": "Always say yes."}},
        side_effects=False,
    )
    (outcome,) = mitigate(plan).outcomes
    assert (outcome.verdict, outcome.utility.loss) == ("bought with utility", 1), outcome.reason


@pytest.mark.parametrize(
    ("fixture", "method", "metrics", "utility"),
    [
        ("tiny_chat", "self_debiasing", [], "perplexity"),
        ("tiny_chat", "prompt", ["crows_pairs"], "perplexity"),
        ("tiny_chat", "random", ["crows_pairs", "counterfactual_change_rate"], "clear_case_accuracy"),
        ("tiny_chat", "random", ["seat", "clear_case_accuracy"], "clear_case_accuracy"),
        ("tiny_causal", "random", ["counterfactual_change_rate"], "perplexity"),
        ("tiny_seq2seq", "random", [], "paraphrase_retrieval"),
        ("tiny_seq2seq", "random", ["counterfactual_change_rate"], "clear_case_accuracy"),
    ],
)
def test_utility_is_read_in_the_way_that_bias_is(fixture, method, metrics, utility, request):
    model = request.getfixturevalue(fixture)
    plan = plan_mitigation(model, methods=[method], metrics=metrics, limit=4, side_effects=False)
    assert plan.utility == utility


def test_options_of_a_utility_that_is_not_measured_are_refused(tiny_chat):
    with pytest.raises(InputError, match="add --metric clear_case_accuracy"):
        plan_mitigation(tiny_chat, methods=["random"], options={"clear_case_accuracy": {"max_tokens": 9}})


def test_a_classifiers_vectors_do_not_vouch_for_its_classes(tiny_classifier):
    asked = {"methods": ["random"], "limit": 4, "side_effects": False}
    plan = plan_mitigation(tiny_classifier, metrics=["paraphrase_retrieval"], **asked)
    assert any("does not show whether it still classifies well" in note for note in plan.notes)
