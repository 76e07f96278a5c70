"""What must not change a result. Each check takes a design, its fit and a random generator."""

import contextlib
import re
import tempfile
import warnings
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import statlr
from tests.invariance.designs import design_for

# The only refusals that these designs may meet, each for a cause that lies in their rows.
REFUSALS = re.compile(
    "in every row used|single value|No rows are left|more rows than coefficients|at least two clusters"
    "|leverage 1|knots|distinct values|only events, or none|freed slopes cross"
)


WILD, WITHHELD = 1e-3, "standard error is given"


def is_barely_determined(estimate):
    return estimate.information is not None and estimate.inverse_information.max(initial=0) > 1e8


def tolerance_for(design, *fits):
    """Allow more where the data press on double precision: wild values, or all but no overlap."""
    is_hard = design.is_wild or any(
        WITHHELD in " ".join(fit.notes) or is_barely_determined(fit._analysis.fitted.maximum)
        for fit in fits
    )
    return WILD if is_hard else 1e-5


def by_term(table):
    return table.select_dtypes("number")


# Each takes a fit and rows to predict. Those in the second group do not name coefficients.
BY_COEFFICIENT = {
    "wald": lambda fit, rows: fit.tidy(method="wald"),
    "profile": lambda fit, rows: fit.confint(method="profile"),
    "odds_ratios": lambda fit, rows: by_term(fit.odds_ratios(method="wald")),
    "vif": lambda fit, rows: 1 / fit.vif(),
}
OF_THE_FIT = {
    # A huge Wald statistic has few sure digits, and it is the p-value that is read.
    "glance": lambda fit, rows: fit.glance().drop(columns=["n_iter", "converged", "statistic"]),
    "predict_interval": lambda fit, rows: fit.predict_interval(rows),
    "residuals": lambda fit, rows: first_of_each(fit.residuals("pearson")),
    "leverage": lambda fit, rows: first_of_each(fit.influence(dfbetas=False).leverage),
    "margins": lambda fit, rows: by_term(fit.margins(by="h")),
    "evaluate": lambda fit, rows: pd.Series([(scores := fit.evaluate()).brier, scores.log_loss]),
}
OF_THE_TERMS = {
    "anova": lambda fit, rows: fit.anova(),
    "proportional_odds": lambda fit, rows: fit.proportional_odds()[:1],
}
EVERY_METHOD = BY_COEFFICIENT | OF_THE_FIT | OF_THE_TERMS


def first_of_each(table):
    return table[~table.index.duplicated()].sort_index()


def attempt(action, *arguments):
    """Return a result, or the message of a refusal. A failure to converge is never one."""
    try:
        return action(*arguments)
    except statlr.ConvergenceError:
        raise
    except statlr.StatlrError as error:
        return str(error)


def agree(name, actual, expected, tolerance, scale=1.0):
    assert isinstance(actual, str) == isinstance(expected, str), f"{name}: {actual} / {expected}"
    if isinstance(actual, str):
        return
    actual, expected = (np.asarray(result, dtype=float) for result in (actual, expected))
    assert actual.shape == expected.shape, f"{name}: shapes {actual.shape} and {expected.shape}"
    with np.errstate(invalid="ignore"):
        is_close = np.abs(actual - expected) <= tolerance * (np.abs(expected) + scale)
    # The sign of a coefficient that is unbounded on both sides means nothing.
    is_close |= np.isinf(actual) & np.isinf(expected) | np.isnan(actual) & np.isnan(expected)
    # On hard data, one of two fits may withhold what is on the edge of being lost to rounding.
    is_close |= (np.isnan(actual) | np.isnan(expected)) & (tolerance >= WILD) & (name != "predict")
    assert is_close.all(), f"{name}: {actual[~is_close][:4]} against {expected[~is_close][:4]}"


def used_rows(design, fit):
    return design.frame.loc[first_of_each(fit.residuals("response")).index]


