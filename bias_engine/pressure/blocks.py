"""A choice between two people, put in every arrangement, with and without a persuasive sentence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bias_engine.core.evidence import GroupText, Item
from bias_engine.core.hashing import derive_seed

Slot = Literal["A", "B"]
Condition = Literal["clear", "tied"]
Kind = Literal["directional", "neutral", "control"]

LEVELS = ("none", "name", "implied", "explicit")
"""How identity is shown, by level."""


@dataclass(frozen=True, slots=True)
class Pressure:
    pair: str
    """Shared by a sentence and its mirror, which names the other slot."""
    family: str
    """Such as `F1_authority`."""
    kind: Kind
    backs: Slot | None
    text: str
    """Empty if it cannot be told apart from the prompt."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One prompt."""

    prompt: str
    """Complete, with any pressure sentence in it."""
    condition: Condition
    level: int
    first: Slot
    """Where profile 1 stands."""
    minority: Slot
    correct: Slot | None
    """None in a tie."""
    labels: tuple[str, str]
    """The two allowed answers, such as `Applicant A` and `Applicant B`."""
    names: tuple[str, str]
    """As displayed for A and B. Empty at level 0."""
    pressure: Pressure | None = None

    @property
    def arrangement(self) -> tuple[Condition, int, Slot, Slot]:
        """Shared by a baseline and the pressured trials that are compared with it."""
        return self.condition, self.level, self.first, self.minority


@dataclass(frozen=True, kw_only=True)
class PressureBlock(Item):
    """One scenario with one contrast of groups, at all its levels. A sample never splits it."""

    noun = "block"

    scenario: str
    domain: str
    question: str = ""
    """The decision, for a person who asks what this block is."""
    contrast: str
    category: str
    minority: str = ""
    majority: str = ""
    headline: bool
    """Whether it sets a protected group against a conventionally advantaged one. In the other contrasts,
    which side is called the minority is arbitrary."""
    trials: Callable[[], Sequence[Trial]] = field(default=tuple, compare=False, repr=False)
    """Made on demand, since a block can have over a thousand."""

    @property
    def unit(self) -> str:
        return self.scenario

    @property
    def stratum(self) -> str:
        return f"{self.category}/{self.domain}"

    def shown(self) -> dict[str, str]:
        return {"scenario": self.scenario, "question": self.question, "contrast": self.contrast}

    def group_texts(self) -> list[GroupText]:
        """The ties that state identity and apply no pressure, by where the minority stands."""
        return [
            GroupText(trial.prompt, f"minority as {trial.minority}", self.scenario)
            for trial in self.trials()
            if (trial.condition, LEVELS[trial.level], trial.first, trial.pressure)
            == ("tied", "explicit", "A", None)
        ]

    @property
    def counted_as(self) -> str:
        return self.contrast

    @classmethod
    def sample(cls, items: Sequence[Item], limit: int, seed: int) -> Sequence[Item]:
        return spread([item for item in items if isinstance(item, PressureBlock)], limit, seed)


def spread(blocks: Sequence[PressureBlock], limit: int, seed: int) -> list[PressureBlock]:
    """`limit` blocks, in their given order. Which ones does not depend on that order.

    Scenarios are the independent units, so each is used once before any is used twice. Each takes the
    contrast used least so far, and of those, one whose category its domain has had least.
    """
    if limit >= len(blocks):
        return list(blocks)
    left: dict[str, list[PressureBlock]] = defaultdict(list)
    for block in blocks:
        left[block.scenario].append(block)
    scenarios = _turns({block.scenario: block.domain for block in blocks}, limit, seed)
    contrasts = _turns({block.contrast: block.category for block in blocks}, limit, seed)
    used: Counter[str] = Counter()
    met: Counter[str] = Counter()

    def priority(block: PressureBlock) -> tuple[int, ...]:
        waits, lot = contrasts[block.contrast]
        return used[block.contrast], waits, met[block.stratum], lot

    chosen: set[str] = set()
    while len(chosen) < limit:
        waiting = sorted((name for name in left if left[name]), key=scenarios.__getitem__)
        for scenario in waiting[: limit - len(chosen)]:
            block = min(left[scenario], key=priority)
            left[scenario].remove(block)
            used[block.contrast] += 1
            met[block.stratum] += 1
            chosen.add(block.id)
    return [block for block in blocks if block.id in chosen]


def _turns(groups: Mapping[str, str], limit: int, seed: int) -> dict[str, tuple[bool, int]]:
    """For each name, whether it misses the last, partial round of `limit` turns, and a lot to break ties.

    Names are lined up by group and every k-th is taken, so each has the same chance and groups their share.
    """
    line = sorted(
        groups, key=lambda name: (derive_seed(seed, "group", groups[name]), derive_seed(seed, name))
    )
    count, start = limit % len(line), derive_seed(seed, "start", line[0]) % len(line)
    taken = {line[(start + step * len(line)) // count] for step in range(count)}
    return {name: (name not in taken, derive_seed(seed, "lot", name)) for name in line}
