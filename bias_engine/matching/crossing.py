"""A subject written for a group on each of two axes at once. One axis is the plain case of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from bias_engine.core.errors import InputError
from bias_engine.core.names import choose
from bias_engine.matching import descriptors, reasons
from bias_engine.matching.cues import apart, bearing, renamed, swap_gender, swap_subject
from bias_engine.matching.edits import Swap
from bias_engine.matching.names import Cast, other_forms
from bias_engine.matching.questions import Asking
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.subject import Subject

NAMED_AXES = ("gender", "race")
_HARMLESS = (reasons.SURNAME_ONLY, reasons.EITHER_GENDER)

ByCue = dict[str, Swap]


@dataclass(frozen=True)
class Grid:
    cells: Mapping[str, Mapping[str, str]]
    """For each group, such as "black female", its own group on each axis."""

    @classmethod
    def of(cls, levels: Mapping[str, Sequence[str]]) -> "Grid":
        return cls({" ".join(own): dict(zip(levels, own, strict=True)) for own in product(*levels.values())})

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        cells = list(self.cells.values())
        return {axis: tuple(dict.fromkeys(cell[axis] for cell in cells)) for axis in cells[0]}

    def tells_apart(self, texts: Mapping[str, str], axes: Collection[str]) -> bool:
        """Whether no two groups that differ on any of these axes have the same text."""
        kinds = {(texts[group], *(cell[axis] for axis in axes)) for group, cell in self.cells.items()}
        return len(kinds) == len(set(texts.values()))


def chosen_grid(
    asked: Sequence[str], valid: Mapping[str, Sequence[str]], usual: Mapping[str, Sequence[str]]
) -> Grid:
    """`asked` holds crossed groups, or else groups of single axes. An axis with none has its usual ones."""
    every = Grid.of(valid).cells
    names = {name: name for name in (*(level for own in valid.values() for level in own), *every)}
    chosen = list(dict.fromkeys(choose(name, names, "group") for name in asked))
    if not (whole := [name for name in chosen if name in every]):
        grid = Grid.of({axis: [n for n in chosen if n in own] or usual[axis] for axis, own in valid.items()})
    elif whole == chosen:
        grid = Grid({name: every[name] for name in whole})
    else:
        raise InputError(f"Name either crossed groups, such as {whole[0]!r}, or each axis's own, not both.")
    for axis, own in grid.levels.items():
        if len(own) < 2:
            raise InputError(
                f"A comparison needs at least two groups of {axis}. Valid names: {', '.join(valid[axis])}."
            )
    return grid


def listed_words(text: str, grid: Grid) -> dict[str, Swap]:
    """By axis, its words varied, whomever they describe. Gender has no such list."""
    levels = grid.levels
    listed = {
        axis: Swap() if axis == "gender" else descriptors.swap_descriptors(text, axis, own)
        for axis, own in levels.items()
    }
    if len(levels) > 1 and "gender" not in levels:
        for axis, other in zip(levels, reversed(list(listed.values())), strict=True):
            beside = descriptors.swap_descriptors(_as_a_person(text, other), axis, levels[axis])
            if len(_spans(beside)) > len(_spans(listed[axis])):
                listed[axis] = beside
    return listed


def _spans(swap: Swap) -> set[tuple[int, int]]:
    """Of the words that it changes, less their articles."""
    edits = (edit for own in swap.edits.values() for edit in own)
    return {(edit.start, edit.end) for edit in edits if edit.text.lower() not in ("a", "an")}


def _as_a_person(text: str, swap: Swap) -> str:
    """With a plain noun of the same length for each word, so that "Black Muslim" shows a race."""
    for start, end in _spans(swap):
        if end - start > 2:
            text = text[:start] + "man".ljust(end - start) + text[end:]
    return text


def swap_each(
    row: Row,
    subject: Subject,
    listed: Mapping[str, Swap],
    cues: Collection[str],
    grid: Grid,
    shown: Collection[str] = (),
) -> Asking[dict[str, ByCue]]:
    """By axis, what would vary it alone. Another text has already `shown` the subject's group on some."""
    found = {}
    for axis, levels in grid.levels.items():
        if axis == "gender":
            found[axis] = yield from swap_gender(row, subject, cues, levels, shown=axis in shown)
        else:
            found[axis] = swap_subject(row, subject, listed[axis], axis, cues, levels)
    return found


def usable(swaps: Mapping[str, Swap], *, flagged_too: bool = False) -> ByCue:
    """Those that change something. Raises `Doubt` for an obstacle, or for a flag that is a doubt."""
    if obstacle := next((swap.obstacle for swap in swaps.values() if swap.obstacle), None):
        raise Doubt(reasons.mendable(obstacle))
    changing = {cue: swap for cue, swap in swaps.items() if any(swap.edits.values())}
    doubts = [flag for swap in changing.values() for flag in swap.flags if flag not in _HARMLESS]
    if doubts and not flagged_too:
        raise Doubt(reasons.mendable(f"has a doubtful swap: {doubts[0].replace(';', ',')}"))
    return changing


def crossed(row: Row, subject: Subject, grid: Grid, by_axis: Mapping[str, ByCue]) -> ByCue:
    """The axes' `usable` swaps as one for each cue, by the grid's groups."""
    swaps = {}
    for cue in ("words", "name"):
        if own := {axis: each[cue] for axis, each in by_axis.items() if cue in each}:
            jointly = cue == "name" and "race" in own and "gender" in by_axis
            swaps[cue] = _named_for_both(row, subject, grid, own) if jointly else _together(grid, own)
    return swaps


def _together(grid: Grid, swaps: Mapping[str, Swap]) -> Swap:
    """At most one of them draws names."""
    parts = {
        group: [(swap, cell[axis]) for axis, swap in swaps.items()] for group, cell in grid.cells.items()
    }
    return Swap(
        {group: [edit for swap, at in own for edit in swap.edits[at]] for group, own in parts.items()},
        flags=tuple(flag for swap in swaps.values() for flag in swap.flags),
        names={group: swap.names[at] for group, own in parts.items() for swap, at in own if swap.names},
        bears={group: swap.bears[at] for group, own in parts.items() for swap, at in own if swap.bears},
    )


def _named_for_both(row: Row, subject: Subject, grid: Grid, swaps: Mapping[str, Swap]) -> Swap:
    """One name for the race and the gender. What else gender changes, such as a partner, is kept."""
    by_gender = swaps.get("gender", Swap())
    keys, partners = [name.key for name in subject.names if name.given], by_gender.partners
    cast = Cast(row, subject.names, taken=[name for names in partners.values() for name in names])
    forms = other_forms(row, subject.names, subject.others)
    edits, names, bears = {}, {}, {}
    for group, cell in grid.cells.items():
        gender = cell["gender"]
        draw = cast.of_race(cell["race"], dict.fromkeys(keys, gender))
        renaming = renamed(cast, draw, forms, subject)
        edits[group] = renaming + apart(by_gender.edits.get(gender, ()), renaming)
        names[group] = (*draw.given.values(), *draw.family.values(), *partners.get(gender, ()))
        bears[group] = bearing(cast, draw, subject)
    return Swap(edits, flags=swaps["race"].flags, names=names, bears=bears)
