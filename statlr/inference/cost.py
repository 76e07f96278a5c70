"""About how many seconds of one core a fit with random effects takes to refit, or to predict.

The figures come from the fit's sizes and never from a clock, so what is decided by them is the same
on every machine. They are right to a factor of about three.
"""

import math

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.formula.design import INTERCEPT
from statlr.inference.group_structure import group_structure

# In refits: a profile interval of a coefficient, and of a variance, correlation or ICC.
COEFFICIENT_PROFILE, VARIANCE_PROFILE = 1, 3
_SETTING_UP = 0.02
# For each row: to find the mode of one effect, and to add one point of the quadrature.
_EACH_EFFECT, _EACH_POINT = 1.5e-6, 1.5e-7
# This many parameters double the time.
_DOUBLING_RANK = 20


def refit_seconds(analysis: Analysis) -> float:
    random = require(analysis.fitted.random_effects, "This")
    effects = len(random.effects)
    each_row = _EACH_EFFECT * effects + _EACH_POINT * math.pow(random.nodes, effects)
    each_row *= 1 if analysis.recipe.response.is_binary else 2
    # Two nested levels find the inner modes again at each outer node.
    each_row *= 2 if random.nodes > 1 and len(analysis.recipe.random) > 1 else 1
    seconds = _SETTING_UP + analysis.sample.accounting.used * each_row
    return seconds * (1 + analysis.fitted.rank / _DOUBLING_RANK) + 1e-9 * _crossed(analysis) ** 3


def _crossed(analysis: Analysis) -> int:
    """Count the effects that cross the largest grouping, which share one dense matrix."""
    if len(groupings := analysis.recipe.random) == 1:
        return 0
    counts = [grouping.count for grouping in groupings]
    holds_largest = group_structure(analysis).within[counts.index(max(counts))]
    pairs = zip(groupings, holds_largest, strict=True)
    return sum(grouping.count * len(grouping.effects) for grouping, holds in pairs if not holds)


def averaging_seconds(analysis: Analysis) -> float:
    """Return the time to average every row's risks over the effects, once."""
    recipe, microseconds = analysis.recipe, 1.0
    if recipe.response.scale == "nominal":
        outcomes = len(recipe.response.labels)
        microseconds = min(0.3 * 6.0 ** min(outcomes - 2, 9), outcomes**3)
        # With slopes, each row has nodes of its own.
        if any(grouping.effects != (INTERCEPT,) for grouping in recipe.random):
            microseconds *= 10
    return 1e-6 * (microseconds + analysis.fitted.rank / 50) * analysis.sample.accounting.used
