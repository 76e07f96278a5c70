"""The table that every estimate is reported in, and the distributions behind it."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array
from statlr.errors import check_fraction
from statlr.estimators.specification import Bootstrap

COLUMNS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


def critical_value(level: float, df: float = np.inf) -> float:
    check_fraction("level", level)
    tail = (1 - level) / 2
    return float(-scipy.special.ndtri(tail) if df == np.inf else -scipy.special.stdtrit(df, tail))


def two_sided_p(statistic: Array, df: float = np.inf) -> Array:
    far = -np.abs(statistic)
    return np.asarray(
        2 * (scipy.special.ndtr(far) if df == np.inf else scipy.special.stdtr(df, far))
    )


def chi_squared_p(statistic: float, df: float, residual_df: float = np.inf) -> float:
    """Return the upper tail; with finite `residual_df`, that of F for `statistic / df`."""
    if not df:
        return np.nan
    if residual_df == np.inf:
        return float(scipy.special.chdtrc(df, max(statistic, 0)))
    return float(scipy.special.fdtrc(df, residual_df, max(statistic, 0) / df))


def wald_columns(estimate: Array, error: Array, level: float, df: float) -> dict[str, Array]:
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = estimate / error
        reach = critical_value(level, df) * error
        values = [
            estimate,
            error,
            statistic,
            two_sided_p(statistic, df),
            estimate - reach,
            estimate + reach,
        ]
    return dict(zip(COLUMNS, values, strict=True))


def labelled_table(
    columns: dict[str, Any], index: Any, level: float, method: str | Bootstrap
) -> pd.DataFrame:
    """Return a table that names its intervals, in its corner and in `attrs`."""
    table = pd.DataFrame(columns, index=index)
    method = method if isinstance(method, str) else "bootstrap"
    table.columns.name = f"{100 * level:g}% {method.replace('wald', 'Wald')}"
    table.attrs.update(level=level, method=method)
    return table
