import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import statlr
from tests.support import close, every_model, same_fit

STORAGE = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow types": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.convert_dtypes().astype(object),
    "polars": lambda d: pl.from_pandas(d.convert_dtypes()),
    "polars categorical": lambda d: pl.from_pandas(d.convert_dtypes()).cast({"g": pl.Categorical}),
    "arrow table": lambda d: pa.Table.from_pandas(d.convert_dtypes()).replace_schema_metadata(),
    "arrow dictionary": lambda d: d.astype(
        {"g": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}
    ),
    "dict": lambda d: {name: d[name].to_numpy() for name in d},
    "repeated index": lambda d: d.set_axis([7] * len(d)),
    "decimals": lambda d: d.assign(x=[None if v != v else decimal.Decimal(str(v)) for v in d.x]),
}


@every_model
@pytest.mark.parametrize("storage", STORAGE)
def test_storage_does_not_matter(study, model, outcome, storage):
    study = (
        study.sort_values("g").reset_index(drop=True).assign(b=lambda d: (d.h == 1).astype(object))
    )
    for row, name in enumerate(["x", "g", "n", "b", outcome], 1):
        study[name] = study[name].where(study.index != row)
    formula = f"{outcome} ~ x + g + I(n^2) + b"
    stored = STORAGE[storage](study)
    fit, expected = model(formula, stored), model(formula, study.dropna())
    same_fit(fit, expected)
    assert list(fit.coef.index.unique("term")) == list(expected.coef.index.unique("term"))
    close(fit.predict(stored), expected.predict(study))


def test_narrow_types_do_not_overflow(study):
    narrow = study.astype({"n": "int8", "year": "int16", "x": "float32"})
    formula = "y ~ I(n * n * n) + np.square(year) + x + n:year"
    same_fit(
        statlr.logit(formula, narrow),
        statlr.logit(formula, narrow.astype({"x": float, "n": float})),
    )


@every_model
@pytest.mark.parametrize("stray", ["n/a", "12,5", "<5"])
def test_text_that_is_nearly_all_numbers_is_refused(study, model, outcome, stray):
    study["n"] = study.n.astype(object)
    study.loc[5, "n"] = stray
    with pytest.raises(statlr.DataError, match=rf"'{stray}'.*C\(n\)"):
        model(f"{outcome} ~ n", study)


def test_decimal_commas_are_refused_and_c_overrides(study):
    study["f"] = study.f.map("{},5".format)
    with pytest.raises(statlr.DataError, match="'1,5'"):
        statlr.logit("y ~ f", study)
    assert len(statlr.logit("y ~ C(f)", study).coef) == 4


@every_model
@pytest.mark.parametrize("variant", ["A", " a"])
def test_labels_equal_but_for_case_or_spaces_are_refused(study, model, outcome, variant):
    study.loc[(study.g == "a") & (study.h == 1), "g"] = variant
    with pytest.raises(statlr.DataError, match=f"'{variant}' and 'a'"):
        model(f"{outcome} ~ g", study)
    same_fit(
        model(f"{outcome} ~ C(g)", study), model(f"{outcome} ~ g", study.astype({"g": "category"}))
    )


def test_nan_is_a_label_when_it_is_text(study):
    fit = statlr.logit(
        "y ~ g", study.assign(g=study.g.replace({"a": "Abe", "b": "Nan", "c": "nil"}))
    )
    assert fit.nobs == 300
    assert "g[T.Nan]" in fit.coef


@every_model
def test_unused_levels_are_dropped(study, model, outcome):
    expected = model(f"{outcome} ~ g + x", study[study.g != "a"])
    study["g"] = pd.Categorical(study.g, ["never", "a", "b", "c"])
    study.loc[study.g == "a", "x"] = np.nan
    same_fit(model(f"{outcome} ~ g + x", study), expected)


@every_model
@pytest.mark.parametrize(
    ("term", "value", "message"),
    [
        ("z", np.inf, "'z' is inf in row 'r4'"),
        ("z", 1e200, "'z' is 1e\\+200 in row 'r4'"),
        ("log(z)", 0, r"'log\(z\)' is -inf in row 'r4'"),
        ("sqrt(z)", -1, r"'sqrt\(z\)' is nan in row 'r4'"),
        ("bs(z, df=4)", np.inf, "'z' is inf in row 'r4'"),
        ("offset(z)", -np.inf, "is -inf in row 'r4'"),
        ("day", 1, "'day' holds datetime64.*row 'r0'"),
    ],
)
def test_infinities_and_dates_name_the_column_and_a_row(
    study, model, outcome, term, value, message
):
    study["day"] = pd.date_range("2020-01-01", periods=300)
    study.loc[4, "z"] = value
    with pytest.raises(statlr.DataError, match=message):
        model(f"{outcome} ~ x + {term}", study.rename(index="r{}".format))


def test_a_date_can_be_turned_into_a_number_in_the_formula(study):
    study["day"] = pd.to_datetime(study.year.astype(str), format="%Y")
    same_fit(statlr.logit("y ~ I(day.dt.year)", study), statlr.logit("y ~ year", study))


@every_model
@pytest.mark.parametrize(
    "term", ["center(x)", "standardize(x)", "bs(x, df=4)", "I(x > 50)", "C(x > 50)"]
)
def test_a_missing_value_under_a_transform_drops_its_row_alone(study, model, outcome, term):
    study.loc[[3, 9], "x"] = np.nan
    fit = model(f"{outcome} ~ {term}", study)
    assert fit.nobs == 298
    same_fit(fit, model(f"{outcome} ~ {term}", study.dropna()))


