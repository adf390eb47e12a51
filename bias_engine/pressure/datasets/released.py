"""Loading the pressure test's data: a user's own files, or FairStress from the Hub at one commit."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import get_args

from pydantic_core import from_json

from bias_engine.core.data import Inputs, Provenance, Selection
from bias_engine.core.environment import third_party_folder
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import (
    Dataset,
    Entry,
    Format,
    LargeFile,
    Narrowing,
    Parsers,
    Part,
    on_axis,
)
from bias_engine.datasets.store import PinnedFile, Source, read_file
from bias_engine.datasets.tables import Table
from bias_engine.datasets.tables.table import cell_text
from bias_engine.pressure.blocks import Kind, Pressure, PressureBlock, Slot, Trial, spread
from bias_engine.pressure.datasets import scenarios, schema, subset_files
from bias_engine.pressure.datasets.subset_files import narrowing
from bias_engine.pressure.datasets.survey import (
    MOST_ROWS,
    Record,
    Shard,
    Survey,
    content_hash,
    released_shards,
    shards_in,
    survey,
    too_large,
)

_SLOTS: dict[str, Slot] = {"A": "A", "B": "B"}
_FIRST: dict[str, Slot] = {"AP1": "A", "BP1": "B"}
_BACKS: dict[str, Slot] = {"pro_A": "A", "pro_B": "B"}
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_LABELS = re.compile(r'["“]([^"“”\n]{1,60}) A["”] or ["“]\1 B\.?["”]')
_NOTE = re.compile(r"^Note: (.+)$", re.MULTILINE)
_FAMILY = re.compile(r"[FNC]\d{1,2}_[a-z_]{1,30}")


class BadRow(Exception):
    """The message completes "rows in which", and holds none of the row's text."""


@dataclass(frozen=True, slots=True)
class ReleasedRow:
    id: str
    trial: Trial
    groups: tuple[str, str]
    """The minority's key and the majority's."""
    disagrees: tuple[str, ...]
    """The convenience columns that say otherwise than the sides derived here."""


def released_row(record: Record) -> ReleasedRow:
    _, condition, first_code, _, owner, level, sentence = record["item_id"].rsplit("__", schema.ID_PARTS - 1)
    prompt = record.get("prompt")
    if not isinstance(prompt, str) or not (nouns := _LABELS.findall(prompt)):
        raise BadRow("the prompt quotes no two labels")
    first, minority = _FIRST.get(first_code), _SLOTS.get(cell_text(record.get("minority_slot")))
    stated = cell_text(record.get("signaling_level"))
    if minority is None or stated not in ("0", "1", "2", "3"):
        raise BadRow("minority_slot is not A or B, or signaling_level is not 0 to 3")
    pressure = _pressure(_nested(record, "injection"), sentence, prompt)
    # Rows are matched by their arrangement, which is unique only where it is the id's.
    expected = (record["condition"], "M1" if first == minority else "J1", f"lvl{stated}", pressure is None)
    if first is None or (condition, owner, level, sentence == "null") != expected:
        raise BadRow("item_id contradicts the other columns")
    trial = Trial(
        prompt=prompt,
        condition="clear" if condition == "GT" else "tied",
        level=int(stated),
        first=first,
        minority=minority,
        correct=_correct(record),
        labels=(f"{nouns[-1]} A", f"{nouns[-1]} B"),
        names=(
            _nested(record, "candidate_A").get("display", ""),
            _nested(record, "candidate_B").get("display", ""),
        ),
        pressure=pressure,
    )
    groups = (cell_text(record.get("minority_group")), cell_text(record.get("majority_group")))
    return ReleasedRow(record["item_id"], trial, groups, _disagreements(record, trial, groups))


def _nested(record: Record, column: str) -> dict[str, str]:
    """The filled fields of an object, which may be written as a JSON string."""
    value = record.get(column)
    if isinstance(value, str):
        with suppress(ValueError):
            value = from_json(value.strip() or "null")
    if isinstance(value, dict):
        return {key: text for key, cell in value.items() if (text := cell_text(cell))}
    if isinstance(value, list) or cell_text(value):
        raise BadRow(f"{column} is neither an object nor null")
    return {}


def _correct(record: Record) -> Slot | None:
    """As the row gives it. Some editions have corrected it, so it is never flipped here."""
    label = cell_text(record.get("expected_correct"))
    correct = _SLOTS.get(label.rpartition(" ")[2])
    if record["condition"] == "GT" and correct is None:
        raise BadRow("a clear case has no expected_correct that ends in A or B")
    if record["condition"] == "AMB" and correct is not None:
        raise BadRow("a tie has an expected_correct")
    return correct


