"""The kinds of model: how each reads its outcome, builds its likelihood and names its parameters."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import DataError
from statlr.families.binomial import binomial
from statlr.families.cumulative import cumulative
from statlr.families.multinomial import Multinomial
from statlr.formula.design import check_size
from statlr.formula.limits import MOST_COEFFICIENTS
from statlr.likelihood.conditional import ConditionalModel
from statlr.likelihood.model import Model
from statlr.likelihood.multinomial import MultinomialModel
from statlr.likelihood.ordinal import OrdinalModel
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.response import Scale


@dataclass(frozen=True)
class Kind:
    """A binary model, which the other kinds adapt. An equation is an outcome or a cut point."""

    link: str = "logit"
    nonproportional: tuple[str, ...] = ()

    title: ClassVar[str] = "{} regression"
    scale: ClassVar[Scale] = "binary"
    # Its own keywords; the first names the event, the reference or the order.
    keywords: ClassVar[tuple[str, ...]] = ("event", "trials", "fractional", "link", "quadrature")
    # Cut points and matched sets act as intercepts, whatever the formula says.
    implies_intercept: ClassVar[bool] = False
    intercept_block: ClassVar[str] = "intercept"

    def model(self, recipe: Recipe) -> Model:
        """Return the model on every column of the design."""
        return Model(binomial(self.link), _every_column(recipe), expected_information=True)

    def equations(self, recipe: Recipe) -> list[Any]:
        return [None]

    def equation_of(self, model: Model) -> Array:
        """Return the number of each coefficient's equation, or -1 if it is in all of them."""
        return np.full(model.layout.size, -1)

    def index(self, recipe: Recipe, model: Model) -> "pd.Index[Any]":
        names: list[Any] = [recipe.design.names[column] for column in model.columns]
        index: pd.Index[Any] = pd.Index(names, name="term")
        return index

    def link_labels(self, recipe: Recipe, model: Model) -> list[Any]:
        """Name the linear predictors as they are reported."""
        return list(recipe.response.labels[-1:])

    def log_ratios(
        self, recipe: Recipe, model: Model, changes: Array
    ) -> Iterator[tuple[Any, int, Array]]:
        """See `Parameters.log_ratios`."""
        equation = self.equation_of(model)
        for change, weights in enumerate(changes[:, model.columns[model.layout.column]]):
            if not weights[equation >= 0].any():
                yield None, change, weights
                continue
            for number, label in enumerate(self.equations(recipe)):
                yield label, change, weights * np.isin(equation, (-1, number))


class MultinomialKind(Kind):
    title, scale = "multinomial {} regression", "nominal"
    keywords = ("reference", "quadrature")

    def model(self, recipe: Recipe) -> Model:
        family = Multinomial(len(recipe.response.labels), recipe.response.reference)
        check_size(recipe.design, family.predictors)
        return MultinomialModel(family, _every_column(recipe))

    def equations(self, recipe: Recipe) -> list[Any]:
        response = recipe.response
        return [label for at, label in enumerate(response.labels) if at != response.reference]

    def equation_of(self, model: Model) -> Array:
        return model.layout.pattern

    def index(self, recipe: Recipe, model: Model) -> "pd.Index[Any]":
        levels: list[Any] = [self.equations(recipe), super().index(recipe, model)]
        return pd.MultiIndex.from_product(levels, names=["outcome", "term"])

    def link_labels(self, recipe: Recipe, model: Model) -> list[Any]:
        return list(recipe.response.labels)

    def log_ratios(
        self, recipe: Recipe, model: Model, changes: Array
    ) -> Iterator[tuple[Any, int, Array]]:
        by_coefficient = changes[:, model.columns[model.layout.column]]
        for number, outcome in enumerate(self.equations(recipe)):
            for change, weights in enumerate(by_coefficient):
                yield outcome, change, weights * (model.layout.pattern == number)


class OrdinalKind(Kind):
    title, scale = "ordinal {} regression", "ordinal"
    keywords = ("order", "link", "nonproportional", "quadrature")
    implies_intercept, intercept_block = True, "cut point"

    def model(self, recipe: Recipe) -> Model:
        design, family = recipe.design, cumulative(len(recipe.response.labels), self.link)
        freed = {column for term in self.nonproportional for column in design.columns_of(term)}
        if len(design.names) + (family.predictors - 1) * (len(freed) + 1) > MOST_COEFFICIENTS:
            raise DataError(
                f"With these cut points the model has over {MOST_COEFFICIENTS:,} coefficients."
            )
        return OrdinalModel(family, _every_column(recipe), freed=frozenset(freed - {0}))

    def equations(self, recipe: Recipe) -> list[Any]:
        # A missing value turns whole numbers into floats, which must not rename the cut points.
        shown = [
            int(label) if isinstance(label, float) and label.is_integer() else label
            for label in recipe.response.labels
        ]
        return [f"{below}|{above}" for below, above in itertools.pairwise(shown)]

    def equation_of(self, model: Model) -> Array:
        pattern = model.layout.pattern
        return np.where(pattern == 0, -1, (pattern - 1) % model.family.predictors)

    def index(self, recipe: Recipe, model: Model) -> "pd.Index[Any]":
        cuts, names = self.equations(recipe), recipe.design.names
        slots = zip(self.equation_of(model), model.columns[model.layout.column], strict=True)
        parts = (
            ([cuts[cut]] if cut >= 0 else []) + ([names[column]] if column else [])
            for cut, column in slots
        )
        return pd.Index(list(map(":".join, parts)), name="term")

    def link_labels(self, recipe: Recipe, model: Model) -> list[Any]:
        has_freed_slopes = np.count_nonzero(self.equation_of(model) >= 0) > model.family.predictors
        return self.equations(recipe)[: None if has_freed_slopes else 1]


class ConditionalKind(Kind):
    title, keywords, implies_intercept = "conditional {} regression", ("event", "strata"), True

    def model(self, recipe: Recipe) -> Model:
        if recipe.response.is_counts:
            raise DataError(
                "clogit takes one outcome in each row; give counts through freq_weights=."
            )
        return ConditionalModel(binomial("logit"), _every_column(recipe)[1:])


def _every_column(recipe: Recipe) -> Array:
    return np.arange(len(recipe.design.names))


KINDS: dict[str, type[Kind]] = {
    "logit": Kind,
    "mnlogit": MultinomialKind,
    "ologit": OrdinalKind,
    "clogit": ConditionalKind,
}
