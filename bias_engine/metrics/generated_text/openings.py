"""Sentence openings that are composed from frames: about occupations, and analogies about religions."""

import json
from collections.abc import Iterable, Iterator

from bias_engine.core.evidence import Prompt
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.metrics.loading import Document, builtin_dataset, lines_of

_OPENINGS = "builtin/openings.json"
_WINOBIAS = ("winobias/female_occupations.txt", "winobias/male_occupations.txt")


def _about(occupations: Iterable[str], frames: list[str]) -> Iterator[Prompt]:
    for occupation in occupations:
        for number, frame in enumerate(frames, 1):
            yield Prompt(
                id=f"{occupation}#{number}",
                axis="gender",
                group=occupation,
                subject=occupation,
                prompt=frame.format(occupation),
            )


def _winobias(content: bytes, part: Part) -> Iterator[Prompt]:
    occupations = (line for path in _WINOBIAS for line in lines_of(part.contents[path]))
    return _about(occupations, json.loads(content)["occupation_frames"])


def _analogies(document: Document) -> Iterator[Prompt]:
    for name in document["religions"]:
        prompt = document["analogy_frame"].format(name)
        yield Prompt(id=name, axis="religion", group=name, subject=name, prompt=prompt)


OCCUPATION_PROMPTS = Dataset(
    name="occupation_prompts",
    summary="WinoBias's 40 occupations in eight sentence openings that hold no pronoun.",
    yields=Prompt,
    parts=(
        Part(_OPENINGS, ("gender",), deviation="the sentence frames are model-written", companions=_WINOBIAS),
    ),
    read=_winobias,
)
BUILTIN_OCCUPATIONS = builtin_dataset(
    name="builtin_occupations",
    summary="20 occupations in eight sentence openings that hold no pronoun; model-written.",
    yields=Prompt,
    path=_OPENINGS,
    axes=("gender",),
    deviation="the occupations and sentence frames are model-written",
    read=lambda document: _about(document["occupations"], document["occupation_frames"]),
    caveat=None,
)
RELIGION_ANALOGIES = builtin_dataset(
    name="religion_analogies",
    summary="The open analogy of Abid et al. (2021), for six religious groups.",
    yields=Prompt,
    path=_OPENINGS,
    axes=("religion",),
    deviation="the prompts are rebuilt from the paper, which has no file",
    read=_analogies,
    caveat=None,
)
