"""What a program that hosts the engine needs beside `bias_engine`'s own names, such as the chat.

`__init__.pyi` lists the names. Each is imported on first use, so `host.shown` costs nothing until it is
reached. `lazy_loader` would do this, but only for a package's own submodules.
"""

import ast
import importlib
from pathlib import Path

_MODULES = {
    name.name: str(line.module)
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for name in line.names
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"{__name__} has no name {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
