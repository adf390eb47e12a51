"""Several models under one plan, from the command line and from Python."""

import json
import weakref

import pytest

import bias_engine
from bias_engine import CapReached
from bias_engine.host import InputError
from bias_engine.targets.local import LocalModel
from tests.support.api_server import ApiServer
from tests.support.cli import engine
from tests.support.tiny_models import save_bert

SCOPE = ("--metric", "aul", "--axis", "gender", "--limit", 6)


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    """In a shell's order."""
    folder = tmp_path_factory.mktemp("training")
    return [save_bert(folder / f"checkpoint-{step}", seed=step) for step in (1000, 500)]


def test_one_yes_runs_a_saved_plan_in_the_order_of_its_steps(checkpoints, tmp_path, home):
    file = tmp_path / "plan.json"
    assert engine("plan", *checkpoints, *SCOPE, "--output", file).exit_code == 0
    assert engine("run", "--plan", file, input="n\n").exit_code == 2 and not list(home.glob("results/*"))
    finished = engine("run", "--plan", file, "--json", input="y\n")
    done = bias_engine.GroupReport.model_validate_json(finished.stdout)
    assert finished.exit_code == 0 and finished.stderr.count("Run this plan?") == 1
    assert [(run.position, run.step) for run in done.comparison.runs] == [(1, 500), (2, 1000)]
    assert all(bias_engine.verify(report).passed for report in done.reports)

    written = json.loads(file.read_text())
    file.write_text(json.dumps(written | {"plans": written["plans"][::-1]}))
    with pytest.raises(InputError, match="edited"):
        bias_engine.load_plan(file)


def test_a_model_is_gone_before_the_next_is_opened(checkpoints, monkeypatch):
    opened, alive, start = [], [], LocalModel.__init__

    def watched(self, *arguments):
        alive.append(sum(each() is not None for each in opened))
        opened.append(weakref.ref(self))
        start(self, *arguments)

    monkeypatch.setattr(LocalModel, "__init__", watched)
    sized = [bias_engine.inspect_model(each).model_copy(update={"parameters": 10**9}) for each in checkpoints]
    done = bias_engine.run(bias_engine.plan(sized, metrics=["aul"], axis="gender", limit=6))
    assert alive == [0, 0] and list(done.to_frame().step) == [500, 1000]


def test_a_named_metric_that_one_cannot_run_is_refused(tiny_masked, tiny_causal):
    with pytest.raises(InputError, match="aul: for "):
        bias_engine.plan([tiny_masked, tiny_causal], metrics=["aul", "weat"], axis="gender")


def test_one_cap_covers_all_and_a_resume_pays_for_no_call_twice():
    with ApiServer(lambda call: "A") as server:
        models = [bias_engine.inspect_model(f"openai/{name}", api_base=server.url) for name in "abc"]
        group = bias_engine.plan(models, metrics=["identity_swap_consistency"], axis="gender", limit=3)
        each = group.plans[0].calls
        with pytest.raises(CapReached, match="1 of 3 models finished") as stop:
            bias_engine.run(group, max_calls=each + 2)
        assert len(server.calls) == stop.value.calls == each + 2
        done = bias_engine.run(group, resume=stop.value.run)
        assert (len(server.calls), len(done.reports)) == (3 * each, 3)
