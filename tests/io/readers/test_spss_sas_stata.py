import gzip
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

import statlr
from tests.support import REFERENCE

every_format = pytest.mark.parametrize("file", ["d.sav", "d.zsav", "d.dta"])


def save(table, file, values=None, variables=None, **options):
    if file.endswith("dta"):
        table.to_stata(file, write_index=False, value_labels=values, variable_labels=variables)
    else:
        labels = {"variable_value_labels": values, "column_labels": variables}
        pyreadstat.write_sav(table, file, compress=file.endswith("zsav"), **labels, **options)


@pytest.fixture
def coded(births):
    return births.assign(race=births.race.cat.codes.astype(int))[["low", "age", "race", "smoke"]]


def factor(codes, labels):
    return pd.Categorical.from_codes(codes, labels, ordered=True)


@every_format
def test_labelled_values_are_levels_in_the_order_of_their_codes(gives, coded, file):
    low, race = ["Normal", "Low"], ["white", "black", "other"]
    save(coded, file, {"low": dict(enumerate(low)), "race": dict(enumerate([*race, "unused"]))})
    clean = coded.assign(low=factor(coded.low, low), race=factor(coded.race, race))
    gives(clean, "low ~ race + age", file)
    gives(clean, "race ~ age", file, "--model", "ologit", model=statlr.ologit)
    gives(clean.assign(race=coded.race), "low ~ I(race^2)", file, "--codes", "race")
    for event in ("0", "Normal"):
        gives(clean, "low ~ age", file, "--event", event, event="Normal")
    gives(
        clean.assign(race=coded.race),
        "low ~ age",
        file,
        "--freq-weights",
        "race",
        freq_weights="race",
    )


def test_partly_labelled_values_stay_numbers(gives, run, coded):
    file = "d.dta"
    save(coded, file, {"low": {0: "Normal"}, "race": {2: "other"}})
    gives(coded, "low ~ C(race)", file, "-o", "r.md")
    assert "Normal" in Path("r.md").read_text(encoding="utf-8")
    gives(coded, "low ~ age", file, "--event", "Normal", event=0)
    _, out, warning = run("low ~ race", file)
    assert out == f"{statlr.logit('low ~ race', coded).summary()}\n"
    assert "'race' is read as numbers, since only some have labels: '2 other'" in warning


@every_format
def test_codes_that_share_a_label_stay_apart(gives, coded, file):
    save(coded, file, {"race": {0: "other", 1: "north", 2: "other"}})
    clean = coded.assign(race=factor(coded.race, ["other (0)", "north", "other (2)"]))
    gives(clean, "low ~ race", file)


def test_what_spss_declares_missing_is_missing(gives, coded):
    coded["town"] = ["a", "b", "c"] * 63
    saved, coded = coded.copy(), coded.astype({"age": float, "smoke": float})
    for row, name, code in (
        (0, "age", 98),
        (1, "age", 99),
        (2, "smoke", 9),
        (3, "town", "x"),
        (4, "town", ""),
    ):
        saved.loc[row, name], coded.loc[row, name] = code, None
    missing = {"age": [{"lo": 90, "hi": 99}], "smoke": [9], "town": ["x"]}
    labels = {
        "smoke": {0: "no", 1: "yes", 9: "refused"},
        "age": {99: "refused"},
        "town": {"a": "Ayr"},
    }
    save(saved, "d.sav", labels, missing_ranges=missing)
    clean = coded.assign(
        smoke=coded.smoke.map({0: "no", 1: "yes"}), town=coded.town.replace("a", "Ayr")
    )
    gives(clean, "low ~ age + smoke + town", "d.sav")


def test_statas_lettered_missing_values_are_missing(gives, coded):
    saved = coded.assign(age=coded.age.astype(object).mask(coded.index < 3, "a"))
    pyreadstat.write_dta(
        saved,
        "d.dta",
        missing_user_values={"age": ["a"]},
        variable_value_labels={"age": {"a": "refused"}},
    )
    gives(coded.assign(age=coded.age[3:]), "low ~ age", "d.dta")


