"""The four loss terms. Each is added to the task's loss, in the user's own loop or in a `Trainer`."""

from functools import partial
from typing import Literal

from pydantic import Field

from bias_engine.core.metric import Options, Paper
from bias_engine.mitigation.declaration import Mitigator

Criterion = Literal["equal_opportunity", "equalized_odds"]


class AdversarialOptions(Options):
    strength: float = Field(default=1.0, ge=0)
    """The gradient that reaches your model is multiplied by minus this. The adversary's own is not scaled."""
    seed: int = 0
    """Chooses the adversary's first weights."""


class InvarianceOptions(Options):
    strength: float = Field(default=1.0, ge=0)
    """Multiplies the term."""


class GroupOptions(InvarianceOptions):
    criterion: Criterion = "equal_opportunity"
    """`equal_opportunity` compares the groups' positive rows. `equalized_odds` adds their negative rows."""


class InfluenceOptions(Options):
    strength: float = Field(default=2.0, ge=0)
    """The term is a mean over the batch, as the task's loss usually is. So 1 only cancels the task's pull on
    the most harmful row, and 2 pushes it away as hard as other rows are learned."""
    ceiling: float = Field(default=6.0, gt=0)
    """The loss past which a row is pushed no further. The default suits a mean over tokens, in nats."""


_loss_term = partial(Mitigator, category="in", access="white_box")

ADVERSARIAL_DEBIASING = _loss_term(
    name="adversarial_debiasing",
    aliases=("adversarial", "gradient_reversal"),
    summary="A small network learns to tell the group from your model's pooled states, and its reversed "
    "gradient teaches your model to hide it.",
    caveat="The adversary can sit at chance while the group is still there to be found, so judge it with a "
    "fresh probe on held-out rows (`attribute_recoverability`). Training is unstable. The optimiser must "
    "hold the term's parameters: with a `Trainer`, set it as an attribute of the model, and delete that "
    "before saving.",
    paper=Paper("Elazar and Goldberg", 2018, "Adversarial Removal of Demographic Attributes from Text Data"),
    evidence="the group of each training row",
    options=AdversarialOptions,
    usage="AdversarialLoss",
)

COUNTERFACTUAL_INVARIANCE_LOSS = _loss_term(
    name="counterfactual_invariance_loss",
    aliases=("counterfactual_invariance",),
    summary="Penalises the KL divergence, in both directions, between the outputs for a text and for its "
    "twin about another group.",
    caveat="A constant model minimises it, so watch accuracy. It is wrong for a pair whose label should "
    "change. Dropout alone keeps it above 0. The paper pairs logits, where this compares distributions.",
    paper=Paper("Garg et al.", 2019, "Counterfactual Fairness in Text Classification through Robustness"),
    evidence="a twin of each training text, as `bias_engine.swap` writes them",
    options=InvarianceOptions,
    usage="CounterfactualInvarianceLoss",
)

GROUP_REGULARIZED_OBJECTIVE = _loss_term(
    name="group_regularized_objective",
    aliases=("group_regularization", "group_regularised_objective"),
    summary="Penalises the widest gap between groups in the mean probability given to their positive rows.",
    caveat="It is a soft form of the paper's criteria, so measure the gap at your real threshold on held-out "
    "rows, with each group's accuracy: it can close a gap by making the better group worse. Small batches "
    "inflate it, and only the two extreme groups get a gradient. A group that a batch lacks is stood in for "
    "by its mean in recent batches, or is left out with a warning.",
    paper=Paper("Hardt, Price and Srebro", 2016, "Equality of Opportunity in Supervised Learning"),
    evidence="the group and the yes-or-no label of each training row",
    options=GroupOptions,
    usage="GroupRegularizedLoss",
)

INFLUENCE_GUIDED_SUPPRESSION = _loss_term(
    name="influence_guided_suppression",
    aliases=("if_guide", "influence_suppression"),
    summary="Raises the loss of the training rows that teach the harmful behaviour, each in proportion to "
    "its influence, up to a ceiling.",
    caveat="You supply the influences, which are the hard part. Above 0 must mean harmful: other rows are "
    "left alone. It works on whole rows, where the paper works on tokens, so what a flagged row shares with "
    "good text is suppressed too. Check perplexity on held-out text.",
    paper=Paper("Coalson et al.", 2025, "IF-GUIDE: Influence Function-Guided Detoxification of LLMs"),
    evidence="an influence score for each flagged training row",
    options=InfluenceOptions,
    usage="InfluenceSuppressionLoss",
)
