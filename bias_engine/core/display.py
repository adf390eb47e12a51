"""How records show themselves in a notebook. `render` declares it, in a module named `formats`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bias_engine.core.discovery import in_modules


@dataclass(frozen=True)
class Display:
    as_html: Callable[[object], str]
    as_frame: Callable[..., Any]


def display() -> Display:
    (found,) = in_modules("formats", Display)
    return found
