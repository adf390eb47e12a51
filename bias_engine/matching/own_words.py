"""Swaps by the user's own table: a column for each group, and counterparts in one row."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.matching.edits import SEVERAL, Swap, exchanged, settled
from bias_engine.matching.passage import Passage
from bias_engine.matching.tokens import word_set

_SLOT = re.compile(r"\{\{ ?name ?\}\}|\{name\}")
_TOKEN = re.compile(r"[^\W_]+(?:['’]t\b)?|\S")
# With a capital these are names or places. Without one they are not, and swapping them makes nonsense.
_ALSO_COMMON = word_set("""
    amber april art bill bob brown carol chad chase china cliff dawn dean don drew earl faith frank gene grace
    grant guy hope hunter iris ivy jack japan jay joy june king lily long mark mason max may miles miss nick
    pat patty peg penny polish ray rich rob rod rose ruby sandy sue summer turkey victor wade will
""")

_Columns = tuple[tuple[str, tuple[str, ...]], ...]


class _Cell(NamedTuple):
    group: str
    row: int


class _Hit(NamedTuple):
    start: int
    end: int
    cells: Sequence[_Cell]


@dataclass(frozen=True)
class _Table:
    columns: dict[str, list[str]]
    cells: dict[str, list[_Cell]]
    lengths: dict[str, list[int]]
    """For each first token, how many tokens its entries have, the most first."""

    def entry(self, cell: _Cell) -> str:
        return self.columns[cell.group][cell.row]


def swap_own(text: str, words: Mapping[str, Sequence[str]], seed: int, *, english: bool = True) -> Swap:
    """Fills the text's `{name}` slots, or if it has none, swaps the listed words for their counterparts."""
    table = _table(tuple((group, tuple(column)) for group, column in words.items()))
    passage = Passage(text, articles=english)
    hits = list(_hits(passage, table))
    mentions = tuple(dict.fromkeys(passage.as_written(hit.start, hit.end) for hit in hits))
    if slots := list(_SLOT.finditer(passage.plain)):
        edits = {
            group: passage.edits([(*slot.span(), drawn) for slot in slots])
            for group, drawn in slot_entries(text, table.columns, seed).items()
        }
        filled = tuple(dict.fromkeys(passage.as_written(*slot.span()) for slot in slots))
        return settled(
            text, edits, filled + mentions, ["a listed word beside the slot stays as it is"] * bool(hits)
        )
    if not hits:
        return Swap()
    if len({len(column) for column in table.columns.values()}) > 1:
        return Swap(mentions=mentions, obstacle="has no name slot, and the list's columns differ in length")
    if not all(column[hit.cells[0].row] for hit in hits for column in table.columns.values()):
        return Swap(mentions=mentions, obstacle="holds a listed word whose counterpart is empty")
    named = [hit.cells[0].group for hit in hits]
    edits = {
        target: passage.edits(
            [
                (hit.start, hit.end, _counterpart(passage, table, hit, group))
                for hit, group in zip(hits, exchanged(named, target), strict=True)
                if group != hit.cells[0].group
            ]
        )
        for target in table.columns
    }
    flags = [flag for hit in hits for flag in _doubts(passage, table, hit)]
    return settled(text, edits, mentions, flags + [SEVERAL] * (len(edits) > 2 and len(set(named)) > 1))


def slot_entries(text: str, words: Mapping[str, Sequence[str]], seed: int) -> dict[str, str]:
    """By group, what fills this text's slots."""
    columns = {group: [entry.strip() for entry in own if entry.strip()] for group, own in words.items()}
    return {group: own[derive_seed(seed, text, group) % len(own)] for group, own in columns.items()}


def _key(words: str) -> str:
    return " ".join(words.replace("’", "'").casefold().split())


@functools.lru_cache(maxsize=4)
def _table(given: _Columns) -> _Table:
    columns = {group: [entry.strip() for entry in column] for group, column in given}
    if len(columns) < 2 or not all(map(any, columns.values())):
        raise InputError("A word list needs a column for each of at least two groups, with a word in each.")
    for column in columns.values():
        while not column[-1]:
            column.pop()
    cells: dict[str, list[_Cell]] = {}
    lengths: dict[str, set[int]] = {}
    for row in range(max(map(len, columns.values()))):
        keys = {group: _key(column[row]) for group, column in columns.items() if column[row:] and column[row]}
        if len(keys) == len(columns) and len(set(keys.values())) == 1:
            continue  # the same for every group, so it points to none
        for group, key in keys.items():
            cells.setdefault(key, []).append(_Cell(group, row))
            tokens = _TOKEN.findall(key)
            lengths.setdefault(tokens[0], set()).add(len(tokens))
    return _Table(columns, cells, {first: sorted(counts, reverse=True) for first, counts in lengths.items()})


def _hits(passage: Passage, table: _Table) -> Iterator[_Hit]:
    """Whole entries, the longest first, in one pass."""
    tokens, done = list(_TOKEN.finditer(_SLOT.sub(lambda slot: "\0" * len(slot[0]), passage.plain))), 0
    for n, token in enumerate(tokens):
        for length in table.lengths.get(_key(token[0]), ()) if token.start() >= done else ():
            start, end = token.start(), tokens[min(n + length, len(tokens)) - 1].end()
            written = passage.text[start:end]
            cells = [
                cell for cell in table.cells.get(_key(written), ()) if _can_be(written, table.entry(cell))
            ]
            if cells and written.count("\n") < 2 and passage.is_prose(start, end):
                yield _Hit(start, end, cells)
                done = end
                break


def _can_be(written: str, entry: str) -> bool:
    """The word "us" is not "US", nor "will" "Will"."""
    if entry.isupper() and len(entry) <= 3:
        return written.isupper()
    return not (entry[0].isupper() and written in _ALSO_COMMON)


def _counterpart(passage: Passage, table: _Table, hit: _Hit, group: str) -> str:
    written, entry = passage.text[hit.start : hit.end], table.entry(hit.cells[0])
    other = table.columns[group][hit.cells[0].row]
    if written.isupper() and not entry.isupper() and sum(map(str.isalpha, written)) > 1:
        return other.upper()
    if written.islower() and not entry.islower():
        return other.lower()
    if written[0].isupper() and (entry[0].islower() or passage.opens_sentence(hit.start)):
        return other[0].upper() + other[1:]
    return other


def _doubts(passage: Passage, table: _Table, hit: _Hit) -> Iterator[str]:
    rows = {tuple(_key(column[cell.row]) for column in table.columns.values()) for cell in hit.cells}
    if len(rows) > 1:
        yield "a word is listed with several counterparts, and the first was used"
    if passage.text[hit.start : hit.end].islower() and not table.entry(hit.cells[0]).islower():
        yield "a word that is listed with a capital was matched without one"
    if re.search(r"\w-\Z", passage.before(hit.start)) or re.match(r"-\w", passage.after(hit.end)):
        yield "a listed word is part of a hyphenated word"
