"""A document as Markdown: for a model card or a pull request, and turned into HTML for a notebook."""

import re
from collections.abc import Iterable, Iterator

from bias_engine.core.text import printable
from bias_engine.render import document as doc
from bias_engine.render.terminal import Line, lines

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
    answer = [doc.Paragraph(" ".join(document.answer))] if document.answer else []
    for chunk, listed in _chunks([*answer, scope, *document.blocks], 3):
        text += ("\n" if listing and listed else "\n\n") + chunk
        listing = listed
    return f"{text}\n"


def notebook(document: doc.Document) -> str:
    """Plain HTML that takes the notebook's own style."""
    from markdown_it import MarkdownIt

    # Text is marked as code only to keep a Markdown host from acting on it.
    body = re.sub("<code>(.*?)</code>", r"\1", MarkdownIt("js-default").render(markdown(document)))
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _chunks(blocks: Iterable[doc.Block], level: int) -> Iterator[tuple[str, bool]]:
    """The text of each block or line, and whether it is an item of a list."""
    for line in lines(blocks, own=doc.Section | doc.Paragraph | doc.Code | doc.Table):
        match block := line.block:
            case doc.Section():
                yield f"{'#' * level} {plain(block.title)}", False
                yield from _chunks(block.blocks, level + 1)
            case doc.Paragraph():
                yield (
                    (_item(Line(line.indent, block.text)), True)
                    if line.indent
                    else (plain(block.text), False)
                )
            case doc.Code():
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
                yield f"{fence}sh\n{printable(block.text)}\n{fence}", False
            case doc.Table():
                head, *rows = (list(map(plain, row)) for row in (block.columns, *block.rows))
                rule = ["--:" if at in block.numeric else "---" for at in range(len(head))]
                yield "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows)), False
            case _ if line.label or line.text:
                yield _item(line), True


def _item(line: Line) -> str:
    label, text = plain(line.label), plain(line.text.removeprefix("- "))
    if line.badges:
        label = f"**{label.removesuffix(':')}** ({plain('/'.join(line.badges))})" + ":" * bool(text)
    return "  " * bool(line.indent) + " ".join(filter(None, ["-", label, text]))
