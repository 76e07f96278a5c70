"""Any smooth function of the coefficients by the delta method, and tests of hypotheses on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.analysis import Analysis
from statlr.analysis.variance import Gradients
from statlr.arrays import Array, as_list
from statlr.errors import FormulaError, StatlrError
from statlr.inference.coefficients import coefficient_estimates
from statlr.inference.estimates import Estimates
from statlr.inference.expressions import Expressions, Tangent
from statlr.inference.hypotheses import chosen_test, likelihood_test, tests_table
from statlr.inference.intervals import ByProfile

_MOST_PROJECTIONS = 300


def _evaluated(analysis: Analysis, expressions: Expressions) -> tuple[Estimates, list[Tangent]]:
    parameters = analysis.fitted.parameters

    def valuation(weights: Array) -> float:
        if not np.isfinite(weights).all():
            return np.nan
        if np.isnan(value := parameters.linear(weights[None])[0][0]):
            raise StatlrError(
                f"{expressions.text!r} cannot be estimated: it depends on an aliased coefficient."
            )
        used.append(value)
        return float(value)

    used: list[float] = []
    tangents = expressions.tangents(valuation)
    is_limit = not np.isfinite(used).all()
    values = np.array([tangent.at(valuation) for tangent in tangents], dtype=np.float64)
    weights = np.array([tangent.gradient for tangent in tangents])
    if is_limit:
        raise StatlrError(
            f"{expressions.text!r} has no estimate by the delta method: it depends on a coefficient "
            f"that separation makes infinite. For finite estimates, {analysis.specification.remedy}."
        )
    # Outside this range, the square of a derivative is zero or infinite.
    steepest = np.abs(weights).max(axis=1)
    if np.isnan(values).any() or not ((steepest > 1e-150) & (steepest < 1e150)).all():
        raise StatlrError(
            f"{expressions.text!r} is undefined, flat or too steep at the estimates. Look for "
            "a division by zero, or the logarithm or root of a coefficient that is not positive."
        )
    labels, gradients = pd.Index([expressions.text] * len(values)), weights @ parameters.gradients
    return Estimates(labels, values, Gradients(gradients), analysis.variance), tangents


def derive(analysis: Analysis, wanted: Any, level: float) -> pd.DataFrame:
    texts = list(wanted.values()) if isinstance(wanted, Mapping) else as_list(wanted)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise FormulaError("derive takes text such as 'wait / cost', or a list or dict of such.")
    parts = []
    for text in texts:
        expressions = Expressions.read(text, analysis.fitted.parameters.names)
        if expressions.has_equations or len(expressions.trees) != 1:
            raise FormulaError(
                f"{text!r} is not one quantity. Give several in a list, and equations to test()."
            )
        parts.append(_evaluated(analysis, expressions)[0])
    labels = pd.Index(list(wanted) if isinstance(wanted, Mapping) else texts, name="quantity")
    values = np.concatenate([part.values for part in parts])
    gradients = Gradients(np.vstack([part.jacobian.gradients for part in parts]))
    return Estimates(labels, values, gradients, analysis.variance).table(level)


def hypothesis_test(
    analysis: Analysis, hypotheses: str | Sequence[str], test: str, level: float
) -> pd.DataFrame:
    """Test hypotheses jointly; a single one also gets its estimate, left side less right."""
    if isinstance(hypotheses, Mapping):
        raise FormulaError("test takes text such as 'smoke = 1', or a list of such.")
    test, text = chosen_test(analysis, test), ", ".join(map(str, as_list(hypotheses)))
    expressions = Expressions.read(text, analysis.fitted.parameters.names)
    sides, tangents = _evaluated(analysis, expressions)
    constants = np.array([tangent.value for tangent in tangents])
    if all(tangent.is_linear for tangent in tangents):
        kept = _independent(text, np.array([tangent.gradient for tangent in tangents]), -constants)
    elif test == "wald":
        kept = np.arange(len(tangents))
        if len(kept) > 1 and np.isfinite(sides.values).all():
            _check_distinct(analysis, expressions)
    else:
        raise StatlrError(
            f"test={test!r} is not available for {text!r}, which is not linear. Use test='wald', "
            "or write it as a linear hypothesis, such as 'a = 2 * b' for 'a / b = 2'."
        )
    tested = sides.differences(pd.Index(kept), kept, np.full(len(kept), -1))
    if test == "wald":
        result = tested.test()
    else:
        result = likelihood_test(analysis, test, tested.jacobian.gradients, -constants[kept])
    if np.isnan(result.statistic):
        raise StatlrError(
            f"{text!r} has no Wald test: it involves an infinite or all but undetermined "
            "coefficient, for which use test='lr', or more than the clusters can test."
        )
    table = tests_table(analysis, [result], pd.Index([text], name="hypothesis"), test)
    if len(tangents) == 1:
        columns = sides.wald(level)
        if test == "lr":
            unshifted = replace(sides, values=sides.values - constants)
            limits = ByProfile().limits(analysis, unshifted, None, level)
            columns |= {name: limit + constants for name, limit in limits.items()}
        elif test == "score":
            # Wald's limits could disagree with this p-value.
            columns["conf_low"] = columns["conf_high"] = np.full(1, np.nan)
        for name in ("estimate", "std_error", "conf_low", "conf_high"):
            table[name] = columns[name]
    return table


def _independent(text: str, weights: Array, values: Array) -> Array:
    """Return the places of those equations `weights @ b = values` from which the others follow."""
    sizes = np.abs(weights).max(axis=1)
    unit, values = weights / sizes[:, None], values / sizes
    pivots = scipy.linalg.qr(unit.T, mode="r", pivoting=True)[1]
    kept = np.sort(pivots[: np.linalg.matrix_rank(unit)])
    shares = np.linalg.lstsq(unit[kept].T, unit.T)[0].T
    shares[np.abs(shares) < 1e-12] = 0
    if (
        np.abs(shares @ values[kept] - values) > 1e-7 * np.abs(shares) @ np.abs(values[kept])
    ).any():
        raise StatlrError(f"The hypotheses {text!r} contradict each other.")
    return kept


def _check_distinct(analysis: Analysis, expressions: Expressions) -> None:
    """Refuse equations that are fewer where they hold than at the estimate, or that hold nowhere.

    Gauss-Newton steps, in units of the standard errors, lead to a point where they hold.
    """
    parameters = analysis.fitted.parameters
    scale = np.nan_to_num(coefficient_estimates(analysis).std_errors, nan=1.0)

    def linearised(shift: Array) -> Array:
        """Return a row for each equation: its gradient, and then its value."""

        def valuation(weights: Array) -> float:
            return float(parameters.linear(weights[None])[0][0] + weights @ (shift * scale))

        tangents = expressions.tangents(valuation)
        return np.array([[*line.gradient * scale, line.at(valuation)] for line in tangents])

    system, stride = linearised(shift := np.zeros(len(scale))), 1.0
    for _ in range(_MOST_PROJECTIONS):
        sizes = np.linalg.norm(system[:, :-1], axis=1).clip(1e-300)
        unit = system / sizes[:, None]
        step, _, rank, _ = np.linalg.lstsq(unit[:, :-1], unit[:, -1], rcond=1e-7)
        if rank == len(system) and np.abs(step).max() < 1e-9:
            return
        # A step that leaves a function's domain, or brings the equations no nearer, is halved.
        trial = linearised(shift - stride * step)
        is_nearer = math.hypot(*trial[:, -1] / sizes) < math.hypot(*unit[:, -1])
        if is_nearer and np.isfinite(trial).all():
            system, shift, stride = trial, shift - stride * step, 1.0
        else:
            stride /= 2
    raise StatlrError(
        f"The hypotheses {expressions.text!r} repeat or contradict each other, or hold nowhere near "
        "the estimates, so their degrees of freedom are unclear. Write them linearly if you can."
    )
