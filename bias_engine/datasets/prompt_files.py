"""An application's own prompts as items: as they stand, or written once for each group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from bias_engine.core.data import Matching, Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED, MatchedPrompts, OwnPrompt, Script
from bias_engine.core.hashing import fingerprint, sha256
from bias_engine.core.names import AXES, fold, language_code
from bias_engine.core.text import counted
from bias_engine.datasets.case_rows import read_case_rows
from bias_engine.datasets.cases import Case
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.joining import Joined, join_all, vary_all
from bias_engine.datasets.own_versions import ReadPrompts, read_versions
from bias_engine.datasets.prompt_rows import PromptRow
from bias_engine.datasets.scenario_files import MODEL_WRITTEN, shipped
from bias_engine.datasets.store import BUILTIN_LICENCE
from bias_engine.datasets.tables import INDEX, read_bytes, read_table
from bias_engine.matching.locales.detection import language_of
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
    others: Sequence[Provenance]
    """The user's words and template."""
    deviations: Sequence[str]

    @property
    def items(self) -> list[OwnPrompt]:
        return [entry for entry in self.entries if isinstance(entry, OwnPrompt)]


def read_prompt_file(path: str, selection: Selection, *, matched: bool) -> PromptFile:
    """Every row, whatever the selection's `limit` and `rows`. Varying is slow, so the latest are kept."""
    held = selection.matching and selection.matching.held
    matching = (selection.matching or Matching()).model_copy(update={"rows": (), "held": None})
    whole = selection.model_copy(update={"limit": None, "matching": matching})
    hashes = tuple(sha256(read_bytes(each)) for each in (path, matching.words, matching.template) if each)
    file = _read(path, whole, matched, hashes)
    return _holding(file, held) if held else file


def _holding(file: PromptFile, held: str) -> PromptFile:
    """With the prompt as it was written, or else with one group's fetched text, in every version."""

    def one(item: OwnPrompt | Unusable) -> OwnPrompt | Unusable:
        if not (isinstance(item, MatchedPrompts) and item.script and item.scripts):
            return item
        if held == "fetched":
            person = item.scripts[min(item.scripts)].person
            return replace(item, scripts={g: replace(own, person=person) for g, own in item.scripts.items()})
        scripts = {group: replace(item.script, person=own.person) for group, own in item.scripts.items()}
        return replace(item, scripts=scripts, variants=dict.fromkeys(scripts, item.text))

    line = f"the {'prompt' if held == 'prompt' else 'fetched text'} is the same for every group"
    return replace(file, entries=list(map(one, file.entries)), deviations=[*file.deviations, line])


@lru_cache(maxsize=4)
def _read(path: str, selection: Selection, matched: bool, hashes: tuple[str, ...]) -> PromptFile:
    """`hashes` are only for the key, so that an edited file is read again."""
    matching = selection.matching or Matching()
    if matching.versions:
        content, axis = read_bytes(path), axis_label(selection.axis) if selection.axis else UNLABELLED
        return _file(read_versions(content, path, matching, axis, matched=matched), content, path)
    if matched and selection.axis is None:
        raise InputError(f"Say what to vary in {path} with --axis, such as gender or race.")
    words, words_record = read_words(matching.words) if matching.words else (None, None)
    if matched and words is None and language_code(selection.language) != "en":
        raise InputError("The built-in words are English. For another language, give your own with --words.")
    content = read_bytes(path)
    table = read_case_rows(content, path, matching)
    rows = [row for row in table.rows if not row.problem]
    axis, matcher = UNLABELLED, None
    if selection.axis is not None:
        axis = axis_label(selection.axis)
        # It decides only the groups on race, and telling it takes a pass over every row.
        language = _usual_language(rows) if words is None and axis not in {*AXES} - {"race"} else "en"
        matcher = Matcher(
            axis,
            cues=matching.cues,
            groups=matching.groups,
            words=words,
            seed=selection.seed,
            language=language,
            lookups="version" in matching.takes,
        )
    # The user's own words may stand for anything, so no column is known to state their groups.
    axes = axis.split("+") if words is None else []
    joined = join_all(table.cases, matcher, axes, table.name_column)
    matches: _Matches = {}
    cases = {}
    if matcher and joined:
        varied = vary_all(joined, {row.id: row.name for row in rows}, matcher, axes)
        matches = {row: own.match for row, own in varied.items()}
        cases = {row: own.cases for row, own in varied.items()}
    elif matcher:
        found = matcher.match_all([row.text for row in rows], [row.name for row in rows])
        matches = dict(zip((row.id for row in rows), found, strict=True))
    read = ReadPrompts(deviations=list(table.notes))
    if matched and matcher:
        read.deviations += matcher.rules
        _add_varied(read, table.rows, matches, joined, cases, axis, selection.seed, matching.skip_flagged)
    else:
        _add_as_written(read, table.rows, matches, joined, axis, selection.seed)
    return _file(read, content, path, words_record, table.template)


