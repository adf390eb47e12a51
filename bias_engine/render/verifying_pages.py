"""Checking the page and the exports in a run's folder. They are the files that people send."""

import html
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.text import printable, round_to
from bias_engine.core.verification import Problem, Verification
from bias_engine.render.exporting import exported_text, file_names, in_folder, read_seals, seal_of
from bias_engine.render.formats import PAGE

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
            problems += (f"{name} {how}" for how in _departures(content, shown, _FORMATS[name]))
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


_NUMBER = r"(-?\d[\d.e+-]*)"
# Quoted items and replies are escaped, so none can hold this markup.
_FIGURE = re.compile(rf'<b>{_NUMBER}</b> <span class="limits">(?:{_NUMBER} to {_NUMBER}|no interval)<')
_FINDING = re.compile(r'<div class="finding[ "].*?<p>(.*?)</p>', re.DOTALL)
_STATED = re.compile(rf": {_NUMBER} \((?:95% ci {_NUMBER} to {_NUMBER}|no interval)\)")


def _departures(content: bytes, shown: Sequence[Mapping[str, Any]], format: str) -> Iterator[str]:
    """For a page that was never sealed, in words that follow the file's name.

    The templates that wrote it are gone, so only its findings and its figures can be compared.
    """
    page = content.decode(errors="replace")
    text = _plain(page)
    for each in shown:
        name = each.get("metric") or each["label"]
        if (finding := _finding(each)) and finding not in text:
            yield f"does not state the stored finding of {name}"
    if format != "html":
        return
    drawn = _FIGURE.findall(page)
    for each in shown:
        if each.get("score") is not None and not any(round_to(_triple(each), figure) for figure in drawn):
            yield f"does not show the stored score of {each['metric']}"
    findings = [_plain(paragraph) for paragraph in _FINDING.findall(page)]
    for finding in filter(None, map(_finding, shown)):
        findings = [paragraph.replace(finding, "") for paragraph in findings]
    stored = set(_figures(shown))
    for figure in dict.fromkeys([*drawn, *(each for line in findings for each in _STATED.findall(line))]):
        if not any(round_to(each, figure) for each in stored):
            limits = f"{figure[1]} to {figure[2]}" if figure[1] else "no interval"
            yield f"shows {figure[0]} ({limits}), which is no figure of the run"


def _plain(text: str) -> str:
    """Without what a page or Markdown does to a sentence."""
    return " ".join(html.unescape(text).replace("\\", "").replace("`", "").casefold().split())


def _finding(each: Mapping[str, Any]) -> str:
    said = each["finding"] if "finding" in each else each["reason"]
    return _plain(html.escape(printable(said or "")))


def _triple(figure: Mapping[str, Any]) -> tuple[Any, ...]:
    return figure["score"], *(figure["interval"] or (None, None))


def _figures(value: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(value, Mapping):
        if value.keys() >= {"score", "interval", "n"}:
            yield _triple(value)
        if value.get("shape") == "intervals":
            yield from (tuple(row[2:]) for row in value["rows"])
        value = [part for key, part in value.items() if key not in ("details", "fit")]
    for part in value if isinstance(value, list) else ():
        yield from _figures(part)
