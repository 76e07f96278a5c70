"""Training and test rows."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.data.frames import Frame
from statlr.errors import DataError, check_fraction, checked_seed
from statlr.sampling.folds import shuffled_ranks


def split(
    data: Any,
    test_size: float = 0.25,
    *,
    stratify: str | None = None,
    groups: str | None = None,
    seed: int = 0,
) -> tuple[Any, Any]:
    """Divide a frame at random into training rows and test rows.

    Fit the model to the first part and evaluate it on the second, to see how it does on rows that
    it has not seen. With few rows, `Fit.validate` wastes less.

    Parameters
    ----------
    data : data frame
        The rows to divide.
    test_size : float, default=0.25
        The share of rows, or of groups, to hold out, between 0 and 1.
    stratify : str, default=None
        A column, usually the outcome, whose values are to have the same shares in both parts.
    groups : str, default=None
        A column whose rows must stay together, such as a patient's identifier. For a model with
        random effects, name the outermost grouping to test it on new groups.
    seed : int, default=0
        The same seed gives the same parts.

    Returns
    -------
    training : data frame
        The rows to fit to, in their original order.
    test : data frame
        The rows held out, in their original order.

    See Also
    --------
    Fit.evaluate : Measure the predictions on the test rows.
    Fit.validate : Use every row both for fitting and for testing.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> training, test = statlr.split(births, 0.3, stratify="low")
    >>> len(training), len(test)
    (132, 57)
    """
    check_fraction("test_size", test_size)
    frame = Frame(data)
    table = frame.read(filter(None, [stratify, groups]))
    units = (
        np.arange(len(table)) if groups is None else pd.factorize(table[groups].coded().values)[0]
    )
    classes = np.zeros(len(table)) if stratify is None else table[stratify].coded().values
    generator = np.random.default_rng(checked_seed(seed))
    ranks = shuffled_ranks(np.bincount(units, classes) / np.bincount(units), generator)
    # Taking ranks at even intervals gives every class its share.
    is_test = (np.floor((ranks + 1) * test_size + 0.5) > np.floor(ranks * test_size + 0.5))[units]
    if is_test.all() or not is_test.any():
        raise DataError(
            f"test_size={test_size} leaves one part empty; there are too few rows or groups."
        )
    return frame.rows(np.flatnonzero(~is_test)), frame.rows(np.flatnonzero(is_test))
