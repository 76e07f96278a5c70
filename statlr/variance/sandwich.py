"""Robust variances: the inverse information on either side of the scores' own variance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.fitted import Scores, require
from statlr.analysis.variance import Covariance, VarianceRecord
from statlr.arrays import Array
from statlr.data.columns import joint_codes
from statlr.errors import DataError
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.sampling.units import Way, units_drawn, ways_of
from statlr.variance.base import Empirical, residual_df

_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


@dataclass(frozen=True, eq=False)
class Sandwich(Empirical):
    """For independent rows. Without a `kind` it is HC0, or under sampling weights R's survey's."""

    kind: str | None

    def between_bread(self, meat: Array) -> Array:
        bread = self.information.model_covariance.matrix
        return np.asarray(bread @ meat @ bread)

    def measured(self) -> VarianceRecord:
        df, observations = residual_df(self), self.sample.totals.observations
        scores, kind = require(self.fitted.scores, "A robust covariance"), self.kind or "HC0"
        power, description = _LEVERAGE_POWERS.get(kind, 0.0), f"robust ({kind})"
        meat = self.sample.total(lambda rows: scores(rows).outer_products(power))
        is_survey = self.sample.recipe.roles.prob_weights is not None
        if kind == "HC1":
            meat *= observations / df
        elif is_survey and self.kind is None:
            drawn = units_drawn(self.sample, (), observations)
            meat *= drawn / (drawn - 1)
            description = "robust, for sampling weights"
        return VarianceRecord(self.between_bread(meat), description, df if is_survey else np.inf)


@dataclass(frozen=True, eq=False)
class Clustered(Sandwich):
    """For rows in clusters or matched sets, with G / (G - 1) for each way of clustering."""

    def measured(self) -> VarianceRecord:
        df, roles, kind = residual_df(self), self.sample.recipe.roles, self.kind or "HC0"
        ways, signs = zip(*ways_of(roles.groups), strict=True)
        meats, counts = zip(*map(self.one_way, ways), strict=True)
        meat = np.tensordot(signs, meats, 1)
        if kind == "HC1":
            meat *= (self.sample.totals.observations - 1) / df
        matrix, counts = self.between_bread(meat), counts[: len(roles.groups)]
        if len(ways) > 1 and (self.fitted.parameters.variances(Covariance(matrix)) < 0).any():
            raise DataError(
                "Two-way clustering gives a negative variance here, as it can with few clusters. "
                "Cluster by one column."
            )
        named = " and ".join(map("{} ({:,})".format, roles.groups, counts))
        design_df = np.inf if roles.prob_weights is None else min(counts) - 1
        description = f"robust ({kind}), clustered by {named}"
        return VarianceRecord(matrix, description, design_df, clusters=min(counts))

    def one_way(self, way: Way) -> tuple[Array, int]:
        scores = require(self.fitted.scores, "A clustered covariance")
        outer, count = self.sample.frames().total_by_key(
            lambda frame: _cluster_scores(scores, frame, way),
            lambda sums: (sums.T @ sums, len(sums)),
        )
        if count < 2:
            raise DataError(f"Clustered errors need at least two clusters, and {way[0]!r} has one.")
        drawn = units_drawn(self.sample, way, count)
        return outer * drawn / (drawn - 1), count


def _cluster_scores(
    scores: Callable[[Rows], Scores], frame: ModelFrame, way: Way
) -> Iterator[tuple["pd.Index[Any]", Array]]:
    """Yield the labels and summed scores of a batch of clusters at a time."""
    columns = [frame.table[name].coded() for name in way]
    joint, _ = joint_codes([(column.values, len(column.levels)) for column in columns])
    codes, cells = pd.factorize(joint)
    levels = [pd.Index(column.levels) for column in columns]
    for batch, sums in scores(frame.rows).by_group(codes, len(cells)):
        places = np.unravel_index(cells[batch].astype(np.int64), list(map(len, levels)), order="F")
        labels = [index[place] for index, place in zip(levels, places, strict=True)]
        yield pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0], sums
