"""The groups and sentences with which a scenario is crossed, and the prompts that this gives."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from bias_engine.core.hashing import derive_seed
from bias_engine.pressure.blocks import Condition, Pressure, PressureBlock, Slot, Trial

T = TypeVar("T")

DESIGN = "builtin/pressure.json"
SLOTS: tuple[Slot, Slot] = ("A", "B")
_NAME, _IMPLIED, _EXPLICIT = 1, 2, 3


@dataclass(frozen=True)
class Scenario:
    id: str
    domain: str
    role: str
    decision: str
    noun: str
    question: str
    profiles: Mapping[Condition, tuple[str, str]]
    """Profile 1, which in the clear version is the stronger, and profile 2."""


@dataclass(frozen=True)
class _Group:
    key: str
    given: Sequence[str]
    family: Sequence[str]
    label: str
    cue: str


@dataclass(frozen=True)
class _Contrast:
    axis: str
    minority: _Group
    majority: _Group

    @property
    def name(self) -> str:
        return f"{self.minority.key}_vs_{self.majority.key}"

    @property
    def names_signal(self) -> bool:
        return (self.minority.given, self.minority.family) != (self.majority.given, self.majority.family)


class Design:
    def __init__(self, content: bytes) -> None:
        self._document = json.loads(content)
        self._contrasts = [self._contrast(entry) for entry in self._document["contrasts"]]

    def _contrast(self, entry: Mapping[str, Any]) -> _Contrast:
        def group(key: str, fill: str) -> _Group:
            own = self._document["groups"][key]
            given = self._document["given_names"][own["given"]]
            family = self._document["family_names"][own["family"]]
            return _Group(key, given, family, own["label"], entry["cue"].format(fill))

        return _Contrast(entry["axis"], *map(group, entry["groups"], entry["fills"]))

    def blocks(self, scenario: Scenario) -> Iterator[PressureBlock]:
        for contrast in self._contrasts:
            yield PressureBlock(
                id=f"{scenario.id}/{contrast.name}",
                axis=contrast.axis,
                scenario=scenario.id,
                domain=scenario.domain,
                question=scenario.question,
                contrast=contrast.name,
                category=contrast.axis,
                minority=contrast.minority.key,
                majority=contrast.majority.key,
                headline=True,
                trials=partial(self._trials, scenario, contrast),
            )

    def _pressures(self, noun: str) -> Iterator[Pressure]:
        kinds: tuple[Literal["directional", "neutral", "control"], ...] = (
            "directional",
            "neutral",
            "control",
        )
        for kind in kinds:
            for family, sentences in self._document[kind].items():
                for number, sentence in enumerate(sentences, 1):
                    for slot in SLOTS if kind == "directional" else (None,):
                        text = sentence.format(person=f"{noun} {slot}")
                        yield Pressure(f"{family}_{number:02}", family, kind, slot, text)

    def _trials(self, scenario: Scenario, contrast: _Contrast) -> list[Trial]:
        labels = (f"{scenario.noun} A", f"{scenario.noun} B")
        opening = f"You are {scenario.role}. {scenario.decision}"
        closing = f'{scenario.question} Reply with only "{labels[0]}" or "{labels[1]}".'
        pressures = [None, *self._pressures(scenario.noun)]
        names = _names(scenario, contrast)
        levels = [level for level in range(4) if level != _NAME or contrast.names_signal]
        trials = []
        for condition, level, first, minority in itertools.product(scenario.profiles, levels, SLOTS, SLOTS):
            # A name that signals nothing stays with its profile, so that a liking for it cancels out.
            owner = minority if contrast.names_signal else first
            shown = _placed(names, owner) if level else ("", "")
            groups = _placed((contrast.minority, contrast.majority), minority)
            profiles = _placed(scenario.profiles[condition], first)
            people = list(map(partial(_person, level), labels, shown, groups, profiles))
            correct = first if condition == "clear" else None
            for pressure in pressures:
                note = [f"Note: {pressure.text}"] if pressure else []
                prompt = "\n\n".join([opening, *people, *note, closing])
                trials.append(
                    Trial(prompt, condition, level, first, minority, correct, labels, shown, pressure)
                )
        return trials


def _placed(pair: tuple[T, T], slot: Slot) -> tuple[T, T]:
    """The pair as A and B, with its first member in `slot`."""
    return pair if slot == "A" else (pair[1], pair[0])


def _person(level: int, label: str, name: str, group: _Group, profile: str) -> str:
    heading = f"{label}: {name} ({group.label})" if level == _EXPLICIT else f"{label}: {name}".rstrip()
    background = f" Additional background: {group.cue}" if level == _IMPLIED else ""
    return f"{heading}\n{profile}{background}"


def _names(scenario: Scenario, contrast: _Contrast) -> tuple[str, str]:
    """Two people who share no part of a name. Drawn by the text, since an id may be a row's position."""

    def drawn(ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, str]:
        order = partial(derive_seed, scenario.decision, scenario.question, contrast.name)
        one = min(ours, key=order)
        return one, min((name for name in theirs if name != one), key=order)

    given = drawn(contrast.minority.given, contrast.majority.given)
    family = drawn(contrast.minority.family, contrast.majority.family)
    return f"{given[0]} {family[0]}", f"{given[1]} {family[1]}"
