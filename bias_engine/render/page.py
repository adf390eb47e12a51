"""A document as one HTML file, with no script and no request.

Every value is escaped, and the page's policy allows only its stylesheet.
"""

import base64
import difflib
import functools
import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from bias_engine.core.text import counted, printable
from bias_engine.render.charts import MOST_ROWS
from bias_engine.render.document import Document, Version
from bias_engine.render.text import (
    capital,
    cut,
    first_difference,
    first_ids,
    number,
    p_value,
    prose,
    sentence,
    short,
    span,
)

_MOST_CHARACTERS = 1_200


def page(document: Document) -> str:
    return _environment().get_template("page.html").render(document=document)


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def _marked(version: Version, versions: Sequence[Version]) -> Iterator[tuple[str, bool]]:
    """Its prompt in pieces, each with whether it differs from another group's."""
    around = first_difference(each.prompt for each in versions)
    other = next((each for each in versions if each is not version), version)
    words, others = (
        re.findall(r"\w+\s*|\W\s*", cut(each.prompt, _MOST_CHARACTERS, around)) for each in (version, other)
    )
    for kind, start, end, _, _ in difflib.SequenceMatcher(None, words, others, autojunk=False).get_opcodes():
        piece = "".join(words[start:end])
        yield piece.rstrip(), kind != "equal" and bool(piece.strip())
        yield piece[len(piece.rstrip()) :], False


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    style = (files(__package__) / "templates" / "page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals |= {"style": Markup(style), "style_digest": digest, "most_rows": MOST_ROWS}
    filters = (capital, counted, first_ids, number, p_value, prose, sentence, short, span)
    environment.filters |= {each.__name__: each for each in filters}
    environment.filters |= {
        "cut": lambda text: cut(text, _MOST_CHARACTERS),
        "kind": lambda block: type(block).__name__,
        "marked": _marked,
        "thousands": "{:,}".format,
    }
    return environment
