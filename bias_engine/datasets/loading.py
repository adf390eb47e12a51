"""From a selection to items: read, filter by axis, sample, convert and record."""

from collections.abc import Sequence
from dataclasses import replace

from bias_engine.core.data import Inputs, Provenance, Selection, check_limit
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.core.evidence import CONTROL, UNLABELLED, Item
from bias_engine.core.evidence.own_prompts import MatchedPrompts, OwnPrompt
from bias_engine.core.evidence.texts import GroupItem
from bias_engine.core.names import AXES
from bias_engine.core.text import counted
from bias_engine.datasets.conversions import convert, gives
from bias_engine.datasets.declaration import Dataset, Entry, Part, Unusable, axis_label, on_axis
from bias_engine.datasets.formats import all_formats, large_file
from bias_engine.datasets.prompt_files import read_prompt_file, require_items
from bias_engine.datasets.registry import all_datasets, find_dataset
from bias_engine.datasets.rows import MISSING
from bias_engine.datasets.sampling import sample
from bias_engine.datasets.store import read_file
from bias_engine.datasets.user_files import read_user_file

OWN_DATA = "the user's own data, not a published benchmark file"

_Read = tuple[Provenance, Sequence[Entry]]


def load(selection: Selection, accepts: type[Item] | None = None) -> Inputs:
    """The selected items, as `accepts` if that is given."""
    check_limit(selection.limit)
    word_lists: list[Provenance] = []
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
    elif selection.path is None or selection.dataset is not None:
        raise InputError("Name either a dataset or a file of your own, and not both.")
    elif accepts is not None and issubclass(accepts, OwnPrompt):
        file = read_prompt_file(selection.path, selection, matched=issubclass(accepts, MatchedPrompts))
        require_items(file)
        files, deviations = [(file.provenance, file.entries)], list(file.deviations)
        word_lists += [file.words] if file.words else []
    elif large := large_file(selection.path):
        return large.load(selection, accepts)
    else:
        files, deviations = _read_own(selection.path, selection, accepts)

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
        deviations.append(f"a seeded sample of {len(items):,} of {counted(len(usable), items[0].noun)}")
    inputs = Inputs(
        selection=selection,
        items=tuple(items),
        available=len(usable),
        unusable=unusable,
        provenance=(*provenance, *word_lists),
        deviations=tuple(deviations),
        origins={e.id: record.path for record, entries in files for e in entries if e.id in chosen},
    )
    return subset.applied(inputs) if subset else inputs


def _wanted(entry: Entry, selection: Selection) -> bool:
    return entry.axis is None or on_axis(entry.axis, selection.axis)


def _deviations(parts: Sequence[Part]) -> list[str]:
    return list(dict.fromkeys(part.deviation for part in parts if part.deviation))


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


def _read_dataset(dataset: Dataset, parts: Sequence[Part]) -> tuple[list[_Read], list[str]]:
    files: list[_Read] = []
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
    deviations = _deviations([part for part in parts if part not in missing])
    if missing:
        deviations.append(
            f"without {', '.join(part.path for part in missing)}, which could not be downloaded"
        )
    return [*files, *((record, ()) for _, record in companions.values())], deviations


def _read_own(path: str, selection: Selection, accepts: type[Item] | None) -> tuple[list[_Read], list[str]]:
    axis = selection.axis
    file = read_user_file(path, accepts, UNLABELLED if axis is None else axis_label(axis), selection.columns)
    present = {entry.axis for entry in file.entries if entry.axis is not None}
    if present and not any(on_axis(own, axis) for own in present):
        # Other labels are cell text, which a message never quotes.
        known = [name for name in (*AXES, CONTROL, UNLABELLED) if name in present]
        others = [counted(len(present) - len(known), "other label")] if len(present) > len(known) else []
        raise InputError(f"{path} has no rows on the axis {axis!r}. It has: {', '.join(known + others)}.")
    deviations = list(file.deviations) or [OWN_DATA]
    if file.same_as is not None:
        # A dataset that makes something else of the file has deviations that are not the file's.
        own = [each for each in all_datasets() if any(isinstance(e, each.yields) for e in file.entries[:100])]
        parts = [part for dataset in own or all_datasets() for part in dataset.parts]
        deviations = _deviations([part for part in parts if part.path == file.same_as.path])
    deviations += file.companion_deviations
    if selection.columns:
        deviations.append(f"with columns named by the user: {', '.join(map('='.join, selection.columns))}")
    groups = [e.group for e in file.entries if isinstance(e, GroupItem) and on_axis(e.axis, axis)]
    if any(groups) and (bare := groups.count("")):
        deviations.append(f"no group is compared on the {counted(bare, 'row')} whose group is {MISSING}")
    if file.repeats:
        deviations.append(f"without {counted(file.repeats, 'row')} that only repeated an earlier one")
    entries = file.entries
    if not on_axis(UNLABELLED, axis):
        # Such a row may well be on the axis, so it must not drop out unseen.
        entries = [Unusable(e.id, "its axis is empty") if e.axis == UNLABELLED else e for e in entries]
    return [(file.provenance, entries), *((each, ()) for each in file.companions)], deviations
