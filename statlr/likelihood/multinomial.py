"""The multinomial model, whose predictors are measured from a reference outcome."""

from dataclasses import dataclass

from statlr.arrays import Array
from statlr.families.multinomial import Multinomial
from statlr.likelihood.model import Model
from statlr.model_frame.rows import Rows


@dataclass(frozen=True, eq=False)
class MultinomialModel(Model):
    family: Multinomial

    has_reference = True

    def links(self, rows: Rows, theta: Array, reported: Array) -> Array:
        return self.family.with_reference(super().links(rows, theta, reported))
