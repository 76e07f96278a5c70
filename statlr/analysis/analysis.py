"""A finished fit with all that it was made from. Inference is functions of this record."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.fitted import Fitted, Likelihood, require
from statlr.analysis.specification import Specification
from statlr.analysis.variance import Trust, Variance, VarianceRecord
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.frames import Frame
from statlr.errors import StatlrError
from statlr.formula.design import Design
from statlr.model_frame.reading import read_sample
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.request import Request
from statlr.model_frame.sample import Data, Sample


class Search(NamedTuple):
    """How terms of a design, by their numbers, are to be selected."""

    design: Design
    start: frozenset[int]
    fixed: frozenset[int]
    direction: str
    charge: float  # for each coefficient


class Stepped(NamedTuple):
    """How a fit's terms were selected, so that validation can do it again."""

    search: Search
    widest: "Analysis"
    trace: pd.DataFrame


class Stored(NamedTuple):
    """The results that only the rows can give, as a stored model keeps them for its summary."""

    variance: VarianceRecord | None = None
    null_fit: tuple[float, int] | None = None
    overall_test: tuple[str, float, int, float] | None = None
    separated_rows: int | None = None
    crossed_rows: int | None = None
    dispersion: tuple[float, float, float, float] | None = None
    constant: Array | None = None
    # The columns of the default table of coefficients, if it is by profile likelihood.
    profile: dict[str, Array] | None = None
    group_structure: tuple[Array, Array] | None = None
    # Each variance component's 95% profile limits, and each variance's test.
    components: tuple[Sequence[Sequence[float]], Sequence[Sequence[Any]]] | None = None
    # The same limits of each intraclass correlation, as odds.
    icc_odds: Sequence[Sequence[float]] | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    specification: Specification
    sample: Sample
    fitted: Fitted
    stepped: Stepped | None = None
    # Notes that do not follow from the rest of the record.
    remarks: tuple[str, ...] = ()
    stored: Stored = Stored()  # noqa: RUF009

    @property
    def recipe(self) -> Recipe:
        return self.sample.recipe

    @cached_property
    def variance(self) -> Variance:
        return self.specification.variance(self.fitted, self.sample, self.stored.variance)

    @property
    def trusts_likelihood(self) -> bool:
        """Whether likelihood ratios may be referred to the chi-squared distribution."""
        return self.variance.trust is Trust.FULL

    @cached_property
    def is_slope(self) -> Array:
        return np.asarray(self.fitted.parameters.blocks == "slope")

    def check_likelihood(self, purpose: str) -> None:
        """Refuse what rests on likelihood ratios, where they are not valid."""
        if not self.trusts_likelihood:
            raise StatlrError(
                f"{purpose} is not available: it assumes that the likelihood is right, which this "
                "fit's weights, penalty or covariance say it is not. Use Wald's method or the "
                "bootstrap."
            )
        if not self.fitted.converged:
            raise StatlrError(
                f"{purpose} needs a fit that has converged; raise or remove max_iter."
            )

    def likelihood(self, purpose: str) -> Likelihood:
        """Return the likelihood, for inference from its ratios."""
        self.check_likelihood(purpose)
        return require(self.fitted.likelihood, purpose)

    def without(self, columns: Collection[int]) -> "Analysis":
        """Fit the model again without some columns of the design."""
        if not columns:
            return self
        kept = set(range(len(self.recipe.design.names))) - set(columns)
        fitted = require(self.fitted.refits, "A refit").fit(kept)
        return replace(self, specification=self.specification.for_refits(), fitted=fitted)

    def without_rows(self) -> "Analysis":
        """Return what is enough to predict, and small enough to send to Dask's workers."""
        sample, stored = replace(self.sample, data=None), Stored(self.variance.record)
        return Analysis(self.specification, sample, self.fitted.without_rows(), stored=stored)


def analyse(
    specification: Specification,
    frame: Frame,
    scope: Mapping[str, Any],
    earlier: Data | None = None,
) -> Analysis:
    """Fit on all usable rows of the frame, or on those of them that an `earlier` fit used."""
    keywords, chosen = specification.keywords, specification.chosen
    request = Request.resolve(specification.formula, frame.names, scope, specification.roles)
    is_share, is_strict = keywords.get("fractional", False), keywords["missing"] == "raise"
    response = replace(request.response, scale=specification.scale, fractional=is_share)
    request = replace(request, response=response, chosen=chosen, raise_on_missing=is_strict)
    sample = read_sample(replace(request, subset=specification.subset), frame, earlier)
    return Analysis(specification, sample, specification.estimator.fit(sample))


def reanalyse(
    specification: Specification, sample: Sample, scope: Mapping[str, Any] | None = None
) -> Analysis:
    """Fit another specification to the rows of an earlier sample."""
    data, names = sample.data_for("A refit"), ChainMap(sample.recipe.captured, dict(scope or {}))
    return analyse(specification, data.source, names, data)
