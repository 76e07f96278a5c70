"""Variance inflation factors."""

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.errors import StatlrError
from statlr.inference.coefficients import coefficient_estimates
from statlr.inference.notes import named
from statlr.matrix.linalg import inverse


def vif(analysis: Analysis) -> pd.DataFrame:
    """Return Fox and Monette's generalised variance inflation factor for each term."""
    design, parameters = analysis.recipe.design, analysis.fitted.parameters
    require(analysis.fitted.information, "vif")
    if analysis.fitted.is_separated:
        raise StatlrError(
            "Infinite coefficients have no variance to inflate: "
            f"{named(analysis, np.isinf(parameters.values))}. Merge levels, or drop the term."
        )
    kept, estimates = analysis.is_slope & ~parameters.aliased, coefficient_estimates(analysis)
    if (withheld := kept & ~(estimates.std_errors > 0)).any():
        raise StatlrError(
            "vif needs the standard error of every slope, and there is none for "
            f"{named(analysis, withheld)}; the fit's notes say why."
        )
    matrix, column = estimates.covariance[np.ix_(kept, kept)], parameters.columns[kept]
    correlation = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    if not analysis.trusts_likelihood and (
        len(matrix) >= analysis.variance.record.clusters
        or np.linalg.eigvalsh(correlation).min(initial=1) < 1e-14 * len(matrix)
    ):
        raise StatlrError(
            "There are too few clusters or resamples to estimate the covariance of all the slopes. "
            "Take vif from the fit without cluster= and vcov=."
        )
    precision, rows = inverse(correlation), {}
    for term, columns in zip(design.terms, design.term_columns, strict=True):
        slopes = np.flatnonzero(np.isin(column, columns))
        if term.factors:
            block, df = np.ix_(slopes, slopes), len(slopes)
            log = np.linalg.slogdet(correlation[block])[1] + np.linalg.slogdet(precision[block])[1]
            with np.errstate(over="ignore"):
                gvif, adjusted = np.exp([log, log / (2 * df)]) if df else (np.inf, np.inf)
            rows[term.label] = gvif, df, adjusted
    index = pd.Index(list(rows), name="term")
    return pd.DataFrame(list(rows.values()), index, ["gvif", "df", "gvif_adjusted"])
