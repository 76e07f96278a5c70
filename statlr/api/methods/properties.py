"""The estimates, and the numbers that describe a fit as a whole."""

from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.inference import coefficients, notes, statistics


class Properties:
    __slots__ = ()
    _analysis: Analysis

    @property
    def formula(self) -> str:
        """The model's formula.

        Returns
        -------
        str
            The text as it was given, or as `update` or `step` rewrote it.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.formula
        'low ~ lwt + smoke + race'
        """
        return self._analysis.specification.formula.text

    @property
    def outcomes(self) -> list[Any]:
        """The values that the outcome takes.

        Returns
        -------
        list
            For a binary outcome, the non-event and then the event. For an ordered one, lowest
            first.

        Examples
        --------
        >>> import statlr
        >>> housing = statlr.datasets.load("housing")
        >>> fit = statlr.ologit("Sat ~ Infl + Cont", housing, freq_weights="Freq")
        >>> fit.outcomes
        ['Low', 'Medium', 'High']
        """
        return list(self._analysis.recipe.response.labels)

    @property
    def coef(self) -> "pd.Series[float]":
        """The estimated coefficients.

        Under the logit link, a slope is the change in the log odds when its column rises by one. A
        factor has a coefficient for each level against the first, with a name such as
        `race[T.black]`.

        Returns
        -------
        pandas.Series
            Indexed by term, and in `mnlogit` by outcome and term. A coefficient is NaN if its
            column is aliased, which means determined by earlier ones. It is infinite if it
            separates the outcomes.

        See Also
        --------
        tidy : The coefficients with their tests and intervals.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.coef.round(3)
        term
        Intercept       -0.109
        lwt             -0.013
        smoke            1.060
        race[T.black]    1.290
        race[T.other]    0.971
        Name: estimate, dtype: float64
        """
        return self._by_coefficient(self._analysis.fitted.parameters.values, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of the coefficients.

        They are of the kind that `vcov=`, `cluster=` and `prob_weights=` chose:

            se = sqrt(diagonal(vcov))

        Returns
        -------
        pandas.Series
            Indexed as `coef` is. It is NaN for an aliased, infinite or shrunk coefficient.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.se.round(3)
        term
        Intercept        0.882
        lwt              0.006
        smoke            0.378
        race[T.black]    0.511
        race[T.other]    0.412
        Name: std_error, dtype: float64
        """
        estimates = coefficients.coefficient_estimates(self._analysis)
        return self._by_coefficient(estimates.std_errors, "std_error")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients.

        Model-based and robust covariances both start from the information matrix H. With s for the
        score of each row or cluster, and before any correction for small samples:

            model:  inverse(H)
            robust: inverse(H) @ sum(outer(s, s)) @ inverse(H)

        Returns
        -------
        pandas.DataFrame
            A row and a column for each coefficient.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ smoke", births).vcov.round(3)
        term       Intercept  smoke
        term
        Intercept      0.046 -0.046
        smoke         -0.046  0.102
        """
        index = self._analysis.fitted.parameters.index
        estimates = coefficients.coefficient_estimates(self._analysis)
        return pd.DataFrame(estimates.covariance, index.copy(), index.copy(), copy=True)

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimates, without any penalty.

        For a binary outcome y with fitted probability p:

            loglik = sum(y * log(p) + (1 - y) * log(1 - p))

        Random effects are integrated out. Every method of doing so is on one scale, which is also
        that of a fit without them.

        Returns
        -------
        float
            The nearer to zero, the closer the fit.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> round(fit.loglik, 2)
        -107.51
        """
        return statistics.loglik(self._analysis)

    @property
    def deviance(self) -> float:
        """The residual deviance: how far the fit is from one that matches every row.

        That perfect model is called saturated. With one observation to a row, its log-likelihood is
        zero:

            deviance = 2 * (loglik of the saturated model - loglik)

        Returns
        -------
        float
            Zero or more. The lower, the closer the fit.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> round(fit.deviance, 2)
        215.01
        """
        return statistics.deviance(self._analysis)

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with only the intercept and any offset.

        The fall from this to `deviance` is what the predictors explain. The null model keeps any
        random effects, and estimates their variances afresh.

        Returns
        -------
        float
            Zero or more.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> round(fit.null_deviance, 2)
        234.67
        """
        return statistics.deviance(self._analysis, statistics.null_fit(self._analysis)[0])

    @property
    def aic(self) -> float:
        """Akaike's information criterion, which weighs the fit against its size.

        With k coefficients estimated, counting any variances and correlations of random effects:

            aic = -2 * loglik + 2 * k

        Returns
        -------
        float
            Among fits to the same rows, lower is better. It is NaN for a fit that is shrunk,
            fractional, quasi-binomial or weighted for sampling.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> round(fit.aic, 2)
        225.01
        """
        return statistics.aic(self._analysis)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, which favours smaller models than AIC.

        With k as in `aic`:

            bic = -2 * loglik + k * log(nobs)

        Returns
        -------
        float
            Among fits to the same rows, lower is better. It is NaN wherever `aic` is.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> round(fit.bic, 2)
        241.22
        """
        return statistics.bic(self._analysis)

    @property
    def pseudo_r2(self) -> "pd.Series[float]":
        """Three measures, like R², of how much the predictors improve on no predictors.

        With L for the log-likelihood, L0 for that of the null model, and n observations, where
        counts are taken as their single trials:

            mcfadden   = 1 - L / L0
            cox_snell  = 1 - exp(2 * (L0 - L) / n)
            nagelkerke = cox_snell / (1 - exp(2 * L0 / n))

        The null model keeps any random effects, so these measure the fixed terms alone.

        Returns
        -------
        pandas.Series
            The three measures. For a fractional outcome, `mcfadden` is the share of the deviance
            that is explained, and the others are NaN.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.pseudo_r2.round(3).to_dict()
        {'mcfadden': 0.084, 'cox_snell': 0.099, 'nagelkerke': 0.139}
        """
        return pd.Series(statistics.pseudo_r2(self._analysis), name="pseudo_r2")

    @property
    def nobs(self) -> int:
        """The number of observations used.

        Returns
        -------
        int
            The rows that were not dropped, each counted as often as its frequency weight says.

        Examples
        --------
        >>> import statlr
        >>> housing = statlr.datasets.load("housing")
        >>> fit = statlr.ologit("Sat ~ Infl + Cont", housing, freq_weights="Freq")
        >>> len(housing), fit.nobs
        (72, 1681)
        """
        return self._analysis.sample.totals.observations

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom.

        Returns
        -------
        int
            `nobs` less the number of coefficients estimated. Aliased ones do not count; the
            variances and correlations of random effects do.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.df_resid
        184
        """
        return self.nobs - self._analysis.fitted.rank

    @property
    def converged(self) -> bool:
        """Whether the solver reached the maximum.

        Returns
        -------
        bool
            False only if a `max_iter` that you set stopped the solver. Any other failure raises
            `ConvergenceError` in place of giving a fit.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.converged
        True
        """
        return self._analysis.fitted.converged

    @property
    def n_iter(self) -> int:
        """The number of iterations that the solver took.

        Returns
        -------
        int
            The iterations over all rows. A start found from a subsample of a large table is not
            counted.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.n_iter == len(fit.history) - 1
        True
        """
        return len(self._analysis.fitted.heights) - 1

    @property
    def history(self) -> pd.DataFrame:
        """The solver's path to the estimates.

        Returns
        -------
        pandas.DataFrame
            A row for each iteration, of which row 0 is the start. The columns are `loglik`, with
            any penalty, and each coefficient.

        See Also
        --------
        Plots.loss : Draw the path.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ smoke", births).history.head(3).round(2)
                   loglik  Intercept  smoke
        iteration
        0         -117.34      -0.79   0.00
        1         -114.91      -1.07   0.71
        2         -114.90      -1.09   0.70
        """
        return coefficients.history(self._analysis)

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the fit, in plain sentences.

        Returns
        -------
        list of str
            Notes on such things as dropped rows, aliased columns, separation and convergence. It is
            empty if there is nothing to say.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ lwt + I(2 * lwt)", births).notes
        ["Aliased, being constant or determined by earlier columns, and so not estimated: 'I(2 * lwt)'."]
        """
        return notes.notes(self._analysis)

    @property
    def lam(self) -> float | None:
        """The strength of a ridge, lasso or elastic-net penalty.

        Returns
        -------
        float or None
            The value that was given, or that cross-validation chose. It is None without such a
            penalty.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.update(penalty=statlr.Lasso(0.02)).lam
        0.02
        """
        shrinkage = self._analysis.fitted.shrinkage
        return shrinkage.lam if shrinkage else None

    @property
    def steps(self) -> pd.DataFrame | None:
        """The changes that stepwise selection made to reach this fit.

        Returns
        -------
        pandas.DataFrame or None
            A row for the start and for each step, with the `change` and the `aic` or `bic` after
            it. It is None unless the fit came from `statlr.step`.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.step(statlr.logit("low ~ lwt + smoke + ftv", births)).steps.round(1)
             change    aic
        step
        0     start  232.1
        1     - ftv  230.3
        """
        stepped = self._analysis.stepped
        return None if stepped is None else stepped.trace.copy()

    def loglik_at(self, coef: Any) -> float:
        """Compute the log-likelihood of the fitted rows at any coefficients.

        No penalty is included. Use it to draw the likelihood, or to check a solver that you wrote.
        It is not available with random effects, where the likelihood depends on variances too.

        Parameters
        ----------
        coef : sequence, dict or pandas.Series
            A value for every coefficient, in the order of `fit.coef` or by name.

        Returns
        -------
        float
            The log-likelihood. At `fit.coef` it is `fit.loglik`.

        See Also
        --------
        score_at : Its gradient.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ smoke", births)
        >>> round(fit.loglik_at([0, 0]), 2), round(fit.loglik_at(fit.coef), 2)
        (-131.0, -114.9)
        """
        return statistics.likelihood_at(self._analysis, coef, 0)[0]

    def score_at(self, coef: Any) -> "pd.Series[float]":
        """Compute the score, the gradient of the log-likelihood, at any coefficients.

        It points uphill, and is zero at the maximum. For a binary outcome y under the logit link,
        with design matrix X and probabilities p:

            score = X.T @ (y - p)

        Parameters
        ----------
        coef : sequence, dict or pandas.Series
            A value for every coefficient, in the order of `fit.coef` or by name.

        Returns
        -------
        pandas.Series
            The derivative with respect to each coefficient, summed over the rows.

        See Also
        --------
        loglik_at : The log-likelihood itself.
        GradientAscent : A solver that follows the score.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ smoke", births).score_at([0, 0]).round(2).to_dict()
        {'Intercept': -35.5, 'smoke': -7.0}
        """
        return self._by_coefficient(statistics.likelihood_at(self._analysis, coef, 1)[1], "score")

    def _by_coefficient(self, values: Array, name: str) -> "pd.Series[float]":
        index = self._analysis.fitted.parameters.index
        return pd.Series(values, index.copy(), name=name, copy=True)
