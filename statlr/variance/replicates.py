"""The variance of the estimates over bootstrap resamples."""

from dataclasses import dataclass

import numpy as np

from statlr.analysis.variance import VarianceRecord
from statlr.errors import StatlrError
from statlr.sampling.bootstrap import Bootstrap, group_codes, replicate_coefficients, units_to_draw
from statlr.variance.base import Empirical


@dataclass(frozen=True, eq=False)
class Resampled(Empirical):
    bootstrap: Bootstrap

    def measured(self) -> VarianceRecord:
        sample, parameters, bootstrap = self.sample, self.fitted.parameters, self.bootstrap
        roles, kept = sample.recipe.roles, ~parameters.aliased
        draws = replicate_coefficients(self.fitted, sample, bootstrap)[:, kept]
        if unusable := int((~np.isfinite(draws)).any(axis=1).sum()):
            raise StatlrError(
                f"{unusable:,} of {len(draws):,} resamples are separated or lack a level or group, so "
                "the bootstrap variance is infinite. Merge rare levels, drop the term, or take "
                "percentile intervals from confint(method='bootstrap')."
            )
        deviations = (draws - draws.mean(axis=0)) @ np.linalg.inv(parameters.gradients[kept]).T
        matrix = deviations.T @ deviations / (len(draws) - 1)
        resampled = "".join(f" of {name}" for name in roles.groups)
        description = f"bootstrap, {len(draws):,} resamples{resampled}, seed {bootstrap.seed}"
        groups = group_codes(sample.whole(), roles.groups)
        clusters = np.inf if groups is None else int(groups.max()) + 1
        if roles.prob_weights is None:
            return VarianceRecord(matrix, description, clusters=clusters)
        # As in R's survey: the factor and the degrees of freedom are the linearised variance's.
        units = units_to_draw(sample, sample.whole().rows, groups)
        df = sample.totals.observations - len(matrix) if groups is None else clusters - 1
        return VarianceRecord(matrix * units / (units - 1), description, df, clusters=clusters)
