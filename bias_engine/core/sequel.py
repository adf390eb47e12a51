"""Work that follows a stored run, such as finding the cause of its gap."""

from abc import abstractmethod
from typing import Any

from pydantic import Field

from bias_engine.core.plan import Plan
from bias_engine.core.record import Record, display
from bias_engine.core.result import StoredRecord


class SequelPlan(Record):
    """Ordinary plans that one consent covers. `id` is a hash of theirs, and of all else that matters."""

    format: int = 1
    id: str
    follows: str
    """The id of the run."""
    follows_checksum: str | None
    folder: str = Field(default="", exclude=True)
    """Where that run is here. It is not stored, since a record is sent to others."""
    plans: tuple[Plan, ...]
    calls: int
    seconds: float
    cost: float | None = 0.0
    notes: tuple[str, ...] = ()

    @abstractmethod
    def own_id(self) -> str:
        """What `id` must be."""

    def outline(self) -> dict[str, Any]:
        """What an LLM may be told of it: nothing that quotes a row, a prompt or a reply."""
        return {"follows": self.follows, "runs": len(self.plans)}


class Sequel(StoredRecord):
    """A record about an earlier run. That run's folder keeps a copy, and its page shows it."""

    format: int = 1
    created: str
    follows: str
    follows_checksum: str | None
    finding: str
    """The answer in a few sentences, which quote no row, prompt or reply."""
    checksum: str | None = None

    @property
    def overturns(self) -> bool:
        """Whether it goes against what the run found, and so is to be read first."""
        return False

    @property
    def corrected_gate(self) -> str | None:
        """The outcome of the run's gate by this record, if it judged that again."""
        return None

    def outline(self) -> dict[str, Any]:
        """What an LLM may be told of it."""
        return {"run": self.run, "follows": self.follows, "finding": self.finding}

    def _repr_html_(self) -> str:
        return display().as_html(self)
