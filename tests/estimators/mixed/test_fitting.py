"""Hard cases for a fit with random effects, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statlr
from statlr.likelihood.mixed import pieces
from tests.support import alike_groups, grouped_rows

DATA = grouped_rows()


def effects_of(fit):
    return fit._analysis.fitted.random_effects


def sds(fit):
    return np.sqrt(effects_of(fit).covariance.diagonal())


def test_small_groups_get_as_many_nodes_as_they_need():
    formula, toenail = "outcome ~ treatment * month + (1 | ID)", statlr.datasets.load("toenail")
    fit, most = (statlr.logit(formula, toenail, quadrature=nodes) for nodes in (None, 301))
    assert_allclose(
        [fit.loglik, *sds(fit), fit.coef["month"]], [-625.3975, 4.0066, -0.391], atol=5e-5
    )
    assert_allclose([fit.coef, fit.se], [most.coef, most.se], rtol=1e-5)
    assert sds(fit.update(quadrature=1)) == pytest.approx(4.57, abs=0.005)


def test_many_small_inner_groups_move_the_outer_nodes_off_the_joint_mode():
    rng = np.random.default_rng(1)
    inner = np.arange(1000).repeat(2)
    eta = -3 + 2.5 * rng.normal(size=1000)[inner] + rng.normal(size=4)[inner % 4]
    data = pd.DataFrame({"a": inner % 4, "b": inner, "y": eta + rng.logistic(size=2000) > 0})
    fit = statlr.logit("y ~ (1 | a/b)", data)
    (outer_sd, inner_sd), grid = sds(fit), np.linspace(-7, 7, 561)
    log_weights = scipy.stats.norm.logpdf(grid) + np.log(grid[1] - grid[0])
    chance = scipy.special.expit(fit.coef.iloc[0] + outer_sd * grid[:, None] + inner_sd * grid)
    pairs = [np.log(chance**k * (1 - chance) ** (2 - k) @ np.exp(log_weights)) for k in range(3)]
    counts = data.groupby(["a", "b"]).y.sum().groupby("a").value_counts().unstack().to_numpy()
    exact = scipy.special.logsumexp(counts @ pairs + log_weights, axis=1).sum()
    assert fit.loglik == pytest.approx(exact, abs=1e-3)


@settings(max_examples=12)
@given(
    st.sampled_from(["(1 | g)", "(x | g)", "(1 | g/c)", "(x | g) + (1 | h)"]),
    st.integers(0, 99),
    st.floats(-4, 4),
    st.floats(-1e4, 1e4),
)
def test_units_origin_order_and_labels_change_nothing(random, seed, log_unit, origin):
    data, formula = grouped_rows(seed, 12, 150), f"y ~ x + z + {random}"
    other = data.assign(x=(data.x + origin) * 10**log_unit, g=[f"n{-g}" for g in data.g])
    fit, moved = (statlr.logit(formula, rows, quadrature=1) for rows in (data, other[::-1]))
    assert moved.loglik == pytest.approx(fit.loglik, abs=1e-7)
    assert_allclose(moved.tidy().statistic[1:], fit.tidy().statistic[1:], atol=2e-5)


@pytest.mark.parametrize(
    ("model", "formula"),
    [("logit", "y ~ x + (x | g)"), ("ologit", "grade ~ x + (1 | g) + (1 | h)")],
)
def test_frequency_weights_are_repeated_rows(model, formula):
    weighted = getattr(statlr, model)(formula, DATA, freq_weights="w")
    repeated = getattr(statlr, model)(formula, DATA.loc[DATA.index.repeat(DATA.w)])
    assert_allclose([weighted.loglik, weighted.bic], [repeated.loglik, repeated.bic], atol=1e-3)
    assert_allclose([weighted.coef, weighted.se], [repeated.coef, repeated.se], rtol=1e-4)


@pytest.mark.parametrize("nodes", [1, None])
def test_without_variation_the_fit_is_the_plain_one(nodes):
    plain = statlr.logit("y ~ x", alike_groups())
    fit = plain.update(". ~ . + (x | g)", quadrature=nodes)
    assert fit.converged and not sds(fit).any()
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-10)
    assert_allclose(fit.tidy(), plain.tidy(), atol=1e-6)
    low, high = effects_of(fit).sd_limits(0, 1.96)
    assert low == 0 and 0.1 < high < 1


def test_a_slope_that_varies_beside_an_intercept_that_does_not():
    fit, alone = (statlr.logit(f"y ~ ({left} | g)", alike_groups()) for left in ("x", "0 + x"))
    assert fit.loglik == pytest.approx(alone.loglik, abs=1e-4)
    assert_allclose([*sds(fit), *fit.coef], [0, *sds(alone), *alone.coef], atol=1e-4)
    # The covariance is one more parameter, which can only add to the error.
    assert 1 - 1e-4 < fit.se.iloc[0] / alone.se.iloc[0] < 1.05


def test_a_correlation_of_one_is_reached_exactly():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(10).repeat(3), "x": [-1, 0, 1] * 10, "n": 1000})
    eta = rng.normal(size=10)[data.g] * (1 + data.x / 2)
    data["y"] = np.round(1000 * scipy.special.expit(eta))
    fit = statlr.logit("y ~ x + (x | g)", data, trials="n")
    assert effects_of(fit).covariance[0, 1] / sds(fit).prod() == pytest.approx(1, abs=1e-12)
    assert fit.se.notna().all()


def test_huge_groups_are_summed_in_logs():
    data = pd.DataFrame({"g": range(8), "n": 10**7, "eta": np.linspace(-3, 2, 8)})
    data["y"] = np.round(data.n * scipy.special.expit(data.eta))
    fit, sd = statlr.logit("y ~ (1 | g)", data, trials="n"), data.eta.std(ddof=0)
    assert_allclose([*fit.coef, *sds(fit), *fit.se], [-0.5, sd, sd / np.sqrt(8)], rtol=1e-5)


def test_an_aliased_column_is_left_out():
    with_alias = statlr.logit("y ~ x + I(2 * x) + z + (1 | g)", DATA)
    without = statlr.logit("y ~ x + z + (1 | g)", DATA)
    assert np.isnan(with_alias.coef.iloc[2]) and with_alias.aic == pytest.approx(without.aic)
    assert_allclose(with_alias.tidy().dropna(), without.tidy(), rtol=1e-5)


def test_a_separating_level_leaves_the_fit_of_the_other_rows():
    data = DATA.assign(rare=(DATA.index < 25) & (DATA.y == 1))
    with pytest.warns(statlr.StatlrWarning, match="Separation.*rare"):
        fit = statlr.logit("y ~ x + rare + (1 | g)", data)
    rest = statlr.logit("y ~ x + (1 | g)", data[~data.rare])
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-6)
    table = fit.tidy()
    assert_allclose(table.loc[rest.coef.index], rest.tidy(method="profile"), atol=1e-3)
    rare = table.drop(rest.coef.index).iloc[0]
    assert rare.estimate == rare.conf_high == np.inf
    held = rest.update(". ~ . + offset(known)", data=data.assign(known=data.rare * rare.conf_low))
    assert 2 * (fit.loglik - held.loglik) == pytest.approx(1.96**2, abs=0.002)


def test_a_held_fit_leaves_the_boundary_when_the_hypothesis_needs_it():
    data = pd.DataFrame({"g": range(12), "arm": [0, 1] * 6, "y": [10, 30] * 6, "n": 40})
    fit = statlr.logit("y ~ arm + (1 | g)", data, trials="n")
    without = fit.update(". ~ . - arm")
    assert sds(fit) == 0 and sds(without) > 1
    assert fit.anova().statistic.iloc[0] == pytest.approx(
        2 * (fit.loglik - without.loglik), abs=1e-4
    )


def test_a_group_that_is_drawn_twice_counts_as_two():
    fit = statlr.logit("y ~ x + (1 | g/c)", DATA, quadrature=1)
    refit = fit._analysis.fitted.refits.reweighted(np.full(len(DATA), 2)).fit()
    assert refit.loglik == pytest.approx(2 * fit.loglik)
    assert_allclose(refit.parameters.values, fit.coef, atol=1e-6)


def test_a_fit_that_is_cut_short_is_not_called_converged():
    with pytest.warns(statlr.StatlrWarning, match="Not converged"):
        fit = statlr.logit("y ~ x + (1 | g)", DATA, method=statlr.Newton(max_iter=2))
    assert not fit.converged


@pytest.mark.parametrize(
    ("formula", "keywords", "cause"),
    [
        ("y ~ x + (1 | row)", {}, "never varies within a group of 'row'"),
        ("y ~ x + (1 | g) + (1 | same)", {}, "cannot be told apart"),
        ("y ~ x + (arm | g)", {}, "cannot be told apart"),
        ("y ~ x + (x + I(2 * x) | g)", {}, "cannot vary over 'g'"),
        ("sure ~ x + (1 | g)", {}, "too large to estimate"),
        ("y ~ x + (1 | g) + (1 | h)", {"quadrature": 5}, "quadrature=5 is not available"),
        ("y ~ x + (x + z | g)", {"quadrature": 40}, "at most 31"),
        ("y ~ x + (1 | g)", {"quadrature": 2.5}, "quadrature"),
        ("y ~ x", {"quadrature": 5}, "is for a formula with random effects"),
        ("y ~ x + (1 | g)", {"penalty": "firth"}, "penalty= is not available"),
        ("y ~ x + (1 | g)", {"prob_weights": "w"}, "prob_weights= is not available"),
        ("y ~ x + (1 | g)", {"cluster": "region"}, "cluster= is not available"),
        ("y ~ x + (1 | g)", {"vcov": "HC3"}, "'HC3' is not available"),
        ("y ~ x + (1 | g)", {"fractional": True}, "fractional=True is not available"),
        ("y ~ x + (1 | g)", {"method": "sgd"}, "other than Newton's"),
    ],
)
def test_refusals_name_their_cause(formula, keywords, cause):
    data = DATA.assign(row=DATA.index, same=-DATA.g, arm=DATA.g % 2, sure=DATA.x > DATA.g / 12 - 1)
    with pytest.raises(statlr.StatlrError, match=cause):
        statlr.logit(formula, data, **keywords)


def test_other_models_refuse_what_they_cannot_honour():
    with pytest.raises(statlr.StatlrError, match="not available in clogit"):
        statlr.clogit("y ~ x + (1 | region)", DATA, strata="g")
    with pytest.raises(statlr.StatlrError, match="nonproportional= is not available"):
        statlr.ologit("grade ~ x + (1 | g)", DATA, nonproportional=["x"])


def test_the_limit_binds_crossed_groupings_and_not_nested_ones(monkeypatch):
    monkeypatch.setattr(pieces, "MOST_CROSSED_EFFECTS", 7)
    with pytest.raises(statlr.DataError, match="other than 'g' have 8 effects"):
        statlr.logit("y ~ x + (1 | g) + (1 | h)", DATA)
    assert statlr.logit("y ~ x + (1 | region/g/c)", DATA).converged


def test_a_model_with_no_coefficients_still_tests_its_variance():
    fit = statlr.logit("y ~ 0 + (1 | g)", DATA)
    statistic = fit.variance_components().statistic.iloc[0]
    assert statistic == pytest.approx(2 * (fit.loglik + len(DATA) * np.log(2)))


@pytest.mark.parametrize(("seed", "random"), [(29, "0 + age |"), (5, "0 + age |"), (2, "age ||")])
def test_a_wide_random_slope_is_found_beyond_a_maximum_near_zero(seed, random):
    rng = np.random.default_rng(seed)
    age = rng.normal(50, 10, 400)
    data = {"g": np.arange(400) % 15, "age": age, "y": rng.logistic(size=400) < (age - 50) / 10}
    full = statlr.logit(f"y ~ age + ({random} g)", data, quadrature=1)
    fit = full.update(". ~ . - age")
    assert sds(fit)[-1] > 0.05 and fit.loglik > statlr.logit("y ~ 1", data).loglik + 0.5
    assert full.anova().statistic.iloc[0] == pytest.approx(2 * (full.loglik - fit.loglik), abs=1e-4)


def test_few_groups_are_noted():
    assert "only 8 groups of h" in " ".join(statlr.logit("y ~ x + (1 | h)", DATA).notes)
    assert not statlr.logit("y ~ x + (1 | g)", DATA).notes
