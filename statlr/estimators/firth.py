"""Firth's bias-reduced `Estimator`."""

from statlr.estimators.held import FirthHeldMaxima
from statlr.estimators.likelihood_ratios import LikelihoodRatios, PenalisedRatios
from statlr.estimators.maximum import Maximum
from statlr.estimators.maximum_likelihood import LikelihoodFit, MaximumLikelihood
from statlr.estimators.multimodal import FirthMaximiser
from statlr.estimators.problem import Problem
from statlr.estimators.solve import solve
from statlr.model_frame.sample import Sample


class BiasReduced(MaximumLikelihood):
    penalty = "Firth's"
    risk_caveat = "Firth's penalty overstates the risk of a rare outcome, and so its differences."

    def solved(self, problem: Problem, sample: Sample) -> LikelihoodFit:
        return _FirthFit(self, solve(problem, self.solver, FirthMaximiser), sample, problem)

    def restored(self, maximum: Maximum, sample: Sample, lam: float | None) -> LikelihoodFit:
        return _FirthFit(self, maximum, sample, None)


class _FirthFit(LikelihoodFit):
    prefers_profile = True

    @property
    def notes(self) -> list[str]:
        return [
            "Firth's penalty: estimates are bias-reduced. Deviance and AIC leave the penalty out."
        ]

    def ratios(self, problem: Problem) -> LikelihoodRatios:
        return PenalisedRatios(FirthHeldMaxima(problem, self.maximum, self.estimator.solver))
