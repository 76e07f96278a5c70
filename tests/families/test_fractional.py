import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

import statlr
from tests.support import close, repeated, same_fit, separated

LINKS = {
    "logit": sm.families.links.Logit(),
    "probit": sm.families.links.Probit(),
    "cloglog": sm.families.links.CLogLog(),
}


@pytest.fixture
def shares(study):
    noise = np.random.default_rng(3).normal(size=len(study))
    return study.assign(share=np.clip(1.2 * expit((study.x - 50) / 10 + noise) - 0.1, 0, 1))


def by_statsmodels(shares, link="logit", **options):
    family = sm.families.Binomial(LINKS[link])
    model = smf.glm("share ~ g + x", shares, family=family)
    return model.fit(tol=1e-12, tol_criterion="params", **options)


@pytest.mark.parametrize("link", LINKS)
def test_estimates_are_the_quasi_likelihoods(shares, link):
    fit = statlr.logit("share ~ g + x", shares, fractional=True, link=link)
    expected = by_statsmodels(shares, link)
    close(fit.coef, expected.params, 1e-7)
    close(fit.deviance, expected.deviance)
    close(fit.predict(), expected.fittedvalues, 1e-7)


def test_errors_are_robust_and_the_likelihood_is_not_believed(shares):
    fit = statlr.logit("share ~ g + x", shares, fractional=True)
    close(fit.se, by_statsmodels(shares, cov_type="HC0").bse, 1e-7)
    close(fit.update(vcov="quasi").se, by_statsmodels(shares, scale="X2").bse, 1e-7)
    assert np.isnan([fit.aic, fit.bic]).all()
    assert fit.anova().attrs["test"] == "wald"
    assert f"a share whose mean is {100 * shares.share.mean():.3g}%" in str(fit.summary())
    with pytest.raises(statlr.StatlrError, match="assumes that the likelihood is right"):
        fit.confint(method="profile")


def test_frequency_weights_repeat_rows(shares):
    same_fit(
        statlr.logit("share ~ g + x", shares, fractional=True, freq_weights="f"),
        statlr.logit("share ~ g + x", repeated(shares, "f"), fractional=True),
    )


def test_a_level_whose_shares_are_all_zero_is_separated(shares):
    data = shares.assign(share=shares.share * (shares.g != "c"))
    fit = separated(statlr.logit, "share ~ g + x", data, fractional=True)
    assert fit.coef["g[T.c]"] == -np.inf


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("I(100 * share) ~ x", {}, "Divide percentages by 100"),
        ("I(share / 1e14) ~ x", {}, "too near to fit"),
        ("share ~ x", {"trials": "n"}, "shares with no trials"),
        ("cbind(s, n - s) ~ x", {}, "cbind gives the trials itself"),
        ("share ~ x", {"event": 1}, "drop event="),
        ("share ~ x", {"vcov": "model"}, "not available"),
        ("share ~ x", {"penalty": "firth"}, "needs a true likelihood"),
    ],
)
def test_what_has_no_meaning_for_shares_is_refused(shares, formula, keywords, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit(formula, shares, fractional=True, **keywords)


def test_shares_without_the_keyword_are_told_of_it(shares):
    with pytest.raises(statlr.DataError, match="fractional=True"):
        statlr.logit("share ~ x", shares)


def test_influence_is_measured_against_the_shares_own_dispersion(shares):
    expected = by_statsmodels(shares, scale="X2").get_influence()
    table = statlr.logit("share ~ g + x", shares, fractional=True).influence()
    close(table.cooks_distance, expected.cooks_distance[0], 1e-6)
