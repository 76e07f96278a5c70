"""What the caller asked for, with each keyword resolved to what implements it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from statlr.analysis.estimator import Estimator
from statlr.analysis.fitted import Fitted
from statlr.analysis.variance import Variance, VarianceRecord
from statlr.families.links import Link
from statlr.formula.evaluation.expression import Expression
from statlr.formula.parsing.parser import Formula
from statlr.model_frame.response import Scale
from statlr.model_frame.roles import Roles
from statlr.model_frame.sample import Sample

VarianceMaker = Callable[[Fitted, Sample, VarianceRecord | None], Variance]


@dataclass(frozen=True, eq=False)
class Specification:
    # The name of the function that was called, and every keyword that it takes.
    model: str
    keywords: Mapping[str, Any]
    formula: Formula
    # Such as "ordinal probit regression".
    title: str
    scale: Scale
    # The event, the reference outcome or the order of outcomes, as the model takes.
    chosen: Any
    roles: Roles
    link: Link
    estimator: Estimator
    variance: VarianceMaker
    # Advice that leads to finite estimates, and that this model will not then refuse.
    remedy: str
    # None in a stored model, which keeps only the keyword's text.
    subset: Expression | None = None

    @property
    def nonproportional(self) -> tuple[str, ...]:
        return tuple(self.keywords.get("nonproportional", ()))

    def for_refits(self, formula: Formula | None = None) -> "Specification":
        return replace(self, estimator=self.estimator.for_refits(), formula=formula or self.formula)
