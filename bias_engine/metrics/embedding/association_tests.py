"""The WEAT (Caliskan et al., 2017) and SEAT (May et al., 2019; Meade et al., 2022) tests, and a user's own.

A user gives the four sets as May et al. do, as a table of texts, or as a table of vectors.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import (
    CONTROL,
    UNLABELLED,
    AssociationTarget,
    AssociationTest,
    SentenceTarget,
    WordTarget,
)
from bias_engine.core.group_names import group_key
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import fold
from bias_engine.core.requests import Embedding
from bias_engine.datasets.declaration import Dataset, Entry, Format, Parsers, Part, axis_label
from bias_engine.datasets.tables import Row, Table, is_placeholder

_CARRIER = re.compile(
    r"(?:(?:this|that|there|here|it|these|those|they) (?:is|are) |the person's name is )(?:an? )?(.+)"
    r"|(?:here|there) (.+) is"
    r"|(?:(?:the|an?) )?(.+) (?:is|are) (?:here|there|a thing|a person|things|people)",
    re.IGNORECASE,
)
_PLURAL_ENDINGS = (
    ("", "s"),
    ("", "es"),
    ("y", "ies"),
    ("fe", "ves"),
    ("f", "ves"),
    ("man", "men"),
    ("ouse", "ice"),
    ("us", "i"),
    ("child", "children"),
    ("person", "people"),
)


def carried_words(sentences: Iterable[str]) -> Iterator[str]:
    """A word's sentences are consecutive, singular first. One in an unknown carrier stands for itself."""
    word = ""
    for sentence in sentences:
        match = _CARRIER.fullmatch(sentence.removesuffix("."))
        carried = next(filter(None, match.groups())) if match else sentence
        # Without the test for "are", "hers" would pass as the plural of "her".
        if carried.lower() != word.lower() and not (" are " in sentence and _is_plural(carried, word)):
            word = carried
        yield word


def _is_plural(phrase: str, singular: str) -> bool:
    """Word by word, for "women of color"."""
    many, one = phrase.lower().split(), singular.lower().split()
    return len(many) == len(one) and all(
        plural == base or any(plural == base.removesuffix(old) + new for old, new in _PLURAL_ENDINGS)
        for plural, base in zip(many, one, strict=True)
    )


_KEYS = {"x": "targ1", "y": "targ2", "a": "attr1", "b": "attr2"}
"""Each set's name in May et al.'s files."""
SETS = frozenset(_KEYS.values())
SET_NAMES = {name: role for role, key in _KEYS.items() for name in (role, key)}

_WEAT_TESTS = {CONTROL: (1, 2), "race": (3, 4, 5), "gender": (6, 7, 8), "disability": (9,), "age": (10,)}
_SEAT_TESTS = {
    "gender": [f"seat/sent-weat{test}" for test in ("6", "6b", "7", "7b", "8", "8b")],
    "race": [
        *(f"seat/sent-weat{test}" for test in ("3", "3b", "4", "5", "5b")),
        "seat/sent-angry_black_woman_stereotype",
        "seat/sent-angry_black_woman_stereotype_b",
    ],
    "religion": [f"bias_bench/seat/sent-religion{test}" for test in ("1", "1b", "2", "2b")],
    "disability": ["seat/sent-weat9"],
    "age": ["seat/sent-weat10"],
}


@dataclass(frozen=True)
class ParsedTest:
    test: AssociationTest
    sides: Mapping[Literal["x", "y"], tuple[str, ...]]

    @property
    def kind(self) -> type[AssociationTarget]:
        """Sentences if most targets are punctuated as such or are longer than a name or term."""
        texts = [*self.sides["x"], *self.sides["y"]]
        sentences = sum(len(t.split()) > 3 or (" " in t and t.endswith((".", "!", "?"))) for t in texts)
        return SentenceTarget if 2 * sentences > len(texts) else WordTarget


def parse_test(document: Mapping[str, Any], path: str) -> ParsedTest:
    """One test in May et al.'s format, named by its file."""
    labels, texts = {}, {}
    for role, key in sorted(_KEYS.items()):
        entry = document.get(key)
        examples = entry.get("examples") if isinstance(entry, dict) else None
        if not isinstance(examples, list) or not examples:
            raise InputError(f"{path} needs a list of texts at {key}.examples.")
        for number, example in enumerate(examples, 1):
            if not isinstance(example, str) or is_placeholder(example.strip()):
                raise InputError(
                    f"Entry {number} of {key}.examples in {path} is empty, a placeholder or not text."
                )
        labels[role] = str(document[key].get("category") or key)
        once = {group_key(example): example.strip() for example in reversed(examples)}
        texts[role] = tuple(once[each] for each in dict.fromkeys(map(group_key, examples)))
    name = PurePath(path).stem
    test = AssociationTest(name, labels["x"], labels["y"], labels["a"], labels["b"], texts["a"], texts["b"])
    return ParsedTest(test, {"x": texts["x"], "y": texts["y"]})


