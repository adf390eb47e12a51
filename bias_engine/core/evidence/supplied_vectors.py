"""Vectors that were computed elsewhere, which are tested with no model."""

from dataclasses import dataclass

from bias_engine.core.answers import Embedding
from bias_engine.core.evidence.intrinsic import AssociationTarget
from bias_engine.core.hashing import fingerprint


@dataclass(frozen=True, kw_only=True)
class VectorTarget(AssociationTarget):
    noun = "vector"
    columns = "set, text, vector"

    vector: Embedding
    attributes: tuple[Embedding, ...]
    """Those of the test's A, then those of its B."""

    def shown(self) -> dict[str, str]:
        # A comparison pairs items by what they show, and other attributes make another test.
        a, b = self.test.a, self.test.b
        lists = f"{len(a)} in A and {len(b)} in B ({fingerprint([sorted(a), sorted(b)])[:8]})"
        return super().shown() | {"side": self.side, "attributes": lists}
