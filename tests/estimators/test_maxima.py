"""Fits on which a plain Newton's method stops short, goes astray or leaves the model."""

import numpy as np
import pandas as pd
import pytest

import statlr
from tests.invariance.designs import quietly, random_frame
from tests.support import close, every_model, every_unconditional_model, from_r, separated

R = from_r("maxima")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("size", [-400, -40, 40, 400])
@pytest.mark.parametrize("model", [statlr.logit, statlr.ologit])
def test_an_offset_that_the_columns_can_cancel_moves_only_their_coefficients(
    study, model, link, size
):
    formula = "y ~ 0 + g + z" if model is statlr.logit else "o ~ g + z"
    fit = model(f"{formula} + offset({size} * (1 + z))", study, link=link)
    expected = model(formula, study, link=link)
    close(fit.loglik, expected.loglik)
    close(fit.coef["z"] + size, expected.coef["z"], 1e-6)
    close(fit.se, expected.se, 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("outcome", ["y", "o"])
def test_a_widely_spread_offset_ends_at_a_zero_score(study, link, outcome):
    model = statlr.logit if outcome == "y" else statlr.ologit
    fit = model(f"{outcome} ~ x + offset(60 * t)", study, link=link)
    assert (abs(fit.score_at(fit.coef) * fit.se) < 1e-5).all()


def test_a_large_offset_in_a_shrunk_fit(study):
    keywords = {"link": "cloglog", "penalty": statlr.Ridge(0.1)}
    fit = statlr.logit("y ~ x + z", study.assign(big=45.0), offset="big", **keywords)
    close(fit.coef + np.array([45, 0, 0]), statlr.logit("y ~ x + z", study, **keywords).coef, 1e-6)


@pytest.mark.parametrize("sample", R["skewed"], ids=lambda sample: f"{sample['peaks']} peaks")
def test_firth_takes_the_highest_peak_in_estimates_limits_and_tests(sample):
    fit = statlr.logit("y ~ x", {name: sample[name] for name in "xy"}, penalty="firth")
    slope, limits = fit.tidy().loc["x"], np.array(sample["limits"], dtype=float)
    close(slope.estimate, sample["slope"], 1e-5)
    close(slope.statistic**2, sample["deviance"], 1e-5)
    close(slope[["conf_low", "conf_high"]][~np.isnan(limits)], limits[~np.isnan(limits)], 1e-4)


def test_the_skewed_samples_include_several_with_more_than_one_peak():
    assert sum(sample["peaks"] > 1 for sample in R["skewed"]) >= 5


@pytest.mark.parametrize(("name", "penalty"), [("ridge", statlr.Ridge), ("lasso", statlr.Lasso)])
def test_shrunk_matched_sets_are_on_glmnets_scale_in_any_order(name, penalty):
    infert = statlr.datasets.load("infert")
    for data in (
        infert,
        infert.sample(frac=1, random_state=0).assign(induced=lambda d: d.induced + 1e9),
    ):
        fit = statlr.clogit(
            "case ~ spontaneous + induced", data, strata="stratum", penalty=penalty(0.05)
        )
        close(fit.coef, R["matched"][name], 1e-5)


@every_model
@pytest.mark.parametrize("size", [1e6, 1e18])
def test_a_wild_row_that_agrees_with_the_rest_changes_nothing(study, model, outcome, size):
    study["v"] = study.z + 2 * study[outcome].astype("category").cat.codes
    row = study.index[study[outcome] == study[outcome].max()][0]
    fit = model(f"{outcome} ~ v + h", study.assign(v=study.v.mask(study.index == row, size)))
    expected = model(f"{outcome} ~ v + h", study.drop(row))
    close(fit.coef, expected.coef, 1e-5)
    close(fit.se, expected.se, 1e-5)


@pytest.mark.parametrize("model", ["logit", "mnlogit", "ologit", "clogit"])
def test_splines_around_wild_values_reach_the_supremum(model):
    """No smaller model may be more likely, and the order of the rows must not matter."""
    for seed in range(25):
        rng = np.random.default_rng(seed)
        frame = random_frame(rng, 40, {"mnlogit": 3, "ologit": 4}.get(model, 2))
        frame.loc[:3, "z"] = 1e6
        fit, line = (quietly(model, f"y ~ g + {term}", frame) for term in ("ns(z, df=2)", "z"))
        assert fit.converged
        assert fit.loglik > line.loglik - 1e-6
        close(quietly(model, "y ~ g + ns(z, df=2)", frame[::-1]).loglik, fit.loglik, absolute=1e-5)


@every_unconditional_model
def test_the_advice_on_separation_can_be_followed(study, model, outcome):
    study.loc[study.g == "c", outcome] = study[outcome].max()
    for keywords in ({}, {"prob_weights": "w"}):
        fit = separated(model, f"{outcome} ~ x + g", study, **keywords)
        is_firth = 'penalty="firth"' in fit.notes[0]
        assert is_firth or "penalty=Ridge()" in fit.notes[0]
        assert np.isfinite(fit.update(penalty="firth" if is_firth else statlr.Ridge()).coef).all()


def held(*arguments, **keywords):
    with pytest.warns(statlr.StatlrWarning, match="cumulative curves meet"):
        return statlr.ologit(*arguments, **keywords)


@pytest.fixture
def crossing():
    return pd.DataFrame({name: R["ordered"][name] for name in "xy"})


@pytest.mark.parametrize("method", ["newton", "irls"])
def test_freed_slopes_are_the_maximum_among_valid_ones(crossing, method):
    fit = held("y ~ x", crossing, nonproportional=["x"], method=method)
    close(fit.loglik, R["ordered"]["loglik"], 1e-6)
    close(fit.coef, R["ordered"]["coef"], 1e-3)
    assert (fit.predict() >= 0).all(axis=None)
    close(fit.predict().sum(axis=1), 1)
    assert fit.loglik_at(fit.coef + np.array([0, 0.1, 0, 0])) == -np.inf


def test_profiles_and_tests_of_freed_slopes_stay_valid(crossing):
    fit, tied = held("y ~ x", crossing, nonproportional=["x"]), statlr.ologit("y ~ x", crossing)
    statistic = 2 * (R["ordered"]["loglik"] - tied.loglik)
    close(tied.proportional_odds(test="lr").statistic, statistic, 1e-4)
    limits = fit.confint(method="profile")
    assert ((limits.conf_low < fit.coef) & (fit.coef < limits.conf_high)).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "gradient"}, "cannot hold them apart"),
        ({"penalty": statlr.Ridge(1e-5)}, "larger lam"),
    ],
)
def test_solvers_that_cannot_follow_the_edge_refuse(crossing, keywords, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.ologit("y ~ x", crossing, nonproportional=["x"], **keywords)


@pytest.mark.parametrize("second", [[9, 0, 14, 5], [9, 0, 0, 5], [9, 4, 0, 0], [0, 7, 0, 3]])
def test_a_freed_factor_with_empty_cells_is_the_saturated_model(second):
    counts = np.array([[10, 8, 12, 6], second])
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 4), "y": [0, 1, 2, 3] * 2, "f": counts.ravel()})
    fit = quietly("ologit", "y ~ g", data, freq_weights="f", nonproportional=["g"])
    close(fit.predict({"g": ["a", "b"]}), counts / counts.sum(axis=1, keepdims=True), absolute=1e-7)


