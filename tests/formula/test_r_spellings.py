"""An R spelling has R's meaning, on any rows and after storing, or is refused by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statlr
from statlr.data.frames import Frame
from statlr.formula.parsing.parser import parse
from statlr.model_frame.learning import learn
from statlr.model_frame.request import Request
from statlr.model_frame.roles import Roles
from tests.support import REFERENCE, close, from_r, repeated, same_fit

TERMS = from_r("formulas")["terms"]
ROWS = np.array(from_r("formulas")["rows"]) - 1


@pytest.fixture(scope="module")
def data():
    """The frame of `reference/formulas.R`."""
    d = pd.read_csv(REFERENCE / "study.csv")
    i, grades = d.index + 1, ["low", "mid", "high", "top"]
    return d.assign(
        num=d.n.astype(str),
        q=pd.Categorical(d.m, ["walk", "tram", "bus", "car"]),
        k=pd.Categorical(d.f * 10, [40, 5, 10, 20, 30]),
        r=pd.Categorical.from_codes(d.o - 1, grades, ordered=True),
        b=d.h == 1,
        xm=d.x.mask(i % 7 == 0),
        gm=d.g.mask(i % 5 == 0),
        bm=(d.h == 1).astype("boolean").mask(i % 4 == 0),
    )


def learned(term, data, roles=None):
    frame = Frame(data)
    formula = parse(f"y ~ {term}", frame.names)
    request = Request.resolve(formula, frame.names, {}, roles or Roles())
    recipe, sample = learn(request, frame, request.usable(frame.read(request.columns)))
    return recipe, sample.rows.matrix.to_columns().T


def applied(recipe, data):
    return recipe.predictors(Frame(data).read(recipe.predictor_columns)).matrix.to_columns().T


def check_matrix(matrix, expected, rows):
    close(matrix[rows].ravel(order="F"), expected["rows"], 1e-9, 1e-10)
    close(np.sin(np.arange(len(matrix)) + 1) @ matrix, expected["sums"], 1e-8, 1e-8)


def stored_otherwise(rows):
    """The same values with no categories, and whole numbers as floats."""
    return rows.astype({"q": str, "r": str, "k": float, "g": "category", "n": float, "b": int})


@pytest.mark.parametrize("term", TERMS)
def test_the_matrix_is_rs_on_all_rows_and_on_a_few_stored_otherwise(data, term):
    recipe, matrix = learned(term, data)
    check_matrix(matrix, TERMS[term], ROWS)
    close(applied(recipe, stored_otherwise(data)[34:35]), matrix[34:35], 1e-12, 1e-12)
    close(applied(recipe, data[4:1:-1]), matrix[4:1:-1], 1e-12, 1e-12)


def test_rcs_on_under_a_hundred_rows(data):
    check_matrix(learned("rcs(x, 4)", data[:60])[1], from_r("formulas")["few_rows"], [0, 1, 2])


LEARNING = [term for term in TERMS if any(name in term for name in ("mean", "sd", "quant", "rcs"))]


@pytest.mark.parametrize("term", [*LEARNING, "scale(x, FALSE)", "I(x / var(x) + sum(z) * IQR(t))"])
def test_frequency_weights_are_repeated_rows(data, term):
    _, matrix = learned(term, data, Roles(freq_weights="f"))
    close(np.repeat(matrix, data.f, axis=0), learned(term, repeated(data, "f"))[1], 1e-9, 1e-10)


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
@pytest.mark.parametrize("batch", range(12))
def test_a_stored_model_gives_the_same_matrix(data, tmp_path, batch):
    terms = [term for term in list(TERMS)[batch::12] if term.endswith(")") and "(" in term[1:]]
    fit = statlr.logit(f"y ~ {' + '.join(terms)}", data, penalty=statlr.Ridge(1.0))
    loaded = statlr.load(fit.save(tmp_path / "model.json"))
    close(loaded.predict(stored_otherwise(data)[:9]), fit.predict()[:9], 1e-10)


def partitioned(data):
    return dd.from_pandas(data.sort_values(["g", "o", "x"]).reset_index(drop=True), npartitions=4)


@pytest.mark.parametrize(
    "terms",
    [
        "rcs(x, 4) + scale(z, 1) + ns(t, 2, Boundary.knots=c(1, 1.8)) + I(2 * n %% 5) + ordered(f)",
        "as.numeric(q) + I(r >= 'mid') + interaction(g, h) + cut(n, c(3, 6, 12), include.lowest=T)",
        "factor(g, c('c', 'b', 'a'), 1:3) + relevel(factor(o), '2') + ifelse(is.na(xm), 0, scale(xm))",
        "as.integer(factor(g, levels=c('c', 'a', 'b'))) + relevel(q, 3) + as.numeric(num)",
    ],
)
def test_partitions_give_the_same_fit(data, terms):
    same_fit(statlr.logit(f"y ~ {terms}", partitioned(data)), statlr.logit(f"y ~ {terms}", data))


@pytest.mark.parametrize(
    "term",
    [
        *("as.numeric(factor(g))", "cut(x, 3)", "cut(x, quantile(x), include.lowest=TRUE)"),
        *("factor(g, labels=1:3)", "I(ordered(g) > 'a')", "ns(x, knots=quantile(x, 0.5))"),
        *("scale(x, median(x))", "scale(x - mean(x))", "I(x - x.mean())", "scale(x - x.mean())"),
    ],
)
def test_what_partitions_cannot_learn_is_refused(data, term):
    with pytest.raises(statlr.FormulaError, match="across a Dask frame"):
        statlr.logit(f"y ~ {term}", partitioned(data))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("I(b && z > 3)", "&& is for single values"),
        ("I(b || z > 3)", r"\|\| is for single values"),
        ("I(x %*% z)", r"operator %\*%"),
        ("I(data$x)", r"operator \$"),
        ("z + x > 50", "> can take in the terms beside it"),
        ("!h + x", "! can take in the terms beside it"),
        ("x:n %% 2", "%% can take in the terms beside it"),
        ("(1 + x):z", "not the 0 or 1"),
        ("(x + z)^2^2", "as one power"),
        ("x + 2", "a number is 0 or 1"),
        ("as.Date(g)", "no function 'as.Date'"),
        ("Hmisc::cut2(x)", "no function 'Hmisc::cut2'"),
        ("I(x > quantile(x)[2])", "R counts from 1"),
        ("I(x - x[1])", "R counts from 1"),
        ("I(n %in% f)", "%in% takes fixed values"),
        ("I(n %in% f:9)", "':' inside a function takes fixed values"),
        ("I(x - mean(c(x, z)))", r"c\(\) takes fixed values"),
        ("I(k + 1)", "a factor has no arithmetic"),
        ("I(factor(f) * 2)", "a factor has no arithmetic"),
        ("log(k)", "a factor has no arithmetic"),
        ("poly(k, 2)", "a factor has no arithmetic"),
        ("I(x - mean(k))", "a factor has no arithmetic"),
        ("I(k > 10)", "no order"),
        ("I(r > 'middle')", "'middle' is not among"),
        ("I(!g)", "neither true nor false"),
        ("I(g == h)", "different types"),
        ("I(x * ifelse(TRUE, z, 0))", "the test must be of rows"),
        ("ifelse(b, k, 0)", "a factor's positions"),
        ("ifelse(b, poly(x, 2), 0)", "single columns"),
        ("as.numeric(g)", r"as.numeric\(factor\(g\)\)"),
        ("relevel(factor(n), ref=4)", 'ambiguous.*ref="4" or ref="6"'),
        ("relevel(factor(h), 1)", "ambiguous"),
        ("relevel(q, 'tram')", "'tram' is not among"),
        ("factor(g, exclude='a')", "exclude= is not supported"),
        ("factor(g, labels=1:2)", "labels= has 2 values"),
        ("factor(g, levels=c('a', 'b'))", "'c', which levels="),
        ("C(g, sum)", "contr.sum"),
        ("C(g, contr.sum(4))", "a row for each"),
        ("cut(x, c(0, 50, 50, 99))", "must be distinct"),
        ("cut(x, 3, inc.low=TRUE)", "inc.low= is not supported"),
        ("cut(x, right=FALSE, 3)", "give its name too"),
        ("cut(x, quantile(x))", "has no value in row"),
        ("poly(x, z, degree=2)", "poly takes one column|multiple values"),
        ("poly(x, z)", "poly takes one column"),
        ("poly(x, 2, 3)", "raw must be TRUE or FALSE"),
        ("poly(x, deg=2)", "deg= is not supported"),
        ("ns(x, 3, Boundary.knots=40)", "takes two numbers"),
        ("rcs(f, 3)", "give rcs the knots"),
        ("rcs(ifelse(z > 1 & z < 7, 3, z), 4)", "give rcs the knots"),
        ("standardize(x, 20, 5)", "center must be TRUE or FALSE"),
        ("I(x - quantile(x, 0.3, type=6))", "type=7 only"),
        ("ifelse(is.na(xm), mean(xm, na.rm=FALSE), xm)", "na.rm is FALSE"),
        ("x + offset(poly(z, 2))", "a single column"),
    ],
)
def test_what_has_not_rs_meaning_is_refused_by_name(data, term, message):
    with pytest.raises(statlr.StatlrError, match=message):
        statlr.logit(f"y ~ {term}", data)


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("I(2 * n % 5)", "I((2 * n) %% 5)"),
        ("I(2 * n // 5)", "I((2 * n) %/% 5)"),
        ("I(40 < x <= 60)", "I(40 < x & x <= 60)"),
        ("I(g not in ['a'] and not b)", "I(g != 'a' & !b)"),
        ("I(~b | (z > 3))", "I(!b | z > 3)"),
        ("cut(x, range(0, 101, 25))", "cut(x, 0:4 * 25)"),
        ("np.where(np.isnan(xm), 2, np.where(xm > 50, 1, 0))", "ifelse(is.na(xm), 2, xm > 50)"),
        ("scale(x, ddof=0)", "standardize(x)"),
        ("scale(x, rescale=False)", "center(x)"),
        ("I(m.str[:2] == 'bu')", "I(m == 'bus')"),
        ("g.map({'a': 1, 'b': 2, 'c': 3})", "as.numeric(factor(g))"),
        ("relevel(year, ref=2010)", "relevel(factor(year), '2010')"),
        ("ifelse(b, q, 'none')", "ifelse(b, as.character(q), 'none')"),
    ],
)
def test_pythons_spellings_keep_pythons_meaning(data, python, r):
    close(learned(python, data)[1], learned(r, data)[1])


def test_names_show_the_grouping_and_the_closed_end(data):
    terms = "I(2 * n %% 5) + ns(n, knots=5L:6) + cut(n, c(3, 6, 12), include.lowest=TRUE)"
    product, spline, bands = learned(terms, data)[0].design.factors
    assert (product.label, spline.label) == ("I(2 * (n % 5))", "ns(n, knots=5L:6)")
    assert bands.levels == ("[3, 6]", "(6, 12]")


def test_the_callers_constant_hides_a_built_in_value_but_no_function(data):
    T, pi, mean = 4, 0.25, 3  # noqa: F841
    fit = statlr.logit("y ~ I(x / T * pi - mean + mean(z))", data)
    same_fit(fit, statlr.logit("y ~ u", data.assign(u=data.x / 16 - 3 + data.z.mean())))


def test_ordered_gives_an_outcome_its_order(data):
    fit = statlr.ologit("ordered(o, labels=c('d', 'c', 'b', 'a')) ~ x", data)
    same_fit(fit, statlr.ologit("o ~ x", data))
    same_fit(
        statlr.ologit("ordered(m) ~ x", data), statlr.ologit("as.integer(factor(m)) ~ x", data)
    )


def test_numbers_made_text_are_a_factor_in_the_order_of_text(data):
    as_text = data.assign(n=pd.Categorical(data.num))
    close(learned("as.character(n)", data)[1], learned("n", as_text)[1])


def test_a_subtracted_offset_which_r_would_add_is_refused(data):
    with pytest.raises(statlr.FormulaError, match=r"write \+ offset\(-x\)"):
        statlr.logit("y ~ x - offset(t)", data)
    without = statlr.logit("y ~ x + offset(t)", data).update(". ~ . - offset(t)")
    same_fit(without, statlr.logit("y ~ x", data))


def winsorised(values):
    return values.clip(*values.quantile([0.1, 0.9]))


@pytest.mark.parametrize(
    "term",
    [
        'I(x - x.groupby(g).transform("mean"))',
        "winsorised(x)",
        "C(x.rank() > 300)",
        "poly(x.rank(), 2)",
    ],
)
def test_a_term_that_mixes_rows_counts_their_frequencies(data, term):
    weighted = statlr.logit(f"y ~ {term}", data, freq_weights="f")
    close(weighted.coef, statlr.logit(f"y ~ {term}", data.loc[data.index.repeat(data.f)]).coef)


def test_a_term_that_tells_a_rows_copies_apart_is_refused(data):
    with pytest.raises(statlr.FormulaError, match="one frequency weight stands for"):
        statlr.logit("y ~ x.cumsum()", data, freq_weights="f")


def test_dummies_that_vanish_in_a_partition_are_refused(data):
    parts = dd.from_pandas(data.sort_values("g").reset_index(drop=True), npartitions=6)
    with pytest.raises(statlr.FormulaError, match="cannot be learned across"):
        statlr.logit("y ~ pd.get_dummies(g, drop_first=True)", parts)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("I(r == max(r))", 'I(r == "top")'),
        ("I(r > min(r))", 'I(r != "low")'),
        ('I(m == max(ordered(m, c("walk", "tram", "car", "bus"))))', 'I(m == "bus")'),
        ('pd.Categorical(m, ["walk", "tram", "bus", "car"]).codes', "I(as.numeric(q) - 1)"),
        ("np.where(b, x, 0).reshape(-1, 1)", "I(b * x)"),
    ],
)
def test_extremes_of_an_ordered_factor_and_methods_of_arrays(data, written, meant):
    recipe, matrix = learned(written, data)
    close(matrix, learned(meant, data)[1])
    close(applied(recipe, data[:2]), matrix[:2])
