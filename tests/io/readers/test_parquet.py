from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import statlr
from tests.support import close

FORMULA = "low ~ age + race"


@pytest.fixture(params=["d.parquet", "d"])
def fits_as(request, run):
    """Save a table as one file or as a folder, and compare its fit with that of a clean one."""

    def check(clean, formula, saved, write=pd.DataFrame.to_parquet):
        Path("d").mkdir(exist_ok=True)
        files = {"d.parquet": saved, "d/0.parquet": saved[:99], "d/1.parquet": saved[99:]}
        for name, part in files.items():
            write(part, name)
        assert run(formula, request.param, "-o", "m.json")[::2] == (0, "")
        got, expected = statlr.load("m.json").coef, statlr.logit(formula, clean).coef
        assert got.index.equals(expected.index)
        close(got, expected, 1e-6)

    return check


def test_an_index_is_a_column_if_the_formula_names_it(fits_as, table):
    fits_as(table, FORMULA, table.set_index("race"))
    fits_as(table, FORMULA, table.rename(columns=str.upper).set_index(["RACE", "AGE"]))
    fits_as(table.drop(columns="race"), "low ~ .", table.set_index("race"))


def test_factors_are_what_they_were_before_saving(fits_as, births):
    births = births.assign(k=births.ftv.clip(0, 2).astype("category")).sort_values("k")
    fits_as(births, "low ~ race + k", births)
    text = births.astype({"race": str})[["low", "race"]].sort_values("race", ascending=False)
    stored = pl.from_pandas(text).cast({"race": pl.Categorical})
    fits_as(text, "low ~ race", stored, pl.DataFrame.write_parquet)


def test_files_whose_types_differ(fits_as, table):
    table["age"] = table.age + (table.index >= 99) / 2
    fits_as(table, FORMULA, table, lambda part, name: part.convert_dtypes().to_parquet(name))


def test_an_index_that_is_a_range_or_repeats_a_column(gives, table):
    table.set_index("race", drop=False).to_parquet("d.parquet")
    gives(table, FORMULA, "d.parquet")
    table.rename_axis("visit").to_parquet("d.parquet")
    gives(table.assign(visit=table.index), "I(age > 22) ~ visit", "d.parquet")


def test_leftovers_in_a_folder_are_not_data(run, refuses, table):
    table.to_parquet("_d", partition_cols=["race"])
    for name in (
        "_temporary/0/a.parquet",
        ".ipynb_checkpoints/a.parquet",
        "race=black/._a.parquet",
    ):
        Path("_d", name).parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(Path("_d", name))
    Path("_d/_SUCCESS").touch()
    assert run(FORMULA, "_d", "-o", "m.json")[0] == 0
    close(statlr.load("m.json").se, statlr.logit(FORMULA, table).se, 1e-6)
    Path("_d/_delta_log").mkdir()
    refuses("whose files include deleted rows", FORMULA, "_d")


@pytest.mark.parametrize("path", ["d", "d/0.parquet"])
def test_long_identifiers_beside_a_null_stay_apart(run, table, path):
    sites = [None, *(10**17 + row // 5 for row in range(188))]
    Path("d").mkdir()
    pl.from_pandas(table).with_columns(site=pl.Series(sites)).write_parquet("d/0.parquet")
    assert run(FORMULA, path, "--cluster", "site", "-o", "m.json")[0] == 0
    expected = statlr.logit(FORMULA, table.assign(site=pd.array(sites)), cluster="site")
    close(statlr.load("m.json").se, expected.se, 1e-6)
