"""Residuals and influence, for each row that the fit used."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Influence, OneStep, RandomEffects, require
from statlr.analysis.fitted_values import FittedValues, pearson_chi_squared
from statlr.arrays import Array, ratio, weighted_sum
from statlr.caching import cached_property
from statlr.errors import StatlrError, check_choice, checked_seed
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.parallel import by_blocks

KINDS = ("response", "pearson", "deviance", "standardized", "standardized_pearson", "quantile")
_SIMULATIONS = 250


@dataclass(frozen=True, eq=False)
class _RowDiagnostics:
    analysis: Analysis
    purpose: str

    @cached_property
    def frame(self) -> ModelFrame:
        return self.analysis.sample.whole(self.purpose)

    @cached_property
    def values(self) -> FittedValues:
        return FittedValues.of(self.analysis.fitted.predict, self.frame.rows)

    @cached_property
    def deviance(self) -> Array:
        return self.values.deviance

    @cached_property
    def dispersion(self) -> float:
        fitted, sample = self.analysis.fitted, self.analysis.sample
        if not sample.recipe.response.fractional:
            return self.analysis.variance.record.dispersion
        # Shares have no variance of their own to be measured against.
        residual_df = max(sample.totals.observations - fitted.rank, 1)
        return pearson_chi_squared(fitted, sample) / residual_df

    @cached_property
    def influence(self) -> Influence:
        return require(self.analysis.fitted.influence, self.purpose)(self.frame.rows)

    @cached_property
    def one_step(self) -> OneStep:
        return self.influence.one_step()

    def influence_measures(self) -> dict[str, Array]:
        steps, scale = self.one_step, self.dispersion * max(self.analysis.fitted.rank, 1)
        distances = steps.squared_length / (scale or np.nan)
        return {"leverage": steps.leverage, "cooks_distance": distances}

    def residuals(self, kind: str, seed: int) -> Array:
        """Return one row of values, or one for each outcome."""
        response, fitted = self.analysis.recipe.response, self.analysis.fitted
        shown, count = response.reported, len(response.labels[response.reported])
        if kind == "response":
            return self.values.by_row(lambda seen, due, _: seen[shown] - due[shown], count)
        if kind == "pearson":
            return self.values.by_row(lambda *part: _pearson(FittedValues(*part), shown)[0], count)
        risks = require(fitted.risks, f"A {kind} residual")
        if kind == "quantile":
            return self.quantile(seed)[None]
        if kind == "deviance" or (kind == "standardized" and response.is_binary):
            root = np.sqrt(self.deviance)[None]
            if response.is_binary:
                np.copysign(root, self.values.observed[1] - self.values.expected[1], out=root)
            if kind != "deviance":
                root /= np.sqrt(_unexplained(self.one_step.leverage) * self.dispersion)
            return root
        covariance = require(fitted.information, self.purpose).model_covariance
        require(fitted.influence, self.purpose)
        explained, scale = risks(self.frame.rows).variances(covariance, shown), self.dispersion
        values = self.values

        def standardised(at: slice) -> Array:
            block = FittedValues(*(part[..., at] for part in values))
            pearson, variance = _pearson(block, shown)
            leverage = ratio(block.weights * explained[:, at], variance)
            return np.asarray(pearson / np.sqrt(_unexplained(leverage) * scale))

        return by_blocks(standardised, *explained.shape)

    def quantile(self, seed: int) -> Array:
        """Return Dunn and Smyth's residuals, which are standard normal if the model is right."""
        if self.analysis.recipe.response.scale == "nominal":
            raise StatlrError(
                "Quantile residuals are not available for outcomes that have no order."
            )
        if self.analysis.recipe.response.fractional:
            raise StatlrError("Quantile residuals need a distribution, and shares are given none.")
        generator = np.random.default_rng(checked_seed(seed))
        if effects := self.analysis.fitted.random_effects:
            lower, upper = _simulated_ranks(effects, self.frame.rows, generator)
        else:
            lower, upper = self._cumulative_chances()
        uniform = lower + (upper - lower) * generator.random(len(lower))
        return np.asarray(scipy.special.ndtri(np.clip(uniform, 1e-300, 1 - 1e-16)))

    def _cumulative_chances(self) -> tuple[Array, Array]:
        """Return the probability of an outcome below each row's, and of one no higher."""
        rows, (observed, expected, _) = self.frame.rows, self.values
        if rows.trials is None:
            upper = (expected.cumsum(axis=0) * observed).sum(axis=0)
            lower = upper - (expected * observed).sum(axis=0)
        else:
            events, trials = np.round(rows.y * rows.trials), rows.trials.astype(np.int64)
            upper = scipy.special.bdtr(events, trials, expected[1])
            fewer = scipy.special.bdtr(np.maximum(events - 1, 0), trials, expected[1])
            lower = np.where(events > 0, fewer, 0)
        return lower, upper

    def with_dfbetas(self) -> Array:
        """Return the influence measures and each coefficient's change, scaled as by R's `dfbetas`."""
        fitted, steps, deviance = self.analysis.fitted, self.one_step, self.deviance
        total, pearson = weighted_sum(deviance, self.frame.rows.frequency), self.values.pearson
        df = self.analysis.sample.totals.observations - fitted.rank - 1
        gradients = fitted.parameters.gradients
        shifts = gradients @ require(fitted.information, self.purpose).model_covariance.matrix
        with np.errstate(divide="ignore", invalid="ignore"):
            shifts /= np.sqrt(np.vecdot(shifts, gradients))[:, None]
        shifts[~np.isfinite(fitted.parameters.values)] = np.nan
        result = np.empty((2 + len(shifts), len(deviance)))
        result[0], result[1] = self.influence_measures().values()

        def store(scores: Array, at: slice) -> None:
            left = total - deviance[at] / _unexplained(steps.leverage[at] / len(steps.scores))
            with np.errstate(divide="ignore", invalid="ignore"):
                scale = np.sqrt(ratio(deviance[at], pearson[at]) * df / left)
                np.multiply(shifts @ scores, scale, out=result[2:, at])

        self.influence.sum_gradients(steps.scores, store)
        return result

    def named(self, name: str, values: Array) -> dict[str, Array]:
        labels = self.analysis.recipe.response.labels
        names = [name] if len(values) == 1 else [f"{name}_{label}" for label in labels]
        return dict(zip(names, values, strict=True))


