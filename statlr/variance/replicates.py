"""The variance of the estimates over bootstrap resamples."""

from dataclasses import dataclass

import numpy as np

from statlr.analysis.variance import VarianceRecord
from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.sampling.bootstrap import Bootstrap, group_codes, replicates, units_to_draw
from statlr.variance.base import Empirical


def _steps(covariances: Array, gradients: Array) -> Array:
    """Return the steps in the variance parameters that, to first order, give each resample's change.

    A root's signs are arbitrary, so it is the covariances that are compared. The delta method then
    returns their spread, but for what has no gradient because it lies at the boundary.
    """
    mean = covariances.mean(axis=0)
    sds = np.sqrt(np.where(mean.diagonal() > 0, mean.diagonal(), 1))
    values, axes = np.linalg.eigh(mean / np.outer(sds, sds))
    # Whitening makes what is left out at a boundary the same in any units and from any origin.
    whitening = (axes[:, values > 1e-14] / np.sqrt(values[values > 1e-14])).T / sds
    changes, slopes = (
        (whitening @ matrices @ whitening.T).reshape(len(matrices), len(whitening) ** 2)
        for matrices in (covariances - mean, gradients.T)
    )
    return np.asarray(changes @ np.linalg.pinv(slopes, 1e-8))


@dataclass(frozen=True, eq=False)
class Resampled(Empirical):
    bootstrap: Bootstrap

    def measured(self) -> VarianceRecord:
        sample, parameters, bootstrap = self.sample, self.fitted.parameters, self.bootstrap
        roles, kept = sample.recipe.roles, ~parameters.aliased
        coefficients, covariances = replicates(self.fitted, sample, bootstrap)
        draws, effects = coefficients[:, kept], self.fitted.random_effects
        if unusable := int((~np.isfinite(draws)).any(axis=1).sum()):
            lack = "a level or a finite variance" if effects else "a level or group"
            raise StatlrError(
                f"{unusable:,} of {len(draws):,} resamples are separated or lack {lack}, so "
                "the bootstrap variance is infinite. Merge rare levels, drop the term, or take "
                "percentile intervals from confint(method='bootstrap')."
            )
        gradients, count = parameters.gradients[kept], draws.shape[1]
        # The directions that move no coefficient, which are those of any variance parameters.
        others = np.linalg.qr(gradients.T, "complete")[0][:, count:]
        to_parameters = np.linalg.inv(np.vstack([gradients, others.T]))[:, :count]
        deviations = (draws - draws.mean(axis=0)) @ to_parameters.T
        if effects:
            deviations += _steps(covariances, effects.covariance_gradients @ others) @ others.T
        matrix = deviations.T @ deviations / (len(draws) - 1)
        resampled = "".join(f" of {name}" for name in roles.groups)
        description = f"bootstrap, {len(draws):,} resamples{resampled}, seed {bootstrap.seed}"
        if effects:
            return VarianceRecord(matrix, f"parametric {description}")
        groups = group_codes(sample.whole(), roles.groups)
        clusters = np.inf if groups is None else int(groups.max()) + 1
        if roles.prob_weights is None:
            return VarianceRecord(matrix, description, clusters=clusters)
        # As in R's survey: the factor and the degrees of freedom are the linearised variance's.
        units = units_to_draw(sample, sample.whole().rows, groups)
        df = sample.totals.observations - len(matrix) if groups is None else clusters - 1
        return VarianceRecord(matrix * units / (units - 1), description, df, clusters=clusters)
