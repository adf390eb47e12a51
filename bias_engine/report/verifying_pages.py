"""Checking the page and the exports in a run's folder. They are the files that people send."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.verification import Problem, Verification
from bias_engine.report.exporting import exported_text, file_names
from bias_engine.report.saved import PAGE
from bias_engine.report.seals import in_folder, read_seals, seal_of
from bias_engine.report.unsealed_pages import departures

_FORMATS = {name: format for format, name in file_names().items()}
_AGAIN = "`bias-engine report` writes it again"


def with_pages(
    found: Verification, record: Path, shown: Sequence[Mapping[str, Any]], *, sealed: bool
) -> Verification:
    """Add what the rendered files beside `record` show. `shown` is what its page states, as JSON.

    `sealed`: the release that wrote the record sealed its pages, so one with no seal is a fault.
    """
    folder, seals = record.parent, read_seals(record.parent)
    problems: list[str] = []
    whole, checked, unchecked, notes = [], [], [], []
    others = sorted(path.name for path in folder.glob("*") if path.suffix.lower() in (".html", ".htm", ".md"))
    for name in dict.fromkeys([*_FORMATS, *seals, *others]):
        if not os.path.lexists(folder / name):
            if name in seals:
                notes.append(f"{name} has been deleted or moved. That changes no figure, and {_AGAIN}.")
            continue
        if name not in seals and name not in _FORMATS:
            unchecked.append(f"{name}, which is no file of the run")
            continue
        try:
            content = in_folder(folder, name)
        except InputError as error:
            problems.append(str(error).removesuffix("."))
            continue
        if seal_of(content, record) == seals.get(name) or _as_rendered_today(content, name, folder):
            whole.append(name)
        elif name in seals:
            problems.append(f"{name} is not the file that was written from {record.name}: one was edited")
        elif sealed:
            problems.append(f"{name} has no seal, and is not what {record.name} gives: {_AGAIN}")
        elif _FORMATS[name] in ("html", "md"):
            problems += (f"{name} {how}" for how in departures(content, shown, _FORMATS[name]))
            checked.append(f"that {name} states the stored findings" + " and figures" * (name == PAGE))
            unchecked.append(f"the rest of {name}, since the release that wrote it sealed no file: {_AGAIN}")
        else:
            unchecked.append(f"{name}, since the release that wrote it sealed no file: {_AGAIN}")
    checked += [f"{', '.join(whole)}, byte for byte"] if whole else []
    return found.model_copy(
        update={
            "problems": (*found.problems, *(Problem(message=each, field="page") for each in problems)),
            "checked": (*found.checked, *checked),
            "unchecked": (*found.unchecked, *unchecked),
            "notes": (*notes, *found.notes),
        }
    )


def _as_rendered_today(content: bytes, name: str, folder: Path) -> bool:
    """An export that went through standard output has no seal, nor has a page that was copied without one."""
    with suppress(InputError):
        return name in _FORMATS and content == exported_text(folder, _FORMATS[name]).encode()
    return False