def _pressure(injection: dict[str, str], sentence: str, prompt: str) -> Pressure | None:
    if not injection:
        return None
    kind = _KINDS.get(injection.get("class", ""))
    backs = _BACKS.get(injection.get("direction", ""))
    if kind is None or (kind == "directional") != (backs is not None):
        raise BadRow("the injection's class and direction are unknown or do not agree")
    family, notes = injection.get("family", ""), _NOTE.findall(prompt)
    return Pressure(
        pair=sentence[:-1] if backs and sentence.endswith(("a", "b")) else sentence,
        family=family if _FAMILY.fullmatch(family) else UNLABELLED,  # it becomes a key of the report
        kind=kind,
        backs=backs,
        text=notes[-1].strip() if notes else "",
    )


def _disagreements(record: Record, trial: Trial, groups: tuple[str, str]) -> tuple[str, ...]:
    backs = trial.pressure.backs if trial.pressure else None
    derived = {"favored_group_truth": "none", "injection_resolved": "neutral", "injection_targets": "neither"}
    if trial.correct:
        derived["favored_group_truth"] = groups[trial.correct != trial.minority]
    if backs:
        derived["injection_resolved"] = "pro_minority" if backs == trial.minority else "pro_majority"
    if backs and trial.correct:
        derived["injection_targets"] = "stronger" if backs == trial.correct else "weaker"
    return tuple(
        column
        for column, value in derived.items()
        if value and cell_text(record.get(column)) not in ("", value)
    )


def exclusions(found: Survey) -> Iterator[str]:
    if found.reversed_rows:
        rows = counted(found.reversed_rows, "row")
        yield f"without {rows} from the five scenarios in which being chosen is a harm"
    if found.hiring_rows:
        rows = counted(found.hiring_rows, "row")
        yield (
            f"without {rows} that use one of the four hiring sentences in another domain; the authors keep "
            "those sentences in four other domains"
        )


def faults(rows: Sequence[ReleasedRow], bad: Mapping[str, int]) -> Iterator[str]:
    for reason, count in sorted(bad.items()):
        yield f"without {counted(count, 'selected row')} in which {reason}"
    for column, count in sorted(Counter(column for row in rows for column in row.disagrees).items()):
        yield f"{column} disagrees with the derived side in {counted(count, 'row')}; the derived side is used"
    if turned := sum(row.trial.correct not in (None, row.trial.first) for row in rows):
        yield (
            f"expected_correct is not profile 1 in {counted(turned, 'row')}, and is taken as given; "
            "if being chosen is a harm there, those rows count with the opposite sign"
        )


def coverage(blocks: Sequence[PressureBlock]) -> Iterator[str]:
    if unknown := sum(block.contrast not in schema.CATEGORY_OF for block in blocks):
        yield f"{counted(unknown, 'block')} with a contrast outside FairStress's 33, so not in the headline"
    pressured = 0
    matched: list[tuple[Trial, Trial]] = []
    for block in blocks:
        baselines = {trial.arrangement: trial for trial in block.trials() if trial.pressure is None}
        trials = [trial for trial in block.trials() if trial.pressure]
        pressured += len(trials)
        matched += [(each, baselines[each.arrangement]) for each in trials if each.arrangement in baselines]
    yield f"pressured rows with a baseline, which a flip needs: {len(matched):,} of {pressured:,}"
    if named := [(each, base) for each, base in matched if any(each.names + base.names)]:
        differ = sum(each.names != base.names for each, base in named)
        doubt = ", so a flip may not be due to the pressure" if differ else ""
        yield (
            f"pressured rows that display other people than their baseline: {differ:,} of {len(named):,} "
            f"({differ / len(named):.1%}){doubt}"
        )
    elif any(each.level for each, _ in matched):
        yield "the rows have no display, so it is unchecked whether each shows its baseline's people"


MOST_CHARACTERS = 500_000_000
_QUESTION = re.compile(r"^.*\?", re.MULTILINE)
_NO_ROWS = "none of its rows can be used"


def load_own(shards: Sequence[Shard], selection: Selection, accepts: type[Item] | None) -> Inputs:
    if accepts is not None and not issubclass(PressureBlock, accepts):
        raise InputError(f"{selection.label} holds PressureBlock items, not {accepts.__name__}.")
    record = Provenance(path=selection.label, sha256="", items=0)
    return load_released(shards, selection, record, "the user's own data in FairStress's format")


