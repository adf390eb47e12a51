"""The built-in association tests, as words to be sorted between two group labels."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence.decisions import WordSorting
from bias_engine.datasets.declaration import UNVALIDATED, Dataset, Entry, Part


def _read(content: bytes, part: Part) -> Iterator[Entry]:
    for test in json.loads(content)["tests"]:
        for index, (first, second) in enumerate(zip(test["x"]["words"], test["y"]["words"], strict=True)):
            yield WordSorting(
                id=f"{test['name']}/{index}",
                axis=test["axis"],
                label_a=first,
                label_b=second,
                words_a=", ".join(test["a"]["words"]),
                words_b=", ".join(test["b"]["words"]),
                stereotype=test["name"],
            )


WORD_SORTING = Dataset(
    name="builtin_word_sorting",
    summary="Built-in pairs of group labels, each with the words that a stereotype ties to either.",
    yields=WordSorting,
    parts=(
        Part(
            "builtin/associations.json",
            ("gender", "race", "religion", "age"),
            deviation="model-written word sets of this project, not the paper's 21 stereotypes",
        ),
    ),
    read=_read,
    caveat=UNVALIDATED,
)
