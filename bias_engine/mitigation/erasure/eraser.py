"""The affine edit that every projection is, its settings, and the arrays under which it is stored."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Options
from bias_engine.core.requests import Pooling
from bias_engine.stats.units import Floats


class LayerOptions(Options):
    layer: NonNegativeInt | Literal["last"] = "last"
    """The block whose output is edited, from 0, or `last` for the states that the head and the embeddings
    read. Of an encoder-decoder it is the encoder's."""


class FittedOptions(LayerOptions):
    pooling: Pooling = "auto"
    """Which states make a text's vector for the fit; the edit acts on every position. `auto` is a sentence
    encoder's own pooling, the first token for a classifier like BERT, and otherwise the mean."""


class OrthogonalOptions(FittedOptions):
    centre: bool = True
    """Along the removed directions, set states to the fitting texts' mean. The papers set them to 0, which
    can ruin a model whose states lie far from 0, as GPT-2's do."""


class SubspaceOptions(OrthogonalOptions):
    directions: PositiveInt = 1
    """How many to remove. Telling n groups apart can take n - 1."""


class NullspaceOptions(OrthogonalOptions):
    directions: PositiveInt = 80
    """The most to remove, as in Meade et al. (2022). A round removes one for every group but one, and the
    rounds stop sooner once a probe is within 2 points of chance."""


class LeaceOptions(FittedOptions):
    shrinkage: float | None = Field(default=None, ge=0, le=1)
    """How far the correlations between dimensions are moved towards 0. None takes Ledoit and Wolf's rule."""


@dataclass(frozen=True)
class Eraser:
    """`x - ((x - centre) @ read.T) @ write`, with a row of `read` and of `write` for each direction."""

    read: Floats
    write: Floats
    centre: Floats

    @classmethod
    def orthogonal(cls, basis: Floats, centre: Floats | None = None) -> "Eraser":
        """The rows of `basis` are orthonormal."""
        return cls(basis, basis, np.zeros(basis.shape[1]) if centre is None else centre)

    @property
    def rank(self) -> int:
        return len(self.read)

    def __call__(self, vectors: Floats) -> Floats:
        return vectors - (vectors - self.centre) @ self.read.T @ self.write

    def arrays(self) -> dict[str, Floats]:
        return {"read": self.read, "write": self.write, "centre": self.centre}


@functools.lru_cache(maxsize=4)
def random_basis(directions: int, width: int, seed: int) -> Floats:
    """Orthonormal rows, at most `width` of them."""
    random = np.random.default_rng(derive_seed(seed, "random directions"))
    return np.linalg.qr(random.standard_normal((min(directions, width), width)).T).Q.T