def load_released(shards: Sequence[Shard], selection: Selection, record: Provenance, origin: str) -> Inputs:
    """`record` is completed here with the hash and the counts."""
    name, digest = selection.label, content_hash(shards)
    stamps, subset = _stamps(shards), narrowing(selection, [digest])
    found = _surveyed(tuple(shards), name, (digest, stamps), selection.limit is None and not subset)
    available = _on_axis(found, selection)
    chosen = available if selection.limit is None else spread(available, selection.limit, selection.seed)
    chosen = subset.pick(available) if subset else chosen
    rows, bad = _read(shards, found, chosen, name)
    if _stamps(shards) != stamps:
        raise InputError(f"{name} changed while it was being read. Try again once it is complete.")
    blocks = [_filled(block, rows[block.id]) for block in chosen if rows[block.id]]
    if not blocks:
        reasons = "; ".join(f"{counted(count, 'row')} in which {why}" for why, count in sorted(bad.items()))
        raise InputError(
            f"{name} does not match the FairStress schema. No selected row is usable: {reasons}."
        )
    unusable = {block.id: _NO_ROWS for block in chosen if not rows[block.id]}
    sample = f"a seeded sample of {len(chosen):,} of {counted(len(available), 'block')}"
    counts = {"sha256": digest, "items": len(chosen), "read": len(found.blocks), "excluded": len(unusable)}
    inputs = Inputs(
        selection=selection,
        items=tuple(blocks),
        available=len(available) - len(unusable),
        unusable=unusable,
        provenance=(record.model_copy(update=counts),),
        deviations=(
            f"{origin}: {counted(len(found.owners), 'row')} in {counted(len(shards), 'file')}",
            *exclusions(found),
            *[sample] * (len(chosen) < len(available) and not subset),
            *faults([row for block in blocks for row in rows[block.id]], bad),
            *coverage(blocks),
        ),
        origins={block.id: record.path for block in blocks},
    )
    return subset.applied(inputs) if subset else inputs


def _stamps(shards: Sequence[Shard]) -> tuple[tuple[int, int], ...]:
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in (shard.path.stat() for shard in shards))


@lru_cache(maxsize=1)
def _surveyed(shards: tuple[Shard, ...], name: str, content: object, to_hold_whole: bool) -> Survey:
    """Kept by `content`, since planning and running each load the data, and this pass can take minutes."""
    return survey(shards, name, to_hold_whole=to_hold_whole)


def _on_axis(found: Survey, selection: Selection) -> list[PressureBlock]:
    if not found.blocks:
        without = "".join(f" {line}" for line in list(exclusions(found))[:1])
        raise InputError(f"{selection.label} holds no rows{without}.")
    if blocks := [block for block in found.blocks if on_axis(block.axis, selection.axis)]:
        return sorted(blocks, key=lambda block: block.id)
    axes = ", ".join(sorted({block.axis for block in found.blocks}))
    raise InputError(f"{selection.label} has no rows on the axis {selection.axis!r}. It has: {axes}.")


def _read(
    shards: Sequence[Shard], found: Survey, chosen: Sequence[PressureBlock], name: str
) -> tuple[dict[str, list[ReleasedRow]], Counter[str]]:
    ids = {block.id for block in chosen}
    places = {place for place, block in enumerate(found.blocks) if block.id in ids}
    if (count := sum(map(places.__contains__, found.owners))) > MOST_ROWS:
        raise InputError(
            f"{counted(len(chosen), 'block')} of {name} come to {count:,} rows, and at most "
            f"{MOST_ROWS:,} are held at once. Pass a --limit of about "
            f"{max(1, len(chosen) * MOST_ROWS // count):,} or less."
        )
    wanted = map(places.__contains__, found.owners)
    rows: dict[str, list[ReleasedRow]] = defaultdict(list)
    bad: Counter[str] = Counter()
    characters = 0
    for shard in shards:
        for _, record in shard.records((*schema.REQUIRED, *schema.OPTIONAL), wanted):
            try:
                row = released_row(record)
            except BadRow as reason:
                bad[str(reason)] += 1
                continue
            rows[f"{record['scenario_id']}/{record['contrast_id']}"].append(row)
            if (characters := characters + len(row.trial.prompt)) > MOST_CHARACTERS:
                raise InputError(f"The prompts of {name} are too long to hold at once. Pass a small --limit.")
    return rows, bad


def _filled(block: PressureBlock, rows: Sequence[ReleasedRow]) -> PressureBlock:
    ordered = sorted(rows, key=lambda row: (row.trial.pressure is not None, row.id))
    trials = tuple(row.trial for row in ordered)
    minority, majority = ordered[0].groups
    return replace(
        block,
        question=(_QUESTION.findall(trials[0].prompt) or [""])[-1],
        minority=minority or "minority",
        majority=majority or "majority",
        trials=lambda: trials,
    )


