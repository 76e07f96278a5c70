"""Link functions, each given by its distribution function F. To add one, add it to `LINKS`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array

Function = Callable[[Array], Array]


class Link(NamedTuple):
    name: str
    cdf: Function
    pdf: Function
    log_cdf: Function
    log_sf: Function
    log_pdf: Function
    pdf_slope: Function  # the derivative of log_pdf
    quantile: Function
    is_symmetric: bool = True

    def log_tail(self, eta: Array, upper: Array) -> Array:
        """Return log(1 - F) where `upper` is set, and log(F) elsewhere."""
        if self.is_symmetric:
            return self.log_cdf(np.where(upper, -eta, eta))
        return np.where(upper, self.log_sf(eta), self.log_cdf(eta))

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def logistic_chances(eta: Array) -> Array:
    """Return 1 - F and F along a new first axis, each accurate when tiny."""
    result = np.empty((2, *eta.shape))
    with np.errstate(over="ignore", divide="ignore"):
        np.reciprocal(np.exp(eta, out=result[0]), out=result[1])
    result += 1
    return np.reciprocal(result, out=result)


def _log_expit(eta: Array) -> Array:
    return np.asarray(np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta))))


def _rate(eta: Array) -> Array:
    # Capped so that products of it stay finite; the survival function is zero long before.
    return np.asarray(np.exp(np.minimum(eta, 100)))


def _cloglog_log_cdf(eta: Array) -> Array:
    rate = _rate(np.maximum(eta, -40))
    return np.where(eta < -40, eta, log1mexp(-rate))


def log1mexp(x: Array) -> Array:
    """Return log(1 - exp(x)) for x <= 0, accurately at both ends."""
    with np.errstate(divide="ignore"):
        return np.where(x > -0.7, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            lambda eta: logistic_chances(eta)[1],
            lambda eta: np.multiply(*logistic_chances(eta)),
            _log_expit,
            lambda eta: _log_expit(-eta),
            lambda eta: -np.abs(eta) - 2 * np.log1p(np.exp(-np.abs(eta))),
            lambda eta: np.subtract(*logistic_chances(eta)),
            lambda p: np.log(p) - np.log1p(-p),
        ),
        Link(
            "probit",
            lambda eta: scipy.special.ndtr(eta),
            lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
            lambda eta: scipy.special.log_ndtr(eta),
            lambda eta: scipy.special.log_ndtr(-eta),
            lambda eta: -(eta**2 + np.log(2 * np.pi)) / 2,
            np.negative,
            lambda p: scipy.special.ndtri(p),
        ),
        Link(
            "cloglog",
            lambda eta: -np.expm1(-_rate(eta)),
            lambda eta: _rate(eta) * np.exp(-_rate(eta)),
            _cloglog_log_cdf,
            lambda eta: -_rate(eta),
            lambda eta: np.minimum(eta, 100) - _rate(eta),
            lambda eta: 1 - _rate(eta),
            lambda p: np.log(-np.log1p(-p)),
            is_symmetric=False,
        ),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]
