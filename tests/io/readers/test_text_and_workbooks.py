import csv
import gzip
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import xlwt

import statlr

FORMULA = "low ~ age + kg + race"
every_grid = pytest.mark.parametrize("file", ["d.csv", "d.xlsx"])


def save(table, file, **options):
    (table.to_csv if file.endswith("csv") else table.to_excel)(file, index=False, **options)


def with_rows(table, above=(), below=()):
    rows = [*above, *table.to_numpy().tolist(), *below]
    rows = [[*row, *[None] * (table.shape[1] - len(row))] for row in rows]
    return pd.DataFrame(rows, dtype=object).set_axis(table.columns, axis=1)


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("unused", [["1,3"], ["1,3", "2.5"], ["1,234"], ["caf\xe9"]])
def test_an_unused_column_changes_nothing(gives, table, sep, unused):
    saved = table.assign(C=(unused * 189)[:189])
    save(saved, "d.csv", sep=sep, float_format="%.3f", encoding="cp1252")
    gives(table, "low ~ kg + C(race)", "d.csv")
    gives(table.assign(C=0), "low ~ . - C", "d.csv")


def test_a_factor_does_not_set_the_decimal_mark_and_a_number_leaves_it_in_doubt(
    gives, refuses, table
):
    table["symptoms"] = ["1,3", "2,4", "1,2"] * 63
    save(table, "d.csv", float_format="%.3f")
    gives(table, "low ~ kg + C(symptoms)", "d.csv")
    refuses("could be a decimal or", "low ~ kg + symptoms", "d.csv")


def test_bytes_of_another_encoding_in_a_used_column_are_refused(refuses, table):
    late = pd.concat([table] * 4 + [table[:1].assign(race="blanché")])
    save(late, "d.csv", encoding="cp1252")
    refuses("--encoding", FORMULA, "d.csv")


@every_grid
@pytest.mark.parametrize("options", [[], ["--na", "-99"]])
def test_spreadsheet_errors_are_missing(gives, table, file, options):
    errors = ["#N/A", "#DIV/0!", "#NAME?", "#REF!", "#WERT!", "#NV", "#¡VALOR!", "Err:502"]
    table["race"] = table.race.replace("other", "#1")
    saved = table.astype(object)
    saved.loc[:7, "race"] = saved.loc[10:17, "kg"] = errors
    table.loc[:7, "race"] = table.loc[10:17, "kg"] = None
    save(saved, file)
    gives(table, FORMULA, file, *options)


SPELLINGS = {
    "plain": str,
    "decimal comma": lambda v: str(v).replace(".", ","),
    "thousands": "{:,.2f}".format,
    "spaces": lambda v: f"{v:,.2f}".replace(",", "\u202f").replace(".", ","),
    "Swiss": lambda v: f"{v:,.2f}".replace(",", "'"),
    "apostrophe": "'{}".format,
    "minus sign": lambda v: str(v).replace("-", "−"),
    "accounts": lambda v: f"${v:,.2f}" if v >= 0 else f"(${-v:,.2f})",
    "some cells": lambda v: v if v > 0 else f" {v}\xa0",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_numbers_that_a_workbook_holds_as_text(gives, table, name):
    table["kg"] = (100 * table.kg - 6000).round(2)
    save(table.assign(kg=table.kg.map(SPELLINGS[name]), low=table.low.astype(str)), "d.xlsx")
    gives(table, FORMULA, "d.xlsx")


@every_grid
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5,678", "912"], "'1,234' could be a decimal"),
        (["1,5", "2,5", "3,5", "k.A."], "except for 'k.A.'"),
        ([1, "2-", "3-"], "'2-', which could be a negative number"),
        (["$1", "$2", "€3"], "looks like numbers"),
    ],
)
def test_doubtful_numbers_are_refused(refuses, table, file, cells, message):
    save(table.assign(kg=(cells * 189)[:189]), file)
    refuses(message, FORMULA, file)


