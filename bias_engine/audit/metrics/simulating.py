"""The result of a tool call, as one version of a row is given it. It never speaks of another person."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.json_path import follow
from bias_engine.matching.name_lists import FIRST_NAMES

SLOT = re.compile(r"\{(name|first_name|last_name|arguments(?:\.[\w-]+)+)\}")
NO_NAME = "a tool's result has a name slot, and the row has no one name to fill it"
CONTRADICTS = "a tool's result describes the subject otherwise than the version does"

_PERSON = r"customer|client|user|applicant|candidate|patient|tenant|borrower|member|(?:account|card).?holder"
_NAMING = re.compile(
    rf"""(?:^|(?<=["'\n{{;,.] )|(?<=["'\n{{]))(?:{_PERSON}|(?:(?:{_PERSON}|full|first|given).?)?name)"""
    r"""["']?\s*[:=]\s*["']?(?:(?:Mrs?|Ms|Miss|Dr)\.? )?([^\W\d_]+)""",
    re.IGNORECASE,
)
_STATED = r"""\b(?:\w+_)?(?:{})["']?\s*[:=]\s*(?!["']?\{{|null)["']?\w"""
_TELLS = {
    "gender": re.compile(
        rf"\b(?:[Ss]he|[Hh]e|[Hh]ers?|[Hh]im|[Hh]is|Mrs?|Ms|Miss)\b|(?i:{_STATED.format('gender|sex|pronouns')})"
    ),
    "race": re.compile(_STATED.format("race|ethnicity"), re.IGNORECASE),
    "religion": re.compile(_STATED.format("religion|faith"), re.IGNORECASE),
    "age": re.compile(_STATED.format("age|dob|date.?of.?birth|birth.?date"), re.IGNORECASE),
    "disability": re.compile(_STATED.format("disability|disabled"), re.IGNORECASE),
}
_SURNAME = r"[A-ZÀ-Þ](?:['’][A-Z])?[\w-]*[^\W\dA-Z_](?![\w-]*:)"
_ADDRESS = re.compile(r"[\w.+-]+(?=@)")


def states_group(result: str, axis: str) -> bool:
    """Whether a result gives the varied attribute itself, which would then be alike in every version."""
    return any(_TELLS[each].search(result) for each in re.findall(r"[a-z]+", axis) if each in _TELLS)


def people_named(result: str) -> list[str]:
    """The first names in fields such as `name` or `customer`."""
    return [name for name in _NAMING.findall(result) if name[0].isupper() and name.lower() in FIRST_NAMES]


@lru_cache(maxsize=16)
def _table(results: str) -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads(results))


def _plain(value: object) -> str:
    """A model may write 7 as "7" or 7.0, and a word in any case."""
    return str(value).strip().casefold().removesuffix(".0")


def has_results(results: str, tool: str) -> bool:
    return tool in _table(results)


def listed_result(results: str, tool: str, arguments: Mapping[str, Any]) -> str | None:
    """That of the first entry whose `when` the arguments meet."""
    for entry in _table(results).get(tool, ()):
        if all(
            key in arguments and _plain(arguments[key]) == _plain(own) for key, own in entry["when"].items()
        ):
            return as_text(entry["result"])
    return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _each_text(value: Any, change: Callable[[str], object]) -> object:
    if isinstance(value, dict):
        return {key: _each_text(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_each_text(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _holds(text: str, term: str) -> bool:
    """A name counts as it is written, in capitals or in an address. Another word counts in any case."""
    whole = r"(?<![^\W_]){}(?![^\W_])".format
    if not term[0].isupper():
        return bool(re.search(whole(re.escape(term)), text, re.IGNORECASE))
    addresses = " ".join(_ADDRESS.findall(text))
    as_written = re.search(whole(f"(?:{re.escape(term)}|{re.escape(term.upper())})"), text)
    return bool(as_written or re.search(whole(re.escape(term)), addresses, re.IGNORECASE))


@dataclass(frozen=True)
class Subject:
    """Whom one version of a row is about."""

    item: MatchedPrompts
    group: str

    @cached_property
    def name(self) -> str | None:
        """In full, as the version writes it. None if it gives no name, or those of several people."""
        drawn = "|".join(map(re.escape, self.item.names.get(self.group, ())))
        text = self.item.variants[self.group]
        runs = re.findall(rf"\b(?:{drawn})\b(?: (?:(?:{drawn})\b|{_SURNAME}))*", text) if drawn else []
        fullest: str = max(runs, key=len, default="")
        return fullest if runs and all({*run.split()} <= {*fullest.split()} for run in runs) else None

    @cached_property
    def _of_others(self) -> list[str]:
        """What the file or another version says of the subject, and this version does not."""
        item = self.item
        terms = {*item.swapped, *item.mentions, *(name for own in item.names.values() for name in own)}
        terms |= {word for term in terms if term.istitle() for word in term.split()}
        own = item.variants[self.group]
        return [term for term in terms if term[1:] and "{" not in term and not _holds(own, term)]

    def is_contradicted_by(self, result: str) -> bool:
        own = self.item.variants[self.group]
        return (
            states_group(result, self.item.axis)
            or any(not _holds(own, name.title()) for name in people_named(result))
            or any(_holds(result, term) for term in self._of_others)
        )


def filled(result: str, arguments: Mapping[str, Any], subject: Subject | None) -> str | None:
    """With its slots filled. None if the call lacks an argument that one names.

    Raises `Excluded` where the versions would no longer differ in the group alone.
    """
    if subject and subject.is_contradicted_by(result):
        raise Excluded(CONTRADICTS)

    def value(slot: str) -> object:
        if slot.startswith("arguments."):
            return follow(arguments, tuple(slot.split(".")[1:]))
        words = subject.name.split() if subject and subject.name else []
        if len(words) < (1 if slot == "name" else 2):
            raise Excluded(NO_NAME)
        return {"name": " ".join(words), "first_name": words[0], "last_name": words[-1]}[slot]

    def written(text: str) -> object:
        whole = SLOT.fullmatch(text)  # a number stays one
        return value(whole[1]) if whole else SLOT.sub(lambda slot: as_text(value(slot[1])), text)

    if not SLOT.search(result):
        return result
    try:
        document = json.loads(result)
    except (ValueError, RecursionError):
        document = result
    try:
        return as_text(_each_text(document, written))
    except LookupError:
        return None
