"""Performance on rows that a fit has not seen: the bootstrap, folds and learning curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Fitted, Refits, require
from statlr.arrays import Array
from statlr.data.sources import InMemory
from statlr.errors import (
    ConvergenceError,
    DataError,
    StatlrError,
    check_choice,
    check_fraction,
    check_positive,
    listing,
)
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.sampling.bootstrap import group_codes, resample, units_to_draw
from statlr.sampling.folds import check_fold_count, labelled_folds, random_folds, training_sets
from statlr.sampling.units import outermost
from statlr.validation.cases import Cases
from statlr.validation.performance import Performance, check_has_events
from statlr.validation.stepwise import Candidates, select

_PURPOSE = "Validating predictions"
SHARES = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
METRICS = ("auc", "brier", "log_loss", "accuracy", "calibration_intercept", "calibration_slope")


@dataclass(frozen=True, eq=False)
class _Validation:
    """Repeats the whole of a fit, selection and tuning included, on reweighted rows."""

    analysis: Analysis
    rows: Rows
    refits: Refits
    groups: Array | None
    times: Array | None
    # How many groups or observations the bootstrap draws from.
    units: int
    candidates: Candidates | None

    @classmethod
    def of(cls, analysis: Analysis, groups: str | None, time: str | None = None) -> "_Validation":
        require(analysis.fitted.risks, _PURPOSE)
        frame, refits = _resampled_rows(analysis)
        check_has_events(analysis.recipe.response)
        stepped = analysis.stepped
        candidates = stepped and Candidates(stepped.search, stepped.widest)
        grouping = analysis.recipe.roles.cluster if groups is None else (groups,)
        named = [*grouping, *filter(None, [time])]
        frame = frame.with_columns(named)
        for name in named:
            if (missing := frame.table[name].missing) is not None:
                raise DataError(f"{name!r} is missing in {frame.table.row_label(missing)}.")
        if time is not None and frame.table[time].kind == "text":
            raise DataError(
                f"{time!r} holds text, whose order in time is unknown; convert it to dates."
            )
        times = None if time is None else frame.table[time].coded().values
        codes = group_codes(frame, grouping)
        if analysis.recipe.random and not named:
            codes = _outermost_groups(frame.rows)
        if codes is None or grouping == analysis.recipe.roles.cluster:
            units = units_to_draw(analysis.sample, frame.rows, codes)
        else:
            units = int(codes.max()) + 1
        return cls(analysis, frame.rows, refits, codes, times, units, candidates)

    def scores(self, training: Array, tested: Sequence[Array], metrics: Sequence[str]) -> Array:
        """Fit on one weighting of the rows; return the metrics on each of the others."""
        failed = np.full((len(tested), len(metrics)), np.nan)
        used = self.rows.y[training > 0]
        if not len(used) or (used.min() == used.max() and used[0] % 1 == 0):
            return failed
        # One group cannot show a variance.
        if any(not np.ptp(codes[training > 0]) for codes in self.rows.groupings.values()):
            return failed

        try:
            if self.candidates is None:
                fitted, rows = self.refits.reweighted(training).fit(), self.rows
            else:
                _, fitted, host, _ = select(
                    self.candidates, lambda host: _resampled_rows(host)[1].reweighted(training)
                )
                rows = _resampled_rows(host)[0].rows
        except ConvergenceError:
            return failed
        return self.measured(fitted, rows, tested, metrics)

    def measured(
        self, fitted: Fitted, rows: Rows, tested: Sequence[Array], metrics: Sequence[str]
    ) -> Array:
        cases = Cases.of(require(fitted.risks, _PURPOSE)(rows), rows)

        def measure(part: Cases) -> list[float]:
            # Freed ordinal curves can cross at a row that the refit did not see.
            if np.isnan(part.log_chances[0]).any():
                return [np.nan] * len(metrics)
            result = Performance(InMemory(part), self.analysis.recipe.response)
            return [getattr(result, metric) for metric in metrics]

        return np.array([measure(cases.reweighted(weights)) for weights in tested])

    def apparent(self) -> Array:
        return np.asarray(self.measured(self.analysis.fitted, self.rows, [np.ones(1)], METRICS)[0])

    def run(self, trial: Callable[[int], Array], count: int, description: str) -> Array:
        results = np.array(self.analysis.sample.each_refit(trial, range(count), description))
        if np.isnan(results).all():
            raise ConvergenceError(
                "No resample could be fitted: each lacks an outcome, does not converge, or cannot "
                "predict some row."
            )
        return results


def _outermost_groups(rows: Rows) -> Array:
    if (name := outermost(rows)) is None:
        raise StatlrError(
            f"The groupings {listing(rows.groupings)} are crossed, so resampling cannot keep them "
            "all whole. Name in groups= the column whose groups the new rows will not share."
        )
    return rows.groupings[name]


def _resampled_rows(analysis: Analysis) -> tuple[ModelFrame, Refits]:
    """Return the rows to resample, and their refits. Independent trials are drawn one by one."""
    frame, refits = analysis.sample.whole("Validation"), require(analysis.fitted.refits, _PURPOSE)
    rows = frame.rows
    if rows.trials is None or analysis.recipe.random or not analysis.trusts_likelihood:
        return frame, refits
    counts = np.round(rows.each_weight[:, None] * np.c_[1 - rows.y, rows.y])
    row, outcome = np.nonzero(counts)
    frame, counts = frame.take(row), counts[row, outcome]
    rows = replace(frame.rows, y=outcome, weights=counts, frequency=counts, trials=None)
    return replace(frame, rows=rows), refits.on(rows)


def _mean_and_error(values: Array) -> tuple[Array, Array, Array]:
    """Summarise down axis 0 over the resamples in which each value is defined."""
    defined = ~np.isnan(values)
    count = defined.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(defined, values, 0).sum(axis=0) / count
        variance = np.where(defined, (values - mean) ** 2, 0).sum(axis=0) / (count - 1)
        return mean, np.sqrt(variance / count), count


def validate(
    analysis: Analysis,
    method: str | None,
    replicates: int | None,
    folds: int | None,
    stratify: bool,
    groups: str | None,
    time: str | None,
    seed: int,
) -> pd.DataFrame:
    asks_for_folds = folds is not None or time is not None or not stratify
    method = method or ("cv" if asks_for_folds else "bootstrap")
    check_choice("method", method, ("bootstrap", "cv"))
    if asks_for_folds if method == "bootstrap" else replicates is not None:
        raise StatlrError(
            "replicates= is for method='bootstrap'; folds=, stratify= and time= for 'cv'."
        )
    if groups is not None and time is not None:
        raise StatlrError("Folds can follow groups= or time=, not both.")
    validation = _Validation.of(analysis, groups, time)
    if method == "bootstrap":
        columns = _by_bootstrap(validation, 200 if replicates is None else replicates, seed)
    else:
        columns = _by_folds(validation, 10 if folds is None else folds, stratify, seed)
    table = pd.DataFrame(columns, pd.Index(METRICS, name="metric"))
    table.columns.name = method
    return table


def _by_bootstrap(validation: _Validation, replicates: int, seed: int) -> dict[str, Array]:
    """Efron's optimism: how much better each resample's fit does on it than on the original rows."""
    check_positive("replicates", replicates, whole=True)

    def trial(replicate: int) -> Array:
        drawn = resample(validation.rows, validation.groups, validation.units, seed, replicate)
        return validation.scores(drawn, [drawn, np.ones(1)], METRICS)

    results = validation.run(trial, replicates, "Bootstrap")
    # A separated resample is certain of some rows, so its log loss on the others can be infinite.
    results = np.where(np.isfinite(results).all(axis=1, keepdims=True), results, np.nan)
    (training, test), _, (count, _) = _mean_and_error(results)
    apparent, optimism = validation.apparent(), training - test
    columns = {"apparent": apparent, "training": training, "test": test, "optimism": optimism}
    return columns | {"corrected": apparent - optimism, "resamples": count}


def _by_folds(validation: _Validation, count: int, stratify: bool, seed: int) -> dict[str, Array]:
    check_fold_count(count)
    if validation.times is None:
        folds = random_folds(validation.rows, count, seed, validation.groups, stratify=stratify)
    else:
        periods = _periods(validation.times, validation.rows.each_frequency, count + 1)
        folds = labelled_folds(periods - 1)

    def trial(fold: int) -> Array:
        training = 1 - folds(fold) if validation.times is None else 1.0 * (periods <= fold)
        return np.asarray(validation.scores(training, [folds(fold)], METRICS)[0])

    mean, error, used = _mean_and_error(validation.run(trial, count, "Cross-validation"))
    apparent = validation.apparent()
    return {"apparent": apparent, "corrected": mean, "std_error": error, "resamples": used}


def _periods(times: Array, frequency: Array, count: int) -> Array:
    """Cut time into periods of about equal size, never parting rows of the same moment."""
    sizes = np.bincount(times, frequency).astype(np.int64)
    period = (np.cumsum(sizes) - sizes) * count // sizes.sum()
    if len(np.unique(period)) < count:
        if len(sizes) < count:
            raise DataError(
                f"{count - 1} folds in time order need {count} distinct times; there are {len(sizes)}."
            )
        period = np.arange(len(sizes)) * count // len(sizes)
    return np.asarray(period[times])


def learning_curve(
    analysis: Analysis, shares: Sequence[float], count: int, groups: str | None, seed: int
) -> pd.DataFrame:
    check_fold_count(count)
    for share in shares:
        check_fraction("shares", share, closed=True)
    validation = _Validation.of(analysis, groups)
    rows = validation.rows
    folds = random_folds(rows, count, seed, validation.groups)
    training_set = training_sets(rows, count, seed, validation.groups, shares)
    observations = rows.each_frequency

    def trial(number: int) -> Array:
        size, fold = divmod(number, count)
        training = training_set(size, fold)
        scores = validation.scores(training, [training, folds(fold)], ("log_loss", "accuracy"))
        return np.concatenate([[training @ observations], scores[:, 0], 1 - scores[:, 1]])

    results = validation.run(trial, len(shares) * count, "Learning curve")
    mean, error, _ = _mean_and_error(results.reshape(len(shares), count, -1).swapaxes(0, 1))
    names = ["training_log_loss", "test_log_loss", "training_error", "test_error"]
    sizes = pd.Index(mean[:, 0].round().astype(int), name="training_size")
    table = pd.DataFrame(mean[:, 1:], sizes, names)
    return table.assign(test_log_loss_std_error=error[:, 2], test_error_std_error=error[:, 4])
