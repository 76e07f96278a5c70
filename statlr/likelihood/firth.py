"""Firth's penalty: the log-likelihood plus half the log-determinant of the information."""

from dataclasses import dataclass
from typing import NoReturn, cast

import numpy as np

from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.families.base import CanonicalFamily, weigh
from statlr.likelihood.model import Model
from statlr.likelihood.summed import Summed
from statlr.matrix.block import Block
from statlr.matrix.linalg import cholesky
from statlr.model_frame.rows import Rows, part
from statlr.solvers.objective import Derivatives

# With so little information, the penalty is hopeless and its derivative would overflow.
_VANISHED = 1e-100


@dataclass(frozen=True, eq=False)
class Firth:
    plain: Summed

    information_cost = 0.0
    information_is_hessian = is_concave = False

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        loglik, score, information = self.plain.evaluate(theta, 2)
        assert information is not None
        factor = cholesky(information)
        if factor.pivots.min(initial=1) < _VANISHED:
            return Derivatives(-np.inf, np.zeros(len(theta)), information)
        penalised = loglik + float(np.log(factor.pivots).sum()) / 2
        if not order:
            return Derivatives(penalised)
        model, inverse = self.plain.model, factor.inverse()
        slope = self.plain.data.total(lambda rows: _determinant_slope(model, rows, theta, inverse))
        return Derivatives(penalised, score + slope / 2, information)

    def violated(self, theta: Array) -> None:
        return None

    def information_root(self, theta: Array) -> Array:
        return self.plain.information_root(theta)

    def units(self) -> NoReturn:
        raise StatlrError("Firth's penalty is not a sum over rows, so SGD cannot fit it.")

    def subset(self, units: Array) -> NoReturn:
        self.units()


def _determinant_slope(model: Model, rows: Rows, theta: Array, covariance: Array) -> Array:
    """Return these rows' share of the derivative of log det(information)."""
    family = cast(CanonicalFamily, model.family)
    predict = model.predictor(rows, theta)
    variance = model.layout.predictor_covariance(rows.matrix, covariance)

    def visit(block: Block, at: slice) -> Array:
        slope = family.information_slope(predict(block, at), variance(block))
        return block.transposed_times(weigh(slope, part(rows.weights, at)))

    sums = rows.matrix.sum_blocks(visit, family.predictors**2)
    return model.layout.pull(rows.matrix.wide.narrow(sums))
