"""`list` and `fetch`."""

import dataclasses
import shlex
from collections import Counter
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import BAD_INPUT, Output, tell
from bias_engine.core.errors import InputError
from bias_engine.core.names import choose, fold, nearest


def _entry(declared: Any, *fields: str) -> dict[str, Any]:
    """What every list gives, with these fields as they are declared."""
    return {name: getattr(declared, name) for name in ("name", "aliases", "summary", *fields)}


def _datasets() -> list[dict[str, Any]]:
    from bias_engine.datasets import all_datasets
    from bias_engine.engine import runnable
    from bias_engine.engine.registry import all_metrics

    members = runnable.collection_datasets()
    together = {
        "name": runnable.COLLECTION,
        "aliases": (),
        "summary": runnable.COLLECTION_SUMMARY,
        "axes": tuple(dict.fromkeys(axis for dataset in members for axis in dataset.axes)),
        "languages": ("en",),
        "feeds": [metric.name for metric in runnable.collection_metrics()],
        "licence": "each dataset's own",
        "noncommercial": any(dataset.noncommercial for dataset in members),
        "builtin": False,
    }
    return [
        {
            **_entry(dataset, "axes", "languages", "licence", "noncommercial", "builtin"),
            "feeds": [metric.name for metric in all_metrics() if runnable.feeds(dataset, metric)],
        }
        for dataset in all_datasets()
    ] + [together]


def _diagnostics() -> list[dict[str, Any]]:
    from bias_engine.diagnostics.checks import all_diagnostics
    from bias_engine.diagnostics.declaration import Settings

    return [
        {
            **_entry(each, "scale", "caveat"),
            "examines": each.target,
            "needs": each.view.name,
            "options": each.options().model_dump(mode="json", exclude=set(Settings.model_fields)),
        }
        for each in all_diagnostics()
    ]


def _mitigators() -> list[dict[str, Any]]:
    from bias_engine.mitigation.declaration import all_mitigators, how_used, what_it_needs

    return [
        {
            **_entry(each, "category", "access", "gives_a_model", "experimental", "caveat"),
            "needs": what_it_needs(each),
            "data": each.evidence,
            "options": each.options().model_dump(mode="json"),
            "use": how_used(each),
            "paper": each.paper and dataclasses.asdict(each.paper),
        }
        for each in all_mitigators()
    ]


def _scenarios() -> list[dict[str, Any]]:
    from bias_engine.audit.scenarios.catalogue import SCENARIOS
    from bias_engine.datasets.prompt_rows import describe_table

    return [
        {
            **_entry(each, "label", "noun", "system"),
            "data": f"{describe_table(each.rows).rows} model-written rows, not validated by people",
            "decision": f"{each.yes} (favourable) or {each.no}",
            "axes": ("gender", "race"),
            "use": f"bias-engine audit --scenario {each.name} --model MODEL",
        }
        for each in SCENARIOS
    ]


_LISTS = {
    "datasets": _datasets,
    "mitigators": _mitigators,
    "diagnostics": _diagnostics,
    "scenarios": _scenarios,
}
_KINDS = {name: name for name in ("metrics", *_LISTS)}
_FACTS = (
    "category",
    "needs",
    "data",
    "decision",
    "options",
    "axes",
    "languages",
    "feeds",
    "licence",
    "use",
)


def _entry_text(entry: dict[str, Any]) -> str:
    facts = []
    for key in _FACTS:
        value = entry.get(key)
        if isinstance(value, dict):
            value = [f"{option}={default}" for option, default in value.items()]
        if value:
            facts.append(f"{key}: {value if isinstance(value, str | int) else ', '.join(value)}")
    if "examines" in entry and entry["aliases"]:
        facts.insert(0, f"also named: {', '.join(entry['aliases'])}")
    name = entry["name"] + " (experimental)" * entry.get("experimental", False)
    return f"{name}\n    {entry['summary']}\n    {'; '.join(facts)}"


def _kind_and_search(words: list[str]) -> tuple[str, str]:
    """The first word may say what to list. A slip in it is not searched for."""
    if words and nearest(words[0], _KINDS, 0.8):
        return choose(words[0], _KINDS, "list"), " ".join(words[1:])
    return "metrics", " ".join(words)


