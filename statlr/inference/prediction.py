"""Predictions for the fitted rows or for new ones, one for each row given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Predictions, Risks, require
from statlr.analysis.variance import Variance
from statlr.arrays import Array
from statlr.data.frames import Frame, is_partitioned
from statlr.data.selection import Selection
from statlr.errors import StatlrError, check_choice, check_fraction, warn
from statlr.families.links import LINKS, Link
from statlr.inference.conditioning import recipe_for, risks_for
from statlr.inference.distributions import critical_value
from statlr.inference.estimates import labelled_table
from statlr.model_frame.recipe import Recipe, with_trials
from statlr.model_frame.rows import Rows
from statlr.parallel import by_blocks, single_threaded_blas

# Gives the estimates, errors and limits of some rows.
_Columns = Callable[[slice], Array]


@dataclass(frozen=True, eq=False)
class _Targets:
    """Rows to predict for: the design of those that have one, and their places."""

    index: "pd.Index[Any]"
    rows: Rows | None
    positions: Array | None
    inestimable: Array | None = None

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        recipe: Recipe,
        predict: Callable[[Rows], Predictions],
        newdata: Any,
        unseen: str,
    ) -> "_Targets":
        check_choice("unseen", unseen, ("raise", "nan"))
        if newdata is None:
            frame = analysis.sample.frames("Predicting without new data").whole("This prediction")
            return cls(frame.source.index, frame.rows, frame.positions)
        table = Frame(newdata).read(recipe.predictor_columns)
        selection, rows = recipe.predictable(table, unseen == "nan")
        if rows is None:
            return cls(table.index, None, np.zeros(0, dtype=np.intp))
        if (inestimable := predict(rows).inestimable()) is not None:
            warn(
                f"{inestimable.sum():,} rows, first {selection.table.row_label(inestimable)}, are "
                "predicted as NaN: they depend on aliased coefficients, which the fit cannot estimate."
            )
        return cls(table.index, rows, selection.positions, inestimable)

    def spread(self, values: Array) -> Array:
        """Put values, one column for each of `rows`, in their places among NaN."""
        if self.inestimable is not None:
            values[:, self.inestimable] = np.nan
        if self.positions is None:
            return values
        result = np.full((len(values), len(self.index)), np.nan)
        result[:, self.positions] = values
        return result


def _lazily(
    function: Callable[..., Any], analysis: Analysis, recipe: Recipe, newdata: Any, *options: Any
) -> Any:
    """For a Dask frame, return the function mapped over its partitions; otherwise None."""
    request, columns = None, recipe.predictor_columns
    if newdata is None and (data := analysis.sample.data) and data.source.is_partitioned:
        newdata, request, columns = data.source.native, data.request, data.request.columns
    if not is_partitioned(newdata):
        return None
    light = analysis.without_rows()

    def for_partition(rows: pd.DataFrame) -> Any:
        if request is None:
            return function(light, rows, *options)
        used = with_trials(light.recipe.response, request.usable(Frame(rows).read(columns))).at
        result = function(light, rows.reset_index(drop=True).iloc[used], *options)
        return result.reindex(range(len(rows))).set_axis(rows.index)

    wanted = [key for key in newdata.columns if str(key) in columns]
    empty = function(light, newdata._meta, *options)
    return newdata[wanted].map_partitions(for_partition, meta=empty)


def predict(
    analysis: Analysis, newdata: Any, kind: str, threshold: float, unseen: str, random: str
) -> "pd.Series[Any] | pd.DataFrame":
    check_choice("type", kind, ("prob", "link", "class"))
    response, fitted = analysis.recipe.response, analysis.fitted
    check_threshold(analysis, threshold)
    if kind == "class" and response.fractional:
        raise StatlrError("A share has no class to predict; type='prob' gives its expected value.")
    recipe, options = recipe_for(analysis, random, newdata), (kind, threshold, unseen, random)
    if (lazy := _lazily(predict, analysis, recipe, newdata, *options)) is not None:
        return lazy  # type: ignore[no-any-return]
    labels = fitted.link_labels if kind == "link" else list(response.labels)
    predict_rows = fitted.predict if random == "fitted" else risks_for(analysis, random, "random=")
    with single_threaded_blas():
        wanted = _Targets.of(analysis, recipe, predict_rows, newdata, unseen)
        values = np.zeros((len(labels), 0))
        if wanted.rows is not None:
            predicted = predict_rows(wanted.rows)
            values = predicted.links() if kind == "link" else predicted.probabilities()
    if analysis.specification.nonproportional and (crossed := int(np.isnan(values[0]).sum())):
        warn(f"{crossed:,} rows are predicted as NaN: their cumulative probabilities cross.")
    values = wanted.spread(values)
    if kind == "class":
        classes = pd.Series(labels).take(classify(values, threshold, response.is_binary))
        return classes.set_axis(wanted.index).where(~np.isnan(values[0])).rename(response.label)
    if response.is_binary or len(values) == 1:
        return pd.Series(values[-1], wanted.index, name=kind, copy=False)
    return pd.DataFrame(values.T, wanted.index, pd.Index(labels, name=response.label), copy=False)


def probabilities_for_all(analysis: Analysis, newdata: Any) -> Array:
    """Return outcomes by rows with no NaN: aliased coefficients count as zero, gaps are refused."""
    recipe = analysis.recipe
    with single_threaded_blas():
        table = Frame(newdata).read(recipe.predictor_columns)
        Selection.of(table).without_missing(recipe.required_for_prediction, refuse=True)
        return analysis.fitted.predict(recipe.predictors(table)).probabilities()


def check_threshold(analysis: Analysis, threshold: float) -> None:
    check_fraction("threshold", threshold, closed=True)
    if threshold != 0.5 and not analysis.recipe.response.is_binary:
        raise StatlrError("threshold= is for two outcomes; with more, the likeliest is chosen.")


def classify(probabilities: Array, threshold: float, is_binary: bool) -> Array:
    """Return the code of the predicted outcome."""
    codes = probabilities[1] >= threshold if is_binary else probabilities.argmax(axis=0)
    return np.asarray(codes, dtype=np.intp)


def predict_interval(
    analysis: Analysis, newdata: Any, level: float, unseen: str, random: str
) -> pd.DataFrame:
    """Return probabilities with delta-method errors; with several outcomes, columns for each."""
    response, variance = analysis.recipe.response, analysis.variance
    recipe = recipe_for(analysis, random, newdata)
    risks_of = risks_for(analysis, random, "An interval for a probability")
    require(analysis.fitted.information, "An interval for a probability")
    if (
        lazy := _lazily(predict_interval, analysis, recipe, newdata, level, unseen, random)
    ) is not None:
        return lazy  # type: ignore[no-any-return]
    critical, link = critical_value(level, variance.record.df), analysis.specification.link
    names, labels = (
        ["estimate", "std_error", "conf_low", "conf_high"],
        response.labels[response.reported],
    )
    with single_threaded_blas():
        wanted = _Targets.of(analysis, recipe, risks_of, newdata, unseen)
        values = np.zeros((4 * len(labels), 0))
        if wanted.rows is not None:
            risks = risks_of(wanted.rows)
            if response.is_binary and recipe.random:
                columns = _of_averages(risks, variance, critical, link)
            elif response.is_binary:
                columns = _on_link_scale(risks, variance, critical, link)
            else:
                columns = _on_log_odds(risks, variance, critical)
            values = by_blocks(columns, len(values), len(wanted.rows))
    values = wanted.spread(values)
    if response.is_binary:
        return labelled_table(dict(zip(names, values, strict=True)), wanted.index, level, "wald")
    header = pd.MultiIndex.from_product([names, list(labels)], names=[None, "outcome"])
    table = pd.DataFrame(values.T, wanted.index, header, copy=False)
    table.attrs.update(level=level, method="wald")
    return table


def _on_link_scale(risks: Risks, variance: Variance, critical: float, link: Link) -> _Columns:
    """Start from the linear predictor, which keeps its digits however extreme the probability."""
    links, errors = risks.links(), variance.row_errors(risks.link_variances)

    def columns(at: slice) -> Array:
        eta, error = links[:, at], errors[:, at]
        limits = _limits(eta, critical * error, link)
        return np.vstack([link.cdf(eta), link.pdf(eta) * error, *limits])

    return columns


def _of_averages(risks: Risks, variance: Variance, critical: float, link: Link) -> _Columns:
    """An average is no function of one linear predictor, so it is taken to the link's scale."""
    errors = variance.row_errors(lambda parameters: risks.variances(parameters, slice(1, None)))
    rests, chances = risks.probabilities()

    def columns(at: slice) -> Array:
        chance, error = chances[None, at], errors[:, at]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            eta = link.of_chance(chance, rests[at])
            return np.vstack([chance, error, *_limits(eta, critical * error / link.pdf(eta), link)])

    return columns


def _on_log_odds(risks: Risks, variance: Variance, critical: float) -> _Columns:
    """Set each of several outcomes against the rest."""
    chances, errors = risks.probabilities(), variance.row_errors(risks.variances)

    def columns(at: slice) -> Array:
        chance, rest = chances[:, at], (1 - np.eye(len(chances))) @ chances[:, at]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            log_odds, reach = np.log(chance / rest), critical * errors[:, at] / chance / rest
        return np.vstack([chance, errors[:, at], *_limits(log_odds, reach, LINKS["logit"])])

    return columns


def _limits(eta: Array, reach: Array, link: Link) -> tuple[Array, Array]:
    """A probability of exactly 0 or 1, as separation gives, has no Wald interval."""
    reach = np.where(np.isfinite(eta), reach, np.nan)
    return link.cdf(eta - reach), link.cdf(eta + reach)
