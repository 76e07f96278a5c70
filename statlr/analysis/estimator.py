"""The `Estimator` protocol: one way to get from a sample to a `Fitted`."""

from typing import Protocol

from statlr.analysis.fitted import Fitted
from statlr.model_frame.sample import Sample
from statlr.solvers.base import Solver


class Estimator(Protocol):
    @property
    def solver(self) -> Solver: ...
    @property
    def penalty(self) -> str | None:
        """What goes before "penalty" in a title, if the likelihood is not all that is maximised."""

    @property
    def is_tuned(self) -> bool:
        """Whether every fit runs a cross-validation of its own."""

    @property
    def risk_caveat(self) -> str:
        """What a reader of absolute risks must know, if anything."""

    def fit(self, sample: Sample) -> Fitted: ...
    def for_refits(self) -> "Estimator":
        """Return this with the default solver, since a refit is wanted at its maximum."""