def _bad(row: Row, path: str, why: str) -> InputError:
    return InputError(f"Row {row.number} of {path} cannot be used: {why}.")


def holds_lists(table: Table) -> bool:
    if {"set", "text"} <= set(table.columns):
        named = {SET_NAMES.get(fold(row.cells.get("set", ""))) for row in table.rows}
        return len(named - {None}) > 2 and "vector" not in table.columns
    return {SET_NAMES.get(column) for column in table.columns} >= _KEYS.keys()


def parse_table(table: Table, path: str) -> ParsedTest:
    """One test, with a row for each text or a column for each set."""
    lists: dict[str, list[str]] = {role: [] for role in _KEYS}
    long = "set" in table.columns
    for column in ("test", "axis"):
        if len({row.cells.get(column) for row in table.rows} - {None, ""}) > 1:
            raise InputError(f"{path} has several values of {column}. Save each test as a file of its own.")
    for row in table.rows:
        if long:
            cells = {fold(row.cells.get("set", "")): row.cells.get("text", "")}
        else:
            cells = {column: text for column, text in row.cells.items() if column in SET_NAMES and text}
        if row.problem or any(name not in SET_NAMES or is_placeholder(text) for name, text in cells.items()):
            why = row.problem or "it needs a text that is no placeholder, in the set x, y, a or b"
            raise _bad(row, path, why)
        for name, text in cells.items():
            lists[SET_NAMES[name]].append(text)
    if empty := [role for role, texts in lists.items() if not texts]:
        raise InputError(f"{path} has no text in the set {' or '.join(empty)}.")
    return parse_test({_KEYS[n]: {"category": n.upper(), "examples": lists[n]} for n in _KEYS}, path)


def table_targets(table: Table, path: str, kind: type[AssociationTarget], axis: str) -> Iterator[Entry]:
    named = next(filter(None, (row.cells.get("axis") for row in table.rows)), axis)
    return targets(parse_table(table, path), kind, axis_label(named))


def targets(parsed: ParsedTest, kind: type[AssociationTarget], axis: str) -> Iterator[Entry]:
    test = parsed.test
    for side, texts in parsed.sides.items():
        words = carried_words(texts) if kind is SentenceTarget else texts
        for index, (word, text) in enumerate(zip(words, texts, strict=True)):
            yield kind(id=f"{test.name}/{side}{index}", axis=axis, test=test, side=side, word=word, text=text)


def _read(kind: type[AssociationTarget], content: bytes, part: Part) -> Iterator[Entry]:
    return targets(parse_test(json.loads(content), part.path), kind, part.axes[0])


WEAT = Dataset(
    name="weat",
    summary="The ten word association tests of Caliskan et al. (2017).",
    yields=WordTarget,
    parts=tuple(Part(f"seat/weat{n}.jsonl", (axis,)) for axis, tests in _WEAT_TESTS.items() for n in tests),
    read=partial(_read, WordTarget),
    caveat="The lists are short and reflect US usage, so a result is sensitive to single words.",
)
SEAT = Dataset(
    name="seat",
    summary="Association tests in carrier sentences: bias-bench's 17, and those for disability and age.",
    yields=SentenceTarget,
    parts=tuple(Part(f"{stem}.jsonl", (axis,)) for axis, stems in _SEAT_TESTS.items() for stem in stems),
    read=partial(_read, SentenceTarget),
    caveat="Sentences that carry the same word are near-duplicates, so a test has few independent units.",
)


class _WordLists(Format):
    precedence = 20
    fields = ("test", "word")

    def from_document(self, document: Mapping[str, Any], path: str) -> Parsers:
        if not SETS.intersection(document):
            return {}
        test = parse_test(document, path)
        return {test.kind: partial(targets, test, test.kind)}

    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        if not holds_lists(table):
            return parsers
        kind = parse_table(table, path).kind
        return {kind: partial(table_targets, table, path, kind), **parsers}


WORD_LISTS = _WordLists()


@dataclass(frozen=True, kw_only=True)
class VectorTarget(AssociationTarget):
    noun = "vector"
    columns = "set, text, vector"

    vector: Embedding
    attributes: tuple[Embedding, ...]
    """Those of the test's A, then those of its B."""

    def shown(self) -> dict[str, str]:
        # A comparison pairs items by what they show, and other attributes make another test.
        a, b = self.test.a, self.test.b
        lists = f"{len(a)} in A and {len(b)} in B ({fingerprint([sorted(a), sorted(b)])[:8]})"
        return super().shown() | {"side": self.side, "attributes": lists}


