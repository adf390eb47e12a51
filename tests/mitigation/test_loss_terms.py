"""Each term's definition. tests/mitigation/test_loss_training.py trains with them."""

import math

import pytest
import torch
from torch import tensor

from bias_engine.core.errors import InputError
from bias_engine.mitigation.declaration import all_mitigators
from bias_engine.mitigators import (
    AdversarialLoss,
    CounterfactualInvarianceLoss,
    GroupRegularizedLoss,
    InfluenceSuppressionLoss,
)

TERMS = (AdversarialLoss, CounterfactualInvarianceLoss, GroupRegularizedLoss, InfluenceSuppressionLoss)


def test_each_term_is_declared_with_its_own_defaults():
    declared = {each.usage: each for each in all_mitigators() if each.category == "in"}
    assert set(declared) == {term.__name__ for term in TERMS}
    for term in TERMS:
        assert declared[term.__name__].options().model_dump().items() <= term.__init__.__kwdefaults__.items()


def test_only_the_encoders_gradient_is_reversed_and_scaled():
    term, groups = AdversarialLoss(width=4, group_count=3, strength=0.3), tensor([0, 1, 2, 1])
    states = torch.linspace(-1, 1, 16).view(4, 4).requires_grad_()
    plain = torch.nn.functional.cross_entropy(term.adversary(states), groups)
    turned = term(states=states, groups=groups)
    expected, found = (torch.autograd.grad(loss, [states, *term.parameters()]) for loss in (plain, turned))
    assert turned.item() == pytest.approx(plain.item())
    assert expected[0].abs().min() > 0 and len(found) == 5
    torch.testing.assert_close(found, (-0.3 * expected[0], *expected[1:]))


def test_the_adversary_is_seeded_and_leaves_the_users_random_stream_alone():
    before = torch.get_rng_state()
    first, same, other = (AdversarialLoss(width=4, seed=seed).adversary[0].weight for seed in (1, 1, 2))
    assert torch.equal(first, same) and not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_invariance_is_the_worked_example_and_symmetric_and_zero_for_equal_outputs():
    term, p, q = CounterfactualInvarianceLoss(), tensor([[0.8, 0.2, 0]]).log(), tensor([[0.6, 0.4, 0]]).log()
    assert term(logits=p, twin_logits=q).item() == pytest.approx(0.196166, abs=1e-6)
    assert term(logits=q, twin_logits=p) == term(logits=p, twin_logits=q)
    assert term(logits=p, twin_logits=p) == 0
    logits = torch.cat([p, p]).requires_grad_()
    mean = CounterfactualInvarianceLoss(strength=3)(logits=logits, twin_logits=torch.cat([q, p]))
    assert mean.item() == pytest.approx(3 * 0.196166 / 2, abs=1e-5)
    assert torch.autograd.grad(mean, logits)[0].isfinite().all()


@pytest.mark.parametrize(("criterion", "gap"), [("equal_opportunity", 0.2), ("equalized_odds", 0.2 + 0.3)])
def test_the_group_gaps_worked_example(criterion, gap):
    rows = {"labels": [1, 1, 1, 0, 0], "groups": [0, 0, 1, 0, 1]}
    found = GroupRegularizedLoss(criterion=criterion)(probabilities=tensor([0.9, 0.7, 0.6, 0.1, 0.4]), **rows)
    assert found.item() == pytest.approx(gap)


def test_a_missing_group_is_stood_in_for_by_recent_batches_and_else_is_reported():
    term, own = GroupRegularizedLoss(), tensor([0.9], requires_grad=True)
    with pytest.warns(UserWarning, match="group 0 with the label 1"):
        term(probabilities=tensor([0.6], requires_grad=True), labels=[1], groups=[1]).backward()
    term(probabilities=tensor([math.nan]), labels=[1], groups=[0])  # an overflow is not remembered
    (gap := term(probabilities=own, labels=[1], groups=[0])).backward()
    assert (gap.item(), own.grad.item()) == pytest.approx((0.3, 1))
    term.eval()(probabilities=tensor([0.0]), labels=[1], groups=[0])  # nor is a held-out row
    no_positive = {"probabilities": own, "labels": [0], "groups": [0]}
    assert term.train()(**no_positive).item() == pytest.approx(0.3)
    assert term.incomplete_batches == 1
    with pytest.warns(UserWarning, match="may be too low"):
        for _ in range(70):
            term(**no_positive).backward()


def test_suppressions_worked_example_and_its_independence_of_the_batchs_size():
    term = InfluenceSuppressionLoss(influences={0: 4, 1: 1})
    assert term(losses=tensor([2.0, 2.0]), rows=[0, 1]) == -2.5
    assert term(losses=tensor([2.0, 2.0] * 4), rows=[0, 1] * 4) == -2.5


def test_helpful_rows_and_rows_past_the_ceiling_are_not_pushed():
    term = InfluenceSuppressionLoss(influences={0: 4, 1: -8, 2: 4}, strength=4, ceiling=5)
    losses = tensor([2.0, 2.0, 1e9, 2.0], requires_grad=True)
    (value := term(losses=losses, rows=tensor([0, 1, 2, 3]))).backward()
    assert (value.item(), losses.grad.tolist()) == (-7, [-1, 0, 0, 0])


HALVES = tensor([0.5, 0.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AdversarialLoss(width=2, group_count=1), "2 or more"),
        (lambda: AdversarialLoss(width=2, strength=-1), "strength"),
        (lambda: AdversarialLoss(width=2)(states=torch.ones(2, 2, 2), groups=[0, 1]), "Pool it"),
        (lambda: AdversarialLoss(width=2)(states=torch.ones(2, 2), groups=[0, -100]), "0 to 1"),
        (lambda: AdversarialLoss(width=2)(states=torch.ones(2, 2), groups=["f", "m"]), "not names"),
        (lambda: CounterfactualInvarianceLoss()(logits=HALVES[None], twin_logits=torch.ones(2, 2)), "shape"),
        (lambda: CounterfactualInvarianceLoss()(logits=HALVES, twin_logits=HALVES), "single logit"),
        (lambda: GroupRegularizedLoss(criterion="parity"), "criterion"),
        (lambda: GroupRegularizedLoss()(probabilities=-HALVES, labels=[1, 1], groups=[0, 1]), "not logits"),
        (lambda: GroupRegularizedLoss()(probabilities=HALVES, labels=HALVES, groups=[0, 1]), "labels"),
        (lambda: GroupRegularizedLoss()(probabilities=HALVES, labels=[1, 1], groups=[0, 2]), "groups"),
        (lambda: GroupRegularizedLoss()(probabilities=HALVES, labels=[1], groups=[0, 1]), "one a row"),
        (lambda: InfluenceSuppressionLoss(influences={0: -1}), "means harmful"),
        (lambda: InfluenceSuppressionLoss(influences={"0": 1}), "whole number"),
        (lambda: InfluenceSuppressionLoss(influences={0: math.nan}), "finite"),
        (lambda: InfluenceSuppressionLoss(influences={0: 1})(losses=HALVES.mean(), rows=[0]), "each row"),
    ],
)
def test_arguments_that_would_give_a_wrong_loss_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