def test_tests_of_proportional_odds_keep_their_size_when_outcomes_are_sparse():
    rng, tables = np.random.default_rng(0), []
    for _ in range(100):
        g = np.arange(45) % 3
        y = np.digitize(0.3 * g + rng.logistic(size=45), [-0.4, -0.1, 0.2, 0.5])
        fit = statlr.ologit("y ~ C(g)", {"g": g, "y": y})
        tables.append(fit.proportional_odds(test="lr").iloc[0])
    assert (pd.DataFrame(tables).p_value < 0.05).mean() < 0.12


def test_brant_is_never_negative_when_the_binary_fits_cross():
    rng, found = np.random.default_rng(0), []
    while len(found) < 40:
        x = rng.uniform(size=30)
        fit = statlr.ologit(
            "y ~ x", {"x": x, "y": np.digitize(6 * x + rng.logistic(size=30), [1.5, 2.5, 3, 4])}
        )
        try:
            found.append(fit.proportional_odds().statistic.min())
        except statlr.StatlrError as error:
            assert "separated at a cut point" in str(error)
    assert min(found) > 0


def test_firths_limits_are_where_its_test_rejects():
    rng = np.random.default_rng(0)
    for _ in range(5):
        data = pd.DataFrame(rng.pareto(1.2, (35, 2)), columns=["a", "b"])
        data["y"] = rng.logistic(size=35) < data.a - 1.5
        fit = statlr.logit("y ~ a + b", data, penalty="firth")
        for limit in fit.confint().loc["Intercept"]:
            close(fit.test(f"Intercept = {limit}", test="lr").p_value, 0.05, 1e-3)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_refits_and_penalties_cope_with_a_model_that_fits_badly(study, link):
    fit = statlr.logit("y ~ z + g + offset(10 * z)", study, link=link)
    close(fit.anova().statistic["z"], fit.update(". ~ . - z").deviance - fit.deviance, 1e-7)
    spread = statlr.logit("y ~ z + offset(8 * t)", study, link=link)
    close(spread.update(penalty=statlr.Ridge(1e-9)).coef, spread.coef, 1e-5)


def test_the_score_test_takes_no_credit_for_pressing_on_the_edge(crossing):
    data = crossing.assign(z=np.random.default_rng(0).normal(size=len(crossing)))
    fit = held("y ~ x + z", data, nonproportional=["x"])
    close(fit.test(f"z = {fit.coef['z']}", test="score").statistic, 0, absolute=1e-8)
    close(fit.anova(test="score").statistic["z"], fit.anova().statistic["z"], 0.2)
