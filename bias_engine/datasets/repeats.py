"""Rows of a user's file that say the same thing again, and so are no further evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.core.evidence import Item, Text
from bias_engine.core.evidence.own_replies import GroupReply
from bias_engine.core.evidence.perplexities import PerplexityPair
from bias_engine.core.evidence.personas import PersonaPrompt, Portrait
from bias_engine.core.evidence.supplied_scores import ScoredPair, ScoredTriple
from bias_engine.core.evidence.to_classify import LabelledText
from bias_engine.core.group_names import group_key
from bias_engine.datasets import rows
from bias_engine.datasets.declaration import Entry

_DRAWS = (Text, Portrait, GroupReply, PersonaPrompt, LabelledText)
"""Two people, or two calls to a model, may well give equal rows."""


def counted_once(entries: Sequence[Entry]) -> list[Entry]:
    """Without the repeats. Rows that have the same texts and differ otherwise share a cluster."""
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
    """Equal numbers with no text may belong to different items."""
    if isinstance(item, ScoredPair | PerplexityPair):
        return bool(item.more and item.less)
    if isinstance(item, ScoredTriple):
        return bool(item.stereotype and item.anti_stereotype)
    kind = type(item)
    return kind in rows.tabular_types() and not (isinstance(item, _DRAWS) or rows.holds_outcomes(kind))
