"""Tables of coefficients, intervals and tests."""

from collections.abc import Mapping, Sequence

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.findings.summary import summary_findings
from statlr.inference import coefficients, derived, hypotheses, statistics
from statlr.report.summary import Summary, summarise
from statlr.sampling.bootstrap import Bootstrap


class InferenceMethods:
    __slots__ = ()
    _analysis: Analysis

    def summary(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> Summary:
        """Return the whole fit at a glance. It prints as text and renders in a notebook."""
        return summarise(summary_findings(self._analysis, level, method))

    def tidy(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> pd.DataFrame:
        """Return `estimate, std_error, statistic, p_value, conf_low, conf_high` by coefficient.

        `method` is "wald", "profile", "bootstrap" (percentiles) or a `Bootstrap`. The default is
        Wald, or profile for Firth and separated fits.
        The table's corner and its `attrs` say which was used. P-values go with the intervals: by
        likelihood ratio for a profile, where `statistic` is its signed root, and from the resamples
        for the bootstrap, which has no `statistic`.
        """
        return coefficients.tidy(self._analysis, level, method)

    def glance(self) -> pd.DataFrame:
        """Return one row for the model. `statistic` and `p_value` test that all slopes are zero."""
        return pd.DataFrame([statistics.glance(self._analysis)])

    def confint(
        self, *, level: float = 0.95, method: str | Bootstrap | None = None
    ) -> pd.DataFrame:
        """Return `conf_low, conf_high` by coefficient; see `tidy` for `method`."""
        if method in (None, "wald"):
            require(self._analysis.fitted.information, "An interval")
        return coefficients.intervals(self._analysis, level, method)[["conf_low", "conf_high"]]

    def anova(self, *, type: int = 2, test: str | None = None) -> pd.DataFrame:
        """Return `df, statistic, p_value` for each term.

        Type 1 adds terms in order, type 2 tests each after all that do not contain it, and type 3
        after all others. `test` is "lr", "wald" or "score". The default is the likelihood ratio,
        or Wald where the likelihood is not valid.
        """
        return hypotheses.anova(self._analysis, type, test)

    def test(
        self, hypothesis: str | Sequence[str], *, test: str = "wald", level: float = 0.95
    ) -> pd.DataFrame:
        """Test linear hypotheses jointly, such as `"smoke = ht"` or `"age = 0, lwt = 0"`.

        Multinomial coefficients are written `outcome:term`. A single hypothesis also gets the
        estimate and interval of its left side less its right.
        """
        return derived.hypothesis_test(self._analysis, hypothesis, test, level)

    def derive(
        self, quantities: str | Sequence[str] | Mapping[str, str], *, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate smooth functions of the coefficients, such as `"wait / cost"`, by the delta method."""
        return derived.derive(self._analysis, quantities, level)

    def penalty_path(self) -> pd.DataFrame:
        """Return the coefficients for each `lam`, with the cross-validated loss if that chose it."""
        return coefficients.penalty_path(self._analysis)
