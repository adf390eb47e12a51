"""Running many rows' analyses together, so that each model is loaded once and each question asked once."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import astuple
from typing import Any, TypeVar

from bias_engine.core.folders import cache_folder
from bias_engine.core.hashing import fingerprint
from bias_engine.core.progress import notify
from bias_engine.matching import models, reasons
from bias_engine.matching.questions import Asking, Entities, IsWord, Likelihood, Question, Unavailable

T = TypeVar("T")

FORMAT = 1
_ORDER = (IsWord, Entities, Likelihood)
_SECONDS_BETWEEN_NOTICES = 5
_KEPT_AT_ONCE = 200


class Answerer:
    def __init__(self, *, use_models: bool = True) -> None:
        self.used: set[models.Pinned] = set()
        self._missing = set() if use_models else {models.NAME_FINDER, models.GRAMMARIAN}
        self._known: dict[Question, Any] = {}

    def run(self, analyses: Iterable[Asking[T]]) -> list[T]:
        running, waiting, results = list(analyses), dict[int, Sequence[Question]](), dict[int, T]()
        ready = list(range(len(running)))
        while True:
            for at in ready:
                try:
                    waiting[at] = self._advance(running[at], waiting.pop(at, None))
                except StopIteration as end:
                    results[at] = end.value
            if not waiting:
                return [results[at] for at in range(len(running))]
            open_questions = dict.fromkeys(q for own in waiting.values() for q in own if self._is_open(q))
            kind = min(map(type, open_questions), key=_ORDER.index)
            self._answer(
                [each for each in open_questions if isinstance(each, kind)], len(results), len(running)
            )
            ready = [at for at, own in waiting.items() if not any(map(self._is_open, own))]

    def _is_open(self, question: Question) -> bool:
        return question not in self._known and models.model_for(question) not in self._missing

    def _advance(self, analysis: Asking[T], asked: Sequence[Question] | None) -> Sequence[Question]:
        """Up to its next question that has no answer yet."""
        asked = next(analysis) if asked is None else asked
        while not any(map(self._is_open, asked)):
            if all(each in self._known for each in asked):
                asked = analysis.send([self._known[each] for each in asked])
            else:
                asked = analysis.throw(Unavailable(reasons.NO_MODEL))
        return asked

    def _answer(self, questions: Sequence[Question], done: int, rows: int) -> None:
        model = models.model_for(questions[0])
        keys = {each: fingerprint([model.revision, type(each).__name__, astuple(each)]) for each in questions}
        stored = _read(list(keys.values()))
        self._known |= {each: stored[key] for each, key in keys.items() if key in stored}
        fresh: dict[str, Any] = {}
        told = time.monotonic()
        try:
            missing = [each for each in questions if each not in self._known]
            for count, (question, answer) in enumerate(models.answers(missing) if missing else (), 1):
                self._known[question] = fresh[keys[question]] = answer
                if len(fresh) >= _KEPT_AT_ONCE:
                    _keep(fresh)
                if time.monotonic() - told >= _SECONDS_BETWEEN_NOTICES:
                    notify(f"{done:,} of {rows:,} rows analysed; {count:,} of {len(missing):,} passages read")
                    told = time.monotonic()
        except OSError:
            notify(f"{model.name} could not be downloaded, so the rows that need it are left out.")
            self._missing.add(model)
        finally:
            _keep(fresh)
        if any(each in self._known for each in questions):
            self.used.add(model)


def _store() -> closing[sqlite3.Connection]:
    """It holds hashes and numbers, and no text of a row."""
    (folder := cache_folder() / "matching").mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(folder / f"answers-{FORMAT}.sqlite", timeout=30)
    connection.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT) WITHOUT ROWID")
    return closing(connection)


# Whatever cannot be read or kept is only computed again.
def _read(keys: Sequence[str]) -> dict[str, Any]:
    with suppress(sqlite3.Error, OSError, ValueError), _store() as store:
        query = "SELECT key, answer FROM answers WHERE key IN (SELECT value FROM json_each(?))"
        return {key: json.loads(answer) for key, answer in store.execute(query, [json.dumps(keys)])}
    return {}


def _keep(answers: dict[str, Any]) -> None:
    rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
    answers.clear()
    if rows:
        with suppress(sqlite3.Error, OSError), _store() as store, store:
            store.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
