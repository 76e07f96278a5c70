"""Every method on every model, and every interface, at three sizes. Each is timed once."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.figure
import numpy as np

import statlr
from benchmarks.measure import Table, duration
from benchmarks.workloads import WORKLOADS, Workload, simulate
from statlr.sklearn import LogitClassifier

SIZES = (500, 100_000, 1_000_000)
FOLDER = tempfile.TemporaryDirectory()
OUTCOMES = {
    "logit": {},
    "mnlogit": {"classes": 3},
    "ologit": {"classes": 4, "ordered": True},
    "clogit": {},
}


def draw(fit):
    for name in ("forest", "binned_residuals", "roc", "calibration", "influence"):
        getattr(fit.plot, name)(ax=matplotlib.figure.Figure().subplots())


METHODS = {
    "fit": lambda fit, data: fit.update(data=data).se,
    "summary": lambda fit, data: str(fit.summary()),
    "predict": lambda fit, data: fit.predict(data),
    "predict_interval": lambda fit, data: fit.predict_interval(data),
    "profile intervals": lambda fit, data: fit.confint(method="profile"),
    "anova": lambda fit, data: fit.anova(),
    "test, compare": lambda fit, data: (
        fit.test(f"{fit.history.columns[2]} = 0"),
        statlr.compare(fit.update(". ~ . - x0"), fit),
    ),
    "units, contrasts": lambda fit, data: (fit.odds_ratios(units={"x0": 10}), fit.contrasts("g0")),
    "marginal_effects": lambda fit, data: fit.marginal_effects(),
    "margins": lambda fit, data: fit.margins("g0"),
    "robust errors": lambda fit, data: fit.update(vcov="HC1").se,
    "influence, augment": lambda fit, data: (fit.influence(), fit.augment()),
    "vif, goodness_of_fit": lambda fit, data: (fit.vif(), fit.goodness_of_fit()),
    "evaluate": lambda fit, data: str(fit.evaluate(data)),
    "5-fold validate": lambda fit, data: fit.validate(folds=5),
    "ridge": lambda fit, data: fit.update(penalty=statlr.Ridge(0.01)),
    "step": lambda fit, data: statlr.step(fit),
    "save, load": lambda fit, data: statlr.load(fit.save(Path(FOLDER.name) / "model.json")),
    "five plots": lambda fit, data: draw(fit),
    "report": lambda fit, data: fit.report(Path(FOLDER.name) / "report.html"),
}


def once(job, *arguments):
    start = time.perf_counter()
    try:
        job(*arguments)
    except statlr.StatlrError:
        return None
    return time.perf_counter() - start


def row(table, name, times):
    if None not in times:
        table.row(name, *map(duration, times), f"{times[-1] / times[-2]:.1f}×")


def command_line(formula, path):
    subprocess.run([sys.executable, "-m", "statlr", formula, path], check=True, capture_output=True)


def run(seed, only=()):
    header = (*(f"{rows:,} rows" for rows in SIZES), "Growth")
    for model in only or OUTCOMES:
        table, fits = Table(model, *header), []
        for rows in SIZES:
            formula, data = simulate(Workload(rows, 4, (5,), **OUTCOMES[model]), seed)
            keywords = {"strata": "set"} if model == "clogit" else {}
            data["set"] = np.arange(rows) // 5
            fits.append((getattr(statlr, model)(formula, data, **keywords), data))
        for name, method in METHODS.items():
            # The first call pays for imports.
            once(method, fits[0][0].update(), fits[0][1])
            row(table, name, [once(method, fit, data) for fit, data in fits])
        if model == "logit":
            formula_of_tall, tall = simulate(WORKLOADS["tall"], seed)
            table.row(
                "report on `tall`",
                "",
                "",
                duration(once(METHODS["report"], statlr.logit(formula_of_tall, tall), tall)),
                "",
            )
            arrays = [(data.filter(like="x").to_numpy(), data.y.to_numpy()) for _, data in fits]
            row(
                table,
                "LogitClassifier",
                [once(lambda x, y: LogitClassifier().fit(x, y).predict(x), *own) for own in arrays],
            )
            for suffix in ("csv", "parquet"):
                paths = [Path(FOLDER.name) / f"{len(data)}.{suffix}" for _, data in fits]
                for (_, data), path in zip(fits, paths, strict=True):
                    getattr(data, f"to_{suffix}")(path, index=False)
                row(
                    table,
                    f"command line, {suffix}",
                    [once(command_line, formula, path) for path in paths],
                )
