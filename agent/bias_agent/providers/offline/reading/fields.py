"""Every option by its own name. The names and types come from the tools' schemas, and so from the specs."""

import functools
import re
from collections.abc import Container
from dataclasses import dataclass

from bias_agent.providers.offline.reading.filler import FILLER, GLUE
from bias_agent.providers.offline.reading.message import NUMBER, WORD, Message, as_number
from bias_agent.tools import TOOLS
from bias_engine import host

HANDLES = frozenset({"backend", "backends", "inputs", "plan_id", "report", "reports"})
"""The guide fills these in from earlier results."""
CATALOGUED = frozenset({"axis", "metrics", "methods", "method", "dataset", "language", "scenario", "format"})
"""Their known values are found wherever they stand, so the name is read last, and only for an unknown one."""
_READ_ELSEWHERE = frozenset({"model_id", "resume", "term", "subject", "settings", "options"})
_PAIRS = frozenset({"params", "columns"})
_SWITCH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    spellings: tuple[str, ...]
    flag: str | None = None
    """Only of a field that no tool takes."""


@functools.cache
def fields() -> list[Field]:
    """With the longest name first, so that "decision field" is gone before "decision" is looked for."""
    specs = [getattr(host, name) for name in dir(host) if name.endswith("Spec")]
    declared = [each for spec in specs for each in spec.declared() if each.flags]
    types = {name: own["type"] for tool in TOOLS for name, own in tool.schema["properties"].items()}
    flags = {each.name: each.flags[0] for each in declared}
    withheld = {
        e.name: "boolean" if e.plain_type is bool else "string" for e in declared if e.name not in types
    }
    found = []
    for name, kind in (types | withheld).items():
        own = flags.get(name, name).removeprefix("--").replace("-", "_")
        own = name if own in types or own == f"no_{name}" else own
        spellings = tuple(dict.fromkeys(each.replace("_", " ") for each in (name, own)))
        found.append(Field(name, kind, spellings, flags[name] if name in withheld else None))
    found = [each for each in found if each.name not in HANDLES | _READ_ELSEWHERE]
    return sorted(found, key=lambda each: -len(each.name))


@functools.cache
def _names() -> frozenset[str]:
    return frozenset(each.name for each in fields()) - {"language"}


def _switch(message: Message, field: Field, name: str, bare: bool) -> None:
    forms = [
        rf"(?:-- )?{name} (?:[=:] )?(?P<v>true|false|off|(?<=[=:]\s)(?:on|yes|no))",
        f"-- (?:no )?{name}",
    ]
    forms += [f"(?:no )?{name}"] if bare else []
    for form in forms:
        for match in message.find(form):
            denied = message.says(f"(?:-- )?no {name}", match[0])
            message.take(match, field.name, _SWITCH.get(match.groupdict().get("v") or "", not denied))


def _text(message: Message, field: Field, name: str, bare: bool, barred: Container[str]) -> None:
    one = rf"{WORD} = {WORD}" if field.name in _PAIRS else WORD
    more = rf"(?: (?:, and|,|and) {one})*" if field.type == "array" else ""
    forms: list[tuple[str, Container[str]]] = [
        (rf"(?:-- {name}(?: =)?|{name} =) (?P<v>{one}{more})", ()),
        (rf"{name} : (?P<v>{one}{more})", GLUE | {"contains", "says", "includes", "mentions", "reply"}),
    ]
    forms += [(rf"{name} (?:(?:is|are|in|at|to|of|from|called|named) )*(?P<v>{one}{more})", barred)] * bare
    for form, unfit in forms:
        for match in message.find(form):
            values: list[str] = []
            end = match.start()
            for each in re.finditer(rf"(?!and\s){one}", match["v"]):
                span = (match.start("v") + each.start(), match.start("v") + each.end())
                if each[0] in unfit or (values and _ends_a_list(message, each[0], span)):
                    break
                values.append(message.value(span))
                end = span[1]
            if values:
                message.cover(span := (match.start(), end))
                for value in values:
                    message.claim(span, field.name, value)


def _ends_a_list(message: Message, word: str, span: tuple[int, int]) -> bool:
    """After a comma, the next option may begin."""
    following = message.rest[span[1] :].split()[:1] or ["."]
    spaced = message.text[message.tokens(span)[0].start - 1] == " "
    if word in GLUE or word in ("F", "M", "U", "S", "T") or word[0].isdigit() or word in _names():
        return True
    return spaced and following[0] not in GLUE and following[0][0] != "¤"


def _read(message: Message, field: Field, *, bare: bool, barred: Container[str]) -> None:
    for name in field.spellings:
        if not message.says(f"(?:no )?{name}", message.rest):
            continue
        if field.type == "boolean":
            _switch(message, field, name, bare)
        elif field.type in ("integer", "number"):
            link = r"(?:(?:[=:]|is|of|to|at|set|should|be) )*"
            for match in message.find(rf"(?:-- )?{name} {link}(?P<n>{NUMBER})(?! (?:%|points?|pp))"):
                message.take(match, field.name, as_number(match["n"]))
        else:
            _text(message, field, name, bare, barred)


def read_withheld(message: Message) -> None:
    """First of all, so that nothing else is made of a header or a scorer."""
    for match in message.find(r"(?:(?:my|the) )?(?:api )?(?:key |token )?(?:is |: |= )?K|bearer \S+"):
        message.take(match, "withheld", None, why="keys come only from the environment").words = "your key"
    for field in (each for each in fields() if each.flag):
        count = len(message.claims)
        distinct = "_" in field.name or field.name in ("headers", "scorers", "workers", "cache")
        value = rf"(?: [=:])?(?: {WORD}(?: [=:] (?:{WORD}|¤+))?)?"
        if distinct and field.type != "boolean":
            for match in message.find(rf"(?:-- |{NUMBER} )?(?:{'|'.join(field.spellings)}){value}"):
                message.take(match, field.name, None)
        _read(message, field, bare=distinct, barred=GLUE)
        for claim in message.claims[count:]:
            claim.key, claim.why = "withheld", f"only the command line takes it: {field.flag}"
            if field.name == "headers":  # its value is often a key
                claim.words = re.split(r"[\s=:]", claim.words)[0]


def read_exact(message: Message) -> None:
    """Flags, NAME=VALUE, and the names of more than one word, which mean nothing else."""
    for field in fields():
        if not field.flag and field.name not in CATALOGUED and field.name != "system_file":
            _read(message, field, bare="_" in field.name, barred=GLUE)


def read_loose(message: Message, barred: Container[str]) -> None:
    """Names that are also common words. `barred` are those of a job that is not in hand."""
    for field in fields():
        if not field.flag and field.name not in CATALOGUED | {"path", "data"} and field.name not in barred:
            _read(
                message,
                field,
                bare=True,
                barred=FILLER | {*host.AXES, "sex", "M", "U", "R", "T", "not", "no", "without", "under"},
            )
    data = next(each for each in fields() if each.name == "data")
    _read(message, data, bare=False, barred=GLUE)


def read_unknown_values(message: Message) -> None:
    """The engine refuses them, and says what it knows."""
    for field in fields():
        if field.name in CATALOGUED:
            _read(message, field, bare=not message.has(field.name), barred=FILLER | {"not", "F", "M"})
