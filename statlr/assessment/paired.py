"""DeLong's test of two fits' AUCs on the same rows."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.assessment.cases import cases_of
from statlr.assessment.performance import Performance, paired_auc_error
from statlr.assessment.tested import Declared, rows_to_test
from statlr.data.sources import InMemory
from statlr.errors import DataError, StatlrError
from statlr.estimators.analysis import Analysis
from statlr.inference.matching import check_same_rows
from statlr.inference.units import Sampling
from statlr.inference.wald import labelled_table, wald_columns
from statlr.model_frame.recipe import ModelFrame


def compare_auc(
    first: Analysis, second: Analysis, newdata: Any, level: float, cluster: Any
) -> pd.DataFrame:
    fits = (first, second)
    tested = [rows_to_test(own, newdata, Declared(cluster=cluster)) for own in fits]
    samples = [own.samples.whole("A paired test") for own in tested]
    if newdata is None:
        samples[1] = check_same_rows(first, second).in_order_of(*samples)
    else:
        _check_alike(*samples)
    one, other = (
        Performance(
            cases_of(own.estimate, InMemory(sample), newdata is not None),
            own.recipe.response,
            sampling=rows.sampling,
        )
        for own, sample, rows in zip(fits, samples, tested, strict=True)
    )
    leads = _says_more(tested[0].sampling, tested[1].sampling)
    error = paired_auc_error(one, other) if leads else paired_auc_error(other, one)
    columns = wald_columns(
        np.array([one.auc - other.auc]), np.array([error.std_error]), level, error.df
    )
    method = "DeLong" if error.df == np.inf else "Obuchowski"
    return labelled_table(
        {"auc_first": one.auc, "auc_second": other.auc, **columns}, ["difference"], level, method
    )


def _check_alike(one: ModelFrame, other: ModelFrame) -> None:
    """Refuse new rows that two fits read differently."""
    if not np.array_equal(one.places, other.places):
        raise StatlrError(
            "The two fits can use different rows of these data; drop incomplete rows first."
        )
    left, right = (own.rows.each_weight / own.rows.each_weight.sum() for own in (one, other))
    if not (
        np.allclose(left, right, rtol=1e-9, atol=0)
        and np.array_equal(one.rows.each_frequency, other.rows.each_frequency)
    ):
        raise StatlrError("The two fits weight these rows differently, so they cannot be compared.")


def _says_more(one: Sampling, other: Sampling) -> bool:
    """Tell whether the first allows for all the dependence between rows that the second does."""
    if unknown := one.unknown or other.unknown:
        raise DataError(unknown)
    left, right = (set(own.roles.cluster) for own in (one, other))
    if not (left <= right or right <= left):
        raise StatlrError(
            "The two fits have different clusters. Give them the same, with update(cluster=...)."
        )
    return (len(left), one.whole_rows) >= (len(right), other.whole_rows)
