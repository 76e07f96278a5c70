"""How far leaving out a single row can move each coefficient."""

import itertools
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.estimators.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.inference.covariance import reported_covariance
from statlr.inference.refits import refit_each, refit_on
from statlr.inference.row_statistics import leverage_of
from statlr.matrix.block import Block
from statlr.model_frame.rows import Rows

# Rows times coefficients squared for the screen, and rows times coefficients over all refits.
_SCREEN_WORK, _REFIT_WORK = 1e10, 5e7
_FEWEST_REFITS, _MOST_REFITS = 3, 40
# While no row's linear predictor moves further, one Newton step is near the refit, which is finite.
_SHORT_STEP = 0.02
_HIGH_LEVERAGE, _NEGLIGIBLE_SHIFT = 0.5, 0.2
_PURPOSE = "Leaving out rows"


class _Steps(NamedTuple):
    """For each row, the Newton step that leaving it out would start."""

    # In model-based errors, so a bound on its change to any coefficient. Infinite if fitted exactly.
    length: Array
    # A bound on its change to any row's linear predictor.
    reach: Array
    # Its change to the row's own linear predictor.
    own_change: Array
    leverage: Array
    scores: Array


def largest_shifts(analysis: Analysis) -> Array:
    """Return each coefficient's largest change, in its standard errors, when one row is left out.

    It is infinite if that row alone keeps the coefficient finite or estimable, and NaN for a
    coefficient with no standard error. One Newton step screens the rows. That step misses a
    coefficient's run to infinity, so the rows that lead it are left out in earnest, by refitting.
    A row with a frequency weight loses one of its repeats.
    """
    estimate = analysis.estimate
    estimate.model.check_rows_independent(_PURPOSE)
    rows = analysis.working_rows(_PURPOSE).whole(_PURPOSE)
    errors = np.sqrt(reported_covariance(analysis).diagonal())
    errors = np.where(errors > 0, errors, np.nan)
    functionals = estimate.coordinates.functionals / np.nan_to_num(errors, nan=np.inf)[:, None]
    to_shifts, steps = functionals @ estimate.inverse_information, _steps(estimate, rows)
    screened, rest = np.split(
        np.argsort(-steps.length), [max(int(_SCREEN_WORK / (estimate.rank**2 or 1)), 100)]
    )
    shifts, leaders = _leaders(estimate, rows, screened, steps.scores, to_shifts)
    # No row that the screen passed over can move a coefficient by more than this.
    bound = np.sqrt(np.abs((to_shifts * functionals).sum(axis=1))) * steps.length[rest].max(
        initial=0
    )
    if (bound > np.maximum(np.abs(shifts).max(axis=1), _NEGLIGIBLE_SHIFT)).any():
        raise StatlrError("Screening every row for every coefficient would take long.")
    most = np.clip(_REFIT_WORK / (len(rows) * estimate.rank or 1), _FEWEST_REFITS, _MOST_REFITS)
    refitted = _doubtful_rows(steps, shifts, leaders)[: int(most)]

    def exact_shifts(row: int) -> Array:
        multiplier = np.ones(len(rows))
        multiplier[row] -= 1 / rows.each_frequency[row]
        try:
            moved = refit_on(analysis, multiplier).coefficients
        except StatlrError as error:
            raise StatlrError(
                f"One row is so important that the model cannot be fitted to the others. {error}"
            ) from None
        with np.errstate(invalid="ignore"):
            change = np.abs(moved - estimate.coefficients)
        return np.asarray(np.where(np.isnan(change), np.inf, change) / errors)

    approximate = np.where(np.isin(leaders, refitted), 0, np.abs(shifts)).max(axis=1)
    exact = refit_each(analysis, exact_shifts, refitted, _PURPOSE)
    return np.where(np.isnan(errors), np.nan, np.max([approximate, bound, *exact], axis=0))


def _steps(estimate: Maximum, rows: Rows) -> _Steps:
    count, leverage = estimate.model.family.predictors, leverage_of(estimate, rows)

    def by_row(block: Block, at: slice) -> Array:
        own = leverage(block, at)
        score = own.inflated_score(1.0)
        change = np.einsum("abn,bn->an", own.variance, score)
        square, variance = (score * change).sum(axis=0), np.einsum("aan->n", own.variance)
        return np.vstack([square, variance, np.abs(change).max(axis=0), own.hat, score])

    found = rows.matrix.map_blocks(by_row, count + 4, 3 * count**2)
    length = np.where(np.isnan(found[0]), np.inf, np.sqrt(np.abs(found[0])))
    return _Steps(
        length, length * np.sqrt(found[1].max()), found[2], found[3], np.nan_to_num(found[4:])
    )


def _leaders(
    estimate: Maximum, rows: Rows, screened: Array, scores: Array, to_shifts: Array
) -> tuple[Array, Array]:
    """Return, by coefficient, each block's largest shift in either direction, and whose it is."""
    matrix, layout = rows.matrix.take(screened), estimate.model.layout

    def visit(block: Block, at: slice) -> list[tuple[Array, Array]]:
        own = to_shifts @ layout.by_row(scores[:, screened[at]], matrix.block_columns(block))
        places = np.column_stack([own.argmin(axis=1), own.argmax(axis=1)])
        return [(np.take_along_axis(own, places, axis=1), screened[at][places])]

    shifts, leaders = zip(*matrix.sum_blocks(visit, len(to_shifts)), strict=True)
    return np.hstack(shifts), np.hstack(leaders)


def _doubtful_rows(steps: _Steps, shifts: Array, leaders: Array) -> list[int]:
    """List the rows whose one step may be far from the refit, the most doubtful first."""
    leads = (shifts == shifts.max(axis=1)[:, None]) | (shifts == shifts.min(axis=1)[:, None])
    leading = leaders[leads][np.argsort(-np.abs(shifts[leads]))]
    leading = leading[steps.reach[leading] > _SHORT_STEP]
    # A row may have a coefficient to itself, or hold one whose error dwarfs the first step.
    alone, holding = (
        np.argsort(-np.nan_to_num(own))[: min(np.count_nonzero(own > least), _MOST_REFITS)]
        for own, least in ((steps.leverage, _HIGH_LEVERAGE), (steps.own_change, _SHORT_STEP))
    )
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(leading, holding, alone))
    return [row for row in dict.fromkeys(in_turn) if row is not None]
