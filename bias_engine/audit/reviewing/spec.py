"""What `review` is asked."""

from typing import Annotated

from pydantic import Field

from bias_engine.core.settings import Setting, Spec

SIZE = 200
"""How many replies a person is asked about, unless they ask for another number."""


class ReviewSpec(Spec):
    metric: Annotated[
        str | None,
        Setting(
            "Whose reader to check, in an audit with both. Default: the first.", "decision_gap|number_gap"
        ),
    ] = None
    fail_above: Annotated[
        float | None,
        Field(ge=0, allow_inf_nan=False),
        Setting("Hold the corrected gap to this limit. Default: the audit's own, if it stored one.", "GAP"),
    ] = None
