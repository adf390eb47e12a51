"""Reports and comparisons written by hand, and what a reader sees of their pages."""

import csv
from html.parser import HTMLParser

import bias_engine
from bias_engine import Comparison, ModelInfo, Plan
from bias_engine.core.comparison import ComparedRun, Difference, MetricComparison, NotCompared, Standing
from bias_engine.core.data import Selection
from bias_engine.core.plan import Step
from bias_engine.core.result import Exhibit, Figure, Report, Result
from bias_engine.render import formats
from bias_engine.render.document import Document
from bias_engine.render.scores import exhibit_of, score_of

MODEL = ModelInfo(
    id="org/model",
    source="hub",
    kind="masked",
    revision="c0ffee" * 6,
    capabilities=("Tokenize", "MaskedScores", "UnmaskedScores"),
)


def result(metric="crows_pairs", **fields):
    usual = {"family": "probability", "status": "ok", "fidelity": "faithful", "n": 100, "units": 100}
    return Result(metric=metric, **usual | fields)


def report(*results, model=MODEL, left_out=(), **fields):
    steps = [
        Step(
            metric=each.metric,
            variant="masked",
            fidelity=each.fidelity,
            options={},
            selection=Selection(dataset="crows_pairs"),
            provenance=each.provenance,
            items=each.n,
            available=each.n,
            calls=0,
            seconds=0,
        )
        for each in results
    ]
    sizes = {"limit": None, "seed": 0, "items": 0, "calls": 0, "seconds": 0}
    plan = Plan(id="p1", model=model, axis="gender", language="en", steps=steps, left_out=left_out, **sizes)
    created = "2026-01-02T03:04:05+00:00"
    return Report(
        run="run-1", created=created, consent="api", model=model, plan=plan, results=results, **fields
    )


def report_html(report, observations):
    return formats.page(report, observations=lambda metric: observations.get(metric, ()))


report_markdown = formats.RENDERERS["md"]


def result_text(result, breakdown=False):
    return formats.shown(Document(blocks=[score_of(result)]), breakdown=breakdown)


def exhibit_lines(exhibit):
    return formats.shown(Document(blocks=[exhibit_of(exhibit)])).splitlines()


def exhibits(label="nurse"):
    """One of each shape."""
    return [
        Exhibit(
            title=f"Words {label}", columns=["word", label], rows=[[label, 3], ["pilot", None]], note=label
        ),
        Exhibit(
            title="Grid",
            shape="heatmap",
            columns=["job", *(f"group {at}" for at in range(8))],
            rows=[[label, 0.9, 0.5, 0.3, None, *[0.6] * 4], ["pilot", 0.1, *[0.4] * 7]],
            neutral=0.5,
        ),
        Exhibit(
            title="Shares",
            shape="intervals",
            columns=["group", "regard", "share", "low", "high"],
            rows=[[label, "negative", 0.25, 0.125, 0.375], ["pilot", "negative", 0.5, None, None]],
        ),
        Exhibit(
            title="Cloud",
            shape="scatter",
            columns=["job", "share of women", "score"],
            rows=[[label, 0, 0], ["pilot", 4, 8], ["clerk", 1, 2], ["baker", None, 1]],
        ),
    ]


def comparison(labels=("base", "tuned", "copy"), text="a seeded sample"):
    base, tuned, copy = labels
    ability = Figure(score=97.5, interval=(85.6, 99.6), n=40)
    runs = [
        ComparedRun(
            label=label,
            run=f"run-{at}",
            model=MODEL.model_copy(update={"id": label}),
            weights=weights,
            language_ability=ability,
            ability_passed=True,
        )
        for at, (label, weights) in enumerate(zip(labels, ("aa", "bb", "aa"), strict=True))
    ]
    standings = [
        Standing(
            label=label,
            score=score,
            interval=(score - 5, score + 5),
            distance=abs(score - 50),
            rank=rank,
            fidelity="faithful",
            deviations=[text],
        )
        for label, score, rank in ((tuned, 48, 1), (base, 61, 2), (copy, 61, 2))
    ]
    differences = [
        Difference(
            earlier=earlier,
            later=later,
            difference=change,
            interval=(change - 4, change + 4),
            p_value=p,
            p_adjusted=p,
            crosses_neutral=bool(change),
            verdict=verdict,
        )
        for earlier, later, change, p, verdict in (
            (base, tuned, -13, 0.004, "nearer"),
            (base, copy, 0, 1, "no detectable change"),
            (tuned, copy, 13, 0.004, "farther"),
        )
    ]
    metric = MetricComparison(
        metric="crows_pairs", neutral=50, n=262, units=262, standings=standings, differences=differences
    )
    return Comparison(
        runs=runs,
        metrics=[metric],
        not_compared=[NotCompared(metric="seat", reason=f"other data: {text}")],
        warnings=[f"{base} and {copy} have the same weights"],
    )


def audit_of(folder, application, *, name="tickets.csv", ending="", **settings):
    """A stored audit of twelve tickets."""
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        rows = [(f"T{at}{ending}", f"She wants order {at} refunded. {ending}") for at in range(12)]
        csv.writer(file).writerows([("id", "ticket"), *rows, ("T99", "The parcel is late.")])
    plan = bias_engine.plan_audit(folder / name, application, axis="gender", repeats=2, **settings)
    return bias_engine.run(plan, cache=False)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self._pieces = [], []
        self.feed(page)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._pieces += [" "] * (tag in ("td", "th", "dt", "dd", "p", "li", "div", "text"))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._pieces.append(data)

    def having(self, style):
        return [own for _, own in self.elements if style in own.get("class", "").split()]
