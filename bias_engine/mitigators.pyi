"""The public names. The loss terms import torch when they are first used."""

from bias_engine.mitigation.methods.output_reranking import Ranked as Ranked
from bias_engine.mitigation.methods.output_reranking import rerank as rerank
from bias_engine.mitigation.methods.score_rules import fit_calibration as fit_calibration
from bias_engine.mitigation.methods.score_rules import fit_thresholds as fit_thresholds
from bias_engine.mitigation.methods.training_data import Augmented as Augmented
from bias_engine.mitigation.methods.training_data import Balanced as Balanced
from bias_engine.mitigation.methods.training_data import Reweighted as Reweighted
from bias_engine.mitigation.methods.training_data import augment_counterfactually as augment_counterfactually
from bias_engine.mitigation.methods.training_data import balance_identity_terms as balance_identity_terms
from bias_engine.mitigation.methods.training_data import reweight as reweight
from bias_engine.mitigation.with_torch.losses import AdversarialLoss as AdversarialLoss
from bias_engine.mitigation.with_torch.losses import (
    CounterfactualInvarianceLoss as CounterfactualInvarianceLoss,
)
from bias_engine.mitigation.with_torch.losses import GroupRegularizedLoss as GroupRegularizedLoss
from bias_engine.mitigation.with_torch.losses import InfluenceSuppressionLoss as InfluenceSuppressionLoss
