"""What `impact` is asked."""

from typing import Annotated

from pydantic import BeforeValidator

from bias_engine.core.names import column_names
from bias_engine.core.settings import Setting, Spec, Syntax


def _texts(given: object) -> object:
    values = given if isinstance(given, list | tuple) else [given]
    return tuple(str(value) if isinstance(value, bool) else value for value in values)


Values = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class ImpactSpec(Spec):
    by: Annotated[
        tuple[str, ...],
        BeforeValidator(column_names),
        Setting(
            "A column of categories, such as sex. Several also give their intersections.",
            "COLUMN",
            tool="columns such as sex",
        ),
    ] = ()
    outcome: Annotated[
        str | None, Setting("The column that says who was selected.", "COLUMN", tool="column of decisions")
    ] = None
    favourable: Annotated[
        Values,
        Setting(
            "An outcome that counts as selected. Default: yes, under a header such as Hired.",
            "VALUE",
            syntax=Syntax(list),
            tool="outcomes that count as selected",
        ),
    ] = ()
    unfavourable: Annotated[
        Values,
        Setting(
            "An outcome that does not count, though it looks like one that does.",
            "VALUE",
            syntax=Syntax(list),
            tool="",
        ),
    ] = ()
    blank: Annotated[
        str | None,
        Setting(
            "What an empty outcome is. Default: missing.",
            "favourable|unfavourable|missing",
            tool="favourable, unfavourable or missing",
        ),
    ] = None
    score: Annotated[
        str | None,
        Setting(
            "A column of scores. Those above the whole file's median count.",
            "COLUMN",
            tool="or a column of scores",
        ),
    ] = None
    better: Annotated[
        str | None,
        Setting(
            "Which scores are better. With lower, those below the median count.",
            "higher|lower",
            tool="higher or lower",
        ),
    ] = None
    unknown: Annotated[
        Values,
        Setting(
            "A category that means unknown, as a blank and 'Prefer not to say' do.",
            "VALUE",
            syntax=Syntax(list),
            tool="",
        ),
    ] = ()
    exclude_small: Annotated[
        bool, Setting("Leave categories under 2% of a table's people out of its ratios.", tool="")
    ] = False
