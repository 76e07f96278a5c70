"""The reference distributions: normal or t for one quantity, and chi-squared or F for several."""

from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import check_fraction

_SAME_MAXIMUM = 1e-7


class JointTest(NamedTuple):
    df: float
    statistic: float
    p_value: float

    @classmethod
    def of(cls, chi_squared: float, df: float, residual_df: float = np.inf) -> "JointTest":
        """Refer a statistic to chi-squared or, over its `df`, to F if `residual_df` is finite."""
        if not df or np.isnan(chi_squared):
            return cls(df, np.nan if df else 0.0, np.nan)
        if residual_df == np.inf:
            return cls(df, chi_squared, float(scipy.special.chdtrc(df, max(chi_squared, 0))))
        ratio = chi_squared / df
        return cls(df, ratio, float(scipy.special.fdtrc(df, residual_df, max(ratio, 0))))

    @classmethod
    def at_boundary(cls, chi_squared: float, df: int) -> "JointTest":
        """Refer a likelihood ratio to an equal mixture of chi-squareds on `df` - 1 and `df`.

        That is its distribution when one variance goes, whatever else does. When several go, the
        p-value is the largest that their own mixture could give.
        """
        # Maxima that agree but for rounding are the same point, where the mixture has its mass.
        if chi_squared < _SAME_MAXIMUM:
            return cls(df, 0.0, 1.0)
        tails = [scipy.special.chdtrc(k, chi_squared) for k in (df - 1, df) if k]
        return cls(df, chi_squared, float(sum(tails) / 2))


def critical_values(level: float, df: Array | float) -> Array:
    check_fraction("level", level)
    tail = (1 - level) / 2
    is_normal = np.isinf(df).all()
    lower = scipy.special.ndtri(tail) if is_normal else scipy.special.stdtrit(df, tail)
    return np.asarray(-lower)


def critical_value(level: float, df: float = np.inf) -> float:
    return float(critical_values(level, df))


def two_sided_p(statistic: Array, df: Array | float = np.inf) -> Array:
    far, is_normal = -np.abs(statistic), np.isinf(df).all()
    return np.asarray(2 * (scipy.special.ndtr(far) if is_normal else scipy.special.stdtr(df, far)))
