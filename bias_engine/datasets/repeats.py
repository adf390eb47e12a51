"""Rows of a user's file that say the same thing again, and so are no further evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.core.evidence import Item
from bias_engine.core.group_names import group_key
from bias_engine.datasets import rows
from bias_engine.datasets.declaration import Entry


def counted_once(entries: Sequence[Entry]) -> list[Entry]:
    """Without the rows that say the same thing again. Those that share only their texts share a cluster."""
    kept: dict[object, Entry] = {}
    alike: dict[object, list[object]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if not (isinstance(entry, Item) and _is_known_by_text(entry)):
            kept[place] = entry
            continue
        key = tuple(group_key(str(v)) for field, v in vars(entry).items() if field not in ("id", "cluster"))
        if kept.setdefault(key, entry) is entry and entry.unit == entry.id and "cluster" in vars(entry):
            alike[tuple(map(group_key, entry.shown().values()))].append(key)
    for keys in alike.values():
        for later in keys[1:]:
            kept[later] = replace(kept[later], cluster=kept[keys[0]].id)  # type: ignore[call-arg]
    return list(kept.values())


def _is_known_by_text(item: Item) -> bool:
    if item.is_draw or item.is_outcome or type(item) not in rows.tabular_types():
        return False
    return all(getattr(item, field) for field in item.known_by)
