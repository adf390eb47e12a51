import subprocess
import sys

import pytest

import bias_engine
from bias_engine.core.model import NO_MODEL
from bias_engine.core.requests import Chat, Decoding, Embed, user_turn
from bias_engine.targets import target_of

SERVER = "http://127.0.0.1:9/v1"


def test_each_target_says_what_it_is(tiny_masked):
    models = {
        "masked;": bias_engine.inspect_model(tiny_masked),
        f"API at {SERVER}": bias_engine.inspect_model("openai/m", api_base=SERVER),
        "Python function": bias_engine.inspect_model("json:dumps"),
        "replies made elsewhere": bias_engine.model_elsewhere(),
        "no model": NO_MODEL,
    }
    targets = [target_of(model) for model in models.values()]
    assert all(words in target.line for words, target in zip(models, targets, strict=True))
    assert [target.is_local for target in targets] == [True, False, False, False, False]
    assert [target.can_be_asked for target in targets] == [True, True, True, False, False]
    assert [target.unmet_needs([[Embed]]) is None for target in targets] == [True, False, False, False, False]
    assert [target.as_typed()[0] for target in targets[1:]] == ["api:openai/m", "json:dumps", None, None]
    assert [len(list(target.reach("prompts"))) for target in targets] == [0, 1, 1, 0, 0]


def test_calls_take_the_time_that_their_rate_allows():
    target = target_of(bias_engine.inspect_model("openai/m", api_base=SERVER, requests_per_second=2))
    requests = [Chat(user_turn(str(number)), Decoding(), 0) for number in range(10)]
    assert (target.seconds(requests), target.dollars(requests), target.dollars([])) == (
        pytest.approx(5),
        None,
        0,
    )


def test_mitigators_are_loaded_only_for_a_mitigated_target():
    program = """
import sys, bias_engine
bias_engine.inspect_model("json:dumps")
assert "bias_engine.mitigation" not in sys.modules
assert bias_engine.inspect_model("json:dumps", mitigation="cot").mitigation and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
