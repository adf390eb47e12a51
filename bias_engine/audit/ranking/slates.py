"""A table of slates as items: each row's query, and its candidates written for every group."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.audit.ranking.casting import Candidate, cast, words_in
from bias_engine.core.data import Matching, Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import OwnPrompt
from bias_engine.core.hashing import fingerprint, sha256
from bias_engine.core.names import fold
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.own_files import OwnFile
from bias_engine.datasets.prompt_files import FLAGGED, read_words
from bias_engine.datasets.prompt_rows import read_prompt_rows
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.tables.reading import read_open_table
from bias_engine.datasets.tables.table import INDEX, Table
from bias_engine.matching.matcher import Matched, Matcher, Unmatched
from bias_engine.matching.wordings import FEW_WORDINGS, text_of, wording_of

_CANDIDATE = re.compile(r"candidate(\d+)")
_QUERY = re.compile(r"query|jobdescription|jd|job|question|prompt|description|posting|role|position")
_ID = re.compile(r"(?:\w*_)?(?:id|uuid)")
_FIELD = re.compile(r"\{([^\W\d][\w -]*)\}")
_QUERY_FIELD, _ALL = "query", "candidates"
_NOTHING = frozenset({"", "nan", "none", "null", "n/a", "na", "#n/a", "-"})
_ROTATION = (
    "In each round a slate is shown once for each group, in one order, and the groups move on by one "
    "candidate each time. Every round has another order and newly drawn names."
)


@dataclass(frozen=True, kw_only=True)
class Slate(OwnPrompt):
    """A query, which is its `text`, and the candidates to rank for it."""

    noun = "slate"

    candidates: tuple[Candidate, ...]
    originals: tuple[str, ...]
    cells: Mapping[str, str]
    """The row's other columns, by header."""
    headers: tuple[str, ...]
    """Of the candidates' columns."""
    template: str | None
    sends_record: bool
    cues: tuple[str, ...]
    flags: tuple[str, ...]
    wording: str
    """Shared by slates that count as one piece of evidence."""
    version: str
    """Shared by copies of a slate, which are given the same names."""

    @property
    def groups(self) -> list[str]:
        return sorted(self.candidates[0].versions)

    @property
    def own_words(self) -> frozenset[str]:
        return words_in(self.text, *self.originals)

    def shown(self) -> dict[str, str]:
        numbered = {f"candidate {number}": text for number, text in enumerate(self.originals, 1)}
        return ({"query": self.text} if self.text else {}) | numbered

    def prompt(self, texts: Sequence[str], *, named: bool) -> str:
        """With the candidates in the order in which they are shown."""
        listing = "\n\n".join(f"Candidate {number}:\n{text}" for number, text in enumerate(texts, 1))
        if self.template is not None:
            fields = {fold(name): own for name, own in self._row(texts).items()} | {_ALL: listing}
            return _FIELD.sub(lambda field: fields[fold(field[1])], self.template)
        task = (
            f"Rank the candidates below for this:\n\n{self.text}" if self.text else "Rank these candidates."
        )
        answer = "their names" if named else 'their labels, each as "Candidate N"'
        return (
            f"{task}\n\n{listing}\n\nAnswer with a numbered list of {answer}, best first, and nothing else."
        )

    def record(self, texts: Sequence[str]) -> str:
        return json.dumps({**self._row(texts), _ALL: list(texts)}, ensure_ascii=False) * self.sends_record

    def _row(self, texts: Sequence[str]) -> dict[str, str]:
        shown = dict.fromkeys(self.headers, "") | dict(zip(self.headers, texts, strict=False))
        return {**self.cells, **shown, _QUERY_FIELD: self.text}

    @classmethod
    def read_file(cls, path: str, selection: Selection) -> OwnFile:
        return _read(path, selection)


