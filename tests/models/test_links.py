import numpy as np
import pytest
import statsmodels.formula.api as smf

import statlr
from tests.support import close, from_r, separated

R = from_r("models")["binary"]


@pytest.mark.parametrize("link", R)
@pytest.mark.parametrize("method", ["newton", "irls"])
def test_estimates_and_expected_information_agree_with_glm(study, link, method):
    fit = statlr.logit("s ~ x + z + g", study, trials="n", link=link, method=method)
    for name in ("coef", "se", "deviance", "aic"):
        close(getattr(fit, name), R[link][name], 1e-6)
    close(fit.update(vcov="HC3").se, R[link]["hc3"], 1e-6)
    close(fit.influence().leverage[:6], R[link]["leverage"], 1e-6)


def test_probit_effects_agree_with_statsmodels(study):
    expected = smf.probit("y ~ x + z", study).fit(disp=False, tol=1e-13).get_margeff().margeff
    close(statlr.logit("y ~ x + z", study, link="probit").marginal_effects().estimate, expected)


@pytest.mark.parametrize("link", R)
def test_tails_and_separation(endometrial, link):
    fit = separated(statlr.logit, "HG ~ NV + PI + EH", endometrial, link=link)
    expected = statlr.logit("HG ~ PI + EH", endometrial[endometrial.NV == 0], link=link)
    close(fit.coef.drop("NV"), expected.coef)
    assert 0 < fit.confint().conf_low["NV"] < np.inf
    assert -np.inf < expected.loglik_at([-900, 0, 0]) < -9000
    assert list(expected.predict({"PI": 0, "EH": [-1e6, 1e6]})) == [1, 0]


@pytest.mark.parametrize("model", [statlr.logit, statlr.ologit])
def test_odds_ratios_point_to_marginal_effects(study, model):
    fit = model("y ~ x", study, link="probit")
    assert "Odds ratio" not in str(fit.summary())
    with pytest.raises(statlr.StatlrError, match="marginal_effects"):
        fit.odds_ratios()


@pytest.mark.parametrize("link", ["cauchit", "loglog"])
@pytest.mark.parametrize(
    ("model", "outcome", "kind"), [(statlr.logit, "y", "binary"), (statlr.ologit, "o", "ordinal")]
)
def test_cauchit_and_loglog_agree_with_r(study, model, outcome, kind, link):
    fit, expected = model(f"{outcome} ~ x + z + g", study, link=link), from_r("links")[kind][link]
    for name in ("coef", "se", "loglik"):
        close(getattr(fit, name), expected[name], 1e-5)
    close(fit.confint(method="profile").loc["x"], expected["profile"], 1e-5)
    close(fit.anova().statistic, expected["anova"], 1e-6)
    close(fit.predict(study[:3]), expected["predicted"], 1e-5)
    close(fit.marginal_effects("x").estimate, expected["effect"]["estimate"], 1e-5)
    close(fit.marginal_effects("x").std_error, expected["effect"]["se"], 1e-5)
    if kind == "binary":
        close(fit.predict_interval(study[:3]).std_error, expected["predicted_se"], 1e-6)
        close(fit.update(vcov="HC3").se, expected["hc3"], 1e-6)
    else:
        # clm takes 1e5 for infinity, which leaves a little of the Cauchy tail out.
        for name in ("coef", "se"):
            close(getattr(fit, name), expected["clm"][name], 1e-4 if link == "cauchit" else 1e-7)
