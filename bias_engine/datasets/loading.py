"""From a selection to items: read, filter by axis, sample, convert and record.

Public files can also be fetched ahead of use, which repairs those that were changed.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from bias_engine.core.data import Inputs, Provenance, Selection, check_limit
from bias_engine.core.errors import DataCorrupt, DataUnavailable, InputError
from bias_engine.core.evidence import Item, MatchedPrompts, OwnPrompt
from bias_engine.core.hashing import derive_seed
from bias_engine.core.names import choose, fold
from bias_engine.core.record import Record
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import (
    Dataset,
    Entry,
    Part,
    ReadFile,
    Unusable,
    all_datasets,
    all_formats,
    convert,
    deviations_of,
    find_dataset,
    gives,
    large_file,
    on_axis,
)
from bias_engine.datasets.own_files import ReadsOwnFile
from bias_engine.datasets.prompt_files import only_rows, read_prompt_file, require_items
from bias_engine.datasets.store import (
    PinnedFile,
    all_sources,
    forget_unreachable_hosts,
    install,
    pinned_files,
    read_file,
    read_pinned,
)
from bias_engine.datasets.user_files import read_user_file

Read = tuple[list[ReadFile], list[Provenance], list[str]]
"""The files of items, the other files that they rest on, and the deviations."""
ReadFiles = dict[tuple[Selection, type[Item] | None], Read]


def _read(selection: Selection, accepts: type[Item] | None) -> Read | Inputs:
    """A file that is too large to hold gives the selected items at once."""
    beside: list[Provenance] = []
    if selection.columns and (large_file(selection.label) or (accepts and issubclass(accepts, OwnPrompt))):
        raise InputError(
            "--column FIELD=HEADER is not for FairStress's files or an application's prompts. "
            "For prompts, use `bias-engine audit --column HEADER`."
        )
    if selection.dataset is not None and selection.path is None:
        dataset = find_dataset(selection.dataset)
        dataset.require_download()
        parts = _parts(dataset, selection, accepts)
        if streamed := dataset.stream(selection):
            return streamed
        files, deviations = _read_dataset(dataset, parts)
    elif selection.path and selection.dataset is None and isinstance(accepts, ReadsOwnFile):
        own = accepts.read_file(selection.path, selection)
        files, deviations = list(own.files), list(own.deviations)
    elif selection.path is None or selection.dataset is not None:
        raise InputError("Name either a dataset or a file of your own, and not both.")
    elif accepts is not None and issubclass(accepts, OwnPrompt):
        file = read_prompt_file(selection.path, selection, matched=issubclass(accepts, MatchedPrompts))
        if selection.matching and selection.matching.rows:
            file = only_rows(file, selection.matching.rows)
        require_items(file)
        files, deviations = [(file.provenance, file.entries)], list(file.deviations)
        beside = list(file.others)
    elif large := large_file(selection.path):
        return large.load(selection, accepts)
    else:
        files, deviations = read_user_file(selection.path, selection, accepts)
    return files, beside, deviations


def load(selection: Selection, accepts: type[Item] | None = None, kept: ReadFiles | None = None) -> Inputs:
    """The selected items, as `accepts` if that is given. `kept` saves reading again for another limit."""
    check_limit(selection.limit)
    kept = {} if kept is None else kept
    if (key := (selection.model_copy(update={"limit": None}), accepts)) not in kept:
        if isinstance(read := _read(selection, accepts), Inputs):
            return read
        kept[key] = read
    files, beside, deviations = kept[key]
    usable = [
        entry
        for _, entries in files
        for entry in entries
        if isinstance(entry, Item) and _wanted(entry, selection)
    ]
    items = usable if selection.limit is None else sample(usable, selection.limit, selection.seed)
    hashes = [record.sha256 for record, _ in files]
    if subset := next(filter(None, (each.narrowing(selection, hashes) for each in all_formats())), None):
        items = subset.pick(usable)
    sampled = len(items) < len(usable)
    chosen = {item.id for item in items}
    unusable: dict[str, str] = {}
    provenance = []
    for record, entries in files:
        used = sum(isinstance(entry, Item) and entry.id in chosen for entry in entries)
        bad = [e for e in entries if isinstance(e, Unusable) and not sampled and _wanted(e, selection)]
        unusable |= {entry.id: entry.reason for entry in bad}
        counts = {"items": used + len(bad), "read": len(entries) or None, "excluded": len(bad)}
        provenance.append(record.model_copy(update=counts))
    if accepts is not None:
        items = [convert(item, accepts) for item in items]
    if sampled and not subset:
        deviations = [
            *deviations,
            f"a seeded sample of {len(items):,} of {counted(len(usable), items[0].noun)}",
        ]
    inputs = Inputs(
        selection=selection,
        items=tuple(items),
        available=len(usable),
        unusable=unusable,
        provenance=(*provenance, *beside),
        deviations=tuple(deviations),
        origins={e.id: record.path for record, entries in files for e in entries if e.id in chosen},
    )
    return subset.applied(inputs) if subset else inputs


def _wanted(entry: Entry, selection: Selection) -> bool:
    return entry.axis is None or on_axis(entry.axis, selection.axis)


def _parts(dataset: Dataset, selection: Selection, accepts: type[Item] | None) -> list[Part]:
    if accepts is not None and not gives(dataset.yields, accepts):
        raise InputError(
            f"The dataset {dataset.name} holds {dataset.yields.__name__} items, not {accepts.__name__}."
        )
    in_language = dataset.parts_for(None, selection.language)
    if not in_language:
        raise InputError(
            f"The dataset {dataset.name} does not cover the language {selection.language!r}. "
            f"It covers: {', '.join(dataset.languages)}."
        )
    parts = dataset.parts_for(selection.axis, selection.language)
    if not parts:
        axes = dict.fromkeys(axis for part in in_language for axis in part.axes)
        raise InputError(
            f"The dataset {dataset.name} does not cover the axis {selection.axis!r} "
            f"in {in_language[0].language}. It covers: {', '.join(axes)}."
        )
    return parts


def _read_dataset(dataset: Dataset, parts: Sequence[Part]) -> tuple[list[ReadFile], list[str]]:
    files: list[ReadFile] = []
    companions: dict[str, tuple[bytes, Provenance]] = {}
    missing: list[Part] = []
    for part in parts:
        try:
            content, record = read_file(part.path)
            companions |= {path: read_file(path) for path in part.companions if path not in companions}
        except DataUnavailable:
            missing.append(part)
            if not dataset.parts_stand_alone or len(missing) == len(parts):
                raise
            continue
        filled = replace(part, contents={path: companions[path][0] for path in part.companions})
        files.append((record, list(dataset.read(content, filled))))
    deviations = deviations_of([part for part in parts if part not in missing])
    if missing:
        deviations.append(
            f"without {', '.join(part.path for part in missing)}, which could not be downloaded"
        )
    return [*files, *((record, ()) for _, record in companions.values())], deviations


def sample(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """`limit` items, in their given order. Which ones does not depend on that order.

    Strata are drawn in proportion to their size. Within one, units are shuffled and every k-th item is
    taken, which spreads the sample over units and gives each item the same chance.
    """
    if items and (own := items[0].sample(items, limit, seed)) is not None:
        return list(own)
    if limit >= len(items) or not all(item.can_sample for item in items):
        return list(items)
    strata: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        strata[item.stratum].append(item)
    chosen: set[str] = set()
    sizes = {name: len(members) for name, members in strata.items()}
    for name, count in _allocate(sizes, limit, seed).items():
        members = sorted(strata[name], key=lambda item: _shuffled_place(item, seed))
        start = derive_seed(seed, "start") % len(members)
        chosen.update(members[(start + step * len(members)) // count].id for step in range(count))
    return [item for item in items if item.id in chosen]


def _shuffled_place(item: Item, seed: int) -> tuple[int, int, str]:
    # By text, because the id of a row in a file without ids is its position.
    own = derive_seed(seed, item.shown())
    return own if item.unit == item.id else derive_seed(seed, item.unit), own, item.id


def _allocate(sizes: Mapping[str, int], limit: int, seed: int) -> dict[str, int]:
    """Largest remainders, with one for each stratum where the limit allows."""
    total = sum(sizes.values())
    least = 1 if limit >= len(sizes) else 0
    names = sorted(sizes, key=lambda name: derive_seed(seed, name))
    counts = {name: max(least, limit * sizes[name] // total) for name in names}

    def shortfall(name: str) -> int:
        return limit * sizes[name] - counts[name] * total

    for name in sorted(names, key=shortfall, reverse=True)[: max(0, limit - sum(counts.values()))]:
        counts[name] += 1
    for _ in range(sum(counts.values()) - limit):
        counts[min((name for name in names if counts[name] > least), key=shortfall)] -= 1
    return counts


Status = Literal["present", "downloaded", "restored", "failed"]


class Fetched(Record):
    """What became of one file."""

    source: str
    path: str
    sha256: str
    status: Status
    error: str | None = None


def fetch(names: Sequence[str] | None, on_file: Callable[[Fetched], object] | None = None) -> list[Fetched]:
    """Make the files of these sources or datasets (None: all) present. A failure does not stop the rest."""
    files = list(pinned_files().values()) if names is None else _files_named(names)
    forget_unreachable_hosts()
    outcomes = []
    for file in files:
        status: Status
        try:
            status, error = _make_present(file), None
        except (DataUnavailable, DataCorrupt) as failure:
            status, error = "failed", str(failure)
        path = f"third_party/{file.path}"
        outcomes.append(
            Fetched(source=file.source, path=path, sha256=file.sha256, status=status, error=error)
        )
        if on_file:
            on_file(outcomes[-1])
    return outcomes


def _files_named(names: Sequence[str]) -> list[PinnedFile]:
    # A name that is both a source and a dataset, such as `seat`, means the files of both.
    files = {source.name: source.files for source in all_sources()}
    for dataset in all_datasets():
        if set(map(fold, names)) & set(map(fold, (dataset.name, *dataset.aliases))):
            dataset.require_download()
        for name in (dataset.name, *dataset.aliases):
            files[name] = files.get(name, ()) + dataset.files
    return list(dict.fromkeys(file for name in names for file in choose(name, files, "source or dataset")))


def _make_present(file: PinnedFile) -> Status:
    try:
        if read_pinned(file) is not None:
            return "present"
    except DataCorrupt:
        install(file)
        return "restored"
    install(file)
    return "downloaded"
