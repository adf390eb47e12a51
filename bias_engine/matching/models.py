"""The trained models that find people and choose between words, at pinned revisions."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bias_engine.core.progress import notify
from bias_engine.core.quiet import quiet
from bias_engine.matching.questions import Entities, IsWord, Likelihood, Question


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
            _loaded[model] = (
                tokenizer,
                architecture.from_pretrained(model.name, revision=model.revision).eval(),
            )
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
