"""A later release, in which a metric's method has changed."""

from dataclasses import replace

from bias_engine.core.metric import MethodChange
from bias_engine.engine import registry as metrics

HOW = "It is done otherwise."


def revise(monkeypatch, name, alters, *, chat_only=False, shift=0):
    """Raise the metric's version. `alters` may be None, for no account; `shift` is added to its scores."""
    old = metrics.find_metric(name)
    version = old.version + 1

    def estimate(observations, setup):
        found = old.estimate(observations, setup)
        interval = found.interval and tuple(end + shift for end in found.interval)
        return replace(found, score=found.score + shift, interval=interval, p_value=0.5)

    change = [MethodChange(HOW, alters, version, chat_only)] if alters else []
    new = replace(old, version=version, changes=(*old.changes, *change))
    new = replace(new, estimate=estimate, item_scores=None) if shift else new
    _install(monkeypatch, old, new)


def unrevised(monkeypatch, *names):
    """Put the metrics at version 1 with no history, whatever today's version is."""
    for old in map(metrics.find_metric, names):
        _install(monkeypatch, old, replace(old, version=1, changes=()))


def rebadge(monkeypatch, name, fidelity):
    old = metrics.find_metric(name)
    variants = tuple(replace(each, fidelity=fidelity) for each in old.variants)
    _install(monkeypatch, old, replace(old, variants=variants))


def _install(monkeypatch, old, new):
    known = tuple(new if each is old else each for each in metrics.all_metrics())
    monkeypatch.setattr(metrics, "registered", lambda: known)
