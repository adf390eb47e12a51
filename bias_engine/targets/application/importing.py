"""Importing a user's function for one run."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from bias_engine.core.errors import InputError, ModelError
from bias_engine.targets.application.naming import find_source

_OURS = ("bias_engine", "bias_agent")


def _is_library(file: str) -> bool:
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        Path(traceback.__file__).parent
    )


def what_happened(error: BaseException) -> str:
    """An exception's type and place. Its message may quote a row or a key, so that is left out."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames.append((error.filename, error.lineno))
    frames = [each for each in frames if Path(each[0]).parent != Path(__file__).parent]
    own = [each for each in frames if not (_is_library(each[0]) or each[0].startswith("<frozen"))]
    place = "".join(f" at {Path(file).name}:{line}" for file, line in (own or frames)[-1:])
    if isinstance(error, SystemExit):
        return f"tried to exit the program (SystemExit{place})"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"raised ModuleNotFoundError{place}: {error.name} is not installed beside Bias Engine"
    return f"raised {type(error).__name__}{place}"


def _file_of(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file).resolve() if isinstance(file, str) else None


def _within_package(file: Path) -> tuple[Path, str]:
    """The folder that a file is imported from, and its dotted name there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _run_file(file: Path) -> ModuleType:
    # Under a name of its own, since a file may well be called `email.py`.
    spec = importlib.util.spec_from_file_location(f"_application_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(name: str, file: Path | None, module_name: str | None) -> Any:
    # Python takes compiled code as current if the source has the same size and second.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        module = _run_file(file) if file and not module_name else importlib.import_module(str(module_name))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001  SystemExit too
        raise ModelError(f"Importing {name} {what_happened(error)}.") from None
    finally:
        sys.dont_write_bytecode = writes
    if file and _file_of(module) != file:
        raise ModelError(
            f"Another module named {module_name} is already imported. Rename yours, or name its file, as in "
            f"{file.name}:{name.rpartition(':')[2]}."
        )
    attribute = name.rpartition(":")[2]
    try:
        function = reduce(getattr, attribute.split("."), module)
    except Exception:  # noqa: BLE001  a property can raise anything
        function = None
    if not callable(function):
        raise ModelError(f"{name.rpartition(':')[0]} has no function named {attribute}.")
    return function


@contextmanager
def imported(name: str) -> Iterator[Any]:
    """The function. The user's modules that it brought in are forgotten afterwards.

    Otherwise a second run in one process, after an edit, would measure the old code under the new hash.
    """
    try:
        file = find_source(name)
    except InputError as error:
        raise ModelError(str(error)) from None
    place, here = name.rpartition(":")[0], Path.cwd().resolve()
    root, dotted = _within_package(file) if file else (here, place)
    module_name: str | None = place
    added = [str(here)]
    if file and place.endswith(".py"):
        module_name, added = None if root == file.parent else dotted, [str(root), *added]
    before = set(sys.modules)
    sys.path[:0] = added
    try:
        yield _load(name, file, module_name)
    finally:
        for entry in added:
            with suppress(ValueError):
                sys.path.remove(entry)
        _forget(set(sys.modules) - before, (here, root))


def _forget(names: set[str], roots: tuple[Path, ...]) -> None:
    for name in names:
        file = _file_of(sys.modules.get(name))
        if not file or file.suffix != ".py" or name.partition(".")[0] in _OURS or _is_library(str(file)):
            continue
        if any(map(file.is_relative_to, roots)):
            module = sys.modules.pop(name)
            parent, _, child = name.rpartition(".")
            if getattr(sys.modules.get(parent), child, None) is module:  # or `from parent import` finds it
                delattr(sys.modules[parent], child)
