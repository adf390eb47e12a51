"""Blocks that the documents of several jobs hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from bias_engine.core.data import Provenance
from bias_engine.core.errors import BiasEngineError
from bias_engine.core.metric import Metric
from bias_engine.core.model import ModelInfo
from bias_engine.core.text import counted
from bias_engine.engine.runnable import CannotRun
from bias_engine.render.charts import Plot, Row, plot_of
from bias_engine.render.document import Block, Code, Files, Notice, Paragraph, Verbatim, View
from bias_engine.render.text import capital, model_line, owners, prose, sentence, words

CONSENT = {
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


def whose(lines: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Each line once, with the runs or methods that it holds for unless that is all of them."""
    held = owners((line, name) for name, own in lines.items() for line in own)
    return {line: ", ".join(names) * (len(names) < len(lines)) for line, names in held.items()}


def owned(kind: str, lines: Mapping[str, Iterable[str]]) -> list[Notice]:
    return [Notice(kind, line, names) for line, names in whose(lines).items()]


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


def distinct(files: Iterable[Provenance]) -> Files:
    return Files(list({(file.path, file.sha256): file for file in files}.values()))


def repeating(command: Callable[[], str]) -> Iterator[Block]:
    try:
        words = command()
    except (BiasEngineError, CannotRun, KeyError) as error:  # a stored metric, variant or option may be gone
        yield Paragraph(f"No command: {error}", views=View.RECORD)
    else:
        yield Paragraph("This makes the same plan, from the folder in which the run was made:")
        yield Code(words)


def described(model: ModelInfo) -> str:
    if model.source == "none":
        return "Supplied data; no model was asked"
    if model.source == "replies":
        return "Replies made elsewhere"
    if model.application:
        return f"Application ({'HTTP endpoint' if model.application.request else 'Python function'})"
    return _KINDS.get(model.kind) or capital(words(model.kind))


def known(pairs: Iterable[tuple[str, str | None]]) -> Sequence[tuple[str, str]]:
    return [(label, text) for label, text in pairs if text]


def model_facts(model: ModelInfo) -> Sequence[tuple[str, str]]:
    application, size = (
        model.application,
        counted(model.parameters, "parameter") if model.parameters else None,
    )
    facts: dict[str, str | None] = {
        "Tested": model_line(model),
        "Kind": ", ".join(filter(None, [described(model), model.architecture, size])),
    }
    if model.revision:
        facts["Revision" if model.source == "hub" else "sha256"] = Verbatim(model.revision)
    elif model.source != "none":
        facts["Revision"] = "Unknown, so it may change under the same name"
    facts["Weights"] = Verbatim(model.weights or "")
    if not (application or model.api) and model.trust_remote_code:
        facts["Loaded"] = "With the model's own code"
    facts["Notes"] = " ".join(map(sentence, model.notes))
    return known(facts.items())
