"""The reported coefficients, as linear functions of the solver's. This implements `Parameters`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.variance import Covariance, Gradients
from statlr.arrays import Array
from statlr.caching import cached_property, remembered
from statlr.estimators.kinds import Kind
from statlr.estimators.maximum import Maximum
from statlr.model_frame.recipe import Recipe
from statlr.parallel import blas_for


@dataclass(frozen=True, eq=False)
class Coefficients:
    maximum: Maximum
    kind: Kind
    recipe: Recipe

    @cached_property
    def index(self) -> "pd.Index[Any]":
        return self.kind.index(self.recipe, self.maximum.coordinates.full)

    @cached_property
    def names(self) -> list[str]:
        return [":".join(map(str, key)) if isinstance(key, tuple) else key for key in self.index]

    @property
    def values(self) -> Array:
        return self.maximum.coefficients

    @cached_property
    def blocks(self) -> Array:
        is_slope = self.columns >= self.recipe.design.has_intercept
        return np.where(is_slope, "slope", self.kind.intercept_block)

    @property
    def equations(self) -> list[Any]:
        labels = [*self.kind.equations(self.recipe), None]
        return [labels[number] for number in self.kind.equation_of(self.maximum.coordinates.full)]

    @property
    def columns(self) -> Array:
        return self.maximum.coordinates.design_column

    @property
    def aliased(self) -> Array:
        return self.maximum.coordinates.aliased

    @property
    def gradients(self) -> Array:
        return self.maximum.coordinates.functionals

    @remembered
    def covariance(self, parameters: Covariance, /) -> Array:
        """The map is sparse, so this is far quicker than a product with the gradients."""
        with blas_for(self.maximum.rank):
            if parameters.root is None:
                matrix = self.maximum.coordinates.covariance_to_reported(parameters.matrix)
            else:
                matrix = Gradients(self.gradients).covariance(parameters)
        return np.asarray((matrix + matrix.T) / 2)

    def variances(self, parameters: Covariance, /) -> Array:
        return self.covariance(parameters).diagonal()

    def linear(self, weights: Array) -> tuple[Array, Array]:
        gradients = weights @ self.gradients
        is_estimable = self.maximum.coordinates.estimable(weights)
        return np.where(is_estimable, self.maximum.value_of(gradients), np.nan), gradients

    def without(self, columns: Collection[int]) -> tuple[Array, Array]:
        """An aliased column that stays may take over from one that goes, and costs no constraint."""
        coordinates = self.maximum.coordinates
        basis, going = coordinates.basis, np.isin(self.columns, list(columns)) & ~self.aliased
        stand_ins = basis.relations_in_design[[column not in columns for column in basis.aliased]]
        gradients = self.gradients[going]
        if len(stand_ins):
            patterns, blocks = coordinates.full.layout.pattern, [gradients[:0]]
            for pattern in np.unique(patterns[going]):
                slots = going & (patterns == pattern)
                scale = basis.scale[self.columns[slots]]
                relations = stand_ins[:, self.columns[slots]] * scale
                free = scipy.linalg.null_space(relations, rcond=1e-8).T
                blocks.append(free * scale @ self.gradients[slots])
            gradients = np.vstack(blocks)
        return self.maximum.value_of(gradients), gradients

    def log_ratios(self, changes: Array) -> Iterator[tuple[Any, int, Array]]:
        return self.kind.log_ratios(self.recipe, self.maximum.coordinates.full, changes)
