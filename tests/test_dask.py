import io
import os
import re
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import statlr
from benchmarks.workloads import Workload, simulate
from statlr.cli.command import main
from statlr.data import partitions
from tests.support import REFERENCE, close, every_unconditional_model, same_fit, separated

# Dask's own shutdown of worker processes leaves warnings that are not ours to fix.
pytestmark = [
    pytest.mark.xdist_group("dask"),
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:dask"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]
TERMS = "center(x) + poly(z, 2) + g + standardize(t):h + C(f)"


@pytest.fixture(scope="module")
def cluster():
    local = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    )
    with local:
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as active:
        yield active


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr("statlr.model_frame.reading._PILOT_VALUES", 0)
    monkeypatch.setattr("statlr.model_frame.reading._FEWEST_PILOT_ROWS", 150)


@pytest.fixture
def rows():
    """Sorted by outcome, with a stretch of missing rows and a level in the last rows only."""
    study = pd.read_csv(REFERENCE / "study.csv").sort_values("y", ignore_index=True)
    study.loc[100:119, "x"] = np.nan
    extra = study.sample(40, random_state=0).assign(g="last")
    return pd.concat([study, extra], ignore_index=True)


def partitioned(frame, edges=(0, 0, 100, 120, 121, 300, 340)):
    return dd.from_map(lambda start, end: frame[start:end], edges[:-1], edges[1:], meta=frame[:0])


@every_unconditional_model
def test_awkward_partitions_on_a_cluster_give_the_fit_in_memory(client, rows, model, outcome):
    fit, expected = (model(f"{outcome} ~ {TERMS}", data) for data in (partitioned(rows), rows))
    same_fit(fit, expected)
    # Only the number of iterations may differ.
    got, wanted = (
        re.sub(r"in \d+ iterations", "", str(fitted.summary())) for fitted in (fit, expected)
    )
    assert got == wanted


@pytest.mark.parametrize(
    "keywords",
    [
        {"freq_weights": "n", "offset": "t"},
        {"prob_weights": "w"},
        {"vcov": "HC3"},
        {"vcov": "quasi"},
        {"cluster": ["site", "wave"]},
        {"penalty": "firth"},
        {"penalty": statlr.Ridge(0.05)},
        {"link": "probit"},
    ],
    ids=str,
)
def test_keywords_on_the_local_scheduler(rows, keywords):
    formula = "y ~ standardize(x) + g + z + I(2 * z)"
    fit, expected = (statlr.logit(formula, data, **keywords) for data in (partitioned(rows), rows))
    same_fit(fit, expected)
    close(fit.null_deviance, expected.null_deviance)


def test_counts_and_splines(rows):
    rows.loc[:5, ["s", "n"]] = 0
    formula = "cbind(s, n - s) ~ ns(x, df=3) + bs(z, df=4)"
    fit, expected = (statlr.logit(formula, data) for data in (partitioned(rows), rows))
    close(fit.glance().iloc[0, :-1], expected.glance().iloc[0, :-1])
    same_fit(fit, expected)


def test_knots_of_many_values_are_within_the_stated_distance():
    data = statlr.datasets.simulate(30_000)
    fit = statlr.logit("y ~ ns(x1, df=4)", dd.from_pandas(data, npartitions=3))
    (learned,) = fit._analysis.recipe.design.factors[0].expression.learned.values()
    shares = [(data.x1 <= knot).mean() for knot in learned["state"]["knots"]]
    close(shares, [0, 0.25, 0.5, 0.75, 1], 0, absolute=0.0006)


def test_inference_on_a_cluster(client, rows):
    fit, expected = (statlr.logit("y ~ x + g", data) for data in (partitioned(rows), rows))
    close(fit.anova(), expected.anova(), 1e-6)
    numbers = ["estimate", "std_error"]
    close(fit.marginal_effects(by="h")[numbers], expected.marginal_effects(by="h")[numbers])
    close(fit.update(cluster="site").se, expected.update(cluster="site").se)
    close(
        *(statlr.compare(fitted.update(". ~ g"), fitted).statistic for fitted in (fit, expected)),
        1e-6,
    )
    for result in (fit.evaluate(), expected.evaluate(partitioned(rows))):
        assert result.confusion.equals(expected.evaluate().confusion)
        for name in ("log_loss", "auc", "auc_interval", "calibration_slope"):
            close(getattr(result, name), getattr(expected.evaluate(), name), 1e-4)


