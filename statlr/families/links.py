"""Link functions, each given by its distribution function F. To add one, add it to `LINKS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.families.base import FAR

Function = Callable[[Array], Array]
# Beyond this, two terms of the normal hazard's series are more exact than its definition.
_ASYMPTOTIC = 1e3
_STEEPEST = 100
# A heavy tail never underflows, so it is cut off here, beyond the reach of any finite fit.
_CUT_OFF = 1e50


class Tail(NamedTuple):
    """The probability beyond a point, as a function of how far out that point is."""

    log: Function
    # Given the point and `log` there: the density over the probability, and the derivative of
    # that ratio's logarithm. Far out, neither can be had as a difference of logarithms.
    hazard: Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Link:
    """A distribution function F, which turns a linear predictor into a probability."""

    name: str
    title: str  # as in "logistic regression"
    cdf: Function
    pdf: Function
    pdf_slope: Function  # the derivative of the density's logarithm
    quantile: Function
    upper: Tail  # 1 - F(t)
    lower: Tail  # F(-t)
    ratio: str | None = None  # what an exponentiated slope is, if it is anything
    far: float = FAR  # a predictor this far out gives probabilities of exactly 0 and 1
    variance: float = np.inf  # of the distribution, which is that of the latent errors

    @classmethod
    def heavy_tailed(
        cls,
        name: str,
        title: str,
        cdf: Function,
        pdf: Function,
        pdf_slope: Function,
        quantile: Function,
    ) -> "Link":
        """Build a symmetric link whose tails fall like a power, so that they need no formulas."""

        def density(eta: Array) -> Array:
            return np.where(np.abs(eta) < _CUT_OFF, pdf(eta.clip(-_CUT_OFF, _CUT_OFF)), 0)

        def log(out: Array) -> Array:
            smaller = np.where(np.abs(out) >= _CUT_OFF, 0, cdf(-np.abs(out)))
            with np.errstate(divide="ignore"):
                return np.where(out > 0, np.maximum(np.log(smaller), -FAR), np.log1p(-smaller))

        def hazard(out: Array, log: Array) -> tuple[Array, Array]:
            rate = density(out) * np.exp(-np.maximum(log, -700))
            return rate, rate + pdf_slope(out)

        tail = Tail(log, hazard)
        return cls(name, title, cdf, density, pdf_slope, quantile, tail, tail, far=_CUT_OFF)

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether the density is, which gives every likelihood under this link a single peak."""
        return bool((np.diff(self.pdf_slope(np.linspace(-50, 50, 1001))) < 1e-12).all())

    def of_chance(self, chance: Array, rest: Array) -> Array:
        """Return the linear predictor. Log odds keep their digits near one, by the `rest`."""
        return np.log(chance / rest) if self.ratio else self.quantile(chance)

    def tail(self, upper: Array) -> Tail:
        """Return the upper tail where `upper` is set, and the lower one elsewhere."""
        if self.upper is self.lower:
            return self.upper

        def hazard(out: Array, log: Array) -> tuple[Array, Array]:
            both = np.where(upper, self.upper.hazard(out, log), self.lower.hazard(out, log))
            return both[0], both[1]

        return Tail(lambda out: np.where(upper, self.upper.log(out), self.lower.log(out)), hazard)

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def logistic_chances(eta: Array) -> Array:
    """Return 1 - F and F along a new first axis, each accurate when tiny."""
    result = np.empty((2, *eta.shape))
    with np.errstate(over="ignore", divide="ignore"):
        np.reciprocal(np.exp(eta, out=result[0]), out=result[1])
    result += 1
    return np.reciprocal(result, out=result)


def _logistic_hazard(out: Array, log: Array) -> tuple[Array, Array]:
    return -np.expm1(log), np.exp(log)


def _normal_hazard(out: Array, log: Array) -> tuple[Array, Array]:
    near = np.minimum(out, _ASYMPTOTIC)
    hazard = np.exp(np.minimum(-(near**2 + np.log(2 * np.pi)) / 2 - log, 50))
    excess = 1 / np.maximum(out, _ASYMPTOTIC)
    is_far = out >= _ASYMPTOTIC
    return np.where(is_far, out + excess, hazard), np.where(is_far, excess, hazard - out)


def _rate(eta: Array) -> Array:
    # Capped so that products of it stay finite; the survival function is zero long before.
    return np.asarray(np.exp(np.minimum(eta, _STEEPEST)))


def _long_gumbel_log(out: Array) -> Array:
    return np.where(out > 40, -out, log1mexp(-_rate(np.maximum(-out, -40))))


def _long_gumbel_hazard(out: Array, log: Array) -> tuple[Array, Array]:
    rate = _rate(np.maximum(-out, -40))
    hazard = rate * np.exp(-rate) / -np.expm1(-rate)
    return hazard, np.maximum(rate + hazard - 1, 0)


def log1mexp(x: Array) -> Array:
    """Return log(1 - exp(x)) for x <= 0, accurately at both ends."""
    with np.errstate(divide="ignore"):
        return np.where(x > -0.7, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


_LOGISTIC = Tail(lambda out: -np.logaddexp(0, out), _logistic_hazard)
_NORMAL = Tail(lambda out: scipy.special.log_ndtr(-out), _normal_hazard)
# Past the cap the short tail goes on along its tangent, so that it stays concave.
_SHORT_GUMBEL = Tail(
    lambda out: -_rate(out) * (1 + np.maximum(out - _STEEPEST, 0)),
    lambda out, log: (_rate(out), np.ones_like(out)),
)
_LONG_GUMBEL = Tail(_long_gumbel_log, _long_gumbel_hazard)
LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            "logistic",
            lambda eta: logistic_chances(eta)[1],
            lambda eta: np.multiply(*logistic_chances(eta)),
            lambda eta: np.subtract(*logistic_chances(eta)),
            lambda p: np.log(p) - np.log1p(-p),
            _LOGISTIC,
            _LOGISTIC,
            ratio="odds ratio",
            variance=np.pi**2 / 3,
        ),
        Link(
            "probit",
            "probit",
            lambda eta: scipy.special.ndtr(eta),
            lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
            np.negative,
            lambda p: scipy.special.ndtri(p),
            _NORMAL,
            _NORMAL,
            variance=1.0,
        ),
        Link(
            "cloglog",
            "complementary log-log",
            lambda eta: -np.expm1(-_rate(eta)),
            lambda eta: _rate(eta) * np.exp(-_rate(eta)),
            lambda eta: 1 - _rate(eta),
            lambda p: np.log(-np.log1p(-p)),
            _SHORT_GUMBEL,
            _LONG_GUMBEL,
            variance=np.pi**2 / 6,
        ),
        Link(
            "loglog",
            "log-log",
            lambda eta: np.exp(-_rate(-eta)),
            lambda eta: _rate(-eta) * np.exp(-_rate(-eta)),
            lambda eta: _rate(-eta) - 1,
            lambda p: -np.log(-np.log(p)),
            _LONG_GUMBEL,
            _SHORT_GUMBEL,
            variance=np.pi**2 / 6,
        ),
        Link.heavy_tailed(
            "cauchit",
            "cauchit",
            lambda eta: np.arctan2(1, -eta) / np.pi,
            lambda eta: 1 / (np.pi * (1 + eta**2)),
            lambda eta: -2 * eta / (1 + eta**2),
            lambda p: np.sign(p - 0.5) / np.tan(np.pi * np.minimum(p, 1 - p)),
        ),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]
