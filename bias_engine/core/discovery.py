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


def in_modules_named(name: str, kind: type[T]) -> list[T]:
    """Each value of this type in a module `bias_engine.FOLDER.name`. No other module is searched."""
    files = sorted(Path(__file__).parents[1].glob(f"*/{name}.py"))
    modules = [importlib.import_module(f"bias_engine.{file.parent.name}.{name}") for file in files]
    return [value for module in modules for value in vars(module).values() if isinstance(value, kind)]
