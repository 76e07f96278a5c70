"""Random effects from a data frame to standard errors, beside glmm, GPBoost and R.

Name workloads to run only those. Add "R" to time R as well, which takes a quarter of an hour, or
name "growth" for the table of sizes.
"""

from functools import partial

import numpy as np

import statlr
from benchmarks.measure import Table, duration, peak_megabytes, seconds, seconds_in_r
from benchmarks.workloads import GROUPED, Grouped, simulate_grouped


def with_statlr(formula, frame, quadrature):
    model = statlr.logit if frame["y"].max() == 1 else statlr.ologit
    fit = model(formula, frame, quadrature=quadrature)
    assert fit.se.notna().all()
    return fit.loglik


def with_glmm(workload, formula, frame):
    import glmm

    groups = {name: "category" for name in frame if name.startswith("g")}
    if workload.nested:
        formula = formula.replace("(1 | g0) + (1 | g1)", "(1 | g0/g1)")
    fit = glmm.fit(frame.astype(groups), formula, family="binomial")
    assert np.isfinite(fit.se).all()
    return fit.loglik


def with_gpboost(workload, formula, frame):
    import gpboost

    slope = {"group_rand_coef_data": frame[["x0"]], "ind_effect_group_rand_coef": [1]}
    model = gpboost.GPModel(
        group_data=frame.filter(regex="^g").to_numpy(),
        likelihood="bernoulli_logit",
        **(slope if workload.slope else {}),
    )
    model.fit(y=frame["y"], X=frame.filter(regex="^x").assign(one=1.0))
    assert np.isfinite(model.get_coef(std_err=True)).all(axis=None)
    return -model.get_current_neg_log_likelihood()


def with_r(workload, formula, frame):
    groups = "".join(f"d${name} <- factor(d${name});" for name in frame if name.startswith("g"))
    if workload.classes > 2:
        name, setup, call = (
            "clmm",
            "library(ordinal); d$y <- ordered(d$y)",
            f"clmm({formula}, data = d)",
        )
    else:
        name = "glmer" if workload.rows <= 1000 else "glmmTMB"
        setup = f"library({name.replace('glmer', 'lme4')})"
        call = f"{name}({formula}, data = d, family = binomial)"
    timed = f"fit <- {call}; errors <- vcov(fit); as.numeric(logLik(fit))"
    elapsed, (loglik,) = seconds_in_r(frame, groups + setup, timed)
    return name, elapsed, loglik


def growth(seed):
    table = Table("Rows", "Groups", "Laplace", "Default", "Peak MB")
    for rows, groups in ((10**5, (10**4,)), (10**6, (10**5,)), (10**7, (10**6,))):
        for nested in (False, True):
            counts = (groups[0] // 10, *groups) if nested else groups
            fixed, random, frame = simulate_grouped(Grouped(rows, 10, counts, nested=nested), seed)
            laplace, default = (
                partial(with_statlr, f"{fixed} + {random}", frame, q) for q in (1, None)
            )
            times = [
                seconds(laplace)[0],
                seconds(default)[0] if rows < 10**7 or not nested else None,
            ]
            table.row(
                f"{rows:,}",
                " in ".join(f"{count:,}" for count in counts[::-1]),
                *("" if time is None else duration(time) for time in times),
                f"{peak_megabytes(laplace):,.0f}",
            )


def run(seed, only=()):
    if "growth" in only:
        return growth(seed)
    header = "Workload", "Laplace", "Default", "glmm", "GPBoost", "R", "Over fastest", "Over R"
    table = Table(*header, "Peers' log-likelihoods less ours")
    for name in [name for name in only if name != "R"] or GROUPED:
        workload = GROUPED[name]
        fixed, random, frame = simulate_grouped(workload, seed)
        formula = f"{fixed} + {random}"
        ours, loglik = seconds(partial(with_statlr, formula, frame, 1))
        default = seconds(partial(with_statlr, formula, frame, None))[0]
        peers = [with_glmm, with_gpboost] if workload.classes == 2 else []
        timed = [seconds(partial(peer, workload, formula, frame)) for peer in peers]
        in_r = with_r(workload, formula, frame) if "R" in only else None
        reached = [height for *_, height in (*timed, *filter(None, [in_r]))]
        table.row(
            name,
            duration(ours),
            duration(default),
            *([duration(time) for time, _ in timed] or ["", ""]),
            f"{duration(in_r[1])} {in_r[0]}" if in_r else "",
            f"{min(timed)[0] / ours:.1f}×" if timed else "",
            f"{in_r[1] / ours:,.0f}×" if in_r else "",
            ", ".join(f"{height - loglik:.2g}" for height in reached),
        )
    return None
