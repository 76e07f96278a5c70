"""Probabilities averaged over normal noise, against brute-force integration."""

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

from statlr.errors import StatlrError
from statlr.estimators.mixed.averaging import average
from statlr.families.binomial import binomial
from statlr.families.cumulative import cumulative
from statlr.families.links import LINKS
from statlr.families.multinomial import Multinomial

SDS = [0, 1e-3, 0.049, 0.051, 0.2, 0.6, 1, 2.3, 4, 8, 15]


def on_a_fine_grid(function, eta, sd):
    z = np.linspace(-11, 11, 3001)
    weights = np.exp(-(z**2) / 2)
    return function(eta[..., None] + sd[..., None] * z) @ weights / weights.sum()


@pytest.mark.parametrize("name", LINKS)
def test_binary_averages_and_their_derivatives_are_exact(name):
    link = LINKS[name]
    eta, sd = (a.ravel() for a in np.meshgrid([-60, -9, -2.2, -0.3, 0, 0.7, 3, 14], SDS))
    found = average(binomial(name), eta[None], sd[None, None] ** 2)
    wanted = [link.cdf, link.pdf, lambda t: link.pdf(t) * link.pdf_slope(t) / 2]
    for values, function in zip(found, wanted, strict=True):
        assert values[1].ravel() == pytest.approx(on_a_fine_grid(function, eta, sd), abs=1e-9)
    assert found.probabilities.sum(axis=0) == pytest.approx(1, abs=1e-14)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(-4, 7))
def test_the_probit_keeps_its_closed_form_in_both_tails_at_any_sd(scaled, log_sd):
    variance = np.full((1, 1, 1), 100.0**log_sd)
    eta = scaled * np.sqrt(1 + variance[0])
    found = average(binomial("probit"), eta, variance).probabilities
    wanted = scipy.special.ndtr(np.vstack([-eta, eta]) / np.sqrt(1 + variance[0]))
    assert found == pytest.approx(wanted, rel=1e-7, abs=0)


@pytest.mark.parametrize("name", LINKS)
def test_ordinal_averages_are_exact_and_keep_what_separation_rules_out(name):
    family, sd = cumulative(4, name), np.array(SDS)
    eta = np.array([[-LINKS[name].far], [-0.4], [1.5]]).repeat(len(sd), axis=1)
    below = on_a_fine_grid(LINKS[name].cdf, eta, sd)
    found = average(family, eta, sd[None, None] ** 2).probabilities
    assert found == pytest.approx(np.diff(below, axis=0, prepend=0, append=1), abs=1e-9)
    assert not found[0].any()


def with_independent_utilities(utilities, sd):
    """With independent noise in every utility, the average is a one-dimensional integral."""
    level = np.linspace(-25 - 9 * sd, 35 + 9 * sd, 801)
    gaps, sds = level - utilities[:, None], np.array(sd)
    below, density = (
        on_a_fine_grid(f, gaps, sds) for f in (LINKS["loglog"].cdf, LINKS["loglog"].pdf)
    )
    others = [np.delete(below, k, axis=0).prod(axis=0) for k in range(len(below))]
    return (density * others).sum(axis=1) * (level[1] - level[0])


@pytest.mark.parametrize(
    ("outcomes", "sd", "error"),
    [(3, 0.1, 1e-8), (3, 1, 1e-8), (3, 7, 1e-8), (4, 1.5, 1e-8), (5, 0.7, 1e-8), (7, 2, 5e-4)],
)
def test_multinomial_averages_have_their_stated_accuracy(outcomes, sd, error):
    family = Multinomial(outcomes, reference=1)
    eta = np.linspace(-1, 2, outcomes - 1)[:, None]
    covariance = sd**2 * (1 + np.eye(outcomes - 1))[..., None]
    wanted = with_independent_utilities(family.with_reference(eta)[:, 0], sd)
    assert average(family, eta, covariance).probabilities[:, 0] == pytest.approx(wanted, abs=error)


def test_multinomial_derivatives_are_those_of_the_averages():
    generator, family = np.random.default_rng(0), Multinomial(3, reference=2)
    eta, speed = generator.normal(size=(2, 2, 6))
    root, turn = generator.normal(size=(2, 2, 2, 6))
    root[..., 0], root[:, 1, 1] = 0, 0

    def at(step):
        moved = root + step * turn
        return average(family, eta + step * speed, np.einsum("aen,ben->abn", moved, moved))

    here, widening = at(0), 2 * np.einsum("aen,ben->abn", root, turn)
    slope = (here.by_predictor * speed).sum(axis=1) + (here.by_covariance * widening).sum((1, 2))
    assert slope == pytest.approx((at(1e-4)[0] - at(-1e-4)[0]) / 2e-4, abs=1e-7)


def test_too_many_outcomes_are_refused_before_they_fill_the_memory():
    with pytest.raises(StatlrError, match="the limit is 15"):
        average(Multinomial(16), np.zeros((15, 1)), np.eye(15)[..., None])