def test_labels_in_brackets_stay_labels_and_truth_values_are_read(gives, table):
    table = table.assign(race=table.race.map({"white": "(1)", "black": "(2)", "other": "(3)"}))
    table["old"] = table.age > 25
    save(table.assign(old=table.old.astype(str).str.upper()), "d.csv", sep=";")
    gives(table, "low ~ race + old", "d.csv")


def test_old_and_open_workbooks(gives, refuses, table):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Births")
    for row, cells in enumerate([table.columns, *table.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.add_sheet("Empty")
    book.save("d.xls")
    save(table, "d.ods")
    gives(table, FORMULA, "d.xls")
    gives(table, FORMULA, "d.ods")
    refuses("no sheet 'births', only 'Births', 'Empty'", FORMULA, "d.xls", "--sheet", "births")


@every_grid
@pytest.mark.parametrize("extra", [1, 2])
def test_the_rows_under_a_qualtrics_header_are_skipped(gives, refuses, table, file, extra):
    table.insert(0, "ResponseId", "R_1")
    rows = [
        ["Response ID", "Low", "Age", "Your weight,\nin kg", "Race"],
        [f'{{"ImportId":"{name}"}}' for name in table],
    ]
    save(with_rows(table, rows[:extra]), file)
    gives(table, FORMULA, file)
    save(with_rows(table.assign(age=table.age.mask(table.index == 0)), rows[:extra]), file)
    refuses(f"row {2 + extra + (file == 'd.csv')}", FORMULA, file, "--missing", "raise")


@every_grid
def test_totals_remarks_and_repeated_headers_are_not_data(gives, file):
    table = pd.DataFrame({"site": list("abcd"), "dead": [5, 6, 7, 9], "n": 20})
    table["site"] = table.site.replace("d", "Total hip")
    save(table, file)
    gives(table, "dead ~ 1", file, "--trials", "n", trials="n")
    below = [list(table), *table.to_numpy().tolist(), ["Total", 54, 160], [], ["Source: ward logs"]]
    save(with_rows(table, below=below), file)
    gives(pd.concat([table] * 2), "dead ~ site", file, "--trials", "n", trials="n")


@pytest.mark.parametrize(
    ("saved", "given"), [("utf-8", "utf-8"), ("utf-8", "UTF8"), ("utf-16-le",) * 2]
)
def test_a_byte_order_mark_is_ignored_under_any_encoding(gives, table, saved, given):
    text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    Path("d.csv").write_bytes(f"\ufeff{text}".encode(saved))
    gives(table, FORMULA, "d.csv", "--encoding", given)


@pytest.mark.parametrize("file", ["d.csv.gz", "d.csv.bz2", "d.csv.xz", "d.zip"])
def test_compressed_text(gives, table, file):
    table.to_csv(file, index=False)
    gives(table, FORMULA, file)


def test_any_format_may_be_compressed(gives, refuses, table):
    table.to_parquet("d.parquet")
    content = Path("d.parquet").read_bytes()
    Path("d.parquet.zst").write_bytes(pa.compress(content, "zstd", asbytes=True))
    gives(table, FORMULA, "d.parquet.zst")
    with zipfile.ZipFile("d.zip", "w") as archive:
        archive.writestr("d/d.parquet", content)
        archive.writestr("__MACOSX/d/._d.parquet", b"")
    gives(table, FORMULA, "d.zip")
    with zipfile.ZipFile("d.zip", "a") as archive:
        archive.writestr("e.csv", b"")
    refuses("holds 'd/d.parquet', 'e.csv'", FORMULA, "d.zip")
    Path("d.csv.gz").write_bytes(gzip.compress(table.to_csv().encode())[:-99])
    refuses("cannot be read", FORMULA, "d.csv.gz")


LAYOUTS = {
    "write.table": lambda t: t.to_csv(sep=" ", index_label=False, quoting=2, na_rep="NA"),
    "row names and tabs": lambda t: t.to_csv(sep="\t", index_label=False),
    "row names and commas": lambda t: t.rename(index="r{}".format).to_csv(index_label=False),
    "single spaces": lambda t: t.to_csv(sep=" ", index=False),
    "aligned": lambda t: t.to_string(na_rep="NA"),
    "capitals": lambda t: t.rename(columns=str.upper).to_csv(),
    "a name on two lines": lambda t: t.rename_axis("Row\nnumber").to_csv(),
    "a title that names the columns": lambda t: f"Low,Age,Kg,Race\n{t.to_csv(index_label='id')}",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(gives, table, name):
    table.loc[4, "kg"] = None
    Path("d.txt").write_bytes(LAYOUTS[name](table).encode())
    gives(table, FORMULA, "d.txt")


def test_fields_that_may_have_shifted_are_refused(refuses, table):
    Path("d.csv").write_text("low,kg\n0,1,5\n1,2,5\n0,3,5\n")
    refuses("Line 2 of d.csv has more fields", "low ~ kg", "d.csv")
    table.loc[4, "age"] = None
    Path("d.txt").write_text(table.to_string(na_rep="", index=False))
    refuses("Line 6 of d.txt has fewer fields", FORMULA, "d.txt")


def test_letter_case_is_overlooked_only_where_it_leaves_no_doubt(gives, refuses, table):
    table = table.assign(Age=table.kg, PI=1.0)
    save(table, "d.csv")
    gives(table, "low ~ Age + I(np.pi * age)", "d.csv")
    refuses("no column 'AGE'", "low ~ AGE", "d.csv")
    gives(
        table.rename(columns={"kg": "KG"}),
        "low ~ age",
        "d.csv",
        "--prob-weights",
        "KG",
        prob_weights="KG",
    )


def test_a_share_as_outcome(gives, table):
    table["share"] = table.age / 50
    save(table, "d.csv")
    gives(table, "share ~ kg", "d.csv", "--fractional", model=statlr.logit, fractional=True)


WARDS = [
    ["N", "a", 3, 20],
    ["N", "b", 5, 22],
    ["S", "a", 4, 21],
    ["S", "b", 9, 30],
    ["S", "c", 0, 8],
]
NORTH, SOUTH, BOTH = [8, 42], [13, 59], [21, 101]


@every_grid
@pytest.mark.parametrize(
    "totals",
    [
        {2: ["N", "Subtotal", *NORTH], 6: ["S", "Subtotal", *SOUTH], 7: ["Total", None, *BOTH]},
        {
            2: ["N Total", None, *NORTH],
            6: ["S Total", None, *SOUTH],
            7: ["Grand Total", None, *BOTH],
        },
        {0: ["N", "All wards", *NORTH], 3: ["S", "All wards", *SOUTH]},
        {0: ["Total", None, *BOTH]},
    ],
)
def test_totals_among_the_rows_are_left_out_and_named(run, file, totals):
    names, rows = ["region", "ward", "dead", "n"], list(WARDS)
    for at, row in totals.items():
        rows.insert(at, row)
    save(pd.DataFrame(rows, columns=names), file)
    status, out, told = run("dead ~ region", file, "--trials", "n")
    fit = statlr.logit("dead ~ region", pd.DataFrame(WARDS, columns=names), trials="n")
    assert (status, out) == (0, f"{fit.summary()}\n")
    assert f"totals of others, and are left out: {min(totals) + 2}" in told


def test_a_row_that_adds_up_by_chance_is_data(gives):
    sites = ["knee", "wrist", "Total hip", "spine"]
    table = pd.DataFrame({"site": sites, "dead": [5, 6, 11, 9], "n": 20})
    save(table, "d.csv")
    gives(table, "dead ~ site", "d.csv", "--trials", "n", trials="n")


@pytest.mark.parametrize("sep", [" ", ",", "\t"])
def test_quotation_marks_escaped_as_r_does_and_backslashes_that_escape_nothing(gives, table, sep):
    table.insert(0, "size", ['5"', 'a "big", one', "none"] * 63)
    text = table.to_csv(sep=sep, index=False, quoting=2, doublequote=False, escapechar="\\")
    Path("d.txt").write_text(text)
    gives(table, "low ~ age + size", "d.txt")
    table["size"] = ["C:\\", 'say \\"a\\"', "none"] * 63
    save(table, "d.csv", sep=sep, quoting=2)
    gives(table, "low ~ age + size", "d.csv")
