"""Variance inflation factors."""

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.estimation.analysis import Analysis
from statlr.inference.covariance import check_has_errors, reported_covariance
from statlr.linalg import inverse


def vif(analysis: Analysis) -> pd.DataFrame:
    """Return Fox and Monette's generalised variance inflation factor for each term."""
    design, estimate = analysis.recipe.design, analysis.estimate
    check_has_errors(analysis, "vif")
    if estimate.separation is not None:
        raise StatlrError("Infinite coefficients have no variance to inflate; use penalty='firth'.")
    kept = analysis.is_slope & ~estimate.coordinates.aliased
    matrix = reported_covariance(analysis)[np.ix_(kept, kept)]
    column = estimate.coordinates.design_column[kept]
    correlation = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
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
