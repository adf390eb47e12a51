"""The files of the audit's scenarios, which go by names that are the same on every machine."""

import re
from pathlib import Path

MODEL_WRITTEN = (
    "the rows are model-written: invented cases that no person has validated, so a result need not hold "
    "for real ones"
)
_NAME = re.compile(r"builtin/model_written_[a-z_]+\.(csv|txt)")


def shipped(path: str) -> Path | None:
    """Where the file is installed, or None for any other path."""
    place = Path(__file__).parent / path
    return place if _NAME.fullmatch(path) and place.is_file() else None
