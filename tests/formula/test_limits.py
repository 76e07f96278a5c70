"""A formula past the limit is refused before it is expanded; a large one below it is quick."""

import cProfile
import itertools
from contextlib import contextmanager

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.formula.parsing.parser import parse

NAMES = [f"v{j}" for j in range(60)]


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(100, 60)), columns=NAMES).assign(y=[0, 1] * 50)


@contextmanager
def with_little_work(slack=1):
    """Count calls, not seconds, so that a busy machine changes nothing. A second is some 4 million."""
    with cProfile.Profile() as profile:
        yield
    assert sum(entry.callcount for entry in profile.getstats()) < 4_000_000 * slack


SHAPES = {
    "power": ".^4",
    "highest power": ".^20",
    "product": "*".join(NAMES),
    "product of dots": ".*.*.*.*.",
    "interaction of dots": ".:.:.:.",
    "nested powers": "(((.)^2)^2)^2",
    "nested powers that mostly coincide": f"((({'+'.join(NAMES[:14])})^7)^7)^7",
    "removed": "v0 - .^5",
    "text": "+".join(["v0"] * 1_000_000),
    "range": "I(v0 %in% 1:1e12)",
    "sequence": "cut(v0, seq(0, 1, by=1e-12))",
    "sequence by length": "cut(v0, seq(0, 1, length.out=1e12))",
    "Python's range": "cut(v0, range(1000000000000))",
    "tensor": "te(bs(v0, df=90), bs(v1, df=90), bs(v2, df=90), bs(v3, df=90))",
    "splines": ":".join(f"bs({name}, df=50)" for name in NAMES[:9]),
    "factors": ":".join(f"I({name} > 0)" for name in NAMES[:40]),
    "pairs of factors": f"({'+'.join(f'cut({name}, 6)' for name in NAMES)})^2",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_formula_past_the_limit_is_refused_quickly(wide, shape):
    with with_little_work(), pytest.raises(statlr.StatlrError, match="limit"):
        statlr.logit(f"y ~ {SHAPES[shape]}", wide)


def test_wide_splines_are_refused_before_their_columns_are_made(wide):
    long, terms = pd.concat([wide] * 100), "+".join(f"bs({name}, df=500)" for name in NAMES)
    with with_little_work(), pytest.raises(statlr.DataError, match="limit"):
        statlr.logit(f"y ~ {terms}", long)


def test_terms_that_are_all_written_out_are_counted_as_they_are_read(wide):
    triples = "+".join(map(":".join, itertools.combinations(NAMES[:51], 3)))
    calls = "+".join(f"log(v0, {j})" for j in range(21_000))
    for right in (triples, f"v1 + ({calls}) - 1"):
        # These are 300,000 characters, which must at least be read.
        with with_little_work(slack=3), pytest.raises(statlr.FormulaError, match="limit"):
            statlr.logit(f"y ~ {right}", wide)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(v0, 1e9)", "2 to 20,000"),
        ("bs(v0, knots=1:50000 / 1e5)", "0 to 500"),
        ("rcs(v0, 1e6)", "3 to 500"),
        (".^99999999999", "up to order 20"),
        ("(" * 5000 + "v0" + ")" * 5000, "nested too deeply"),
        ("I(" + "-" * 5000 + "v0)", "nested too deeply"),
        ("I(" + "+".join(["v0"] * 5000) + ")", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_other_limits_are_named(wide, term, message):
    with with_little_work(), pytest.raises(statlr.FormulaError, match=message):
        statlr.logit(f"y ~ {term}", wide)


def test_update_and_step_have_the_same_limit(wide):
    fit = statlr.logit("y ~ .", wide, penalty=statlr.Ridge(1.0))
    with with_little_work(), pytest.raises(statlr.FormulaError, match="limit"):
        fit.update(". ~ .^4")
    with with_little_work(), pytest.raises(statlr.FormulaError, match="limit"):
        statlr.step(statlr.logit("y ~ v0", wide), scope=f"~ ({'+'.join(NAMES)})^4")


@pytest.mark.parametrize(
    ("right", "columns", "terms"),
    [(".^2", 199, 19_900), (".^3", 49, 19_649), (".^14", 14, 16_383), (".", 20_000, 20_000)],
)
def test_a_large_formula_below_the_limit_is_expanded_quickly(right, columns, terms):
    with with_little_work():
        assert len(parse(f"y ~ {right}", ("y", *(f"v{j}" for j in range(columns)))).terms) == terms


def test_several_outcomes_and_partitions_are_refused_as_quickly(wide):
    signs = (wide > 0).assign(y=np.arange(100) % 3)
    with with_little_work(), pytest.raises(statlr.DataError, match="limit"):
        statlr.mnlogit(f"y ~ {'*'.join(NAMES[:14])}", signs)
    parts = dd.from_pandas(signs.iloc[:, 11:], npartitions=2)
    with with_little_work(), pytest.raises(statlr.DataError, match="limit"):
        statlr.mnlogit("y ~ .^3", parts)
