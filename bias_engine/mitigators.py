"""Mitigators that are parts for your own code: for training data, a training loss, or a model's outputs.

The names in `__all__` are public. The loss terms import torch when they are first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bias_engine.mitigation.methods.output_reranking import Ranked, rerank
from bias_engine.mitigation.methods.score_rules import fit_calibration, fit_thresholds
from bias_engine.mitigation.methods.training_data import (
    Augmented,
    Balanced,
    Reweighted,
    augment_counterfactually,
    balance_identity_terms,
    reweight,
)

if TYPE_CHECKING:
    from bias_engine.mitigation.with_torch.losses import (
        AdversarialLoss,
        CounterfactualInvarianceLoss,
        GroupRegularizedLoss,
        InfluenceSuppressionLoss,
    )

__all__ = [
    "AdversarialLoss",
    "Augmented",
    "Balanced",
    "CounterfactualInvarianceLoss",
    "GroupRegularizedLoss",
    "InfluenceSuppressionLoss",
    "Ranked",
    "Reweighted",
    "augment_counterfactually",
    "balance_identity_terms",
    "fit_calibration",
    "fit_thresholds",
    "rerank",
    "reweight",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("bias_engine.mitigation.with_torch.losses"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
