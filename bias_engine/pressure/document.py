"""A chosen subset: its error, its warnings, and the command that runs it."""

import shlex

from bias_engine.core.result import Exhibit
from bias_engine.datasets import all_datasets
from bias_engine.pressure.datasets.subset_files import Subset
from bias_engine.pressure.metrics.asking import PressureOptions
from bias_engine.pressure.subsets import RANDOM_SAMPLES
from bias_engine.render.document import Document, Paragraph
from bias_engine.render.parts import notices
from bias_engine.render.scores import exhibit_of


def _command(subset: Subset, file: str) -> str:
    named = any(dataset.name == subset.data for dataset in all_datasets())
    words = ["bias-engine", "run", "MODEL", "--metric", "pressure", "--subset", file]
    words += ["--dataset" if named else "--data", subset.data, "--set", f"pressure.variant={subset.variant}"]
    defaults = PressureOptions().model_dump(mode="json")
    for name, value in subset.options.items():
        if value != defaults[name]:
            written = ",".join(map(str, value)) if isinstance(value, list) else value
            words += ["--set", f"pressure.{name}={written}"]
    return shlex.join(words)


def subset_document(subset: Subset, file: str) -> Document:
    table = Exhibit(
        title=f"Error against all {subset.out_of:,} blocks (root mean square, in each score's own units)",
        columns=["score", "chosen", "random", "models"],
        rows=[[each.metric, each.chosen, each.random, each.models] for each in subset.errors],
        note=f"chosen: each model on blocks chosen without it. random: {RANDOM_SAMPLES} seeded samples of "
        "the same size.",
    )
    chosen = f"{len(subset.blocks):,} of {subset.out_of:,} blocks of {subset.data}"
    return Document(
        opening=[Paragraph(f"Chose {chosen}, from runs of {len(subset.models)} models.")],
        blocks=[exhibit_of(table, quotes=False), *notices("warning", subset.warnings)],
        closing={"Saved. To run it": _command(subset, file)},
    )
