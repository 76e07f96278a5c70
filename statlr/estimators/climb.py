"""Climbing a likelihood in one basis, and taking the limit if it has no top."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.sources import Source
from statlr.errors import StatlrError
from statlr.estimators.cones import Undecided
from statlr.estimators.maximum import Coordinates, Maximum
from statlr.estimators.peaks import free_peaks
from statlr.estimators.problem import Problem
from statlr.estimators.separation import (
    Separation,
    Subspace,
    decide,
    decide_finely,
    flat_directions,
)
from statlr.estimators.start import starting_point
from statlr.likelihood.firth import Firth
from statlr.likelihood.model import Model
from statlr.likelihood.summed import Summed
from statlr.matrix.linalg import cholesky, inverse_root_of
from statlr.model_frame.rows import Rows
from statlr.parallel import THREADED_ROWS
from statlr.solvers.base import Solution, Solver
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.objective import Objective
from statlr.solvers.restricted import Restricted, coordinate_axes
from statlr.solvers.weighted_qr import WeightedQR

# Up to this many entries, the linear program takes every direction, which is the more exact way.
_SMALL_PROGRAM = 500_000
# An information that costs this many passes is dear. A direction with this much is well known.
_DEAR, _WELL_KNOWN = 1, 100.0
_LARGEST_FINE_PROGRAM = 30_000_000
# Rows times coefficients squared: about a minute for each step.
_LARGEST_QR = 1e12
_LOST_TO_ROUNDING = 1e-3
# Information in a standardised column, for each unit of weight.
_DWARFING = 1e8
_PILOT_SOLVER = Newton(tol=0.02)
_APPROACH = Newton(tol=0.3)
DEFAULT_SOLVER = Newton()


def limit_likelihood(plain: Summed, separation: Separation | None) -> Restricted:
    """Return the limit of a likelihood, if it is separated, in the coordinates that it determines."""
    size = plain.model.layout.size
    if separation is None:
        return Restricted(plain, np.zeros(size), coordinate_axes(size, np.arange(size)))
    limit = replace(plain, model=plain.model.with_direction(separation.direction))
    return Restricted(limit, np.zeros(size), coordinate_axes(size, separation.unbounded.free))


class _Lead(NamedTuple):
    start: Array
    curvature: Array | None = None
    # Whether separation is already decided for all rows, and if there is any, what it is.
    decided: bool = False
    separation: Separation | None = None


def _is_still_flat(limit: Maximum) -> bool:
    information = np.asarray(limit.information)[np.ix_(limit.free, limit.free)]
    return flat_directions(replace(limit.solution, information=information)) is not None


def _has_lost_errors(estimate: Maximum) -> bool:
    return estimate.is_ill_conditioned and bool(
        estimate.lost_to_rounding(np.eye(estimate.rank)[estimate.free], sandwich=False).any()
    )


def _unconverged(estimate: Maximum) -> Maximum:
    return replace(estimate, solution=replace(estimate.solution, converged=False))


def _tempered(start: Array, trial: Solution) -> Array:
    """Move from `start` towards a pilot's estimate only in the directions that it knows well."""
    assert trial.information is not None
    moved = trial.information @ (trial.theta - start)
    return np.asarray(start + cholesky(trial.information, _WELL_KNOWN).solve(moved))


