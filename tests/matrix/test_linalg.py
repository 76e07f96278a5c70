import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statlr
from statlr.matrix.linalg import BorderedFactor, DenseFactor, Symmetric, cholesky, try_cholesky
from statlr.solvers.restricted import axes_keeping
from tests.support import close


def with_a_factor(rng, before, levels, after):
    rows = 4 * levels + 50
    indicators = np.eye(levels + 1)[np.arange(rows) % (levels + 1), 1:]
    x = np.hstack([rng.normal(size=(rows, before)), indicators, rng.normal(size=(rows, after))])
    block = np.repeat([False, True, False], [before, levels, after])
    return Symmetric(x.T @ (x * rng.uniform(0.1, 1, (rows, 1))), block if levels > 100 else None)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    before=st.sampled_from([0, 1, 30]),
    levels=st.sampled_from([3, 120]),
    after=st.sampled_from([0, 2]),
    shift=st.sampled_from([0.0, 0.5]),
)
def test_every_form_of_factor_agrees_with_numpy(seed, before, levels, after, shift):
    rng = np.random.default_rng(seed)
    matrix = with_a_factor(rng, before, levels, after)
    factor, shifted = cholesky(matrix, shift), matrix.entries + shift * np.eye(len(matrix.entries))
    assert isinstance(factor, BorderedFactor if levels > 100 else DenseFactor)
    right, expected = rng.normal(size=len(shifted)), np.linalg.inv(shifted)
    close(factor.solve(right), expected @ right, 1e-10, absolute=1e-12)
    close(factor.inverse(), expected, 1e-10, absolute=1e-12)
    close(factor.inverse_root @ factor.inverse_root.T, expected, 1e-10, absolute=1e-12)
    close(np.log(factor.pivots).sum(), np.linalg.slogdet(shifted)[1], 1e-10, absolute=1e-12)


def diagonal_size(matrix):
    """Return the size of the declared block, which must be diagonal."""
    if matrix.diagonal_block is None:
        return 0
    block = matrix.entries[np.ix_(matrix.diagonal_block, matrix.diagonal_block)]
    assert np.count_nonzero(block) == np.count_nonzero(block.diagonal())
    return len(block)


@pytest.mark.parametrize("levels", [120, 200])
def test_a_restriction_keeps_only_what_stays_diagonal(levels):
    matrix = with_a_factor(np.random.default_rng(0), 2, levels, 0)
    one_level, two_levels = np.eye(levels + 2)[[7]], np.eye(levels + 2)[[7]] - np.eye(levels + 2)[9]
    assert diagonal_size(matrix.along(axes_keeping(one_level))) == levels - 1
    assert diagonal_size(matrix.along(axes_keeping(two_levels))) == levels - 2


@pytest.mark.parametrize(
    ("model", "terms", "size"),
    [
        (statlr.logit, "x + C(g)", 109),
        (statlr.logit, "x:C(g)", 110),
        (statlr.logit, "x + C(g, Sum)", 0),
        (statlr.mnlogit, "x + C(g)", 109),
        (statlr.ologit, "x + C(g)", 109),
    ],
)
def test_the_information_carries_the_block_of_a_factor(model, terms, size):
    rng, rows = np.random.default_rng(0), np.arange(6600)
    data = {"y": rows // 110 % (2 if model is statlr.logit else 3), "g": rows % 110}
    fit = model(f"y ~ {terms}", data | {"x": rng.normal(size=len(rows))})
    assert diagonal_size(fit._analysis.fitted.maximum.information) == size


def test_negative_curvature_is_turned_over():
    indefinite = np.array([[1.0, 3.0], [3.0, 1.0]])
    assert try_cholesky(indefinite) is None
    close(cholesky(indefinite).inverse(), np.linalg.inv([[3, 1], [1, 3]]))


@pytest.mark.parametrize("at", [0, 50])
@pytest.mark.parametrize("value", [0.0, -1.0, np.nan])
def test_a_bordered_matrix_that_is_not_positive_has_no_factor(at, value):
    matrix = with_a_factor(np.random.default_rng(0), 2, 120, 0)
    matrix.entries[at, at] = value
    assert try_cholesky(matrix) is None
