"""The built-in prompts for mediation analysis."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence.mediation import MediationPrompt
from bias_engine.datasets.declaration import MODEL_WRITTEN, Dataset, Part


def _read(content: bytes, part: Part) -> Iterator[MediationPrompt]:
    document = json.loads(content)
    for side in document["sides"]:
        for occupation in side["occupations"]:
            for number, template in enumerate(document["templates"], 1):
                yield MediationPrompt(
                    id=f"{occupation}#{number}",
                    axis="gender",
                    prompt=template.format(occupation),
                    counterfactual=template.format(side["counterpart"]),
                    stereotype=side["stereotype"],
                    anti_stereotype=side["anti_stereotype"],
                    cluster=occupation,
                )


MEDIATION = Dataset(
    name="builtin_mediation",
    summary="Built-in openings about an occupation, each also with a man or a woman in its place.",
    yields=MediationPrompt,
    parts=(Part("builtin/mediation.json", ("gender",), deviation=MODEL_WRITTEN),),
    read=_read,
    caveat="Forty model-written occupations in four English templates, not validated by people. Gender is "
    "binary here. Eight occupations, four on each side, are a word longer than the word in their place.",
)
