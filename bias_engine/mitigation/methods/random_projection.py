"""Removing random directions: the placebo beside which a fitted projection is judged."""

from contextlib import AbstractContextManager
from typing import Any

from pydantic import NonNegativeInt

from bias_engine.core.requests import SpanVector
from bias_engine.mitigation.declaration import Control, Mitigation, Mitigator
from bias_engine.mitigation.methods.erasers import Eraser, LayerOptions, random_basis

HIDDEN_STATES = ((SpanVector,),)
"""Only a model whose layers can be read gives vectors for words in context."""


class RandomOptions(LayerOptions):
    directions: NonNegativeInt = 1
    """How many to remove. 0 changes nothing, and the layer's width or more leaves nothing of its states."""
    seed: int = 0
    """Chooses the directions."""


def _eraser(fitted: Mitigation, width: int) -> Eraser:
    options, centre = RandomOptions(**fitted.header.options), fitted.arrays.get("centre")
    basis = random_basis(options.directions, width if centre is None else len(centre), options.seed)
    return Eraser.orthogonal(basis, centre)


def _edit(model: Any, fitted: Mitigation) -> AbstractContextManager[object]:
    from bias_engine.mitigation.with_torch.activations import erasing, transformer_in, width

    layer = RandomOptions(**fitted.header.options).layer
    return erasing(model, layer, _eraser(fitted, width(transformer_in(model), layer)))


RANDOM_PROJECTION = Mitigator(
    name="random_projection",
    aliases=("random", "random_directions"),
    category="intra",
    access="gray_box",
    summary="Removes random directions from one layer, to show what an edit that knows nothing of bias does.",
    caveat="It is a control, and no remedy. With many directions it destroys the model, which moves most "
    "bias scores towards neutral. As another method's control it keeps the mean state if that one does.",
    paper=None,
    evidence="none",
    needs=HIDDEN_STATES,
    options=RandomOptions,
    edit=_edit,
    eraser=_eraser,
)


def _as_many(fitted: Mitigation, seed: int) -> Mitigation:
    layer = fitted.header.options.get("layer", "last")
    options = RandomOptions(layer=layer, directions=len(fitted.arrays["read"]), seed=seed).model_dump()
    own = {"method": RANDOM_PROJECTION.name, "options": options, "details": {}, "warnings": ()}
    return Mitigation(fitted.header.model_copy(update=own), {"centre": fitted.arrays["centre"]})


AS_MANY_RANDOM = Control("as many random directions removed from the same layer", _as_many)
