import subprocess
import sys
import unicodedata

import pandas as pd
import pytest

import statlr

FORMULA = "low ~ age + größe + race"


@pytest.fixture
def table(births):
    race = births.race.astype(str).replace({"white": "blanché", "other": "None"})
    return births.assign(größe=births.lwt / 8, race=race)[["low", "age", "größe", "race"]]


TEXTS = {
    "plain": lambda t: t.to_csv(index=False),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=","),
    "byte-order mark and Windows line ends": lambda t: (
        "\ufeff" + t.to_csv(index=False, lineterminator="\r\n")
    ),
    "blank rows": lambda t: "\n" + t.to_csv(index=False).replace("\n", "\n\n,,,\n", 5) + ",,,\n\n",
    "title": lambda t: 'Births, "low weight\nage;;;\n\n' + t.to_csv(index=False, sep=";"),
    "padding": lambda t: t.to_csv(index=False).replace(",", " , "),
    "trailing separators": lambda t: (
        t.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "row numbers": lambda t: t.to_csv(),
    "decomposed accents": lambda t: unicodedata.normalize("NFD", t.to_csv(index=False)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_file_as_people_save_it_gives_the_clean_result(run, table, tmp_path, name):
    (tmp_path / "births.csv").write_bytes(TEXTS[name](table).encode())
    assert run(FORMULA, "births.csv") == (0, f"{statlr.logit(FORMULA, table).summary()}\n", "")


def test_excel_parquet_and_stata(run, table):
    with pd.ExcelWriter("births.xlsx") as book:
        pd.DataFrame({"About": ["Births"], "Year": [1986]}).to_excel(book, sheet_name="Notes")
        table.rename(columns=" {} ".format).to_excel(book, startrow=3, startcol=1, index=False)
    table.to_parquet("births.parquet")
    table.astype({"race": "category"}).to_stata("births.dta", version=118, write_index=False)
    for suffix in ("xlsx", "parquet", "dta"):
        assert run(FORMULA, f"births.{suffix}")[1] == f"{statlr.logit(FORMULA, table).summary()}\n"


def test_missing_numbers_are_counted_and_levels_stay_whole(run, births, tmp_path):
    births = births.astype({"age": object, "ftv": object})
    births.loc[:2, "age"], births.loc[3, "ftv"] = ["N/A", ".", ""], "NA"
    births.to_csv("births.csv", index=False)
    text = run("low ~ age + C(ftv)", "births.csv")[1]
    assert "missing age: 3; missing ftv: 1" in text
    assert "C(ftv)[T.1] " in text


@pytest.mark.parametrize(
    ("write", "message", "remedy"),
    [
        (
            lambda t: t.to_csv("d.csv", index=False, encoding="cp1252"),
            "--encoding",
            ["--encoding", "cp1252"],
        ),
        (
            lambda t: t.to_csv("d.csv", index=False, encoding="utf-16"),
            "--encoding",
            ["--encoding", "utf-16"],
        ),
        (
            lambda t: t.to_csv("d.csv", index=False, sep=";", decimal=",", float_format="%.3f"),
            "--decimal",
            ["--decimal", ","],
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(run, table, write, message, remedy):
    write(table)
    status, out, error = run(FORMULA, "d.csv")
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert message in error
    assert run(FORMULA, "d.csv", *remedy)[1] == f"{statlr.logit(FORMULA, table).summary()}\n"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", ["y ~ x", "d.csv"], "is empty"),
        ("y,x\n0,1\n1,2,5\n", ["y ~ x", "d.csv"], "Line 3"),
        ("y,x\n0,1\n1,inf\n", ["y ~ x", "d.csv"], "row 3"),
        ("y,x,x\n0,1,2\n1,2,3\n", ["y ~ x", "d.csv"], "several columns"),
        ("not a workbook", ["y ~ x", "d.xlsx"], "cannot be read"),
        ("", ["y ~ x", "absent.csv"], "no file 'absent.csv'"),
        ("", ["low ~ agee", "birthwt"], "Did you mean 'age'"),
        ("", ["low ~ age", "birthwt", "-o", "r.pdf"], "must end in"),
        ("", ["low ~ age", "birthwt", "--lam", "1"], "--penalty"),
        ("", ["low ~ age", "birthwt", "--model", "mnlogit", "--event", "1"], "no keyword 'event'"),
    ],
)
def test_an_error_is_one_message_and_a_status(run, tmp_path, content, arguments, message):
    for name in ("d.csv", "d.xlsx"):
        (tmp_path / name).write_text(content)
    status, out, error = run(*arguments)
    assert (status, out) == (1, "")
    assert error.startswith("statlr: ")
    assert message in error


@pytest.mark.parametrize(
    ("arguments", "model", "keywords"),
    [
        (
            ["low ~ age", "birthwt", "--event", "0", "--link", "probit", "--cluster", "ftv"],
            statlr.logit,
            {"event": 0, "link": "probit", "cluster": "ftv"},
        ),
        (
            ["race ~ age", "birthwt", "--reference", "other", "--penalty", "ridge", "--lam", "0.1"],
            statlr.mnlogit,
            {"reference": "other", "penalty": statlr.Ridge(0.1)},
        ),
        (
            ["Sat ~ Infl", "housing", "--order", "High,Medium,Low", "--freq-weights", "Freq"],
            statlr.ologit,
            {"order": ["High", "Medium", "Low"], "freq_weights": "Freq"},
        ),
        (["case ~ induced", "infert", "--strata", "stratum"], statlr.clogit, {"strata": "stratum"}),
    ],
)
def test_options_choose_the_model_and_its_keywords(run, arguments, model, keywords):
    expected = model(arguments[0], statlr.datasets.load(arguments[1]), **keywords)
    assert run(*arguments, "-o", "model.json")[1] == f"{expected.summary()}\n"
    assert statlr.load("model.json").coef.equals(expected.coef)


def test_the_program_runs_as_a_module(tmp_path):
    command = [
        sys.executable,
        "-m",
        "statlr",
        "low ~ smoke",
        "birthwt",
        "-o",
        "r.md",
        "--label",
        "smoke=Tobacco",
    ]
    assert "Odds ratio" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "Tobacco" in (tmp_path / "r.md").read_text(encoding="utf-8")


SAVERS = {
    "d.csv": lambda t: t.to_csv("d.csv", index=False),
    "d.txt": lambda t: t.to_csv("d.txt", index=False, sep=";", decimal=","),
    "d.xlsx": lambda t: t.to_excel("d.xlsx", index=False),
    "d.parquet": lambda t: t.to_parquet("d.parquet"),
    "d.dta": lambda t: t.to_stata("d.dta", write_index=False),
}


@pytest.mark.parametrize("file", SAVERS)
def test_codes_for_missing_values_apply_in_every_format(run, births, file):
    births = births.assign(lwt=births.lwt / 8, race=births.race.astype(str))
    coded = births.copy()
    for rows, name, code in ((slice(9), "lwt", -99), (20, "age", -99), (30, "race", "refused")):
        coded.loc[rows, name], births.loc[rows, name] = code, None
    SAVERS[file](coded)
    expected = statlr.logit("low ~ lwt + age + race", births).summary()
    assert (
        run("low ~ lwt + age + race", file, "--na", "-99", "--na", "refused")[1] == f"{expected}\n"
    )


@pytest.mark.parametrize("code", ["99", "refused"])
def test_a_stata_code_is_found_by_value_or_label_and_unused_labels_do_no_harm(run, births, code):
    labels = {"age": {99: "refused"}, "ftv": {0: "none", 1: "some", 2: "some"}}
    coded = births.assign(age=births.age.mask(births.index < 9, 99))
    coded.to_stata("d.dta", write_index=False, value_labels=labels)
    expected = statlr.logit("low ~ age", births.assign(age=births.age[9:])).summary()
    assert run("low ~ age", "d.dta", "--na", code)[1] == f"{expected}\n"


@pytest.mark.parametrize("file", ["d.csv", "d.xlsx"])
def test_labels_that_are_one_number_are_never_merged_unasked(run, file):
    sets = statlr.datasets.load("infert").assign(stratum=lambda t: "1." + t.stratum.astype(str))
    SAVERS[file](sets)
    arguments = ("case ~ induced", file, "--strata", "stratum")
    assert "'1.1' and '1.10'" in run(*arguments)[2]
    assert "--text stratum" in run("case ~ C(stratum)", file)[2]
    expected = statlr.clogit("case ~ induced", sets, strata="stratum").summary()
    assert run(*arguments, "--text", "stratum")[1] == f"{expected}\n"


@pytest.mark.parametrize("origin", [10**18, -(10**18), 10**20])
def test_long_identifiers_beside_a_blank_stay_apart(run, origin):
    sets = statlr.datasets.load("infert")
    long = [None if at == 5 else str(origin + stratum) for at, stratum in enumerate(sets.stratum)]
    sets.assign(stratum=long).to_csv("d.csv", index=False)
    sets["stratum"] = sets.stratum.mask(sets.index == 5)
    expected = statlr.clogit("case ~ induced", sets, strata="stratum").summary()
    assert run("case ~ induced", "d.csv", "--strata", "stratum")[1] == f"{expected}\n"


@pytest.mark.parametrize("file", ["d.xlsx", "d.parquet"])
def test_an_event_is_found_among_outcomes_held_as_text(run, births, file):
    births["low"] = births.low.map({0: "false", 1: "true"})
    SAVERS[file](births)
    expected = statlr.logit("low ~ age", births, event="false").summary()
    assert run("low ~ age", file, "--event", "false")[1] == f"{expected}\n"


def test_a_code_for_missing_is_read_with_the_files_decimal_mark(run, births):
    births.assign(lwt=births.lwt.astype(object).mask(births.index < 9, "1,000")).to_csv("d.csv")
    assert "180 used" in run("low ~ lwt", "d.csv", "--na", "1,000", "--decimal", ".")[1]


def test_notes_on_several_lines_are_read_but_a_stray_quotation_mark_is_refused(
    run, births, tmp_path
):
    births = births[["low", "age"]].assign(note="-")
    for note in ("paid 1,200\nowes 3,400", "Flat 2\n12,High St,Leeds"):
        births.assign(note=note).to_csv("d.csv", index=False)
        assert "189 used" in run("low ~ age", "d.csv")[1]
    births.loc[[10, 65], "note"] = ['"tall', '5 ft 2"']
    (tmp_path / "d.tsv").write_text(births.to_csv(index=False, sep="\t", quoting=3))
    assert "line 12 of d.tsv takes the next 55 rows" in run("low ~ age", "d.tsv")[2]


def test_a_bad_unit_is_named(run):
    assert "unit of 'age'" in run("low ~ age", "birthwt", "-o", "r.md", "--unit", "age=ten")[2]
