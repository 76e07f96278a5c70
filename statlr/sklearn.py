"""A scikit-learn classifier that keeps the whole `Fit`. It needs the `sklearn` extra."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from statlr.api import calls
from statlr.api.fit import Fit, analyses_of
from statlr.arrays import Array
from statlr.data.frames import Frame
from statlr.errors import DataError
from statlr.formula.parsing.operands import column_operand
from statlr.inference.prediction import probabilities_for_all
from statlr.keywords import Method, Penalty
from statlr.parallel import sum_over_blocks

__all__ = ["LogitClassifier"]
_NUMBERS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class LogitClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression as a scikit-learn classifier, which keeps the whole `Fit`.

    Use it in pipelines, grid searches and cross-validation. It fits `logit` to two classes and
    `mnlogit` to more. Unlike scikit-learn's `LogisticRegression`, it has no penalty by default.
    Missing values are refused.

    Parameters
    ----------
    formula : str, default=None
        Terms over the columns of a data frame, such as `"~ age + race"`. The outcome is always the
        `y` given to `fit`; a left side only names it. If None, X must be all numbers, and each
        column is a term.
    penalty : "firth", Ridge, Lasso or ElasticNet, default=None
        The penalty, as in `logit`.
    method : {"bootstrap", "cv"}, default="newton"
        If None, the bootstrap, unless `folds`, `time` or `stratify=False` asks for
        cross-validation.
    functions : dict of str to callable, default=None
        Any functions of yours that the formula calls, by name.

    Attributes
    ----------
    fit_ : Fit
        The fitted model, for summaries, tests and plots.
    classes_ : ndarray of shape (n_classes,)
        The classes, in sorted order.
    n_iter_ : int
        The number of iterations that the solver took.

    See Also
    --------
    statlr.logit : The same model, with weights, clusters and more.

    Examples
    --------
    >>> import statlr
    >>> from statlr.sklearn import LogitClassifier
    >>> births = statlr.datasets.load("birthwt")
    >>> model = LogitClassifier("~ lwt + smoke + race").fit(births, births["low"])
    >>> round(float(model.score(births, births["low"])), 3), round(model.fit_.aic, 1)
    (0.693, 225.0)
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        penalty: Penalty = None,
        method: Method = "newton",
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        self.formula = formula
        self.penalty = penalty
        self.method = method
        self.functions = functions

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of X.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            The predictors. With a formula, a data frame that has its columns.
        y : array of shape (n_samples,)
            The class of each row.
        sample_weight : array of shape (n_samples,), default=None
            If all are whole numbers, how often each row is repeated. Otherwise, sampling weights.

        Returns
        -------
        LogitClassifier
            This classifier, now fitted.

        See Also
        --------
        predict_proba : Predict with it.

        Examples
        --------
        >>> import statlr
        >>> from statlr.sklearn import LogitClassifier
        >>> births = statlr.datasets.load("birthwt")
        >>> model = LogitClassifier().fit(births[["lwt", "smoke"]], births["low"])
        >>> model.classes_.tolist()
        [0, 1]
        """
        if self.formula is None:
            X, y = validate_data(self, X, y, **_NUMBERS)
        else:
            validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(y, warn=True)
        frame = self._frame(X)
        check_classification_targets(y)
        codes, self.classes_ = pd.factorize(y, sort=True)
        if len(self.classes_) < 2:
            raise DataError("The outcome has one class only, so there is nothing to model.")
        left, _, right = (self.formula or ".").rpartition("~")
        outcome = left.strip().strip("`") or _unused("y", frame)
        added: dict[str, Any] = {outcome: pd.Categorical.from_codes(codes, pd.Index(self.classes_))}
        keywords = {"penalty": self.penalty, "method": self.method, "missing": "raise"}
        if sample_weight is not None:
            weights = np.asarray(sample_weight, dtype=np.float64)
            if weights.shape != codes.shape:
                raise DataError(
                    f"sample_weight has shape {weights.shape}; it needs one value for each row."
                )
            if len(np.unique(codes[weights != 0])) < 2:
                raise DataError("The weights are zero for all rows, or for all but one class.")
            role = "freq_weights" if (weights == weights.round()).all() else "prob_weights"
            keywords[role] = name = _unused("weight", frame)
            added[name] = weights
        model = "logit" if len(self.classes_) == 2 else "mnlogit"
        if model == "logit":
            keywords["event"] = self.classes_[1]
        text, data = f"{column_operand(outcome).source} ~ {right.strip()}", frame.assign(**added)
        self.fit_ = Fit(calls.fit(model, text, data, keywords, self.functions or {}))
        self.n_iter_ = self.fit_.n_iter
        return self

    def _frame(self, X: Any, *, copy: bool = True) -> pd.DataFrame:
        if self.formula is not None:
            return Frame(X).to_pandas()
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return pd.DataFrame(_columns_of(X, copy).T, columns=names, copy=False)

    @property
    def _by_class(self) -> Array:
        """Coefficients, with the intercept first, for the event or for every class."""
        coefficients = self.fit_.coef.fillna(0.0)
        if len(self.classes_) == 2:
            table = coefficients.to_frame().T
        else:
            table = coefficients.unstack(sort=False).reindex(self.classes_, fill_value=0.0)
        columns = table.columns.drop("Intercept", errors="ignore").insert(0, "Intercept")
        return table.reindex(columns=columns, fill_value=0.0).to_numpy()

    @property
    def coef_(self) -> Array:
        """The slopes, laid out as in scikit-learn.

        Returns
        -------
        ndarray of shape (1, n_columns) or (n_classes, n_columns)
            One row for two classes. With more, a row for each class relative to the first. An
            aliased coefficient is zero.

        Examples
        --------
        >>> import statlr
        >>> from statlr.sklearn import LogitClassifier
        >>> births = statlr.datasets.load("birthwt")
        >>> model = LogitClassifier().fit(births[["lwt", "smoke"]], births["low"])
        >>> model.coef_.round(3).tolist()
        [[-0.013, 0.677]]
        """
        return self._by_class[:, 1:]

    @property
    def intercept_(self) -> Array:
        """The intercepts, laid out as in scikit-learn.

        Returns
        -------
        ndarray of shape (1,) or (n_classes,)
            One value for two classes. With more, a value for each class relative to the first.

        Examples
        --------
        >>> import statlr
        >>> from statlr.sklearn import LogitClassifier
        >>> births = statlr.datasets.load("birthwt")
        >>> model = LogitClassifier().fit(births[["lwt", "smoke"]], births["low"])
        >>> model.intercept_.round(3).tolist()
        [0.622]
        """
        return self._by_class[:, 0]

    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Every row is predicted, so an aliased coefficient counts as zero.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            The predictors, with the columns that were fitted to.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`. Each row sums to one.

        See Also
        --------
        predict : The likeliest class.

        Examples
        --------
        >>> import statlr
        >>> from statlr.sklearn import LogitClassifier
        >>> births = statlr.datasets.load("birthwt")
        >>> model = LogitClassifier().fit(births[["lwt", "smoke"]], births["low"])
        >>> model.predict_proba(births[["lwt", "smoke"]].head(2)).round(3).tolist()
        [[0.859, 0.141], [0.809, 0.191]]
        """
        check_is_fitted(self, "fit_")
        if self.formula is None:
            X = validate_data(self, X, reset=False, **_NUMBERS)
        chances = probabilities_for_all(analyses_of([self.fit_])[0], self._frame(X, copy=False))
        if len(chances) == len(self.classes_):
            return chances.T
        # A class whose rows all had no weight was never fitted.
        fitted = pd.DataFrame(chances.T, columns=self.fit_.outcomes)
        return fitted.reindex(columns=self.classes_, fill_value=0.0).to_numpy()

    def predict(self, X: Any) -> Array:
        """Predict the likeliest class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            The predictors, with the columns that were fitted to.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.

        See Also
        --------
        predict_proba : The probabilities, to use with another threshold.

        Examples
        --------
        >>> import statlr
        >>> from statlr.sklearn import LogitClassifier
        >>> births = statlr.datasets.load("birthwt")
        >>> model = LogitClassifier().fit(births[["lwt", "smoke"]], births["low"])
        >>> model.predict(births[["lwt", "smoke"]].head(3)).tolist()
        [0, 0, 0]
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def _columns_of(X: Array, copy: bool) -> Array:
    """Return columns by rows, contiguous. Rows are moved in blocks, which keeps them in the cache."""
    if X.flags.f_contiguous and not copy:
        return X.T
    columns = np.empty(X.shape[::-1], dtype=X.dtype)
    block_rows = max(2**17 // X.shape[1], 64)
    sum_over_blocks(lambda at: np.copyto(columns[:, at], X[at].T), len(X), block_rows)
    return columns


def _unused(name: str, frame: pd.DataFrame) -> str:
    return name if name not in frame else _unused(f"{name}_", frame)
