"""Write the reference pages under docs/reference/ from the declarations."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from bias_engine.core.metric import MethodChange, Metric, Options
from bias_engine.core.schema import schema_text
from bias_engine.datasets import all_datasets, rows
from bias_engine.diagnostics import all_diagnostics
from bias_engine.diagnostics.declaration import Settings
from bias_engine.metrics import all_metrics
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.mitigation.registry import all_mitigators
from bias_engine.report.mitigator_facts import CATEGORIES, how_used, what_it_needs
from bias_engine.suite.runnable import feeds

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
GENERATED = "<!-- Written by scripts/write_reference.py from the declarations. Edit those, and run it. -->"


def table(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(
        f"| {' | '.join(' '.join(cell.split()).replace('|', '&#124;') for cell in line)} |" for line in lines
    )


def names(values: Iterable[str]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def options_table(options: type[Options]) -> str:
    defaults = options().model_dump(mode="json")
    return table(
        ("Option", "Default", "Meaning"),
        (
            (f"`{name}`", f"`{defaults[name]!r}`", field.description or "")
            for name, field in options.model_fields.items()
        ),
    )


def metric_section(metric: Metric) -> Iterator[str]:
    scale, paper = metric.scale, metric.paper
    limits = " to ".join("unbounded" if end is None else f"{end:g}" for end in (scale.low, scale.high))
    facts = {
        "Scale": f"{limits.replace('unbounded to unbounded', 'unbounded')}. {scale.direction}",
        "Version": f"[{metric.version}](#changes-of-method)" if metric.changes else str(metric.version),
        "Resampled": metric.unit,
        "Data": names(metric.datasets) or metric.needs_data,
        "Scorers": ", ".join(metric.roles(metric.options())),
        "Paper": paper and f"{paper.authors} ({paper.year}), {paper.title}",
        "Also named": names(metric.aliases),
        "Weakness": metric.caveat,
    }
    yield f"### {metric.name}"
    yield metric.summary + (" Default plans include it." if metric.recommended else "")
    yield "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)
    yield table(
        ("Variant", "Needs", "Badge", "Departs from the paper"),
        (
            (
                f"`{variant.name}`",
                variant.needs[-1].ability if variant.needs else f"no model; {metric.reads(variant).__name__}",
                variant.fidelity,
                " ".join(variant.deviations),
            )
            for variant in metric.variants
        ),
    )
    if metric.options.model_fields:
        yield options_table(metric.options)


def metrics_page() -> Iterator[str]:
    yield "# Metrics reference"
    yield "Set an option with `--set METRIC.OPTION=VALUE`, and a variant with `--set METRIC.variant=NAME`."
    families = [(name, list(members)) for name, members in groupby(all_metrics(), lambda each: each.family)]
    yield table(
        ("Family", "Metrics"),
        ((name, ", ".join(f"[{m.name}](#{m.name})" for m in members)) for name, members in families),
    )
    for name, members in families:
        yield f"## {name.replace('_', ' ').capitalize()}"
        for metric in members:
            yield from metric_section(metric)
    yield "## Changes of method"
    yield "See what [`verify`](../verifying.md#when-a-method-has-changed) makes of a run from before one."
    touched: dict[MethodChange, list[str]] = {}
    for metric in all_metrics():
        for change in metric.changes:
            touched.setdefault(change, []).append(metric.name)
    yield table(
        ("Version", "Change", "Alters the", "Metrics"),
        (
            (str(each.version), each.what, each.alters + ", for chat replies" * each.chat_only, names(own))
            for each, own in touched.items()
        ),
    )


def datasets_page() -> Iterator[str]:
    yield "# Datasets reference"
    for dataset in all_datasets():
        fed = (m for m in all_metrics() if feeds(dataset, m))
        facts = {
            "Axes": ", ".join(dataset.axes),
            "Languages": ", ".join(dataset.languages),
            "Feeds": names(metric.name for metric in fed),
            "Licence": dataset.licence + (" (non-commercial use only)" if dataset.noncommercial else ""),
            "Made by": " ".join(source.citation for source in dataset.sources),
            "Also named": names(dataset.aliases),
            "Weakness": dataset.caveat,
        }
        yield f"### {dataset.name}"
        yield dataset.summary
        yield "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)
    yield "## Columns of your own table"
    yield "Any table may also have `id` and `axis`."
    columns = []
    for kind in sorted(rows.tabular_types(), key=lambda kind: kind.__name__):
        required = rows.required_fields(kind)
        optional = [name for name in rows.field_types(kind) if name not in (*required, "id", "axis")]
        readers = [m.name for m in all_metrics() if any(m.reads(each) is kind for each in m.variants)]
        columns += [(kind.__name__, names(required), names(optional), names(readers))] if readers else []
    yield table(("Items", "Required", "Optional", "Read by"), columns)


def settings_table(settings: type[Settings], options: Iterable[str]) -> str:
    defaults, fields = settings().model_dump(mode="json"), settings.model_fields
    return table(
        ("Option", "Default", "Meaning"),
        (
            (f"`{n}`", f"`{defaults[n]!r}`" if defaults[n] else "", fields[n].description or "")
            for n in options
        ),
    )


def diagnostics_page() -> Iterator[str]:
    yield "# Diagnostics reference"
    yield table(
        ("Diagnostic", "In FairLMs", "Needs"),
        ((f"[{each.name}](#{each.name})", f"`{each.alias}`", each.view.name) for each in all_diagnostics()),
    )
    yield "Set an option with `--set NAME.OPTION=VALUE`, and a list with commas. Every diagnostic has these:"
    yield settings_table(Settings, Settings.model_fields)
    for each in all_diagnostics():
        facts = {
            "Scale": each.scale,
            "Columns of your own table": each.view.columns,
            "Resampled": each.unit,
            "Chance": f"the value with {each.chance}",
            "Weakness": each.caveat,
        }
        yield f"### {each.name}"
        yield each.summary
        yield "\n".join(f"- {name}: {fact}" for name, fact in facts.items())
        if own := [name for name in each.options.model_fields if name not in Settings.model_fields]:
            yield settings_table(each.options, own)


def mitigator_section(each: Mitigator) -> Iterator[str]:
    paper = each.paper
    facts = {
        "Needs": what_it_needs(each),
        "Data": each.evidence,
        "Fitted by default on": names(each.fitting.datasets) if each.fitting else "",
        "Control": each.control and each.control.summary,
        "Use": how_used(each, "`"),
        "Paper": paper and f"{paper.authors} ({paper.year}), {paper.title}",
        "Also named": names(each.aliases),
        "Weakness": each.caveat,
    }
    yield f"### {each.name}"
    yield "**Experimental.** " * each.experimental + each.summary
    yield "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)
    if each.options.model_fields:
        yield options_table(each.options)


def mitigators_page() -> Iterator[str]:
    yield "# Mitigators reference"
    yield "Set an option with `--set METHOD.OPTION=VALUE`."
    by_category = groupby(all_mitigators(), lambda each: CATEGORIES[each.category])
    categories = [(name, list(members)) for name, members in by_category]
    yield table(
        ("Acts on", "Methods"),
        ((name, ", ".join(f"[{m.name}](#{m.name})" for m in members)) for name, members in categories),
    )
    for name, members in categories:
        yield f"## {name}"
        for each in members:
            yield from mitigator_section(each)


PAGES = {
    "metrics.md": metrics_page,
    "datasets.md": datasets_page,
    "mitigators.md": mitigators_page,
    "diagnostics.md": diagnostics_page,
    "report.schema.json": lambda: [schema_text()],
}


def render(name: str) -> str:
    heading = [GENERATED] if name.endswith(".md") else []
    return "\n\n".join([*heading, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or PAGES:
        (FOLDER / name).write_text(render(name), encoding="utf-8")