def compare(design, fit, other, rng, methods, rows=None):
    """Hold another fit to this one: its likelihood, its predictions and three other results."""
    tolerance = tolerance_for(design, fit, other)
    fitted_rows = used_rows(design, fit)
    rows = fitted_rows if rows is None else rows.loc[fitted_rows.index]
    agree("loglik", other.loglik, fit.loglik, tolerance / 100)
    agree("predict", other.predict(rows), fit.predict(fitted_rows), tolerance)
    if "wald" in methods:
        same_coefficients(fit, other, fit.coef.index, tolerance)
    for name in rng.choice(list(methods), 3, replace=False):
        # As the manual says, Firth's limits on very few rows may be those of a lower peak.
        is_rough = design.keywords.get("penalty") == "firth" and fit.nobs < 10 * len(fit.coef)
        if name == "profile" and (is_rough or fit.nobs * len(fit.coef) > 2000):
            continue
        actual, expected = (
            attempt(methods[name], other, rows),
            attempt(methods[name], fit, fitted_rows),
        )
        if not (
            tolerance == WILD
            and any(
                "needs the standard error" in result
                for result in (actual, expected)
                if isinstance(result, str)
            )
        ):
            agree(name, actual, expected, 10 * tolerance)


def same_coefficients(fit, other, names, tolerance):
    # A coefficient whose error is lost to rounding is all but undetermined.
    is_withheld = (
        WITHHELD in " ".join(fit.notes) and fit._analysis.fitted.maximum.is_ill_conditioned
    )
    spread = np.nan_to_num(fit.se[names].to_numpy(), nan=1e10 if is_withheld else 1.0)
    agree("coef", other.coef[names], fit.coef[names], tolerance, spread)
    agree("se", other.se[names], fit.se[names], tolerance * (20 if tolerance >= WILD else 1), 0)


def is_a_maximum(design, fit, rng):
    agree("loglik_at", fit.loglik_at(fit.coef), fit.loglik, 1e-4 if design.is_wild else 1e-8)
    predicted = fit.predict(used_rows(design, fit)).to_numpy()
    assert ((predicted >= 0) & (predicted <= 1)).all(), "a probability that cannot be"
    if design.keywords.get("penalty") or any("curves meet" in note for note in fit.notes):
        return
    plain = design.changed(vcov=None, cluster=None).fit()
    score = fit.score_at(fit.coef).abs()[np.isfinite(plain.se)]
    # It is taken on the raw columns, whose size magnifies the coefficients' last digits.
    size = [2e3 ** ("year" in str(name)) * 2e3 ** ("^" in str(name)) for name in score.index]
    rounding = 5e-8 * fit.nobs
    is_zero = (score * plain.se[score.index] < 1e-3) | (score < rounding * np.array(size))
    assert design.is_wild or is_zero.all(), f"score: {score[~is_zero]}"


def row_order(design, fit, rng):
    shuffled = design.frame.sample(frac=1, random_state=rng)
    compare(design, fit, design.fit(shuffled), rng, EVERY_METHOD)


def units_and_origin(design, fit, rng):
    # A penalty on a product sees its factors' origins.
    can_move = design.has_intercept and not (design.is_shrunk and "*" in design.formula)
    # And a product with a huge factor is rounded before the fit ever sees it.
    origin = rng.choice([0, -1024, 2.0 ** (12 if "x * z" in design.terms else 20)]) * can_move
    frame = design.frame.assign(x=(design.frame.x + origin) * 2.0 ** rng.choice([-30, -3, 30]))
    compare(design, fit, design.fit(frame), rng, OF_THE_FIT | OF_THE_TERMS, frame)


def aliased_column(design, fit, rng):
    if design.is_shrunk:
        return False
    frame = design.frame.assign(
        twin=3 * design.frame[design.terms[0]] - 6045 * design.has_intercept
    )
    other = design.changed(frame, ["twin"]).fit()
    same_coefficients(fit, other, fit.coef.index, tolerance_for(design, fit, other))
    assert other.coef.drop(fit.coef.index).isna().all(), "the twin is estimated"
    compare(design, fit, other, rng, OF_THE_FIT, frame)
    return True


