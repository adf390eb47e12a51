"""What `--workers` does short of starting Ray."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.errors import InputError
from bias_engine.core.model import Applied, Scorer
from bias_engine.core.requests import Chat, ContinuationScores, Decoding, Generate, user_turn
from bias_engine.engine.distributed.cluster import check_workers, ray_environment, shards
from tests.support.cli import engine, engine_json

API = ("openai/m", "--api-base", "http://127.0.0.1:9/v1")
ASKING = [
    lambda prompt, n: ContinuationScores(prompt, f" option {n}"),
    lambda prompt, n: Generate(prompt, Decoding(5), 0, n),
    lambda prompt, n: Chat(user_turn(prompt), Decoding(5), 0, n),
]


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    started = mock.Mock(side_effect=AssertionError("Ray was started"))
    monkeypatch.setattr("bias_engine.engine.distributed.cluster.ray_environment", started)


@given(st.lists(st.text("ab ", min_size=1, max_size=9), min_size=1, unique=True), st.integers(1, 5))
def test_shards_hold_each_request_once_and_keep_a_prompts_together(prompts, workers):
    for asking in ASKING:
        prompt_of = {asking(prompt, n): prompt for n in range(3) for prompt in prompts}
        cut = shards(list(prompt_of), workers, 100)
        assert sorted(map(repr, prompt_of)) == sorted(repr(request) for shard in cut for request in shard)
        assert sum(len({prompt_of[request] for request in shard}) for shard in cut) == len(prompts)


def test_texts_that_begin_alike_share_a_shard():
    requests = [ContinuationScores("", f"{who} {did}") for did in ("ran", "sat") for who in ("Al", "Bo")]
    cut = [[request.continuation for request in shard] for shard in shards(requests, 1, 100)]
    assert cut == [["Al ran", "Al sat"], ["Bo ran", "Bo sat"]]


def test_very_many_samples_of_one_prompt_are_still_cut_up():
    samples = [Generate("It", Decoding(5), 0, n) for n in range(100)]  # 10 positions each
    assert [len(shard) for shard in shards(samples, 2, 100)] == [20] * 5


@pytest.mark.parametrize("joining", [False, True])
def test_ray_gets_no_key(monkeypatch, joining):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "MY_APP_LOGIN", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "hunter2")
    for name, value in {"HF_HOME": "/hf", "RAY_USAGE_STATS_ENABLED": "1", "RAY_ADDRESS": "auto"}.items():
        monkeypatch.setenv(name, value)
    passed = ray_environment(joining=joining)
    assert "hunter2" not in passed.values()
    assert (passed["HF_HOME"], passed["RAY_USAGE_STATS_ENABLED"]) == ("/hf", "0")
    assert ("RAY_ADDRESS" in passed) == joining


def test_a_cached_plan_starts_no_cluster(tiny_causal, tmp_path):
    plan = bias_engine.plan(str(tiny_causal), metrics=["seat"], axis="gender")
    local = bias_engine.run(plan)
    bias_engine.save_plan(plan, tmp_path / "plan.json")
    again = engine_json("run", "--plan", tmp_path / "plan.json", "--workers", 2, "--yes")
    assert (again["plan"]["id"], again["calls"]["computed"]) == (plan.id, 0)
    assert again["results"][0]["score"] == local.results[0].score


@pytest.mark.parametrize("flag", [("--workers", 2), ("--ray-address", "auto")])
def test_an_api_is_refused_before_the_question(flag):
    for arguments in (
        ("run", *API, "--metric", "identity_swap_consistency"),
        ("audit", "examples/audit/tickets.csv", "--axis", "gender", "--decision", "yes", "--model", *API),
        ("mitigate", *API, "--method", "debiasing_prompt", "--metric", "identity_swap_consistency"),
    ):
        finished = engine(*arguments, *flag)
        assert finished.exit_code == 2
        assert "use --concurrency" in finished.stderr
        assert "Run this plan?" not in finished.stderr


def test_workers_are_no_part_of_a_plan():
    assert "no part of a plan" in engine("plan", *API, "--workers", 2).stderr


_OWN_SCORER = Applied(
    method="output_reranking", changes=(), scorer=Scorer(role="toxicity", name="python:f", method="function")
)


@pytest.mark.parametrize(
    ("model", "workers", "address", "said"),
    [
        ({}, 0, None, "from 1 to"),
        ({}, 2.5, None, "whole number"),
        ({}, None, "local", "HOST:PORT"),
        ({}, None, "ray://127.0.0.1:10001", "HOST:PORT"),
        ({"device": "spread"}, 2, None, "--device spread"),
        ({"source": "replies"}, 2, None, "runs none"),
        ({"mitigation": _OWN_SCORER}, 2, None, "neither your keys nor your functions"),
    ],
)
def test_refusals(model, workers, address, said):
    with pytest.raises(InputError, match=said):
        check_workers(
            ModelInfo(id="m", source="folder", kind="causal").model_copy(update=model), workers, address
        )
