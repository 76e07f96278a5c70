"""Comparing fits that have random effects, and the numbers that describe one as a whole."""

import numpy as np
import pytest
from scipy.stats import chi2

import statlr
from tests.support import alike_groups, close, from_r, mixed_fit, mixed_table

MIXED, PUPILS = from_r("mixed"), mixed_table("pupils")
PLAIN = {"plain": ("y ~ x + t", "pupils"), "plain without t": ("y ~ x", "without_t")}


def fit_and_loglik(name):
    if name in PLAIN:
        return statlr.logit(PLAIN[name][0], PUPILS), MIXED["plain_loglik"][PLAIN[name][1]]
    return mixed_fit("glmmTMB", name), MIXED["glmmTMB"][name]["loglik"]


@pytest.mark.parametrize(
    ("smaller", "larger", "df", "boundary"),
    [
        ("plain", "intercept", 1, True),
        ("plain without t", "intercept", 2, True),
        ("plain", "crossed", 2, True),
        ("without_t", "intercept", 1, False),
        ("intercept", "uncorrelated", 1, True),
        ("intercept", "slope", 2, True),
        ("uncorrelated", "slope", 1, False),
        ("without_t", "nested", 2, True),
        ("slope", "crossed_slope", 1, True),
    ],
)
def test_only_a_dropped_variance_is_at_a_boundary(smaller, larger, df, boundary):
    (small, low), (large, high) = map(fit_and_loglik, (smaller, larger))
    tails = np.nan_to_num(chi2.sf(2 * (high - low), [df - boundary, df]))
    for fits in ((small, large), (large, small)):
        row = statlr.compare(*fits).iloc[1]
        assert (row.nested, row.df, row.boundary) == (True, df, boundary)
        close([row.statistic, row.p_value], [2 * (high - low), tails.mean()], 1e-4, 0)


@pytest.mark.parametrize(
    "names",
    [
        ("nested", "crossed_slope"),
        ("slope_alone", "nested"),
        ("without_t", "plain"),
        ("crossed", "slope"),
    ],
)
def test_other_groups_or_columns_are_not_nested(names):
    row = statlr.compare(*(fit_and_loglik(name)[0] for name in names)).iloc[1]
    assert not row.nested
    assert np.isnan(row.p_value)


def test_a_correlation_is_no_special_case_of_more_variances():
    larger = statlr.logit("y ~ x + t + (x || a) + (1 | h) + (1 | a:b)", PUPILS)
    assert not statlr.compare(mixed_fit("glmmTMB", "slope"), larger).nested.iloc[1]
    assert statlr.compare(mixed_fit("glmmTMB", "uncorrelated"), larger).nested.iloc[1]


@pytest.mark.parametrize(
    ("smaller", "recoded", "df", "boundary"),
    [
        ("uncorrelated", "(I(2000 + 10 * x) | a)", 1, False),
        ("slope_alone", "(scale(x) | a)", 2, True),
        ("intercept", "(0 + I(1 - x) + x | a)", 2, True),
    ],
)
def test_recoded_effects_are_nested_all_the_same(smaller, recoded, df, boundary):
    small, low = fit_and_loglik(smaller)
    large = statlr.logit(f"y ~ x + t + {recoded}", PUPILS, quadrature=1)
    row = statlr.compare(small, large).iloc[1]
    assert (row.nested, row.df, row.boundary) == (True, df, boundary)
    close(row.statistic, 2 * (MIXED["glmmTMB"]["slope"]["loglik"] - low), 1e-4)


def test_uncorrelated_effects_cannot_be_recoded():
    larger = statlr.logit("y ~ x + t + (I(x + 1) || a)", PUPILS, quadrature=1)
    assert not statlr.compare(mixed_fit("glmmTMB", "slope_alone"), larger).nested.iloc[1]


def test_a_clustered_fit_is_not_told_to_cluster_its_random_effects():
    with pytest.raises(statlr.StatlrError, match="fit the smaller without cluster="):
        statlr.compare(statlr.logit("y ~ x", PUPILS, cluster="a"), mixed_fit("glmmTMB", "slope"))


def test_groups_are_matched_by_their_rows_and_not_their_names():
    rows = PUPILS.assign(school=-PUPILS.a, other=np.roll(PUPILS.a, 7)).sample(
        frac=1, random_state=0
    )
    for name, nested in (("school", True), ("other", False)):
        smaller = statlr.logit(f"y ~ x + t + (1 | {name})", rows, quadrature=1)
        assert statlr.compare(smaller, mixed_fit("glmmTMB", "slope")).nested.iloc[1] == nested


