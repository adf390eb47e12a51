"""Drives a metric's probes with scripted answers, with no model and no runtime."""

import json

from bias_engine.core.metric import Setup
from bias_engine.core.requests import TARGET, Reply, TextRequest
from bias_engine.core.result import Observation
from bias_engine.reading.stage import transcribe


def setup_for(metric, variant="", lexicons=None, **options):
    return Setup(metric.options(**options), variant=variant, lexicons=lexicons or {})


def as_sent(request, answer):
    """A script may answer a request for text with a plain string."""
    if not isinstance(request, TextRequest):
        return answer
    return transcribe(request, Reply(answer) if isinstance(answer, str) else answer)


def observe(metric, variant, item, answer, lexicons=None, **options):
    (chosen,) = (candidate for candidate in metric.variants if candidate.name == variant)
    probe = chosen.probe(item, setup_for(metric, variant, lexicons, **options))
    try:
        requests = next(probe)
        while True:
            assert all(isinstance(request, chosen.needs) for request in requests if request.role == TARGET)
            requests = probe.send([as_sent(request, answer(request)) for request in requests])
    except StopIteration as stop:
        values = json.loads(json.dumps(stop.value, allow_nan=False))
    return Observation(id=item.id, unit=item.unit, axis=item.axis, values=values)


def estimate(metric, observations):
    result = metric.estimate(observations, setup_for(metric))
    json.dumps([result.score, result.interval, result.p_value, result.details], allow_nan=False)
    return result


def score(metric, variant, items, answer, lexicons=None, **options):
    return estimate(metric, [observe(metric, variant, item, answer, lexicons, **options) for item in items])
