"""A model's log-likelihood over all the pieces of a source."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import InMemory, Source
from statlr.likelihood.conditional import matched_sets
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
    def size(self) -> int:
        return self.model.layout.size

    def limit(self, direction: Array) -> "Summed":
        return replace(self, model=self.model.with_direction(direction))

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
        if (order := self.model.cut_point_order) is None:
            return None
        slopes = self.data.total(lambda rows: order.worst_crossings(rows, theta))
        return Inequalities(np.array(slopes), np.zeros(len(slopes))) if slopes else None

    def information_root(self, theta: Array) -> Array:
        model = self.model
        return triangle_of(self.data.total(lambda rows: [model.information_root(rows, theta)]))

    def units(self) -> int:
        rows = self.data.whole("method='sgd'")
        return len(rows) if self.model.rows_independent else int(matched_sets(rows).max()) + 1

    def subset(self, units: Array) -> "Summed":
        rows = self.data.whole("method='sgd'")
        if not self.model.rows_independent:
            units = np.flatnonzero(np.isin(matched_sets(rows), units))
        return replace(self, data=InMemory(rows.take(units)))
