"""The numbers behind the plots."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array, as_list, spread_rows
from statlr.data.columns import number_column
from statlr.data.frames import Table
from statlr.diagnostics import residuals
from statlr.effects import marginal, variables
from statlr.effects.baselines import is_ratio
from statlr.errors import StatlrError, listing
from statlr.findings.plan import ReportPlan, rounded
from statlr.inference.coefficients import INTERVAL, intervals, penalty_path
from statlr.validation.performance import Performance

MOST_OUTCOMES_DRAWN, _MOST_ROWS_DRAWN, _MOST_CURVES, _MOST_EFFECT_PLOTS = 40, 5000, 14, 6
# Each point of a curve is an average over all rows, so many rows get fewer points.
_FEWEST_POINTS, _MOST_POINTS, _ROWS_PREDICTED = 15, 30, 1e7


class EffectCurves(NamedTuple):
    """Adjusted probabilities along a variable, for each group of `by` and reported outcome."""

    variable: str
    is_discrete: bool
    points: list[Any]
    by: str | None
    groups: list[Any]
    # Curves, by the estimate and its two limits, by points.
    values: Array


class DecisionSurface(NamedTuple):
    # By the name of each of the two variables: its values on a grid, and in a sample of rows.
    grid: dict[str, Array]
    points: dict[str, Array]
    outcome_codes: Array
    # By iteration, or None: how far each outcome's log-probability is above the best of the rest.
    leads: dict[int | None, list[Array]]


def forest_rows(
    analysis: Analysis, terms: Sequence[str] | None, level: float, method: str | None
) -> tuple[Array, Array, str]:
    """Return the places of the slopes to draw, their estimates and limits, and the method's name."""
    design, table = analysis.recipe.design, intervals(analysis, level, method)
    shown = is_ratio(analysis)
    if terms is not None:
        columns = [at for term in as_list(terms) for at in design.columns_of(term)]
        shown = shown & np.isin(analysis.fitted.parameters.columns, columns)
    return np.flatnonzero(shown), table.to_numpy()[shown], str(table.columns.name)


def slope_paths(analysis: Analysis) -> tuple[pd.DataFrame, float]:
    """Return the slopes at each strength of the penalty, and this fit's strength."""
    coefficients = penalty_path(analysis).iloc[:, -len(analysis.is_slope) :]
    return coefficients.loc[:, analysis.is_slope], require(analysis.fitted.shrinkage, "This").lam


def _spread(variable: variables.Variable, sds: list[int]) -> list[float]:
    """Return values at these numbers of standard deviations from the mean, within the data."""
    return [min(max(variable.mean + k * variable.sd, variable.low), variable.high) for k in sds]


def _points(analysis: Analysis) -> int:
    affordable = _ROWS_PREDICTED / analysis.sample.accounting.used
    return int(np.clip(affordable, _FEWEST_POINTS, _MOST_POINTS))


def effect_curves(analysis: Analysis, name: str, by: str | None, level: float) -> EffectCurves:
    variable, response = variables.variable(analysis, name), analysis.recipe.response
    grid, groups = {name: variable.typical}, [None]
    if variable.levels is None:
        low, high = _spread(variable, [-3, 3])
        grid[name] = np.linspace(low, high, _points(analysis)).tolist()
    if by == name:
        raise StatlrError(f"by= takes a variable other than {name!r}.")
    if by is not None:
        other = variables.variable(analysis, by)
        spread = (rounded(other, value, other.sd) for value in _spread(other, [-1, 0, 1]))
        grid[by] = other.typical if other.levels else list(dict.fromkeys(spread))
        groups = list(map(other.label, grid[by]))
    points = list(variable.levels or grid[name])
    curves = len(groups) * len(response.labels[response.reported])
    if curves > _MOST_CURVES or len(points) > 60:
        raise StatlrError(
            f"Plotting {name!r} would take {curves} curves of {len(points)} points, too many to read."
        )
    # Rows come by the variable, then by the other, then by outcome.
    table = marginal.margins(analysis, None, grid, None, None, level)[INTERVAL].to_numpy()
    by_curve = table.reshape(len(points), curves, 3).transpose(1, 2, 0)
    return EffectCurves(name, variable.levels is not None, points, by, groups, by_curve)


