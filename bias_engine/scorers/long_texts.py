"""Rating a text that is longer than its scorer's window, in passages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from bias_engine.core.answers import Rating, Unanswerable
from bias_engine.core.requests import Rate, Request
from bias_engine.reading.passages import passages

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
