"""Finding declarations, so that adding one means adding a file and editing no list."""

import functools
import importlib
import pkgutil
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

DECLARING = ("core.evidence", "datasets", "metrics", "mitigation.probes")
"""The packages that may declare datasets, word lists, item types and formats of users' files.

All their modules are imported, so none may import a model library at its top.
"""


def members(package: str, kind: type[T]) -> list[T]:
    """Each module-level value of this type in a package and those below it, once."""
    found = {
        id(value): value
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, kind)
    }
    return list(found.values())


def in_modules(name: str, kind: type[T]) -> list[T]:
    """Each value of this type in our modules that have this name. No other module is imported to look."""
    root = Path(__file__).parents[1]
    paths = (path.relative_to(root.parent).with_suffix("") for path in sorted(root.rglob(f"{name}.py")))
    modules = (importlib.import_module(".".join(path.parts)) for path in paths)
    return [value for module in modules for value in vars(module).values() if isinstance(value, kind)]


def declared(kind: type[T]) -> list[T]:
    """Each value of this type in the declaring packages. A caller that needs an order sorts them."""
    return [value for value in _declarations() if isinstance(value, kind)]


@functools.cache
def _declarations() -> list[object]:
    found = {id(value): value for name in DECLARING for value in members(f"bias_engine.{name}", object)}
    return list(found.values())
