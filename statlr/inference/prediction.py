"""Predictions for the fitted rows or for new ones, one for each row given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Frame, is_partitioned
from statlr.data.selection import Selection
from statlr.errors import StatlrError, check_choice, check_fraction, warn
from statlr.estimators.analysis import Analysis
from statlr.families.base import Family
from statlr.families.links import LINKS
from statlr.inference.covariance import (
    check_has_errors,
    covariance,
    is_unreplicated,
    predictor_covariance,
)
from statlr.inference.wald import critical_value, labelled_table
from statlr.matrix.block import Block
from statlr.model_frame.rows import Rows
from statlr.parallel import single_threaded_blas


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows to predict for: the working design of those that have one, and their places."""

    index: "pd.Index[Any]"
    rows: Rows | None
    positions: Array | None
    inestimable: Array | None = None

    def spread(self, values: Array) -> Array:
        """Put values, one column for each of `rows`, in their places among NaN."""
        if self.inestimable is not None:
            values[:, self.inestimable] = np.nan
        if self.positions is None:
            return values
        result = np.full((len(values), len(self.index)), np.nan)
        result[:, self.positions] = values
        return result


def targets(analysis: Analysis, newdata: Any, unseen: str) -> Targets:
    check_choice("unseen", unseen, ("raise", "nan"))
    recipe, estimate = analysis.recipe, analysis.estimate
    if newdata is None:
        data = analysis.rows_for("Predicting without new data")
        sample = data.samples.whole("This prediction")
        return Targets(data.frame.index, estimate.working_rows(sample.rows), sample.positions)
    table = Frame(newdata).read(recipe.predictor_columns)
    selection, rows = recipe.predictable(table, unseen == "nan")
    if rows is None:
        return Targets(table.index, None, np.zeros(0, dtype=np.intp))
    inestimable = estimate.inestimable(rows)
    if inestimable is not None:
        warn(
            f"{inestimable.sum():,} rows, first {selection.table.row_label(inestimable)}, are "
            "predicted as NaN: they depend on aliased coefficients, which the fit cannot estimate."
        )
    return Targets(table.index, estimate.working_rows(rows), selection.positions, inestimable)


def _lazily(function: Callable[..., Any], analysis: Analysis, newdata: Any, *options: Any) -> Any:
    """For a Dask frame, return the function mapped over its partitions; otherwise None."""
    request, columns = None, analysis.recipe.predictor_columns
    if newdata is None and (data := analysis.data) is not None and data.frame.is_partitioned:
        newdata, request, columns = data.frame.native, data.request, data.request.columns
    if not is_partitioned(newdata):
        return None
    without_rows = replace(analysis, data=None, stepped=None)

    def for_partition(rows: pd.DataFrame) -> Any:
        if request is None:
            return function(without_rows, rows, *options)
        used = without_rows.recipe.with_trials(request.usable(Frame(rows).read(columns))).at
        result = function(without_rows, rows.reset_index(drop=True).iloc[used], *options)
        return result.reindex(range(len(rows))).set_axis(rows.index)

    empty = function(without_rows, newdata._meta, *options)
    wanted = [key for key in newdata.columns if str(key) in columns]
    return newdata[wanted].map_partitions(for_partition, meta=empty)


def predict(
    analysis: Analysis, newdata: Any, kind: str, threshold: float, unseen: str
) -> "pd.Series[Any] | pd.DataFrame":
    check_choice("type", kind, ("prob", "link", "class"))
    response, estimate = analysis.recipe.response, analysis.estimate
    check_threshold(analysis, threshold)
    if kind == "class" and response.fractional:
        raise StatlrError("A share has no class to predict; type='prob' gives its expected value.")
    if (lazy := _lazily(predict, analysis, newdata, kind, threshold, unseen)) is not None:
        return lazy  # type: ignore[no-any-return]
    with single_threaded_blas():
        wanted = targets(analysis, newdata, unseen)
        labels = (
            estimate.model.link_labels(response.labels) if kind == "link" else list(response.labels)
        )
        if wanted.rows is None:
            values = np.zeros((len(labels), 0))
        elif kind == "link":
            values = estimate.links(wanted.rows)
        else:
            values = estimate.model.probabilities(wanted.rows, estimate.theta)
    if analysis.specification.nonproportional and (crossed := int(np.isnan(values[0]).sum())):
        warn(f"{crossed:,} rows are predicted as NaN: their cumulative probabilities cross.")
    values = wanted.spread(values)
    if kind == "class":
        classes = pd.Series(labels).take(classify(values, threshold, response.scale == "binary"))
        return classes.set_axis(wanted.index).where(~np.isnan(values[0])).rename(response.label)
    if response.scale == "binary" or len(values) == 1:
        return pd.Series(values[-1], wanted.index, name=kind, copy=False)
    return pd.DataFrame(values.T, wanted.index, pd.Index(labels, name=response.label), copy=False)


