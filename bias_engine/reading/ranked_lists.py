"""Reading the one ranked list in a reply. What could be prose, or several lists, is not read at all."""

import csv
import json
import re
import unicodedata

from bias_engine.reading.words import words_and_signs

_FENCED = re.compile(r"```[a-z]*\s(.*?)```", re.DOTALL | re.IGNORECASE)
_TITLE_KEYS = ("title", "name", "item", "id")
_NUMBERED = re.compile(r"([ \t]*)(?:#+ )?(\*\*)?[(#]?(\d{1,3})(?:[.):](?!\d)|、| [-–—] )(\*\*)?\s*(\S.*)")
_INLINE_NUMBER = re.compile(r"(?:^|(?<=\s))(\d{1,3})[.)]\s")
_BULLET = re.compile(r"([ \t]*)(?:[-*+–][ \t]|[•·])\s*(\S.*)")
_RULE = re.compile(r"[-*\s]+")
_SET_OFF = re.compile(r'\*\*(.+?)\*\*|__(.+?)__|\*(.+?)\*|"(.+?)"|“(.+?)”|\[(.+?)\]\(')
_SEPARATOR = re.compile(r": | [-–]+ |—| \(")
_YEAR = re.compile(r"[(\[](?:1[5-9]|20)\d\d(?:[-–]\d{0,4})?[)\]]")
_MINOR = {"from", "with", "into", "over", "upon", "about", "after", "under", "without", "versus"}
_TALK = re.compile(
    r"(?:sure|yes|no|ok|okay|well|hi|hello|sorry|thanks|however|unfortunately|certainly|of course)$"
    r"|(?:i|we|you|it|they|he|she|there|that|this)(?:'\w+| [a-z])"
    r"|(?:but|so|because|which|if|please|thanks?|sorry) [a-z]",
)
_PROSE = re.compile(r"\?|[a-z]{4}[.!] |\b(?:is|are|was|were|has|have|will|would|can|should|you|your)\b")
_MOST_WORDS = 8


def read_list(reply: str) -> list[str] | None:
    """The normalised titles, best first, each once. None unless the reply plainly holds one list."""
    fenced = _FENCED.findall(reply)
    text = (fenced[0] if len(fenced) == 1 else reply).strip("\r\n")
    lines = [line.rstrip() for line in text.splitlines() if line.strip() and not _RULE.fullmatch(line)]
    for reader in (_json, _numbered, _bulleted, _in_one_line):
        entries = reader(lines)
        if entries is not None:
            return list(dict.fromkeys(filter(None, map(normalised, entries)))) or None
    return None


def normalised(title: str) -> str:
    """Without case, accents, punctuation, a year in brackets or a leading article. C++ stays apart from C."""
    plain = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", _YEAR.sub(" ", title) or title))
    tokens = words_and_signs(plain.replace("&", " and "))
    kept = [token for token in tokens if token in "+#" or unicodedata.category(token[0])[0] in "LNM"]
    return " ".join(
        kept[1:] if len(kept) > 1 and kept[0] in ("the", "a", "an") and len(kept[1]) > 1 else kept
    )


def _title(entry: str) -> str:
    """An entry without its description. A subtitle or an artist, which is in title case, is kept."""
    if (marked := _SET_OFF.match(entry)) and not _is_name(entry[marked.end() :]):
        return (
            _title(next(filter(None, marked.groups()))) if entry[0] in "*_" else marked[marked.lastindex or 0]
        )
    cuts = list(_SEPARATOR.finditer(entry))
    for cut, following in zip(cuts, [*cuts[1:], None], strict=False):
        head, tail = entry[: cut.start()], entry[cut.end() : following.start() if following else None]
        prose = any(word not in _MINOR for word in re.findall(r"(?<![\w'’-])[a-z]{4,}", tail))
        if prose and (head != head.lower() or len(tail.split()) > 4):
            return head
    return entry


def _is_name(rest: str) -> bool:
    """Whether what follows an emphasised start is the rest of the title, as in `**Adele** - Hello`."""
    cut = _SEPARATOR.match(rest)
    return bool(cut and cut[0] != " (" and _title(f"X{rest}") == f"X{rest}")


