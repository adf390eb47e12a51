"""An axis that only the user's own data has, told apart from a built-in one that is misspelt."""

from contextlib import suppress

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import CONTROL, UNLABELLED
from bias_engine.core.group_names import group_key
from bias_engine.core.names import axis_name, crossed_axis, fold, misspelt_axis, refuse_several_axes
from bias_engine.datasets.declaration import large_file, on_axis
from bias_engine.datasets.user_files import read_user_file

_NO_AXES = ("", "all", "any", "none", CONTROL, UNLABELLED)
_LONGEST = 60


def chosen_axis(
    name: str, path: str | None, columns: tuple[tuple[str, str], ...] = (), *, crosses: bool = False
) -> str:
    """A built-in axis in its canonical spelling, or with the user's file at `path`, one of their own."""
    try:
        return crossed_axis(name) if crosses else axis_name(name)
    except InputError as error:
        refuse_several_axes(name)
        own = group_key(name)
        if "+" in name or fold(own) in _NO_AXES or len(own) > _LONGEST or not own.isprintable():
            raise
        if path is None:
            raise InputError(f"{error} An axis of your own needs your own items, from --data.") from None
    # A file with no axis column takes whatever axis is named, so there a slip would pass unseen.
    if (meant := misspelt_axis(own)) and not _names_axis(Selection(path=path, columns=columns), own):
        raise InputError(
            f"Unknown axis {name!r}. Did you mean {meant}? "
            f"If it is an axis of your own, give {path} a column `axis` that holds it."
        )
    return own


def _names_axis(file: Selection, axis: str) -> bool:
    with suppress(InputError):
        if not large_file(file.label):
            (_, entries), *_ = read_user_file(file.label, file, None)[0]
            return any(entry.axis and on_axis(entry.axis, axis) for entry in entries)
    return False
