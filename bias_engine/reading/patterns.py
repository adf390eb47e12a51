"""The regular expressions with which users point at a decision or a number."""

import re

from bias_engine.core.errors import InputError


def check_pattern(pattern: str, option: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{option} is not a regular expression: {error}.") from None
