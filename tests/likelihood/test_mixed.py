"""The integrated likelihood, against differences of itself and against dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

import statlr
from statlr.likelihood.mixed import meetings, pieces
from tests.support import grouped_rows

DATA = grouped_rows()
STRUCTURES = [
    "(1 | g)",
    "(x + z | g)",
    "(x || g)",
    "(x | g/c)",
    "(1 | region/g/c)",
    "(1 | g) + (1 | h)",
    "(x | g) + (z | h) + (1 | c)",
]


def at_arbitrary_point(model, formula, **keywords):
    """Return a fit's likelihood, and a point that is not its maximum."""
    with pytest.warns(statlr.StatlrWarning, match="Not converged"):
        fit = getattr(statlr, model)(formula, DATA, method=statlr.Newton(max_iter=1), **keywords)
    fitted = fit._analysis.fitted
    theta = fitted.maximum.theta
    return fitted.mixed.marginal, theta + np.random.default_rng(0).uniform(0, 0.15, len(theta))


def central(function, theta, step=1e-5):
    moves = step * np.eye(len(theta))
    return np.array([function(theta + move) - function(theta - move) for move in moves]) / (
        2 * step
    )


@pytest.mark.parametrize(
    ("model", "formula", "keywords"),
    [
        *(("logit", f"y ~ x + {random}", {"quadrature": 1}) for random in STRUCTURES),
        *(
            (model, f"{outcome} ~ x + (x | g)", {"quadrature": nodes, "link": link})
            for model, outcome in (("logit", "y"), ("ologit", "grade"))
            for link, nodes in (("logit", 2), ("probit", 1), ("cloglog", 3), ("cauchit", 1))
        ),
        ("logit", "y ~ x + (x + z | g)", {"quadrature": 2, "freq_weights": "w", "offset": "z"}),
        # Nested quadrature integrates the score too, so the two agree once the nodes are enough.
        ("logit", "events ~ x + (1 | g/c)", {"quadrature": 15, "trials": "trials"}),
        ("ologit", "grade ~ x + (1 | g/c)", {"quadrature": 15}),
        ("ologit", "grade ~ x + (1 | g) + (1 | h)", {"freq_weights": "w"}),
        ("mnlogit", "choice ~ x + (1 | g)", {"quadrature": 3, "reference": 1}),
        ("mnlogit", "choice ~ x + (x || g) + (1 | h)", {}),
    ],
)
def test_the_score_and_information_are_the_derivatives(model, formula, keywords):
    marginal, theta = at_arbitrary_point(model, formula, **keywords)
    _, score, information = marginal.evaluate(theta, 2)
    assert_allclose(score, central(lambda at: marginal.evaluate(at, 0).loglik, theta), atol=1e-5)
    way = np.cos(np.arange(len(theta)))
    above, below = (marginal.evaluate(theta + step * way, 2).score for step in (1e-4, -1e-4))
    size = np.abs(information.entries).max()
    assert_allclose(information.entries @ way, (below - above) / 2e-4, atol=3e-6 * size)


@pytest.mark.parametrize("random", STRUCTURES)
@pytest.mark.parametrize("dense_share", [0, 9])
def test_laplace_equals_that_of_one_dense_matrix(random, dense_share, monkeypatch):
    monkeypatch.setattr(meetings, "_DENSE_SHARE", dense_share)
    monkeypatch.setattr(meetings, "_SLAB_VALUES", 300)
    fit = statlr.logit(f"y ~ x + {random}", DATA, quadrature=1)
    analysis = fit._analysis
    effects, rows = analysis.fitted.random_effects, analysis.sample.whole().rows
    codes = [rows.groupings[effect.group] for effect in effects.effects]
    indicators = [np.eye(code.max() + 1)[code] for code in codes]
    by_effect = rows.random.T @ analysis.fitted.estimate.root
    design = np.hstack(
        [z * column[:, None] for z, column in zip(indicators, by_effect.T, strict=True)]
    )
    fixed, u = fit.coef["Intercept"] + fit.coef["x"] * DATA.x.to_numpy(), np.zeros(design.shape[1])
    for _ in range(12):
        chance = scipy.special.expit(fixed + design @ u)
        information = design.T * (chance * (1 - chance)) @ design + np.eye(len(u))
        u += np.linalg.solve(information, design.T @ (DATA.y - chance) - u)
    joint = np.log(np.where(DATA.y, chance, 1 - chance)).sum() - u @ u / 2
    assert fit.loglik == pytest.approx(joint - np.linalg.slogdet(information)[1] / 2, abs=1e-8)


@pytest.mark.parametrize("random", ["(x | g)", "(1 | g/c)"])
def test_pieces_and_threads_change_nothing(random, monkeypatch):
    whole = statlr.logit(f"y ~ x + {random}", DATA, quadrature=5)
    monkeypatch.setattr(pieces, "THREADED_ROWS", 0)
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 150)
    fits = []
    for threads in "12":
        monkeypatch.setenv("STATLR_NUM_THREADS", threads)
        fits.append(whole.update())
    assert len(fits[0]._analysis.fitted.mixed.marginal.data.whole()) == 4
    assert fits[0].tidy().equals(fits[1].tidy())
    assert_allclose(fits[0].tidy(), whole.tidy(), rtol=1e-4, atol=1e-6)
    assert_allclose(fits[0].predict(), whole.predict(), atol=1e-6)


def test_the_rough_information_is_near_the_true_one_for_the_coefficients():
    fitted = statlr.ologit("grade ~ x + z + (1 | g) + (1 | h)", DATA)._analysis.fitted
    rough = replace(fitted.mixed.marginal, is_rough=True).evaluate(fitted.maximum.theta, 2)
    exact = fitted.maximum.information.entries.diagonal()
    assert_allclose(rough.information.entries.diagonal()[:-2], exact[:-2], rtol=0.1)
