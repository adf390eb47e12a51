"""A prompt with `{Column}` fields. Other braces, such as those of a JSON example, stay as they are."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import sha256
from bias_engine.core.names import fold
from bias_engine.datasets.tables import read_bytes

_BRACED = re.compile(r"\{([^{}\n]{1,200})\}")
_LIKE_A_FIELD = re.compile(r"""\s*[^\s"'.](?:[^"':]|'s\b|:(?=[^\s"]))*""")
"""So that a misspelt column is an error, and `{"approved": true}` or `{...}` is text."""
_TOKEN = re.compile(r"\{\{|[{}]|[^{}]+")


@dataclass(frozen=True)
class Template:
    texts: tuple[str, ...]
    """What stands before, between and after the fields."""
    fields: tuple[str, ...]

    def filled(self, cells: Mapping[str, object]) -> str:
        values = [*(as_text(cells.get(field)) for field in self.fields), ""]
        return "".join(text + value for text, value in zip(self.texts, values, strict=True))


def as_text(value: object) -> str:
    """A cell as it stands in a prompt."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def read_template(path: str) -> tuple[str, Provenance]:
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save the template as UTF-8.")
    # An editor chooses the line endings, and adds one at the end.
    return re.sub(r"\r\n?", "\n", text).rstrip("\n"), Provenance(path=path, sha256=sha256(content), items=1)


def without(text: str, stretches: Sequence[tuple[int, int]]) -> str:
    """The text less these stretches of its characters. It ends in the space that it ended in."""
    edges = [0, *(edge for stretch in sorted(stretches) for edge in stretch), len(text)]
    kept = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return kept.rstrip() + text[len(text.rstrip()) :]


def parse_template(text: str, labels: Sequence[str] = ()) -> Template:
    """`{{` is one brace, as is the `}}` that closes it. The `}}` that ends nested JSON is two."""
    known = set(map(fold, labels)) - {""}
    texts, fields, doubled, at = [""], [], list[bool](), 0
    while token := _TOKEN.match(text, at):
        field = _BRACED.match(text, at)
        if field and (fold(field[1]) in known or _LIKE_A_FIELD.fullmatch(field[1])):
            fields.append(field[1].strip())
            texts.append("")
            at = field.end()
            continue
        at = token.end()
        if token[0][0] == "{":
            doubled.append(token[0] == "{{")
        elif token[0] == "}" and doubled and doubled.pop() and text.startswith("}", at):
            at += 1
        texts[-1] += "{" if token[0] == "{{" else token[0]
    return Template(tuple(texts), tuple(fields))
