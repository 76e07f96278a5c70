"""Under random effects, each diagnostic is valid or refuses."""

import numpy as np
import pandas as pd
import pytest
import scipy

import statlr
from statlr.diagnostics.binned_residuals import binned_residuals
from tests.support import close, from_r, mixed_table

pytestmark = pytest.mark.xdist_group("grouped diagnostics")
REFERENCE = from_r("mixed_predictions")


@pytest.fixture(scope="module")
def herds():
    formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
    return statlr.logit(formula, mixed_table("cbpp"), quadrature=1)


@pytest.fixture(scope="module")
def pairs():
    """Rows from a true model, whose groups are small and differ widely."""
    generator, group = np.random.default_rng(1), np.arange(1500) // 2
    x = generator.normal(size=1500)
    eta = x + generator.normal(0, 2, 750)[group]
    chance = scipy.special.expit(eta)
    binary, counts = generator.binomial(1, chance), generator.binomial(8, chance)
    return pd.DataFrame({"g": group, "x": x, "y": binary, "k": counts, "n": 8})


@pytest.mark.parametrize("kind", ["response", "pearson", "deviance"])
def test_residuals_given_the_modes_agree_with_lme4(herds, kind):
    close(herds.residuals(kind), REFERENCE["residuals"][kind], 1e-4, 1e-4)


def test_augment_holds_the_fitted_groups_predictions(herds):
    table = herds.augment()
    close(table["fitted"], herds.predict())
    close(table["residual"], herds.residuals())
    assert "herd" in table


def test_quantile_residuals_are_normal_only_under_the_true_model(pairs):
    fit = statlr.logit("k ~ x + (1 | g)", pairs, trials="n")
    residuals = fit.residuals("quantile")
    assert scipy.stats.kstest(residuals[::2], "norm").pvalue > 0.05
    plain = statlr.logit("k ~ x", pairs, trials="n").residuals("quantile")
    assert scipy.stats.kstest(plain[::2], "norm").pvalue < 1e-6


def test_quantile_residuals_are_seeded_and_near_their_exact_range():
    wine = mixed_table("wine").assign(w=2)
    fit = statlr.ologit("rating ~ temp + (1 | judge)", wine, freq_weights="w")
    residuals = fit.residuals("quantile", seed=3)
    assert residuals.equals(fit.residuals("quantile", seed=3))
    assert not residuals.equals(fit.residuals("quantile", seed=4))
    edges = np.pad(fit.predict(random="average").to_numpy().cumsum(axis=1), ((0, 0), (1, 0)))
    lower, upper = edges[wine.index, wine.rating - 1], edges[wine.index, wine.rating]
    assert pd.Series(scipy.special.ndtr(residuals)).between(lower - 0.1, upper + 0.1).all()


def test_binned_residuals_of_a_true_model_stay_in_their_band(pairs):
    bins = binned_residuals(statlr.logit("y ~ x + (1 | g)", pairs)._analysis, 1, 20)
    assert (bins["residual"].abs() > bins["band"]).sum() <= 2


def test_vif_agrees_with_car():
    fit = statlr.logit(
        "outcome ~ treatment * month + (1 | ID)", mixed_table("toenail"), quadrature=5
    )
    close(fit.vif()["gvif"], REFERENCE["vif"], 1e-3)


def test_the_link_and_linearity_tests_keep_the_random_terms():
    rows = mixed_table("pupils")
    fit = statlr.logit("y ~ x + (1 + t | a)", rows, quadrature=1)
    table = fit.goodness_of_fit()
    assert set(table.attrs["omitted"]) == {"dispersion", "hosmer_lemeshow", "le_cessie"}
    for name, term in {"link": "I(x**2)", "linearity: x": "ns(x, df=3)"}.items():
        larger = statlr.logit(
            f"y ~ {term} + {'x + ' * (name == 'link')}(1 + t | a)", rows, quadrature=1
        )
        close(table.loc[name, "statistic"], 2 * (larger.loglik - fit.loglik), 1e-4, 1e-6)


def test_what_needs_independent_rows_refuses(herds):
    wine = statlr.ologit("rating ~ temp + (1 | judge)", mixed_table("wine"))
    refused = [herds.influence, wine.proportional_odds, lambda: wine.residuals("standardized")]
    refused += [
        lambda kind=kind: herds.residuals(kind) for kind in ("standardized", "standardized_pearson")
    ]
    refused += [
        lambda test=test: herds.goodness_of_fit(test)
        for test in ("dispersion", "hosmer_lemeshow", "le_cessie")
    ]
    for method in refused:
        with pytest.raises(statlr.StatlrError, match="not available.*random effects"):
            method()
