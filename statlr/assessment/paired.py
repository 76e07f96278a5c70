"""DeLong's test of two fits' AUCs on the same rows."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.assessment.cases import cases_for
from statlr.assessment.performance import Performance, paired_auc_error
from statlr.design.frames import Frame
from statlr.design.request import Request
from statlr.errors import StatlrError
from statlr.estimation.analysis import Analysis
from statlr.inference.comparison import check_same_rows
from statlr.inference.wald import labelled_table, wald_columns


def compare_auc(first: Analysis, second: Analysis, newdata: Any, level: float) -> pd.DataFrame:
    one, other = (
        Performance(cases_for(own, newdata, True)[0], own.recipe.response)
        for own in (first, second)
    )
    error = paired_auc_error(one, other)
    if newdata is None:
        check_same_rows(first, second)
    if error is None or (newdata is not None and not _same_gaps(first, second, newdata)):
        raise StatlrError(
            "The two fits can use different rows of these data; drop incomplete rows first."
        )
    columns = wald_columns(np.array([one.auc - other.auc]), np.array([error]), level, np.inf)
    return labelled_table(
        {"auc_first": one.auc, "auc_second": other.auc, **columns}, ["difference"], level, "DeLong"
    )


def _same_gaps(first: Analysis, second: Analysis, newdata: Any) -> bool:
    requests = (Request.of(own.recipe) for own in (first, second))
    one, other = (own.usable(Frame(newdata).read(own.columns)).table.index for own in requests)
    return bool(one.equals(other))
