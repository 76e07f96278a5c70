"""What a report will cover, how much work it can afford, and the record of what was cut short."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array, weighted_quantiles
from statlr.caching import cached_property
from statlr.effects import variables
from statlr.effects.odds import check_units
from statlr.effects.variables import Variable
from statlr.errors import StatlrError
from statlr.formula.functions.transforms import quantile_sketch
from statlr.inference import cost
from statlr.inference.variance_components import variance_parameters
from statlr.model_frame.frame import ModelFrame

T = TypeVar("T")

_MOST_LEVELS, _MOST_VARIABLES, MOST_OUTCOMES = 25, 60, 8
# Rows times coefficients squared, beyond which a profile for each coefficient takes too long.
_MOST_PROFILE_WORK = 1e9
# Rows times values for each row, over all the predictions of one section.
_MOST_PREDICTION_WORK = 1e10
# With random effects, what a section aims to spend. One that cannot be cut down may take more.
_SECTION_SECONDS = 8


def as_clause(sentence: object) -> str:
    """Lower the first letter, for text that follows other words, unless it starts a name."""
    text = str(sentence)
    return text if text.startswith(("Brant", "Firth")) else text[:1].lower() + text[1:]


class ReportPlan:
    """What the sections of a report share. `label_of` gives a column's name for the reader."""

    def __init__(
        self, analysis: Analysis, units: Mapping[str, Any], label_of: Callable[[str], str]
    ) -> None:
        check_units(analysis, units)
        self.analysis, self.label_of = analysis, label_of
        # A sentence for each thing that was left out, sampled or simplified, which says why.
        self.omissions: list[str] = []
        self.variables = list(self._listed_variables())
        # For each continuous variable, the step or the values that its effects are for.
        self.units = {
            variable.name: _reported_unit(analysis, variable, units.get(variable.name))
            for variable in self.variables
            if variable.levels is None
        }

    def attempt(self, subject: str, compute: Callable[..., T], *arguments: Any) -> T | None:
        """Return what is computed; or, if that is refused, record why `subject` is left out."""
        try:
            return compute(*arguments)
        except StatlrError as error:
            self.omissions.append(f"{subject} left out: {as_clause(error)}")
            return None

    def _listed_variables(self) -> Iterator[Variable]:
        names = self.analysis.recipe.design.variables
        if len(names) > _MOST_VARIABLES:
            self.omissions.append(
                f"Tables show the first {_MOST_VARIABLES} of {len(names):,} variables."
            )
        for name in names[:_MOST_VARIABLES]:
            try:
                variable = variables.variable(self.analysis, name)
            except StatlrError as error:
                self.omissions.append(str(error))
                continue
            if (count := len(variable.levels or ())) > _MOST_LEVELS:
                self.omissions.append(
                    f"The {count:,} levels of {self.label_of(name)} are adjusted for, but not listed."
                )
            else:
                yield variable

    @property
    def affordable_refits(self) -> float:
        """How many refits with random effects one section has time for."""
        return _SECTION_SECONDS / cost.refit_seconds(self.analysis)

    @property
    def _profiles_take_long(self) -> bool:
        analysis, fitted = self.analysis, self.analysis.fitted
        if not analysis.recipe.random:
            work = require(fitted.refits, "A report").size * fitted.rank**2
            penalty = analysis.specification.estimator.penalty
            return work * (8 if penalty else 1) > _MOST_PROFILE_WORK
        # A coefficient has two intervals and a test. A grouping has an ICC.
        variances = variance_parameters(analysis)
        refits = (2 * cost.COEFFICIENT_PROFILE + 1) * (fitted.rank - variances)
        refits += cost.VARIANCE_PROFILE * (variances + len(analysis.recipe.random)) + variances
        return refits > 3 * self.affordable_refits

    @cached_property
    def uses_profiles(self) -> bool:
        """Whether profile intervals and likelihood-ratio tests are both valid and affordable."""
        analysis, fitted = self.analysis, self.analysis.fitted
        if not (analysis.trusts_likelihood and fitted.converged):
            return False
        require(fitted.refits, "A report")
        if self._profiles_take_long:
            reason = "take long at this size"
        elif analysis.sample.frames().in_memory or fitted.prefers_profile:
            return True
        else:
            reason = "read the partitions many times"
        self.omissions.append(f"Intervals and tests are Wald's, because profiles would {reason}.")
        return False

    @property
    def affordable_passes(self) -> float:
        """How many times one section has time to predict every row."""
        if self.analysis.recipe.random:
            return _SECTION_SECONDS / cost.averaging_seconds(self.analysis)
        design, outcomes = self.analysis.recipe.design, len(self.analysis.recipe.response.labels)
        width = sum(factor.width for factor in design.factors) + len(design.terms) + 5 * outcomes
        return _MOST_PREDICTION_WORK / (self.analysis.sample.accounting.used * width)

    def check_averaging(self, passes: float, method: str) -> None:
        """Refuse a section whose least work, in averaged predictions of every row, is far too long."""
        if self.analysis.recipe.random and passes > 2 * self.affordable_passes:
            raise StatlrError(
                f"averaging over the random effects would take long; see the fit's {method}()."
            )


def _reported_unit(analysis: Analysis, variable: Variable, unit: Any) -> Any:
    """Return the caller's unit; else one unit of a line, or the quartiles of a curve.

    Where one unit is far too short or too long a step for the data, take a power of ten.
    """
    if unit is not None:
        return list(dict.fromkeys(unit)) if np.ndim(unit) else unit
    mean, sd = variable.mean, variable.sd
    if variables.is_linear(analysis.recipe.design, variable.name):
        return 1 if 0.1 <= sd < 1000 or not sd else 10.0 ** math.floor(math.log10(sd))

    def sketch(frame: ModelFrame) -> list[tuple[Array, Array]]:
        values = frame.table[variable.name].values.astype(np.float64)
        is_known = ~np.isnan(values)
        return [quantile_sketch(values[is_known], frame.rows.each_weight[is_known])]

    values, weights = map(np.concatenate, zip(*analysis.sample.frames().total(sketch), strict=True))
    low, high = weighted_quantiles(values, weights, np.array([0.25, 0.75]))
    if low == high:
        low, high = max(mean - sd, variable.low), min(mean + sd, variable.high)
    return rounded(variable, low, high - low), rounded(variable, high, high - low)


def rounded(variable: Variable, value: float, spread: float) -> float:
    """Round a value to two digits of itself or of `spread`, and more if it would leave the data."""
    size = min((abs(number) for number in (value, spread) if number), default=1.0)
    # A mean that is zero but for rounding is zero.
    size = size if size > 1e-9 * spread or variable.low > 0 else spread
    first = 1 - math.floor(math.log10(size))
    tried = (round(float(value), decimals) + 0.0 for decimals in range(first, first + 16))
    within = (number for number in tried if variable.low <= number <= variable.high)
    return next(within, float(value))