def test_a_level_with_no_events_and_profile_intervals(rows):
    rows.loc[rows.g == "last", "y"] = 0
    fit, expected = (
        separated(statlr.logit, "y ~ x + g", data) for data in (partitioned(rows), rows)
    )
    close(fit.tidy(), expected.tidy(), 1e-6)
    assert fit.notes == expected.notes


def test_predict_is_lazy_and_gathering_is_refused(rows):
    fit = statlr.mnlogit("m ~ x + g", partitioned(rows))
    with dask.config.set(scheduler=lambda *arguments, **keywords: pytest.fail("computed")):
        lazy = [fit.predict(), fit.predict(partitioned(rows), type="class")]
    close(lazy[0].compute(), fit.predict(rows))
    assert list(lazy[1].compute().dropna()) == list(fit.predict(rows, type="class").dropna())
    refused = [
        fit.residuals,
        fit.influence,
        fit.validate,
        lambda: fit.update(penalty=statlr.Lasso()),
    ]
    for call in (*refused, lambda: statlr.clogit("y ~ x", partitioned(rows), strata="site")):
        with pytest.raises(statlr.StatlrError, match="never gathered"):
            call()
    for term in ("I(x - mean(x))", "x.rank()", "bs(center(x), df=4)"):
        with pytest.raises(statlr.FormulaError, match="across a Dask frame"):
            statlr.logit(f"y ~ {term}", partitioned(rows))


@pytest.mark.parametrize(
    ("column", "value"), [("z", np.inf), ("z", 0), ("g", "B"), ("y", 2), ("f", -1)]
)
def test_a_bad_value_in_one_partition_gives_the_same_error(client, rows, column, value):
    rows.loc[211, column] = value
    messages = []
    for data in (rows, partitioned(rows)):
        with pytest.raises(statlr.DataError) as caught:
            statlr.logit("y ~ log(z) + g", data, freq_weights="f")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_killing_a_worker_in_mid_fit_changes_nothing(client, rows, tmp_path):
    def read(start, end):
        # The third pass over this partition ends its worker's process.
        if start == 121:
            with (tmp_path / "reads").open("a") as log:
                log.write(".")
            if (tmp_path / "reads").read_text() == "...":
                os._exit(1)
        return rows[start:end]

    data = dd.from_map(read, [0, 121, 300], [121, 300, 340], meta=rows[:0])
    same_fit(statlr.logit("y ~ x + g", data), statlr.logit("y ~ x + g", rows))
    assert len((tmp_path / "reads").read_text()) > 3


def test_a_typical_fit_reads_its_columns_at_most_five_times(monkeypatch):
    monkeypatch.undo()
    formula, data = simulate(Workload(500_000, 4, (4, 12)))
    data["unused"], reads = 0, []

    def read(start, columns=None):
        reads.append(columns)
        return data[start : start + 125_000][columns]

    fit = statlr.logit(formula, dd.from_map(read, range(0, 500_000, 125_000), meta=data[:0]))
    same_fit(fit, statlr.logit(formula, data))
    assert 4 < len(reads) <= 4 * 5
    assert not any("unused" in columns for columns in reads)


