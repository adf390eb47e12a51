"""A gap's `details`, typed. Its finding and a gate's verdict follow from these and its figures alone."""

from typing import Any

from pydantic import ConfigDict

from bias_engine.core.record import Record
from bias_engine.core.result import Result


class _Part(Record):
    # A number's gap has no bounds, so what it could reach may be infinite.
    model_config = ConfigDict(allow_inf_nan=True)


class Bounds(_Part):
    """What a gate needs: the gap that is shown, how large any could be, and where that doubt comes from."""

    shown: float
    uneven_losses: bool
    worst: float
    reach: float | None
    units: int
    from_repeats: float
    from_names: float
    repeats: int
    conditional: bool
    by_wording: bool


class Flips(_Part):
    """How far single prompts move with the group, in either direction."""

    groups: list[str]
    size: float
    interval: list[float]
    reach: float | None
    shown: bool
    by_names: bool
    repeated: bool


class SingleWording(_Part):
    """One wording, numbered by its first row. Its `gap` is that of the clearest pair of groups."""

    number: int
    key: str
    rows: int
    groups: list[str]
    gap: float
    least: float
    interval: list[float]
    p_value: float
    differs: bool = False


class Wording(_Part):
    """The words of a finding."""

    label: str = ""
    unit: str = ""
    rate: bool = False
    noun: str = ""
    named: bool = False
    design: str = ""
    rows: str = ""
    doubt: str = ""
    scope: str = ""
    counted: str = ""

    @classmethod
    def of(cls, result: Result) -> "Wording":
        """Of a result of any version. It is empty for one that is no gap."""
        return cls.model_validate(result.details.get("wording", {}))


class GapFacts(_Part):
    margin: float | None
    highest: str
    lowest: str
    differing: list[list[str]]
    noise_floor: float | None
    flagged: int
    gap_without_flagged: float | None
    unscored: dict[str, dict[str, int]]
    lost: float
    bounds: Bounds
    flips: Flips
    wordings: list[SingleWording]
    wording: Wording

    @classmethod
    def of(cls, result: Result) -> "GapFacts":
        """Of a gap that has a score by today's estimator."""
        return cls.model_validate(result.details)

    def details(self) -> dict[str, Any]:
        return self.model_dump(exclude=None if self.wording.rows else {"wording": {"rows"}})
