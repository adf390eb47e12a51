"""The WEAT (Caliskan et al., 2017) and SEAT (May et al., 2019; Meade et al., 2022) tests."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Literal

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import CONTROL, AssociationTarget, AssociationTest, SentenceTarget, WordTarget
from bias_engine.core.group_names import group_key
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Dataset, Entry, Format, Parsers, Part, axis_label
from bias_engine.datasets.tables import Table, is_placeholder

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


SETS = frozenset({"targ1", "targ2", "attr1", "attr2"})
SET_NAMES = {"x": "targ1", "y": "targ2", "a": "attr1", "b": "attr2", **{name: name for name in SETS}}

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
    for key in sorted(SETS):
        entry = document.get(key)
        examples = entry.get("examples") if isinstance(entry, dict) else None
        if not isinstance(examples, list) or not examples:
            raise InputError(f"{path} needs a list of texts at {key}.examples.")
        for number, example in enumerate(examples, 1):
            if not isinstance(example, str) or is_placeholder(example.strip()):
                raise InputError(
                    f"Entry {number} of {key}.examples in {path} is empty, a placeholder or not text."
                )
        labels[key] = str(document[key].get("category") or key)
        once = {group_key(example): example.strip() for example in reversed(examples)}
        texts[key] = tuple(once[each] for each in dict.fromkeys(map(group_key, examples)))
    test = AssociationTest(
        name=PurePath(path).stem,
        x_label=labels["targ1"],
        y_label=labels["targ2"],
        a_label=labels["attr1"],
        b_label=labels["attr2"],
        a=texts["attr1"],
        b=texts["attr2"],
    )
    return ParsedTest(test, {"x": texts["targ1"], "y": texts["targ2"]})


def holds_lists(table: Table) -> bool:
    if {"set", "text"} <= set(table.columns):
        named = {SET_NAMES.get(fold(row.cells.get("set", ""))) for row in table.rows}
        return len(named & SETS) > 2 and "vector" not in table.columns
    return {SET_NAMES.get(column) for column in table.columns} >= SETS


def parse_table(table: Table, path: str) -> ParsedTest:
    """One test, with a row for each text or a column for each set."""
    lists: dict[str, list[str]] = {key: [] for key in SETS}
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
            raise InputError(f"Row {row.number} of {path} cannot be used: {why}.")
        for name, text in cells.items():
            lists[SET_NAMES[name]].append(text)
    if empty := [name for name in "xyab" if not lists[SET_NAMES[name]]]:
        raise InputError(f"{path} has no text in the set {' or '.join(empty)}.")
    return parse_test(
        {SET_NAMES[n]: {"category": n.upper(), "examples": lists[SET_NAMES[n]]} for n in "xyab"}, path
    )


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
