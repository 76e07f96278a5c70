"""What a fit with random effects predicts. This implements `Risks`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from statlr.analysis.variance import Covariance
from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.estimators.mixed.averaging import Average, average
from statlr.estimators.mixed.estimate import MixedEstimate, Modes
from statlr.estimators.predictions import RowRisks
from statlr.matrix.block import Block
from statlr.model_frame.rows import Rows

# How far the linear predictors move in the central difference that gives a slope's gradient.
_STEP = 1e-4


def codes_by_effect(estimate: MixedEstimate, rows: Rows) -> list[Array]:
    """Return, for each effect, every row's group."""
    codes = list(rows.groupings.values())
    return [codes[number] for number in estimate.layout.grouping]


def with_effects(estimate: MixedEstimate, rows: Rows, effects: Iterable[Array]) -> Rows:
    """Move each row's value of each effect into its offset."""
    layout = estimate.layout
    assert rows.random is not None
    shifts = np.zeros((layout.predictor.max() + 1, len(rows)))
    for values, column, predictor in zip(effects, layout.column, layout.predictor, strict=True):
        shifts[predictor] += values * rows.random[column]
    if rows.offset is not None:
        shifts += rows.offset
    return replace(rows, offset=shifts[0] if len(shifts) == 1 else shifts)


