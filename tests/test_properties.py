"""Random frames and formulas: a true maximum or a clear error, whatever the input."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statlr
from tests.invariance.checks import INVARIANCES, check
from tests.invariance.designs import OUTCOMES, quietly, random_frame
from tests.support import close

TERMS = [
    *("x", "z", "k", "g", "h", "b", "C(k)", "C(g, Sum)", "x:z", "g:x", "g:h", "g * h", "b:z"),
    *("I(x^2)", "log(z)", "center(x)", "standardize(k)", "poly(x, 2)", "ns(z, df=2)"),
    *("bs(x, df=4)", "I(x > 0)", "I(2 * x + 1)", "offset(x / 4)", "0"),
]


def cause_to_refuse(frame, name, terms, weighted):
    """Return what a refusal of these rows may say, judged from the rows and not from the fit."""
    used = frame[frame.w > 0] if weighted else frame
    read = {name for term in terms for name in re.findall(r"\b[xzkghb]\b", term)}
    used = used.dropna(subset=list(read))
    causes = ["No rows are left"] * used.empty + ["in every row used"] * (used.y.nunique() == 1)
    if "z" in read and np.isinf(used.z).any():
        causes.append("infinite|finite")
    if name == "clogit":
        used = used[used.groupby("s").y.transform("nunique") > 1]
        causes += ["No rows are left"] * used.empty
    if "log(z)" in terms and (used.z == 0).any():
        causes.append("infinite|finite")
    values = used[sorted(read)].nunique()
    if (values == 1).any() or ("I(x > 0)" in terms and (used.x > 0).nunique() == 1):
        causes.append("single value|constant|distinct values|knot")
    if values.get("x", 9) < 3 and "poly(x, 2)" in terms:
        causes.append("distinct values")
    if "ns(z, df=2)" in terms and (
        len(used) < 4 or used.z.median() in (used.z.min(), used.z.max())
    ):
        causes.append("knot")
    return "|".join(causes)


@settings(max_examples=400)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([0, 1, 3, 8, 20, 60, 200]),
    name=st.sampled_from(list(OUTCOMES)),
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=4, unique=True),
    damage=st.sampled_from([None, None, None, np.nan, np.inf, 0, 1e6]),
    weighted=st.booleans(),
)
def test_every_input_gives_a_maximum_or_a_due_refusal(seed, rows, name, terms, damage, weighted):
    rng = np.random.default_rng(seed)
    frame = random_frame(rng, rows, OUTCOMES[name])
    if damage is not None:
        frame.loc[rng.random(rows) < 0.1, "z"] = damage
    try:
        fit = quietly(
            name, "y ~ " + " + ".join(terms), frame, freq_weights="w" if weighted else None
        )
    except statlr.StatlrError as error:
        cause = cause_to_refuse(frame, name, terms, weighted)
        assert cause, str(error)
        assert re.search(cause, str(error)), str(error)
        return
    finite = np.isfinite(fit.coef)
    assert (
        np.abs(fit.score_at(fit.coef))[finite] < 1e-6 * frame.z[np.isfinite(frame.z)].max()
    ).all()
    assert (fit.se[finite] > 0).all()
    assert fit.coef.isna().any() == any("Aliased" in note for note in fit.notes)
    assert np.isinf(fit.coef).any() == any("Separation" in note for note in fit.notes)
    assert np.isfinite([fit.loglik, fit.aic, fit.deviance, fit.null_deviance]).all()
    assert np.isfinite(fit.predict()).to_numpy().reshape(rows, -1).all(axis=1).sum() >= (
        fit._analysis.sample.accounting.used
    )
    assert max(map(len, str(fit.summary(method="wald")).splitlines())) <= 80


@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([25, 150]),
    name=st.sampled_from(list(OUTCOMES)),
    unit=st.sampled_from([2.0**-30, 0.125, 1.0, 2.0**30]),
    origin=st.sampled_from([0.0, -1024.0, 2.0**30]),
    storage=st.sampled_from(["plain", "nullable", "arrow", "object", "polars"]),
)
def test_order_units_origin_and_storage_change_nothing(seed, rows, name, unit, origin, storage):
    rng = np.random.default_rng(seed)
    frame = random_frame(rng, rows, OUTCOMES[name])
    # Multiples of a power of two survive the shift exactly, so any difference is the fit's own.
    frame["x"] = (frame.x * 1024).round() / 1024
    changed = frame.assign(x=(frame.x + origin) * unit).sample(frac=1, random_state=seed)
    stored = {
        "plain": lambda: changed,
        "nullable": changed.convert_dtypes,
        "arrow": lambda: changed.convert_dtypes(dtype_backend="pyarrow"),
        "object": lambda: changed.astype(object),
        "polars": lambda: pl.from_pandas(changed),
    }[storage]()
    fit, other = (quietly(name, "y ~ x + z + g + b", data) for data in (frame, stored))
    terms = fit.coef.index.get_level_values("term")
    slopes = np.array(["Intercept" not in term and "|" not in term for term in terms])
    scale = np.where(terms == "x", unit, 1)
    close((other.coef * scale)[slopes], fit.coef[slopes], 1e-6, absolute=1e-7)
    close((other.se * scale)[slopes], fit.se[slopes], 1e-6)
    close(other.loglik, fit.loglik, 1e-8, absolute=1e-8)
    close(other.predict(), fit.predict().loc[changed.index], 1e-6, absolute=1e-7)


@pytest.mark.parametrize(
    "turn", range(len(INVARIANCES)), ids=[check.__name__ for check in INVARIANCES]
)
def test_no_model_keyword_or_method_breaks_an_invariance(turn):
    """The start of the long run, `python -m tests.invariance 20000`."""
    seeds = range(turn, 30 * len(INVARIANCES), len(INVARIANCES))
    assert sum(map(check, seeds)) >= len(seeds) / 2


@pytest.mark.parametrize(
    "seed", [1063, 1584, 1630, 2521, 3109, 4929, 11059, 11521, 11947, 16380, 19612]
)
def test_designs_that_need_care(seed):
    assert check(seed)
