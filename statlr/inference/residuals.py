"""Residuals and influence, for each row that the fit used."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array, weighted_sum
from statlr.caching import cached_property
from statlr.errors import StatlrError, check_choice, checked_seed
from statlr.estimators.analysis import Analysis
from statlr.inference.covariance import covariance
from statlr.inference.prediction import probability_variances
from statlr.inference.row_statistics import (
    Misfit,
    leverage_of,
    pearson_chi_squared,
    ratio,
    residual_share,
)
from statlr.matrix.block import Block
from statlr.model_frame.recipe import ModelFrame
from statlr.model_frame.rows import Rows

KINDS = ("response", "pearson", "deviance", "standardized", "standardized_pearson", "quantile")


@dataclass(frozen=True, eq=False)
class _Diagnosed:
    analysis: Analysis
    purpose: str

    @cached_property
    def sample(self) -> ModelFrame:
        return self.analysis.rows_for(self.purpose).samples.whole(self.purpose)

    @cached_property
    def rows(self) -> Rows:
        return self.analysis.estimate.working_rows(self.sample.rows)

    @cached_property
    def misfit(self) -> Misfit:
        return Misfit.of(self.analysis.estimate, self.rows)

    @cached_property
    def deviance(self) -> Array:
        return self.misfit.deviance

    @property
    def is_binary(self) -> bool:
        return self.analysis.recipe.response.scale == "binary"

    @cached_property
    def dispersion(self) -> float:
        self.analysis.estimate.model.check_rows_independent(self.purpose)
        if self.analysis.specification.fractional:
            # Shares have no variance of their own to be measured against.
            residual_df = self.analysis.totals.observations - self.analysis.estimate.rank
            return pearson_chi_squared(self.analysis) / max(residual_df, 1)
        return covariance(self.analysis).dispersion

    @cached_property
    def one_step(self) -> Array:
        """By row: leverage, Cook's distance, then the score inflated for leverage."""
        estimate = self.analysis.estimate
        scale, count = self.dispersion * max(estimate.rank, 1), estimate.model.family.predictors
        leverage = leverage_of(estimate, self.rows)

        def visit(block: Block, at: slice) -> Array:
            own = leverage(block, at)
            score = own.inflated_score(1.0)
            distance = np.einsum("an,abn,bn->n", score, own.variance, score) / (scale or np.nan)
            return np.vstack([own.hat, distance, score])

        return np.asarray(self.rows.matrix.map_blocks(visit, count + 2, 3 * count**2))

    def residuals(self, kind: str, seed: int) -> Array:
        """Return one row of values, or one for each outcome."""
        if kind == "quantile":
            return self.quantile(seed)[None]
        if kind == "deviance" or (kind == "standardized" and self.is_binary):
            self.analysis.estimate.model.check_rows_independent(f"A {kind} residual")
            root = np.sqrt(self.deviance)[None]
            if self.is_binary:
                np.copysign(root, self.misfit.observed[1] - self.misfit.expected[1], out=root)
            if kind != "deviance":
                root /= residual_share(self.one_step[0]) * np.sqrt(self.dispersion)
            return root
        shown = slice(self.is_binary, None)
        count = len(self.misfit.expected[shown])
        if kind == "response":
            return self.misfit.by_row(lambda seen, due, _: seen[shown] - due[shown], count)
        if kind == "pearson":
            return self.misfit.by_row(lambda *own: _pearson(Misfit(*own), shown)[0], count)
        estimate, scale = self.analysis.estimate, np.sqrt(self.dispersion)
        model, matrix = estimate.model, self.rows.matrix
        predict = model.predictor(self.rows, estimate.theta)
        spread = estimate.predictor_covariance(matrix)

        def standardised(block: Block, at: slice) -> Array:
            misfit = Misfit(*(own[..., at] for own in self.misfit))
            pearson, variance = _pearson(misfit, shown)
            fitted = probability_variances(model.family, predict(block, at), spread(block), shown)
            return np.asarray(
                pearson / residual_share(ratio(misfit.weights * fitted, variance)) / scale
            )

        return matrix.map_blocks(standardised, count, model.family.predictors**2)

    def quantile(self, seed: int) -> Array:
        """Return Dunn and Smyth's residuals, which are standard normal if the model is right."""
        self.analysis.estimate.model.check_rows_independent("A quantile residual")
        if self.analysis.recipe.response.scale == "nominal":
            raise StatlrError("Quantile residuals need ordered outcomes, and these have no order.")
        if self.analysis.recipe.response.fractional:
            raise StatlrError("Quantile residuals need a distribution, and shares are given none.")
        rows, (observed, expected, _) = self.rows, self.misfit
        if rows.trials is None:
            upper = (expected.cumsum(axis=0) * observed).sum(axis=0)
            lower = upper - (expected * observed).sum(axis=0)
        else:
            events, trials = np.round(rows.y * rows.trials), rows.trials.astype(np.int64)
            upper = scipy.special.bdtr(events, trials, expected[1])
            lower = np.where(
                events > 0, scipy.special.bdtr(np.maximum(events - 1, 0), trials, expected[1]), 0
            )
        uniform = lower + (upper - lower) * np.random.default_rng(checked_seed(seed)).random(
            len(rows)
        )
        return np.asarray(scipy.special.ndtri(np.clip(uniform, 1e-300, 1 - 1e-16)))

    def with_dfbetas(self) -> Array:
        """Return leverage, Cook's distance and each coefficient's change, scaled as by R's `dfbetas`."""
        estimate, matrix, model = (
            self.analysis.estimate,
            self.rows.matrix,
            self.analysis.estimate.model,
        )
        deviance, pearson, one_step = self.deviance, self.misfit.pearson, self.one_step
        total = weighted_sum(deviance, self.rows.frequency)
        df = self.analysis.totals.observations - estimate.rank - 1
        functionals = estimate.coordinates.functionals
        shifts = functionals @ estimate.inverse_information
        with np.errstate(divide="ignore", invalid="ignore"):
            shifts /= np.sqrt((shifts * functionals).sum(axis=1, keepdims=True))
        shifts[~np.isfinite(estimate.coefficients)] = np.nan

        def visit(block: Block, at: slice) -> Array:
            left = residual_share(one_step[0, at] / model.family.predictors) ** 2
            with np.errstate(divide="ignore", invalid="ignore"):
                scale = np.sqrt(
                    ratio(deviance[at], pearson[at]) * df / (total - deviance[at] / left)
                )
            changes = model.layout.by_row(one_step[2:, at] * scale, matrix.block_columns(block))
            return np.vstack([one_step[:2, at], shifts @ changes])

        return matrix.map_blocks(visit, 2 + len(shifts))

    def named(self, name: str, values: Array) -> dict[str, Array]:
        labels = self.analysis.recipe.response.labels
        names = [name] if len(values) == 1 else [f"{name}_{label}" for label in labels]
        return dict(zip(names, values, strict=True))