def test_a_variance_that_adds_nothing_has_a_p_value_of_one():
    plain = statlr.logit("y ~ x", alike_groups())
    row = statlr.compare(plain, plain.update(". ~ . + (1 | g)")).iloc[1]
    assert (row.statistic, row.p_value) == (0, 1)


def test_beside_a_crossed_fit_a_default_fit_is_refitted_by_laplace():
    exact = statlr.logit("y ~ x + t + (1 | a)", PUPILS)
    crossed = statlr.logit(MIXED["glmmTMB"]["crossed"]["formula"], PUPILS)
    logliks = [fit_and_loglik(name)[1] for name in ("plain", "intercept", "crossed")]
    table = statlr.compare(fit_and_loglik("plain")[0], exact, crossed)
    close(table.loglik, logliks, 1e-7)
    close(table.statistic.iloc[1:], 2 * np.diff(logliks), 1e-4)
    close(table.p_value.iloc[2], chi2.sf(2 * (logliks[2] - logliks[1]), 1) / 2, 1e-4, 0)
    assert list(table.refitted) == [False, True, False]
    assert table.columns.name == "by Laplace's approximation"
    assert list(statlr.compare(crossed, exact).refitted) == [False, True]
    assert exact.loglik > logliks[1] + 0.01


def test_true_is_not_taken_for_one_node():
    with pytest.raises(statlr.StatlrError, match="a number of nodes, not True or False"):
        statlr.logit("y ~ x + (1 | a)", PUPILS, quadrature=True)


def test_fits_that_were_given_different_nodes_are_not_compared():
    exact, plain = statlr.logit("y ~ x + t + (1 | a)", PUPILS), fit_and_loglik("plain")[0]
    for fits in (
        (exact.update(quadrature=9), plain, mixed_fit("glmmTMB", "crossed")),
        (mixed_fit("glmer", "toenail_5"), mixed_fit("glmer", "toenail_25")),
    ):
        with pytest.raises(statlr.StatlrError, match=r"update\(quadrature=1\)"):
            statlr.compare(*fits)
    assert statlr.compare(plain, exact, exact.update(". ~ . + (1 | a:b)")).nested.iloc[1:].all()


def test_wald_and_score_tests_are_for_fixed_terms_only():
    fit = mixed_fit("glmmTMB", "intercept")
    row = statlr.compare(mixed_fit("glmmTMB", "without_t"), fit, test="wald").iloc[1]
    expected = MIXED["glmmTMB"]["intercept"]
    close(row.statistic, (expected["coef"][2] / expected["se"][2]) ** 2, 1e-4)
    for test in ("wald", "score"):
        with pytest.raises(statlr.StatlrError, match="whose random effects differ"):
            statlr.compare(fit, mixed_fit("glmmTMB", "slope"), test=test)


def test_the_null_model_keeps_the_random_effects_and_the_criteria_count_them():
    fit, loglik = fit_and_loglik("intercept")
    row, null = fit.glance().iloc[0], MIXED["null_loglik"]
    assert (row.df_model, row.df_resid, row.df_null) == (2, 656, 658)
    close([row.null_deviance, row.statistic], [-2 * null, 2 * (loglik - null)], 1e-5)
    close([row.aic, row.bic], -2 * loglik + 4 * np.array([2, np.log(660)]), 1e-7)
    close(row.r2_mcfadden, 1 - loglik / null, 1e-5)


def test_the_path_ends_at_the_estimate_and_coefficients_alone_have_no_likelihood():
    fit = mixed_fit("glmmTMB", "counts")
    close(fit.history.iloc[-1], [fit.loglik, *fit.coef])
    close(fit.derive("2 * Intercept").std_error, [2 * MIXED["glmmTMB"]["counts"]["se"][0]], 1e-5)
    for refused in (fit.loglik_at, fit.score_at):
        with pytest.raises(statlr.StatlrError, match="depends on their variances too"):
            refused(fit.coef)


@pytest.mark.parametrize(("seed", "groups"), [(4, 8), (15, 4), (52, 8)])
def test_a_slopes_variance_may_stand_in_for_its_mean(seed, groups):
    """Without the fixed slope, the likelihood has one top at an SD of zero and a higher one."""
    generator = np.random.default_rng(seed)
    age = generator.normal(50, 10, 400)
    y = generator.logistic(size=400) < (age - 50) / 10
    rows = {"g": np.arange(400) % groups, "age": age, "y": y}
    fit = statlr.logit("y ~ age + (0 + age | g)", rows, quadrature=1)
    without, plain = fit.update(". ~ . - age"), fit.update(". ~ 1")
    assert without.loglik > plain.loglik + 10
    close(fit.anova().statistic, [2 * (fit.loglik - without.loglik)], 1e-5)
