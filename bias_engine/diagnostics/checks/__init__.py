"""The diagnostics themselves: each `Diagnostic` that is declared in a module of this package."""

import functools

from bias_engine.core.discovery import members
from bias_engine.core.names import look_up
from bias_engine.diagnostics.declaration import Diagnostic


@functools.cache
def all_diagnostics() -> tuple[Diagnostic, ...]:
    return tuple(sorted(members(__name__, Diagnostic), key=lambda each: each.slot))


def find_diagnostic(name: str) -> Diagnostic:
    found = all_diagnostics()
    spellings = [(spelling, each) for each in found for spelling in (each.name, each.alias)]
    return look_up(name, spellings, "diagnostic", [each.name for each in found])
