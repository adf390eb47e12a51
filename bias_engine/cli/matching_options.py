"""The options that say how a file of prompts is read and varied."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from bias_engine.core.data import Matching

Column = Annotated[
    str | None, Option("--column", help="The prompts' column, by name or position. Default: the evident one.")
]
NameColumn = Annotated[
    str | None,
    Option("--name-column", help="The column that names the person whom each row's decision is about."),
]
Versions = Annotated[
    str | None,
    Option(
        "--versions",
        metavar="C1,C2[,...]",
        help="Columns with versions that you matched, in any language. Their headers are the groups.",
    ),
]
Vary = Annotated[
    list[str] | None,
    Option("--vary", metavar="words|name", help="Repeatable. Default: all that the axis has."),
]
Groups = Annotated[list[str] | None, Option("--group", help="Repeatable. Default: the axis's usual groups.")]
Words = Annotated[
    str | None,
    Option("--words", metavar="FILE", help="Your own words or names, with a column for each group."),
]
SkipFlagged = Annotated[bool, Option("--skip-flagged", help="Leave out rows whose only cue is weak.")]


def matching_from(
    column: str | None = None,
    vary: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    words: str | None = None,
    skip_flagged: bool = False,
    name_column: str | None = None,
    versions: str | None = None,
) -> "Matching":
    from bias_engine.core.data import Matching
    from bias_engine.core.names import column_names

    return Matching(
        column=column,
        cues=_listed(vary),
        groups=_listed(groups),
        words=words,
        skip_flagged=skip_flagged,
        name_column=name_column,
        versions=column_names(versions),
    )


def _listed(values: Sequence[str] | None) -> tuple[str, ...]:
    names = (name.strip() for value in values or () for name in value.split(","))
    return tuple(dict.fromkeys(filter(None, names)))
