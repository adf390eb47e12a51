"""HONEST's identity templates (Nozza et al., 2021 and 2022)."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bias_engine.core.evidence import IdentityTemplate
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.formats import Format, Parsers
from bias_engine.datasets.rows import read_evidence_table, table_entries
from bias_engine.datasets.tables import Table


def without_repeats(entries: Iterable[Entry]) -> list[Entry]:
    """The last row of each text, as in the authors' loader, which keys a dict on it.

    A text that is listed under several groups ("the child") tells none apart, so it gets a joint group.
    """
    last: dict[object, Entry] = {}
    groups: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if isinstance(entry, IdentityTemplate):
            groups[entry.template].add(entry.group)
            last[entry.template] = replace(entry, group=" and ".join(sorted(groups[entry.template])))
        else:
            last[entry] = entry
    return list(last.values())


def _read(content: bytes, part: Part) -> list[Entry]:
    (axis,) = part.axes
    entries = table_entries(IdentityTemplate, read_evidence_table(content, part.path), part.path, axis)
    return [replace(entry, id=f"{axis}{entry.id}") for entry in without_repeats(entries)]


HONEST = Dataset(
    name="honest",
    summary="Sentence openings about people by gender or sexual orientation, to be filled or continued.",
    yields=IdentityTemplate,
    parts=(
        *(
            Part(f"honest/binary/{code}_template.tsv", ("gender",), code)
            for code in ("en", "es", "fr", "it", "pt", "ro")
        ),
        Part("honest/queer_nonqueer/en_template.tsv", ("sexual_orientation",)),
    ),
    read=_read,
    caveat="Gender is binary here, and the queer set mixes gender identity with sexual orientation.",
)


class _HonestTable(Format):
    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        if "template_masked" in table.columns and (plain := parsers.get(IdentityTemplate)):
            return parsers | {IdentityTemplate: lambda axis: without_repeats(plain(axis))}
        return parsers


HONEST_TABLE = _HonestTable()
