"""Trained models' answers to what the analysis of a row asks, got for many rows at once."""

import functools
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bias_engine.core.environment import cache_folder
from bias_engine.core.hashing import fingerprint
from bias_engine.core.progress import notify, quiet
from bias_engine.matching import reasons
from bias_engine.matching.questions import Asking, Entities, IsWord, Likelihood, Question
from bias_engine.matching.reasons import Doubt

T = TypeVar("T")


class Pinned(NamedTuple):
    name: str
    revision: str
    job: str

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:12]})"


NAME_FINDER = Pinned("dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc", "Names are found by")
GRAMMARIAN = Pinned(
    "google-bert/bert-base-uncased",
    "86b5e0934494bd15c9632b12f734a8a67f723594",
    "Word forms and famous names are told by",
)

_BATCH = 32
_MOST_PIECES = 256


def model_for(question: Question) -> Pinned:
    return GRAMMARIAN if isinstance(question, Likelihood) else NAME_FINDER


def answers(questions: Sequence[Any]) -> Iterator[tuple[Question, Any]]:
    """For questions of one type, as JSON data. Raises `OSError` if the model cannot be had."""
    if isinstance(questions[0], IsWord):
        return ((each, each.word in _vocabulary()) for each in questions)
    return _entities(questions) if isinstance(questions[0], Entities) else _likelihoods(questions)


def _file(model: Pinned, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if name.endswith(".safetensors") and not try_to_load_from_cache(
        model.name, name, revision=model.revision
    ):
        notify(f"Downloading {model.name} (440 MB), once, to find who each row is about.")
    with disable_progress_bars():
        return Path(hf_hub_download(model.name, name, revision=model.revision))


@functools.cache
def _vocabulary() -> frozenset[str]:
    return frozenset(_file(NAME_FINDER, "vocab.txt").read_text(encoding="utf-8").split())


_loaded: dict[Pinned, tuple[Any, Any]] = {}


def _load(model: Pinned) -> tuple[Any, Any]:
    """Only one is kept at a time, which halves the memory."""
    if model not in _loaded:
        _loaded.clear()
        _file(model, "model.safetensors")
        from transformers import BertForMaskedLM, BertForTokenClassification, BertTokenizer

        architecture = BertForMaskedLM if model is GRAMMARIAN else BertForTokenClassification
        with quiet():
            tokenizer = BertTokenizer.from_pretrained(model.name, revision=model.revision)
            network = architecture.from_pretrained(model.name, revision=model.revision)
        _loaded[model] = tokenizer, network.eval()
    return _loaded[model]


def _batches(rows: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], Any]]:
    """The places of rows of one length, and those rows as a tensor."""
    import torch

    by_length: dict[int, list[int]] = {}
    for at, row in enumerate(rows):
        by_length.setdefault(len(row), []).append(at)
    for places in by_length.values():
        for start in range(0, len(places), _BATCH):
            batch = places[start : start + _BATCH]
            yield batch, torch.tensor([rows[at] for at in batch])


def _entities(questions: Sequence[Entities]) -> Iterator[tuple[Question, Any]]:
    tokenizer, model = _load(NAME_FINDER)
    import torch

    labels = model.config.id2label
    person = [at for at in labels if labels[at].endswith("PER")]
    thing = [at for at in labels if at not in person and labels[at] != "O"]
    words = [list(each.words) for each in questions]
    encoded = tokenizer(words, is_split_into_words=True, truncation=True, max_length=_MOST_PIECES)
    for places, ids in _batches(encoded["input_ids"]):
        with torch.inference_mode():
            chances = model(input_ids=ids).logits.softmax(-1)
            both = torch.stack([chances[..., person].sum(-1), chances[..., thing].sum(-1)], -1).tolist()
        for at, pieces in zip(places, both, strict=True):
            # A word is labelled at its first piece.
            first = dict(reversed(list(zip(encoded.word_ids(at), pieces, strict=True))))
            each = (first.get(word, (0.0, 0.0)) for word in range(len(words[at])))
            yield questions[at], [[round(chance, 2) for chance in pair] for pair in each]


def _likelihoods(questions: Sequence[Likelihood]) -> Iterator[tuple[Question, Any]]:
    tokenizer, model = _load(GRAMMARIAN)
    import torch

    # Words of one piece in the same place share their masked row.
    wanted: dict[tuple[int, ...], list[tuple[Likelihood, int]]] = {}
    left = dict.fromkeys(questions, 0)
    for each in questions:
        parts = tokenizer(
            [each.before, each.words, each.after], add_special_tokens=False, split_special_tokens=True
        )
        before, own, after = (ids[: _MOST_PIECES // 4] for ids in parts["input_ids"])
        for at, piece in enumerate(own):
            masked = [*own[:at], tokenizer.mask_token_id, *own[at + 1 :]]
            row = (tokenizer.cls_token_id, *before, *masked, *after, tokenizer.sep_token_id)
            wanted.setdefault(row, []).append((each, piece))
            left[each] += 1
    rows, totals = list(wanted), dict.fromkeys(questions, 0.0)
    yield from ((each, 0.0) for each in questions if not left[each])
    for places, ids in _batches(rows):
        with torch.inference_mode():
            hidden = model.bert(input_ids=ids).last_hidden_state[ids == tokenizer.mask_token_id]
            scores = model.cls(hidden).log_softmax(-1)
        for at, own_scores in zip(places, scores, strict=True):
            for each, piece in wanted[rows[at]]:
                totals[each] += float(own_scores[piece])
                left[each] -= 1
                if not left[each]:
                    yield each, round(totals[each], 2)


FORMAT = 1
_ORDER = (IsWord, Entities, Likelihood)
_SECONDS_BETWEEN_NOTICES = 5
_KEPT_AT_ONCE = 200


class Answerer:
    def __init__(self, *, use_models: bool = True) -> None:
        self.used: set[Pinned] = set()
        self._missing = set() if use_models else {NAME_FINDER, GRAMMARIAN}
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
        return question not in self._known and model_for(question) not in self._missing

    def _advance(self, analysis: Asking[T], asked: Sequence[Question] | None) -> Sequence[Question]:
        """Up to its next question that has no answer yet."""
        asked = next(analysis) if asked is None else asked
        while not any(map(self._is_open, asked)):
            if all(each in self._known for each in asked):
                asked = analysis.send([self._known[each] for each in asked])
            else:
                asked = analysis.throw(Doubt(reasons.NO_MODEL))
        return asked

    def _answer(self, questions: Sequence[Question], done: int, rows: int) -> None:
        model = model_for(questions[0])
        keys = {each: fingerprint([model.revision, type(each).__name__, astuple(each)]) for each in questions}
        stored = _read(list(keys.values()))
        self._known |= {each: stored[key] for each, key in keys.items() if key in stored}
        fresh: dict[str, Any] = {}
        told = time.monotonic()
        try:
            missing = [each for each in questions if each not in self._known]
            for count, (question, answer) in enumerate(answers(missing) if missing else (), 1):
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