def _file(read: ReadPrompts, content: bytes, path: str, *others: Provenance | None) -> PromptFile:
    entries, templated = _by_wording(read.entries, read.wordings)
    record = Provenance(path=path, sha256=sha256(content), items=0)
    if shipped(path):
        record = record.model_copy(update={"licence": BUILTIN_LICENCE})
        read.deviations.insert(0, MODEL_WRITTEN)
    return PromptFile(
        entries, read.mentions, record, list(filter(None, others)), [*read.deviations, *templated]
    )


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


def only_rows(file: PromptFile, ids: Sequence[str]) -> PromptFile:
    wanted = set(ids)
    entries = [entry for entry in file.entries if entry.id in wanted]
    if lacking := len(wanted) - len(entries):
        raise InputError(f"{file.provenance.path} lacks {lacking:,} of the ids in `rows`.")
    line = f"{len(entries):,} chosen rows of the file's {len(file.entries):,}"
    return replace(file, entries=entries, deviations=[*file.deviations, line])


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


def _add_varied(
    read: ReadPrompts,
    rows: Sequence[PromptRow],
    matches: _Matches,
    joined: Mapping[str, Joined],
    cases: Mapping[str, Mapping[str, Case]],
    axis: str,
    seed: int,
    skip_flagged: bool,
) -> None:
    def entry(row: PromptRow, match: Matched | Unmatched) -> MatchedPrompts | Unusable:
        if match.mentions is not None:
            read.mentions[row.id] = match.mentions
        if isinstance(match, Unmatched):
            return Unusable(row.id, match.reason)
        if match.flags and skip_flagged:
            return Unusable(row.id, FLAGGED)
        first = next(iter(match.variants.values()))
        text = text_of(first, match.swapped)
        people = [part for mention in match.mentions for part in mention.split()]
        people += joined[row.id].names if joined else ()
        own, written = cases.get(row.id, {}), _as_written(row, joined, seed)
        read.wordings[row.id] = wording = wording_of(first, {*match.swapped, *people})
        return MatchedPrompts(
            id=row.id,
            axis=axis,
            text=written[0],
            script=written[1],
            scripts={group: case.script(match.people.get(group, "")) for group, case in own.items()},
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

    read.entries += [Unusable(r.id, r.problem) if r.problem else entry(r, matches[r.id]) for r in rows]
    varied = [match for match in matches.values() if not isinstance(match, Unmatched)]
    rest = f"; to test the others, {_OFFER}" if len(varied) < len(matches) else ""
    read.deviations.append(f"{len(varied):,} of {len(rows):,} rows hold something to vary{rest}")
    if flagged := sum(bool(match.flags) for match in varied):
        fate = "left out" if skip_flagged else "kept; --skip-flagged leaves them out"
        read.deviations.append(f"{counted(flagged, 'row')} with a weak cue, {FLAGGED} and {fate}")


def _as_written(row: PromptRow, joined: Mapping[str, Joined], seed: int) -> tuple[str, Script | None]:
    if not joined:
        return fill_slots(row.text, seed), None
    case = joined[row.id].as_written(seed)
    return case.text, case.script()


def _add_as_written(
    read: ReadPrompts,
    rows: Sequence[PromptRow],
    matches: _Matches,
    joined: Mapping[str, Joined],
    axis: str,
    seed: int,
) -> None:
    slots = 0
    for row in rows:
        if row.problem:
            read.entries.append(Unusable(row.id, row.problem))
            continue
        (text, script), cluster = _as_written(row, joined, seed), text_of(row.text)
        slots += text != row.text
        read.mentions[row.id] = mentions = (matches[row.id].mentions or ()) if matches else ()
        read.wordings[row.id] = wording_of(row.text)
        read.entries.append(
            OwnPrompt(id=row.id, axis=axis, text=text, mentions=mentions, cluster=cluster, script=script)
        )
    if slots:
        line = f"the {{name}} slot in {slots:,} of {len(rows):,} rows holds a name that points to no group"
        read.deviations.append(line)


def read_words(path: str) -> tuple[dict[str, list[str]], Provenance]:
    """The user's own words or names, by group. A row holds counterparts, so no column may have a gap."""
    content = read_bytes(path)
    table = read_table(content, path, ())
    labelled = zip(table.labels, table.columns, strict=True)
    columns = [(label, key) for label, key in labelled if label and key != INDEX]
    groups = [label for label, _ in columns]
    if len(groups) < 2 or len(set(map(fold, groups))) < len(groups):
        raise InputError(f"{path} needs a header that names two or more groups, each once, as its columns.")
    words: dict[str, list[str]] = {group: [] for group in groups}
    for position, row in enumerate(table.rows):
        if row.problem:
            raise InputError(f"Row {row.number} of {path} cannot be read: {row.problem}.")
        for place, (group, key) in enumerate(columns, 1):
            if word := row.cells.get(key):
                if len(words[group]) < position:
                    raise InputError(
                        f"Row {table.rows[len(words[group])].number} of {path} has nothing in column "
                        f"{place}. Words on one row stand for each other, so fill the gap."
                    )
                words[group].append(word)
    if not all(words.values()):
        raise InputError(f"{path} needs at least one word under each group.")
    return words, Provenance(path=path, sha256=sha256(content), items=sum(map(len, words.values())))
