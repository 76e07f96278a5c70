"""Validation, penalty paths and prediction, beside R, scikit-learn and statsmodels."""

from functools import partial

import numpy as np
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression

import statlr
from benchmarks.measure import run_comparisons, seconds, seconds_in_r
from benchmarks.workloads import WORKLOADS, Workload, simulate


def bootstrap_validation(seed):
    formula, frame = simulate(Workload(10_000, 20), seed)
    ours, table = seconds(statlr.logit(formula, frame).validate)
    setup = f"library(rms); fit <- lrm({formula}, d, x = TRUE, y = TRUE)"
    theirs, (dxy,) = seconds_in_r(frame, setup, 'validate(fit, B = 200)["Dxy", "index.corrected"]')
    assert abs(table.corrected["auc"] - (1 + dxy) / 2) < 0.002
    return "R rms::validate", ours, theirs


def lasso_path(seed):
    formula, frame = simulate(WORKLOADS["medium"], seed)
    ours, fit = seconds(partial(statlr.logit, formula, frame, penalty=statlr.Lasso()))
    setup = 'library(glmnet); x <- as.matrix(d[names(d) != "y"])'
    theirs, (loss,) = seconds_in_r(
        frame, setup, 'min(cv.glmnet(x, d$y, family = "binomial")$cvm) / 2'
    )
    assert abs(fit.penalty_path().cv_log_loss.min() - loss) < 1e-3
    return "R cv.glmnet", ours, theirs


def predict_tall(seed):
    formula, frame = simulate(WORKLOADS["tall"], seed)
    predictors = frame.drop(columns="y")
    model = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(predictors, frame.y)
    ours, risks = seconds(partial(statlr.logit(formula, frame).predict, predictors))
    theirs, chances = seconds(partial(model.predict_proba, predictors))
    np.testing.assert_allclose(risks, chances[:, 1], atol=1e-3)
    return "scikit-learn predict_proba", ours, theirs


def predict_one_row(seed):
    formula, frame = simulate(WORKLOADS["small"], seed)
    ours, risk = seconds(partial(statlr.logit(formula, frame).predict, frame[:1]))
    theirs, expected = seconds(
        partial(smf.logit(formula, frame).fit(disp=False).predict, frame[:1])
    )
    np.testing.assert_allclose(risk, expected)
    return "statsmodels predict", ours, theirs


JOBS = (bootstrap_validation, lasso_path, predict_tall, predict_one_row)
run = partial(run_comparisons, {job.__name__: job for job in JOBS})
