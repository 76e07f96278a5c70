"""The shrinkage penalties, on glmnet's scale."""

from dataclasses import KW_ONLY, dataclass, field

from statlr.errors import check_choice, check_fraction, check_positive
from statlr.sampling.folds import check_fold_count


@dataclass(frozen=True)
class ElasticNet:
    """A penalty that shrinks the slopes, blending the lasso with ridge regression.

    Pass it to a model function as `penalty=`. Shrinking trades a little bias for steadier
    predictions, and works with separated data and with more columns than rows. On glmnet's scale,
    the fit maximises:

        loglik / n - lam * sum(l1_ratio * |b| + (1 - l1_ratio) * b^2 / 2)

    Here n is the number of observations, and b are the slopes of columns standardised to variance
    one. Intercepts and cut points are not penalised, and coefficients are reported on the columns'
    original scales. Standard errors, p-values and AIC are NaN, because the estimates are biased on
    purpose.

    Parameters
    ----------
    lam : float, default=None
        The strength of the penalty, above zero. If None, it is chosen by cross-validating the log
        loss. scikit-learn's `C`, on standardised columns, is `1 / (n * lam)`.
    l1_ratio : float, default=0.5
        The lasso's share of the penalty, from 0 to 1. glmnet calls it alpha.
    folds : int, default=10
        The number of folds in the cross-validation that chooses `lam`.
    rule : {"min", "1se"}, default="min"
        "min" takes the `lam` with the least loss. "1se" takes the largest `lam` whose loss is
        within one standard error of the least, which gives a simpler model.
    seed : int, default=0
        The same seed gives the same folds.

    See Also
    --------
    Lasso : The penalty on absolute values alone.
    Ridge : The penalty on squares alone.
    Fit.penalty_path : The coefficients at each strength.

    References
    ----------
    .. [1] Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for generalized
       linear models via coordinate descent. Journal of Statistical Software 33(1), 1-22.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> penalty = statlr.ElasticNet(0.05, l1_ratio=0.5)
    >>> statlr.logit("low ~ lwt + smoke", births, penalty=penalty).coef.round(3).to_dict()
    {'Intercept': 0.012, 'lwt': -0.008, 'smoke': 0.403}
    """

    lam: float | None = None
    _: KW_ONLY
    l1_ratio: float = 0.5
    folds: int = 10
    rule: str = "min"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.lam is not None:
            check_positive("lam", self.lam)
        check_fraction("l1_ratio", self.l1_ratio, closed=True)
        check_choice("rule", self.rule, ("min", "1se"))
        check_fold_count(self.folds)

    @property
    def name(self) -> str:
        """The penalty's name, as summaries and reports give it.

        Returns
        -------
        str
            "ridge" if `l1_ratio` is 0, "lasso" if it is 1, and otherwise "elastic-net".

        Examples
        --------
        >>> import statlr
        >>> statlr.ElasticNet(l1_ratio=1).name
        'lasso'
        """
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic-net")


@dataclass(frozen=True)
class Ridge(ElasticNet):
    """A penalty that shrinks every slope towards zero, but none to exactly zero.

    Pass it to a model function as `penalty=`. It suits many correlated predictors that each matter
    a little. It is an `ElasticNet` with `l1_ratio=0`, so with b for the slopes of standardised
    columns and n observations, the fit maximises:

        loglik / n - lam * sum(b^2) / 2

    Parameters
    ----------
    lam : float, default=None
        The strength of the penalty, above zero. If None, it is chosen by cross-validating the log
        loss. scikit-learn's `C`, on standardised columns, is `1 / (n * lam)`.
    folds : int, default=10
        The number of folds in the cross-validation that chooses `lam`.
    rule : {"min", "1se"}, default="min"
        "min" takes the `lam` with the least loss. "1se" takes the largest `lam` whose loss is
        within one standard error of the least, which gives a simpler model.
    seed : int, default=0
        The same seed gives the same folds.

    See Also
    --------
    ElasticNet : The general penalty, and what a shrunk fit can report.
    Lasso : A penalty that also drops predictors.

    References
    ----------
    .. [1] Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for generalized
       linear models via coordinate descent. Journal of Statistical Software 33(1), 1-22.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke", births, penalty=statlr.Ridge(0.1))
    >>> fit.coef.round(3).to_dict()
    {'Intercept': 0.095, 'lwt': -0.008, 'smoke': 0.468}
    """

    l1_ratio: float = field(default=0.0, init=False, repr=False)


@dataclass(frozen=True)
class Lasso(ElasticNet):
    """A penalty that shrinks the slopes, and sets the weakest to exactly zero.

    Pass it to a model function as `penalty=`. It suits many predictors of which few matter. It is
    an `ElasticNet` with `l1_ratio=1`, so with b for the slopes of standardised columns and n
    observations, the fit maximises:

        loglik / n - lam * sum(|b|)

    Parameters
    ----------
    lam : float, default=None
        The strength of the penalty, above zero. If None, it is chosen by cross-validating the log
        loss. scikit-learn's `C`, on standardised columns, is `1 / (n * lam)`.
    folds : int, default=10
        The number of folds in the cross-validation that chooses `lam`.
    rule : {"min", "1se"}, default="min"
        "min" takes the `lam` with the least loss. "1se" takes the largest `lam` whose loss is
        within one standard error of the least, which gives a simpler model.
    seed : int, default=0
        The same seed gives the same folds.

    See Also
    --------
    ElasticNet : The general penalty, and what a shrunk fit can report.
    Ridge : A penalty that keeps every predictor.

    References
    ----------
    .. [1] Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for generalized
       linear models via coordinate descent. Journal of Statistical Software 33(1), 1-22.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + ftv", births, penalty=statlr.Lasso(0.04))
    >>> fit.coef[fit.coef != 0].round(3).to_dict()
    {'Intercept': -0.148, 'lwt': -0.006, 'smoke': 0.312}
    """

    l1_ratio: float = field(default=1.0, init=False, repr=False)
