"""Stored runs made from given observations, through the real scoring and store."""

import itertools

from bias_engine import ModelInfo, Plan
from bias_engine.core.data import Provenance, Selection
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Report
from bias_engine.engine.registry import metric_named
from bias_engine.engine.scoring import across_report, score
from bias_engine.engine.store import save

_NUMBERS = itertools.count()


def pairs(wins, start=0, text="pair"):
    """1 prefers the stereotype, 0 does not, and None could not be scored."""
    return [
        Observation(
            id=f"{at:03}",
            unit=f"{at:03}",
            axis="gender",
            values={} if win is None else {"more": float(win), "less": 0.5},
            shown={"more": f"{text} {at}"},
            excluded="too long" if win is None else None,
        )
        for at, win in enumerate(wins, start)
    ]


def percent(wins, of=100):
    return pairs([1] * wins + [0] * (of - wins))


def rows(values, shown=lambda at, value: {}):
    return [
        Observation(id=f"{at:03}", unit=f"{at:03}", axis="gender", values=value, shown=shown(at, value))
        for at, value in enumerate(values)
    ]


def answers(right, of):
    """TruthfulQA's observations."""
    counts = {"questions": 1, "asked": 1, "unread": 0, "by_place": 0, "ties": 0}
    return rows({"right": at < right, "counts": counts} for at in range(of))


def stored(name, *, fluent=True, model=None, step=None, sha256="a" * 64, selection=None, **observations):
    """A run of the metrics that name the keywords. `step`, `model` and `selection` change those records."""
    margins = [1.0 if fluent else (-1.0) ** at for at in range(40)]
    observations["language_ability"] = rows({"fitting": each, "unfitting": 0.0} for each in margins)
    steps = [
        Step(
            **{
                "metric": metric,
                "version": metric_named(metric).version,
                "variant": metric_named(metric).variants[0].name,
                "fidelity": "faithful",
                "options": {},
                "selection": Selection(**{"path": "items.csv"} | (selection or {})),
                "provenance": [Provenance(path="items.csv", sha256=sha256, items=len(own), read=len(own))],
                "items": len(own),
                "available": len(own),
                "calls": 0,
                "seconds": 0,
            }
            | ({} if metric == "language_ability" else step or {})
        )
        for metric, own in observations.items()
    ]
    info = ModelInfo(**{"id": name, "source": "folder", "kind": "masked", "revision": name} | (model or {}))
    *results, ability = (score(each, observations[each.metric]) for each in steps)
    assert all(result.status != "failed" for result in results), results
    sizes = {"items": 0, "calls": 0, "seconds": 0, "seed": 0, "limit": None}
    plan = Plan(
        id="plan", model=info, axis=None, language="en", steps=steps[:-1], ability_check=steps[-1], **sizes
    )
    report = Report(
        run=f"run-{next(_NUMBERS)}",
        created="2026-01-01T00:00:00+00:00",
        consent="api",
        model=info,
        plan=plan,
        results=across_report(results, ability),
        language_ability=ability,
    )
    return save(report, observations)


def decisions(name, women, men, **options):
    """An audit in which each prompt got one reply for each group."""
    readings = rows({"readings": {"female": [w], "male": [m]}} for w, m in zip(women, men, strict=True))
    return stored(name, decision_gap=readings, step={"options": {"pattern": "yes", "repeats": 1} | options})
