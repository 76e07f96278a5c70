"""The coefficients along the solver's iterations, or along a penalty's strengths."""

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.estimators.analysis import Analysis
from statlr.estimators.penalties import ElasticNet
from statlr.estimators.shrinkage import penalty_path
from statlr.parallel import single_threaded_blas


def history(analysis: Analysis) -> pd.DataFrame:
    solution, coordinates = analysis.estimate.solution, analysis.estimate.coordinates
    path = coordinates.to_reported(np.array(solution.path))
    path[:, coordinates.aliased] = np.nan
    path[-1] = analysis.estimate.coefficients
    logliks = np.array(solution.logliks) + analysis.totals.constant
    table = pd.DataFrame(np.column_stack([logliks, path]), columns=["loglik", *analysis.flat_names])
    return table.rename_axis("iteration")


def penalty_path_table(analysis: Analysis) -> pd.DataFrame:
    penalty, shrinkage = analysis.specification.penalty, analysis.estimate.shrinkage
    if shrinkage is None or not isinstance(penalty, ElasticNet):
        raise StatlrError("Only a fit with a Ridge, Lasso or ElasticNet penalty has a path.")
    with single_threaded_blas():
        path = shrinkage.path or penalty_path(
            analysis.rows_for("The penalty's path").problem, penalty
        )
    table = pd.DataFrame(
        path.coefficients, pd.Index(path.strengths, name="lam"), analysis.flat_names, copy=True
    )
    extra = {"nonzero": np.count_nonzero(path.coefficients[:, analysis.is_slope], axis=1)}
    if path.loss is not None and path.loss_error is not None:
        extra |= {"cv_log_loss": path.loss, "cv_std_error": path.loss_error}
    return pd.concat([pd.DataFrame(extra, table.index), table], axis=1)
