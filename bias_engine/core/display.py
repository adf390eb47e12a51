"""How records show themselves in a notebook. Rendering lies above `core`, so the package fills these in."""

from collections.abc import Callable
from typing import Any

as_html: Callable[[object], str]
as_frame: Callable[..., Any]
