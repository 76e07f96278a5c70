"""A model's log-likelihood over all the pieces of a source."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import InMemory, Source
from statlr.likelihood.model import Model
from statlr.matrix.linalg import triangle_of
from statlr.model_frame.rows import Rows
from statlr.solvers.objective import Derivatives, Inequalities


@dataclass(frozen=True, eq=False)
class Summed:
    model: Model
    data: Source[Rows]
    information_cost: float = 0.0

    information_is_hessian = True

    @property
    def is_concave(self) -> bool:
        return self.model.family.is_concave

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        model = self.model
        return self.data.total(lambda rows: model.evaluate(rows, theta, order))

    def observed(self) -> "Summed":
        """Return this with the true curvature. Fisher scoring crawls where the model fits badly."""
        return replace(self, model=replace(self.model, expected_information=False))

    def violated(self, theta: Array) -> Inequalities | None:
        model = self.model
        if not model.can_cross:
            return None
        slopes = np.vstack(self.data.total(lambda rows: [model.worst_crossings(rows, theta)]))
        return Inequalities(slopes, np.zeros(len(slopes))) if len(slopes) else None

    def information_root(self, theta: Array) -> Array:
        model = self.model
        return triangle_of(self.data.total(lambda rows: [model.information_root(rows, theta)]))

    def units(self) -> int:
        rows = self.data.whole("method='sgd'")
        units = self.model.units(rows)
        return len(rows) if units is None else int(np.max(units)) + 1

    def subset(self, units: Array) -> "Summed":
        return replace(
            self, data=InMemory(self.model.subset(self.data.whole("method='sgd'"), units))
        )