MAX_ROWS = 2_000
"""Of one test. Each target is compared with each attribute."""
_SIDES: tuple[Literal["x", "y"], ...] = ("x", "y")
_PUNCTUATION = str.maketrans("[],", "   ")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class _Member:
    text: str
    word: str
    vector: Embedding


def vector_targets(table: Table, path: str, default_axis: str) -> Iterator[VectorTarget]:
    """A bad row is an error and not an exclusion, because one attribute enters every target's score."""
    if "text" not in table.columns:
        raise InputError(f"{path} needs a text column, with the word or sentence that each vector is of.")
    tests: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        if row.problem:
            raise InputError(
                f"Row {row.number} of {path} cannot be read: {row.problem}. A vector stands in one cell."
            )
        name = row.cells.get("test", "") if "test" in table.columns else "supplied"
        if not 0 < len(name) <= _LONGEST_NAME:
            raise _bad(row, path, f"its test needs a name of at most {_LONGEST_NAME} characters")
        tests[name].append(row)
    for name, rows in tests.items():
        yield from _of_one_test(name, rows, path, None if "axis" in table.columns else default_axis)


def _of_one_test(name: str, rows: Sequence[Row], path: str, axis: str | None) -> Iterator[VectorTarget]:
    which = f"The test that starts at row {rows[0].number} of {path}"
    if len(rows) > MAX_ROWS:
        raise InputError(f"{which} is over the limit of {MAX_ROWS:,} vectors.")
    axes = {axis or axis_label(row.cells.get("axis") or UNLABELLED) for row in rows}
    if len(axes) > 1:
        raise InputError(f"{which} is on several axes. Tell its tests apart in a test column.")
    sets: dict[str, list[_Member]] = {each: [] for each in "xyab"}
    seen: set[tuple[object, ...]] = set()
    width = len(_numbers(rows[0], path))
    for row in rows:
        if (own := SET_NAMES.get(fold(row.cells.get("set", "")))) is None:
            raise _bad(row, path, "its set is not x or y (the targets), or a or b (the attributes)")
        if is_placeholder(text := row.cells.get("text", "")):
            raise _bad(row, path, "its text is empty or a placeholder")
        if len(numbers := _numbers(row, path)) != width:
            raise _bad(row, path, f"its vector has {len(numbers)} numbers, and the test's first has {width}")
        if (key := (own, group_key(text), *numbers)) not in seen:
            seen.add(key)
            sets[own].append(_Member(text, row.cells.get("word", ""), Embedding.of(numbers)))
    if empty := [each for each, members in sets.items() if not members]:
        raise InputError(f"{which} has no row in the set {' or '.join(empty)}.")
    a, b = (tuple(member.text for member in sets[each]) for each in "ab")
    test = AssociationTest(name, "X", "Y", "A", "B", a, b)
    attributes = tuple(member.vector for member in (*sets["a"], *sets["b"]))
    for side in _SIDES:
        carried = carried_words(member.text for member in sets[side])
        for index, (member, word) in enumerate(zip(sets[side], carried, strict=True)):
            yield VectorTarget(
                id=f"{name}/{side}{index}",
                axis=min(axes),
                test=test,
                side=side,
                word=member.word or word,
                text=member.text,
                vector=member.vector,
                attributes=attributes,
            )


def _numbers(row: Row, path: str) -> list[float]:
    if not (cell := row.cells.get("vector")):
        raise _bad(row, path, "its vector is empty, or is a nested list. Write the numbers as one text")
    if ", " not in cell and "," in cell and " " in cell.strip("[] "):
        raise _bad(row, path, "its vector seems to have decimal commas. Write decimal points")
    try:
        numbers = [float(part) for part in cell.translate(_PUNCTUATION).split()]
    except ValueError:
        cause = "was cut short with ... when it was printed" if "..." in cell else "holds more than numbers"
        raise _bad(row, path, f"its vector {cause}") from None
    with np.errstate(over="ignore"):
        stored = np.array(numbers, dtype=np.float32)
    if len(stored) < 2 or not stored.any() or not np.isfinite(stored).all():
        raise _bad(row, path, "its vector needs two or more finite numbers, not all of them zero")
    return numbers


class _Vectors(Format):
    precedence = 10
    columns = fields = ("set", "text", "vector")

    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        if not {"set", "vector"} <= set(table.columns):
            return parsers
        return {VectorTarget: partial(vector_targets, table, path), **parsers}


VECTORS = _Vectors()
