import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import statlr
from benchmarks.workloads import Workload, simulate
from tests.support import BIRTH_FORMULA, close

TIGHT = {"disp": False, "tol": 1e-13, "maxiter": 200}


def table(name):
    if name == "birthwt":
        return statlr.datasets.load(name)
    return getattr(sm.datasets, name).load_pandas().data


def agree(fit, reference):
    params, errors = reference.params, reference.bse
    if params.ndim == 2:
        close(fit.coef.unstack(sort=False)[params.index].T, params)
        close(fit.se.unstack(sort=False)[params.index].T, errors)
    else:
        assert set(fit.coef.index) == set(params.index)
        close(fit.coef[params.index], params)
        close(fit.se[params.index], errors)
    close(fit.loglik, reference.llf)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("spector", "GRADE ~ GPA + TUCE + PSI"),
        ("anes96", "vote ~ logpopul + selfLR * age + C(educ, Sum) + bs(income, df=4)"),
        ("fair", "I(1 * (affairs > 0)) ~ age + yrs_married + C(occupation) * religious"),
        ("birthwt", BIRTH_FORMULA),
        ("birthwt", "low ~ 0 + race + np.log(lwt) + race:smoke"),
    ],
)
def test_logit_on_real_tables(name, formula):
    data = table(name)
    fit, reference = statlr.logit(formula, data), smf.logit(formula, data).fit(**TIGHT)
    agree(fit, reference)
    order = reference.params.index
    close(fit.vcov.loc[order, order], reference.cov_params(), 1e-7)
    close(fit.tidy()["p_value"][order], reference.pvalues, 1e-6)
    close(fit.confint(level=0.9).loc[order], reference.conf_int(0.1), absolute=1e-8)
    close(fit.predict(), reference.predict())
    close([fit.aic, fit.bic, fit.df_resid], [reference.aic, reference.bic, reference.df_resid])


def test_model_test_and_pseudo_r2(births, birth_fit):
    reference = smf.logit(BIRTH_FORMULA, births).fit(**TIGHT)
    row = birth_fit.glance().iloc[0]
    close([row.statistic, row.p_value], [reference.llr, reference.llr_pvalue], 1e-6)
    glm = smf.glm(BIRTH_FORMULA, births, family=sm.families.Binomial()).fit(tol=1e-13)
    cox_snell = glm.pseudo_rsquared("cs")
    nagelkerke = cox_snell / (1 - np.exp(2 * glm.llnull / 189))
    close(birth_fit.pseudo_r2, [glm.pseudo_rsquared("mcf"), cox_snell, nagelkerke])


def test_mnlogit_on_anes96():
    formula, data = "PID ~ logpopul + selfLR + age + educ + income", table("anes96")
    fit, reference = statlr.mnlogit(formula, data), smf.mnlogit(formula, data).fit(**TIGHT)
    agree(fit, reference)
    close(fit.predict(), reference.predict())
    close([fit.aic, fit.bic], [reference.aic, reference.bic])


def test_counts_on_star98():
    data = table("star98")
    terms = "LOWINC + PERASIAN + PERBLACK + PERHISP + PERMINTE * AVYRSEXP * AVSALK"
    model = smf.glm(f"NABOVE + NBELOW ~ {terms}", data, family=sm.families.Binomial())
    reference = model.fit(start_params=model.fit(tol=1e-10).params)
    fit = statlr.logit(f"cbind(NABOVE, NBELOW) ~ {terms}", data)
    agree(fit, reference)
    close([fit.deviance, fit.null_deviance], [reference.deviance, reference.null_deviance])


def test_frequency_weights_and_offset(study):
    family = sm.families.Binomial()
    model = smf.glm("y ~ x + g", study, family=family, freq_weights=study.f, offset=study.t)
    reference = model.fit(start_params=model.fit(tol=1e-12).params)
    fit = statlr.logit("y ~ x + g", study, freq_weights="f", offset="t")
    agree(fit, reference)
    close(fit.null_deviance, reference.null_deviance)
    assert fit.df_resid == reference.df_resid


@pytest.mark.parametrize("seed", range(24))
def test_random_formulas(seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 2
    _, data = simulate(Workload(int(rng.choice([900, 2500])), 4, (2, 3, 9), classes), seed)
    terms = ["x0", "I(x1 ** 2)", "center(x2):g0", "bs(x3, df=4)", "C(g1, Helmert)", "g2", "x0:x1"]
    formula = "y ~ " + " + ".join(rng.choice(terms, rng.integers(1, 6), replace=False))
    formula += " - 1" * (seed % 5 == 0)
    ours, theirs = (statlr.logit, smf.logit) if classes == 2 else (statlr.mnlogit, smf.mnlogit)
    agree(ours(formula, data), theirs(formula, data).fit(**TIGHT))


@pytest.mark.parametrize(
    "workload",
    [
        Workload(70_000, 6),
        Workload(30_000, 70),
        Workload(60_000, 3, (4, 8, 12, 20)),
        Workload(25_000, 3, (150,)),
        Workload(4_000, 2, classes=8),
        Workload(50_000, 0, (2, 3, 8)),
        Workload(30_000, 3, (9,), classes=4),
    ],
    ids=["tall", "wide", "mixed", "levels", "classes", "cells", "multinomial"],
)
@pytest.mark.parametrize("sorted_by", [None, "y"])
def test_pilots_blocks_and_collapsing_keep_full_accuracy(workload, sorted_by):
    formula, data = simulate(workload, seed=1)
    binary = workload.classes == 2
    ours, theirs = (statlr.logit, smf.logit) if binary else (statlr.mnlogit, smf.mnlogit)
    shown = data.sort_values(sorted_by) if sorted_by else data
    agree(ours(formula, shown), theirs(formula, data).fit(**TIGHT))
