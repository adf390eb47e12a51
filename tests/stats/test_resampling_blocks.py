import numpy as np
import pytest

from bias_engine.stats import resampling


@pytest.mark.parametrize("strata", [None, [0, 1, 2] * 10])
def test_draws_made_in_blocks_are_those_made_at_once(strata, monkeypatch):
    values, rows = np.random.default_rng(0).normal(size=30), []

    def statistic(weights):
        rows.append(len(weights))
        return (weights * values).sum(axis=1)

    at_once = resampling.bootstrap_draws(statistic, 30, seed=1, strata=strata)
    assert max(rows) == resampling.DRAWS
    rows.clear()
    monkeypatch.setattr(resampling, "WEIGHTS_AT_ONCE", 30 * 70)
    assert np.array_equal(resampling.bootstrap_draws(statistic, 30, seed=1, strata=strata), at_once)
    assert max(rows) == 70
