"""The base of everything that is stored or printed as JSON, and how it shows itself in a notebook."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from bias_engine.core.discovery import in_modules


class Record(BaseModel):
    """Immutable, and free of NaN. A field added later needs a default, so that older files still open."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


@dataclass(frozen=True)
class Display:
    """`render` declares it, in a module named `formats`."""

    as_html: Callable[[object], str]
    as_frame: Callable[..., Any]
    as_answer: Callable[[object], str]


def display() -> Display:
    (found,) = in_modules("formats", Display)
    return found
