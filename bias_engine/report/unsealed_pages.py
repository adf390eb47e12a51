"""Holding a page that was never sealed to its record. The templates that wrote it are gone, so only its
findings and its figures can be compared."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bias_engine.core.text import printable, round_to

_NUMBER = r"(-?\d[\d.e+-]*)"
# Quoted items and replies are escaped, so none can hold this markup.
_FIGURE = re.compile(rf'<b>{_NUMBER}</b> <span class="limits">(?:{_NUMBER} to {_NUMBER}|no interval)<')
_FINDING = re.compile(r'<div class="finding[ "].*?<p>(.*?)</p>', re.DOTALL)
_STATED = re.compile(rf": {_NUMBER} \((?:95% ci {_NUMBER} to {_NUMBER}|no interval)\)")


def departures(content: bytes, shown: Sequence[Mapping[str, Any]], format: str) -> Iterator[str]:
    """In words that follow the file's name. `shown` holds a run's results, or a mitigation's outcomes."""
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
