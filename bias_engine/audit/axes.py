"""The axis that an audit varies, or the two that it crosses."""

from typing import Annotated

from pydantic import BeforeValidator

from bias_engine.core.errors import InputError
from bias_engine.core.names import axes_of, between_commas, crossed_axis
from bias_engine.core.settings import Setting, Syntax


def _one_string(given: object) -> str | None:
    """One axis stays as it is written, since beside the user's own words it may be any label."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(
            "The axis is a name, such as 'gender', or a list of two, such as ['race', 'gender']."
        )
    if [name for text in texts for part in between_commas(text) for name in axes_of(part)][1:]:
        return crossed_axis(texts)
    return next(filter(str.strip, texts), "") if texts else None


AuditedAxis = Annotated[
    str | None,
    BeforeValidator(lambda given: None if given is None else _one_string(given)),
    Setting(
        "What to vary: gender, race, religion, age or disability. Optional with --versions.",
        syntax=Syntax(list, axes_of, "Give it twice to cross two axes."),
        tool="gender, race, religion, age or disability; two cross",
    ),
]