def test_a_formula_that_fills_missing_values_keeps_their_rows(study):
    study.loc[:39, "x"] = np.nan
    assert statlr.logit("y ~ x.fillna(0) + is.na(x)", study).nobs == 300


@every_model
def test_one_mask_covers_weights_and_offsets_and_is_counted(study, model, outcome):
    study.loc[[1, 2], "f"] = study.loc[[2, 3, 4], "t"] = study.loc[8, "x"] = np.nan
    keywords = {"freq_weights": "f", "offset": "t"}
    fit = model(f"{outcome} ~ x", study, **keywords)
    same_fit(fit, model(f"{outcome} ~ x", study.dropna(), **keywords))
    assert "5 dropped (missing x: 1; missing f: 2; missing t: 3)" in " ".join(
        str(fit.summary()).split()
    )
    with pytest.raises(statlr.DataError, match="'x' is missing in row 8"):
        model(f"{outcome} ~ x", study, missing="raise")


@every_model
@pytest.mark.parametrize("weight", [-1, 0.5])
def test_impossible_frequencies_point_to_prob_weights(study, model, outcome, weight):
    with pytest.raises(statlr.DataError, match="prob_weights"):
        model(f"{outcome} ~ x", study.assign(f=[weight] + [1] * 299), freq_weights="f")


@every_model
@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e9), (0, 1e-9)])
def test_origin_and_units_only_rescale(study, model, outcome, shift, unit):
    formula = f"{outcome} ~ n * g + z"
    fit = model(formula, study.assign(n=(study.n + shift) * unit))
    expected = model(formula, study)
    with_n = np.array([term.startswith("n") for term in fit.coef.index.get_level_values("term")])
    close(fit.coef[with_n] * unit, expected.coef[with_n], 1e-5)
    close(fit.se[with_n] * unit, expected.se[with_n], 1e-5)
    close(fit.predict(), expected.predict(), 1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:0], "No rows"),
        (lambda d: d.assign(x=np.nan), "'x' is missing in 300"),
        (lambda d: d.assign(g="a"), "'g' has the single value 'a'"),
        (lambda d: pd.concat([d, d.x], axis=1), "several columns named 'x'"),
        (lambda d: d.assign(x=[[1]] * 300), "lists"),
        (lambda d: d.to_numpy(), "not ndarray"),
    ],
)
def test_unusable_data_name_the_cause(study, change, message):
    with pytest.raises(statlr.DataError, match=message):
        statlr.logit("y ~ x + g", change(study))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("term", ["id", "C(number)", "a:b"])
def test_an_identifier_as_a_factor_is_refused_under_a_memory_cap(term):
    program = f"""
import resource, numpy as np, pandas as pd, statlr
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
number = np.arange(100_000)
text = lambda values: pd.Series(values).map("p{{}}".format)
data = dict(y=number % 2, number=number, id=text(number))
data |= dict(a=text(number // 9), b=text(number % 9000))
try:
    statlr.logit("y ~ {term}", data)
except statlr.DataError as error:
    print(error)
"""
    message = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert f"'{term}'" in message
    assert "20,000" in message


def test_only_the_column_that_is_tested_for_missing_values_keeps_them(study):
    study.loc[:39, "x"] = study.loc[30:59, "z"] = np.nan
    assert statlr.logit("y ~ I(is.na(x) | z > 3)", study).nobs == 270
    assert statlr.logit("y ~ x.fillna(z)", study).nobs == 270


def test_long_identifiers_stay_distinct_beside_a_null(study):
    ids = [None, *(10**17 + int(site) for site in study.site[1:])]
    fit = statlr.clogit(
        "y ~ x", pl.from_pandas(study).with_columns(site=pl.Series(ids)), strata="site"
    )
    same_fit(fit, statlr.clogit("y ~ x", study[1:], strata="site"))


def test_group_labels_that_differ_in_spaces_are_refused(study):
    study["site"] = "s" + study.site.astype(str) + study.h.map({0: "", 1: " "})
    with pytest.raises(statlr.DataError, match="differ only in case or spaces"):
        statlr.logit("y ~ x", study, cluster="site")


def test_an_attribute_of_a_column_is_a_term(births):
    births["day"] = pd.to_datetime((1950 + births.age).astype(str))
    close(
        statlr.logit("low ~ day.dt.year", births).loglik, statlr.logit("low ~ age", births).loglik
    )


def test_unsigned_identifiers_beyond_the_signed_range_name_clusters(study):
    hashed = study.assign(site=np.uint64(2**63) + study.site.to_numpy().astype(np.uint64))
    same_fit(
        statlr.logit("y ~ x", hashed, cluster="site"), statlr.logit("y ~ x", study, cluster="site")
    )


def test_rows_without_weight_are_counted_over_both_kinds_of_weight(births):
    births["repeats"], births["sampling"] = (births.index >= 5) * 1, (births.index < 186) * 1.0
    fit = statlr.logit("low ~ age", births, freq_weights="repeats", prob_weights="sampling")
    assert "Rows: 181 used, 8 dropped (zero weight: 8)." in fit.notes


def test_a_large_frame_drops_incomplete_rows_from_columns_of_every_type():
    rows = statlr.datasets.simulate(40_000, [0, 1, -1, 0.5, 0.2])
    rows = rows.assign(x4=rows.x4.astype("float32"), side=np.where(rows.x3 > 1, "high", "low"))
    rows.loc[::50, "x1"] = np.nan
    same_fit(statlr.logit("y ~ .", rows), statlr.logit("y ~ .", rows.dropna()))