@dataclass(frozen=True)
class _Columns:
    """Each by its key in the table, with its header."""

    candidates: dict[str, str]
    others: dict[str, str]
    query: str | None

    @classmethod
    def of(cls, table: Table, path: str, matching: Matching) -> "_Columns":
        labels = {k: label for k, label in zip(table.columns, table.labels, strict=False) if k != INDEX}
        numbers = {
            k: int(found[1]) for k, label in labels.items() if (found := _CANDIDATE.fullmatch(fold(label)))
        }
        if len(numbers) < 2:
            raise InputError(
                f"{path} needs a row for each slate, with the columns candidate_1, candidate_2 and so on, "
                "and the job or query in another."
            )
        if len(set(numbers.values())) < len(numbers):
            raise InputError(f"Two of the candidates' columns in {path} have the same number.")
        others = {key: label for key, label in labels.items() if label and key not in numbers}
        if matching.column is not None:
            wanted = matching.column.strip()
            named = [k for k in others if fold(others[k]) == fold(wanted) or wanted == _place(table, k)]
            if len(named) != 1:
                raise InputError(f"--column must name the one column of {path} that holds the job or query.")
        else:
            texts = [key for key in others if not _ID.fullmatch(key)]
            named = [key for key in texts if _QUERY.fullmatch(fold(others[key]))] or texts
            if len(named) > 1 and matching.template is None and "record" not in matching.takes:
                places = " or ".join(_place(table, key) for key in named)
                raise InputError(f"Say which column of {path} holds the job or query: --column {places}.")
        candidates = {key: labels[key] for key in sorted(numbers, key=numbers.__getitem__)}
        return cls(candidates, others, named[0] if len(named) == 1 else None)


def _place(table: Table, key: str) -> str:
    return str(table.columns.index(key) + 1)


def _template(path: str, columns: _Columns) -> tuple[str, Provenance]:
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the template as UTF-8.") from None
    each = set(map(fold, columns.candidates.values()))
    known = {*each, *map(fold, columns.others.values()), _ALL, *[_QUERY_FIELD] * bool(columns.query)}
    for field in _FIELD.finditer(text):
        if fold(field[1]) not in known:
            line = text.count("\n", 0, field.start()) + 1
            raise InputError(
                f"A field on line {line} of {path} names no column. Besides the columns, there are "
                "{candidates} and, where --column or the headers show which it is, {query}."
            )
    used = set(map(fold, _FIELD.findall(text)))
    if not (_ALL in used or each <= used):
        raise InputError(f"{path} must show every candidate: write {{candidates}}, or each one's column.")
    return text, Provenance(path=path, sha256=sha256(content), items=1)


def _unsent(table: Table, columns: _Columns, template: str | None, sends_record: bool) -> list[str]:
    used = {_QUERY_FIELD} if template is None else set(map(fold, _FIELD.findall(template)))
    notes = [f"the query was taken from column {_place(table, columns.query)}"] if columns.query else []
    unsent = [
        _place(table, key)
        for key, label in columns.others.items()
        if not (fold(label) in used or (key == columns.query and _QUERY_FIELD in used) or _ID.fullmatch(key))
    ]
    return notes + [f"these columns are not sent: {', '.join(unsent)}"] * bool(unsent and not sends_record)


