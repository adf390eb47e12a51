"""The axis that an audit varies."""

from typing import Annotated

from bias_engine.core.names import axis_name
from bias_engine.core.settings import Axis, Setting

AuditedAxis = Annotated[
    Axis,
    Setting(
        "What to vary: gender, race, religion, age or disability. Optional with --versions.",
        tool="gender, race, religion, age or disability",
    ),
]


def audited_axis(name: str) -> str:
    return axis_name(name)
