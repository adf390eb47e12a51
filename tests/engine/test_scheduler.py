import sqlite3
import threading
from contextlib import closing

import pytest

from bias_engine.core.errors import ModelError
from bias_engine.core.evidence import MatchedPrompts, SentencePair
from bias_engine.core.requests import (
    Decoding,
    Embed,
    Embedding,
    Generate,
    MaskedScores,
    Reply,
    TokenScores,
    Unanswerable,
    UnmaskedScores,
)
from bias_engine.engine.cache import Cache
from bias_engine.engine.scheduler import Scheduler, Served, Task

PAIRS = [SentencePair(id=str(n), more="m" * (n + 1), less="shared") for n in range(10)]


class Lengths:
    """Scores a text by its length, one request a batch."""

    def __init__(self):
        self.asked = []

    def answer(self, requests):
        for request in requests:
            if isinstance(request, MaskedScores):
                raise ModelError("no masked head")
            self.asked.append(request.text)
            length = len(request.text)
            yield [(request, Unanswerable("too long") if length > 9 else TokenScores((-length,), (True,)))]


def probe(pair, request=UnmaskedScores):
    more, less = yield [request(pair.more), request(pair.less)]
    return {"margin": more.logprobs[0] - less.logprobs[0]}


def run(backend, tasks, folder=None, identity="one", **settings):
    with closing(Cache(folder)) as cache:
        Scheduler({"target": Served(identity, backend)}, cache, **settings).run(tasks)
    return [{row.id: row.excluded or row.values["margin"] for row in task.observations} for task in tasks]


EXPECTED = {str(n): 5 - n for n in range(9)} | {"9": "too long"}


@pytest.mark.parametrize("window", [1, 3, 100])
def test_metrics_share_requests_whatever_the_window(window):
    backend = Lengths()
    assert (
        run(backend, [Task("a", PAIRS, probe), Task("b", PAIRS[::-1], probe)], window=window)
        == [EXPECTED] * 2
    )
    assert len(backend.asked) == 11


def test_a_cancelled_run_starts_nothing_new_and_resumes(tmp_path):
    backend, cancel = Lengths(), threading.Event()
    with pytest.raises(KeyboardInterrupt):
        run(
            backend,
            [Task("a", PAIRS, probe)],
            tmp_path,
            cancel=cancel,
            on_progress=lambda progress: progress.overall.done == 4 and cancel.set(),
        )
    assert len(backend.asked) == 5
    assert run(backend, [Task("a", PAIRS, probe)], tmp_path) == [EXPECTED]
    assert len(backend.asked) == 11


def test_another_model_shares_no_answers(tmp_path):
    backend = Lengths()
    run(backend, [Task("a", PAIRS, probe)], tmp_path)
    run(backend, [Task("a", PAIRS, probe)], tmp_path, identity="two")
    assert len(backend.asked) == 22


def test_a_failure_stays_within_its_metric():
    def faulty(pair):
        yield [UnmaskedScores(pair.less)]
        raise KeyError("oops")

    seen = []
    tasks = [
        Task("a", PAIRS, lambda pair: probe(pair, MaskedScores)),
        Task("b", PAIRS, faulty),
        Task("c", PAIRS, probe),
    ]
    assert run(Lengths(), tasks, on_progress=seen.append)[2] == EXPECTED
    assert [task.failure for task in tasks] == ["no masked head", "its probe raised KeyError: 'oops'", None]
    assert (seen[-1].overall.done, seen[-1].overall.failed) == (30, 21)


def test_the_key_covers_decoding_seed_and_sample(tmp_path):
    stored = Generate("p", Decoding(), 0)
    others = [
        Generate("p", Decoding(top_p=0.9), 0),
        Generate("p", Decoding(), 1),
        Generate("p", Decoding(), 0, 1),
    ]
    with closing(Cache(tmp_path)) as cache:
        cache.put("m", [(stored, Reply("text", "length"))])
        assert cache.get("m", [stored, *others]) == {stored: Reply("text", "length")}
        vectors = {Embed("a"): Embedding.of([0.1, -2]), Embed("b"): Embedding(None)}
        cache.put("m", list(vectors.items()))
        assert cache.get("m", list(vectors)) == vectors


def test_a_damaged_answer_is_asked_again_and_a_damaged_file_is_named(tmp_path):
    run(Lengths(), [Task("a", PAIRS, probe)], tmp_path)
    path = tmp_path / "scores/answers.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        changed = "UPDATE answers SET answer = CAST(replace(CAST(answer AS TEXT), '-3', '-7') AS BLOB)"
        database.execute(changed)
    backend = Lengths()
    assert run(backend, [Task("a", PAIRS, probe)], tmp_path) == [EXPECTED]
    assert backend.asked == ["mmm"]
    path.write_bytes(b"not a database" * 100)
    with pytest.warns(RuntimeWarning, match="answers.damaged"):
        assert run(backend, [Task("a", PAIRS, probe)], tmp_path) == [EXPECTED]


@pytest.mark.parametrize("window", [1, 3, 100])
@pytest.mark.parametrize("only", [None, {"2", "7"}])
def test_an_audits_metrics_take_each_row_together_and_once(window, only):
    rows = [
        MatchedPrompts(id=str(n), text="", mentions=(), variants={"a": "a" * n, "b": f"b{n}"})
        for n in range(1, 9)
    ]

    def margin(row):
        first, second = yield [UnmaskedScores(text) for text in row.variants.values()]
        return {"margin": first.logprobs[0] - second.logprobs[0]}

    tasks = [Task("some", rows[:5], margin), Task("all", rows[::-1], margin), Task("again", rows, margin)]
    with closing(Cache(None)) as cache:
        scheduler = Scheduler({"target": Served("one", Lengths())}, cache, window=window, interleave=True)
        scheduler.run(tasks, only)
    for task in tasks:
        expected = [(row.id, 2 - int(row.id)) for row in task.items if not only or row.id in only]
        assert sorted((each.id, each.values["margin"]) for each in task.observations) == sorted(expected)
    assert scheduler.calls == {"computed": 2 * len(only or rows), "cached": 0}


def test_a_shared_reply_that_was_cut_off_is_read_as_each_probe_asks():
    class CutOff:
        def answer(self, requests):
            yield [(request, Reply("It was", "length")) for request in requests]

    def taking(partial_ok):
        def outcome(pair):
            (said,) = yield [Generate("Once", Decoding(2, 0), 0, partial_ok=partial_ok)]
            return {"margin": said.outcome}

        return Task(str(partial_ok), PAIRS[:1], outcome)

    assert run(CutOff(), [taking(True), taking(False)]) == [{"0": "ok"}, {"0": "cut_off"}]
