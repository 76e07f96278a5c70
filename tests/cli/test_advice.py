"""What the command line prints can be followed there, and shown on any console."""

import io
import re
import sys

import pytest

import statlr
from statlr.cli.advice import for_command_line
from statlr.cli.command import main

PYTHON = re.compile(r"\w=|pd\.|NaN|\w\(\)|max_iter|Dask|categorical")


@pytest.fixture
def saved(run, births):
    births.assign(
        dirty=births.age.astype(object).mask(births.index == 3, "refused"),
        gap=births.age[1:],
        huge=births.age.astype(float).where(births.index > 0, 1e99),
        town=["Ayr", "ayr", "Oban"] * 63,
        share=births.age / 50,
        same=births.low,
        set=births.index // 4,
    ).to_csv("d.csv")


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("arguments", "advice", "remedy"),
    [
        (["low ~ dirty"], "name what means missing in --na", ["--na", "refused"]),
        (["low ~ huge"], "name their value in --na", ["--na", "1e99"]),
        (["low ~ gap", "--missing", "raise"], "leave out --missing raise", ["--missing", "drop"]),
        (["race ~ age"], "use --model mnlogit", ["--model", "mnlogit"]),
        (
            ["race ~ age", "--model", "ologit"],
            "in --order, with commas",
            ["--order", "white,black,other"],
        ),
        (["share ~ lwt"], "--fractional", ["--fractional"]),
        (["low ~ age", "--model", "clogit"], "needs --strata,", ["--strata", "set"]),
        (["low ~ age", "--event", "2"], "--event 2 is not", ["--event", "1"]),
        (["low ~ same"], "use --penalty firth", ["--penalty", "firth"]),
        (
            ["low ~ same", "--link", "probit"],
            "use --penalty ridge",
            ["--penalty", "ridge", "--lam", "1"],
        ),
        (["low ~ town"], "if they do differ, write C(town)", None),
        (["low ~ age", "--freq-weights", "share"], "use --prob-weights", None),
        (["low ~ age + 1 | set"], "brackets of its own", None),
        (["low ~ age + strata(set)"], "--strata", None),
        (["low ~ age", "--penalty", "lasso", "--cluster", "set"], "--cluster", None),
        (["low ~ age", "--penalty", "lasso", "--lam", "-1"], "--lam -1.0 must", None),
        (["low ~ age", "--cluster", "set", "--vcov", "HC3"], "--vcov HC3 is not", None),
        (["low ~ age", "--model", "mnlogit", "--trials", "lwt"], "leave out --trials.", None),
    ],
)
def test_advice_names_options_that_settle_the_matter(run, arguments, advice, remedy):
    text = " ".join("".join(run(arguments[0], "d.csv", *arguments[1:])[1:]).split())
    assert advice in text
    assert not PYTHON.search(text)
    if remedy:
        status, out, _ = run(arguments[0], "d.csv", *arguments[1:], *remedy)
        assert status == 0
        assert advice not in " ".join(out.split())


def test_a_folder_is_not_called_a_dask_frame(run, births, tmp_path):
    births.to_parquet(tmp_path / "a.parquet")
    error = run("low ~ age", tmp_path, "--strata", "ftv")[2]
    assert "Give one Parquet file" in error
    assert not PYTHON.search(error)


def test_what_a_message_quotes_is_left_alone():
    message = (
        "C(g, Treatment(reference='a')) has 'order=5' and \"it's link=1\"; offset==2 in `link=`."
    )
    assert for_command_line(message, ["reference", "order", "link", "offset"]) == message


@pytest.fixture
def console(monkeypatch):
    def attach():
        stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
        monkeypatch.setattr(sys, "stdout", stream)
        monkeypatch.setattr(sys, "stderr", stream)
        return stream.buffer

    return attach


def test_the_command_line_prints_on_a_windows_console(console, births, tmp_path):
    race = births.race.map({"white": "PaO₂", "black": "é", "other": "≥ 5"})
    births.assign(race=race).to_csv(tmp_path / "d.csv")
    shown = console()
    assert main(["low ~ race", str(tmp_path / "d.csv")]) == 0
    assert main(["race ~ age", str(tmp_path / "d.csv")]) == 1
    with pytest.raises(SystemExit):
        main(["--help"])
    text = shown.getvalue().decode("cp1252")
    assert all(
        part in text for part in ("race[T.é]", r"race[T.\u2265 5]", r"'PaO\u2082'", "--sheet")
    )


def test_results_print_on_a_windows_console(console, births):
    fit, smaller = (
        statlr.logit(f"low ~ {terms}", births) for terms in ("age * smoke + race", "age")
    )
    results = [
        *(fit, fit.summary(), fit.odds_ratios(), fit.anova(), fit.goodness_of_fit()),
        *(fit.marginal_effects(), fit.contrasts("race"), fit.evaluate(), fit.validate(folds=2)),
        *(statlr.compare(smaller, fit), statlr.compare_auc(smaller, fit)),
        statlr.ologit("ftv ~ age", births).summary(),
    ]
    shown = console()
    print(*results, sep="\n")
    assert shown.getvalue().decode("cp1252").split() == "\n".join(map(str, results)).split()