def test_portable_and_transport_files(gives, table):
    pyreadstat.write_por(table, "d.por")
    pyreadstat.write_xport(table.rename(columns=str.upper), "d.xpt", file_format_version=5)
    for file in ("d.por", "d.xpt"):
        gives(table, "low ~ kg + race + C(age > 20)", file)


@pytest.mark.parametrize("file", ["d.sav", "d.dta"])
def test_variable_labels_reach_the_report_unless_overridden(run, coded, file):
    save(coded, file, variables={"age": "Age of mother", "smoke": "Smoked", "race": "Unused"})
    labels = ("--label", "smoke=Tobacco", "--label", "race=Race")
    assert run("low ~ age + smoke", file, "-o", "r.md", *labels)[0] == 0
    text = Path("r.md").read_text(encoding="utf-8")
    assert [word in text for word in ("Age of mother", "Tobacco", "Smoked")] == [True, True, False]


def test_a_sas_file_and_its_catalog(gives, coded, monkeypatch):
    clean = coded.assign(age=coded.age[1:])
    gives(clean, "low ~ age + smoke", REFERENCE / "sas.sas7bdat.gz", "-o", "r.md")
    assert "Age of mother" in Path("r.md").read_text(encoding="utf-8")
    # Only SAS itself writes a catalog.
    catalog = SimpleNamespace(value_labels={"YESNO": {0.0: "never", 1.0: "daily"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, encoding: (None, catalog))
    Path("d.sas7bdat").write_bytes(gzip.decompress((REFERENCE / "sas.sas7bdat.gz").read_bytes()))
    clean["smoke"] = factor(coded.smoke, ["never", "daily"])
    gives(clean, "low ~ age + smoke", "d.sas7bdat", "--catalog", "other.sas7bcat")
    Path("formats.sas7bcat").touch()
    gives(clean, "low ~ age + smoke", "d.sas7bdat")


@pytest.mark.parametrize("file", ["d.sav", "d.dta", "d.sas7bdat", "d.xpt", "d.por"])
def test_a_file_of_another_kind_is_refused(refuses, table, file):
    table.to_csv(file)
    refuses(f"{file} cannot be read", "low ~ age", file)


@pytest.mark.parametrize(
    "term",
    [
        "I(race == 2 | age > 30)",
        "I(race %in% c(1, 5))",
        "log(race) + C(race):smoke",
        "as.numeric(race)",
        "C(race, Treatment(2))",
        'relevel(race, ref="5")',
        "race.isin([2])",
    ],
)
def test_numbers_beside_a_labelled_variable_are_its_codes(gives, coded, term):
    coded["race"] = coded.race.map({0: 1, 1: 2, 2: 5})
    save(coded, "d.sav", {"race": {1: "white", 2: "black", 5: "other"}, "low": {0: "no", 1: "yes"}})
    gives(coded, f"low == 1 ~ {term}", "d.sav")


@pytest.mark.parametrize(
    "term",
    ['race + I(race == "black"):age', 'relevel(race, "other")', "C(race, Sum)", "race.cat.codes"],
)
def test_a_labelled_variable_is_otherwise_a_factor(gives, coded, term):
    labels = ["white", "black", "other"]
    save(coded, "d.dta", {"race": dict(enumerate(labels))})
    gives(coded.assign(race=factor(coded.race, labels)), f"low ~ {term}", "d.dta")


def test_codes_may_be_text_and_are_not_mixed_with_labels(gives, refuses, coded):
    coded["sex"] = ["M", "F", "F"] * 63
    labels = {"sex": {"M": "male", "F": "female"}, "race": dict(enumerate("abc"))}
    save(coded, "d.sav", labels)
    gives(coded, 'low ~ I(sex == "M")', "d.sav")
    refuses(
        "a number in I(race ^ 2). Use its labels in both; or give --codes race",
        "low ~ race + I(race^2)",
        "d.sav",
    )


def test_a_subset_may_use_codes_or_labels(gives, coded):
    labels = ["white", "black", "other"]
    save(coded, "d.dta", {"race": dict(enumerate(labels))})
    named = coded.assign(race=factor(coded.race, labels))
    for clean, condition in (coded, "race != 2"), (named, "race != 'other'"):
        gives(clean, "low ~ age", "d.dta", "--subset", condition, subset=condition)
