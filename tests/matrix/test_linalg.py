import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statlr.matrix.linalg import Bordered, Dense, cholesky, try_cholesky
from tests.support import close


def with_a_factor(rng, before, levels, after):
    rows = 4 * levels + 50
    indicators = np.eye(levels + 1)[np.arange(rows) % (levels + 1), 1:]
    x = np.hstack([rng.normal(size=(rows, before)), indicators, rng.normal(size=(rows, after))])
    return x.T @ (x * rng.uniform(0.1, 1, (rows, 1)))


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
    factor, shifted = cholesky(matrix, shift), matrix + shift * np.eye(len(matrix))
    assert isinstance(factor, Bordered if levels > 100 else Dense)
    right, expected = rng.normal(size=len(matrix)), np.linalg.inv(shifted)
    close(factor.solve(right), expected @ right, 1e-10, absolute=1e-12)
    close(factor.inverse(), expected, 1e-10, absolute=1e-12)
    close(factor.inverse_root @ factor.inverse_root.T, expected, 1e-10, absolute=1e-12)
    close(np.log(factor.pivots).sum(), np.linalg.slogdet(shifted)[1], 1e-10, absolute=1e-12)


def test_an_entry_inside_a_seemingly_diagonal_block_is_not_overlooked():
    matrix = with_a_factor(np.random.default_rng(0), 2, 120, 0)
    matrix[40, 80] = matrix[80, 40] = 0.3
    close(cholesky(matrix).inverse(), np.linalg.inv(matrix), 1e-10, absolute=1e-12)


@pytest.mark.parametrize("at", [0, 50])
@pytest.mark.parametrize("value", [0.0, -1.0, np.nan])
def test_a_bordered_matrix_that_is_not_positive_has_no_factor(at, value):
    matrix = with_a_factor(np.random.default_rng(0), 2, 120, 0)
    matrix[at, at] = value
    assert try_cholesky(matrix) is None
