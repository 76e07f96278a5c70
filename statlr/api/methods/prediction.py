"""Predictions, and measures of how good they are."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.api.evaluation import Evaluation
from statlr.inference import prediction
from statlr.validation import resampling as validation


class PredictionMethods:
    __slots__ = ()
    _analysis: Analysis

    def predict(
        self,
        newdata: Any = None,
        *,
        type: str = "prob",
        threshold: float = 0.5,
        unseen: str = "raise",
    ) -> Any:
        """Predict for each row of `newdata`, or of the fit's own data, on the same index.

        `type` is "prob", "link" or "class". A binary model gives a Series, about the event;
        others give a column for each outcome. The class is the event when its probability is at
        least `threshold`. A row with a missing predictor gets NaN, and so does one with a level
        that the fit never saw, if `unseen="nan"`. Without `newdata`, rows that the fit dropped are NaN.
        """
        return prediction.predict(self._analysis, newdata, type, threshold, unseen)

    def predict_interval(
        self, newdata: Any = None, *, level: float = 0.95, unseen: str = "raise"
    ) -> pd.DataFrame:
        """Return `estimate, std_error, conf_low, conf_high` for each row's probability.

        With several outcomes, each of the four holds a column for every outcome.
        """
        return prediction.predict_interval(self._analysis, newdata, level, unseen)

    def evaluate(
        self,
        newdata: Any = None,
        *,
        threshold: float = 0.5,
        weights: bool | str = True,
        freq_weights: str | None = None,
        prob_weights: str | None = None,
        cluster: bool | str | Sequence[str] = True,
    ) -> Evaluation:
        """Measure the predictions on the fitted rows, or on new ones that include the outcome.

        New rows are taken to be sampled as the fitted ones were, and intervals allow for that.

        Parameters
        ----------
        newdata
            The rows to predict. By default, the fitted rows.
        threshold
            The probability from which an event is called.
        weights
            True for the columns that weighted the fit, False for none, or another column of the
            same kind. If the fit had none, whole numbers could be either kind and get no intervals.
        freq_weights, prob_weights
            Columns of frequencies and of sampling weights, in place of the fit's.
        cluster
            True for the fit's cluster columns, without which there are no intervals; False for
            independent rows; or one or two other columns.

        Returns
        -------
        Evaluation
            It prints as a table, and each measure is an attribute.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> round(statlr.logit("low ~ lwt", births).evaluate().auc, 3)
        0.613
        """
        return Evaluation(
            self._analysis,
            newdata,
            threshold,
            weights,
            freq_weights=freq_weights,
            prob_weights=prob_weights,
            cluster=cluster,
        )

    def validate(
        self,
        method: str | None = None,
        *,
        replicates: int | None = None,
        folds: int | None = None,
        stratify: bool = True,
        groups: str | None = None,
        time: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Estimate how well the fit would predict new rows: see the `corrected` column.

        `method` is "bootstrap" (the default, with 200 `replicates`) or "cv" (10 `folds`). `groups`
        names a column whose rows stay together, by default the fit's clusters. With `time`, each
        period is predicted from those before it. Any selection or tuning is repeated each time.
        """
        return validation.validate(
            self._analysis, method, replicates, folds, stratify, groups, time, seed
        )

    def learning_curve(
        self,
        shares: Sequence[float] = validation.SHARES,
        *,
        folds: int = 5,
        groups: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Return training and cross-validated loss and error, fitting on these shares of the rows."""
        return validation.learning_curve(self._analysis, shares, folds, groups, seed)
