"""What follows a fit, beside R and statsmodels. Each is timed from a finished fit."""

from functools import partial

import numpy as np
import statsmodels.formula.api as smf

import statlr
from benchmarks.measure import run_comparisons, seconds, seconds_after, seconds_in_r
from benchmarks.workloads import WORKLOADS, simulate


def beside_r(seed, job, timed, tolerance):
    formula, frame = simulate(WORKLOADS["medium"], seed)
    ours, result = seconds_after(partial(statlr.logit, formula, frame), job)
    theirs, values = seconds_in_r(frame, f"fit <- glm({formula}, binomial, d)", timed)
    np.testing.assert_allclose(result, values, rtol=tolerance, atol=1e-6)
    return ours, theirs


def profile_intervals(seed):
    timed = "confint(fit)[, 1]"
    return "R confint", *beside_r(
        seed, lambda fit: fit.confint(method="profile").conf_low, timed, 1e-3
    )


def anova(seed):
    timed = 'drop1(fit, test = "LRT")$LRT[-1]'
    return "R drop1", *beside_r(seed, lambda fit: fit.anova().statistic, timed, 1e-5)


def marginal_effects(seed):
    formula, frame = simulate(WORKLOADS["medium"], seed)
    ours, table = seconds_after(partial(statlr.logit, formula, frame), statlr.Fit.marginal_effects)
    theirs, result = seconds(smf.logit(formula, frame).fit(disp=False).get_margeff)
    np.testing.assert_allclose(table.std_error, result.margeff_se, rtol=1e-6)
    return "statsmodels get_margeff", ours, theirs


def firth(seed):
    from firthmodels import FirthLogisticRegression

    formula, frame = simulate(WORKLOADS["medium"], seed)
    ours, errors = seconds(lambda: statlr.logit(formula, frame, penalty="firth").se)
    timings = []
    for backend in ("numpy", "auto"):
        job = partial(
            FirthLogisticRegression(backend=backend).fit, frame.drop(columns="y"), frame.y
        )
        # With numba installed, the first call compiles.
        job()
        timings.append(seconds(job))
    theirs, model = min(timings, key=lambda timing: timing[0])
    np.testing.assert_allclose(errors[1:], model.bse_[:-1], rtol=1e-3)
    return "firthmodels", ours, theirs


run = partial(
    run_comparisons,
    {job.__name__: job for job in (profile_intervals, anova, marginal_effects, firth)},
)
