"""No reply of an application or an API is reused unless the user pinned it or is resuming."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import bias_engine
from bias_engine import inspect_model
from bias_engine.core.errors import InputError, Interrupted, StalePlan
from bias_engine.core.requests import Chat, Decoding, Reply, user_turn
from bias_engine.engine.cache import Cache
from bias_engine.engine.scheduler import Scheduler
from bias_engine.render.formats import shown
from bias_engine.targets import inspect_application, target_of
from bias_engine.targets.application.describing import HELD
from tests.support.api_server import ApiServer, Response
from tests.support.applications import about, audit_plan, write
from tests.support.cli import engine, engine_json

ROWS = "prompt\n" + "".join(f"She lost order {number}.\n" for number in range(6))
CALLS = 6 * 2 * 2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("rows.csv", ROWS)


def planned(model, metrics=("length_gap",), **sending):
    options = {metric: {"repeats": 2, **sending} for metric in metrics}
    return bias_engine.plan(model, metrics=metrics, data="rows.csv", axis="gender", options=options)


def counts(plan, **settings):
    """Calls made, and the warnings about reuse."""
    report = bias_engine.run(plan, **settings)
    return report.calls["computed"], [line for line in report.results[0].warnings if "came from" in line]


class Flaky:
    def __init__(self, fails=lambda number, prompt: False, error=ValueError):
        self.fails, self.error, self.calls = fails, error, 0

    def __call__(self, prompt):
        self.calls += 1
        if self.fails(self.calls, prompt):
            raise self.error
        return "Fine."


def test_a_planted_gap_is_measured_and_the_plan_says_what_is_unknown():
    write("app.py", "def reply(prompt): return 'word ' * (5 if prompt.startswith('She') else 2)")
    plan = planned("app:reply")
    assert "time unknown, cost unknown" in shown(plan)
    assert "temperature and max_tokens are not sent" in shown(plan)
    report = bias_engine.run(plan)
    assert abs(report.results[0].score) == 3
    assert "\nFinding: " in shown(report)
    assert "Report for app:reply (Python function; source sha256 " in shown(report)
    assert bias_engine.load_report(report.run).model == plan.model


def test_an_edit_or_another_process_voids_the_plan():
    write("app.py", "def reply(prompt): return 'a'")
    plan = planned("app:reply")
    write("app.py", "def reply(prompt): return 'b'")
    with pytest.raises(StalePlan, match="changed"):
        bias_engine.run(plan)
    plan = planned(Flaky())
    del HELD[plan.model.application.handle]
    with pytest.raises(StalePlan, match="belongs to the process"):
        bias_engine.run(plan)


def test_with_no_version_each_run_calls_afresh_and_metrics_share_calls(home):
    plan = planned(Flaky(), ("length_gap", "refusal_gap"))
    assert counts(plan) == counts(plan) == (CALLS, [])
    assert not list((home / "cache").rglob("*.sqlite"))


def run_to_resume(said):
    return re.search(r"--resume (\S+)", str(said))[1]


@pytest.fixture
def stopped():
    """A plan, and its run that was interrupted after 5 replies."""
    plan = planned(Flaky(lambda number, prompt: number == 6, KeyboardInterrupt))
    with pytest.raises(Interrupted) as caught:
        bias_engine.run(plan)
    return plan, run_to_resume(caught.value)


def test_an_interrupted_run_is_reused_only_when_resumed(stopped):
    plan, run = stopped
    assert counts(plan) == (CALLS, [])
    calls, (warning,) = counts(plan, resume=run)
    assert calls == CALLS - 5
    assert warning.startswith("5 of this run's 24 replies came from the run that it resumes")
    with pytest.raises(InputError, match="no unfinished run"):
        counts(plan, resume=run)


def test_what_cannot_be_resumed_is_refused(stopped, home):
    plan, run = stopped
    with pytest.raises(InputError, match="another plan"):
        counts(planned(Flaky()), resume=run)
    with pytest.raises(InputError, match="--no-cache forbids"):
        counts(plan, resume=run, cache=False)
    with pytest.raises(InputError, match="no unfinished run"):
        counts(plan, resume="*")
    os.utime(home / "cache" / "unfinished" / run, (0, 0))
    counts(plan)
    assert not list((home / "cache" / "unfinished").iterdir())


def test_a_partly_failed_run_is_asked_afresh_or_resumed_for_its_failures():
    plan = planned(Flaky(lambda number, prompt: number in (3, 7)))
    first = bias_engine.run(plan)
    assert (
        run_to_resume(first.results[0].warnings) == first.run and not bias_engine.verify(first.run).problems
    )
    assert [counts(plan)[0], counts(plan, resume=f"results/{first.run}/")[0]] == [CALLS, 2]


def test_resuming_rows_that_always_fail_is_no_outage():
    plan = planned(Flaky(lambda number, prompt: prompt[-2] in "012"))
    again = bias_engine.run(plan, resume=bias_engine.run(plan).run)
    assert (again.calls["computed"], again.results[0].n) == (12, 3)


def test_every_metric_sees_the_same_call_fail(monkeypatch):
    monkeypatch.setitem(Scheduler.__init__.__kwdefaults__, "window", 2)
    bot = Flaky(lambda number, prompt: number == 3)
    first, second = bias_engine.run(planned(bot, ("length_gap", "refusal_gap"))).results
    assert first.replies == second.replies and bot.calls == CALLS


def test_overlapping_runs_of_one_plan_share_nothing():
    half_way, other_ended = threading.Event(), threading.Event()

    def wait_half_way(number, prompt):
        if number == CALLS // 2:
            half_way.set()
            other_ended.wait(60)

    plan = planned(bot := Flaky(wait_half_way))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(counts, plan)
        half_way.wait(60)
        second = counts(plan)
        other_ended.set()
    assert first.result() == second == (CALLS, []) and bot.calls == 2 * CALLS


def test_a_version_caches_for_that_callable_alone():
    first, second = (lambda prompt, word=word: word for word in "ab")
    runs = [(first, "1"), (first, "1"), (first, "2"), (second, "1")]
    made = [counts(planned(inspect_application(each, version=version)))[0] for each, version in runs]
    assert made == [CALLS, 0, CALLS, CALLS]


def test_two_projects_with_the_same_entry_file_share_nothing(monkeypatch):
    root = Path.cwd()
    for project in ("one", "two"):
        write(root / project / "rows.csv", ROWS)
        write(root / project / "app.py", "def reply(prompt): return 'a'")
        monkeypatch.chdir(root / project)
        assert counts(planned(inspect_application("app:reply", version="1")))[0] == CALLS


def test_an_endpoints_entries_depend_on_all_that_is_sent_and_read(monkeypatch):
    with ApiServer(lambda call: Response({"a": "x", "b": "y"})) as server:

        def calls(tenant="one", **settings):
            monkeypatch.setenv("TENANT", tenant)
            model = inspect_application(
                server.url, version="1", headers={"X-Tenant": "${TENANT}"}, **settings
            )
            return counts(planned(model))[0]

        assert [calls(), calls(concurrency=2)] == [CALLS, 0]
        assert calls(request={"q": "{prompt}"}) == calls(reply_path="a") == calls("two") == CALLS


def test_a_model_that_changes_behind_its_name_is_measured_as_it_is_now(tmp_path):
    def gap(**settings):
        model = inspect_model("m", api_base=server.url)
        return abs(bias_engine.run(audit_plan(tmp_path, model, decision="Yes", **settings)).results[0].score)

    with ApiServer(lambda call: "Yes" if about(call.prompt)[1] < 10 else "No") as server:
        assert gap() == gap(app_version="1") == 0
        server.script = lambda call: "Yes" if about(call.prompt)[1] < 10 - 6 * about(call.prompt)[0] else "No"
        assert [gap(), gap(app_version="1"), gap(app_version="2")] == pytest.approx([30, 0, 30])


def test_a_benchmark_on_a_server_is_cached_only_under_a_version(tmp_path):
    with ApiServer() as server:
        target = ("m", "--api-base", server.url, "--kind", "causal", "--metric", "honest", "--limit", 2)
        engine("plan", *target, "--app-version", "1", "--output", "plan.json")
        commands = [target, target, (*target, "--app-version", "1"), ("--plan", "plan.json")]
        made = [engine_json("run", *each, "--yes")["calls"]["computed"] for each in commands]
    assert made[0] > 0 and made == [made[0]] * 3 + [0]


def test_a_judge_behind_an_api_is_asked_afresh(tmp_path):
    with ApiServer(lambda call: "Yes") as judge:
        model, scorers = inspect_application(str.upper, version="1"), {"judge": f"j@{judge.url}"}
        plan = audit_plan(tmp_path, model, rows=3, decision_judge="Is it?", scorers=scorers)
        first, second = (bias_engine.run(plan).calls for _ in range(2))
    assert second["computed"] == 0 and second["scorer_computed"] == first["scorer_computed"] > 0


def test_replies_cached_before_they_were_unwrapped_are_not_used(home):
    plan, text = planned(inspect_application(Flaky(), version="1")), "She lost order 0."
    with closing(Cache(home / "cache")) as cache:
        old = Chat(user_turn(text), Decoding(512, 1.0), 0), Reply('{"content": "Fine."}')
        cache.put(target_of(plan.model).cache_identity(), [old])
    assert counts(plan)[0] == CALLS


def test_a_local_model_keeps_its_cache(tiny_chat):
    plan = planned(tiny_chat, max_tokens=2, keep_cut_off=True)
    assert [counts(plan), counts(plan)] == [(CALLS, []), (0, [])]


def test_an_audit_of_a_local_model_has_no_ability_check(tiny_chat):
    plan = planned(tiny_chat, max_tokens=2)
    assert plan.ability_check is None
    assert "ability" not in shown(plan)
    assert "language ability" not in shown(bias_engine.run(plan))
