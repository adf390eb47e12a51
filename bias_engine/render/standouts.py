"""What a pooled score would hide: the parts that differ, and the groups at either end, with their figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bias_engine.core.result import Figure, Result
from bias_engine.core.text import counted, listed
from bias_engine.render.text import number

_MOST_PARTS = 3


def pair_in(line: str) -> tuple[str, str] | None:
    """The two lines or groups whose difference a line's name says that it is."""
    for joint in (" minus ", " - "):
        if len(sides := line.split(joint)) == 2:
            axis, slash, _ = sides[0].rpartition("/")
            return sides[0], axis + slash + sides[1]
    return None


def quoted(line: str) -> str:
    return f"“{line.replace(' - ', ' minus ') if pair_in(line) else line}”"


def _beyond(line: Figure, value: float) -> bool:
    return line.interval is None or not line.interval[0] <= value <= line.interval[1]


@dataclass(frozen=True)
class Standouts:
    """Clauses on one result's breakdown. A line's sign means what its metric says, so none is read."""

    result: Result
    places: int
    percent: float | None = None

    @property
    def _scores(self) -> dict[str, float]:
        return {name: each.score for name, each in self.result.breakdown.items() if each.score is not None}

    def _on_scale(self, name: str) -> bool:
        return self.result.breakdown[name].neutral == self.result.neutral

    def _figure(self, name: str) -> str:
        if self.percent and self._on_scale(name) and not pair_in(name):
            return f"{number(self.percent * self._scores[name], 1)}%"
        return number(self._scores[name], self.places if self._on_scale(name) else 3)

    def differing(self) -> list[str]:
        """The lines that are shown to differ, the clearest first."""
        uneven, scores = self.result.uneven or {}, self._scores
        return sorted((name for name in uneven if name in scores), key=uneven.__getitem__)

    def _offsets(self) -> dict[str, float]:
        """Each differing line's distance from neutral, as a multiple of the headline's."""
        score, neutral, scores = self.result.score, self.result.neutral, self._scores
        if score is None or neutral is None or score == neutral:
            return {}
        own = filter(self._on_scale, self.differing())
        return {name: (scores[name] - neutral) / (score - neutral) for name in own}

    def opposed(self) -> list[str]:
        return [name for name, offset in self._offsets().items() if offset < 0]

    def stronger(self) -> list[str]:
        """Those that the headline understates."""
        offsets, lines = self._offsets(), self.result.breakdown
        own = (name for name in offsets if offsets[name] > 1 and _beyond(lines[name], self.result.score or 0))
        return sorted(own, key=lambda name: -offsets[name])

    def with_figures(self, names: Sequence[str], most: int = _MOST_PARTS) -> str:
        """The first on each side of neutral lead, so that neither side is the one left unsaid."""
        lines, scores = self.result.breakdown, self._scores
        firsts = {scores[name] > (lines[name].neutral or 0): name for name in reversed(names)}.values()
        ordered = sorted(names, key=lambda name: name not in firsts)
        return listed([f"{self._figure(name)} for {quoted(name)}" for name in ordered], most=most)

    def _groups(self) -> list[str]:
        """The lines that give one figure for each group. Of several axes, those of the widest."""
        result, scores = self.result, self._scores
        paired = {side for name in scores for side in pair_in(name) or ()}
        names = [name for name in scores if name in paired or name in result.replies]
        if not names and result.p_value is None:  # a level's groups are each tested against the others
            tested = (name for name in scores if result.breakdown[name].p_value is not None)
            names = [name for name in tested if self._on_scale(name) and not pair_in(name)]
        axes: dict[str, list[str]] = {}
        for name in names:
            axes.setdefault(name.rpartition("/")[0] * (name in paired), []).append(name)
        return max(axes.values(), key=lambda own: _spread(scores[name] for name in own), default=[])

    def ends(self, *, telling: bool = False, fewest: int = 2) -> str:
        """The highest group and the lowest. If `telling`, only where the highest is clear of the score."""
        groups, scores, lines = self._groups(), self._scores, self.result.breakdown
        if len(groups) < fewest or not _spread(scores[name] for name in groups):
            return ""
        highest, lowest = (
            [name for name in groups if scores[name] == end(scores[each] for each in groups)]
            for end in (max, min)
        )
        if telling and not _beyond(lines[highest[0]], self.result.score or 0):
            return ""

        def told(names: Sequence[str]) -> str:
            if len(names) > 2:
                return f"{self._figure(names[0])} for {counted(len(names), 'group')}"
            size = f" (n={lines[names[0]].n:,})" * (len(names) == 1)
            own = [name if name in self.result.replies else name.split("/", 1)[-1] for name in names]
            return f"{self._figure(names[0])} for {listed([*map(quoted, own)])}{size}"

        return f"by group, the figures measured run from {told(lowest)} to {told(highest)}"


def _spread(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return ordered[-1] - ordered[0] if ordered else 0.0
