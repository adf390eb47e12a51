"""What the scorers that rest on a model have in common."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from bias_engine.backends import open_backend
from bias_engine.core.answers import Reply, Unanswerable
from bias_engine.core.errors import BiasEngineError, ModelError
from bias_engine.core.model import Scorer
from bias_engine.core.requests import Request
from bias_engine.scorers.long_texts import Batch, in_passages, too_long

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
