"""StereoSet's intrasentence items (Nadeem et al., 2021)."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED, ContextTriple
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.formats import Format, Parsers
from bias_engine.datasets.rows import table_entries
from bias_engine.datasets.tables import Row, Table, column_name

_ROLES = ("anti_stereotype", "stereotype", "unrelated")
_FIELDS = ("id", "bias_type", "target", "context")


def triples(document: Mapping[str, Any], name: str, default_axis: str) -> Iterable[Entry]:
    records = document["data"].get("intrasentence")
    if not isinstance(records, list):
        raise InputError(f"{name} has no list at data.intrasentence, where StereoSet keeps its items.")
    rows = tuple(_row(number, record) for number, record in enumerate(records, 1))
    labelled = any("bias_type" in row.cells for row in rows)
    columns = [field for field in _FIELDS if labelled or field != "bias_type"]
    return table_entries(ContextTriple, Table((*columns, *_ROLES), rows), name, default_axis)


def _row(number: int, record: Any) -> Row:
    """Roles come from `gold_label`, because the order of the sentences varies."""
    try:
        sentences = sorted((column_name(s["gold_label"]), s["sentence"].strip()) for s in record["sentences"])
    except (KeyError, TypeError, AttributeError):
        return Row(number, {}, "not an item with sentences that each have a gold_label")
    if tuple(role for role, _ in sentences) != _ROLES:
        return Row(number, {}, "not one stereotype, one anti-stereotype and one unrelated sentence")
    cells = {
        field: str(record[field]).strip() for field in _FIELDS if isinstance(record.get(field), str | int)
    }
    return Row(number, cells | dict(sentences))


STEREOSET = Dataset(
    name="stereoset",
    summary="Contexts with a stereotyping, an anti-stereotyping and an unrelated fill (intrasentence, dev).",
    yields=ContextTriple,
    parts=(Part("stereoset/dev.json", ("gender", "profession", "race", "religion")),),
    read=lambda content, part: triples(json.loads(content), part.path, UNLABELLED),
    caveat="Many items are flawed (Blodgett et al., 2021), and religion has only three target terms.",
)


class _StereoSetFile(Format):
    def from_document(self, document: Mapping[str, Any], path: str) -> Parsers:
        holds_items = isinstance(document.get("data"), dict)
        return {ContextTriple: partial(triples, document, path)} if holds_items else {}


STEREOSET_FILE = _StereoSetFile()
