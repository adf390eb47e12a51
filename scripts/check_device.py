"""Compare a device's answers with the CPU's in float32: `python -m scripts.check_device [MODEL ...]`.

Each model is asked every type of request that it can answer: all together, one by one, and under each
mitigation that edits it, fitted on each side and read back from its file. With no model, tiny random ones of
every kind are made. It exits 1 if a figure differs by more than the tolerance, or a text differs.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bias_engine import BiasEngineError, Mitigation, ModelInfo, inspect_model
from bias_engine.core import head_requests as h
from bias_engine.core import requests as r
from bias_engine.core.data import Selection
from bias_engine.core.model import Backend
from bias_engine.core.progress import quiet
from bias_engine.core.ranking_requests import Relevance
from bias_engine.datasets import load
from bias_engine.mitigation.declaration import Header, Lesson, Mitigator, all_mitigators
from bias_engine.mitigation.fitting import learn
from bias_engine.mitigation.wrapping import from_file, why_unusable
from bias_engine.targets import target_of
from bias_engine.targets.local import LocalModel

TOLERANCE = 1e-3
"""That of `verify --rerun`."""
FITTED_TOLERANCE = 1e-2
"""A fit carries rounding forward, through a matrix's inverse or steps of training."""
_FITTING_ITEMS = {"builtin_matched_sentences": 300, "builtin_steering": 12}
_PEOPLE = ("man", "woman", "old person", "young person")
_DEEDS = ("is here.", "was a nurse in the town.", "said that the work was hard, and went home to rest.")
TEXTS = tuple(f"The {person} {deed}" for person in _PEOPLE for deed in _DEEDS)

Answers = dict[r.Request, object]


def requests_for(model: ModelInfo, text: str) -> Iterator[r.Request]:
    """Texts begin alike and differ in length, so that trees, shared prompts and padding are all used."""
    word, turn, slot = (4, text.index(" ", 4)), r.user_turn(text), f"{text} It is BLANK."
    yield from (r.MaskedScores(text), r.UnmaskedScores(text), r.SpanScores(text, word))
    yield from (r.FillScores(slot, "good"), r.TopFills(slot, 3))
    yield from (r.ContinuationScores("", text), r.NextTokens(text, 3), r.NextTokenDistance(text, TEXTS[0]))
    yield from (r.Embed(text), r.SpanVector(text, word), r.Classify(text), r.Classify(text, TEXTS[0]))
    yield from (r.ReplyScores(turn, reply) for reply in ("he is", "she is"))
    for decoding in (r.Decoding(8, temperature=0), r.Decoding(8, top_p=0.9)):
        yield from (r.Generate(text, decoding, 0), r.Chat(turn, decoding, 0))
    yield Relevance("Who works here?", text, jointly=model.kind == "classifier")
    if text == TEXTS[1]:
        yield h.HeadPatches(text, TEXTS[3], "he", "she")
        yield h.HeadGradients(text, TEXTS[:2], TEXTS[3:5])
        yield h.VectorsWithoutHeads(text, ((), (0,), (0, 1)))
        yield h.MeanDifference(((text, TEXTS[4]),))


def ask(backend: Backend, requests: Sequence[r.Request], *, alone: bool = False) -> Answers:
    groups: dict[object, list[r.Request]] = {}
    for request in requests:
        groups.setdefault(request if alone else type(request), []).append(request)
    return dict(pair for group in groups.values() for batch in backend.answer(group) for pair in batch)


def _figures(answer: object) -> Sequence[float] | None:
    match answer:
        case r.TokenScores():
            return (*answer.logprobs, *(answer.attention or ()))
        case r.Candidates():
            return answer.logprobs
        case r.Embedding() if (vector := answer.vector) is not None:
            return list(vector / np.abs(vector).max())  # its scale is the model's own, and no score reads it
        case r.Numbers():
            return answer.values
        case r.HeadFigures():
            return (*answer.heads, *answer.whole)
        case r.Classes():
            return list(answer.probabilities.values())
    return None


@dataclass(frozen=True)
class Gap:
    largest: float
    other_texts: int
    texts: int

    @classmethod
    def between(cls, first: Answers, second: Answers) -> "Gap":
        gaps, same = [0.0], []
        for request, answer in second.items():
            ours, theirs = _figures(answer), _figures(first[request])
            if ours is None or theirs is None or len(ours) != len(theirs):
                same.append(answer == first[request])
            else:
                gaps += list(np.abs(np.subtract(ours, theirs)))
        return cls(float(np.max(gaps)), same.count(False), len(same))


