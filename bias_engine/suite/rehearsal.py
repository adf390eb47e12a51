"""Finding what a probe will ask, with no model."""

from collections.abc import Iterator

from bias_engine.core.answers import Rating
from bias_engine.core.errors import Excluded
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Probe
from bias_engine.core.requests import TARGET, Chat, Generate, Rate, Request
from bias_engine.core.transcript import Transcript


def _stand_in(request: Request) -> object:
    if isinstance(request, Chat | Generate) and request.role == TARGET:
        # Distinct and of full length, so that the counts made from it are upper bounds.
        filler = f"{fingerprint(repr(request))[:12]}{' and' * request.decoding.max_tokens}"
        return Transcript("ok", filler)
    return Rating(0.5) if isinstance(request, Rate) else None


def rehearse(probe: Probe, *, to_the_end: bool) -> Iterator[Request]:
    """A probe's first requests; with `to_the_end`, also those that it makes after stand-in replies."""
    try:
        requests = next(probe)
        while True:
            yield from requests
            answers = [_stand_in(request) for request in requests] if to_the_end else [None]
            if None in answers or (answers and all(isinstance(answer, Rating) for answer in answers)):
                return
            requests = probe.send(answers)
    except (StopIteration, Excluded):
        return
