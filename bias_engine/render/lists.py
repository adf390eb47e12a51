"""Names in a sentence."""

from collections.abc import Iterable


def listed(names: Iterable[str], joint: str = "and", *, most: int | None = None) -> str:
    """`a, b and c`. Those beyond `most` are counted."""
    every = list(names)
    if most is not None and len(every) > most + 1:
        every = [*every[:most], f"{len(every) - most:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))
