"""A file of versions to correct by hand, which `audit --versions` reads."""

import shlex
from pathlib import Path

from bias_engine.core.data import Matching, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.names import AXES
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.own_versions import NOTE_COLUMN, read_version_rows
from bias_engine.datasets.prompt_files import PromptFile, read_words
from bias_engine.datasets.prompt_rows import read_prompt_rows
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.tables.writing import table_bytes
from bias_engine.matching.descriptors import GROUPS, USUAL_GROUPS
from bias_engine.matching.gender_words import FEMALE, MALE


def check_output(output: str, selection: Selection) -> None:
    """Called before the rows are varied, which can take minutes."""
    if selection.matching and selection.matching.versions:
        raise InputError("With --versions, the file already holds the versions, so leave out --output.")
    if Path(output).expanduser().exists():
        raise InputError(f"{output} exists, and may hold your rows or corrections. Give --output a new name.")
    table_bytes(output, [], [])


def _groups(file: PromptFile, selection: Selection) -> list[str]:
    for item in file.items:
        if isinstance(item, MatchedPrompts):
            return list(item.variants)
    # No row could be varied, as in another language, which is when the file is needed most.
    matching, axis = selection.matching or Matching(), axis_label(selection.axis or "")
    own = read_words(matching.words)[0] if matching.words else ()
    return list(matching.groups or own or USUAL_GROUPS.get(axis) or GROUPS.get(axis) or (FEMALE, MALE))


def write_versions(output: str, file: PromptFile, selection: Selection) -> str:
    """Writes every row of the file, and gives the command that audits the result."""
    matching, path = selection.matching or Matching(), selection.label
    originals = read_prompt_rows(read_bytes(path), path, matching.column, matching.name_column).rows
    texts = {row.id: "" if row.problem else row.text for row in originals}
    groups = _groups(file, selection)
    rows = []
    for entry in file.entries:
        if isinstance(entry, MatchedPrompts):
            rows.append([entry.id, *(entry.variants[group] for group in groups), "; ".join(entry.flags)])
        elif isinstance(entry, Unusable):
            rows.append([entry.id, *[texts[entry.id]] * len(groups), entry.reason])
    content = table_bytes(output, ["id", *groups, NOTE_COLUMN], rows)
    plain = all(group[0].isalpha() and "," not in group for group in groups)
    columns = list(groups) if plain else [str(place + 2) for place in range(len(groups))]
    read, _ = read_version_rows(content, output, columns)
    if [[row.id, *row.versions.values()] for row in read] != [row[:-1] for row in rows]:
        raise InputError(
            f"{output} was not written: its format would alter a row, such as one with a carriage return or "
            "a very long text. Give --output a name that ends in .jsonl."
        )
    try:
        with Path(output).expanduser().open("xb") as written:
            written.write(content)
    except OSError as error:
        raise InputError(f"Could not write {output}: {error.strerror}.") from None
    axis = axis_label(selection.axis or "")
    words = ["bias-engine", "audit", f"./{output}" if output.startswith("-") else output]
    words += ["--versions", ",".join(columns), *["--axis", axis] * (axis in AXES)]
    return shlex.join([*words, *["--seed", str(selection.seed)] * bool(selection.seed), "--model", "MODEL"])