def _pearson(misfit: Misfit, shown: slice) -> tuple[Array, Array]:
    """Return some outcomes' Pearson residuals, and the variance of each in one trial."""
    observed, expected, weights = misfit
    variance = expected[shown] * ((1 - np.eye(len(expected)))[shown] @ expected)
    return ratio((observed - expected)[shown] * np.sqrt(weights), np.sqrt(variance)), variance


def residuals(analysis: Analysis, kind: str, seed: int) -> "pd.Series[float] | pd.DataFrame":
    kind = kind.replace("standardised", "standardized") if isinstance(kind, str) else kind
    check_choice("kind", kind, KINDS)
    diagnosed = _Diagnosed(analysis, "A residual")
    values, index = diagnosed.residuals(kind, seed), diagnosed.sample.table.index
    if len(values) == 1:
        return pd.Series(values[0], index, name=kind, copy=False)
    response = analysis.recipe.response
    return pd.DataFrame(values.T, index, pd.Index(response.labels, name=response.label), copy=False)


def influence(analysis: Analysis, dfbetas: bool) -> pd.DataFrame:
    diagnosed = _Diagnosed(analysis, "Influence")
    names, values = ["leverage", "cooks_distance"], diagnosed.one_step[:2]
    if dfbetas:
        names += [f"dfbetas_{name}" for name in analysis.flat_names]
        values = diagnosed.with_dfbetas()
    return pd.DataFrame(values.T, diagnosed.sample.table.index, names, copy=False)


def augment(analysis: Analysis) -> pd.DataFrame:
    diagnosed = _Diagnosed(analysis, "augment")
    table, model = diagnosed.sample.table, analysis.estimate.model
    added = diagnosed.named("fitted", diagnosed.misfit.expected[diagnosed.is_binary :])
    if model.rows_independent and analysis.estimate.information is not None:
        added |= diagnosed.named("residual", diagnosed.residuals("deviance", 0))
        added |= diagnosed.named("std_residual", diagnosed.residuals("standardized", 0))
        added |= {"leverage": diagnosed.one_step[0], "cooks_distance": diagnosed.one_step[1]}
    else:
        added |= diagnosed.named("response_residual", diagnosed.residuals("response", 0))
    columns: dict[str, Any] = {
        name: column.to_series().array.copy() for name, column in table.columns.items()
    }
    columns |= {"." * (name in table.columns) + name: values for name, values in added.items()}
    return pd.DataFrame(columns, table.index, copy=False)
