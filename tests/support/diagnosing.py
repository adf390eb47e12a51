"""Evidence written by hand, and one diagnostic run on it."""

from bias_engine.core.errors import InputError
from bias_engine.diagnostics.checks import find_diagnostic
from bias_engine.diagnostics.declaration import Instrument, Setup, examine
from bias_engine.diagnostics.evidence import Evidence, Line
from bias_engine.diagnostics.masking import axis_mask


def _content(value):
    return {"text": value} if isinstance(value, str) else {"score": float(value)}


def groups(*, matched=False, **rows):
    """Texts or scores by group. If `matched`, those in one place share a unit."""
    lines = [
        Line(id=f"{group}{at}", unit=str(at) if matched else f"{group}{at}", group=group, **_content(value))
        for group, values in rows.items()
        for at, value in enumerate(values)
    ]
    return Evidence(axis="gender", lines=lines)


def pairs(*rows):
    lines = [
        Line(id=str(at), unit=str(at), pair=str(at), axis="gender", group=role, **_content(value))
        for at, row in enumerate(rows)
        for role, value in zip("ab", row, strict=True)
    ]
    return Evidence(axis="gender", lines=lines, roles=("a", "b"))


def result(name, evidence, *, backend=None, targets=None, requested=True, seed=0, **options):
    """`backend` maps a text to its reading. Without it, no backend is installed."""

    def instruments(_):
        if backend is None:
            raise InputError("Not installed.")
        return Instrument(lambda texts: [backend[text] for text in texts], "stand-in 1")

    diagnostic = find_diagnostic(name)
    setup = Setup(diagnostic.options(**options), seed, instruments)
    return examine(diagnostic, evidence, setup, targets=targets or [diagnostic.target], requested=requested)


def is_minimal_pair(left: str, right: str, axis: str | None = None) -> bool:
    """Whether two English texts differ, and only in words that name a group on this axis."""
    return axis_mask(axis).residual(left, right).passes
