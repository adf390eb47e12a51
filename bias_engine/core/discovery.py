"""Finding declarations, so that adding one means adding a file and editing no list."""

import importlib
import pkgutil
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def members(package: str, kind: type[T]) -> list[T]:
    """Each module-level value of this type in a package and those below it, once."""
    found = {
        id(value): value
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, kind)
    }
    return list(found.values())


def declared_in(module: str, kind: type[T]) -> list[T]:
    """Each value of this type in the engine's modules of this name, a folder down. No others are imported."""
    root = Path(__file__).parents[1]
    names = (f"{root.name}.{file.parent.name}.{module}" for file in sorted(root.glob(f"*/{module}.py")))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    return [value for value in values if isinstance(value, kind)]
