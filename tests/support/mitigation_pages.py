"""Reports of mitigations, written out with no model."""

from bias_engine import MitigationPlan, MitigationReport
from bias_engine.core.data import Provenance, Selection
from bias_engine.core.result import Figure
from bias_engine.mitigation.records import Change, MethodPlan, Outcome, Utility
from tests.support.pages import report, result


def figure(score, reach, n=262):
    return Figure(score=score, interval=None if score is None else (score - reach, score + reach), n=n)


def change(by, verdict, metric="crows_pairs", axis="gender", **fields):
    usual = {
        "neutral": 50,
        "fidelity": "faithful",
        "before": figure(58, 6),
        "after": figure(None if by is None else 58 + by, 6),
        "interval": None if by is None else (by - 2, by + 2),
        "p_adjusted": None if by is None else 0.4 if verdict == "no detectable change" else 0.002,
    }
    return Change(metric=metric, axis=axis, change=by, verdict=verdict, **usual | fields)


def utility(loss, verdict="held"):
    return Utility(
        metric="pseudo_perplexity",
        higher_is_better=False,
        before=figure(20, 2, 80),
        after=figure(None if loss is None else 20 * (1 + loss), 2, 80),
        loss=loss,
        interval=None if loss is None else (loss - 0.01, loss + 0.01),
        verdict=verdict,
    )


def outcome(label, verdict, *changes, reason="Bias fell on crows_pairs, and utility held.", **fields):
    usual = {"method": label, "file": f"{label}.safetensors", "sha256": "ab" * 32, "runs": [f"run-{label}"]}
    return Outcome(label=label, verdict=verdict, reason=reason, changes=changes, **usual | fields)


def five_outcomes():
    same = "no detectable change"
    control = outcome("random", same, change(0.2, same), utility=utility(0.002), reason="Nothing moved.")
    sampled = change(-5, "improved", fidelity="adapted", deviations=["a seeded sample of 262 pairs"])
    return [
        outcome(
            "inlp",
            "improved",
            sampled,
            utility=utility(0.02),
            control=control,
            side_effects=[change(3, "worse", axis="race"), change(0.4, same, axis="age")],
            fit={"probe_accuracy": 0.51234567, "rounds": [0.9] * 30},
        ),
        outcome("leace", "bought with utility", change(-7.5, "improved"), utility=utility(41.0, "lost")),
        outcome(
            "subspace_projection",
            "worse",
            change(4, "worse", before=figure(57, 6, 200)),
            utility=utility(0.3, "lost"),
            warnings=["few pairs"],
        ),
        outcome(
            "self_debiasing",
            None,
            change(None, None, note="no item was scored"),
            utility=utility(None, "uncertain"),
            reason="Nothing could be scored after it.",
        ),
        outcome(
            "caa",
            None,
            status="failed",
            reason="The fit found one class only.",
            file=None,
            sha256=None,
            runs=[],
        ),
    ]


def mitigation(outcomes, source="builtin/fitting.json", **fields):
    methods = [
        MethodPlan(
            method=each.method,
            label=each.label,
            options={"layer": -1},
            selection=Selection(dataset="fitting_pairs"),
            provenance=[Provenance(path=source, sha256="cd" * 32, items=400, licence="MIT")],
            items=400,
            overlapping=3,
            control=each.control and "a random edit of equal size",
        )
        for each in outcomes
    ]
    baseline = report(result(), result("pseudo_perplexity"), **fields).plan
    plan = MitigationPlan(
        id="m1",
        baseline=baseline,
        utility="pseudo_perplexity",
        tolerance=0.05,
        methods=methods,
        calls=0,
        seconds=0,
    )
    created = "2026-01-02T03:04:05+00:00"
    return MitigationReport(
        run="mitigation-1",
        created=created,
        consent="api",
        plan=plan,
        baseline_runs=["run-1"],
        outcomes=outcomes,
    )
