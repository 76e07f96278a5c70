"""The covariance of the estimate: from the model, scaled, by the sandwich or by the bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.errors import DataError, StatlrError
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.maximum import SHRUNK
from statlr.estimators.specification import Bootstrap
from statlr.inference.bootstrap import group_codes, population, replicate_coefficients
from statlr.inference.row_statistics import pearson_chi_squared
from statlr.inference.sandwich import clustered_meat, row_meat
from statlr.inference.units import units_drawn
from statlr.matrix.block import Block
from statlr.matrix.matrix import Matrix
from statlr.parallel import blas_for

# A robust variance below this share of the model's is zero but for rounding.
_NEGLIGIBLE = 1e-12


class Covariance(NamedTuple):
    matrix: Array  # of the working coefficients
    description: str
    # Infinite for z tests.
    df: float = np.inf
    dispersion: float = 1.0
    clusters: float = np.inf


@remembered
def covariance(analysis: Analysis) -> Covariance:
    specification, estimate = analysis.specification, analysis.estimate
    kind, observations = specification.covariance_kind, analysis.totals.observations
    if kind == "model":
        return Covariance(estimate.inverse_information, "model-based")
    if kind == "none":
        return Covariance(np.broadcast_to(np.nan, (estimate.rank, estimate.rank)), "none")
    if isinstance(kind, Bootstrap):
        return _by_bootstrap(analysis, kind)
    if observations <= estimate.rank:
        raise DataError("Robust and quasi-binomial errors need more rows than coefficients.")
    if kind == "quasi":
        df = observations * (estimate.model.family.outcomes - 1) - estimate.rank
        dispersion = pearson_chi_squared(analysis) / df
        description = f"quasi-binomial, dispersion {dispersion:.4g}"
        return Covariance(dispersion * estimate.inverse_information, description, df, dispersion)
    return _by_sandwich(analysis, kind)


def _by_sandwich(analysis: Analysis, kind: str) -> Covariance:
    roles, observations = analysis.recipe.roles, analysis.totals.observations
    bread = analysis.estimate.inverse_information
    residual_df = observations - analysis.estimate.rank
    is_survey = roles.prob_weights is not None
    if roles.groups:
        meat, counts = clustered_meat(analysis)
        meat *= (observations - 1) / residual_df if kind == "HC1" else 1
        named = " and ".join(
            f"{name} ({count:,})" for name, count in zip(roles.groups, counts, strict=True)
        )
        description, df = f"robust ({kind}), clustered by {named}", min(counts) - 1
    else:
        meat = row_meat(analysis, {"HC2": 0.5, "HC3": 1.0}.get(kind, 0.0))
        description, df = f"robust ({kind})", residual_df
        if kind == "HC1":
            meat *= observations / residual_df
        elif is_survey and analysis.specification.vcov is None:
            drawn = units_drawn(analysis, (), observations)
            meat *= drawn / (drawn - 1)
            description = "robust, for sampling weights"
    matrix = bread @ meat @ bread
    if (
        len(roles.groups) > 1
        and (analysis.estimate.coordinates.covariance_to_reported(matrix).diagonal() < 0).any()
    ):
        raise DataError(
            "Two-way clustering gives a negative variance here, as it can with few clusters. "
            "Cluster by one column."
        )
    return Covariance(
        matrix,
        description,
        df if is_survey else np.inf,
        clusters=df + 1 if roles.groups else np.inf,
    )


def _by_bootstrap(analysis: Analysis, bootstrap: Bootstrap) -> Covariance:
    coordinates = analysis.estimate.coordinates
    draws = replicate_coefficients(analysis, bootstrap)[:, ~coordinates.aliased]
    if unusable := int((~np.isfinite(draws)).any(axis=1).sum()):
        raise StatlrError(
            f"{unusable:,} of {bootstrap.replicates:,} resamples are separated or lack a level, so "
            "the bootstrap variance is infinite. Merge rare levels, drop the term, or take "
            "percentile intervals from confint(method='bootstrap')."
        )
    deviations = (draws - draws.mean(axis=0)) @ coordinates.from_reported.T
    roles, matrix = analysis.recipe.roles, deviations.T @ deviations / (len(draws) - 1)
    resampled = "".join(f" of {name}" for name in roles.groups)
    description = f"bootstrap, {bootstrap.replicates:,} resamples{resampled}, seed {bootstrap.seed}"
    groups = group_codes(analysis.rows_for().samples.whole(), roles.groups)
    clusters = np.inf if groups is None else int(groups.max()) + 1
    if roles.prob_weights is None:
        return Covariance(matrix, description, clusters=clusters)
    # As in R's survey: the factor and the degrees of freedom are those of the linearised variance.
    units, residual_df = population(analysis, groups), analysis.totals.observations - len(matrix)
    df = residual_df if groups is None else clusters - 1
    return Covariance(matrix * units / (units - 1), description, df, clusters=clusters)


def check_has_errors(analysis: Analysis, purpose: str) -> None:
    if analysis.specification.is_shrunk:
        raise StatlrError(f"{purpose} needs standard errors. {SHRUNK}")


def _is_robust(analysis: Analysis) -> bool:
    return analysis.specification.covariance_kind not in ("model", "none", "quasi")


def lost_to_rounding(analysis: Analysis, functionals: Array) -> Array:
    return analysis.estimate.lost_to_rounding(functionals, sandwich=_is_robust(analysis))


def predictor_covariance(analysis: Analysis, matrix: Matrix) -> Callable[[Block], Array]:
    """Return the function that gives each row's predictors' covariance; NaN if rounding has it."""
    estimate, own = analysis.estimate, covariance(analysis)
    if _root(analysis) is not None and not lost_to_rounding(analysis, np.eye(estimate.rank)).any():
        by_model = estimate.predictor_covariance(matrix)
        return lambda block: own.dispersion * by_model(block)
    withheld = np.nan if estimate.is_ill_conditioned else 1
    return estimate.model.predictor_covariance(matrix, own.matrix * withheld)


def _root(analysis: Analysis) -> Array | None:
    """Return a root of the covariance, where large entries of the matrix itself would cancel."""
    root = analysis.estimate.inverse_root
    if root is None or _is_robust(analysis):
        return None
    return np.asarray(root * np.sqrt(covariance(analysis).dispersion))


def covariance_of(analysis: Analysis, functionals: Array) -> Array:
    """Return the covariance of linear functions of the working coefficients."""
    if (root := _root(analysis)) is None:
        return np.asarray(functionals @ covariance(analysis).matrix @ functionals.T)
    return np.asarray((own := functionals @ root) @ own.T)


def without_sure_errors(analysis: Analysis) -> Array:
    """Flag the finite coefficients whose standard errors double precision cannot give."""
    estimate = analysis.estimate
    if not estimate.is_ill_conditioned:
        return np.zeros(len(estimate.coefficients), dtype=bool)
    lost = lost_to_rounding(analysis, estimate.coordinates.functionals)
    return np.asarray(lost & np.isfinite(estimate.coefficients))


def is_unreplicated(analysis: Analysis, variances: Array, by_model: Callable[[], Array]) -> Array:
    """Flag robust variances that are negative, or nothing beside those that the model gives.

    What rests on one cluster, or on one row of counts, is fitted exactly and shows no variation.
    """
    if not _is_robust(analysis):
        return np.zeros(variances.shape, dtype=bool)
    return np.asarray(variances < _NEGLIGIBLE * by_model())


@remembered
def without_replication(analysis: Analysis) -> Array:
    """Flag the finite coefficients whose robust variance the sample cannot show."""
    estimate = analysis.estimate
    if analysis.specification.covariance_kind in ("model", "none"):
        return np.zeros(len(estimate.coefficients), dtype=bool)

    to_reported = estimate.coordinates.covariance_to_reported
    lacking = is_unreplicated(
        analysis,
        to_reported(covariance(analysis).matrix).diagonal(),
        lambda: to_reported(estimate.inverse_information).diagonal(),
    )
    return np.asarray(lacking & np.isfinite(estimate.coefficients))


@remembered
def reported_covariance(analysis: Analysis) -> Array:
    """Return the covariance of the reported coefficients: NaN for those that are not finite."""
    estimate = analysis.estimate
    if estimate.shrinkage is not None:
        return covariance(analysis).matrix
    with blas_for(estimate.rank):
        if estimate.inverse_root is None:
            matrix = estimate.coordinates.covariance_to_reported(covariance(analysis).matrix)
        else:
            matrix = covariance_of(analysis, estimate.coordinates.functionals)
    matrix = (matrix + matrix.T) / 2
    undefined = ~np.isfinite(estimate.coefficients) | without_sure_errors(analysis)
    undefined |= without_replication(analysis)
    matrix[undefined] = matrix[:, undefined] = np.nan
    return np.asarray(matrix)


def standard_errors(analysis: Analysis, gradients: Array) -> Array:
    """Return the delta-method error for each row of derivatives in the working coefficients."""

    def under(matrix: Array) -> Array:
        return np.asarray(np.einsum("...i,...i->...", gradients @ matrix, gradients))

    root = _root(analysis)
    variances = (
        under(covariance(analysis).matrix) if root is None else ((gradients @ root) ** 2).sum(-1)
    )
    lost = lost_to_rounding(analysis, gradients)
    lost = lost | is_unreplicated(
        analysis, variances, lambda: under(analysis.estimate.inverse_information)
    )
    return np.where(lost, np.nan, np.sqrt(np.maximum(variances, 0)))
