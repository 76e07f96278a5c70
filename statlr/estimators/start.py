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
    plain = model.start(problem.outcome_totals, problem.intercept)
    if not (problem.has_offset and len(plain)):
        return plain

    def targets(rows: Rows) -> Array:
        offset = model.offset_sign * np.asarray(rows.offset)
        return model.identified(rows, np.array([offset, np.ones(len(rows))]))

    gram, sums = likelihood.data.total(
        lambda rows: (rows.matrix.gram(), rows.matrix.transposed_times(targets(rows)))
    )
    cancelling, constant = map(cholesky(gram).solve, sums)
    highest = likelihood.data.total(
        lambda rows: [(targets(rows)[0] - rows.matrix.times(cancelling[None])[0]).max(initial=0)]
    )
    # Under cloglog a predictor that is too high costs far more than one that is too low.
    shifts = (0 * constant, cancelling, cancelling + max(highest) * constant)
    every = np.ones((model.layout.predictors, 1))
    starts = [plain - model.layout.extract(every * shift) for shift in shifts]
    return max(starts, key=lambda start: likelihood.evaluate(start, 0).loglik)
