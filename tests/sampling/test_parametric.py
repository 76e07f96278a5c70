"""Simulating from a fit with random effects, and the bootstrap that rests on it."""

import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.analysis.variance import Gradients
from statlr.sampling.bootstrap import replicates
from tests.support import close, mixed_table


def draws(fit, count):
    analysis, generator = fit._analysis, np.random.default_rng(0)
    rows = analysis.sample.whole().rows
    return [analysis.fitted.random_effects.simulated(rows, generator) for _ in range(count)]


@pytest.mark.parametrize("trials", [None, "n"])
def test_the_repeats_of_a_row_share_an_effect_but_not_an_outcome(trials):
    cells = pd.DataFrame({"g": np.arange(40).repeat(2), "y": [0, 1] * 40, "n": 1})
    events = np.random.default_rng(0).binomial(50, np.linspace(0.3, 0.7, 40))
    cells["w"] = np.column_stack([50 - events, events]).ravel()
    fit = statlr.logit("y ~ 1 + (1 | g)", cells, freq_weights="w", trials=trials)
    drawn = draws(fit, 100)
    totals = [np.bincount(rows.groupings["g"], rows.y * rows.weights) for rows in drawn]
    assert all((np.bincount(rows.groupings["g"], rows.weights) == 50).all() for rows in drawn)
    z, mass = np.polynomial.hermite_e.hermegauss(30)
    sd = np.sqrt(fit._analysis.fitted.random_effects.covariance[0, 0])
    chance, mass = 1 / (1 + np.exp(-fit.coef.iloc[0] - sd * z)), mass / mass.sum()
    mean = chance @ mass
    close(np.mean(totals), 50 * mean, 0.02)
    close(np.var(totals), 50 * mean * (1 - mean) + 50 * 49 * (chance - mean) ** 2 @ mass, 0.07)


def test_simulated_outcomes_have_the_averaged_probabilities():
    fit = statlr.mnlogit("m ~ x + (1 | g)", mixed_table("visits"), quadrature=1)
    shares = np.eye(3)[[rows.y for rows in draws(fit, 400)]].mean(axis=0)
    wanted = fit.predict(random="average").to_numpy()
    assert ((shares - wanted) ** 2 / (wanted * (1 - wanted) / 400)).mean() < 1.4


def test_the_bootstrap_covariance_covers_the_variance_parameters():
    bootstrap, rows = statlr.Bootstrap(25, seed=2), mixed_table("visits")
    fit = statlr.logit("y ~ x + (1 + x | g)", rows, quadrature=1, vcov=bootstrap)
    analysis = fit._analysis
    coefficients, covariances = replicates(analysis.fitted, analysis.sample, bootstrap)
    of_effects = analysis.fitted.random_effects.covariance_gradients.reshape(4, -1)
    jacobian = Gradients(np.vstack([analysis.fitted.parameters.gradients, of_effects]))
    wanted = np.cov(np.hstack([coefficients, covariances.reshape(-1, 4)]).T)
    close(analysis.variance.covariance(jacobian), wanted)
    assert "parametric bootstrap" in str(fit.summary())
    model_based = statlr.logit("y ~ x + (1 + x | g)", rows, quadrature=1)
    close(fit.margins("x")["std_error"], model_based.margins("x")["std_error"], 0.4)


def test_the_bootstrap_is_seeded_whatever_the_threads(monkeypatch):
    monkeypatch.setattr("statlr.model_frame.sample._THREADED_REFIT_ROWS", 0)
    limits = []
    for threads, seed in (("1", 0), ("3", 0), ("3", 1)):
        monkeypatch.setenv("STATLR_NUM_THREADS", threads)
        fit = statlr.logit("incidence ~ period + (1 | herd)", mixed_table("cbpp"), trials="size")
        limits.append(fit.confint(method=statlr.Bootstrap(6, seed)))
    assert limits[0].equals(limits[1])
    assert not limits[0].equals(limits[2])


def test_at_a_singular_covariance_errors_are_the_spread_of_the_refits():
    rows, bootstrap = mixed_table("pupils"), statlr.Bootstrap(40)
    fit = statlr.logit("y ~ C(c) + x + (c | a)", rows, quadrature=1, vcov=bootstrap)
    analysis = fit._analysis
    assert np.linalg.det(analysis.fitted.random_effects.covariance) < 1e-15
    coefficients, covariances = replicates(analysis.fitted, analysis.sample, bootstrap)
    used, columns = analysis.sample.whole().rows, np.array([np.ones(len(rows)), rows.c])
    sds = np.sqrt(np.einsum("jn,rjk,kn->rn", columns, covariances, columns).clip(0))
    z, mass = np.polynomial.hermite_e.hermegauss(15)
    eta = (coefficients @ used.matrix.to_columns())[..., None] + sds[..., None] * z
    margins = (1 / (1 + np.exp(-eta)) @ mass / mass.sum()).mean(axis=1)
    close(fit.margins()["std_error"], margins.std(ddof=1), 0.05)
