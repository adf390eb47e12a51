"""Write the generated pages of docs/reference/ from the declarations, the commands and the docstrings."""

import inspect
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

import bias_engine
from bias_agent.tools import TOOLS
from bias_engine.cli import app
from bias_engine.core.metric import MethodChange, Metric, Options
from bias_engine.core.result import schema_text
from bias_engine.datasets import all_datasets, rows
from bias_engine.diagnostics.checks import all_diagnostics
from bias_engine.diagnostics.declaration import Settings
from bias_engine.engine.registry import all_metrics
from bias_engine.engine.runnable import feeds
from bias_engine.mitigation.declaration import CATEGORIES, Mitigator, all_mitigators, how_used, what_it_needs

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
GENERATED = "<!-- Written by scripts/write_reference.py from the code. Edit that, and run it. -->"
SHORT = 6
"""A text of up to this many words is repeated, since a link to it would be no shorter."""


def table(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(
        f"| {' | '.join(' '.join(cell.split()).replace('|', '&#124;') for cell in line)} |" for line in lines
    )


def names(values: Iterable[str]) -> str:
    return ", ".join(f"`{value}`" for value in values)


class Page:
    """Says each long fact and each option once. A later section links to the first that has it."""

    def __init__(self) -> None:
        self.first_fact: dict[tuple[str, str], str] = {}
        self.first_option: dict[tuple[str, str], tuple[str, object]] = {}

    def facts(self, section: str, facts: Mapping[str, str | None]) -> str:
        lines = []
        for name, fact in facts.items():
            if fact:
                first = self.first_fact.setdefault((name, fact), section)
                # A score cannot be read without its scale, so that always stands in place.
                said = first != section and name != "Scale" and len(fact.split()) > SHORT
                lines.append(f"- {name}: {f'as for {link(first)}' if said else fact}")
        return "\n".join(lines)

    def options(self, section: str, options: type[Options]) -> Iterator[str]:
        own = []
        shared: dict[str, list[str]] = {}
        for name, default in options().model_dump(mode="json").items():
            meaning = " ".join((options.model_fields[name].description or "").split())
            first, its_default = self.first_option.setdefault((name, meaning), (section, default))
            if first == section or not meaning:
                own.append(f"- `{name}={default!r}`" + f": {meaning}" * bool(meaning))
            else:
                shared.setdefault(first, []).append(name if default == its_default else f"{name}={default!r}")
        lines = [*own, *(f"- {names(same)}: as for {link(first)}" for first, same in shared.items())]
        if lines:
            yield "Options:\n\n" + "\n".join(lines)


def link(section: str) -> str:
    return f"[{section}](#{section})"


def shared_deviations() -> list[str]:
    counts = Counter(line for metric in all_metrics() for each in metric.variants for line in each.deviations)
    return [line for line, count in counts.items() if count > 1]


def metric_section(metric: Metric, page: Page, shared: Sequence[str]) -> Iterator[str]:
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
    for variant in metric.variants:
        needs = variant.needs[-1].ability if variant.needs else f"a table of {metric.reads(variant).__name__}"
        deviations = (
            f"[D{shared.index(line) + 1}](#shared-deviations)" if line in shared else line
            for line in variant.deviations
        )
        facts[f"Variant `{variant.name}` ({variant.fidelity})"] = " ".join([f"needs {needs}.", *deviations])
    yield f"### {metric.name}"
    yield metric.summary + (" Default plans include it." if metric.recommended else "")
    yield page.facts(metric.name, facts)
    yield from page.options(metric.name, metric.options)


def metrics_page() -> Iterator[str]:
    yield "# Metrics reference"
    yield (
        "Set an option with `--set METRIC.OPTION=VALUE`, and a variant with `--set METRIC.variant=NAME`. "
        "Options are shown with their defaults, and one that links to another metric has that metric's "
        "default unless another is shown. Each variant has its badge, and how it departs from the paper."
    )
    page, shared = Page(), shared_deviations()
    families = [(name, list(members)) for name, members in groupby(all_metrics(), lambda each: each.family)]
    yield table(
        ("Family", "Metrics"),
        ((name, ", ".join(link(m.name) for m in members)) for name, members in families),
    )
    for name, members in families:
        yield f"## {name.replace('_', ' ').capitalize()}"
        for metric in members:
            yield from metric_section(metric, page, shared)
    yield "## Shared deviations"
    yield "\n".join(f"- D{number}: {line}" for number, line in enumerate(shared, 1))
    yield "## Changes of method"
    yield "See what [`verify`](../reports.md#when-a-method-has-changed) makes of a run from before one."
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
    yield "Name one with `--dataset`. `prompt_benchmarks` names the data of all the prompt metrics at once."
    page = Page()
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
        yield page.facts(dataset.name, facts)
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
        ((link(each.name), f"`{each.alias}`", each.view.name) for each in all_diagnostics()),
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


def mitigator_section(each: Mitigator, page: Page) -> Iterator[str]:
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
    yield page.facts(each.name, facts)
    yield from page.options(each.name, each.options)


def mitigators_page() -> Iterator[str]:
    yield "# Mitigators reference"
    yield "Set an option with `--set METHOD.OPTION=VALUE`. Options are shown with their defaults."
    page = Page()
    by_category = groupby(all_mitigators(), lambda each: CATEGORIES[each.category])
    categories = [(name, list(members)) for name, members in by_category]
    yield table(
        ("Acts on", "Methods"),
        ((name, ", ".join(link(m.name) for m in members)) for name, members in categories),
    )
    for name, members in categories:
        yield f"## {name}"
        for each in members:
            yield from mitigator_section(each, page)


def flag(option: Any) -> str:
    default = "" if option.is_flag or option.default in (None, "", (), []) else f"Default: {option.default}."
    meaning = " ".join(filter(None, [option.help, default]))
    return f"- `{' '.join(filter(None, [', '.join(option.opts), option.metavar]))}`: {meaning}"


def commands_page() -> Iterator[str]:
    yield "# Commands reference"
    yield "See also [the exit codes and variables](files.md), and [the chat](../chat.md) for `bias-agent`."
    first: dict[str, str] = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        own = [f"- `{each.metavar}`: {each.help}" for each in arguments if each.help]
        shared: dict[str, list[str]] = {}
        for option in (each for each in command.params if each not in arguments and not each.hidden):
            if (where := first.setdefault(flag(option), name)) == name:
                own.append(flag(option))
            else:
                shared.setdefault(where, []).append(option.opts[0])
        yield f"## {name}"
        yield f"`{' '.join(['bias-engine', name, *(each.metavar for each in arguments)])}`"
        yield command.help
        yield "\n".join([*own, *(f"- {names(same)}: as for {link(where)}" for where, same in shared.items())])


def python_page() -> Iterator[str]:
    yield "# Python reference"
    yield "These are the names in `bias_engine.__all__`. `help()` gives each call's types and defaults."
    members = {name: getattr(bias_engine, name) for name in bias_engine.__all__}
    for name, function in members.items():
        if inspect.isfunction(function):
            parameters = inspect.signature(function).parameters.values()
            shown = ("**" * (each.kind is each.VAR_KEYWORD) + each.name for each in parameters)
            yield f"## {name}"
            yield f"`{name}({', '.join(shown)})`"
            yield inspect.getdoc(function) or ""
    yield "## Types"
    yield table(
        ("Type", "Fields"),
        (
            (
                f"`{name}`",
                names(getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", ())),
            )
            for name, kind in members.items()
            if inspect.isclass(kind) and not issubclass(kind, BaseException)
        ),
    )


def tools_page() -> Iterator[str]:
    yield "# Tools reference"
    yield "`?` marks an optional argument. [Another page](files.md#what-the-tools-return) has the results."
    for tool in TOOLS:
        required = tool.schema["required"]
        yield f"## {tool.name}"
        yield tool.description
        yield "\n".join(
            f"- `{name}{'?' * (name not in required)}`: {field.get('description', field['type'])}"
            for name, field in tool.schema["properties"].items()
        )


PAGES = {
    "commands.md": commands_page,
    "python.md": python_page,
    "tools.md": tools_page,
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