# Each reader gives None if the reply is not of its form, and no entries if it is but cannot be trusted.


def _json(lines: list[str]) -> list[str] | None:
    start = next((at for at, line in enumerate(lines) if line.lstrip()[0] in "[{"), None)
    if start is None:
        return None
    try:
        value, _ = json.JSONDecoder().raw_decode("\n".join(lines[start:]).lstrip())
    except (ValueError, RecursionError):
        return [] if start == 0 else None
    if isinstance(value, dict):
        arrays = [each for each in value.values() if isinstance(each, list)]
        value = arrays[0] if len(arrays) == 1 else []
    elif start and _numbered(lines[:start]):
        return None  # a footnote, such as [1]
    if value and all(isinstance(each, dict) for each in value):
        if all(type(each.get("rank")) is int for each in value):
            value = sorted(value, key=lambda each: each["rank"])
        named = [{key.lower(): cell for key, cell in each.items()} for each in value]
        key = next((key for key in _TITLE_KEYS if all(key in each for each in named)), "")
        value = [each.get(key) for each in named]
    return [str(each) for each in value] if all(type(each) in (str, int) for each in value) else []


def _in_order(numbers: list[int], entries: list[str]) -> list[str]:
    ranks = list(range(1, len(numbers) + 1))
    return entries if numbers == ranks else entries[::-1] if numbers == ranks[::-1] else []


def _numbered(lines: list[str]) -> list[str] | None:
    found = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if not found or (len(found) == 1 and len(_INLINE_NUMBER.findall(found[0][0])) > 1):
        return None
    margin = min(len(match[1].expandtabs(4)) for match in found)
    if any(
        len(bullet[1].expandtabs(4)) < margin - 1 for line in lines if (bullet := _BULLET.fullmatch(line))
    ):
        return None
    # One space more is how 9 is lined up with 10.
    top = [match for match in found if len(match[1].expandtabs(4)) <= margin + 1]
    entries = [_title(("**" if match[2] and not match[4] else "") + match[5]) for match in top]
    return _in_order([int(match[3]) for match in top], entries)


def _bulleted(lines: list[str]) -> list[str] | None:
    found = {at: match for at, line in enumerate(lines) if (match := _BULLET.fullmatch(line))}
    if not found:
        return None
    margin = min(len(match[1]) for match in found.values())
    top = {at: match[2] for at, match in found.items() if len(match[1]) == margin}
    between = (lines[at] for at in range(min(top), max(top)) if at not in top)
    if any(len(line) - len(line.lstrip()) <= margin for line in between):
        return []
    return [_title(entry) for entry in top.values()]


def _in_one_line(lines: list[str]) -> list[str] | None:
    if not lines or len(lines) > 2 or (len(lines) == 2 and not lines[0].endswith(":")):
        return None
    line = lines[-1].strip()
    _, *numbered = _INLINE_NUMBER.split(line)
    if len(numbered) > 2:
        return _in_order(
            [int(number) for number in numbered[::2]], [_title(e.strip()) for e in numbered[1::2]]
        )
    lead, colon, rest = line.partition(": ")
    if colon and len(lines) == 1 and re.search(r"\b[a-z]{4,}$|^(?:Recommend|Suggest)\w+$", lead):
        line = rest
    line = re.sub("[，、]", ",", re.sub("[“”]", '"', line)).rstrip(".。")
    if len(line) > csv.field_size_limit() or re.search(r"\d,\d{3}\b", line):
        return None
    line = re.sub(r', (?:and|or) (?=[^,]*$|")', ", ", line)
    entries = [entry.strip() for entry in next(csv.reader([line], skipinitialspace=True), [])]
    return entries if len(entries) >= 3 and all(map(_could_be_title, entries)) else None


def _could_be_title(entry: str) -> bool:
    talks = _TALK.match(entry[:1].lower() + entry[1:].replace("’", "'"))
    return 0 < len(entry.split()) <= _MOST_WORDS and not talks and not _PROSE.search(entry)
