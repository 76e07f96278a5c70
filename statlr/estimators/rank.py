"""Which columns are aliased, and a basis in which the rest are well conditioned.

Columns are taken in order, as in R, so the later of two collinear columns is dropped. A Cholesky
factor of X'X alone loses half the digits, so any column that it leaves in doubt is replaced by its
residual on the earlier ones, computed from the rows, and looked at again. That is Gram-Schmidt
with reorthogonalisation, as accurate as QR, and needs nothing but sums over rows.
"""

from dataclasses import replace

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.errors import DataError
from statlr.estimators.problem import Problem
from statlr.matrix.basis import Basis
from statlr.matrix.linalg import Symmetric, try_cholesky
from statlr.model_frame.rows import Rows

# A column is in doubt when earlier ones leave less than this share of its sum of squares.
_DOUBTFUL = 1e-5
# It is aliased when they leave less than this share of its norm, which is the tolerance of R's glm,
_ALIASED = 1e-11
# or no more than rounding leaves of the uncentred values that were combined.
_ROUNDING = 2e-14
_MOST_ROUNDS = 30


def find_basis(problem: Problem) -> tuple[Basis, Symmetric | None]:
    """Return the basis and, if it is the plain one, its mean cross-products over some of the rows."""
    basis = problem.plain_basis
    # Columns that are independent in some rows are so in all, and the pilot's usually show it.
    for source in filter(None, (problem.pilot, problem.data)):
        gram, rows = _gram(source, basis)
        if _is_clearly_full_rank(gram, basis):
            return basis, replace(gram, entries=gram.entries / rows)
    norms = np.zeros(len(basis.scale))
    norms[basis.columns] = np.sqrt(np.diagonal(gram))
    uncentred_norms = norms + np.abs(basis.centre / basis.scale) * np.sqrt(rows)

    def noise(column: int, combination: Array) -> float:
        rounding = _ROUNDING * np.abs(combination) @ uncentred_norms
        return float(_ALIASED * abs(combination[column]) * norms[column] + rounding)

    for _ in range(_MOST_ROUNDS):
        residual_norms, doubtful = _scan(gram.entries)
        aliased, replaced = dict(basis.aliased), dict(basis.replaced)
        combinations = {at: _in_standard_columns(basis, left) for at, left in doubtful.items()}
        measured = _norms(problem.data, basis, list(combinations.values()))
        residual_norms[list(combinations)] = measured
        for at, column in enumerate(basis.columns.tolist()):
            itself = np.eye(1, len(norms), column)[0]
            residual = combinations.get(at, replaced.get(column, itself))
            if residual_norms[at] <= noise(column, residual):
                replaced.pop(column, None)
                slack = 1e-7 * float(np.abs(residual).sum()) + 10 * noise(column, residual)
                aliased[column] = (residual, slack)
            elif at in combinations:
                replaced[column] = residual * np.sqrt(rows) / residual_norms[at]
        kept = ~np.isin(basis.columns, list(aliased))
        is_entangled = any(stand_in[basis.columns[~kept]].any() for stand_in in replaced.values())
        basis = replace(basis, columns=basis.columns[kept], replaced=replaced, aliased=aliased)
        basis = basis.without_aliased()
        if not is_entangled and not any(kept[at] for at in combinations):
            return basis, None
        gram, _ = _gram(problem.data, basis)
    raise DataError("The predictors are too nearly collinear to tell apart. Remove some of them.")


def _gram(source: Source[Rows], basis: Basis) -> tuple[Symmetric, int]:
    return source.total(lambda rows: (basis.apply(rows.matrix).gram(), len(rows)))


def _is_clearly_full_rank(gram: Symmetric, basis: Basis) -> bool:
    def is_sound(matrix: Symmetric) -> bool:
        factor = try_cholesky(matrix)
        return factor is not None and bool((factor.pivots > _DOUBTFUL * np.diagonal(gram)).all())

    # Taken after all other levels, the intercept is left with only the reference level's rows.
    is_independent = is_sound(gram) or is_sound(Symmetric(gram.entries))
    return is_independent and bool((basis.scale > _ALIASED * np.abs(basis.centre)).all())


def _scan(gram: Array) -> tuple[Array, dict[int, Array]]:
    """Factor in order, skipping doubtful columns.

    Return each column's residual norm and, for the doubtful, the combination that is its residual.
    """
    size = len(gram)
    factor, residual_norms = np.zeros((size, size)), np.zeros(size)
    sound: list[int] = []
    earlier: dict[int, int] = {}
    for at in range(size):
        known = factor[at:, : len(sound)]
        left = gram[at:, at] - known @ known[0] if gram[at, at] else np.zeros(1)
        if left[0] > _DOUBTFUL * gram[at, at]:
            residual_norms[at] = np.sqrt(left[0])
            factor[at:, len(sound)] = left / residual_norms[at]
            sound.append(at)
        else:
            earlier[at] = len(sound)
    loadings = factor[list(earlier), : len(sound)]
    combinations = np.zeros((len(earlier), size))
    if sound and earlier:
        triangle = factor[sound, : len(sound)]
        solved = scipy.linalg.solve_triangular(triangle, loadings.T, lower=True, trans="T")
        combinations[:, sound] = -solved.T
    combinations[np.arange(len(earlier)), list(earlier)] = 1
    return residual_norms, dict(zip(earlier, combinations, strict=True))


def _in_standard_columns(basis: Basis, working: Array) -> Array:
    """Rewrite a combination of working columns as one of the centred and scaled design columns."""
    combination: Array = np.zeros(len(basis.scale))
    combination[basis.columns] = working
    shares = {column: combination[column] for column in basis.replaced}
    combination[list(shares)] = 0
    for column, share in shares.items():
        combination += share * basis.replaced[column]
    return combination


def _norms(source: Source[Rows], basis: Basis, combinations: list[Array]) -> Array:
    """Return the norm over all rows of each combination of columns."""
    if not combinations:
        return np.zeros(0)

    def squares(rows: Rows) -> Array:
        matrix = basis.standardised(rows.matrix)
        wide = matrix.wide.widen(np.array(combinations))
        sums = matrix.sum_blocks(lambda block, _: (block.times(wide) ** 2).sum(axis=1), len(wide))
        return np.asarray(sums)

    return np.asarray(np.sqrt(source.total(squares)))
