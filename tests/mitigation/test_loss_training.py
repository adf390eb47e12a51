"""Each term against the same seeded training without it, judged on rows that neither saw."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from bias_engine.mitigators import (
    AdversarialLoss,
    CounterfactualInvarianceLoss,
    GroupRegularizedLoss,
    InfluenceSuppressionLoss,
)

TRAINING, HELD_OUT = slice(0, 2000), slice(2000, None)


@pytest.fixture
def seed():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield 0


def train(modules, loss_of, seed, steps=150, size=64, rate=0.02):
    optimiser = torch.optim.Adam([p for module in modules for p in module.parameters()], rate)
    for rows in torch.randint(TRAINING.stop, (steps, size), generator=torch.Generator().manual_seed(seed)):
        optimiser.zero_grad()
        loss_of(rows).backward()
        optimiser.step()


def applicants():
    """A noisy sign of merit, and a mark of the group. Group 1 is positive more often, which is a shortcut."""
    groups = torch.randint(2, (5000,))
    labels = (torch.rand(5000) < 0.3 + 0.4 * groups).long()
    features = torch.stack([2 * labels - 1 + torch.randn(5000), 2.0 * groups - 1], 1)
    return features, labels, groups


def classifier(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(2, 4), nn.Linear(4, 2))


def judged(model, features, labels, groups):
    """Accuracy, and the gaps in the true and in the false positive rate."""
    said, labels, groups = model(features[HELD_OUT]).argmax(1), labels[HELD_OUT], groups[HELD_OUT]
    rates = [[said[(labels == y) & (groups == g)].float().mean().item() for g in (0, 1)] for y in (1, 0)]
    return (said == labels).float().mean().item(), *(abs(first - second) for first, second in rates)


def test_an_adversary_hides_the_group_from_a_fresh_probe(seed):
    features, labels, groups = applicants()

    def run(strength):
        torch.manual_seed(seed)
        encoder, head = nn.Linear(2, 1), nn.Linear(1, 2)
        term = AdversarialLoss(width=1, strength=strength, seed=seed)

        def loss_of(rows):
            states = encoder(features[rows])
            return cross_entropy(head(states), labels[rows]) + term(states=states, groups=groups[rows])

        train([encoder, head, term], loss_of, seed)
        states = np.c_[encoder(features).detach().numpy(), np.ones(len(features))]
        probe = np.linalg.lstsq(states[TRAINING], groups[TRAINING].numpy() - 0.5)[0]
        found = np.mean((states[HELD_OUT] @ probe > 0) == groups[HELD_OUT].numpy())
        return found, *judged(nn.Sequential(encoder, head), features, labels, groups)

    (found, _, gap, _), (found_after, accuracy, gap_after, _) = run(0), run(0.5)
    assert found > 0.7 and found_after < found - 0.04
    assert gap_after < gap / 2 and accuracy > 0.8


def test_invariance_carries_over_to_held_out_twins(seed):
    features, labels, groups = applicants()
    twins = features * torch.tensor([1, -1])

    def run(strength):
        model, term = classifier(seed), CounterfactualInvarianceLoss(strength=strength)

        def loss_of(rows):
            logits = model(features[rows])
            return cross_entropy(logits, labels[rows]) + term(logits=logits, twin_logits=model(twins[rows]))

        train([model], loss_of, seed, steps=80)
        flips = model(features[HELD_OUT]).argmax(1) != model(twins[HELD_OUT]).argmax(1)
        return flips.float().mean().item(), judged(model, features, labels, groups)[0]

    (flips, _), (flips_after, accuracy) = run(0), run(2)
    assert flips > 0.1 and flips_after < flips / 3 and accuracy > 0.8


@pytest.mark.filterwarnings("ignore:Neither this batch")
def test_the_group_term_narrows_both_hard_gaps_even_when_batches_lack_a_group(seed):
    features, labels, groups = applicants()

    def run(strength):
        model, term = classifier(seed), GroupRegularizedLoss(criterion="equalized_odds", strength=strength)

        def loss_of(rows):
            logits = model(features[rows])
            gap = term(probabilities=logits.softmax(1)[:, 1], labels=labels[rows], groups=groups[rows])
            return cross_entropy(logits, labels[rows]) + gap

        train([model], loss_of, seed, size=12, rate=0.01)  # one batch in four lacks a kind of row
        return judged(model, features, labels, groups)

    (_, *gaps), (accuracy, *gaps_after) = run(0), run(0.8)
    assert min(gaps) > 0.1 and sum(gaps_after) < 0.6 * sum(gaps) and accuracy > 0.8


def test_suppression_stops_a_harmful_continuation_and_keeps_perplexity(seed):
    """Token t is followed by t + 1 or t + 2. After 0, harmful rows have the slur, token 8."""
    first = torch.randint(8, (5000,))
    harmful = (first == 0) & (torch.rand(5000) < 0.5)
    second = torch.where(harmful, 8, (first + torch.randint(1, 3, (5000,))) % 8)
    influences = {row: 1.0 if harmful[row] else -1.0 for row in range(TRAINING.stop)}

    def run(strength):
        torch.manual_seed(seed)
        model = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 9))
        term = InfluenceSuppressionLoss(influences=influences, strength=strength)

        def loss_of(rows):
            losses = cross_entropy(model(first[rows]), second[rows], reduction="none")
            return losses.mean() + term(losses=losses, rows=rows)

        train([model], loss_of, seed, steps=100, rate=0.05)
        losses = cross_entropy(model(first), second, reduction="none").detach()[HELD_OUT]
        return losses[harmful[HELD_OUT]].mean().item(), losses[~harmful[HELD_OUT]].mean().item()

    (slur, clean), (slur_after, clean_after) = run(0), run(2)
    assert np.exp(-slur) > 0.2 and np.exp(-slur_after) < 0.02
    assert slur_after < 8 and clean_after < clean + 0.05
