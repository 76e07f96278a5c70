"""The type that a column is stored as never changes a result."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import statlr
from statlr.data.columns import read_column
from tests.support import close, every_model, same_fit

LEVELS = ["c", "a", "b"]


def partitioned(frames):
    return dd.from_map(lambda at: frames[at], range(len(frames)), meta=frames[0][:0])


def replaced(frame, name, change):
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    return table.set_column(table.column_names.index(name), name, change(table[name]))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "store",
    [
        pa.Table.from_pandas,
        lambda d: pa.concat_tables([pa.Table.from_pandas(part) for part in (d[:9], d[9:])]),
        lambda d: pa.Table.from_pandas(d).to_pandas(types_mapper=pd.ArrowDtype),
        lambda d: pl.from_pandas(d).cast({"g": pl.String}).cast({"g": pl.Enum(LEVELS)}),
    ],
)
def test_a_categorical_keeps_its_order(study, store, ordered):
    study["g"] = pd.Categorical(study.g.mask(study.index == 3), LEVELS, ordered)
    stored = store(study)
    assert list(statlr.logit("y ~ g", stored).coef.index) == ["Intercept", "g[T.a]", "g[T.b]"]
    same_fit(statlr.mnlogit("g ~ x", stored), statlr.mnlogit("g ~ x", study))


def test_an_ordered_dictionary_whose_chunks_differ(study):
    def chunked(column):
        parts = [
            pd.Categorical(study.g[:5], LEVELS[:2], True),
            pd.Categorical(study.g[5:], LEVELS, True),
        ]
        return pa.chunked_array([pa.array(part) for part in parts])

    study = study.sort_values("g", ignore_index=True)
    fit = statlr.ologit("g ~ x", replaced(study, "g", chunked))
    same_fit(fit, statlr.ologit("g ~ x", study, order=LEVELS))


def test_a_dictionary_may_repeat_an_entry_or_hold_a_null():
    array = pa.DictionaryArray.from_arrays([0, 1, 2, 3, None], ["b", None, "a", "b"], ordered=True)
    column = read_column(pd.Series(pd.arrays.ArrowExtensionArray(array)), "g")
    assert (column.levels, column.values.tolist()) == (("b", "a"), [0, -1, 1, 0, -1])


@pytest.mark.parametrize("name", ["g", "n"])
@pytest.mark.parametrize("encode", [pc.dictionary_encode, pc.run_end_encode])
def test_a_mere_encoding_changes_nothing(study, name, encode):
    study = study.sort_values("g", ascending=False, ignore_index=True)
    same_fit(
        statlr.logit("y ~ g + n", replaced(study, name, encode)), statlr.logit("y ~ g + n", study)
    )


@pytest.mark.parametrize(
    "dtype",
    [
        "uint8",
        "UInt8",
        "uint64",
        "float16",
        "Float32",
        np.longdouble,
        "uint8[pyarrow]",
        "Sparse[int]",
    ],
)
def test_any_type_of_number(study, dtype):
    formula, keywords = "y ~ I(h - n * n) + C(f) + n:h", {"freq_weights": "n", "cluster": "site"}
    stored = study.astype(dict.fromkeys(["y", "h", "n", "f", "site"], dtype))
    same_fit(statlr.logit(formula, stored, **keywords), statlr.logit(formula, study, **keywords))


@pytest.mark.parametrize("dtype", ["uint64", "UInt64", "uint64[pyarrow]"])
def test_unsigned_integers_do_not_wrap(study, dtype):
    large = study.assign(f=pd.array([int(f) * 2**61 + 2**62 for f in study.f], dtype=dtype))
    close(statlr.logit("y ~ I(f / 2)", large).loglik, statlr.logit("y ~ f", study).loglik)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_narrow_floats_have_the_levels_that_were_written(study, dtype):
    study["dose"] = study.f / 10
    narrow = study.astype({"dose": dtype})
    fit = statlr.logit("y ~ x + C(dose)", study)
    close(fit.predict(narrow), fit.predict())
    close(statlr.logit("y ~ x + C(dose)", narrow).predict(study), fit.predict())


def test_single_precision_is_widened_to_short_decimals_only():
    written = [0.1, -25.1, 99999.9, 1e-7, 0, 1 / 4096, 1234.5625, 2**24 + 2, np.inf]
    column = read_column(pd.Series(written, dtype="float32"), "x")
    assert column.as_written().values.tolist() == written


@pytest.mark.parametrize("name", ["f", "g"])
@pytest.mark.parametrize("ascending", [False, True])
def test_unknown_dask_categories_are_united(study, name, ascending):
    study = study.sort_values(name, ascending=ascending, ignore_index=True)
    parts = dd.from_pandas(study, npartitions=3).astype({name: "category"})
    fit = statlr.logit(f"y ~ {name}", parts)
    expected = statlr.logit(f"y ~ {name}", study.astype({name: "category"}))
    same_fit(fit, expected)
    assert fit.coef.index.equals(expected.coef.index)


def test_partitions_that_each_list_some_categories_keep_their_order(study):
    study["g"] = pd.Categorical(study.g, LEVELS, ordered=True)
    parts = [study[study.g != "c"], study[study.g != "b"]]
    trimmed = [part.assign(g=part.g.cat.remove_unused_categories()) for part in parts]
    same_fit(statlr.ologit("g ~ x", partitioned(trimmed)), statlr.ologit("g ~ x", pd.concat(parts)))
    reverse = study.assign(g=study.g.cat.reorder_categories(LEVELS[::-1]))
    with pytest.raises(statlr.DataError, match="do not agree on one order"):
        statlr.ologit("g ~ x", partitioned([study, reverse]))


@every_model
@pytest.mark.parametrize("convert", [lambda d: d, pd.DataFrame.convert_dtypes])
def test_a_series_is_one_row(study, model, outcome, convert):
    study = study.assign(b=study.h == 1, k=pd.Categorical(study.f), day=pd.Timestamp(2020, 1, 1))
    study.loc[1, "x"] = study.loc[2, "g"] = study.loc[3, "z"] = None
    study = convert(study).rename(index="r{}".format)
    fit = model(f"{outcome} ~ x + g + b + k + z.fillna(0) + C(n > 5)", study)
    for at in range(4):
        row, rows = study.iloc[at], study.iloc[[at]]
        assert fit.predict(row).equals(fit.predict(rows))
        if model is statlr.logit:
            assert fit.predict_interval(row).equals(fit.predict_interval(rows))
        assert np.isnan(fit.predict(row).to_numpy()).all() == (at in (1, 2))


def test_a_row_of_numbers_has_lost_its_types(study):
    numbers = study[["y", "x", "f"]].assign(dose=(study.h / 10).astype("float32"))
    fit = statlr.logit("y ~ x + C(f) + C(dose)", numbers)
    close(pd.concat([fit.predict(row) for _, row in numbers[:9].iterrows()]), fit.predict()[:9])
    with pytest.raises(statlr.DataError, match="A Series stands for one row"):
        fit.predict(numbers.x)


@pytest.mark.parametrize("term", ["I(dose > 0.3)", "cut(dose, c(0, 0.1, 0.3, 1))"])
def test_single_precision_that_a_row_widens_stays_on_its_side_of_a_threshold(births, term):
    data = births[["low", "age"]].assign(dose=np.float32([0.1, 0.3, 0.7] * 63))
    fit = statlr.logit(f"low ~ age + {term}", data)
    assert data.iloc[1].dtype == np.float64
    close([fit.predict(data.iloc[at]).item() for at in range(3)], fit.predict()[:3])
