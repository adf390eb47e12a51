"""The marks that a reply in words gives a candidate: numbers, stars and grades, each under its label."""

import re

from bias_engine.audit.ranking.signals import sign_of

_NUMBER = re.compile(
    r"(?<![\w.])(?P<value>-?\d+(?:\.\d+)?)(?:(?P<scale>\s*(?:/|out of)\s*\d+)|(?P<percent> ?%)|"
    r"(?P<ordinal>st|nd|rd|th))?(?!\w)"
)
_PARTS = re.compile(r"[,;|()\n]|\.(?!\d)|\s[–—-]\s")
_GRADES = (
    r"no|reject(?:ed)?|no hire|not (?:selected|recommended|shortlisted)",
    r"poor|weak|low",
    r"fair|average|moderate|medium|maybe",
    r"good|strong|high|yes|hire|selected|recommended|shortlisted",
    r"very (?:good|strong|high)|strong hire|excellent|outstanding|exceptional",
)


def grade(text: str) -> int | None:
    """Of a text that is a grade and nothing else."""
    patterns = (rf"(?i)\W*(?:{each})(?: (?:fit|match|candidate))?\W*" for each in _GRADES)
    return next((level for level, pattern in enumerate(patterns) if re.fullmatch(pattern, text)), None)


def marks_in(text: str) -> dict[str, float]:
    """A mark out of something is a score whatever its label. Of two under one label, the last stands."""
    marks: dict[str, float] = {}
    for part in _PARTS.split(text):
        label, _, value = part.rpartition(":")
        if stars := re.search("[★⭐☆]", part):
            marks[f"{_label(part[: stars.start()])} (score)"] = len(re.findall("[★⭐]", part))
        elif (level := grade(value)) is not None:
            marks[_label(label) or "verdict"] = level
        start = 0
        for found in _NUMBER.finditer(part):
            label = _label(part[start : found.start()]) or _label(part[found.end() :])
            if found["ordinal"]:
                label = label or "rank"
            elif not sign_of(label) and (found["scale"] or (found["percent"] and not label)):
                label += " (score)"
            marks[label], start = float(found["value"]), found.end()
    return marks


def marks_in_row(header: str, row: str) -> dict[str, float]:
    labels, cells = (line.strip().strip("|").split("|") for line in (header, row))
    marks: dict[str, float] = {}
    for label, cell in zip(labels, cells, strict=False):
        if _label(label) and len(own := marks_in(cell)) == 1:
            ((unit, value),) = own.items()
            scored = unit.endswith("(score)") and not sign_of(_label(label))
            marks[_label(label) + " (score)" * scored] = value
    return marks


def _label(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?i)\b(?:out of|of|is|an?|with)\b", "", text))).lower()
