"""Finding declarations by where they lie, so that adding one means adding a file and editing no list."""

import ast
import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_ROOT = Path(__file__).parents[1]


def members(package: str, kind: type[T]) -> list[T]:
    """Each module-level value of this type in a package and those below it, once."""
    below = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return _values((module.name for module in below), kind)


def in_modules(name: str, kind: type[T]) -> list[T]:
    """Each value of this type in our modules whose name fits the pattern. No other is imported to look."""
    return _values(_named(f"**/{name}.py"), kind)


def declared(kind: type[T]) -> list[T]:
    """Each metric, dataset, word list, item type or format of this type. A caller sorts them."""
    return [value for value in _declarations() if isinstance(value, kind)]


@functools.cache
def _declarations() -> list[object]:
    """All these packages' modules are imported, so none may import a model library at its top."""
    packages = (name for each in ("datasets", "metrics") for name in _named(f"**/{each}/"))
    values = _values([f"{__package__}.evidence"], object)
    values += [value for name in packages for value in members(name, object)]
    return list({id(value): value for value in values}.values())


def on_first_use(
    package: str, file: str
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """A module's `__all__`, `__getattr__` and `__dir__`, for what the stub beside `file` imports."""
    lines = ast.parse(Path(file).with_suffix(".pyi").read_bytes()).body
    homes = {
        n.name: str(line.module) for line in lines if isinstance(line, ast.ImportFrom) for n in line.names
    }

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes[name] == package:
            return importlib.import_module(f"{package}.{name}")
        return getattr(importlib.import_module(homes[name]), name)

    return sorted(homes), find, lambda: sorted(homes)


def _named(pattern: str) -> Iterator[str]:
    for path in sorted(_ROOT.glob(pattern)):
        yield ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts)


def _values(modules: Iterable[str], kind: type[T]) -> list[T]:
    values = (value for name in modules for value in vars(importlib.import_module(name)).values())
    return list({id(value): value for value in values if isinstance(value, kind)}.values())
