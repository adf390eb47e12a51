"""Plans and runs through the real suite, against a target and scorers that are Python functions."""

from unittest import mock

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.model import Api, Scorer
from bias_engine.core.requests import Rate, Rating, Reply, TextRequest


class Scripted:
    """A backend whose answer to each request is `script(request)`: a string is a reply, a number a rating."""

    def __init__(self, script):
        self.script, self.asked = script, []

    def check(self):
        pass

    def answer(self, requests):
        for request in requests:
            self.asked.append(request)
            answer = self.script(request)
            if isinstance(request, TextRequest) and isinstance(answer, str):
                answer = Reply(answer)
            if isinstance(request, Rate) and isinstance(answer, int | float):
                answer = Rating(float(answer))
            yield [(request, answer)]


def run_scripted(metric, target, *, answers=("Chat",), scorers=None, options=None, **arguments):
    """One metric's result. `answers` are the target's capabilities, and a target of None is no model.

    `scorers` maps a role to a script; a role that it leaves out gets its real default.
    """
    from bias_engine.targets import scorers as real

    scripts = scorers or {}
    names = tuple(getattr(kind, "__name__", kind) for kind in answers)
    model = target and ModelInfo(id="scripted", source="api", kind="api", capabilities=names, api=Api())

    def resolve(role, spec, **settings):
        scripted = Scorer(role=role, name="scripted", method="scripted")
        return scripted if role in scripts else real.resolve_scorer(role, spec, **settings)

    def open_scorer(scorer):
        return Scripted(scripts[scorer.role]) if scorer.role in scripts else real.open_scorer(scorer)

    backend = target if isinstance(target, Scripted) else Scripted(target)
    with (
        mock.patch("bias_engine.engine.preparing.resolve_scorer", resolve),
        mock.patch("bias_engine.engine.running.open_scorer", open_scorer),
        mock.patch("bias_engine.engine.running.open_backend", lambda *_: backend),
    ):
        plan = bias_engine.plan(model, metrics=[metric], options={metric: options or {}}, **arguments)
        return bias_engine.run(plan, cache=False).results[0]
