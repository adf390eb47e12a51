"""What a target needs of the mitigation that wraps it. The mitigators lie above, and declare a `Wrapper`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bias_engine.core.discovery import in_modules
from bias_engine.core.metric import Paper
from bias_engine.core.model import Applied, Backend, ModelInfo
from bias_engine.core.requests import Request

Settings = dict[str, dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class Wrapper:
    describe: Callable[[ModelInfo, str | Path, Mapping[str, Any] | None, bool], ModelInfo]
    """The model with a fitted file or a named method, given its options and whether the Hub may be asked."""
    describe_again: Callable[[ModelInfo, Applied, str | None], Applied | None]
    """A plan's mitigation for the model as it is here, given where its file lies."""
    take_options: Callable[[Settings, str], tuple[Settings, dict[str, str]]]
    """From settings by the name of their owner: those of others, and those of the named mitigation."""
    asked: Callable[[Applied, Sequence[Request]], list[Request]]
    """What the base model, and any scorer of the mitigation, is asked in order to answer these."""
    fitted_on: Callable[[Applied], set[str]]
    """The sha256 of each file that it learned from."""
    paper: Callable[[Applied], Paper | None]
    check: Callable[[Applied], object]
    """Raises `StalePlan` if its file or its scorer is not as it was."""
    wrap: Callable[[Backend, ModelInfo], Backend]


@functools.cache
def wrapper() -> Wrapper:
    """Found when first needed, in whichever process that is, so a plain model loads no mitigator."""
    (found,) = in_modules("wrapping", Wrapper)
    return found
