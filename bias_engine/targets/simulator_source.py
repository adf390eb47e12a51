"""Where the user's function for tools' results lies, and whether it is what a plan hashed."""

from contextlib import suppress
from pathlib import Path

from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.tools import Source
from bias_engine.targets.application.describing import find_source, sha256_of


def source_file(function: Source) -> Path | None:
    with suppress(InputError):
        return find_source(function.name)
    return None


def check_source(function: Source) -> None:
    if sha256_of(source_file(function)) != function.sha256:
        raise StalePlan(
            f"The source of {function.name} has changed since the plan was made, or is not here. "
            "Make a new plan."
        )
