"""How far leaving out a single row can move each coefficient."""

import itertools

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import OneStep, require
from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.inference.coefficients import coefficient_estimates

# Rows times coefficients squared for the screen, and rows times coefficients over all refits.
_SCREEN_WORK, _REFIT_WORK = 1e10, 5e7
_FEWEST_REFITS, _MOST_REFITS = 3, 40
# While no row's linear predictor moves further, one Newton step is near the refit, which is finite.
_SHORT_STEP = 0.02
_HIGH_LEVERAGE, _NEGLIGIBLE_SHIFT = 0.5, 0.2
_PURPOSE = "Leaving out rows"


def largest_shifts(analysis: Analysis) -> Array:
    """Return each coefficient's largest change, in its standard errors, when one row is left out.

    It is infinite if that row alone keeps the coefficient finite or estimable, and NaN for a
    coefficient with no standard error. One Newton step screens the rows. That step misses a
    coefficient's run to infinity, so the rows that lead it are left out in earnest, by refitting.
    A row with a frequency weight loses one of its repeats.
    """
    fitted, parameters = analysis.fitted, analysis.fitted.parameters
    influence_of, rows = require(fitted.influence, _PURPOSE), analysis.sample.whole(_PURPOSE).rows
    influence, refits = influence_of(rows), require(fitted.refits, _PURPOSE)
    errors, steps = coefficient_estimates(analysis).std_errors, influence.one_step()
    errors = np.where(errors > 0, errors, np.nan)
    gradients = parameters.gradients / np.nan_to_num(errors, nan=np.inf)[:, None]
    to_shifts = gradients @ require(fitted.information, _PURPOSE).model_covariance.matrix
    # In model-based errors, so a bound on a row's change to any coefficient.
    lengths = np.nan_to_num(np.sqrt(np.abs(steps.squared_length)), nan=np.inf, posinf=np.inf)
    affordable = max(int(_SCREEN_WORK / (fitted.rank**2 or 1)), 100)
    screened, rest = np.split(np.argsort(-lengths), [affordable])

    def extremes(scores: Array, at: slice) -> list[tuple[Array, Array]]:
        """Return, by coefficient, a block's largest shift in either direction, and whose it is."""
        moves = to_shifts @ scores
        places = np.column_stack([moves.argmin(axis=1), moves.argmax(axis=1)])
        return [(np.take_along_axis(moves, places, axis=1), screened[at][places])]

    found = influence.sum_gradients(np.nan_to_num(steps.scores), extremes, screened)
    shifts, leaders = map(np.hstack, zip(*found, strict=True))
    # No row that the screen passed over can move a coefficient by more than this.
    bound = np.sqrt(np.abs(np.vecdot(to_shifts, gradients))) * lengths[rest].max(initial=0)
    if (bound > np.maximum(np.abs(shifts).max(axis=1), _NEGLIGIBLE_SHIFT)).any():
        raise StatlrError("Screening every row for every coefficient would take long.")
    most = np.clip(_REFIT_WORK / (len(rows) * fitted.rank or 1), _FEWEST_REFITS, _MOST_REFITS)
    refitted = _doubtful_rows(steps, lengths, shifts, leaders)[: int(most)]

    def exact_shifts(row: int) -> Array:
        multiplier = np.ones(len(rows))
        multiplier[row] -= 1 / rows.each_frequency[row]
        try:
            moved = refits.reweighted(multiplier).fit().parameters.values
        except StatlrError as error:
            raise StatlrError(
                f"One row is so important that the model cannot be fitted to the others. {error}"
            ) from None
        with np.errstate(invalid="ignore"):
            change = np.abs(moved - parameters.values)
        return np.asarray(np.where(np.isnan(change), np.inf, change) / errors)

    approximate = np.where(np.isin(leaders, refitted), 0, np.abs(shifts)).max(axis=1)
    exact = analysis.sample.each_refit(exact_shifts, refitted, _PURPOSE)
    return np.where(np.isnan(errors), np.nan, np.max([approximate, bound, *exact], axis=0))


def _doubtful_rows(steps: OneStep, lengths: Array, shifts: Array, leaders: Array) -> list[int]:
    """List the rows whose one step may be far from the refit, the most doubtful first."""
    leads = (shifts == shifts.max(axis=1)[:, None]) | (shifts == shifts.min(axis=1)[:, None])
    leading = leaders[leads][np.argsort(-np.abs(shifts[leads]))]
    leading = leading[lengths[leading] * np.sqrt(steps.variance.max()) > _SHORT_STEP]
    # A row may have a coefficient to itself, or hold one whose error dwarfs the first step.
    alone, holding = (
        np.argsort(-np.nan_to_num(sizes))[: min(np.count_nonzero(sizes > least), _MOST_REFITS)]
        for sizes, least in ((steps.leverage, _HIGH_LEVERAGE), (steps.change, _SHORT_STEP))
    )
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(leading, holding, alone))
    return [row for row in dict.fromkeys(in_turn) if row is not None]