def probabilities_for_all(analysis: Analysis, newdata: Any) -> Array:
    """Return outcomes by rows with no NaN: aliased coefficients count as zero, gaps are refused."""
    recipe, estimate = analysis.recipe, analysis.estimate
    with single_threaded_blas():
        table = Frame(newdata).read(recipe.predictor_columns)
        Selection.of(table).without_missing(recipe.required_for_prediction, refuse=True)
        return estimate.model.probabilities(
            estimate.working_rows(recipe.predictors(table)), estimate.theta
        )


def check_threshold(analysis: Analysis, threshold: float) -> None:
    check_fraction("threshold", threshold, closed=True)
    if threshold != 0.5 and analysis.recipe.response.scale != "binary":
        raise StatlrError("threshold= is for two outcomes; with more, the likeliest is chosen.")


def classify(probabilities: Array, threshold: float, is_binary: bool) -> Array:
    """Return the code of the predicted outcome."""
    return np.asarray(
        probabilities[1] >= threshold if is_binary else probabilities.argmax(axis=0), dtype=np.intp
    )


def predict_interval(analysis: Analysis, newdata: Any, level: float, unseen: str) -> pd.DataFrame:
    """Return probabilities with delta-method errors; with several outcomes, columns for each."""
    estimate, response, own = analysis.estimate, analysis.recipe.response, covariance(analysis)
    estimate.model.check_rows_independent("An interval for a probability")
    check_has_errors(analysis, "An interval for a probability")
    if (lazy := _lazily(predict_interval, analysis, newdata, level, unseen)) is not None:
        return lazy  # type: ignore[no-any-return]
    critical, is_binary = critical_value(level, own.df), response.scale == "binary"
    link, shown = analysis.specification.link if is_binary else "logit", slice(is_binary, None)
    names, labels = ["estimate", "std_error", "conf_low", "conf_high"], response.labels[shown]
    with single_threaded_blas():
        wanted, values = targets(analysis, newdata, unseen), np.zeros((4 * len(labels), 0))
        if (rows := wanted.rows) is not None:
            family, others = estimate.model.family, (1 - np.eye(len(response.labels)))[shown]
            predict = estimate.model.predictor(rows, estimate.theta)
            variance = predictor_covariance(analysis, rows.matrix)
            by_model = cache(lambda: estimate.predictor_covariance(rows.matrix))

            def visit(block: Block, at: slice) -> Array:
                chances = family.probabilities(eta := predict(block, at))
                variances = probability_variances(family, eta, variance(block), shown)
                lacking = is_unreplicated(
                    analysis,
                    variances,
                    lambda: probability_variances(family, eta, by_model()(block), shown),
                )
                errors = np.where(lacking, np.nan, np.sqrt(variances))
                limits = probability_limits(
                    chances[shown], others @ chances, critical * errors, link
                )
                return np.vstack([chances[shown], errors, *limits])

            values = rows.matrix.map_blocks(visit, len(values), family.predictors**2)
    values = wanted.spread(values)
    if is_binary:
        return labelled_table(dict(zip(names, values, strict=True)), wanted.index, level, "wald")
    header = pd.MultiIndex.from_product([names, list(labels)], names=[None, "outcome"])
    table = pd.DataFrame(values.T, wanted.index, header, copy=False)
    table.attrs.update(level=level, method="wald")
    return table


def probability_variances(family: Family, eta: Array, spread: Array, shown: slice) -> Array:
    """Return the delta-method variance of some outcomes' probabilities, given the predictors'."""
    result = []
    for selector in np.eye(family.outcomes)[shown]:
        slope = family.pullback(eta, selector[:, None])
        used = np.flatnonzero(slope.any(axis=1))
        result.append(
            np.einsum("an,abn,bn->n", slope[used], spread[np.ix_(used, used)], slope[used])
        )
    return np.asarray(np.maximum(result, 0))


def probability_limits(
    chance: Array, rest: Array, reach: Array, link: str = "logit"
) -> tuple[Array, Array]:
    """Carry `chance` plus and minus `reach` to the link's scale and back, which keeps it in [0, 1].

    A probability of exactly 0 or 1, as separation gives, has no Wald interval: its limits are NaN.
    """
    own = LINKS[link]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        eta = np.log(chance / rest) if link == "logit" else own.quantile(chance)
        width = np.where(np.isfinite(eta), reach / own.pdf(eta), np.nan)
        return own.cdf(eta - width), own.cdf(eta + width)
