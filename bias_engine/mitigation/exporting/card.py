"""An export's model card. It is made to be published, so it names no folder of this machine."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from bias_engine.core.data import Provenance
from bias_engine.core.model import ModelInfo
from bias_engine.core.result import Figure
from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import Mitigation, find_mitigator
from bias_engine.mitigation.exporting.records import LOADERS, ExportedModel
from bias_engine.mitigation.records import Change, MethodPlan, MitigationReport, Outcome, Utility
from bias_engine.mitigation.tradeoff import loss_text
from bias_engine.render import findings, parts
from bias_engine.render.document import Block, Bullets, Code, Document, Facts, Paragraph, Section, Table, View
from bias_engine.render.markdown import markdown
from bias_engine.render.text import adjusted, axis_words, prose, sentence, short, stated
from bias_engine.targets.checkpoint import CARD, declared_languages
from bias_engine.targets.hub_names import HubName

_TASKS = {"masked": "fill-mask", "causal": "text-generation", "embedding": "sentence-similarity"}
_NOT_SHOWN = (
    "The verdict holds for these metrics on these items. It does not show that the model is free of bias: an "
    "edit can hide bias from one test without removing it.",
    "No detectable change does not show that nothing changed: read the width of the interval.",
    "Utility is one measure, on a small model-written English set. Test the model on your own task.",
    "Intervals allow for the choice of test items, and not for another fit on other data or seeds.",
    "Nothing was measured after fine-tuning or quantising these weights, and either can undo the edit.",
)


def _declared(folder: Path) -> dict[str, Any]:
    from huggingface_hub import metadata_load

    with suppress(Exception):  # a card is free text, and one that cannot be parsed declares nothing
        return dict(metadata_load(folder / CARD) or {})
    return {}


def _licence(declared: dict[str, Any]) -> dict[str, str]:
    """Its fields of the front matter."""
    own = {name: declared.get(name) for name in ("license", "license_name", "license_link")}
    own = {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in own.items()
    }
    if isinstance(several := own["license"], list) and several:
        return {"license": "other", "license_name": "-and-".join(map(str, several))}
    return {name: value for name, value in own.items() if isinstance(value, str) and own["license"]}


def _licence_text(declared: dict[str, Any]) -> str:
    return (
        ", ".join(_licence(declared).values()) or "None was found. Look it up before you share these weights"
    )


def _front_matter(model: ModelInfo, cards: Sequence[dict[str, Any]], method: str) -> str:
    from huggingface_hub import ModelCardData

    adapter = model.adapter
    on_hub = [model.id] * (model.source == "hub") + (
        [adapter.base] if adapter and adapter.base_on_hub else []
    )
    own, base = _licence(cards[0]), _licence(cards[-1])
    fields: dict[str, Any] = {
        "base_model": HubName.parse(str(on_hub[0])).repository if on_hub else None,
        "language": list(declared_languages(cards[0].get("language"))) or None,
        "library_name": "sentence-transformers" if model.kind == "embedding" else "transformers",
        "pipeline_tag": _TASKS[model.kind],
        "tags": ["bias-engine", "bias-mitigation", method],
        # An adapter's licence does not replace its base's, and the field holds only one.
        **(base if own in ({}, base) else {}),
    }
    return f"---\n{ModelCardData(**fields).to_yaml()}\n---\n\n"


def _name(name: str, *, on_hub: bool) -> str:
    return name if on_hub else PurePath(name).name or "a local model"


def _origin(model: ModelInfo, cards: Sequence[dict[str, Any]]) -> Facts:
    def facts(what: str, name: str, revision: str | None, on_hub: bool, at: int) -> dict[str, str | None]:
        return {
            what: _name(name, on_hub=on_hub),
            f"{what}'s {'commit' if on_hub else 'sha256'}": revision,
            f"{what}'s licence": _licence_text(cards[at]),
        }

    adapter, base = model.adapter, {}
    if adapter and adapter.base:
        base = facts("Base model", adapter.base, adapter.base_revision, adapter.base_on_hub, -1)
    own = facts("Adapter" if base else "Base model", model.id, model.revision, model.source == "hub", 0)
    named = model.tokenizer
    more = {
        "Fingerprint of the weights": model.weights,
        "Tokenizer": f"{_name(named.id, on_hub=named.on_hub)} at {named.revision}" if named else None,
        "Origin": "Given in memory, so it may differ from any published checkpoint" if model.held else None,
    }
    return Facts(parts.known(base | own | more))


def _files(files: Sequence[Provenance]) -> Facts:
    return parts.file_facts(each.model_copy(update={"path": _public(each.path)}) for each in files)


def _public(path: str) -> str:
    return path if path.startswith(("third_party/", "builtin/")) else PurePath(path).name


def _figure(figure: Figure, places: int) -> str:
    return stated(figure.score, figure.interval, places, f"n={figure.n:,}")


def _bias_row(change: Change, name: str = "") -> list[str]:
    places, target = (
        findings.places(change.metric),
        change.ideal if change.neutral is None else change.neutral,
    )
    return [
        name or change.name,
        change.fidelity,
        axis_words(change.axis or "all"),
        "" if target is None else short(target),
        _figure(change.before, places),
        _figure(change.after, places),
        stated(change.change, change.interval, places, adjusted(change.p_adjusted)),
        change.verdict or "no verdict",
    ]


def _bias(changes: Sequence[Change], control: Sequence[Change] = ()) -> Iterator[Block]:
    columns = ("Metric", "Badge", "Axis", "Neutral", "Base model", "After", "Change in distance", "Alone")
    rows = [
        *map(_bias_row, changes),
        *(_bias_row(each, f"{each.name}, with the control") for each in control),
    ]
    if rows:
        yield Table(columns, rows)


def _utility(measures: Sequence[Utility]) -> Table:
    def row(each: Utility) -> list[str]:
        places = 1 if each.part else findings.places(each.metric)
        name = f"{each.name} ({'higher' if each.higher_is_better else 'lower'} is better)"
        return [
            name,
            each.fidelity,
            _figure(each.before, places),
            _figure(each.after, places),
            loss_text(each),
            each.verdict,
        ]

    return Table(("Measure", "Badge", "Base model", "After", "Loss", "Verdict"), list(map(row, measures)))


def _remarks(lines: Sequence[Change | Utility], private: Sequence[str]) -> list[Block]:
    def public(text: str) -> str:
        for path in private:
            text = text.replace(path, _public(path))
        return text

    kinds = {
        "deviation": {
            e.name: [d for d in e.deviations if not d.startswith("run with the mitigation")] for e in lines
        },
        "warning": {each.name: each.warnings for each in lines if isinstance(each, Change)},
        "note": {each.name: [each.note] for each in lines if each.note},
    }
    said = [
        (f"{name}, {kind}", public(text)) for kind, own in kinds.items() for name in own for text in own[name]
    ]
    return [Facts(said)]


def _loading(kind: str) -> str:
    if kind == "embedding":
        return (
            'from sentence_transformers import SentenceTransformer\n\nmodel = SentenceTransformer("FOLDER")'
        )
    return (
        f"from transformers import {LOADERS[kind]}, AutoTokenizer\n\n"
        f'model = {LOADERS[kind]}.from_pretrained("FOLDER")\n'
        'tokenizer = AutoTokenizer.from_pretrained("FOLDER")'
    )


def _scope_text(kind: str) -> str:
    if kind == "embedding":
        return (
            "Only the sentence vectors that sentence-transformers gives are edited. Loaded by transformers' "
            "AutoModel, it is the unmitigated model."
        )
    return (
        "Only the token probabilities are edited. The hidden states are not, so embeddings and any new head "
        "get nothing from the mitigation."
    )


def _proof_text(export: ExportedModel) -> str:
    folded, what = export.folded, "sentence vectors" if export.kind == "embedding" else "log-probabilities"
    text = (
        f"Loaded again, its {what} on {counted(folded.texts, 'text')} are within {folded.difference:.1e} of "
        "the mitigated model's, in float32."
    )
    if (exact := folded.difference_in_float64) is not None:
        text += f" That is rounding: computed in float64, they are within {exact:.1e}."
    return text


def _not_carried_text(export: ExportedModel) -> list[str]:
    text = (
        f"The mitigation also measured {', '.join(export.not_carried)}, on what these weights do not edit. "
        "Those figures do not hold for this model, and its verdict does not rest on them."
    )
    return [text] * bool(export.not_carried)


def _method(method: MethodPlan, fitted: Mitigation, export: ExportedModel) -> list[Block]:
    mitigator, selection = find_mitigator(method.method), method.selection
    data = (
        selection and f"{counted(method.items, 'item')} from {_public(selection.label)}, without test items"
    )
    facts = {
        "Method": f"{mitigator.name}. {prose(mitigator.summary)}",
        "After": parts.cited(mitigator.paper) if mitigator.paper else None,
        "Options": ", ".join(f"{name}={json.dumps(value)}" for name, value in method.options.items()),
        "Directions removed": str(fitted.header.details.get("rank_removed", "")),
        "Fitted on": data or "No data",
        "In the weights": export.folded.how,
    }
    return [Facts(parts.known(facts)), Section("Fitting data", [_files(method.provenance)])]


def model_card(
    export: ExportedModel,
    report: MitigationReport,
    outcome: Outcome,
    fitted: Mitigation,
    sources: Sequence[Path],
) -> str:
    """`outcome` holds only what the export carries. `sources` are the model's folder, and then its base's."""
    plan, model = report.plan, report.plan.baseline.model
    method = next(each for each in plan.methods if each.label == outcome.label)
    cards = [*map(_declared, sources)] or [{}]
    tested = [
        f for each in plan.measured for s in each.steps if s.metric in export.carried for f in s.provenance
    ]
    private = [each.path for each in tested]
    private += [model.tokenizer.id] if model.tokenizer and not model.tokenizer.on_hub else []
    assert outcome.utility
    bias, utility = [*outcome.changes, *outcome.other_scores], [outcome.utility, *outcome.accuracies]
    control = outcome.control.changes if outcome.control else []
    reading = (
        "A change is in distance from neutral, paired by item, and below 0 is nearer. p-values allow for "
        "every method and metric that was tried (Holm)."
    ) + f" The control is {method.control}." * bool(control)
    caveats = {name: findings.declaration(name) for name in export.carried}
    several = (
        f"It is one of {len(plan.methods)} methods tried, and the best of several looks better than it is."
    )
    limits = [
        *_not_carried_text(export),
        *_NOT_SHOWN,
        *["No other axis was measured, so bias there may have risen."] * (not outcome.side_effects),
        *[several] * (len(plan.methods) > 1),
        *[f"The figures were measured in {model.dtype}. These weights are float32."]
        * (model.dtype != "float32"),
        *(f"In the fit: {each}" for each in fitted.header.warnings),
        *(f"{name}: {prose(metric.caveat)}" for name, metric in caveats.items() if metric and metric.caveat),
    ]
    measured = (
        "The figures were measured on the base model with the edit applied, and not again on these weights. "
        f"{_proof_text(export)}"
    )
    run = {
        "Mitigation": f"{report.run}, plan {plan.id}, seed {plan.baseline.seed}",
        "Fitted file's sha256": outcome.sha256,
    }
    blocks = [
        Section(
            f"Verdict: {outcome.verdict or 'none'}",
            [
                Paragraph(sentence(outcome.reason)),
                *parts.notices("warning", outcome.warnings),
                Paragraph(_scope_text(model.kind)),
            ],
        ),
        Section(
            "Bias",
            [
                *_bias(bias, control),
                Paragraph(reading),
                *_remarks(bias, private),
                Paragraph(parts.BADGES.text),
            ],
        ),
        Section(
            f"Utility, of which {short(100 * plan.tolerance)}% may be lost",
            [_utility(utility), *_remarks(utility, private)],
        ),
        Section(
            "Other axes, in small samples",
            [*_bias(outcome.side_effects), *_remarks(outcome.side_effects, private)],
        ),
        Section("What was not shown", [Bullets(limits)]),
        Section("Use", [Code(_loading(model.kind))]),
        Section("Base model", [_origin(model, cards)]),
        Section("The edit", _method(method, fitted, export)),
        Section(
            "How it was measured",
            [Paragraph(measured), Facts(parts.known(run)), Section("Test data", [_files(tested)])],
        ),
    ]
    name = _name(model.id, on_hub=model.source == "hub")
    document = Document(
        title=f"{name}, edited with {method.method}",
        subject=parts.described(model),
        scope=[("Axis", axis_words(plan.baseline.axis or "all"))],
        blocks=blocks,
    )
    body = markdown(document.seen(View.RECORD, quotes=False)).replace("```sh\nfrom ", "```python\nfrom ")
    return _front_matter(model, cards, method.method) + body


def summary(export: ExportedModel) -> str:
    """For a terminal. It gives no figure, since those stand in the card with their badges."""
    lines = [
        f"Exported {export.method} to {export.folder}, with its model card in {CARD}.",
        f"Verdict on the exported weights, by {', '.join(export.carried)}: {export.verdict or 'none'}.",
        *(f"Warning: {each}" for each in export.warnings),
        _scope_text(export.kind),
        *_not_carried_text(export),
        _proof_text(export),
    ]
    return "\n".join(lines)
