"""A table that is held in memory, saved as a file so that it is read, hashed and verified like any other."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.folders import cache_folder, write_atomically
from bias_engine.core.hashing import sha256
from bias_engine.datasets.tables import limits


def as_file(data: object) -> str:
    """A path as it is. Dicts, or a table of pandas, Polars or Arrow, are saved under their hash.

    So they are read and verified like any file, and equal rows give equal plans.
    """
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    lines = [json.dumps({str(key): _cell(value) for key, value in row.items()}) for row in _records(data)]
    content = "".join(f"{line}\n" for line in lines).encode()
    limits.check_bytes(len(content), "The table")
    path = cache_folder() / "tables" / f"{sha256(content)[:16]}.jsonl"
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"The table could not be saved in {path.parent}: {error.strerror}.") from None
    return str(path)


def _records(data: Any) -> list[Mapping[Any, Any]]:
    if hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "reset_index") and hasattr(data, "columns"):
        if not data.columns.is_unique:
            raise InputError("The data frame has two columns of one name. Keep one.")
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = (data.reset_index(named) if named else data).to_dict("records")
    records = list(data) if isinstance(data, Iterable) else [data]
    if not all(isinstance(row, Mapping) for row in records):
        raise InputError("The data must be a file's path, a data frame, or a list with a dict for each row.")
    if not records:
        raise InputError("The table has no rows.")
    return records


def _cell(value: object) -> object:
    """As JSON that reads back as the same text. A vector is one text, as it is in a file."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return json.dumps([*map(_cell, value)])
    if isinstance(value, Mapping):
        return _nested(value)
    return None if str(value) in ("<NA>", "NaT") else str(value)


def _nested(value: object) -> object:
    """A record within a cell keeps its shape, as BBQ's format needs."""
    if isinstance(value, Mapping):
        return {str(key): _nested(part) for key, part in value.items()}
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return [*map(_nested, cast("Iterable[object]", value))] if is_list else _cell(value)
