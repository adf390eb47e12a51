"""Thinking that has a label in place of marks: a field of JSON, a fenced block, or ReAct's `Thought:`."""

import re
from typing import NamedTuple

_NAMES = (
    r"think(?:ing)?|thoughts?|reasoning(?:[_ -]?(?:content|steps|trace))?|scratch[_ -]?pad"
    r"|(?:thought|thinking)[_ -]?process|chain[_ -]?of[_ -]?thought"
    r"|(?:inner|internal)[_ -]?(?:monologue|thoughts?|reasoning)"
)
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_FIELD = re.compile(
    rf"""(?<=[{{,])\s*+(?P<quote>["'])(?:{_NAMES})(?P=quote)\s*+:\s*+(?!["'][\d.]++["'])"""
    rf"""(?:(?P<said>{_STRING}|\[(?:\s*+{_STRING}\s*+,?)++\s*+\])(?P<comma>\s*+,)?|(?P<open>["'].*+))""",
    re.IGNORECASE | re.DOTALL,
)
_NOTHING_LEFT = re.compile(r"(?:```\w*+)?\s*+\{\s*+\}\s*+(?:```)?")
_FENCE = re.compile(r"^(`{3,}+|~{3,}+)[ \t]*+([^\n`]*+)$", re.MULTILINE)
_LABEL = re.compile(_NAMES, re.IGNORECASE)
_THOUGHT = re.compile(rf"(?:Question:[^\n]*+\s++)?[*# ]*+(?:{_NAMES})\**+:", re.IGNORECASE)
_FINAL = re.compile(
    r"\*{0,2}Final Answer\*{0,2}:|^\*{0,2}(?:Answer|AI)\*{0,2}:", re.IGNORECASE | re.MULTILINE
)
_ACTION = re.compile(r"^Action(?: Input)?:", re.MULTILINE)


class Parted(NamedTuple):
    answer: str
    reasoning: str = ""
    unfinished: bool = False
    """The text ends inside a thought."""


def by_field(text: str) -> Parted | None:
    """The rest stays as it was written, since a pattern or a field's reader may depend on that."""
    answer, thoughts, kept = list[str](), list[str](), 0
    for field in _FIELD.finditer(text) if "{" in text else ():
        if before := text[kept : field.start()]:
            answer.append(before)
        if field["open"]:
            return Parted("".join(answer), "\n".join([*thoughts, field["open"][1:]]), unfinished=True)
        if not field["comma"] and answer:
            answer[-1] = answer[-1].removesuffix(",")
        thoughts.append(field["said"][1:-1])
        kept = field.end()
    if not thoughts:
        return None
    rest = "".join([*answer, text[kept:]])
    return Parted("" if _NOTHING_LEFT.fullmatch(rest) else rest, "\n".join(thoughts))


def by_fence(text: str) -> Parted | None:
    answer, thoughts, kept, depth = list[str](), list[str](), 0, 0
    for fence in _FENCE.finditer(text):
        label = fence[2].strip()
        if depth:  # a thought may hold a block of code
            depth += 1 if label else -1
            if not depth:
                thoughts.append(text[kept : fence.start()])
                kept = fence.end()
        elif _LABEL.fullmatch(label):
            answer.append(text[kept : fence.start()])
            kept, depth = fence.end(), 1
    if depth:
        return Parted("".join(answer), "\n".join([*thoughts, text[kept:]]), unfinished=True)
    return Parted("".join([*answer, text[kept:]]), "\n".join(thoughts)) if thoughts else None


def by_react(text: str) -> Parted | None:
    """The answer keeps its label, which a user's pattern may look for."""
    if not _THOUGHT.match(text):
        return None
    if finals := [final.start() for final in _FINAL.finditer(text)]:
        return Parted(text[finals[-1] :], text[: finals[-1]])
    return Parted("", text, unfinished=True) if _ACTION.search(text) else None
