"""Predictions, and measures of how good they are."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.api.evaluation import Evaluation
from statlr.inference import prediction
from statlr.validation import resampling as validation
from statlr.validation.held_out import Declared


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
        random: str = "fitted",
    ) -> Any:
        """Predict the probability, the linear predictor or the class of each row.

        For a binary outcome under the logit link:

            link = b0 + b1 * x1 + b2 * x2 + ...
            prob = 1 / (1 + exp(-link))

        New rows go through the formula with the levels and knots that were learned in fitting. A
        row with a missing predictor gets NaN. In `clogit`, the probability is that of being the
        event in the row's matched set, if the set had exactly one.

        Parameters
        ----------
        newdata : data frame, default=None
            Rows that hold the predictors. If None, the fit's data, with NaN for rows that it
            dropped.
        type : {"prob", "link", "class"}, default="prob"
            The probability, the linear predictor (in `ologit`, without the cut points), or the
            outcome that is predicted.
        threshold : float, default=0.5
            For a binary outcome, the class is the event if its probability is at least this. With
            more outcomes, the class is the likeliest.
        unseen : {"raise", "nan"}, default="raise"
            Whether a factor's level that the fit never saw raises an error, or gives NaN.
        random : {"fitted", "average", "zero"}, default="fitted"
            For a fit with random effects. "fitted" uses each group's own effects, and averages over
            those of a group that is new or missing. "average" averages over all the effects, as
            for a new group, and "zero" gives the median group; these two need no grouping column.
            The linear predictor takes any effect that is not known as zero.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            The predictions, on the index of the data. A binary model gives a Series about the
            event, and other models a column of probabilities for each outcome. Classes are always a
            Series. For a Dask frame, the result is a Dask one.

        See Also
        --------
        predict_interval : Probabilities with confidence intervals.
        evaluate : Measure how good the predictions are.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> new = {"lwt": [100, 150], "smoke": [1, 0], "race": ["black", "white"]}
        >>> fit.predict(new).round(3).tolist()
        [0.714, 0.109]
        >>> fit.predict(new, type="class").tolist()
        [1, 0]
        """
        return prediction.predict(self._analysis, newdata, type, threshold, unseen, random)

    def predict_interval(
        self,
        newdata: Any = None,
        *,
        level: float = 0.95,
        unseen: str = "raise",
        random: str = "fitted",
    ) -> pd.DataFrame:
        """Predict each row's probability, with a confidence interval.

        The interval shows how well the probability is known, not which outcomes could occur. It is
        made on the link's scale and transformed back, so it stays between 0 and 1.

        Parameters
        ----------
        newdata : data frame, default=None
            Rows that hold the predictors. If None, the fit's data, with NaN for rows that it
            dropped.
        level : float, default=0.95
            The confidence level, between 0 and 1.
        unseen : {"raise", "nan"}, default="raise"
            Whether a factor's level that the fit never saw raises an error, or gives NaN.
        random : {"fitted", "average", "zero"}, default="fitted"
            As in `predict`. The interval for an average allows for the uncertainty of the
            variances. There is none for a fitted group's own probability, so with rows of such
            groups choose "average" or "zero".

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `std_error`, `conf_low` and `conf_high`, on the index of the
            data. With more than two outcomes, each of the four holds a column for every outcome.

        See Also
        --------
        predict : The predictions alone.
        margins : Mean probabilities, with intervals.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.predict_interval(births.head(2)).round(3)
        95% Wald  estimate  std_error  conf_low  conf_high
        0            0.226      0.089     0.097      0.442
        1            0.233      0.063     0.132      0.377
        """
        return prediction.predict_interval(self._analysis, newdata, level, unseen, random)

    def evaluate(
        self,
        newdata: Any = None,
        *,
        threshold: float = 0.5,
        weights: bool | str = True,
        freq_weights: str | None = None,
        prob_weights: str | None = None,
        cluster: bool | str | Sequence[str] = True,
        random: str = "average",
    ) -> Evaluation:
        """Measure how well the fit predicts, on new rows or on the fitted ones.

        On the fitted rows the measures are optimistic. New rows are taken to be sampled as the
        fitted ones were, and intervals allow for that; the weights and `cluster` say where they
        were not.

        Parameters
        ----------
        newdata : data frame, default=None
            New rows that include the outcome. If None, the fitted rows.
        threshold : float, default=0.5
            The probability from which an event is called. With more than two outcomes, the
            likeliest is called.
        weights : bool or str, default=True
            True for the columns that weighted the fit, False for none, or another column of the
            same kind. If the fit had none, whole numbers could be either kind and get no intervals.
        freq_weights : str, default=None
            A column of frequencies, in place of the fit's.
        prob_weights : str, default=None
            A column of sampling weights, in place of the fit's.
        cluster : bool, str or sequence of str, default=True
            True for the fit's cluster or grouping columns, without which there are no intervals;
            False for independent rows; or the names of one or two other columns.
        random : {"average", "fitted", "zero"}, default="average"
            For a fit with random effects, as in `predict`. The default measures predictions for
            new groups. "fitted" is for new rows of the groups that were fitted.

        Returns
        -------
        Evaluation
            It prints as a table, and each measure, such as `auc` or `accuracy`, is an attribute.

        See Also
        --------
        validate : Correct the measures for optimism, without new rows.
        split : Hold out rows to evaluate on.

        References
        ----------
        .. [1] Harrell, F. E., Lee, K. L. and Mark, D. B. (1996). Multivariable prognostic models:
           issues in developing models, evaluating assumptions and adequacy, and measuring and
           reducing errors. Statistics in Medicine 15, 361-387.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke", births.iloc[::2])
        >>> evaluation = fit.evaluate(births.iloc[1::2], threshold=0.3)
        >>> round(evaluation.auc, 3), round(evaluation.recall, 3)
        (0.655, 0.483)
        """
        declared = Declared(weights, freq_weights, prob_weights, cluster)
        return Evaluation(self._analysis, newdata, threshold, declared, random)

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
        """Estimate how well the fit would predict new rows, by resampling.

        A model looks better on the rows that it was fitted to than on others. The bootstrap refits
        it to resamples, and measures how much better each refit does on its resample than on the
        original rows:

            optimism  = mean(measure on the resample - measure on the original rows)
            corrected = apparent - optimism

        Cross-validation instead holds out each fold in turn, and averages the measures on them. Any
        stepwise selection, or choice of a penalty's strength, is repeated in every refit.

        With random effects, whole groups of the outermost grouping are drawn or held out, and
        predictions are averaged over the effects, so the measures are those for new groups. Crossed
        groupings have no outermost one, so name in `groups` the one whose groups will be new.

        Parameters
        ----------
        method : {"bootstrap", "cv"}, default=None
            If None, the bootstrap, unless `folds`, `time` or `stratify=False` asks for
            cross-validation.
        replicates : int, default=None
            The number of bootstrap resamples. If None, 200.
        folds : int, default=None
            The number of folds in cross-validation. If None, 10.
        stratify : bool, default=True
            Whether each fold is to have about the same shares of the outcomes.
        groups : str, default=None
            A column whose rows stay together. If None, the fit's clusters or outermost groups do.
        time : str, default=None
            A column that puts the rows in order of time. They are cut into one more period than
            there are folds, and each period is predicted from those before it.
        seed : int, default=0
            The same seed gives the same resamples.

        Returns
        -------
        pandas.DataFrame
            The rows are `auc`, `brier`, `log_loss`, `accuracy`, `calibration_intercept` and
            `calibration_slope`. The columns are:

            - `apparent`: the measure on the fitted rows.
            - `corrected`: the estimate for new rows. This is the one to report.
            - `training`, `test`, `optimism`: for the bootstrap, the means on the resamples and on
              the original rows, and their difference.
            - `std_error`: for cross-validation, the standard error of the mean over folds.
            - `resamples`: the number in which the measure was defined.

        See Also
        --------
        evaluate : The measures on given rows.
        learning_curve : Whether more rows would help.

        References
        ----------
        .. [1] Harrell, F. E., Lee, K. L. and Mark, D. B. (1996). Multivariable prognostic models:
           issues in developing models, evaluating assumptions and adequacy, and measuring and
           reducing errors. Statistics in Medicine 15, 361-387.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.validate(replicates=30).loc[["auc", "brier"], ["apparent", "corrected"]].round(2)
        bootstrap  apparent  corrected
        metric
        auc            0.69       0.66
        brier          0.20       0.21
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
        """Measure how the predictions improve as the model is fitted to more rows.

        In each fold of a cross-validation, the model is fitted to growing shares of the training
        rows. If the test loss is still falling at the largest size, more data would help.

        Parameters
        ----------
        shares : sequence of float, default=(0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
            The shares of the training rows to fit to, each above 0 and at most 1.
        folds : int, default=5
            The number of folds in the cross-validation.
        groups : str, default=None
            A column whose rows stay together. If None, the fit's clusters or outermost groups do.
        seed : int, default=0
            The same seed gives the same resamples.

        Returns
        -------
        pandas.DataFrame
            A row for each share, indexed by the mean `training_size`, with these columns:

            - `training_log_loss`, `test_log_loss`: the log loss on the rows fitted to, and on those
              held out. The second can be infinite if a small training set is separated.
            - `training_error`, `test_error`: the shares that are misclassified.
            - `test_log_loss_std_error`, `test_error_std_error`: standard errors over the folds.

        See Also
        --------
        validate : The performance at the full size.
        Plots.learning_curve : Draw this table.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.learning_curve([0.5, 1])[["training_log_loss", "test_log_loss"]].round(2)
                       training_log_loss  test_log_loss
        training_size
        76                          0.55           0.63
        151                         0.56           0.62
        """
        return validation.learning_curve(self._analysis, shares, folds, groups, seed)
