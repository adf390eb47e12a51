"""A document as Markdown, for a model card or a pull request."""

import re
from collections.abc import Iterable, Iterator

from bias_engine.core.text import printable
from bias_engine.render import document as doc
from bias_engine.render.simple import heading, simple

_ESCAPES = {
    **{char: f"\\{char}" for char in "*_~#"},
    **{char: f"&#{ord(char)};" for char in "[]`|\\"},
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
}
_PIECES = re.compile(r"""([<>\[\]()`|\\"]|[.,;:!?]+$)""")
# Hosts find addresses, mentions, issues, commits, emoji and formulas in escaped text too, but not in code.
_LIVE = re.compile(
    r"[@$]|//|www\.|#\d|gh-\d|[^.]\.[^\W\d]{2}|\d\.\d+\.\d|:[\w+-]|\w_\w|[0-9a-f]{7}", re.IGNORECASE
)
_OWN_CODE = re.compile(r"\(?`[\w.=-]+`[.,;:)]*")


def plain(text: str) -> str:
    """`text` on one line, so written that it shows as it stands and does nothing."""
    return " ".join(map(_word, printable(" ".join(text.split())).split(" ")))


def _word(word: str) -> str:
    if _OWN_CODE.fullmatch(word):
        return word
    return "".join(
        f"`{piece}`" if _LIVE.search(piece) else "".join(_ESCAPES.get(char, char) for char in piece)
        for piece in _PIECES.split(word)
    )


def markdown(document: doc.Document) -> str:
    scope = doc.Facts([("Subject", document.subject), *document.scope])
    text, listing = f"## {plain(document.title)}", False
    for lines, listed in _chunks([scope, *document.blocks], 3):
        text += ("\n" if listing and listed else "\n\n") + "\n".join(lines)
        listing = listed
    return f"{text}\n"


def _chunks(blocks: Iterable[doc.Block], level: int, indent: str = "") -> Iterator[tuple[list[str], bool]]:
    """Each block's lines, and whether they are items of a list."""
    for block in simple(blocks):
        match block:
            case doc.Section():
                yield [f"{'#' * level} {plain(block.title)}"], False
                yield from _chunks(block.blocks, level + 1)
            case doc.Entry():
                yield [f"- **{plain(block.name)}**: {plain(heading(block))}"], True
                yield from _chunks([*block.notices, *block.about, *block.blocks], level, "  ")
            case doc.Bullets():
                yield [f"{indent}- {plain(line)}" for line in block.lines], True
            case doc.Paragraph():
                yield [plain(block.text)], False
            case doc.Code():
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
                yield [f"{fence}sh", printable(block.text), fence], False
            case doc.Table():
                head, *rows = ([plain(str(cell)) for cell in row] for row in (block.columns, *block.rows))
                rule = ["--:" if at in block.numeric else "---" for at in range(len(head))]
                yield [f"| {' | '.join(row)} |" for row in (head, rule, *rows)], False
