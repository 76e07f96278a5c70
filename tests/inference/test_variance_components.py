"""Variance components, their tests at the boundary, intraclass correlations and groups' effects."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, norm

import statlr
from statlr.data.sources import InMemory
from statlr.inference.distributions import JointTest
from statlr.inference.group_structure import lies_within
from tests.support import alike_groups, close, from_r, mixed_fit, mixed_table, separated

MIXED = from_r("mixed")
TMB, PUPILS, LOGISTIC = MIXED["glmmTMB"], mixed_table("pupils"), np.pi**2 / 3
LIMITS, ICC, MOR = (
    ["conf_low", "conf_high"],
    ["icc", "conf_low", "conf_high"],
    ["median_odds_ratio", "mor_low", "mor_high"],
)


def test_a_lone_variance_has_half_the_usual_p_value():
    row = mixed_fit("grid", "counts").variance_components().iloc[0]
    statistic = 2 * (MIXED["grid"]["counts"]["loglik"] - MIXED["plain_loglik"]["cbpp"])
    close([row.statistic, row.p_value], [statistic, chi2.sf(statistic, 1) / 2], 1e-3)


def test_a_correlated_effect_takes_its_covariance_with_it():
    table = mixed_fit("glmmTMB", "slope").variance_components()
    assert table[["group", "term", "kind"]].to_numpy().tolist() == [
        ["a", "Intercept", "sd"],
        ["a", "x", "sd"],
        ["a", "Intercept, x", "correlation"],
    ]
    falls = 2 * (
        TMB["slope"]["loglik"] - np.array([TMB[n]["loglik"] for n in ("slope_alone", "intercept")])
    )
    close(table.statistic, [*falls, np.nan], 1e-5)
    close(table.p_value[:2], (chi2.sf(falls, 1) + chi2.sf(falls, 2)) / 2, 1e-4, 0)


@given(st.floats(1e-6, 200), st.integers(1, 12), st.data())
def test_the_mixture_is_at_least_that_of_any_number_of_independent_variances(statistic, df, data):
    dropped = data.draw(st.integers(1, df))
    weights = np.polynomial.polynomial.polypow([0.5, 0.5], dropped)
    tails = np.nan_to_num(chi2.sf(statistic, np.arange(df - dropped, df + 1)))
    p_value = JointTest.at_boundary(statistic, df).p_value
    assert weights @ tails * (1 - 1e-9) <= p_value <= chi2.sf(statistic, df)


def test_a_variance_of_zero_is_named_and_has_an_interval_from_zero():
    fit = statlr.logit("y ~ x + (1 | g)", alike_groups())
    row = fit.variance_components().iloc[0]
    assert [row.estimate, row.conf_low, row.statistic, row.p_value] == [0, 0, 0, 1]
    z, rows = np.linspace(-8, 8, 161), alike_groups().query("g == 0")
    # By symmetry the intercept stays at zero, so only the slope is left to maximise over.
    eta = np.linspace(0, 2, 2001)[:, None, None] * rows.x.to_numpy()[:, None] + row.conf_high * z
    chances = np.exp(-np.logaddexp(0, (1 - 2 * rows.y.to_numpy()[:, None]) * eta).sum(axis=1))
    close(2 * (fit.loglik - 12 * np.log(chances @ norm.pdf(z) / 10).max()), chi2.isf(0.05, 1), 1e-3)
    close(fit.variance_components(method="wald")[LIMITS], [[0, np.nan]])
    close(fit.icc()[ICC], [[0, 0, row.conf_high**2 / (row.conf_high**2 + LOGISTIC)]])
    assert any("SD is estimated as zero for Intercept by g" in note for note in fit.notes)


def test_a_perfect_correlation_is_named():
    rows = alike_groups()
    # Only the rows at x = 1 differ between groups, so the slope must move with the intercept.
    rows.loc[rows.x == 1, "y"] = ((rows.g % 3 > 0) | (rows.index % 4 == 0)).astype(int)
    fit = statlr.logit("y ~ x + (1 + x | g)", rows, quadrature=1)
    close(fit.variance_components(method="wald").iloc[2][["estimate", *LIMITS]], [1, np.nan, 1])
    assert any("perfect for Intercept and x by g (+1)" in note for note in fit.notes)


def test_a_slope_far_from_zero_is_not_taken_for_a_perfect_correlation():
    fit = statlr.logit("y ~ x + t + (1 + x | a)", PUPILS.assign(x=PUPILS.x + 1e5), quadrature=1)
    assert not fit.notes
    close(fit.icc()[LIMITS].iloc[0], TMB["slope"]["icc_limits"], 2e-4)


def test_a_multinomial_fit_has_components_for_each_outcome():
    fit = mixed_fit("grid", "multinomial")
    assert fit.variance_components(method="wald").outcome.tolist() == ["b", "c", "b, c"]
    variances, table = np.square(MIXED["grid"]["multinomial"]["sd"]), fit.icc(method="wald")
    assert table.outcome.tolist() == ["b", "c"]
    close(table.icc, variances / (variances + LOGISTIC), 2e-3)
    assert fit.random_effects().outcome.tolist() == ["b"] * 35 + ["c"] * 35


def test_the_bootstrap_gives_percentiles_of_one_set_of_refits():
    fit, method = mixed_fit("glmmTMB", "counts"), statlr.Bootstrap(30)
    table = fit.variance_components(method=method, level=0.8)
    low, high = limits = table[LIMITS].to_numpy()[0]
    assert table.attrs["method"] == "bootstrap"
    assert 0 <= low < table.estimate[0] < high < TMB["counts"]["sd_limits"][0][1]
    close(fit.icc(method=method, level=0.8)[LIMITS], [limits**2 / (limits**2 + LOGISTIC)])


def test_one_variance_gives_the_icc_and_the_median_odds_ratio_their_profile_limits():
    table, case = mixed_fit("glmmTMB", "counts").icc(), TMB["counts"]
    sds = np.r_[case["sd"], case["sd_limits"][0]]
    close(table[ICC], [sds**2 / (sds**2 + LOGISTIC)], 1e-4)
    # The median of the gap between two groups' effects.
    close(table[MOR], [np.exp(norm(0, np.sqrt(2) * sds).ppf(0.75))], 1e-4)


@pytest.mark.parametrize(("link", "residual"), [("probit", 1), ("cloglog", np.pi**2 / 6)])
def test_each_link_has_its_own_residual_variance(link, residual):
    table, case = mixed_fit("glmmTMB", link).icc(method="wald"), TMB[link]
    variances = (case["sd"] * np.exp(norm.ppf([0.5, 0.025, 0.975]) * case["log_sd_se"])) ** 2
    close(table[ICC], [variances / (variances + residual)], 1e-4)
    assert table[MOR].isna().all(axis=None)


def test_a_link_of_infinite_variance_has_no_icc():
    with pytest.raises(statlr.StatlrError, match="no meaning under the cauchit link"):
        mixed_fit("glmmTMB", "counts").update(link="cauchit").icc()


def test_nested_levels_accumulate_however_they_are_written_and_crossed_ones_do_not():
    for name, shared in (("three_levels", np.cumsum), ("crossed", np.asarray)):
        variances = np.square(TMB[name]["sd"])
        close(
            mixed_fit("glmmTMB", name).icc(method="wald").icc,
            shared(variances) / (variances.sum() + LOGISTIC),
            1e-4,
        )
    rows = PUPILS.assign(room=10 * PUPILS.a + PUPILS.b)
    table = statlr.logit("y ~ x + t + (1 | room) + (1 | a)", rows, quadrature=1).icc()
    expected = mixed_fit("glmmTMB", "nested").icc().set_axis(["a", "room"])
    close(table.set_index("group").loc[["a", "room"]], expected[ICC + MOR], 1e-4)


@pytest.mark.parametrize("name", ["slope", "nested", "crossed"])
def test_an_icc_of_several_variances_has_profile_limits(name):
    close(mixed_fit("glmmTMB", name).icc()[LIMITS].iloc[-1], TMB[name]["icc_limits"], 2e-4)


def test_a_stored_model_gives_the_same_icc_and_at_another_level_walds(tmp_path):
    fit = mixed_fit("glmmTMB", "nested")
    stored = statlr.load(fit.save(tmp_path / "model.json"))
    pd.testing.assert_frame_equal(stored.icc(), fit.icc())
    pd.testing.assert_frame_equal(stored.icc(level=0.9), fit.icc(level=0.9, method="wald"))
    for refused in (stored.random_effects, stored.plot.random_effects):
        with pytest.raises(statlr.StatlrError, match="random_effects=True"):
            refused()


def test_a_separated_fit_has_the_components_of_the_rows_that_are_left():
    rows = PUPILS.assign(flag=PUPILS.y * (PUPILS.h == 1))
    fit = separated(statlr.logit, "y ~ x + flag + (1 + x | a)", rows, quadrature=1)
    left = statlr.logit("y ~ x + (1 + x | a)", rows[rows.flag == 0], quadrature=1)
    close(fit.variance_components().iloc[:, 3:], left.variance_components().iloc[:, 3:], 1e-3)


def test_bootstrap_errors_leave_the_likelihood_out():
    fit = mixed_fit("glmmTMB", "counts").update(vcov=statlr.Bootstrap(5))
    assert fit.variance_components().attrs["method"] == fit.icc().attrs["method"] == "wald"
    assert fit.variance_components(method="bootstrap").p_value.isna().all()


def test_slopes_enter_the_icc_by_their_mean_variance():
    (one, other), rho, x = TMB["slope"]["sd"], TMB["slope"]["correlation"], PUPILS.x
    mean = (one**2 + 2 * rho * one * other * x + (other * x) ** 2).mean()
    table = mixed_fit("glmmTMB", "slope").icc()
    close(table.icc, [mean / (mean + LOGISTIC)], 1e-4)
    assert table[MOR].isna().all(axis=None)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=8))
def test_nesting_is_that_each_inner_group_has_one_outer(pairs):
    is_nested = len(set(pairs)) == len(dict(pairs))
    assert lies_within(InMemory(tuple(np.array(pairs).T))) == is_nested


def test_each_effect_stands_beside_its_own_label():
    rows = PUPILS.assign(a=PUPILS.a.map(lambda number: f"s{100 - number}"))
    table = statlr.logit("y ~ x + t + (1 | a/b)", rows, quadrature=1).random_effects(level=0.5)
    found = dict(zip(table.level, table.estimate, strict=True))
    close(
        [found["s99"], found["s99", 2]],
        [TMB["nested"]["modes"][0][0], TMB["nested"]["modes"][1][1]],
        1e-4,
    )
    close(table.conf_high - table.estimate, norm.ppf(0.75) * table.std_error)
