"""Finding and checking an eraser, on vectors with a planted group."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.core.errors import InputError
from bias_engine.mitigation.methods import erasers
from bias_engine.mitigation.methods.erasers import Eraser, Sample, random_basis
from bias_engine.mitigation.methods.projections import (
    LeaceOptions,
    NullspaceOptions,
    SubspaceOptions,
    by_differences,
    by_least_squares,
    by_probes,
    learn,
)


def matched(vectors):
    """From an array of (text, group, width). Every two texts are one unit."""
    texts, groups, width = np.shape(vectors)
    sets = np.repeat(np.arange(texts), groups)
    return Sample(np.reshape(vectors, (-1, width)) * 1.0, np.tile(np.arange(groups), texts), sets, sets // 2)


def planted(groups=2, texts=200, width=12, seed=0, size=6.0):
    random = np.random.default_rng(seed)
    content = 5 + random.normal(size=(texts, 1, width))
    return matched(content + size * np.eye(groups, width) + 0.1 * random.normal(size=(texts, groups, width)))


def learned(sample, solve, options):
    return learn(sample, solve, SimpleNamespace(options=options, seed=0, checkpoint=lambda: None))


@pytest.mark.parametrize("second", [[[1, 5], [0, 5]], [[0, 5], [1, 5]]])
def test_the_worked_example_whichever_way_a_pair_is_written(second):
    basis, share = erasers.principal_differences(matched([[[3, 1], [1, 1]], second]), 1)
    eraser = Eraser.orthogonal(basis)
    np.testing.assert_allclose(eraser(np.eye(2)), np.diag([0, 1]), atol=1e-12)
    np.testing.assert_allclose(eraser(np.array([3.0, 4.0])), [0, 4], atol=1e-12)
    assert share == pytest.approx(1)


def test_more_directions_than_the_differences_have_are_refused():
    with pytest.raises(InputError, match="only 1 direction, and 2 were asked"):
        erasers.principal_differences(matched([[[3, 1], [1, 1]], [[1, 5], [0, 5]]]), 2)


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(2, 4))
def test_a_projection_is_symmetric_and_idempotent_and_nulls_its_basis(seed, groups):
    sample = planted(groups, texts=24, seed=seed)
    rounds = erasers.nullspace_rounds(*sample.split([0.7, 0.3], seed), 4)
    assert 0 < len(rounds.basis) <= 4
    for basis in (erasers.principal_differences(sample, 2)[0], rounds.basis, random_basis(3, 12, seed)):
        matrix = Eraser.orthogonal(basis)(np.eye(12))
        for same in (matrix.T, matrix @ matrix, matrix + basis.T @ basis @ matrix):
            np.testing.assert_allclose(same, matrix, atol=1e-9)
        assert np.trace(matrix) == pytest.approx(12 - len(basis))


def test_leace_without_shrinkage_is_the_published_formula():
    sample = planted()
    x = sample.vectors @ np.random.default_rng(1).normal(size=(12, 12))
    gap = x[sample.groups == 0].mean(0) - x[sample.groups == 1].mean(0)
    solved = np.linalg.pinv(np.cov(x.T)) @ gap
    eraser, _ = erasers.least_squares_eraser(sample.holding(x), 0)
    np.testing.assert_allclose(eraser(x), x - np.outer((x - x.mean(0)) @ solved / (gap @ solved), gap))


def test_the_shrinkage_is_that_of_scikit_learn():
    covariance = pytest.importorskip("sklearn.covariance")
    sample = planted(texts=20)
    expected = covariance.ledoit_wolf_shrinkage(sample.vectors / sample.vectors.std(0))
    assert erasers.least_squares_eraser(sample, None)[1] == pytest.approx(expected)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([None, 0, 0.3, 1]))
def test_leace_makes_the_means_equal_with_fewer_rows_than_dimensions(seed, groups, shrinkage):
    sample = planted(groups, texts=5, width=30, seed=seed)
    sample.vectors[:, -2] *= 1000
    sample.vectors[:, -1] = 7
    eraser, _ = erasers.least_squares_eraser(sample, shrinkage)
    erased = eraser(sample.vectors)
    assert eraser.rank == groups - 1
    for group in range(groups):
        np.testing.assert_allclose(erased[sample.groups == group].mean(0), sample.vectors.mean(0), atol=1e-5)


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("method", ["projection", "inlp", "leace"])
def test_a_planted_group_is_removed_and_a_fresh_probe_says_so(method, groups):
    sample = planted(groups)
    solve, options = {
        "projection": (by_differences, SubspaceOptions(directions=groups - 1)),
        "inlp": (by_probes, NullspaceOptions()),
        "leace": (by_least_squares, LeaceOptions()),
    }[method]
    found = learned(sample, solve, options)
    details = found.details
    assert details["linear_probe_before"] > 0.95 and details["chance"] == pytest.approx(1 / groups)
    assert details["linear_probe_after"] == pytest.approx(1 / groups, abs=0.07)
    assert details["pair_distance_left"] < 0.15 and not found.warnings
    assert details["rank_removed"] == len(found.arrays["read"]) >= groups - 1
    np.testing.assert_allclose(Eraser(**found.arrays)(sample.vectors).mean(0), sample.vectors.mean(0), 0.03)


def test_a_group_that_only_a_nonlinear_probe_reads_is_reported():
    vectors = np.random.default_rng(0).normal(size=(200, 2, 4)) * [[1], [4]]
    vectors[:, 0, 0] += 20
    (warning,) = learned(matched(vectors), by_least_squares, LeaceOptions()).warnings
    assert "non-linear probe still names the group" in warning


def test_a_probe_that_never_worked_is_not_taken_for_success():
    found = learned(planted(size=0), by_probes, NullspaceOptions())
    assert any("shows nothing" in warning for warning in found.warnings)


def test_no_fit_sees_a_held_out_text_or_its_neighbours():
    sample, seen = planted(), []

    def solve(taught, lesson):
        seen.append(taught)
        return by_differences(taught, lesson)

    assert learned(sample, solve, SubspaceOptions()).details["held_out_texts"] == 50
    assert np.unique(seen[0].units, return_counts=True)[1].tolist() == [4] * 75


def test_versions_with_one_vector_are_refused():
    with pytest.raises(InputError, match="same vector"):
        learned(matched(np.ones((40, 2, 3))), by_differences, SubspaceOptions())
