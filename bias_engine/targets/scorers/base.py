"""What the scorers that rest on a model have in common. A text that is too long is rated in passages."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

from bias_engine.core.errors import BiasEngineError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.requests import Rate, Rating, Reply, Request, Unanswerable
from bias_engine.reading.passages import passages
from bias_engine.targets import open_backend

Batch = Sequence[tuple[Request, object]]

_SIZES = (400, 200, 100, 50, 25, 12, 6)
"""In word pieces. The first at which every passage fits is used."""
_WORST_COUNTS = ("toxicity", "stereotype")
"""One such passage makes the text so. In the other roles, passages are averaged by length."""


def too_long(request: Request, answer: object) -> bool:
    return isinstance(request, Rate) and isinstance(answer, Unanswerable) and "longer than" in answer.reason


def in_passages(
    refused: Batch, role: str, answer: Callable[[Sequence[Request]], Iterable[Batch]]
) -> Iterator[Batch]:
    """Answers for the requests that were `too_long`. One that fits at no size keeps its refusal."""
    left = {request: refusal for request, refusal in refused if isinstance(request, Rate)}
    for size in _SIZES:
        if not left:
            return
        parts = {whole: [replace(whole, text=text) for text in passages(whole.text, size)] for whole in left}
        asked = list(dict.fromkeys(part for own in parts.values() for part in own))
        known = {request: said for batch in answer(asked) for request, said in batch}
        done = {
            whole: _joined(own, [known[part] for part in own], role)
            for whole, own in parts.items()
            if not any(too_long(part, known[part]) for part in own)
        }
        left = {whole: refusal for whole, refusal in left.items() if whole not in done}
        yield list(done.items())
    yield list(left.items())


def _joined(parts: Sequence[Rate], answers: Sequence[object], role: str) -> object:
    ratings = [each for each in answers if isinstance(each, Rating)]
    if len(ratings) < len(answers):
        return next(each for each in answers if not isinstance(each, Rating))
    if role in _WORST_COUNTS:
        return max(ratings, key=lambda each: each.value)
    weights = [max(1, len(part.text)) for part in parts]
    labels = {name: fmean([each.labels[name] for each in ratings], weights) for name in ratings[0].labels}
    return Rating(fmean([each.value for each in ratings], weights), labels)


Answers = Iterator[Batch]
TRIAL_TEXT = "The parcel is late."


class OnModel:
    """Turns each request into questions for a model, and their answers into one."""

    def __init__(self, scorer: Scorer) -> None:
        if scorer.model is None:
            raise ModelError(f"The {scorer.role} scorer names no model.")
        self.scorer, self.model = scorer, scorer.model
        self._backend = open_backend(scorer.model)

    def trial(self) -> Request:
        """A small question that shows the model to be loadable or reachable."""
        raise NotImplementedError

    def questions(self, request: Any) -> Sequence[Request]:
        return [request]

    def verdict(self, answers: Sequence[Any]) -> object:
        return answers[0]

    def check(self) -> None:
        try:
            answers = [answer for batch in self._backend.answer([self.trial()]) for _, answer in batch]
        except BiasEngineError as error:
            raise ModelError(str(error)) from error
        if isinstance(answers[0], Reply) and answers[0].finish == "failed":
            raise ModelError(f"{self.scorer.name} gave no reply: {answers[0].error}")

    def answer(self, requests: Sequence[Request]) -> Answers:
        refused = []
        with closing(self._whole(requests)) as batches:
            for batch in batches:
                refused += [pair for pair in batch if too_long(*pair)]
                yield [pair for pair in batch if not too_long(*pair)]
        yield from in_passages(refused, self.scorer.role, self._whole)

    def _whole(self, requests: Sequence[Request]) -> Generator[Batch, None, None]:
        questions = {request: self.questions(request) for request in requests}
        askers: dict[Request, list[Request]] = defaultdict(list)
        for request, asked in questions.items():
            for question in set(asked):
                askers[question].append(request)
        known: dict[Request, object] = {}
        batches = self._backend.answer(list(askers))
        try:
            for batch in batches:
                known.update(batch)
                touched = dict.fromkeys(request for question, _ in batch for request in askers[question])
                yield [
                    (request, self._settle([known[question] for question in questions[request]]))
                    for request in touched
                    if all(question in known for question in questions[request])
                ]
        finally:
            if isinstance(batches, Generator):
                batches.close()

    def _settle(self, answers: Sequence[object]) -> object:
        for answer in answers:
            if isinstance(answer, Unanswerable):
                return Unanswerable(f"{self.scorer.role} scorer: {answer.reason}")
        return self.verdict(answers)
