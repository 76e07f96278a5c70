"""Seeded data whose true coefficients are known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statlr.errors import StatlrError, check_positive


def simulate(
    rows: int = 200,
    coef: Sequence[float] | Sequence[Sequence[float]] = (-0.5, 1.0, -2.0),
    *,
    separable: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate rows from a logistic model whose coefficients you choose.

    The predictors are independent and standard normal. With two outcomes:

        P(y = 1) = 1 / (1 + exp(-(coef[0] + coef[1] * x1 + coef[2] * x2 + ...)))

    Parameters
    ----------
    rows : int, default=200
        The number of rows to make.
    coef : sequence of float, or a sequence of such, default=(-0.5, 1.0, -2.0)
        The intercept and then the slopes. Several such lists give a multinomial outcome, with each
        list set against outcome 0.
    separable : bool, default=False
        Give every row its likeliest outcome, so that a straight boundary divides the outcomes.
    seed : int, default=0
        The same seed gives the same rows.

    Returns
    -------
    pandas.DataFrame
        The predictors `x1, x2, ...`, and the outcome `y`, which counts from 0. The true
        coefficients are in its `attrs["coef"]`.

    See Also
    --------
    load : Real data.

    Examples
    --------
    >>> import statlr
    >>> data = statlr.datasets.simulate(500, coef=[-1, 0.5, 2])
    >>> list(data.columns), data.attrs["coef"]
    (['x1', 'x2', 'y'], [-1.0, 0.5, 2.0])
    """
    check_positive("rows", rows, whole=True)
    truth = np.atleast_2d(np.asarray(coef, dtype=np.float64))
    if truth.ndim != 2 or not truth.size or not np.isfinite(truth).all():
        raise StatlrError(
            "coef must be finite numbers: the intercept, then one for each predictor."
        )
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((rows, truth.shape[1] - 1))
    utility = np.column_stack([np.zeros(rows), truth[:, 0] + x @ truth[:, 1:].T])
    if not separable:
        utility += generator.gumbel(size=utility.shape)
    frame = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])])
    frame["y"] = utility.argmax(axis=1)
    frame.attrs["coef"] = np.asarray(coef, dtype=np.float64).tolist()
    return frame
