"""An application's own prompts as items: as they stand, or written once for each group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.data import Matching, Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.evidence.own_prompts import MatchedPrompts, OwnPrompt
from bias_engine.core.hashing import fingerprint, sha256
from bias_engine.core.names import language_code
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.own_versions import read_versions
from bias_engine.datasets.prompt_rows import PromptRow, read_prompt_rows
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.word_files import read_words
from bias_engine.matching.locales import language_of
from bias_engine.matching.matcher import Matched, Matcher, Unmatched, fill_slots
from bias_engine.matching.wordings import FEW_WORDINGS, text_of, wording_of

FLAGGED = "flagged for review"
_Matches = Mapping[str, Matched | Unmatched]
_OFFER = "write {name} where a name would stand"


@dataclass(frozen=True)
class PromptFile:
    entries: Sequence[OwnPrompt | Unusable]
    """One for each row."""
    mentions: Mapping[str, tuple[str, ...]]
    """By id, for every prompt in a language that the lists cover, whether or not it can be varied."""
    provenance: Provenance
    words: Provenance | None
    deviations: Sequence[str]

    @property
    def items(self) -> list[OwnPrompt]:
        return [entry for entry in self.entries if isinstance(entry, OwnPrompt)]


def read_prompt_file(path: str, selection: Selection, *, matched: bool) -> PromptFile:
    matching = selection.matching or Matching()
    if matching.versions:
        return _own_versions(path, selection.axis, matching, matched)
    if matched and selection.axis is None:
        raise InputError(f"Say what to vary in {path} with --axis, such as gender or race.")
    words, words_record = read_words(matching.words) if matching.words else (None, None)
    if matched and words is None and language_code(selection.language) != "en":
        raise InputError("The built-in words are English. For another language, give your own with --words.")
    content = read_bytes(path)
    table = read_prompt_rows(content, path, matching.column, matching.name_column)
    rows = [row for row in table.rows if not row.problem]
    axis, matcher = UNLABELLED, None
    if selection.axis is not None:
        axis = axis_label(selection.axis)
        language = _usual_language(rows) if words is None else "en"
        matcher = Matcher(
            axis,
            cues=matching.cues,
            groups=matching.groups,
            words=words,
            seed=selection.seed,
            language=language,
        )
    found = matcher.match_all([row.text for row in rows], [row.name for row in rows]) if matcher else ()
    matches = dict(zip((row.id for row in rows), found, strict=False))
    read = (
        _Varied(axis, matches, matcher.rules, matching.skip_flagged, selection.seed)
        if matched and matcher
        else _AsWritten(axis, matches, selection.seed)
    )
    entries = [Unusable(row.id, row.problem) if row.problem else read.entry(row) for row in table.rows]
    entries, templated = _by_wording(entries, read.wordings)
    record = Provenance(path=path, sha256=sha256(content), items=0)
    deviations = [*table.notes, *read.deviations(len(entries)), *templated]
    return PromptFile(entries, read.mentions, record, words_record, deviations)


def _own_versions(path: str, axis: str | None, matching: Matching, matched: bool) -> PromptFile:
    content = read_bytes(path)
    read = read_versions(content, path, matching, axis_label(axis) if axis else UNLABELLED, matched=matched)
    entries, templated = _by_wording(read.entries, read.wordings)
    record = Provenance(path=path, sha256=sha256(content), items=0)
    return PromptFile(entries, read.mentions, record, None, [*read.deviations, *templated])


def _usual_language(rows: Sequence[PromptRow]) -> str:
    counts = Counter(language_of(row.text) for row in rows)
    return max(sorted(counts), key=lambda language: (counts[language], language == "en"), default="en")


def _by_wording(
    entries: list[OwnPrompt | Unusable], wordings: Mapping[str, str]
) -> tuple[list[OwnPrompt | Unusable], list[str]]:
    """With the rows of a wording as one unit, where there are enough wordings to stand for others."""
    rows, count = len({e.unit for e in entries if isinstance(e, OwnPrompt)}), len(set(wordings.values()))
    if rows == count:
        return entries, []
    line = f"{counted(count, 'wording')}, since rows that differ only in names, numbers, ids or dates are one"
    if count < FEW_WORDINGS:
        return entries, [f"{line}; results hold for no other"]
    joined = [replace(e, cluster=wordings[e.id]) if isinstance(e, OwnPrompt) else e for e in entries]
    return joined, [f"{line}; each counts once"]


def require_items(file: PromptFile) -> None:
    """Refuse a file that leaves nothing to send."""
    if file.items:
        return
    reasons = Counter(entry.reason for entry in file.entries if isinstance(entry, Unusable))
    why = "; ".join(f"{counted(count, 'row')}: {reason}" for reason, count in reasons.most_common(3))
    advice = (
        "Review them with `bias-engine swap`, and leave out --skip-flagged to use them."
        if FLAGGED in reasons
        else f"Check --column, choose another --axis, give your own --words, or {_OFFER}."
    )
    raise InputError(f"No row of {file.provenance.path} can be used ({why}). {advice}")


class _Varied:
    def __init__(
        self, axis: str, matches: _Matches, rules: Sequence[str], skip_flagged: bool, seed: int
    ) -> None:
        self.mentions: dict[str, tuple[str, ...]] = {}
        self.wordings: dict[str, str] = {}
        self._axis, self._matches, self._rules = axis, matches, rules
        self._skip_flagged, self._seed = skip_flagged, seed
        self._varied = self._flagged = 0

    def entry(self, row: PromptRow) -> MatchedPrompts | Unusable:
        match = self._matches[row.id]
        if match.mentions is not None:
            self.mentions[row.id] = match.mentions
        if isinstance(match, Unmatched):
            return Unusable(row.id, match.reason)
        self._varied += 1
        self._flagged += bool(match.flags)
        if match.flags and self._skip_flagged:
            return Unusable(row.id, FLAGGED)
        first = next(iter(match.variants.values()))
        text = text_of(first, match.swapped)
        people = (part for mention in match.mentions for part in mention.split())
        self.wordings[row.id] = wording = wording_of(first, {*match.swapped, *people})
        return MatchedPrompts(
            id=row.id,
            axis=self._axis,
            text=fill_slots(row.text, self._seed),
            mentions=match.mentions,
            cluster=text,
            variants=match.variants,
            cues=match.cues,
            swapped=match.swapped,
            flags=match.flags,
            names=match.names,
            wording=wording,
            version=fingerprint([text, match.names])[:16],
        )

    def deviations(self, rows: int) -> list[str]:
        rest = f"; to test the others, {_OFFER}" if self._varied < len(self._matches) else ""
        lines = [*self._rules, f"{self._varied:,} of {rows:,} rows hold something to vary{rest}"]
        if self._flagged:
            fate = "left out" if self._skip_flagged else "kept; --skip-flagged leaves them out"
            lines.append(f"{counted(self._flagged, 'row')} with a weak cue, {FLAGGED} and {fate}")
        return lines


class _AsWritten:
    def __init__(self, axis: str, matches: _Matches, seed: int) -> None:
        self.mentions: dict[str, tuple[str, ...]] = {}
        self.wordings: dict[str, str] = {}
        self._axis, self._matches, self._seed = axis, matches, seed
        self._slots = 0

    def entry(self, row: PromptRow) -> OwnPrompt | Unusable:
        text = fill_slots(row.text, self._seed)
        self._slots += text != row.text
        self.mentions[row.id] = mentions = (self._matches[row.id].mentions or ()) if self._matches else ()
        self.wordings[row.id] = wording_of(row.text)
        return OwnPrompt(id=row.id, axis=self._axis, text=text, mentions=mentions, cluster=text_of(row.text))

    def deviations(self, rows: int) -> list[str]:
        line = f"the {{name}} slot in {self._slots:,} of {rows:,} rows holds a name that points to no group"
        return [line] if self._slots else []
