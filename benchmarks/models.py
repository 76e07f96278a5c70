"""Ordinal and conditional models, from a data frame to standard errors."""

from functools import partial

import numpy as np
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


run = partial(
    run_comparisons, {job.__name__: job for job in (ordinal_statsmodels, ordinal_r, conditional)}
)
