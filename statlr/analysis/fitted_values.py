"""Observed outcomes beside fitted ones. A row with a frequency weight stands for one repeat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from statlr.analysis.fitted import Fitted, Predictions
from statlr.arrays import Array, ratio, weighted_sum
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample
from statlr.parallel import by_blocks


class FittedValues(NamedTuple):
    # Outcomes by rows: indicators, or the shares of the trials.
    observed: Array
    expected: Array
    weights: Array

    @classmethod
    def of(cls, predict: Callable[[Rows], Predictions], rows: Rows) -> "FittedValues":
        expected = predict(rows).expected()
        if rows.trials is not None:
            return cls(np.array([1 - rows.y, rows.y]), expected, rows.single_weights)
        is_observed = np.arange(len(expected), dtype=rows.y.dtype)[:, None] == rows.y
        return cls(is_observed.view(np.int8), expected, rows.single_weights)

    def by_row(self, function: Callable[[Array, Array, Array], Array], *count: int) -> Array:
        """Return `function(observed, expected, weights)`, with `count` values for each row."""
        return by_blocks(
            lambda at: function(*(values[..., at] for values in self)), *count, len(self.weights)
        )

    @property
    def pearson(self) -> Array:
        """Each row's share of Pearson's chi-squared."""
        return self.by_row(
            lambda seen, due, weights: weights * ratio((seen - due) ** 2, due).sum(axis=0)
        )

    @property
    def deviance(self) -> Array:
        def shares(observed: Array, expected: Array, weights: Array) -> Array:
            divergence = scipy.special.rel_entr(observed, expected).sum(axis=0)
            return np.asarray(2 * weights * np.maximum(divergence, 0))

        return self.by_row(shares)


def pearson_chi_squared(fitted: Fitted, sample: Sample) -> float:
    predict = fitted.predict
    return sample.total(
        lambda rows: weighted_sum(FittedValues.of(predict, rows).pearson, rows.frequency),
        "Pearson's chi-squared",
    )
