"""Residuals, influence, and checks of the model's assumptions."""

from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.diagnostics import collinearity, residuals
from statlr.diagnostics import goodness_of_fit as checks
from statlr.diagnostics import proportional_odds as proportionality


class DiagnosticMethods:
    __slots__ = ()
    _analysis: Analysis

    def residuals(self, kind: str = "deviance", *, seed: int = 0) -> Any:
        """Return a residual for each row used.

        `kind` is "response", "pearson", "deviance", "standardized", "standardized_pearson" or
        "quantile", which is randomised by `seed`. With several outcomes, response, Pearson and
        standardised residuals have a column for each.
        """
        return residuals.residuals(self._analysis, kind, seed)

    def influence(self, *, dfbetas: bool = True) -> pd.DataFrame:
        """Return `leverage`, `cooks_distance` and `dfbetas_<coefficient>` for each row used."""
        return residuals.influence(self._analysis, dfbetas)

    def augment(self) -> pd.DataFrame:
        """Return the rows used, with fitted values, residuals, leverage and Cook's distance."""
        return residuals.augment(self._analysis)

    def vif(self) -> pd.DataFrame:
        """Return each term's generalised variance inflation factor, and its (2 df)-th root."""
        return collinearity.vif(self._analysis)

    def goodness_of_fit(self, tests: Any = None, *, groups: int = 10) -> pd.DataFrame:
        """Return `df, statistic, p_value` for each check that has a meaning for this model.

        `tests` chooses among "dispersion" (for counts), "hosmer_lemeshow", "le_cessie", "link",
        "linearity" and "events_per_parameter". The table's `attrs["omitted"]` says why any is left out.
        """
        return checks.goodness_of_fit(self._analysis, tests, groups)

    def proportional_odds(self, *, test: str = "brant") -> pd.DataFrame:
        """Test that an ordinal model's slopes are alike at every cut point: overall, and by term.

        `test` is "brant", or "lr" to refit with the term freed.
        """
        return proportionality.proportional_odds(self._analysis, test)
