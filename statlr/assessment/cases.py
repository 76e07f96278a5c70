"""Rows with a known outcome and a prediction: what every metric is computed from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.design.frames import Frame
from statlr.design.partitions import samples_of
from statlr.design.request import Request
from statlr.design.rows import Rows, Source
from statlr.design.sample import Recipe
from statlr.errors import DataError, StatlrError
from statlr.estimation.analysis import Analysis
from statlr.estimation.estimate import Estimate
from statlr.families.base import FAR
from statlr.parallel import by_blocks


@dataclass(frozen=True, eq=False)
class Cases:
    """One entry for each row or, for events out of trials, two."""

    log_chances: Array  # outcomes by entries
    outcome: Array
    weights: Array
    # How many independent observations share each entry's weight.
    counts: Array

    @classmethod
    def of(cls, estimate: Estimate, rows: Rows) -> "Cases":
        """Predict for working rows."""
        model = estimate.model
        model.check_rows_independent("Measuring predictions")
        predict = model.predictor(rows, estimate.theta)
        log_chances = rows.matrix.map_blocks(
            lambda block, at: model.family.log_probabilities(predict(block, at)),
            model.family.outcomes,
        )
        if model.direction is not None:
            log_chances[log_chances < -FAR / 2] = -np.inf
        weights, counts = rows.each_weight, rows.each_frequency
        if rows.trials is None:
            return cls(log_chances, rows.y.astype(np.intp), weights, counts)
        shares = np.r_[1 - rows.y, rows.y]
        weights, counts = (np.tile(own, 2) * shares for own in (weights, counts * rows.trials))
        return cls(np.tile(log_chances, 2), np.repeat([0, 1], len(rows)), weights, counts)

    def reweighted(self, multiplier: Array) -> "Cases":
        """Multiply each row's weight, and leave out what then has none."""
        if (multiplier == 1).all() and self.weights.all():
            return self
        weights = self.weights * np.tile(multiplier, len(self.weights) // len(multiplier))
        kept = np.flatnonzero(weights)
        return Cases(
            self.log_chances.take(kept, axis=1),
            self.outcome[kept],
            weights[kept],
            self.counts[kept],
        )

    def part(self, at: slice) -> "Cases":
        return Cases(self.log_chances[:, at], self.outcome[at], self.weights[at], self.counts[at])

    def log_odds(self, outcome: int) -> Array:
        if len(self.log_chances) == 2:
            return np.asarray(self.log_chances[outcome] - self.log_chances[1 - outcome])

        def against_the_rest(at: slice) -> Array:
            others = np.delete(self.log_chances[:, at], outcome, axis=0)
            rest = others.max(axis=0)
            rest += np.log(np.maximum(np.exp(others - np.maximum(rest, -1e300)).sum(axis=0), 1))
            return np.asarray(self.log_chances[outcome, at] - rest)

        return by_blocks(against_the_rest, len(self.outcome))


def cases_for(analysis: Analysis, newdata: Any, weights: bool | str) -> tuple[Source[Cases], int]:
    """Return the cases of the fitted rows or of new ones, and how many rows had to be left out."""
    estimate, is_new = analysis.estimate, newdata is not None
    if newdata is None:
        if weights is not True:
            raise StatlrError(
                "The fitted rows keep their own weights; pass them as newdata to use others."
            )
        rows = analysis.rows_for("evaluate without new data").samples.map(lambda own: own.rows)
        dropped = 0
    else:
        frame = Frame(newdata)
        recipe = _weighted_by(analysis.recipe, weights, frame)
        samples = samples_of(frame, Request.of(recipe), recipe)
        rows = samples.map(lambda own: own.rows)
        dropped = samples.total(lambda own: own.accounting.given - own.accounting.used)

    def predicted(own: Rows) -> Cases:
        cases = Cases.of(estimate, estimate.working_rows(own))
        if np.isnan(cases.log_chances[0]).any() or (
            is_new and estimate.inestimable(own) is not None
        ):
            raise DataError(
                "Some of these rows have no prediction; predict() shows which. Leave them out."
            )
        return cases.reweighted(np.ones(1))

    return rows.map(predicted), dropped


def _weighted_by(recipe: Recipe, weights: bool | str, frame: Frame) -> Recipe:
    roles = replace(recipe.roles, cluster=())
    if weights is True:
        if absent := {roles.freq_weights, roles.prob_weights} - {None, *frame.names}:
            raise DataError(
                f"The data lack the fit's weights, {absent.pop()!r}. Pass weights=False, or a column."
            )
        return replace(recipe, roles=roles)
    roles = replace(roles, freq_weights=None, prob_weights=None)
    if weights is not False:
        if not isinstance(weights, str):
            raise StatlrError("weights= takes the name of a column, True or False.")
        values = frame.read([weights])[weights].values
        are_counts = np.array_equal(values, np.round(values), equal_nan=True)
        roles = (
            replace(roles, freq_weights=weights)
            if are_counts
            else replace(roles, prob_weights=weights)
        )
    return replace(recipe, roles=roles, weight_scale=1.0)
