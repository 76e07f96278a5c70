"""Where a fit starts: at the outcomes' overall shares, whatever the offset."""

import numpy as np

from statlr.arrays import Array
from statlr.estimators.problem import Problem
from statlr.likelihood.summed import Summed
from statlr.matrix.linalg import cholesky
from statlr.model_frame.rows import Rows


def starting_point(problem: Problem, likelihood: Summed) -> Array:
    """Return the intercept-only model, less as much of the offset as the columns can cancel."""
    model = likelihood.model
    intercepts = np.zeros((model.layout.predictors, model.layout.width))
    if problem.intercept:
        intercepts[:, 0] = model.family.start(problem.outcome_totals)
    plain = model.layout.extract(intercepts)
    if not (problem.has_offset and len(plain)):
        return plain

    def targets(rows: Rows) -> Array:
        offset = model.offset_sign * np.asarray(rows.offset)
        return model.identified(rows, np.array([offset, np.ones(len(rows))]))

    gram, sums = likelihood.data.total(
        lambda rows: (rows.matrix.gram(), rows.matrix.transposed_times(targets(rows)))
    )
    cancelling, constant = map(cholesky(gram).solve, sums)

    def extremes(rows: Rows) -> list[float]:
        left = targets(rows)[0] - rows.matrix.times(cancelling[None])[0]
        return [left.min(initial=0), left.max(initial=0)]

    # Under a lopsided link, a predictor that errs to one side costs far more than to the other.
    ends = likelihood.data.total(extremes)
    shifts = [0 * constant, *(cancelling + end * constant for end in (0, max(ends), min(ends)))]
    every = np.ones((model.layout.predictors, 1))
    starts = [plain - model.layout.extract(every * shift) for shift in shifts]
    return max(starts, key=lambda start: likelihood.evaluate(start, 0).loglik)