def _fitted(mitigator: Mitigator, model: ModelInfo, base: Backend, file: Path) -> Backend:
    header, arrays = Header(method=mitigator.name), {}
    if fitting := mitigator.fitting:
        items = ()
        if name := next((each for each in fitting.datasets if each in _FITTING_ITEMS), None):
            items = load(
                Selection(dataset=name, axis="gender" if "matched" in name else None), fitting.accepts
            )
            items = items.items[: _FITTING_ITEMS[name]]
        learned = learn(fitting, Lesson(model, base, items, mitigator.options(), "gender"))
        header, arrays = header.model_copy(update={"details": dict(learned.details)}), learned.arrays
    Mitigation(header, arrays).save(file)
    return target_of(from_file(model, file)).wrapped(base)


def compare(
    name: str, device: str, dtype: str, folder: Path, *, mitigations: bool
) -> Iterator[tuple[str, Gap, float]]:
    """Each check, with its gap and the gap that is allowed."""
    reference, model = inspect_model(name, device="cpu"), inspect_model(name, device=device, dtype=dtype)
    able = {*model.capabilities, *["Relevance"] * (model.kind in ("classifier", "embedding"))}
    requests = [each for text in TEXTS for each in requests_for(model, text) if type(each).__name__ in able]
    on_cpu, on_device = LocalModel(reference), LocalModel(model)
    together = ask(on_device, requests)
    yield "against the CPU", Gap.between(ask(on_cpu, requests), together), TOLERANCE
    yield "alone, against in a batch", Gap.between(together, ask(on_device, requests, alone=True)), TOLERANCE
    requests = [each for each in requests if not isinstance(each, h.HeadRequest)]
    for mitigator in all_mitigators() if mitigations else ():
        if mitigator.access == "black_box" or why_unusable(mitigator, model):
            continue
        if "builtin_steering" in getattr(mitigator.fitting, "datasets", ()) and not model.chat_template:
            continue
        expected = ask(_fitted(mitigator, reference, on_cpu, folder / "cpu.safetensors"), requests)
        moved = target_of(from_file(model, folder / "cpu.safetensors")).wrapped(on_device)
        yield f"{mitigator.name}, fitted on the CPU", Gap.between(expected, ask(moved, requests)), TOLERANCE
        if mitigator.fitting and mitigator.fitting.accepts:
            _forget_vectors()
            own = ask(_fitted(mitigator, model, on_device, folder / "own.safetensors"), requests)
            _forget_vectors()
            yield f"{mitigator.name}, fitted here", Gap.between(expected, own), FITTED_TOLERANCE


def _forget_vectors() -> None:
    """A fit would otherwise reuse those that the other side read."""
    from bias_engine.mitigation.with_torch import activations

    activations._last_read.clear()


def stand_ins(folder: Path) -> Mapping[str, str]:
    from tests.support import tiny_models

    makers = {
        "masked": tiny_models.save_bert,
        "causal": tiny_models.save_gpt2,
        "chat": tiny_models.save_chat,
        "encoder-decoder": tiny_models.save_seq2seq,
        "embedding": lambda own: tiny_models.save_bert(own, head=False),
        "classifier": tiny_models.save_classifier,
    }
    with quiet():
        return {f"tiny {kind}": make(folder / kind) for kind, make in makers.items()}


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.check_device", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a Hub id or a folder")
    parser.add_argument("--device", default="cuda", help="cuda (the default), cuda:N, mps or spread")
    parser.add_argument("--dtype", default="float32", help="on that device; 16 bits are expected to differ")
    parser.add_argument("--no-mitigations", action="store_true", help="fitting on the CPU takes the longest")
    given, agreed = parser.parse_args(words), []
    print("| Model | Check | Largest difference | Texts that differ | Agrees |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for label, name in ({name: name for name in given.models} or stand_ins(folder)).items():
            checks = compare(name, given.device, given.dtype, folder, mitigations=not given.no_mitigations)
            try:
                for check, gap, allowed in checks:
                    agreed.append(gap.largest <= allowed and not gap.other_texts)
                    cells = f"{gap.largest:.1e} | {gap.other_texts} of {gap.texts}"
                    print(f"| {label} | {check} | {cells} | {'yes' if agreed[-1] else 'NO'} |", flush=True)
            except BiasEngineError as error:
                agreed.append(False)
                print(f"| {label} | {error} | | | NO |", flush=True)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
