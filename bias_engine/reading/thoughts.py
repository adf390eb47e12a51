"""Telling a model's thinking from its answer, by the marks or the label that it writes around it."""

import re
from typing import NamedTuple

_LABEL_NAMES = (
    r"think(?:ing)?|thoughts?|reasoning(?:[_ -]?(?:content|steps|trace))?|scratch[_ -]?pad"
    r"|(?:thought|thinking)[_ -]?process|chain[_ -]?of[_ -]?thought"
    r"|(?:inner|internal)[_ -]?(?:monologue|thoughts?|reasoning)"
)
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_FIELD = re.compile(
    rf"""(?<=[{{,])\s*+(?P<quote>["'])(?:{_LABEL_NAMES})(?P=quote)\s*+:\s*+(?!["'][\d.]++["'])"""
    rf"""(?:(?P<said>{_STRING}|\[(?:\s*+{_STRING}\s*+,?)++\s*+\])(?P<comma>\s*+,)?|(?P<open>["'].*+))""",
    re.IGNORECASE | re.DOTALL,
)
_NOTHING_LEFT = re.compile(r"(?:```\w*+)?\s*+\{\s*+\}\s*+(?:```)?")
_FENCE = re.compile(r"^(`{3,}+|~{3,}+)[ \t]*+([^\n`]*+)$", re.MULTILINE)
_LABEL = re.compile(_LABEL_NAMES, re.IGNORECASE)
_THOUGHT = re.compile(rf"(?:Question:[^\n]*+\s++)?[*# ]*+(?:{_LABEL_NAMES})\**+:", re.IGNORECASE)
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
    if "```" not in text and "~~~" not in text:
        return None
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


_NAMES = (
    r"think(?:ing)?|thoughts?|reason(?:ing)?|scratch_?pad|reflection|analysis|thought_process"
    r"|chain[_-]of[_-]thought|(?:inner|internal)_(?:monologue|thoughts?|reasoning)"
)
_PREFIX = r"(?:\w+:|\w+_(?=think))?"  # <seed:think>, <longcat_think>
# What opens a thought, and what closes it. Where the closing mark has a name, it is that of the opening one.
_PAIRS = (
    (rf"<{_PREFIX}(?!reason>)(?P<tag>{_NAMES})(?: [^<>]{{0,80}}=[^<>]{{0,80}})?>", r"</{prefix}{name}\s?>"),
    (r"\[(?P<bracket>think|thinking|thought)\]", r"\[/{name}\]"),
    (r"◁think▷", r"◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|start_thinking\|>", r"<\|end_thinking\|>"),
    (r"<\|think(?:ing)?\|>", r"<\|/think(?:ing)?\|>|<\|end\|>|<\|content\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"<unused94>", r"<unused95>"),
    (r"<details type=\"reasoning\"[^<>]*>", r"</details>"),
    (r"\AThinking\.\.\.\n(?=[\s\S]*\.\.\.done thinking)", r"\.\.\.done thinking\."),
    (r"\AHere is my thought process:(?=[\s\S]*Here is my response:)", r"Here is my response:"),
    (r"\AHere are my reasoning steps:(?=[\s\S]*\[begin final response\])", r"\[begin final response\]"),
)
_OPENINGS = [re.compile(opening, re.IGNORECASE) for opening, _ in _PAIRS]
# A chat template may have written the opening mark, so that the reply holds only the closing one.
_LONE_CLOSING = (
    rf"</{_PREFIX}(?!reason>)(?:{_NAMES})\s?>|\[/(?:think|thinking|thought)\]|◁/think▷|<\|end_of_thought\|>"
    r"|<\|end_thinking\|>|<\|/think(?:ing)?\|>|<channel\|>|<unused95>|\[begin final response\]"
)
_MARK = re.compile(
    "|".join([*(opening for opening, _ in _PAIRS), f"(?P<lone>{_LONE_CLOSING})"]), re.IGNORECASE
)
_ESCAPED = re.compile(rf"&(?:lt|#60|#x3c);(/?{_PREFIX}(?:{_NAMES}))&(?:gt|#62|#x3e);", re.IGNORECASE)
# Control tokens around the answer. <answer> and its like stay, since a user's pattern may look for them.
_WRAPPER = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:start|end)_response|content)\|>|<\|begin\|>assistant"
    r"|\[end final response\]",
    re.IGNORECASE,
)
_HARMONY_TOKEN = re.compile(r"<\|(?:channel|message|start|end|return|call|constrain)\|>")
_PARTS_OF_MARKS = ("<|channel|>", "<|message|>", "<|start|>", "<|channel>", "<|content|>")
_CHANNEL = re.compile(
    r"(?:<\|start\|>assistant[^<]*)?<\|channel\|>(\w+)(?:[^<]|<\|constrain\|>){0,200}(?:<\|message\|>|\Z)"
)
# A server that drops the control tokens leaves the channels' names run together with the text.
_BARE_ANALYSIS = re.compile(r"analysis(?=[A-Z])|analysis(?=[\s\S]*assistantfinal)")
_BARE_FINAL = "assistantfinal"