def report_curves(plan: ReportPlan) -> list[EffectCurves]:
    """Return the curves of each pair that interacts, and of each other variable that bends."""
    design = plan.analysis.recipe.design
    names = [v.name for v in sorted(plan.variables, key=lambda v: v.levels is not None)]
    candidates = itertools.combinations(names, 2)
    pairs = [(a, b) for a, b in candidates if b in variables.partners(design, a)]
    unpaired = [name for name in plan.units if not any(name in pair for pair in pairs)]
    wanted = [*pairs, *((name, None) for name in unpaired if not variables.is_linear(design, name))]
    if not wanted:
        return []
    passes = 3 * _points(plan.analysis)
    plan.check_averaging(passes, "plot.effects")
    most = int(np.clip(plan.affordable_passes / passes, 1, _MOST_EFFECT_PLOTS))
    if len(wanted) > most:
        plan.omissions.append(
            f"Effect plots after the first {most} of {len(wanted)} are not drawn."
        )
    curves = []
    for pair in wanted[:most]:
        subject = f"The effect plot of {' and '.join(map(plan.label_of, filter(None, pair)))} is"
        curves.append(plan.attempt(subject, effect_curves, plan.analysis, *pair, 0.95))
    return list(filter(None, curves))


def curves_by_outcome(
    performance: Performance, curve_of: Callable[[Any], pd.DataFrame]
) -> dict[Any, pd.DataFrame]:
    """Return a curve for each reported outcome that occurs."""
    outcomes = performance.by_outcome["auc"].dropna().index
    if not 0 < len(outcomes) <= MOST_OUTCOMES_DRAWN:
        raise StatlrError(
            f"This plot needs rows with 2 to {MOST_OUTCOMES_DRAWN} different outcomes."
        )
    return {outcome: curve_of(outcome) for outcome in outcomes}


def roc_curves(performance: Performance) -> dict[Any, tuple[pd.DataFrame, float]]:
    """Return each outcome's curve, and the area under it."""
    curves, areas = curves_by_outcome(performance, performance.roc_curve), performance.by_outcome
    return {outcome: (curve, areas["auc"].loc[outcome]) for outcome, curve in curves.items()}


def calibration_curves(performance: Performance, groups: int) -> dict[Any, pd.DataFrame]:
    return curves_by_outcome(performance, partial(performance.calibration_curve, groups=groups))


def outcome_code(analysis: Analysis, outcome: Any) -> int:
    labels = analysis.recipe.response.labels
    if outcome is not None and outcome not in labels:
        raise StatlrError(f"outcome={outcome!r} is not among {listing(labels)}.")
    return len(labels) - 1 if outcome is None else labels.index(outcome)


def influential_rows(analysis: Analysis) -> pd.DataFrame:
    """Return the 500 rows of largest Cook's distance, in that order, and a sample of the rest."""
    table = residuals.influence(analysis, False)
    table["residual"] = np.asarray(residuals.residuals(analysis, "deviance", 0))
    table = table.dropna().sort_values("cooks_distance", ascending=False)
    rest = table.iloc[500:]
    return pd.concat([table.iloc[:500], rest.iloc[spread_rows(len(rest), _MOST_ROWS_DRAWN)]])


def decision_surface(analysis: Analysis, iterations: Sequence[int] | None) -> DecisionSurface:
    axes = _two_predictors(analysis)
    frame = analysis.sample.thinned(_MOST_ROWS_DRAWN).whole("A decision boundary")
    # Stay within the data, where any transform in the formula is known to be defined.
    mesh = np.meshgrid(*(np.linspace(axis.low, axis.high, 200) for axis in axes))
    grid, leads = {axis.name: values for axis, values in zip(axes, mesh, strict=True)}, {}
    for iteration in [None] if iterations is None else iterations:
        logs = np.nan_to_num(_surface(analysis, grid, iteration), neginf=-1e4)
        leads[iteration] = [log - np.delete(logs, k, 0).max(axis=0) for k, log in enumerate(logs)]
    points = {name: frame.table[name].values for name in grid}
    return DecisionSurface(grid, points, np.round(frame.rows.y), leads)


def _two_predictors(analysis: Analysis) -> list[variables.Variable]:
    require(analysis.fitted.risks, "A decision boundary")
    axes = [variables.variable(analysis, name) for name in analysis.recipe.design.variables]
    is_plane = len(axes) == 2 == len(analysis.recipe.without_groups().predictor_columns)
    if not is_plane or any(np.isnan(axis.mean) for axis in axes):
        raise StatlrError(
            "A decision boundary needs a model of exactly two numeric variables and no offset."
        )
    return axes


def _surface(analysis: Analysis, grid: dict[str, Array], iteration: int | None) -> Array:
    """Return the log-probabilities on a grid, at the estimate or at one iteration of the solver."""
    fitted, shape = analysis.fitted, next(iter(grid.values())).shape
    if iteration is not None:
        if not 0 <= iteration <= (last := len(fitted.heights) - 1):
            raise StatlrError(f"The fit has iterations 0 to {last}, not {iteration}.")
        fitted = fitted.at_iteration(iteration)
    columns = {name: number_column(values.ravel()) for name, values in grid.items()}
    table = Table(columns, pd.RangeIndex(int(np.prod(shape))))
    rows = analysis.recipe.without_groups().predictors(table)
    risks_of = require(fitted.risks, "A decision boundary")
    return risks_of(rows).log_probabilities().reshape(-1, *shape)
