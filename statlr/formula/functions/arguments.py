"""Checks of the arguments that a formula gives its functions."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

_MOST_CONSTANTS = 100_000


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def flag(value: Any, name: str) -> bool:
    if not (is_flag(value) or (isinstance(value, Real) and value in (0, 1))):
        raise ValueError(f"{name} must be TRUE or FALSE")
    return bool(value)


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    if not isinstance(value, Real) or not least <= float(value) <= most or float(value) % 1:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}")
    return int(float(value))


def checked_length(length: float) -> int:
    if not 0 <= length <= _MOST_CONSTANTS:
        raise ValueError(f"a sequence may have from 0 to the limit of {_MOST_CONSTANTS:,} values")
    return int(length)


def constants(value: Any, name: str) -> list[Any]:
    """Return one value or several as a list, refusing a column, whose rows would then be mixed."""
    if isinstance(value, pd.Series) or hasattr(value, "_fields"):
        raise TypeError(f"{name} takes fixed values, not a column")
    if isinstance(value, np.ndarray | np.generic):
        return list(np.ravel(value).tolist())
    return list(value) if pd.api.types.is_list_like(value) else [value]
