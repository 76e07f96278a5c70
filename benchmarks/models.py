"""Ordinal, conditional and fractional models, from a data frame to standard errors."""

from functools import partial

import numpy as np
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Binomial
from statsmodels.miscmodels.ordinal_model import OrderedModel

import statlr
from benchmarks.fitting import SAME_LOGLIK
from benchmarks.measure import run_comparisons, seconds, seconds_in_r
from benchmarks.workloads import WORKLOADS, Workload, simulate


def timed_fit(model, formula, frame, **keywords):
    def job():
        fit = model(formula, frame, **keywords)
        assert fit.se.notna().all()
        return fit.loglik

    return seconds(job)


def ordinal_statsmodels(seed):
    formula, frame = simulate(WORKLOADS["ordinal"], seed)
    ours, loglik = timed_fit(statlr.ologit, formula, frame)

    def job():
        model = OrderedModel.from_formula(formula, frame.astype({"y": ordered}), distr="logit")
        result = model.fit(method="bfgs", disp=False, maxiter=1000)
        assert result.bse is not None
        return result.llf

    ordered = frame.y.astype("category").cat.as_ordered().dtype
    theirs, reached = seconds(job)
    assert abs(reached - loglik) < SAME_LOGLIK
    return "statsmodels OrderedModel", ours, theirs


def ordinal_r(seed):
    formula, frame = simulate(WORKLOADS["ordinal"], seed)
    ours, loglik = timed_fit(statlr.ologit, formula, frame)
    theirs, (reached,) = seconds_in_r(
        frame, "library(rms)", f"-lrm({formula}, d)$deviance[2] / 2", 3
    )
    assert abs(reached - loglik) < SAME_LOGLIK
    return "R rms::lrm", ours, theirs


def conditional(seed):
    formula, frame = simulate(Workload(100_000, 10), seed)
    frame["set"] = np.arange(len(frame)) // 5
    ours, loglik = timed_fit(statlr.clogit, formula, frame, strata="set")
    timed = f"clogit({formula} + strata(set), d)$loglik[2]"
    theirs, (reached,) = seconds_in_r(frame, "library(survival)", timed, 3)
    assert abs(reached - loglik) < SAME_LOGLIK
    return "R survival::clogit", ours, theirs


def fractional(seed):
    formula, frame = simulate(WORKLOADS["medium"], seed)
    frame["y"] = np.random.default_rng(seed).beta(1 + frame.y, 2 - frame.y)
    ours, errors = seconds(lambda: statlr.logit(formula, frame, fractional=True).se)
    theirs, expected = seconds(
        lambda: smf.glm(formula, frame, family=Binomial()).fit(cov_type="HC0").bse
    )
    assert np.allclose(errors, expected, rtol=1e-5)
    return "statsmodels GLM", ours, theirs


JOBS = (ordinal_statsmodels, ordinal_r, conditional, fractional)
run = partial(run_comparisons, {job.__name__: job for job in JOBS})