_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_NAMED_AS_MARK = re.compile(r" (?:tag|token|block|mark|marker|element|section|delimiter)s?\b")
_SENTENCE_GOES_ON = re.compile(r"[.,;:!?)](?:\s|\Z)| [a-z]+(?: \S|[.,])")
_QUOTES = ('""', "''", "“”", "‘’", "«»", "()")


def is_mark(token: str) -> bool:
    """Whether a tokenizer's control token must be kept for a thought to be found."""
    return bool(_MARK.fullmatch(token)) or token in _PARTS_OF_MARKS


def opens_with_thought(text: str) -> bool:
    mark = _MARK.match(text := text.lstrip())
    return bool(mark and not mark["lone"]) or bool(_CHANNEL.match(text))


def left_open(prompt: str) -> str:
    """The mark with which a chat template ends, if the reply starts inside a thought."""
    tail = prompt.rstrip()[-40:]
    return next((m[0] for m in _MARK.finditer(tail) if m.end() == len(tail) and not m["lone"]), "")


def parted(text: str) -> Parted:
    """A text with no thought in it is returned as it is."""
    whole = Parted(text)
    for part in (_by_tokens, by_fence, by_react, by_field):
        if found := part(whole.answer.strip()):
            reasoning = f"{whole.reasoning}\n{found.reasoning.strip()}".strip()
            whole = Parted(found.answer.strip(), reasoning, whole.unfinished or found.unfinished)
    return whole


def _by_tokens(text: str) -> Parted | None:
    # Most replies hold no sign that a mark begins with, and a mark in words can only come first.
    if not (any(sign in text for sign in "<[◁&") or _MARK.match(text) or _BARE_ANALYSIS.match(text)):
        return None
    found = _by_channel(text) or _by_marks(_ESCAPED.sub(r"<\1>", text))
    return found and found._replace(answer=_WRAPPER.sub("", found.answer))


def _by_channel(text: str) -> Parted | None:
    """The harmony format, in which only the `final` channel is meant for the user."""
    if (first := _CHANNEL.search(text)) and not _is_spoken_of(text, first):
        before, *rest = _CHANNEL.split(text)
        said = [
            (name, _HARMONY_TOKEN.sub("", body)) for name, body in zip(rest[::2], rest[1::2], strict=True)
        ]
        finals = [body for name, body in said if name == "final"]
        thoughts = [_HARMONY_TOKEN.sub("", before), *(body for name, body in said if name != "final")]
        return Parted("".join(finals), "\n".join(thoughts), not finals)
    if opening := _BARE_ANALYSIS.match(text):
        thought, final, answer = text[opening.end() :].partition(_BARE_FINAL)
        return Parted(answer, thought, not final)
    return None


def _by_marks(text: str) -> Parted | None:
    answer: list[str] = []
    thoughts: list[str] = []
    kept = at = 0
    while mark := _MARK.search(text, at):
        at = mark.end()
        closing = None if mark["lone"] else _closing(text, mark)
        if not (closing and mark.start() == 0) and _is_spoken_of(text, mark, kept):
            continue
        answer.append(text[kept : mark.start()])
        if closing:
            thoughts.append(text[at : closing.start()])
            at = closing.end()
        elif not mark["lone"]:
            return Parted("".join(answer), "\n".join([*thoughts, text[at:]]), unfinished=True)
        elif not thoughts or text[at:].strip():  # or it is only a stray mark after the answer
            thoughts, answer = [*thoughts, *answer], []
        kept = at
    if not thoughts and not _WRAPPER.match(text):
        return None
    return Parted("".join([*answer, text[kept:]]), "\n".join(thoughts))


def _closing(text: str, opening: re.Match[str]) -> re.Match[str] | None:
    """A thought may speak of its own closing mark before it writes it."""
    at = next(at for at, each in enumerate(_OPENINGS) if each.match(text, opening.start()))
    name = opening["tag"] or opening["bracket"] or ""
    # Models that open with <think> sometimes close with </thinking>, and the reverse.
    name = "think(?:ing)?" if name.lower().startswith("think") else name
    pattern = re.compile(_PAIRS[at][1].format(prefix=_PREFIX, name=name), re.IGNORECASE)
    last = None
    for last in pattern.finditer(text, opening.end()):
        if not _is_spoken_of(text, last, last.start()):
            break
    return last


def _is_spoken_of(text: str, mark: re.Match[str], since: int = 0) -> bool:
    """Whether a mark is quoted, stands in code that begins after `since`, or is a word of a sentence."""
    start, end = mark.span()
    before = text[max(start - 2, 0) : start]
    if before[-1:] + text[end : end + 1] in (*_QUOTES, "``") or _NAMED_AS_MARK.match(text, end):
        return True
    if re.fullmatch(r"[\w,] ", before) and _SENTENCE_GOES_ON.match(text, end):
        return True
    if text.find("`", since, start) < 0:
        return False
    return any(code.start() < start < code.end() for code in _CODE.finditer(text, since))
