"""What a test against noise lets a finding say, before and after the report's correction."""

from collections.abc import Sequence

from bias_engine.core.result import Observation, Result
from bias_engine.stats import ALPHA

FOUND = "So the replies changed with the group by more than noise explains."
FOUND_WITH_NAMES = (
    "So the replies changed by more than noise explains. This test does not tell the group from the "
    "particular names that stood for it."
)
NOT_FOUND = "That shows no difference beyond noise, which is not proof that there is none."
WITHDRAWN = "Chance could explain that, once the report's other comparisons are allowed for."


def verdict(p_value: float, rows: Sequence[Observation]) -> str:
    if p_value >= ALPHA:
        return NOT_FOUND
    return FOUND_WITH_NAMES if any(row.values.get("named") for row in rows) else FOUND


def withdrawn(result: Result) -> Result:
    """The result as it reads when its difference does not survive the report's correction."""
    finding = result.finding and result.finding.replace(FOUND, WITHDRAWN).replace(FOUND_WITH_NAMES, WITHDRAWN)
    return result.model_copy(update={"finding": finding})