@dataclass(frozen=True, eq=False)
class Climb:
    problem: Problem
    plain: Summed
    pilot: Source[Rows] | None
    coordinates: Coordinates
    firth: bool
    gram: Array | None

    @property
    def model(self) -> Model:
        return self.plain.model

    @property
    def objective(self) -> Objective:
        return Firth(self.plain) if self.firth else self.plain

    @cached_property
    def start(self) -> Array:
        return starting_point(self.problem, replace(self.plain, data=self.pilot or self.plain.data))

    @property
    def first_curvature(self) -> Array | None:
        """Where the information is dear, its value at the start, which the rank's Gram matrix gives."""
        if (
            self.gram is None
            or self.problem.information_cost < _DEAR
            or self.model.layout.size != len(self.gram)
        ):
            return None
        totals = self.problem.outcome_totals
        return (
            np.asarray(self.gram * totals.prod() / totals.sum())
            if self.model.family.is_canonical
            else None
        )

    def lead(self) -> _Lead:
        """Fit the pilot, for a start and for what it shows about separation."""
        if self.pilot is None:
            return _Lead(
                self.start, self.first_curvature if self.problem.rows > THREADED_ROWS else None
            )
        pilot = replace(self.plain, data=self.pilot)
        trial = _PILOT_SOLVER.maximize(pilot, self.start, self.first_curvature)
        if not trial.converged:
            return _Lead(self.start)
        if (flat := flat_directions(trial)) is None:
            start = trial.theta
            if self.firth:
                # The plain maximum is near the penalised one, and much cheaper to approach.
                start = _APPROACH.maximize(
                    self.plain, start, trial.information, height_only=True
                ).theta
            return _Lead(start, trial.information)
        if self.firth or not len(flat.free):
            return _Lead(_tempered(self.start, trial))
        # What the pilot's rows pin down, all rows do, so only the rest can be separated.
        found = decide(self.model, self.plain.data, flat, trial.theta)
        if found is not None and len(found.unbounded.pivots) == len(flat.pivots):
            return _Lead(trial.theta, trial.information, True, found)
        return _Lead(_tempered(self.start, trial), None, True, found)

    def by_newton(self, solver: Newton) -> Maximum:
        """Fit quickly and, if rounding leaves that in any doubt, again with more care."""
        try:
            quick = self.quickly(solver)
        except Undecided:
            quick = None
        if quick is not None:
            is_stopped = solver.max_iter is not None and not quick.solution.converged
            is_level = is_stopped or self.is_level(quick, solver)
            can_do_better = not self.firth and self.problem.rows * quick.rank**2 < _LARGEST_QR
            if is_stopped or not can_do_better or (is_level and not _has_lost_errors(quick)):
                return quick if is_level else _unconverged(quick)
        highest = -np.inf if quick is None else quick.loglik
        for separation in self.verdicts(quick):
            careful = self.by_qr(separation, quick)
            # A true maximum, or limit, is at least as likely as any other point.
            if careful.solution.converged and careful.loglik > highest - _LOST_TO_ROUNDING:
                return careful
            highest = max(highest, careful.loglik)
        return _unconverged(careful)

    def is_level(self, estimate: Maximum, solver: Newton) -> bool:
        """Tell whether the score is zero, by an information that can be trusted to say so."""
        solution, weight = estimate.solution, self.problem.outcome_totals.sum()
        allowed = max(max(solver.tol, 1e-6) * estimate.rank * np.sqrt(weight), 1e-4)
        if not solution.converged or solution.distance > allowed:
            return False
        diagonal = np.asarray(estimate.information).diagonal()
        if self.firth or not (is_huge := diagonal > _DWARFING * weight).any():
            return True
        # A wild row that is still losing its weight dwarfs what the others have left to say.
        likelihood = Summed(estimate.model, self.plain.data)
        step = estimate.inverse_information @ likelihood.evaluate(estimate.theta, 1).score
        after = np.asarray(likelihood.evaluate(estimate.theta + step, 2).information).diagonal()
        return np.allclose(after[is_huge], diagonal[is_huge], rtol=1e-4)

    def verdicts(self, quick: Maximum | None) -> Iterator[Separation | None]:
        """Yield the separations worth trying, surest first, and at last that there is none."""
        basis, layout = self.coordinates.basis, self.model.layout
        entries = self.problem.rows * self.model.family.outcomes * layout.size
        if entries <= (_LARGEST_FINE_PROGRAM if self.plain.data.in_memory else _SMALL_PROGRAM):
            gains = [np.abs(basis.replaced.get(column, 1)).sum() for column in basis.columns]
            with suppress(Undecided):
                yield decide_finely(self.model, self.plain.data, np.array(gains)[layout.column])
        if quick is not None and quick.separation is not None:
            yield quick.separation
        yield None

    def by_qr(self, separation: Separation | None, quick: Maximum | None) -> Maximum:
        likelihood = limit_likelihood(self.plain.observed(), separation)
        starts = [self.start]
        if quick is not None and quick.solution.converged:
            starts.append(quick.theta)
        if separation is not None:
            starts = [
                separation.unbounded.factor_out(own)[separation.unbounded.free] for own in starts
            ]
        start = max(starts, key=lambda own: likelihood.evaluate(own, 0).loglik)
        solution = WeightedQR().maximize(likelihood, start)
        estimate = self.record(solution.mapped(likelihood.embed), separation)
        reported = replace(likelihood, inner=Summed(estimate.model, self.plain.data))
        if not (len(solution.theta) and np.isfinite(solution.loglik)):
            return estimate
        root = likelihood.axes @ inverse_root_of(reported.information_root(solution.theta))
        return replace(estimate, inverse_root=root)

    def quickly(self, solver: Newton) -> Maximum:
        start, curvature, decided, found = self.lead()
        if found is not None:
            return self.limit(solver, found, start, curvature)
        solution = solver.maximize(self.objective, start, curvature)
        if not np.isfinite(solution.loglik):
            # A borrowed start can put cut points out of order.
            solution = solver.maximize(self.objective, self.start)
        if self.firth:
            return self.record(self.highest(solver, solution))
        if decided or (solver.max_iter and not solution.converged):
            return self.record(solution)
        searched = None if solution.information is None else flat_directions(solution)
        is_small = self.problem.rows * self.model.family.outcomes * len(start) <= _SMALL_PROGRAM
        is_small = is_small and self.plain.data.in_memory
        if is_small and (searched or not solution.converged):
            searched = Subspace.everything(len(start))
        found = decide(self.model, self.plain.data, searched, solution.theta) if searched else None
        if found is None:
            return self.record(solution)
        limit = self.limit(solver, found, start if is_small else solution.theta, None)
        # A true limit is at least as likely as any finite point.
        is_wrong = limit.loglik < solution.loglik - _LOST_TO_ROUNDING and solver.max_iter is None
        # Short of its rest, Newton's method may not have shown every flat direction.
        if is_wrong or (not (solution.converged or is_small) and _is_still_flat(limit)):
            raise Undecided
        return replace(limit, solution=limit.solution.after(solution))

    def highest(self, solver: Newton, first: Solution) -> Solution:
        """Go on to the highest peak of Firth's penalised likelihood, if the first is another."""
        best = free_peaks(self.objective, first, [self.start] * (self.pilot is not None))[0]
        return first if best is first else solver.maximize(self.objective, best.theta).after(first)

    def limit(
        self, solver: Newton, separation: Separation, start: Array, curvature: Array | None
    ) -> Maximum:
        limit, free = limit_likelihood(self.plain, separation), separation.unbounded.free
        curvature = None if curvature is None else limit.restrict(curvature)
        solution = solver.maximize(limit, separation.unbounded.factor_out(start)[free], curvature)
        embedded = solution.mapped(limit.embed)
        if solution.information is not None:
            embedded = replace(
                embedded, information=limit.axes @ (limit.axes @ solution.information).T
            )
        return self.record(embedded, separation)

    def by(self, solver: Solver) -> Maximum:
        """Fit by a first-order solver, which cannot itself tell separation from slow progress."""
        limited = self.run(solver, self.objective, self.start) if solver.max_iter else None
        if limited is not None and not limited.converged:
            return self.record(limited)
        exact = self.by_newton(DEFAULT_SOLVER)
        if self.model.can_cross and self.plain.data.total(
            lambda rows: exact.model.edge_rows(rows, exact.theta).sum()
        ):
            raise StatlrError(
                f"The freed slopes would cross, and {solver.name} cannot hold them apart. Use "
                "method='newton', or free fewer terms."
            )
        if (separation := exact.separation) is None:
            solution = limited or self.run(solver, self.objective, self.start)
            if self.firth and solution.converged and solution.loglik < exact.solution.loglik - 1e-6:
                solution = solver.maximize(self.objective, exact.theta).after(solution)
            return self.record(solution)
        limit = limit_likelihood(self.plain, separation)
        start = separation.unbounded.factor_out(self.start)[separation.unbounded.free]
        if not len(start):
            return self.limit(DEFAULT_SOLVER, separation, self.start, None)
        return self.record(solver.maximize(limit, start).mapped(limit.embed), separation)

    def run(self, solver: Solver, likelihood: Objective, start: Array) -> Solution:
        if not len(start):
            return DEFAULT_SOLVER.maximize(likelihood, start)
        if not (isinstance(solver, GradientAscent) and solver.learning_rate):
            return solver.maximize(likelihood, start)
        # The textbook method works on the coefficients as reported, from zero where that is valid.
        origin = np.zeros(len(start))
        reported = Restricted(likelihood, origin, self.coordinates.from_reported)
        if not np.isfinite(likelihood.evaluate(origin, 0).loglik):
            origin = self.coordinates.to_reported(start)[~self.coordinates.aliased]
        return solver.maximize(reported, origin).mapped(reported.embed)

    def anchored(self, solution: Solution, separation: Separation) -> Solution:
        """Of all points with the same limit, end at the one whose predictors vary least.

        Two events of a matched set are never compared, so nothing else settles their order.
        """
        directions = separation.unbounded.directions
        pulls = directions @ np.asarray(self.plain.evaluate(0 * solution.theta, 2).information)
        shares = cholesky(pulls @ directions.T).solve(pulls @ solution.theta)
        return replace(solution, path=[*solution.path[:-1], solution.theta - shares @ directions])

    def record(self, solution: Solution, separation: Separation | None = None) -> Maximum:
        direction = None if separation is None else separation.direction
        if separation is not None and not self.model.rows_independent:
            solution = self.anchored(solution, separation)
        expected = self.problem.model.expected_information
        model = replace(self.model, direction=direction, expected_information=expected)
        loglik, information = solution.loglik, solution.information
        other_kind = expected != self.model.expected_information and not model.family.is_canonical
        if information is None or other_kind:
            loglik, _, information = Summed(model, self.plain.data).evaluate(solution.theta, 2)
        elif self.firth:
            loglik -= float(np.linalg.slogdet(information)[1]) / 2
        return Maximum(
            model,
            self.coordinates,
            replace(solution, information=None),
            loglik,
            information,
            separation,
        )
