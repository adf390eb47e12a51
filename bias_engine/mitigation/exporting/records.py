"""What an export says of itself."""

from bias_engine.core.model import Kind
from bias_engine.core.record import Record
from bias_engine.mitigation.records import Verdict

TOLERANCE = 1e-4
"""Of a log-probability, or of one value of a sentence's vector."""
LOADERS = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM"}


class Folded(Record):
    how: str
    """Which weights were changed."""
    texts: int
    difference: float
    """The largest between the mitigated model and the saved one, on those texts and in float32."""
    difference_in_float64: float | None = None
    """Measured only where float32's rounding is beyond the tolerance."""


class ExportedModel(Record):
    """A checkpoint that `export_model` wrote and proved."""

    folder: str
    run: str
    method: str
    kind: Kind
    verdict: Verdict | None
    """Of the exported weights. It can differ from the mitigation's, which rests on `not_carried` too."""
    reason: str
    warnings: list[str]
    carried: list[str]
    """The metrics whose figures hold for it, its utility included."""
    not_carried: list[str]
    folded: Folded
