"""Putting requests straight to a backend."""

from bias_engine import inspect_model
from bias_engine.targets import open_backend


def asker(model, **settings):
    backend = open_backend(inspect_model(model, **settings))

    def ask(*requests):
        answers = {request: answer for batch in backend.answer(requests) for request, answer in batch}
        return [answers[request] for request in requests]

    return ask
