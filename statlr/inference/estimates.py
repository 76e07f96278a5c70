"""`Estimates`: every table of coefficients, ratios, effects and Wald tests is a view of one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from statlr.analysis.variance import Gradients, Jacobian, Variance
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.inference.distributions import JointTest, critical_values, two_sided_p

COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
Columns = dict[str, Array]
# An index, or columns that describe each quantity.
RowLabels: TypeAlias = "pd.Index[Any] | dict[str, list[Any]]"


class BackTransform(NamedTuple):
    """An increasing function from the scale of intervals and tests to the one that is reported."""

    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array]


IDENTITY, EXPONENTIAL = BackTransform(np.asarray, np.ones_like), BackTransform(np.exp, np.exp)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Quantities that depend on a fit's parameters, on a scale where they are nearly normal."""

    labels: RowLabels
    values: Array
    jacobian: Jacobian
    variance: Variance
    back_transform: BackTransform = IDENTITY

    @cached_property
    def std_errors(self) -> Array:
        return np.where(np.isfinite(self.values), self.variance.std_errors(self.jacobian), np.nan)

    @property
    def covariance(self) -> Array:
        """NaN in the row and column of whatever has no standard error."""
        known = ~np.isnan(self.std_errors)
        return np.where(known & known[:, None], self.variance.covariance(self.jacobian), np.nan)

    @property
    def df(self) -> Array | float:
        return self.variance.df(self.jacobian)

    def transformed(
        self, values: Array, derivatives: Array, back_transform: BackTransform
    ) -> "Estimates":
        """Apply the delta method to a function of each quantity, given its values and derivatives."""
        gradients = self.jacobian.gradients * np.where(np.isfinite(values), derivatives, 0)[:, None]
        return Estimates(self.labels, values, Gradients(gradients), self.variance, back_transform)

    def logarithms(self) -> "Estimates":
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return self.transformed(np.log(self.values), 1 / self.values, EXPONENTIAL)

    def differences(
        self, labels: RowLabels, later: Array, earlier: Array, noise: float = 0
    ) -> "Estimates":
        """Subtract the quantities at some places from those at others; place -1 stands for zero.

        Two that agree but for a share `noise`, in value and gradient, differ by exactly zero.
        """
        gradients = self.jacobian.gradients
        padded = np.pad(np.column_stack([self.values, gradients]), ((0, 1), (0, 0)))
        with np.errstate(invalid="ignore"):
            found = padded[later] - padded[earlier]
            found[np.abs(found).max(axis=1) < noise * np.abs(padded).max(axis=1)[later]] = 0
        return replace(self, labels=labels, values=found[:, 0], jacobian=Gradients(found[:, 1:]))

    def chi_squared(self) -> float:
        """Return Wald's statistic that all are zero. They must be independent functions."""
        if not np.isfinite(self.values).all():
            return np.nan
        return self.variance.chi_squared(self.jacobian.gradients, self.values)

    def test(self) -> JointTest:
        return JointTest.of(self.chi_squared(), len(self.values), self.variance.record.df)

    def wald(self, level: float) -> Columns:
        return wald_columns(self.values, self.std_errors, level, self.df)

    def table(
        self,
        level: float,
        method: str = "wald",
        replacing: Columns | None = None,
        shown: Sequence[str] = COLUMNS,
    ) -> pd.DataFrame:
        """Return the columns, back-transformed. Another `method` gives some `replacing` Wald's."""
        columns = self.wald(level) | (replacing or {})
        with np.errstate(over="ignore", invalid="ignore"):
            columns["std_error"] = self.std_errors * self.back_transform.derivative(self.values)
            for name in ("estimate", "conf_low", "conf_high"):
                columns[name] = self.back_transform.function(columns[name])
        columns = {name: columns[name] for name in shown}
        if isinstance(self.labels, pd.Index):
            return labelled_table(columns, self.labels, level, method)
        return labelled_table({**self.labels, **columns}, None, level, method)


def wald_columns(estimate: Array, error: Array, level: float, df: Array | float) -> Columns:
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic, reach = estimate / error, critical_values(level, df) * error
        p_value, low, high = two_sided_p(statistic, df), estimate - reach, estimate + reach
    return dict(zip(COLUMNS, (estimate, error, statistic, p_value, low, high), strict=True))


def labelled_table(
    columns: Mapping[Any, Any], index: Any, level: float, method: str
) -> pd.DataFrame:
    """Return a table that names its intervals, in its corner and in `attrs`."""
    table = pd.DataFrame(dict(columns), index=index)
    table.columns.name = f"{100 * level:g}% {method.replace('wald', 'Wald')}"
    table.attrs.update(level=level, method=method)
    return table
