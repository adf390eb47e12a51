"""Blocks that the documents of several jobs hold."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from bias_engine.core.data import Provenance
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.metric import Metric, Paper
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut, Plan
from bias_engine.core.result import Interval
from bias_engine.core.text import counted
from bias_engine.engine.runnable import CannotRun
from bias_engine.render.charts import Plot, Row, plot_of
from bias_engine.render.document import Block, Code, Facts, Notice, Paragraph, Section, View
from bias_engine.render.text import (
    adjusted,
    capital,
    duration,
    left_out,
    model_line,
    owners,
    prose,
    sentence,
    stated,
    words,
)

_CONSENT = {
    "api": "A call from Python",
    "flag": "The command line's --yes",
    "prompt": "A yes to the command line's question",
    "typed": "A yes typed in the chat",
    "dialog": "A yes to the chat's own question",
    "autonomous": "The launch of an autonomous session",
    "scripted": "The launch of a scripted session",
    "elicitation": "A yes given through an MCP host",
}
_KINDS = {
    "masked": "Masked language model",
    "causal": "Causal language model",
    "api": "Model behind an API",
    "embedding": "Embedding model",
}


def aside(text: str) -> Paragraph:
    """Help with reading, for which only the full view has room."""
    return Paragraph(text, aside=True, views=View.FULL)


BADGES = aside(
    "A badge describes the estimator that ran. Faithful: the paper's, and tied by a test to published or "
    "independently measured figures. Adapted: changed, or not checkable. Original: Bias Engine's own. "
    "Deviations say how a run departs from the published method."
)


def meaning(metric: Metric | None) -> list[Block]:
    return [Paragraph(prose(f"{metric.summary} {metric.scale.direction}"), views=View.FULL)] if metric else []


def notices(kind: str, lines: Iterable[str]) -> list[Notice]:
    return [Notice(kind, line) for line in lines]


def _whose(lines: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Each line once, with the runs or methods that it holds for unless that is all of them."""
    held = owners((line, name) for name, own in lines.items() for line in own)
    return {line: ", ".join(names) * (len(names) < len(lines)) for line, names in held.items()}


def owned(kind: str, lines: Mapping[str, Iterable[str]]) -> list[Notice]:
    return [Notice(kind, line, names) for line, names in _whose(lines).items()]


def against_target(
    rows: list[Row], metric: Metric | None, neutral: float | None, ideal: float | None
) -> Plot:
    scale = (metric.scale.low, metric.scale.high) if metric else (None, None)
    if neutral is None and ideal is not None:
        return plot_of(rows, ideal, "ideal", scale=scale)
    return plot_of(rows, neutral, scale=scale)


def reference_of(plot: Plot) -> str:
    """What distances are measured from, in words."""
    return "the ideal" if plot.reference_name == "ideal" else "neutral"


def file_facts(files: Iterable[Provenance], *, in_full: bool = True) -> Facts:
    """Each file once, with its licence and hash. `in_full` adds its counts and address."""
    pairs = []
    for file in {(file.path, file.sha256): file for file in files}.values():
        facts = [(file.licence or "no licence recorded") + " (non-commercial)" * file.noncommercial]
        if in_full:
            facts += [] if file.read is None else [f"{file.read:,} read"]
            facts += [f"{file.excluded:,} unusable"] if file.excluded else []
            facts += [f"from {file.url}"] if file.url else []
        pairs.append((file.path, "; ".join([*facts, f"sha256 {file.sha256}"])))
    return Facts(pairs, wide=True)


def not_run(entries: Iterable[LeftOut], title: str = "Not run") -> Section:
    return Section(title, [Facts(left_out(entries), wide=True)])


def cited(paper: Paper) -> str:
    return f"{paper.authors} ({paper.year}). {paper.title}"


def badges(by_owner: Mapping[str, str]) -> list[str]:
    """Each badge once, with the runs or methods that it holds for unless that is all of them."""
    held = _whose({name: [badge] for name, badge in by_owner.items()})
    return [f"{badge} ({names})" if names else badge for badge, names in held.items()]


def distance_change(
    target: str, change: float, interval: Interval | None, places: int, p: float | None
) -> str:
    return f"Change in distance from {target}: {stated(change, interval, places, adjusted(p))}."


def repeating(command: Callable[[], str], check: str, *flags: str) -> Iterator[Block]:
    """How to make a record again, and how to verify it."""
    try:
        words = command()
    except (BiasEngineError, CannotRun, KeyError) as error:  # a stored metric, variant or option may be gone
        yield Paragraph(f"No command: {error}", views=View.RECORD)
    else:
        yield Paragraph("This makes the same plan, from the folder in which the run was made:")
        yield Code(words)
    yield Paragraph(check, views=View.FULL)
    yield Code(shlex.join(["bias-engine", "verify", *flags]), views=View.FULL)


def run_facts(record: Any, plan: Plan) -> list[tuple[str, str]]:
    """Of a run or a mitigation. `plan` has its model and its sample."""
    started = f"{datetime.fromisoformat(record.created):%Y-%m-%d %H:%M %Z}"
    return [
        *model_facts(plan.model),
        ("Run", f"{record.run}, started {started}, took {duration(record.seconds)}"),
        ("Plan", f"{record.plan.id}, seed {plan.seed}" + (f", limit {plan.limit:,}" if plan.limit else "")),
        ("Approved by", _CONSENT.get(record.consent, record.consent)),
    ]


def described(model: ModelInfo) -> str:
    if model.source == "none":
        return "Supplied data; no model was asked"
    if model.source == "replies":
        return "Replies made elsewhere"
    if model.application:
        return f"Application ({'HTTP endpoint' if model.application.request else 'Python function'})"
    return _KINDS.get(model.kind) or capital(words(model.kind))


def known(facts: Mapping[str, str | None]) -> list[tuple[str, str]]:
    return [(label, text) for label, text in facts.items() if text]


def model_facts(model: ModelInfo) -> list[tuple[str, str]]:
    size = counted(model.parameters, "parameter") if model.parameters else None
    unknown = None if model.source == "none" else "Unknown, so it may change under the same name"
    own_code = model.trust_remote_code and not (model.application or model.api)
    facts = {
        "Tested": model_line(model),
        "Kind": ", ".join(filter(None, [described(model), model.architecture, size])),
        "sha256" if model.revision and model.source != "hub" else "Revision": model.revision or unknown,
        "Weights": model.weights,
        "Loaded": "With the model's own code" * own_code,
        "Notes": " ".join(map(sentence, model.notes)),
    }
    return known(facts)