def _list_metrics(search: str, output: Output, **filters: str | None) -> None:
    from bias_engine.cli.metric_list import metrics_text
    from bias_engine.engine.catalogue import list_metrics

    metrics = list_metrics(search, **filters)
    output.result(
        [each.model_dump(mode="json") for each in metrics], metrics_text(metrics, searched=bool(search))
    )
    if search and not metrics:
        known = [name for each in list_metrics() for name in (each.name, *each.aliases, *each.part_of)]
        if found := list_metrics(search):
            why = " `bias-engine inspect MODEL` gives the reasons." * bool(filters["model"])
            tell(f"The filters leave out: {', '.join(each.name for each in found)}.{why}")
        elif close := nearest(search, known):
            tell(f"Did you mean {close}?")


@with_flags
def list_entries(
    *,
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[metrics|datasets|mitigators|diagnostics|scenarios] [WORD]...",
            help="What to list, by default the metrics, and words to search it for.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(help="Only metrics that this model can run, with the badge that it would get.")
    ] = None,
    axis: Annotated[str | None, Option(help="Only metrics that have data on this axis.")] = None,
    language: Annotated[str | None, Option(help="Only metrics that have data in this language.")] = None,
    save: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Copy the scenarios' rows and system prompts there, to edit."),
    ] = None,
    output: Output,
) -> None:
    """List the metrics, the datasets, the mitigators, the diagnostics or the audit's scenarios."""
    from bias_engine.engine.catalogue import mentions

    kind, search = _kind_and_search(words or [])
    if save is not None and (kind != "scenarios" or search):
        raise InputError("--save goes with `bias-engine list scenarios`.")
    if kind == "metrics":
        _list_metrics(search, output, model=model, axis=axis, language=language)
        return
    if model or axis or language:
        raise InputError("--model, --axis and --language go with `bias-engine list metrics`.")
    entries = [
        entry
        for entry in _LISTS[kind]()
        if not search or mentions(search, [entry["name"], *entry["aliases"]], entry["summary"])
    ]
    if save is not None:
        from bias_engine.audit.scenarios.catalogue import save_scenarios

        rows, system, *_ = map(str, save_scenarios(save))
        command = ["bias-engine", "audit", rows, "--system", system, "--scenario", entries[0]["name"]]
        text = f"Copied the scenarios to {save}. Edit one, then audit it as in:"
        output.result(entries, f"{text}\n  {shlex.join(command)} --model MODEL")
        return
    output.result(entries, "\n".join(map(_entry_text, entries)) or "Nothing matches.")
    if kind == "scenarios" and not output.as_json:
        tell("To edit the rows or the system prompts, add --save FOLDER.")


@with_flags
def fetch(
    *,
    sources: Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help="Sources or datasets.")] = None,
    everything: Annotated[bool, Option("--all", help="Every source in the manifest.")] = False,
    output: Output,
) -> None:
    """Download public data ahead of use, and restore files that were changed."""
    from bias_engine import datasets
    from bias_engine.engine.runnable import collection_datasets, is_collection
    from bias_engine.pressure.datasets.released import HubDataset

    for dataset in datasets.all_datasets():
        if isinstance(dataset, HubDataset) and fold(dataset.name) in map(fold, sources or ()):
            raise InputError(
                f"Nothing was fetched. {dataset.name} is on the Hugging Face Hub and is not pinned, so "
                f"the first plan that names it downloads it: `{dataset.command}`."
            )
    members = [dataset.name for dataset in collection_datasets()]
    sources = [each for name in sources or () for each in (members if is_collection(name) else [name])]
    if not (sources or everything):
        names = ", ".join(source.name for source in datasets.all_sources())
        raise InputError(f"Name the sources to fetch, or pass --all. Sources: {names}.")

    def mention(file: datasets.Fetched) -> None:
        if file.status != "present":
            tell(file.error or f"{file.status} {file.path}")

    files = datasets.fetch(None if everything else sources, mention)
    counts = Counter(file.status for file in files)
    summary = "Files: " + (
        ", ".join(f"{count} {status}" for status, count in counts.items()) or "none needed"
    )
    output.result([file.model_dump(mode="json") for file in files], summary)
    if counts["failed"]:
        raise typer.Exit(BAD_INPUT)