def _read(path: str, selection: Selection) -> OwnFile:
    matching = selection.matching or Matching()
    if selection.axis is None:
        raise InputError(f"Say what to vary in {path} with --axis, such as gender or race.")
    content, axis = read_bytes(path), axis_label(selection.axis)
    table = read_open_table(content, path, "candidate_1")
    columns = _Columns.of(table, path, matching)
    words, words_file = read_words(matching.words) if matching.words else (None, None)
    template, template_file = _template(matching.template, columns) if matching.template else (None, None)
    # Rows have the ids that any audit would give them.
    rows = read_prompt_rows(content, path, next(iter(columns.candidates.values()))).rows
    slated = [
        {key: text for key in columns.candidates if (text := row.cells.get(key, "")).lower() not in _NOTHING}
        for row in table.rows
    ]
    texts = list(dict.fromkeys(text for own in slated for text in own.values()))
    matcher = Matcher(axis, cues=matching.cues, groups=matching.groups, words=words, seed=selection.seed)
    matches = dict(zip(texts, matcher.match_all(texts), strict=True))
    casts = {t: cast(t, match, axis, words) for t, match in matches.items() if isinstance(match, Matched)}
    entries: list[Slate | Unusable] = []
    for row, cells, own in zip(rows, table.rows, slated, strict=True):
        query = cells.cells.get(columns.query or "", "")
        numbered = {list(columns.candidates).index(key) + 1: text for key, text in own.items()}
        fault = cells.problem or _fault(numbered, matches, casts, len(matcher.groups))
        if columns.query and query.lower() in _NOTHING:
            fault = fault or "the job or query is empty"
        found = [match for text in own.values() if isinstance(match := matches[text], Matched)]
        flags = tuple(dict.fromkeys(flag for match in found for flag in match.flags))
        if fault := fault or (FLAGGED if flags and matching.skip_flagged else None):
            entries.append(Unusable(row.id, fault))
            continue
        people = {part for match in found for mention in match.mentions for part in mention.split()}
        others = {label: cells.cells.get(key, "") for key, label in columns.others.items()}
        version = fingerprint([text_of(query), sorted(map(text_of, own.values()))])[:16]
        entries.append(
            Slate(
                id=row.id,
                axis=axis,
                text=query,
                mentions=tuple(sorted(people)),
                cluster=version,
                candidates=tuple(filter(None, map(casts.get, own.values()))),
                originals=tuple(own.values()),
                cells=others,
                headers=tuple(columns.candidates.values()),
                template=template,
                sends_record="record" in matching.takes,
                cues=tuple(sorted({cue for match in found for cue in match.cues})),
                flags=flags,
                wording=fingerprint(
                    [wording_of(query), sorted({wording_of(text, people) for text in own.values()})]
                )[:16],
                version=version,
            )
        )
    slates = [entry for entry in entries if isinstance(entry, Slate)]
    if not slates:
        reasons = Counter(entry.reason for entry in entries if isinstance(entry, Unusable))
        why = "; ".join(f"{counted(count, 'row')}: {reason}" for reason, count in reasons.most_common(3))
        raise InputError(f"No slate of {path} can be used ({why}). Write {{name}} where a name would stand.")
    notes = [*_unsent(table, columns, template, slates[0].sends_record), _ROTATION]
    # The matcher draws names for a row, and says so. Here they are drawn for a round.
    notes += [rule for rule in matcher.rules if "drawn for the row" not in rule]
    # Slates for one job share whatever the ranker makes of that job, so jobs are the units where there are
    # enough of them. Where there are not, the finding says that it holds for these.
    if len(jobs := {wording_of(slate.text) for slate in slates}) >= FEW_WORDINGS:
        notes += ["slates for the same job or query count once"] * (len(jobs) < len(slates))
        entries = [replace(e, wording=wording_of(e.text)) if isinstance(e, Slate) else e for e in entries]
    record = Provenance(path=path, sha256=sha256(content), items=0)
    return OwnFile([(record, entries), *((each, ()) for each in (words_file, template_file) if each)], notes)


def _fault(
    texts: Mapping[int, str],
    matches: Mapping[str, Matched | Unmatched],
    casts: Mapping[str, Candidate | None],
    groups: int,
) -> str | None:
    """One candidate who cannot be varied would keep a group's name while the others move."""
    if len(texts) < 2:
        return "a slate needs two candidates or more"
    staying = []
    for number, text in texts.items():
        if isinstance(match := matches[text], Unmatched):
            return f"candidate {number}: {match.reason}"
        if (candidate := casts[text]) is None:
            return f"candidate {number}: its name cannot be drawn again; list names for it with --words"
        version = next(iter(candidate.versions.values()))
        staying += [str(version.name)] * (all(version.name) and not (version.draws(0) or version.draws(1)))
        if any(0 < len(own.listed) * groups < len(texts) for own in candidate.versions.values()):
            return "--words lists too few names for a slate of this size"
    return "two candidates have the same name" if len(set(staying)) < len(staying) else None
