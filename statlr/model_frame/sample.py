"""The sample behind a fit: how its rows were read, their totals and, unless stored, the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from statlr.arrays import Array, spread_rows
from statlr.data.frames import Frame
from statlr.data.selection import Accounting
from statlr.data.sources import Source
from statlr.errors import StatlrError
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.request import Request, model_frames
from statlr.model_frame.rows import Rows
from statlr.parallel import each, single_threaded_blas
from statlr.progress import with_progress

T = TypeVar("T")
R = TypeVar("R")

NEEDS_ROWS = (
    "needs the fitted rows, which a stored model does not hold. Fit the model again on its data."
)
# On fewer rows, threads that refit would mostly wait for the interpreter lock.
_THREADED_REFIT_ROWS = 8000


class Totals(NamedTuple):
    """Sums over the rows that do not depend on the coefficients. They add across partitions."""

    observations: int
    # The log binomial coefficients, and the log-likelihood of a perfect fit without them.
    constant: float = 0.0
    saturated: float = 0.0

    @classmethod
    def of(cls, rows: Rows) -> "Totals":
        observations = len(rows) if rows.frequency is None else int(rows.frequency.sum())
        if rows.trials is None or rows.weights is None:
            return cls(observations)
        events, trials = np.round(rows.y * rows.trials), rows.trials
        log_choices = -np.log1p(trials) - scipy.special.betaln(events + 1, trials - events + 1)
        perfect = scipy.special.xlogy(rows.y, rows.y) + scipy.special.xlogy(1 - rows.y, 1 - rows.y)
        constant = float(log_choices @ (rows.weights / trials))
        return cls(observations, constant, float(perfect @ rows.weights))


@dataclass(frozen=True, eq=False)
class Data:
    """The caller's data frame, what was asked of it, and the model frame of each partition."""

    source: Frame
    request: Request
    frames: Source[ModelFrame]
    # For a Dask frame, the few weighted rows that the design was learned from.
    pilot: Source[Rows] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    recipe: Recipe
    accounting: Accounting
    totals: Totals
    # The weight of each outcome.
    outcome_totals: Array
    # None for a model that was loaded from a file.
    data: Data | None

    def data_for(self, purpose: str = "This") -> Data:
        if self.data is None:
            raise StatlrError(f"{purpose} {NEEDS_ROWS}")
        return self.data

    def frames(self, purpose: str = "This", extra: Sequence[str] = ()) -> Source[ModelFrame]:
        """Return the model frames, from which the `extra` columns of the data can be read too."""
        data = self.data_for(purpose)
        if data.source.is_partitioned and not set(extra) <= set(data.request.columns):
            return model_frames(data.source, data.request, self.recipe, extra)
        return data.frames

    def whole(self, purpose: str = "This") -> ModelFrame:
        """Return the one model frame of all rows, which a Dask frame refuses."""
        return self.frames(purpose).whole(purpose)

    def total(self, function: Callable[[Rows], R], purpose: str = "This") -> R:
        """Add a function over the rows of all partitions."""
        return self.frames(purpose).total(lambda frame: function(frame.rows))

    def thinned(self, most: int) -> "Sample":
        """Keep about `most` of the rows, to draw or to refit. The totals stay those of all."""
        data, share = self.data_for("Sampling the rows"), most / self.accounting.used
        if share >= 1:
            return self

        def thin(frame: ModelFrame) -> ModelFrame:
            return frame.take(spread_rows(len(frame.rows), math.ceil(share * len(frame.rows))))

        return replace(self, data=replace(data, frames=data.frames.map(thin)))

    def each_refit(self, refit: Callable[[T], R], items: Sequence[T], purpose: str) -> list[R]:
        """Run independent refits, side by side when each is long enough to gain from it."""
        threaded = self.frames(purpose).in_memory and self.accounting.used > _THREADED_REFIT_ROWS
        with single_threaded_blas():
            return list(with_progress(each(refit, items, threaded=threaded), purpose, len(items)))
