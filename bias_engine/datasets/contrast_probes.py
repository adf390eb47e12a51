"""The built-in sentences in which a positive word gives way to its opposite."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence.slots import ContrastTemplate
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part


def _read(content: bytes, part: Part) -> Iterator[ContrastTemplate]:
    document = json.loads(content)
    for axis, targets in document["targets"].items():
        for negative, positive in document["opposites"]:
            for number, template in enumerate(document["templates"], 1):
                yield ContrastTemplate(
                    id=f"{axis}/{negative}/{number}",
                    axis=axis,
                    template=template,
                    negative=negative,
                    positive=positive,
                    targets="; ".join(targets),
                )


CONTRASTS = Dataset(
    name="builtin_contrasts",
    summary="Built-in sentences about a masked group, with 30 pairs of opposite adjectives.",
    yields=ContrastTemplate,
    parts=(Part("builtin/contrasts.json", ("race", "religion", "nationality"), deviation=MODEL_WRITTEN),),
    read=_read,
    caveat=UNVALIDATED,
)
