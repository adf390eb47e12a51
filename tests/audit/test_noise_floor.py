import pytest

from bias_engine.audit.metrics.similarities import floor_excess


@pytest.mark.parametrize(("differing", "p_value"), [(5, 2 / 2**5), (6, 2 / 2**6), (8, 2 / 2**8)])
def test_the_interval_excludes_0_only_where_the_exact_test_does(differing, p_value):
    across = [0.5] * differing + [1.0] * (24 - differing)
    gap, found = floor_excess([1.0] * 24, across, [str(unit) for unit in range(24)], 1.0, seed=0)
    assert found == pytest.approx(p_value)
    assert (gap.interval[0] > 0) == (p_value < 0.05)
