import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats

import statlr
from statlr import cli
from statlr.families.links import LINKS, Link
from tests.invariance.designs import design_for
from tests.support import REFERENCE, close, from_r, same_fit, separated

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


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_the_parts_of_a_link_describe_one_distribution(link):
    eta, step = np.linspace(-2.5, 2.5, 11), 1e-5

    def slope(function):
        return (function(eta + step) - function(eta - step)) / (2 * step)

    close(link.quantile(link.cdf(eta)), eta, 1e-8)
    close(link.pdf(eta), slope(link.cdf), 1e-6)
    close(link.pdf_slope(eta), slope(lambda at: np.log(link.pdf(at))), 1e-6)
    for tail, side, chance in (link.upper, 1, 1 - link.cdf(eta)), (link.lower, -1, link.cdf(-eta)):
        hazard, hazard_slope = tail.hazard(eta, tail.log(eta))
        close(np.exp(tail.log(eta)), chance)
        close(hazard * chance, link.pdf(side * eta))
        close(hazard_slope, link.pdf_slope(side * eta) * side + hazard)
        assert list(np.exp(tail.log(np.array([link.far, -link.far])))) == [0, 1]
    assert link.is_log_concave == (link.name != "cauchit")


@pytest.mark.parametrize("link", ["cauchit", "loglog"])
@pytest.mark.parametrize("model", [statlr.logit, statlr.ologit])
def test_separated_rows_are_certain_and_leave_the_others_alone(endometrial, model, link):
    fit = separated(model, "HG ~ NV + PI + EH", endometrial, link=link)
    expected = model("HG ~ PI + EH", endometrial[endometrial.NV == 0], link=link)
    close(fit.coef.drop("NV"), expected.coef, 1e-7)
    close(fit.se.drop("NV"), expected.se, 1e-6)
    assert np.isin(fit.predict(endometrial[endometrial.NV == 1]), [0, 1]).all()
    low = fit.confint().conf_low["NV"]
    held = model("HG ~ PI + EH", endometrial.assign(o=low * endometrial.NV), offset="o", link=link)
    close(2 * (fit.loglik - held.loglik), stats.chi2.ppf(0.95, 1), 1e-4)


def test_a_test_of_one_separating_term_takes_the_limit_of_the_other(study):
    data = study.assign(a=(study.y == 1) & (study.x > 1), b=(study.y == 0) & (study.z > 3))
    whole, without = (
        separated(statlr.logit, formula, data, link="cauchit")
        for formula in ("y ~ x + a + b", "y ~ x + b")
    )
    close(whole.anova().statistic["a"], 2 * (whole.loglik - without.loglik))


def with_wild_rows():
    """The outcome rises with x, but for a few far rows. One maximum holds these, one lets go."""
    rng = np.random.default_rng(3)
    x = rng.normal(size=60)
    y = 2 * x + rng.logistic(size=60) > 0
    return pd.DataFrame({"x": [*x, 300, 400], "y": [*y, False, False]})


def cauchit_deviance(coef, data):
    eta = coef[0] + coef[1] * data.x.to_numpy()
    return -2 * stats.cauchy.logcdf(np.where(data.y, eta, -eta)).sum()


def nearest_maximum(data, slope):
    return optimize.minimize(cauchit_deviance, [0, slope], data, method="Nelder-Mead", tol=1e-7)


@pytest.mark.parametrize("model", [statlr.logit, statlr.ologit])
@pytest.mark.parametrize("method", ["newton", "irls", "gradient", "sgd"])
def test_cauchit_finds_the_highest_of_its_maxima(model, method):
    data = with_wild_rows()
    held, let_go = nearest_maximum(data, -0.01), nearest_maximum(data, 2)
    assert held.x[1] < 0 < let_go.x[1]
    assert let_go.fun < held.fun - 1
    fit = model("y ~ x", data[::-1], link="cauchit", method=method)
    close(fit.deviance, let_go.fun, 1e-4 if method == "sgd" else 1e-9)


def test_a_cauchit_profile_takes_in_a_lower_maximum_that_is_high_enough():
    data = with_wild_rows()
    fit = statlr.logit("y ~ x", data, link="cauchit")
    held = nearest_maximum(data, -0.01)
    critical = held.fun - fit.deviance + 0.5
    low = fit.confint(level=stats.chi2.cdf(critical, 1), method="profile").conf_low["x"]
    assert low < held.x[1] < 0
    at_low = optimize.minimize_scalar(lambda intercept: cauchit_deviance([intercept, low], data))
    close(at_low.fun - fit.deviance, critical, 1e-4)


def test_negative_curvature_at_the_edge_gives_no_standard_errors():
    fit = design_for(957).changed(link="cauchit").fit()
    assert fit.se.isna().all()
    assert any("does not curve downwards" in note for note in fit.notes)


@pytest.mark.parametrize(("model", "outcome"), [("logit", "y"), ("ologit", "o")])
def test_a_link_is_one_entry(study, model, outcome, monkeypatch, tmp_path, capsys):
    def pdf(eta):
        return 1 / (np.pi * np.cosh(eta.clip(-700, 700)))

    def cdf(eta):
        return 2 / np.pi * np.arctan(np.exp(np.minimum(eta, 700)))

    slope, quantile = lambda eta: -np.tanh(eta), stats.hypsecant.ppf
    link = Link.heavy_tailed("secant", "hyperbolic secant", cdf, pdf, slope, quantile)
    monkeypatch.setitem(LINKS, "secant", link)
    fit = getattr(statlr, model)(f"{outcome} ~ x + g", study, link="secant")
    close(fit.score_at(fit.coef), 0, absolute=1e-7)
    if model == "logit":
        close(fit.predict(), stats.hypsecant.cdf(fit.predict(type="link")))
    assert "hyperbolic secant regression" in str(fit.summary()).lower()
    assert (fit.marginal_effects().std_error > 0).all()
    fit.report(tmp_path / "report.md")
    assert "secant scale" in (tmp_path / "report.md").read_text()
    same_fit(statlr.load(fit.save(tmp_path / "model.json")), fit)
    arguments = [f"{outcome} ~ x + g", str(REFERENCE / "study.csv"), "--model", model]
    assert not cli.main([*arguments, "--link", "secant"])
    assert "hyperbolic secant regression" in capsys.readouterr().out.lower()


@pytest.mark.parametrize("link", LINKS)
def test_intervals_for_risks_are_on_the_links_scale_however_far_out(births, link):
    fit, weights = statlr.logit("low ~ lwt", births, link=link), [-900, 100, 250, 950, 5000]
    rows = np.c_[np.ones(5), weights]
    reach = stats.norm.ppf(0.975) * np.sqrt(np.diag(rows @ fit.vcov.to_numpy() @ rows.T))
    laws = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
    cdf = (laws | {"loglog": stats.gumbel_r, "cauchit": stats.cauchy})[link].cdf
    expected = cdf((rows @ fit.coef.to_numpy())[:, None] + np.c_[-reach, reach])
    limits = fit.predict_interval(pd.DataFrame({"lwt": weights}))[["conf_low", "conf_high"]]
    np.testing.assert_allclose(limits, expected, rtol=1e-8)
    margins = fit.margins(at={"lwt": weights[1:4]})[["conf_low", "conf_high"]]
    np.testing.assert_allclose(margins, expected[1:4], rtol=1e-6)


def test_an_ordinal_report_under_another_link_speaks_of_no_odds(study, tmp_path):
    path = statlr.ologit("o ~ x", study, link="loglog").report(tmp_path / "report.md")
    assert "**Parallel slopes.**" in path.read_text()
    assert "odds" not in path.read_text()
