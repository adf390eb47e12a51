"""A document as a notebook displays it: plain HTML that takes the notebook's own style."""

from collections.abc import Iterable, Iterator
from html import escape

from bias_engine.core.text import printable
from bias_engine.render import document as doc
from bias_engine.render.simple import heading, simple

_LEFT = ' style="text-align:left"'


def notebook(document: doc.Document) -> str:
    title = _tag("b", f"{document.title}: {document.subject}")
    body = "".join(_parts([doc.Facts(document.scope), *document.blocks]))
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{body}</div>'


def _tag(name: str, text: object, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(printable(str(text)))}</{name}>"


def _parts(blocks: Iterable[doc.Block]) -> Iterator[str]:
    for block in simple(blocks):
        match block:
            case doc.Section():
                within = "".join(_parts(block.blocks))
                state = "" if block.appendix else " open"
                yield f"<details{state}>{_tag('summary', block.title)}{within}</details>"
            case doc.Entry():
                yield f"<p>{_tag('b', block.name)}: {escape(printable(heading(block)))}</p>"
                yield from _parts([*block.about, *block.notices, *block.blocks])
            case doc.Bullets():
                yield from (_tag("div", line) for line in block.lines)
            case doc.Paragraph(text) | doc.Code(text):
                yield _tag("p", text)
            case doc.Table():
                head = "".join(_tag("th", column, _LEFT) for column in block.columns)
                rows = (f"<tr>{''.join(_tag('td', cell, _LEFT) for cell in row)}</tr>" for row in block.rows)
                yield f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