@pytest.mark.parametrize("scheduler", ["local", "cluster"])
def test_a_terminal_shows_progress(request, rows, monkeypatch, scheduler):
    if scheduler == "cluster":
        request.getfixturevalue("client")
    monkeypatch.setattr("statlr.progress._QUIET_SECONDS", 0)
    for module in (partitions, statlr.progress):
        monkeypatch.setattr(module, "is_watched", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    same_fit(statlr.logit("y ~ x", partitioned(rows)), statlr.logit("y ~ x", rows))
    assert "Reading partitions" in terminal.getvalue()


def test_the_command_line_fits_and_reports_on_a_folder(rows, tmp_path, capsys):
    partitioned(rows).to_parquet(tmp_path / "parts")
    assert main(["y ~ ns(x, df=2) + g", str(tmp_path / "parts"), "-o", str(tmp_path / "r.md")]) == 0
    expected = str(statlr.logit("y ~ ns(x, df=2) + g", rows).summary())
    assert capsys.readouterr().out.splitlines()[:-1] == expected.splitlines()[:-1]
    assert "Crude and adjusted" in (tmp_path / "r.md").read_text(encoding="utf-8")


def test_a_folder_split_by_columns_gives_the_fit_of_one_file(births, tmp_path, capsys):
    births = births.assign(race=births.race.astype(str).mask(births.index < 4))
    births.assign(lwt=births.lwt.mask(births.index == 9, -1)).to_parquet(
        tmp_path, partition_cols=["ftv", "race"]
    )
    (file := next(tmp_path.rglob("*.parquet"))).rename(file.with_suffix(".PARQUET"))
    assert main(["low ~ ftv + race + lwt", str(tmp_path), "--na", "-1"]) == 0
    expected = statlr.logit("low ~ ftv + race + lwt", births.assign(lwt=births.lwt.drop(9)))
    assert capsys.readouterr().out.splitlines()[:-1] == str(expected.summary()).splitlines()[:-1]


def test_a_file_of_a_folder_that_lacks_a_column_is_named(births, tmp_path, capsys):
    births.to_parquet(tmp_path / "a.parquet")
    births.drop(columns="age").to_parquet(tmp_path / "b.parquet")
    assert main(["low ~ age", str(tmp_path)]) == 1
    assert "b.parquet lacks 'age'" in capsys.readouterr().err


def test_rows_that_the_fit_dropped_have_no_prediction(rows):
    rows.loc[200:204, "f"], rows.loc[210, "y"] = 0, np.nan
    fit, expected = (
        statlr.logit("y ~ x", frame, freq_weights="f") for frame in (partitioned(rows), rows)
    )
    pd.testing.assert_series_equal(fit.predict().compute(), expected.predict())


def test_every_file_of_a_folder_is_read_whatever_its_name_or_index(births, tmp_path, capsys):
    births = births[["low", "age"]]
    births[:90].to_parquet(tmp_path / "a[1].parquet")
    births[90:].sample(frac=1, random_state=0).to_parquet(tmp_path / "_b.parquet")
    assert main(["low ~ .", str(tmp_path)]) == 0
    assert "189 used" in capsys.readouterr().out


@pytest.fixture
def visits():
    """Each patient's rows are spread over the partitions, and some have no patient."""
    table = (
        statlr.datasets.load("toenail").query("ID <= 90").sort_values("visit", ignore_index=True)
    )
    grade = table.outcome + (table.index % 3 == 0)
    return table.assign(ID=table.ID.mask(table.index % 50 == 0), grade=grade, w=table.index % 3)


@pytest.mark.parametrize(
    ("model", "formula", "keywords"),
    [
        (statlr.logit, "outcome ~ center(month) + treatment + (1 | ID)", {"freq_weights": "w"}),
        (statlr.ologit, "grade ~ month + (month || ID:treatment)", {"quadrature": 1}),
        (statlr.mnlogit, "grade ~ month + (1 | ID)", {"quadrature": 1, "subset": "visit > 1"}),
    ],
)
def test_random_effects_are_those_in_memory(visits, model, formula, keywords):
    fit = model(formula, dd.from_pandas(visits, npartitions=3), **keywords)
    expected = model(formula, visits, **keywords)
    same_fit(fit, expected, 1e-5)
    pd.testing.assert_frame_equal(fit.random_effects(), expected.random_effects(), atol=1e-5)
    predicted = fit.predict().compute()
    assert predicted.index.equals(visits.index)
    np.testing.assert_allclose(predicted, expected.predict(), atol=1e-6)


def test_random_effects_on_a_cluster_update_and_compare(client, visits, monkeypatch):
    # A pass that sent the source of the rows to the workers would pickle it.
    monkeypatch.setattr("statlr.data.shuffle._Shuffled.__reduce__", None)

    def compared(data):
        fit = statlr.logit("outcome ~ month + (1 | ID)", data, quadrature=1)
        return statlr.compare(fit.update(". ~ . - (1 | ID)"), fit)

    lazy = dd.from_pandas(visits, npartitions=2)
    pd.testing.assert_frame_equal(compared(lazy), compared(visits), rtol=1e-5)
