"""Rows with a known outcome and a prediction: what every metric is computed from."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Risks
from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.errors import DataError
from statlr.inference.conditioning import risks_for
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.parallel import by_blocks
from statlr.sampling.units import Entries


@dataclass(frozen=True, eq=False)
class Cases:
    """One entry for each row or, for events out of trials, two."""

    log_chances: Array  # outcomes by entries
    outcome: Array
    weights: Array
    # How many independent observations share each entry's weight.
    counts: Array
    # Where the entries come from, if a variance may be wanted; and which are left, if not all.
    frame: ModelFrame | None = None
    kept: Array | None = None

    @classmethod
    def of(cls, risks: Risks, rows: Rows) -> "Cases":
        log_chances = risks.log_probabilities()
        weights, counts = rows.each_weight, rows.each_frequency
        if rows.trials is None:
            return cls(log_chances, rows.y.astype(np.intp), weights, counts)
        shares = np.r_[1 - rows.y, rows.y]
        weights, counts = (
            np.tile(values, 2) * shares for values in (weights, counts * rows.trials)
        )
        return cls(np.tile(log_chances, 2), np.repeat([0, 1], len(rows)), weights, counts)

    def reweighted(self, multiplier: Array) -> "Cases":
        """Multiply each row's weight, and leave out what then has none."""
        if (multiplier == 1).all() and self.weights.all():
            return self
        weights = self.weights * np.tile(multiplier, len(self.weights) // len(multiplier))
        kept = np.flatnonzero(weights)
        log_chances, counts = self.log_chances.take(kept, axis=1), self.counts[kept]
        places = kept if self.kept is None else self.kept[kept]
        return Cases(log_chances, self.outcome[kept], weights[kept], counts, self.frame, places)

    def entries(self, cell: Array, values: Array) -> Entries:
        """Tie values, quantities by entries, to the rows that they belong to."""
        assert self.frame is not None
        places = np.arange(len(cell)) if self.kept is None else self.kept
        return Entries(self.frame, places % len(self.frame.rows), cell, values)

    def part(self, at: slice) -> "Cases":
        return Cases(self.log_chances[:, at], self.outcome[at], self.weights[at], self.counts[at])

    def log_odds(self, outcome: int) -> Array:
        if len(self.log_chances) == 2:
            return np.asarray(self.log_chances[outcome] - self.log_chances[1 - outcome])

        def against_the_rest(at: slice) -> Array:
            others = np.delete(self.log_chances[:, at], outcome, axis=0)
            rest = others.max(axis=0)
            rest += np.log(np.maximum(np.exp(others - np.maximum(rest, -1e300)).sum(axis=0), 1))
            return np.asarray(self.log_chances[outcome, at] - rest)

        return by_blocks(against_the_rest, len(self.outcome))


def cases_of(
    analysis: Analysis, frames: Source[ModelFrame], are_new: bool, random: str = "average"
) -> Source[Cases]:
    """Predict for every row of some model frames."""
    risks_of = risks_for(analysis, random, "Measuring predictions")

    def predicted(frame: ModelFrame) -> Cases:
        cases = Cases.of(risks := risks_of(frame.rows), frame.rows)
        if np.isnan(cases.log_chances[0]).any() or (are_new and risks.inestimable() is not None):
            raise DataError(
                "Some of these rows have no prediction; predict() shows which. Leave them out."
            )
        return replace(cases, frame=frame).reweighted(np.ones(1))

    return frames.map(predicted)
