"""A model's log-likelihood over all the pieces of a source."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.design.rows import InMemory, Rows, Source
from statlr.likelihood.base import Evaluation
from statlr.likelihood.model import Model


@dataclass(frozen=True, eq=False)
class Summed:
    model: Model
    data: Source[Rows]
    information_cost: float = 0.0

    information_is_hessian = True

    def evaluate(self, theta: Array, order: int) -> Evaluation:
        model = self.model
        return self.data.total(lambda rows: model.evaluate(rows, theta, order))

    def units(self) -> int:
        rows = self.data.whole("method='sgd'")
        units = self.model.units(rows)
        return len(rows) if units is None else int(np.max(units)) + 1

    def subset(self, units: Array) -> "Summed":
        return replace(
            self, data=InMemory(self.model.subset(self.data.whole("method='sgd'"), units))
        )
