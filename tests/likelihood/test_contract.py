"""What every likelihood must do."""

from dataclasses import replace

import numpy as np
import pytest

import statlr
from statlr.data.sources import InMemory
from statlr.likelihood.firth import Firth
from statlr.matrix import matrix
from statlr.parallel import add_all
from statlr.solvers.restricted import Restricted, axes_keeping
from tests.support import close, repeated

TERMS = "x + z * g + C(wave)"
MODELS = {
    "binary": lambda data, **more: statlr.logit(f"y ~ {TERMS}", data, offset="t", **more),
    "counts": lambda data, **more: statlr.logit(f"s ~ {TERMS}", data, trials="n", **more),
    "multinomial": lambda data, **more: statlr.mnlogit(
        f"m ~ {TERMS}", data, reference="car", **more
    ),
}
MODELS |= {
    "probit": lambda data, **more: statlr.logit(
        f"s ~ {TERMS}", data, trials="n", link="probit", **more
    ),
    "cloglog": lambda data, **more: statlr.logit(f"y ~ {TERMS}", data, link="cloglog", **more),
    "cauchit": lambda data, **more: statlr.logit(
        f"s ~ {TERMS}", data, trials="n", link="cauchit", **more
    ),
    "ordinal cauchit": lambda data, **more: statlr.ologit(
        "o ~ x + g", data, link="cauchit", **more
    ),
    "ordinal": lambda data, **more: statlr.ologit(f"o ~ {TERMS}", data, offset="t", **more),
    "partly proportional": lambda data, **more: statlr.ologit(
        f"o ~ {TERMS}", data, link="cloglog", nonproportional=["x", "g"], **more
    ),
    "conditional": lambda data, **more: statlr.clogit(
        f"y ~ {TERMS}", data, strata="site", offset="t", **more
    ),
}
CANONICAL = ("binary", "counts", "multinomial")
WRAPPERS = {
    "plain": lambda likelihood, theta: (likelihood, theta),
    "firth": lambda likelihood, theta: (Firth(likelihood), theta),
    "restricted": lambda likelihood, theta: (
        Restricted(likelihood, theta, axes_keeping(np.cos(np.outer([1, 2], range(len(theta)))))),
        np.zeros(len(theta) - 2),
    ),
}


@pytest.fixture(params=["expanded", "coded"])
def rows(request, study, monkeypatch):
    if request.param == "coded":
        monkeypatch.setattr("statlr.formula.design._FEW_ROWS", 0)
        monkeypatch.setattr("statlr.formula.design.MOST_EXPANDED_COLUMNS", 0)
    return study


def near_the_top(fit):
    fitted = fit._analysis.fitted
    plain = fitted.likelihood.maxima.plain
    plain = replace(plain, model=replace(plain.model, expected_information=False))
    return plain, fitted.maximum.theta + 0.03 * np.sin(np.arange(fitted.rank))


def differences(function, theta, step=1e-5):
    return [
        (function(theta + h) - function(theta - h)) / (2 * step) for h in step * np.eye(len(theta))
    ]


@pytest.mark.parametrize(
    ("name", "wrapper"),
    [(name, w) for name in MODELS for w in WRAPPERS if w != "firth" or name in CANONICAL],
)
def test_derivatives_match_finite_differences(rows, name, wrapper):
    likelihood, theta = WRAPPERS[wrapper](*near_the_top(MODELS[name](rows, freq_weights="f")))
    loglik, score, information = likelihood.evaluate(theta, 2)
    close(likelihood.evaluate(theta, 0).loglik, loglik, 1e-13)
    close(
        differences(lambda t: likelihood.evaluate(t, 0).loglik, theta), score, 1e-6, absolute=1e-6
    )
    if likelihood.information_is_hessian:
        curvature = differences(lambda t: -likelihood.evaluate(t, 1).score, theta)
        close(curvature, information, 1e-6, absolute=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_blocks_and_subsets_add_up_to_the_whole(rows, name, monkeypatch):
    likelihood, theta = near_the_top(MODELS[name](rows))
    whole = likelihood.evaluate(theta, 2)
    pieces = np.array_split(np.random.default_rng(0).permutation(likelihood.units()), 4)
    parts = [likelihood.subset(units).evaluate(theta, 2) for units in pieces]
    monkeypatch.setattr(matrix, "_MOST_BLOCK_ROWS", 7)
    filled = likelihood.data.whole("")
    unfilled = filled.with_matrix(replace(filled.matrix, filled=None))
    blocked = replace(likelihood, data=InMemory(unfilled)).evaluate(theta, 2)
    for field, expected in enumerate(whole):
        close(add_all(parts)[field], expected, 1e-10, absolute=1e-10)
        close(blocked[field], expected, 1e-10, absolute=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_weights_equal_repeated_rows(rows, name):
    weighted, expected = MODELS[name](rows, freq_weights="f"), MODELS[name](repeated(rows, "f"))
    somewhere = 0.9 * expected.coef
    close(weighted.loglik_at(somewhere), expected.loglik_at(somewhere), 1e-12)
    close(weighted.score_at(somewhere), expected.score_at(somewhere), 1e-9)
    close(weighted.vcov, expected.vcov, 1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_the_tails_stay_finite(study, name):
    likelihood, theta = near_the_top(MODELS[name](study))
    assert all(np.isfinite(part).all() for part in likelihood.evaluate(60 * theta, 2))
