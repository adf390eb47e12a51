"""A user's own words or names, with a column for each group."""

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import sha256
from bias_engine.core.names import fold
from bias_engine.datasets.tables import INDEX, read_bytes, read_table


def read_words(path: str) -> tuple[dict[str, list[str]], Provenance]:
    """Entries by group. Those on one row are counterparts, so a column may end early but have no gap."""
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