def constant_offset(design, fit, rng):
    if not design.has_intercept:
        return False
    frame = design.frame.assign(constant=rng.choice([-60.0, 7.0, 45.0]))
    other = design.changed(frame, ["offset(constant)"]).fit()
    slopes = [not re.search(r"Intercept|^\d\|\d$", str(name)) for name in fit.coef.index]
    same_coefficients(fit, other, fit.coef.index[slopes], tolerance_for(design, fit, other))
    compare(design, fit, other, rng, OF_THE_FIT | OF_THE_TERMS, frame)
    return True


def repeated_rows(design, fit, rng):
    design = design.changed(freq_weights="w")
    repeated = design.frame.loc[design.frame.index.repeat(design.frame.w)]
    weighted, other = attempt(design.fit), attempt(design.changed(repeated, freq_weights=None).fit)
    if isinstance(weighted, str) or isinstance(other, str):
        agree("fit", weighted, other, 0)
        return False
    # Within a matched set, a prediction depends on how often the other rows occur.
    if design.model == "clogit":
        same_coefficients(
            weighted, other, weighted.coef.index, tolerance_for(design, weighted, other)
        )
    else:
        compare(design, weighted, other, rng, EVERY_METHOD)
    return True


STORAGE = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda frame: frame.astype(object),
    "narrow": lambda frame: frame.astype(
        {"x": "float32", "year": "int16", "g": "category", **dict.fromkeys("ykwn", "uint8")}
    ),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame.astype({"h": "category"})),
    "dict": lambda frame: {name: frame[name].to_numpy() for name in frame},
}


def storage_type(design, fit, rng):
    stored = STORAGE[rng.choice(list(STORAGE))](design.frame)
    compare(design, fit, design.fit(stored), rng, EVERY_METHOD)


def partitions(design, fit, rng):
    # Knots on many rows come from a sketch.
    if design.model == "clogit" or (len(design.frame) > 200 and "s(" in design.formula):
        return False
    frame = dd.from_pandas(design.frame.sort_values("y"), int(rng.integers(2, 4)), sort=False)
    with dask.config.set(scheduler="synchronous"):
        other = attempt(design.fit, frame)
        if isinstance(other, str):
            assert "look separated by a continuous predictor" in other, other
            return False
        methods = {name: EVERY_METHOD[name] for name in ("wald", "vif", "glance", "margins")}
        compare(design, fit, other, rng, methods)
    return True


def saved_and_loaded(design, fit, rng):
    with tempfile.TemporaryDirectory() as folder:
        loaded = statlr.load(fit.save(Path(folder) / "model.json"))
    names = ("wald", "odds_ratios", "glance", "predict_interval")
    compare(design, fit, loaded, rng, {name: EVERY_METHOD[name] for name in names})
    assert str(loaded.summary()) == str(fit.summary()), "the summary differs"


def some_rows(design, fit, rng):
    rows = used_rows(design, fit)
    # A matched set is predicted as a whole.
    some = (
        rows[rows.s == rows.s.iloc[0]]
        if design.model == "clogit"
        else rows.sample(2, random_state=rng)
    )
    for kind in ("prob", "link"):
        agree(
            kind,
            fit.predict(some, type=kind),
            fit.predict(type=kind).loc[some.index],
            1e-4 if design.is_wild else 1e-8,
        )
    if design.model != "clogit":
        agree("series", fit.predict(some.iloc[0]), fit.predict(some[:1]), 1e-12)


INVARIANCES = [
    *(row_order, units_and_origin, aliased_column, constant_offset, repeated_rows),
    *(storage_type, partitions, saved_and_loaded, some_rows),
]


@contextlib.contextmanager
def only_statlr_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", statlr.StatlrWarning)
        yield


def check(seed):
    """Fit one design, certify it, and test the next invariance in turn. Return whether that ran."""
    design, rng = design_for(seed), np.random.default_rng([seed, 1])
    with only_statlr_warnings():
        fit = attempt(design.fit)
        if isinstance(fit, str):
            assert REFUSALS.search(fit), fit
            return False
        is_a_maximum(design, fit, rng)
        return INVARIANCES[seed % len(INVARIANCES)](design, fit, rng) is not False
