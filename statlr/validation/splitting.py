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
    """Divide a frame at random into training and test rows, each in its original order.

    Parameters
    ----------
    test_size
        The share of rows, or of groups, to hold out.
    stratify
        A column whose values are to have the same shares in both parts.
    groups
        A column whose rows must stay together.
    seed
        The same seed gives the same parts.
    """
    check_fraction("test_size", test_size)
    frame = Frame(data)
    table = frame.read(filter(None, [stratify, groups]))
    units = (
        np.arange(len(table)) if groups is None else pd.factorize(table[groups].coded().values)[0]
    )
    classes = np.zeros(len(table)) if stratify is None else table[stratify].coded().values
    ranks = shuffled_ranks(
        np.bincount(units, classes) / np.bincount(units), np.random.default_rng(checked_seed(seed))
    )
    # Taking ranks at even intervals gives every class its share.
    is_test = (np.floor((ranks + 1) * test_size + 0.5) > np.floor(ranks * test_size + 0.5))[units]
    if is_test.all() or not is_test.any():
        raise DataError(
            f"test_size={test_size} leaves one part empty; there are too few rows or groups."
        )
    return frame.rows(np.flatnonzero(~is_test)), frame.rows(np.flatnonzero(is_test))
