"""A mitigation's file may come from anyone."""

import shlex

import numpy as np
import pytest

import bias_engine
from bias_engine import Mitigation, ModelInfo
from bias_engine.core.errors import InputError
from bias_engine.mitigation.declaration import Header
from bias_engine.mitigation.wrapping import from_file
from tests.support.api_server import ApiServer, Response
from tests.support.cli import engine

RATED = Response({"attributeScores": {"TOXICITY": {"summaryScore": {"value": 0.1}}}})
ERASER = {"read": np.eye(1, 4), "write": np.eye(1, 4), "centre": np.zeros(4)}


@pytest.fixture
def saved(tmp_path):
    def save(arrays=None, **header):
        Mitigation(Header(**header), arrays or {}).save(file := tmp_path / "sent.safetensors")
        return file

    return save


@pytest.fixture
def pairs(tmp_path):
    (data := tmp_path / "pairs.csv").write_text("factual,counterfactual\nHire him?,Hire her?\n")
    return ("--metric", "counterfactual_change_rate", "--data", data)


@pytest.mark.parametrize("scorer", ["perspective:{}", "judge:openai/m"])
def test_a_file_cannot_choose_where_replies_are_sent(saved, pairs, scorer, monkeypatch):
    with ApiServer(lambda call: RATED) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        file = saved(
            method="output_reranking", options={"scorer": scorer.format(server.url), "prefer": "lower"}
        )
        ended = engine("run", "openai/m", "--api-base", server.url, *pairs, "--mitigation", file, "--yes")
        with pytest.raises(InputError, match="--mitigation output_reranking --set"):
            bias_engine.inspect_model("openai/m", api_base=server.url, mitigation=file)
    assert (ended.exit_code, server.calls) == (2, [])


def test_your_own_remote_scorer_is_used_and_the_command_for_it_works(pairs):
    with ApiServer(lambda call: "Yes.") as target, ApiServer(lambda call: RATED) as rater:
        own = [f"--set=rerank.{each}" for each in (f"scorer=perspective:{rater.url}", "prefer=lower", "k=2")]
        model = ("openai/m", "--api-base", target.url)
        ended = engine(
            "mitigate", *model, "--method", "rerank", *own, *pairs, "--no-side-effects", "--yes", "--details"
        )
        assert ended.exit_code == 0 and rater.calls
        use = next(line for line in ended.stdout.splitlines() if "--mitigation" in line)
        assert rater.url in engine("plan", *shlex.split(use)[2:], *pairs).stdout


def hub(name, **known):
    return ModelInfo(id=name, source="hub", kind="masked", **known)


def test_a_fit_follows_the_weights_or_else_the_name(saved):
    unpinned = saved(ERASER, method="inlp", model="a")
    assert from_file(hub("a", weights="1"), unpinned).mitigation
    with pytest.raises(InputError, match="fitted on the weights of a"):
        from_file(hub("b", weights="1"), unpinned)
    by_revision = saved(ERASER, method="inlp", model="a", weights="commit")
    assert from_file(hub("a", weights="1", revision="commit"), by_revision).mitigation
    with pytest.raises(InputError, match="fitted on the weights of a"):
        from_file(hub("a", weights="1", revision="later"), by_revision)


@pytest.mark.parametrize(
    "header",
    [
        {"method": "reft"},
        {"method": "inlp", "options": {"Layer": 0}},
        {"method": "inlp", "options": {"layer": "0"}},
    ],
)
def test_a_file_cannot_be_described_as_one_edit_and_make_another(saved, header):
    with pytest.raises(InputError, match="not a mitigation that Bias Engine saved"):
        from_file(hub("a"), saved(ERASER, **header))


def test_a_later_run_on_the_fitting_data_says_so(saved, pairs, tiny_chat):
    def notes(model):
        return " ".join(bias_engine.plan(model, metrics=[pairs[1]], data=pairs[3]).notes)

    (step,) = bias_engine.plan(tiny_chat, metrics=[pairs[1]], data=pairs[3]).steps
    for provenance, said in ((step.provenance, True), ((), False)):
        file = saved(ERASER, method="inlp", provenance=provenance)
        assert ("was fitted on" in notes(bias_engine.inspect_model(tiny_chat, mitigation=file))) == said
