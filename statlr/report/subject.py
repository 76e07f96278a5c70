"""What a report's sections share: the fit, its names, and a record of what was cut short."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.caching import cached_property
from statlr.effects import by_variable, variables
from statlr.effects.variables import Variable
from statlr.errors import StatlrError
from statlr.formula.design import Term
from statlr.inference.intervals import interval_method
from statlr.report.names import Names, in_words

MOST_LEVELS, MOST_VARIABLES, MOST_OUTCOMES = 25, 60, 8
# Rows times coefficients squared, beyond which a profile for each coefficient takes too long.
_MOST_PROFILE_WORK = 1e9
# Rows times values for each row, over all the predictions of one section.
_MOST_PREDICTION_WORK = 1e10


def as_clause(sentence: object) -> str:
    """Lower the first letter, for text that follows other words, unless it starts a name."""
    text = str(sentence)
    return text if text.startswith(("Brant", "Firth")) else text[:1].lower() + text[1:]


@dataclass(frozen=True, eq=False)
class Subject:
    analysis: Analysis
    names: Names
    units: Mapping[str, Any]
    # What was left out, sampled or simplified, and why.
    shortcuts: list[str] = field(default_factory=list)

    @cached_property
    def variables(self) -> list[Variable]:
        """The variables that the tables show."""
        shown, every = [], self.analysis.recipe.design.variables
        if len(every) > MOST_VARIABLES:
            self.shortcuts.append(
                f"Tables show the first {MOST_VARIABLES} of {len(every):,} variables."
            )
        for name in every[:MOST_VARIABLES]:
            try:
                own = variables.variable(self.analysis, name)
            except StatlrError as error:
                self.shortcuts.append(str(error))
                continue
            if own.levels is not None and len(own.levels) > MOST_LEVELS:
                self.shortcuts.append(
                    f"The {len(own.levels):,} levels of {self.names.column(name)} are "
                    "adjusted for, but not listed."
                )
            else:
                shown.append(own)
        return shown

    @cached_property
    def changes(self) -> dict[str, Any]:
        """For each variable, the step or the two values that its effects are for; None if discrete."""
        return {
            own.name: by_variable.reported_change(self.analysis, own, self.units)
            for own in self.variables
        }

    @property
    def in_offset(self) -> str:
        """Name the tables' variables that an offset reads too, if there are any."""
        read = self.analysis.recipe.offset_columns
        return in_words([self.names.column(own.name) for own in self.variables if own.name in read])

    @property
    def work(self) -> float:
        """Rows times coefficients: about what one pass costs."""
        return require(self.analysis.fitted.refits, "A report").size * max(
            self.analysis.fitted.rank, 1
        )

    @cached_property
    def can_refit_often(self) -> bool:
        specification, estimate = self.analysis.specification, self.analysis.fitted
        if not (self.analysis.trusts_likelihood and estimate.converged):
            return False
        work = self.work * estimate.rank * (8 if specification.estimator.penalty else 1)
        needs_profiles = interval_method(self.analysis, None).name == "profile"
        if work > _MOST_PROFILE_WORK:
            reason = "take long at this size"
        elif not (self.analysis.sample.frames().in_memory or needs_profiles):
            reason = "read the partitions many times"
        else:
            return True
        self.shortcuts.append(f"Intervals and tests are Wald's, because profiles would {reason}.")
        return False

    def variables_of(self, term: Term) -> set[str]:
        factors = self.analysis.recipe.design.factors
        return {name for number in term.factors for name in factors[number].expression.columns}

    @property
    def affordable_passes(self) -> float:
        """How many times one section has time to predict every row."""
        design, outcomes = self.analysis.recipe.design, len(self.analysis.recipe.response.labels)
        width = sum(factor.width for factor in design.factors) + len(design.terms) + 5 * outcomes
        return _MOST_PREDICTION_WORK / (self.analysis.sample.accounting.used * width)

    @property
    def outcome(self) -> str:
        return self.names.column(self.analysis.recipe.response.label)

    def outcome_level(self, value: Any) -> str:
        return self.names.level(self.analysis.recipe.response.label, value)

    def figure(self, width: float, height: float) -> Any:
        from matplotlib.figure import Figure

        return Figure(figsize=(width, height), layout="constrained")
