"""Each peer, from a data frame to all it offers of the answer, used as its own docs advise.

A peer returns a function for its log-likelihood, so that checking it is not timed.
"""

import glum
import numpy as np
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def _columns(frame, prefix):
    return [name for name in frame if name.startswith(prefix)]


def with_statsmodels(formula, frame, tolerance):
    model = smf.logit if frame["y"].max() == 1 else smf.mnlogit
    result = model(formula, frame).fit(disp=False)
    assert result.bse is not None
    return lambda: result.llf


def _with_scikit_learn(solver, frame, tolerance):
    """scikit-learn gives no standard errors, so it is timed to its coefficients only."""
    numbers, factors = _columns(frame, "x"), _columns(frame, "g")
    steps = [StandardScaler()] if solver == "lbfgs" else []
    if factors:
        encoder = (OneHotEncoder(drop="first"), factors)
        steps = [make_column_transformer((steps[0] if steps else "passthrough", numbers), encoder)]
    model = make_pipeline(
        *steps, LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=5000)
    )
    predictors = frame[numbers + factors]
    model.fit(predictors, frame["y"])
    return lambda: -log_loss(frame["y"], model.predict_proba(predictors), normalize=False)


def with_lbfgs(formula, frame, tolerance):
    return _with_scikit_learn("lbfgs", frame, tolerance)


def with_newton_cholesky(formula, frame, tolerance):
    return _with_scikit_learn("newton-cholesky", frame, tolerance)


def with_glum(formula, frame, tolerance):
    predictors = frame.drop(columns="y").astype(dict.fromkeys(_columns(frame, "g"), "category"))
    model = glum.GeneralizedLinearRegressor(
        family="binomial", alpha=0, drop_first=True, gradient_tol=tolerance, robust=False
    )
    model.fit(predictors, frame["y"])
    model.std_errors(predictors, frame["y"], dispersion=1.0)
    return lambda: -log_loss(frame["y"], model.predict(predictors), normalize=False)


PEERS = {
    "statsmodels": with_statsmodels,
    "lbfgs": with_lbfgs,
    "newton-cholesky": with_newton_cholesky,
    "glum": with_glum,
}