class MixedRisks(RowRisks):
    """Risks with known groups at their modes, and the other effects averaged over or at zero."""

    estimate: MixedEstimate
    # Effects by rows: whether the effect is averaged over.
    _unknown: Array
    _uses_modes: bool

    def __init__(
        self, estimate: MixedEstimate, rows: Rows, modes: Modes | None, averaged: bool = True
    ) -> None:
        known = np.zeros((estimate.layout.effects, len(rows)), dtype=bool)
        if modes is not None:
            codes = codes_by_effect(estimate, rows)
            known = np.array([group >= 0 for group in codes])
            at_modes = [
                np.where(group >= 0, values[group], 0)
                for values, group in zip(modes.values, codes, strict=True)
            ]
            rows = with_effects(estimate, rows, at_modes)
        assert rows.random is not None or not averaged
        super().__init__(estimate.fixed, rows)
        self.estimate, self._unknown, self._uses_modes = (
            estimate,
            ~known & averaged,
            bool(known.any()),
        )

    def _columns(self, random: Array | None, at: slice) -> Array:
        """Return effects by rows: what each multiplies, or zero if it is not averaged over."""
        if random is None:
            return np.zeros(self._unknown[:, at].shape)
        columns = random[self.estimate.layout.column, at] * self._unknown[:, at]
        return np.asarray(self.maximum.model.offset_sign * columns)

    def _covariance(self, left: Array, right: Array) -> Array:
        """Return noises by noises by rows: the covariance of the effects times two sets of columns."""
        root, predictor = self.estimate.root, self.estimate.layout.predictor
        own = [predictor == number for number in range(predictor.max() + 1)]
        first, second = (np.array([root[j].T @ z[j] for j in own]) for z in (left, right))
        return np.asarray(np.einsum("aen,ben->abn", first, second))

    def _average(self, eta: Array, columns: Array) -> Average:
        return average(self.maximum.model.family, eta, self._covariance(columns, columns))

    def _by_variance(self, by_covariance: Array, columns: Array) -> Array:
        """Turn each row's derivative in its noise's covariance into one in the variance parameters."""
        layout = self.estimate.layout
        j, k = np.nonzero(layout.block[:, None] == layout.block)
        by_entry = by_covariance[layout.predictor[j], layout.predictor[k]] * columns[j] * columns[k]
        gradients = self.estimate.covariance_gradients[j, k, self.estimate.coefficients :]
        return np.asarray(gradients.T @ by_entry)

    def _by_blocks(self, function: Callable[[Block, Average, Array], Array], count: int) -> Array:
        family = self.maximum.model.family
        predict = self.maximum.model.predictor(self.rows, self.maximum.theta)

        def visit(block: Block, at: slice) -> Array:
            columns = self._columns(self.given.random, at)
            return function(block, self._average(predict(block, at), columns), columns)

        return self.rows.matrix.map_blocks(visit, count, family.outcomes**3)

    def probabilities(self) -> Array:
        if not self._unknown.any():
            return super().probabilities()
        outcomes = self.maximum.model.family.outcomes
        return self._by_blocks(lambda _, found, __: found.probabilities, outcomes)

    def expected(self) -> Array:
        return self.probabilities()

    def log_probabilities(self) -> Array:
        if not self._unknown.any():
            return super().log_probabilities()
        with np.errstate(divide="ignore"):
            logs = np.log(self.probabilities())
        # Where an average underflows, the value at the centre is a finite stand-in.
        return np.where(np.isinf(logs), super().log_probabilities(), logs)

    def _of_coefficients(self, parameters: Covariance) -> Covariance:
        if self._uses_modes:
            raise StatlrError(
                "An interval for a fitted group's own probability is not available: it would need "
                "the uncertainty of that group's effect. Use random='average' or random='zero'."
            )
        size, root = self.estimate.coefficients, parameters.root
        return Covariance(parameters.matrix[:size, :size], None if root is None else root[:size])

    def link_variances(self, parameters: Covariance) -> Array:
        return super().link_variances(self._of_coefficients(parameters))

    def variances(self, parameters: Covariance, outcomes: slice = slice(None)) -> Array:
        matrix, size = self.rows.matrix, self.estimate.coefficients
        covariance = self.maximum.predictor_covariance(matrix, self._of_coefficients(parameters))
        expanded = self.maximum.model.layout.expand(parameters.matrix[size:, :size])
        across, among = list(map(matrix.wide.widen, expanded)), parameters.matrix[size:, size:]
        wanted = range(self.maximum.model.family.outcomes)[outcomes]

        def by_outcome(block: Block, found: Average, columns: Array) -> Array:
            spread, shared = covariance(block), np.array(list(map(block.times, across)))
            result = []
            for k in wanted:
                slope, rest = (
                    found.by_predictor[k],
                    self._by_variance(found.by_covariance[k], columns),
                )
                cross = 2 * np.einsum("van,an->vn", shared, slope) + among @ rest
                result.append(
                    np.einsum("an,abn,bn->n", slope, spread, slope) + (cross * rest).sum(0)
                )
            return np.asarray(np.maximum(result, 0))

        return self._by_blocks(by_outcome, len(wanted))

    def _totals(self, found: Average, columns: Array, weights: Array) -> Array:
        def gradient(selector: Array) -> Array:
            k = selector.argmax()
            by_variance = self._by_variance(found.by_covariance[k], columns) @ weights
            return np.asarray(np.r_[self._gradient(found.by_predictor[k] * weights), by_variance])

        return np.column_stack([found.probabilities @ weights, self._for_each_outcome(gradient)])

    def totals(self, weights: Array) -> Array:
        columns = self._columns(self.given.random, slice(None))
        return self._totals(self._average(self._eta, columns), columns, weights)

    def _slopes(
        self, weights: Array, speed: Array, random: Array | None
    ) -> Callable[[Array], tuple[Array, Array]]:
        columns = self._columns(self.given.random, slice(None))
        moving = self._columns(random, slice(None))
        here, widening = self._average(self._eta, columns), 2 * self._covariance(moving, columns)
        pace = np.abs(speed).max(axis=0) + np.abs(self.estimate.root.T @ moving).sum(axis=0)
        step = _STEP / np.maximum(pace, 1)

        def gradients(side: int) -> Array:
            moved = columns + side * step * moving
            found = self._average(self._eta + side * step * speed, moved)
            return self._totals(found, moved, weights / step / 2)[:, 1:]

        changes = gradients(1) - gradients(-1)

        def terms(selector: Array) -> tuple[Array, Array]:
            k = selector.argmax()
            pulled = here.by_predictor[k] * weights
            slope = np.vdot(pulled, speed) + np.vdot(here.by_covariance[k] * weights, widening)
            return pulled, np.r_[slope, changes[k]]

        return terms
