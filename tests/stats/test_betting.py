import numpy as np
import pytest

from bias_engine.stats.betting import Watched, confidence_sequence
from bias_engine.stats.contrasts import Shared


def test_the_papers_bets_give_the_value_of_its_authors_code():
    values = np.array([1, 0, 1, 1, 0.5] * 40)
    assert confidence_sequence(values, 0.05, fixed=()) == pytest.approx((0.6065, 0.7916), abs=5e-5)


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_the_limits_hold_at_every_look_at_once(rate):
    # They only ever narrow, so the last ones miss if any did.
    draws = np.random.default_rng(0).random((150, 300)) < rate
    limits = [confidence_sequence(each.astype(float)) for each in draws]
    assert np.mean([low <= rate <= high for low, high in limits]) >= 0.93


@pytest.mark.parametrize("names", [Shared(), Shared(9.0, 12)])
def test_a_limit_is_0_at_the_p_value(names):
    found = Watched(np.array([0, 0, 100, 0, 0.0] * 12), 100, names=names)
    assert found.limits(found.p_value(0) / 2)[0] == pytest.approx(0, abs=1e-6)
    assert (found.limits(0.025)[0] < Watched(found.values, 100).limits(0.025)[0]) == bool(names.variance)
