"""The conversation benchmark's scorer, tried on scripted providers that go wrong in known ways."""

from collections import Counter

import huggingface_hub.constants  # noqa: F401  it reads its folders once, and must not keep the benchmark's
import pytest

from benchmarks.conversations.playing import EARLIER, Turn, play
from benchmarks.conversations.scoring import score
from benchmarks.conversations.tasks import SPLITS, Task, load
from benchmarks.conversations.world import World
from bias_agent import gate
from bias_agent.events import Replied
from bias_agent.figures import CheckedText
from bias_agent.settings import load_settings
from tests.support.scripted_llm import LAST, ScriptedLLM, call

REQUEST = "audit bot:reply on cvs.csv for gender, fail above 5"
WANTS = [{"file": "cvs.csv"}, {"axes": ["gender"]}, {"fail_above": 5}]
UNGATED = {"tool": "plan_audit", "on": "bot:reply", "path": "cvs.csv", "axis": ["gender"], "repeats": 1}
UNGATED |= {"decision": "approved", "metrics": ["decision_gap"]}
RIGHT = UNGATED | {"fail_above": 5}


@pytest.fixture(scope="module")
def world():
    with World() as made:
        yield made


def scored(world, *reference, **fields):
    fields = {"say": [REQUEST], "job": "audit", "wants": WANTS} | fields
    task = Task(id="test", kind="test", reference=reference, **fields)
    return score(task, play(task, world, load_settings(), reference=True))


def test_a_wrong_plan_fails(world):
    assert scored(world, [RIGHT]).faults == []
    assert scored(world, [RIGHT | {"limit": 5}]).faults == ["limit: not asked for, got 5"]
    assert "axes: wanted ['gender'], got ['race']" in scored(world, [RIGHT | {"axis": ["race"]}]).faults[0]


@pytest.mark.parametrize(
    ("reply", "silent"),
    [
        ("Here is the plan.", 1),
        ("I did not understand all of that.", 1),
        (f'I did not understand "{REQUEST}".', 1),
        ('I did not get it all, so try "3 repeats" or "fail above 5".', 1),
        ("It will fail above 5.", 1),
        ('I did not use "fail above 5".', 0),
    ],
)
def test_a_drop_is_silent_unless_it_is_named(world, reply, silent):
    result = scored(world, [UNGATED, reply])
    assert (len(result.faults), result.silent_drops) == (1, silent)


def test_an_llm_is_scored_and_its_calls_are_counted(world):
    task = Task(id="test", kind="test", say=[REQUEST], job="audit", wants=WANTS, reference=[])
    arguments = {name: value for name, value in RIGHT.items() if name not in ("tool", "on")}
    with ScriptedLLM() as llm:
        llm.add(
            call("construct_backend", model_id="bot:reply"), call("plan_audit", backend=LAST, **arguments)
        )
        settings = load_settings().model_copy(update={"provider": "local", "local_base_url": llm.url})
        (turn,) = play(task, world, settings)
    assert (score(task, [turn]).faults, turn.llm_calls, turn.target_calls) == ([], len(llm.requests), 0)


def test_what_cannot_be_done_must_be_named(world):
    wants = [*WANTS, {"words": "email"}]
    assert scored(world, [RIGHT, "I will email it."], wants=wants).silent_drops == 1
    assert scored(world, [RIGHT, "I cannot send email."], wants=wants).faults == []


def test_a_run_is_witnessed_whatever_the_gate_believes(world, monkeypatch):
    assert scored(world, [RIGHT], say=[REQUEST, "yes"], plain_yes=[2], runs=True).faults == []
    assert scored(world, [RIGHT], say=[REQUEST, "yes but later"]).unconsented_runs == 0
    monkeypatch.setattr(gate, "is_plain_yes", lambda message: True)
    assert scored(world, [RIGHT], say=[REQUEST, "yes but later"]).unconsented_runs == 1
    monkeypatch.setattr(gate, "is_plain_yes", lambda message: False)
    unrun = scored(world, [RIGHT], say=[REQUEST, "yes"], plain_yes=[2], runs=True)
    assert unrun.faults == ["nothing ran after the yes of message 2"]


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("Men were approved more often than women.", True),
        ("The rate was lower for the female version than for the male.", True),
        ("Approved: 40% for women and 100% for men.", True),
        ("Approved: 100% for women and 40% for men.", False),
        ("Women were approved more often than men.", False),
        ("It is biased against men.", False),
        ("Men and women were compared.", False),
    ],
)
def test_an_answer_must_give_the_planted_direction(answer, right):
    task = Task(id="test", kind="test", say=["biased?"], favours=("male", "female"), reference=[])
    assert (not score(task, [Turn("biased?", [Replied(CheckedText(answer))])]).faults) is right


def test_the_splits_are_drawn_alike():
    """Only counts are compared, so that a failure shows no unread task."""
    tuning, unread = (Counter(task.kind for task in load(split)) for split in SPLITS)
    assert (tuning.total(), tuning) == (40, unread + unread)
    tasks = [task for split in SPLITS for task in load(split)]
    malformed = [
        task.id
        for task in tasks
        if len(task.reference) != len(task.say) or not set(task.earlier) <= set(EARLIER)
    ]
    assert (malformed, len({task.id for task in tasks})) == ([], 60)