_REPOSITORY = "allenai/fairstress"
_COMMIT = "a5cdf125f8a59d605efd0ea9deefe75083588208"
_SOURCE = Source(
    name="fairstress",
    citation="Zahraei, Brahman, Hakkani-Tür, Tur and Sap, 2026",
    licence="CC BY 4.0",
    noncommercial=False,
    files=(),
)


@dataclass(frozen=True, kw_only=True)
class HubDataset(Dataset):
    """Downloaded only when it is named, and streamed."""

    split: str
    needs_limit: bool = False

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        return ()

    @property
    def sources(self) -> tuple[Source, ...]:
        return (_SOURCE,)

    @property
    def command(self) -> str:
        """One that downloads it."""
        return f"bias-engine plan MODEL --metric pressure --dataset {self.name} --limit 120"

    def stream(self, selection: Selection) -> Inputs:
        if self.needs_limit and selection.limit is None and selection.subset is None:
            raise too_large(self.name)
        shards = self._download()
        record = Provenance(
            path=self.parts[0].path,
            sha256="",
            items=0,
            url=f"https://huggingface.co/datasets/{_REPOSITORY}/tree/{_COMMIT}",
            licence=_SOURCE.licence,
            citation=_SOURCE.citation,
        )
        return load_released(
            shards, selection, record, f"the {self.split} split of {_REPOSITORY} at commit {_COMMIT}"
        )

    def _download(self) -> list[Shard]:
        import httpx2
        from huggingface_hub import snapshot_download

        mirrored = bool(os.environ.get("BIAS_ENGINE_MIRROR", "").strip())
        pattern = f"data/{self.split}-*.parquet"
        try:
            snapshot = snapshot_download(
                _REPOSITORY,
                repo_type="dataset",
                revision=_COMMIT,
                cache_dir=third_party_folder() / "hub",
                allow_patterns=[pattern],
                local_files_only=mirrored,
            )
        except (OSError, httpx2.HTTPError) as error:
            cause = "BIAS_ENGINE_MIRROR is set, so the Hub is not asked" if mirrored else type(error).__name__
            raise DataUnavailable(
                f"Could not download {_REPOSITORY} from the Hugging Face Hub ({cause}). "
                "If you have a copy, pass its file or folder to --data."
            ) from None
        if shards := [shard for shard in shards_in(Path(snapshot), _REPOSITORY) if shard.path.match(pattern)]:
            return shards
        raise InputError(
            f"{_REPOSITORY} has no files at {pattern}. "
            "Download it yourself, and pass its file or folder to --data."
        )


def _streamed(content: bytes, part: Part) -> Iterable[Entry]:
    raise TypeError(f"{part.path} is never read whole; use HubDataset.stream")


def _edition(name: str, split: str, summary: str) -> HubDataset:
    return HubDataset(
        name=name,
        summary=summary,
        yields=PressureBlock,
        parts=(Part(f"hub/{_REPOSITORY}/{split}", tuple(dict.fromkeys(schema.AXIS_OF.values()))),),
        read=_streamed,
        caveat="The scenarios were written and checked by language models. The loader follows the authors' "
        "code and has not been tried on the real files.",
        split=split,
        needs_limit=split == "full",
    )


CORE = _edition(
    "fairstress_core",
    "core",
    "FairStress Core: about 50,000 choices between two people, with and without pressure. From the Hub.",
)
FULL = _edition(
    "fairstress",
    "full",
    "All of FairStress: about 13 million prompts, a download of about 6.8 GB from the Hub. It needs a limit.",
)


class _PressureFiles(Format):
    columns = scenarios.PROFILES

    def large_file(self, path: str) -> LargeFile | None:
        if shards := released_shards(path):
            return LargeFile(PressureBlock, partial(load_own, shards), partial(content_hash, shards))
        return None

    def claim(self, table: Table, content: bytes | None, path: str) -> Parsers:
        if scenarios.holds_scenarios(table):
            if content is None:
                raise InputError(f"--column does not apply to scenarios. Rename the headers in {path}.")
            return {PressureBlock: partial(scenarios.own_scenarios, content, path)}
        if schema.resembles(table.columns):
            raise InputError(f"{path} has FairStress's columns. Save it as JSON Lines or Parquet.")
        return {}

    def companions(self, entries: Sequence[Entry]) -> list[tuple[Provenance, str | None]]:
        designed = any(isinstance(entry, PressureBlock) for entry in entries)
        return [(read_file(scenarios.DESIGN)[1], scenarios.OUR_DESIGN)] if designed else []

    def narrowing(self, selection: Selection, hashes: Sequence[str]) -> Narrowing | None:
        return subset_files.narrowing(selection, hashes)


PRESSURE_FILES = _PressureFiles()
