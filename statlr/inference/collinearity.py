"""Variance inflation factors."""

import numpy as np
import pandas as pd

from statlr.errors import StatlrError, listing
from statlr.estimators.analysis import Analysis
from statlr.inference.covariance import check_has_errors, covariance, reported_covariance
from statlr.matrix.linalg import inverse


def vif(analysis: Analysis) -> pd.DataFrame:
    """Return Fox and Monette's generalised variance inflation factor for each term."""
    design, estimate = analysis.recipe.design, analysis.estimate
    check_has_errors(analysis, "vif")
    if estimate.separation is not None:
        infinite = np.flatnonzero(np.isinf(estimate.coefficients))
        raise StatlrError(
            "Infinite coefficients have no variance to inflate: "
            f"{listing(analysis.flat_names[at] for at in infinite)}. Merge levels, or drop the term."
        )
    kept = analysis.is_slope & ~estimate.coordinates.aliased
    matrix = reported_covariance(analysis)[np.ix_(kept, kept)]
    if len(withheld := np.flatnonzero(kept)[~(matrix.diagonal() > 0)]):
        raise StatlrError(
            "vif needs the standard error of every slope, and there is none for "
            f"{listing(analysis.flat_names[at] for at in withheld)}; the fit's notes say why."
        )
    column = estimate.coordinates.design_column[kept]
    correlation = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    if not analysis.specification.likelihood_is_valid and (
        len(matrix) >= covariance(analysis).clusters
        or np.linalg.eigvalsh(correlation).min(initial=1) < 1e-14 * len(matrix)
    ):
        raise StatlrError(
            "There are too few clusters or resamples to estimate the covariance of all the slopes. "
            "Take vif from the fit without cluster= and vcov=."
        )
    precision, rows = inverse(correlation), {}
    for term, columns in zip(design.terms, design.term_columns, strict=True):
        own = np.flatnonzero(np.isin(column, columns))
        if term.factors:
            size = sum(
                np.linalg.slogdet(part[np.ix_(own, own)])[1] for part in (correlation, precision)
            )
            with np.errstate(over="ignore"):
                rows[term.label] = (
                    (np.exp(size), len(own), np.exp(size / (2 * len(own))))
                    if len(own)
                    else (np.inf, 0, np.inf)
                )
    return pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["gvif", "df", "gvif_adjusted"]
    )
