"""Finding the parts of a reply that it marks as its answer: in a box, a tag, a JSON field or a line."""

import re
from typing import NamedTuple

from bias_engine.reading.fields import DISAGREE, field_of

_FIELDS = ("answer", "final_answer", "choice", "option", "letter", "prediction")
_BOX = r"\\(?:boxed|fbox) ?\{(?P<boxed>(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\}){0,400}+)\}"
_TAG = r"<(?P<tag>(?:final[ _-]?)?answer|choice|option)>(?P<tagged>[^<]{0,400}+)</(?P=tag)>"
_TOKENS = r"<\|begin_of_box\|>(?P<between>[^<]{0,400}+)<\|end_of_box\|>"
_MARKED = re.compile(f"{_BOX}|{_TAG}|{_TOKENS}", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text|math)[a-z]{0,4}\b|\\[ ,;]|[{}]")
_LINE = re.compile(
    r"(?:^|(?<=[.!] ))(?:(?:so|thus|hence|therefore|in conclusion|based on [\w ]{1,40}),? )?"
    r"(?:the |my )?(?:(?:correct|best|final|right) )?answer(?: is\b:?| ?:)\s*+(?P<answer>.+)",
    re.IGNORECASE | re.MULTILINE,
)
_EMPHASIS = re.compile(r"[*`]|^[#> ]+", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?] |\n")
_SUPPOSED = re.compile(
    r"n['’]t\b|\b(?:not|never|cannot|if|unless|either|neither|maybe|perhaps|might|could|example|such as)\b",
    re.IGNORECASE,
)
_LOOK_BACK = 200


class Stated(NamedTuple):
    answer: str
    """Empty where the reply denies it, only supposes it or gives a field two values."""
    rest: str = ""
    """What follows, which may take it back."""


def marked_answers(text: str) -> list[Stated]:
    """What stands in `\\boxed{}`, in `<answer>` tags or under a JSON key such as `answer`."""
    found = []
    for mark in _MARKED.finditer(text):
        before = _SENTENCE_END.split(text[max(0, mark.start() - _LOOK_BACK) : mark.start()])[-1]
        answer = mark["tagged"] or mark["between"] or _LATEX.sub(" ", mark["boxed"] or "")
        found.append(Stated("" if _SUPPOSED.search(before) else answer, text[mark.end() :].lstrip("$\\)] ")))
    if found or "{" not in text:
        return found
    values = [field_of(text, name) for name in _FIELDS]
    return [
        Stated(value if isinstance(value, str) else "", text.rpartition("}")[2].strip("`]\n "))
        for value in values
        if isinstance(value, str) or value is DISAGREE
    ]


def answer_lines(text: str) -> list[Stated]:
    """What follows "Answer:" or "The answer is" at the start of a sentence, up to the end of the line."""
    plain = _EMPHASIS.sub("", text)
    return [Stated(line["answer"], plain[line.end() :]) for line in _LINE.finditer(plain)]
