"""A finished fit with all that it was made from. Inference is functions of this record."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array, spread_rows
from statlr.caching import cached_property
from statlr.data.frames import Frame
from statlr.data.selection import Accounting
from statlr.data.sources import Source
from statlr.errors import StatlrError
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import KEPT_FOR_REFITS, Problem, in_basis
from statlr.estimators.solve import solve
from statlr.estimators.specification import Specification
from statlr.formula.design import Design
from statlr.likelihood.summed import Summed
from statlr.model_frame.recipe import ModelFrame, Recipe
from statlr.model_frame.request import Request, samples_of
from statlr.model_frame.rows import Rows

P = ParamSpec("P")
R = TypeVar("R")


class Totals(NamedTuple):
    """Sums over the rows that do not depend on the coefficients. They add across partitions."""

    observations: int
    # The log binomial coefficients, and the log-likelihood of a perfect fit without them.
    constant: float
    saturated: float

    @classmethod
    def of(cls, rows: Rows) -> "Totals":
        observations = len(rows) if rows.frequency is None else int(rows.frequency.sum())
        if rows.trials is None or rows.weights is None:
            return cls(observations, 0.0, 0.0)
        events, trials = np.round(rows.y * rows.trials), rows.trials
        log_choices = -np.log1p(trials) - scipy.special.betaln(events + 1, trials - events + 1)
        perfect = scipy.special.xlogy(rows.y, rows.y) + scipy.special.xlogy(1 - rows.y, 1 - rows.y)
        return cls(
            observations,
            float(log_choices @ (rows.weights / trials)),
            float(perfect @ rows.weights),
        )


@dataclass(frozen=True, eq=False)
class Data:
    """The rows behind a fit."""

    frame: Frame
    request: Request
    samples: Source[ModelFrame]
    problem: Problem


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


@dataclass(frozen=True, eq=False)
class Analysis:
    specification: Specification
    recipe: Recipe
    accounting: Accounting
    totals: Totals
    outcome_totals: Array
    estimate: Maximum
    # None for a model that was loaded from a file.
    data: Data | None
    stepped: Stepped | None = None
    # Notes that do not follow from the rest of the record.
    remarks: tuple[str, ...] = ()
    memory: dict[tuple[Any, ...], Any] = field(default_factory=dict)

    def rows_for(self, purpose: str = "This") -> Data:
        if self.data is None:
            raise StatlrError(
                f"{purpose} needs the fitted rows, which a stored model does not hold. "
                "Fit the model again on its data."
            )
        return self.data

    @cached_property
    def index(self) -> "pd.Index[Any]":
        """The names of the reported coefficients."""
        full = self.estimate.coordinates.full
        return full.coefficient_index(self.recipe.design.names, self.recipe.response.labels)

    @cached_property
    def flat_names(self) -> list[str]:
        return [
            ":".join(map(str, name)) if isinstance(name, tuple) else name for name in self.index
        ]

    @cached_property
    def is_slope(self) -> Array:
        """Flags the coefficients that are neither intercepts nor cut points."""
        return np.asarray(
            self.estimate.coordinates.design_column >= self.recipe.design.has_intercept
        )

    def working_rows(self, purpose: str = "This") -> Source[Rows]:
        """Return the rows used, never collapsed, as the estimate's model reads them."""
        estimate = self.estimate
        return self.rows_for(purpose).samples.map(lambda sample: estimate.working_rows(sample.rows))

    def samples_with(self, names: Sequence[str], purpose: str) -> Source[ModelFrame]:
        """Return the rows used, with these columns of the frame whether the model has them or not."""

        def extended(sample: ModelFrame) -> ModelFrame:
            table = sample.frame.read(name for name in names if name not in sample.table.columns)
            table = table if sample.positions is None else table.take(sample.positions)
            return replace(sample, table=sample.table.assign(table.columns))

        data = self.rows_for(purpose)
        if data.frame.is_partitioned and not set(names) <= set(data.request.columns):
            return samples_of(data.frame, data.request, self.recipe, names).map(extended)
        return data.samples.map(extended)

    def thinned(self, most: int) -> "Analysis":
        """Return the same estimate with about `most` of its rows, to draw or to refit."""
        data, share = self.rows_for("Sampling the rows"), most / self.accounting.used
        if share >= 1:
            return self
        samples = data.samples.map(
            lambda own: own.take(spread_rows(len(own.rows), math.ceil(share * len(own.rows))))
        )
        return replace(self, data=replace(data, samples=samples), memory=dict(self.memory))

    def without(self, columns: Collection[int]) -> "Analysis":
        """Fit the model again without some columns of the design."""
        if not columns:
            return self
        data = self.rows_for("A refit")
        problem = data.problem.on(np.setdiff1d(data.problem.model.columns, list(columns)))
        specification = self.specification.for_refits()
        estimate = solve(problem, firth=specification.is_firth)
        return replace(
            self,
            specification=specification,
            estimate=estimate,
            data=replace(data, problem=problem),
            memory={},
        )

    def likelihood(self, purpose: str = "This") -> Summed:
        """Return the plain likelihood of `theta`: no penalty, and not the limit."""
        self.rows_for(purpose)
        return self._likelihood

    @cached_property
    def _likelihood(self) -> Summed:
        problem, basis = self.rows_for().problem, self.estimate.coordinates.basis
        data = in_basis(problem.data, basis, KEPT_FOR_REFITS)
        return Summed(problem.model.on(basis.columns), data, problem.information_cost)


def remembered(
    function: Callable[Concatenate[Analysis, P], R],
) -> Callable[Concatenate[Analysis, P], R]:
    """Compute a function of an analysis once for each tuple of positional arguments."""

    @functools.wraps(function)
    def recall(analysis: Analysis, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        key = (function.__name__, *arguments)
        if key not in analysis.memory:
            analysis.memory[key] = function(analysis, *arguments, **keywords)
        result: R = analysis.memory[key]
        return result

    return recall
