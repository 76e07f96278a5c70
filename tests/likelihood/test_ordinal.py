import numpy as np
import pandas as pd
import pytest
from scipy import special
from statsmodels.miscmodels.ordinal_model import OrderedModel

import statlr
from benchmarks.workloads import Workload, simulate
from tests.support import close, from_r, same_fit, separated

R = from_r("models")


def test_housing_agrees_with_clm():
    fit = statlr.ologit(
        "Sat ~ Infl + Type + Cont", statlr.datasets.load("housing"), freq_weights="Freq"
    )
    for name, expected in R["housing"].items():
        close(getattr(fit, name), expected, 1e-6)
    assert list(fit.coef.index[-3:]) == ["Cont[T.High]", "Low|Medium", "Medium|High"]
    assert "Low|Medium" not in fit.odds_ratios().index
    assert "Low < Medium < High" in str(fit.summary())


@pytest.mark.parametrize("link", R["ordinal"])
@pytest.mark.parametrize("method", ["newton", "irls"])
def test_each_link_agrees_with_clm(study, link, method):
    fit = statlr.ologit("o ~ x + z + g", study, link=link, offset="t", method=method)
    for name, expected in R["ordinal"][link].items():
        close(getattr(fit, name), expected, 1e-6)


def test_freed_terms_agree_with_clm(study):
    fit, expected = statlr.ologit("o ~ x + z + g", study, nonproportional=["z"]), R["partial"]
    close(fit.loglik, expected["loglik"])
    for cut in ("1|2", "2|3", "3|4"):
        close(
            fit.coef[[cut, f"{cut}:z"]],
            [expected["coef"][f"{cut}.(Intercept)"], -expected["coef"][f"{cut}.z"]],
            1e-6,
        )
        close(fit.se[f"{cut}:z"], expected["se"][f"{cut}.z"], 1e-6)
    close(fit.odds_ratios(units={"z": 2}).odds_ratio["2|3:z"], np.exp(2 * fit.coef["2|3:z"]))
    close(
        statlr.compare(fit.update(nonproportional=[]), fit).statistic.iloc[1], R["nominal"][1], 1e-6
    )


def test_tests_and_predictions_agree_with_r(study):
    fit = statlr.ologit("o ~ x + z + g", study)
    close(fit.proportional_odds().statistic, R["brant"], 1e-6)
    assert list(fit.proportional_odds().df) == [8, 2, 2, 4]
    close(fit.proportional_odds(test="lr").statistic[1:], R["nominal"], 1e-6)
    close(fit.anova().statistic, R["ordinal_anova"], 1e-6)
    table = fit.predict_interval(study[:3])
    for ours, theirs in {
        "estimate": "fit",
        "std_error": "se.fit",
        "conf_low": "lwr",
        "conf_high": "upr",
    }.items():
        close(table[ours], R["predicted"][theirs], 1e-6)
    close(special.expit(fit.coef["1|2"] - fit.predict(type="link")), fit.predict()[1])


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_slopes_for_each_category_match_small_changes(study, link):
    fit = statlr.ologit("o ~ x + I(x^2) + h", study, link=link, nonproportional=["h"])
    slopes, up, down = (fit.marginal_effects({"x": step}) for step in (None, 1e-3, -1e-3))
    close(slopes.estimate, (up.estimate - down.estimate) / 2e-3, 1e-6)
    close(slopes.std_error, (up.std_error + down.std_error) / 2e-3, 1e-6)
    close(up.estimate, (fit.predict(study.assign(x=study.x + 1e-3)) - fit.predict()).mean(), 1e-6)


def test_two_categories_are_the_binary_model(study):
    fit, binary = (
        statlr.ologit("y ~ x + g", study, vcov="HC3"),
        statlr.logit("y ~ x + g", study, vcov="HC3"),
    )
    close(fit.coef, [*binary.coef[1:], -binary.coef["Intercept"]])
    close(fit.se, np.roll(binary.se, -1))


def test_text_needs_an_order(study):
    words = ["none", "mild", "bad", "dire"]
    named = study.assign(o=np.array(words)[study.o - 1])
    for data in (named, named.astype({"o": "category"})):
        with pytest.raises(statlr.DataError, match="order="):
            statlr.ologit("o ~ x", data)
    with pytest.raises(statlr.DataError, match="'dire', which order= does not list"):
        statlr.ologit("o ~ x", named, order=words[:3])
    expected = statlr.ologit("o ~ x", study)
    same_fit(statlr.ologit("o ~ x", named, order=[*words, "unused"]), expected)
    same_fit(
        statlr.ologit("o ~ 0 + x", named.astype({"o": pd.CategoricalDtype(words, True)})), expected
    )


def test_two_hundred_outcome_values():
    data = statlr.datasets.simulate(30_000)
    latent = data.x1 - 0.5 * data.x2 + np.random.default_rng(1).logistic(size=len(data))
    fit = statlr.ologit("y ~ x1 + x2", data.assign(y=pd.qcut(latent, 200, labels=False)))
    assert (abs(fit.coef[:2] - [1, -0.5]) < 3 * fit.se[:2]).all()
    assert (np.diff(fit.coef[2:]) > 0).all()
    assert (abs(fit.score_at(fit.coef) * fit.se) < 1e-6).all()
    close(fit.predict(data[:50]).sum(axis=1), 1)


def test_the_likelihood_on_many_rows_is_that_of_statsmodels():
    formula, data = simulate(Workload(40_000, 3, classes=5, ordered=True))
    fit = statlr.ologit(formula, data)
    reference = OrderedModel(data.y, data.drop(columns="y"), distr="logit")
    cuts = fit.coef[3:].to_numpy()
    close(reference.loglike(np.r_[fit.coef[:3], cuts[0], np.log(np.diff(cuts))]), fit.loglik, 1e-12)
    assert (abs(fit.score_at(fit.coef) * fit.se) < 1e-8).all()


def test_complete_separation(study):
    data = study.assign(o=np.digitize(study.x, [45.05, 55.05]))
    fit = separated(statlr.ologit, "o ~ x", data)
    assert list(fit.coef) == [np.inf] * 3
    assert fit.predict(type="class").equals(data.o)
    assert 0 < fit.confint().conf_low["x"] < np.inf


def test_crossed_curves_give_nan_not_negative_probabilities(study):
    fit = statlr.ologit("o ~ z", study, nonproportional=["z"])
    with pytest.warns(statlr.StatlrWarning, match="cross"):
        predicted = fit.predict({"z": [3, 500, -500]})
    assert list(predicted.isna().all(axis=1)) == [False, True, True]


def test_a_freed_term_can_leave_by_update(study):
    fit = statlr.ologit("o ~ x + z + h", study, nonproportional=["h", "z"])
    same_fit(fit.update(". ~ . - h"), statlr.ologit("o ~ x + z", study, nonproportional=["z"]))


def test_leverages_of_freed_slopes_add_up_to_the_coefficients(study):
    fit = statlr.ologit("o ~ x + z", study, link="probit", nonproportional=["z"])
    leverage = fit.influence().leverage
    close(leverage.sum(), len(fit.coef))
    assert leverage.between(0, 2).all()