def _simulated_ranks(
    effects: RandomEffects, rows: Rows, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Rank each outcome among some drawn with new effects: the shares below it, and no higher.

    The outcome counts as one of them, which makes a uniform draw between the two exactly uniform.
    """
    single = replace(rows, weights=rows.trials, frequency=None)
    observed = rows.y if rows.trials is None else np.round(rows.y * rows.trials) / rows.trials
    lower, upper = np.zeros(len(rows)), np.ones(len(rows))
    for _ in range(_SIMULATIONS):
        drawn = effects.simulated(single, generator).y
        lower += drawn < observed
        upper += drawn <= observed
    return lower / (_SIMULATIONS + 1), upper / (_SIMULATIONS + 1)


def _unexplained(leverage: Array) -> Array:
    """Return one less the leverage, or NaN where nothing is left."""
    return np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)


def _pearson(values: FittedValues, shown: slice) -> tuple[Array, Array]:
    """Return some outcomes' Pearson residuals, and the variance of each in one trial."""
    observed, expected, weights = values
    variance = expected[shown] * ((1 - np.eye(len(expected)))[shown] @ expected)
    return ratio((observed - expected)[shown] * np.sqrt(weights), np.sqrt(variance)), variance


def residuals(analysis: Analysis, kind: str, seed: int) -> "pd.Series[float] | pd.DataFrame":
    kind = kind.replace("standardised", "standardized") if isinstance(kind, str) else kind
    check_choice("kind", kind, KINDS)
    diagnostics = _RowDiagnostics(analysis, "A residual")
    values, index = diagnostics.residuals(kind, seed), diagnostics.frame.table.index
    if len(values) == 1:
        return pd.Series(values[0], index, name=kind, copy=False)
    response = analysis.recipe.response
    return pd.DataFrame(values.T, index, pd.Index(response.labels, name=response.label), copy=False)


def influence(analysis: Analysis, dfbetas: bool) -> pd.DataFrame:
    diagnostics = _RowDiagnostics(analysis, "Influence")
    measures, index = diagnostics.influence_measures(), diagnostics.frame.table.index
    if not dfbetas:
        return pd.DataFrame(measures, index)
    names = [*measures, *(f"dfbetas_{name}" for name in analysis.fitted.parameters.names)]
    return pd.DataFrame(diagnostics.with_dfbetas().T, index, names, copy=False)


def augment(analysis: Analysis) -> pd.DataFrame:
    diagnostics = _RowDiagnostics(analysis, "augment")
    table = diagnostics.frame.table
    fitted = diagnostics.values.expected[analysis.recipe.response.reported]
    added = diagnostics.named("fitted", fitted)
    if analysis.fitted.influence or analysis.recipe.random:
        added |= diagnostics.named("residual", diagnostics.residuals("deviance", 0))
    if analysis.fitted.influence:
        added |= diagnostics.named("std_residual", diagnostics.residuals("standardized", 0))
        added |= diagnostics.influence_measures()
    else:
        added |= diagnostics.named("response_residual", diagnostics.residuals("response", 0))
    columns: dict[str, Any] = {
        name: column.to_series().array.copy() for name, column in table.columns.items()
    }
    columns |= {f".{name}" if name in table.columns else name: added[name] for name in added}
    return pd.DataFrame(columns, table.index, copy=False)
