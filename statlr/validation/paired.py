"""DeLong's test of two fits' AUCs on the same rows."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.data.sources import InMemory
from statlr.errors import DataError, StatlrError
from statlr.inference.estimates import labelled_table, wald_columns
from statlr.inference.same_rows import check_same_rows
from statlr.model_frame.frame import ModelFrame
from statlr.sampling.units import Sampling
from statlr.validation.cases import cases_of
from statlr.validation.held_out import Declared, rows_to_test
from statlr.validation.performance import Performance, paired_auc_error


def compare_auc(
    first: Analysis, second: Analysis, newdata: Any, level: float, cluster: Any
) -> pd.DataFrame:
    fits = (first, second)
    tested = [rows_to_test(fit, newdata, Declared(cluster=cluster)) for fit in fits]
    frames = [rows.frames.whole("A paired test") for rows in tested]
    if newdata is None:
        frames[1] = check_same_rows(first.sample, second.sample).in_order_of(*frames)
    else:
        _check_alike(*frames)
    performances = []
    for fit, frame, rows in zip(fits, frames, tested, strict=True):
        cases = cases_of(fit, InMemory(frame), newdata is not None)
        performances.append(Performance(cases, fit.recipe.response, sampling=rows.sampling))
    one, other = performances
    leads = _says_more(tested[0].sampling, tested[1].sampling)
    error = paired_auc_error(one, other) if leads else paired_auc_error(other, one)
    difference, std_error = np.array([[one.auc - other.auc], [error.std_error]])
    columns = wald_columns(difference, std_error, level, error.df)
    areas = {"auc_first": one.auc, "auc_second": other.auc}
    method = "DeLong" if error.df == np.inf else "Obuchowski"
    return labelled_table({**areas, **columns}, ["difference"], level, method)


def _check_alike(one: ModelFrame, other: ModelFrame) -> None:
    """Refuse new rows that two fits read differently."""
    if not np.array_equal(one.places, other.places):
        raise StatlrError(
            "The two fits can use different rows of these data; drop incomplete rows first."
        )
    left, right = (frame.rows.each_weight / frame.rows.each_weight.sum() for frame in (one, other))
    if not (
        np.allclose(left, right, rtol=1e-9, atol=0)
        and np.array_equal(one.rows.each_frequency, other.rows.each_frequency)
    ):
        raise StatlrError("The two fits weight these rows differently, so they cannot be compared.")


def _says_more(one: Sampling, other: Sampling) -> bool:
    """Tell whether the first allows for all the dependence between rows that the second does."""
    if unknown := one.unknown or other.unknown:
        raise DataError(unknown)
    left, right = _covers(one, other), _covers(other, one)
    if not (left or right):
        if one.groupings or other.groupings:
            raise StatlrError(
                "The two fits have different groups or clusters. Pass the rows as newdata, and name "
                "in cluster= those that the test should allow for."
            )
        raise StatlrError(
            "The two fits have different clusters. Give them the same, with update(cluster=...), "
            "or pass the rows as newdata and name their clusters in cluster=."
        )
    return (left, one.whole_rows) >= (right, other.whole_rows)


def _covers(one: Sampling, other: Sampling) -> bool:
    """Tell whether rows that share a cluster of the second always share one of the first."""
    return all(any({*outer} <= {*inner} for outer in one.clusters) for inner in other.clusters)
